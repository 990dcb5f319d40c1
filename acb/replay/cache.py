"""What requests of given sizes read from the cache, and what they then cost."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from acb.diagnosis.prices import input_cost
from acb.replay.reads import Rates, Reads, State, states
from acb.replay.requests import ALL, Flags, Floats, Ints, Places, Requests
from acb.replay.tiers import Tiers


@dataclass(frozen=True, eq=False)
class Cache:
    """The cache under one choice of lifetimes and repairs. Runs of any sizes can share it."""

    requests: Requests
    reads: Reads
    tiers: Tiers
    prefix: Floats  # the tokens that each prompt starts with
    lifetime: Floats  # seconds, of what each request stores
    miss_price: Floats
    rates: Rates
    faulty: Flags  # these read no more than they really did
    rates_with_faults: Rates

    @cached_property
    def _states(self) -> tuple[Ints, Ints]:
        return states(self.requests, self.lifetime)

    @property
    def going_on(self) -> Ints:
        """Each request's state, unless it comes after a summary or a hand-off."""
        return self._states[0]

    @cached_property
    def as_logged(self) -> tuple[Floats, Floats]:
        """The cached tokens and the cost of each request, at its logged size."""
        return self._send(ALL, self.requests.prompt, self.requests.after_summary)

    def send(self, sizes: Floats, restarted: Flags) -> tuple[Floats, Floats]:
        """The same at these sizes. Only the requests that differ from the log are worked out."""
        requests = self.requests
        resized = sizes != requests.prompt
        differs = resized | resized[requests.previous] | (restarted != requests.after_summary)
        at = np.flatnonzero(differs)
        cached, cost = (amounts.copy() for amounts in self.as_logged)
        cached[at], cost[at] = self._send(at, sizes, restarted[at])
        return cached, cost

    def _send(self, at: Places, sizes: Floats, restarted: Flags) -> tuple[Floats, Floats]:
        going_on, new = self._states
        state = np.where(restarted, new[at], going_on[at])
        reusable = np.where(restarted, sizes[at], self.reads.sent_before(at, sizes))
        cached = self.read(at, state, reusable, sizes[at])
        return cached, self.costs(at, sizes[at], cached, self.requests.output[at])

    def read(self, at: Places, state: Ints | State, reusable: Floats, sizes: Floats) -> Floats:
        """What prompts of these sizes read in place of the rows `at`."""
        prefix, history = self.reads.reusable(at, reusable, self.prefix)
        slot = state, self.reads.cell[at]

        def expected(rates: Rates) -> Floats:
            read: Floats = prefix * rates.prefix[slot] + history * rates.history[slot]
            tail: Floats = rates.tail[slot]
            return read - tail

        cached = expected(self.rates)
        if self.faulty.any():
            # Where a policy changes a request's state, nobody saw whether a fault would strike it.
            is_as_logged = state == self.reads.state[at]
            cached = np.where(is_as_logged, cached, expected(self.rates_with_faults))
            cached = np.where(self.faulty[at], cached.clip(max=self.requests.cached[at]), cached)
        return cached.clip(0, sizes)

    def costs(self, at: Places, sizes: Floats, cached: Floats, output: Floats) -> Floats:
        """What such requests cost at the prices of the rows `at`, or those of their new tier."""
        requests = self.requests
        miss = self.miss_price[at].copy()
        read = requests.price_cached[at].copy()
        write_out = requests.price_output[at].copy()
        logged = requests.prompt[at]
        moved = (sizes != logged) & (np.maximum(sizes, logged) > self.tiers.first_edge[at])
        if moved.any():
            rows = np.arange(len(requests.seq))[at][moved]
            rises = self.tiers.rises(rows, logged[moved], sizes[moved])
            for price, rise in zip((miss, read, write_out), rises, strict=True):
                price[moved] *= 1 + rise
        sent: Floats = input_cost(sizes, cached, miss, read)
        return sent + output * write_out + requests.price_per_request[at]
