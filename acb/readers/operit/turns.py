"""Which turn was the first to carry each summary, which Operit's tables leave unsaid.

The app makes a summary's timestamp up, so that it sorts after what it covers. A summary comes about
in three ways:

- On sending. The turn that passes the threshold starts the summary in the background, and is itself
  sent without it.
- At the chat's end, by the user or because a turn overflowed. It is stamped 1 ms after the last
  row.
- By the user at an earlier message, which can be many turns back.

Only the order in which rows were inserted tells which turn was the first to be sent after it.
"""

import math
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from acb.readers.row_types import Request
from acb.skills.operit import Chat, Message, turn_key

BACKGROUND_TURNS = 2  # a summary started on sending arrives within this many turns
# A regeneration that sends less than this share of the original's prompt holds the summary.
SUMMARISED_SHARE = 0.95


class Carried(NamedTuple):
    """Something new in a prompt."""

    step: int  # which of the turn's requests is the first to carry it
    tool: str | None  # None for the user's words
    size: int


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
        row.purpose = purpose
        row.for_conversation = self.stored.chat


Turns = dict[tuple[int, int, int], Turn]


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
            before = rows[max(index - 1, 0)]
            after = rows[min(index + 1, len(rows) - 1)]
            yield Summary(row, before, after, openings[bisect_right(times, row.timestamp) :])


def _carries(opening: Message, summary: Summary, chat: Chat) -> bool:
    """Whether the summary existed when the turn with this first row was sent."""
    copied_by_branch = chat.parent is not None and summary.row.timestamp < chat.created_at
    if summary.at_end or (copied_by_branch and opening.timestamp >= chat.created_at):
        return True
    if summary.row.order > summary.after.order:  # newer builds number rows as they insert them
        return opening.order > summary.row.order
    # So does SQLite, until a branch copies them.
    if summary.row.id > summary.after.id and not copied_by_branch:
        return opening.id > summary.row.id
    # No trace is left, so assume that it was written during one turn.
    return opening is not summary.after


def mark_turns(chat: Chat, rows: Sequence[Message], turns: Turns) -> dict[int, str]:
    """Mark the chat's first turn, and the turns around its summaries.

    Returns each summary's trigger, by row id.
    """
    openings = _openings(rows, turns)
    first = openings[0].turn if openings else None
    if first and first.stored.chat == chat.id:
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
    """Regenerating the triggering turn sends the summary a turn early, in a shorter prompt."""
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
