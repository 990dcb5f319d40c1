"""A change that a log shows, and how we find the moment at which it came."""

import math
from collections.abc import Iterator
from datetime import date, datetime
from typing import NamedTuple

import pandas as pd

from acb.period import start_of, zone

TWICE = 2  # what happens once may be chance
LEEWAY = 1  # days between the user's date and the log's
NEAR = 0.75  # of a threshold or a cap: a size that has reached it
OVER = 1.15  # and one that has passed it
MOSTLY = 0.8  # of the requests or chats on one side
CHANCE = 0.05


def local_day(time: datetime) -> date:
    return time.astimezone(zone()).date()


class Seen(NamedTuple):
    """Where the log turns from the old way to the new."""

    last_old: pd.Timestamp
    first_new: pd.Timestamp
    old_version: str
    new_version: str

    @classmethod
    def between(cls, old: pd.DataFrame, new: pd.DataFrame) -> "Seen":
        """From the last row of `old` to the first of `new`. Each has a `time` and a `version`."""
        turn = pd.concat([old.tail(1), new.head(1)])
        last_old, first_new = turn.time
        old_version, new_version = turn.version.astype("string").fillna("")
        return cls(last_old, first_new, old_version, new_version)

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

    name: str  # threshold, handoff, main_lifetime, subagent_lifetime, start, cap or fault
    source: str
    before: float  # a size in tokens, a lifetime in minutes, or the share that a fault lost
    after: float
    savings: list[float]  # under our assumptions, and then under others
    seen: Seen
    conversations: tuple[int, int]  # those that could show it, before and after
    cause: str = ""  # of most of a fault's losses

    @property
    def may_be_the_upgrade(self) -> bool:
        """An agent's makers also change its start and its caps."""
        return self.name in ("start", "cap") and self.seen.old_version != self.seen.new_version


def as_one(changes: list[Change]) -> Iterator[Change]:
    """Changes of one kind, if any: the one that saves most, with the savings of them all."""
    if changes:
        largest = max(changes, key=lambda change: change.savings[0])
        savings = pd.DataFrame([change.savings for change in changes]).sum(min_count=1)
        yield largest._replace(savings=list(savings))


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
    is_before = signs.index <= sharpness.idxmax()
    return Seen.between(signs[is_before], signs[~is_before])


def is_at(sizes: pd.Series, cap: float) -> pd.Series:
    return sizes.between(NEAR * cap, OVER * cap)


def chance_so_early(before: pd.Series, after: pd.Series) -> float:
    """How often so many of the true ones would come before by chance: Fisher's exact test."""
    early = int(before.sum())
    total = early + int(after.sum())
    ways_as_early = sum(
        math.comb(len(before), count) * math.comb(len(after), total - count)
        for count in range(early, total + 1)
    )
    return ways_as_early / math.comb(len(before) + len(after), total)


def carrying_cost(rows: pd.DataFrame, tokens: pd.Series | float, read: pd.Series | float) -> float:
    """What so many more tokens in each request cost, if that share of them is `read` from cache."""
    price = read * rows.read_price + (1 - read) * rows.miss_price
    return float((tokens * price).sum(min_count=1))


def split_at(rows: pd.DataFrame, start: datetime) -> tuple[pd.DataFrame, pd.DataFrame]:
    return rows[rows.time < start], rows[rows.time >= start]


def conversations_around(rows: pd.DataFrame, start: datetime) -> tuple[int, int]:
    """How many main conversations have requests before `start`, and how many from then on."""
    old, new = split_at(rows, start)
    return old.session.nunique(), new.session.nunique()
