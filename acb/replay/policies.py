"""What another policy would have cost, always beside the backtest, and whether one could live with
it."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.arrays import ALL, Floats
from acb.diagnosis.frame import Diagnosed, reported
from acb.replay.remedies import MESSAGE_COUNTS, Policy, checked, policy_of
from acb.replay.runs import Replay, Run, replays
from acb.settings import Settings
from acb.stats.rates import ratio
from acb.units import units
from acb.words import problem

GOOD_POINTS, GOOD_COST = 0.02, 0.1  # a backtest within these is good
STRAY = 0.01  # the share of prompts that may pass a threshold, as after one huge tool result
Runs = Sequence[tuple[Replay, Run]]


class Comparison(NamedTuple):
    table: pd.DataFrame
    runs: Runs
    hit_rate_error: float = math.nan
    cost_error: float = math.nan
    backtest_good: bool = False
    saving: float = math.nan
    share: float = math.nan
    low: float = math.nan
    high: float = math.nan


class Frequency(NamedTuple):
    """How often a policy summarises or hands off, over the whole of each conversation in which it
    does."""

    restarts: int
    requests: int
    turns_between: float  # of the user's, so subagents are left out
    requests_between: float
    summaries: int = 0  # in the whole history, under the policy
    summaries_now: int = 0

    def is_too_often(self, by_hand: bool, settings: Settings) -> bool:
        if by_hand:
            return self.turns_between < settings.handoff_turns_apart
        if self.summaries_now and self.summaries <= self.summaries_now:
            return False  # the user already lives with as many
        return self.requests_between < settings.summary_requests_apart


def frequency(runs: Runs) -> Frequency:
    sums = np.zeros(4)
    for replay, run in runs:
        (requests, turns, counted), chat = replay.chats.tallies, replay.requests.conversation
        # A restart before the chosen dates still shortens the prompts within them.
        at = np.array([restart.row for restart in run.restarts], np.int64)
        at = at[counted[chat[at]] > 0]
        touched = np.unique(chat[at])
        sums += (
            len(at),
            (~replay.requests.subagent[at]).sum(),
            requests[touched].sum(),
            turns[touched].sum(),
        )
    restarts, in_main_chats, requests, turns = map(int, sums)
    summaries = int(sum(replay.total(run.summarising_calls) for replay, run in runs))
    now = int(sum(replay.total(replay.baseline.summarising_calls) for replay, _ in runs))
    return Frequency(
        restarts, requests, ratio(turns, in_main_chats), ratio(requests, restarts), summaries, now
    )


def is_followed(replay: Replay, run: Run, policy: Policy) -> bool:
    """Whether the prompts stayed under the policy's thresholds. A hand-off only acts where a turn
    opens."""
    requests = replay.requests
    too_large = run.windows > policy.summary_at
    not_handed_off = run.windows - np.maximum(requests.growth, 0) > policy.handoff_at
    checks = (
        (too_large, requests.is_chat & requests.counted),
        (not_handed_off, replay.chats.may_stop & requests.counted),
    )
    return all(
        np.count_nonzero(over & among) <= STRAY * np.count_nonzero(among) for over, among in checks
    )


def conversation_errors(replay: Replay) -> tuple[float, float]:
    """The median error of one conversation's cost: the backtest's, and a trivial forecast's. Errors
    cancel in a total.

    The trivial forecast gives each conversation the hit rate of all the others. NaN with a single
    conversation.
    """
    requests = replay.requests
    sent, read = (
        np.bincount(requests.conversation, tokens) for tokens in (requests.prompt, requests.cached)
    )
    cost = np.bincount(requests.conversation, replay.measured.cost * requests.counted)
    if len(sent) < 2 or not cost.any():
        return math.nan, math.nan
    rate = ((read.sum() - read) / (sent.sum() - sent))[requests.conversation]
    trivial = replay.cache(Policy()).costs(
        ALL, requests.prompt, rate * requests.prompt, requests.output
    )
    foreseen = (
        np.bincount(requests.conversation, each * requests.counted)
        for each in (replay.backtest.cost, trivial)
    )
    ours, theirs = (
        float(np.median(np.abs(each[cost > 0] / cost[cost > 0] - 1))) for each in foreseen
    )
    return ours, theirs


def whole_cost(account: Account, agents: list[Replay]) -> float:
    """What each saving is a share of. A policy can save the calls that the log lacks, so they count
    here too."""
    unlogged = (replay.total(replay.baseline.cost - replay.with_faults.cost) for replay in agents)
    return float(reported(account).cost.sum()) + sum(unlogged)


def totals(runs: Runs) -> dict[str, float]:
    """Over the requests that the account is narrowed to."""

    def counted(name: str) -> Floats:
        return np.concatenate([getattr(run, name)[replay.requests.counted] for replay, run in runs])

    is_priced = any((replay.priced & replay.requests.counted).any() for replay, _ in runs)
    prompt_tokens = counted("prompt_tokens").sum()
    return {
        "cost": float(counted("cost").sum()) if is_priced else math.nan,
        "hit_rate": ratio(counted("cached_tokens").sum(), prompt_tokens),
        "prompt_tokens": int(prompt_tokens),
        "largest_window": int(counted("windows").max()),
        "summarising_calls": int(counted("summarising_calls").sum()),
    }


def compare_policy(
    account: Account, agents: list[Replay], policy: Policy, agent: str | None = None
) -> Comparison:
    """`agent` names the only source that changes."""
    if not agents:
        return Comparison(pd.DataFrame(), [])
    if not (changed := [replay for replay in agents if agent in (None, replay.source)]):
        raise problem(
            "No request of {name} can be replayed here. Use one of: {offered}.",
            name=agent,
            offered=", ".join(replay.source for replay in agents),
        )
    runs = [
        (replay, replay.run(policy) if replay in changed else replay.baseline) for replay in agents
    ]
    named = {"measured": "measured", "replayed": "backtest", "baseline": "baseline"}
    rows = {
        row: totals([(replay, getattr(replay, run)) for replay in agents])
        for row, run in named.items()
    }
    table = pd.DataFrame([*rows.values(), totals(runs)], index=[*rows, "what_if"])
    points = table.hit_rate["replayed"] - table.hit_rate["measured"]
    error = ratio(table.cost["replayed"], table.cost["measured"]) - 1
    good = bool(abs(points) <= GOOD_POINTS and not abs(error) > GOOD_COST)
    saving = float(table.cost["baseline"] - table.cost["what_if"])
    extremes = np.sum(
        [[each.total(each.saved(policy)) for each in own.variants(policy)] for own in changed],
        axis=0,
    )
    low, high = min([saving, *extremes]), max([saving, *extremes])
    return Comparison(
        table,
        runs,
        points,
        error,
        good,
        saving,
        ratio(saving, whole_cost(account, agents)),
        low,
        high,
    )


@units()
def summary_policies(
    account: Account,
    thresholds: Iterable[int] | None = None,
    message_counts: Iterable[int] = MESSAGE_COUNTS,
) -> pd.DataFrame:
    """The simulated cost with a summary at each token threshold, at each message count, as now, and
    never.

    Indexed by `trigger` and `at`. The thresholds span the account's own windows, unless you give
    some. `cost` is in the chosen currency, `prompt_tokens` and `largest_window` in tokens. Also
    `hit_rate`, `summarising_calls`, and `turns_between` them, on average. `followed`: the prompts
    did stay under the threshold. `too_often`: there are more summaries than now, and they come
    closer than the setting `summary_requests_apart`. `cheapest` marks the least cost among the
    policies free of both faults.
    """
    account = Diagnosed.of(account)
    if not (agents := replays(account)):
        return pd.DataFrame()
    if thresholds is None:
        thresholds = sorted({tokens for replay in agents for tokens in replay.sizes})
    asked = {("tokens", tokens): {"summary_at": tokens} for tokens in thresholds}
    asked |= {("messages", messages): {"summary_every": messages} for messages in message_counts}
    asked |= {("as_now", 0): {}, ("never", 0): {"no_summary": True}}
    rows = []
    for policy in (policy_of(checked(remedies)) for remedies in asked.values()):
        runs = [(replay, replay.run(policy)) for replay in agents]
        followed, pace = (
            all(is_followed(replay, run, policy) for replay, run in runs),
            frequency(runs),
        )
        too_often = pace.is_too_often(False, account.settings)
        rows.append(
            totals(runs)
            | {"turns_between": pace.turns_between, "followed": followed, "too_often": too_often}
        )
    table = pd.DataFrame(
        rows, index=pd.MultiIndex.from_tuples(list(asked), names=["trigger", "at"])
    )
    workable = table.followed & ~table.too_often
    return table.assign(
        cheapest=workable & np.isclose(table.cost, table.cost[workable].min(), atol=0)
    )
