"""Send one agent's requests through the cache again, under a policy."""

from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from acb.account import Account
from acb.agents import agent_of
from acb.diagnosis.frame import diagnosed
from acb.diagnosis.prices import COLUMNS, input_cost, miss_price, prices
from acb.lab.reads import Rates, ReadRates, State, read, states
from acb.lab.remedies import Policy
from acb.lab.requests import ALL, Flags, Floats, Ints, Requests, Rows, can_replay, codes, numbers
from acb.lab.summaries import DOUBT, Summaries, learn_summaries
from acb.lab.windows import ROOM, Conversations, Restart, Windows
from acb.providers import HOUR, MINUTE

ROUND_SIZES = tuple(1000 * size for size in (10, 15, 20, 30, 45, 60, 80, 100, 125, 150, 200, 250, 300, 400, 500, 700))
ANY_MODEL_HOLDS = 110_000  # tokens, with room for a reply. A larger window is advised only if the log shows one
TIERS = (32_000, 128_000, 200_000, 256_000, 272_000, 512_000)  # prompt sizes past which some models cost more
MONTH = 30 * 24 * HOUR


class Run(NamedTuple):
    """One entry per request. A call that a replay adds is counted with the request that it serves."""

    windows: Floats  # the prompt's own size, or 0 for a side call
    prompt_tokens: Floats
    cached_tokens: Floats
    cost: Floats  # 0 where there is no price
    summarising_calls: Floats
    restarts: tuple[Restart, ...] = ()


class Price(NamedTuple):
    """The diagnosis's prices of each request, as arrays. They are 0 where none is known."""

    input: Floats
    cached: Floats
    cache_write: Floats
    cache_write_1h: Floats
    output: Floats
    per_request: Floats


class Cache(NamedTuple):
    """The cache under one choice of lifetimes and repairs. It does not depend on sizes, so many runs share it."""

    miss_price: Floats
    going_on: Rates
    restarted: Rates  # for the first request after a summary or a hand-off
    at_once: Rates  # for a call made right after the request before, ahead of a pause


class Replay:
    """All that is estimated once about one agent's requests. `run` then tries a policy."""

    def __init__(self, source: str, positions: Ints, account: Account) -> None:
        self.source, self.agent, self.account = source, agent_of(source), account
        requests = Requests(positions, account)
        self.requests: Requests = requests
        self.summaries = learn_summaries(requests, self.agent, account.settings)
        self.chats = Conversations(requests, self.summaries)
        self.rates = ReadRates(requests, teaches=np.ones(len(positions), bool))
        self.priced: Flags = requests.rows.cost.notna().to_numpy()
        self.price = Price(*(numbers(requests.rows[f"price_{part}"]) * self.priced for part in COLUMNS))
        self._caches: dict[tuple[Any, ...], Cache] = {}

        # The faults that the user can mend
        mendable = requests.rows.cause.where(requests.rows.own_doing)
        self.unstable: Flags = mendable.isin(["prefix_changed"]).to_numpy()
        self.uncached: Flags = mendable.isin(["caching_off"]).to_numpy()
        self.may_choose_lifetime: Flags = (requests.longer_lifetime > 0) & (
            requests.is_claude | (not self.agent.lifetime_for_claude_only)
        )
        self.largest_window = max(ANY_MODEL_HOLDS, requests.prompt.max())

    def total(self, amounts: Floats) -> float:
        """Over the requests that the account is narrowed to."""
        return float(amounts.sum(where=self.requests.counted))

    @cached_property
    def measured(self) -> Run:
        return self._as_logged(self.requests.cached, numbers(self.requests.rows.cost))

    @cached_property
    def backtest(self) -> Run:
        """The requests as logged. What each one reads is foreseen from the other conversations."""
        requests = self.requests
        miss = miss_price(self.price, requests.pays_to_write, requests.long_share)
        cache = Cache(miss, *map(self.rates.rates, self._states(requests.lifetime)))
        return self._as_logged(*self.send(cache, requests.prompt, requests.after_summary))

    @cached_property
    def with_faults(self) -> Run:
        """The backtest, with the faults that the user can mend placed where they were measured."""
        return self._as_logged(*self.send(self.cache(Policy()), self.requests.prompt, self.requests.after_summary))

    @cached_property
    def baseline(self) -> Run:
        """What a policy is compared with: `with_faults`, plus the summarising calls that the log lacks."""
        return self.run(Policy())

    @cached_property
    def _extremes(self) -> list["Replay"]:
        """This replay with small summaries and no reading again, and with large ones and much of it."""
        return [self._assuming(self.summaries.scaled(*factors)) for factors in ((1 / DOUBT, 0), (DOUBT, DOUBT))]

    def _assuming(self, summaries: Summaries) -> "Replay":
        other = copy(self)
        other.summaries, other.chats = summaries, Conversations(self.requests, summaries)
        other.baseline = other.run(Policy())
        return other

    def savings(self, policy: Policy) -> list[Floats]:
        """What each request saves: under our assumptions, and then under the extreme ones, if they matter."""
        variants = [self, *(self._extremes if policy.moves_restarts else ())]
        return [replay.baseline.cost - replay.run(policy).cost for replay in variants]

    def run(self, policy: Policy) -> Run:
        requests, cache = self.requests, self.cache(policy)
        windows = Windows(self.chats, policy, self.prunable if policy.prune_ui else None)
        cached, cost = self.send(cache, windows.sizes, windows.restarted())
        sizes, summarising = windows.sizes.copy(), requests.is_summarising.astype(float)
        run = Run(sizes * requests.is_chat, sizes, cached, cost, summarising, tuple(windows.restarts))
        dropped = windows.dropped_calls()
        for amounts in sizes, cached, cost, summarising:
            amounts[dropped] = 0
        if calls := windows.added_calls():
            self._add_calls(run, calls, cache)
        return run

    def send(self, cache: Cache, sizes: Floats, restarted: Flags) -> tuple[Floats, Floats]:
        """The cached tokens and the cost of the logged requests, at these sizes."""
        requests, at = self.requests, np.flatnonzero(restarted)
        cached = read(requests, ALL, cache.going_on, sizes, requests.sent_before(sizes))
        cached[at] = read(requests, at, cache.restarted, sizes[at], sizes[at])
        return cached, self.costs(cache, ALL, sizes, cached, requests.output)

    def _as_logged(self, cached: Floats, cost: Floats) -> Run:
        logged = self.requests
        return Run(logged.prompt * logged.is_chat, logged.prompt, cached, cost, logged.is_summarising.astype(float))

    def _add_calls(self, run: Run, calls: list[Restart], cache: Cache) -> None:
        requests, summaries = self.requests, self.summaries
        at, window, is_handoff, before_pause = map(np.array, zip(*calls, strict=True))
        resends = is_handoff | summaries.call_is_cached
        sizes = np.where(resends, window, np.round((window - requests.prefix[at]).clip(min=0) * summaries.call_share))
        # A call that sends the conversation reads what the next request would have, unless it beats the pause.
        late = read(requests, at, cache.going_on, window, window)
        cached = np.where(before_pause, read(requests, requests.previous[at], cache.at_once, window, window), late)
        output = np.where(is_handoff, summaries.handoff_tokens, summaries.call_output)
        np.add.at(run.prompt_tokens, at, sizes)
        np.add.at(run.cached_tokens, at, cached * resends)
        np.add.at(run.cost, at, self.costs(cache, at, sizes, cached * resends, output))
        np.add.at(run.summarising_calls, at, ~is_handoff)

    def costs(self, cache: Cache, at: Rows, sizes: Floats, cached: Floats, output: Floats) -> Floats:
        """What such requests cost at the prices of the rows `at`. A prompt that changes its tier is repriced."""
        paid = cache.miss_price[at], self.price.cached[at], self.price.output[at]
        costs: Floats = input_cost(sizes, cached, *paid[:2]) + output * paid[2] + self.price.per_request[at]
        (period, by_tier, first_tier), logged = self._tiers, self.requests.prompt[at]
        moved = np.flatnonzero((np.maximum(sizes, logged) > first_tier[at]) & (sizes != logged))
        now, was = (by_tier[period[at][moved], np.searchsorted(TIERS, size[moved])] for size in (sizes, logged))
        rise = (np.divide(now, was, out=np.ones_like(now), where=was > 0).T - 1) * [price[moved] for price in paid]
        costs[moved] += input_cost(sizes[moved], cached[moved], *rise[:2]) + output[moved] * rise[2]
        return costs

    @cached_property
    def _tiers(self) -> tuple[Ints, Floats, Floats]:
        """A number for each request's model and month; for those, the input, read and output prices by tier; and for
        each request, the size past which its price rises."""
        period, sizes = codes(self.requests.route, self.requests.seconds // MONTH), np.array([0, *TIERS]) + 1
        examples = self.requests.position[np.unique(period, return_index=True)[1]]
        probes = self.account.whole().requests.take(examples.repeat(len(sizes))).reset_index(drop=True)
        table = prices(probes.assign(prompt_tokens=np.tile(sizes, len(examples)), recorded_cost=np.nan), self.account)
        by_tier = table[["input", "cached", "output"]].fillna(0).to_numpy(float).reshape(len(examples), len(sizes), -1)
        return period, by_tier, np.where(np.diff(by_tier[:, :, 0]) != 0, TIERS, np.inf).min(axis=1)[period]

    def cache(self, policy: Policy) -> Cache:
        choice = policy.main_lifetime, policy.subagent_lifetime, policy.stable_prefix, policy.caching_on
        if choice not in self._caches:
            requests, (lifetime, long_share) = self.requests, self._lifetimes(policy)
            faulty = (self.unstable & (not policy.stable_prefix)) | (self.uncached & (not policy.caching_on))
            writes = requests.pays_to_write | np.isin(requests.route, requests.route[self.uncached & ~faulty])
            rates = (self._rates(faulty, state) for state in self._states(lifetime))
            self._caches[choice] = Cache(miss_price(self.price, writes, long_share), *rates)
        return self._caches[choice]

    def _states(self, lifetime: Floats) -> list[Ints]:
        """In the order of Cache's rates."""
        at_once = np.full(len(lifetime), State.KEPT)
        return [*(states(self.requests, lifetime, restarted) for restarted in (False, True)), at_once]

    def _lifetimes(self, policy: Policy) -> tuple[Floats, Floats]:
        """How long what each request stores lasts, and the share of its writes at the long-lived price."""
        requests, lifetime, long = self.requests, self.requests.lifetime, self.requests.long_share
        for whose, minutes in (~requests.subagent, policy.main_lifetime), (requests.subagent, policy.subagent_lifetime):
            if minutes:
                offered = self.offers(minutes)  # where no model offers it, it is tried on all of them
                changed = whose & offered if offered.any() else whose
                lifetime = np.where(changed, MINUTE * minutes, lifetime)
                long = np.where(changed, MINUTE * minutes > requests.usual_lifetime, long)
        return lifetime, long

    @cached_property
    def _faultless(self) -> ReadRates:
        return ReadRates(self.requests, teaches=~(self.unstable | self.uncached))

    def _rates(self, faulty: Flags, state: Ints) -> Rates:
        """The `faulty` requests read no more than they really did, and the others are spared those faults."""
        if not (self.unstable.any() or self.uncached.any()):
            return self.rates.rates(state)
        rates = self._faultless.rates(state)
        if faulty.any():
            # Where the policy changes a request's state, nobody saw whether a fault would have struck it.
            rates = Rates(*np.where(state == self.rates.state, rates, self.rates.rates(state)))
        return rates._replace(most=np.where(faulty, self.requests.cached, np.inf))

    # What the remedies can try on these requests

    @cached_property
    def prunable(self) -> Floats:
        """The tokens that pruning would take from what each request adds."""
        requests, whole = self.requests, self.account.whole()
        if not whole.tool_calls.pruned_tokens.count():
            return np.zeros(len(requests.seq))
        calls, keys = whole.tool_calls.dropna(subset="pruned_tokens"), ["conversation_id", "step"]
        saved = calls.assign(saved=calls.result_tokens - calls.pruned_tokens).groupby(keys).saved.sum()
        saved_here = numbers(whole.requests[keys].take(requests.position).join(saved, on=keys).saved)
        adds = requests.is_chat & ~requests.after_summary
        return np.where(adds, np.minimum(saved_here, requests.growth).clip(min=0), 0)

    def on_if_any(self, amounts: Floats | Flags) -> list[bool]:
        return [True] if amounts[self.requests.counted].any() else []

    def offers(self, minutes: float) -> Flags:
        """The requests for which the user can choose this lifetime."""
        usual, longer = self.requests.usual_lifetime, self.requests.longer_lifetime
        is_one: Flags = (usual == MINUTE * minutes) | (longer == MINUTE * minutes)
        return is_one & self.may_choose_lifetime

    def other_lifetimes(self, whose: Flags | bool) -> list[int]:
        """In minutes, those on offer to these requests that they do not all use."""
        requests = self.requests
        may_choose = requests.counted & whose & requests.pays_to_write & self.may_choose_lifetime
        longer = requests.longer_lifetime[may_choose & (requests.long_share < 1)]
        shorter = requests.usual_lifetime[may_choose & (requests.long_share > 0)]
        return [round(seconds / MINUTE) for seconds in np.unique(np.append(longer, shorter))]

    @cached_property
    def sizes(self) -> list[int]:
        """Round sizes, from where a summary has room up to the largest window that the conversations would reach."""
        requests = self.requests
        if not (chat := requests.is_chat & requests.counted).any():
            return []
        least = np.median(requests.prefix[chat]) + ROOM * self.summaries.summary_tokens
        summarised = np.bincount(requests.conversation, -requests.growth * requests.after_summary)
        largest = (requests.prompt + summarised[requests.conversation])[chat].max()
        return [size for size in ROUND_SIZES if least < size <= largest]

    @property
    def sizes_that_fit(self) -> list[int]:
        """Those that the model is known to hold, the largest first."""
        return [size for size in reversed(self.sizes) if size <= self.largest_window]


def replays(account: Account) -> list[Replay]:
    """One for each agent with requests to replay. A narrowed account is replayed whole, and totalled in part."""
    rows = diagnosed(account.whole())
    source, names = pd.factorize(rows["source"])
    usable = can_replay(rows).to_numpy(bool)
    wanted = np.unique(source[usable & rows.index.isin(account.requests.index)])
    return [Replay(names[number], np.flatnonzero(usable & (source == number)), account) for number in wanted]
