"""DeepSeek Harness sessions, formats v0 to v4. They log the system prompt and tools, so changes can
be named."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from acb.readers.history import Compaction, History, Request, Usage
from acb.readers.json_files import first_line, json_lines, one_record
from acb.readers.sessions import Row, Session, as_text, latest_copies, number_or_zero, with_cached
from acb.readers.texts import text_of

NAME = re.compile(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?")
EVENTS = {"assistant/attempt": "api_error", "compaction/prune": "microcompact"}
Answers = dict[
    tuple[str | None, int], Request | None
]  # by the session, and the number of the event


def _usage(usage: Row) -> Usage:
    return with_cached(
        usage["inputTokens"],
        *map(usage.get, ("cacheReadTokens", "outputTokens", "cacheWriteTokens")),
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
            tools={tool["name"]: as_text(tool) for tool in listed},
            model=step["config"].get("model"),
        )
    elif kind == "system/message":
        session.prompt = session.prompt._replace(system=text_of(data["message"]))
    elif kind == "session/title":
        session.chat.facts["title"] = data.get("title")


def _read_usage(
    session: Session, event: Row, data: Row, step: Row, attempts: dict[str, Compaction]
) -> None:
    """`step` holds what is known of the request under way."""
    kind, chat = event["type"], session.chat
    if (
        isinstance(event.get("surfaceOp"), dict)
        and kind != "system/message"
        or kind == "compaction/prune"
    ):
        session.edited()
    if kind in EVENTS:
        chat.events.add(EVENTS[kind])
    elif kind == "step/start":
        step["time"], chat.turn_id = event["time"], f"{chat.id}/{data.get('turn')}"
    elif kind == "assistant/chunk" and data["chunk"].get("type") == "usage":
        step["usage"] = data["chunk"].get("usage")
    elif kind in ("assistant/message", "step/end") and (
        usage := data.get("usage") or step.get("usage")
    ):
        route = step.get("config", {}) | data.get("message", {}).get("source", {})
        session.time, step["usage"] = step.pop("time", event["time"]), None
        session.request(
            route.get("model"),
            _usage(usage),
            key=event["seq"],
            provider=route.get("provider"),
            effort=route.get("reasoningEffort"),
            reasoning_tokens=usage.get("reasoningTokens"),
        )
        chat.events |= {"interrupt"} if data.get("interrupted") else set()
    elif kind == "session/title-llm-request":
        chat.history.skipped["calls_without_usage"] += 1
    elif kind == "compaction/start":
        attempts[data["compactionId"]] = chat.compaction(event["time"], "started")
    elif kind == "compaction/summary" and (usage := data.get("usage")):
        chat.request(
            event["time"],
            data.get("model"),
            _usage(usage),
            "summary",
            provider=data.get("provider"),
        )
    elif kind == "compaction/end" and (attempt := attempts.get(data["compactionId"])):
        attempt.state = "failed" if data.get("error") else "completed"
        chat.summary = chat.summary if data.get("error") else attempt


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
    for block in message.get("content", []) if event["type"] == "assistant/message" else ():
        if block["type"] == "tool-call":
            session.calls(block.get("id"), block["name"], text_of(block.get("arguments")))
        else:
            session.says("thinking" if block["type"] == "reasoning" else "reply", text_of(block))


def _ends_seed(event: Row) -> bool:
    match event:
        case {"type": "session/end-seed", "seq": int(), "data": {"inherited": True}}:
            return True
    return False


def _read_session(path: Path, header: Row, history: History, answers: Answers) -> None:
    events = [event for event, _ in json_lines(path, Row, history) if "seq" in event]
    seeds = [event["seq"] for event in events if _ends_seed(event)]
    own_from = seeds[-1] if seeds and header.get("isSeeded") else header.get("seedLength") or 0
    parent, is_subagent = header.get("parentSession"), header.get("origin") == "subagent"
    facts = {"subagent": is_subagent, "folder": header.get("cwd"), "log": path}
    session = Session(history, {}, header["id"], parent if is_subagent else None, **facts)
    step, attempts = Row(), dict[str, Compaction]()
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
    """Migration leaves a session's older generations behind. Of copies of one generation, the
    largest is the latest."""
    if not (header := first_line(path)):
        next(json_lines(path, Row, history), None)  # to name the fault
    named = NAME.fullmatch(path.name)
    generation = int(named[1]) if named and named[1] else header.get("version") or 0
    return header["id"], (generation, path.stat().st_size), header


def read(files: Sequence[Path], history: History) -> None:
    logs, answers = latest_copies(files, history, partial(_describe, history=history)), Answers()
    for path, header in sorted(
        logs, key=lambda log: (number_or_zero(log[1].get("createdAt")), str(log[1]["id"]))
    ):
        with history.reading(path):
            _read_session(path, header, history, answers)
    # One adapter leaves zeros out, so a route that ever reports the count means 0 by its absence.
    reporting = {f"{r.provider} {r.model}" for r in history.requests if r.cached_tokens is not None}
    for request in history.requests:
        if f"{request.provider} {request.model}" in reporting:
            request.cached_tokens = request.cached_tokens or 0
