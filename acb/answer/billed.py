"""What a usage export says by itself: what was billed, and when the hit rate fell."""

from datetime import date
from typing import NamedTuple

import pandas as pd

from acb.account import Account, local
from acb.period import start_of
from acb.stats.before_after import DROP, drop_began
from acb.stats.rates import calls, hit_rate, rated, rates_by


class Billed(NamedTuple):
    amounts: dict[str, float]  # by their own currency. Empty if no request has a billed cost
    converted: float  # their sum in the chosen currency
    other_requests: int  # those with no billed cost
    other_cost: float  # the estimate for them. NaN without a price


class Fall(NamedTuple):
    day: date
    before: float  # the hit rate
    after: float  # from that day on if the fall `lasts`, and else on that day
    lasts: bool


def billed_of(rows: pd.DataFrame) -> Billed:
    """From the diagnosed requests."""
    is_billed = rows.billed_cost.notna()
    amounts = rows[is_billed].groupby("billed_currency").billed_cost.sum().round(10)
    return Billed(
        amounts={str(currency): float(amount) for currency, amount in amounts.items()},
        converted=float(rows.cost[is_billed].sum()),
        other_requests=int(calls(rows)[~is_billed].sum()),
        other_cost=float(rows.cost[~is_billed].sum(min_count=1)),
    )


def by_day_and_model(rows: pd.DataFrame) -> pd.DataFrame:
    day = local(rows.time).dt.date.rename("day")
    costs = rows.cost.groupby([day, rows.model]).sum(min_count=1)
    return rates_by(rows, day, "model").assign(cost=costs).reset_index()


def fall_of(account: Account) -> Fall | None:
    """The lasting drop. Without one, the lowest day of those as far below the days before."""
    rows = rated(account.requests)
    if day := drop_began(account):
        is_after = rows.time >= start_of(day)
        return Fall(day, hit_rate(rows[~is_after]), hit_rate(rows[is_after]), lasts=True)
    days = rates_by(rows, local(rows.time).dt.date)
    before = (days.cached_tokens.cumsum() / days.prompt_tokens.cumsum()).shift()
    # A day with a few cold requests always hits less.
    is_busy = days.prompt_tokens >= days.prompt_tokens.median() / 2
    dips = days.index[is_busy & (before - days.hit_rate >= DROP).fillna(False)]
    if dips.empty:
        return None
    day = days.hit_rate[dips].idxmin()
    return Fall(day, float(before[day]), float(days.hit_rate[day]), lasts=False)
