"""Send one agent's requests through the cache again, under a policy."""

from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from acb.account import Account
from acb.agents import agent_of
from acb.diagnosis.arrays import ALL, Flags, Floats, Ints, codes, examples, groups, or_zero, total
from acb.diagnosis.frame import diagnosed_arrays
from acb.diagnosis.prices import PRICES, input_cost, miss_price, prices
from acb.providers import HOUR, MINUTE
from acb.replay.reads import ReadRates, State, reusable, states
from acb.replay.remedies import Policy
from acb.replay.requests import Requests, Rows, can_replay
from acb.replay.summary_sizes import DOUBT, learn_summaries
from acb.replay.windows import ROOM, Conversations, Restart, Windows

ROUND_SIZES = tuple(
    1000 * size
    for size in (10, 15, 20, 30, 45, 60, 80, 100, 125, 150, 200, 250, 300, 400, 500, 700)
)
ANY_MODEL_HOLDS = (
    110_000  # tokens, with room for a reply. A larger window is advised only if the log shows one
)
TIERS = (
    32_000,
    128_000,
    200_000,
    256_000,
    272_000,
    512_000,
)  # prompt sizes past which some models cost more
MONTH = 30 * 24 * HOUR


class Run(NamedTuple):
    """One entry per request. A call that a replay adds is counted with the request that it
    serves."""

    windows: Floats  # the prompt's own size, or 0 for a side call
    prompt_tokens: Floats
    cached_tokens: Floats
    cost: Floats  # 0 where there is no price
    summarising_calls: Floats
    restarts: tuple[Restart, ...] = ()


class Cache:
    """The cache under one choice of lifetimes and repairs. It does not depend on sizes, so many
    runs share it."""

    def __init__(
        self, replay: "Replay", lifetime: Floats, miss: Floats, learned: Floats, faulty: Flags
    ) -> None:
        """The `faulty` requests read no more than they really did."""
        self.replay, self.requests, self.miss_price, self.learned = (
            replay,
            replay.requests,
            miss,
            learned,
        )
        self.going_on, self.restarted = states(self.requests, lifetime)
        self.has_faults, self.most = faulty.any(), np.where(faulty, self.requests.cached, np.inf)
        self.as_logged = self._send(ALL, self.requests.prompt, self.requests.after_summary)

    def send(self, sizes: Floats, restarted: Flags) -> tuple[Floats, Floats]:
        """The cached tokens and the cost of the logged requests, at these sizes. Most are the same
        as logged."""
        requests, (cached, cost) = self.requests, map(np.copy, self.as_logged)
        resized = sizes != requests.prompt
        at = np.flatnonzero(
            resized | resized[requests.previous] | (restarted != requests.after_summary)
        )
        cached[at], cost[at] = self._send(at, sizes, restarted[at])
        return cached, cost

    def _send(self, at: Rows, sizes: Floats, restarted: Flags) -> tuple[Floats, Floats]:
        state = np.where(restarted, self.restarted[at], self.going_on[at])
        cached = self.read(
            at,
            state,
            np.where(restarted, sizes[at], self.requests.sent_before(at, sizes)),
            sizes[at],
        )
        return cached, self.costs(at, sizes[at], cached, self.requests.output[at])

    def read(self, at: Rows, state: Any, tokens: Floats, sizes: Floats) -> Any:
        """What prompts of these `sizes` read in place of the rows `at`, when they could reuse that
        many `tokens`."""
        rates, (prefix, history) = self.replay.rates, reusable(self.requests, at, tokens)
        slots = rates.slots(at, state)
        shares = self.learned.take(slots, axis=1)
        if self.has_faults:
            # Where the policy changes a request's state, nobody saw whether a fault would have
            # struck it.
            shares = np.where(
                state == rates.state[at], shares, self.replay.learned.take(slots, axis=1)
            )
        expected = prefix * shares[0] + history * shares[1] - shares[2]
        return np.minimum(np.maximum(expected, 0), np.minimum(sizes, self.most[at]))

    def costs(self, at: Rows, sizes: Floats, cached: Floats, output: Floats) -> Floats:
        """What such requests cost at the prices of the rows `at`. A prompt that changes its tier is
        repriced."""
        requests = self.requests
        paid = self.miss_price[at], requests.price_cached[at], requests.price_output[at]
        costs: Floats = (
            input_cost(sizes, cached, *paid[:2]) + output * paid[2] + requests.price_per_request[at]
        )
        (period, by_tier, first_tier), logged = self.replay.tiers, requests.prompt[at]
        moved = np.flatnonzero((np.maximum(sizes, logged) > first_tier[at]) & (sizes != logged))
        now, was = (
            by_tier[:, period[at][moved], np.searchsorted(TIERS, size[moved])]
            for size in (sizes, logged)
        )
        rise = (np.divide(now, was, out=np.ones_like(now), where=was > 0) - 1) * [
            each[moved] for each in paid
        ]
        costs[moved] += input_cost(sizes[moved], cached[moved], *rise[:2]) + output[moved] * rise[2]
        return costs


class Replay:
    """All that is estimated once about one agent's requests. `run` then tries a policy."""

    def __init__(self, places: Ints, account: Account) -> None:
        self.requests: Requests = Requests(places, account)
        requests, self.account, self.source = self.requests, account, str(self.requests.source[0])
        self.agent, self.rates = agent_of(self.source), ReadRates(requests)
        self.summaries = learn_summaries(requests, self.agent, account.settings)
        self.chats = Conversations(requests, self.summaries)
        self.priced: Flags = ~np.isnan(requests.cost)
        requests.add(
            **{name: or_zero(getattr(requests, name)) * self.priced for name in PRICES}
        )  # 0 if unknown
        self._caches: dict[tuple[Any, ...], Cache] = {}

        # The faults that the user can mend
        self.unstable: Flags = requests.own_doing & (requests.cause == "prefix_changed")
        self.uncached: Flags = requests.own_doing & (requests.cause == "caching_off")
        self.learned = self.rates.learn(np.ones_like(self.priced))
        faults = self.unstable | self.uncached
        self.faultless = self.rates.learn(~faults) if faults.any() else self.learned
        self.may_choose_lifetime: Flags = (requests.longer_lifetime > 0) & (
            requests.is_claude | (not self.agent.lifetime_for_claude_only)
        )
        self.largest_window = max(ANY_MODEL_HOLDS, requests.prompt.max())

        self.measured = self._as_logged(requests.cached, or_zero(requests.cost))
        # What each request reads is foreseen from the other conversations.
        miss = miss_price(requests, requests.pays_to_write, requests.long_share)
        foreseen = Cache(self, requests.lifetime, miss, self.learned, np.zeros_like(faults))
        self.backtest = self._as_logged(*foreseen.as_logged)
        # The same, with the faults that the user can mend placed where they were measured
        self.with_faults = self._as_logged(*self.cache(Policy()).as_logged)
        self.baseline = self.run(
            Policy()
        )  # what a policy is compared with. It adds the summarising calls not logged

    def total(self, amounts: Floats) -> float:
        """Over the requests that the account is narrowed to."""
        return float(amounts.sum(where=self.requests.counted))

    @cached_property
    def _extremes(self) -> list["Replay"]:
        """This replay with small summaries and no reading again, and with large ones and much of
        it."""
        others = [copy(self), copy(self)]
        for other, factors in zip(others, ((1 / DOUBT, 0), (DOUBT, DOUBT)), strict=True):
            other.summaries = self.summaries.scaled(*factors)
            other.chats = Conversations(self.requests, other.summaries)
            other.baseline = other.run(Policy())
        return others

    def variants(self, policy: Policy) -> list["Replay"]:
        """Under the extreme assumptions, if they matter to this policy."""
        return self._extremes if policy.moves_restarts else []

    def saved(self, policy: Policy) -> Floats:
        """What each request saves."""
        return self.baseline.cost - self.run(policy).cost

    def run(self, policy: Policy) -> Run:
        requests, cache = self.requests, self.cache(policy)
        windows = Windows(self.chats, policy, self.prunable if policy.prune_ui else None)
        cached, cost = cache.send(windows.sizes, windows.restarted())
        sizes, summarising = windows.sizes.copy(), requests.is_summarising.astype(float)
        run = Run(
            sizes * requests.is_chat, sizes, cached, cost, summarising, tuple(windows.restarts)
        )
        dropped = windows.dropped_calls()
        for amounts in sizes, cached, cost, summarising:
            amounts[dropped] = 0
        if calls := windows.added_calls():
            self._add_calls(run, calls, cache)
        return run

    def _as_logged(self, cached: Floats, cost: Floats) -> Run:
        logged = self.requests
        return Run(
            logged.prompt * logged.is_chat,
            logged.prompt,
            cached,
            cost,
            logged.is_summarising.astype(float),
        )

    def _add_calls(self, run: Run, calls: list[Restart], cache: Cache) -> None:
        requests, summaries = self.requests, self.summaries
        at, window, is_handoff, before_pause = map(np.array, zip(*calls, strict=True))
        resends = is_handoff | summaries.call_is_cached
        sizes = np.where(
            resends,
            window,
            np.round((window - requests.prefix[at]).clip(min=0) * summaries.call_share),
        )
        # A call that sends the conversation reads what the next request would have, unless it beats
        # the pause.
        late = cache.read(at, cache.going_on[at], window, window)
        cached = np.where(
            before_pause, cache.read(requests.previous[at], State.KEPT, window, window), late
        )
        output = np.where(is_handoff, summaries.handoff_tokens, summaries.call_output)
        np.add.at(run.prompt_tokens, at, sizes)
        np.add.at(run.cached_tokens, at, cached * resends)
        np.add.at(run.cost, at, cache.costs(at, sizes, cached * resends, output))
        np.add.at(run.summarising_calls, at, ~is_handoff)

    @cached_property
    def tiers(self) -> tuple[Ints, Floats, Floats]:
        """A number for each request's model and month; the input, read and output prices of those
        by tier; and for each request, the size past which its price rises."""
        period, sizes = (
            codes(self.requests.cache, self.requests.seconds // MONTH),
            np.array([0, *TIERS]) + 1,
        )
        probes = self.requests[examples(period).repeat(len(sizes))].add(
            prompt_tokens=np.tile(sizes, period.max() + 1)
        )
        table = prices(probes, self.account)
        by_tier = or_zero(
            [
                table[f"price_{part}"].reshape(-1, len(sizes))
                for part in ("input", "cached", "output")
            ]
        )
        return (
            period,
            by_tier,
            np.where(np.diff(by_tier[0]) != 0, TIERS, np.inf).min(axis=1)[period],
        )

    def cache(self, policy: Policy) -> Cache:
        choice = (
            policy.main_lifetime,
            policy.subagent_lifetime,
            policy.stable_prefix,
            policy.caching_on,
        )
        if choice not in self._caches:
            requests, (lifetime, long_share) = self.requests, self._lifetimes(policy)
            faulty = (self.unstable & (not policy.stable_prefix)) | (
                self.uncached & (not policy.caching_on)
            )
            writes = requests.pays_to_write | np.isin(
                requests.cache, requests.cache[self.uncached & ~faulty]
            )
            miss = miss_price(requests, writes, long_share)
            self._caches[choice] = Cache(self, lifetime, miss, self.faultless, faulty)
        return self._caches[choice]

    def _lifetimes(self, policy: Policy) -> tuple[Floats, Floats]:
        """How long what each request stores lasts, and the share of its writes at the long-lived
        price."""
        requests, lifetime, long = self.requests, self.requests.lifetime, self.requests.long_share
        for whose, minutes in (
            (~requests.subagent, policy.main_lifetime),
            (requests.subagent, policy.subagent_lifetime),
        ):
            if minutes:
                offered = self.offers(
                    minutes
                )  # where no model offers it, it is tried on all of them
                changed = whose & offered if offered.any() else whose
                lifetime = np.where(changed, MINUTE * minutes, lifetime)
                long = np.where(changed, MINUTE * minutes > requests.usual_lifetime, long)
        return lifetime, long

    # What the remedies can try on these requests

    @cached_property
    def prunable(self) -> Floats:
        """The tokens that pruning would take from what each request adds."""
        requests, whole = self.requests, self.account.whole()
        if not whole.tool_calls.pruned_tokens.count():
            return np.zeros(len(requests.seq))
        calls, keys = whole.tool_calls.dropna(subset="pruned_tokens"), ["conversation_id", "step"]
        saved = (
            calls.assign(saved=calls.result_tokens - calls.pruned_tokens).groupby(keys).saved.sum()
        )
        saved_here = (
            whole.requests[keys]
            .take(requests.place)
            .join(saved, on=keys)
            .saved.to_numpy(float, na_value=0)
        )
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
        """Round sizes, from where a summary has room up to the largest window that the
        conversations would reach."""
        requests = self.requests
        if not (chat := requests.is_chat & requests.counted).any():
            return []
        least = np.median(requests.prefix[chat]) + ROOM * self.summaries.summary_tokens
        largest = (
            requests.prompt - total(requests.growth * requests.after_summary, requests.conversation)
        )[chat].max()
        return [size for size in ROUND_SIZES if least < size <= largest]

    @property
    def sizes_that_fit(self) -> list[int]:
        """Those that the model is known to hold, the largest first."""
        return [size for size in reversed(self.sizes) if size <= self.largest_window]


def replays(account: Account) -> list[Replay]:
    """One for each agent with requests to replay. A narrowed account is replayed whole, and
    totalled in part."""
    usable = diagnosed_arrays(account.whole())[can_replay(account.whole().requests).to_numpy(bool)]
    agents = (usable.place[at] for at in groups(usable.source))
    return [
        Replay(places, account)
        for places in agents
        if np.isin(places, diagnosed_arrays(account).place).any()
    ]
