"""DeepSeek Harness sessions, formats v0 to v4.

They log the system prompt and the tools, so a change to those can be named.
"""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from acb.readers.history import History
from acb.readers.json_files import first_line, json_lines
from acb.readers.log_fields import Row, as_text, number_or_zero, with_cached
from acb.readers.odd_records import one_record
from acb.readers.row_types import Compaction, Request, Usage
from acb.readers.session_files import latest_copies
from acb.readers.sessions import Session
from acb.readers.texts import text_of

NAME = re.compile(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?")
EVENTS = {"assistant/attempt": "api_error", "compaction/prune": "microcompact"}
# Where a session stood, by its id and the number of an event.
Answers = dict[tuple[str | None, int], Request | None]


def _usage(usage: Row) -> Usage:
    return with_cached(
        usage["inputTokens"],
        usage.get("cacheReadTokens"),
        usage.get("outputTokens"),
        usage.get("cacheWriteTokens"),
    )


def _read_setup(session: Session, kind: str, data: Row, step: Row) -> None:
    """Also for a fork's inherited events: they hold until replaced."""
    if kind == "request/header":
        header = data["header"]
        if data.get("reason") == "resume" and "fork" not in session.chat.events:
            session.chat.events.add("resume")
        step["config"] = header.get("config", {})
        listed = header.get("tools") if isinstance(header.get("tools"), list) else []
        session.prompt = session.prompt._replace(
            system=header.get("system", session.prompt.system),
            system_text=text_of(header.get("system", session.prompt.system)),
            tools={tool["name"]: as_text(tool) for tool in listed},
            model=step["config"].get("model"),
        )
    elif kind == "system/message":
        text = text_of(data["message"])
        session.prompt = session.prompt._replace(system=text, system_text=text)
    elif kind == "session/title":
        session.chat.facts["title"] = data.get("title")


def _read_request(session: Session, event: Row, data: Row, step: Row) -> None:
    usage = data.get("usage") or step.get("usage")
    if not usage:
        return
    route = step.get("config", {}) | data.get("message", {}).get("source", {})
    session.time = step.pop("time", event["time"])
    step["usage"] = None
    session.request(
        route.get("model"),
        _usage(usage),
        key=event["seq"],
        provider=route.get("provider"),
        effort=route.get("reasoningEffort"),
        reasoning_tokens=usage.get("reasoningTokens"),
    )
    if data.get("interrupted"):
        session.chat.events.add("interrupt")


def _read_usage(
    session: Session, event: Row, data: Row, step: Row, attempts: dict[str, Compaction]
) -> None:
    """`step` holds what is known of the request under way."""
    kind = event["type"]
    chat = session.chat
    replaces_messages = isinstance(event.get("surfaceOp"), dict) and kind != "system/message"
    if replaces_messages or kind == "compaction/prune":
        session.edited()
    if kind in EVENTS:
        chat.events.add(EVENTS[kind])
    elif kind == "step/start":
        step["time"] = event["time"]
        chat.turn_id = f"{chat.id}/{data.get('turn')}"
    elif kind == "assistant/chunk" and data["chunk"].get("type") == "usage":
        step["usage"] = data["chunk"].get("usage")
    elif kind in ("assistant/message", "step/end"):
        _read_request(session, event, data, step)
    elif kind == "session/title-llm-request":
        chat.history.skipped["calls_without_usage"] += 1
    elif kind == "compaction/start":
        attempts[data["compactionId"]] = chat.compaction(event["time"], "started")
    elif kind == "compaction/summary" and data.get("usage"):
        usage = _usage(data["usage"])
        provider = data.get("provider")
        chat.request(event["time"], data.get("model"), usage, "summary", provider=provider)
    elif kind == "compaction/end" and (attempt := attempts.get(data["compactionId"])):
        if data.get("error"):
            attempt.state = "failed"
        else:
            attempt.state = "completed"
            chat.summary = attempt


def _read_text(session: Session, event: Row, message: Row) -> None:
    session.time = event.get("time", 0)
    if event["type"] == "user/message" and isinstance(event.get("surfaceOp"), dict):
        session.says("summary", text_of(message))
    elif event["type"] == "user/message":
        is_typed = (message.get("source") or {}).get("kind", "user") == "user"
        session.asks(text_of(message), opens_turn=False, typed=is_typed)
    elif event["type"] == "tool/result":
        result = message if "toolCallId" in message else message["content"][0]
        session.gets(result.get("toolCallId"), text_of(result), result.get("isError"))
    elif event["type"] == "assistant/message":
        for block in message.get("content", []):
            if block["type"] == "tool-call":
                session.calls(block.get("id"), block["name"], text_of(block.get("arguments")))
            else:
                session.says(
                    "thinking" if block["type"] == "reasoning" else "reply", text_of(block)
                )


def _ends_seed(event: Row) -> bool:
    match event:
        case {"type": "session/end-seed", "seq": int(), "data": {"inherited": True}}:
            return True
    return False


def _read_session(path: Path, header: Row, history: History, answers: Answers) -> None:
    events = [event for event, _ in json_lines(path, Row, history) if "seq" in event]
    seeds = [event["seq"] for event in events if _ends_seed(event)]
    own_from = seeds[-1] if seeds and header.get("isSeeded") else header.get("seedLength") or 0
    parent = header.get("parentSession")
    is_subagent = header.get("origin") == "subagent"
    facts = {"subagent": is_subagent, "folder": header.get("cwd"), "log": path}
    session = Session(history, {}, header["id"], parent if is_subagent else None, **facts)
    step: Row = {}
    attempts: dict[str, Compaction] = {}
    for event in events:
        with one_record(history):
            data = event.get("data") or {}
            _read_setup(session, event["type"], data, step)
            if event["seq"] >= own_from:
                _read_usage(session, event, data, step, attempts)
                _read_text(session, event, data.get("message") or data)
            elif event["type"] == "assistant/message":
                session.chat.continues(answers.get((parent, event["seq"])), "fork")
            answers[header["id"], event["seq"]] = session.chat.previous


def _describe(path: Path, history: History) -> tuple[str, tuple[int, int], Row]:
    """Migration leaves older generations behind. Within a generation, the largest is the latest."""
    header = first_line(path)
    if not header:
        next(json_lines(path, Row, history), None)  # to name the fault
    named = NAME.fullmatch(path.name)
    generation = int(named[1]) if named and named[1] else header.get("version") or 0
    return header["id"], (generation, path.stat().st_size), header


def _age(header: Row) -> tuple[float, str]:
    return number_or_zero(header.get("createdAt")), str(header["id"])


def read(files: Sequence[Path], history: History) -> None:
    logs = latest_copies(files, history, partial(_describe, history=history))
    answers = Answers()
    for path, header in sorted(logs, key=lambda log: _age(log[1])):
        with history.reading(path):
            _read_session(path, header, history, answers)
    # One adapter leaves zeros out, so a route that ever reports the count means 0 by its absence.
    reported = [request for request in history.requests if request.cached_tokens is not None]
    reporting = {f"{request.provider} {request.model}" for request in reported}
    for request in history.requests:
        if f"{request.provider} {request.model}" in reporting:
            request.cached_tokens = request.cached_tokens or 0
