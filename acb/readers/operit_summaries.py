"""Find the turn that first carried each Operit summary. A summary's timestamp is made up, so it cannot tell."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

from acb.readers.operit_ledger import Turn
from acb_gauge.database import Chat, Message
from acb_gauge.turns import turn_key

Opening = tuple[Message, Turn | None]  # a turn's first row, and the turn if it was paid for


def _openings(rows: Sequence[Message], turns: Mapping[tuple[int, int, int], Turn]) -> list[Opening]:
    openings: list[Opening] = []
    asked = None
    for row in rows:
        turn = turns.get(turn_key(row))
        if row.sender == "user":
            asked = row
            if turn and turn.stored.sender == "user":
                openings.append((row, turn))
        elif row.sender == "ai" and (asked or openings or turn):  # not a character's opening line
            if not (turn and openings and openings[-1][1] is turn):  # not a split reply's later row
                openings.append((asked or row, turn))
            asked = None
    return openings


def _carrier(summary: Message, before: Message, after: Message, later: Sequence[Opening], chat: Chat) -> Opening | None:
    """`later` holds the turns that open after the summary; `before` and `after` are the rows around it."""
    copied = chat.parent is not None and summary.timestamp < chat.created_at
    for index, opening in enumerate(later):
        first = opening[0]
        if summary.timestamp == before.timestamp + 1 or (copied and first.timestamp >= chat.created_at):
            carries = True
        elif summary.order > after.order:
            carries = first.order > summary.order
        elif summary.id > after.id and not copied:
            carries = first.id > summary.id
        else:  # no trace of insertion order: assume a summary written in the background of one turn
            carries = index > 0 or first is not after
        if carries:
            return opening
    return None


def _opening_prompt(turn: Turn) -> float:
    return turn.rows[0].prompt if turn.rows else turn.stored.prompt if turn.calls == 1 else float("nan")


def mark_turns(chat: Chat, rows: Sequence[Message], turns: Mapping[tuple[int, int, int], Turn]) -> dict[int, str]:
    """Mark the chat's first turn and the turns around its summaries. Returns each summary's trigger, by row id."""
    openings = _openings(rows, turns)
    if openings and (turn := openings[0][1]) and turn.stored.chat == chat.id:
        turn.first = True
    times = [first.timestamp for first, _ in openings]
    triggers, newest_carrier = {}, float("inf")
    for index in reversed([index for index, row in enumerate(rows) if row.sender == "summary"]):
        summary, before, after = rows[index], rows[max(index - 1, 0)], rows[min(index + 1, len(rows) - 1)]
        start = bisect_right(times, summary.timestamp)
        later = openings[start:]
        at_end = summary.timestamp == before.timestamp + 1
        first, turn = _carrier(summary, before, after, later, chat) or (None, None)
        # An automatic summary arrives within a turn or two; one that the user placed earlier can take many.
        on_send = not at_end and (first is None or first in [row for row, _ in later[1:3]])
        cut_short = at_end and after.sender == "ai"
        triggers[summary.id] = "auto" if on_send or cut_short else "manual"
        if on_send and later and (trigger := later[0][1]):
            trigger.triggers_summary = True
        if first and first.timestamp < newest_carrier:  # else a later summary had already replaced it
            newest_carrier = first.timestamp
            if turn and turn.stored.chat == chat.id:
                turn.summary, turn.continues_from = summary, before.ended_at if cut_short else None
    return triggers


def move_to_regenerations(turns: Sequence[Turn]) -> None:
    """Regenerating the triggering turn sends the summary one turn early. Its shorter prompt shows that."""
    originals = {(turn.stored.chat, turn.stored.timestamp): turn for turn in turns if not turn.stored.variant}
    early: dict[str, Turn] = {}
    for turn in turns:
        chat, original = turn.stored.chat, originals.get((turn.stored.chat, turn.stored.timestamp))
        if turn.summary and (variant := early.pop(chat, None)):
            variant.summary, turn.summary = turn.summary, None
        elif original and original.triggers_summary and _opening_prompt(turn) < 0.95 * _opening_prompt(original):
            early.setdefault(chat, turn)
