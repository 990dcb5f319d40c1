"""How much of a reusable prompt the cache really gives back.

That is learned from the account's other conversations, so that a backtest foresees each one.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from acb.replay.requests import ALL, Flags, Floats, Ints, Places, Requests
from acb.settings import Settings

GAP_BANDS = (60, 300, 600, 1800, 3600)  # seconds
# A loss within both of these is rounding or a changed tail, and does not grow with the window.
SMALL_LOSS = 2500  # tokens
SMALL_SHARE = 0.1
# A narrow group's rate is mixed with the wider group's, as if that had this many requests.
DOUBT = 5
# What requests must have in common to be alike, from the widest group to the narrowest.
SAME_KIND = ["is_chat", "is_summarising", "cache"]
SAME_STEP = [*SAME_KIND, "opens_turn", "follows", "switched", "shrinks", "named_event"]
SAME_PAUSE = [*SAME_STEP, "gap_band"]


class State(IntEnum):
    """What a perfect cache holds for a request. A prefix is warm while any chat keeps using it."""

    KEPT = 0
    REWRITTEN = 1
    EXPIRED_PREFIX_WARM = 2
    EXPIRED = 3
    NEW_PREFIX_WARM = 4
    NEW = 5


# Learning starts from what a perfect cache would read in each state.
READS_PREFIX = [State.KEPT, State.REWRITTEN, State.EXPIRED_PREFIX_WARM, State.NEW_PREFIX_WARM]
READS_HISTORY = [State.KEPT]


class Rates(NamedTuple):
    """What a request reads. Each table has a row for each state, and a column for each cell."""

    prefix: Floats  # the share of its fixed prefix
    history: Floats  # the share of the rest
    tail: Floats  # less so many tokens


def states(requests: Requests, lifetime: Floats) -> tuple[Ints, Ints]:
    """Each request's state if its chat goes on, and if it comes after a summary or a hand-off."""
    is_as_logged = (lifetime == requests.lifetime)[requests.previous]
    held_for = np.where(is_as_logged, requests.held_for, lifetime[requests.previous])
    same_cache = requests.follows & ~requests.switched
    lasts = same_cache & (requests.gap <= held_for)
    prefix_is_cold = ~lasts & (requests.prefix_gap > lifetime[requests.last_sharer])
    new = np.where(prefix_is_cold, State.NEW, State.NEW_PREFIX_WARM)
    expired = np.where(prefix_is_cold, State.EXPIRED, State.EXPIRED_PREFIX_WARM)
    kept = np.where(requests.rewritten, State.REWRITTEN, State.KEPT)
    going_on = np.select([lasts, same_cache], [kept, expired], new)
    return going_on, new


class Reads:
    """What these requests could reuse, and the rates at which they do.

    Alike requests of one conversation form a cell. Its rates come from the other conversations.
    """

    def __init__(self, rows: pd.DataFrame, requests: Requests, settings: Settings) -> None:
        self.requests = requests
        self.settings = settings
        going_on, restarted = states(requests, requests.lifetime)
        self.state = np.where(requests.after_summary, restarted, going_on)  # as logged

        rows = rows.assign(shrinks=rows.growth < 0, gap_band=np.searchsorted(GAP_BANDS, rows.gap))
        cell = rows.groupby([*SAME_PAUSE, "conversation"], sort=False).ngroup()
        self.cell: Ints = cell.to_numpy(np.int64)
        cells = rows.loc[~cell.duplicated(), [*SAME_PAUSE, "conversation"]]
        # For each cell, from the widest to the narrowest: its group, and its conversation's part.
        self._groups = [
            (
                cells.groupby(alike).ngroup().to_numpy(np.int64),
                cells.groupby([*alike, "conversation"]).ngroup().to_numpy(np.int64),
            )
            for alike in (SAME_KIND, SAME_STEP, SAME_PAUSE)
        ]

    def _storable(self, at: Places, tokens: Floats) -> Floats:
        """A cache holds whole blocks, and nothing under the model's minimum."""
        block = self.settings.block_tokens
        return np.where(tokens >= self.requests.minimum[at], np.floor(tokens / block) * block, 0)

    def sent_before(self, at: Places, sizes: Floats) -> Floats:
        """How much of these prompts the request before had sent. With none, all may be cached."""
        before = self.requests.previous[at]
        reply = self.requests.output[before] if self.settings.cache_replies else 0
        return np.minimum(sizes[at], sizes[before] + reply)

    def reusable(self, at: Places, tokens: Floats, prefix: Floats) -> tuple[Floats, Floats]:
        """Of that many tokens, those of the prefix and of the history that a cache can hold."""
        whole = self._storable(at, tokens)
        prefix = np.minimum(self._storable(at, prefix[at]), whole)
        return prefix, whole - prefix

    def learn(self, teaches: Flags) -> Rates:
        """The rates that these requests show."""
        requests = self.requests
        sent_before = self.sent_before(ALL, requests.prompt)
        tokens = np.where(requests.after_summary, requests.prompt, sent_before)
        prefix, history = self.reusable(ALL, tokens, requests.prefix)

        lost = prefix + history - requests.cached  # below 0 where the reply was cached too
        is_small = (np.abs(lost) <= SMALL_LOSS) & (lost <= SMALL_SHARE * tokens)
        is_kept = (self.state == State.KEPT) & teaches
        tail = np.where(is_kept & is_small, lost, 0)
        read_prefix = np.minimum(requests.cached + tail, prefix)
        read_history = np.minimum(requests.cached + tail - read_prefix, history)
        return Rates(
            prefix=self._rates(read_prefix * teaches, prefix * teaches, READS_PREFIX),
            history=self._rates(read_history * teaches, history * teaches, READS_HISTORY),
            tail=self._rates(tail, is_kept, []),
        )

    def _rates(self, did: Floats, could: Floats | Flags, perfect: list[State]) -> Floats:
        """`did` over `could` in each state and cell, leaving out the cell's own conversation."""
        cells = self.cell.max() + 1
        table = np.empty((len(State), cells))
        for state in State:
            own = self.state == state
            read = np.bincount(self.cell[own], did[own], cells)
            chances = np.bincount(self.cell[own], could[own], cells)
            usual_chances = max(chances.sum(), 1) / max((could[own] > 0).sum(), 1)
            doubt = DOUBT * usual_chances
            rate = np.full(cells, float(state in perfect))
            for group, conversation in self._groups:
                others_read = _sum_of(read, group) - _sum_of(read, conversation)
                others_chances = _sum_of(chances, group) - _sum_of(chances, conversation)
                rate = (others_read + doubt * rate) / (others_chances + doubt)
            table[state] = rate
        return table


def _sum_of(values: NDArray[Any], group: Ints) -> NDArray[Any]:
    """For each cell, the sum of its group."""
    return np.bincount(group, values)[group]
