"""What holds for the replayed conversations under any policy."""

import math

import numpy as np
import pandas as pd

from acb.providers import HOUR
from acb.replay.requests import Flags, Floats, Ints, Requests
from acb.replay.rows import value_at
from acb.replay.summary_sizes import Summaries, is_rereading

LONG_PAUSE = HOUR  # or the cache's lifetime, where that is longer


class Conversations:
    """Each array has an entry for each request, unless its comment says otherwise."""

    def __init__(self, rows: pd.DataFrame, requests: Requests, summaries: Summaries) -> None:
        self.requests = requests
        self.summaries = summaries

        # What each request would add, had no summary before it made the agent read things again
        rereads = is_rereading(rows) & (rows.growth > 0)
        self.slowed: Floats = np.where(rereads, 1 / summaries.after_summary, 1)
        self.growth: Floats = np.where(
            requests.after_summary, summaries.growth, requests.growth * self.slowed
        )
        self.only_adds: Flags = ~requests.after_summary & (self.growth >= 0)
        self.peak: Floats = np.maximum(requests.prompt, requests.prompt[requests.previous])
        self.turn: Ints = requests.opens_turn.cumsum()
        self.turns_held: Ints = self.turn - self.turn[requests.began]  # by the logged window

        # The user has a say only where a turn of a main chat opens.
        self.may_stop: Flags = requests.opens_turn & ~requests.subagent
        long_pause = value_at(rows.lifetime, rows.previous).clip(lower=LONG_PAUSE)
        self.after_pause: Flags = self.may_stop & (rows.gap > long_pause).to_numpy()
        is_followed = rows.index.isin(rows.previous[rows.follows & rows.is_chat])
        self.last_rows: Ints = np.flatnonzero(rows.is_chat & ~rows.subagent & ~is_followed)

        # An agent that summarised a conversation would not have let it grow any larger than it did.
        chats = rows.groupby("conversation")
        largest = chats.prompt.transform("max")
        was_summarised = chats.after_summary.transform("any")
        self.own_limit: Floats = (largest + 1).where(was_summarised, math.inf).to_numpy()
        # The real summaries whose call the log lacks
        has_call = rows.index.isin(rows.summary_written)
        self.unlogged: Flags = requests.after_summary & requests.follows & ~has_call

        # By chain: its first row, and one past its last. A branch comes after its parent.
        heads = rows.loc[rows.opens_chain, ["seq", "is_chat"]]
        heads["end"] = heads.index.to_series().shift(-1, fill_value=len(rows))
        chains = heads[heads.is_chat].sort_values("seq")
        self.heads: Ints = chains.index.to_numpy()
        self.ends: Ints = chains.end.to_numpy()

    def due(self, messages: float) -> Ints:
        """For a window begun at each row, the row that brings so many user messages more.

        Where none does, it is one past the last.
        """
        if messages == math.inf:
            return np.full(len(self.turn), len(self.turn))
        return np.searchsorted(self.turn, self.turn + messages)
