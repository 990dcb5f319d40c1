"""Gemini CLI's chats.

A chat is one JSON object, or JSON Lines in which a message is written again whenever it changes.
"""

from functools import partial
from pathlib import Path
from typing import Any

from acb.agents.head import Head
from acb.readers.history import History
from acb.readers.json_files import json_lines, read_json
from acb.readers.log_fields import Row, as_text, milliseconds
from acb.readers.odd_records import one_record
from acb.readers.row_types import Usage
from acb.readers.session_files import read_in_order
from acb.readers.sessions import Paid, Place, Session
from acb.readers.texts import text_of
from acb.text_files import read_text, readable

# The log names no summary. A prompt below this share of the one before is taken to follow one.
SUMMARISED_SHARE = 0.9


class Stored:
    """A chat's facts, and every message that it ever held, with its rewinds and rewrites."""

    def __init__(self, path: Path, history: History) -> None:
        self.history = history
        self.about: Row = {}
        self.messages: dict[object, Row] = {}
        self.replies: set[str] = set()  # those that are still sent
        is_lines = path.suffix == ".jsonl" or len(Head(path).records) > 1
        rows = (row for row, _ in json_lines(path, Row, history)) if is_lines else [read_json(path)]
        for number, row in enumerate(rows):
            with one_record(history):
                self.read(number, row)

    def read(self, number: int, row: Row) -> None:
        rewritten = row.get("$set", {}).get("messages")
        if "id" in row:
            messages = [row]
        else:
            self.about |= row.get("$set", row)
            # A rewritten history repeats messages, and adds some that were never answers. What it
            # drops stays paid for.
            unseen = [message for message in rewritten or [] if self.brings_usage(message)]
            messages = row.get("messages", unseen)
        for message in messages:
            with one_record(self.history):
                self.update(message)
        if "$rewindTo" in row:
            self.messages[number] = {"type": "rewind", "to": row["$rewindTo"]}
        elif rewritten is not None:
            self.rewrite(number, {kept["id"] for kept in rewritten})
        elif "$patch" in row:
            self.rewrite(number, self.replies - set(row["$patch"].get("removeIds", [])))

    def brings_usage(self, message: Row) -> bool:
        return bool(message.get("tokens")) and "tokens" not in self.messages.get(message["id"], {})

    def update(self, message: Row) -> None:
        given = {name: value for name, value in message.items() if value is not None}
        self.messages[message["id"]] = self.messages.get(message["id"], {}) | given
        if message.get("type") == "gemini":
            self.replies.add(message["id"])

    def rewrite(self, number: int, left: set[str]) -> None:
        self.messages[number] = {"type": "rewrite", "keeps_replies": self.replies <= left}
        self.replies = left


def _output(part: Any) -> str:
    if isinstance(part, dict):
        part = part.get("functionResponse", {}).get("response") or part
    return as_text(part.get("output", part) if isinstance(part, dict) else part)


def _result(call: Row) -> str:
    parts = call["result"] if isinstance(call.get("result"), list) else [call.get("result") or ""]
    return "".join(map(_output, parts))


def _read_reply(session: Session, message: Row, was_trimmed: bool) -> None:
    chat = session.chat
    calls = message.get("toolCalls") or []
    if tokens := message.get("tokens"):
        output = int(tokens.get("output") or 0) + int(tokens.get("thoughts") or 0)
        usage = Usage(int(tokens["input"]), int(tokens.get("cached") or 0), output)
        is_new = (message["id"], usage) not in session.paid
        before = chat.previous.prompt_tokens if chat.previous and is_new else 0
        if was_trimmed and usage.prompt < before:
            chat.events.add("microcompact")
        elif 0 < usage.prompt < SUMMARISED_SHARE * before:
            chat.compaction(session.time, tokens_before=before)
            chat.history.skipped["calls_without_usage"] += 1
        session.request(
            message.get("model"), usage, key=message["id"], reasoning_tokens=tokens.get("thoughts")
        )
    session.time = milliseconds(message["timestamp"])
    thoughts = message.get("thoughts") or []
    session.says("thinking", "".join(thought.get("description") or "" for thought in thoughts))
    session.says("reply", text_of(message))
    for call in calls:
        session.calls(call.get("id"), call["name"], call.get("args"))
    for call in calls:
        session.time = milliseconds(call.get("timestamp") or message["timestamp"])
        session.gets(call.get("id"), _result(call), call.get("status") == "error")


def _read_chat(path: Path, history: History, paid: Paid) -> None:
    stored = Stored(path, history)
    about = stored.about
    name = about.get("sessionId") or readable(path.stem)
    is_subagent = about.get("kind") == "subagent"
    lies_under_owner = is_subagent and path.parent.parent.name == "chats"
    owner = readable(path.parent.name) if lies_under_owner else None
    marks = [folder / ".project_root" for folder in path.parents[:3]]
    roots = [mark for mark in marks if mark.is_file()]
    facts = {
        "title": about.get("summary"),
        "folder": read_text(roots[0]).strip() if roots else None,
    }
    session = Session(history, paid, name, owner, subagent=is_subagent, log=path, **facts)
    places: dict[str, Place] = {}  # as they stood before each message
    # For each rewrite since the last request, whether it kept every reply. Then it only masked old
    # tool results.
    rewrites: list[bool] = []
    for message in stored.messages.values():
        with one_record(history):
            places[message.get("id", "")] = session.place()
            if message.get("tokens") or message["type"] == "gemini":
                # A reply is logged as it ends. Its request was sent after the question or the tool
                # results before it.
                session.time = session.time or milliseconds(message["timestamp"])
                _read_reply(session, message, was_trimmed=bool(rewrites) and all(rewrites))
                if message.get("tokens"):
                    rewrites = []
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
    rest = Head(path).text.partition('"startTime"')[2].lstrip(': "')
    started = rest[: len("2026-12-25T14:30:00")]
    return started or "?", path.suffix != ".jsonl"


read = partial(read_in_order, order=_order, read=_read_chat)
