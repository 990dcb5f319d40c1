import pytest

import acb
from tests.helpers import account, claude_code, growing, run, run_json, table_file

CLAUDE = "claude-sonnet-4-5"


@pytest.fixture
def chats():
    searched = growing(4, {2: 9000}, model=CLAUDE, events=["", "", "tool_search", ""])
    paused = growing(2, {1: 0}, name="b", model=CLAUDE, start=100, gap=7200)
    return claude_code(searched), claude_code(paused)


@pytest.mark.slow
def test_the_costliest_misses_come_first_with_their_evidence(chats):
    found = acb.why(account(*chats))
    shown = [
        "conversation",
        "request",
        "cause",
        "trigger",
        "rule",
        "gap_seconds",
        "prompt_before",
        "lost_tokens",
    ]
    assert found[shown].values.tolist() == [
        [2, 2, "expired", "", "outlived", 7200, 20_000, 20_000],
        [1, 3, "prefix_changed", "tool_search", "changed_early", 10, 21_000, 12_000],
    ]
    extra = 3.45e-6  # $3.75 less $0.30, for a million tokens
    assert list(found.lost_cost) == pytest.approx([20_000 * extra, 12_000 * extra])
    assert list(acb.why(account(*chats), conversation=1).request) == [3]


def test_the_command_says_how_far_in_and_where_to_look(chats, tmp_path):
    said = run("why", table_file(tmp_path, *chats), "--conversation", 1)
    rows = [line.split() for line in said.splitlines()[1:] if line[:1].isdigit()]
    assert [row[0] for row in rows] == ["2", "3", "4"]
    assert rows[1][-3:] == ["22,000", "9,000", "12,000"]
    assert all(
        words in said
        for words in ("token 9,000 of 21,000", "a tool search", "CLAUDE.md", "changed_early")
    )


def test_as_json(chats, tmp_path):
    (miss,) = run_json("why", table_file(tmp_path, *chats), "--top", 1)["misses"]
    assert miss["cause"] == "expired"
    assert [row["cached_tokens"] for row in miss["around"]] == [0, 0]


@pytest.mark.slow
def test_with_nothing_lost(tmp_path):
    assert run("why", table_file(tmp_path, growing(3))).startswith("No request here lost anything")
    assert acb.why(account(growing(3))).empty


def test_a_pause_that_the_cache_mostly_outlasts_is_said_to_be_so(tmp_path):
    slow = growing(30, {20: 0}, model=CLAUDE, gap=540)
    assert "should last 5 min, but here it mostly outlasts" in run(
        "why", table_file(tmp_path, slow)
    )
