"""Did a smaller start, or a cap on tool results, work? A token costs 1 millionth, 0.1 if read."""

from dataclasses import replace
from itertools import accumulate

import pandas as pd
import pytest

from acb.present.text.check import as_json
from tests.replay.histories import from_agent, growing, perfect

pytestmark = pytest.mark.slow

DAY = 86_400
FIX = "2026-12-04"
SMALLER = [20_000] * 3 + [15_000] * 3
WHOLE = [8000, 300, 8000, 300]
CUT = [2130, 300, 2130, 300]  # by Codex, at 2,000


def starts(sizes, fix_date=FIX, version="", **columns):
    """A chat of ten requests each day. A column has a value for each chat."""
    chats = [
        perfect(growing(size, 1000, 10), name=str(day), start=DAY * day).assign(
            **{name: values[day] for name, values in columns.items()}
        )
        for day, size in enumerate(sizes)
    ]
    return as_json(from_agent("codex", *chats, version=version, fix_date=fix_date))["fix"]


def results(before, after, logged=None, tool="exec_command", source="codex", version=""):
    """Three chats with the results `before`, a day apart, and then three with those `after`."""
    chats, calls = [], []
    for day, sizes in enumerate([before] * 3 + [after] * 3):
        rows = perfect(list(accumulate([20_000, *sizes])), name=str(day), start=DAY * day)
        chats.append(rows.assign(tools=["", *[tool] * len(sizes)]))
        for step, size in enumerate(logged or sizes, 1):
            calls.append((str(day), step, tool, size))
    history = from_agent(source, *chats, version=version, fix_date=FIX)
    calls = pd.DataFrame(calls, columns=["conversation_id", "step", "tool", "result_tokens"])
    calls = calls.reindex(columns=history.tool_calls.columns).assign(read_order=calls.index)
    return as_json(replace(history, tool_calls=calls))["fix"]


def test_a_smaller_start_is_priced_as_if_it_had_stayed():
    found = starts(SMALLER)
    # Each chat would have sent 5,000 more once, and read them nine times.
    assert found["worked"] is True and found["changes"] == ["start"]
    assert found["saving"] == pytest.approx(3 * 5000 * (1 + 9 * 0.1) / 1e6)
    assert "start with about 20,000 tokens, and now start with 15,000" in found["sentence"]


@pytest.mark.parametrize(
    "sizes",
    [
        [20_000] * 6,
        [20_000] * 3 + [19_700] * 3,  # shorter first messages
        [15_000] * 3 + [20_000] * 3,
        [40_000, 21_000, 30_000, 20_000, 16_000, 18_000],  # the scatter is wider than the gap
        [20_000] * 3 + [15_000, 20_000, 15_000],
    ],
)
def test_a_start_that_only_varies_is_no_change(sizes):
    assert starts(sizes)["changes"] == []


def test_another_project_is_no_smaller_start():
    assert starts(SMALLER, project=["shop"] * 3 + ["blog"] * 3)["changes"] == []


def test_only_the_project_that_shrank_is_priced():
    found = starts([20_000] * 6 + [15_000, 20_000] * 3, "2026-12-07", project=["shop", "blog"] * 6)
    assert found["saving"] == pytest.approx(3 * 5000 * 1.9 / 1e6)


def test_a_start_that_shrank_on_another_day_is_named_and_not_credited():
    found = starts([20_000] * 3 + [15_000] * 7, "2026-12-08")
    assert found["worked"] is not True and found["saving"] is None
    assert found["logged"] == [{"change": "start", "day": FIX, "version": None}]


def test_what_came_with_an_upgrade_gets_an_if():
    start = starts(SMALLER, version=["0.1.0"] * 30 + ["0.2.0"] * 30)
    cap = results(WHOLE, CUT, version=["0.1.0"] * 15 + ["0.2.0"] * 15)
    for found in start, cap:
        assert (found["worked"], found["saving"]) == (None, None)
        assert "another version of the agent. If that change is yours" in found["sentence"]


@pytest.mark.parametrize("logged", [None, WHOLE], ids=["logged as cut", "logged whole"])
def test_a_cap_is_priced_as_if_the_results_had_come_whole(logged):
    found = results(WHOLE, CUT, logged)

    def by_hand(fetched):
        # A chat's two results are sent once, and then read three times and once. A fetch reads the
        # prompt that first held the cut result.
        carried = ((1 - fetched) * 8000 - 2130) * (1.3 + 1.1)
        return pytest.approx(3 * (carried - fetched * 0.1 * (22_130 + 24_560)) / 1e6)

    assert found["worked"] is True and found["changes"] == ["cap"]
    assert [found["high"], found["saving"], found["low"]] == [*map(by_hand, (0, 0.25, 0.5))]
    assert "reach 8,000 tokens, and are now cut: none is over 2,130" in found["sentence"]


def test_previews_are_told_from_results_that_always_had_their_size():
    found = results([6000, 600, 1500], [600, 600, 1500], tool="Bash", source="claude_code")
    # Either result of 600 is half likely to be the cut one. They are read twice and once.
    assert found["high"] == pytest.approx(3 * 5400 * (1.2 + 1.1) / 2 / 1e6)


def test_what_the_agent_always_filed_away_is_no_saving_of_a_cap():
    found = results([6000, 600, 1500], [400, 400, 1500], tool="mcp__a__b", source="claude_code")
    # One of the two notes of 400 stands for the preview of 600.
    assert found["high"] == pytest.approx(3 * 5600 * (1.2 + 1.1) / 2 / 1e6)


@pytest.mark.parametrize(
    ("before", "after", "tool"),
    [
        (WHOLE, WHOLE, "exec_command"),
        (CUT, CUT, "exec_command"),
        (WHOLE * 2, [2000, *[300] * 7], "exec_command"),  # smaller work: few are at the top
        (WHOLE, CUT, "view_image"),  # no setting caps it
    ],
)
def test_smaller_results_alone_are_no_cap(before, after, tool):
    assert results(before, after, tool=tool)["changes"] == []
