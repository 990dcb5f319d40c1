"""Scan the tags in Operit's messages.

They are not XML: tool output is unescaped, and may hold any tag.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

OPENING = re.compile(
    r"<((think|thinking|operit_thinking)|(tool_result(?:_\w+)?)|(tool(?:_\w+)?)|(status)|(search)"
    r"|(meta(?=\s+provider=))|(attachment|workspace_attachment))"
    r'(\s[^<>"]*(?:"[^"]*"[^<>"]*)*|/|)>',
    re.I | re.A,
)
KINDS = ("think", "tool_result", "tool_call", "status", "search", "meta", "attachment")
CLOSING = re.compile(
    r'</((?:think|operit_|tool|status|search|meta|attach|workspace_)\w*(?: token="\w+")?)\s*>',
    re.I | re.A,
)
USUAL = re.compile(
    r'<(think)>|<(tool_(result_)?[A-Za-z0-9]{4})( name="[^"]*"(?: status="[a-z]*")?)>(?:<content>)?'
)
TOKEN = re.compile(r' token="\w+"')
PARAM = re.compile(r'<param\s+name="([^"<>]*)"\s*>', re.I)

Block = tuple[str, int, int, str]  # kind, start, end, attributes


def blocks(text: str) -> list[Block]:
    """The outermost blocks, left to right, in linear time."""
    found: list[Block] = []
    position = 0
    # Blocks as the app usually writes them take half the time this way. From any other tag on,
    # `any_blocks` decides.
    while (start := text.find("<", position)) >= 0 and (usual := USUAL.match(text, start)):
        think, tool, result, attributes = usual.groups("")
        closing = f"</{think or tool}>"
        end = text.find("<", usual.end())  # a search for one character is far the fastest
        if tool:
            end = text.find(closing, end)
        if not text.startswith(closing, end):
            break
        position = end + len(closing)
        kind = think or ("tool_result" if result else "tool_call")
        found.append((kind, start, position, attributes))
    return found if start < 0 else [*found, *any_blocks(text, position)]


def any_blocks(text: str, position: int) -> Iterator[Block]:
    """The blocks from `position` on, however their tags are written."""
    exact = True
    last_closed: dict[str, int] | None = None
    while opening := OPENING.search(text, position):
        found = opening.groups()
        name = found[0]
        attributes = found[-1]
        kind = KINDS[found.index(name, 1) - 1]
        start, position = opening.span()
        if attributes.endswith("/"):
            yield kind, start, position, attributes
            continue
        # The app writes both tags of a suffixed tool block alike, and a plain search is several
        # times faster.
        if exact and name[-5:-4] == "_":
            if (end := text.find(f"</{name}>", position)) > 0:
                position = end + len(name) + 3
                yield kind, start, position, attributes
                continue
            exact = False  # or each further tag would search to the end
        if kind == "think" and attributes and (token := TOKEN.search(attributes)):
            name += token[0]
        name = name.lower()
        may_close = last_closed is None or last_closed.get(name, -1) >= position
        closing = CLOSING.search(text, position) if may_close else None
        while closing and closing[1].lower() != name:
            closing = CLOSING.search(text, closing.end())
        if closing or kind in ("think", "search"):
            position = closing.end() if closing else len(text)
            yield kind, start, position, attributes
        elif last_closed is None:
            # An unclosed tag is plain text. Index the closing tags once, or each further one would
            # rescan.
            last_closed = {tag[1].lower(): tag.start() for tag in CLOSING.finditer(text, position)}


def pieces(text: str) -> Iterator[tuple[str, str, str]]:
    """All of a message as (kind, text, attributes). What lies between blocks is of kind `text`."""
    position = 0
    for kind, start, end, attributes in blocks(text):
        if start > position:
            yield "text", text[position:start], ""
        yield kind, text[start:end], attributes
        position = end
    if position < len(text):
        yield "text", text[position:], ""


def measure(text: str) -> tuple[int, bool]:
    """Characters in think blocks, tags included, and whether there is a tool call or result."""
    think = 0
    tools = False
    for kind, start, end, _ in blocks(text):
        if kind == "think":
            think += end - start
        elif kind == "tool_call" or kind == "tool_result":
            tools = True
    return think, tools


@lru_cache(maxsize=256)  # the same few tools are named again and again
def attribute(attributes: str, name: str) -> str:
    found = re.search(rf'\b{name}="([^"]*)"', attributes)
    return found[1] if found else ""


def params(call: str) -> dict[str, str]:
    parts = PARAM.split(call)
    return {parts[at]: parts[at + 1].partition("</param>")[0] for at in range(1, len(parts), 2)}


def tool_name(block: str, attributes: str) -> str:
    """The real tool, also behind a proxy call."""
    name = attribute(attributes, "name")
    if name in ("package_proxy", "proxy"):
        return params(block).get("tool_name", name).strip()
    return name


def steps(text: str) -> Iterator[tuple[int, str, str, str]]:
    """An answer's pieces, each behind the number of the turn's request that led to it, from 0."""
    step = 0
    ended = False
    for kind, piece, attributes in pieces(text):
        is_warning = kind == "status" and attribute(attributes, "type") == "warning"
        ends = kind == "tool_result" or is_warning
        if ended and not ends and not piece.isspace():
            step += 1
            ended = False
        ended = ended or ends
        yield step, kind, piece, attributes
