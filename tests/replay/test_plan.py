import math
from dataclasses import replace

import pandas as pd
import pytest

import acb
from acb.answer import Answer
from acb.present.text.steps import best_step_blocks, plan_blocks, plan_sentence
from acb.present.text.terminal import as_text
from acb.replay.pace import Frequency
from acb_gauge.table import width
from tests.helpers import Phone, account, chat, run, run_json
from tests.replay.histories import CLAUDE, from_agent, growing, perfect

DAY = 86_400


def long_chats(step=1000, requests=180, **columns):
    return [
        perfect(growing(20_000, step, requests), name=name, start=DAY * day, **columns)
        for day, name in enumerate("ab")
    ]


def pausing(name, day, gap=600):
    """Ten requests of 10,000 tokens and a few more. Past five minutes, each is written anew."""
    rows = perfect(growing(10_000, 10, 10), name=name, start=DAY * day, gap=gap, **CLAUDE)
    return (
        rows.assign(cached_tokens=0, cache_write_tokens=rows.prompt_tokens) if gap > 300 else rows
    )


def reasons(history):
    return {step.action: step.objection for step in Answer.of(history).plan.rejected}


def test_a_longer_lifetime_is_advised_with_its_net_saving():
    (step,) = acb.plan(from_agent("claude_code", pausing("a", 0), pausing("b", 1))).itertuples()
    # Each chat wrote 100,450 at 3.75. It would write 10,090 at 6, and read the other 90,360 at 0.3.
    before, after = 100_450 * 3.75, 10_090 * 6 + 90_360 * 0.3
    assert (step.saving, step.share) == pytest.approx(
        (2 * (before - after) / 1e6, 1 - after / before)
    )
    assert (step.setting, step.whatif) == ('"promptCacheTtl": "1h"', ["--main-lifetime", "60"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "says"),
    [
        ("2.1.242", ""),
        ("2.1.241", "ENABLE_PROMPT_CACHING_1H=1"),
        ("2.1.99", "First upgrade Claude Code from 2.1.99 to 2.1.242"),
    ],
)
def test_an_old_version_is_told_its_own_way(version, says):
    history = from_agent(
        "claude_code", pausing("a", 0), pausing("b", 1), subagents=["a", "b"], version=version
    )
    (text,) = acb.plan(history).text
    assert '"subagentPromptCacheTtl": "1h"' in text and says in text
    assert (version in text) == bool(says)


@pytest.mark.slow
def test_only_a_setting_that_the_agent_has_is_advised():
    chats = pausing("a", 0), pausing("b", 1)
    found = {
        source: list(acb.plan(from_agent(source, *chats)).setting)
        for source in ("codex", "dsh", "operit", "table")
    }
    assert found == {
        "codex": [],
        "dsh": [],
        "operit": [
            "Open Menu > Settings > Model and Parameter Configuration, and select the chat's "
            "configuration (a card can be fixed to its own).\n"
            "Under API Configuration, turn on Enable Claude 1-hour prompt cache"
        ],
        "table": ["Ask the provider for a cache lifetime of 60 minutes"],
    }


@pytest.mark.slow
def test_a_step_that_loses_is_not_advised():
    history = from_agent("claude_code", pausing("a", 0, gap=10), pausing("b", 1, gap=10))
    assert acb.plan(history).empty
    assert plan_sentence(Answer.of(history)) == (
        "Nothing is worth changing (simulated). Each change that was tried would cost more."
    )
    assert reasons(history) == {"main_lifetime_minutes": "loses"}


@pytest.mark.slow
def test_a_step_must_also_save_on_the_later_half():
    history = from_agent("claude_code", pausing("a", 0), pausing("b", 1, gap=10))
    assert acb.whatif(history, main_lifetime_minutes=60).share > 0.5
    assert reasons(history) == {"main_lifetime_minutes": "only_earlier"}
    assert "next to nothing in the later half" in " ".join(
        as_text(best_step_blocks(Answer.of(history))).split()
    )


@pytest.mark.slow
def test_a_saving_within_the_replays_error_is_not_advised():
    rows = perfect(growing(20_000, 1000, 180))
    assert len(acb.plan(account(rows)))
    # A lone chat has no other to learn from, so the replay cannot foresee that every other request
    # misses.
    flaky = account(
        rows.assign(
            cached_tokens=rows.cached_tokens.mask(rows.index % 2 == 1, rows.cached_tokens // 3)
        )
    )
    assert acb.whatif(flaky).cost_error < -0.5
    assert reasons(flaky)["handoff_at"] == "within_error"


@pytest.mark.slow
def test_a_threshold_is_given_as_each_agent_counts_it():
    def step(source):
        chats = long_chats(turn_id=[str(request // 10) for request in range(180)])
        return acb.plan(from_agent(source, *chats)).set_index("action").loc["summary_at"]

    claude, codex, operit = map(step, ["claude_code", "codex", "operit"])
    assert (
        claude.value >= 67_000 and claude.setting == f'"autoCompactWindow": {claude.value + 33_000}'
    )
    assert codex.setting == f"model_auto_compact_token_limit = {codex.value}"
    context = math.ceil(operit.value / 0.7 / 1024)
    assert f"Context Length to {context} " in operit.setting


@pytest.mark.slow
def test_no_threshold_that_summarises_every_few_turns():
    # With one request a turn and 15,000 tokens a request, 100,000 would be reached every five
    # turns.
    history = from_agent("codex", *long_chats(step=15_000, requests=60))
    step = acb.plan(history).set_index("action").loc["summary_at"]
    assert acb.whatif(history, summary_at=100_000).saving > step.saving
    assert 120 / acb.whatif(history, summary_at=step.value).table.summarising_calls.what_if >= 8
    assert "quality is not measured" in acb.whatif(history).text


@pytest.mark.slow
def test_a_repair_is_advised_and_says_when_the_fault_has_stopped(faulty):
    best = acb.plan(faulty).iloc[0]
    assert best.action == "stable_prefix" and "may be mended already" in best.text


@pytest.mark.slow
def test_the_agents_own_prefix_changes_are_no_step():
    chats = [
        chat((1000, 0), *((1000 * n, 64) for n in range(2, 9)), name=name, start=DAY * day)
        for day, name in enumerate("ab")
    ]
    assert list(acb.plan(from_agent("table", *chats)).action) == ["stable_prefix"]
    assert acb.plan(from_agent("codex", *chats)).empty


@pytest.mark.slow
def test_each_agent_gets_its_own_steps_and_they_add_up():
    history = from_agent("claude_code", pausing("c", 2), pausing("d", 3), *long_chats())
    sources = history.requests.model.map({"m": "codex"}).fillna("claude_code")
    history = replace(history, requests=history.requests.assign(source=sources))
    found, table = Answer.of(history).plan, acb.plan(history)
    steps = table.set_index(["source", "action"])
    assert list(table.saving) == sorted(table.saving, reverse=True)
    assert steps.whatif["claude_code", "main_lifetime_minutes"] == [
        "--main-lifetime",
        "60",
        "--agent",
        "claude_code",
    ]
    taken = table[table.combined].groupby("source")
    apart = [
        acb.whatif(history, agent=source, **dict(own[["action", "value"]].values)).saving
        for source, own in taken
    ]
    assert len(apart) == 2 and found.together == pytest.approx(sum(apart))


def reproduces(*history):
    whole = run_json("whatif", *history)
    assert whole["saving"] == 0 and whole["plan"]
    for step in whole["plan"]:
        found = run_json("whatif", *history, *step["whatif"])
        assert (found["saving"], found["share"]) == pytest.approx((step["saving"], step["share"]))
        assert found["baseline"]["cost"] - found["what_if"]["cost"] == pytest.approx(step["saving"])
        assert "plan" not in found


@pytest.mark.slow
def test_whatif_reproduces_each_saving(tmp_path):
    pd.concat([*long_chats(**CLAUDE), pausing("c", 2)]).to_csv(tmp_path / "usage.csv", index=False)
    reproduces(tmp_path / "usage.csv")
    (step, *_) = run_json("whatif", tmp_path / "usage.csv", "--until", "2026-12-02")["plan"]
    assert run_json("whatif", tmp_path / "usage.csv", *step["whatif"])["saving"] == pytest.approx(
        step["saving"]
    )


@pytest.mark.slow
def test_whatif_reproduces_each_saving_on_real_logs(data):
    reproduces(data / "claude-code", data / "codex")


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.slow
def test_the_short_form_fits_a_phone(faulty, lang):
    text = as_text(best_step_blocks(Answer.of(faulty.tweak(lang=lang))), 40)
    assert max(map(width, text.splitlines())) <= 40
    assert {"en": "simulated", "zh": "模拟"}[lang] in text


@pytest.mark.slow
def test_whatif_with_no_policy_prints_the_plan():
    assert run("whatif", "--sample").startswith("What to change first (simulated)\n1. ")


@pytest.mark.slow
def test_why_there_is_no_plan():
    rows = perfect(growing(20_000, 1000, 180))
    assert "No cost is known" in acb.whatif(account(rows, prices={})).text
    turn_sums = Answer.of(account(rows.assign(grain="turn")))
    assert "only turn sums" in as_text(plan_blocks(turn_sums))


@pytest.mark.slow
def test_the_figure_shows_each_share():
    history = from_agent("codex", *long_chats())
    shares = list(acb.plan(history).share)
    assert len(shares) > 1
    assert [bar.get_width() for bar in acb.plot_plan(history).patches][
        : len(shares)
    ] == pytest.approx(shares)


def test_requests_that_sent_nothing_are_not_replayed():
    assert acb.whatif(account(chat((0, 0), (0, 0), output_tokens=5)), summary_at=9).table.empty


@pytest.mark.parametrize(
    ("by_hand", "turns", "requests", "too_often"),
    [(False, 1, 60, False), (False, 50, 59, True), (True, 8, 8, False), (True, 7, 500, True)],
)
def test_a_summary_is_limited_by_requests_and_a_hand_off_by_turns(
    by_hand, turns, requests, too_often
):
    pace = Frequency(3, 3 * requests, turns, requests)
    assert pace.is_too_often(by_hand, acb.Settings()) == too_often
    assert not pace.is_too_often(
        by_hand, acb.Settings(summary_requests_apart=59, handoff_turns_apart=7)
    )


def test_a_policy_that_summarises_too_often_is_not_the_cheapest():
    # From 30,000 tokens, 3,000 a request reach 100,000 in 24 requests, and 250,000 in 74.
    table = acb.summary_policies(
        from_agent("codex", *long_chats(step=3000, requests=200)), [100_000, 250_000], []
    )
    assert table.cost.idxmin() == ("tokens", 100_000)
    assert list(table.too_often) == [True, False, False, False] and list(table.cheapest) == [
        False,
        True,
        False,
        False,
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("for_an_hour", "setting"), [(True, '"idleCompaction": true'), (False, "/compact")]
)
def test_claude_code_summarises_while_idle_only_with_the_long_cache(for_an_hour, setting):
    def left_twice(name, day):
        rows = perfect([20_000, *growing(190_000, 100, 40)], name=name, start=DAY * day, **CLAUDE)
        rows = rows.assign(
            time=rows.time + 7200 * (rows.index // 20),
            cached_tokens=rows.cached_tokens * (rows.index % 20 > 0),
        )
        written = rows.prompt_tokens - rows.cached_tokens
        return rows.assign(cache_write_tokens=written, cache_write_1h_tokens=written * for_an_hour)

    history = from_agent(
        "claude_code", left_twice("a", 0), left_twice("b", 1), handoff_tokens=50_000
    )
    assert setting in acb.whatif(history, summary_before_pause=100_000).setting


@pytest.mark.slow
def test_a_resume_bug_is_mended_by_an_upgrade():
    rows = perfect(growing(20_000, 1000, 12), **CLAUDE)
    resumed = rows.index % 4 == 3
    cached = rows.cached_tokens.mask(resumed, 5000)
    history = from_agent(
        "claude_code",
        rows.assign(cached_tokens=cached, cache_write_tokens=rows.prompt_tokens - cached),
        version="2.1.80",
    )
    history.requests.loc[resumed, "events"] = "resume"
    (step,) = acb.plan(history).itertuples()
    assert step.setting.startswith("Upgrade Claude Code to 2.1.90")
    # The requests before held 22,000, 26,000 and 30,000, of which 5,000 were read.
    assert step.saving * 1e6 == pytest.approx((78_000 - 15_000) * (3.75 - 0.3))


@pytest.mark.slow
def test_pruned_screens_are_a_step(tmp_path):
    dump = (acb.SAMPLE.parent / "screens" / "shop.xml").read_text(encoding="utf-8")
    content = (
        '<tool name="shell"></tool><tool_result '
        f'name="shell"><content>{dump}</content></tool_result>ok'
    )
    phone = Phone()
    for at, name in (10, "a"), (100, "b"):
        phone.chat(name, at).turn(
            name, at, (1000, 960 * (name == "b")), (12_000, 960), content=content
        )
    step = acb.plan(phone.load(tmp_path)).iloc[0]
    assert step.whatif == ["--prune-ui"] and "android_ui_automation" in step.setting


@pytest.mark.slow
def test_fewer_summaries_than_now_are_never_too_frequent():
    # Prompts grow by 2,000 a request, and start again at 32,000. Now that is at requests 15, 24 ...
    # 114: 12 times.
    sizes = [*growing(20_000, 2000, 15), *growing(32_000, 2000, 9) * 12][:120]
    summarised = [False, *(now < was for was, now in zip(sizes, sizes[1:], strict=False))]
    history = account(perfect(sizes, after_summary=summarised), block_tokens=1)
    # 45,000 is reached at request 13, and then every 7: 16 times. 80,000 at request 30, and then
    # every 24: 4 times.
    table = acb.summary_policies(history, [45_000, 80_000], [])
    assert list(table.summarising_calls) == [16, 4, 12, 0]
    assert list(table.too_often) == [True, False, False, False]
    step = acb.plan(history).set_index("action").loc["summary_at"]
    assert (
        step.requests_between < 60 and "That is fewer than the 12 that you have now." in step.text
    )


@pytest.mark.slow
def test_a_rejected_step_that_loses_is_not_said_to_save():
    # The prompts pass 100,000 tokens only at the last of 11 requests: too often, and too late to
    # pay.
    history = from_agent("codex", perfect(growing(20_000, 8100, 11)))
    # As it was, that request read 92,900 at 0.1 and sent 8,100: 17,390. Instead a call reads the
    # 92,900 and writes 3,000 at 2: 15,290. The request then reads the 20,000 of the prefix, and
    # sends 10,000 and its 8,100: 20,100.
    assert acb.whatif(history, summary_at=100_000).saving * 1e6 == pytest.approx(
        17_390 - 15_290 - 20_100
    )
    assert "would cost $0.018 more" in acb.whatif(history, summary_at=100_000).text
    assert "Summarise at 100,000 tokens: would cost $0.018 more" in acb.whatif(history).text
    assert "would save" not in acb.whatif(history).text
