"""A lower summary threshold or another cache lifetime: find it, and replay the old one."""

import math
from collections.abc import Iterator
from datetime import datetime

import numpy as np
import pandas as pd

from acb.account import Account
from acb.providers import MINUTE
from acb.replay.fix.changes import (
    MOSTLY,
    OVER,
    TWICE,
    Change,
    Seen,
    conversations_around,
    is_at,
    split_at,
    turning_point,
)
from acb.replay.pace import STRAY
from acb.replay.remedies import policy_of
from acb.replay.runs import Replay

USED_TO_PASS = 0.1  # the share of prompts that were over a threshold before it was set
SETTLING = pd.Timedelta(days=1)  # the change was made at some time of that day
# For each change, the remedy with which a replay goes back to the old value
GOES_BACK = {
    "threshold": "summary_at",
    "main_lifetime": "main_lifetime_minutes",
    "subagent_lifetime": "subagent_lifetime_minutes",
}


def _threshold_seen(main: pd.DataFrame, cap: float) -> Seen | None:
    """A window that passes the cap is a sign of the old way. A summary there is one of the new."""
    passed = main[main.prompt > OVER * cap].drop_duplicates("began", keep="last")
    capped = main[is_at(main.summarised, cap)]
    return turning_point(pd.concat([passed.assign(old=True), capped.assign(old=False)]))


def _lifetime_seen(rows: pd.DataFrame, minutes: float) -> Seen | None:
    return turning_point(rows.assign(old=rows.minutes != minutes))


def _new_threshold(main: pd.DataFrame, start: datetime) -> tuple[int, int] | None:
    """The largest prompt before and after, if summaries now cap prompts that used to pass."""
    old, new = split_at(main, start)
    summaries = new.summarised[new.summarised > 0]
    for settled in new, new[new.time >= start + SETTLING]:
        if old.empty or settled.empty:
            continue
        cap = settled.prompt.quantile(1 - STRAY, interpolation="higher")
        is_capped = is_at(summaries, cap).sum() >= max(TWICE, len(summaries) / 2)
        passed = old[old.prompt > OVER * cap]
        passed_often = len(passed) >= USED_TO_PASS * len(old)
        # Summaries at this size are no news if they were already the rule.
        capped_before = is_at(old.summarised, cap).sum()
        is_news = passed.began.nunique() >= max(TWICE, 2 * capped_before)
        if is_capped and passed_often and is_news:
            return int(old.prompt.max()), int(cap)
    return None


def _usual_lifetime(rows: pd.DataFrame) -> float | None:
    shares = rows.minutes.value_counts(normalize=True)
    return next(iter(shares.index[shares >= MOSTLY]), None)


class SettingsLog:
    """One agent's chat requests, as far as they show its settings. `account` narrows them."""

    def __init__(self, replay: Replay, account: Account) -> None:
        rows = replay.rows
        self.replay = replay
        self.in_view = rows.seq.isin(account.requests.seq)
        chats = rows[["time", "version", "session", "subagent", "prompt", "began"]].assign(
            # The size of the prompt that a summary has just replaced, or 0
            summarised=(rows.prompt - rows.growth).where(rows.after_summary & rows.follows, 0),
            minutes=(rows.lifetime / MINUTE).where(replay.may_choose_lifetime),
        )
        chats = chats[self.in_view & rows.is_chat].sort_values("time", kind="stable")
        self.main = chats[~chats.subagent]
        self.by_lifetime = {
            "main_lifetime": self.main.dropna(subset="minutes"),
            "subagent_lifetime": chats[chats.subagent].dropna(subset="minutes"),
        }

    def turns(self) -> Iterator[Seen | None]:
        """Where the log turns to its latest threshold, and to each lifetime."""
        for cap in self.main.summarised[self.main.summarised > 0].tail(1):
            yield _threshold_seen(self.main, cap)
        for rows in self.by_lifetime.values():
            for minutes in rows.minutes.unique():
                yield _lifetime_seen(rows, minutes)

    def _differences(self, start: datetime) -> Iterator[Change]:
        """What differs between the two sides of `start`, with no saving yet."""
        source = self.replay.source
        if sizes := _new_threshold(self.main, start):
            largest, cap = sizes
            if seen := _threshold_seen(self.main, cap):
                sides = conversations_around(self.main, start)
                yield Change("threshold", source, largest, cap, [], seen, sides)
        for name, rows in self.by_lifetime.items():
            was, now = map(_usual_lifetime, split_at(rows, start))
            if was is None or now is None or was == now:
                continue
            if seen := _lifetime_seen(rows, now):
                yield Change(name, source, was, now, [], seen, conversations_around(rows, start))

    def changes(self, start: datetime) -> Iterator[Change]:
        """Those that may be of that day. Each saving comes on top of those before it."""
        replay = self.replay
        is_since = (self.in_view & (replay.rows.time >= start)).to_numpy(bool)
        old_way = {}
        so_far = np.zeros(1)
        for change in self._differences(start):
            if not change.seen.may_be_on(start):
                continue
            old_way[GOES_BACK[change.name]] = change.before
            policy = policy_of(old_way)
            variants = [replay, *replay.variants(policy)]
            # What the old way would have cost more is what the new way has saved.
            saved = np.array([-each.saved(policy)[is_since].sum() for each in variants])
            savings = list(saved - so_far) if replay.priced.any() else [math.nan]
            yield change._replace(savings=savings)
            so_far = saved


def shown_since(replay: Replay, remedy: str, value: float) -> datetime | None:
    """The time after the last request that went against this threshold or lifetime, if one did."""
    rows = replay.rows
    policy = policy_of({remedy: value})
    wanted = policy.lifetime(rows.subagent)
    has_other_lifetime = (wanted > 0) & (rows.lifetime != wanted) & replay.may_choose_lifetime
    is_too_large = ~rows.subagent & (rows.prompt > OVER * policy.summary_at)
    against = rows.time[rows.is_chat & rows.counted & (has_other_lifetime | is_too_large)]
    if against.empty:
        return None
    last: pd.Timestamp = against.max()
    return (last + pd.Timedelta(seconds=1)).to_pydatetime()
