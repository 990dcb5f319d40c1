"""opencode's database, its older storage/ folder, and its exports.

Its tables of accounts and keys are never queried.
"""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from operator import itemgetter
from pathlib import Path

from acb.agents import version_number
from acb.agents.head import Head
from acb.readers.history import History
from acb.readers.json_files import decoded, read_json
from acb.readers.log_fields import Row, with_cached
from acb.readers.odd_records import one_record, readable_records
from acb.readers.row_types import Usage
from acb.readers.session_files import note_unread_sessions, read_in_order
from acb.readers.sessions import Paid, Session
from acb.readers.texts import text_of
from acb.skills.operit import columns, open_database
from acb.text_files import readable
from acb.words import problem

# As an export has it: each session's info, and its messages, each with `info` and `parts`.
Stored = Iterator[tuple[Row, list[Row]]]
# `output` held the reasoning in 1.2, and does not in 1.14. Where there is a `total`, that tells.
REASONING_APART_SINCE = (1, 4)
SESSION_TABLES = ("session", "session_v2")
SESSION_COLUMNS = {
    "id": "id",
    "parent_id": "parentID",
    "directory": "directory",
    "title": "title",
    "version": "version",
}
ROLES = {
    "compaction": "assistant",
    "synthetic": "inserted",
    "system": "inserted",
    "skill": "inserted",
    "shell": "inserted",
}


def _from_flat(data: Row) -> Row:
    """A message as opencode 2 stores and exports it, with its own parts, in the older shape."""
    model = data.get("model") or {}
    kind = data["type"]
    info = data | {
        "role": ROLES.get(kind, kind),
        "summary": kind == "compaction",
        "modelID": model.get("id"),
        "providerID": model.get("providerID"),
        "variant": model.get("variant"),
    }
    text = data.get("text") or data.get("summary") or (data.get("output") or {}).get("output")
    return {"info": info, "parts": data.get("content") or [{"type": "text", "text": text}]}


def _created(message: Row) -> float:
    return float(message["info"]["time"]["created"])


def _dated(messages: Iterable[Row], history: History) -> list[Row]:
    """Those that say when they were made, in that order."""
    dated = readable_records(messages, lambda message: (_created(message), message), history)
    return [message for _, message in sorted(dated, key=itemgetter(0))]


def _messages(database: sqlite3.Connection, session: str, history: History) -> list[Row]:
    def rows(table: str, label: str) -> list[tuple[str, Row]]:
        if "session_id" not in columns(database, table):
            return []
        query = f"SELECT {label}, CAST(data AS BLOB) FROM {table} WHERE session_id = ? ORDER BY id"
        stored = database.execute(query, (session,))
        found = ((name, decode(data or b"null")) for name, data in stored)
        return [(name, row) for name, row in found if row is not None]

    decode = decoded(Row, history)
    messages: Row = {name: {"info": row, "parts": []} for name, row in rows("message", "id")}
    for name, part in rows("part", "message_id"):
        if name in messages:
            messages[name]["parts"].append(part)
    older = _dated(messages.values(), history)
    flat = (row | {"type": kind} for kind, row in rows("session_message", "type"))
    newer = _dated(readable_records(flat, _from_flat, history), history)
    # An upgrade copies the messages into the newer table, so that one only goes on from where the
    # other ends.
    times = (
        time
        for message in older
        for time in message["info"]["time"].values()
        if isinstance(time, int | float)
    )
    end = max(times, default=0)
    return older + [message for message in newer if _created(message) > end]


def _sessions(database: sqlite3.Connection, path: Path) -> list[Row]:
    """The oldest first. An upgraded database has both tables, and keeps the newer up to date."""
    sessions: dict[str, Row] = {}
    for table in [name for name in SESSION_TABLES if columns(database, name)] or SESSION_TABLES:
        found = columns(database, table)
        if lacking := SESSION_COLUMNS.keys() - found:
            raise problem(
                "{name} is damaged, or in a version of its format that acb does not know: the "
                "field {field} is missing.",
                name=path.name,
                field=f"{table}.{min(lacking)}",
            )
        created = (
            "CAST(coalesce(time_created, 0) AS INTEGER)" if "time_created" in found else "rowid"
        )
        texts = ", ".join(f"CAST({name} AS TEXT)" for name in SESSION_COLUMNS)
        for row in database.execute(f"SELECT {texts}, {created} FROM {table} ORDER BY id"):
            sessions[row[0]] = dict(zip([*SESSION_COLUMNS.values(), "created"], row, strict=True))
    return sorted(sessions.values(), key=itemgetter("created"))


def _in_database(path: Path, history: History) -> Stored:
    with open_database(path) as database:
        for info in _sessions(database, path):
            yield info, _messages(database, info["id"], history)
        note_unread_sessions(database, "session_id", history)


def _in_storage(storage: Path, history: History) -> Stored:
    def stored(folder: Path, pattern: str = "*.json") -> Iterator[tuple[str, Row]]:
        for path in sorted(folder.glob(pattern)):
            with history.reading(path):
                # For a file that cannot be decoded, `read_json` says what is wrong.
                yield path.stem, decode(path.read_bytes()) or dict(read_json(path))

    decode = decoded(Row, History(""))
    sessions = (
        {"info": info | {"id": name}} for name, info in stored(storage / "session", "*/*.json")
    )
    for info in map(itemgetter("info"), _dated(sessions, history)):
        messages = [
            {"info": message, "parts": [part for _, part in stored(storage / "part" / key)]}
            for key, message in stored(storage / "message" / info["id"])
        ]
        yield info, _dated(messages, history)


def _in_export(path: Path, history: History) -> Stored:
    export = read_json(path)
    messages = readable_records(
        export["messages"], lambda row: row if "info" in row else _from_flat(row), history
    )
    location = export["info"].get("location")  # where opencode 2 gives the directory
    yield export["info"] | (location if isinstance(location, dict) else {}), list(messages)


def _usage(tokens: Row, version: str | None) -> Usage:
    cache = tokens.get("cache") or {}
    output = int(tokens["output"])
    reasoning = int(tokens.get("reasoning") or 0)
    usage = with_cached(tokens["input"], cache.get("read"), output, cache.get("write"))
    if tokens.get("total"):
        holds_reasoning = int(tokens["total"]) == usage.prompt + output
    else:
        is_old = () < version_number(str(version)) < REASONING_APART_SINCE
        holds_reasoning = is_old and reasoning <= output
    return usage if holds_reasoning else usage._replace(output=output + reasoning)


def _steps(info: Row, parts: list[Row]) -> list[tuple[Row, list[Row]]]:
    """Each request of a message, with the parts that it brought. Mostly there is one."""
    ends = [
        at + 1
        for at, part in enumerate(parts)
        if part["type"] == "step-finish" and part.get("tokens")
    ]
    steps = [(parts[end - 1], parts[start:end]) for start, end in pairwise([0, *ends])]
    return steps if len(steps) > 1 else [(info, parts)]


def _read_part(session: Session, part: Row) -> None:
    if part["type"] in ("text", "reasoning"):
        session.says("reply" if part["type"] == "text" else "thinking", text_of(part))
    elif part["type"] == "tool":
        state = part["state"]
        key = part.get("callID") or part.get("id")
        error = state.get("error")
        if isinstance(error, dict):
            error = error.get("message")
        session.calls(key, part.get("tool") or part["name"], state.get("input"))
        session.gets(key, text_of([state.get("output"), error, state]), state["status"] == "error")
        ended = state.get("time", {}).get("end") or part.get("time", {}).get("completed")
        session.time = max(session.time, ended or 0)


def _read_request(session: Session, info: Row, paid: Row, version: str | None) -> None:
    """`paid` is the message's info, or the part that ends one of its steps."""
    last = session.chat.previous
    # The version is that of the session's start, so it says nothing of a message of opencode 2.
    usage = _usage(paid["tokens"], None if "type" in info else version)
    session.request(
        info.get("modelID") or (last.model if last else None),  # a failed summary names none
        usage,
        "summary" if info.get("summary") is True else "chat",
        # Not the id: a fork gives its copies new ones, and one id can stand on several messages.
        key=info["time"]["created"],
        provider=info.get("providerID"),
        effort=info.get("variant"),
        reasoning_tokens=paid["tokens"].get("reasoning"),
        recorded_cost=paid.get("cost") or None,  # 0 also stands for a subscription
        version=version,
    )


def _read_reply(
    session: Session, info: Row, parts: list[Row], version: str | None, trigger: str | None
) -> None:
    is_summary = info.get("summary") is True
    for paid, brought in _steps(info, parts):
        if paid.get("tokens"):
            _read_request(session, info, paid, version)
        if not is_summary:
            for part in brought:
                with one_record(session.chat.history):
                    _read_part(session, part)
    if error := info.get("error"):
        kind = error.get("name") or error.get("type") or ""
        session.chat.events.add("interrupt" if "aborted" in kind.lower() else "api_error")
    if is_summary and (error or info.get("status") == "running"):
        session.chat.compaction(session.time, "failed" if error else "started", trigger)
    elif is_summary:
        session.summarised(text_of([part for part in parts if part["type"] == "text"]), trigger)


def _typed(part: Row) -> Row:
    """The part as it is. One without a type raises, and so is counted as odd."""
    return part | {"type": part["type"]}


def _pruned_at(part: Row) -> float | None:
    """When a tool's result was cleared from the prompt."""
    match part:
        case {"state": {"time": {"compacted": int(time) | float(time)}}}:
            return time
    return None


def _read_session(
    path: Path, about: Row, messages: list[Row], history: History, paid: Paid
) -> None:
    name = about.get("id") or readable(path.stem)
    owner = about.get("parentID")
    facts = {"title": about.get("title"), "folder": about.get("directory"), "log": path}
    session = Session(history, paid, name, owner, **facts)
    trigger = None
    pruned_at: set[float] = set()
    for message in messages:
        with one_record(history):
            info = message["info"]
            parts = list(readable_records(message.get("parts", []), _typed, history))
            session.time = _created(message)
            last = session.chat.previous
            pruned_at.update(filter(None, map(_pruned_at, parts)))
            if last and any(last.time < time <= session.time for time in pruned_at):
                session.chat.events.add("microcompact")
            if "tokens" in info or info["role"] == "assistant":
                agent = info.get("agent") or info.get("mode")
                session.chat.facts["subagent_type"] = agent if owner else None
                _read_reply(
                    session, info, parts, about.get("version"), info.get("reason") or trigger
                )
            elif asked := next((part for part in parts if part["type"] == "compaction"), None):
                trigger = "auto" if asked.get("auto") else "manual"
            elif info["role"] == "user":
                session.asks(text_of([part for part in parts if not part.get("synthetic")]))
                if inserted := text_of([part for part in parts if part.get("synthetic")]):
                    session.asks(inserted, opens_turn=False, typed=False)
            elif info["role"] == "inserted":
                session.asks(text_of(parts), opens_turn=False, typed=False)


def _order(path: Path) -> tuple[int, int]:
    """The database, then the folder that it was made from, then the exports by their start."""
    if path.is_dir() or Head(path).is_database:
        return path.is_dir(), 0
    created = re.search(r'"created":\s*(\d+)', Head(path).text)
    return 2, int(created[1]) if created else 0


def _stored(path: Path, history: History) -> Stored:
    if path.is_dir():
        return _in_storage(path, history)
    if Head(path).is_database:
        return _in_database(path, history)
    return _in_export(path, history)


def _read_file(path: Path, history: History, paid: Paid) -> None:
    for about, messages in _stored(path, history):
        with one_record(history):
            _read_session(path, about, messages, history, paid)


read = partial(read_in_order, order=_order, read=_read_file)
