"""Blocks as text for a terminal of any width."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import click

from acb.present.text import Block, Bullets, Heading, Table, Text
from acb.skills import width
from acb.words import pieces, plain

UNLIMITED = 10_000  # in a file or a pipe, each sentence stays on one line
WIDEST = 110  # longer lines are hard to read
INDENT, GAP = "  ", "  "
STYLES: dict[str, dict[str, Any]] = {
    "fine": {"fg": "green", "bold": True},
    "fixable": {"fg": "yellow", "bold": True},
    "unknown": {"bold": True},
    "heading": {"bold": True},
    "note": {"dim": True},
    "good": {"fg": "green"},
    "act": {"fg": "yellow"},
}
# A line may break at a space or between Chinese characters, but not on the wrong side of their
# punctuation.
WORD = re.compile(r"[（“]*(?:[!-\x7f\xa1-\u052f]+|\S)[，。：；、）”？]*\s*")
KEPT_SPACE = "\x7f"  # stands for a space within a setting or a command, at which no line breaks
Paragraph = tuple[list[str], str]  # its lines and its style


def wrap(text: str, columns: int, first: str = "", later: str = "") -> list[str]:
    """Unlike textwrap, this knows that Chinese has no spaces and is twice as wide. No word or
    number is cut."""
    lines: list[str] = []
    text = "".join(
        piece.replace(" ", KEPT_SPACE) if is_literal and width(later + piece) < columns else piece
        for piece, is_literal in pieces(text)
    )
    for paragraph in text.split("\n"):
        lines.append(later if lines else first)
        used, empty = width(lines[-1]), True
        for word in (found.replace(KEPT_SPACE, " ") for found in WORD.findall(paragraph)):
            for piece in (
                [word] if width(later + word.rstrip()) <= columns else word
            ):  # too long for any line
                if not empty and used + width(piece.rstrip()) > columns:
                    lines.append(later)
                    used = width(later)
                lines[-1], used, empty = lines[-1] + piece, used + width(piece), False
    return [line.rstrip() for line in lines]


def _grid(table: Table, rows: Sequence[Sequence[str]]) -> list[str]:
    """The rows as aligned columns."""
    rooms = [max(map(width, cells)) for cells in zip(*rows, strict=True)]
    aligns = [str.rjust if table.is_numeric(number) else str.ljust for number in range(len(rooms))]
    # Python pads by characters, and a Chinese one is two columns wide.
    padded = (
        [
            align(cell, room - width(cell) + len(cell))
            for cell, room, align in zip(row, rooms, aligns, strict=True)
        ]
        for row in rows
    )
    return [GAP.join(cells).rstrip() for cells in padded]


def _stacked(header: Sequence[str], row: Sequence[str], columns: int) -> list[str]:
    """A row too wide for the screen: its name, and under that its labelled cells."""
    lines = [INDENT]
    for cell in (
        f"{label} {cell}" for label, cell in zip(header[1:], row[1:], strict=True) if cell
    ):
        if lines[-1] != INDENT and width(lines[-1] + cell) > columns:
            lines.append(INDENT)
        lines[-1] += cell + GAP
    fitted = (
        part for line in lines if line.strip() for part in wrap(line, columns, INDENT, INDENT)
    )
    return [*wrap(row[0], columns), *fitted]


def _table(table: Table, columns: int) -> Iterator[Paragraph]:
    header, *rows = ([plain(cell) for cell in row] for row in (table.header, *table.rows))
    top, *grid = _grid(table, [header, *rows])
    fits = max(map(width, [top, *grid])) <= columns
    yield [top] if fits else list(filter(None, wrap(header[0], columns))), "heading"
    for row, line, style, note in zip_longest(rows, grid, table.styles, table.notes, fillvalue=""):
        yield [line] if fits else _stacked(header, row, columns), style
        yield wrap(note, columns, INDENT, INDENT) if note else [], ""


def _paragraphs(blocks: Iterable[Block], columns: int) -> Iterator[Paragraph]:
    for number, block in enumerate(blocks):
        match block:
            case Heading(text):
                yield [""] if number else [], ""
                yield wrap(text, columns), "heading"
            case Text(text, style) if text or style == "gap":
                yield wrap(text, columns), style
            case Bullets():
                yield from (
                    (wrap(item, columns, mark, " " * len(mark)), "")
                    for mark, item in block.marked()
                )
            case Table():
                yield from _table(block, columns)


def as_text(blocks: Iterable[Block], columns: int = WIDEST, styles: Mapping[str, Any] = {}) -> str:
    return "\n".join(
        click.style(line, **styles[style]) if style in styles else line
        for lines, style in _paragraphs(blocks, columns)
        for line in lines
    )


def print_blocks(blocks: Iterable[Block]) -> None:
    has_width = sys.stdout.isatty() or "COLUMNS" in os.environ
    columns = min(shutil.get_terminal_size().columns, WIDEST) if has_width else UNLIMITED
    colour = (
        False if os.environ.get("NO_COLOR") else True if os.environ.get("FORCE_COLOR") else None
    )
    click.echo(as_text(blocks, columns, STYLES), color=colour)
