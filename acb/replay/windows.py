"""The size of each prompt under a policy, and where it is summarised or handed off."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from acb.replay.conversations import Conversations
from acb.replay.policy import Policy
from acb.replay.requests import Flags, Floats, Ints
from acb.replay.summary_sizes import REREAD_REQUESTS

ROOM = 2  # a history under this many summaries' size is not worth summarising


class Restart(NamedTuple):
    """A summary or hand-off that the policy adds."""

    row: int  # the first request after it
    tokens: float  # the window that it replaces
    is_handoff: bool = False
    before_pause: bool = False


class Windows:
    """`sizes` has each prompt's tokens, and `restarts` the policy's summaries and hand-offs.

    `kept` marks the real summaries that stay. The policy takes `trimmed` tokens from the start of
    each prompt, and `pruned` from what each request adds.
    """

    def __init__(
        self, chats: Conversations, policy: Policy, trimmed: Floats, pruned: Floats
    ) -> None:
        self.chats = chats
        logged = chats.requests
        self.requests = replace(
            logged, prompt=logged.prompt - trimmed, prefix=logged.prefix - trimmed
        )
        self.summaries = chats.summaries
        self.policy = policy
        self.sizes = self.requests.prompt.copy()
        self.kept = self.requests.after_summary.copy()
        self.restarts: list[Restart] = []
        if not policy.moves_restarts and not pruned.any():
            return

        self.growth = chats.growth - pruned * chats.slowed
        # A result that is fetched again must not earn a summary that the log did not have.
        own_limit = chats.own_limit if policy.moves_restarts else np.full_like(pruned, np.inf)
        self.summary_at = np.where(policy.own_summaries, own_limit, policy.summary_at)
        self.due = chats.due(policy.summary_every)
        soonest = self._soonest()
        # Below this size, a request just adds to the window.
        self.quiet_below = np.where(chats.only_adds, soonest, -np.inf)
        departs = (chats.peak >= soonest) | (self.growth != chats.growth)
        if not policy.own_summaries:
            departs |= self.requests.after_summary | (chats.turns_held >= policy.summary_every)
        self._follow_chains(departs)
        self.sizes = self.sizes.round()
        # A summarising call that sends the chat again changes as the chat did.
        calls = np.flatnonzero(logged.is_summarising & logged.follows)
        self.sizes[calls] += (self.sizes - self.requests.prompt)[logged.previous[calls]]

    def restarted(self) -> Flags:
        """The requests that are the first after a summary or a hand-off."""
        found = self.kept.copy()
        found[[restart.row for restart in self.restarts]] = True
        return found

    def dropped_calls(self) -> Ints:
        """A logged summarising call goes when its summary does."""
        calls = np.flatnonzero(self.requests.is_summarising)
        written = self.requests.summary_written[calls]
        stays = np.where(written >= 0, self.kept[written], self.policy.own_summaries)
        return calls[~stays]

    def added_calls(self) -> list[Restart]:
        """The policy's calls, and those that the log lacks."""
        calls = list(self.restarts)
        for row in np.flatnonzero(self.chats.unlogged & self.kept).tolist():
            calls.append(Restart(row, self.sizes[self.requests.previous[row]]))
        # We also charge for one summary when a chat ends, since you could not know that you would
        # not return.
        last = self.chats.last_rows
        for row in last[self.sizes[last] >= self.policy.before_pause].tolist():
            if restart := self._before_pause(row, self.sizes[row]):
                calls.append(restart)
        return calls

    def _soonest(self) -> Floats:
        """The least window at which some trigger fires before each request."""
        policy = self.policy
        at_a_pause = min(policy.handoff_at, policy.before_pause)
        by_hand: Floats = np.select(
            [self.chats.after_pause, self.chats.may_stop], [at_a_pause, policy.handoff_at], np.inf
        )
        return by_hand.clip(max=self.summary_at)

    def _follow_chains(self, departs: Flags) -> None:
        """Walk each chain from where it departs from the log. Up to there, its sizes are real."""
        requests = self.requests
        heads = self.chats.heads
        ends = self.chats.ends
        departures = np.append(np.flatnonzero(departs & requests.follows), len(departs))
        starts = departures[np.searchsorted(departures, heads)]
        may_change = (starts < ends) | requests.follows[heads]
        for head, start, end in np.column_stack([heads, starts, ends])[may_change].tolist():
            parent = requests.previous[head]
            parent_changed = self.sizes[parent] != requests.prompt[parent]
            first = head if parent_changed else start
            if first < end:
                self._walk(first, end)

    def _walk(self, first: int, end: int) -> None:
        """Send these rows of one chain again, one by one.

        `began` is the row that started the window. For a while after it, the window grows at `pace`
        times the usual rate, as the agent reads things again.
        """
        requests = self.requests
        summaries = self.summaries
        before = requests.previous[first]
        size = self.sizes.item(before)
        began = first if requests.opens_chain[first] else requests.began.item(before)
        pace = summaries.after_summary if requests.after_summary[began] else 1.0
        due = self.due.item(began)

        growths = self.growth[first:end].tolist()
        quiet_sizes = self.quiet_below[first:end].tolist()
        sizes = []
        for row, growth, quiet_below in zip(range(first, end), growths, quiet_sizes, strict=True):
            if row - began <= REREAD_REQUESTS:
                growth *= pace
            if size + growth < quiet_below and row < due:
                size += growth
            elif requests.after_summary[row] and self._keeps_summary(row, began):
                size = requests.prompt.item(row)
                began = row
                pace = summaries.after_summary
            elif restart := self._restart(row, size, growth, is_due=row >= due):
                self.restarts.append(restart)
                size = self._left_by(restart) + max(self.growth.item(row), 0)
                began = row
                due = self.due.item(row)
                pace = summaries.after_handoff if restart.is_handoff else summaries.after_summary
            elif growth >= 0:
                size += growth
            else:
                size = self._shrunk(row, size)
            sizes.append(size)
        self.sizes[first:end] = sizes

    def _keeps_summary(self, row: int, began: int) -> bool:
        """A real summary is not needed if the policy has restarted the window since the last."""
        is_as_logged = self.requests.opens_chain[row] or began == self.requests.began[row - 1]
        self.kept[row] = self.policy.own_summaries and is_as_logged
        return bool(self.kept[row])

    def _worth_a_summary(self, row: int, size: float) -> bool:
        return bool(size - self.requests.prefix[row] > ROOM * self.summaries.summary_tokens)

    def _worth_a_handoff(self, row: int, size: float) -> bool:
        return bool(size - self.requests.prefix[row] > self.summaries.handoff_tokens)

    def _before_pause(self, row: int, size: float) -> Restart | None:
        if size >= self.policy.handoff_before_pause and self._worth_a_handoff(row, size):
            return Restart(row, size, is_handoff=True, before_pause=True)
        if size >= self.policy.summary_before_pause and self._worth_a_summary(row, size):
            return Restart(row, size, before_pause=True)
        return None

    def _restart(self, row: int, size: float, growth: float, is_due: bool) -> Restart | None:
        """What the policy does before this request, if anything."""
        if self.chats.after_pause[row] and (restart := self._before_pause(row, size)):
            return restart
        wants_handoff = self.chats.may_stop[row] and size >= self.policy.handoff_at
        if wants_handoff and self._worth_a_handoff(row, size):
            return Restart(row, size, is_handoff=True)
        is_full = size + growth >= self.summary_at[row]
        if is_due or (is_full and self._worth_a_summary(row, size)):
            return Restart(row, size)
        return None

    def _left_by(self, restart: Restart) -> float:
        summaries = self.summaries
        note = summaries.handoff_tokens if restart.is_handoff else summaries.summary_tokens
        return float(min(self.requests.prefix[restart.row] + note, restart.tokens))

    def _shrunk(self, row: int, size: float) -> float:
        """The history shrinks by the same share as the real one did."""
        requests = self.requests
        prefix = requests.prefix[row]
        history_before = max(requests.prompt[requests.previous[row]] - prefix, 1)
        history_after = requests.prompt[row] - prefix
        return float(prefix + max(size - prefix, 0) * history_after / history_before)
