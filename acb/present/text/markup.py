"""Blocks as Markdown, for an issue tracker, and as HTML, for a notebook or the page.

Users' text stays text in both.
"""

import re
from base64 import b64encode
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

from acb.present.text import Block, Bullets, Heading, Table, Text
from acb.skills import one_line
from acb.words import LONGEST_LITERAL, pieces

if TYPE_CHECKING:
    from jinja2 import Environment


def code(text: str) -> str:
    """In a code span, users' text can become no link, image, mention or tag."""
    line = one_line(text, LONGEST_LITERAL)
    if not line:
        return ""
    if "`" not in line:
        return f"`{line}`"
    longest_run = max(len(run) for run in re.findall("`+", line))
    fence = "`" * (longest_run + 1)
    return f"{fence} {line} {fence}"


def _escaped(text: str) -> str:
    """`$` too, since GitHub would set what stands between two prices as mathematics."""
    return re.sub(r"[$<*~]", r"\\\g<0>", text)


def _inline(text: str) -> str:
    return "".join(
        code(piece) if is_literal else _escaped(piece) for piece, is_literal in pieces(text)
    )


def _with_breaks(text: str) -> str:
    return _inline(text).replace("\n", "<br>")


def _cell(value: object) -> str:
    """A `|` would end the cell, so it is escaped, and so is each backslash before it."""
    return re.sub(r"(\\*)\|", r"\1\1\\|", str(value))


def markdown_table(rows: Iterable[Iterable[object]]) -> str:
    """The first row is the header."""
    header, *body = ([_cell(value) for value in row] for row in rows)
    rule = ["---"] * len(header)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *body])


def _table(table: Table) -> str:
    header = [_inline(cell) for cell in table.header]
    rows = [[_inline(cell) for cell in row] for row in table.rows]
    for row, style in zip(rows, table.styles, strict=False):
        if style == "act":
            row[0] = f"**{row[0]}**"
    if any(table.notes):
        header.append("")
        for row, note in zip(rows, table.notes, strict=True):
            row.append(_with_breaks(note))
    return markdown_table([header, *rows])


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"## {_inline(text)}"
        case Text(text, style):
            return _inline(text) if style in ("", "note") else f"**{_inline(text)}**"
        case Bullets():
            return "\n".join(mark + _with_breaks(item) for mark, item in block.marked())
        case Table():
            return _table(block)


def as_title(text: str) -> str:
    return f"# {_inline(text)}\n\n"


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_block, blocks))) + "\n"


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader  # a command that only prints does without it

    templates = Environment(
        loader=PackageLoader("acb.present.text"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["pieces"] = pieces
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.filters["base64"] = lambda data: b64encode(data).decode()
    return templates


def as_html(blocks: Iterable[Block], template: str = "blocks.html", **values: Any) -> str:
    return _templates().get_template(template).render(blocks=blocks, **values)
