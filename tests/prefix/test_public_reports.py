"""Twenty public reports of a low hit rate, each rebuilt from its description."""

import pytest

import acb
from tests.helpers import account, causes, chat
from tests.prefix.test_diff import body, tool

CLAUDE = "claude-sonnet-4-5"
MARKED = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]


def stuck_at(floor, **columns):
    return causes(chat(*((floor + 5000 * n, floor) for n in range(1, 6)), **columns))[1:]


def among_hits(read, **columns):
    return causes(chat((60_000, 0), (61_000, 60_000), (62_000, read), (63_000, 62_000), **columns))[
        2
    ]


def test_operit_plain_turns_stuck_at_5120():
    assert stuck_at(5120) == ["prefix_changed"] * 4


def test_operit_summary_call_without_the_tools():
    assert (
        causes(chat((92_000, 0), (92_235, 768), purpose=["chat", "summary"]))[1] == "side_request"
    )
    assert acb.diff(body(), body(tools=[])).cause == "tools_changed"


def test_operit_injected_clock_breaks_only_when_it_is_not_saved():
    sent = body(said=["Hello【当前时间】09:30"])
    assert (
        acb.diff(sent, body(said=["Hello【当前时间】09:30", "Hi", "More【当前时间】09:31"])).cause
        == "none"
    )
    assert (
        acb.diff(sent, body(said=["Hello", "Hi", "More【当前时间】09:31"])).cause
        == "history_edited"
    )


def test_operit_volatile_system_message():
    assert acb.diff(body("Battery 80%"), body("Battery 79%")).cause == "text_changed"


def test_operit_tool_loop_that_never_hits():
    assert stuck_at(0, model="gemini-2.5-pro") == ["caching_off"] * 4


def test_claude_code_resume_reads_only_its_floor():
    assert stuck_at(14_500, model=CLAUDE) == ["prefix_changed"] * 4


def test_claude_code_rewrites_between_normal_hits_blame_no_one():
    pairs = [(60_000 + 500 * n, 29_542 if n % 25 == 0 else 59_500 + 500 * n) for n in range(101)]
    assert causes(chat(*pairs, model=CLAUDE)).count("unexplained") == 4


def test_claude_code_five_minute_writes():
    assert among_hits(0, model=CLAUDE, gap=400, cache_write_tokens=100) == "expired"


def test_claude_code_nonce_opens_the_system_prompt():
    first, second = (
        body(f"x-anthropic-billing-header: cc_version=2.1.37; cch={nonce};", model=CLAUDE)
        for nonce in ("fa690", "b1c3e")
    )
    assert acb.diff(first, second).cause == "random_id"


def test_codex_tools_in_hash_order():
    assert (
        acb.diff(body(model="gpt-5"), body(model="gpt-5", tools=[tool("b"), tool("a")])).cause
        == "tool_order"
    )


def test_codex_new_reasoning_level():
    assert among_hits(0, effort=["low", "low", "high", "high"]) == "model_switch"
    first, second = (
        {"model": "gpt-5", "input": "Hi", "reasoning": {"effort": effort}}
        for effort in ("low", "high")
    )
    assert acb.diff(first, second).cause == "settings"


def test_codex_zeros_with_a_stable_prefix():
    assert among_hits(0, model="gpt-5") == "unexplained"
    assert acb.diff(body(model="gpt-5", said=["one"]), body(model="gpt-5")).cause == "none"


def test_opencode_date_at_midnight():
    assert (
        acb.diff(body("Today's date: Tue Dec 01 2026"), body("Today's date: Wed Dec 02 2026")).cause
        == "timestamp"
    )


def test_opencode_prunes_old_tool_output():
    assert causes(chat((219_000, 1000), (182_000, 0)))[1] == "history_rewritten"
    assert (
        acb.diff(body(), body(said=["[cleared]", "two", "three", "four"])).cause == "history_edited"
    )


@pytest.mark.slow
def test_openclaw_message_id_in_the_system_prompt():
    assert (
        acb.diff(body('{"message_id": "101"}'), body('{"message_id": "102"}')).cause == "random_id"
    )
    pairs = [(60_000 + 1000 * n, 59_000 + 1000 * n if n % 2 else 8000) for n in range(8)]
    assert causes(chat(*pairs, turn_id=list("11223344")))[1:] == ["none", "prefix_changed"] * 3 + [
        "none"
    ]


def test_cline_marks_only_the_opening_block():
    (warning,) = acb.diff(body(MARKED, model=CLAUDE), body(MARKED, model=CLAUDE)).warnings
    assert "the conversation itself is never cached" in warning


def test_sillytavern_alias_sends_no_markers():
    alias = "anthropic/claude-sonnet-latest"
    assert "no cache markers" in acb.diff(body(model=alias), body(model=alias)).warnings[0]
    assert stuck_at(0, model=alias, cache_write_tokens=0) == ["caching_off"] * 4


@pytest.mark.slow
def test_cherry_studio_sliding_window():
    prompts = [20_000, 20_300, 19_900, 20_100, 19_800, 20_200, 20_000]
    assert causes(chat(*((prompt, 1024) for prompt in prompts)))[1:] == ["history_rewritten"] * 6
    assert acb.diff(body(), body(said=["three", "four", "five"])).cause == "history_dropped"


@pytest.mark.slow
def test_qwen_renders_a_finished_turn_differently():
    pairs = [
        (5000, 0),
        (15_000, 5000),
        (12_000, 5000),
        (24_000, 12_000),
        (20_000, 12_000),
        (35_000, 20_000),
        (30_000, 20_000),
    ]
    assert causes(chat(*pairs, turn_id=list("1122334")))[2::2] == ["tail_rewritten"] * 3


@pytest.mark.slow
def test_openrouter_switches_upstream():
    history = account(
        chat((60_000, 100), (61_000, 0), model=CLAUDE, gap=60, provider=["anthropic", "bedrock"])
    )
    assert acb.misses(history).cause[1] == "model_switch"
