"""OpenSquilla's sessions.db and session exports.

The tables that hold its access tokens are never queried.
"""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from acb.readers.history import Conversation, History
from acb.readers.json_files import read_json
from acb.readers.log_fields import Row, as_text, number_or_zero
from acb.readers.odd_records import one_record, readable_records
from acb.readers.row_types import Request, Usage
from acb.readers.session_files import latest_copies, note_unread_sessions
from acb.readers.targets import target_of
from acb.readers.texts import text_of
from acb.skills.operit import columns, open_database
from acb.words import problem

NANOS = 1e9
ENTRY = "session_id role turn_usage turn_context created_at content reasoning_content tool_calls"
WANTED = {
    "sessions": "session_id session_key display_name derived_title subject created_at epoch "
    "parent_session_key forked_from_parent spawned_by",
    "usage_events": "session_id turn_id run_kind origin status provider model "
    "started_at_ms input_tokens output_tokens cache_read_tokens cache_write_tokens "
    "reasoning_tokens cost_nanos estimate_basis",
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
    """With its JSON decoded, and its times as numbers.

    Rows are sorted and grouped by these columns, so an odd value must raise here.
    """
    if any(isinstance(value, bytes) for value in row.values()):
        raise TypeError
    checked = dict(row)
    for name, kind in KINDS.items():
        if name in row:
            value = (_json(row[name]) or kind()) if name in AS_JSON else row[name]
            checked[name] = msgspec.convert(value, kind, strict=False)
    return checked


def _rows(database: sqlite3.Connection, table: str, history: History) -> list[Row]:
    """With those of the wanted columns that this version has."""
    found = columns(database, table)
    names = [name for name in WANTED[table].split() if name in found]
    if not names:
        return []
    stored = database.execute(f"SELECT {', '.join(names)} FROM {table} ORDER BY rowid")
    rows = (dict(zip(names, row, strict=True)) for row in stored)
    return list(readable_records(rows, _checked, history))


def _turn_id(entry: Row) -> Any:
    turn = entry.get("turn_context", {}).get("turn_id")
    return str(turn) if turn else None


def _turn_events(entries: Iterable[Row], history: History) -> list[Row]:
    """Turn sums in the shape of usage events, where there are no events."""
    events = []
    asked_at = None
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
                    ended_at = float(entry.get("ended_at") or entry["at"])
                    attempts[entry["id"]] = entry | {"ended_at": ended_at}
    for row in summaries:
        attempts[row.get("compaction_id") or row["created_at"]] = {
            "state": "completed",
            "ended_at": row["created_at"],
            "source": row.get("trigger_reason"),
            "tokens_before": row.get("tokens_before"),
        }
    return list(attempts.values())


def _segments(entry: Row) -> Iterator[tuple[int, str, Row]]:
    """A message's parts: which of the turn's requests first carries each, its kind, and itself."""
    if entry["role"] != "assistant":
        yield 0, "user", {"text": entry.get("content")}
        return
    if entry.get("reasoning_content"):
        yield 1, "thinking", {"text": entry["reasoning_content"]}
    later = 1
    answered = False
    for segment in entry.get("tool_calls") or [{"text": entry.get("content")}]:
        kind = segment.get("type")
        if answered and kind != "tool_result":  # the model speaks again
            later += 1
        answered = kind == "tool_result"
        yield later, kind if kind in ("tool_use", "tool_result") else "reply", segment


def _summary_calls(events: list[Row], attempts: list[Row]) -> list[Row]:
    """The calls that write an automatic summary, which are logged as the first of the next turn."""
    calls: list[Row] = []
    for attempt in attempts:
        if attempt.get("source") != "preflight":
            continue
        before = [event for event in events if event["started_at_ms"] < attempt["ended_at"]]
        after = [event for event in events if event["started_at_ms"] >= attempt["ended_at"]]
        turn = next((event.get("turn_id") for event in after if _purpose(event) == "chat"), None)
        if turn:
            calls += [event for event in before if event.get("turn_id") == turn]
    return calls


def _purpose(event: Row) -> str:
    kind = event.get("run_kind") or ""
    return PURPOSES.get(kind) or ("other" if SIDE_CALL.match(kind) else "chat")


def _request(chat: Conversation, event: Row) -> None:
    usage = Usage(
        event["input_tokens"],
        event.get("cache_read_tokens"),
        event.get("output_tokens"),
        event.get("cache_write_tokens"),
    )
    cost = None
    # An estimate that ignores the cache would say that caching saves nothing.
    if event.get("estimate_basis") != "cache_blind" and event.get("cost_nanos"):
        cost = event["cost_nanos"] / NANOS
    request = chat.request(
        event["started_at_ms"],
        event.get("model"),
        usage,
        _purpose(event),
        provider=event.get("provider"),
        reasoning_tokens=event.get("reasoning_tokens"),
        recorded_cost=cost,
    )
    if event.get("origin") == "backfilled_turn":
        request.grain = "turn"
        request.calls = event.get("calls")


def _carried(entries: list[Row]) -> dict[tuple[Any, int], list[tuple[str | None, int]]]:
    """The tool and the size of what each request is the first to carry, by its turn and number."""
    carried = defaultdict(list)
    for entry in entries:
        for later, kind, segment in _segments(entry):
            if kind in ("user", "tool_result"):
                tool = segment.get("name") and str(segment["name"])
                size = len(text_of(segment.get("result", segment)))
                carried[_turn_id(entry), later].append((tool, size))
    return carried


def _read_usage(
    chat: Conversation, events: list[Row], entries: list[Row], attempts: list[Row]
) -> None:
    carried = _carried(entries)
    unrouted = {
        _turn_id(entry)
        for entry in entries
        if entry.get("turn_usage", {}).get("routing_source") == "none"
    }
    for call in _summary_calls(sorted(events, key=lambda event: event["started_at_ms"]), attempts):
        call["run_kind"] = "session_compaction"
    timed = [(event["started_at_ms"], event) for event in events]
    timed += [(attempt["ended_at"], attempt) for attempt in attempts]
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
                is_sum = row.get("origin") == "backfilled_turn"
                if chat.turn_id and _purpose(row) == "chat" and not is_sum:
                    prompts = sent[chat.turn_id]
                    for tool, size in carried[chat.turn_id, len(prompts)]:
                        chat.carries(tool, size)
                    prompts.append(row["input_tokens"])
                    # Near its window it shortens earlier messages, until the turn ends.
                    if prompts != sorted(prompts):
                        chat.events.add("microcompact")
                    is_switch = chat.previous and chat.previous.model != row.get("model")
                    if is_switch and len(prompts) == 1 and chat.turn_id in unrouted:
                        chat.events.add("pinned")
                _request(chat, row)


def _read_segment(chat: Conversation, kind: str, segment: Row, later: int) -> None:
    key = segment.get("tool_use_id")
    if kind == "tool_use":
        tool, arguments = segment["name"], segment.get("input")
        chat.tool_call(key, tool, as_text(arguments), later, target_of(str(tool), arguments))
    elif kind == "tool_result":
        failed = None if segment.get("is_error") is None else bool(segment["is_error"])
        chat.tool_result(key, text_of(segment.get("result")), failed, later)
    else:
        chat.part(kind, text_of(segment), later)


def _read_session(
    chat: Conversation, events: list[Row], entries: list[Row], attempts: list[Row]
) -> None:
    own = [entry for entry in entries if not entry.get("copied")]
    _read_usage(chat, events or _turn_events(own, chat.history), own, attempts)
    if chat.history.usage_only:
        return
    for entry in entries:
        chat.enter_turn(_turn_id(entry))
        sender = "ai" if entry["role"] == "assistant" else entry["role"]
        chat.message(entry["created_at"], sender, copied=entry.get("copied", False))
        for later, kind, segment in _segments(entry):
            with one_record(chat.history):
                _read_segment(chat, kind, segment, later)


def _by(rows: Iterable[Row], key: str) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.get(key)].append(row)
    return groups


def _last_request(history: History, sessions: set[str], time: float) -> Request | None:
    earlier = (
        row
        for row in history.requests
        if row.conversation_id in sessions and row.purpose == "chat" and row.time <= time
    )
    return max(earlier, key=lambda request: request.time, default=None)


def _open_session(history: History, row: Row, parent: Row | None, reset: set[str]) -> Conversation:
    """Its conversation, with its facts, and with the request that it goes on from if it forked."""
    chat = history.conversation(str(row["session_id"] or "no-session"))
    chat.facts["title"] = row.get("display_name") or row.get("derived_title") or row.get("subject")
    chat.facts["subagent"] = "subagent:" in str(row.get("session_key") or "")
    chat.facts["session_id"] = row["session_id"]
    origin = None
    if parent:
        origin = _last_request(history, {parent["session_id"]}, row["created_at"])
        if not origin and parent.get("epoch"):  # the parent has been reset since
            origin = _last_request(history, reset, row["created_at"])
        owner_id = origin.conversation_id if origin else parent["session_id"]
        owner = history.conversations.get(owner_id or "")
        if owner and chat.facts["subagent"]:
            chat.facts["session_id"] = owner.facts["session_id"]
    if _forked_at(row):
        chat.continues(origin, "fork")
    return chat


def _forked_at(session: Row) -> float:
    """0 for a session that is no fork."""
    return session["created_at"] if session.get("forked_from_parent") else 0


def _identity(entry: Row) -> tuple[float, str]:
    """A fork copies its parent's rows, times and all."""
    return entry["created_at"], str(entry.get("turn_usage"))


def _read_database(database: sqlite3.Connection, history: History) -> None:
    sessions = sorted(_rows(database, "sessions", history), key=lambda row: row["created_at"])
    calls = _rows(database, "usage_events", history)
    events = _by((row for row in calls if row["status"] == "finalized"), "session_id")
    history.skipped["calls_without_usage"] += sum(row["status"] != "finalized" for row in calls)
    stored = _rows(database, "compacted_transcript_entries", history)
    stored += _rows(database, "transcript_entries", history)
    entries = _by(sorted(stored, key=lambda row: row["created_at"]), "session_id")
    summaries = _by(_rows(database, "session_summaries", history), "session_id")
    tasks = _by(_rows(database, "agent_tasks", history), "session_key")
    by_key = {row["session_key"]: row for row in sessions}
    # A reset gives a key a new session. The old one keeps its usage, and no longer says whose it
    # was.
    reset = events.keys() - {row["session_id"] for row in sessions}
    seen: set[tuple[float, str]] = set()
    for row in [{"session_id": name} for name in sorted(reset, key=str)] + sessions:
        name = row["session_id"]
        parent = by_key.get(row.get("parent_session_key") or row.get("spawned_by"))
        chat = _open_session(history, row, parent, reset)
        forked_at = _forked_at(row)
        for entry in entries[name]:
            entry["copied"] = bool(forked_at) and _identity(entry) in seen
        seen.update(map(_identity, entries[name]))
        own = [summary for summary in summaries[name] if summary["created_at"] > forked_at]
        details = [task["details"] for task in tasks[str(row.get("session_key") or "")]]
        outcomes = [detail for detail in details if "context_compaction" in str(detail)]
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
