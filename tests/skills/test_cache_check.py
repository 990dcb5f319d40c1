"""The script beside a mock of venv and pip, and the answer's fit. test_phone.py runs the real
ones."""

import base64
import importlib.util
import io
import json
import os
import subprocess
import sys
import zipfile
from collections import namedtuple

import pytest

import acb
from acb.present.export import cache_check
from acb.present.text import Bullets, Text
from acb_gauge.lines import width
from tests.helpers import bare_environment, process

# What venv and pip print in each case.
FAILURES = {
    (
        "The virtual environment was not created successfully because ensurepip is not\navailable."
    ): "python3-venv",
    "/usr/bin/python3: No module named venv": "python3-venv",
    "WARNING: Retrying (Retry(total=4)) after connection broken by 'NewConnectionError'\n"
    "ERROR: No matching distribution found for click>=8.2": "cannot be reached",
    "ERROR: No matching distribution found for pandas>=3": "no copy of pandas>=3",
    (
        "ERROR: Could not install packages due to an OSError: [Errno 28] No space left on device"
    ): "disk is full",
    "ERROR: something new": "ERROR: something new",
}


@pytest.fixture
def script(skills, tmp_path, monkeypatch, capsys):
    """The script as a module. `steps` lists what it ran, and `trouble` says how a step fails."""
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", [*sys.path])
    spec = importlib.util.spec_from_file_location(
        "cache_check", skills / "cache_check/scripts/cache_check.py"
    )
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    module.steps, module.trouble = [], {}

    def run(python, program, *arguments):
        step = arguments[2] if program == "pip" else program
        module.steps.append(step)
        if step == "venv":
            module.PYTHON.parent.mkdir(), module.PYTHON.touch()
        if isinstance(trouble := module.trouble.get(step, ""), BaseException):
            raise trouble
        return subprocess.CompletedProcess([], bool(trouble), "the answer\n", trouble)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["cache_check.py", *arguments])
        module.steps.clear()
        succeeded, lines = module.succeeds(), capsys.readouterr().out.splitlines()
        assert max(map(width, lines)) <= 40
        return succeeded, " ".join(lines)

    module.real_run, module.run, module.call = module.run, run, call
    return module


@pytest.mark.parametrize(("printed", "said"), FAILURES.items(), ids=range(len(FAILURES)))
def test_each_failure_of_set_up_gets_one_sentence_with_the_next_step(script, printed, said):
    script.trouble = {"venv" if "venv" in said else "install": printed}
    succeeded, english = script.call("--setup")
    assert not succeeded and said in english and english.endswith("--setup again.")
    assert script.call("--setup", "--lang", "zh")[1].replace(" ", "").endswith("重新运行--setup。")
    assert "Not set up" in script.call()[1]


def test_too_little_room_is_noticed_before_the_download(script, monkeypatch):
    monkeypatch.setattr(script.shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(50e6))
    assert "disk is full" in script.call("--setup")[1] and script.steps == []


def test_an_interrupted_set_up_starts_afresh_and_an_upgrade_keeps_the_libraries(script):
    script.trouble = {"install": KeyboardInterrupt()}
    assert "Interrupted" in script.call("--setup")[1]
    (half := script.ENVIRONMENT / "half a package").touch()
    script.trouble = {}
    assert (
        script.call("--setup")[0]
        and script.steps == ["venv", "install", "acb.present.export.cache_check"]
        and not half.exists()
    )
    assert script.call() == (True, "the answer")
    assert script.call("--setup")[0] and script.steps == ["acb.present.export.cache_check"]

    with zipfile.ZipFile(script.carried_wheel()[0], "a") as wheel:
        wheel.writestr("acb/new.py", "")
    assert "upgraded" in script.call()[1]
    assert script.call("--setup")[0] and script.steps == [
        "uninstall",
        "install",
        "acb.present.export.cache_check",
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="the mock of Python is a shell script")
def test_pips_downloads_go_where_the_next_set_up_clears_them(script, tmp_path):
    (python := tmp_path / "python").write_text('#!/bin/sh\nprintf "$TMPDIR"', encoding="utf-8")
    python.chmod(0o755)
    assert script.real_run(python, "pip").stdout == str(script.ENVIRONMENT)
    assert script.real_run(python, "acb.present.export.cache_check").stdout == os.environ.get(
        "TMPDIR", ""
    )


def test_a_crash_is_no_answer_and_set_up_mends_it(script):
    script.call("--setup")
    script.trouble = {"acb.present.export.cache_check": "Traceback\nModuleNotFoundError: pandas"}
    succeeded, said = script.call()
    assert not succeeded and "ModuleNotFoundError: pandas" in said and "Traceback" not in said
    script.call("--setup")
    assert "venv" in script.steps


def test_the_last_line_is_a_mark_and_the_size_is_that_of_the_manual(script, skills, tmp_path):
    done = process(
        sys.executable, "-S", script.__file__, "--lang", "zh", env=bare_environment(tmp_path)
    )
    assert (done.returncode, done.stdout.splitlines()[-1], done.stderr) == (1, "[FAILED]", "")
    assert done.stdout.startswith("尚未安装") and max(map(width, done.stdout.splitlines())) <= 40
    manual = (skills / "cache_check/SKILL.md").read_text(encoding="utf-8")
    assert f"下载约 {script.DOWNLOAD_MB} MB" in manual and f"约占 {script.DISK_MB} MB" in manual
    assert len([file for file in (skills / "cache_check").rglob("*") if file.is_file()]) == 4


def test_what_does_not_fit_two_screens_is_left_to_the_page():
    groups = [[Text("The verdict.")], [Bullets(["long"] * 50)], [], [Text("Short.")]]
    assert cache_check.fitted(groups, "/the/page", 40) == "The verdict.\n\nShort.\n\n/the/page"


def fits(text):
    lines = [line for line in text.splitlines() if not line.startswith("/")]
    return max(map(width, lines)) <= 40 and text.count("\n") < 48


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.slow
def test_a_fix_date_leads_the_answer_in_the_chosen_currency(tmp_path, lang):
    text = cache_check.reply(
        40, out=str(tmp_path), sample=True, lang=lang, fix_date="2026-11-10", currency="CNY"
    )
    assert (
        "2026-11-10" in "".join(text.splitlines()[2:5])
        and "¥" in text
        and "$" not in text
        and fits(text)
    )


@pytest.mark.slow
def test_one_conversation_by_number_or_title(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = cache_check.reply(40, sample=True, conversation="3")
    assert "周末徒步路线" in text and "41 requests" in text and "clocks" in text and fits(text)
    assert cache_check.reply(40, sample=True, conversation="徒步") == text and not os.listdir(
        tmp_path
    )
    for wanted, said in ("no such (title", "No conversation"), ("e", "Pass one number"):
        with pytest.raises(acb.InputError, match=said):
            cache_check.reply(40, sample=True, conversation=wanted)


def png(*chunks):
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        len(data).to_bytes(4, "big") + kind + data + b"crc." for kind, data in chunks
    )


def test_a_card_pasted_or_exported_comes_back_with_its_line(script, tmp_path, monkeypatch):
    setting = "你是小助手。\n现在是 09:30。\n要友善。"
    card = {
        "spec": "chara_card_v2",
        "data": {"description": setting, "extensions": {"characterSetting": setting}},
    }
    chunk = b"chara\0" + base64.b64encode(json.dumps(card).encode())
    files = {
        "card.txt": setting.encode("utf-8-sig"),
        "card.json": json.dumps(card, ensure_ascii=False, indent=2).encode(),
        "card.png": png((b"IHDR", bytes(13)), (b"tEXt", chunk)),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(setting.encode()), encoding="utf-8")
    )
    for given in setting, "-", *(str(tmp_path / name) for name in files):
        text = cache_check.reply(40, card=script.card_as_text(given, tmp_path), lang="zh")
        assert text.count("：现在是 09:30。\n") == 1 and "友善" not in text and "小助手" not in text
    assert "Line 2," in cache_check.reply(40, card=setting) and "Nothing" in cache_check.reply(
        40, card="Be kind."
    )
    assert "And 5 more" in cache_check.reply(
        40, card="\n".join(f"At 09:{minute}" for minute in range(10, 25))
    )
    (tmp_path / "photo.png").write_bytes(png((b"IHDR", bytes(13))))
    script.call("--setup")
    assert "holds no character card" in script.call("--card", str(tmp_path / "photo.png"))[1]


@pytest.mark.slow
def test_bad_input_is_refused_in_the_users_language(tmp_path):
    (tmp_path / "cut.zip").write_bytes(acb.SAMPLE.read_bytes()[:999])
    question = '{"columns": 40, "lang": "zh", "place": "cut.zip"}'
    done = process(sys.executable, "-m", "acb.present.export.cache_check", question, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (
        cache_check.REFUSED,
        "",
    ) and "不是完整的 zip" in done.stdout
    assert os.listdir(tmp_path) == ["cut.zip"]


@pytest.mark.slow
def test_a_picture_of_the_users_is_not_replaced(tmp_path):
    (tmp_path / "cache_check.png").write_bytes(b"a photo")
    with pytest.raises(acb.InputError, match="cache_check.png"):
        cache_check.reply(40, out=str(tmp_path), sample=True)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"a photo"]
