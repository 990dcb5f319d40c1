"""What a summary takes on this account: its size, its call, and the reading again after it."""

from typing import NamedTuple

import pandas as pd

from acb.agents.record import Agent
from acb.replay.requests import Flags
from acb.replay.rows import NONE, value_at
from acb.settings import Settings

REREAD_REQUESTS = 20  # prompts grow faster for this many requests after a summary
ENOUGH = 2 * REREAD_REQUESTS  # requests from which a pace of growth is taken
# A smaller summary is a call logged before it ended, or a prefix that we overestimated.
LEAST_SUMMARY = 100  # tokens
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
        """With summaries and notes `size` times as large, and that many times the reading again."""
        return self._replace(
            summary_tokens=size * self.summary_tokens,
            handoff_tokens=size * self.handoff_tokens,
            call_output=size * self.call_output,
            after_summary=1 + rereading * (self.after_summary - 1),
            after_handoff=1 + rereading * (self.after_handoff - 1),
        )


def _is_early(rows: pd.DataFrame) -> pd.Series:
    """Among the first requests of its window."""
    return rows.index.to_series() - rows.began <= REREAD_REQUESTS


def is_rereading(rows: pd.DataFrame) -> pd.Series:
    """The requests soon after a real summary."""
    return value_at(rows.after_summary, rows.began) & ~rows.after_summary & _is_early(rows)


def _median(values: pd.Series, otherwise: float) -> float:
    return float(values.median()) if len(values) else otherwise


def _pace(soon: pd.Series, settled: pd.Series) -> float:
    """Mean growth over mean growth. A restart is never taken to slow it."""
    if min(len(soon), len(settled)) < ENOUGH or not settled.any():
        return 1.0
    return max(float(soon.mean() / settled.mean()), 1.0)


def _summary_tokens(left: pd.Series, agent: Agent, settings: Settings) -> float:
    """From what real summaries `left`. A summary leaves at least what its call wrote."""
    if agent.summary_tokens and not settings.is_set("summary_tokens"):
        usual = agent.summary_tokens
    else:
        usual = settings.summary_tokens
    least = min(agent.summary_output or 0, usual)
    return max(_median(left[left >= LEAST_SUMMARY], usual), least)


def learn_summaries(
    rows: pd.DataFrame, agent: Agent, settings: Settings, among: Flags | bool = True
) -> Summaries:
    """Learn from the rows `among`. What they lack is taken from the settings or the agent."""
    gain = rows.growth.clip(lower=0)
    is_ordinary = rows.is_chat & rows.follows & ~rows.after_summary & among
    growth = _median(gain[is_ordinary & (gain > 0)], 0)

    is_early = _is_early(rows)
    in_main_chat = is_ordinary & ~rows.subagent
    in_first_window = ~value_at(rows.follows, rows.began)
    openings = gain[in_main_chat & is_early & in_first_window]
    opening_pace = _pace(openings, gain[in_main_chat & ~is_early])
    rereads = gain[is_ordinary & is_rereading(rows)]
    settled = gain[is_ordinary & ~is_early]
    is_measured = min(len(rereads), len(settled)) >= ENOUGH
    summary_pace = _pace(rereads, settled) if is_measured else opening_pace

    history = rows.prompt - rows.prefix
    size = _summary_tokens(history[rows.after_summary & among] - growth, agent, settings)

    summarised = value_at(history, rows.last_chat)
    is_call = (rows.summary_written != NONE) & (summarised > 0) & among
    mostly_read = (rows.cached > rows.prompt / 2)[is_call]
    is_cached = bool(mostly_read.mean() >= 1 / 2) if is_call.any() else agent.summary_reads_cache
    written = rows.output[is_call & (rows.output >= LEAST_SUMMARY)]
    return Summaries(
        growth=growth,
        settled_growth=float(settled.mean()) if len(settled) else growth,
        summary_tokens=size,
        handoff_tokens=settings.handoff_tokens,
        call_is_cached=is_cached,
        call_share=_median((rows.prompt / summarised)[is_call], 1),
        call_output=_median(written, min(agent.summary_output or size, size)),
        after_summary=summary_pace,
        after_handoff=max(summary_pace, opening_pace),
        pace_is_measured=is_measured,
    )
