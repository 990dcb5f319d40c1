"""Read one Claude Code log, line by line. No other file is needed, so many can be read at once."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from acb.readers.claude_code.chain_reader import ChainReader
from acb.readers.claude_code.records import Records
from acb.readers.claude_code.shapes import (
    SIDE_CALLS,
    Body,
    Chain,
    Counts,
    Detail,
    Line,
    Log,
    Response,
)
from acb.readers.history import History
from acb.readers.json_files import json_batches
from acb.readers.odd_records import ODD, one_record
from acb.readers.row_types import Request

BOOKKEEPING = {
    "api-request",
    "api-request-shape",
    "api-request-blob",
    "api-request-route",
    "cost-state",
}
OWN_TOTAL = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class LogReader:
    """Hands each line to its chain."""

    def __init__(self, path: Path, history: History) -> None:
        self.log = Log(path)
        self.records = Records()
        self.history = history
        # When and how each side call was sent, by uuid. The latest is also under None.
        self.side_calls: dict[str | None, tuple[float, Any]] = {}
        # Only old logs do not say in their lines whose they are.
        is_agents = path.stem.startswith("agent-")
        self.named_agent = path.stem.removeprefix("agent-") if is_agents else None
        self.readers: dict[tuple[str | None, bool], ChainReader] = {}
        self.main = self.reader(None)

    def reader(self, agent: str | None, in_progress_lines: bool = False) -> ChainReader:
        key = agent, in_progress_lines
        if key not in self.readers:
            chain = Chain(agent, in_progress_lines, [])
            self.log.chains.append(chain)
            self.readers[key] = ChainReader(chain, self.log, self.records, self.history)
        return self.readers[key]

    def read(self, line: Line) -> None:
        log = self.log
        is_of_chat = line.uuid or line.message or line.subtype or line.data
        if line.timestamp is None or not is_of_chat:
            if line.type in BOOKKEEPING or line.custom_title or line.ai_title:
                self.read_bookkeeping(line)
            return
        if line.session_id != log.session or not log.folder or line.forked_from:
            self.read_origin(line)
        reader = self.main
        if line.is_sidechain or (self.named_agent and line.is_sidechain is None):
            reader = self.reader(line.agent_id or self.named_agent or f"{log.session}-sidechain")
        progress = line.data
        if line.agent_id == SIDE_CALLS:
            self.read_side_call(line, line.timestamp.timestamp() * 1000)
        elif type(progress) is not Detail:
            reader.read(line, line.timestamp)
        elif progress.hook_name:
            reader.read_detail(progress)
            reader.follow_parent(line)
        elif progress.type == "agent_progress" and progress.agent_id:
            inner = progress.message
            if type(inner) is Line:
                inner.version = line.version
                subagent = self.reader(progress.agent_id, in_progress_lines=True)
                subagent.read(inner, inner.timestamp or line.timestamp)

    def read_bookkeeping(self, line: Line) -> None:
        """A line that is no part of the chat."""
        log = self.log
        if line.type == "api-request-route":
            log.gateway = line.provider in ("customEndpoint", "gateway")
        elif line.type.startswith("api-request"):
            self.records.read(line)
        elif line.type == "cost-state":
            with suppress(AttributeError, TypeError):
                log.own_total = sum(
                    used.get(name, 0) for used in line.model_usage.values() for name in OWN_TOTAL
                )
        else:
            log.custom_title = line.custom_title or log.custom_title
            log.ai_title = line.ai_title or log.ai_title

    def read_side_call(self, line: Line, time: float) -> None:
        """One line says what was sent, and a later one, its child, what came."""
        call = line.attachment
        if call and call.sent:
            self.side_calls[line.uuid] = self.side_calls[None] = time, call.sent
        if not (call and call.came):
            return
        if not call.came.get("usage"):
            self.history.skipped["calls_without_usage"] += 1
            return
        latest = self.side_calls.get(None, (time, {}))
        started, sent = self.side_calls.get(line.parent_uuid, latest)
        counts = msgspec.convert(call.came["usage"], Counts, strict=False)
        model = msgspec.convert(sent.get("model"), str | None)
        request = Request(started, model, *counts.usage(), version=line.version)
        request.purpose = _purpose(str(call.source))
        request.for_conversation = _served_agent(sent)
        response = Response(str(call.came.get("requestId") or line.uuid or time), time, request)
        reader = self.reader(SIDE_CALLS)
        reader.read_counts(response, counts)
        reader.entries.append(response)

    def read_origin(self, line: Line) -> None:
        log = self.log
        log.folder = log.folder or line.cwd
        log.forked = log.forked or bool(line.forked_from)
        if line.session_id and line.session_id != log.session:
            log.copied = bool(log.session)
            log.session = line.session_id


def _purpose(source: str) -> str:
    """Of a side call."""
    if "compact" in source:
        return "summary"
    return "title" if "title" in source else "other"


def _served_agent(sent: Any) -> str | None:
    """The subagent whose messages a side call carries. None for the main chat."""
    for run in (sent.get("from") or {}).get("runs") or ():
        agent = run.get("agentId")
        if agent != SIDE_CALLS:
            return str(agent) if agent else None
    return None


def _line_before(lines: list[Line]) -> str | None:
    """The uuid that a log's first reply leads back to, if that line is not in the log."""
    replies = (
        at for at, line in enumerate(lines) if line.type == "assistant" and not line.is_sidechain
    )
    first = next(replies, None)
    if first is None:
        return None
    wanted = lines[first].parent_uuid
    for line in reversed(lines[:first]):
        if type(line.message) is Body and "<command-name>/clear" in str(line.message.content):
            return None  # /clear names a line before it, but keeps nothing of that chat
        if wanted and line.uuid == wanted:
            wanted = line.parent_uuid
    return wanted


def follow(path: Path, history: History) -> LogReader:
    """The reader of this log, once it has read every line."""
    reader = LogReader(path, history)
    log = reader.log
    with history.reading(path):
        for lines in json_batches(path, Line, history):
            if not reader.main.response:
                log.goes_on_from = _line_before(lines)
            for line in lines:
                log.last_line = line.uuid or log.last_line
                try:  # not `one_record`, which is too slow for every line of a gigabyte
                    reader.read(line)
                except ODD:
                    history.skipped["unreadable_lines"] += 1
    for chain_reader in reader.readers.values():
        with one_record(history):
            chain_reader.close_response()
    return reader


def read_log(path: Path, history: History) -> Log:
    reader = follow(path, history)
    log = reader.log
    log.session = log.session or path.stem
    if reader.named_agent:
        with suppress(OSError, ValueError, LookupError, TypeError):  # the type is only a label
            about = json.loads(path.with_suffix(".meta.json").read_bytes())
            log.subagents[reader.named_agent] = str(about["agentType"])
    return log
