import math

import pytest

import acb
from acb.stats.findings import PUBLISHED, judge
from acb.stats.intervals import Estimate
from tests.helpers import Phone, account, chat


def test_first_requests_by_position_and_warmth():
    history = account(
        chat((1000, 0), (1200, 1000)),
        chat((1000, 900), name="b", start=60),
        chat((1000, 0), name="c", start=9000),
    )
    assert list(acb.hit_by_position(history).hit_rate) == [0.3, 1000 / 1200]
    assert acb.first_requests(history).requests.to_dict() == {
        ("at 0%", False): 2,
        ("warm", True): 1,
    }


def test_length_bands_their_mix_and_the_cut():
    history = account(
        chat((1000, 0)),
        chat((1000, 0), (1000, 1000), (1000, 1000), name="b"),
        short_requests=1,
        long_requests=3,
    )
    mix = acb.length_mix(history)
    assert mix.loc["short", ["hit_rate", "token_share", "pulls_down_by"]].tolist() == pytest.approx(
        [0, 0.25, 1 / 6]
    )
    assert mix.contribution.sum() == 0.5
    assert acb.length_cuts(history).loc[1].tolist() == [0, 2 / 3]
    assert acb.arithmetic_rate(3, 6000, 1000) == pytest.approx(13 / 21)
    assert list(acb.hit_by_length(history).arithmetic) == pytest.approx([0, 2 / 3])


@pytest.fixture
def summarised():
    pairs = (
        (40_000, 0),
        (41_000, 40_000),
        (30_000, 0),
        (12_000, 6000),
        (13_000, 12_000),
        (11_000, 6000),
    )
    purpose = ["chat", "chat", "summary", "chat", "chat", "chat"]
    return account(
        chat(*pairs, purpose=purpose, turn_id=list("122334"), after_summary=[0, 0, 0, 1, 0, 1])
    )


def test_the_dip_per_request_and_per_turn(summarised):
    dip = acb.summary_dip(summarised)
    assert dip.loc["request", "after_summary"].tolist() == [2, 12 / 23, 5500]
    assert dip.loc["request", "regular"].tolist() == [2, 52 / 54, 1000]
    assert dip.hit_rate["turn", "after_summary"] == 24 / 36
    assert acb.around_summaries(summarised).hit_rate[-1] == 52 / 54
    assert acb.findings(summarised, "uncached_ratio").table.value.iloc[0] == 5.5


def test_the_cost_of_summaries_and_their_payback(summarised):
    # All input: 83,000 uncached + 64,000 cached at 0.1. The dips lose 6,000 and 5,000, at 0.9
    # extra.
    assert list(acb.summary_cost(summarised).share_of_cost) == pytest.approx(
        [9900 / 89_400, 30_000 / 89_400]
    )
    first, second = acb.compactions(summarised).itertuples()
    assert (first.prompt_before, first.prompt_after) == (41_000, 12_000)
    assert first.call_cost == pytest.approx(0.03)
    assert first.payback_requests == 13  # 35,400 / (29,000 at 0.1) = 12.2
    assert not (first.paid_back or first.too_early or first.loop)
    assert second.too_early and second.loop
    assert math.isnan(second.call_cost)


def test_thinking_by_position_stored_and_live(tmp_path):
    phone, thought = Phone().chat("a"), "<think>12345</think>"  # 20 characters
    for turn, content in enumerate(["x" * 30, thought + "x" * 10, thought * 2]):
        phone.turn("a", 10 + 10 * turn, (1000 + turn, 0), asked="q" * 10, content=content)
    history = phone.say("a", "summary", 20.006, "s" * 30).load(tmp_path).tweak(think_replies=3)
    assert list(acb.think_by_position(history, 3).think_chars) == [0, 20, 40]
    assert acb.think_shares(history).loc[1, ["stored", "window"]].tolist() == [60 / 160, 40 / 80]
    assert acb.think_blocks(history).replies.to_dict() == {"none": 1, "one": 1, "several": 1}
    assert acb.largest_messages(history).chars[0] == 40


@pytest.mark.slow
@pytest.mark.parametrize(("provider", "sent_again"), [("DEEPSEEK", 1), ("OPENAI", 0)])
def test_whether_old_thinking_is_sent_again(tmp_path, provider, sent_again):
    phone, prompt = Phone().chat("a"), 5000
    for turn, (think, reply) in enumerate(
        [(100, 50), (900, 70), (300, 400), (50, 200), (700, 10), (400, 300), (20, 20)]
    ):
        content = f"<think>{'t' * round(3.8 * think)}</think>{'r' * round(3.8 * reply)}"
        phone.turn("a", 10 + 10 * turn, (prompt, 0), content=content, provider=provider)
        prompt += reply + think * sent_again
    (row,) = acb.thinking_resent(phone.load(tmp_path)).itertuples()
    assert (row.documented, row.carried) == (sent_again, pytest.approx(sent_again, abs=0.05))


@pytest.mark.parametrize(
    ("name", "figure", "result"),
    [
        ("long", (0.90, 0.85, 0.95, 50, 5), ("holds", "")),
        ("long", (0.926, 0.48, 0.96, 50, 5), ("inconclusive", "precision")),
        ("long", (0.80, 0.70, 0.88, 50, 5), ("differs", "")),
        ("long", (0.88, 0.86, 0.92, 50, 5), ("inconclusive", "precision")),
        ("long", (0.95, 0.95, 0.95, 4, 4), ("too little data", "count")),
        ("long", (0.95, 0.95, 0.95, 50, 2), ("too little data", "conversations")),
        ("long", (math.nan, math.nan, math.nan, 0, 0), ("too little data", "data")),
        ("uncached_ratio", (5.0, 4.9, 5.1, 50, 5), ("holds", "")),
        ("dip_cost", (0.031, 0.030, 0.032, 50, 5), ("holds", "")),  # a quarter below 4% is 3%
        ("dip_cost", (0.028, 0.027, 0.029, 50, 5), ("differs", "")),
        ("short_vs_long", (0.02, 0.01, 0.03, 50, 5), ("holds", "")),
        ("short_vs_long", (0.02, -0.01, 0.05, 50, 5), ("inconclusive", "precision")),
        ("short_vs_long", (0, 0, 0, 50, 5), ("differs", "")),
    ],
)
def test_the_rule_for_holds_and_differs(name, figure, result):
    assert judge(Estimate(*figure), PUBLISHED[name], acb.Settings()) == result


def test_short_is_not_lower_just_because_both_are_near_their_bands():
    short = [chat(*[(1000, 930)] * 3, name=f"s{n}") for n in range(3)]
    long = [chat(*[(1000, 900)] * 30, name=f"l{n}") for n in range(3)]
    row = acb.findings(account(*short, *long)).table.loc["short_vs_long"]
    assert (row.value, row.status) == (pytest.approx(-0.03), "differs")


def test_each_line_gives_the_unit_and_what_is_lacking():
    history = account(chat((1000, 0)), chat((3000, 3000), name="b"))
    first, after = acb.findings(history, "first_request", "after_summary").lines()
    assert (
        "75.0% (n = 2 first requests" in first
        and "needs 3 conversations that show this, and has 2" in first
    )
    assert "missing here: too little data. It needs summaries" in after
    with pytest.raises(acb.InputError, match="没有名为 'frist'"):
        acb.findings(history.tweak(lang="zh"), "frist")


def test_turns_are_not_counted_as_requests(tmp_path):
    phone = Phone().chat("a").turn("a", 10, (1000, 0), (2000, 1000), ledger=False)
    history = phone.turn("a", 20, (3000, 2000), (4000, 3000), ledger=False).load(tmp_path)
    assert acb.findings(history, "short").words()["count"].tolist() == ["2 turns"]
