import pytest

import acb
from tests.helpers import ROUND, Phone, account, chat, claude_code, growing
from tests.plots.drawn import bars, legend, line, words
from tests.stats.test_anatomy import tool

OWN = "this account"


@pytest.fixture
def lengths():
    return account(chat((1000, 0)), chat((1000, 0), (1000, 1000), (1000, 500), name="b"))


@pytest.fixture
def summarised():
    pairs = (40_000, 0), (41_000, 40_000), (30_000, 0), (12_000, 6000), (13_000, 12_000)
    return account(
        chat(
            *pairs,
            purpose=["chat", "chat", "summary", "chat", "chat"],
            after_summary=[0, 0, 0, 1, 0],
        )
    )


def test_handoff_scores():
    ax = acb.plot_handoff_scores(
        account(chat((9000, 0)), chat((70_000, 0), (80_000, 70_000), name="b", start=100))
    )
    assert bars(ax) == {"conversation 2": 80_000, "conversation 1": 9000}
    assert [segment[0, 0] for segment in ax.collections[0].get_segments()] == [
        25_000,
        45_000,
        75_000,
    ]


def test_hit_by_position(lengths):
    ax = acb.plot_hit_by_position(lengths)
    assert line(ax, OWN) == [(1, 0), (2, 1), (3, 0.5)] and line(ax, "published: 0%") == [(1, 0)]


def test_hit_by_length(lengths):
    ax = acb.plot_hit_by_length(lengths)
    assert line(ax, OWN) == [(1, 0), (3, 0.5)]
    assert line(ax, "arithmetic alone") == [(1, 0), (3, pytest.approx(2 / 3))]
    assert [set(band.get_paths()[0].vertices[:, 1]) for band in ax.collections] == [
        {0.75, 0.89},
        {0.94, 0.99},
    ]


def test_length_cuts(lengths):
    ax = acb.plot_length_cuts(lengths)
    assert (line(ax, "up to the cut"), line(ax, "above the cut")) == ([(1, 0)], [(1, 0.5)])


def test_around_summaries(summarised):
    assert line(acb.plot_around_summaries(summarised), OWN) == [
        (-1, 40 / 41),
        (0, 0.5),
        (1, 12 / 13),
    ]


def test_summary_cost(summarised):
    # All input: 78,000 uncached and 58,000 cached at 0.1. The dip loses 6,000, at 0.9 extra.
    expected = {"summary dip": 5400 / 83_800, "summarising calls": 30_000 / 83_800}
    assert bars(acb.plot_summary_cost(summarised)) == pytest.approx(expected)


def test_turn_sums_are_drawn_where_the_tables_show_them(tmp_path):
    phone = (
        Phone()
        .chat("a")
        .turn("a", 10, (1000, 0), ledger=False)
        .turn("a", 20, (2000, 1000), ledger=False)
    )
    history = (
        phone.say("a", "summary", 20.006).turn("a", 30, (1000, 200), ledger=False).load(tmp_path)
    )
    assert bars(acb.plot_around_summaries(history)) == {"after a summary": 0.2, "regular": 0.5}


def test_summarising_calls_are_drawn_without_a_dip():
    ax = acb.plot_summary_cost(account(chat((3000, 0), (1000, 0), purpose=["chat", "summary"])))
    assert bars(ax)["summarising calls"] == pytest.approx(0.25) and "not logged" in words(ax)


def test_the_published_cost_stays_in_view_beside_a_small_one():
    ax = acb.plot_summary_cost(account(chat((999_000, 0), (1000, 0), purpose=["chat", "summary"])))
    assert bars(ax)["summarising calls"] == pytest.approx(0.001) and ax.get_xlim()[1] > 0.05


def test_thinking(tmp_path):
    phone, thought = Phone().chat("a"), "<think>12345</think>"  # 20 characters
    for turn, content in enumerate(["x" * 30] * 3 + [thought + "x" * 10] * 3):
        phone.turn("a", 10 + 10 * turn, (1000 + turn, 0), asked="", content=content)
    history = phone.say("a", "summary", 40.006, "s" * 20).load(tmp_path).tweak(think_replies=6)
    places, shares = zip(*line(acb.plot_think_by_position(history), OWN), strict=True)
    assert places == pytest.approx([n / 12 for n in range(1, 12, 2)])
    assert shares == pytest.approx([0, 0, 0, 20 / 50, 20 / 30, 20 / 30])
    assert [bar.get_height() for bar in acb.plot_think_shares(history).patches] == [
        60 / 200,
        40 / 80,
    ]


@pytest.mark.slow
def test_before_after():
    chats = [
        chat((1000, 0), (1000, 1000 * (day > 2)), name=str(day), start=86_400 * day)
        for day in range(6)
    ]
    ax = acb.plot_before_after(account(*chats, fix_date="2026-12-04"))
    whiskers, points = ax.collections
    assert points.get_offsets().tolist() == [[50, 0], [-50, 1]]
    assert "0.0% before 2026-12-04, 50.0% since" in " ".join(words(ax).split())
    assert whiskers.get_segments()[0].tolist() == [[50, 0], [50, 0]]


@pytest.mark.slow
def test_summary(lengths):
    ax = acb.plot_summary(lengths)
    rows = [tick.get_text().replace("\n", " ") for tick in ax.get_yticklabels()]
    drawn = {rows[round(y)]: x for x, y in line(ax, "this account (measured)") if x == x}
    assert drawn == {
        "Hit rate of first requests": 0,
        "Hit rate of short conversations": 1500 / 4000,
        "Hit rate of regular requests": 0.75,
    }
    assert "37.5% (4 requests): too little data" in words(ax)


@pytest.fixture
def tools(tmp_path):
    """`cheap` is carried most, by a cheap model."""
    phone = (
        Phone()
        .chat("a")
        .turn("a", 10, (5000, 0), (11_000, 0), content=tool("read_cheap", 3000) + "done")
    )
    content = tool("read_dear", 1000) + tool("write_file", 20) + "done"
    phone.chat("b", 100).turn(
        "b", 110, (5000, 0), (7000, 0), (7100, 0), content=content, model="dear"
    )
    return phone.load(tmp_path).tweak(prices={"deepseek-flash": ROUND})


@pytest.mark.slow
def test_tools_are_ordered_by_what_they_are_labelled_with(tools):
    ax = acb.plot_tool_costs(tools, titles=True)
    assert list(bars(ax).items()) == [
        ("read_cheap", 5990),
        ("read_dear", 2 * 1990),
        ("write_file", 90),
    ]
    assert "$" not in words(ax)
    ax = acb.plot_tool_costs(
        tools.tweak(
            prices={"deepseek-flash": ROUND, "dear": {"input": 10, "cached": 1, "output": 1}}
        ),
        titles=True,
    )
    assert list(bars(ax)) == ["read_dear", "read_cheap", "write_file"]
    assert list(bars(ax).values()) == pytest.approx([0.0398, 0.00599, 0.0009]) and "$0.04" in words(
        ax
    )


@pytest.mark.slow
def test_context_costs():
    history = account(chat((1000, 0), (3000, 1000), output_tokens=[500, 0]))
    drawn = bars(acb.plot_context_costs(history))
    assert (
        list(drawn.values()) == pytest.approx([1500e-6, 1100e-6, 500e-6])
        and list(drawn)[2] == "re-reading the model's own output"
    )
    assert list(bars(acb.plot_context_costs(history.tweak(prices={}))).values()) == [
        2000 / 4000,
        1500 / 4000,
        500 / 4000,
    ]


@pytest.mark.slow
def test_the_plan_shows_each_range_and_marks_alternatives():
    history = account(
        claude_code(
            growing(
                400,
                start_tokens=30_000,
                step=1500,
                model="claude-sonnet-4-5",
                turn_id=[f"t{n // 4}" for n in range(400)],
            )
        )
    )
    steps, ax = acb.plan(history), acb.plot_plan(history)
    assert not steps.combined.all() and "an alternative" in legend(ax)
    assert list(bars(ax).values())[: len(steps)] == pytest.approx(list(steps.share))
    colours = [bar.get_facecolor() for bar in ax.containers[0]]
    assert [colour == colours[0] for colour in colours[: len(steps)]] == list(steps.combined)
    best = steps.iloc[0]
    ends = ax.collections[0].get_segments()[0][:, 0] * best.saving / best.share
    assert list(ends) == pytest.approx([best.low, best.high])


def test_slow_start(tools):
    assert bars(acb.plot_slow_start(tools)) == {"private-a": 1}  # "dear" is no public model
    assert not acb.plot_slow_start(tools.tweak(look_tools=["nothing"])).patches


@pytest.mark.slow
def test_prompt_parts(tools):
    top = acb.plot_prompt_parts(tools).collections[-1].get_paths()[0].vertices
    assert [top[abs(top[:, 0] - edge) < 0.1, 1].max() for edge in (0.5, 1.5, 2.5)] == pytest.approx(
        [5000, 7000, 7100], abs=2
    )


def test_empty_prompts_have_no_parts_to_draw():
    assert not acb.plot_prompt_parts(account(chat((0, 0), (0, 0), output_tokens=5))).axison


def test_unused_tools(tools):
    for row, (chat_id, step, name, tokens) in enumerate(
        [("a", 0, "idle", 300), ("a", 0, "read_cheap", 50), ("b", 0, "small", 250)]
    ):
        item = chat_id, step, "tool", name, tokens, name, True
        tools.offered.loc[row] = *item, None, None, None, row
    assert list(bars(acb.plot_unused_tools(tools, titles=True)).items()) == [
        ("idle", 300),
        ("small", 250),
    ]


@pytest.mark.slow
def test_ui_dumps(tools):
    tools.tool_calls.loc[tools.tool_calls.tool == "read_cheap", "pruned_tokens"] = 600
    ax = acb.plot_ui_dumps(tools)
    assert bars(ax) == pytest.approx(
        {"as sent": 5990, "pruned": 5990 / 5}
    ) and "80.0% smaller" in words(ax)
