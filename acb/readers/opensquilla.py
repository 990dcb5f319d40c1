"""OpenSquilla's sessions.db and session exports. The tables that hold its access tokens are never queried."""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from acb.readers.files import read_json
from acb.readers.history import Conversation, History, Usage
from acb.readers.texts import text_of
from acb.words import problem
from acb_gauge.backup import open_database
from acb_gauge.database import columns

Row = dict[str, Any]
PURPOSES = {"session_compaction": "summary", "session_naming": "title"}
SIDE_CALL = re.compile(r"memory_|meta_llm|auto_propose|vision_|onboarding_|profile_|prompt_cache_")
STATES = {"running": "started", "completed": "completed", "skipped": "skipped", "stale": "skipped"}


def _json(value: Any) -> Any:
    return (json.loads(value) if isinstance(value, str) and value else value) or {}


def _rows(database: sqlite3.Connection, table: str, wanted: str) -> list[Row]:
    """Those of the wanted columns that this version has."""
    found = columns(database, table)
    names = [name for name in wanted.split() if name in found]
    rows = database.execute(f"SELECT {', '.join(names)} FROM {table} ORDER BY rowid") if names else ()
    return [dict(zip(names, row, strict=True)) for row in rows]


def _turn_id(entry: Row) -> str | None:
    turn: str | None = _json(entry.get("turn_context")).get("turn_id")
    return turn


def _turn_events(entries: Iterable[Row]) -> list[Row]:
    """Turn sums in the shape of usage events, where there are no events."""
    events, asked_at = [], None
    for entry in entries:
        if usage := _json(entry.get("turn_usage")):
            legs = usage.get("execution_legs")
            added = {"cache_read_tokens": usage.get("cached_tokens"), "calls": len(legs) if legs else None}
            timing = {"started_at_ms": asked_at or entry["created_at"], "turn_id": _turn_id(entry)}
            events.append(usage | added | timing | {"origin": "backfilled_turn"})
        asked_at = entry["created_at"] if entry["role"] == "user" else None
    return events


def _attempts(outcomes: Iterable[Row], summaries: Iterable[Row]) -> list[Row]:
    entries = (entry for outcome in outcomes for entry in (outcome.get("activity_snapshot") or {}).get("entries", []))
    attempts = {entry["id"]: entry for entry in entries if entry.get("maintenance_type") == "context_compaction"}
    for row in summaries:
        done = {"state": "completed", "ended_at": row["created_at"], "source": row.get("trigger_reason")}
        done["tokens_before"] = row.get("tokens_before")
        attempts[row.get("compaction_id") or row["created_at"]] = done
    return list(attempts.values())


def _read_usage(chat: Conversation, events: list[Row], attempts: list[Row]) -> None:
    timed = [(e["started_at_ms"], e) for e in events] + [(a.get("ended_at") or a["at"], a) for a in attempts]
    for time, row in sorted(timed, key=lambda pair: pair[0]):
        if "input_tokens" not in row:
            chat.compaction(
                time, STATES.get(row["state"], "failed"), row.get("source"), row.get("reason"), row.get("tokens_before")
            )
            continue
        kind = row.get("run_kind") or ""
        purpose = PURPOSES.get(kind) or ("other" if SIDE_CALL.match(kind) else "chat")
        usage = Usage(row["input_tokens"], *(row.get(f"{n}_tokens") for n in ("cache_read", "output", "cache_write")))
        summed = {"grain": "turn", "calls": row.get("calls")} if row.get("origin") == "backfilled_turn" else {}
        chat.turn_id = row.get("turn_id")
        chat.request(
            time,
            row.get("model"),
            usage,
            purpose,
            provider=row.get("provider"),
            reasoning_tokens=row.get("reasoning_tokens"),
            **summed,
        )


def _read_text(chat: Conversation, entry: Row) -> None:
    chat.enter_turn(_turn_id(entry))
    text = entry.get("content") or ""
    chat.message(
        entry["created_at"], "ai" if entry["role"] == "assistant" else entry["role"], copied=entry.get("copied", False)
    )
    if entry["role"] != "assistant":
        chat.part("user", text)
        return
    if entry.get("reasoning_content"):
        chat.part("thinking", entry["reasoning_content"], 1)
    later, answered = 1, False
    for segment in _json(entry.get("tool_calls")) or [{"type": "text", "text": text}]:
        kind = segment.get("type")
        later, answered = later + (answered and kind != "tool_result"), kind == "tool_result"
        if kind == "tool_use":
            chat.tool_call(
                segment.get("tool_use_id"), segment["name"], json.dumps(segment.get("input"), ensure_ascii=False), later
            )
        elif kind == "tool_result":
            chat.tool_result(segment.get("tool_use_id"), text_of(segment.get("result")), segment.get("is_error"), later)
        else:
            chat.part("reply", text_of(segment), later)


def _read_session(chat: Conversation, events: list[Row], entries: list[Row], attempts: list[Row]) -> None:
    _read_usage(chat, events or _turn_events(entry for entry in entries if not entry.get("copied")), attempts)
    for entry in () if chat.history.usage_only else entries:
        _read_text(chat, entry)


def _by(rows: Iterable[Row], key: str) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.get(key)].append(row)
    return groups


def _read_database(database: sqlite3.Connection, history: History) -> None:
    wanted = "session_id session_key display_name derived_title subject created_at"
    wanted += " parent_session_key forked_from_parent spawned_by"
    sessions = sorted(_rows(database, "sessions", wanted), key=lambda row: row["created_at"])
    wanted = "session_id turn_id run_kind origin status provider model started_at_ms input_tokens output_tokens"
    paid = _rows(database, "usage_events", wanted + " cache_read_tokens cache_write_tokens reasoning_tokens")
    events = _by((row for row in paid if row["status"] == "finalized"), "session_id")
    history.skipped["calls_without_usage"] += sum(row["status"] != "finalized" for row in paid)
    wanted = "session_id role turn_usage turn_context created_at"
    wanted += "" if history.usage_only else " content reasoning_content tool_calls"
    stored = _rows(database, "compacted_transcript_entries", wanted) + _rows(database, "transcript_entries", wanted)
    entries = _by(sorted(stored, key=lambda row: row["created_at"]), "session_id")
    summaries = _by(
        _rows(database, "session_summaries", "session_id compaction_id trigger_reason tokens_before created_at"),
        "session_id",
    )
    tasks = _by(_rows(database, "agent_tasks", "session_key details"), "session_key")
    ids = {row["session_key"]: row["session_id"] for row in sessions}
    reset = [{"session_id": name} for name in sorted(events.keys() - ids.values(), key=str)]
    seen = set()
    for row in sessions + reset:
        name, key = row["session_id"], row.get("session_key", "")
        chat = history.conversation(name or "no-session")
        title = row.get("display_name") or row.get("derived_title") or row.get("subject")
        chat.facts |= {"title": title, "subagent": "subagent:" in key, "session_id": name}
        spawner = history.conversations.get(ids.get(row.get("parent_session_key") or row.get("spawned_by"), ""))
        if chat.facts["subagent"] and spawner:
            chat.facts["session_id"] = spawner.facts["session_id"]
        forked_at = row["created_at"] if row.get("forked_from_parent") else 0
        for entry in entries[name]:  # a fork copies its parent's rows, times and all
            entry["copied"] = bool(forked_at) and (entry["created_at"], entry.get("turn_usage")) in seen
        seen |= {(entry["created_at"], entry.get("turn_usage")) for entry in entries[name]}
        if forked_at:
            parent = ids.get(row["parent_session_key"])
            before = (r for r in reversed(history.requests) if r.conversation_id == parent and r.purpose == "chat")
            chat.continues(next((request for request in before if request.time <= forked_at), None), "fork")
        own = [summary for summary in summaries[name] if summary["created_at"] > forked_at]
        outcomes = (_json(task["details"]) for task in tasks[key] if "context_compaction" in (task["details"] or ""))
        _read_session(chat, events[name], entries[name], _attempts(outcomes, own))


def read(files: Sequence[Path], history: History) -> None:
    for path in files:
        with open_database(path) as database:
            if "session_key" not in columns(database, "sessions"):
                raise problem("no_sessions_table", name=path.name)
            _read_database(database, history)


def read_exports(files: Sequence[Path], history: History) -> None:
    exports = []
    for path in files:
        with history.reading(path):
            export = read_json(path)
            age = export["resolved"].get("updated_at") or 0, len(export["history"]["messages"])
            exports.append((age, export["resolved"]["session_id"], path, export))
    newest = {name: (path, export) for _, name, path, export in sorted(exports)}
    history.superseded |= set(files) - {path for path, _ in newest.values()}
    for name, (path, export) in newest.items():
        with history.reading(path):
            _read_export(name, export, history)


def _read_export(name: str, export: Row, history: History) -> None:
    chat = history.conversation(name)
    chat.facts["session_id"] = name
    chat.facts["title"] = next((p.get("title") for p in (export.get("preview") or {}).get("previews", [])), None)
    entries = [
        message
        | {"created_at": message["timestamp"], "content": message.get("text"), "turn_usage": message.get("usage")}
        for message in export["history"]["messages"]
    ]
    if export["history"].get("has_more"):
        chat.continues(None)  # only the newest page was exported
    _read_session(chat, [], entries, _attempts(export["history"].get("turn_outcomes", []), []))
