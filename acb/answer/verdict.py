"""What the user can act on, and the verdict. Both are settled after the plan, which says whether a remedy pays."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from acb.account import Account, once
from acb.diagnosis.causes import LOSSES
from acb.diagnosis.frame import diagnosed, reported
from acb.lab.plan import plan
from acb.lab.remedies import policy_of
from acb.providers import MINUTE
from acb.stats.rates import hit_rate, rated, ratio

PUBLIC = [
    *("cause", "trigger", "rule", "cause_stated", "can_act", "lost_tokens", "new_tokens", "cold_tokens", "gap_seconds"),
    *("lost_cost", "input_cost", "cost", "miss_price", "read_price", "output_price"),
]
LARGE_LOSS = 1 / 3  # of input cost, leaving out pauses and the dips after summaries. It is never fine
TOKENS = ["prompt_tokens", "cached_tokens", "lost_tokens"]


@dataclass(frozen=True, repr=False)
class Totals:
    """Rates and shares run from 0 to 1; NaN is missing."""

    verdict: str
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


def _settled(account: Account) -> pd.DataFrame:
    rows = diagnosed(account)
    coverable = (rows.cause == "expired") & (rows.gap <= rows.longer) & ~rows.switched
    advised = pd.Series(False, rows.index)
    for step in plan(account).steps if coverable.any() else ():
        policy = policy_of({step.action: step.value})
        lifetime = MINUTE * np.where(rows.subagent, policy.subagent_lifetime, policy.main_lifetime)
        advised |= (rows["source"] == step.replay.source) & (rows.longer == lifetime)
    return rows.assign(coverable=coverable, can_act=rows.own_doing | (coverable & advised))


def settled(account: Account) -> pd.DataFrame:
    """The diagnosed requests with `can_act`, and `coverable` for the expiries that a longer lifetime would prevent."""
    return account.remember(_settled).copy(deep=False)


def misses(account: Account) -> pd.DataFrame:
    """`requests`, plus why each one missed the cache and what that cost.

    `cause`, and the `rule` that named it. `trigger`: what the log shows just before a loss, or blank.
    `cause_stated`: the log itself names the cause. `can_act`: it is yours to fix.
    `cached_tokens`, `new_tokens`, `cold_tokens` and `lost_tokens` add up to the prompt. `gap_seconds` is the time
    since the request before. `cost`, `input_cost` and `lost_cost` (the extra over the cached price) are in the chosen
    currency, as are `miss_price`, `read_price` and `output_price`, per token. Missing is NaN.
    """
    own = account.requests.drop(columns=PUBLIC, errors="ignore")
    return pd.concat([own, settled(once(account))[PUBLIC]], axis=1)


def _by_cause(account: Account) -> pd.DataFrame:
    """Every request once, and every uncached token. New content goes under `none`, whichever request brought it."""
    rows = settled(account)
    uncached = (rows.prompt_tokens - rows.cached_tokens).astype(float).mask(rows.estimated)
    whole = rows.cause.isin(["cold_start", "side_request", "unknown"])
    tokens = rows.lost_tokens.astype(float).mask(whole, uncached)
    own = {
        "tokens": tokens,
        "cost": rows.lost_cost.mask(whole, uncached * rows.miss_price),
        "can_act": rows.can_act * tokens,
    }
    table = pd.DataFrame({"requests": 1, **own}).groupby(rows.cause).sum(min_count=1)
    if (new := rows.new_tokens.astype(float)).sum() or "none" in table.index:
        table.loc["none"] = [(rows.cause == "none").sum(), new.sum(), (new * rows.miss_price).sum(min_count=1), 0]
    table["can_act"] = table.can_act.astype(float) > 0
    order = ["cost", "tokens"] if table.cost.count() == table.tokens.count() else ["tokens"]
    return table.astype({"requests": "int64", "tokens": "Int64"}).sort_values(order, ascending=False)


def causes(account: Account) -> pd.DataFrame:
    """Where the uncached tokens went, by cause, largest first: `requests`, `tokens`, `cost` and `can_act`.

    For lost tokens, `cost` is the extra over the cached price, in the chosen currency.
    """
    return account.remember(_by_cause).copy()


def why_unknown(account: Account) -> str | None:
    """Why the history cannot be judged at all, if it cannot."""
    rows = reported(account)
    if dropped_rows(account) > len(account.whole().requests):
        return "mostly_dropped"
    if rows.empty:
        return "unreported"
    if not rows.prompt_tokens.any():
        return "no_prompts"
    if rows.side_call.all() and not rows.unmeasured.any():
        return "all_outside"
    if rows.prompt_tokens[rows.cause == "unknown"].sum() <= rows.prompt_tokens.sum() / 2:
        return None
    unknown = rows[rows.cause == "unknown"]
    why = np.select([unknown.cached_tokens.isna(), unknown.grain == "turn"], ["unreported", "turn_sums"], "no_previous")
    return str(unknown.prompt_tokens.groupby(why).sum().idxmax())


def dropped_rows(account: Account) -> int:
    return account.skipped.get("impossible_rows", 0)


def totals(account: Account) -> Totals:
    everything, rows = account.requests, reported(account)
    known, input_cost = rated(rows[TOKENS]), rows.input_weight.sum() or math.inf
    can_act = settled(account).can_act[rows.index]
    is_loss = rows.cause.isin(LOSSES)
    fixable, other = (ratio(rows.lost_weight[whose].sum(), input_cost) for whose in (can_act, is_loss & ~can_act))
    is_large = rows.lost_weight[is_loss & (rows.cause != "expired")].sum() > LARGE_LOSS * input_cost
    if account.remember(why_unknown):
        verdict, fixable, other = "unknown", math.nan, math.nan
    elif fixable > 0 and (fixable >= account.settings.fixable_share or (is_large and fixable > other)):
        verdict = "fixable"
    else:
        verdict = "unknown" if is_large else "fine"
    ceiling = ratio(known.cached_tokens.sum() + known.lost_tokens.sum(), known.prompt_tokens.sum())
    return Totals(
        verdict=verdict,
        hit_rate=hit_rate(rows),
        ceiling=ceiling if known.lost_tokens.count() else math.nan,
        requests=len(everything),
        prompt_tokens=int(everything.prompt_tokens.sum()),
        cached_tokens=int(everything.cached_tokens.sum()) if everything.cached_tokens.count() else math.nan,
        cost=float(rows.cost.sum(min_count=1)),
        currency=account.settings.currency,
        evidence=account.evidence,
        fixable_share=fixable,
        other_share=other,
        causes=causes(account),
        unpriced_models=sorted(rows.model[rows.unpriced & rows.cached_tokens.notna()].unique()),
        flat_rate_models=sorted(rows.model[rows.by_request].unique()),
    )
