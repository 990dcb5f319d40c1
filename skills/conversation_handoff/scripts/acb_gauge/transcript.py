"""One Claude Code or Codex chat, read from its log: what was said and done, and what each request
cost."""

from __future__ import annotations

import json
import os
import re
from collections import Counter

from acb_gauge.scoring import Signals
from acb_gauge.tail import (
    claude_prompt,
    codex_usage,
    is_codex,
    is_subagent,
    lines_backwards,
    parsed,
)
from acb_gauge.tokens import estimate_tokens

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from acb_gauge.tail import Row

WRITERS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
# Patterns that only a draft needs. They are compiled on first use.
PATCHED = r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): ([^\n\"`]+?)(?=\\n|[\n\"`]|$)"
FAILED = (
    r"(?:exited with code|Exit code:?|\"exit_code\":) ?-?[1-9]\d*|^apply_patch verification "
    r"failed.*"
)
ADDED = (
    r"(?s)<(system-reminder|ide_\w+|command-message)>.*?</\1>|</?(?:command-name|command-args|summary)>"
    # What opens a summary
    r"|^(?:This session is being continued|Another language model started)[^\n]*\n"
)
# How the messages begin that an agent writes in the user's name.
NOT_THE_USERS = (
    *("<local-command", "<bash-", "<task-notification", "[Request interrupted", "<command-name>/"),
    *(
        "<environment_context",
        "<user_instructions",
        "# AGENTS.md",
        "<turn_aborted",
        "<subagent_notification",
    ),
    *("<skill>", "<user_shell_command", "<hook_prompt"),
)


def text_of(content: Any) -> str:
    """Both agents store text as a string, or as a list of blocks."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("content"))
    return content if isinstance(content, str) else ""


class Transcript:
    """The main chat of a log. Subagents have windows of their own, and are left out."""

    def __init__(self, path: str, rows: Iterable[Row]) -> None:
        self.id, self.agent = os.path.basename(path).removesuffix(".jsonl"), "claude_code"
        self.titles: dict[str, str] = {}
        self.header: Row = {}
        self.last_time = ""
        self.window = 0
        self.requests: dict[object, tuple[int, int, int]] = {}  # prompt tokens, cached tokens, turn
        self.turn = 0
        self.unread = 0  # lines that are damaged, or in a shape that is not known
        self.reports_cache = False
        self.messages: list[list[tuple[str, str]]] = []  # each one's pieces, as kind and text
        self.live_from = 0  # the first message that is still sent
        self.thinking_withheld = False
        self.words: list[tuple[str, str]] = []  # sender and text
        self.calls: dict[str, tuple[str, Any]] = {}  # by id: the tool and its arguments
        self.results: list[
            tuple[str, str, bool]
        ] = []  # the call's id, the output, and whether it is marked failed
        self.patched: list[str] = []
        self._reply: object = None  # the reply whose pieces are being logged
        self._lines: set[str] = set()
        self._last_usage: Row = {}
        for row in rows:
            try:
                self._read_codex(row, row["payload"]) if is_codex(row) else self._read_claude_code(
                    row
                )
            except (KeyError, TypeError, ValueError, AttributeError):
                self.unread += 1

    def _add(self, kind: str, text: str, same_message: bool) -> None:
        if not same_message or not self.messages:
            self.messages.append([])
        self.messages[-1].append((kind, text))
        if kind in ("user", "reply", "summary"):
            self.words.append(("ai" if kind == "reply" else kind, text))

    def _summarised(self) -> None:
        self.live_from, self.window, self._reply = len(self.messages), 0, None

    def _read_claude_code(self, row: Row) -> None:
        self.titles |= {
            name: row[name] for name in ("customTitle", "aiTitle") if isinstance(row.get(name), str)
        }
        if row.get("isSidechain") or row.get("uuid") in self._lines:
            return
        self._lines.add(row.get("uuid") or "")
        if row.get("subtype") == "compact_boundary":
            self._summarised()
        if (
            row["type"] not in ("user", "assistant")
            or (body := row["message"]).get("model") == "<synthetic>"
        ):
            return
        self.last_time = row.get("timestamp") or self.last_time
        content = body.get("content") or []
        blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
        key = body.get("id") or row.get("uuid") or len(self.messages)
        if row["type"] == "user":
            kind = (
                "summary"
                if row.get("isCompactSummary")
                else "added"
                if row.get("isMeta")
                else "user"
            )
            self.turn += kind == "user" and not any(
                block["type"] == "tool_result" for block in blocks
            )
            self.messages.append([])
        else:
            kind = "reply"
            if key != self._reply:  # a reply is logged one block to a line
                self.messages.append([])
            prompt, cached = claude_prompt(body.get("usage") or {})
            if prompt:
                # With the counts, since a relay can give every response one id.
                self.requests[key, prompt, cached], self.window = (
                    (prompt, cached, self.turn),
                    prompt,
                )
                self.reports_cache |= body["usage"].get("cache_read_input_tokens") is not None
            self._reply = key
        for block in blocks:
            self._read_block(block, kind)

    def _read_block(self, block: Row, kind: str) -> None:
        if block["type"] == "text":
            self._add(kind, text_of(block), True)
        elif block["type"] in ("thinking", "redacted_thinking"):
            self.thinking_withheld |= not block.get("thinking")
            self._add("think", text_of(block.get("thinking")), True)
        elif block["type"] == "tool_use":
            self.calls[block["id"]] = block["name"], block.get("input")
            self._add("tool_call", json.dumps(block.get("input"), ensure_ascii=False), True)
        elif block["type"] == "tool_result":
            self.results.append(
                (block["tool_use_id"], output := text_of(block), bool(block.get("is_error")))
            )
            self._add("tool_result", output, True)

    def _read_codex(self, row: Row, payload: Row) -> None:
        self.agent, kind = "codex", payload.get("type")
        if row["type"] == "session_meta" and not self.header:
            self.header, self.id = payload, str(payload.get("id") or self.id)
        elif row["type"] == "response_item":
            self.last_time = row.get("timestamp") or self.last_time
            self._read_item(payload, kind or "")
        elif row["type"] == "compacted":
            self._summarised()
            self._add("summary", text_of(payload.get("message")), False)
        elif row["type"] == "turn_context":
            self.turn += 1
        elif kind == "thread_name_updated":
            self.titles["customTitle"] = text_of(payload["thread_name"])
        elif kind == "patch_apply_end" and payload.get("success"):
            self.patched += list(payload.get("changes") or ())
        elif (usage := codex_usage(row)) and (counts := _counts(usage)) != _counts(
            self._last_usage
        ):
            # A count is logged two ways, and again when a turn opens. A fork repeats its parent's,
            # totals and all.
            total = (
                payload.get("thread_token_usage")
                or (payload.get("info") or {}).get("total_token_usage")
                or {}
            )
            self.requests[(*counts, total.get("input_tokens") or len(self.requests))] = (
                *counts[:2],
                self.turn,
            )
            self.window, self._last_usage, self._reply = counts[0], usage, None
            # Codex stores "not reported" as 0, which only from OpenAI is surely a miss.
            self.reports_cache |= bool(counts[1]) or self.header.get("model_provider") == "openai"
            self.last_time = row.get("timestamp") or self.last_time
            self.thinking_withheld |= (
                bool(usage.get("reasoning_output_tokens")) and not self._shows_thinking()
            )

    def _shows_thinking(self) -> bool:
        return any(
            kind == "think" and text for message in self.messages[-8:] for kind, text in message
        )

    def _read_item(self, item: Row, kind: str) -> None:
        from_model = (
            item.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")
        )
        same_message = from_model and self._reply is not None
        self._reply = True if from_model else self._reply
        if kind == "reasoning":  # without `content`, the log has at most a summary of it
            self.thinking_withheld |= not item.get("content")
            self._add("think", text_of(item.get("content") or item.get("summary")), same_message)
        elif kind.endswith("_call"):
            arguments = text_of(item.get("arguments") or item.get("input"))
            self.calls[item.get("call_id") or str(len(self.calls))] = (
                item.get("name") or kind,
                arguments,
            )
            self._add("tool_call", arguments, same_message)
        elif kind.endswith("_output"):
            self.results.append(
                (item.get("call_id") or "", output := text_of(item.get("output")), False)
            )
            self._add("tool_result", output, False)
        else:
            own_kind = "reply" if from_model else "user" if item.get("role") == "user" else "added"
            self._add(own_kind, text_of(item.get("content")), same_message)

    @property
    def is_subagent(self) -> bool:
        return is_subagent(self.header)

    @property
    def title(self) -> str:
        """The user's own, else the agent's, else the first request."""
        named = self.titles.get("customTitle") or self.titles.get("aiTitle")
        return named or next(
            (text[:200] for sender, text in self.said() if sender == "user"), self.id
        )

    def signals(self) -> Signals:
        characters: Counter[str] = Counter()
        for message in self.messages:
            for kind, text in message:
                characters[kind] += len(text)
        total, count = sum(characters.values()), len(self.messages)
        with_tools = sum(
            any(kind.startswith("tool") for kind, _ in message) for message in self.messages
        )
        prompt, cached = (
            sum(request[part] for request in self.requests.values()) for part in (0, 1)
        )
        return Signals(
            window_tokens=self.window,
            messages=count,
            think_share=characters["think"] / total
            if total and not self.thinking_withheld
            else None,
            tool_share=with_tools / count if count else None,
            hit_rate=cached / prompt if self.reports_cache else None,
            turns=len({turn for _, _, turn in self.requests.values()}),
        )

    def window_parts(self) -> dict[str, int]:
        """Estimated tokens since the latest summary by kind, largest first."""
        tokens: Counter[str] = Counter()
        for message in self.messages[self.live_from :]:
            for kind, text in message:
                tokens[kind] += estimate_tokens(text)
        return dict((+tokens).most_common())

    def said(self) -> list[tuple[str, str]]:
        """Sender and text, without what the agent added to the user's messages or wrote in their
        name."""
        own = (
            (sender, text)
            for sender, text in self.words
            if not text.lstrip().startswith(NOT_THE_USERS)
        )
        return [
            (sender, words) for sender, text in own if (words := re.sub(ADDED, " ", text).strip())
        ]

    def tool_work(self) -> tuple[list[str], list[tuple[str, str]], Counter[str]]:
        """The files written, each failed call with its error, and how often each tool was
        called."""
        files, failures = [f"{path} (apply_patch)" for path in self.patched], []
        for call, output, marked in self.results:
            tool, arguments = self.calls.get(call, ("", None))
            given = _as_dict(arguments)
            path = given.get("file_path") or given.get("notebook_path") or ""
            exited = re.search(FAILED, output[:300]) if self.agent == "codex" else None
            if marked or exited:
                subject = path or text_of(given.get("command") or given.get("cmd"))
                error = exited[0] if exited else re.sub("</?tool_use_error>", "", output[:2000])
                failures.append((f"{tool} {subject}", error))
            elif path and tool in WRITERS:
                files.append(f"{path} ({tool})")
            elif isinstance(arguments, str) and not self.patched:
                files += [f"{path} (apply_patch)" for path in re.findall(PATCHED, arguments)]
        return files, failures, Counter(tool for tool, _ in self.calls.values())


def _counts(usage: Row) -> tuple[int, int, int]:
    prompt, cached, output = (
        int(usage.get(f"{kind}_tokens") or 0) for kind in ("input", "cached_input", "output")
    )
    return prompt, cached, output


def _as_dict(arguments: Any) -> Row:
    """Codex keeps a call's arguments as a string of JSON."""
    if isinstance(arguments, str):
        return next(parsed([arguments.encode("utf-8", "replace")]), {})
    return arguments if isinstance(arguments, dict) else {}


def read_transcript(path: str | os.PathLike[str]) -> Transcript:
    with open(path, "rb") as file:
        # A damaged line becomes an empty row, which is counted. One with no line break is still
        # being written.
        rows = ((next(parsed([line]), {}), line.endswith(b"\n")) for line in file if line.strip())
        return Transcript(os.fspath(path), (row for row, whole in rows if row or whole))


def read_both_ends(path: str, size: int) -> Transcript:
    """Only the first and last `size` bytes of a log that is more than twice as long."""
    with open(path, "rb") as file:
        return Transcript(
            path, parsed([*file.readlines(size), *reversed(list(lines_backwards(path, size)))])
        )
