import dataclasses
import html
import io
import tomllib
import zipfile

import pytest
from matplotlib.image import imread

import acb
from acb.settings import read_settings
from tests.helpers import account, chat

pytestmark = pytest.mark.slow


@pytest.fixture
def mine(sample):
    """The sample under this test's own acb.toml."""
    return lambda: dataclasses.replace(sample, settings=read_settings())


def test_a_slider_is_a_plain_call(sample):
    sliders = acb.handoff_sliders(sample)
    before = sliders.chart.value
    assert "strongly" not in sliders.table.value
    sliders.sliders["score_strong"].value = 3
    assert sliders.account.settings == sample.tweak(score_strong=3).settings
    assert "strongly" in sliders.table.value and sliders.chart.value != before
    assert "Write a backup script" in sliders.table.value


def test_sliders_cannot_cross_and_save_what_they_show(mine, tmp_path):
    sliders = acb.handoff_sliders(mine())
    sliders.sliders["window_low"].value = 90_000
    sliders.sliders["think_high"].value = 0.05
    assert [sliders.sliders[name].value for name in ("window_low", "think_high")] == [45_000, 0.18]
    sliders.buttons["save"].click()
    saved = tomllib.loads((tmp_path / "acb.toml").read_text(encoding="utf-8"))
    assert saved == {"format": 1, "window_low": 45_000, "think_high": 0.18}
    assert (
        f"Saved to {tmp_path / 'acb.toml'}: window_low = 45000, think_high = 0.18."
        in sliders.status.value
    )


def test_run_again_they_start_from_what_was_saved(mine):
    changed = mine().tweak(messages_low=50)
    first = acb.handoff_sliders(changed)
    first.sliders["window_high"].value = 60_000
    first.buttons["save"].click()
    again = acb.handoff_sliders(changed)
    assert [again.sliders[name].value for name in ("window_high", "messages_low")] == [60_000, 50]
    again.buttons["save"].click()
    assert read_settings().changed() == {"window_high": 60_000, "messages_low": 50}


def test_the_zips_hold_what_the_sliders_show_in_chinese(mine, tmp_path):
    sliders = acb.handoff_sliders(mine().tweak(lang="zh"))
    sliders.sliders["window_high"].value = 61_000
    sliders.buttons["skills"].click()
    with zipfile.ZipFile(tmp_path / "skill_zips" / "conversation_handoff.zip") as archive:
        assert "window_high = 61000" in archive.read("conversation_handoff/SKILL.md").decode()
    assert f"写入 {tmp_path / 'skill_zips'}" in sliders.status.value
    assert not any(
        widget.description.isascii()
        for widget in [*sliders.sliders.values(), *sliders.buttons.values()]
    )


def test_a_button_that_fails_says_why(mine, tmp_path):
    (tmp_path / "skill_zips").write_text("mine", encoding="utf-8")
    sliders = acb.handoff_sliders(mine())
    sliders.buttons["skills"].click()
    assert "Cannot write in" in sliders.status.value


@pytest.fixture
def heavy():
    """One chat with a window of 800,000 tokens."""
    return acb.handoff_sliders(account(chat((700_000, 0), (800_000, 700_000))))


def test_a_typed_value_is_the_value(heavy):
    typed = [
        ("window_high", "150,000", 150_000, "150,000"),
        ("window_high", " ２，０００，０００ ", 2_000_000, "2,000,000"),
        ("hit_rate_low", "80", 0.8, "80%"),
        ("hit_rate_low", "0.9", 0.9, "90%"),
        ("think_high", "20%", 0.2, "20%"),
        ("tools_high", "0.5%", 0.005, "0.5%"),
    ]
    for name, text, value, shown in typed:
        heavy.boxes[name].value = text
        assert getattr(heavy.account.settings, name) == heavy.sliders[name].value == value
        assert heavy.boxes[name].value == shown


def test_a_typed_value_pushes_its_neighbours_along(heavy):
    heavy.boxes["window_mid"].value = "150000"
    assert list(
        heavy.account.settings.pick("window_low", "window_mid", "window_high").values()
    ) == [
        25_000,
        150_000,
        150_000,
    ]


def test_what_is_no_value_changes_nothing_and_is_named(heavy):
    for name, text in (
        ("window_high", "150.000"),
        ("window_low", "-5"),
        ("think_low", "120"),
        ("score_watch", "<b>"),
    ):
        before = heavy.boxes[name].value
        heavy.boxes[name].value = text
        assert heavy.boxes[name].value == before and html.escape(text) in heavy.status.value
    assert list(heavy.account.settings.changed()) == ["prices"]


def test_the_window_sliders_reach_past_the_largest_chat(heavy):
    assert heavy.sliders["window_high"].max > 800_000


def test_the_chart_leaves_room_for_a_long_title():
    titled = account(chat((1000, 0), (2000, 1000)))
    titled.conversations["title"] = "W" * 40
    pixels = imread(io.BytesIO(acb.handoff_sliders(titled).chart.value))
    assert (pixels[:, :2] == 1).all()  # nothing is drawn up to the left edge


def test_save_leaves_out_what_a_cell_only_tries(mine, tmp_path):
    (tmp_path / "acb.toml").write_text("format = 1\nbig_loss = 0.3\n", encoding="utf-8")
    tried = mine().tweak(fix_date="2026-11-10", handoff_tokens=3000, big_loss=0.2, lang="zh")
    sliders = acb.handoff_sliders(tried)
    sliders.sliders["window_high"].value = 60_000
    sliders.buttons["save"].click()
    saved = tomllib.loads((tmp_path / "acb.toml").read_text(encoding="utf-8"))
    assert saved == {"format": 1, "big_loss": 0.3, "window_high": 60_000}
    assert "已保存到" in sliders.status.value


def windows(sliders):
    return [sliders.sliders[f"window_{rung}"].value for rung in ("low", "mid", "high")]


def test_neighbours_go_back_when_a_slip_is_corrected(heavy):
    top = heavy.sliders["window_high"].max
    heavy.boxes["window_low"].value = "30,000"
    heavy.boxes["window_high"].value = "90"
    assert windows(heavy) == [90, 90, 90] and "Pushed along" in heavy.status.value
    heavy.boxes["think_high"].value = "30"
    heavy.boxes["window_high"].value = "90,000"
    assert windows(heavy) == [30_000, 45_000, 90_000] and heavy.status.value == ""
    heavy.boxes["window_mid"].value = "50,000,000"
    assert windows(heavy) == [30_000, 50_000_000, 50_000_000]
    heavy.sliders["window_mid"].value = 50_000
    assert windows(heavy) == [30_000, 50_000, 90_000]
    assert heavy.sliders["window_high"].max == top


def test_a_slip_that_was_saved_is_taken_out_of_the_file_too(mine, tmp_path):
    (tmp_path / "acb.toml").write_text("format = 1\nwindow_low = 20000\n", encoding="utf-8")
    sliders = acb.handoff_sliders(mine())
    for text in "90", "90,000":
        sliders.boxes["window_high"].value = text
        sliders.buttons["save"].click()
    saved = tomllib.loads((tmp_path / "acb.toml").read_text(encoding="utf-8"))
    assert saved == {"format": 1, "window_low": 20_000, "window_high": 90_000}


@pytest.mark.parametrize(("button", "done"), [("save", "Nothing to save"), ("skills", "Wrote")])
def test_a_button_does_not_hide_a_refusal(heavy, button, done):
    heavy.boxes["window_high"].value = "lots"
    heavy.buttons[button].click()
    assert "is no value for this threshold" in heavy.status.value and done in heavy.status.value
    heavy.boxes["window_high"].value = "90,000"
    heavy.buttons[button].click()
    assert "is no value" not in heavy.status.value
