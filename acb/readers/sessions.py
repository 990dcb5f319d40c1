"""For agents that log a session in order.

A `Session` counts each request once, and notes what it carried and how its prompt changed.
"""

import os
from collections.abc import Hashable
from typing import Any, NamedTuple

from acb.readers.history import History
from acb.readers.log_fields import Row, as_text
from acb.readers.offers import system_prompt, tool_item
from acb.readers.row_types import NOTICE, Compaction, Request, Usage
from acb.readers.targets import SKILL_FILE, target_of
from acb.readers.texts import is_notice

# The requests of all the sessions so far, by what a copy of each would have in common with it.
Paid = dict[Hashable, Request]


class Prompt(NamedTuple):
    """What a log records of a prompt."""

    system: str = ""  # its text, or a hash of it
    system_text: str = ""  # where the log has it
    tools: dict[str, str] = {}  # each tool's definition, by its name
    toolset: str = ""  # a hash of them all
    model: str | None = None
    edits: int = 0  # how often earlier messages have been replaced


class Place(NamedTuple):
    """Where a session stood, so that it can go back there."""

    previous: Request | None
    summary: Compaction | None
    prompt: Prompt
    sent: Prompt | None


START = Place(None, None, Prompt(), None)


def _tool_changes(old: dict[str, str], new: dict[str, str]) -> str:
    """Such as `tools: -Removed, ~Changed, +Added`."""
    if not old and not new:
        return "tools"
    changes = [f"-{name}" for name in old if name not in new]
    for name, definition in new.items():
        if old.get(name) != definition:
            changes.append(f"~{name}" if name in old else f"+{name}")
    return f"tools: {', '.join(changes) or 'order'}"


def _what_changed(old: Prompt, new: Prompt) -> tuple[str | None, str | None]:
    """The cause, and the change in a few words."""
    if old.model != new.model:
        return "model_changed", f"{old.model} -> {new.model}"
    if old.system != new.system:
        if "\n" not in new.system:
            return "system_changed", "system prompt"
        line = os.path.commonprefix([old.system, new.system]).count("\n") + 1
        return "system_changed", f"system prompt, line {line}"
    if old.toolset != new.toolset or list(old.tools.items()) != list(new.tools.items()):
        return "tools_changed", _tool_changes(old.tools, new.tools)
    if old.edits != new.edits:
        return "messages_changed", "earlier messages replaced"
    return None, None


class Session:
    """One session, told in order.

    The reader sets `time` as it goes, and tells of each request before the reply that it brought.

    A fork, a resumed session or a second copy of a log repeats requests. Those, and all that led to
    them, are left out.
    """

    def __init__(
        self, history: History, paid: Paid, name: str, owner: str | None = None, **facts: Any
    ) -> None:
        """`owner` is the session that started this one as its subagent."""
        root = str(owner or name)
        if owner and root in history.conversations:
            root = history.conversations[root].facts["session_id"]
        self.chat = history.conversation(str(name))
        self.chat.facts = {"session_id": root, "subagent": bool(owner)} | facts | self.chat.facts
        self.paid = paid
        self.time = 0.0
        self.prompt = Prompt()
        self.sent: Prompt | None = None  # with the request before
        self.repeating = False
        self.sender: str | None = None  # of the latest message
        self.called: dict[str | None, str] = {}  # the tool, by the call's id
        tables: list[list[Any]] = [
            history.messages,
            history.parts,
            history.tool_calls,
            history.uses,
            history.compactions,
        ]
        # Their lengths at the last new request. What led to a repeated request is cut off again.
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
        self.sender = None
        if not any(usage):  # it failed, or was stopped before any count came
            return
        identity = key or self.time, usage
        self.repeating = identity in self.paid
        if self.repeating:
            self._repeats(self.paid[identity], purpose)
        else:
            if purpose == "chat":
                columns = self._compared() | columns
            self.paid[identity] = self.chat.request(self.time, model, usage, purpose, **columns)
            self.lengths_before = [(rows, len(rows)) for rows, _ in self.lengths_before]
        if purpose == "chat":
            self.sent = self.prompt

    def _repeats(self, first_seen: Request, purpose: str) -> None:
        for rows, length in self.lengths_before:
            del rows[length:]
        self.chat.continues(first_seen if purpose == "chat" else self.chat.previous)
        if first_seen.conversation_id != self.chat.id:
            self.chat.events.add("fork")

    def _compared(self) -> Row:
        """The stated cause of the next request. Its tools and system prompt are noted if new."""
        chat = self.chat
        sent = self.sent or self.prompt
        if sent.tools != self.prompt.tools:
            chat.events.add("tools_changed")
        if sent.tools != self.prompt.tools or not chat.step:
            chat.offers.declared["tools"] = [
                tool_item(name, text, definition=True) for name, text in self.prompt.tools.items()
            ]
        if sent.system_text != self.prompt.system_text or not chat.step:
            chat.offers.declared["system"] = system_prompt(self.prompt.system_text)
        cause, change = _what_changed(sent, self.prompt)
        return {"stated_cause": cause, "stated_change": change}

    def edited(self) -> None:
        """Earlier messages were replaced."""
        self.prompt = self.prompt._replace(edits=self.prompt.edits + 1)

    def place(self) -> Place:
        return Place(self.chat.previous, self.chat.summary, self.prompt, self.sent)

    def goes_back(self, place: Place) -> None:
        """The user undid all that came after this place. It was paid for all the same."""
        if place.previous is not self.chat.previous:
            self.chat.continues(place.previous, "rollback")
        self.chat.summary = place.summary
        self.prompt = place.prompt
        self.sent = place.sent

    def summarised(
        self, text: str, trigger: str | None = None, tokens_before: int | None = None
    ) -> None:
        self.chat.compaction(self.time, trigger=trigger, tokens_before=tokens_before)
        if self.repeating:
            self.chat.history.compactions.pop()
        self.says("summary", text)

    def _keeps(self, sender: str) -> bool:
        """Whether text is wanted. If so, a message of this sender is open for it."""
        if self.repeating:
            return False
        if sender != self.sender:
            self.chat.message(self.time, sender)
            self.sender = sender
        return True

    def asks(self, text: str, opens_turn: bool = True, typed: bool = True) -> None:
        """A user's message. `typed` is false where the log says that the agent put the text in."""
        self.repeating = False
        self.sender = None
        if opens_turn:
            self.chat.turn_id = f"{self.chat.id}/{self.time:.0f}"
        # Nobody types to a subagent.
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
            target = target_of(tool, arguments, self.chat.facts.get("folder"))
            self.chat.tool_call(key, tool, as_text(arguments), target=target)
            if target and "SKILL.md" in target and (skill := SKILL_FILE.search(target)):
                self.chat.uses("skill", skill[1])

    def gets(self, key: str | None, result: str, failed: bool | None) -> None:
        self.chat.carries(self.called.get(key, "unknown"), len(result))
        if self._keeps("tool"):
            self.chat.tool_result(key, result, None if failed is None else bool(failed))
