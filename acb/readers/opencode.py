"""opencode's database, its older storage/ folder, and its exports. Its accounts and keys are never queried."""

import re
import sqlite3
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

from acb.agents import version_number
from acb.readers.files import decoded, read_json
from acb.readers.head import Head
from acb.readers.history import History, Usage
from acb.readers.sessions import Paid, Row, Session, read_in_order, with_cached
from acb.readers.texts import text_of
from acb.words import problem
from acb_gauge.backup import open_database
from acb_gauge.database import columns

Stored = Iterator[tuple[Row, list[Row]]]  # as an export has it: each session's info, and its {info, parts} messages
REASONING_APART_SINCE = (1, 4)  # `output` held it in 1.2, and does not in 1.14. `total` tells, where there is one


def _from_newer_table(kind: str, data: Row) -> Row:
    """A row of `session_message`, which holds its own parts."""
    model = data.get("model") or {}
    info = data | {
        "role": "user" if kind == "user" else "assistant",
        "summary": kind == "compaction",
        "modelID": model.get("id"),
        "providerID": model.get("providerID"),
        "variant": model.get("variant"),
    }
    return {
        "info": info,
        "parts": data.get("content") or [{"type": "text", "text": data.get("text") or data.get("summary")}],
    }


def _messages(database: sqlite3.Connection, session: str, history: History) -> list[Row]:
    def rows(table: str, label: str, order: str) -> list[tuple[str, Row]]:
        query = f"SELECT {label}, CAST(data AS BLOB) FROM {table} WHERE session_id = ? ORDER BY {order}"
        found = database.execute(query, (session,)) if "session_id" in columns(database, table) else ()
        return [(name, row) for name, data in found if (row := decode(data or b""))]

    decode = decoded(Row, history)
    messages: Row = {name: {"info": row, "parts": []} for name, row in rows("message", "id", "time_created, id")}
    for name, part in rows("part", "message_id", "id"):
        messages.get(name, {"parts": []})["parts"].append(part)
    # Both tables may hold the same messages, so the newer one only goes on from where the other ends.
    end = max((max(message["info"]["time"].values()) for message in messages.values()), default=0)
    newer = [
        _from_newer_table(kind, row)
        for kind, row in rows("session_message", "type", "time_created, id")
        if kind in ("user", "assistant", "compaction") and row["time"]["created"] > end
    ]
    return [*messages.values(), *newer]


def _in_database(path: Path, history: History) -> Stored:
    with open_database(path) as database:
        if lacking := {"id", "parent_id", "directory", "title", "version"} - columns(database, "session"):
            raise problem("field_missing", name=path.name, field=f"session.{min(lacking)}")
        order = "time_created, id" if "time_created" in columns(database, "session") else "rowid"
        query = f"SELECT id, parent_id, directory, title, version FROM session ORDER BY {order}"
        for row in database.execute(query).fetchall():
            with history.reading(path):
                info = dict(zip(("id", "parentID", "directory", "title", "version"), row, strict=True))
                yield info, _messages(database, row[0], history)


def _in_storage(storage: Path, history: History) -> Stored:
    def stored(folder: Path, pattern: str = "*.json") -> Iterator[tuple[str, Row]]:
        for path in sorted(folder.glob(pattern)):
            with history.reading(path):
                yield path.stem, decode(path.read_bytes()) or dict(read_json(path))  # the latter names a fault

    decode = decoded(Row, History(""))
    for name, info in sorted(stored(storage / "session", "*/*.json"), key=lambda found: found[1]["time"]["created"]):
        messages = [
            {"info": message, "parts": [part for _, part in stored(storage / "part" / key)]}
            for key, message in stored(storage / "message" / name)
        ]
        yield info, sorted(messages, key=lambda message: message["info"]["time"]["created"])


def _in_export(path: Path, history: History) -> Stored:
    export = read_json(path)
    yield export["info"], export["messages"]


def _usage(tokens: Row, version: str | None) -> Usage:
    cache, reasoning = tokens.get("cache") or {}, int(tokens.get("reasoning") or 0)
    usage = with_cached(tokens["input"], cache.get("read"), output := int(tokens["output"]), cache.get("write"))
    is_old = () < version_number(version or "") < REASONING_APART_SINCE and reasoning <= output
    holds_reasoning = int(tokens["total"]) == usage.prompt + output if tokens.get("total") else is_old
    return usage if holds_reasoning else usage._replace(output=output + reasoning)


def _steps(info: Row, parts: list[Row]) -> list[tuple[Row, list[Row]]]:
    """Each request of a message, with the parts that it brought. Mostly there is one."""
    ends = [at + 1 for at, part in enumerate(parts) if part["type"] == "step-finish" and part.get("tokens")]
    steps = [(parts[end - 1], parts[start:end]) for start, end in pairwise([0, *ends])]
    return steps if len(steps) > 1 else [(info, parts)]


def _read_reply(session: Session, info: Row, parts: list[Row], version: str | None, trigger: str | None) -> None:
    is_summary = info.get("summary") is True
    for paid, brought in _steps(info, parts):
        if tokens := paid.get("tokens"):
            session.request(
                info.get("modelID"),
                _usage(tokens, version),
                "summary" if is_summary else "chat",
                key=info["time"]["created"],  # a fork gives its copies new ids, and one id can stand on several
                provider=info.get("providerID"),
                effort=info.get("variant"),
                reasoning_tokens=tokens.get("reasoning"),
                recorded_cost=paid.get("cost") or None,  # 0 also stands for a subscription
                version=version,
            )
        for part in () if is_summary else brought:
            if part["type"] in ("text", "reasoning"):
                session.says("reply" if part["type"] == "text" else "thinking", text_of(part))
            elif part["type"] == "tool":
                state, key = part["state"], part.get("callID") or part.get("id")
                session.calls(key, part.get("tool") or part["name"], state.get("input"))
                session.gets(key, text_of([state.get("output"), state.get("error"), state]), state["status"] == "error")
                session.time = max(session.time, state.get("time", {}).get("end") or 0)
    if error := info.get("error"):
        session.chat.events.add("interrupt" if "Aborted" in error.get("name", "") else "api_error")
    if is_summary and error:
        session.chat.compaction(session.time, "failed", trigger)
    elif is_summary:
        session.summarised(text_of([part for part in parts if part["type"] == "text"]), trigger)


def _read_session(path: Path, about: Row, messages: list[Row], history: History, paid: Paid) -> None:
    owner, facts = about.get("parentID"), {"title": about.get("title"), "folder": about.get("directory"), "log": path}
    session, trigger = Session(history, paid, about["id"], owner, **facts), None
    states = (part.get("state") for message in messages for part in message.get("parts", []))
    pruned_at = {state.get("time", {}).get("compacted") or 0 for state in states if isinstance(state, dict)}
    for message in messages:
        with history.reading(path):  # one odd message blocks no other
            info, parts = message["info"], message.get("parts", [])
            session.time, last = info["time"]["created"], session.chat.previous
            if last and any(last.time < time <= session.time for time in pruned_at):
                session.chat.events.add("microcompact")
            if "tokens" in info or info["role"] == "assistant":
                session.chat.facts["subagent_type"] = owner and (info.get("agent") or info.get("mode"))
                _read_reply(session, info, parts, about.get("version"), info.get("reason") or trigger)
            elif asked := next((part for part in parts if part["type"] == "compaction"), None):
                trigger = "auto" if asked.get("auto") else "manual"
            else:
                session.asks(text_of(parts))


def _order(path: Path) -> tuple[int, int]:
    """The database, then the folder that it was made from, then the exports by their start."""
    if path.is_dir() or Head(path).is_database:
        return path.is_dir(), 0
    created = re.search(r'"created":\s*(\d+)', Head(path).text)
    return 2, int(created[1]) if created else 0


def _read_file(path: Path, history: History, paid: Paid) -> None:
    stored = _in_storage if path.is_dir() else _in_database if Head(path).is_database else _in_export
    for about, messages in stored(path, history):
        _read_session(path, about, messages, history, paid)


read = partial(read_in_order, order=_order, read=_read_file)
