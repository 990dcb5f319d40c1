from dataclasses import replace

import pytest

import acb
from tests.helpers import Phone, account, chat, run_json
from tests.replay.histories import CLAUDE, from_agent, growing, perfect

GROWING = [(1000 * n, 1000 * (n - 1)) for n in range(1, 6)]


def what_if(history, **policy):
    row = acb.whatif(history.tweak(block_tokens=1), **policy).table.loc["what_if"]
    return row.prompt_tokens, round(row.hit_rate * row.prompt_tokens), row.largest_window


@pytest.mark.slow
@pytest.mark.parametrize("name", ["operit/healthy", "claude-code"])
def test_the_backtest_is_close(data, name):
    found = run_json("whatif", data / name)
    assert found["replayed"]["hit_rate"] == pytest.approx(found["measured"]["hit_rate"], abs=0.02)
    assert found["replayed"]["cost"] == pytest.approx(found["measured"]["cost"], rel=0.1)
    assert found["what_if"] == found["replayed"]


@pytest.mark.slow
def test_a_conversations_cached_counts_never_enter_its_own_backtest(faulty):
    rows = faulty.requests
    for number, name in faulty.conversations[["number", "conversation_id"]].values[::4]:
        own = rows.conversation_id.fillna(rows.for_conversation) == name
        blind = replace(
            faulty,
            requests=rows.assign(
                cached_tokens=rows.cached_tokens.mask(own, rows.cached_tokens * 0)
            ),
        )
        seen, unseen = (
            acb.whatif(history.where(conversation=number)) for history in (faulty, blind)
        )
        if not seen.table.empty:
            assert list(unseen.table.loc["replayed"]) == pytest.approx(
                list(seen.table.loc["replayed"])
            )
            assert not unseen.backtest_good and "POOR" in unseen.text


@pytest.mark.slow
def test_no_summary_drops_the_call_and_keeps_the_history():
    pairs = (1000, 0), (2000, 1000), (900, 0), (1200, 1000), (2200, 1200)
    history = account(
        chat(
            *pairs,
            purpose=["chat", "chat", "summary", "chat", "chat"],
            after_summary=[0, 0, 0, 1, 0],
        )
    )
    assert what_if(history) == (7300, 3200, 2200)
    assert what_if(history, no_summary=True) == (10_000, 6000, 4000)


@pytest.mark.slow
def test_summary_triggers():
    history = account(chat(*GROWING), summary_tokens=100)
    # Before the fourth request a call reads the 2,000 of history; the prompts are then 2,100 and
    # 3,100.
    assert (
        what_if(history, summary_at=4000)
        == what_if(history, summary_every=3)
        == (13_200, 1000 + 2000 + 1000 + 2100, 3100)
    )


def test_a_hand_off_is_one_more_request_and_a_fresh_start():
    history = account(chat(*GROWING), handoff_tokens=100)
    assert what_if(history, handoff_at=4000) == (10_000 + 4000 + 2100, 6000 + 4000 + 1000, 4000)


def test_a_longer_lifetime_can_raise_the_hit_rate_and_cost_more():
    pairs, writes = [(2000, 0), (50_000, 0)], [2000, 50_000]
    result = acb.whatif(
        account(
            chat(*pairs, model="claude-sonnet-4-5", gap=600, cache_write_tokens=writes),
            block_tokens=1,
        ),
        lifetime_minutes=60,
    )
    assert result.table.hit_rate.what_if == 2000 / 52_000
    assert list(result.table.cost[["replayed", "what_if"]] * 1e6) == pytest.approx(
        [52_000 * 3.75, 50_000 * 6 + 2000 * 0.3]
    )
    assert "more" in result.text.splitlines()[0]


def test_a_stable_prefix_is_compared_with_the_broken_one():
    table = acb.whatif(
        account(chat((1000, 0), (2000, 64), (3000, 64), (4000, 64)), block_tokens=1),
        stable_prefix=True,
    ).table
    assert (table.hit_rate.baseline, table.hit_rate.what_if) == (192 / 10_000, 0.6)


def test_a_pruned_dump_shrinks_every_later_prompt(tmp_path):
    dump = (acb.SAMPLE.parent / "screens" / "shop.xml").read_text(encoding="utf-8")
    content = (
        '<tool name="shell"></tool><tool_result '
        f'name="shell"><content>{dump}</content></tool_result>ok'
    )
    history = (
        Phone()
        .chat("a")
        .turn("a", 10, (1000, 0), (12_000, 960), content=content)
        .turn("a", 30, (12_100, 11_968))
        .load(tmp_path)
    )
    (dumps,) = history.tool_calls.itertuples()
    assert dumps.pruned_tokens < dumps.result_tokens / 10
    assert what_if(history, prune_ui=True)[0] == 25_100 - 2 * (
        dumps.result_tokens - dumps.pruned_tokens
    )


def test_turn_sums_cannot_be_replayed():
    assert "only turn sums" in repr(acb.whatif(account(chat(*GROWING, grain="turn"))))


@pytest.mark.slow
def test_losses_are_learned_from_other_conversations_by_gap():
    def paused(name, gap, reads):
        pairs = [
            (10_000, 10_000),
            *((20_000 + step, 10_000 + reads * (9999 + step)) for step in range(200)),
        ]
        return chat(*pairs, name=name, gap=gap, turn_id=[f"{name}{step}" for step in range(201)])

    others = paused("quick", 10, reads=1), paused("slow", 900, reads=0)
    history = account(*others, paused("a", 10, reads=0), block_tokens=1)
    quick = acb.whatif(
        history.where(
            conversation=list(history.conversations.query("conversation_id == 'a'").number)
        )
    )
    history = account(*others, paused("a", 900, reads=1), block_tokens=1)
    slow = acb.whatif(
        history.where(
            conversation=list(history.conversations.query("conversation_id == 'a'").number)
        )
    )
    # Each is foreseen to fare like the other chat with its gaps, and not as it did itself. The
    # prefix is half.
    assert (quick.table.hit_rate.replayed, slow.table.hit_rate.replayed) == pytest.approx(
        (1, 0.5), abs=0.02
    )


@pytest.mark.slow
def test_a_tiny_chat_moves_nothing():
    long = perfect(growing(20_000, 2000, 60))
    tiny = perfect([50, 80], name="tiny", start=5000)
    alone, beside = (
        acb.whatif(account(*chats), summary_at=60_000) for chats in ([long], [long, tiny])
    )
    assert alone.share > 0.05
    assert beside.share == pytest.approx(alone.share, abs=0.001)


def test_a_date_range_does_not_start_the_cache_cold():
    history = account(chat(*GROWING, start=-25), since="2026-12-01", block_tokens=1)
    assert what_if(history) == (9000, 7000, 5000)


@pytest.mark.slow
def test_the_assumed_lifetime_does_not_reprice_writes():
    history = account(perfect([2000, 3000], **CLAUDE), cache_lifetime_minutes=600, block_tokens=1)
    assert acb.whatif(history).table.cost.replayed * 1e6 == pytest.approx(3000 * 3.75 + 2000 * 0.3)


def test_a_summary_that_the_log_lacks_the_call_of_is_charged_in_the_baseline():
    pairs = (1000, 0), (2000, 1000), (9000, 2000), (5500, 1000)
    result = acb.whatif(
        account(chat(*pairs, after_summary=[0, 0, 0, 1]), block_tokens=1), no_summary=True
    )
    # The usual growth is 4,000, so the summary is 500. Its call sends the 8,000 of history and
    # writes those 500.
    assert (result.table.cost.baseline - result.table.cost.replayed) * 1e6 == pytest.approx(
        8000 + 500 * 2
    )
    assert "lacks the call" in result.text


@pytest.mark.slow
def test_reading_again_is_measured_after_real_summaries_and_charged_to_new_ones():
    # 61 requests add 1,000 each. After each summary, 20 add 3,000.
    again = [13_000 + 3000 * step for step in range(21)]
    sizes = [*growing(10_000, 1000, 62), *again, *again]
    summarised = perfect(
        sizes, after_summary=[size == 13_000 and step > 9 for step, size in enumerate(sizes)]
    )
    history = account(summarised, perfect(growing(10_000, 1000, 80), name="b", start=9000))
    # With no summaries there is nothing to read again: 103 steps of 1,000.
    assert what_if(history, no_summary=True)[2] == 113_000
    # The second chat is summarised in place of its 71st request, to 13,000, and its last 9 then add
    # 3,000 each.
    before, after = sum(growing(10_000, 1000, 70)), sum(again[:10])
    assert what_if(history.where(conversation=2), summary_at=80_000)[0] == before + 69_000 + after


@pytest.mark.slow
def test_subagents_have_their_own_lifetime():
    chats = (
        perfect([10_000, 11_000], name=name, start=start, gap=600, **CLAUDE)
        for name, start in [("a", 0), ("b", 9000)]
    )
    history = from_agent(
        "claude_code",
        *(rows.assign(cached_tokens=0, cache_write_tokens=rows.prompt_tokens) for rows in chats),
        subagents=["b"],
    )
    history.requests.loc[
        history.requests.conversation_id == "b", ["prompt_tokens", "cache_write_tokens"]
    ] *= 2
    # 21,000 written at 3.75 become 11,000 at 6 and 10,000 read at 0.3. The subagent's counts are
    # twice that.
    saving = (21_000 * 3.75 - 11_000 * 6 - 10_000 * 0.3) / 1e6
    found = [
        acb.whatif(history, **{f"{whose}lifetime_minutes": 60}).saving
        for whose in ("main_", "subagent_", "")
    ]
    assert found == pytest.approx([saving, 2 * saving, 3 * saving])


@pytest.mark.slow
def test_summarising_before_a_pause_reads_the_window_while_it_is_warm():
    rows = chat((1000, 0), (50_000, 1000), (51_000, 0)).assign(
        time=lambda rows: rows.time + [0, 0, 7200]
    )
    history = account(rows, handoff_tokens=100, summary_tokens=100, block_tokens=1)
    # 51,000 uncached give way to 50,000 read, a note of 100 written, and 2,100 uncached.
    assert acb.whatif(history, handoff_before_pause=10_000).saving * 1e6 == pytest.approx(
        51_000 - 5000 - 200 - 2100
    )
    # This source's summarising call is not known to use the cache, so it sends the 49,000 of
    # history anew.
    assert acb.whatif(history, summary_before_pause=10_000).saving * 1e6 == pytest.approx(
        51_000 - 49_000 - 200 - 2100
    )


def test_the_last_pause_is_paid_for_in_vain():
    history = account(chat((1000, 0), (50_000, 1000)), handoff_tokens=100, block_tokens=1)
    assert acb.whatif(history, handoff_before_pause=10_000).saving * 1e6 == pytest.approx(
        -5000 - 200
    )


def test_a_prompt_that_leaves_the_long_context_tier_is_repriced():
    history = account(
        perfect([10_000, 250_000, 251_000], **CLAUDE), handoff_tokens=1000, block_tokens=1
    )
    # Past 200,000 tokens a read costs 0.6, a write 7.5 and output 22.5; below, 0.3 and 3.75.
    before = 250_000 * 0.6 + 1000 * 7.5
    after = (250_000 * 0.6 + 1000 * 22.5) + (10_000 * 0.3 + 2000 * 3.75)
    assert acb.whatif(history, handoff_at=200_000).saving * 1e6 == pytest.approx(before - after)


def test_a_branch_starts_from_its_parents_replayed_window():
    history = account(chat(*GROWING), chat((5500, 5000), name="b", start=100), summary_tokens=100)
    history.requests.loc[5, ["previous_seq", "first"]] = 4, False
    assert what_if(history.where(conversation=2), summary_at=4000)[0] == 3100 + 500


def test_turning_caching_on():
    history = account(chat(*((1000 * n, 0) for n in range(1, 6))), block_tokens=1)
    assert acb.whatif(history, caching_on=True).saving * 1e6 == pytest.approx(10_000 * 0.9)


@pytest.mark.slow
def test_a_threshold_with_no_room_is_not_followed_and_not_cheapest():
    history = account(perfect(growing(40_000, 2000, 100)))
    table = acb.summary_policies(history, [30_000, 200_000], [])
    assert list(table.followed) == [False, True, True, True]
    assert table.cost.idxmin() == ("tokens", 30_000) and list(table.cheapest) == [
        False,
        True,
        False,
        False,
    ]
    too_low = acb.whatif(history, summary_at=30_000)
    assert too_low.text.startswith("The replay could NOT keep") and "would save" not in too_low.text
    assert not too_low.followed and acb.whatif(history, summary_at=200_000).followed
    assert list(acb.summary_policies(history).loc["tokens"].index) == [
        45_000,
        60_000,
        80_000,
        100_000,
        125_000,
        150_000,
        200_000,
    ]


def test_when_no_change_wins_its_line_is_starred_and_not_the_curve():
    history = account(chat(*GROWING), summary_tokens=100)
    table = acb.summary_policies(history, [4000], [])
    assert list(table.cheapest) == [False, True, True]
    ax = acb.plot_summary_policies(history, table)
    (star,) = (line for line in ax.lines if line.get_marker() == "*")
    x, y = ax.transData.inverted().transform(star.get_transform().transform(star.get_xydata()))[0]
    assert x > 4000 and y == pytest.approx(table.cost["as_now", 0])
    assert "as now" in ax.get_title(loc="left")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"summary_at": 0}, "必须大于 0"),
        ({"lifetime_minutes": float("nan")}, "必须大于 0"),
        ({"no_summary": True, "summary_before_pause": 9}, "不能同时使用"),
        ({"summary_at": 9, "agent": "codex"}, "可选：table"),
    ],
)
def test_a_policy_that_cannot_hold(policy, message):
    with pytest.raises(acb.InputError, match=message):
        acb.whatif(account(chat(*GROWING), lang="zh"), **policy)
