"""Rates: of hits, in all and by group, and of losses after each event and each length of pause."""

import math
from typing import Any

import pandas as pd

from acb.account import Account
from acb.diagnosis.causes import TRIGGERS
from acb.diagnosis.frame import Diagnosed, diagnosed
from acb.diagnosis.terms import GAP_EDGES, gap_bands
from acb.providers import MINUTE
from acb.stats.intervals import Estimate, interval
from acb.units import units


def _is_rated(rows: pd.DataFrame) -> pd.Series:
    reported = rows.cached_tokens.notna()
    return reported & ~rows.estimated if "estimated" in rows else reported


def rated(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows whose cached count the provider reported."""
    return rows[_is_rated(rows)]


def chat_requests(rows: pd.DataFrame) -> pd.DataFrame:
    """Rated single requests in a conversation's chain: the basis of every per-request figure."""
    return rows[(rows.purpose == "chat") & (rows.grain == "request") & _is_rated(rows)]


def calls(rows: pd.DataFrame) -> pd.Series:
    """How many requests each row holds. A turn's sum that does not say holds one at least."""
    return (
        rows.calls.fillna(1).astype("int64") if "calls" in rows else pd.Series(1, index=rows.index)
    )


def hit_rate(rows: pd.DataFrame) -> float:
    """Summed `cached_tokens` over summed `prompt_tokens`, from 0 to 1, on rows that report both.
    NaN if none does."""
    known = _is_rated(rows)
    return ratio(rows.cached_tokens[known].sum(), rows.prompt_tokens[known].sum())


def hit_interval(rows: pd.DataFrame) -> Estimate:
    return interval(rows, "cached_tokens", "prompt_tokens")


def ratio(part: Any, whole: Any) -> float:
    return float(part / whole) if whole else math.nan


def rates_by(rows: pd.DataFrame, *groups: Any) -> pd.DataFrame:
    """Requests, tokens and hit rate for each group. The rate is missing where nothing was
    reported."""
    known = _is_rated(rows)
    counts = {
        "requests": calls(rows),
        "prompt_tokens": rows.prompt_tokens,
        "cached_tokens": rows.cached_tokens.astype(float).where(known),
        "rated": rows.prompt_tokens.where(known),
    }
    keys = [rows[group] if isinstance(group, str) else group for group in groups]
    table = pd.DataFrame(counts).groupby(keys).sum(min_count=1)
    return table.drop(columns="rated").assign(hit_rate=table.cached_tokens / table.rated)


def _losses_by(rows: pd.DataFrame, *groups: pd.Series) -> pd.DataFrame:
    alike = rows.groupby(list(groups))
    counts = alike.agg(
        requests=("big_loss", "size"), losses=("big_loss", "sum"), loss_rate=("big_loss", "mean")
    )
    return counts.join(alike[["lost_tokens", "lost_cost"]].sum(min_count=1))


@units()
def triggers(account: Account) -> pd.DataFrame:
    """For each event in the log, costliest first: how often it came, and how often a big loss
    followed.

    Indexed by `trigger`. The columns are `requests`, `losses`, `loss_rate` (0 to 1), `base_rate`
    (the same after no event at all), `lost_tokens`, and `lost_cost` in the chosen currency. A
    request counts under its most specific event alone. Requests that came after the cache's
    lifetime are left out, whether they hit or missed.
    """
    account = Diagnosed.of(account)
    rows = diagnosed(account)
    rows = rows[rows.compared & (~rows.overdue | rows.kept)]
    table = _losses_by(rows, rows.event.rename("trigger"))
    table.insert(3, "base_rate", table.loss_rate.get("", float("nan")))
    return table[table.index.isin(TRIGGERS)].sort_values(
        ["lost_cost", "lost_tokens"], ascending=False, kind="stable"
    )


@units()
def cache_decay(account: Account) -> pd.DataFrame:
    """The share of requests with a big loss, by the cache's lifetime and the pause before them.

    The columns are `lifetime_minutes` (of the latest write; NaN for a cache that fades), `gap_from`
    and `gap_to` in minutes, `requests`, `losses`, `loss_rate` (0 to 1), `lost_tokens`, and
    `lost_cost` in the chosen currency. Requests that follow a named event, such as a change of
    model, are left out unless they came too late anyway.
    """
    account = Diagnosed.of(account)
    rows = diagnosed(account)
    rows = rows[
        rows.compared & ~rows.never_cached & (~rows.named_event | (rows.overdue & ~rows.switched))
    ]
    lifetime = (rows.held_for / MINUTE).mask(rows.fades, 0).rename("lifetime_minutes")
    table = _losses_by(
        rows, lifetime, pd.Series(gap_bands(rows.gap), rows.index, name="band")
    ).reset_index()
    edges, band = pd.Series(GAP_EDGES) / MINUTE, table.pop("band")
    table.insert(1, "gap_from", band.map(edges))
    table.insert(2, "gap_to", (band + 1).map(edges))
    return table.assign(lifetime_minutes=table.lifetime_minutes.mask(table.lifetime_minutes == 0))
