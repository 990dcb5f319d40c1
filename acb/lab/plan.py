"""Replay the changes that each agent offers, and rank those that can be trusted to save."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from msgspec import Struct

from acb.account import Account
from acb.lab.offers import offer_for
from acb.lab.policy import Policy
from acb.lab.replay import Replay, Run, replays
from acb.lab.script import Floats
from acb.lab.thresholds import Rhythm, is_followed, is_too_often, rhythm, thresholds_for
from acb.lab.whatif import MESSAGE_COUNTS, total_cost
from acb.providers import MINUTE
from acb.stats.rates import ratio

LEAST_ERROR = 0.01  # a backtest can come closer than this by luck
ANY_MODEL_HOLDS = 110_000  # tokens, with room for a reply. A larger window is advised only if the log shows one
PAUSE_SIZES = (15_000, 30_000, 60_000, 100_000, 200_000, 400_000)  # pauses are few, so finer steps would fit noise
REPAIRS = ("stable_prefix", "caching_on")
# The actions of a group are ways to do one thing, so a plan holds at most one of them.
GROUPS = (
    ("summary_at", "summary_every"),
    ("handoff_at",),
    ("summary_before_pause", "handoff_before_pause"),
    ("lifetime_minutes",),
    ("main_lifetime_minutes",),
    ("subagent_lifetime_minutes",),
    ("stable_prefix",),
    ("caching_on",),
    ("prune_ui",),
)
COLUMNS = ["action", "saving", "share", "setting", "whatif", "source", "value"]
COLUMNS += ["earlier", "later", "restarts", "turns_between", "requests_between", "combined", "offer"]


class Plan(Struct, frozen=True):
    """Money is in the chosen currency, and a share is of the bill."""

    steps: pd.DataFrame  # COLUMNS, largest saving first. `combined` marks the steps that `together` counts
    together: float
    together_share: float
    errors: dict[str, float]  # by source: the backtest's cost over the measured cost, less 1
    rejected: pd.DataFrame  # the best try of each other group, with the `reason`
    bill: float


class Trial(NamedTuple):
    """One value of one action, replayed."""

    action: str
    value: Any
    earlier: float  # the saving on the earlier half of the requests
    later: float
    rhythm: Rhythm
    largest_window: float
    flaw: str  # why it cannot be advised, whatever it saves

    @property
    def saving(self) -> float:
        return self.earlier + self.later


class Planner:
    """The plan for one agent."""

    def __init__(self, replay: Replay) -> None:
        self.replay, script = replay, replay.script
        self.counted = script.counted
        self.is_later = self.counted & (script.seq > np.median(script.seq[self.counted]))
        self.cost = self._total(replay.measured.cost)
        self.error = ratio(self._total(replay.backtest.cost), self.cost) - 1
        self.error_with_faults = ratio(self._total(replay.with_faults.cost), self.cost) - 1
        self.thresholds = thresholds_for(replay)
        self.largest_window = max(ANY_MODEL_HOLDS, script.prompt.max())

    def _total(self, amounts: Floats) -> float:
        return float(amounts.sum(where=self.counted))

    def margin(self, action: str) -> float:
        """The saving that is within the replay's error. A repair's losses are measured, and need no foreseeing."""
        return self.cost * max(LEAST_ERROR, abs(self.error_with_faults), 0 if action in REPAIRS else abs(self.error))

    def values(self, action: str) -> list[Any]:
        """What to try, gentlest first."""
        replay, script = self.replay, self.replay.script
        if action.endswith("lifetime_minutes"):
            whose = {"main": ~script.subagent, "subagent": script.subagent}.get(action.partition("_")[0], True)
            may_choose = self.counted & whose & script.pays_to_write & replay.may_choose_lifetime
            longer = script.longer_lifetime[may_choose & (script.long_share < 1)]
            shorter = script.usual_lifetime[may_choose & (script.long_share > 0)]
            return [round(seconds / MINUTE) for seconds in np.unique(np.append(longer, shorter))]
        if action == "summary_every":
            return sorted(MESSAGE_COUNTS, reverse=True)
        if action == "prune_ui":
            return [True] * bool(replay.prunable[self.counted].any())
        if action in REPAIRS:
            return [True] * bool(
                (replay.unstable if action == "stable_prefix" else replay.uncached)[self.counted].any()
            )
        least = replay.agent.least_threshold if action == "summary_at" else 0
        sizes = [size for size in reversed(self.thresholds) if least <= size <= self.largest_window]
        return [size for size in sizes if size in PAUSE_SIZES] if action.endswith("pause") else sizes

    def flaw(self, policy: Policy, run: Run, pace: Rhythm) -> str:
        if not is_followed(self.replay, run, policy):
            return "not_followed"
        if is_too_often(policy, pace):
            return "too_often"
        if policy.summary_every and run.windows.max() > self.largest_window:
            return "too_large"
        return ""

    def attempt(self, changes: dict[str, Any], action: str = "") -> Trial:
        policy = Policy(**changes)
        run = self.replay.run(policy)
        saved = self.replay.baseline.cost - run.cost
        later = float(saved.sum(where=self.is_later))
        earlier, pace = self._total(saved) - later, rhythm([(self.replay, run)])
        flaw = self.flaw(policy, run, pace)
        return Trial(action, changes.get(action), earlier, later, pace, run.windows.max(), flaw)

    def trials(self, action: str) -> Iterator[Trial]:
        """Stops where a harsher value could only be worse."""
        best = 0.0
        for value in self.values(action):
            yield (trial := self.attempt({action: value}, action))
            is_past_best = trial.rhythm.restarts and trial.saving < best - self.margin(action)
            if is_past_best or trial.flaw in ("not_followed", "too_often"):
                return
            best = best if trial.flaw else max(best, trial.saving)

    def choose(self, group: tuple[str, ...]) -> Trial | None:
        """The gentlest value that does about as well as any on the earlier half. The later half is left to test it."""
        trials = [trial for action in group if action in self.replay.agent.actions for trial in self.trials(action)]
        trials = [trial for trial in trials if trial.earlier or trial.later or trial.flaw]
        if not (sound := [trial for trial in trials if not trial.flaw]):
            return trials[0] if trials else None
        enough = max(trial.earlier for trial in sound) - LEAST_ERROR * self.cost / 2
        return next(trial for trial in sound if trial.earlier >= enough)

    def objection(self, trial: Trial) -> str:
        if trial.flaw:
            return trial.flaw
        if trial.saving <= 0:
            return "loses"
        if trial.saving <= self.margin(trial.action):
            return "within_error"
        if trial.action in REPAIRS:  # it has no value that could be fitted to the past, and cannot lose
            return ""
        later_cost = self.replay.measured.cost.sum(where=self.is_later)
        return "not_in_both_halves" if trial.earlier < 0 or trial.later <= LEAST_ERROR * later_cost else ""

    def combine(self, steps: list[Trial]) -> tuple[list[Trial], float]:
        """Start from the best step, and add each that still saves something beside those before it."""
        taken, saving = steps[:1], sum(step.saving for step in steps[:1])
        for step in steps[1:]:
            both = self.attempt({trial.action: trial.value for trial in [*taken, step]})
            if not both.flaw and both.saving > saving + LEAST_ERROR * self.cost:
                taken, saving = [*taken, step], both.saving
        return taken, saving


def _plan(account: Account) -> Plan:
    bill, planners = total_cost(account), [Planner(replay) for replay in account.remember(replays)]
    is_mixed = account.whole().requests["source"].nunique() > 1
    steps, rejected, together = [], [], 0.0
    for planner in (planner for planner in planners if planner.cost > 0):
        source = planner.replay.source
        tried = sorted(filter(None, map(planner.choose, GROUPS)), key=lambda trial: -trial.saving)
        taken, saving = planner.combine([trial for trial in tried if not planner.objection(trial)])
        together += saving
        for trial in tried:
            policy = Policy(**{trial.action: trial.value}, agent=source if is_mixed else None)
            row = trial._asdict() | trial.rhythm._asdict()
            row |= {"saving": trial.saving, "share": trial.saving / bill, "source": source}
            row |= {"whatif": [*policy.arguments(), *_dates(account)], "combined": trial in taken}
            if reason := planner.objection(trial):
                rejected.append(row | {"reason": reason})
            else:
                offer = offer_for(planner.replay, trial.action, trial.value, trial.largest_window)
                steps.append(row | {"offer": offer, "setting": account.say(f"setting.{offer.way}", **offer.values)})
    return Plan(
        steps=_ranked(steps, COLUMNS),
        together=together,
        together_share=ratio(together, bill),
        errors={planner.replay.source: planner.error for planner in planners},
        rejected=_ranked(
            rejected, ["action", "value", "source", "saving", "share", "earlier", "turns_between", "reason"]
        ),
        bill=bill,
    )


def _dates(account: Account) -> list[str]:
    """A project's name is private, so the arguments repeat only the dates."""
    dates = {"--since": account.settings.since, "--until": account.settings.until}
    return [word for option, day in dates.items() if day for word in (option, str(day))]


def _ranked(rows: list[dict[str, Any]], columns: list[str]) -> pd.DataFrame:
    rows = sorted(rows, key=lambda row: -row["saving"])
    return pd.DataFrame(rows, columns=columns).assign(value=pd.Series([row["value"] for row in rows], dtype=object))


def plan(account: Account) -> Plan:
    return account.remember(_plan)
