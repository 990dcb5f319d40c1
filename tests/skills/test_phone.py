"""From the project's zip to the answer, on a stand-in for the phone. It downloads acb's libraries
with pip.

With ACB_PHONE_PYTHON set to a Python 3.12, as in CI, nothing here is skipped.
"""

import os
import re
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

import acb
from acb.packing import SKILLS
from acb.places import SAMPLE_SCREENS
from acb_gauge.lines import width
from acb_gauge.thresholds import read_thresholds
from tests.bills import ledger_days, write_export
from tests.conftest import ROOT
from tests.helpers import START, Phone, run_json
from tests.prefix.app_log import clock_chat, clock_history, write
from tests.skills.operit_app import App
from tests.skills.stand_in import HOME, Terminal, write_project_zip

pytestmark = pytest.mark.slow

OPERIT = "/sdcard/Download/Operit"
LIVE = "/data/data/com.ai.assistance.operit/databases/app_database"
REQUIRED = bool(os.environ.get("ACB_PHONE_PYTHON"))


def need(present, what):
    if not present:
        (pytest.fail if REQUIRED else pytest.skip)(f"the stand-in for the phone needs {what}")


def install_command(readme):
    (sentence,) = re.findall(
        r"```text\n(.*install\.py.*)\n *```", (ROOT / readme).read_text(encoding="utf-8")
    )
    return sentence.split("`")[1]


def squeezed(text):
    return "".join(text.split())


def verdict(answer):
    return squeezed(answer["sentence"].partition("。")[0])


@pytest.fixture(scope="module")
def phone(tmp_path_factory):
    """A phone with one backup, on which the sentence from the README has been carried out."""
    need(shutil.which("git") and (ROOT / ".git").exists(), "a git checkout")
    need(shutil.which("bwrap"), "Linux and bubblewrap")
    phone = Terminal(tmp_path_factory.mktemp("phone"))
    version = phone.run("python3 -V")
    need(
        version.startswith("Python 3.12" if REQUIRED else "Python"),
        f"a Python that runs in bubblewrap: {version}",
    )
    write_project_zip(phone.path("/sdcard/Download/agent-cache-boost-main (1).zip"))
    phone.path(f"{OPERIT}/backup/room_db").mkdir(parents=True)
    shutil.copy(
        acb.FAULTY_SAMPLE, phone.path(f"{OPERIT}/backup/room_db/room_db_backup_2026-12-01.zip")
    )
    shown = phone.run(install_command("README.zh-CN.md"))
    assert shown.endswith("[OK]\r\n"), shown
    return phone


@pytest.fixture(scope="module")
def ask(phone):
    """The command that gives the answer, once the manual's set-up has been followed."""
    set_up, ask, *_ = phone.commands("cache_check")
    assert re.search(r"尚未安装.*\[FAILED\]\s*$", phone.run(ask), re.S)
    shown = phone.run(set_up, online=True)
    need("软件源" not in shown, f"a package source for pip: {shown}")
    assert shown.endswith("[OK]\r\n"), shown
    return ask


def test_the_english_sentence_upgrades_and_keeps_a_threshold(phone):
    manual = phone.path(f"{OPERIT}/skills/conversation_handoff/SKILL.md")
    manual.write_bytes(
        manual.read_bytes().replace(b"window_high = 75000", b"window_high = 80000") + b"older\n"
    )
    assert "Upgraded: conversation_handoff" in phone.run(install_command("README.md"))
    assert read_thresholds(manual).window_high == 80_000
    plugin = App(phone.path(f"{OPERIT}/agent_cache_boost.toolpkg").read_bytes())
    assert plugin.turn(79_999).submit() is None and "80k" in plugin.turn(80_000).submit()
    assert sorted(os.listdir(manual.parents[1])) == sorted(SKILLS) and not list(
        phone.path("/tmp").glob("tmp*")
    )


@pytest.mark.parametrize("readme", ["README.md", "README.zh-CN.md"])
def test_without_a_whole_zip_the_sentence_says_so(phone, tmp_path, readme):
    empty = Terminal(tmp_path)
    missing = empty.run(install_command(readme))
    empty.path("/sdcard/Download/agent-cache-boost-main.zip").write_bytes(
        acb.SAMPLE.read_bytes()[:999]
    )
    assert empty.run(install_command(readme)) == missing
    message, mark = missing.splitlines()
    assert "Download" in message and mark == "[FAILED]"


def test_the_hand_off_manual(phone):
    table, one_chat, draft, verify = (
        c.replace("标题关键词", "记账") for c in phone.commands("conversation_handoff")
    )
    assert re.search(
        r"2026-12-01 03:00（备份.*总体命中率：78\.8%.*cache_check", phone.run(table), re.S
    )
    assert "强烈建议交接：" in phone.run(one_chat)
    document = re.search(r"completed：(\S+)", phone.run(draft))[1]
    assert "未补全" in phone.run(verify.replace("文档路径", document))
    filled = re.sub(r"\[\[TODO.*", "无", phone.path(document).read_text(encoding="utf-8"))
    phone.path(document).write_text(filled, encoding="utf-8")
    assert phone.run(verify.replace("文档路径", document)).startswith("OK")


def test_the_pruners_manual(phone):
    dump = (SAMPLE_SCREENS / "shop.xml").read_text(encoding="utf-8")
    phone.path("/sdcard/window_dump.xml").write_text(dump, encoding="utf-8")
    (prune,) = phone.commands("android_ui_automation")
    assert phone.run(prune).splitlines() == acb.prune(dump)


def test_the_answer_is_that_of_acb_check_and_fits_the_phone(phone, ask):
    shown = phone.run(ask)
    expected = run_json("check", acb.FAULTY_SAMPLE, "--lang", "zh", "--currency", "CNY")
    assert expected["verdict"] == "fixable" and verdict(expected) in squeezed(shown), shown
    assert f"¥{expected['cost']:.2f}" in shown and "$" not in shown
    assert len(shown.splitlines()) <= 48 and shown.endswith("[OK]\r\n") and "\x1b" not in shown
    paths = [line for line in shown.splitlines() if line.startswith("/")]
    assert max(width(line) for line in shown.splitlines() if line not in paths) <= 40
    picture, page, issue = map(phone.path, paths)
    assert f"](file://{paths[0]})" in phone.manual(
        "cache_check"
    ) and picture.read_bytes().startswith(b"\x89PNG")
    assert "78.8%" in page.read_text(encoding="utf-8") and "78.8%" in issue.read_text(
        encoding="utf-8"
    )
    installed = phone.path(f"{OPERIT}/skills/cache_check").rglob("*")
    assert len([file for file in installed if file.is_file()]) == 4


def test_the_manuals_follow_up_questions(phone, ask):
    fix, conversation, card, share = phone.commands("cache_check")[2:]
    phone.path("/sdcard/Download/卡片.txt").write_text(
        "你是小助手。\n现在是 09:30。\n", encoding="utf-8"
    )
    asked = {
        fix.replace("改动的日期", "2026-11-10"): "2026-11-10",
        conversation.replace("编号或标题关键词", "徒步"): "周末徒步路线",
        card.replace("角色卡文件", "/sdcard/Download/卡片.txt"): "第2行，时间：现在是09:30。",
        share: "acb_numbers.zip",
    }
    for command, said in asked.items():
        shown = phone.run(command)
        assert (
            said in squeezed(shown) and shown.endswith("[OK]\r\n") and len(shown.splitlines()) <= 48
        ), shown
    assert phone.run(fix).endswith("[FAILED]\r\n")


def test_without_a_chinese_font_no_character_is_drawn_as_a_box(phone, ask):
    python = f"{HOME}/.local/share/agent-cache-boost/venv/bin/python"
    question = '{"columns": 40, "lang": "zh", "out": "/tmp/bin/drawn"}'
    fonts = "from matplotlib.font_manager import findSystemFonts; print(len(findSystemFonts()))"
    assert phone.run(f"{python} -c '{fonts}'").split()[-1] == "0"
    shown = phone.run(
        f"MPLBACKEND=agg {python} -W always -m acb.present.export.cache_check '{question}'"
    )
    assert "/tmp/bin/drawn/cache_check.png" in shown and "Glyph" not in shown


def test_both_skills_read_todays_chat_from_the_live_database(phone, ask):
    live = phone.path(LIVE)
    with zipfile.ZipFile(acb.SAMPLE) as sample:
        sample.extract(live.name, live.parent)
    try:
        with closing(sqlite3.connect(live)) as app:
            app.executescript("PRAGMA journal_mode = WAL; UPDATE chats SET title = '今天的对话'")
            os.utime(live, (START, START)), os.utime(f"{live}-wal", (START + 3600, START + 3600))
            gauged, answered = phone.run(phone.commands("conversation_handoff")[0]), phone.run(ask)
            expected = run_json("check", live, "--lang", "zh")
    finally:
        live.unlink()
    assert "今天的对话" in gauged and verdict(expected) in squeezed(answered)
    assert expected["verdict"] == "fine"  # unlike the backup's
    for shown in gauged, answered:  # 01:00 UTC, by the phone's clock
        assert squeezed(shown).startswith("快照时间：2026-12-0109:00（应用的实时数据库")


def test_a_user_whose_card_holds_a_clock_is_shown_that_line_and_where_to_tap(phone, ask, tmp_path):
    live = phone.path(LIVE)
    with zipfile.ZipFile(clock_history(Phone()).write(tmp_path / "backup.zip")) as backup:
        backup.extract(live.name, live.parent)
    write(live.parents[1] / "files/logs/operit.log", clock_chat())
    try:
        shown = phone.run(ask)
    finally:
        shutil.rmtree(live.parents[1])
    quote = squeezed(shown).partition("应用日志显示")[2]
    for said in (
        "对话“晚饭做什么”",
        "之前：现在是09:02。-之后：现在是09:04。",
        "角色卡“小厨”",
        "左上角菜单>设置>角色卡编辑>角色卡右侧的⋮>编辑",
        "要新的日志",
    ):
        assert said in quote, shown
    lines = shown.splitlines()
    paths = [line for line in lines if line.startswith("/")]
    assert lines[-1] == "[OK]" and len(lines) <= 48, shown
    assert max(width(line) for line in lines if line not in paths) <= 40
    assert paths and not any("现在是".encode() in phone.path(path).read_bytes() for path in paths)


def test_that_user_also_sees_the_backup_agree_with_a_matching_export(phone, ask, tmp_path):
    backup = phone.path(f"{OPERIT}/backup/room_db/room_db_manual_backup_2026-12-03_12-00-00.zip")
    days = ledger_days(clock_history(Phone()).write(backup), tmp_path)
    export = write_export(phone.path("/sdcard/Download/usage_data.zip"), days)
    (unrelated := phone.path("/sdcard/Download/照片.zip")).write_bytes(b"PK\3\4 cut off")
    app = phone.path(LIVE).parents[1]
    write(app / "files/logs/operit.log", clock_chat())
    try:
        shown = phone.run(ask)
        page = phone.path(f"{OPERIT}/cache_check/report.html").read_text(encoding="utf-8")
        write_export(export, {day: [2 * one for one in sums] for day, sums in days.items()})
        with_another_app = phone.run(ask)
    finally:
        backup.unlink(), export.unlink(), unrelated.unlink(), shutil.rmtree(app)
    for said in (
        "之后：现在是09:04。",
        "记录与DeepSeek的账单一致。",
        "计费token的100.0%",
        "的100.0%。",
        "账单读自usage_data.zip。",
    ):
        assert said in squeezed(shown), shown
    lines = [line for line in shown.splitlines() if not line.startswith("/")]
    assert lines[-1] == "[OK]" and max(map(width, lines)) <= 40 and len(shown.splitlines()) <= 48
    assert "的账单一致" in page and all(day in page for day in days)
    assert not re.search("SECRET(USER|KEY)|sk-", shown) and not re.search("SECRET|usage_data", page)
    assert "计费token的50.0%" in squeezed(with_another_app)
    assert "账单一致" not in squeezed(with_another_app)
    # Twice 294,736 misses, 11,264 hits and 120 of output, at ¥1, ¥0.02 and ¥4 a million.
    assert "12-01¥0.5950.0%50.0%" in squeezed(with_another_app), with_another_app
