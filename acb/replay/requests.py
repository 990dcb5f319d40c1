"""One agent's requests as arrays, made once and replayed many times."""

from typing import Any

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.arrays import (
    ALL,
    Arrays,
    Flags,
    Floats,
    Ints,
    codes,
    extreme,
    or_zero,
    total,
    within,
)
from acb.diagnosis.frame import diagnosed_arrays, remember

Rows = Ints | slice
REWRITE = 0.9  # a prompt that shrinks below this share, with no summary, had its history rewritten
# Rows of no conversation that grow by less than this are taken as the turns of one deleted chat
NEXT_TURN = 1.5


def can_replay(rows: pd.DataFrame) -> pd.Series:
    """Single requests that sent something, and whose cached count the provider reported."""
    return (
        rows.grain.isin(["request"])
        & rows.cached_tokens.notna()
        & ~rows.estimated
        & (rows.prompt_tokens > 0)
    )


def latest(holds: Flags, order: Ints) -> Ints:
    """For each row, the last one up to it, in this order, at which `holds` is true. Else the very
    first."""
    found = np.empty_like(order)
    found[order] = order[np.maximum.accumulate(np.where(holds[order], np.arange(len(order)), 0))]
    return found


def fixed_prefixes(account: Account) -> pd.Series:
    """By conversation number, the start that every prompt repeats: the system prompt, the tools and
    the like.

    We take the conversation's smallest prompt, capped at the median for its model over all
    requests. That cap keeps a branch, or a chat that opens with a large paste, from counting its
    history as prefix.
    """
    whole = diagnosed_arrays(account.whole())
    s = whole[~whole.side_call & (whole.calls > 0)]
    number = or_zero(s.number).astype(np.int64)
    smallest, is_branch = (
        extreme(np.fmin, s.prompt_tokens / s.calls, number),
        total(s.first, number) == 0,
    )
    usual = within(
        "median", np.where(is_branch, np.nan, smallest), codes(s.cache, s.subagent & ~is_branch)
    )
    return pd.Series(np.fmin(smallest, usual)).groupby(number).first().round()


class Requests(Arrays):
    """The diagnosis's columns, and the replay's own. A conversation's requests stand together, and
    side calls last.

    A chain is a run of rows in which each follows the one above it. A branch starts a new chain.
    """

    def __init__(self, places: Ints, account: Account) -> None:
        """`places` are those of the requests to replay, in the whole history."""
        whole = diagnosed_arrays(account.whole())
        rows = whole[places]
        super().__init__(
            whole, places[np.lexsort((rows.seq, or_zero(rows.number + 1), rows.side_call))]
        )
        self.settings, self.is_chat = account.settings, ~self.side_call
        self.conversation = or_zero(self.number + 1).astype(np.int64) - 1
        self.is_summarising: Flags = self.purpose == "summary"
        self.after_summary: Flags = self.after_summary & self.is_chat
        self.opens_turn: Flags = self.opens_turn & self.is_chat
        self.seconds: Floats = self.time.as_unit("ms").asi8 / 1000
        self.prompt: Floats = self.prompt_tokens.astype(float)
        self.output = or_zero(self.output_tokens) + self.unlogged_output_tokens
        self.cached = self.read  # measured: to learn from and compare with
        self.counted = np.isin(
            self.place, diagnosed_arrays(account).place
        )  # within whatever narrowed the account

        prefix = (
            remember(account, fixed_prefixes).reindex(self.conversation, fill_value=0).to_numpy()
        )
        self._link()
        self.prefix = np.minimum(prefix, self.prompt) * (self.is_chat | self.follows)
        self._read_cache_terms()
        self.storable_prefix = self.storable(ALL, self.prefix)

    def storable(self, at: Rows, tokens: Floats) -> Floats:
        """A cache holds whole blocks, and nothing under the model's minimum."""
        block = self.settings.block_tokens
        return np.where(tokens >= self.minimum[at], np.floor(tokens / block) * block, 0)

    def sent_before(self, at: Rows, sizes: Floats) -> Any:
        """How much of these prompts the request before had sent. With none before it, any of it may
        be cached."""
        before = self.previous[at]
        return np.minimum(
            sizes[at], sizes[before] + self.output[before] * self.settings.cache_replies
        )

    def _link(self) -> None:
        """Find the row whose prompt each one could reuse, and what changed since."""
        here = np.arange(len(self.seq))
        previous = np.where(self.is_chat, pd.Index(self.place).get_indexer(self.previous_place), -1)

        # Sorted by conversation and then order, the side calls fall between the chat requests.
        served = np.lexsort((self.seq, self.conversation))
        self.last_chat = latest(self.is_chat, served)
        attends = self.is_chat[self.last_chat] & (
            self.conversation[self.last_chat] == self.conversation
        )
        resends = self.is_summarising & attends & (self.prompt >= self.prompt[self.last_chat])
        previous[resends] = self.last_chat[resends]
        coming = latest(self.after_summary, served[::-1])
        wrote = (
            self.is_summarising
            & self.after_summary[coming]
            & (self.conversation[coming] == self.conversation)
        )
        self.summary_written = np.where(
            wrote, coming, -1
        )  # for a summarising call, the row that first holds it

        unclaimed, last = self.conversation < 0, np.roll(self.prompt, 1)
        goes_on = (
            unclaimed
            & np.roll(unclaimed, 1)
            & (last < self.prompt)
            & (self.prompt < NEXT_TURN * last)
        )
        goes_on[0] = False
        previous[goes_on] = here[goes_on] - 1
        self.conversation = codes(
            np.where(unclaimed, -np.cumsum(~goes_on, dtype=np.int64), self.conversation)
        )

        self.follows = previous >= 0
        self.previous = np.where(
            self.follows, previous, here
        )  # a row that follows none points at itself
        self.opens_chain = (self.previous != here - 1) | ~self.is_chat
        self.gap = self.seconds - self.seconds[self.previous]
        self.growth: Floats = self.prompt - self.prompt[self.previous]
        self.rewritten = (self.prompt < REWRITE * self.prompt[self.previous]) & ~self.after_summary
        self.began = latest(
            self.opens_chain | self.after_summary, here
        )  # the row that started this window

    def _read_cache_terms(self) -> None:
        """Take the diagnosis's own terms, so that both agree on what had expired."""
        held_for = np.where(np.isnan(self.held_for), self.lifetime[self.previous], self.held_for)
        self.held_for: Floats = np.where(
            self.kept, np.inf, held_for
        )  # how long the request before stayed cached
        self.pays_to_write = (total(self.cache_write_tokens > 0, self.cache) > 0) & (
            self.prompt >= self.minimum
        )

        self.switched: Flags = self.switched | (self.cache != self.cache[self.previous])
        # Conversations on one cache, at one effort, keep each other's fixed prefix warm.
        sharers = codes(self.cache, self.effort, self.subagent, self.is_chat)
        order = np.lexsort((self.seq, sharers))
        self.last_sharer = np.empty_like(order)
        self.last_sharer[order] = np.roll(order, 1)
        shares = (sharers[self.last_sharer] == sharers) & (self.seq[self.last_sharer] < self.seq)
        self.prefix_gap = np.where(shares, self.seconds - self.seconds[self.last_sharer], np.inf)
