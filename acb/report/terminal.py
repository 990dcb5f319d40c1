"""Blocks as text for a terminal of any width."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import click

from acb.report import Block, Bullets, Heading, Table, Text
from acb.words import pieces, plain
from acb_gauge.table import width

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
# A line may break at a space or between Chinese characters, but not on the wrong side of their punctuation.
WORD = re.compile(r"[（“]*(?:[!-\x7f\xa1-\u052f]+|\S)[，。：；、）”？]*\s*")
KEPT_SPACE = "\x7f"  # stands for a space within a setting or a command, at which no line breaks
Line = tuple[str, str]  # its text and its style


def wrap(text: str, columns: int, first: str = "", later: str = "") -> list[str]:
    """Unlike textwrap, this knows that Chinese has no spaces and is twice as wide. No word or number is cut."""
    lines: list[str] = []
    text = "".join(
        piece.replace(" ", KEPT_SPACE) if is_literal and width(later + piece) < columns else piece
        for piece, is_literal in pieces(text)
    )
    for paragraph in text.split("\n"):
        lines.append(later if lines else first)
        used, empty = width(lines[-1]), True
        for word in (found.replace(KEPT_SPACE, " ") for found in WORD.findall(paragraph)):
            for piece in [word] if width(later + word.rstrip()) <= columns else word:  # too long for any line
                if not empty and used + width(piece.rstrip()) > columns:
                    lines.append(later)
                    used = width(later)
                lines[-1], used, empty = lines[-1] + piece, used + width(piece), False
    return [line.rstrip() for line in lines]


def _grid(table: Table, rows: Sequence[Sequence[str]]) -> list[str]:
    """The rows as aligned columns."""
    columns = []
    for number, cells in enumerate(zip(*rows, strict=True)):
        room = max(map(width, cells))
        padded = ((cell, " " * (room - width(cell))) for cell in cells)
        columns.append([pad + cell if table.is_numeric(number) else cell + pad for cell, pad in padded])
    return [GAP.join(cells).rstrip() for cells in zip(*columns, strict=True)]


def _stacked(header: Sequence[str], row: Sequence[str], columns: int) -> list[str]:
    """A row too wide for the screen: its name, and under that its labelled cells."""
    lines = [INDENT]
    for cell in (f"{label} {cell}" for label, cell in zip(header[1:], row[1:], strict=True) if cell):
        if lines[-1] != INDENT and width(lines[-1] + cell) > columns:
            lines.append(INDENT)
        lines[-1] += cell + GAP
    fitted = (part for line in lines if line.strip() for part in wrap(line, columns, INDENT, INDENT))
    return [*wrap(row[0], columns), *fitted]


def _table(table: Table, columns: int) -> Iterator[Line]:
    header, *rows = ([plain(cell) for cell in row] for row in (table.header, *table.rows))
    grid = _grid(table, [header, *rows])
    fits = max(map(width, grid)) <= columns
    yield from [(grid[0], "heading")] if fits else [(line, "heading") for line in wrap(header[0], columns) if line]
    for number, row in enumerate(rows):
        style = table.styles[number] if table.styles else ""
        yield from ((line, style) for line in ([grid[number + 1]] if fits else _stacked(header, row, columns)))
        if table.notes and table.notes[number]:
            yield from ((line, "") for line in wrap(table.notes[number], columns, INDENT, INDENT))


def _lines(blocks: Iterable[Block], columns: int) -> Iterator[Line]:
    for number, block in enumerate(blocks):
        match block:
            case Heading(text):
                yield from [("", "")] if number else []
                yield from ((line, "heading") for line in wrap(text, columns))
            case Text(text, style) if text or style == "gap":
                yield from ((line, style) for line in wrap(text, columns))
            case Bullets(items, numbered):
                for place, item in enumerate(items, 1):
                    mark = f"{place}. " if numbered else "- "
                    yield from ((line, "") for line in wrap(item, columns, mark, " " * len(mark)))
            case Table():
                yield from _table(block, columns)


def as_text(blocks: Iterable[Block], columns: int = WIDEST) -> str:
    return "\n".join(line for line, _ in _lines(blocks, columns))


def screen_columns() -> int:
    """The terminal's width, or $COLUMNS."""
    known = sys.stdout.isatty() or "COLUMNS" in os.environ
    return min(shutil.get_terminal_size().columns, WIDEST) if known else UNLIMITED


def print_blocks(blocks: Iterable[Block]) -> None:
    columns = screen_columns()
    colour = False if os.environ.get("NO_COLOR") else True if os.environ.get("FORCE_COLOR") else None
    lines = (click.style(line, **STYLES[style]) if style in STYLES else line for line, style in _lines(blocks, columns))
    click.echo("\n".join(lines), color=colour)
