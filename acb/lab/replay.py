"""Send one agent's requests through a model of the cache again, under a policy."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct

from acb.account import Account
from acb.diagnosis.frame import diagnosed
from acb.lab.agents import agent_of
from acb.lab.habits import habits_of
from acb.lab.losses import Losses, Rates
from acb.lab.policy import Policy
from acb.lab.script import Flags, Floats, Ints, Script, can_replay, numbers
from acb.lab.sender import Sender
from acb.lab.tariff import Tariff
from acb.lab.windows import Course, Restart, Windows
from acb.providers import MINUTE


class Run(Struct, frozen=True):
    """One entry per request of the script. A call that a replay adds is counted with the request that it serves."""

    windows: Floats  # the prompt's own size, or 0 for a side call
    prompt_tokens: Floats
    cached_tokens: Floats
    cost: Floats  # 0 where there is no price
    summarising_calls: Floats
    restarts: tuple[Restart, ...] = ()


class Replay:
    """All that is estimated once about one agent's requests. `run` then tries a policy."""

    def __init__(self, source: str, positions: Ints, account: Account) -> None:
        self.source, self.account, self.settings = source, account, account.settings
        self.script = script = Script(positions, account)
        self.agent = agent_of(source)
        self.habits = habits_of(script, self.agent, self.settings)
        self.course = Course(script, self.habits, self.settings.handoff_tokens)
        self.tariff = Tariff(script, account)
        self.losses = Losses(script, teaches=np.ones(len(positions), bool))
        self._senders: dict[tuple[Any, ...], Sender] = {}

        # The faults that the user can mend
        mendable = script.rows.cause[script.rows.own_doing].reindex(script.rows.index)
        self.unstable, self.uncached = (mendable.isin([name]).to_numpy() for name in ("prefix_changed", "caching_off"))
        self.may_choose_lifetime: Flags = (script.longer_lifetime > 0) & (script.is_claude | self.agent.any_lifetime)

    @cached_property
    def measured(self) -> Run:
        return self._as_logged(self.script.cached, numbers(self.script.rows.cost))

    @cached_property
    def backtest(self) -> Run:
        """The requests as logged. No conversation's measured cached counts enter its own figures."""
        script = self.script
        price = self.tariff.prices(script.pays_to_write, script.long_share)
        sender = Sender(self.tariff, price, script.lifetime, self.losses.rates)
        return self._as_logged(*sender.send(script.prompt, script.after_summary))

    @cached_property
    def with_faults(self) -> Run:
        """The backtest, with the faults that the user can mend placed where they were measured."""
        return self._as_logged(*self.sender(Policy()).send(self.script.prompt, self.script.after_summary))

    @cached_property
    def baseline(self) -> Run:
        """What a policy is compared with: `with_faults`, plus the summarising calls that the log lacks."""
        return self.run(Policy())

    def run(self, policy: Policy) -> Run:
        script, sender = self.script, self.sender(policy)
        windows = Windows(self.course, policy, self.prunable if policy.prune_ui else None)
        cached, cost = sender.send(windows.sizes, windows.restarted())
        sizes, summarising = windows.sizes.copy(), script.is_summarising.astype(float)
        run = Run(sizes * script.is_chat, sizes, cached, cost, summarising, tuple(windows.restarts))
        dropped = windows.dropped_calls()
        for amounts in sizes, cached, cost, summarising:
            amounts[dropped] = 0
        if calls := windows.added_calls():
            self._add_calls(run, calls, sender)
        return run

    def _as_logged(self, cached: Floats, cost: Floats) -> Run:
        script = self.script
        return Run(script.prompt * script.is_chat, script.prompt, cached, cost, script.is_summarising.astype(float))

    def _add_calls(self, run: Run, calls: list[Restart], sender: Sender) -> None:
        habits = self.habits
        at, window, is_handoff, before_pause = map(np.array, zip(*calls, strict=True))
        resends = is_handoff | habits.call_is_cached
        sizes = np.where(resends, window, np.round((window - self.script.prefix[at]).clip(min=0) * habits.call_share))
        # A call that sends the conversation reads what the next request would have, unless it beats the pause.
        cached = sender.read(at, sender.going_on, window, window)
        if before_pause.any():
            at_once = sender.read(self.script.previous[at], sender.at_once, window, window)
            cached = np.where(before_pause, at_once, cached)
        output = np.where(is_handoff, self.settings.handoff_tokens, habits.call_output)
        np.add.at(run.prompt_tokens, at, sizes)
        np.add.at(run.cached_tokens, at, cached * resends)
        np.add.at(run.cost, at, self.tariff.costs(at, sender.price, sizes, cached * resends, output))
        np.add.at(run.summarising_calls, at, ~is_handoff)

    @cached_property
    def prunable(self) -> Floats:
        """The tokens that pruning would take from what each request adds."""
        script, whole = self.script, self.account.whole()
        if not whole.tool_calls.pruned_tokens.count():
            return np.zeros(len(script.seq))
        calls, keys = whole.tool_calls.dropna(subset="pruned_tokens"), ["conversation_id", "step"]
        saved = calls.assign(saved=calls.result_tokens - calls.pruned_tokens).groupby(keys).saved.sum()
        saved_here = numbers(whole.requests[keys].take(script.position).join(saved, on=keys).saved)
        return np.where(script.is_chat & ~script.after_summary, np.minimum(saved_here, script.growth).clip(min=0), 0)

    def offers(self, minutes: float) -> Flags:
        """The requests for which the user can choose this lifetime."""
        is_one: Flags = (self.script.usual_lifetime == MINUTE * minutes) | (
            self.script.longer_lifetime == MINUTE * minutes
        )
        return is_one & self.may_choose_lifetime

    def sender(self, policy: Policy) -> Sender:
        main = policy.main_lifetime_minutes or policy.lifetime_minutes
        subagents = policy.subagent_lifetime_minutes or policy.lifetime_minutes
        choice = main, subagents, policy.stable_prefix, policy.caching_on
        if choice not in self._senders:
            script, (lifetime, long) = self.script, self._lifetimes(main, subagents)
            faulty = (self.unstable & (not policy.stable_prefix)) | (self.uncached & (not policy.caching_on))
            now_writes = np.isin(script.route, script.route[self.uncached & ~faulty])
            price = self.tariff.prices(script.pays_to_write | now_writes, long)
            self._senders[choice] = Sender(self.tariff, price, lifetime, partial(self._rates, faulty))
        return self._senders[choice]

    def _lifetimes(self, main: float | None, subagents: float | None) -> tuple[Floats, Floats]:
        """How long what each request stores lasts, and the share of its writes at the long-lived price."""
        script, lifetime, long = self.script, self.script.lifetime, self.script.long_share
        for whose, minutes in (~script.subagent, main), (script.subagent, subagents):
            if minutes:
                offered = self.offers(minutes)  # where no model offers it, it is tried on all of them
                changed = whose & offered if offered.any() else whose
                lifetime = np.where(changed, MINUTE * minutes, lifetime)
                long = np.where(changed, MINUTE * minutes > script.usual_lifetime, long)
        return lifetime, long

    @cached_property
    def _faultless(self) -> Losses:
        return Losses(self.script, teaches=~(self.unstable | self.uncached))

    def _rates(self, faulty: Flags, state: Ints) -> Rates:
        """The `faulty` requests read no more than they really did, and the others are spared those faults."""
        if not (self.unstable.any() or self.uncached.any()):
            return self.losses.rates(state)
        rates = self._faultless.rates(state)
        if faulty.any():
            # Where the policy changes a request's state, nobody saw whether a fault would have struck it.
            rates = Rates(*np.where(state == self.losses.state, rates, self.losses.rates(state)))
        return rates._replace(most=np.where(faulty, self.script.cached, np.inf))


def replays(account: Account) -> list[Replay]:
    """One for each agent with requests to replay. A narrowed account is replayed whole, and totalled in part."""
    rows = diagnosed(account.whole())
    source, names = pd.factorize(rows["source"])
    usable = can_replay(rows).to_numpy(bool)
    wanted = np.unique(source[usable & rows.index.isin(account.requests.index)])
    return [Replay(names[number], np.flatnonzero(usable & (source == number)), account) for number in wanted]
