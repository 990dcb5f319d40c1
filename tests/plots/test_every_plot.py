"""What holds for all plots."""

import inspect
import re

import matplotlib.pyplot as plt
import pytest
from matplotlib.colors import to_hex
from matplotlib.text import Text

import acb
from acb.answer import Answer
from acb.present.export.drawn_numbers import figure_numbers
from acb.present.plots import fonts
from tests.helpers import Phone, account, chat
from tests.plots.drawn import bars, legend, line, words

PLOTS = [name for name in acb.__all__ if name.startswith("plot_")]
OF_ONE_ACCOUNT = [
    name
    for name in PLOTS
    if next(iter(inspect.signature(getattr(acb, name)).parameters)) == "account"
]
CHINESE = re.compile("[\u4e00-\u9fff]")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def no_chinese_font(monkeypatch):
    monkeypatch.setattr(fonts, "CJK_FONTS", ())
    fonts.fonts.cache_clear()
    fonts._note_missing_font.cache_clear()
    yield
    fonts.fonts.cache_clear()


@pytest.mark.parametrize("name", OF_ONE_ACCOUNT)
@pytest.mark.slow
def test_without_a_chinese_font_it_is_english(name, faulty, no_chinese_font):
    said = words(getattr(acb, name)(faulty.tweak(lang="zh", fix_date="2026-11-07")))
    assert not CHINESE.search(said) and ("?" not in said or name == "plot_anchors")


@pytest.mark.parametrize("name", OF_ONE_ACCOUNT)
@pytest.mark.slow
def test_one_chat_in_chinese(name):
    if len(fonts.fonts()) == 1:
        pytest.skip("no Chinese font is installed")
    said = words(getattr(acb, name)(account(chat((5000, 0), (6000, 4992)), lang="zh")))
    assert CHINESE.search(said) and not re.search(
        r"\b(nan|the|of|rate|requests?|measured|simulated)\b", said
    )


def test_the_missing_font_is_noted_once_and_users_text_is_replaced(
    tmp_path, no_chinese_font, caplog
):
    looks = (
        '<tool name="read_file"></tool><tool_result '
        'name="read_file"><content>x</content></tool_result>'
    )
    content = looks + '<tool name="write_文件"></tool>'
    history = (
        Phone().chat("a", title="标题").turn("a", 10, (1000, 0), content=content, model="模型")
    )
    history = history.load(tmp_path).tweak(lang="zh")
    assert "In conversation 1" in words(acb.plot_prompt_parts(history, titles=True))
    assert list(bars(acb.plot_slow_start(history))) == ["private-a"]
    assert [record.name for record in caplog.records] == ["acb"]


def test_two_accounts_on_one_axes():
    old, new = (
        account(chat((1000, 0), (1000, 200), (1000, 300))),
        account(chat((1000, 500), (1000, 900))),
    )
    ax = acb.plot_hit_by_position(new, ax=acb.plot_hit_by_position(old), label="_after $x$")
    assert legend(ax) == ["account 1", "published: 0%", "after $x$"]
    assert line(ax, "account 1") == [(1, 0), (2, 0.2), (3, 0.3)] and line(ax, "after $x$") == [
        (1, 0.5),
        (2, 0.9),
    ]
    assert len({to_hex(mark.get_color()) for mark in ax.lines}) == 3
    assert (
        "account 1: First requests have a hit rate of 0.0%" in words(ax)
        and words(ax).count("n = 1") == 2
    )
    assert figure_numbers([ax]).groupby("account", sort=False).hit_rate.agg(list).tolist() == [
        [0, 0.2, 0.3],
        [0.5, 0.9],
    ]
    ax.clear()
    assert figure_numbers([ax]).empty


@pytest.mark.slow
def test_several_accounts_words_leave_room_for_the_plot(sample):
    ax = None
    for name in "first account", "second account", "third account":
        ax = acb.plot_prompt_parts(sample, ax=ax, label=name)
    ax.figure.draw_without_rendering()
    assert ax.bbox.height / ax.figure.dpi > 1.5


@pytest.mark.slow
def test_two_accounts_bars_share_their_rows():
    def summarising(tokens):
        return account(chat((1000, 0), (tokens, 0), purpose=["chat", "summary"]))

    ax = acb.plot_summary_cost(
        summarising(1000), ax=acb.plot_summary_cost(summarising(3000), label="a"), label="b"
    )
    assert [bars(ax, place)["summarising calls"] for place in (0, 1)] == pytest.approx([0.75, 0.5])
    first, second = (group[1] for group in ax.containers)
    assert first.get_facecolor() != second.get_facecolor() and not first.get_bbox().padded(
        -1e-9
    ).overlaps(second.get_bbox())
    assert len(ax.patches) == 4 and set(figure_numbers([ax]).account) == {"a", "b"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["summary", "before_after", "hit_by_length", "prompt_parts", "think_shares"]
)
def test_both_accounts_are_named_and_exported(name, sample, faulty):
    ax, plot = plt.subplots()[1], getattr(acb, f"plot_{name}")
    for label, history in ("one", sample), ("two", faulty):
        plot(history.tweak(fix_date="2026-11-07"), ax=ax, label=label)
    assert {entry[:3] for entry in legend(ax)} >= {"one", "two"}
    assert set(figure_numbers([ax]).account) == {"one", "two"} and "as drawn" not in set(
        figure_numbers([ax]).evidence
    )


def test_an_account_without_the_data_hides_no_other(sample):
    lacking = account(chat((1000, 0)))
    for first, second in (sample, lacking), (lacking, sample):
        ax = acb.plot_around_summaries(second, ax=acb.plot_around_summaries(first))
        assert ax.axison and len(line(ax, "this account")) == 11


@pytest.mark.parametrize("inches", [4.3, 8])
@pytest.mark.parametrize("title", ["很长的标题" * 9, "A Very Long Title With Wide Words " * 3])
@pytest.mark.parametrize("name", ["plot_handoff_scores", "plot_breakdown", "plot_conversation"])
@pytest.mark.slow
def test_no_text_is_cut_off(name, title, inches):
    history = account(chat((90_000, 0), (95_000, 90_000)), chat((20_000, 0), name="b"))
    history.conversations["title"] = title
    figure, ax = plt.subplots(figsize=(inches, 4.2), layout="constrained")
    getattr(acb, name)(history, titles=True, ax=ax)
    figure.draw_without_rendering()
    (heading,) = (text for text in ax.findobj(Text) if text.get_text() == ax.get_title("left"))
    rows = ax.get_yticklabels() if ax.containers else []
    for text in heading, ax.xaxis.label, *ax.texts, *rows:
        box = text.get_window_extent()
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), text


@pytest.mark.slow
def test_the_summary_lists_only_settings_that_bear_on_it():
    prices = {"m": {"input": 1}, "unused-secret": {"input": 2}}
    said = words(
        acb.plot_summary(
            account(chat((1000, 0)), prices=prices, window_low=20_000, short_requests=4)
        )
    )
    assert (
        "short_requests = 4" in said
        and "'m'" in said
        and "secret" not in said
        and "window_low" not in said
    )


def test_the_bill_and_the_change_are_the_answers_own(faulty):
    history = Answer.of(faulty.tweak(fix_date="2026-11-07"))
    Answer.of(history).bill["output"] = 123
    Answer.of(history).before_after.loc["hit_rate", "change"] = 0.25
    assert max(bars(acb.plot_bill(history)).values()) == 123
    assert "+25.0 points" in words(acb.plot_before_after(history))
