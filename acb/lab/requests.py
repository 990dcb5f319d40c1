"""One agent's requests as arrays, made once and replayed many times."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from acb.account import Account, previous_places
from acb.diagnosis.frame import diagnosed

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Rows = Ints | slice
ALL = slice(None)
REWRITE = 0.9  # a prompt that shrinks below this share, with no summary, had its history rewritten
NEXT_TURN = 1.5  # rows of no conversation that grow by less than this are taken as the turns of one deleted chat
MOSTLY = 0.5
COLUMNS = [
    *("seq", "previous_seq", "time", "purpose", "effort", "cache", "is_claude", "subagent", "switched", "cause"),
    *("after_summary", "opens_turn", "named_event", "own_doing", "cost", "prompt_tokens", "cached_tokens"),
    *("output_tokens", "cache_write_tokens", "lifetime", "usual_lifetime", "longer_lifetime", "long_share", "minimum"),
    *("held_for", "kept", "price_input", "price_cached", "price_cache_write", "price_cache_write_1h", "price_output"),
    "price_per_request",
]


def can_replay(rows: pd.DataFrame) -> pd.Series:
    """Single requests that sent something, and whose cached count the provider reported."""
    return rows.grain.isin(["request"]) & rows.cached_tokens.notna() & ~rows.estimated & (rows.prompt_tokens > 0)


def numbers(column: pd.Series) -> Floats:
    """Missing counts as 0."""
    return column.to_numpy(float, na_value=0)


def codes(*columns: Any) -> Ints:
    """A number from 0 for each distinct combination of values."""
    combined = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        code = column if column.dtype == bool else pd.factorize(column)[0] + 1
        combined = combined * (code.max(initial=0) + 1) + code
    return pd.factorize(combined)[0]


def latest(holds: Flags) -> Ints:
    """For each position, the last one up to it at which `holds` is true, or else 0."""
    return np.maximum.accumulate(np.where(holds, np.arange(len(holds)), 0))


def fixed_prefixes(account: Account) -> pd.Series:
    """By conversation number, the start that every prompt repeats: the system prompt, the tools and the like.

    We take the conversation's smallest prompt, capped at the median for its model over all requests. That cap keeps a
    branch, or a chat that opens with a large paste, from counting its history as prefix.
    """
    rows = diagnosed(account.whole())
    size = rows.prompt_tokens.to_numpy(float) / rows.calls.to_numpy(float, na_value=np.nan)
    known = ~rows.side_call.to_numpy(bool) & np.isfinite(size)
    number = rows.number.to_numpy("int64", na_value=0)[known]
    smallest = pd.Series(size[known]).groupby(number).transform("min")
    is_branch = np.bincount(number, rows["first"].to_numpy()[known])[number] == 0
    kind = codes(rows.cache.to_numpy()[known], rows.subagent.to_numpy()[known] & ~is_branch)
    usual = smallest.mask(is_branch).groupby(kind).transform("median")
    return smallest.clip(upper=usual).groupby(number).first().round()


class Requests:
    """Each attribute has one entry per request. A conversation's requests stand together, and side calls come last.

    A chain is a run of rows in which each follows the one above it. A branch starts a new chain.
    """

    def __init__(self, positions: Ints, account: Account) -> None:
        """`positions` are those of the requests to replay, among all of the whole history."""
        self.settings, whole = account.settings, diagnosed(account.whole())
        is_chat = ~whole.side_call.to_numpy(bool)[positions]
        number = whole.number.to_numpy("int64", na_value=-1)[positions]
        order = np.lexsort((whole.seq.to_numpy()[positions], number, ~is_chat))
        self.position, self.is_chat, self.conversation = positions[order], is_chat[order], number[order]
        self.rows = rows = whole[COLUMNS].take(self.position)
        self.is_summarising = rows.purpose.isin(["summary"]).to_numpy()
        self.after_summary: Flags = rows.after_summary.to_numpy(bool) & self.is_chat
        self.opens_turn = rows.opens_turn.to_numpy(bool) & self.is_chat
        self.after_event = rows.named_event.to_numpy(bool)  # such as a resume, or a change of tools
        self.seq, self.seconds = rows.seq.to_numpy(), rows.time.dt.as_unit("ms").astype("int64").to_numpy() / 1000
        self.prompt, self.output = numbers(rows.prompt_tokens), numbers(rows.output_tokens)
        self.cached = numbers(rows.cached_tokens)  # measured: only to learn from, and to compare with
        self.counted = rows.index.isin(account.requests.index)  # within the dates, and whatever else narrowed it

        self.subagent: Flags = rows.subagent.to_numpy(bool)
        self.is_claude = rows.is_claude.to_numpy(bool)
        prefix = numbers(account.remember(fixed_prefixes).reindex(self.conversation))
        self._link()
        self.prefix = np.minimum(prefix, self.prompt) * (self.is_chat | self.follows)
        self._read_cache_terms()
        self.storable_prefix = self.storable(ALL, self.prefix)

    def storable(self, at: Rows, tokens: Floats) -> Floats:
        """A cache holds whole blocks, and nothing under the model's minimum."""
        block = self.settings.block_tokens
        return np.where(tokens >= self.minimum[at], np.floor(tokens / block) * block, 0)

    def sent_before(self, sizes: Floats) -> Floats:
        """How much of each prompt the request before had sent. With none before it, any of it may be cached."""
        stored = sizes + self.output if self.settings.cache_replies else sizes
        return np.minimum(sizes, stored[self.previous])

    def _link(self) -> None:
        """Find the row whose prompt each one could reuse, and what changed since."""
        here = np.arange(len(self.seq))
        previous = previous_places(self.rows)
        previous[~self.is_chat] = -1

        # Sorted by conversation and then order, the side calls fall between the chat requests.
        served = np.lexsort((self.seq, self.conversation))
        self.last_chat = np.empty_like(here)
        self.last_chat[served] = served[latest(self.is_chat[served])]
        attends = self.is_chat[self.last_chat] & (self.conversation[self.last_chat] == self.conversation)
        resends = self.is_summarising & attends & (self.prompt >= self.prompt[self.last_chat])
        previous[resends] = self.last_chat[resends]
        coming = np.empty_like(here)
        coming[served[::-1]] = served[::-1][latest(self.after_summary[served[::-1]])]
        wrote = self.is_summarising & self.after_summary[coming] & (self.conversation[coming] == self.conversation)
        self.summary_written = np.where(wrote, coming, -1)  # for a summarising call, the row that first holds it

        unclaimed, last = self.conversation < 0, np.roll(self.prompt, 1)
        goes_on = unclaimed & np.roll(unclaimed, 1) & (last < self.prompt) & (self.prompt < NEXT_TURN * last)
        goes_on[0] = False
        previous[goes_on] = here[goes_on] - 1
        self.conversation = codes(np.where(unclaimed, -np.cumsum(~goes_on, dtype=np.int64), self.conversation))

        self.follows = previous >= 0
        self.previous = np.where(self.follows, previous, here)  # a row that follows none points at itself
        self.opens_chain = (self.previous != here - 1) | ~self.is_chat
        self.gap = self.seconds - self.seconds[self.previous]
        self.growth: Floats = self.prompt - self.prompt[self.previous]
        self.rewritten = (self.prompt < REWRITE * self.prompt[self.previous]) & ~self.after_summary
        self.began = latest(self.opens_chain | self.after_summary)  # the row at which this window was started

    def _read_cache_terms(self) -> None:
        """Take the diagnosis's own terms, so that both agree on what had expired."""
        rows = self.rows
        self.route = codes(rows.cache)  # a model at a provider
        self.lifetime, self.minimum = numbers(rows.lifetime), numbers(rows.minimum)
        self.usual_lifetime, self.longer_lifetime = numbers(rows.usual_lifetime), numbers(rows.longer_lifetime)
        self.long_share = numbers(rows.long_share)  # of its writes, at the long-lived price
        held_for = np.where(rows.held_for.isna(), self.lifetime[self.previous], rows.held_for)
        self.held_for: Floats = np.where(rows.kept, np.inf, held_for)  # how long the request before stayed cached
        writes = np.bincount(self.route, numbers(rows.cache_write_tokens)) > 0
        self.pays_to_write = writes[self.route] & (self.prompt >= self.minimum)

        self.switched = rows.switched.to_numpy(bool) | (self.route != self.route[self.previous])
        # Conversations on one route, at one effort, keep each other's fixed prefix warm.
        sharers = codes(self.route, rows.effort, self.subagent, self.is_chat)
        order = np.lexsort((self.seq, sharers))
        self.last_sharer = np.empty_like(order)
        self.last_sharer[order] = np.roll(order, 1)
        shares = (sharers[self.last_sharer] == sharers) & (self.seq[self.last_sharer] < self.seq)
        self.prefix_gap = np.where(shares, self.seconds - self.seconds[self.last_sharer], np.inf)
