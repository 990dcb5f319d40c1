"""A change that a log shows, and how we find the moment at which it came."""

from datetime import date, datetime
from typing import NamedTuple

import pandas as pd

from acb.period import start_of, zone

TWICE = 2  # what happens once may be chance
LEEWAY = 1  # days between the user's date and the log's


def local_day(time: datetime) -> date:
    return time.astimezone(zone()).date()


class Seen(NamedTuple):
    """Where the log turns from the old way to the new."""

    last_old: pd.Timestamp
    first_new: pd.Timestamp
    old_version: str
    new_version: str

    @property
    def day(self) -> date:
        return local_day(self.first_new)

    @property
    def start(self) -> datetime:
        """The start of the new way's first day, unless the old way lasted into that day."""
        after_the_old = (self.last_old + pd.Timedelta(seconds=1)).floor("s")
        return max(start_of(self.day), after_the_old.to_pydatetime())

    def is_on(self, start: datetime) -> bool:
        return abs((self.day - local_day(start)).days) <= LEEWAY

    def may_be_on(self, start: datetime) -> bool:
        """On that day, or with nothing in the log from that day until it shows."""
        return self.is_on(start) or local_day(self.last_old) <= local_day(start) <= self.day


class Change(NamedTuple):
    """Something that the log shows to have changed, and the simulated money saved since."""

    name: str  # threshold, handoff, main_lifetime, subagent_lifetime or fault
    source: str
    before: float  # a size in tokens, a lifetime in minutes, or the share that a fault lost
    after: float
    savings: list[float]  # under our assumptions, and then under others
    seen: Seen
    conversations: tuple[int, int]  # those that could show it, before and after
    cause: str = ""  # of most of a fault's losses


def turning_point(signs: pd.DataFrame) -> Seen | None:
    """Where these rows turn most sharply from `old` to not. Each has a `time` and a `version`."""
    signs = signs.dropna(subset="time").sort_values("time", kind="stable", ignore_index=True)
    # For a turn just after each row: the rows on each side, and how far the share of old ones falls
    rows_before = pd.Series(signs.index + 1)
    rows_after = len(signs) - rows_before
    old_before = signs.old.astype(int).cumsum()
    old_after = signs.old.sum() - old_before
    fall = old_before / rows_before - old_after / rows_after
    sharpness = (fall**2 * rows_before * rows_after)[fall > 0]
    if sharpness.empty:
        return None
    turn = signs.loc[sharpness.idxmax() :].head(2)
    last_old, first_new = turn.time
    old_version, new_version = turn.version.astype("string").fillna("")
    return Seen(last_old, first_new, old_version, new_version)


def split_at(rows: pd.DataFrame, start: datetime) -> tuple[pd.DataFrame, pd.DataFrame]:
    return rows[rows.time < start], rows[rows.time >= start]


def conversations_around(rows: pd.DataFrame, start: datetime) -> tuple[int, int]:
    """How many main conversations have requests before `start`, and how many from then on."""
    old, new = split_at(rows, start)
    return old.session.nunique(), new.session.nunique()
