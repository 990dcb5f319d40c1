"""Claude Code's session logs. Only usage is decoded at once; message text is left raw until it is needed."""

import json
import re
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from acb.readers.files import json_lines
from acb.readers.history import Compaction, Conversation, History, Request, Usage, text_of

TOOL_RESULT = re.compile(rb'"tool_(?:result|use_id)"')
RESULT_LINE = re.compile(rb'"role":"user","content":\[\{"(?:tool_use_id"|type":"tool_result")')  # most of a log's bytes
KINDS = {"assistant", "user", "system", "custom-title", "ai-title"}
UUID = re.compile(r"[0-9a-f-]{36}")


class Writes(Struct, gc=False):
    ephemeral_1h_input_tokens: int | None = None


class Counts(Struct, gc=False):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_creation: Writes | None = None
    iterations: "list[Counts] | None" = None
    type: str | None = None
    model: str | None = None

    def usage(self) -> Usage:
        read, write = self.cache_read_input_tokens, self.cache_creation_input_tokens
        hour = self.cache_creation.ephemeral_1h_input_tokens if self.cache_creation else None
        prompt = self.input_tokens + (read or 0) + (write or 0) if self.input_tokens >= 0 else -1
        return Usage(prompt, read, self.output_tokens, write, hour)


class Body(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    usage: Counts | None = None
    diagnostics: dict[str, Any] | None = None
    content: Raw = Raw(b'""')


class Line(Struct, gc=False, rename="camel"):
    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    timestamp: datetime | None = None
    session_id: str | None = None
    agent_id: str | None = None
    request_id: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    compact_metadata: dict[str, Any] | None = None
    custom_title: str | None = None
    ai_title: str | None = None
    message: Body | str | None = None


class Reader:
    def __init__(self, history: History) -> None:
        self.history = history
        self.requests: dict[str, Request] = {}
        self.seen: set[str | None] = set()
        self.advised: set[int] = set()

    def read_file(self, path: Path) -> None:
        """This loop runs for every line of a gigabyte, so the common cases come first and call little."""
        agent = path.stem.removeprefix("agent-") if path.stem.startswith("agent-") else None
        purpose = "summary" if agent and agent.startswith("acompact-") else "chat"
        session = path.stem if UUID.fullmatch(path.stem) else None
        with_text = purpose == "chat" and not self.history.usage_only
        last, chat = Body(), None
        for line, _ in json_lines(path, Line, self.history, None if with_text else RESULT_LINE):
            body, kind = line.message, line.type
            if kind not in KINDS:
                continue
            if not with_text and type(body) is Body:
                # Each block of a response has a line, and each repeats the usage.
                repeats = body.id and body.id == last.id and body.usage == last.usage and not body.diagnostics
                if repeats or (kind == "user" and TOOL_RESULT.search(body.content)):
                    continue
            session = session or line.session_id or path.stem
            subagent = purpose == "chat" and (agent or line.is_sidechain and (line.agent_id or f"{session}-sidechain"))
            if chat is None or chat.id != (subagent or session):
                chat = self.history.conversation(subagent or session)
                chat.facts["subagent"] = bool(subagent)
            if type(body) is not Body or not line.timestamp or body.model == "<synthetic>":
                self.read_note(chat, line, purpose)
                continue
            time, last, sender = line.timestamp.timestamp() * 1000, body, None
            if kind == "assistant":
                sender = "ai" if self.read_request(chat, line, body, time, purpose) else None
            elif purpose == "chat":
                sender = (
                    "tool" if TOOL_RESULT.search(body.content) else "summary" if line.is_compact_summary else "user"
                )
                if sender == "user" and not line.is_meta:
                    chat.turn_id = line.uuid or str(time)
            if with_text and self.is_new(line):
                if sender:
                    chat.message(time, sender)
                _read_blocks(chat, json.loads(bytes(body.content)), sender or "ai")

    def read_note(self, chat: Conversation, line: Line, purpose: str) -> None:
        if line.custom_title or line.ai_title:
            chat.facts["named"] = line.custom_title or chat.facts.get("named")
            chat.facts["title"] = chat.facts["named"] or line.ai_title
        elif line.subtype == "compact_boundary" and line.timestamp and purpose == "chat":
            time = line.timestamp.timestamp() * 1000
            if self.is_new(line):
                chat.compaction(time, trigger=(line.compact_metadata or {}).get("trigger"))
            else:
                chat.summary = Compaction(chat.id, time, "completed")

    def is_new(self, line: Line) -> bool:
        """A resumed session repeats earlier lines in its own file."""
        new = line.uuid is None or line.uuid not in self.seen
        self.seen.add(line.uuid)
        return new

    def read_request(self, chat: Conversation, line: Line, body: Body, time: float, purpose: str) -> bool:
        """Whether this is a response's first line. Early lines can hold too small a usage."""
        if not body.usage:
            return False
        key, usage = body.id or line.request_id or line.uuid or f"{chat.id}{time}", body.usage.usage()
        request = known = self.requests.get(key)
        if request is None:
            request = self.requests[key] = chat.request(time, body.model and sys.intern(body.model), usage, purpose)
        else:
            if usage.prompt + (usage.output or 0) > request.prompt_tokens + (request.output_tokens or 0):
                request.prompt_tokens, request.cached_tokens, request.output_tokens = usage[:3]
                request.cache_write_tokens, request.cache_write_1h_tokens = usage[3:]
            if request.conversation_id != chat.id and purpose == "chat":
                chat.continues(request)
        if body.diagnostics and (reason := body.diagnostics.get("cache_miss_reason")):
            request.stated_cause = reason.get("type")
        if body.usage.iterations and request.seq not in self.advised:
            for extra in body.usage.iterations:
                if extra.type == "advisor_message":
                    chat.request(time, extra.model, extra.usage(), "other")
                    self.advised.add(request.seq)
        return known is None


def _read_blocks(chat: Conversation, content: Any, sender: str) -> None:
    for block in content if isinstance(content, list) else [{"type": "text", "text": content}]:
        match block:
            case {"type": "thinking", "thinking": str(thinking)}:
                chat.part("thinking", thinking)
            case {"type": "tool_use"}:
                chat.tool_call(
                    block.get("id"), block.get("name", ""), json.dumps(block.get("input"), ensure_ascii=False)
                )
            case {"type": "tool_result"}:
                chat.tool_result(block.get("tool_use_id"), text_of(block.get("content")), bool(block.get("is_error")))
            case {"type": "text"}:
                chat.part({"ai": "reply", "summary": "summary"}.get(sender, "user"), text_of(block))


def read(files: Sequence[Path], history: History) -> None:
    reader = Reader(history)
    # Main logs first: side questions replay their messages.
    for path in sorted(files, key=lambda path: (path.name.startswith("agent-"), path)):
        reader.read_file(path)
