"""What the user can act on, and the verdict. Both are settled after the plan, which says whether a
remedy pays."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.arrays import Arrays, groups, sum_known
from acb.diagnosis.rules import LOSSES
from acb.replay.planner import Plan
from acb.stats.rates import calls, ratio

PUBLIC = [
    *(
        "cause",
        "trigger",
        "rule",
        "cause_stated",
        "can_act",
        "lost_tokens",
        "new_tokens",
        "cold_tokens",
        "gap_seconds",
    ),
    *("lost_cost", "input_cost", "cost", "miss_price", "read_price", "output_price"),
]
PRESSING = ["fixable", "unknown", "fine"]
LARGE_LOSS = (
    1 / 3
)  # of input cost, leaving out pauses and the dips after summaries. It is never fine


@dataclass(frozen=True)
class Verdict:
    """On the cache of one agent."""

    verdict: str
    why_unknown: str | None
    hit_rate: float
    ceiling: float
    fixable_share: float
    other_share: float


@dataclass(frozen=True, repr=False)
class Totals:
    """Rates and shares run from 0 to 1; NaN is missing."""

    verdict: str
    verdicts: dict[str, str]
    hit_rate: float
    ceiling: float
    requests: int
    prompt_tokens: int
    cached_tokens: float
    cost: float
    currency: str
    evidence: str
    fixable_share: float
    other_share: float
    causes: pd.DataFrame
    unpriced_models: list[str]
    flat_rate_models: list[str]


def settled(rows: pd.DataFrame, plan: Callable[[], Plan]) -> pd.DataFrame:
    """The diagnosed requests with `can_act`, and `coverable` for the expiries that a longer
    lifetime would prevent."""
    coverable = (rows.cause == "expired") & (rows.gap <= rows.longer) & ~rows.switched
    advised = np.any(
        [step.covers(rows) for step in plan().steps] if coverable.any() else [], axis=0
    )
    return rows.assign(coverable=coverable, can_act=rows.own_doing | (coverable & advised))


def by_cause_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Every request once, and every uncached token. New content goes under `none`, whichever
    request brought it."""
    s = Arrays(rows)
    uncached = np.where(s.estimated, np.nan, s.prompt_tokens - s.read)
    whole = s.cause.isin(["cold_start", "side_request", "unknown"])
    tokens, cost = np.where(
        whole, [uncached, uncached * s.miss_price], [s.lost_tokens, s.lost_cost]
    )
    requests = np.nan_to_num(s.calls, nan=1).astype(int)
    table = {
        s.cause[at[0]]: [
            requests[at].sum(),
            sum_known(tokens[at]),
            sum_known(cost[at]),
            s.can_act[at].any(),
        ]
        for at in groups(s.cause)
    }
    if (new := np.nansum(s.new_tokens)) or "none" in table:
        table["none"] = [
            requests[s.cause == "none"].sum(),
            new,
            sum_known(s.new_tokens * s.miss_price),
            False,
        ]
    found = pd.DataFrame(
        table.values(), pd.Index(table, name="cause"), ["requests", "tokens", "cost", "can_act"]
    )
    order = ["cost", "tokens"] if found.cost.count() == found.tokens.count() else ["tokens"]
    return (
        found.assign(tokens=found.tokens.astype("Int64"))
        .sort_index()
        .sort_values(order, ascending=False)
    )


def _why_unknown(s: Arrays, account: Account) -> str | None:
    """Why these requests cannot be judged at all, if they cannot."""
    unknown = s[s.cause == "unknown"]
    unknown_tokens = {  # by why their cause is not known
        "no_previous": unknown.prompt_tokens[~unknown.unmeasured].sum(),
        "turn_sums": unknown.prompt_tokens[unknown.unmeasured & ~np.isnan(unknown.read)].sum(),
        "unreported": unknown.prompt_tokens[np.isnan(unknown.read)].sum(),
    }
    reasons = [
        ("mostly_dropped", dropped_rows(account) > len(account.whole().requests)),
        ("unreported", not len(s.cause)),
        ("no_prompts", not s.prompt_tokens.any()),
        ("all_outside", s.side_call.all() and not s.unmeasured.any()),
        (
            max(unknown_tokens, key=unknown_tokens.__getitem__),
            unknown.prompt_tokens.sum() > s.prompt_tokens.sum() / 2,
        ),
    ]
    return next((why for why, holds in reasons if holds), None)


def dropped_rows(account: Account) -> int:
    return account.skipped.get("impossible_rows", 0)


def _judge(s: Arrays, account: Account) -> Verdict:
    known = s[~np.isnan(s.read)]
    input_cost = np.nansum(s.input_weight) or math.inf
    is_loss = s.cause.isin(LOSSES)
    fixable = ratio(np.nansum(s.lost_weight[s.can_act]), input_cost)
    other = ratio(np.nansum(s.lost_weight[is_loss & ~s.can_act]), input_cost)
    is_large = np.nansum(s.lost_weight[is_loss & (s.cause != "expired")]) > LARGE_LOSS * input_cost
    if why := _why_unknown(s, account):
        verdict, fixable, other = "unknown", math.nan, math.nan
    elif fixable > 0 and (
        fixable >= account.settings.fixable_share or (is_large and fixable > other)
    ):
        verdict = "fixable"
    else:
        verdict = "unknown" if is_large else "fine"
    return Verdict(
        verdict=verdict,
        why_unknown=why,
        hit_rate=ratio(known.read.sum(), known.prompt_tokens.sum()),
        ceiling=ratio(known.read.sum() + sum_known(known.lost_tokens), known.prompt_tokens.sum()),
        fixable_share=fixable,
        other_share=other,
    )


def verdicts(account: Account, rows: pd.DataFrame) -> dict[str, Verdict]:
    """By source, the most pressing first. Each agent is judged alone, so that a healthy one hides
    no fault."""
    s = Arrays(rows[~rows.estimated])
    found = {
        source: _judge(s[s.source == source], account)
        for source in sorted(account.requests["source"].unique())
    }
    return dict(sorted(found.items(), key=lambda pair: PRESSING.index(pair[1].verdict)))


def totals(
    account: Account, rows: pd.DataFrame, judged: dict[str, Verdict], causes: pd.DataFrame
) -> Totals:
    everything, s = account.requests, Arrays(rows[~rows.estimated])
    known = s[~np.isnan(s.read)]
    pooled = _judge(s, account)
    by_source = {source: found.verdict for source, found in judged.items()}
    return Totals(
        verdict=min(by_source.values(), key=PRESSING.index),
        verdicts=by_source,
        hit_rate=pooled.hit_rate,
        ceiling=pooled.ceiling,
        requests=int(calls(everything).sum()),
        prompt_tokens=int(everything.prompt_tokens.sum()),
        cached_tokens=int(everything.cached_tokens.sum())
        if everything.cached_tokens.count()
        else math.nan,
        cost=sum_known(s.cost),
        currency=account.settings.currency,
        evidence=account.evidence,
        fixable_share=pooled.fixable_share,
        other_share=pooled.other_share,
        causes=causes,
        unpriced_models=sorted(known.model[known.unpriced].unique()),
        flat_rate_models=sorted(s.model[s.by_request].unique()),
    )
