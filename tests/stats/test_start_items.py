"""What the chats start with, and the largest results, on histories that are worked out by hand.

A token costs 1 in full and 0.1 from the cache, in millionths of a dollar.
"""

from dataclasses import replace

import pandas as pd
import pytest

import acb
from acb.stats.start import Start
from tests.helpers import account, chat

THREE = (1000, 0), (2000, 1000), (2500, 2000)  # each token of the start costs 1 + 0.1 + 0.1


def filled(history, frame, columns, *rows):
    empty = getattr(history, frame)
    table = pd.DataFrame(rows, columns=columns.split()).reindex(columns=empty.columns)
    types = empty.dtypes[columns.split()].to_dict()
    table = table.assign(read_order=range(len(rows))).astype(empty.dtypes.to_dict() | types)
    return replace(history, **{frame: table})


def offering(history, *rows):
    return filled(history, "offered", "conversation_id step until kind name tokens", *rows)


def calling(history, *rows):
    columns = "conversation_id step batch tool target result_tokens"
    return filled(history, "tool_calls", columns, *[(c, s, s, *rest) for c, s, *rest in rows])


def carried(history):
    table = acb.start_items(history)
    start = acb.context_costs(history).query("kind == 'start'")
    assert table.carried_tokens.sum() == pytest.approx(start.tokens.sum())
    assert table.cost.sum() == pytest.approx(start.cost.sum())
    return table.set_index("name").carried_tokens.round(6).to_dict()


def test_each_item_has_its_size_cost_and_uses():
    history = offering(
        account(chat(*THREE)),
        ("a", 0, None, "tool", "Read", 100),
        ("a", 0, None, "tool", "Workflow", 300),
        ("a", 0, None, "mcp", "db", 30),
        ("a", 0, None, "mcp", "db", 20),
        ("a", 0, None, "memory", "CLAUDE.md", 200),
        ("a", 0, None, "skill", "deploy", None),
    )
    history = calling(
        history,
        ("a", 1, "Read", "x", 5),
        ("a", 2, "Read", "x", 5),
        ("a", 2, "mcp__db__query", None, 5),
    )
    history = filled(history, "uses", "conversation_id step kind name", ("a", 1, "skill", "deploy"))
    table = acb.start_items(history)
    assert table["name"].tolist() == ["", "Workflow", "CLAUDE.md", "Read", "db", "deploy"]
    assert table.tokens.fillna(-1).tolist() == [350, 300, 200, 100, 50, -1]
    assert (table.cost * 1e6).fillna(-1).tolist() == pytest.approx([420, 360, 240, 120, 60, -1])
    assert table.uses.fillna(-1).tolist() == [-1, 0, -1, 2, 1, 1]
    assert Start.of(history).tokens_of(table.iloc[[1, 4]]).tolist() == [350, 350, 350]


def test_a_log_with_no_items_is_all_unknown():
    assert carried(account(chat(*THREE))) == {"": 3000}


def test_estimates_beyond_the_measured_start_shrink_to_fit():
    history = offering(
        account(chat(*THREE)), ("a", 0, None, "tool", "x", 1500), ("a", 0, None, "tool", "y", 500)
    )
    assert carried(history) == {"x": 2250, "y": 750, "": 0}


def test_what_comes_later_is_growth_and_what_leaves_stops_counting():
    history = offering(
        account(chat(*THREE)),
        ("a", 0, None, "skill", "again", 10),
        ("a", 1, None, "skill", "again", 10),
        ("a", 1, None, "skill", "late", 70),
        ("a", 0, 2, "tool", "gone", 100),
        ("a", 0, 2, "tool", "stays", 200),
        ("a", 2, None, "tool", "stays", 200),
    )
    assert carried(history) == {"again": 30, "gone": 200, "stays": 600, "": 2170}


def test_a_summary_keeps_only_what_is_sent_again():
    rows = chat((1000, 0), (9000, 1000), (1500, 0), after_summary=[False, False, True])
    history = offering(
        account(rows),
        ("a", 0, None, "tool", "Read", 100),
        ("a", 0, 2, "skill", "lost", 10),
        ("a", 0, 2, "hook", "again", 20),
        ("a", 2, None, "hook", "again", 50),
    )
    assert carried(history) == {"Read": 300, "lost": 20, "again": 90, "": 2590}


def test_a_subagent_has_its_own_items_and_a_resumed_chat_has_its_parents_once():
    history = account(
        chat((1000, 0), (2000, 1000), subagent=False),
        chat((2500, 2000), name="resumed", start=30, subagent=False),
        chat((400, 0), name="helper", start=60, subagent=True),
    )
    requests = history.requests
    resumed = requests.conversation_id == "resumed"
    requests.loc[resumed, "previous_seq"] = 1
    requests.loc[resumed, "first"] = False
    history = offering(
        history,
        ("a", 0, None, "skill", "s", 100),
        ("resumed", 0, None, "skill", "s", 100),
        ("resumed", 0, None, "skill", "s", 100),
        ("resumed", 0, None, "hook", "on resume", 40),
    )
    assert carried(history) == {"s": 300, "": 3100}
    assert carried(history.where(conversation_id="resumed")) == {"s": 100, "": 900}


@pytest.fixture
def reads():
    """900 tokens of results come with the second request, and 300 with the third."""
    rows = chat(
        *THREE,
        output_tokens=[100, 200, 0],
        tools=["", "Read Bash", "Read"],
        tool_sizes=["", "600 300", "1"],
    )
    return calling(
        account(rows),
        ("a", 1, "Read", "big.py", 100),
        ("a", 1, "Read", "small.py", 50),
        ("a", 1, "Bash", "make", 75),
        ("a", 2, "Read", "big.py", 60),
    )


def test_a_file_is_charged_for_every_request_that_carried_it(reads):
    table = acb.largest_results(reads)
    assert table[["target", "times", "result_tokens", "carried_tokens"]].values.tolist() == [
        ["big.py", 2, 700, 1100],
        ["make", 1, 300, 600],
        ["small.py", 1, 200, 400],
    ]
    assert (table.cost * 1e6).tolist() == pytest.approx([400 * 1.1 + 300, 330, 220])


def test_what_was_read_before_the_dates_is_still_carried(reads):
    table = acb.largest_results(reads.where(step=2)).set_index("target")
    assert table.times.to_dict() == {"big.py": 1, "make": 0, "small.py": 0}
    assert table.carried_tokens.to_dict() == {"big.py": 700, "make": 300, "small.py": 200}


def test_by_tool_gives_each_tool_its_results_and_keeps_the_rest(reads):
    table = acb.breakdown(reads, "tool").set_index("name")
    assert table.prompt_tokens.to_dict() == {"": 3400, "Read": 1500, "Bash": 600}
    assert table.requests.to_dict() == {"": 1, "Read": 2, "Bash": 0}
    # In all: 2,500 in full, 3,000 cached, and 300 of output at 2.
    assert (table.cost * 1e6).tolist() == pytest.approx([3400 - 1290, 960, 330])
