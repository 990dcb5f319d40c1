"""What a tool call was about: its file, command, pattern, address, Skill or subagent type."""

import json
import posixpath
import re
import zlib
from html import unescape
from typing import Any

LONGEST = 160  # characters
# The arguments that can name a target, as the agents spell them. The first that is given wins.
NAMES = ("skill", "subagent_type", "agent_type", "command", "cmd", "pattern", "query", "url")
PATHS = (
    *("file_path", "filePath", "absolute_path", "notebook_path", "path", "dir_path"),
    *("file", "filename", "source_path"),
)
SHELLS = re.compile(r"(?:.*[/\\])?(?:bash|zsh|sh|pwsh|powershell)(?:\.exe)?")
CHANGES_FOLDER = re.compile(r"""cd ("[^"]*"|'[^']*'|\S+) ?(?:&&|;) ?""")
# A command that only shows one file, or some of its lines.
LINES = r"""(?:sed -n ["']?[\d,$]+p["']?|(?:head|tail)(?: -[nc] ?\+?\d+| -\d+)?)"""
SHOWS_FILE = re.compile(
    rf"""(?:cat(?: -n)?|nl(?: -ba)?|{LINES}) ("[^"$]+"|'[^']+'|(?!-)[^\s|;&<>*?$]+)"""
    rf"(?: ?\| ?{LINES})?"
)
PATCHED_FILE = re.compile(r"\*\*\* (?:Add|Update|Delete) File: (.+?)(?:\n|\\n|$)")
# In a script that calls Codex's tools: exec_command({cmd: "..."})
SCRIPTED_COMMAND = re.compile(r"""\b(?:cmd|command)["']?\s*:\s*(["'`])((?:\\.|(?!\1)[^\\])*)\1""")
XML_ARGUMENT = re.compile(r'<param\s+name="([^"]+)"\s*>(.*?)</param>', re.DOTALL)
SKILL_FILE = re.compile(r"(?<![\w.@-])([\w.@-]+)[/\\]+SKILL\.md")
SKILL_TOOLS = ("skill", "activate_skill", "slashcommand")
AGENT_TOOLS = ("agent", "task", "spawn_agent")
DEFAULT_AGENTS = {"Agent": "general-purpose", "Task": "general-purpose", "spawn_agent": "default"}


def target_of(tool: str, arguments: Any, folder: str | None = None) -> str | None:
    """`arguments` is a mapping, its JSON, or free text. A path is taken to start in `folder`."""
    if isinstance(arguments, str):
        arguments = _named(arguments)
        if tool.lower() in AGENT_TOOLS:  # free text names no type
            arguments.pop("cmd", None)
    if not isinstance(arguments, dict):
        return None
    if tool.lower() in SKILL_TOOLS and isinstance(arguments.get("name"), str):
        return _short(arguments["name"])
    for key in NAMES:
        if (value := arguments.get(key)) and isinstance(value, str | list):
            if key in ("command", "cmd"):
                return _command(_one_line(value), arguments.get("workdir") or folder)
            return _short(_one_line(value))
    if patched := PATCHED_FILE.search(str(arguments.get("patchText"))):
        arguments = {"path": patched[1]}
    for key in PATHS:
        if (value := arguments.get(key)) and isinstance(value, str):
            return _short(_path(value, folder), keep_end=True)
    return DEFAULT_AGENTS.get(tool) if {"prompt", "message"} & set(arguments) else None


def xml_arguments(call: str) -> dict[str, Any]:
    """Of a call as Operit stores it. A package's tool has its own inside `params`."""
    given = {
        name: unescape(value.strip().removeprefix("<![CDATA[").removesuffix("]]>"))
        for name, value in XML_ARGUMENT.findall(call)
    }
    return given | _named(given.get("params", ""))


def used_by(tool: str, target: str | None) -> tuple[str, str] | None:
    """The kind and the name of the Skill or the subagent type that a call uses."""
    if not target:
        return None
    if tool.lower() in SKILL_TOOLS:
        return "skill", target.removeprefix("/").partition(" ")[0]
    if tool.lower() in AGENT_TOOLS:
        return "agent", target
    return None


def _named(text: str) -> dict[str, Any]:
    if text.lstrip().startswith("{"):
        try:
            return dict(json.loads(text))
        except (ValueError, RecursionError):
            pass  # a script, or arguments that were cut off
    if commands := SCRIPTED_COMMAND.findall(text) if "*** Begin Patch" not in text else []:
        return {"cmd": "; ".join(_unescaped(command) for _, command in commands)}
    if patched := PATCHED_FILE.search(text):
        return {"path": patched[1]}
    return {"cmd": text}


def _unescaped(literal: str) -> str:
    return re.sub(r"\\(.)", lambda found: " " if found[1] in "nt" else found[1], literal)


def _one_line(command: str | list[Any]) -> str:
    if isinstance(command, list):  # such as ["bash", "-lc", "ls"]
        words = list(map(str, command))
        command = words[-1] if SHELLS.fullmatch(words[0]) else " ".join(words)
    return " ".join(command.split())


def _command(command: str, folder: str | None) -> str | None:
    if change := CHANGES_FOLDER.match(command):
        folder = _path(change[1].strip("\"'"), folder)
        command = command[change.end() :]
    if shown := SHOWS_FILE.fullmatch(command):
        return _short(_path(shown[1].strip("\"'"), folder), keep_end=True)
    return _short(command)


def _path(path: str, folder: str | None) -> str:
    path = path.strip().replace("\\", "/")
    if isinstance(folder, str) and not re.match(r"[/~]|\w+:", path):
        path = posixpath.join(folder.replace("\\", "/"), path)
    return path if "://" in path else posixpath.normpath(path)


def _short(text: str, keep_end: bool = False) -> str | None:
    """A long one is cut, and gets a checksum that keeps it apart from others that look alike."""
    if len(text) <= LONGEST:
        return text or None
    mark = f"#{zlib.crc32(text.encode(errors='replace')):08x}"
    room = LONGEST - len(mark) - 2
    return f"…{text[-room:]} {mark}" if keep_end else f"{text[:room]}… {mark}"
