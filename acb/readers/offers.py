"""What a conversation is given as its start, and from which step to which its prompts hold it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from acb.readers.log_fields import Row, as_text
from acb.readers.row_types import SKILL_LISTING, SYSTEM_PROMPT, Offered
from acb.skills import estimate_tokens

MCP_TOOL = re.compile(r"mcp__(.+?)__.")
# A Skill's entry runs to the next one. A name can hold a colon, but none with a space after it.
SKILL_ENTRY = re.compile(r"^- (\S+?)(?::\s|:?$)", re.MULTILINE)


class Item(NamedTuple):
    """A row of `offered`, without its place."""

    kind: str
    name: str
    tokens: int | None
    tool: str | None = None
    definition: bool = False
    scope: str | None = None
    server: str | None = None


def text_item(kind: str, name: str, text: str, scope: str | None = None) -> Item:
    return Item(kind, name, estimate_tokens(text), scope=scope)


def system_prompt(text: str) -> list[Item]:
    return [text_item("system", SYSTEM_PROMPT, text)] if text else []


def tool_item(tool: str, text: str | None, definition: bool) -> Item:
    """A tool's definition, or the line that only names it. An MCP tool goes by its server."""
    server = MCP_TOOL.match(tool)
    kind, name = ("mcp", server[1]) if server else ("tool", tool)
    return Item(kind, name, None if text is None else estimate_tokens(text), tool, definition)


def definitions(tools: Iterable[Row]) -> list[Item]:
    return [tool_item(str(tool["name"]), as_text(tool), definition=True) for tool in tools]


def skill_entries(listing: str, names: Iterable[str] = ()) -> dict[str, str]:
    """Each Skill's text. With `names`, a list inside a description is not taken for Skills."""
    known = set(names)
    found = [entry for entry in SKILL_ENTRY.finditer(listing) if not known or entry[1] in known]
    ends = [entry.start() for entry in found[1:]] + [len(listing)]
    entries: dict[str, str] = {}
    for entry, end in zip(found, ends, strict=False):
        entries[entry[1]] = entries.get(entry[1], "") + listing[entry.start() : end]
    return entries


def skills(listing: str, names: Iterable[str] = ()) -> list[Item]:
    """A row for each Skill, or else one for the whole listing."""
    entries = skill_entries(listing, names) or {SKILL_LISTING: listing}
    return [text_item("skill", name, text) for name, text in entries.items() if text]


class Offers:
    """Those of one conversation.

    What is `attached` is a message, which a summary removes. What is `declared` is sent with every
    request, until something else is declared in its slot.
    """

    def __init__(self) -> None:
        self.attached: list[Item] = []  # since the last request
        self.declared: dict[str, list[Item]] = {}  # since the last request, by slot
        self._rows: list[tuple[str | None, Offered]] = []  # each with its slot

    def inherit(self, parent: "Offers", parents_step: int, chat: str) -> list[Offered]:
        """A fork starts with what its parent's prompt held."""
        self._rows = [
            (slot, replace(row, conversation_id=chat, step=0, until=None))
            for slot, row in parent._rows
            if row.step <= parents_step
            and (row.until is None or parents_step < row.until)
            and slot not in self.declared
        ]
        return [row for _, row in self._rows]

    def sent(self, chat: str, step: int, after_summary: bool) -> list[Offered]:
        """The rows that this request is the first to hold. Those that it drops are ended."""
        if not (self.attached or self.declared or after_summary):
            return []
        changed = {slot: new for slot, new in self.declared.items() if new != self._items(slot)}
        for slot, row in self._rows:
            if row.until is None and (slot in changed or (slot is None and after_summary)):
                row.until = step
        added = [
            (slot, Offered(chat, step, *item))
            for slot, items in (*changed.items(), (None, self.attached))
            for item in items
        ]
        self._rows += added
        self.attached = []
        self.declared = {}
        return [row for _, row in added]

    def _items(self, slot: str) -> list[Item]:
        return [
            Item(*(getattr(row, name) for name in Item._fields))
            for own, row in self._rows
            if own == slot and row.until is None
        ]
