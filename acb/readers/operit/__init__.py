"""Operit's backups: the live ledger rows, plus a row for each paid turn that has none."""

import sqlite3
import zipfile
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from acb.readers.history import Conversation, History
from acb.readers.operit.app_counts import set_app_tokens
from acb.readers.operit.ledger import Ledger
from acb.readers.operit.message_parts import add_messages
from acb.readers.operit.stored_rows import (
    Scanned,
    read_ledger,
    read_prices,
    scan_messages,
    sound_chats,
)
from acb.readers.operit.turns import Turn, Turns, mark_turns, move_to_regenerations
from acb.readers.row_types import Compaction, Request, Usage
from acb.readers.session_files import note_unread_sessions
from acb.skills.operit import (
    Chat,
    Message,
    check_schema,
    columns,
    ended_at,
    guessed_turns,
    hit_rates,
    open_database,
    paid_turns,
    provider_type,
    snapshot_time,
    started_at,
    turn_key,
)

# The samples' zip comment, so that a copy keeps its label.
SIMULATED = b"Simulated by Agent Cache Boost"
# By provider type: whether the app sends earlier thinking back. For any other it is not known.
RESENDS_THINKING = {
    "deepseek": True,
    "moonshot": True,
    "mimo": True,
    "anthropic": False,
    "anthropic_generic": False,
    "baidu": False,
    "lmstudio": False,
    "minimax": False,
    "openai": False,
    "openai_generic": False,
    "openai_local": False,
    "other": False,
    "zhipu": False,
}


class Stored(NamedTuple):
    """What the tables of chats and messages hold."""

    chats: list[Chat]
    scanned: list[Scanned]
    by_chat: dict[str, list[Message]]  # without the regenerations
    turns: Turns  # those that were paid for
    attempts: dict[int, Compaction]  # the summaries, by row id


def _note_answers(turns: Turns, scanned: Sequence[Scanned]) -> None:
    """Give each turn what its answer carried.

    A turn without ledger rows shows the number of its requests only in its text. A reply that was
    split over several rows keeps no such trace.
    """
    answers = [answer for answer in scanned if answer.row.sender == "ai"]
    originals = [answer.row for answer in answers if not answer.row.variant]
    split_into = Counter((row.chat, row.sent_at) for row in originals)
    for answer in answers:
        row = answer.row
        turn = turns.get(turn_key(row))
        if not turn or turn.stored.chat != row.chat:
            continue
        turn.carried += answer.carried
        if not turn.rows and turn.stored.id == row.id and split_into[row.chat, row.sent_at] <= 1:
            turn.calls = len(answer.app_counts)


def _add_turn(chat: Conversation, turn: Turn) -> list[Request]:
    stored = turn.stored
    provider = provider_type(stored.provider)
    chat.turn_id = str(turn.start)
    chat.opened = not turn.first
    chat.facts["resends_thinking"] = RESENDS_THINKING.get(provider)
    chat.facts["configuration_name"] = stored.provider.partition("/")[2] or None
    if not turn.rows:
        summed = chat.request(
            turn.start,
            stored.model,
            Usage(stored.prompt, stored.cached, stored.output),
            provider=provider,
            grain="turn",
            calls=turn.calls,
            estimated=turn.guess,
        )
        return [summed]
    waiting = deque(sorted(turn.carried, key=lambda carried: carried.step))
    for step, row in enumerate(turn.rows):
        while waiting and waiting[0].step <= step:
            carried = waiting.popleft()
            chat.carries(carried.tool, carried.size)
        chat.add(row)
    for carried in waiting:  # by the next turn
        chat.carries(carried.tool, carried.size)
    return turn.rows


def _add_requests(
    history: History,
    turns: Turns,
    ledger: Ledger,
    chats: dict[str, list[Message]],
    attempts: dict[int, Compaction],
) -> None:
    last_request: dict[Turn, Request] = {}
    first_request: dict[tuple[str, int], Request] = {}  # by chat, and the answer's timestamp
    for turn in turns.values():
        chat = history.conversation(turn.stored.chat)
        if not chat.step and not turn.first:  # a branch goes on from the last turn that it copied
            copies = (
                turns.get(turn_key(row))
                for row in reversed(chats[chat.id])
                if row.timestamp <= turn.stored.timestamp
            )
            paid_before = (last_request[copy] for copy in copies if copy in last_request)
            chat.continues(next(paid_before, None), "fork")
        if turn.summary:
            chat.summary = attempts.get(turn.summary.id) or Compaction(
                chat.id, turn.start, "completed"
            )
        answer = chat.id, turn.stored.timestamp
        if turn.stored.variant and "fork" not in chat.events:
            # A regeneration sends its original's first prompt again.
            chat.rolls_back(first_request.get(answer))
        requests = _add_turn(chat, turn)
        first_request[answer] = requests[0]
        last_request[turn] = requests[-1]
    for row in ledger.rows:
        if row.purpose != "chat":
            row.seq = len(history.requests)
            history.requests.append(row)


def _add_chats(
    history: History,
    chats: Sequence[Chat],
    by_chat: dict[str, list[Message]],
    turns: Turns,
) -> dict[int, Compaction]:
    """Add the conversations and their summaries. Returns those summaries, by row id."""
    attempts = {}
    summarised_at = set()  # a branch's copy of a summary is no new attempt
    for chat in chats:
        conversation = history.conversation(chat.id)
        conversation.facts = {
            "title": chat.title,
            "card": chat.card or None,
            "parent_id": chat.parent,
            "window_tokens": chat.window_tokens,
            "subagent": chat.is_subagent,
            "session_id": chat.id,
        }
        if chat.is_subagent and chat.parent in history.conversations:
            conversation.facts["session_id"] = history.conversations[chat.parent].facts[
                "session_id"
            ]
        triggers = mark_turns(chat, by_chat[chat.id], turns)
        for row in by_chat[chat.id]:
            if row.id in triggers and row.timestamp not in summarised_at:
                attempts[row.id] = conversation.compaction(row.timestamp, trigger=triggers[row.id])
                summarised_at.add(row.timestamp)
        conversation.summary = None
    return attempts


def _details(database: sqlite3.Connection, turns: Turns, ledger: Ledger) -> dict[str, Any]:
    """How the backup is stored, and how well its ledger matched its turns."""
    since_ledger = [turn for turn in turns.values() if ended_at(turn.stored) >= ledger.began]
    linked = sum(turn.exact for turn in since_ledger)
    return {
        "schema": database.execute("PRAGMA user_version").fetchone()[0] or None,
        "storage": "sections" if "sections" in columns(database, "messages") else "content",
        "has_ledger": bool(columns(database, "token_usage_records")),
        "turns": len(turns),
        "turns_since_ledger": len(since_ledger),
        "turns_linked_share": linked / len(since_ledger) if since_ledger else None,
        "turns_partly_linked": sum(bool(turn.rows) and not turn.exact for turn in turns.values()),
    }


def read_turns(database: sqlite3.Connection, history: History) -> Stored:
    """Also adds the conversations and their summaries."""
    chats = sound_chats(database, history)
    scanned = scan_messages(database, history)
    regenerations = [message.row for message in scanned if message.row.variant]
    rows = [message.row for message in scanned if not message.row.variant]
    rows.sort(key=lambda row: (row.timestamp, row.id))
    paid = paid_turns(chats, rows + regenerations)
    turns = {turn_key(stored): Turn(stored, started_at(stored)) for stored in paid}
    by_chat = defaultdict(list)
    for row in rows:
        by_chat[row.chat].append(row)
    return Stored(chats, scanned, by_chat, turns, _add_chats(history, chats, by_chat, turns))


def add_turns(
    database: sqlite3.Connection, history: History, stored: Stored, ledger: Ledger
) -> None:
    """Add the requests and the messages, once each turn has its rows of the ledger."""
    chats, scanned, by_chat, turns, attempts = stored
    guessed = guessed_turns([turn.stored for turn in turns.values()])
    for turn in turns.values():
        # Once the ledger has begun, it has a row for whatever a provider reported.
        is_since_ledger = ended_at(turn.stored) >= ledger.began
        turn.guess = not turn.rows and (is_since_ledger or turn.stored in guessed)
    _note_answers(turns, scanned)
    move_to_regenerations(turns.values())
    counts = {(row.chat, row.timestamp, row.variant): own for row, _, own, _ in scanned}
    for chat in chats:
        set_app_tokens(chat, by_chat[chat.id], counts, turns)
    _add_requests(history, turns, ledger, by_chat, attempts)

    if history.usage_only:
        # Pruning UI dumps is a step of the plan, so those are kept however the backup is loaded.
        with_dumps = {message.row.chat for message in scanned if message.may_hold_dump}
        add_messages(database, history, by_chat, turns, with_dumps)
        history.tool_calls = [call for call in history.tool_calls if call.pruned_tokens is not None]
    else:
        add_messages(database, history, by_chat, turns, {chat.id for chat in chats})
    read_prices(database, history)
    note_unread_sessions(database, "chatId", history)


def read_database(database: sqlite3.Connection, history: History) -> None:
    check_schema(database)
    stored = read_turns(database, history)
    paid = [turn.stored for turn in stored.turns.values()]
    for name, (hit_rate, rated_turns) in hit_rates(database, paid).items():
        if name in history.conversations:
            history.conversations[name].facts |= {"hit_rate": hit_rate, "turns": rated_turns}
    ledger = read_ledger(database, history)
    ledger.link(stored.turns.values())
    add_turns(database, history, stored, ledger)
    history.details |= _details(database, stored.turns, ledger)


def read(backups: Sequence[Path], history: History) -> None:
    (path,) = backups
    with open_database(path) as database:
        read_database(database, history)
    history.snapshot = snapshot_time(path)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            history.simulated = archive.comment == SIMULATED
