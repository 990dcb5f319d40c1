"""How much of the history the figures cover, and how well it was understood."""

from typing import Any, NamedTuple

import pandas as pd

from acb.account import Account
from acb.list_prices import is_plan_name, models_behind
from acb.privacy import public_name
from acb.stats.rates import calls

# Of the kinds in `account.skipped`, these count single rows, so a few of them change nothing.
STRAY_ROWS = ["unreadable_lines", "impossible_rows", "calls_without_usage", "duplicate_rows"]
MANY_ROWS = 0.01  # of the requests


class Coverage(NamedTuple):
    has_cost: bool  # at least one request has a cost
    is_recorded: bool  # no cost comes from a price list
    recorded_requests: int  # their cost is the agent's own figure
    fitted_requests: int  # they have none, and are priced like those that do
    unpriced_requests: int  # they are left out of the cost
    unpriced_share: float  # their share of the prompt tokens
    turn_sums: int  # rows that are a whole turn's sum
    estimated_rows: int  # rows that the app estimated
    unreported_rows: int  # rows with no cache figure
    stated_changes: list[str]  # what the log says changed, the most frequent first


def coverage_of(rows: pd.DataFrame) -> Coverage:
    """From all the diagnosed requests, with the app's own estimates."""
    reported = ~rows.estimated
    priced = reported & rows.cost.notna()
    recorded = priced & rows.price_recorded
    has_own_cost = (rows.recorded_cost > 0) | rows.billed_cost.notna()
    return Coverage(
        has_cost=bool(priced.any()),
        is_recorded=bool(recorded.any() and recorded[priced].all()),
        recorded_requests=calls(rows)[recorded & has_own_cost].sum(),
        fitted_requests=calls(rows)[recorded & ~has_own_cost].sum(),
        unpriced_requests=calls(rows)[~priced].sum(),
        unpriced_share=rows.prompt_tokens[~priced].sum() / max(rows.prompt_tokens.sum(), 1),
        turn_sums=(reported & (rows.grain == "turn") & ~rows.exported).sum(),
        estimated_rows=rows.estimated.sum(),
        unreported_rows=(reported & rows.cached_tokens.isna()).sum(),
        stated_changes=rows.stated_change.value_counts().index.tolist(),
    )


def grave_skips(account: Account) -> list[str]:
    """The kinds in `account.skipped` that change how the cost or the hit rate must be read."""
    many = MANY_ROWS * len(account.requests)
    return [
        kind
        for kind, count in account.skipped.items()
        if kind != "repeated_requests" and (kind not in STRAY_ROWS or count >= many)
    ]


def reading_counts(account: Account) -> dict[str, Any]:
    """What reading the whole history found: counts and shares alone, safe to send to anyone."""
    rows = account.whole().requests
    return {
        "source": account.source,
        **account.details,
        "rows": len(rows),
        "rows_estimated_share": float(rows.estimated.mean()),
        "rows_unreported_share": float(rows.cached_tokens.isna().mean()),
        "rows_by_purpose": rows.purpose.value_counts().to_dict(),
        "rows_by_grain": rows.grain.value_counts().to_dict(),
        "skipped": account.skipped,
    }


def priced_as(account: Account) -> dict[str, list[str]]:
    """The models whose price each of a plan's names gets, unless the user has priced it."""
    own = [*account.settings.prices, *(model for _, _, model in account.app_prices)]
    own = [public_name(name).lower() for name in own]
    return {
        str(name): list(models_behind(str(name), times).unique())
        for name, times in account.requests.groupby("model").time
        if is_plan_name(str(name)) and str(name).lower() not in own
    }
