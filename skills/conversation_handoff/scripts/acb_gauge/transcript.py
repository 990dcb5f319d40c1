"""One Claude Code or Codex chat, from its log: its title, its size and what it cost."""

from __future__ import annotations

import json
import os
from collections import Counter, namedtuple

from acb_gauge.scoring import Signals
from acb_gauge.story import Story, own_words, text_of
from acb_gauge.tail import (
    claude_prompt,
    codex_totals,
    codex_usage,
    is_codex,
    is_subagent,
    last_lines,
    parsed,
)
from acb_gauge.tokens import estimate_tokens

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from acb_gauge.tail import Row

Request = namedtuple("Request", "prompt cached turn")  # its tokens, and the number of its turn


class Transcript:
    """The main chat of a log. Subagents have windows of their own, and are left out."""

    def __init__(self, path: str, rows: Iterable[Row]) -> None:
        self.path = path
        self.id = os.path.basename(path).removesuffix(".jsonl")
        self.agent = "claude_code"
        self.titles: dict[str, str] = {}
        self.header: Row = {}
        self.last_time = ""
        self.window = 0
        self.requests: dict[object, Request] = {}
        self.turn = 0
        self.unread = 0  # lines that are damaged, or in a shape that is not known
        self.reports_cache = False
        self.messages: list[list[tuple[str, str]]] = []  # each one's pieces, as kind and text
        self.live_from = 0  # the first message that is still sent
        self.thinking_withheld = False
        self.story = Story()
        self._reply: object = None  # the reply whose pieces are being logged
        self._lines: set[str] = set()
        self._last_usage: Row = {}
        for row in rows:
            try:
                if is_codex(row):
                    self._read_codex(row, row["payload"])
                    self.story.read_codex(row, row["payload"])
                elif self._is_new(row):
                    self._read_claude_code(row)
                    self.story.read_claude_code(row)
            except (KeyError, TypeError, ValueError, AttributeError):
                self.unread += 1

    def _add(self, kind: str, text: str, same_message: bool) -> None:
        if not same_message or not self.messages:
            self.messages.append([])
        self.messages[-1].append((kind, text))

    def _summarised(self) -> None:
        self.live_from = len(self.messages)
        self.window = 0
        self._reply = None

    def _is_new(self, row: Row) -> bool:
        """False for a subagent's line, and for one that was logged before."""
        if row.get("isSidechain") or row.get("uuid") in self._lines:
            return False
        self._lines.add(row.get("uuid") or "")
        return True

    def _read_claude_code(self, row: Row) -> None:
        self.titles |= {
            name: row[name] for name in ("customTitle", "aiTitle") if isinstance(row.get(name), str)
        }
        if row.get("subtype") == "compact_boundary":
            self._summarised()
        if row["type"] not in ("user", "assistant") or row["message"].get("model") == "<synthetic>":
            return
        self.last_time = row.get("timestamp") or self.last_time
        content = row["message"].get("content") or []
        blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
        if row["type"] == "user":
            kind = _kind_of_user_line(row)
            if kind == "user" and not any(block["type"] == "tool_result" for block in blocks):
                self.turn += 1
            self.messages.append([])
        else:
            kind = "reply"
            self._read_response(row, row["message"])
        for block in blocks:
            self._read_block(block, kind)

    def _read_response(self, row: Row, response: Row) -> None:
        key = response.get("id") or row.get("uuid") or len(self.messages)
        if key != self._reply:  # a reply is logged one block to a line
            self.messages.append([])
        prompt, cached = claude_prompt(response.get("usage") or {})
        if prompt:
            # The key has the counts too, since a relay can give every response one id.
            self.requests[key, prompt, cached] = Request(prompt, cached, self.turn)
            self.window = prompt
            self.reports_cache |= response["usage"].get("cache_read_input_tokens") is not None
        self._reply = key

    def _read_block(self, block: Row, kind: str) -> None:
        if block["type"] == "text":
            self._add(kind, text_of(block), True)
        elif block["type"] in ("thinking", "redacted_thinking"):
            self.thinking_withheld |= not block.get("thinking")
            self._add("think", text_of(block.get("thinking")), True)
        elif block["type"] == "tool_use":
            self._add("tool_call", json.dumps(block.get("input"), ensure_ascii=False), True)
        elif block["type"] == "tool_result":
            self._add("tool_result", text_of(block), True)

    def _read_codex(self, row: Row, payload: Row) -> None:
        self.agent = "codex"
        kind = payload.get("type")
        if row["type"] == "session_meta" and not self.header:
            self.header = payload
            self.id = str(payload.get("id") or self.id)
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
        elif usage := codex_usage(row):
            self._read_usage(row, usage)

    def _read_usage(self, row: Row, usage: Row) -> None:
        counts = _counts(usage)
        if counts == _counts(self._last_usage):  # it is logged two ways, and again as a turn opens
            return
        prompt, cached, _ = counts
        # A fork repeats its parent's counts, totals and all, so they get the same key.
        so_far = codex_totals(row["payload"]).get("input_tokens") or len(self.requests)
        self.requests[counts, so_far] = Request(prompt, cached, self.turn)
        self.window = prompt
        self._last_usage = usage
        self._reply = None
        # Codex stores "not reported" as 0, which only from OpenAI is surely a miss.
        self.reports_cache |= bool(cached) or self.header.get("model_provider") == "openai"
        self.last_time = row.get("timestamp") or self.last_time
        if usage.get("reasoning_output_tokens") and not self._shows_thinking():
            self.thinking_withheld = True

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
            self._add("tool_call", arguments, same_message)
        elif kind.endswith("_output"):
            self._add("tool_result", text_of(item.get("output")), False)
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
        if named:
            return named
        return next((text[:200] for sender, text in self.said() if sender == "user"), self.id)

    def signals(self) -> Signals:
        characters: Counter[str] = Counter()
        for message in self.messages:
            for kind, text in message:
                characters[kind] += len(text)
        total = sum(characters.values())
        count = len(self.messages)
        with_tools = sum(
            any(kind.startswith("tool") for kind, _ in message) for message in self.messages
        )
        prompt = sum(request.prompt for request in self.requests.values())
        cached = sum(request.cached for request in self.requests.values())
        shows_thinking = total and not self.thinking_withheld
        return Signals(
            window_tokens=self.window,
            messages=count,
            think_share=characters["think"] / total if shows_thinking else None,
            tool_share=with_tools / count if count else None,
            hit_rate=cached / prompt if self.reports_cache else None,
            turns=len({request.turn for request in self.requests.values()}),
        )

    def window_parts(self) -> dict[str, int]:
        """Estimated tokens since the latest summary by kind, largest first."""
        tokens: Counter[str] = Counter()
        for message in self.messages[self.live_from :]:
            for kind, text in message:
                tokens[kind] += estimate_tokens(text)
        return dict((+tokens).most_common())

    def said(self) -> list[tuple[str, str]]:
        """Sender and text, without what the agent wrote in the user's name or messages."""
        spoken = (event for event in self.story.events() if event.kind in ("user", "ai"))
        return [(sender, words) for sender, text in spoken if (words := own_words(text))]


def _kind_of_user_line(row: Row) -> str:
    """Claude Code also logs its summaries and its own notes as the user's."""
    if row.get("isCompactSummary"):
        return "summary"
    return "added" if row.get("isMeta") else "user"


def _counts(usage: Row) -> tuple[int, int, int]:
    return (
        int(usage.get("input_tokens") or 0),
        int(usage.get("cached_input_tokens") or 0),
        int(usage.get("output_tokens") or 0),
    )


def read_transcript(path: str | os.PathLike[str]) -> Transcript:
    with open(path, "rb") as file:
        # A damaged line becomes an empty row, which is counted. One with no line break is still
        # being written.
        rows = ((next(parsed([line]), {}), line.endswith(b"\n")) for line in file if line.strip())
        return Transcript(os.fspath(path), (row for row, whole in rows if row or whole))


def read_both_ends(path: str, size: int) -> Transcript:
    """Only the first and last `size` bytes of a log that is more than twice as long."""
    with open(path, "rb") as file:
        first_lines = file.readlines(size)
    end, _ = last_lines(path, size)
    return Transcript(path, parsed([*first_lines, *end]))
