"""Whether a history agrees with the provider's export that lies beside it."""

from typing import NamedTuple

import pandas as pd

from acb.account import Account
from acb.stats.against_bill import COMPARED, SUMS, Pair, bill_currency, pairs, with_shares

SAME_PRICES = 0.03  # a bill is rounded, and a request can fall on either side of a peak hour


class BillCheck(NamedTuple):
    """`verdict` is a day's result, `some_days_differ`, `no_common_day` or `no_requests`."""

    export: str
    verdict: str
    currency: str
    total: pd.Series  # the columns of a day, over the compared days
    compared_days: int
    costed_days: int  # those on which both have a cost. The total's costs are over these
    differing_days: int
    prices_differ: bool  # the counts agree, and the costs do not
    pair: Pair
    skipped: dict[str, int]  # in reading the exports


def _verdict(pair: Pair, results: pd.Series, in_total: str) -> str:
    if not pair.requests:
        return "no_requests"
    if results.empty:
        return "no_common_day"
    if in_total in ("less", "more"):
        return in_total
    if results.isin(["less", "more"]).any():
        return "some_days_differ"
    return "agrees" if results.eq("agrees").all() else "split_differs"


def _check(account: Account, name: str, pair: Pair) -> BillCheck:
    compared = pair.days[pair.days.result.isin(COMPARED)]
    sums = [f"{side}_{column}" for side in ("billed", "history") for column in SUMS]
    summed = compared[sums].sum(skipna=False, min_count=1)
    costs = compared[["billed_cost", "history_cost"]].dropna()
    if len(costs):
        summed.update(costs.sum())
    total = with_shares(summed.to_frame().T).iloc[0]
    verdict = _verdict(pair, compared.result, total.result)
    return BillCheck(
        export=name,
        verdict=verdict,
        currency=bill_currency(account),
        total=total.drop("result").astype(float),
        compared_days=len(compared),
        costed_days=len(costs),
        differing_days=int(compared.result.ne("agrees").sum()),
        prices_differ=verdict == "agrees" and bool(abs(total.cost_explained - 1) > SAME_PRICES),
        pair=pair,
        skipped=account.export.skipped if account.export else {},
    )


def bill_checks(account: Account) -> list[BillCheck]:
    """One for each provider whose export was read. They hold no name of the user's."""
    return [_check(account, name, pair) for name, pair in pairs(account).items()]
