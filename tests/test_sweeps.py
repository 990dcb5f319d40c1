import pytest

import acb
from acb.present.export.drawn_numbers import figure_numbers
from acb.present.plots import fonts
from tests.helpers import account, chat, growing
from tests.plots.drawn import legend, words


def chats():
    """Three conversations of 2 requests that hit 25%, and three of 4 that hit 75%."""
    short = [chat((1000, 0), (1000, 500), name=f"s{n}") for n in range(3)]
    long = [chat((1000, 0), *[(1000, 1000)] * 3, name=f"l{n}") for n in range(3)]
    return account(*short, *long, short_requests=2)


def room(history):
    return history.settings.long_requests - 2 * history.settings.short_requests


def test_a_finding_under_two_thresholds():
    table = acb.sweep(chats(), "short", short_requests=[2, 4], long_requests=[4, 9])
    assert table.short_requests.tolist() == [2, 2, 4, 4]
    assert table.long_requests.tolist() == [4, 9, 4, 9]
    assert table.value.dropna().tolist() == pytest.approx([1 / 4, 1 / 4, 3500 / 6000])
    assert table.status[[0, 2]].tolist() == ["differs", "not possible"]
    assert table.note[0] == "" and "must be below long_requests" in table.note[2]


def test_a_study_sweeps_the_pooled_finding():
    people = acb.study({name: account(chat((1000, 0), (1000, 500))) for name in "abc"})
    table = acb.sweep(people, "short", min_conversations=[3, 4])
    assert table.value.tolist() == [0.25, 0.25]
    assert table.status.tolist() == ["differs", "too little data"]


@pytest.mark.slow
def test_a_saving_under_a_policy_and_a_setting():
    # Turning the cache on reads 20,000 + 21,000 + ... + 28,000 tokens, which cost $1 a million.
    history = account(growing(10, dict.fromkeys(range(10), 0)))
    prices = [{"m": {"input": 1, "cached": cached, "output": 2}} for cached in (0.1, 0.5)]
    table = acb.sweep(history, "saving", prices=prices, caching_on=[False, True])
    assert table.value.tolist() == pytest.approx([0, 0.216 * 0.9, 0, 0.216 * 0.5], rel=0.01)
    assert table.status[:2].tolist() == ["zero", "above zero"]
    ax = acb.plot_sweep(table)
    assert "simulated" in words(ax)
    assert figure_numbers([ax]).prices.tolist() == [1, 1, 2, 2]  # and no model's name


def test_a_function_may_give_a_number_or_an_interval():
    table = acb.sweep(chats(), room, long_requests=range(3, 6))
    assert table.status.tolist() == ["below zero", "zero", "above zero"]
    assert table.low.isna().all()

    def rate(history):
        return acb.interval(history.requests, "cached_tokens", "prompt_tokens")

    row = acb.sweep(chats(), rate, tolerance=0.1).iloc[0]
    assert row.low < row.value == pytest.approx(3500 / 6000)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("measure", "values", "said"),
    [
        ("shrot", {"tolerance": [0.1]}, "one of: saving, .*short"),
        ("short", {}, "Give the values"),
        ("short", {"tolerance": []}, "Give the values"),
        ("short", {"tolerence": [0.1]}, "tolerence is neither"),
        ("short", {"tolerance": [5, 10]}, "share from 0 to 1"),
        ("short", {"summary_at": [1000]}, "argument of whatif"),
        ("saving", {"tolerance": [0.1]}, "needs a policy"),
        ("saving", {"summary_at": [-1]}, "above 0"),
        (lambda history: "text", {"tolerance": [0.1]}, "not a str"),
    ],
)
def test_a_wrong_question_is_named(measure, values, said):
    with pytest.raises(acb.InputError, match=said):
        acb.sweep(chats(), measure, **values)


def test_the_grid_has_a_line_where_the_sign_changes():
    ax = acb.plot_sweep(chats(), room, short_requests=[2, 4], long_requests=[5, 9])
    assert [text.get_text() for text in ax.texts[:4]] == ["1", "5", "-3", "1"]
    lines = [each.get_segments()[0].tolist() for each in ax.collections]
    assert lines == [[[0.5, -0.5], [0.5, 0.5]], [[0.5, 0.5], [1.5, 0.5]]]
    assert ax.get_title("left") == "Your measure: the sign changes"
    assert legend(ax) == ["above zero", "below zero"]


def test_three_lists_are_too_many_to_draw():
    table = acb.sweep(chats(), room, long_requests=[5, 9], min_count=[1, 2], tolerance=[0.1, 0.2])
    with pytest.raises(acb.InputError, match="two lists of values"):
        acb.plot_sweep(table)
    assert "min_count = 2" in words(acb.plot_sweep(table.query("min_count == 2")))


def test_without_a_chinese_font_the_figure_is_english(monkeypatch):
    monkeypatch.setattr(fonts, "fonts", lambda: ["DejaVu Sans"])
    ax = acb.plot_sweep(chats().tweak(lang="zh"), room, long_requests=[5, 9])
    assert ax.get_title("left") == "Your measure: the same result throughout (above zero)"
