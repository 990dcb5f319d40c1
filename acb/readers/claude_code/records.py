"""What exactly changed from one request to the next, as Claude Code records it from 2.1.300.

Nearly every request only adds messages to the one before, which its hashes show. The large system
prompts and tool lists are decoded only for the others.
"""

import json
import zlib
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw

from acb.prefix.bodies import Request as Prompt
from acb.prefix.bodies import as_request, tool_name
from acb.prefix.diff import Break, excerpts, first_difference
from acb.readers.claude_code.content_blocks import value_of
from acb.readers.claude_code.shapes import Line
from acb.readers.offers import Item, definitions, system_prompt
from acb.readers.row_types import Request
from acb.readers.texts import text_of

STATED = {
    "model": "model_changed",
    "system": "system_changed",
    "tools": "tools_changed",
    "messages": "messages_changed",
}
NOT_SENT = "x-anthropic-billing-header"  # this block of the system prompt never reaches the model
SHOWN = 100  # characters on each side of a change
# The format is undocumented. A record that raises one of these explains nothing.
NOT_AS_KNOWN = (LookupError, TypeError, ValueError, AttributeError, RecursionError)


class Shape(msgspec.Struct):
    system: list[Raw] = []
    tools: list[Raw] = []


class Sent(msgspec.Struct, gc=False):
    record: Line
    request: Request  # its model is the one that answered, which a fallback can change


def _what_differs(old: list[Raw], new: list[Raw]) -> tuple[list[Any], list[Any]]:
    """Both lists decoded, without the items with which both start or end."""
    for end in 0, -1:
        while old and new and old[end] == new[end]:
            del old[end], new[end]
    return list(map(value_of, old)), list(map(value_of, new))


def _lines_only_in(text: object, other: object) -> list[str]:
    others = set(str(other).split("\n"))
    return [line for line in str(text).split("\n") if line not in others]


def _tool_changes(gone: list[str], added: list[str]) -> str:
    """Each line is one tool's definition."""
    before = {tool_name(json.loads(line)) for line in gone if line}
    after = {tool_name(json.loads(line)) for line in added if line}
    changes = [f"-{name}" for name in sorted(before - after)]
    changes += [f"+{name}" for name in sorted(after - before)]
    changes += [f"~{name}" for name in sorted(before & after)]
    return "tools: " + ", ".join(changes)


def _detail(found: Break) -> str:
    """The tools, the line or the value that changed."""
    gone = _lines_only_in(found.was, found.now)
    added = _lines_only_in(found.now, found.was)
    if not gone and not added:
        was, now = excerpts(found.was, found.now)
    elif found.where == "tools":
        return _tool_changes(gone, added)
    else:
        was, now = excerpts("".join(gone[:1]), "".join(added[:1]), SHOWN)
    return f"{found.where}: {was!r} -> {now!r}"


class Records:
    """Those of one log."""

    def __init__(self) -> None:
        self.requests: dict[str, Line] = {}
        self.shapes: dict[str, bytes] = {}  # the system prompt and the tools, by hash
        self.messages: dict[str, bytes] = {}  # by hash. Only some are recorded
        self.compared: list[tuple[Sent, Sent, Break | None]] = []

    def read(self, line: Line) -> None:
        """What is kept is copied, so that the chunk of the file that it lies in can be freed."""
        if line.type == "api-request":
            line.params = line.params.copy()
            self.requests[str(line.id)] = line
        elif line.type == "api-request-shape":
            self.shapes[str(line.shape_hash)] = bytes(line.shape)
        elif line.type == "api-request-blob":
            self.messages[str(line.hash)] = msgspec.json.encode(line.message)

    def hashes(self, record: Line) -> list[str]:
        """Of a request's messages: the first `keep` of its base's, then its `tail`."""
        pieces = [record.tail]
        wanted = record.keep
        for _ in self.requests:  # a bound, in case the bases form a circle
            if not wanted:
                return [name for piece in reversed(pieces) for name in piece]
            record = self.requests[record.base]
            pieces.append(record.tail[: max(wanted - record.keep, 0)])
            wanted = min(wanted, record.keep)
        raise LookupError(record.base)

    def prompt(self, sent: Sent, parts: dict[str, Any], hashes: list[str], shown: int) -> Prompt:
        """A request with a stand-in for each message, and any recorded text of that at `shown`."""
        stand_ins = (f"[hash {zlib.crc32(name.encode()) % 10**7}]" for name in hashes)
        messages: list[Any] = [{"role": "user", "content": [text]} for text in stand_ins]
        if shown < len(hashes):
            recorded = json.loads(self.messages.get(hashes[shown], b"{}"))
            messages[shown]["content"].insert(0, recorded.get("content"))
        body = json.loads(bytes(sent.record.params)) | parts
        # Claude Code builds an Anthropic request, whatever model a gateway hands it to.
        if prompt := as_request(body | {"model": sent.request.model, "messages": messages}):
            return prompt._replace(provider="anthropic")
        raise ValueError(sent.record.id)

    def changed_messages(self, old: Line, new: Line) -> tuple[list[str], list[str], int]:
        """Both requests' hashes and where they first differ. Empty if messages were only added."""
        if new.base != old.id or new.keep != old.keep + len(old.tail):
            was, now = self.hashes(old), self.hashes(new)
            for at, (before, after) in enumerate(zip(was, now, strict=False)):
                if before != after:
                    return was, now, at
        return [], [], 0

    def difference(self, first: Sent, second: Sent, with_messages: bool) -> Break | None:
        """None if the second only adds messages."""
        old, new = first.record, second.record
        was, now, at = self.changed_messages(old, new) if with_messages else ([], [], 0)
        same_frame = old.shape_hash == new.shape_hash and old.params == new.params
        if not was and same_frame and first.request.model == second.request.model:
            return None
        old_shape = msgspec.json.decode(self.shapes[old.shape_hash], type=Shape)
        new_shape = msgspec.json.decode(self.shapes[new.shape_hash], type=Shape)
        old_system, new_system = _what_differs(old_shape.system, new_shape.system)
        old_tools, new_tools = _what_differs(old_shape.tools, new_shape.tools)
        before = self.prompt(first, {"system": old_system, "tools": old_tools}, was, at)
        after = self.prompt(second, {"system": new_system, "tools": new_tools}, now, at)
        found = first_difference(before, after)
        return None if found.cause == "none" else found

    def explain(self, before: Sent, sent: Sent, after_summary: bool) -> None:
        """State what changed since the request before."""
        request = sent.request
        try:
            # A summary is meant to replace the messages.
            found = self.difference(before, sent, with_messages=not after_summary)
            request.prefix_kept = found is None and not after_summary
            if found and found.cause != "unknown_field":
                part = str(found.where).partition("[")[0]
                request.stated_detail = _detail(found)
                request.stated_cause = STATED.get(part, "params_changed")
                part_says_all = found.cause in ("model", "settings")
                request.stated_change = part if part_says_all else f"{part}: {found.cause}"
        except NOT_AS_KNOWN:
            return
        if found or not after_summary:
            self.compared.append((before, sent, found))

    def declared(self, record: Line) -> dict[str, list[Item]]:
        """The system prompt and the tools that the prompt holds."""
        with suppress(*NOT_AS_KNOWN):
            shape = json.loads(self.shapes[record.shape_hash])
            texts = map(text_of, shape.get("system", []))
            tools = [tool for tool in shape.get("tools", []) if not tool.get("defer_loading")]
            return {
                "system": system_prompt("".join(t for t in texts if not t.startswith(NOT_SENT))),
                "tools": definitions(tools),
            }
        return {}
