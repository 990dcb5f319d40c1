"""A step names its chat, card and configuration on the user's own screen, and nowhere else."""

import json
import zipfile
from dataclasses import replace

import pytest

import acb
from acb.answer import Answer
from acb.present.export.cache_check import reply
from acb.present.plots.chart import blank_figure, charts
from acb.present.plots.phone_picture import plot_misses
from acb.present.text.health import verdict_sentence
from acb.present.text.not_advised import rejection
from acb.replay.planner import Planner
from tests.bills import write_export
from tests.helpers import Phone, account, growing, run

PROMPTS = range(20_000, 32_000, 1000)


def play(phone, name, at, is_broken, **columns):
    """Twelve turns. With a clock in the card, each reads only the first 896 tokens."""
    phone.chat(name, at, f"TITLE-{name}", **columns)
    for turn, prompt in enumerate(PROMPTS):
        read = 896 if is_broken else prompt - 1000
        phone.turn(name, at + 1 + 30 * turn, (prompt, read if turn else 0))
    return phone


@pytest.fixture
def backup(tmp_path):
    phone = play(Phone(), "calm", 0, False, characterCardName="CALMCARD")
    play(phone, "a", 1000, True, characterCardName="CLOCKCARD\x1b[31m")
    play(phone, "b", 2000, True, characterCardName="CLOCKCARD\x1b[31m")
    return phone.write(tmp_path / "room_db_backup_2026-12-01.zip")


def test_the_step_names_the_card_that_loses_and_no_other(backup):
    shown = " ".join(run("check", backup).split())
    assert (
        "“TITLE-a” and 1 more (character card “CLOCKCARD”, model configuration “SECRETCONFIG”)"
    ) in shown
    assert "Menu > Settings > Character Card Editor > ⋮ on the card > Edit" in shown
    assert "CALMCARD" not in shown and "\x1b" not in shown


def test_one_conversation_names_its_card(backup):
    assert "角色卡“CLOCKCARD”" in reply(400, str(backup), lang="zh", conversation="TITLE-b")


def test_a_cards_faults_come_with_the_taps_to_edit_it():
    assert "Character Card Editor" in reply(400, card="It is 09:30 now.")
    assert "Character Card Editor" not in reply(400, card="Be kind.")


def test_an_export_names_the_card_too(tmp_path):
    answer = {"sender": "ai", "timestamp": 1796083200000, "inputTokens": 900, "modelName": "m"}
    chat = {"id": "1", "characterCardName": "小助手", "messages": [answer | {"provider": "X/a/b"}]}
    (path := tmp_path / "chats.json").write_text(json.dumps([chat]), encoding="utf-8")
    chats = acb.load(path).conversations
    assert (chats.card[0], chats.configuration_name[0]) == ("小助手", "a/b")


@pytest.mark.parametrize("titles", [False, True])
def test_no_shared_file_names_a_card_or_a_configuration(backup, tmp_path, titles):
    history = acb.load(backup)
    files = acb.write_report(history, tmp_path / "out", page=True, titles=titles)
    shared = "".join(file.read_text(encoding="utf-8") for file in files)
    with zipfile.ZipFile(acb.share(history, tmp_path / "numbers.zip")) as numbers:
        shared += "".join(numbers.read(name).decode() for name in numbers.namelist())
    assert "Character Card Editor" in shared
    assert "CLOCKCARD" not in shared and "SECRETCONFIG" not in shared


@pytest.mark.parametrize(("source", "is_named"), [("operit", False), ("codex", True)])
def test_a_key_is_named_with_its_file_and_never_on_the_phone(source, is_named):
    answer = Answer.of(account(growing(60, source=source)))
    step = Planner(answer.replays[0]).attempt({"handoff_at": 45_000})
    said = rejection(answer, replace(step, objection="too_little"))
    assert ("by_hand_saving_usd" in said, "in acb.toml" in said) == (is_named, is_named)


def drawn(history):
    answer = Answer.of(history)
    ax = plot_misses(answer, ax=blank_figure((9, 4), 50).subplots())
    (chart,) = charts(ax)
    bars = [(bar.shape.get_width(), bar.text.get_text()) for bar in chart.bars]
    return verdict_sentence(answer), chart.title, ax.get_yticklabels()[0].get_text(), bars


def test_the_picture_leads_with_the_verdicts_cause_though_new_content_is_more():
    rows = growing(12, dict.fromkeys([1, 2, 3], 896), start_tokens=5000, step=50_000)
    assert acb.causes(account(rows)).index[0] == "none"
    verdict, title, first, _ = drawn(account(rows))
    assert first == "start of the prompt changed" and first in verdict and title.endswith(first)


def test_the_pictures_bars_and_labels_are_in_one_unit():
    rows = growing(3, {1: 896, 2: 896}, start_tokens=1_000_896, step=0)
    *_, bars = drawn(account(rows, prices={"m": {"input": 1, "cached": 0.1, "output": 0}}))
    # Two million tokens were lost, at 0.9 more. The rest: one whole prompt, and two at 0.1.
    assert bars == [(pytest.approx(1.8), "$1.80"), (pytest.approx(1.2 * 1.000896), "$1.20")]
    *_, bars = drawn(account(rows, prices={}))
    assert bars == [(2_000_000, "2,000,000"), (1_002_688, "1,002,688")]


def test_with_no_cache_figure_there_is_no_picture(tmp_path):
    phone = Phone().chat("a").turn("a", 1, (5000, None), provider="OPENAI_GENERIC")
    text = reply(80, str(phone.write(tmp_path / "a.zip")), str(tmp_path / "out"))
    assert ".png" not in text and "acb.toml" not in text and "report.html" in text
    assert text.lower().count("snapshot") == 1
    assert not list((tmp_path / "out").glob("*.png"))


@pytest.mark.parametrize(
    ("lang", "said"),
    [("en", "Whatthemoneywenton:writingthereplies40.1%"), ("zh", "钱花在了什么上")],
)
def test_a_long_step_leaves_room_for_where_the_money_went(tmp_path, lang, said):
    shown = reply(40, str(acb.SAMPLE), str(tmp_path), lang)
    assert said in "".join(shown.split()) and "40.1%" in shown
    assert len(shown.splitlines()) <= 47


def test_a_months_export_shows_its_days_and_models_and_names_no_command(tmp_path):
    days = {f"2026-09-{day:02}": (9_000_000, 1_000_000, 1000, 200, 1.25) for day in range(1, 31)}
    shown = reply(40, str(write_export(tmp_path / "usage_data.zip", days)), str(tmp_path / "out"))
    rows = [line.split() for line in shown.splitlines()]
    assert ["2026-09-30", "90.0%", "¥1.25"] in rows
    assert ["deepseek-v4-flash", "90.0%", "¥37.50"] in rows
    assert "acb check" not in " ".join(shown.split())
