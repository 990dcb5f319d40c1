"""How much of a reusable prompt the cache really gives back, learned from the account's other
conversations."""

from enum import IntEnum
from typing import Any

import numpy as np

from acb.diagnosis.arrays import ALL, Flags, Floats, Ints, codes, examples, total
from acb.replay.requests import Requests, Rows

GAP_BANDS = (60, 300, 600, 1800, 3600)  # seconds
# A loss within both of these is rounding or a changed tail, and does not grow with the window.
SMALL_LOSS, SMALL_SHARE = 2500, 0.1
DOUBT = (
    5  # a narrow group's rate is mixed with the wider group's, as if that had this many requests
)


class State(IntEnum):
    """What a perfect cache would hold for a request. The prefix is warm while any conversation
    keeps using it."""

    KEPT = 0
    REWRITTEN = 1
    EXPIRED_PREFIX_WARM = 2
    EXPIRED = 3
    NEW_PREFIX_WARM = 4
    NEW = 5


# What it would read of the prefix and of the history, and lose at the tail, by state. Learning
# starts from these.
PERFECT = (1, 1, 1, 0, 1, 0), (1, 0, 0, 0, 0, 0), (0, 0, 0, 0, 0, 0)


def reusable(requests: Requests, at: Rows, tokens: Floats) -> tuple[Floats, Floats]:
    """Of that many tokens, those of the prefix and those of the history that a cache can hold."""
    whole = requests.storable(at, tokens)
    prefix = np.minimum(requests.storable_prefix[at], whole)
    return prefix, whole - prefix


def states(requests: Requests, lifetime: Floats) -> tuple[Ints, Ints]:
    """Each request's state as the conversation goes on, and if it is the first after a summary or a
    hand-off."""
    is_as_logged = (lifetime == requests.lifetime)[requests.previous]
    held_for = np.where(is_as_logged, requests.held_for, lifetime[requests.previous])
    lasts = (requests.gap <= held_for) & requests.follows & ~requests.switched
    cold = ~lasts & (requests.prefix_gap > lifetime[requests.last_sharer])
    state = np.where(requests.rewritten, State.REWRITTEN, State.KEPT)
    state = np.where(lasts, state, np.where(cold, State.EXPIRED, State.EXPIRED_PREFIX_WARM))
    new = np.where(cold, State.NEW, State.NEW_PREFIX_WARM)
    return np.where(requests.switched | ~requests.follows, new, state), new


class ReadRates:
    """The shares of its prefix and of its history that a request reads in each state, less a few
    tokens at the tail.

    Similar requests of one conversation form a cell. Its rates come from the other conversations.
    """

    def __init__(self, requests: Requests) -> None:
        kind = codes(requests.is_chat, requests.is_summarising, requests.cache)
        step = codes(
            kind,
            requests.opens_turn,
            requests.follows,
            requests.switched,
            requests.growth < 0,
            requests.named_event,
        )
        pause = codes(step, np.searchsorted(GAP_BANDS, requests.gap))
        self.requests, self.cell = requests, codes(pause, requests.conversation)
        example = examples(self.cell)
        conversation = requests.conversation[example]
        self._levels = [
            (level[example], codes(level[example], conversation)) for level in (kind, step, pause)
        ]
        going_on, restarted = states(requests, requests.lifetime)
        self.state = np.where(requests.after_summary, restarted, going_on)  # as logged

    def slots(self, at: Rows, state: Any) -> Any:
        """Where `learn` puts the rates of these requests in that state."""
        return state * len(self._levels[0][0]) + self.cell[at]

    def learn(self, teaches: Flags) -> Floats:
        """From these requests: the shares of the prefix, those of the history, and the tails."""
        requests = self.requests
        tokens = np.where(
            requests.after_summary, requests.prompt, requests.sent_before(ALL, requests.prompt)
        )
        prefix, history = reusable(requests, ALL, tokens)
        kept = (self.state == State.KEPT) & teaches
        lost = (
            prefix + history - requests.cached
        )  # below 0 where the provider also cached the reply
        tail = lost * (kept & (np.abs(lost) <= SMALL_LOSS) & (lost <= SMALL_SHARE * tokens))
        read_prefix = np.minimum(requests.cached + tail, prefix)
        read_history = np.minimum(requests.cached + tail - read_prefix, history)
        did, could = (
            (read_prefix * teaches, read_history * teaches, tail),
            (prefix * teaches, history * teaches, kept),
        )
        return np.array(list(map(self._rates, did, could, PERFECT)))

    def _rates(self, did: Floats, could: Floats | Flags, perfect: tuple[int, ...]) -> Floats:
        slots, size = self.slots(ALL, self.state), len(State) * len(self._levels[0][0])
        by_state = (
            np.bincount(slots, values, size).reshape(len(State), -1)
            for values in (did, could, could > 0)
        )
        found = []
        for read, chances, requests, rate in zip(*by_state, perfect, strict=True):
            doubt = DOUBT * max(chances.sum(), 1) / max(requests.sum(), 1)
            for group, own in self._levels:
                others_read, others_could = (
                    total(sums, group) - total(sums, own) for sums in (read, chances)
                )
                rate = (others_read + doubt * rate) / (others_could + doubt)
            found.append(rate)
        return np.concatenate(found)
