"""The requests as Claude Code records them, from 2.1.300: what exactly changed from one to the
next.

Nearly every request only adds messages to the one before, which its hashes show. The large system
prompts and tool lists are decoded, and `acb.prefix` is imported, only for the others.
"""

import json
import zlib
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Raw

from acb.readers.claude_code.shapes import Line
from acb.readers.history import Request
from acb.skills import estimate_tokens

if TYPE_CHECKING:
    from acb.prefix.bodies import Request as Prompt
    from acb.prefix.diff import Break

STATED = {"model": "model_changed", "system": "system_changed", "tools": "tools_changed"}
SHOWN = 100  # characters on each side of a change
NOT_AS_KNOWN = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    RecursionError,
)  # the format is undocumented


class Shape(msgspec.Struct):
    system: list[Raw] = []
    tools: list[Raw] = []


class Sent(msgspec.Struct, gc=False):
    record: Line
    request: Request  # its model is the one that answered, which a fallback can change


def _what_differs(old: list[Raw], new: list[Raw]) -> list[list[Any]]:
    """Both lists decoded, without the items with which both start or end. Laying those out would
    only take time."""
    for end in 0, -1:
        while old and new and old[end] == new[end]:
            del old[end], new[end]
    return [[json.loads(bytes(item)) for item in items] for items in (old, new)]


def _detail(found: "Break") -> str:
    """The tools, the line or the value that changed."""
    from acb.prefix.bodies import tool_name
    from acb.prefix.diff import excerpts

    old, new = (str(text).split("\n") for text in (found.was, found.now))
    gone, added = (
        [line for line in lines if line not in other]
        for lines, other in ((old, {*new}), (new, {*old}))
    )
    if found.where == "tools" and (gone or added):
        lost, won = (
            {tool_name(json.loads(line)) for line in lines if line} for lines in (gone, added)
        )
        marks = ("-", lost - won), ("+", won - lost), ("~", lost & won)
        return "tools: " + ", ".join(mark + name for mark, names in marks for name in sorted(names))
    was, now = (
        excerpts("".join(gone[:1]), "".join(added[:1]), SHOWN)
        if gone or added
        else excerpts(*found[2:4])
    )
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
            line.params, self.requests[str(line.id)] = line.params.copy(), line
        elif line.type == "api-request-shape":
            self.shapes[str(line.shape_hash)] = bytes(line.shape)
        elif line.type == "api-request-blob":
            self.messages[str(line.hash)] = msgspec.json.encode(line.message)

    def hashes(self, record: Line) -> list[str]:
        """Of a request's messages: the first `keep` of its base's, then its `tail`."""
        pieces, wanted = [record.tail], record.keep
        for _ in self.requests:  # a bound, in case the bases form a circle
            if not wanted:
                return [name for piece in reversed(pieces) for name in piece]
            record = self.requests[record.base]
            pieces.append(record.tail[: max(wanted - record.keep, 0)])
            wanted = min(wanted, record.keep)
        raise LookupError(record.base)

    def prompt(self, sent: Sent, parts: dict[str, Any], hashes: list[str], shown: int) -> "Prompt":
        """A request with a stand-in for each message. The one at `shown` has its text too, if that
        is recorded."""
        from acb.prefix.bodies import as_request

        stand_ins = (f"[hash {zlib.crc32(name.encode()) % 10**7}]" for name in hashes)
        messages: list[Any] = [{"role": "user", "content": [text]} for text in stand_ins]
        for message, name in zip(messages[shown : shown + 1], hashes[shown:], strict=False):
            message["content"].insert(0, json.loads(self.messages.get(name, b"{}")).get("content"))
        body = json.loads(bytes(sent.record.params)) | parts
        # Claude Code builds an Anthropic request, whatever model a gateway hands it to.
        if prompt := as_request(body | {"model": sent.request.model, "messages": messages}):
            return prompt._replace(provider="anthropic")
        raise ValueError(sent.record.id)

    def difference(self, first: Sent, second: Sent, with_messages: bool) -> "Break | None":
        """None if the second only adds messages."""
        old, new = first.record, second.record
        was, now, at = [], [], None
        if with_messages and (new.base != old.id or new.keep != old.keep + len(old.tail)):
            was, now = self.hashes(old), self.hashes(new)
            at = next((at for at, (a, b) in enumerate(zip(was, now, strict=False)) if a != b), None)
        same_frame = old.shape_hash == new.shape_hash and old.params == new.params
        if at is None and same_frame and first.request.model == second.request.model:
            return None
        from acb.prefix.diff import first_difference

        shapes = [
            msgspec.json.decode(self.shapes[record.shape_hash], type=Shape) for record in (old, new)
        ]
        system, tools = (
            _what_differs(*(getattr(shape, part) for shape in shapes))
            for part in ("system", "tools")
        )
        hashes = ([], []) if at is None else (was, now)
        before, after = (
            self.prompt(sent, {"system": system[side], "tools": tools[side]}, hashes[side], at or 0)
            for side, sent in enumerate((first, second))
        )
        found = first_difference(before, after)
        return None if found.cause == "none" else found

    def explain(self, before: Sent, sent: Sent, after_summary: bool) -> None:
        """State what changed since the request before. A summary is meant to replace the
        messages."""
        request = sent.request
        try:
            found = self.difference(before, sent, not after_summary)
            request.prefix_kept = found is None and not after_summary
            if found and found.cause != "unknown_field":
                part = str(found.where).partition("[")[0]
                request.stated_detail = _detail(found)
                request.stated_cause = STATED.get(
                    part, "messages_changed" if part == "messages" else "params_changed"
                )
                request.stated_change = (
                    part if found.cause in ("model", "settings") else f"{part}: {found.cause}"
                )
        except NOT_AS_KNOWN:
            return
        if found or not after_summary:
            self.compared.append((before, sent, found))

    def tools_offered(self, record: Line) -> dict[str, int]:
        """The estimated tokens of each tool that the prompt holds."""
        with suppress(*NOT_AS_KNOWN):
            tools = (
                tool
                for tool in json.loads(self.shapes[record.shape_hash])["tools"]
                if not tool.get("defer_loading")
            )
            return {
                str(tool["name"]): estimate_tokens(json.dumps(tool, ensure_ascii=False))
                for tool in tools
            }
        return {}
