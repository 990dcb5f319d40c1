"""Which stored turn each of Operit2's requests belongs to, and which turn follows a summary."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from acb.readers.history import History
from acb.readers.operit import Stored
from acb.readers.operit.turns import BACKGROUND_TURNS, Turn
from acb.readers.operit2.usage_records import Record
from acb.readers.row_types import Compaction
from acb.skills.operit import TOGETHER_MS, Message, ended_at

ACTIVE_MS = 10 * 60_000  # a chat with a request this near to a summary call was in use


def _by_chat(stored: Stored) -> dict[str, list[Turn]]:
    chats = defaultdict(list)
    for turn in stored.turns.values():
        chats[turn.stored.chat].append(turn)
    return chats


def _stored_turn(turns: Sequence[Turn], time: float) -> Turn | None:
    """The turn that was running at this time, if it has no request yet."""
    place = bisect_right(turns, time, key=lambda turn: turn.start)
    turn = turns[place - 1] if place else None
    return turn if turn and not turn.rows and time <= ended_at(turn.stored) + TOGETHER_MS else None


def link(records: Sequence[Record], stored: Stored, history: History) -> None:
    """Give each turn its requests. One whose messages were deleted is added to the turns."""
    chats = _by_chat(stored)
    running: dict[str, Turn] = {}
    turns = list(stored.turns.items())
    for record in records:
        if not record.chat:
            continue
        history.conversation(record.chat).facts.setdefault("session_id", record.chat)
        if record.request.purpose != "chat":
            continue
        if record.opens_turn or record.chat not in running:
            turn = _stored_turn(chats[record.chat], record.request.time)
            if not turn:
                answer = record.as_message()
                turn = Turn(answer, answer.sent_at)
                turns.append(((answer.sent_at, answer.id, 0), turn))
            running[record.chat] = turn
        running[record.chat].rows.append(record.request)
    stored.turns.clear()
    stored.turns.update(sorted(turns, key=lambda item: item[1].start))
    branches = {chat.id for chat in stored.chats if chat.parent}
    for name, own in _by_chat(stored).items():
        if own[0].stored.id < 0 and name not in branches:
            for turn in own:
                turn.first = turn is own[0]


def _shorter_after(turns: Sequence[Turn], time: float) -> Turn | None:
    """The first of the next few turns whose prompt is shorter than the one before."""
    place = bisect_right(turns, time, key=lambda turn: turn.rows[0].time)
    for before, turn in pairwise(turns[max(place - 1, 0) : place + BACKGROUND_TURNS]):
        if turn.rows[0].prompt_tokens < before.rows[-1].prompt_tokens:
            return turn
    return None


def _distance(turns: Sequence[Turn], time: float) -> float:
    place = bisect_right(turns, time, key=lambda turn: turn.rows[0].time)
    around = turns[max(place - 1, 0) : place + 1]
    return min((abs(row.time - time) for turn in around for row in turn.rows), default=math.inf)


def _take_summary(turns: Sequence[Turn], unplaced: list[Message], time: float) -> Message | None:
    """The stored summary that a call wrote, away from the turn that the messages' order gave it."""
    earlier = [row for row in unplaced if turns[0].start <= row.timestamp <= time]
    if not earlier:
        return None
    summary = earlier[-1]
    unplaced[:] = [row for row in unplaced if row.timestamp > summary.timestamp]
    for turn in turns:
        if turn.summary == summary:
            turn.summary = None
    return summary


def place_summaries(records: Sequence[Record], stored: Stored, history: History) -> None:
    """A summary is first sent by the turn whose prompt shrinks after the call that wrote it."""
    chats = {name: [turn for turn in own if turn.rows] for name, own in _by_chat(stored).items()}
    unplaced = {
        name: [row for row in stored.by_chat[name] if row.id in stored.attempts] for name in chats
    }
    # Older builds name no chat. Then it is one that holds a summary, or whose messages are gone.
    possible = [name for name in chats if unplaced[name] or not stored.by_chat[name]]
    placed: set[Turn] = set()
    for call in (record for record in records if record.request.purpose == "summary"):
        time = call.request.time
        distances = {name: _distance(chats[name], time) for name in possible}
        nearest = sorted(possible, key=distances.__getitem__)
        in_use = [name for name in nearest if distances[name] <= ACTIVE_MS]
        for name in [call.chat] if call.chat else in_use or nearest[:1]:
            carrier = _shorter_after(chats.get(name, []), time)
            if not carrier or carrier in placed:
                continue
            call.request.for_conversation = name
            carrier.summary = _take_summary(chats[name], unplaced[name], time)
            if not carrier.summary:  # it was deleted, so its call stands for it
                carrier.summary = call.as_message()
                attempt = Compaction(name, time, "completed")
                stored.attempts[carrier.summary.id] = attempt
                history.compactions.append(attempt)
            placed.add(carrier)
            break
