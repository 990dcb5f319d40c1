"""A what-if's numbers: what another policy would have cost, always beside the backtest."""

import math
from functools import cached_property
from typing import Any

import pandas as pd

from acb.answer import Answer
from acb.answer.monthly import in_30_days
from acb.diagnosis.frame import diagnosed
from acb.replay.pace import Frequency, Runs, frequency, is_followed
from acb.replay.planner import Planner, Step
from acb.replay.policy import Policy
from acb.replay.remedies import REMEDIES
from acb.replay.requests import ALL, Flags
from acb.replay.rows import can_replay
from acb.replay.runs import Replay, Run
from acb.replay.totals import by_request, totals, whole_cost
from acb.stats.rates import ratio
from acb.words import problem

# A backtest within both of these is good.
GOOD_POINTS = 0.02
GOOD_COST = 0.1
OVERSHOOT = 1.1  # of a threshold
SHOWN = ["window", "prompt_tokens", "cached_tokens", "cost"]  # of each run, for each request


class Comparison:
    """A policy against the baseline. `agent` names the only source that changes."""

    def __init__(self, answer: Answer, policy: Policy, agent: str | None = None) -> None:
        self.answer = answer
        self.policy = policy
        self.changed = [replay for replay in answer.replays if agent in (None, replay.source)]
        if not self.changed:
            raise problem(
                "No request of {name} can be replayed here. Use one of: {offered}.",
                name=agent,
                offered=", ".join(replay.source for replay in answer.replays),
            )
        self.runs: Runs = [
            (replay, replay.run(policy) if replay in self.changed else replay.baseline)
            for replay in answer.replays
        ]
        self._changed_runs = [(replay, run) for replay, run in self.runs if replay in self.changed]

    # The saving

    @cached_property
    def table(self) -> pd.DataFrame:
        agents = self.answer.replays
        rows = {
            "measured": totals([(replay, replay.measured) for replay in agents]),
            "replayed": totals([(replay, replay.backtest) for replay in agents]),
            "baseline": totals([(replay, replay.baseline) for replay in agents]),
            "what_if": totals(self.runs),
        }
        return pd.DataFrame.from_dict(rows, orient="index")

    @property
    def saving(self) -> float:
        return float(self.table.cost["baseline"] - self.table.cost["what_if"])

    @cached_property
    def saving_30_days(self) -> float:
        runs = self._changed_runs
        return in_30_days({each: each.total(each.baseline.cost - run.cost) for each, run in runs})

    @cached_property
    def is_overpriced(self) -> bool:
        """The baseline costs far more than the real requests, so a saving could pass the bill."""
        replays = self.answer.replays
        foreseen = sum(each.total(each.with_faults.cost) for each in replays)
        return bool(foreseen > (1 + GOOD_COST) * self.table.cost["measured"])

    @cached_property
    def bill(self) -> float:
        """What the saving is a share of."""
        if self.is_overpriced:
            return float(self.table.cost["baseline"])
        return whole_cost(self.answer, self.answer.replays)

    @property
    def share(self) -> float:
        return ratio(self.saving, self.bill)

    @cached_property
    def _savings(self) -> list[float]:
        """Under our assumptions, and under the extreme ones."""
        by_agent = [
            [other.total(other.saved(self.policy)) for other in replay.variants(self.policy)]
            for replay in self.changed
        ]
        return [self.saving, *map(sum, zip(*by_agent, strict=True))]

    @property
    def low(self) -> float:
        return min(self._savings)

    @property
    def high(self) -> float:
        return max(self._savings)

    @cached_property
    def requests(self) -> pd.DataFrame:
        """The saving request by request, with the index of the account's `requests`."""
        replayed = pd.concat([_side_by_side(replay, run) for replay, run in self.runs])
        logged = diagnosed(self.answer)[["seq", "number", "step", "time"]]
        rows = logged.join(replayed, on="seq", how="inner").drop(columns="seq")
        money = dict.fromkeys(["baseline_cost", "what_if_cost", "saving"], "money")
        rows.attrs = {"units": money, "currency": self.answer.settings.currency}
        return rows

    def steps(self, asked: dict[str, Any]) -> list[Step]:
        """A policy of one change, as a step for each agent that takes it, the best first."""
        if len(asked) != 1:
            return []
        ((name, value),) = asked.items()
        value = int(value) if REMEDIES[name].unit and value == int(value) else value
        steps = []
        for replay in self.changed:
            setting = replay.agent.remedies.get(name)
            if value >= setting.least if setting else REMEDIES[name].anywhere:
                steps.append(Planner(replay).attempt({name: value}))
        changes = [step for step in steps if not step.replay.is_idle(step.policy)]
        return sorted(changes, key=lambda step: -step.saving)

    # The backtest

    @property
    def hit_rate_error(self) -> float:
        return float(self.table.hit_rate["replayed"] - self.table.hit_rate["measured"])

    @property
    def cost_error(self) -> float:
        return ratio(self.table.cost["replayed"], self.table.cost["measured"]) - 1

    @property
    def backtest_good(self) -> bool:
        """With no price, the hit rate alone decides."""
        cost_is_off = abs(self.cost_error) > GOOD_COST
        return abs(self.hit_rate_error) <= GOOD_POINTS and not cost_is_off

    # For the small print

    @property
    def left_out(self) -> int:
        """The rows that cannot be replayed."""
        return int((~can_replay(diagnosed(self.answer))).sum())

    @property
    def faults(self) -> int:
        """The losses in the baseline that the user can mend."""
        return sum(_count(each, each.unstable | each.uncached) for each in self.answer.replays)

    @property
    def unlogged_calls(self) -> int:
        """The real summaries for which the baseline adds a call."""
        return sum(_count(each, each.chats.unlogged) for each in self.answer.replays)

    @cached_property
    def _prefix_changes(self) -> pd.DataFrame:
        rows = diagnosed(self.answer)
        sources = [replay.source for replay in self.changed]
        return rows[
            ((rows.cause == "prefix_changed") | rows.unstable) & rows["source"].isin(sources)
        ]

    @property
    def prefix_changes(self) -> int:
        return len(self._prefix_changes)

    @property
    def prefix_changes_kept(self) -> int:
        """Those that are not the user's doing, so that no policy removes them."""
        return int((~self._prefix_changes.own_doing).sum())

    @property
    def short_starts(self) -> int:
        """The conversations that start with less than the policy would trim."""
        count = 0
        for replay in self.changed:
            rows = replay.rows[replay.rows.is_chat & replay.rows.counted]
            count += rows.conversation[rows.prefix < self.policy.trim_start].nunique()
        return count

    @cached_property
    def frequency(self) -> Frequency:
        return frequency(self._changed_runs)

    @property
    def is_followed(self) -> bool:
        return all(is_followed(replay, run, self.policy) for replay, run in self._changed_runs)

    @property
    def overshoots(self) -> bool:
        """Whether the largest window is well over the policy's threshold."""
        threshold = min(self.policy.summary_at, self.policy.handoff_at)
        return any(run.windows.max() > OVERSHOOT * threshold for _, run in self._changed_runs)


def _count(replay: Replay, holds: Flags) -> int:
    return int((holds & replay.requests.counted).sum())


def _side_by_side(replay: Replay, run: Run) -> pd.DataFrame:
    """By `seq`, each request in the baseline and in this run."""
    baseline = by_request(replay, replay.baseline)[SHOWN].add_prefix("baseline_")
    what_if = by_request(replay, run)[SHOWN].add_prefix("what_if_")
    restarts = {
        replay.requests.seq[restart.row]: "handoff" if restart.is_handoff else "summary"
        for restart in run.restarts
    }
    return baseline.join(what_if).assign(
        restart=[restarts.get(seq, "") for seq in baseline.index],
        saving=baseline.baseline_cost - what_if.what_if_cost,
    )


def conversation_errors(replay: Replay) -> tuple[float, float]:
    """The median error of one conversation's cost: the backtest's, and a trivial forecast's.

    Errors cancel in a total, but not here. The trivial forecast gives each conversation the hit
    rate of all the others. With a single conversation, both errors are NaN.
    """
    rows = replay.rows[["conversation", "counted", "prompt", "cached"]]
    if rows.conversation.nunique() < 2:
        return math.nan, math.nan
    own = rows.groupby("conversation")[["prompt", "cached"]].transform("sum")
    others_rate = (rows.cached.sum() - own.cached) / (rows.prompt.sum() - own.prompt)
    requests = replay.requests
    trivial_reads = (others_rate * rows.prompt).to_numpy()
    rows = rows.assign(
        measured=replay.measured.cost,
        backtest=replay.backtest.cost,
        trivial=replay.cache(Policy()).costs(ALL, requests.prompt, trivial_reads, requests.output),
    )
    costs = rows[rows.counted].groupby("conversation")[["measured", "backtest", "trivial"]].sum()
    costs = costs[costs.measured > 0]
    errors = (costs.div(costs.measured, axis=0) - 1).abs().median()
    return float(errors["backtest"]), float(errors["trivial"])
