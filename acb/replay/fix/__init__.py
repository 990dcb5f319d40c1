"""Did it work? Find what changed at a date, and price the requests since then the old way.

A bill also falls when the work gets shorter. So only a change that the log shows on that day counts
as a success. Each other module here, but for `changes`, looks for one kind of change.
"""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import reported
from acb.replay.fix.changes import Change, conversations_around
from acb.replay.fix.faults import FaultLog, fault_logs
from acb.replay.fix.handed_off import changes_if_handed_off
from acb.replay.fix.new_cap import CapLog
from acb.replay.fix.new_settings import SettingsLog
from acb.replay.fix.smaller_start import StartLog
from acb.replay.runs import Replay

Logs = Sequence[SettingsLog | StartLog | CapLog | FaultLog]


class Fix(NamedTuple):
    """What changed on a day. The savings are simulated, and NaN if nothing changed."""

    start: datetime  # of the requests that are priced
    changes: list[Change]  # those that may be of that day
    elsewhere: list[Change]  # those of other days
    bad_days: pd.Series  # by day before, whether it had misses that may have stopped by chance
    conversations: tuple[int, int]  # before and after
    cost: float  # of the requests since
    is_plain: bool  # enough chats show a change, and it is no upgrade or guess at hand-offs
    is_on_time: bool  # the log shows it on that very day, give or take one

    @property
    def saving(self) -> float:
        return _total([change.savings[0] for change in self.changes])

    @property
    def low(self) -> float:
        return _total([min(change.savings) for change in self.changes])

    @property
    def high(self) -> float:
        return _total([max(change.savings) for change in self.changes])

    @property
    def old_cost(self) -> float:
        """What the requests since would have cost the old way."""
        return self.cost + self.saving


def _total(amounts: list[float]) -> float:
    return float(sum(amounts)) if amounts else math.nan


def _changes_at(logs: Logs, start: datetime) -> list[Change]:
    return [change for log in logs for change in log.changes(start)]


def _logged_changes(logs: Logs) -> list[Change]:
    """What the log shows to have changed, whatever day the user names. The earliest first."""
    starts = {seen.start for log in logs for seen in log.turns() if seen}
    latest = {}
    for start in sorted(starts):
        for change in _changes_at(logs, start):
            latest[change.name, change.source] = change
    return sorted(latest.values(), key=lambda change: change.seen.first_new)


def _true_start(logged: list[Change], asked: datetime) -> datetime:
    """A date that is a little off would blur the two sides. Then the log's own start counts."""
    seen = next((change.seen for change in logged if change.seen.is_on(asked)), None)
    if seen and not seen.last_old < asked <= seen.first_new:
        return seen.start
    return asked


def _passing_bad_days(faults: list[FaultLog], start: datetime) -> pd.Series:
    """The days before `start` of misses that have stopped, but were no lasting fault."""
    for log in faults:
        days = log.bad_days(start)
        if days and not days.was_lasting():
            return days.before
    return pd.Series(dtype=bool)


def fix_since(account: Account, asked: datetime, agents: list[Replay]) -> Fix:
    """What changed on the day that is `asked` for. `agents` are the account's replays."""
    rows = reported(account)
    faults = fault_logs(rows, account.settings)
    kinds = SettingsLog, StartLog, CapLog
    logs: Logs = [*(kind(replay, account) for replay in agents for kind in kinds), *faults]
    logged = _logged_changes(logs)
    start = _true_start(logged, asked)
    found = _changes_at(logs, start)
    shown = [change for change in found if not change.may_be_the_upgrade]
    changes = shown or found or list(changes_if_handed_off(account, start))
    # The change that the fewest conversations show decides whether there are enough.
    sides = [change.conversations for change in changes]
    fewest = min(sides, key=min, default=conversations_around(rows, start))
    return Fix(
        start=start,
        changes=changes,
        elsewhere=[change for change in logged if not change.seen.may_be_on(asked)],
        bad_days=_passing_bad_days(faults, start),
        conversations=fewest,
        cost=float(rows.cost[rows.time >= start].sum(min_count=1)),
        is_plain=bool(shown) and min(fewest) >= account.settings.min_conversations,
        is_on_time=all(change.seen.is_on(asked) for change in changes),
    )
