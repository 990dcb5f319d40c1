"""What a summary takes on this account: its size, its call, and the reading again that follows
it."""

from typing import NamedTuple

import numpy as np

from acb.agents.record import Agent
from acb.diagnosis.arrays import Flags, Floats
from acb.replay.requests import Requests
from acb.settings import Settings

REREAD_REQUESTS = 20  # prompts grow faster for this many requests after a summary
ENOUGH = 2 * REREAD_REQUESTS  # requests from which a pace of growth is taken
# Tokens. A smaller figure is a call logged before it ended, or a prefix that we overestimated
LEAST_SUMMARY = 100
DOUBT = 2  # sizes, and the reading again, may be off by this factor


class Summaries(NamedTuple):
    growth: float  # tokens that a request usually adds
    settled_growth: float  # the mean, once a window is past its first requests
    summary_tokens: float  # what a summary leaves beside the fixed prefix
    handoff_tokens: float
    call_is_cached: bool  # the summarising call sends the conversation itself
    call_share: float  # else, the share of the history that it sends
    call_output: float
    after_summary: float  # how many times as fast as usual prompts then grow
    after_handoff: float
    pace_is_measured: bool  # after real summaries, and not taken from the openings of conversations

    @property
    def reread_by_handoff(self) -> float:
        """The tokens that the agent reads again after a hand-off."""
        return REREAD_REQUESTS * self.settled_growth * (self.after_handoff - 1)

    def scaled(self, size: float, rereading: float) -> "Summaries":
        """Other assumptions: summaries and notes that many times as large, and that many times the
        reading again."""
        sizes = {
            name: size * getattr(self, name)
            for name in ("summary_tokens", "handoff_tokens", "call_output")
        }
        paces = {
            name: 1 + rereading * (getattr(self, name) - 1)
            for name in ("after_summary", "after_handoff")
        }
        return self._replace(**sizes, **paces)


def ages(requests: Requests) -> Floats:
    """Requests since the window was started."""
    return (np.arange(len(requests.began)) - requests.began).astype(float)


def rereading(requests: Requests) -> Flags:
    """The requests soon after a real summary."""
    return (
        requests.after_summary[requests.began]
        & ~requests.after_summary
        & (ages(requests) <= REREAD_REQUESTS)
    )


def _median(values: Floats, otherwise: float) -> float:
    return float(np.median(values)) if len(values) else otherwise


def _pace(soon: Floats, settled: Floats) -> float:
    """Mean growth over mean growth. A restart is never taken to slow it."""
    if min(len(soon), len(settled)) < ENOUGH or not settled.any():
        return 1.0
    return max(float(soon.mean() / settled.mean()), 1.0)


def learn_summaries(
    requests: Requests, agent: Agent, settings: Settings, among: Flags | bool = True
) -> Summaries:
    """Learn from the rows `among`. The settings, or what is usual for the agent, stand in for what
    they lack."""
    ordinary = requests.is_chat & requests.follows & ~requests.after_summary & among
    gain, early = requests.growth.clip(min=0), ages(requests) <= REREAD_REQUESTS
    growth = _median(gain[ordinary & (gain > 0)], 0)

    rereads, settled = gain[ordinary & rereading(requests)], gain[ordinary & ~early]
    main = ordinary & ~requests.subagent
    opening = _pace(gain[main & early & ~requests.follows[requests.began]], gain[main & ~early])
    is_measured = min(len(rereads), len(settled)) >= ENOUGH
    after_summary = _pace(rereads, settled) if is_measured else opening

    usual_size = (
        not settings.is_set("summary_tokens") and agent.summary_tokens
    ) or settings.summary_tokens
    left = (requests.prompt - requests.prefix - growth)[requests.after_summary & among]
    # A summary leaves at least what its call wrote.
    least = min(agent.summary_output or 0, usual_size)
    size = max(_median(left[left >= LEAST_SUMMARY], usual_size), least)

    history = (requests.prompt - requests.prefix)[requests.last_chat]
    calls = (requests.summary_written >= 0) & (history > 0) & among
    mostly_read = (requests.cached > requests.prompt / 2)[calls]
    return Summaries(
        growth=growth,
        settled_growth=float(settled.mean()) if len(settled) else growth,
        summary_tokens=size,
        handoff_tokens=settings.handoff_tokens,
        call_is_cached=bool(mostly_read.mean() >= 1 / 2)
        if calls.any()
        else agent.summary_reads_cache,
        call_share=_median(requests.prompt[calls] / history[calls], 1),
        call_output=_median(
            requests.output[calls & (requests.output >= LEAST_SUMMARY)],
            min(agent.summary_output or size, size),
        ),
        after_summary=after_summary,
        after_handoff=max(after_summary, opening),
        pace_is_measured=is_measured,
    )
