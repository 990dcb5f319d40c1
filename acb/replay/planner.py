"""Replay the remedies that each agent offers, and rank those that can be trusted to save."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from acb.account import Account
from acb.agents.record import BY_HAND, InUse
from acb.list_prices import per_dollar
from acb.replay.pace import Frequency, frequency, is_followed
from acb.replay.policy import Policy
from acb.replay.remedies import REMEDIES, Remedy, policy_of
from acb.replay.runs import Replay, Run
from acb.replay.totals import whole_cost
from acb.settings import Settings
from acb.stats.rates import ratio

LEAST_SAVING = 0.01  # of an agent's cost. A backtest can come closer than this by luck


@dataclass(frozen=True, eq=False)
class Step:
    """One value of one remedy, replayed. Money is in the chosen currency."""

    replay: Replay
    action: str  # the remedy's name
    value: Any
    earlier: float  # the saving on the earlier half of the requests
    later: float
    frequency: Frequency
    largest_prompt: float
    objection: str  # why it is not advised, if it is not
    # Whether it is worth taking beside the better steps. If not, it is an alternative to them.
    combined: bool = False

    @property
    def saving(self) -> float:
        return self.earlier + self.later

    @property
    def remedy(self) -> Remedy:
        return REMEDIES[self.action]

    @property
    def policy(self) -> Policy:
        return policy_of({self.action: self.value})

    @cached_property
    def _savings(self) -> list[float]:
        """Under our assumptions, and under the extreme ones."""
        variants = self.replay.variants(self.policy)
        return [self.saving, *(other.total(other.saved(self.policy)) for other in variants)]

    @property
    def low(self) -> float:
        return min(self._savings)

    @property
    def high(self) -> float:
        return max(self._savings)

    @cached_property
    def mend(self) -> str:
        """The diagnosis's most common `mend` among the losses that this step repairs, or ""."""
        rows = self.replay.rows
        is_stabilised = self.replay.unstable & self.policy.stable_prefix
        is_turned_on = self.replay.uncached & self.policy.caching_on
        mends = rows.mend[rows.counted & (is_stabilised | is_turned_on)]
        return str(min(mends.mode(), default=""))

    def covers(self, losses: Any) -> Any:
        """Whether it buys the longer lifetime for a diagnosed request, or for each of several."""
        buys_it = self.policy.lifetime(losses.subagent) == losses.longer
        return buys_it & (losses["source"] == self.replay.source)


class Plan(NamedTuple):
    steps: list[Step]  # largest saving first
    rejected: list[Step]  # the best try of each other group
    combined: dict[Replay, float]  # what each agent's combined steps save
    errors: dict[str, float]  # by source: the backtest's cost over the measured cost, less 1
    bill: float  # what each saving is a share of
    replays: list[Replay]

    @property
    def together(self) -> float:
        return sum(self.combined.values())


def least_by_hand(settings: Settings) -> float:
    """What work by hand must save each time, in the chosen currency."""
    return settings.by_hand_saving_usd * per_dollar(settings.currency, settings)


def latest_request(rows: pd.DataFrame) -> pd.Series:
    """Of the main chats. With none of those, the first row."""
    order = rows.seq.where(rows.is_chat & ~rows.subagent, -1)
    return rows.iloc[order.argmax()]


def _groups() -> list[list[Remedy]]:
    groups = defaultdict(list)
    for remedy in REMEDIES.values():
        groups[remedy.group or remedy.name].append(remedy)
    return list(groups.values())


def _largest_first(steps: list[Step]) -> list[Step]:
    return sorted(steps, key=lambda step: -step.saving)


class Planner:
    """The plan for one agent. Read it from `steps` upwards."""

    def __init__(self, replay: Replay) -> None:
        rows = replay.rows
        middle = rows.seq[rows.counted].median()
        self.replay = replay
        self.is_later = (rows.counted & (rows.seq > middle)).to_numpy(bool)
        self.cost = replay.total(replay.measured.cost)
        self.error = ratio(replay.total(replay.backtest.cost), self.cost) - 1
        self.error_with_faults = ratio(replay.total(replay.with_faults.cost), self.cost) - 1

    def margin(self, remedy: Remedy) -> float:
        """The saving that is within the replay's error."""
        error = max(LEAST_SAVING, abs(self.error_with_faults))
        if not remedy.repairs:  # a repair's losses are measured, so we need not foresee them
            error = max(error, abs(self.error))
        return self.cost * error

    def flaw(self, asked: dict[str, Any], run: Run, pace: Frequency) -> str:
        """Why one could not live with these remedies, whatever they save. Else ""."""
        policy = policy_of(asked)
        settings = self.replay.account.settings
        if not is_followed(self.replay, run, policy):
            return "not_followed"
        for name, value in asked.items():
            restarts = policy_of({name: value}).moves_restarts
            if restarts and pace.is_too_often(REMEDIES[name].by_hand, settings):
                return "too_often"
        if policy.summary_every < math.inf and run.windows.max() > self.replay.largest_window:
            return "too_large"
        return ""

    def doubt(self, step: Step) -> str:
        """Why this step's saving cannot be trusted. Else ""."""
        if step.saving <= 0:
            return "loses"
        if step.saving <= self.margin(step.remedy):
            return "within_error"
        if step.remedy.repairs:
            return ""
        if step.earlier < 0:
            return "only_later"
        if step.later <= LEAST_SAVING * self.replay.measured.cost[self.is_later].sum():
            return "only_earlier"
        return ""

    def trouble(self, step: Step) -> float:
        """What this step must save to be worth the user's work. A setting, made once, is free."""
        if not step.remedy.by_hand:
            return 0
        setting = self.replay.agent.remedies.get(step.action, BY_HAND)
        in_use = InUse(long_cache=bool(latest_request(self.replay.rows)["long_share"]))
        if setting.goes_in != "sentence" and setting.keys(step.value, in_use):
            return 0  # the agent can do it by itself, as Claude Code summarises while idle
        return step.frequency.restarts * least_by_hand(self.replay.account.settings)

    def drawback(self, step: Step) -> str:
        """Why this step is not worth taking, even if its saving is trusted. Else ""."""
        if step.saving < self.trouble(step):
            return "too_little"
        return "may_lose" if step.low < 0 else ""

    def attempt(self, asked: dict[str, Any]) -> Step:
        """Replay these remedies together. The step is named after the last."""
        replay = self.replay
        run = replay.run(policy_of(asked))
        saved = replay.baseline.cost - run.cost
        later = float(saved.sum(where=self.is_later))
        pace = frequency([(replay, run)])
        action = list(asked)[-1]
        return Step(
            replay=replay,
            action=action,
            value=asked[action],
            earlier=replay.total(saved) - later,
            later=later,
            frequency=pace,
            largest_prompt=run.windows.max(),
            objection=self.flaw(asked, run, pace),
        )

    def values(self, remedy: Remedy) -> list[Any]:
        """Those to try that this agent takes."""
        setting = self.replay.agent.remedies.get(remedy.name)
        if setting:
            return [value for value in remedy.tries(self.replay) if value >= setting.least]
        return remedy.tries(self.replay) if remedy.anywhere else []

    def trials(self, remedy: Remedy) -> Iterator[Step]:
        """From the gentlest value on, until a harsher one could only be worse."""
        best = 0.0
        for value in self.values(remedy):
            trial = self.attempt({remedy.name: value})
            yield trial
            is_past_best = trial.frequency.restarts and trial.saving < best - self.margin(remedy)
            if is_past_best or trial.objection in ("not_followed", "too_often"):
                return
            if not trial.objection:
                best = max(best, trial.saving)

    def choose(self, group: list[Remedy]) -> Step | None:
        """The value to advise, or else the best try, with its objection."""
        trials = [trial for remedy in group for trial in self.trials(remedy)]
        trials = [trial for trial in trials if trial.earlier or trial.later]
        if not trials:
            return None
        sound = [trial for trial in trials if not trial.objection]
        if not sound:
            gentlest = trials[0]
            # A size that the prompts did not keep to has no price, so we do not say that it loses.
            loses = gentlest.saving <= 0 and gentlest.objection != "not_followed"
            return replace(gentlest, objection="loses") if loses else gentlest
        first_choice = self.gentlest_of_best(sound)
        if doubt := self.doubt(first_choice):
            return replace(first_choice, objection=doubt)
        if not self.drawback(first_choice):
            return first_choice
        # Another value may restart less often, and so earn more each time, with less at risk.
        others = [trial for trial in sound if not self.doubt(trial) and not self.drawback(trial)]
        if others:
            return self.gentlest_of_best(others)
        return replace(first_choice, objection=self.drawback(first_choice))

    def gentlest_of_best(self, trials: list[Step]) -> Step:
        """The gentlest value that saves about as much as any on the earlier half."""
        enough = max(trial.earlier for trial in trials) - LEAST_SAVING * self.cost / 2
        return next(trial for trial in trials if trial.earlier >= enough)

    def steps(self) -> tuple[list[Step], float]:
        """Each group's best try, and what the advised ones save together.

        We start from the best step, and add each that still saves something beside those before it.
        """
        chosen = [self.choose(group) for group in _groups()]
        steps = []
        taken: dict[str, Any] = {}
        together = 0.0
        for step in _largest_first([step for step in chosen if step]):
            if not step.objection:
                asked = taken | {step.action: step.value}
                both = self.attempt(asked) if taken else step
                least = max(LEAST_SAVING * self.cost, self.trouble(step))
                if not both.objection and both.saving >= together + least:
                    taken = asked
                    together = both.saving
                    step = replace(step, combined=True)
            steps.append(step)
        return steps, together


def make_plan(account: Account, replays: list[Replay]) -> Plan:
    planners = [Planner(replay) for replay in replays]
    found = {planner.replay: planner.steps() for planner in planners if planner.cost > 0}
    tried = _largest_first([step for steps, _ in found.values() for step in steps])
    return Plan(
        steps=[step for step in tried if not step.objection],
        rejected=[step for step in tried if step.objection],
        combined={replay: together for replay, (_, together) in found.items()},
        errors={planner.replay.source: planner.error for planner in planners},
        bill=whole_cost(account, replays),
        replays=replays,
    )
