"""Operit's backups: the live ledger rows, plus a row for each paid turn that has none."""

import re
import sqlite3
import zipfile
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any, get_type_hints

from acb.readers.history import LEDGER, NOTICE, Compaction, Conversation, History, Request, Usage
from acb.readers.operit.turns import Carried, Ledger, Turn, Turns, mark_turns, move_to_regenerations
from acb.readers.operit.windows import NOT_COUNTED, Counts, set_app_tokens
from acb.readers.sessions import note_unread_sessions
from acb.settings import Price
from acb.skills import operit_tokens
from acb.skills.operit import (
    ON_PHONE,
    Chat,
    Message,
    attribute,
    check_schema,
    columns,
    ended_at,
    guessed_turns,
    hit_rates,
    open_database,
    paid_turns,
    pieces,
    provider_type,
    read_chats,
    read_messages,
    snapshot_time,
    started_at,
    steps,
    tool_name,
    turn_key,
)

# What the app adds to the user's message: the state of the workspace, and a plug-in's time, weather
# and memories.
INSERTED = re.compile(
    r'<(workspace_attachment|attachment(?= id="message_insert_extra_))\b[^>]*?(?:/>|>.*?</\1>)',
    re.S,
)
SIMULATED = (
    b"Simulated by Agent Cache Boost"  # the samples' zip comment, so that a copy keeps its label
)
PLAIN_ADAPTER = ("openai_generic", "openai_local", "lmstudio", "other", "zhipu", "baidu", "minimax")
RESENDS_THINKING = dict.fromkeys(("deepseek", "moonshot", "mimo"), True)
RESENDS_THINKING |= dict.fromkeys(
    ("openai", "anthropic", "anthropic_generic", *PLAIN_ADAPTER), False
)
Scanned = tuple[
    Message, list[Carried], int
]  # a row, what its text added to the prompts, and its number of requests
CHAT_KINDS, MESSAGE_KINDS = (list(get_type_hints(row).values()) for row in (Chat, Message))
LEDGER_KINDS = [str if kind == "str" else int for kind in LEDGER.values()]


def _is_sound(row: Sequence[Any], kinds: Sequence[Any], history: History) -> bool:
    """SQLite lets a column hold any kind of value. A row with a wrong one is counted, and costs no
    other."""
    is_sound = all(
        value is None or isinstance(value, kind) for value, kind in zip(row, kinds, strict=True)
    )
    history.skipped["unreadable_lines"] += not is_sound
    return is_sound


def _read_ledger(database: sqlite3.Connection, history: History) -> Ledger:
    if columns(database, "token_usage_records"):
        stored = database.execute(f"SELECT {', '.join(LEDGER)} FROM token_usage_records")
        history.ledger = [row for row in stored if _is_sound(row, LEDGER_KINDS, history)]
    rows = []
    for (
        number,
        time,
        _,
        configuration,
        provider,
        model,
        _,
        fresh,
        cached,
        write,
        total,
        output,
    ) in history.ledger:
        if configuration and time is not None:
            prompt = (fresh or 0) + (cached or 0) + (write or 0) if total is None else total
            kind = provider_type(provider)
            usage = Usage(prompt, None if kind in ON_PHONE else cached, output, write)
            rows.append(
                Request(
                    time,
                    model,
                    *usage,
                    number,
                    purpose="other",
                    provider=kind,
                    configuration=configuration,
                )
            )
    return Ledger(rows)


def _read_prices(database: sqlite3.Connection, history: History) -> None:
    query = (
        "SELECT configId, provider, model, billingMode, currency, inputPricePerMillion, "
        "cachedInputPricePerMillion, "
        "cacheWritePricePerMillion, outputPricePerMillion, pricePerRequest FROM token_stats_models"
    )
    rows = database.execute(query) if columns(database, "token_stats_models") else ()
    for (
        configuration,
        provider,
        model,
        mode,
        currency,
        fresh,
        cached,
        write,
        output,
        per_request,
    ) in rows:
        price = Price(
            fresh,
            cached,
            write,
            None,
            output,
            per_request if mode == "COUNT" else None,
            "USD" if currency == "USD" else "CNY",
        )
        history.app_prices[configuration, provider_type(provider), model] = price


def _scan(database: sqlite3.Connection, history: History) -> tuple[list[Scanned], Counts, set[str]]:
    """Every row, the app's count of it, and the chats that may hold a UI dump. The text is read
    once, and let go."""
    scanned, counts, with_dumps = [], Counts(), set()
    asked: dict[str, list[Carried]] = {}  # each chat's unanswered question
    for row, text in chain(read_messages(database), read_messages(database, variants=True)):
        if not _is_sound((*row, text), [*MESSAGE_KINDS, str], history):
            continue
        carried: list[Carried] = []
        counted = [0 if row.sender == "ai" else operit_tokens(text)]
        if row.sender == "user":
            typed = len(INSERTED.sub("", text))
            asked[row.chat] = [(0, None, typed), (0, NOTICE, len(text) - typed)]
        elif row.sender == "ai":
            carried += asked.pop(row.chat, [])
            for step, kind, piece, attributes in steps(text):
                if step == len(counted):
                    counted.append(0)
                if kind not in NOT_COUNTED:
                    counted[step] += operit_tokens(piece)
                if kind == "tool_result":
                    carried.append((step + 1, attribute(attributes, "name"), len(piece)))
                    if "UI Elements:" in piece or "bounds=" in piece:
                        with_dumps.add(row.chat)
        scanned.append((row, carried, len(counted)))
        counts[row.chat, row.timestamp, row.variant] = counted
    return scanned, counts, with_dumps


def _note_answers(turns: Turns, scanned: Sequence[Scanned]) -> None:
    """A turn without ledger rows shows its requests only in its text. Split replies keep no such
    trace."""
    stored_as = Counter(
        (row.chat, row.sent_at) for row, _, _ in scanned if row.sender == "ai" and not row.variant
    )
    for row, carried, calls in scanned:
        if (
            row.sender == "ai"
            and (turn := turns.get(turn_key(row)))
            and turn.stored.chat == row.chat
        ):
            turn.carried += carried
            if not turn.rows and turn.stored.id == row.id and stored_as[row.chat, row.sent_at] <= 1:
                turn.calls = calls


def _add_turn(chat: Conversation, turn: Turn) -> list[Request]:
    stored, provider = turn.stored, provider_type(turn.stored.provider)
    chat.turn_id, chat.opened = str(turn.start), not turn.first
    chat.facts["resends_thinking"] = RESENDS_THINKING.get(provider)
    if not turn.rows:
        summed: dict[str, Any] = {
            "provider": provider,
            "grain": "turn",
            "calls": turn.calls,
            "estimated": turn.guess,
        }
        return [
            chat.request(
                turn.start,
                stored.model,
                Usage(stored.prompt, stored.cached, stored.output),
                **summed,
            )
        ]
    waiting = deque(sorted(turn.carried, key=lambda result: result[0]))
    for step, row in enumerate(
        [*turn.rows, None]
    ):  # what the turn's own requests leave, the next turn carries
        while waiting and (row is None or waiting[0][0] <= step):
            chat.carries(*waiting.popleft()[1:])
        if row:
            chat.add(row)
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
            chat.continues(
                next((last_request[copy] for copy in copies if copy in last_request), None), "fork"
            )
        if turn.summary:
            chat.summary = attempts.get(turn.summary.id) or Compaction(
                chat.id, turn.start, "completed"
            )
        answer = chat.id, turn.stored.timestamp
        if (
            turn.stored.variant and "fork" not in chat.events
        ):  # a regeneration sends its original's first prompt again
            chat.rolls_back(first_request.get(answer))
        requests = _add_turn(chat, turn)
        first_request[answer], last_request[turn] = requests[0], requests[-1]
    for row in ledger.rows:
        if row.purpose != "chat":
            row.seq = len(history.requests)
            history.requests.append(row)


def _add_message(
    chat: Conversation, row: Message, text: str, turn: Turn | None, copied: bool
) -> None:
    chat.enter_turn(str(turn.start) if turn else None)
    counts = {
        "inputTokens": row.prompt,
        "cachedInputTokens": row.cached,
        "outputTokens": row.output,
    }
    chat.message(row.timestamp, row.sender, copied=copied, **counts)
    if row.sender != "ai":
        own = "summary" if row.sender == "summary" else "user"
        for kind, piece, _ in pieces(text):
            chat.part(
                {"think": "thinking", "tool_call": kind, "tool_result": kind}.get(kind, own), piece
            )
        return
    for step, kind, piece, attributes in steps(text):
        # Results name no call, but come in the calls' order.
        if kind == "tool_call":
            chat.tool_call(f"{row.id}/{step}", tool_name(piece, attributes), piece, step + 1)
        elif kind == "tool_result":
            chat.tool_result(
                f"{row.id}/{step}", piece, attribute(attributes, "status") == "error", step + 1
            )
        else:
            chat.part("thinking" if kind == "think" else "reply", piece, step + 1)


def _add_messages(
    database: sqlite3.Connection,
    history: History,
    chats: dict[str, list[Message]],
    turns: Turns,
    wanted: set[str],
) -> None:
    """The messages of the wanted chats. The others only show which rows a branch has copied."""
    seen: set[tuple[int, int]] = set()
    for name, chat in history.conversations.items():
        sound = {row.id for row in chats[name]}
        rows = (
            (pair for pair in read_messages(database, chat=name) if pair[0].id in sound)
            if name in wanted
            else ()
        )
        for row, text in sorted(rows, key=lambda pair: (pair[0].timestamp, pair[0].id)):
            _add_message(
                chat, row, text, turns.get(turn_key(row)), (row.timestamp, row.sent_at) in seen
            )
        seen.update((row.timestamp, row.sent_at) for row in chats[name])


def read_database(database: sqlite3.Connection, history: History) -> None:
    check_schema(database)
    chats = [chat for chat in read_chats(database) if _is_sound(chat, CHAT_KINDS, history)]
    ledger = _read_ledger(database, history)
    scanned, counts, with_dumps = _scan(database, history)
    rows = sorted(
        (row for row, _, _ in scanned if not row.variant), key=lambda row: (row.timestamp, row.id)
    )
    paid = paid_turns(chats, rows + [row for row, _, _ in scanned if row.variant])
    turns = {turn_key(stored): Turn(stored, started_at(stored)) for stored in paid}
    by_chat = defaultdict(list)
    for row in rows:
        by_chat[row.chat].append(row)
    rates, attempts, summarised_at = hit_rates(database, paid), {}, set()
    for chat in chats:
        conversation = history.conversation(chat.id)
        conversation.facts = {
            "title": chat.title,
            "parent_id": chat.parent,
            "window_tokens": chat.window_tokens,
            "session_id": chat.id,
        }
        conversation.facts |= dict(zip(("hit_rate", "turns"), rates.get(chat.id, ()), strict=False))
        triggers = mark_turns(chat, by_chat[chat.id], turns)
        for row in by_chat[chat.id]:
            if (
                row.id in triggers and row.timestamp not in summarised_at
            ):  # a branch's copy is no new attempt
                attempts[row.id] = conversation.compaction(row.timestamp, trigger=triggers[row.id])
                summarised_at.add(row.timestamp)
        conversation.summary = None
    ledger.link(turns.values())
    guessed = guessed_turns(paid)
    for turn in turns.values():  # once the ledger has begun, it has a row for whatever was reported
        turn.guess = not turn.rows and (
            ended_at(turn.stored) >= ledger.began or turn.stored in guessed
        )
    _note_answers(turns, scanned)
    move_to_regenerations(turns.values())
    for chat in chats:
        set_app_tokens(chat, by_chat[chat.id], counts, turns)
    _add_requests(history, turns, ledger, by_chat, attempts)
    _add_messages(
        database,
        history,
        by_chat,
        turns,
        with_dumps if history.usage_only else {chat.id for chat in chats},
    )
    if history.usage_only:  # pruning UI dumps is a step of the plan, however the backup is loaded
        history.messages, history.parts = [], []
        history.tool_calls = [call for call in history.tool_calls if call.pruned_tokens is not None]
    _read_prices(database, history)
    note_unread_sessions(database, "chatId", history)
    since_ledger = [turn for turn in turns.values() if ended_at(turn.stored) >= ledger.began]
    history.details |= {
        "schema": database.execute("PRAGMA user_version").fetchone()[0] or None,
        "storage": "sections" if "sections" in columns(database, "messages") else "content",
        "has_ledger": bool(columns(database, "token_usage_records")),
        "turns": len(turns),
        "turns_since_ledger": len(since_ledger),
        "turns_linked_share": sum(turn.exact for turn in since_ledger) / len(since_ledger)
        if since_ledger
        else None,
        "turns_partly_linked": sum(bool(turn.rows) and not turn.exact for turn in turns.values()),
    }


def read(backups: Sequence[Path], history: History) -> None:
    (path,) = backups
    with open_database(path) as database:
        read_database(database, history)
    history.snapshot = snapshot_time(path)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            history.simulated = archive.comment == SIMULATED
