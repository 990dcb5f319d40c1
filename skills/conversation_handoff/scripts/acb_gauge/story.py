"""What happened in a Claude Code or Codex chat, in order, and which turns were taken back."""

from __future__ import annotations

import re
from collections import namedtuple

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from acb_gauge.tail import Row

ADDED = (
    r"(?s)<(system-reminder|ide_\w+|command-message)>.*?</\1>"
    r"|</?(?:command-name|command-args|summary)>"
    # What opens a summary
    r"|^(?:This session is being continued|Another language model started)[^\n]*\n"
    r"|^# Context from my IDE setup.*?## My request for Codex:"
)
# How the messages begin that an agent writes in the user's name.
NOT_THE_USERS = (
    # Claude Code
    "<local-command",
    "<bash-",
    "<task-notification",
    "[Request interrupted",
    "<command-name>/",
    # Codex
    "<environment_context",
    "<user_instructions",
    "# AGENTS.md",
    "<turn_aborted",
    "<subagent_notification",
    "<skill>",
    "<user_shell_command",
    "<hook_prompt",
)
# What is kept of Claude Code's own record of a result. The rest repeats whole files.
DETAILS = ("answers", "plan", "filePath", "task", "success", "backgroundTaskId", "gitOperation")
# Codex's own records of a command and of a patch, by their older and newer names.
ENDINGS = {
    "exec_command_end": "command_end",
    "CommandExecution": "command_end",
    "patch_apply_end": "patch_end",
    "FileChange": "patch_end",
}
Event = namedtuple("Event", "kind content")  # a text, a Call, or one of Codex's records
Call = namedtuple("Call", "id tool arguments output is_error details")


def text_of(content: Any) -> str:
    """Both agents store text as a string, or as a list of blocks."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("content"))
    return content if isinstance(content, str) else ""


def own_words(text: str) -> str:
    """Without what the agent wrote in the user's name or messages."""
    return "" if text.lstrip().startswith(NOT_THE_USERS) else re.sub(ADDED, " ", text).strip()


class Story:
    """Turns form a tree, since after a rewind the next one follows an earlier one."""

    def __init__(self) -> None:
        self._events: list[tuple[int, Event]] = []  # each behind its turn
        self._turn = 0  # 0 is no turn, and is never taken back
        self._follows = [0]  # by turn, the one before it
        self._turn_of: dict[str | None, int] = {}  # by a line's id
        self._calls: dict[str, tuple[str, Any]] = {}  # by id: the tool and its arguments
        self._place = {"folder": "", "branch": ""}
        self._names_parents = False

    def _add(self, kind: str, content: Any) -> None:
        if content:
            self._events.append((self._turn, Event(kind, content)))

    def _begin_turn(self) -> None:
        self._follows.append(self._turn)
        self._turn = len(self._follows) - 1

    def _add_result(self, call: str, output: str, is_error: bool, details: Row) -> None:
        tool, arguments = self._calls.get(call, ("", None))
        self._add("call", Call(call, tool, arguments, output, is_error, details))

    def _move_to(self, kind: str, name: str) -> None:
        if name not in ("", "HEAD", self._place[kind]):  # HEAD stands for no branch
            self._place[kind] = name
            self._events.append((0, Event(kind, name)))  # a rewind does not move back

    def read_claude_code(self, row: Row) -> None:
        # A line whose parent is not in the log follows the line before it.
        turn = self._turn_of.get(row.get("parentUuid"), self._turn)
        self._names_parents |= bool(row.get("parentUuid"))
        if row["type"] == "attachment" and row["attachment"].get("type") == "queued_command":
            self._add("user", text_of(row["attachment"].get("prompt")))  # typed during a turn
        elif row["type"] == "pr-link":
            self._add("pull_request", text_of(row.get("prUrl")))
        elif row["type"] in ("user", "assistant") and row["message"].get("model") != "<synthetic>":
            self._turn = turn
            self._read_message(row, row["message"].get("content") or [])
            turn = self._turn
        if row.get("uuid"):
            self._turn_of[row["uuid"]] = turn
        # After the result, since a command began where the line before it was.
        self._move_to("folder", text_of(row.get("cwd")))
        self._move_to("branch", text_of(row.get("gitBranch")))

    def _read_message(self, row: Row, content: Any) -> None:
        blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
        sender = "summary" if row.get("isCompactSummary") else "user"
        if row["type"] == "assistant":
            sender = "ai"
        elif row.get("isMeta"):
            return
        elif sender == "user" and not any(block["type"] == "tool_result" for block in blocks):
            if self._names_parents and row.get("parentUuid", "") is None:
                self._turn = 0  # rewound to the very start
            self._begin_turn()
        for block in blocks:
            if block["type"] == "text":
                self._add(sender, text_of(block))
            elif block["type"] == "tool_use":
                self._calls[block["id"]] = block["name"], block.get("input")
            elif block["type"] == "tool_result":
                record = row.get("toolUseResult")
                record = record if isinstance(record, dict) else {}
                details = {name: record[name] for name in DETAILS if name in record}
                is_error = bool(block.get("is_error"))
                self._add_result(block["tool_use_id"], text_of(block), is_error, details)
        self._add("plan", text_of(row.get("planContent")))  # approved in the chat before this one

    def read_codex(self, row: Row, payload: Row) -> None:
        kind = payload.get("type") or ""
        if row["type"] in ("session_meta", "turn_context"):
            # A fork's own header comes first, and then its parent's.
            if row["type"] == "turn_context" or not self._place["folder"]:
                self._move_to("branch", text_of((payload.get("git") or {}).get("branch")))
                self._move_to("folder", text_of(payload.get("cwd")))
        elif row["type"] == "response_item":
            self._read_item(payload, kind)
        elif row["type"] == "compacted":
            self._add("summary", text_of(payload.get("message")))
        elif kind == "thread_rolled_back":
            for _ in range(min(payload["num_turns"], len(self._follows))):
                self._turn = self._follows[self._turn]
        else:
            record = payload["item"] if kind == "item_completed" else payload
            if record.get("type") == "Plan":
                self._add("proposal", text_of(record))
            elif record.get("type") in ENDINGS:
                self._add(ENDINGS[record["type"]], record)

    def _read_item(self, item: Row, kind: str) -> None:
        call = item.get("call_id") or ""
        if kind.endswith("_call"):
            arguments = item.get("arguments") or item.get("input") or item.get("action")
            self._calls[call] = item.get("name") or kind, arguments
        elif kind.endswith("_output"):
            self._add_result(call, text_of(item.get("output")), False, {})
        elif item.get("role") == "assistant":
            self._add("ai", text_of(item.get("content")))
        elif item.get("role") == "user":
            text = text_of(item.get("content"))
            if own_words(text):
                self._begin_turn()
            self._add("user", text)

    def _standing_turns(self) -> set[int]:
        turns = {0}
        turn = self._turn
        while turn:
            turns.add(turn)
            turn = self._follows[turn]
        return turns

    def events(self) -> list[Event]:
        """Those of the turns that still stand."""
        standing = self._standing_turns()
        return [event for turn, event in self._events if turn in standing]

    def calls_taken_back(self) -> int:
        standing = self._standing_turns()
        return sum(event.kind == "call" for turn, event in self._events if turn not in standing)
