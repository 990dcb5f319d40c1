"""A cap on results, and a shorter start. A token costs 3.75 written, 0.3 read, 15 as output."""

from dataclasses import replace

import pandas as pd
import pytest

import acb
from acb.answer import Answer
from tests.replay.histories import CLAUDE, from_agent, perfect

MILLION = 1e6
CARRIED = 3.75 + 2 * 0.3  # a token of the second request, of four


def with_results(tool, *sizes, source="claude_code", added=10_000, failed=False):
    """Four requests. The second is the first to carry results of these sizes."""
    prompts = [10_000, 10_000 + added, 11_000 + added, 12_000 + added]
    rows = perfect(prompts, **CLAUDE, tools=["", tool, "", ""], tool_sizes=["", "40000", "", ""])
    history = from_agent(source, rows)
    calls = pd.DataFrame({"conversation_id": "a", "step": 1, "tool": tool, "result_tokens": sizes})
    return replace(history, tool_calls=pd.concat([history.tool_calls, calls.assign(failed=failed)]))


def test_a_cap_charges_for_fetching_again():
    found = acb.whatif(with_results("Bash", 10_000), cap_results=2500)
    # 600 of the 10,000 tokens stay. A fetch reads the prompt once more, and writes 100 tokens.
    assert MILLION * found.high == pytest.approx(9400 * CARRIED)
    assert MILLION * found.saving == pytest.approx(6900 * CARRIED - (13_100 * 0.3 + 1500) / 4)
    assert MILLION * found.low == pytest.approx(4400 * CARRIED - (15_600 * 0.3 + 1500) / 2)
    assert found.setting == '"bashOutputMaxChars": 10000'
    assert "only part of 1 result," in " ".join(found.text.split())


@pytest.mark.parametrize(
    ("source", "tool", "left", "setting"),
    [
        ("claude_code", "Read", 3750, '"env": {"CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS": "4000"}'),
        ("claude_code", "mcp__stock__list", 400, '"env": {"MAX_MCP_OUTPUT_TOKENS": "4000"}'),
        ("codex", "exec_command", 4130, "tool_output_token_limit = 4000"),
        ("codex", "exec", 4900, "tool_output_token_limit = 4000"),
    ],
)
def test_each_tool_is_cut_in_its_own_way(source, tool, left, setting):
    found = acb.whatif(with_results(tool, 10_000, source=source), cap_results=4000)
    assert MILLION * found.high == pytest.approx((10_000 - left) * CARRIED)
    assert found.setting == setting


def test_results_that_came_together_are_cut_one_by_one():
    found = acb.whatif(with_results("Bash", 2000, 2000, 6000), cap_results=2500)
    assert MILLION * found.high == pytest.approx(5400 * CARRIED)


def test_a_result_counts_as_the_provider_counted_it():
    found = acb.whatif(with_results("Bash", 10_000, added=15_000), cap_results=2500)
    assert MILLION * found.high == pytest.approx(1.5 * 9400 * CARRIED)


def test_a_read_is_cut_by_the_providers_count():
    found = acb.whatif(with_results("Read", 4000, added=6000), cap_results=4000)
    assert MILLION * found.high == pytest.approx((6000 - 3750) * CARRIED)


@pytest.mark.parametrize(("cap", "saved"), [(2500, 0), (2000, 2650 - 2150)])
def test_a_failed_command_is_only_cut_to_the_cap(cap, saved):
    found = acb.whatif(with_results("Bash", 2650, added=2650, failed=True), cap_results=cap)
    assert MILLION * found.high == pytest.approx(saved * CARRIED)


def test_bash_takes_no_cap_under_1000():
    found = acb.whatif(with_results("Bash", 900, 9100), cap_results=500)
    assert MILLION * found.high == pytest.approx((9100 - 600) * CARRIED)
    assert found.setting == '"bashOutputMaxChars": 4000'


@pytest.mark.parametrize(
    ("source", "tool", "cap", "why"),
    [
        ("claude_code", "Grep", 2500, "would cut no result"),
        ("claude_code", "Bash", 8000, "would cut no result"),  # its own cap is 7,500
        ("pi", "bash", 2500, "we know of no setting"),
    ],
)
def test_nothing_is_cut_without_a_setting_that_would(source, tool, cap, why):
    found = acb.whatif(with_results(tool, 10_000, source=source), cap_results=cap)
    assert (found.saving, found.setting) == (0, None)
    assert why in " ".join(found.text.split())


@pytest.mark.parametrize(("limit", "cap"), [(4000, 4000), (25_000, None)])
def test_a_limit_that_was_raised_is_no_cap(tmp_path, limit, cap):
    (tmp_path / "config.toml").write_text(f"tool_output_token_limit = {limit}")
    history = with_results("exec_command", 10_000, source="codex")
    history = replace(history, conversations=history.conversations.assign(home=str(tmp_path)))
    assert Answer.of(history).advice["codex"].set_value("cap_results") == cap


def two_chats():
    second = perfect([10_000, 11_000, 12_000], name="b", start=60, **CLAUDE)
    second.loc[0, ["cached_tokens", "cache_write_tokens"]] = 10_000, 0
    return from_agent("pi", perfect([10_000, 11_000, 12_000], **CLAUDE), second)


def test_a_shorter_start_saves_its_writes_and_its_reads():
    found = acb.whatif(two_chats(), trim_start=2000)
    # One request writes the start, and five read it: the second chat finds it warm.
    assert MILLION * found.saving == pytest.approx(2000 * (3.75 + 5 * 0.3))
    assert found.low == pytest.approx(found.high)
    assert list(found.requests.what_if_window) == [8000, 9000, 10_000] * 2


def test_a_memory_file_past_the_shared_part_is_written_by_each_chat():
    sizes = [10_000, 11_000, 12_000]
    chats = [perfect(sizes, name=name, start=60 * at, **CLAUDE) for at, name in enumerate("abc")]
    for later in chats[1:]:
        later.loc[0, ["cached_tokens", "cache_write_tokens"]] = 4000, 6000
    found = acb.whatif(from_agent("claude_code", *chats), trim_start=2000)
    assert MILLION * found.saving == pytest.approx(3 * 2000 * (3.75 + 2 * 0.3))


def test_a_tiny_saving_is_still_given():
    text = acb.whatif(two_chats(), trim_start=4).text  # 4 tokens at $5.25 a million
    assert text.startswith("This policy would save only")


def test_no_more_than_the_start_is_trimmed():
    found = acb.whatif(two_chats(), trim_start=50_000)
    assert list(found.requests.what_if_window) == [0, 1000, 2000] * 2
    assert "2 chats start with less than that" in " ".join(found.text.split())


def test_a_shorter_start_reaches_a_threshold_later():
    history = from_agent("codex", perfect([20_000, 60_000, 90_000, 101_000], **CLAUDE))
    assert "summary" in list(acb.whatif(history, summary_at=100_000).requests.restart)
    both = acb.whatif(history, summary_at=100_000, trim_start=5000)
    assert list(both.requests.what_if_window) == [15_000, 55_000, 85_000, 96_000]


def test_the_plan_invents_no_size_to_trim():
    assert "trim_start" not in list(acb.plan(two_chats()).action)


def test_only_a_policy_of_one_change_has_a_setting():
    history = with_results("Bash", 10_000)
    assert acb.whatif(history, summary_at=100_000).setting == '"autoCompactWindow": 133000'
    assert acb.whatif(history, summary_at=30_000).setting is None  # Claude Code takes none so low
    assert acb.whatif(history, summary_at=100_000, cap_results=2500).setting is None
