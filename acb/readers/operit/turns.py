"""What Operit's tables leave unsaid about a turn: which ledger rows are its requests, and which
summary it carried.

A ledger row names no chat, so only its time, model and sums can tell.

The app makes a summary's timestamp up, so that it sorts after what it covers. A summary comes about
in three ways:

- On sending. The turn that passes the threshold starts the summary in the background, and is itself sent without it.
- At the chat's end, by the user or because a turn overflowed. It is stamped 1 ms after the last row.
- By the user at an earlier message, which can be many turns back.

Only the order in which rows were inserted tells which turn was the first to be sent after it.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from acb.readers.history import Request
from acb.skills.operit import TOGETHER_MS, Chat, Message, ended_at, provider_type, turn_key

MAX_SUMS = 20_000  # the search for intruders gives up past this many partial sums
TITLE_TOKENS = 1500
BACKGROUND_TURNS = 2  # a summary started on sending arrives within this many turns
SUMMARISED_SHARE = (
    0.95  # a regeneration that sends less than this of the original's prompt holds the summary
)
Carried = tuple[
    int, str | None, int
]  # by which of a turn's requests, the tool (None for the user), the length


@dataclass(eq=False)
class Turn:
    stored: Message
    start: int
    rows: list[Request] = field(default_factory=list)  # of the ledger
    exact: bool = False  # the rows add up to the stored totals
    guess: bool = False  # the stored totals are the app's own
    calls: int | None = None
    carried: list[Carried] = field(default_factory=list)
    first: bool = False
    summary: Message | None = None  # the summary that it is the first to carry
    triggers_summary: bool = False
    continues_from: int | None = None  # when the turn that a summary cut short ended

    def claim(self, rows: list[Request]) -> None:
        self.rows = rows
        for row in rows:
            row.purpose = "chat"

    def caused(self, row: Request, purpose: str) -> None:
        row.purpose, row.for_conversation = purpose, self.stored.chat


Turns = dict[tuple[int, int, int], Turn]


def _chains(rows: Sequence[Request]) -> list[list[Request]]:
    """Group rows where each reads about what the one before sent, as a tool loop does."""
    chains: list[list[Request]] = []
    for row in rows:
        for chain in chains[-8:] if row.cached_tokens else ():
            if (
                -128
                <= (row.cached_tokens or 0) - chain[-1].prompt_tokens
                <= (chain[-1].output_tokens or 0)
            ):
                chain.append(row)
                break
        else:
            chains.append([row])
    return chains


def _sums(rows: Sequence[Request]) -> tuple[int, int]:
    return sum(row.prompt_tokens for row in rows), sum(row.cached_tokens or 0 for row in rows)


def _intruders(
    groups: Sequence[Sequence[Request]], excess: tuple[int, int]
) -> tuple[Request, ...] | None:
    """The fewest rows, in whole groups, that add up to the excess."""
    reached: dict[tuple[int, int], tuple[Request, ...]] = {(0, 0): ()}
    for group in groups:
        prompt, cached = _sums(group)
        if prompt > excess[0] or cached > excess[1] or len(reached) > MAX_SUMS:
            continue
        for so_far, dropped in list(reached.items()):
            total, rows = (so_far[0] + prompt, so_far[1] + cached), (*dropped, *group)
            if (
                total[0] <= excess[0]
                and total[1] <= excess[1]
                and len(rows) <= len(reached.get(total, rows))
            ):
                reached[total] = rows
    return reached.get(excess)


class Ledger:
    """Live rows by time. A row's purpose is `other` until a turn is found to have sent it, or to
    have caused it."""

    def __init__(self, rows: Sequence[Request]) -> None:
        self.rows = sorted(rows, key=lambda row: (row.time, row.seq))
        self.times = [row.time for row in self.rows]
        self.began = min(self.times, default=math.inf)

    def free(self, start: int, end: int) -> list[Request]:
        rows = self.rows[bisect_left(self.times, start) : bisect_right(self.times, end)]
        return [row for row in rows if row.purpose == "other"]

    def candidates(self, turn: Turn, early: int = 0) -> list[Request]:
        stored, provider = turn.stored, provider_type(turn.stored.provider)
        rows = self.free(turn.start - early, ended_at(stored))
        return [row for row in rows if row.model == stored.model and row.provider == provider]

    def link_exactly(self, turn: Turn, early: int) -> None:
        rows = self.candidates(turn, early)
        prompt, cached = _sums(rows)
        excess = prompt - turn.stored.prompt, cached - turn.stored.cached
        if min(excess) < 0:
            return
        dropped = _intruders(_chains(rows), excess) if any(excess) else ()
        if dropped is None:
            dropped = _intruders([[row] for row in rows], excess)
        if dropped is not None:
            turn.claim([row for row in rows if row not in dropped])
            turn.exact = True

    def name_side_calls(self, turn: Turn) -> None:
        near = self.free(turn.start - TOGETHER_MS, turn.start + TOGETHER_MS)
        own = [] if turn.exact else self.candidates(turn)
        if (
            len(
                own_near := [
                    row for row in own if row in near and row.prompt_tokens >= TITLE_TOKENS
                ]
            )
            == 1
        ):
            near.remove(own_near[0])  # an unlinked turn's own first request
        if turn.first and near:
            title = min(near, key=lambda row: row.prompt_tokens)
            turn.caused(title, "title")
            near.remove(title)
        if turn.triggers_summary and near:
            turn.caused(
                min(near, key=lambda row: (row.cached_tokens or 0, -row.prompt_tokens)), "summary"
            )
        if turn.continues_from and (
            between := self.free(turn.continues_from - TOGETHER_MS, turn.start - 1)
        ):
            turn.caused(max(between, key=lambda row: row.prompt_tokens), "summary")

    def link_roughly(self, turn: Turn) -> None:
        """A cancelled turn's totals include a request that left no row. Take the growing prompts
        that fit."""
        rows: list[Request] = []
        room = turn.stored.prompt
        for row in self.candidates(turn):
            if (rows[-1].prompt_tokens if rows else 0) <= row.prompt_tokens <= room:
                rows.append(row)
                room -= row.prompt_tokens
        turn.claim(rows)

    def link(self, turns: Collection[Turn]) -> None:
        # Short turns first: what they claim no longer intrudes on the long turns that they overlap.
        for early in 0, TOGETHER_MS:  # exact sums make it safe to look a little before a turn, too
            for turn in sorted(turns, key=lambda turn: turn.stored.ended_at - turn.start):
                if not turn.exact:
                    self.link_exactly(turn, early)
        for turn in turns:
            if turn.first or turn.triggers_summary or turn.continues_from:
                self.name_side_calls(turn)
        for turn in turns:
            if not turn.exact:
                self.link_roughly(turn)


class Opening(NamedTuple):
    """A turn's first row, and the turn if it was paid for."""

    row: Message
    turn: Turn | None


class Summary(NamedTuple):
    """A summary's row, the rows on either side, and the turns that open after it."""

    row: Message
    before: Message
    after: Message
    later: Sequence[Opening]

    @property
    def at_end(self) -> bool:
        return self.row.timestamp == self.before.timestamp + 1

    @property
    def cut_a_turn_short(self) -> bool:
        """The answer went on after it, with no new question."""
        return self.at_end and self.after.sender == "ai"


def _openings(rows: Sequence[Message], turns: Turns) -> list[Opening]:
    openings: list[Opening] = []
    question = None
    for row in rows:
        turn = turns.get(turn_key(row))
        if row.sender == "user":
            question = row
            if turn and turn.stored.sender == "user":  # paid for, but with no visible answer
                openings.append(Opening(row, turn))
        elif row.sender == "ai":
            is_greeting = not (question or openings or turn)
            continues_split_reply = turn and openings and openings[-1].turn is turn
            if not is_greeting and not continues_split_reply:
                openings.append(Opening(question or row, turn))
            question = None
    return openings


def _newest_first(rows: Sequence[Message], openings: Sequence[Opening]) -> Iterator[Summary]:
    times = [opening.row.timestamp for opening in openings]
    for index, row in reversed(list(enumerate(rows))):
        if row.sender == "summary":
            before, after = rows[max(index - 1, 0)], rows[min(index + 1, len(rows) - 1)]
            yield Summary(row, before, after, openings[bisect_right(times, row.timestamp) :])


def _carries(opening: Message, summary: Summary, chat: Chat) -> bool:
    """Whether the summary existed when the turn with this first row was sent."""
    copied_by_branch = chat.parent is not None and summary.row.timestamp < chat.created_at
    if summary.at_end or (copied_by_branch and opening.timestamp >= chat.created_at):
        return True
    if summary.row.order > summary.after.order:  # newer builds number rows as they insert them
        return opening.order > summary.row.order
    if (
        summary.row.id > summary.after.id and not copied_by_branch
    ):  # so does SQLite, until a branch copies them
        return opening.id > summary.row.id
    return (
        opening is not summary.after
    )  # no trace is left, so assume that it was written during one turn


def mark_turns(chat: Chat, rows: Sequence[Message], turns: Turns) -> dict[int, str]:
    """Mark the chat's first turn and the turns around its summaries. Returns each summary's
    trigger, by row id."""
    openings = _openings(rows, turns)
    if openings and (first := openings[0].turn) and first.stored.chat == chat.id:
        first.first = True
    triggers = {}
    replaced_from = math.inf  # the time from which a later summary was sent in this one's place
    for summary in _newest_first(rows, openings):
        carrier = next(
            (opening for opening in summary.later if _carries(opening.row, summary, chat)), None
        )
        arrived_soon = carrier is None or carrier in summary.later[1 : 1 + BACKGROUND_TURNS]
        on_sending = arrived_soon and not summary.at_end
        triggers[summary.row.id] = "auto" if on_sending or summary.cut_a_turn_short else "manual"
        if on_sending and summary.later and (sender := summary.later[0].turn):
            sender.triggers_summary = True
        if carrier and carrier.row.timestamp < replaced_from:
            replaced_from = carrier.row.timestamp
            if carrier.turn and carrier.turn.stored.chat == chat.id:
                carrier.turn.summary = summary.row
                carrier.turn.continues_from = (
                    summary.before.ended_at if summary.cut_a_turn_short else None
                )
    return triggers


def _opening_prompt(turn: Turn) -> float:
    if turn.rows:
        return turn.rows[0].prompt_tokens
    return turn.stored.prompt if turn.calls == 1 else math.nan


def move_to_regenerations(turns: Collection[Turn]) -> None:
    """Regenerating the triggering turn sends the summary one turn early. Its shorter prompt shows
    that."""
    originals = {
        (turn.stored.chat, turn.stored.timestamp): turn for turn in turns if not turn.stored.variant
    }
    early_carriers: dict[str, Turn] = {}  # by chat
    for turn in turns:
        chat = turn.stored.chat
        original = originals.get((chat, turn.stored.timestamp))
        if turn.summary and chat in early_carriers:
            early_carriers.pop(chat).summary = turn.summary
            turn.summary = None
        elif (
            original
            and original.triggers_summary
            and _opening_prompt(turn) < SUMMARISED_SHARE * _opening_prompt(original)
        ):
            early_carriers.setdefault(chat, turn)
