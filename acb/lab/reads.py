"""How much of a reusable prompt the cache really gives back, learned from the account's other conversations."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from acb.lab.requests import ALL, Flags, Floats, Ints, Requests, Rows, codes

GAP_BANDS = (60, 300, 600, 1800, 3600)  # seconds
# A loss within both of these is rounding or a changed tail, and does not grow with the window.
SMALL_LOSS, SMALL_SHARE = 2500, 0.1
DOUBT = 5  # a narrow group's rate is mixed with the wider group's, as if that had this many requests


class State(IntEnum):
    """What a perfect cache would hold for a request. The prefix is warm while any conversation keeps using it."""

    KEPT = 0
    REWRITTEN = 1
    EXPIRED_PREFIX_WARM = 2
    EXPIRED = 3
    NEW_PREFIX_WARM = 4
    NEW = 5


# What it would read of each part, by state. This stands where there is nothing to learn from.
PERFECT_PREFIX = (1, 1, 1, 0, 1, 0)
PERFECT_HISTORY = (1, 0, 0, 0, 0, 0)
PERFECT_TAIL = (0, 0, 0, 0, 0, 0)


class Rates(NamedTuple):
    """Each request reads these shares of its `prefix` and `history`, less `tail` tokens, and no more than `most`."""

    prefix: Floats
    history: Floats
    tail: Floats
    most: Floats


def reusable(requests: Requests, at: Rows, tokens: Floats) -> tuple[Floats, Floats]:
    """Of that many tokens, those of the prefix and those of the history that a cache can hold."""
    whole = requests.storable(at, tokens)
    prefix = np.minimum(requests.storable_prefix[at], whole)
    return prefix, whole - prefix


def states(requests: Requests, lifetime: Floats, restarted: Flags | bool) -> Ints:
    """`restarted` rows are the first after a summary or a hand-off."""
    is_as_logged = (lifetime == requests.lifetime)[requests.previous]
    held_for = np.where(is_as_logged, requests.held_for, lifetime[requests.previous])
    lasts = (requests.gap <= held_for) & requests.follows & ~requests.switched
    cold = ~lasts & (requests.prefix_gap > lifetime[requests.last_sharer])
    state = np.where(requests.rewritten, State.REWRITTEN, State.KEPT)
    state = np.where(lasts, state, np.where(cold, State.EXPIRED, State.EXPIRED_PREFIX_WARM))
    is_new = restarted | requests.switched | ~requests.follows
    return np.where(is_new, np.where(cold, State.NEW, State.NEW_PREFIX_WARM), state)


def read(requests: Requests, at: Rows, rates: Rates, sizes: Floats, tokens: Floats) -> Floats:
    """What prompts of these `sizes` read in place of the rows `at`, when they could reuse that many `tokens`."""
    prefix, history = reusable(requests, at, tokens)
    expected = prefix * rates.prefix[at] + history * rates.history[at] - rates.tail[at]
    return np.minimum(np.maximum(expected, 0), np.minimum(sizes, rates.most[at]))


def _sums(groups: Ints, table: Floats) -> Floats:
    """Each row of `table` replaced by its group's total."""
    return np.column_stack([np.bincount(groups, column) for column in table.T]).astype(float)[groups]


class ReadRates:
    """The shares of its prefix and of its history that a request reads in each state, less a few tokens at the tail.

    Similar requests of one conversation form a cell. Its rates come from the other conversations.
    """

    def __init__(self, requests: Requests, teaches: Flags) -> None:
        kind = codes(requests.is_chat, requests.is_summarising, requests.route)
        step = codes(
            kind, requests.opens_turn, requests.follows, requests.switched, requests.growth < 0, requests.after_event
        )
        pause = codes(step, np.searchsorted(GAP_BANDS, requests.gap))
        self.cell = codes(pause, requests.conversation)
        example = np.empty(self.cell.max() + 1, np.int64)
        example[self.cell] = np.arange(len(self.cell))
        conversation = requests.conversation[example]
        self._levels = [(level[example], codes(level[example], conversation)) for level in (kind, step, pause)]
        self.state = states(requests, requests.lifetime, requests.after_summary)  # as logged
        self._slot = self.cell * len(State) + self.state

        tokens = np.where(requests.after_summary, requests.prompt, requests.sent_before(requests.prompt))
        prefix, history = reusable(requests, ALL, tokens)
        kept = (self.state == State.KEPT) & teaches
        lost = prefix + history - requests.cached  # below 0 where the provider also cached the reply
        tail = lost * (kept & (np.abs(lost) <= SMALL_LOSS) & (lost <= SMALL_SHARE * tokens))
        read_prefix = np.minimum(requests.cached + tail, prefix)
        read_history = np.minimum(requests.cached + tail - read_prefix, history)
        self._prefix = self._learn(read_prefix * teaches, prefix * teaches, PERFECT_PREFIX)
        self._history = self._learn(read_history * teaches, history * teaches, PERFECT_HISTORY)
        self._tail = self._learn(tail, kept * 1.0, PERFECT_TAIL)

    def _by_cell(self, values: Floats) -> Floats:
        cells = len(self._levels[0][0])
        return np.bincount(self._slot, values, cells * len(State)).reshape(cells, len(State)).astype(float)

    def _learn(self, did: Floats, could: Floats, perfect: tuple[int, ...]) -> Floats:
        counted = self._by_cell(np.sign(could)).sum(axis=0)
        did, could = self._by_cell(did), self._by_cell(could)
        doubt = DOUBT * np.maximum(could.sum(axis=0), 1) / np.maximum(counted, 1)
        rate = np.array(perfect, float)
        for group, own in self._levels:
            others_read, others_could = (_sums(group, table) - _sums(own, table) for table in (did, could))
            rate = (others_read + doubt * rate) / (others_could + doubt)
        return rate.ravel()

    def rates(self, state: Ints) -> Rates:
        slot = self.cell * len(State) + state
        return Rates(self._prefix[slot], self._history[slot], self._tail[slot], np.full(len(slot), np.inf))
