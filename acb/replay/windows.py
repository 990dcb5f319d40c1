"""The size of each prompt under a policy, and where it is summarised or handed off."""

from typing import NamedTuple

import numpy as np

from acb.diagnosis.arrays import Flags, Floats, Ints, extreme, total
from acb.providers import HOUR
from acb.replay.remedies import Policy
from acb.replay.requests import Requests
from acb.replay.summary_sizes import REREAD_REQUESTS, Summaries, rereading

LONG_PAUSE = HOUR  # or the cache's lifetime, where that is longer
ROOM = 2  # a history under this many summaries' size is not worth summarising


class Restart(NamedTuple):
    """A summary or hand-off that the policy adds."""

    row: int  # the first request after it
    tokens: float  # the window that it replaces
    is_handoff: bool
    before_pause: bool


class Conversations:
    """What holds for the conversations under any policy."""

    def __init__(self, requests: Requests, summaries: Summaries) -> None:
        self.requests, self.summaries = requests, summaries
        # What each request would add with no summary before it to make the agent read things again
        self.slowed = np.where(
            rereading(requests) & (requests.growth > 0), 1 / summaries.after_summary, 1
        )
        self.growth = np.where(
            requests.after_summary, summaries.growth, requests.growth * self.slowed
        )
        self.only_adds = ~requests.after_summary & (self.growth >= 0)
        self.peak = requests.prompt - requests.growth.clip(
            max=0
        )  # the larger of its prompt and the one before
        self.turn = np.cumsum(requests.opens_turn)
        self.turns_held: Ints = self.turn - self.turn[requests.began]  # by the logged window

        self.may_stop = requests.opens_turn & ~requests.subagent  # where the user has a say
        self.after_pause = self.may_stop & (
            requests.gap > np.maximum(LONG_PAUSE, requests.lifetime[requests.previous])
        )
        is_last = requests.is_chat & ~requests.subagent
        is_last[requests.previous[requests.follows & requests.is_chat]] = False
        self.last_rows = np.flatnonzero(is_last)

        # An agent that summarised a conversation would not have let it grow any larger than it did.
        chat = requests.conversation
        was_summarised = total(requests.after_summary, chat) > 0
        self.own_limit: Floats = np.where(
            was_summarised, extreme(np.fmax, requests.prompt, chat) + 1, np.inf
        )
        self.unlogged = (
            requests.after_summary & requests.follows
        )  # real summaries whose call the log lacks
        self.unlogged[requests.summary_written[requests.summary_written >= 0]] = False

        # By conversation: its chat requests, its user's turns, and those that the account is
        # narrowed to
        self.tallies = np.array(
            [
                np.bincount(chat, each)
                for each in (requests.is_chat, self.may_stop, requests.counted)
            ]
        )

        heads = np.flatnonzero(requests.opens_chain)
        chains = np.column_stack([heads, np.append(heads[1:], len(chat))])[requests.is_chat[heads]]
        self.heads, self.ends = chains[
            np.argsort(requests.seq[chains[:, 0]])
        ].T  # a branch comes after its parent

    def due(self, messages: float) -> Ints:
        """For a window begun at each row, the row that brings so many user messages more. Else one
        past the last."""
        never = np.full(len(self.turn), len(self.turn))
        return np.searchsorted(self.turn, self.turn + messages) if messages < np.inf else never


class Windows:
    """`sizes` has each prompt's tokens. `restarts` are the policy's, and `kept` marks the real
    summaries that stay."""

    def __init__(self, chats: Conversations, policy: Policy, pruned: Floats | None) -> None:
        self.chats, self.requests, self.summaries, self.policy = (
            chats,
            chats.requests,
            chats.summaries,
            policy,
        )
        self.sizes, self.kept = self.requests.prompt.copy(), self.requests.after_summary.copy()
        self.restarts: list[Restart] = []
        if policy.moves_restarts or pruned is not None:
            self.growth = chats.growth if pruned is None else chats.growth - pruned * chats.slowed
            self.summary_at = np.where(policy.own_summaries, chats.own_limit, policy.summary_at)
            self.due = chats.due(policy.summary_every)
            soonest = self._soonest()
            self.look_from = np.where(
                chats.only_adds, soonest, -np.inf
            )  # below this, a request just adds
            departs = (chats.peak >= soonest) | (self.growth != chats.growth)
            if not policy.own_summaries:
                departs |= self.requests.after_summary | (chats.turns_held >= policy.summary_every)
            self._follow_chains(departs)
            self.sizes = self.sizes.round()

    def restarted(self) -> Flags:
        found = self.kept.copy()
        found[[restart.row for restart in self.restarts]] = True
        return found

    def dropped_calls(self) -> Ints:
        """A logged summarising call goes when its summary does."""
        calls = np.flatnonzero(self.requests.is_summarising)
        written = self.requests.summary_written[calls]
        return calls[~np.where(written >= 0, self.kept[written], self.policy.own_summaries)]

    def added_calls(self) -> list[Restart]:
        """The policy's calls, and those that the log lacks."""
        requests, policy, sizes, last = self.requests, self.policy, self.sizes, self.chats.last_rows
        unlogged = np.flatnonzero(self.chats.unlogged & self.kept).tolist()
        calls = [
            Restart(row, sizes[requests.previous[row]], is_handoff=False, before_pause=False)
            for row in unlogged
        ]
        # We also charge for one summary when the chat ends, since you could not know that you would
        # not return.
        at_end = (
            self._before_pause(row, sizes[row])
            for row in last[sizes[last] >= policy.before_pause].tolist()
        )
        return [*self.restarts, *calls, *filter(None, at_end)]

    def _soonest(self) -> Floats:
        """The least window at which some trigger fires before each request."""
        chats, policy = self.chats, self.policy
        by_hand = np.where(
            chats.after_pause, min(policy.handoff_at, policy.before_pause), policy.handoff_at
        )
        return np.minimum(self.summary_at, np.where(chats.may_stop, by_hand, np.inf))

    def _follow_chains(self, departs: Flags) -> None:
        """Walk each chain from where it first departs from the log. Up to there, its sizes are the
        real ones."""
        requests, heads, ends = self.requests, self.chats.heads, self.chats.ends
        departures = np.append(np.flatnonzero(departs & requests.follows), len(departs))
        starts = departures[np.searchsorted(departures, heads)]
        for head, start, end in np.column_stack([heads, starts, ends])[
            (starts < ends) | requests.follows[heads]
        ].tolist():
            parent = requests.previous[head]
            first = head if self.sizes[parent] != requests.prompt[parent] else start
            if first < end:
                self._walk(first, end)

    def _walk(self, first: int, end: int) -> None:
        requests, summaries, before = self.requests, self.summaries, self.requests.previous[first]
        size, began = (
            self.sizes.item(before),
            first if requests.opens_chain[first] else requests.began.item(before),
        )
        pace, due = (
            summaries.after_summary if requests.after_summary[began] else 1.0,
            self.due.item(began),
        )
        sizes = []
        steps = zip(
            range(first, end),
            self.growth[first:end].tolist(),
            self.look_from[first:end].tolist(),
            strict=True,
        )
        for row, growth, look_from in steps:
            if row - began <= REREAD_REQUESTS:
                growth *= pace
            if size + growth < look_from and row < due:
                size += growth
            elif requests.after_summary[row] and self._keeps_summary(row, began):
                size, began, pace = requests.prompt.item(row), row, summaries.after_summary
            elif restart := self._restart(row, size, growth, is_due=row >= due):
                self.restarts.append(restart)
                size, began, due = (
                    self._restarted(restart) + max(self.growth.item(row), 0),
                    row,
                    self.due.item(row),
                )
                pace = summaries.after_handoff if restart.is_handoff else summaries.after_summary
            else:
                size = size + growth if growth >= 0 else self._shrunk(row, size)
            sizes.append(size)
        self.sizes[first:end] = sizes

    def _keeps_summary(self, row: int, began: int) -> bool:
        """A real summary is not needed where the policy has restarted the window since the last
        one."""
        as_logged = self.requests.opens_chain[row] or began == self.requests.began[row - 1]
        self.kept[row] = self.policy.own_summaries and as_logged
        return bool(self.kept[row])

    def _has_room(self, row: int, size: float, is_handoff: bool) -> bool:
        least = (
            self.summaries.handoff_tokens if is_handoff else ROOM * self.summaries.summary_tokens
        )
        return bool(size - self.requests.prefix[row] > least)

    def _before_pause(self, row: int, size: float) -> Restart | None:
        for is_handoff, tokens in (
            (True, self.policy.handoff_before_pause),
            (False, self.policy.summary_before_pause),
        ):
            if size >= tokens and self._has_room(row, size, is_handoff):
                return Restart(row, size, is_handoff, before_pause=True)
        return None

    def _restart(self, row: int, size: float, growth: float, is_due: bool) -> Restart | None:
        chats, policy = self.chats, self.policy
        if chats.after_pause[row] and (restart := self._before_pause(row, size)):
            return restart
        if (
            size >= policy.handoff_at
            and chats.may_stop[row]
            and self._has_room(row, size, is_handoff=True)
        ):
            return Restart(row, size, is_handoff=True, before_pause=False)
        if is_due or (
            size + growth >= self.summary_at[row] and self._has_room(row, size, is_handoff=False)
        ):
            return Restart(row, size, is_handoff=False, before_pause=False)
        return None

    def _restarted(self, restart: Restart) -> float:
        left = (
            self.summaries.handoff_tokens if restart.is_handoff else self.summaries.summary_tokens
        )
        return float(min(self.requests.prefix[restart.row] + left, restart.tokens))

    def _shrunk(self, row: int, size: float) -> float:
        """The history shrinks by the same share as the real one did."""
        requests = self.requests
        prefix, before = requests.prefix[row], requests.prompt[requests.previous[row]]
        return float(
            prefix
            + max(size - prefix, 0) * (requests.prompt[row] - prefix) / max(before - prefix, 1)
        )
