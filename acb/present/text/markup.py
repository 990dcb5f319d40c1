"""Blocks as Markdown, for an issue tracker, and as HTML, for a notebook or the page. Users' text
stays text in both."""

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
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return line and (f"`{line}`" if fence == "`" else f"{fence} {line} {fence}")


def _inline(text: str) -> str:
    """GitHub would set what stands between two prices as mathematics."""
    return "".join(
        code(piece) if is_literal else re.sub(r"[$<*~]", r"\\\g<0>", piece)
        for piece, is_literal in pieces(text)
    )


def markdown_table(rows: Iterable[Iterable[object]]) -> str:
    """The first row is the header."""
    header, *body = ([re.sub(r"(\\*)\|", r"\1\1\\|", str(cell)) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])


def _table(table: Table) -> str:
    rows = [[_inline(cell) for cell in row] for row in (table.header, *table.rows)]
    for row, style in zip(rows[1:], table.styles, strict=False):
        row[0] = f"**{row[0]}**" if style == "act" else row[0]
    if any(table.notes):
        rows = [
            [*row, _inline(note).replace("\n", "<br>")]
            for row, note in zip(rows, ["", *table.notes], strict=True)
        ]
    return markdown_table(rows)


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"## {_inline(text)}"
        case Text(text, style):
            return _inline(text) if style in ("", "note") else f"**{_inline(text)}**"
        case Bullets():
            return "\n".join(
                mark + _inline(item).replace("\n", "<br>") for mark, item in block.marked()
            )
        case Table():
            return _table(block)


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
    templates.filters |= {
        "pieces": pieces,
        "kind": lambda block: type(block).__name__,
        "base64": lambda data: b64encode(data).decode(),
    }
    return templates


def as_html(blocks: Iterable[Block], template: str = "blocks.html", **values: Any) -> str:
    return _templates().get_template(template).render(blocks=blocks, **values)
