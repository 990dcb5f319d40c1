"""For agents that log a session in order: each request once, what it carried, and how its prompt
changed."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from acb.readers.history import NOTICE, Compaction, History, Request, ToolOffered, Usage
from acb.readers.json_files import read_json
from acb.readers.texts import is_notice
from acb.skills import InputError, estimate_tokens
from acb.skills.operit import columns

Row = dict[str, Any]
Paid = dict[
    Hashable, Request
]  # the requests of all the sessions so far, by what a copy would keep of each


class Prompt(NamedTuple):
    """What a log records of a prompt."""

    system: str = ""  # its text, or a hash of it
    tools: dict[str, str] = {}  # each tool's definition, by its name
    toolset: str = ""  # a hash of them all
    model: str | None = None
    edits: int = 0  # how often earlier messages have been replaced


Place = tuple[Request | None, Compaction | None, Prompt, Prompt | None]
START: Place = None, None, Prompt(), None


def milliseconds(iso_time: str) -> float:
    return datetime.fromisoformat(iso_time).timestamp() * 1000


def number_or_zero(value: Any) -> float:
    """For sorting by a field that may be odd."""
    return value if isinstance(value, int | float) else 0


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def with_cached(fresh: Any, read: Any, output: Any, write: Any, write_1h: Any = None) -> Usage:
    """For a log whose input count leaves out what was read from the cache, and written to it."""
    rest = [None if count is None else int(count) for count in (read, output, write, write_1h)]
    return Usage(int(fresh) + int(read or 0) + int(write or 0), *rest)


def read_in_order(
    files: Sequence[Path],
    history: History,
    order: Callable[[Path], Any],
    read: Callable[[Path, History, Paid], None],
) -> None:
    """`order` puts a session before its forks. Of copies of one log, the fullest comes first."""
    paid = Paid()
    for path in sorted(files, key=lambda path: (order(path), -path.stat().st_size)):
        with history.reading(path):
            read(path, history, paid)


def latest_copies(
    files: Sequence[Path], history: History, describe: Callable[[Path], tuple[str, Any, Row]]
) -> list[tuple[Path, Row]]:
    """One file for each session, and what was read of it. `describe` gives its id, how far it goes,
    and that."""
    copies = defaultdict(list)
    for path in files:
        with history.reading(path):
            name, extent, content = describe(path)
            copies[str(name)].append((extent, path, content))
    latest = [max(own, key=lambda copy: copy[0])[1:] for own in copies.values()]
    history.superseded |= set(files) - {path for path, _ in latest}
    return latest


def side_file(path: Path) -> Row:
    """A JSON file that only adds names to a log, and so may be absent."""
    with suppress(InputError, TypeError, ValueError):
        return dict(read_json(path))
    return {}


def note_unread_sessions(database: sqlite3.Connection, column: str, history: History) -> None:
    """Count the sessions that any table of messages names in this column, and that were not read.

    The tables go by their names, so that one which a later version adds is noticed too.
    """
    query = (
        "SELECT name FROM sqlite_master WHERE (name LIKE '%message%' OR name LIKE '%transcript%') "
        "AND rootpage"
    )
    named = set()
    for (table,) in database.execute(query).fetchall():
        if table.isidentifier() and column in columns(database, table):
            named |= {
                name
                for (name,) in database.execute(f"SELECT DISTINCT {table}.{column} FROM {table}")
                if name
            }
    history.skipped["unread_sessions"] += len(named - history.conversations.keys())


def _what_changed(old: Prompt, new: Prompt) -> tuple[str | None, str | None]:
    if old.model != new.model:
        return "model_changed", f"{old.model} -> {new.model}"
    if old.system != new.system:
        line = os.path.commonprefix([old.system, new.system]).count("\n") + 1
        return (
            "system_changed",
            f"system prompt, line {line}" if "\n" in new.system else "system prompt",
        )
    if old.toolset != new.toolset or list(old.tools.items()) != list(new.tools.items()):
        changes = [f"-{name}" for name in old.tools if name not in new.tools]
        changes += [
            ("~" if name in old.tools else "+") + name
            for name, tool in new.tools.items()
            if old.tools.get(name) != tool
        ]
        return (
            "tools_changed",
            f"tools: {', '.join(changes) or 'order'}" if new.tools or old.tools else "tools",
        )
    return (
        ("messages_changed", "earlier messages replaced")
        if old.edits != new.edits
        else (None, None)
    )


class Session:
    """The reader sets `time` as it goes, and tells of each request before the reply that it
    brought.

    A fork, a resumed session or a second copy of a log repeats requests. Those, and all that led to
    them, are left out.
    """

    def __init__(
        self, history: History, paid: Paid, name: str, owner: str | None = None, **facts: Any
    ) -> None:
        """`owner` is the session that started this one as its subagent."""
        name, owner = str(name), owner and str(owner)
        root = (
            history.conversations[owner].facts["session_id"]
            if owner in history.conversations
            else owner
        )
        self.chat, self.paid, self.time = history.conversation(name), paid, 0.0
        self.chat.facts = (
            {"session_id": root or name, "subagent": bool(owner)} | facts | self.chat.facts
        )
        self.prompt = Prompt()
        self.sent: Prompt | None = None  # with the request before
        self.repeating = False
        self.sender: str | None = None  # of the latest message
        self.called: dict[str | None, str] = {}  # the tool, by the call's id
        tables: list[list[Any]] = [
            history.messages,
            history.parts,
            history.tool_calls,
            history.compactions,
        ]
        self.lengths_before = [(rows, len(rows)) for rows in tables]

    def request(
        self,
        model: str | None,
        usage: Usage,
        purpose: str = "chat",
        key: Hashable = None,
        **columns: Any,
    ) -> None:
        """`key` is what else a copy keeps, beside the counts. By default that is the time."""
        identity, self.sender = (key or self.time, usage), None
        if not any(usage):  # it failed, or was stopped before any count came
            return
        self.repeating = identity in self.paid
        if first_seen := self.paid.get(identity):
            for rows, length in self.lengths_before:
                del rows[length:]
            is_fork = first_seen.conversation_id != self.chat.id
            self.chat.continues(
                first_seen if purpose == "chat" else self.chat.previous, *["fork"] * is_fork
            )
        else:
            stated = self._compared() if purpose == "chat" else {}
            self.paid[identity] = self.chat.request(
                self.time, model, usage, purpose, **stated | columns
            )
            self.lengths_before = [(rows, len(rows)) for rows, _ in self.lengths_before]
        self.sent = self.prompt if purpose == "chat" else self.sent

    def _compared(self) -> Row:
        """The stated cause of the next request. Its tools are listed if they are new."""
        chat, sent = self.chat, self.sent or self.prompt
        if sent.tools != self.prompt.tools:
            chat.events.add("tools_changed")
        if sent.tools != self.prompt.tools or not chat.step:
            chat.history.tools_offered += [
                ToolOffered(chat.id, chat.step, name, estimate_tokens(tool))
                for name, tool in self.prompt.tools.items()
            ]
        return dict(
            zip(("stated_cause", "stated_change"), _what_changed(sent, self.prompt), strict=True)
        )

    def edited(self) -> None:
        """Earlier messages were replaced."""
        self.prompt = self.prompt._replace(edits=self.prompt.edits + 1)

    def place(self) -> Place:
        return self.chat.previous, self.chat.summary, self.prompt, self.sent

    def goes_back(self, place: Place) -> None:
        """The user undid all that came after this place. It was paid for all the same."""
        if place[0] is not self.chat.previous:
            self.chat.continues(place[0], "rollback")
        _, self.chat.summary, self.prompt, self.sent = place

    def summarised(
        self, text: str, trigger: str | None = None, tokens_before: int | None = None
    ) -> None:
        self.chat.compaction(self.time, trigger=trigger, tokens_before=tokens_before)
        if self.repeating:
            self.chat.history.compactions.pop()
        self.says("summary", text)

    def _keeps(self, sender: str) -> bool:
        """Whether text is wanted. If so, a message of this sender is open for it."""
        if self.repeating or self.chat.history.usage_only:
            return False
        if sender != self.sender:
            self.chat.message(self.time, sender)
            self.sender = sender
        return True

    def asks(self, text: str, opens_turn: bool = True, typed: bool = True) -> None:
        """`typed` is false where the log says that the agent put the text in. Nobody types to a
        subagent."""
        self.repeating, self.sender = False, None
        self.chat.turn_id = f"{self.chat.id}/{self.time:.0f}" if opens_turn else self.chat.turn_id
        typed = typed and not self.chat.facts["subagent"] and not is_notice(text)
        self.chat.carries(None if typed else NOTICE, len(text))
        if text and self._keeps("user"):
            self.chat.part("user" if typed else "notice", text)

    def says(self, kind: str, text: str) -> None:
        if text and self._keeps("ai" if kind in ("reply", "thinking") else kind):
            self.chat.part(kind, text)

    def calls(self, key: str | None, tool: str, arguments: Any) -> None:
        self.called[key] = tool
        if self._keeps("ai"):
            self.chat.tool_call(key, tool, as_text(arguments))

    def gets(self, key: str | None, result: str, failed: bool | None) -> None:
        self.chat.carries(self.called.get(key, "unknown"), len(result))
        if self._keeps("tool"):
            self.chat.tool_result(key, result, None if failed is None else bool(failed))
