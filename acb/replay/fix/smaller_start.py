"""A start that has shrunk: find the step down, and price the chats since with the old start."""

from collections.abc import Iterator
from datetime import datetime

import pandas as pd

from acb.account import Account
from acb.replay.fix.changes import MOSTLY, TWICE, Change, Seen, as_one, carrying_cost, split_at
from acb.replay.runs import Replay

ALIKE = ["project", "model"]  # each has a start of its own
NEAREST = 10  # chats on each side
LEAST_STEP = 500  # tokens. A first message can differ by as much


class StartLog:
    """The first prompts of one agent's main chats. `account` narrows them."""

    def __init__(self, replay: Replay, account: Account) -> None:
        rows = replay.rows
        self.source = replay.source
        self.least = max(account.settings.min_conversations, TWICE)
        self.rows = rows[rows.seq.isin(account.requests.seq) & rows.is_chat & ~rows.subagent]
        firsts = self.rows[self.rows["first"]].dropna(subset="time").sort_values("time")
        self.groups = [chats for _, chats in firsts.groupby(ALIKE, dropna=False)]

    def turns(self) -> Iterator[Seen | None]:
        for chats in self.groups:
            smallest_before = chats.prompt.rolling(NEAREST, self.least).min().shift()
            for time in chats.time[chats.prompt <= smallest_before - LEAST_STEP]:
                if self._steps_down(*_nearest(chats, time)):
                    yield Seen.between(*_nearest(chats, time))

    def _steps_down(self, old: pd.DataFrame, new: pd.DataFrame) -> bool:
        """Whether there is a gap between the two sides, wider than the scatter within either."""
        if min(len(old), len(new)) < self.least:
            return False
        gap = old.prompt.min() - new.prompt.quantile(MOSTLY, interpolation="higher")
        is_first_smaller = new.prompt.iloc[0] <= old.prompt.min() - LEAST_STEP
        return bool(is_first_smaller and gap >= max(LEAST_STEP, _scatter(old), _scatter(new)))

    def changes(self, start: datetime) -> Iterator[Change]:
        found = []
        for chats in self.groups:
            old, new = _nearest(chats, start)
            if self._steps_down(old, new) and Seen.between(old, new).may_be_on(start):
                found.append(self._change(old, new, since=chats[chats.time >= start]))
        yield from as_one(found)

    def _change(self, old: pd.DataFrame, new: pd.DataFrame, since: pd.DataFrame) -> Change:
        before, after = old.prompt.median(), new.prompt.median()
        rows = self.rows[self.rows.conversation.isin(since.conversation)]
        # Where a request read only part of the start, the log does not say which part.
        read = (rows.cached / rows.prefix).clip(upper=1)
        savings = [
            carrying_cost(rows, before - after, share) for share in (read, read > 0, read == 1)
        ]
        sides = len(old), len(since)
        return Change("start", self.source, before, after, savings, Seen.between(old, new), sides)


def _nearest(chats: pd.DataFrame, start: datetime) -> tuple[pd.DataFrame, pd.DataFrame]:
    old, new = split_at(chats, start)
    return old.tail(NEAREST), new.head(NEAREST)


def _scatter(chats: pd.DataFrame) -> float:
    return float(chats.prompt.quantile(0.75) - chats.prompt.quantile(0.25))
