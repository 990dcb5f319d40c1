"""A history beside a provider's export, day by day. The two are compared, and never added."""

import re
from typing import NamedTuple, cast

import pandas as pd

from acb.account import Account, as_read, local
from acb.diagnosis.frame import Diagnosed, reported
from acb.diagnosis.prices import billed_in
from acb.list_prices import FREE, HOSTS
from acb.period import period, start_of
from acb.providers import maker
from acb.stats.rates import calls
from acb.units import units

CLOSE = 0.01  # two counts agree if they differ by at most this share
SUMS = ["requests", "tokens", "prompt_tokens", "cached_tokens", "output_tokens", "cost"]
COLUMNS = [
    *("export", "day", "result", "tokens_explained", "cost_explained"),
    *(f"{side}_{name}" for name in [*SUMS, "hit_rate"] for side in ("billed", "history")),
]
COMPARED = ["agrees", "less", "more", "split_differs"]  # the results of days that both cover
ANY_ADDRESS = "|other|custom|.*(generic|compatible)"  # a provider that could be anyone


class Route(NamedTuple):
    """How a history shows that a request went to whoever wrote an export. Both are patterns."""

    provider: str
    or_through: str  # where no request names it: these providers, with a model that it sells


ROUTES = {
    "deepseek": Route("deepseek.*", ANY_ADDRESS),
    "anthropic": Route("anthropic", ANY_ADDRESS),
    "openai": Route("openai(_responses)?", ANY_ADDRESS),
    "cursor": Route("cursor", ANY_ADDRESS),
    "openrouter": Route("openrouter", ".*"),
    "litellm": Route("lite.?llm", ".*"),
    "newapi": Route("new.?api", ".*"),
}


def _wall_clock(times: pd.Series) -> pd.Series:
    return cast(pd.Series, local(times).dt.tz_localize(None))


def _local_days(times: pd.Series) -> pd.Series:
    return cast(pd.Series, _wall_clock(times).dt.normalize())


def bills_of(account: Account) -> dict[str, pd.DataFrame]:
    """The rows of each export that lies beside the history, by who wrote it."""
    if account.export is None:
        return {}
    return {str(name): rows for name, rows in as_read(account.export.requests).groupby("export")}


def sent_to(name: str, billed: pd.DataFrame, rows: pd.DataFrame) -> tuple[pd.Series, bool]:
    """Which of a history's rows this export can have billed, and whether the history says so."""
    route = ROUTES[name]
    providers = rows.provider.fillna("")
    others = re.compile("|".join([FREE, *(HOSTS[host] for host in HOSTS if host != name)]), re.I)
    ways = providers + "/" + rows.model
    elsewhere = ways.isin([way for way in ways.unique() if others.search(way)])
    named = providers.str.fullmatch(route.provider, case=False) & ~elsewhere
    if named.any():
        return named, True
    sold = rows.model.isin(billed.model) | (rows.model.map(maker) == name)
    return providers.str.fullmatch(route.or_through, case=False) & sold & ~elsewhere, False


def utc_offsets(billed: pd.DataFrame) -> list[pd.Timedelta]:
    """Of the export's days. One of single requests has none, and goes by the user's days."""
    offsets = _wall_clock(billed.time) - billed.period_start.dt.tz_localize(None)
    return sorted(offsets.dropna().unique())


def _days_of(times: pd.Series, billed: pd.DataFrame) -> pd.Series:
    """The day under which the export would list each of these times."""
    periods = billed.dropna(subset="period_start").sort_values("period_start")
    if periods.empty:
        return _local_days(times)
    before = pd.Index(periods.period_start).searchsorted(times, side="right") - 1
    nearest = periods.iloc[before.clip(0)].set_axis(times.index)
    is_inside = times.between(nearest.period_start, nearest.period_end, inclusive="left")
    beyond = (times - nearest.period_start).mask(is_inside, pd.Timedelta(0))
    return cast(pd.Series, (_wall_clock(nearest.time) + beyond).dt.normalize())


def _history_span(whole: Account, billed: pd.DataFrame) -> tuple[pd.Timestamp, pd.Timestamp]:
    """Its first and last day. A backup also covers the days from its last request until it was
    made."""
    days = _days_of(whole.requests.time, billed)
    if not whole.snapshot:
        return days.min(), days.max()
    # The phone's clock names no zone. It may be the user's or the export's, so we take the earlier.
    taken = pd.Series([start_of(whole.snapshot)]).dt.tz_convert("UTC").dt.as_unit("ms")
    made = min(_days_of(taken, billed).iloc[0], pd.Timestamp(whole.snapshot.date()))
    return days.min(), max(days.max(), made)


def bill_currency(account: Account) -> str:
    """That of the bill, so that its amounts are those on the provider's page."""
    billed = set(account.export.requests.billed_currency.dropna()) if account.export else set()
    return str(billed.pop()) if len(billed) == 1 else account.settings.currency


def _sums(rows: pd.DataFrame, days: pd.Series) -> pd.DataFrame:
    """SUMS for each day. A sum is missing if any part of it is."""
    tokens = rows.prompt_tokens + rows.output_tokens.fillna(0)
    parts = rows.assign(requests=rows.calls, tokens=tokens)[SUMS].astype(float)
    return parts.groupby(days).sum(skipna=False)


def _zero_within(sums: pd.DataFrame, days: pd.Index, first: object, last: object) -> pd.DataFrame:
    """A day without rows had no usage if it lies within the span. Outside it, nothing is known."""
    within = days[(days >= first) & (days <= last)]
    return sums.reindex(within, fill_value=0).reindex(days)


def with_shares(sums: pd.DataFrame) -> pd.DataFrame:
    """The ratios of the billed and the history's sums, and how the counts compare."""

    def over(part: str, whole: str) -> pd.Series:
        return sums[part] / sums[whole].where(sums[whole] > 0)

    def gap(name: str) -> pd.Series:
        return sums[f"history_{name}"] - sums[f"billed_{name}"]

    splits_otherwise = (gap("cached_tokens").abs() > CLOSE * sums.billed_prompt_tokens) | (
        gap("output_tokens").abs() > CLOSE * sums.billed_output_tokens
    )
    result = pd.Series("agrees", sums.index).case_when(
        [
            (sums.billed_tokens.isna(), "not_in_export"),
            (sums.history_tokens.isna(), "not_in_history"),
            (gap("tokens") < -CLOSE * sums.billed_tokens, "less"),
            (gap("tokens") > CLOSE * sums.billed_tokens, "more"),
            (splits_otherwise, "split_differs"),
        ]
    )
    return sums.assign(
        result=result,
        tokens_explained=over("history_tokens", "billed_tokens"),
        cost_explained=over("history_cost", "billed_cost"),
        billed_hit_rate=over("billed_cached_tokens", "billed_prompt_tokens"),
        history_hit_rate=over("history_cached_tokens", "history_prompt_tokens"),
    )


def _by_day(billed: pd.DataFrame, own: pd.DataFrame, priced: Account) -> pd.DataFrame:
    cost = billed_in(priced.settings.currency, billed, priced.settings)
    theirs = _sums(billed.assign(cost=cost), _local_days(billed.time))
    ours = _sums(own, _days_of(own.time, billed))
    days = theirs.index.union(ours.index)
    first_billed, last_billed = theirs.index[0], theirs.index[-1]
    # A history with no request that went there says nothing of this bill.
    first_day, last_day = _history_span(priced, billed) if len(own) else (pd.NaT, pd.NaT)
    sides = [
        _zero_within(theirs, days, first_billed, last_billed).add_prefix("billed_"),
        _zero_within(ours, days, first_day, last_day).add_prefix("history_"),
    ]
    table = with_shares(pd.concat(sides, axis="columns", sort=True))

    # Either may stop in the middle of a day. An export of whole days begins with a whole one.
    has_whole_days = (billed.period_end - billed.period_start > pd.Timedelta(hours=1)).all()
    edges = [last_billed] if has_whole_days else [first_billed, last_billed]
    table.loc[table.result.eq("less") & (days == last_day), "result"] = "history_cut_off"
    table.loc[table.result.eq("more") & days.isin(edges), "result"] = "export_cut_off"
    return table.rename_axis("day").reset_index()


def _in_dates(table: pd.DataFrame, account: Account) -> pd.DataFrame:
    """Each day that `since` and `until` touch stays whole, since a bill cannot be cut."""
    start, end = period(account.settings.since, account.settings.until)
    first, after = _wall_clock(pd.Series(pd.to_datetime([start, end], utc=True)))
    return table[table.day.between(first.normalize(), after, inclusive="left")]


class Pair(NamedTuple):
    """One export, and the history's side of it."""

    days: pd.DataFrame  # COLUMNS
    requests: int  # of the whole history, those that the export can have billed
    is_named: bool  # the history names that provider. Else they were picked by their model
    left_out: int  # the requests on the compared days that went elsewhere, or are estimates
    offsets: list[pd.Timedelta]


def pairs(account: Account) -> dict[str, Pair]:
    """By who wrote the export. It names no project or chat, so `where` narrows nothing here."""
    bills = bills_of(account)
    if not bills:
        return {}
    priced = Diagnosed.of(account).whole()
    if (currency := bill_currency(account)) != priced.settings.currency:
        # A list price in yuan is not that in dollars at the day's rate.
        priced = Diagnosed.of(priced.tweak(currency=currency)).whole()
    rows = reported(priced)
    found = {}
    for name, billed in bills.items():
        is_own, is_named = sent_to(name, billed, rows)
        days = _in_dates(_by_day(billed, rows[is_own], priced), account)
        others = priced.requests.drop(rows.index[is_own])
        on_compared = _days_of(others.time, billed).isin(days.day[days.result.isin(COMPARED)])
        found[name] = Pair(
            days=days.assign(export=name)[COLUMNS],
            requests=int(calls(rows[is_own]).sum()),
            is_named=is_named,
            left_out=int(calls(others[on_compared]).sum()),
            offsets=utc_offsets(billed),
        )
    return found


@units(
    tokens_explained="share",
    cost_explained="share",
    billed_hit_rate="share",
    history_hit_rate="share",
    billed_cost="money",
    history_cost="money",
)
def _with_units(account: Account) -> pd.DataFrame:
    tables = [pair.days for pair in pairs(account).values()]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)


def against_bill(account: Account) -> pd.DataFrame:
    """For each day, how much of a provider's bill the history explains.

    Parameters
    ----------
    account : Account
        A history that was loaded with an export beside it, as by `acb.load([backup, export])`.

    Returns
    -------
    DataFrame
        A row for each `export` and `day`, as the export counts its days. With no export it is
        empty. A missing number is NaN.

        - `tokens_explained` and `cost_explained`: the history's over the billed. 1 is all of it.
        - `result`: `agrees`, `less`, `more` or `split_differs`. On a day that one of them covers
          in part, `history_cut_off` or `export_cut_off`; not at all, `not_in_history` or
          `not_in_export`.
        - `requests`, `tokens` (prompt and output), `prompt_tokens`, `cached_tokens`,
          `output_tokens`, `cost` and `hit_rate`, each after `billed_` and after `history_`. Costs
          are in the bill's currency, which is `attrs["currency"]`.

    Examples
    --------
    >>> acb.against_bill(account).empty  # the sample has no export beside it
    True
    """
    table = _with_units(Diagnosed.of(account))
    table.attrs["currency"] = bill_currency(account)
    return table
