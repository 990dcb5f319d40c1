"""Replay the remedies that each agent offers, and rank those that can be trusted to save."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from statistics import multimode
from typing import Any, NamedTuple

import numpy as np

from acb.account import Account
from acb.replay.policies import Frequency, frequency, is_followed, whole_cost
from acb.replay.remedies import REMEDIES, Policy, Remedy, policy_of
from acb.replay.runs import Replay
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
    combined: bool = (
        False  # it is worth taking beside the better steps. Else it is an alternative to them
    )

    @property
    def saving(self) -> float:
        return self.earlier + self.later

    @property
    def policy(self) -> Policy:
        return policy_of({self.action: self.value})

    @cached_property
    def _savings(self) -> list[float]:
        return [
            self.saving,
            *(other.total(other.saved(self.policy)) for other in self.replay.variants(self.policy)),
        ]

    @property
    def low(self) -> float:
        """The saving under the least favourable assumptions."""
        return min(self._savings)

    @property
    def high(self) -> float:
        return max(self._savings)

    @cached_property
    def mend(self) -> str:
        """What the diagnosis says mends most of the losses that this step repairs, if it names
        anything."""
        replay = self.replay
        repaired = (replay.unstable & self.policy.stable_prefix) | (
            replay.uncached & self.policy.caching_on
        )
        return min(multimode(replay.requests.mend[repaired & replay.requests.counted]), default="")

    def covers(self, losses: Any) -> Any:
        """Whether it buys the longer lifetime for a diagnosed request, or for each of several."""
        return (losses.source == self.replay.source) & (
            self.policy.lifetime(losses.subagent) == losses.longer
        )


class Plan(NamedTuple):
    steps: list[Step]  # largest saving first
    rejected: list[Step]  # the best try of each other group
    together: float  # what the combined steps save
    errors: dict[str, float]  # by source: the backtest's cost over the measured cost, less 1
    bill: float  # what each saving is a share of


class Planner:
    """The plan for one agent."""

    def __init__(self, replay: Replay) -> None:
        self.replay, requests = replay, replay.requests
        self.is_later = requests.counted & (
            requests.seq > np.median(requests.seq[requests.counted])
        )
        self.cost = replay.total(replay.measured.cost)
        self.error = ratio(replay.total(replay.backtest.cost), self.cost) - 1
        self.error_with_faults = ratio(replay.total(replay.with_faults.cost), self.cost) - 1

    def margin(self, remedy: Remedy) -> float:
        """The saving that is within the replay's error. A repair's losses are measured, and need no
        foreseeing."""
        return self.cost * max(
            LEAST_SAVING, abs(self.error_with_faults), 0 if remedy.repairs else abs(self.error)
        )

    def attempt(self, asked: dict[str, Any]) -> Step:
        """Replay these remedies together. The step is named after the last."""
        replay, policy = self.replay, policy_of(asked)
        run = replay.run(policy)
        saved, pace = replay.baseline.cost - run.cost, frequency([(replay, run)])
        restarting = [
            REMEDIES[name]
            for name, value in asked.items()
            if policy_of({name: value}).moves_restarts
        ]
        flaws = {
            "not_followed": not is_followed(replay, run, policy),
            "too_often": any(
                pace.is_too_often(remedy.by_hand, replay.account.settings) for remedy in restarting
            ),
            "too_large": policy.summary_every < np.inf
            and run.windows.max() > replay.largest_window,
        }
        flaw = next((name for name, holds in flaws.items() if holds), "")
        later = float(saved.sum(where=self.is_later))
        return Step(
            replay,
            *[*asked.items()][-1],
            replay.total(saved) - later,
            later,
            pace,
            run.windows.max(),
            flaw,
        )

    def trials(self, remedy: Remedy) -> Iterator[Step]:
        """Stops where a harsher value could only be worse."""
        best, setting = 0.0, self.replay.agent.remedies.get(remedy.name)
        for value in remedy.tries(self.replay) if setting or remedy.anywhere else ():
            if setting and value < setting.least:
                continue
            yield (trial := self.attempt({remedy.name: value}))
            is_past_best = trial.frequency.restarts and trial.saving < best - self.margin(remedy)
            if is_past_best or trial.objection in ("not_followed", "too_often"):
                return
            best = best if trial.objection else max(best, trial.saving)

    def choose(self, group: list[Remedy]) -> Step | None:
        """The gentlest value that saves about as much as any on the earlier half."""
        trials = [
            step for remedy in group for step in self.trials(remedy) if step.earlier or step.later
        ]
        if not trials:
            return None
        if not (sound := [trial for trial in trials if not trial.objection]):
            gentlest = trials[0]
            loses = (
                gentlest.saving <= 0 and gentlest.objection != "not_followed"
            )  # a size not kept to has no price
            return replace(gentlest, objection="loses") if loses else gentlest
        enough = max(trial.earlier for trial in sound) - LEAST_SAVING * self.cost / 2
        chosen = next(trial for trial in sound if trial.earlier >= enough)
        return replace(chosen, objection=self.objection(chosen))

    def objection(self, step: Step) -> str:
        remedy, later_cost = (
            REMEDIES[step.action],
            self.replay.measured.cost.sum(where=self.is_later),
        )
        objections = {
            "loses": step.saving <= 0,
            "within_error": step.saving <= self.margin(remedy),
            "only_later": not remedy.repairs and step.earlier < 0,
            "only_earlier": not remedy.repairs and step.later <= LEAST_SAVING * later_cost,
        }
        return next((name for name, holds in objections.items() if holds), "")

    def steps(self) -> tuple[list[Step], float]:
        """Each group's best try, and what the advised ones save together.

        We start from the best step, and add each that still saves something beside those before it.
        """
        groups = (
            list(rows)
            for _, rows in groupby(REMEDIES.values(), lambda remedy: remedy.group or remedy.name)
        )
        steps, taken, together = [], dict[str, Any](), 0.0
        for step in sorted(filter(None, map(self.choose, groups)), key=lambda step: -step.saving):
            if not step.objection:
                own = {step.action: step.value}
                both = self.attempt(taken | own) if taken else step
                if adds := not both.objection and both.saving > together + LEAST_SAVING * self.cost:
                    taken, together = taken | own, both.saving
                step = replace(step, combined=adds)
            steps.append(step)
        return steps, together


def make_plan(account: Account, replays: list[Replay]) -> Plan:
    planners = [Planner(replay) for replay in replays]
    found = [planner.steps() for planner in planners if planner.cost > 0]
    tried = sorted((step for steps, _ in found for step in steps), key=lambda step: -step.saving)
    return Plan(
        steps=[step for step in tried if not step.objection],
        rejected=[step for step in tried if step.objection],
        together=sum(together for _, together in found),
        errors={planner.replay.source: planner.error for planner in planners},
        bill=whole_cost(account, replays),
    )
