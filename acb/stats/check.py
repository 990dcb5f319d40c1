"""The verdict, and the figures that it rests on."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.causes import LOSSES
from acb.lab.can_act import settled
from acb.stats.rates import hit_rate, rated, rates_by, ratio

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


def _by_cause(rows: pd.DataFrame) -> pd.DataFrame:
    """Every uncached token once. New content goes under `none`, whichever request brought it."""
    uncached = (rows.prompt_tokens - rows.cached_tokens).astype(float)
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
    return _by_cause(settled(account).query("not estimated"))


def cache_share(account: Account) -> pd.DataFrame:
    """By model: `requests`, `prompt_tokens`, `cached_tokens` and `hit_rate` (0 to 1, or missing)."""
    return rates_by(account.requests, "model").sort_values("prompt_tokens", ascending=False)


def statistics_screen(account: Account) -> dict[str, float] | None:
    """What the app's own screen would show. It sums every dated ledger row, and gives up on an unknown part."""
    rows = account.token_usage_records
    rows = rows[rows["kind"] != "lifetime"]
    if rows.empty:
        return None
    unknown = int((rows.cachedInputTokens.isna() | rows.totalInputTokens.isna()).sum())
    rate = math.nan if unknown else ratio(rows.cachedInputTokens.sum(), rows.totalInputTokens.sum())
    return {"hit_rate": rate, "unreported_rows": unknown, "copied_rows": int((rows.kind == "copied").sum())}


def why_unknown(account: Account) -> str | None:
    """Why there can be no verdict, if there cannot."""
    rows = settled(account).query("not estimated")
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
    everything, rows = account.requests, settled(account).query("not estimated")
    known, input_cost = rated(rows[TOKENS]), rows.input_weight.sum() or math.inf
    fixable = ratio(rows.lost_weight[rows.can_act].sum(), input_cost)
    other = ratio(rows.lost_weight[rows.cause.isin(LOSSES) & ~rows.can_act].sum(), input_cost)
    if account.remember(why_unknown):
        verdict, fixable, other = "unknown", math.nan, math.nan
    else:
        verdict = "fixable" if fixable > 0 and fixable >= account.settings.fixable_share else "fine"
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
        causes=_by_cause(rows),
        unpriced_models=sorted(rows.model[rows.unpriced & rows.cached_tokens.notna()].unique()),
        flat_rate_models=sorted(rows.model[rows.by_request].unique()),
    )
