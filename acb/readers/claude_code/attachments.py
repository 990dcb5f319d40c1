"""The attachments that make up a chat's start: its listings, memory files and hooks."""

import re
from itertools import zip_longest
from typing import Any

from msgspec import Raw

from acb.readers.claude_code.content_blocks import value_of
from acb.readers.claude_code.shapes import Detail
from acb.readers.offers import Item, skills, text_item, tool_item
from acb.readers.row_types import SCOPES
from acb.readers.texts import text_of
from acb.skills import estimate_tokens

COMMAND_NAME = re.compile(r"<command-name>/?([^<\s]+)</")
# These slash commands are no Skills.
OWN_COMMANDS = """
    add-dir agents clear compact config context copy cost effort exit export fast help hooks ide
    login logout mcp memory model permissions plan plugin quit reload-plugins rename resume rewind
    skills status tasks theme usage"""


def _list(stored: Raw) -> list[Any]:
    value = value_of(stored) if stored else None
    return value if isinstance(value, list) else []


def _text(stored: Raw) -> str:
    return text_of(value_of(stored)) if stored else ""


def _paired(names: Raw, texts: Raw) -> list[tuple[str, str]]:
    return [
        (str(name), text_of(text)) for name, text in zip(_list(names), _list(texts), strict=False)
    ]


def _deferred_tools(detail: Detail) -> list[Item]:
    """A tool that comes back after it was removed gets no new line."""
    back = _list(detail.readded_names)
    names = _list(detail.added_names)
    lines = _list(detail.added_lines)
    if len(names) != len(lines):
        names = [name for name in names if name not in back]
    if len(names) != len(lines):
        lines = []
    return [
        tool_item(str(name), None if line is None else f"{line}\n", definition=False)
        for name, line in zip_longest(names, lines)
    ]


def listed(detail: Detail) -> list[Item]:
    """The entries of a listing. Any other attachment has none."""
    match detail.type:
        case "skill_listing":
            return skills(_text(detail.content), map(str, _list(detail.names)))
        case "agent_listing_delta":
            lines = _paired(detail.added_types, detail.added_lines)
            return [text_item("agent", name, line) for name, line in lines]
        case "deferred_tools_delta":
            return _deferred_tools(detail)
        case "mcp_instructions_delta":
            blocks = _paired(detail.added_names, detail.added_blocks)
            # The row's name is the server's as its tools spell it.
            return [
                Item(
                    "mcp", re.sub(r"[^A-Za-z0-9_-]", "_", name), estimate_tokens(block), server=name
                )
                for name, block in blocks
            ]
    return []


def memory_files(detail: Detail) -> list[Item]:
    items = []
    for file in _list(detail.files):
        scope = str(file.get("type")).lower()
        text = file.get("content")
        tokens = estimate_tokens(text) if isinstance(text, str) else None
        name = str(file.get("path") or "CLAUDE.md")
        items.append(Item("memory", name, tokens, scope=scope if scope in SCOPES else None))
    return items


def hook_output(detail: Detail) -> list[Item]:
    """It is named by its event, and by its command where the log gives that."""
    name = (detail.hook_name or "hook").partition(":")[0]
    if isinstance(detail.command, str):
        name = f"{name}: {' '.join(detail.command.split())}"
    text = _text(detail.content)
    return [text_item("hook", name, text)] if text else []


def skill_called(command: str) -> list[str]:
    """The Skill that a slash command names, if any."""
    return [name for name in COMMAND_NAME.findall(command) if name not in OWN_COMMANDS.split()]
