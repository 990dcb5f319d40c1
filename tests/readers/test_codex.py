"""How Codex's threads are counted, and what they show between two requests."""

import pytest

import acb
from tests.helpers import START
from tests.readers.logs import Thread, column

SPAWNED = {"source": {"subagent": {"thread_spawn": {"parent_thread_id": "a"}}}}


def parent():
    return Thread("a").turn(1).count(5, 10_000).turn(10).count(15, 12_000, 9984)


@pytest.mark.parametrize("slot", ["primary", "secondary"])
def test_a_request_carries_its_settings_and_the_weekly_limit(tmp_path, slot):
    limits = dict.fromkeys(("primary", "secondary"), {"used_percent": 90, "window_minutes": 300})
    limits[slot] = {"used_percent": 25, "window_minutes": 10_080, "resets_at": START + 3600}
    log = (
        parent()
        .event(19, "thread_settings_applied", thread_settings={"service_tier": "priority"})
        .turn(20)
    )
    log.add(30, "response_item", type="function_call").add(
        50, "response_item", type="function_call_output"
    )
    account = acb.load(log.count(50, 13_000, rate_limits=limits).count(70, 14_000).write(tmp_path))
    names = [
        "source",
        "project",
        "session_id",
        "version",
        "service_tier",
        "effort",
        "reasoning_tokens",
        "weekly_limit_used",
    ]
    assert [column(account, name)[2] for name in names] == [
        "codex",
        "shop",
        "a",
        "0.145.0",
        "priority",
        "high",
        4,
        0.25,
    ]
    assert account.requests.weekly_limit_resets[2].timestamp() == START + 3600
    assert [time.timestamp() - START for time in account.requests.time] == [1, 10, 20, 50]
    assert column(account, "weekly_limit_used")[:2] == [None, None]


@pytest.mark.parametrize("parent_kept", [True, False])
@pytest.mark.parametrize(
    "named",
    [{"forked_from_id": "a"}, {"parent_thread_id": "a", "thread_source": "subagent"}, SPAWNED],
)
def test_a_replay_counts_once_however_the_parent_is_named(tmp_path, named, parent_kept):
    child = Thread("b", 60, **named)
    child.lines, child.total = child.lines + parent().lines[1:], parent().total
    child.turn(80).count(85, 14_000, 11_904).write(tmp_path, "1")
    if parent_kept:
        parent().write(tmp_path, "2")
    account = acb.load(tmp_path)
    assert column(account, "prompt_tokens") == [10_000, 12_000] * parent_kept + [14_000]
    assert (column(account, "events")[-1], column(account, "previous_seq")[-1]) == (
        "fork",
        1 if parent_kept else None,
    )
    assert column(account, "session_id")[-1] == ("b" if "forked_from_id" in named else "a")


def test_two_fresh_subagents_with_equal_counts_both_count(tmp_path):
    parent().write(tmp_path)
    for name in "bc":
        Thread(name, 60, **SPAWNED).turn(60).count(62, 7000).write(tmp_path)
    account = acb.load(tmp_path)
    assert (column(account, "prompt_tokens")[2:], column(account, "first")[2:]) == (
        [7000, 7000],
        [True, True],
    )


def test_a_fork_by_reference_goes_on_from_the_line_that_it_names(tmp_path):
    parent().write(tmp_path)
    base = {"thread_id": "a", "end_ordinal_exclusive": 4}
    Thread("b", 60, history_base=base).turn(61).count(62, 10_500, 9984).write(tmp_path)
    account = acb.load(tmp_path)
    assert (column(account, "previous_seq"), column(account, "events")[2]) == ([None, 0, 0], "fork")


@pytest.mark.parametrize("order", [1, -1])
def test_the_summarising_call_is_no_part_of_the_chat(tmp_path, order):
    log = parent().record(20, "r", 13_000).add(20, "compacted", compaction_response_id="r")
    log.lines[-2:] = log.lines[-2:][::order]
    account = acb.load(log.turn(30).count(35, 3000).write(tmp_path))
    assert column(account, "purpose") == ["chat", "chat", "summary", "chat"]
    assert [column(account, name)[3] for name in ("previous_seq", "step", "after_summary")] == [
        1,
        2,
        True,
    ]


@pytest.mark.parametrize(
    ("event", "previous", "happen"),
    [
        ("interrupt", 1, lambda log: log.event(16, "turn_aborted")),
        ("api_error", 1, lambda log: log.event(16, "stream_error")),
        ("rollback", 0, lambda log: log.event(16, "thread_rolled_back", num_turns=1)),
        ("resume", 1, lambda log: log.add(16, "session_meta", id="a")),
        ("", 1, lambda log: log.event(16, "task_started").add(16, "session_meta", id="a")),
    ],
)
def test_an_event_belongs_to_the_next_request(tmp_path, event, previous, happen):
    account = acb.load(happen(parent()).turn(20).count(25, 12_500).write(tmp_path))
    assert (column(account, "events"), column(account, "previous_seq")[2]) == (
        ["", "", event],
        previous,
    )


def test_a_tool_search_is_felt_by_the_request_after_the_one_that_made_it(tmp_path):
    log = (
        parent()
        .add(17, "response_item", type="tool_search_call")
        .count(18, 12_500)
        .count(19, 13_000)
    )
    assert column(acb.load(log.write(tmp_path)), "events") == ["", "", "", "tool_search"]
