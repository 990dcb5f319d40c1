"""The rules that real Claude Code and Codex logs call for."""

import pandas as pd
import pytest

import acb
from acb.diagnosis.causes import MENDS, TRIGGERS
from acb.diagnosis.frame import diagnosed
from acb.diagnosis.rules import RULES
from tests.helpers import START, account, causes, chat, claude_code, growing

CLAUDE = "claude-sonnet-4-5"
DAY = 86_400


def last(rows, **settings):
    return acb.misses(account(rows, **settings)).iloc[-1]


def codex(rows):
    return rows.assign(source="codex", **({} if "turn_id" in rows else {"turn_id": "t"}))


def ending_with(value, usual="", requests=4):
    return [usual] * (requests - 1) + [value]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "read", "cause", "trigger"),
    [  # the first prompt is 20,000 tokens, and the last request could have read 22,000
        ({"events": ending_with("tool_search")}, 9000, "prefix_changed", "tool_search"),
        ({"events": ending_with("interrupt")}, 21_000, "history_rewritten", "interrupt"),
        ({"events": ending_with("interrupt resume skill")}, 0, "prefix_changed", "resume"),
        (
            {"events": ending_with("resume"), "version": ending_with("2.1.9", "2.1.8")},
            0,
            "prefix_changed",
            "upgrade",
        ),
        ({"events": ending_with("microcompact")}, 9000, "history_rewritten", "microcompact"),
        (
            {"events": ending_with("skill"), "turn_id": ending_with("u", "t")},
            0,
            "prefix_changed",
            "skill",
        ),
        ({"turn_id": ending_with("u", "t")}, 9000, "prefix_changed", "new_turn"),
        ({"effort": ending_with("high", "low")}, 0, "model_switch", "effort"),
        ({"speed": ending_with("fast", "standard")}, 0, "model_switch", "speed"),
        ({}, 9000, "prefix_changed", ""),
        ({}, 0, "prefix_changed", ""),
        ({"gateway": True}, 0, "unexplained", ""),
        ({"provider": "bedrock"}, 0, "unexplained", ""),
        ({"events": ending_with("resume")}, 22_000, "none", ""),
    ],
)
def test_where_the_read_stops_and_what_came_before(columns, read, cause, trigger):
    found = last(claude_code(growing(4, {3: read}, model=CLAUDE, **columns)))
    assert (found.cause, found.trigger) == (cause, trigger)


def test_the_agents_own_change_is_no_blame_and_going_back_is():
    own, back = (
        last(claude_code(growing(4, {3: 21_000}, model=CLAUDE, events=ending_with(event))))
        for event in ("interrupt", "rollback")
    )
    assert (own.cause, own.can_act, back.cause, back.can_act) == (
        "history_rewritten",
        False,
        "history_rewritten",
        True,
    )


@pytest.mark.slow
def test_the_lifetime_is_that_of_the_latest_write():
    times = [START, START + 1200, START + 1210, START + 2400]
    rows = claude_code(growing(4, {3: 0}, model=CLAUDE, time=times))
    assert causes(rows.assign(cache_write_1h_tokens=[20_000, 1000, 0, 0]))[1:] == [
        "none",
        "none",
        "expired",
    ]
    assert (
        causes(rows.assign(cache_write_1h_tokens=[20_000, 1000, 1000, 0]))[-1] == "prefix_changed"
    )


def test_an_expired_cache_is_expired_even_if_the_model_changed_too():
    found = last(chat((5000, 64), (6000, 0), model=[CLAUDE, "claude-opus-4-7"], gap=600))
    assert (found.cause, found.trigger, found.can_act) == ("expired", "model", False)


@pytest.mark.slow
def test_a_cache_that_fades_expires_from_the_gap_that_the_account_shows():
    def paused(number, minutes):
        times = [START + DAY * number + second for second in (0, 10, 20, 20 + 60 * minutes)]
        return codex(
            growing(
                4, {3: 1024 * number} if minutes else {}, name=number, model="gpt-5", time=times
            )
        )

    assert causes(paused(0, 7))[-1] == "unexplained"  # well within the documented 30 minutes
    assert set(causes(*(paused(number, 7) for number in range(8)))[3::4]) == {"expired"}


@pytest.mark.slow
@pytest.mark.parametrize(("model", "step"), [("gpt-5.6-sol", 1024), ("a-new-model", 512)])
def test_rounding_follows_the_models_step_unless_the_user_set_it(model, step):
    prompts = [20_000 + 1300 * number for number in range(20)]
    rows = chat(
        *zip(prompts, [0, *(prompt // step * step for prompt in prompts[:-1])], strict=True),
        model=model,
    )
    assert acb.misses(account(rows)).lost_tokens.sum() == 0
    assert acb.misses(account(rows, rounding_tokens=128)).lost_tokens.iloc[1] == (
        544 if step == 1024 else 0
    )
    assert acb.misses(account(rows, rounding_tokens=128)).lost_tokens.iloc[2] == (
        820 if step == 1024 else 308
    )


@pytest.mark.slow
def test_dropped_reasoning_and_forks_are_codexs_design():
    rows = chat(
        (20_000, 0), (26_000, 20_000), (25_000, 20_000), turn_id=list("ttu"), reasoning_tokens=900
    )
    dropped, forked = last(codex(rows)), last(codex(growing(4, {3: 0}, events=ending_with("fork"))))
    assert (dropped.cause, dropped.can_act, forked.cause, forked.can_act) == (
        "tail_rewritten",
        False,
        "fork",
        False,
    )


def test_codex_losses_at_one_floor_are_not_laid_on_the_user():
    rows = acb.misses(
        account(codex(growing(9, dict.fromkeys([2, 4, 6, 8], 3456), turn_id=list("aabbccdde"))))
    )
    assert rows.lost_tokens.gt(0).sum() == 4 and not rows.can_act.any()


@pytest.mark.slow
def test_the_same_chat_months_apart_gets_the_same_verdict():
    chats = [growing(4, {2: 0}, name=number, start=90 * DAY * number) for number in range(3)]
    assert [acb.check(account(*chats[:count])).verdict for count in (1, 3)] == [
        "unknown",
        "unknown",
    ]  # a large loss


def test_caching_off_is_per_provider_and_no_expiry():
    relayed = chat(
        (5000, 0), (6000, 0), (7000, 0), name="b", gap=600, cache_write_tokens=0, provider="relay"
    )
    found = causes(
        growing(3, model=CLAUDE, provider="anthropic"),
        relayed.assign(model=CLAUDE, time=relayed.time + 60),
    )
    assert found[3:] == ["cold_start", "caching_off", "caching_off"]


@pytest.mark.slow
def test_a_flaky_relay_is_named_and_the_prefix_is_not():
    relayed = account(
        growing(60, dict.fromkeys(range(3, 60, 5), 0), turn_id=[n // 10 for n in range(60)])
    )
    assert diagnosed(relayed).at_random.sum() == 12 and acb.check(relayed).verdict != "fixable"


def test_a_lone_loss_at_a_floor_that_its_conversation_has_shown():
    found = causes(growing(200, dict.fromkeys([1, 2, 3, 150], 4096), turn_id=range(200)))
    assert (found[1], found[150]) == ("prefix_changed", "prefix_changed")


def losses(rows):
    """Each loss as (rule, own_doing, mend)."""
    found = diagnosed(account(rows)).query("lost > 0")
    return list(zip(found.rule, found.own_doing, found.mend, strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("length", [4, 8])
def test_a_run_of_misses_just_past_the_first_prompt_is_the_agents_rewrite(length):
    rows = claude_code(growing(40 + length, dict.fromkeys(range(40, 48), 20_000), model=CLAUDE))
    assert losses(rows) == [("changed_late", False, "")] * length


@pytest.mark.slow
@pytest.mark.parametrize(
    ("read", "event", "cause"),
    [
        (9090, "", "prefix_changed"),
        (13_000, "", "history_rewritten"),
        (13_000, "resume", "prefix_changed"),
    ],
)
def test_a_read_past_what_all_chats_share_holds_the_system_prompt(read, event, cause):
    rows = growing(
        4, {0: 9000, 3: read}, model=CLAUDE, turn_id=list("tttu"), events=ending_with(event)
    )
    assert causes(claude_code(rows))[-1] == cause


@pytest.mark.slow
@pytest.mark.parametrize(("gap", "rule"), [(2, "too_soon"), (60, "no_sign")])
def test_a_request_can_come_before_the_last_one_is_stored(gap, rule):
    assert losses(claude_code(growing(5, {4: 22_000}, model=CLAUDE, gap=gap))) == [
        (rule, False, "")
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "read", "version", "mend"),
    [
        (CLAUDE, 0, "2.1.180", "billing_header"),
        (CLAUDE, 0, "2.1.181", "gateway_upgrade"),
        (CLAUDE, 0, "2.1.237", "unseen_gateway"),
        ("deepseek-flash", 5120, "2.1.100", "gateway_upgrade"),
        ("deepseek-flash", 5120, "2.1.272", "gateway"),
    ],
)
def test_a_gateways_fault_is_the_users_to_mend_as_the_version_allows(model, read, version, mend):
    rows = claude_code(growing(8, dict.fromkeys(range(1, 8), read), model=model), version)
    assert losses(rows) == [("gateway", True, mend)] * 7


@pytest.mark.slow
def test_a_gateway_that_drops_the_last_cache_marker():
    rows = growing(
        8, dict.fromkeys(range(1, 8), 9000), model=CLAUDE, cache_write_tokens=[9000] + [0] * 7
    )
    assert losses(claude_code(rows.assign(gateway=True))) == [("gateway", True, "gateway")] * 7
    assert losses(claude_code(rows)) == [("unstored_tail", False, "")] * 7


@pytest.mark.slow
def test_recorded_requests_clear_the_agent():
    once = claude_code(
        growing(4, {3: 0}, model=CLAUDE, events=ending_with("tool_search"), prefix_kept=True)
    )
    assert (
        losses(once) == [("prompt_kept", False, "")] and diagnosed(account(once)).at_random.iloc[-1]
    )
    each_turn = growing(
        12, dict.fromkeys([3, 6, 9], 9000), model=CLAUDE, turn_id=[n // 3 for n in range(12)]
    )
    assert losses(claude_code(each_turn.assign(gateway=True))) == [("changed_early", False, "")] * 3
    assert (
        losses(claude_code(each_turn.assign(gateway=True, prefix_kept=True)))
        == [("gateway", True, "gateway")] * 3
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("said", "gap", "rule"),
    [
        ("system_changed", 600, "stated_prefix"),
        ("system_changed", 2 * 3600, "outlived"),
        ("params_changed", 10, "stated_parameters"),
    ],
)
def test_a_stated_change_stands_unless_no_cache_would_have_lasted(said, gap, rule):
    rows = chat((5000, 0), (6000, 0), model=CLAUDE, gap=gap, stated_cause=[None, said])
    assert losses(claude_code(rows)) == [(rule, False, "")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "rule", "own"),
    [
        ({"model": ending_with("claude-opus-4-8", CLAUDE)}, "switched", True),
        (
            {"model": ending_with("claude-opus-4-8", CLAUDE), "events": ending_with("fallback")},
            "fell_back",
            False,
        ),
        ({"model": "claude-opus-4-8", "effort": ending_with("low", "high")}, "switched", True),
        (
            {"model": "claude-opus-5-5", "effort": ending_with("low", "high")},
            "changed_early",
            False,
        ),
        (
            {"model": "us.anthropic.claude-opus-5-5", "effort": ending_with("low", "high")},
            "switched",
            True,
        ),
        (
            {"model": CLAUDE, "speed": ["standard", "standard", "standard", "fast"]},
            "switched",
            True,
        ),
        (
            {"model": CLAUDE, "speed": ["standard", "fast", "standard", "fast"]},
            "changed_early",
            False,
        ),
    ],
)
def test_only_a_switch_that_breaks_the_cache_and_was_chosen_is_the_users(columns, rule, own):
    assert losses(claude_code(growing(4, {3: 0}, **columns))) == [(rule, own, "")]


def test_an_agent_that_loses_as_every_turn_opens_changes_its_own_prompt():
    reads = {step: 9000 + 200 * step for step in range(2, 12, 2)}
    rows = codex(growing(12, reads, step=3000, turn_id=[n // 2 for n in range(12)]))
    assert losses(rows) == [("repeats_early", False, "")] * 5


def test_each_rule_trigger_and_mend_has_its_sentence():
    mends = [
        "billing_header",
        "gateway_upgrade",
        "unseen_gateway",
        "gateway",
        "key_pool",
        "hook_upgrade",
        "hook",
        "extension",
        "upgrade",
    ]
    assert all(rule.explanation for rule in RULES)
    assert all(TRIGGERS.values())
    assert set(MENDS) == set(mends)


def test_a_gateway_bug_that_an_upgrade_has_ended_needs_nothing_more():
    old = claude_code(growing(8, dict.fromkeys(range(1, 8), 0), model=CLAUDE), "2.1.100")
    new = claude_code(growing(3, name="b", start=DAY, model=CLAUDE), "2.1.200")
    assert losses(pd.concat([old, new])) == [("gateway", False, "")] * 7


def test_opensquilla_moves_its_context_message_at_every_turn():
    rows = growing(4, {3: 15_000}, turn_id=list("tttu"), source="opensquilla")
    assert losses(rows) == [("moving_tail", False, "")]


@pytest.mark.slow
def test_geminis_coarse_steps_are_no_loss_but_reading_nothing_is():
    rows = growing(8, dict.fromkeys(range(1, 8), 18_500), model="gemini-3.1-pro-preview")
    assert losses(rows) == []  # the last could have read 26,000, which is 7,500 more
    assert len(losses(chat((5000, 4500), (6000, 0), model="gemini-3.1-pro-preview"))) == 1


def test_a_turn_that_reads_up_to_the_one_before_may_fall_a_step_short_of_it():
    # GPT-5.5 reads in steps of 512. Three of the seven later openings stop 400 tokens short of the
    # one before.
    short = {6: 24_000 - 400, 10: 28_000 - 400, 14: 32_000 - 400}
    rows = growing(16, short, model="gpt-5.5", source="pi", turn_id=list("aabbccddeeffgghh"))
    assert losses(rows) == [("moving_tail", False, "")] * 3


@pytest.mark.slow
@pytest.mark.parametrize(("read", "rule"), [(15_000, "agent_trimmed"), (0, "no_sign")])
def test_a_shorter_prompt_does_not_explain_reading_nothing(read, rule):
    assert losses(codex(chat((20_000, 0), (30_000, 20_000), (29_000, read)))) == [(rule, False, "")]
