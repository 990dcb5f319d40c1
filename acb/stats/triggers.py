"""How often a loss follows each event, and each length of pause."""

import pandas as pd

from acb.account import Account
from acb.diagnosis.chain import TRIGGERS
from acb.diagnosis.frame import diagnosed
from acb.diagnosis.terms import GAP_EDGES, gap_bands
from acb.providers import MINUTE


def _losses_by(rows: pd.DataFrame, *groups: pd.Series) -> pd.DataFrame:
    alike = rows.groupby(list(groups))
    counts = alike.agg(requests=("big_loss", "size"), losses=("big_loss", "sum"), loss_rate=("big_loss", "mean"))
    return counts.join(alike[["lost_tokens", "lost_cost"]].sum(min_count=1))


def triggers(account: Account) -> pd.DataFrame:
    """For each event in the log, costliest first: how often it came, and how often a big loss followed.

    Indexed by `trigger`. The columns are `requests`, `losses`, `loss_rate` (0 to 1), `base_rate` (the same after no
    event at all), `lost_tokens`, and `lost_cost` in the chosen currency. A request counts under its most specific
    event alone. Requests that came after the cache's lifetime are left out, whether they hit or missed.
    """
    rows = diagnosed(account)
    rows = rows[rows.compared & (~rows.overdue | rows.kept)]
    table = _losses_by(rows, rows.event.rename("trigger"))
    table.insert(3, "base_rate", table.loss_rate.get("", float("nan")))
    return table[table.index.isin(TRIGGERS)].sort_values(["lost_cost", "lost_tokens"], ascending=False, kind="stable")


def cache_decay(account: Account) -> pd.DataFrame:
    """The share of requests with a big loss, by the cache's lifetime and the pause before them.

    The columns are `lifetime_minutes` (of the latest write; NaN for a cache that fades), `gap_from` and `gap_to` in
    minutes, `requests`, `losses`, `loss_rate` (0 to 1), `lost_tokens`, and `lost_cost` in the chosen currency.
    Requests that follow a named event, such as a change of model, are left out unless they came too late anyway.
    """
    rows = diagnosed(account)
    rows = rows[rows.compared & ~rows.never_cached & (~rows.named_event | (rows.overdue & ~rows.switched))]
    lifetime = (rows.held_for / MINUTE).mask(rows.fades, 0).rename("lifetime_minutes")
    table = _losses_by(rows, lifetime, pd.Series(gap_bands(rows.gap), rows.index, name="band")).reset_index()
    edges, band = pd.Series(GAP_EDGES) / MINUTE, table.pop("band")
    table.insert(1, "gap_from", band.map(edges))
    table.insert(2, "gap_to", (band + 1).map(edges))
    return table.assign(lifetime_minutes=table.lifetime_minutes.mask(table.lifetime_minutes == 0))
