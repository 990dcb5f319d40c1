"""Codex CLI's rollout logs."""

import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from acb.readers.files import json_lines
from acb.readers.history import Conversation, History, Request, Usage, text_of

COUNTS = ("input_tokens", "cached_input_tokens", "output_tokens", "cache_write_input_tokens", "reasoning_output_tokens")
REPLAY_MS = 5000  # a fork replays its parent's lines at once, with new times


class Payload(Struct, gc=False):
    type: str | None = None
    role: str | None = None
    model: str | None = None
    effort: str | None = None
    turn_id: str | None = None
    response_id: str | None = None
    usage: dict[str, Any] | None = None
    info: dict[str, Any] | None = None


class Line(Struct, gc=False):
    timestamp: datetime
    type: str
    payload: Payload
    ordinal: int | None = None


def _counts(usage: dict[str, Any] | None) -> tuple[int, ...]:
    return tuple(int((usage or {}).get(name) or 0) for name in COUNTS)


class Rollout:
    """One file. `known` holds the requests of all files, by response id and by running total."""

    def __init__(self, chat: Conversation, meta: dict[str, Any], root: str, known: dict[Any, Request]) -> None:
        self.chat, self.meta, self.root, self.known = chat, meta, root, known
        self.context = Payload()
        self.total = _counts(None)
        self.replying_since: float | None = None  # usage is logged late, after the tools have run
        self.stated_cause: str | None = None
        self.unpaired: tuple[str, tuple[int, ...], Request] | None = None

    def read_usage(self, line: Line, time: float, replayed: bool) -> None:
        payload = line.payload
        key: Any = payload.response_id or (self.root, time)
        counts = _counts(payload.usage)
        if payload.info:
            before, self.total = self.total, _counts(payload.info.get("total_token_usage"))
            if self.total == before and any(before):
                return
            key, counts = (
                (self.root, self.total if any(self.total) else time),
                _counts(payload.info.get("last_token_usage")),
            )
            if "last_token_usage" not in payload.info:
                counts = tuple(now - then for now, then in zip(self.total, before, strict=True))
        if not counts[0] and not counts[2]:
            return
        if self.unpaired and self.unpaired[0] != line.type and self.unpaired[1] == counts:
            self.known[key], self.unpaired = self.unpaired[2], None  # newer files log each request both ways
            return
        if key in self.known or replayed:
            self.chat.continues(self.known.get(key))
        else:
            columns: dict[str, Any] = {"provider": self.meta.get("model_provider"), "effort": self.context.effort}
            request = self.chat.request(self.replying_since or time, self.context.model, Usage(*counts[:4]), **columns)
            request.stated_cause, self.stated_cause = self.stated_cause, None
            self.known[key], self.unpaired = request, (line.type, counts, request)
        self.replying_since = None

    def read_item(self, payload: Payload, raw: bytes, time: float) -> None:
        kind, chat = payload.type or "", self.chat
        from_model = payload.role == "assistant" or kind == "reasoning" or kind.endswith("_call")
        opens_reply = from_model and self.replying_since is None
        self.replying_since = time if opens_reply else self.replying_since
        if chat.history.usage_only:
            return
        item, later = json.loads(raw)["payload"], int(self.replying_since is not None)
        if opens_reply or not from_model:
            chat.message(time, "ai" if from_model else "tool" if kind.endswith("_output") else "user")
        if kind == "reasoning":
            chat.part("thinking", text_of(item.get("content") or item.get("summary")), later)
        elif kind.endswith("_call"):
            chat.tool_call(
                item.get("call_id"), item.get("name", kind), text_of(item.get("arguments") or item.get("input")), later
            )
        elif kind.endswith("_output"):
            chat.tool_result(item.get("call_id"), text_of(item.get("output")), later=later)
        else:
            chat.part("reply" if from_model else "user", text_of(item.get("content")), later)

    def read_line(self, line: Line, raw: bytes, time: float, just_forked: bool, orphan: bool) -> None:
        payload = line.payload
        inherited = line.ordinal is not None and line.ordinal < (self.meta.get("subagent_history_start_ordinal") or 0)
        if line.type == "token_usage_record" or payload.type == "token_count":
            self.read_usage(line, time, inherited or (just_forked and orphan and payload.type == "token_count"))
        elif line.type == "turn_context":
            self.context, self.chat.turn_id = payload, payload.turn_id or self.chat.turn_id
        elif payload.type == "user_message":
            self.chat.turn_id, self.replying_since = self.context.turn_id or str(time), None
        elif inherited or just_forked:
            return
        elif payload.type == "thread_rolled_back":
            self.stated_cause = "messages_changed"
        elif line.type == "compacted":
            self.chat.compaction(time)
            if not self.chat.history.usage_only:
                self.chat.message(time, "summary")
                self.chat.part("summary", text_of(json.loads(raw)["payload"].get("message")))
        elif line.type == "response_item":
            self.read_item(payload, raw, time)


def _titles(files: Sequence[Path], history: History) -> dict[Any, Any]:
    homes = (folder.parent for folder in files[0].parents if folder.name in ("sessions", "archived_sessions"))
    index = next((home / "session_index.jsonl" for home in homes), None)
    rows = json_lines(index, dict[str, Any], history) if index and index.is_file() else ()
    return {row.get("id"): row.get("thread_name") for row, _ in rows}


def read(files: Sequence[Path], history: History) -> None:
    history.zero_may_be_unreported = True
    titles = _titles(files, history)
    known: dict[Any, Request] = {}
    roots: dict[str, str] = {}
    # Names start with the time, so parents come first. An archived or packed copy has the same name.
    for _, path in sorted({path.name.removesuffix(".zst"): path for path in sorted(files)}.items()):
        rollout = None
        for line, raw in json_lines(path, Line, history):
            time = line.timestamp.timestamp() * 1000
            if rollout is None:
                meta = json.loads(raw)["payload"] if line.type == "session_meta" else {}
                chat, parent = history.conversation(meta.get("id", path.stem)), meta.get("forked_from_id")
                subagent = meta.get("thread_source") == "subagent" or isinstance(meta.get("source"), dict)
                chat.facts |= {"title": titles.get(chat.id), "subagent": subagent}
                orphan, replay_ends = parent not in roots, time + REPLAY_MS if parent else 0
                roots[chat.id] = roots.get(parent, parent) if parent else chat.id
                rollout = Rollout(chat, meta, roots[chat.id], known)
            rollout.read_line(line, raw, time, time < replay_ends, orphan)
