"""Sessions of pi and oh-my-pi, formats 1 to 3.

The entries form a tree, and each branch of it was paid for.
"""

from functools import partial
from pathlib import Path

from acb.agents import version_number
from acb.agents.head import Head
from acb.agents.pi import OH_MY_PI
from acb.readers.history import History
from acb.readers.json_files import json_lines
from acb.readers.log_fields import Row, as_text, milliseconds, with_cached
from acb.readers.odd_records import one_record
from acb.readers.session_files import read_in_order
from acb.readers.sessions import START, Paid, Place, Session
from acb.readers.texts import text_of
from acb.text_files import readable
from acb.words import problem

NEWEST_FORMAT = 3
IN_THE_PROMPT = (
    "message",
    "custom_message",
    "compaction",
    "branch_summary",
    "context_edit",
    "reset_boundary",
)
STOPS = {"aborted": "interrupt", "error": "api_error"}
SIDE_CALLS = {"compaction": "summary", "title": "title"}


def _request(session: Session, call: Row, purpose: str, setup: Row) -> None:
    """A summary names no model, and is written by the chat's."""
    used = call["usage"]
    cost = (used.get("cost") or {}).get("total")
    for_an_hour = used.get("cacheWrite1h") or (used.get("cttl") or {}).get("ephemeral1h")
    session.request(
        call.get("model") or setup.get("model"),
        with_cached(
            used["input"],
            used.get("cacheRead"),
            used["output"],
            used.get("cacheWrite"),
            for_an_hour,
        ),
        purpose,
        provider=call.get("provider") or setup.get("provider"),
        effort=call.get("thinkingLevel") or setup.get("thinkingLevel"),
        reasoning_tokens=used.get("reasoning") or used.get("reasoningTokens"),
        recorded_cost=cost or None,  # 0 also stands for an unknown price
        version=setup["version"],
        request_id=call.get("responseId"),
    )


def _read_system(session: Session, message: Row) -> None:
    """The first system message declares the prompt and the tools, and each later one a change."""
    removed = [tool["name"] for tool in message.get("toolsRemoved") or []]
    tools = {name: tool for name, tool in session.prompt.tools.items() if name not in removed}
    tools |= {tool["name"]: as_text(tool) for tool in message.get("toolsAdded") or []}
    # The section that lists the tools changes with them, and is no change of its own.
    sections = {
        name: text for name, text in (message.get("sections") or {}).items() if name != "tools"
    }
    added = text_of(message.get("content")).replace("\n", " ")
    if sections:
        added += as_text(sections)
    system = session.prompt.system + added
    session.prompt = session.prompt._replace(system=system, system_text=system, tools=tools)
    # In a session from before they were logged, the first system message is no change.
    if session.sent is not None and not session.sent.system:
        session.sent = None


def _read_message(session: Session, message: Row, setup: Row) -> None:
    role = message["role"]
    if role == "system":
        _read_system(session, message)
    elif role == "toolResult":
        session.gets(message.get("toolCallId"), text_of(message), message.get("isError"))
    elif role != "assistant":
        session.asks(
            text_of(message) or message.get("output") or "",
            opens_turn=role == "user",
            typed=role == "user",
        )
    else:
        setup |= {name: message.get(name) for name in ("model", "provider")}
        for block in message.get("content") or []:
            if block["type"] == "toolCall":
                session.calls(block.get("id"), block["name"], block.get("arguments"))
            else:
                session.says(
                    "thinking" if "thinking" in block else "reply",
                    block.get("thinking") or text_of(block),
                )
        if event := STOPS.get(message.get("stopReason", "")):
            session.chat.events.add(event)


def _read_entry(session: Session, entry: Row, setup: Row) -> None:
    kind = entry["type"]
    call = entry.get("message") or entry
    is_reply = call.get("role") == "assistant"
    # A reply's own time is that of its request, where its entry is written as it ends.
    session.time = (is_reply and call.get("timestamp")) or milliseconds(entry["timestamp"])
    if call.get("usage"):
        purpose = "chat" if is_reply else SIDE_CALLS.get(call.get("purpose") or kind, "other")
        _request(session, call, purpose, setup)
    if kind == "message":
        _read_message(session, call, setup)
    elif kind == "compaction":
        session.summarised(entry.get("summary") or "", tokens_before=entry.get("tokensBefore"))
    elif kind in ("branch_summary", "custom_message"):
        session.asks(entry.get("summary") or text_of(entry), opens_turn=False, typed=False)
    elif kind == "context_edit":
        session.edited()
    elif kind == "reset_boundary":  # oh-my-pi's /clear
        session.chat.starts_afresh()
    elif kind == "thinking_level_change":
        setup["thinkingLevel"] = entry.get("thinkingLevel")
    elif kind == "session_info":
        session.chat.facts["title"] = entry.get("name")


def _header(path: Path) -> Row:
    """The session's line, and the title line that oh-my-pi puts before it."""
    rows = [row for row in Head(path).records[:2] if row.get("type") in ("session", "title")]
    return {name: value for row in reversed(rows) for name, value in row.items()}


def _owner(path: Path) -> str | None:
    """oh-my-pi keeps a subagent's log in a folder that is named after the session's log."""
    for folder in reversed(path.parents):
        log = Path(f"{folder}.jsonl")
        if log.is_file() and (name := _header(log).get("id")):
            return str(name)
    return None


def _read_log(path: Path, history: History, paid: Paid) -> None:
    header = _header(path)
    if version_number(str(header.get("version"))) > (NEWEST_FORMAT,):
        raise problem(
            "{name} is in version {version} of {agent}'s log format, which this acb does not "
            "know. Upgrade acb.",
            name=path.name,
            agent="pi",
            version=header["version"],
        )
    name = header.get("id") or readable(path.stem)
    facts = {"title": header.get("title"), "folder": header.get("cwd"), "log": path}
    session = Session(history, paid, name, _owner(path), **facts)
    is_oh_my_pi = header.get("type") == "title" or "titleSource" in header or ".omp" in path.parts
    setup: Row = {"version": OH_MY_PI if is_oh_my_pi else None}
    places: dict[str, Place] = {"null": START}  # as they stand after each entry
    for entry, _ in json_lines(path, Row, history):
        if entry.get("type") in (None, "session", "title"):
            continue
        # Format 1 names no parents, and a torn line leaves one unknown. Then the line above is the
        # parent.
        place = places.get(as_text(entry.get("parentId", "")), session.place())
        if entry["type"] in IN_THE_PROMPT:
            session.goes_back(place)
        with one_record(history):
            _read_entry(session, entry, setup)
        places[as_text(entry.get("id", "?"))] = (
            session.place() if entry["type"] in IN_THE_PROMPT else place
        )


read = partial(
    read_in_order, order=lambda path: str(_header(path).get("timestamp", "?")), read=_read_log
)
