"""OpenSquilla's sessions.db and session exports. The tables that hold its access tokens are never
queried."""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from acb.readers.history import Conversation, History, Request, Usage
from acb.readers.json_files import one_record, read_json, readable_records
from acb.readers.sessions import Row, as_text, latest_copies, note_unread_sessions, number_or_zero
from acb.readers.texts import text_of
from acb.skills.operit import columns, open_database
from acb.words import problem

NANOS = 1e9
ENTRY = "session_id role turn_usage turn_context created_at content reasoning_content tool_calls"
WANTED = {
    "sessions": "session_id session_key display_name derived_title subject created_at epoch "
    "parent_session_key forked_from_parent spawned_by",
    "usage_events": "session_id turn_id run_kind origin status provider model started_at_ms input_tokens "
    "output_tokens cache_read_tokens cache_write_tokens reasoning_tokens cost_nanos estimate_basis",
    "transcript_entries": ENTRY,
    "compacted_transcript_entries": ENTRY,
    "session_summaries": "session_id compaction_id trigger_reason tokens_before created_at",
    "agent_tasks": "session_key details",
}
AS_JSON: Row = {"turn_usage": dict, "turn_context": dict, "tool_calls": list[dict[str, Any]]}
KINDS: Row = AS_JSON | {
    "created_at": float,
    "started_at_ms": float,
    "role": str,
    "run_kind": str | None,
}
PURPOSES = {"session_compaction": "summary", "session_naming": "title"}
SIDE_CALL = re.compile(r"memory_|meta_llm|auto_propose|vision_|onboarding_|profile_|prompt_cache_")
STATES = {"running": "started", "completed": "completed", "skipped": "skipped", "stale": "skipped"}


def _json(value: Any) -> Any:
    return (json.loads(value) if isinstance(value, str) and value else value) or {}


def _checked(row: Row) -> Row:
    """With its JSON decoded, and its times as numbers. Rows are sorted and grouped by these, so
    none may be odd."""
    if any(isinstance(value, bytes) for value in row.values()):
        raise TypeError
    return row | {
        name: msgspec.convert(
            _json(row[name]) or kind() if name in AS_JSON else row[name], kind, strict=False
        )
        for name, kind in KINDS.items()
        if name in row
    }


def _rows(database: sqlite3.Connection, table: str, history: History) -> list[Row]:
    """Those of the wanted columns that this version has."""
    found = columns(database, table)
    names = [name for name in WANTED[table].split() if name in found]
    rows = (
        database.execute(f"SELECT {', '.join(names)} FROM {table} ORDER BY rowid") if names else ()
    )
    return list(
        readable_records((dict(zip(names, row, strict=True)) for row in rows), _checked, history)
    )


def _turn_id(entry: Row) -> Any:
    turn = entry.get("turn_context", {}).get("turn_id")
    return str(turn) if turn else None


def _turn_events(entries: Iterable[Row], history: History) -> list[Row]:
    """Turn sums in the shape of usage events, where there are no events."""
    events, asked_at = [], None
    for entry in entries:
        if usage := entry.get("turn_usage"):
            with one_record(history):
                added = {
                    "origin": "backfilled_turn",
                    "started_at_ms": asked_at or entry["created_at"],
                    "turn_id": _turn_id(entry),
                    "calls": len(usage.get("execution_legs") or ()) or None,
                    "cache_read_tokens": usage.get("cached_tokens"),
                    "cost_nanos": (usage.get("cost_usd") or 0) * NANOS,
                }
                events.append(usage | added)
        asked_at = entry["created_at"] if entry["role"] == "user" else None
    return events


def _attempts(outcomes: Iterable[Any], summaries: Iterable[Row], history: History) -> list[Row]:
    attempts = {}
    for outcome in outcomes:
        with one_record(history):
            for entry in (_json(outcome).get("activity_snapshot") or {}).get("entries", []):
                if entry.get("maintenance_type") == "context_compaction":
                    attempts[entry["id"]] = entry | {
                        "ended_at": float(entry.get("ended_at") or entry["at"])
                    }
    for row in summaries:
        attempts[row.get("compaction_id") or row["created_at"]] = {
            "state": "completed",
            "ended_at": row["created_at"],
            "source": row.get("trigger_reason"),
            "tokens_before": row.get("tokens_before"),
        }
    return list(attempts.values())


def _segments(entry: Row) -> Iterator[tuple[int, str, Row]]:
    """The parts of a message, each behind the number of the turn's request that is the first to
    carry it, from 0."""
    if entry["role"] != "assistant":
        yield 0, "user", {"text": entry.get("content")}
        return
    if entry.get("reasoning_content"):
        yield 1, "thinking", {"text": entry["reasoning_content"]}
    later, answered = 1, False
    for segment in entry.get("tool_calls") or [{"text": entry.get("content")}]:
        kind = segment.get("type")
        later, answered = later + (answered and kind != "tool_result"), kind == "tool_result"
        yield later, kind if kind in ("tool_use", "tool_result") else "reply", segment


def _summary_calls(events: list[Row], attempts: list[Row]) -> list[Row]:
    """The calls that write an automatic summary are logged as the first ones of the turn that it
    prepares."""
    calls: list[Row] = []
    for written in (a["ended_at"] for a in attempts if a.get("source") == "preflight"):
        turn = next(
            (
                e.get("turn_id")
                for e in events
                if e["started_at_ms"] >= written and _purpose(e) == "chat"
            ),
            None,
        )
        calls += [
            e for e in events if turn and e.get("turn_id") == turn and e["started_at_ms"] < written
        ]
    return calls


def _purpose(event: Row) -> str:
    kind = event.get("run_kind") or ""
    return PURPOSES.get(kind) or ("other" if SIDE_CALL.match(kind) else "chat")


def _request(chat: Conversation, event: Row) -> None:
    usage = Usage(
        event["input_tokens"],
        *(event.get(f"{n}_tokens") for n in ("cache_read", "output", "cache_write")),
    )
    summed = (
        {"grain": "turn", "calls": event.get("calls")}
        if event.get("origin") == "backfilled_turn"
        else {}
    )
    # An estimate that ignores the cache would say that caching saves nothing.
    cost = (
        0
        if event.get("estimate_basis") == "cache_blind"
        else (event.get("cost_nanos") or 0) / NANOS
    )
    chat.request(
        event["started_at_ms"],
        event.get("model"),
        usage,
        _purpose(event),
        provider=event.get("provider"),
        reasoning_tokens=event.get("reasoning_tokens"),
        recorded_cost=cost or None,
        **summed,
    )


def _read_usage(
    chat: Conversation, events: list[Row], entries: list[Row], attempts: list[Row]
) -> None:
    carried = defaultdict(list)
    for entry in entries:
        for later, kind, segment in _segments(entry):
            if kind in ("user", "tool_result"):
                carried[_turn_id(entry), later].append(
                    (
                        segment.get("name") and str(segment["name"]),
                        len(text_of(segment.get("result", segment))),
                    )
                )
    for call in _summary_calls(sorted(events, key=lambda event: event["started_at_ms"]), attempts):
        call["run_kind"] = "session_compaction"
    timed = [(e["started_at_ms"], e) for e in events] + [(a["ended_at"], a) for a in attempts]
    sent: dict[str | None, list[int]] = defaultdict(list)  # each turn's prompts
    for time, row in sorted(timed, key=lambda pair: pair[0]):
        with one_record(chat.history):
            if "input_tokens" not in row:
                state = STATES.get(row["state"], "failed")
                chat.compaction(
                    time, state, row.get("source"), row.get("reason"), row.get("tokens_before")
                )
            elif row["input_tokens"]:
                chat.turn_id = row.get("turn_id")
                if (
                    chat.turn_id
                    and _purpose(row) == "chat"
                    and row.get("origin") != "backfilled_turn"
                ):
                    for tool, size in carried[chat.turn_id, len(prompts := sent[chat.turn_id])]:
                        chat.carries(tool, size)
                    prompts.append(row["input_tokens"])
                    # Near its window it shortens earlier messages, and goes on doing so until the
                    # turn ends.
                    chat.events |= set() if prompts == sorted(prompts) else {"microcompact"}
                _request(chat, row)


def _read_session(
    chat: Conversation, events: list[Row], entries: list[Row], attempts: list[Row]
) -> None:
    own = [entry for entry in entries if not entry.get("copied")]
    _read_usage(chat, events or _turn_events(own, chat.history), own, attempts)
    for entry in () if chat.history.usage_only else entries:
        chat.enter_turn(_turn_id(entry))
        sender = "ai" if entry["role"] == "assistant" else entry["role"]
        chat.message(entry["created_at"], sender, copied=entry.get("copied", False))
        for later, kind, segment in _segments(entry):
            with one_record(chat.history):
                if kind == "tool_use":
                    chat.tool_call(
                        segment.get("tool_use_id"),
                        segment["name"],
                        as_text(segment.get("input")),
                        later,
                    )
                elif kind == "tool_result":
                    result, failed = text_of(segment.get("result")), segment.get("is_error")
                    chat.tool_result(
                        segment.get("tool_use_id"),
                        result,
                        None if failed is None else bool(failed),
                        later,
                    )
                else:
                    chat.part(kind, text_of(segment), later)


def _by(rows: Iterable[Row], key: str) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.get(key)].append(row)
    return groups


def _last_request(history: History, sessions: set[str], time: float) -> Request | None:
    earlier = (
        r
        for r in history.requests
        if r.conversation_id in sessions and r.purpose == "chat" and r.time <= time
    )
    return max(earlier, key=lambda request: request.time, default=None)


def _read_database(database: sqlite3.Connection, history: History) -> None:
    sessions = sorted(_rows(database, "sessions", history), key=lambda row: row["created_at"])
    calls = _rows(database, "usage_events", history)
    events = _by((row for row in calls if row["status"] == "finalized"), "session_id")
    history.skipped["calls_without_usage"] += sum(row["status"] != "finalized" for row in calls)
    stored = _rows(database, "compacted_transcript_entries", history) + _rows(
        database, "transcript_entries", history
    )
    entries = _by(sorted(stored, key=lambda row: row["created_at"]), "session_id")
    summaries, tasks = (
        _by(_rows(database, "session_summaries", history), "session_id"),
        _by(_rows(database, "agent_tasks", history), "session_key"),
    )
    by_key, seen = {row["session_key"]: row for row in sessions}, set()
    # A reset gives a key a new session. The old one keeps its usage, and no longer says whose it
    # was.
    reset = events.keys() - {row["session_id"] for row in sessions}
    for row in [{"session_id": name} for name in sorted(reset, key=str)] + sessions:
        name, key = row["session_id"], str(row.get("session_key") or "")
        chat = history.conversation(str(name or "no-session"))
        title = row.get("display_name") or row.get("derived_title") or row.get("subject")
        chat.facts |= {"title": title, "subagent": "subagent:" in key, "session_id": name}
        origin = None
        if parent := by_key.get(row.get("parent_session_key") or row.get("spawned_by")):
            origin = _last_request(history, {parent["session_id"]}, row["created_at"])
            origin = origin or _last_request(
                history, reset if parent.get("epoch") else set(), row["created_at"]
            )
            owner = history.conversations.get(
                origin and origin.conversation_id or parent["session_id"]
            )
            chat.facts["session_id"] = (
                owner.facts["session_id"] if owner and chat.facts["subagent"] else name
            )
        if forked_at := row["created_at"] if row.get("forked_from_parent") else 0:
            chat.continues(origin, "fork")
        for entry in entries[name]:  # a fork copies its parent's rows, times and all
            entry["copied"] = (
                bool(forked_at) and (entry["created_at"], str(entry.get("turn_usage"))) in seen
            )
        seen |= {(entry["created_at"], str(entry.get("turn_usage"))) for entry in entries[name]}
        own = [summary for summary in summaries[name] if summary["created_at"] > forked_at]
        outcomes = (
            task["details"] for task in tasks[key] if "context_compaction" in str(task["details"])
        )
        _read_session(chat, events[name], entries[name], _attempts(outcomes, own, history))


def read(files: Sequence[Path], history: History) -> None:
    with open_database(files[0]) as database:
        if "session_key" not in columns(database, "sessions"):
            raise problem(
                "{name} has no OpenSquilla sessions table. Pass OpenSquilla's state/sessions.db.",
                name=files[0].name,
            )
        _read_database(database, history)
        note_unread_sessions(database, "session_id", history)


def _describe(path: Path) -> tuple[str, tuple[float, int, Path], Row]:
    export = read_json(path)
    extent = (
        number_or_zero(export["resolved"].get("updated_at")),
        len(export["history"]["messages"]),
        path,
    )
    return export["resolved"]["session_id"], extent, export


def read_exports(files: Sequence[Path], history: History) -> None:
    for path, export in latest_copies(files, history, _describe):
        with history.reading(path):
            _read_export(path, export, history)


def _as_entry(message: Row) -> Row:
    stored = {
        "created_at": message["timestamp"],
        "content": message.get("text"),
        "turn_usage": message.get("usage"),
    }
    return _checked(message | stored | {"role": message["role"]})


def _read_export(path: Path, export: Row, history: History) -> None:
    chat = history.conversation(str(export["resolved"]["session_id"]))
    chat.facts |= {"session_id": chat.id, "log": path}
    match export.get("preview"):
        case {"previews": [{"title": title}, *_]}:
            chat.facts["title"] = title
    entries = list(readable_records(export["history"]["messages"], _as_entry, history))
    if export["history"].get("has_more"):
        chat.continues(None)  # only the newest page was exported
    outcomes = export["history"].get("turn_outcomes") or []
    _read_session(chat, [], entries, _attempts(outcomes, [], history))
