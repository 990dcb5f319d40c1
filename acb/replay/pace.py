"""Whether one could live with a policy: how often it restarts a chat, and if its sizes hold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acb.replay.policy import Policy
from acb.replay.requests import Flags
from acb.replay.runs import Replay, Run
from acb.settings import Settings
from acb.stats.rates import ratio

STRAY = 0.01  # the share of prompts that may pass a threshold, as after one huge tool result
Runs = Sequence[tuple[Replay, Run]]  # one pair for each agent


class Frequency(NamedTuple):
    """How often a policy summarises or hands off, in the conversations in which it does."""

    restarts: int
    requests: int  # of those conversations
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
    restarts = in_main_chats = requests = turns = summaries = summaries_now = 0
    for replay, run in runs:
        rows = replay.requests
        # A restart before the chosen dates still shortens the prompts within them. So we take the
        # whole of each conversation that has a request in view.
        is_restart = np.isin(np.arange(len(rows.seq)), [restart.row for restart in run.restarts])
        is_restart &= np.isin(rows.conversation, rows.conversation[rows.counted])
        is_touched = np.isin(rows.conversation, rows.conversation[is_restart])
        restarts += int(is_restart.sum())
        in_main_chats += int((is_restart & ~rows.subagent).sum())
        requests += int((is_touched & rows.is_chat).sum())
        turns += int((is_touched & replay.chats.may_stop).sum())
        summaries += int(replay.total(run.summarising_calls))
        summaries_now += int(replay.total(replay.baseline.summarising_calls))
    return Frequency(
        restarts=restarts,
        requests=requests,
        turns_between=ratio(turns, in_main_chats),
        requests_between=ratio(requests, restarts),
        summaries=summaries,
        summaries_now=summaries_now,
    )


def is_followed(replay: Replay, run: Run, policy: Policy) -> bool:
    """Whether the prompts stayed under the policy's thresholds."""
    requests = replay.requests

    def is_rare(is_over: Flags, among: Flags) -> bool:
        among = among & requests.counted
        return bool((is_over & among).sum() <= STRAY * among.sum())

    kept_to_summaries = is_rare(run.windows > policy.summary_at, requests.is_chat)
    # A hand-off acts only where a turn opens, on the window before that turn's message.
    window_before = run.windows - requests.growth.clip(min=0)
    kept_to_handoffs = is_rare(window_before > policy.handoff_at, replay.chats.may_stop)
    return kept_to_summaries and kept_to_handoffs
