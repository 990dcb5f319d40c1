"""What holds for any history: parts add up to their wholes, and the order of rows never matters."""

from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import acb
from acb.answer import Answer
from acb.stats.context import Context
from acb.stats.groups import BY
from tests.helpers import ROUND, START

pytestmark = pytest.mark.slow

PRICES = {"m": ROUND, "flat": {"per_request": 0.01}}
# The repeated values make the usual request the commonest.
REQUESTS = st.fixed_dictionaries(
    {
        "conversation_id": st.sampled_from("aaabc"),
        "pause": st.sampled_from([10, 10, 900, 90_000]),
        "growth": st.sampled_from([700, 1500, 4000, 0, -300, -1200, -12_000]),
        "read_share": st.sampled_from([1, 1, 1, 0.5, 0, None]),
        "output_tokens": st.sampled_from([100, 0, 2000]),
        "model": st.sampled_from(["m", "m", "m", "claude-sonnet-4-5", "no-price", "flat"]),
        "purpose": st.sampled_from(["chat"] * 6 + ["title", "summary"]),
        "grain": st.sampled_from(["request"] * 6 + ["turn"]),
        "after_summary": st.sampled_from([False] * 6 + [True]),
        "tools": st.sampled_from(["", "Read", "Read Bash"]),
        "project": st.sampled_from(["app", "site", None]),
    }
)


@st.composite
def tables(draw):
    """A usage table. Each prompt grows or falls from the last, and reads a share of that one."""
    rows = pd.DataFrame(draw(st.lists(REQUESTS, min_size=6, max_size=20)))
    rows["time"] = START + rows.pause.cumsum()
    grown = rows.groupby("conversation_id").growth.cumsum()
    rows["prompt_tokens"] = (20_000 + grown).clip(lower=2000)
    before = rows.groupby("conversation_id").prompt_tokens.shift(fill_value=0)
    reusable = before.clip(upper=rows.prompt_tokens)
    rows["cached_tokens"] = reusable * rows.read_share.astype(float)
    return rows.drop(columns=["pause", "growth", "read_share"])


def loaded(table):
    return acb.from_frame(table).tweak(prices=PRICES)


def shuffled(rows, seed):
    return rows.sample(frac=1, random_state=seed)


@given(tables())
def test_the_bill_and_each_breakdown_add_up(table):
    account = Answer.of(loaded(table))  # diagnosed once, for all the breakdowns
    cost = acb.misses(account).cost.sum()
    assert acb.bill(account).sum() == pytest.approx(cost)
    for by in BY:
        groups = acb.breakdown(account, by)
        assert groups.cost.sum() == pytest.approx(cost)
        assert groups.requests.sum() == len(table)
        assert groups.prompt_tokens.sum() == table.prompt_tokens.sum()


@given(tables())
def test_the_context_adds_up_to_the_chats_prompts(table):
    account = Answer.of(loaded(table))
    chats = acb.misses(account).query("purpose == 'chat'")
    context = Context.of(account)
    for parts in context.costs(), context.by_session():
        assert (parts.tokens >= 0).all()
        assert parts.tokens.sum() == table.prompt_tokens[table.purpose == "chat"].sum()
        assert parts.cost.sum() == pytest.approx(chats.input_cost.sum())


@settings(max_examples=10)
@given(tables())
def test_the_contexts_of_the_models_add_up_to_the_whole(table):
    """A chat can change its model, so one model's requests carry what another's added."""
    account = loaded(table)
    parts = [Context.of(account.where(model=model)).entries for model in table.model.unique()]
    together = pd.concat(parts).groupby(["kind", "name"])[["tokens", "cost"]].sum()
    whole = Context.of(account).entries.groupby(["kind", "name"])[["tokens", "cost"]].sum()
    pd.testing.assert_frame_equal(together, whole)


@given(tables())
def test_the_parts_of_each_prompt_add_up(table):
    table = table.assign(conversation_id="a", purpose="chat", grain="request")
    parts = acb.prompt_parts(loaded(table))
    assert (parts.fillna(0) >= 0).all(axis=None)
    assert parts.sum(axis=1).tolist() == pytest.approx(table.prompt_tokens.tolist(), abs=1)


def statistics(account):
    account = Answer.of(account)
    return [
        acb.bill(account).to_frame(),
        acb.context_costs(account),
        acb.breakdown(account, "conversation"),
        acb.hit_by_position(account),
        acb.length_mix(account),
        acb.summary_dip(account),
        acb.cache_decay(account),
    ]


@settings(max_examples=8)
@given(tables(), st.integers(0, 1000))
def test_the_order_of_rows_never_matters(table, seed):
    """Neither in the table that is loaded, nor in the account's frames afterwards."""
    account = loaded(table)
    sorted_later = replace(
        account,
        requests=shuffled(account.requests, seed),
        conversations=shuffled(account.conversations, seed),
    )
    expected = statistics(account)
    for other in loaded(shuffled(table, seed)), sorted_later:
        for found, wanted in zip(statistics(other), expected, strict=True):
            pd.testing.assert_frame_equal(found, wanted)


@given(tables(), st.integers(0, 1000))
def test_an_interval_holds_its_value_in_any_order(table, seed):
    rate = acb.interval(table, "cached_tokens", "prompt_tokens")
    again = acb.interval(shuffled(table, seed), "cached_tokens", "prompt_tokens")
    assert again == pytest.approx(rate, nan_ok=True)
    if rate.conversations > 1:
        assert 0 <= rate.low <= rate.value <= rate.high <= 1
