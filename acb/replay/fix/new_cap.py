"""A new cap on tool results: find it, and price the cut results as if they had come whole."""

from collections.abc import Iterator
from datetime import datetime

import pandas as pd

from acb.account import Account
from acb.agents.record import Cut
from acb.replay.capped import FETCHED, MOST_FETCHED
from acb.replay.fix.changes import (
    CHANCE,
    OVER,
    TWICE,
    Change,
    Seen,
    as_one,
    carrying_cost,
    chance_so_early,
    conversations_around,
    is_at,
    split_at,
    turning_point,
)
from acb.replay.runs import Replay

LEAST_CAP = 500  # tokens
USED_TO_PASS = 0.01  # the least share of results that were over the cap before it was set
SHOWS_AS_CUT = 0.5  # of that share


class CapLog:
    """One agent's tool results, under each of its settings for a cap. `account` narrows them."""

    def __init__(self, replay: Replay, account: Account) -> None:
        self.parts = [_Results(replay, account, cut) for cut in replay.agent.cuts]

    def turns(self) -> Iterator[Seen | None]:
        for part in self.parts:
            yield from part.turns()

    def changes(self, start: datetime) -> Iterator[Change]:
        yield from as_one([change for part in self.parts for change in part.changes(start)])


class _Results:
    """Those of the tools that one setting caps."""

    def __init__(self, replay: Replay, account: Account, cut: Cut) -> None:
        rows = replay.rows
        self.source, self.cut = replay.source, cut
        self.rows = rows[rows.seq.isin(account.requests.seq) & rows.is_chat]
        results = replay.results[replay.results.tool.map(cut.is_for).astype(bool)]
        results = results.join(self.rows[["time", "version", "session"]], on="row", how="inner")
        # A log can hold the whole of a result that the prompt got only part of.
        results["sent"] = results.stored.clip(upper=results.tokens)
        self.results = results.dropna(subset="time").sort_values("time", kind="stable")

    def turns(self) -> Iterator[Seen | None]:
        """After each result that is well over all the later ones."""
        sizes = self.results.sent
        largest_later = sizes[::-1].cummax()[::-1].shift(-1)
        for cap in largest_later[sizes > OVER * largest_later]:
            seen = turning_point(self._signs(cap))
            if seen and self._is_new(cap, seen.start):
                yield seen

    def _marked(self, cap: float) -> pd.DataFrame:
        """Whether each result `passed` the cap, and whether it has the size of one that was cut."""
        sizes = self.results.sent
        looks_cut = is_at(sizes, min(self.cut.leaves(cap), cap))
        # What the agent's own cap cut to a preview was cut all along, so the new cap saves none.
        if (preview := self.cut.leaves(self.cut.usual)) < cap:
            looks_cut |= is_at(sizes, preview)
        return self.results.assign(passed=sizes > OVER * cap, looks_cut=looks_cut)

    def _signs(self, cap: float) -> pd.DataFrame:
        results = self._marked(cap)
        # A cap is read when a session starts, so one with a result over it had none.
        had_no_cap = results.session.isin(results.session[results.passed])
        signs = results[results.passed | (results.looks_cut & ~had_no_cap)]
        return signs.assign(old=signs.passed)

    def _is_new(self, cap: float, start: datetime) -> bool:
        """Work with smaller results is no cap: cut ones must have taken the large ones' place."""
        old, new = split_at(self._marked(cap), start)
        is_own_cap = LEAST_CAP <= cap < self.cut.usual / OVER
        is_seen_again = new.session[new.looks_cut].nunique() >= TWICE
        if not (is_own_cap and is_seen_again and old.passed.mean() >= USED_TO_PASS):
            return False
        passed_before, passed_since = (side.groupby("session").passed.any() for side in (old, new))
        rise = new.looks_cut.mean() - old.looks_cut.mean()
        is_beyond_chance = chance_so_early(passed_before, passed_since) <= CHANCE
        return bool(is_beyond_chance and rise >= SHOWS_AS_CUT * old.passed.mean())

    def changes(self, start: datetime) -> Iterator[Change]:
        cap = self.results.sent[self.results.time >= start].max()
        if not self._is_new(cap, start):
            return
        seen = turning_point(self._signs(cap))
        if seen and seen.may_be_on(start):
            old, new = split_at(self._marked(cap), start)
            savings = [self._saving(old, new, fetched) for fetched in (FETCHED, 0, MOST_FETCHED)]
            sides = conversations_around(self.results, start)
            yield Change("cap", self.source, old.sent.max(), cap, savings, seen, sides)

    def _saving(self, old: pd.DataFrame, new: pd.DataFrame, fetched: float) -> float:
        """Each cut result would have been as large as those that used to pass.

        The share that was `fetched` whole after all saved nothing, and took one more request.
        """
        rows = self.rows
        whole = old.tokens[old.passed].mean()
        left = new.tokens[new.looks_cut].mean()
        # Some results always had that size.
        truly_cut = 1 - old.looks_cut.mean() / new.looks_cut.mean()
        cuts = truly_cut * new.groupby("row").looks_cut.sum().reindex(rows.index, fill_value=0)
        added = cuts * ((1 - fetched) * whole - left)
        held = added.groupby(rows.began).cumsum() - added
        read = (rows.cached / (rows.prompt - rows.growth)).clip(upper=1)
        fetches = carrying_cost(rows, fetched * cuts * rows.prompt, read=1)
        return carrying_cost(rows, added, read=0) + carrying_cost(rows, held, read) - fetches
