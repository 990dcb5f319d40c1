"""Gemini CLI's chats: one JSON object, or JSON Lines in which a message is written again whenever
it changes."""

from functools import partial
from pathlib import Path

from acb.agents.head import Head
from acb.readers.history import History, Usage
from acb.readers.json_files import json_lines, one_record, read_json
from acb.readers.sessions import Paid, Place, Row, Session, as_text, milliseconds, read_in_order
from acb.readers.texts import text_of
from acb.text_files import read_text, readable

SUMMARISED_SHARE = (
    0.9  # the log names no summary. A prompt below this share of the one before follows one
)


def _stored(path: Path, history: History) -> tuple[Row, list[Row]]:
    """The chat's facts, and every message that it ever held, with the rewinds and rewrites between
    them."""
    is_lines = path.suffix == ".jsonl" or len(Head(path).records) > 1
    rows = (row for row, _ in json_lines(path, Row, history)) if is_lines else [read_json(path)]
    about: Row = {}
    messages: dict[object, Row] = {}
    replies: set[str] = set()  # those that are still sent
    for number, row in enumerate(rows):
        with one_record(history):
            whole = row.get("$set", {}).get("messages")
            about |= {} if "id" in row else row.get("$set", row)
            # A rewritten history repeats messages, and adds some that were never answers. What it
            # drops stays paid for.
            unseen = [
                new
                for new in whole or []
                if new.get("tokens") and "tokens" not in messages.get(new["id"], {})
            ]
            for message in [row] if "id" in row else row.get("messages", unseen):
                with one_record(history):
                    given = {name: value for name, value in message.items() if value is not None}
                    messages[message["id"]] = messages.get(message["id"], {}) | given
                    replies |= {message["id"]} if message.get("type") == "gemini" else set()
            if "$rewindTo" in row:
                messages[number] = {"type": "rewind", "to": row["$rewindTo"]}
            elif whole is not None or "$patch" in row:
                left = (
                    replies - set(row["$patch"].get("removeIds", []))
                    if whole is None
                    else {kept["id"] for kept in whole}
                )
                messages[number], replies = (
                    {"type": "rewrite", "keeps_replies": replies <= left},
                    left,
                )
    return about, list(messages.values())


def _result(call: Row) -> str:
    parts = call["result"] if isinstance(call.get("result"), list) else [call.get("result") or ""]
    answers = [
        part.get("functionResponse", {}).get("response") or part if isinstance(part, dict) else part
        for part in parts
    ]
    return "".join(
        as_text(answer.get("output", answer) if isinstance(answer, dict) else answer)
        for answer in answers
    )


def _read_reply(session: Session, message: Row, was_trimmed: bool) -> None:
    chat, calls = session.chat, message.get("toolCalls") or []
    if tokens := message.get("tokens"):
        output = int(tokens.get("output") or 0) + int(tokens.get("thoughts") or 0)
        usage = Usage(int(tokens["input"]), int(tokens.get("cached") or 0), output)
        before = (
            chat.previous.prompt_tokens
            if chat.previous and (message["id"], usage) not in session.paid
            else 0
        )
        if was_trimmed and usage.prompt < before:
            chat.events.add("microcompact")
        elif 0 < usage.prompt < SUMMARISED_SHARE * before:
            chat.compaction(session.time, tokens_before=before)
            chat.history.skipped["calls_without_usage"] += 1
        session.request(
            message.get("model"), usage, key=message["id"], reasoning_tokens=tokens.get("thoughts")
        )
    session.time = milliseconds(message["timestamp"])
    session.says(
        "thinking",
        "".join(thought.get("description") or "" for thought in message.get("thoughts") or []),
    )
    session.says("reply", text_of(message))
    for call in calls:
        session.calls(call.get("id"), call["name"], call.get("args"))
    for call in calls:
        session.time = milliseconds(call.get("timestamp") or message["timestamp"])
        session.gets(call.get("id"), _result(call), call.get("status") == "error")


def _read_chat(path: Path, history: History, paid: Paid) -> None:
    about, messages = _stored(path, history)
    name, is_subagent = (
        about.get("sessionId") or readable(path.stem),
        about.get("kind") == "subagent",
    )
    owner = (
        readable(path.parent.name) if is_subagent and path.parent.parent.name == "chats" else None
    )
    roots = [root for folder in path.parents[:3] if (root := folder / ".project_root").is_file()]
    facts = {
        "title": about.get("summary"),
        "folder": read_text(roots[0]).strip() if roots else None,
    }
    session = Session(history, paid, name, owner, subagent=is_subagent, log=path, **facts)
    places: dict[str, Place] = {}  # as they stood before each message
    rewrites: list[
        bool
    ] = []  # since the last request. One that keeps every reply only masks old tool results
    for message in messages:
        with one_record(history):
            places[message.get("id", "")] = session.place()
            if message.get("tokens") or message["type"] == "gemini":
                # A reply is logged as it ends. Its request was sent after the question or the tool
                # results before it.
                session.time = session.time or milliseconds(message["timestamp"])
                _read_reply(session, message, was_trimmed=bool(rewrites) and all(rewrites))
                rewrites = [] if message.get("tokens") else rewrites
            elif message["type"] == "user":
                session.time = milliseconds(message["timestamp"])
                if text := text_of(message):  # else it repeats the tools' results
                    session.asks(text)
            elif message["type"] == "rewind":
                session.goes_back(places.get(message["to"], session.place()))
            elif message["type"] == "rewrite":
                rewrites.append(message["keeps_replies"])


def _order(path: Path) -> tuple[str, bool]:
    """By their start. Of twins the .jsonl comes first, since it went on from the other."""
    return Head(path).text.partition('"startTime"')[2].lstrip(': "')[
        :19
    ] or "?", path.suffix != ".jsonl"


read = partial(read_in_order, order=_order, read=_read_chat)
