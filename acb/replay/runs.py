"""Send one agent's requests through the cache again, under a policy."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from acb.account import Account
from acb.agents import agent_of
from acb.diagnosis.frame import diagnosed
from acb.diagnosis.prices import miss_price
from acb.providers import MINUTE
from acb.replay.cache import Cache
from acb.replay.capped import (
    FETCH_OUTPUT,
    FETCHED,
    MOST_FETCHED,
    by_request,
    cut_results,
    tool_results,
)
from acb.replay.conversations import Conversations
from acb.replay.policy import Policy
from acb.replay.reads import Rates, Reads, State
from acb.replay.requests import ALL, Flags, Floats, Ints, Requests
from acb.replay.rows import can_replay, replay_rows
from acb.replay.summary_sizes import DOUBT, learn_summaries
from acb.replay.tiers import Tiers
from acb.replay.unused import Unused
from acb.replay.windows import ROOM, Restart, Windows

THOUSANDS = (10, 15, 20, 30, 45, 60, 80, 100, 125, 150, 200, 250, 300, 400, 500, 700)
ROUND_SIZES = [1000 * size for size in THOUSANDS]
# A larger window is advised only if the log shows one.
ANY_MODEL_HOLDS = 110_000  # tokens, with room for a reply

FIRST_MESSAGE = 500  # tokens. A chat that missed no more than this read all the rest of its start


class Run(NamedTuple):
    """One entry per request. A call that a replay adds counts with the request that it serves."""

    windows: Floats  # the prompt's own size, or 0 for a side call
    prompt_tokens: Floats
    cached_tokens: Floats
    cost: Floats  # 0 where there is no price
    summarising_calls: Floats
    restarts: tuple[Restart, ...] = ()


class Replay:
    """All that is estimated once about one agent's requests. `run` then tries a policy.

    Four runs are made at once. `measured` is the log itself. `backtest` foresees each request's
    reads from the other conversations. `with_faults` also places the faults that the user can mend
    where they were measured. `baseline` adds the summarising calls that the log lacks, and is what
    a policy is compared with.
    """

    def __init__(self, diagnosis: pd.DataFrame, account: Account) -> None:
        self.account = account
        self.rows = rows = replay_rows(diagnosis, account)
        self.requests = requests = Requests.of(rows)
        self.source: str = rows["source"].iloc[0]
        self.agent = agent_of(self.source)
        self.summaries = learn_summaries(rows, self.agent, account.settings)
        self.chats = Conversations(rows, requests, self.summaries)
        self.fetched = FETCHED
        self.unused: Unused = Unused(rows, account, self.agent)
        self.tiers = Tiers(rows, account)
        self.largest_window = max(ANY_MODEL_HOLDS, requests.prompt.max())
        self.priced: Flags = rows.priced.to_numpy()
        may_choose = rows.is_claude | (not self.agent.lifetime_for_claude_only)
        self.may_choose_lifetime: Flags = (may_choose & (rows.longer_lifetime > 0)).to_numpy()

        # The faults that the user can mend
        self.unstable: Flags = rows.unstable.to_numpy()
        self.uncached: Flags = (rows.own_doing & (rows.cause == "caching_off")).to_numpy()
        faults = self.unstable | self.uncached
        self.reads = Reads(rows, requests, account.settings)
        self._rates = self.reads.learn(np.ones_like(faults))
        self._faultless_rates = self.reads.learn(~faults) if faults.any() else self._rates
        self._caches: dict[tuple[Any, ...], Cache] = {}

        foreseen = self._cache(Policy(), rows.pays_to_write, self._rates, np.zeros_like(faults))
        self.measured = self._as_logged(requests.cached, rows.cost.fillna(0).to_numpy())
        self.backtest = self._as_logged(*foreseen.as_logged)
        self.with_faults = self._as_logged(*self.cache(Policy()).as_logged)
        self.baseline = self.run(Policy())

    def run(self, policy: Policy) -> Run:
        requests = self.requests
        cache = self.cache(policy)
        trimmed = self.trimmed(policy)
        if trimmed.any():
            cache = replace(cache, prefix=requests.prefix - trimmed)
        pruned = self.prunable if policy.prune_ui else np.zeros_like(trimmed)
        if policy.caps_results:
            capped = by_request(self.cut_by(policy.cap_results), self.rows)
            pruned = pruned + capped.saved(self.fetched)
        windows = Windows(self.chats, policy, trimmed, pruned)
        cached, cost = cache.send(windows.sizes, windows.restarted())
        if trimmed.any():
            at, read = self._partly_read_starts(policy, trimmed)
            sizes = windows.sizes[at]
            cached[at] = (self.cache(policy).as_logged[0][at] - read).clip(0, sizes)
            cost[at] = cache.costs(at, sizes, cached[at], requests.output[at])
        run = Run(
            windows=windows.sizes * requests.is_chat,
            prompt_tokens=windows.sizes.copy(),
            cached_tokens=cached,
            cost=cost,
            summarising_calls=requests.is_summarising.astype(float),
            restarts=tuple(windows.restarts),
        )
        dropped = windows.dropped_calls()
        for amounts in run.prompt_tokens, run.cached_tokens, run.cost, run.summarising_calls:
            amounts[dropped] = 0
        if calls := windows.added_calls():
            self._add_calls(run, calls, cache)
        if policy.caps_results:
            self._add_fetches(run, self.fetched * capped.results, cache)
        return run

    def trimmed(self, policy: Policy) -> Floats:
        """The tokens that the policy takes from the start of each prompt."""
        unused = self.unused.tokens if policy.drop_unused else 0
        return self.requests.prefix.clip(max=policy.trim_start + unused)

    def _partly_read_starts(self, policy: Policy, trimmed: Floats) -> tuple[Ints, Floats]:
        """The first requests that read only part of their start, and how much of it is `trimmed`.

        Tools come first in a prompt. Memory files and lists come last, where each chat writes them.
        """
        logged = self.requests
        front = np.minimum(self.unused.tool_tokens if policy.drop_unused else 0, trimmed)
        back = trimmed - front
        read = logged.cached.clip(max=front) + (logged.cached - logged.prefix + back).clip(0, back)
        read = np.where(logged.prefix - logged.cached <= FIRST_MESSAGE, trimmed, read)
        at = np.flatnonzero(~logged.follows & (logged.cached > 0) & (logged.cached < logged.prefix))
        return at, read[at]

    def saved(self, policy: Policy) -> Floats:
        """What each request saves."""
        return self.baseline.cost - self.run(policy).cost

    def total(self, amounts: Floats) -> float:
        """The sum over the requests that the account is narrowed to."""
        return float(amounts.sum(where=self.requests.counted))

    def variants(self, policy: Policy) -> list["Replay"]:
        """This replay under the extreme assumptions, if they matter to this policy."""
        if not policy.moves_restarts and not policy.caps_results:
            return []
        hopeful, sober = map(copy, self._extremes if policy.moves_restarts else [self, self])
        hopeful.fetched = 0
        sober.fetched = MOST_FETCHED
        return [hopeful, sober]

    @cached_property
    def _extremes(self) -> list["Replay"]:
        """With small summaries and no reading again, and with large ones and much of it."""
        return [
            self._assuming(size=1 / DOUBT, rereading=0),
            self._assuming(size=DOUBT, rereading=DOUBT),
        ]

    def _assuming(self, size: float, rereading: float) -> "Replay":
        other = copy(self)
        other.summaries = self.summaries.scaled(size, rereading)
        other.chats = Conversations(self.rows, self.requests, other.summaries)
        other.baseline = other.run(Policy())
        return other

    def _as_logged(self, cached: Floats, cost: Floats) -> Run:
        logged = self.requests
        calls = logged.is_summarising.astype(float)
        return Run(logged.prompt * logged.is_chat, logged.prompt, cached, cost, calls)

    def _add_calls(self, run: Run, calls: list[Restart], cache: Cache) -> None:
        """Charge for writing each summary or hand-off note."""
        requests = self.requests
        summaries = self.summaries
        at, window, is_handoff, before_pause = map(np.array, zip(*calls, strict=True))
        sends_the_chat = is_handoff | summaries.call_is_cached
        history = (window - cache.prefix[at]).clip(min=0)
        sizes = np.where(sends_the_chat, window, np.round(history * summaries.call_share))
        # Such a call reads what the next request would have, unless it comes before the pause.
        read_in_time = cache.read(requests.previous[at], State.KEPT, window, window)
        read_later = cache.read(at, cache.going_on[at], window, window)
        cached = np.where(before_pause, read_in_time, read_later) * sends_the_chat
        output = np.where(is_handoff, summaries.handoff_tokens, summaries.call_output)
        np.add.at(run.prompt_tokens, at, sizes)
        np.add.at(run.cached_tokens, at, cached)
        np.add.at(run.cost, at, cache.costs(at, sizes, cached, output))
        np.add.at(run.summarising_calls, at, ~is_handoff)

    def _add_fetches(self, run: Run, fetches: Floats, cache: Cache) -> None:
        """Charge for so many more requests at each row. What they add is written once anyway."""
        sizes = run.windows
        cached = cache.read(ALL, State.KEPT, sizes, sizes)
        output = np.full_like(sizes, FETCH_OUTPUT)
        run.prompt_tokens[:] += fetches * sizes
        run.cached_tokens[:] += fetches * cached
        run.cost[:] += fetches * cache.costs(ALL, sizes, cached, output)

    def cache(self, policy: Policy) -> Cache:
        """The cache under this policy's lifetimes and repairs."""
        choice = (
            policy.main_lifetime,
            policy.subagent_lifetime,
            policy.stable_prefix,
            policy.caching_on,
        )
        if choice not in self._caches:
            rows = self.rows
            still_unstable = self.unstable & (not policy.stable_prefix)
            still_uncached = self.uncached & (not policy.caching_on)
            turned_on = rows.cache.isin(rows.cache[self.uncached & ~still_uncached])
            writes = rows.pays_to_write | turned_on
            faulty = still_unstable | still_uncached
            self._caches[choice] = self._cache(policy, writes, self._faultless_rates, faulty)
        return self._caches[choice]

    def _cache(self, policy: Policy, writes: pd.Series, rates: Rates, faulty: Flags) -> Cache:
        lifetime, long_share = self._lifetimes(policy)
        return Cache(
            requests=self.requests,
            reads=self.reads,
            tiers=self.tiers,
            prefix=self.requests.prefix,
            lifetime=lifetime,
            miss_price=np.asarray(miss_price(self.rows, writes, long_share)),
            rates=rates,
            faulty=faulty,
            rates_with_faults=self._rates,
        )

    def _lifetimes(self, policy: Policy) -> tuple[Floats, Floats]:
        """How long each request's writes last, and the share of them at the long-lived price."""
        rows = self.rows
        lifetime = rows.lifetime.to_numpy()
        long_share = rows.long_share.to_numpy()
        wanted = [(~rows.subagent, policy.main_lifetime), (rows.subagent, policy.subagent_lifetime)]
        for whose, minutes in wanted:
            if not minutes:
                continue
            offered = self.offers(minutes)
            # Where no model offers it, it is tried on all of them.
            changed = whose & offered if offered.any() else whose
            lifetime = np.where(changed, MINUTE * minutes, lifetime)
            long_share = np.where(changed, MINUTE * minutes > rows.usual_lifetime, long_share)
        return lifetime, long_share

    # What the remedies can try on these requests

    @cached_property
    def prunable(self) -> Floats:
        """The tokens that pruning would take from what each request adds."""
        rows = self.rows
        place = ["conversation_id", "step"]
        dumps = self.account.whole().tool_calls.dropna(subset="pruned_tokens")
        dumps = dumps.assign(saved=dumps.result_tokens - dumps.pruned_tokens)
        saved = rows[place].join(dumps.groupby(place).saved.sum(), on=place).saved
        saved = saved.astype(float).fillna(0).clip(upper=rows.growth).clip(lower=0)
        return np.where(rows.is_chat & ~rows.after_summary, saved, 0)

    @cached_property
    def results(self) -> pd.DataFrame:
        return tool_results(self.rows, self.account)

    def cut_by(self, cap: float) -> pd.DataFrame:
        """The tool results that this cap cuts."""
        return cut_results(self.results, self.agent.cuts, cap)

    def cut_in_view(self, cap: float) -> pd.DataFrame:
        """Those of the requests that the account is narrowed to."""
        cut = self.cut_by(cap)
        return cut[self.requests.counted[cut.row]]

    def is_idle(self, policy: Policy) -> bool:
        """Whether the policy is a cap with nothing to cut, or finds nothing unused to drop."""
        if policy.drop_unused:
            return self.unused.items.empty
        return policy.caps_results and self.cut_by(policy.cap_results).empty

    def on_if_any(self, amounts: Floats | Flags) -> list[bool]:
        return [True] if amounts[self.requests.counted].any() else []

    def offers(self, minutes: float) -> Flags:
        """The requests for which the user can choose this lifetime."""
        on_offer = self.rows[["usual_lifetime", "longer_lifetime"]]
        is_one: Flags = on_offer.eq(MINUTE * minutes).any(axis=1).to_numpy()
        return is_one & self.may_choose_lifetime

    def other_lifetimes(self, whose: Flags | bool) -> list[int]:
        """In minutes, those on offer to these requests that they do not all use."""
        rows = self.rows
        may_choose = rows.counted & rows.pays_to_write & self.may_choose_lifetime & whose
        longer = rows.longer_lifetime[may_choose & (rows.long_share < 1)]
        shorter = rows.usual_lifetime[may_choose & (rows.long_share > 0)]
        return sorted(
            {round(seconds / MINUTE) for seconds in [*longer.unique(), *shorter.unique()]}
        )

    @cached_property
    def sizes(self) -> list[int]:
        """Round sizes, from where a summary has room up to the largest window that would come."""
        rows = self.rows
        is_own = rows.is_chat & rows.counted
        least = rows.prefix[is_own].median() + ROOM * self.summaries.summary_tokens
        dropped = -rows.growth.where(rows.after_summary, 0)
        unsummarised = rows.prompt + dropped.groupby(rows.conversation).transform("sum")
        largest = unsummarised[is_own].max()
        return [size for size in ROUND_SIZES if least < size <= largest]

    @property
    def sizes_that_fit(self) -> list[int]:
        """Those that the model is known to hold, the largest first."""
        return [size for size in reversed(self.sizes) if size <= self.largest_window]


def replays(account: Account) -> list[Replay]:
    """One for each agent with requests to replay.

    A narrowed account is replayed whole, and totalled in part.
    """
    rows = diagnosed(account.whole())
    agents = rows[can_replay(rows)].groupby("source", sort=False)
    return [Replay(own, account) for _, own in agents if own.seq.isin(account.requests.seq).any()]
