"""Rates: of hits, in all and by group, and of losses after each event and each length of pause."""

import math
from typing import Any

import pandas as pd

from acb.account import Account, local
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
    if "calls" not in rows:
        return pd.Series(1, index=rows.index)
    return rows.calls.fillna(1).astype("int64")


def ratio(part: Any, whole: Any) -> float:
    """NaN where the whole is 0."""
    return float(part / whole) if whole else math.nan


def hit_rate(rows: Account | pd.DataFrame) -> float:
    """Summed cached tokens over summed prompt tokens.

    Requests with no cache figure, and the app's own estimates, count on neither side.

    Parameters
    ----------
    rows : Account or DataFrame
        An account, or any rows with `cached_tokens` and `prompt_tokens`.

    Returns
    -------
    float
        From 0 to 1, or NaN if no request has a cache figure.

    Examples
    --------
    >>> round(acb.hit_rate(account), 3)
    0.894
    >>> rows = pd.DataFrame({"prompt_tokens": [100, 900, 500], "cached_tokens": [0, 800, None]})
    >>> acb.hit_rate(rows)
    0.8
    """
    if not isinstance(rows, pd.DataFrame):
        rows = Diagnosed.of(rows).requests
    known = _is_rated(rows)
    return ratio(rows.cached_tokens[known].sum(), rows.prompt_tokens[known].sum())


def hit_interval(rows: pd.DataFrame) -> Estimate:
    return interval(rows, "cached_tokens", "prompt_tokens")


def rates_by(rows: pd.DataFrame, *groups: str | pd.Series) -> pd.DataFrame:
    """Requests, tokens and hit rate by group. The rate is missing where nothing was reported."""
    known = _is_rated(rows)
    counts = {
        "requests": calls(rows),
        "prompt_tokens": rows.prompt_tokens,
        "cached_tokens": rows.cached_tokens.astype(float).where(known),
        "rated_tokens": rows.prompt_tokens.where(known),
    }
    keys = [rows[group] if isinstance(group, str) else group for group in groups]
    table = pd.DataFrame(counts).groupby(keys).sum(min_count=1)
    table["hit_rate"] = table.cached_tokens / table.rated_tokens
    return table.drop(columns="rated_tokens")


def share_by_day(account: Account) -> pd.DataFrame:
    """The hit rate of each model on each local day, without the calls outside the chats.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        Indexed by `day` and `model`. The columns are `requests`, `prompt_tokens`, `cached_tokens`,
        `hit_rate` (0 to 1), and `switches`, the times that a conversation lost its cache by
        switching to that model.

    Examples
    --------
    >>> acb.share_by_day(account)[["requests", "hit_rate"]].tail(2).round(3)
                               requests  hit_rate
    day        model
    2026-11-19 deepseek-flash        64     0.938
    2026-11-20 deepseek-flash        77     0.942
    """
    rows = rated(diagnosed(account)).query("purpose == 'chat' or exported")
    day = local(rows.time).dt.date.rename("day")
    table = rates_by(rows, day, "model")
    table["switches"] = (rows.cause == "model_switch").groupby([day, rows.model]).sum()
    return table


def _losses_by(rows: pd.DataFrame, *groups: pd.Series) -> pd.DataFrame:
    alike = rows.groupby(list(groups))
    counts = alike.agg(
        requests=("big_loss", "size"),
        losses=("big_loss", "sum"),
        loss_rate=("big_loss", "mean"),
    )
    return counts.join(alike[["lost_tokens", "lost_cost"]].sum(min_count=1))


@units()
def triggers(account: Account) -> pd.DataFrame:
    """How often each event in the log came, and how often a big loss followed it.

    A request counts under its most specific event alone. Requests that came after the cache's
    lifetime are left out, whether they hit or missed.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        Indexed by `trigger`, costliest first. The columns are `requests`, `losses`, `loss_rate`
        (0 to 1), `base_rate` (the same after no event at all), `lost_tokens`, and `lost_cost` in
        the chosen currency. `losses` and the rates count big losses. `misses` counts those of any
        size, as the tokens and the cost do.

    Examples
    --------
    >>> acb.triggers(account)[["requests", "losses", "loss_rate", "base_rate"]].round(3)
              requests  losses  loss_rate  base_rate
    trigger
    new_turn       258       0        0.0        0.0
    """
    rows = diagnosed(account)
    in_time = ~rows.overdue | rows.kept
    rows = rows[rows.compared & in_time]
    table = _losses_by(rows, rows.event.rename("trigger"))
    table.insert(3, "base_rate", table.loss_rate.get("", math.nan))
    table.insert(4, "misses", (rows.lost > 0).groupby(rows.event).sum())
    table = table[table.index.isin(TRIGGERS)]
    return table.sort_values(["lost_cost", "lost_tokens"], ascending=False, kind="stable")


@units()
def cache_decay(account: Account) -> pd.DataFrame:
    """The share of requests with a big loss, by the cache's lifetime and the pause before them.

    Requests that follow a named event, such as a change of model, are left out unless they came too
    late anyway.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        The columns are `lifetime_minutes` (of the latest write; NaN for a cache that fades),
        `gap_from` and `gap_to` in minutes, `requests`, `losses`, `loss_rate` (0 to 1),
        `lost_tokens`, and `lost_cost` in the chosen currency.

    Examples
    --------
    >>> acb.cache_decay(account)[["gap_from", "gap_to", "requests", "losses"]].head(3)
       gap_from  gap_to  requests  losses
    0       0.0     1.0       502       0
    1       1.0     5.0       239       0
    """
    rows = diagnosed(account)
    only_the_pause = ~rows.named_event | (rows.overdue & ~rows.switched)
    rows = rows[rows.compared & ~rows.never_cached & only_the_pause]
    # A cache that fades has no one lifetime. It is grouped under 0, which puts it first.
    lifetime = (rows.held_for / MINUTE).mask(rows.fades, 0).rename("lifetime_minutes")
    band = pd.Series(gap_bands(rows.gap), rows.index, name="band")
    table = _losses_by(rows, lifetime, band).reset_index()

    edges = pd.Series(GAP_EDGES) / MINUTE
    table.insert(1, "gap_from", table.band.map(edges))
    table.insert(2, "gap_to", (table.band + 1).map(edges))
    table["lifetime_minutes"] = table.lifetime_minutes.mask(table.lifetime_minutes == 0)
    return table.drop(columns="band")
