"""What a Codex thread starts with: its header, and the messages that Codex itself puts first."""

import json
import re
from collections.abc import Iterator
from typing import Any

from acb.readers.codex.payloads import Payload
from acb.readers.history import Conversation
from acb.readers.log_fields import Row
from acb.readers.offers import Item, definitions, system_prompt, text_item
from acb.readers.row_types import INSTRUCTIONS
from acb.readers.targets import SKILL_FILE
from acb.readers.texts import text_of

MEMORY = ("# AGENTS.md", "<user_instructions>")
PROJECT_DOC = "--- project-doc ---"  # parts the user's own AGENTS.md from the project's
SKILL_LINE = re.compile(r"^- (\S+?): .*\(file: (.*SKILL\.md)\)$\n?", re.MULTILINE)
SERVER_LINE = re.compile(r"^- mcp__(\S+?)_*(?::.*)?$\n?", re.MULTILINE)
NAMED_SKILL = re.compile(r"<skill>\s*<name>(.+?)</name>")
SCRIPTED_CALL = re.compile(r"\btools\.(?:mcp__(\w+?)__)?(\w+)\(")


def tool_name(name: object, namespace: object) -> str:
    """An MCP tool has its server in front, as in Claude Code."""
    if isinstance(namespace, str) and namespace.startswith("mcp__"):
        return f"{namespace.removesuffix('__')}__{name}"
    return str(name)


def _in_prompt(tools: Any, namespace: object = None) -> Iterator[Row]:
    for tool in tools if isinstance(tools, list) else ():
        if not isinstance(tool, dict) or tool.get("deferLoading") or tool.get("defer_loading"):
            continue
        if "tools" in tool:
            yield from _in_prompt(tool["tools"], tool.get("name"))
        else:
            yield tool | {"name": tool_name(tool.get("name") or tool.get("type"), namespace)}


class Opening:
    """Of one thread. After a summary Codex sends it all again, whether or not it logs that."""

    def __init__(self, chat: Conversation, meta: Row) -> None:
        self.chat = chat
        self.system = text_of(meta.get("base_instructions"))
        self.instructions = ""
        self.skills: dict[str, str] = {}  # each one's name, by its folder's
        if self.system:
            chat.offers.declared["system"] = system_prompt(self.system)
        if tools := definitions(_in_prompt(meta.get("dynamic_tools"))):
            chat.offers.declared["tools"] = tools

    def read(self, item: Payload, is_start: bool) -> None:
        """A message of Codex's own, or of the user."""
        offers = self.chat.offers
        if item.tools:  # all of them, the header's too
            offers.declared["tools"] = definitions(_in_prompt(json.loads(bytes(item.tools))))
        blocks = json.loads(bytes(item.content) or "[]")
        for text in map(text_of, blocks if isinstance(blocks, list) else [blocks]):
            if named := NAMED_SKILL.match(text):
                self.chat.uses("skill", named[1])
            elif text != self.system and (item.role == "developer" or text.startswith(MEMORY)):
                self._read_text(text, is_start)

    def _read_text(self, text: str, is_start: bool) -> None:
        offers = self.chat.offers
        found: dict[str, list[Item]] = {"skills": [], "servers": [], "memory": []}
        for line in SKILL_LINE.finditer(text):
            found["skills"].append(text_item("skill", line[1], line[0]))
            self.skills |= dict.fromkeys(SKILL_FILE.findall(line[2]), line[1])
        rest = SKILL_LINE.sub("", text)
        if text.startswith("<tools>"):
            lines = SERVER_LINE.finditer(text)
            found["servers"] = [text_item("mcp", line[1], line[0]) for line in lines]
            rest = SERVER_LINE.sub("", text)
        if text.startswith(MEMORY):
            found["memory"] = self._memory(rest)
        elif is_start:
            earlier = self.instructions if "instructions" in offers.declared else ""
            self.instructions = earlier + rest
            found["instructions"] = [text_item("system", INSTRUCTIONS, self.instructions)]
        for slot, items in found.items():
            if items and is_start:
                offers.declared[slot] = items
            else:
                offers.attached += items

    def _memory(self, text: str) -> list[Item]:
        """Codex joins the files, and tells only the folder for which it gathered them."""
        folder = self.chat.facts["folder"]
        name = f"AGENTS.md ({folder})" if folder else "AGENTS.md"
        own, parted, projects = text.partition(PROJECT_DOC)
        if not parted:
            return [text_item("memory", name, text)]
        return [
            text_item("memory", "AGENTS.md", own, "user"),
            text_item("memory", name, projects, "project"),
        ]

    def note_uses(self, tool: str, arguments: str, later: int) -> None:
        """Codex uses a Skill by reading its file, and can call tools from within a script."""
        if "SKILL.md" in arguments and "*** Begin Patch" not in arguments:
            for folder in dict.fromkeys(SKILL_FILE.findall(arguments)):
                self.chat.uses("skill", self.skills.get(folder, folder), later)
        for server, name in SCRIPTED_CALL.findall(arguments) if tool == "exec" else ():
            self.chat.uses("mcp" if server else "tool", server or name, later)
