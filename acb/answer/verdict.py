"""What the user can act on, and the verdict on the cache.

Both are settled after the plan, because only the plan knows whether a longer lifetime pays.
"""

import math
from dataclasses import dataclass

import pandas as pd

from acb.account import Account
from acb.agents import AGENTS
from acb.diagnosis.rules import LOSSES
from acb.replay.planner import Step
from acb.stats.rates import calls, ratio

PRESSING = ["fixable", "unknown", "fine"]  # the verdicts, the most pressing first
# A loss above this share of the input cost is never fine. Pauses and summaries do not count.
LARGE_LOSS = 1 / 3


@dataclass(frozen=True)
class Verdict:
    """The verdict on one agent's cache. The shares are of the input cost."""

    verdict: str
    why_unknown: str | None  # why the requests cannot be judged at all
    hit_rate: float
    ceiling: float  # the hit rate with nothing lost
    fixable_share: float  # the losses that the user can act on
    other_share: float  # all other losses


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


def is_coverable(rows: pd.DataFrame) -> pd.Series:
    """The expiries that the longer lifetime on offer would have prevented."""
    return (rows.cause == "expired") & (rows.gap <= rows.longer) & ~rows.switched


def settle(rows: pd.DataFrame, steps: list[Step]) -> pd.DataFrame:
    """The diagnosed requests with `coverable` and `can_act`.

    The user can act on a loss that is their own doing, or that a step of the plan prevents.
    """
    coverable = is_coverable(rows)
    can_act = rows.own_doing
    for step in steps:
        can_act = can_act | (coverable & step.covers(rows))
    return rows.assign(coverable=coverable, can_act=can_act)


def dropped_rows(account: Account) -> int:
    return account.skipped.get("impossible_rows", 0)


def rows_before_dropping(account: Account) -> int:
    return len(account.whole().requests) + dropped_rows(account)


def _why_unknown(rows: pd.DataFrame, account: Account) -> str | None:
    """Why these requests cannot be judged at all, if they cannot."""
    if dropped_rows(account) > len(account.whole().requests):
        return "mostly_dropped"
    if rows.empty:
        return "unreported"
    if not rows.prompt_tokens.any():
        return "no_prompts"
    if rows.exported.all():
        return "exported" if rows.read.notna().any() else "no_column"
    if rows.side_call.all() and not rows.unmeasured.any():
        return "all_outside"

    tokens = rows.prompt_tokens
    is_unknown = rows.cause == "unknown"
    if tokens[is_unknown].sum() <= tokens.sum() / 2:
        return None
    # A table may have left out what the provider did report.
    in_table = rows["source"].isin(["table", "export"]) | ~rows["source"].isin(AGENTS)
    tokens_by_reason = {
        "no_previous": tokens[is_unknown & ~rows.unmeasured & ~rows.exported].sum(),
        "turn_sums": tokens[rows.unmeasured & rows.read.notna() & ~rows.exported].sum(),
        "unreported": tokens[is_unknown & rows.read.isna() & ~in_table].sum(),
        "no_column": tokens[is_unknown & rows.read.isna() & in_table].sum(),
        "exported": tokens[rows.exported & rows.read.notna()].sum(),
    }
    return str(pd.Series(tokens_by_reason).idxmax())


def _judge(rows: pd.DataFrame, account: Account) -> Verdict:
    known = rows[rows.read.notna()]
    read = known.read.sum()
    lost = known.lost_tokens.astype(float).sum(min_count=1)
    hit_rate = ratio(read, known.prompt_tokens.sum())
    ceiling = ratio(read + lost, known.prompt_tokens.sum())
    if why_unknown := _why_unknown(rows, account):
        return Verdict("unknown", why_unknown, hit_rate, ceiling, math.nan, math.nan)

    # A weight is a cost, or stands in for one where the price is not known. If the input was
    # free, every share is 0.
    lost_share = rows.lost_weight / (rows.input_weight.sum() or math.inf)
    is_loss = rows.cause.isin(LOSSES)
    fixable = float(lost_share[rows.can_act].sum())
    other = float(lost_share[is_loss & ~rows.can_act].sum())
    is_large = lost_share[is_loss & (rows.cause != "expired")].sum() > LARGE_LOSS

    worth_fixing = fixable >= account.settings.fixable_share or (is_large and fixable > other)
    if fixable > 0 and worth_fixing:
        verdict = "fixable"
    elif is_large:
        verdict = "unknown"
    else:
        verdict = "fine"
    return Verdict(verdict, None, hit_rate, ceiling, fixable, other)


def verdicts_of(account: Account, settled: pd.DataFrame) -> dict[str, Verdict]:
    """By source, the most pressing first.

    Each agent is judged alone, so that a healthy one does not hide another's fault.
    """
    found = {
        str(source): _judge(rows[~rows.estimated], account)
        for source, rows in settled.groupby("source")
    }
    in_order = sorted(found, key=lambda source: PRESSING.index(found[source].verdict))
    return {source: found[source] for source in in_order}


def totals_of(
    account: Account, settled: pd.DataFrame, verdicts: dict[str, Verdict], causes: pd.DataFrame
) -> Totals:
    """The app's own estimates count in the requests and the tokens, but in no rate and no cost."""
    requests = account.requests
    rows = settled[~settled.estimated]
    pooled = _judge(rows, account)
    by_source = {source: found.verdict for source, found in verdicts.items()}
    cached = requests.cached_tokens
    return Totals(
        verdict=min(by_source.values(), key=PRESSING.index),
        verdicts=by_source,
        hit_rate=pooled.hit_rate,
        ceiling=pooled.ceiling,
        requests=int(calls(requests).sum()),
        prompt_tokens=int(requests.prompt_tokens.sum()),
        cached_tokens=int(cached.sum()) if cached.notna().any() else math.nan,
        cost=float(rows.cost.sum(min_count=1)),
        currency=account.settings.currency,
        evidence=account.evidence,
        fixable_share=pooled.fixable_share,
        other_share=pooled.other_share,
        causes=causes,
        unpriced_models=sorted(rows.model[rows.unpriced & rows.read.notna()].unique()),
        flat_rate_models=sorted(rows.model[rows.by_request].unique()),
    )
