"""Hit rate against a request's position in its conversation, and against the conversation's
length."""

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.arrays import Arrays
from acb.diagnosis.frame import Diagnosed
from acb.diagnosis.terms import cache_terms
from acb.stats.rates import chat_requests, rated, rates_by
from acb.units import units

BANDS = ["short", "medium", "long"]
COUNTED = ["conversation_id", "grain", "calls", "estimated", "prompt_tokens", "cached_tokens"]


def hit_by_position(account: Account, last: int = 15) -> pd.DataFrame:
    """By `position` in the conversation, from 1 to `last`: `requests`, `prompt_tokens`,
    `cached_tokens` and `hit_rate`.

    Branches, and chats that began as turn sums, are left out.
    """
    account = Diagnosed.of(account)
    rows, whole = chat_requests(account.requests), account.whole().requests
    rows = rows[
        rows.conversation_id.isin(chat_requests(whole).query("first").conversation_id)
        & (rows.step < last)
    ]
    return rates_by(rows, (rows.step + 1).rename("position"))


def first_requests(account: Account) -> pd.DataFrame:
    """First requests by their `start` (at 0%, or warm) and by `model_recently_used`: whether
    another chat had used the model within the cache's lifetime. The columns are `requests`,
    `prompt_tokens`, `cached_tokens` and `hit_rate`."""
    account = Diagnosed.of(account)
    rows = chat_requests(account.whole().requests)
    idle = rows.time.groupby(rows.model).diff().dt.total_seconds()
    recent = idle <= cache_terms(Arrays(rows), account)["lifetime"]
    firsts = chat_requests(account.requests).query("first")
    start = pd.Series(
        np.where(firsts.cached_tokens > 0, "warm", "at 0%"), firsts.index, name="start"
    )
    return rates_by(firsts, start, recent[firsts.index].rename("model_recently_used"))


def with_length(account: Account) -> pd.DataFrame:
    """The counts of the rated chat rows, with their conversation's `length` in requests and its
    `band`."""
    rows = rated(account.requests.loc[account.requests.purpose == "chat", COUNTED])
    chats, settings = account.conversations, account.settings
    length = chats.requests.to_numpy()[
        pd.Index(chats.conversation_id).get_indexer(rows.conversation_id)
    ]
    band = np.digitize(length, [settings.short_requests + 1, settings.long_requests])
    return rows.assign(length=length, band=pd.array(BANDS, dtype="str").take(band))


def arithmetic_rate(
    requests: int | pd.Series, first_prompt: float, growth: float
) -> float | pd.Series:
    """The hit rate of a perfect cache, from 0 to 1, over so many `requests`: a cold `first_prompt`
    of so many tokens, which then grows by `growth` tokens a request."""
    sent = requests * first_prompt + growth * requests * (requests - 1) / 2
    return 1 - (first_prompt + growth * (requests - 1)) / sent


@units(arithmetic="share")
def hit_by_length(account: Account) -> pd.DataFrame:
    """Each conversation by `number`, shortest first: its `requests`, `prompt_tokens`,
    `cached_tokens` and `hit_rate`, and the rate that `arithmetic` predicts from this account's
    usual first prompt and growth."""
    account = Diagnosed.of(account)
    rows = with_length(account)
    table = rates_by(rows, "conversation_id").drop(columns="requests")
    table = account.conversations.set_index("conversation_id")[["number", "requests"]].join(
        table, how="inner"
    )
    # A turn's sum gives only its mean prompt, which is near enough for a curve.
    mean_prompt = (rows.prompt_tokens / rows.calls.astype(float)).groupby(rows.conversation_id)
    growth = (mean_prompt.diff() / rows.calls.astype(float)).loc[lambda step: step >= 0].mean()
    expected = arithmetic_rate(
        table.requests, mean_prompt.first().median(), 0 if pd.isna(growth) else growth
    )
    return (
        table.assign(arithmetic=expected).sort_values("requests", kind="stable").set_index("number")
    )


@units(contribution="share", pulls_down_by="share")
def length_mix(account: Account) -> pd.DataFrame:
    """By `band` (short, medium, long): `conversations`, `hit_rate`, and `token_share` of all prompt
    tokens.

    The overall rate is the sum of `contribution`, which is rate times share. `pulls_down_by` is how
    much higher it would be if this band hit as the longest does. All but the first are shares from
    0 to 1.
    """
    account = Diagnosed.of(account)
    rows = with_length(account)
    table = rates_by(rows, "band")[["hit_rate", "prompt_tokens"]].reindex(BANDS).dropna()
    table.insert(0, "conversations", rows.drop_duplicates("conversation_id").band.value_counts())
    share = table.prompt_tokens / table.pop("prompt_tokens").sum()
    longest = table.hit_rate.iloc[-1] if len(table) else np.nan
    return table.assign(
        token_share=share,
        contribution=share * table.hit_rate,
        pulls_down_by=share * (longest - table.hit_rate),
    )


@units(short="share", long="share")
def length_cuts(account: Account) -> pd.DataFrame:
    """For each possible `cut` in requests: the hit rate of conversations up to it (`short`) and
    above it (`long`)."""
    account = Diagnosed.of(account)
    sums = (
        with_length(account)
        .groupby("length")[["cached_tokens", "prompt_tokens"]]
        .sum()
        .astype(float)
    )
    short, long = sums.cumsum(), sums.sum() - sums.cumsum()
    rates = {
        "short": short.cached_tokens / short.prompt_tokens,
        "long": long.cached_tokens / long.prompt_tokens,
    }
    return pd.DataFrame(rates).iloc[:-1].rename_axis("cut")
