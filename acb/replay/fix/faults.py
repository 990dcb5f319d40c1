"""A fault that has stopped: tell it from a provider's bad day, and price it as if it went on."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import pandas as pd

from acb.account import local
from acb.diagnosis.rules import LOSSES
from acb.replay.fix.changes import (
    CHANCE,
    TWICE,
    Change,
    Seen,
    chance_so_early,
    conversations_around,
    split_at,
    turning_point,
)
from acb.settings import Settings
from acb.stats.intervals import interval
from acb.stats.rates import ratio

STOPPED = 0.2  # a fault has stopped when its rate falls to this share of what it was
BAD = 0.5  # a day or a chat has a fault when it loses this share of the usual rate
LASTING = 3  # days. A fault on fewer may be the provider's bad day, even one that ran past midnight


class BadDays(NamedTuple):
    """For each day before a change and since, whether it had the fault."""

    before: pd.Series
    after: pd.Series

    def was_lasting(self) -> bool:
        """Whether so many of the bad days would seldom come before the change by chance.

        The chats of one day share its luck, so days are the unit.
        """
        before = self.before[self.before.cummax()]  # since the fault began
        return bool(before.sum() >= LASTING and chance_so_early(before, self.after) <= CHANCE)


def _fault_seen(rows: pd.DataFrame, rate: float) -> Seen | None:
    """A fault need not strike each request, so one chat's day is the unit."""
    unit = ["day", "session"]
    sums = rows.groupby(unit, dropna=False)[["fault", "readable"]].transform("sum")
    rows = rows.assign(old=sums.fault >= BAD * rate * sums.readable)
    last_faults = rows[rows.old & (rows.fault > 0)].drop_duplicates(unit, keep="last")
    first_sound = rows[~rows.old].drop_duplicates(unit)
    return turning_point(pd.concat([last_faults, first_sound]))


def _is_bad_by_day(rows: pd.DataFrame, rate: float) -> pd.Series:
    sums = rows.groupby("day")[["fault", "readable"]].sum()
    return sums.fault >= BAD * rate * sums.readable


class FaultLog:
    """One agent's requests, with the tokens that were `readable` and those lost to a `fault`."""

    def __init__(self, rows: pd.DataFrame, settings: Settings) -> None:
        self.settings = settings
        self.rows = rows.sort_values("time", kind="stable").assign(
            readable=rows.read + rows.lost,
            fault=rows.lost.where(rows.cause.isin(LOSSES), 0),
            day=local(rows.time).dt.date,
        )

    def turns(self) -> Iterator[Seen | None]:
        """Where the log turns to fewer misses."""
        yield _fault_seen(self.rows, ratio(self.rows.fault.sum(), self.rows.readable.sum()))

    def bad_days(self, start: datetime) -> BadDays | None:
        """None unless costly misses have all but stopped since `start`."""
        old, new = split_at(self.rows, start)
        faults = old[old.fault > 0]
        chats_struck = faults.conversation_id[faults.big_loss].nunique()
        least_cost = self.settings.fixable_share * old.input_weight.sum()
        if chats_struck < TWICE or faults.lost_weight.sum() < least_cost:
            return None
        was = interval(old, "fault", "readable")
        now = interval(new, "fault", "readable")
        has_stopped = now.value <= STOPPED * was.value and now.high < was.low
        if not has_stopped:
            return None
        return BadDays(_is_bad_by_day(old, was.value), _is_bad_by_day(new, was.value))

    def changes(self, start: datetime) -> Iterator[Change]:
        """A lasting fault that stopped on that day. The old way would lose the same share."""
        days = self.bad_days(start)
        if not days or not days.was_lasting():
            return
        first_bad_day = days.before.idxmax()
        rows = self.rows[self.rows.day >= first_bad_day]
        old, new = split_at(rows, start)
        was = interval(old, "fault", "readable")
        seen = _fault_seen(rows, was.value)
        if not seen or not seen.may_be_on(start):
            return
        extra_price = new.miss_price - new.read_price
        savings = [
            ((rate * new.readable - new.fault) * extra_price).sum(min_count=1)
            for rate in (was.value, was.low, was.high)
        ]
        yield Change(
            name="fault",
            source=old["source"].iloc[0],
            before=was.value,
            after=interval(new, "fault", "readable").value,
            savings=savings,
            seen=seen,
            conversations=conversations_around(rows, start),
            cause=str(old.groupby("cause").fault.sum().idxmax()),
        )


def fault_logs(rows: pd.DataFrame, settings: Settings) -> list[FaultLog]:
    """One for each agent, of the requests that could have read something. An expiry is no fault."""
    rows = rows[rows.compared & (rows.cause != "expired")]
    return [FaultLog(own, settings) for _, own in rows.groupby("source")]
