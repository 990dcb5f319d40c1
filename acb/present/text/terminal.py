"""Blocks as text for a terminal of any width."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

import click

from acb.present.text import Block, Bullets, Heading, Table, Text
from acb.skills import width, wrap
from acb.words import pieces, plain

UNLIMITED = 10_000  # in a file or a pipe, each sentence stays on one line
WIDEST = 110  # longer lines are hard to read
INDENT = "  "
GAP = "  "  # between two columns
STYLES: dict[str, dict[str, Any]] = {
    "fine": {"fg": "green", "bold": True},
    "fixable": {"fg": "yellow", "bold": True},
    "unknown": {"bold": True},
    "heading": {"bold": True},
    "note": {"dim": True},
    "good": {"fg": "green"},
    "act": {"fg": "yellow"},
}
KEPT_SPACE = "\x7f"  # stands for a space at which no line breaks
Paragraph = tuple[list[str], str]  # its lines and its style


def _lines(text: str, columns: int, first: str = "", later: str = "") -> list[str]:
    """The text, wrapped. A setting or a command that fits on one line is not broken."""
    joined = ""
    for piece, is_literal in pieces(text):
        stays_whole = is_literal and width(later + piece) < columns
        joined += piece.replace(" ", KEPT_SPACE) if stays_whole else piece
    return [line.replace(KEPT_SPACE, " ") for line in wrap(joined, columns, first, later)]


def _grid(table: Table, rows: Sequence[Sequence[str]]) -> list[str]:
    """The rows as aligned columns, with numbers to the right."""
    columns = []
    for number, cells in enumerate(zip(*rows, strict=True)):
        room = max(map(width, cells))
        if table.is_numeric(number):
            columns.append([" " * (room - width(cell)) + cell for cell in cells])
        else:
            columns.append([cell + " " * (room - width(cell)) for cell in cells])
    return [GAP.join(cells).rstrip() for cells in zip(*columns, strict=True)]


def _stacked(header: Sequence[str], row: Sequence[str], columns: int) -> list[str]:
    """A row that is too wide for the screen: its name, and under that its labelled cells."""
    cells = [f"{label} {cell}" for label, cell in zip(header[1:], row[1:], strict=True) if cell]
    packed: list[str] = []
    for cell in cells:
        if packed and width(INDENT + packed[-1] + GAP + cell) <= columns:
            packed[-1] += GAP + cell
        else:
            packed.append(cell)
    lines = wrap(row[0], columns)
    for line in packed:
        lines += wrap(line, columns, INDENT, INDENT)
    return lines


def _table(table: Table, columns: int) -> Iterator[Paragraph]:
    header = [plain(cell) for cell in table.header]
    rows = [[plain(cell) for cell in row] for row in table.rows]
    top, *grid = _grid(table, [header, *rows])
    fits = max(map(width, [top, *grid])) <= columns
    if fits:
        yield [top], "heading"
    elif header[0]:
        yield wrap(header[0], columns), "heading"
    for row, line, style, note in zip_longest(rows, grid, table.styles, table.notes, fillvalue=""):
        yield [line] if fits else _stacked(header, row, columns), style
        if note:
            yield _lines(note, columns, INDENT, INDENT), ""


def _paragraphs(blocks: Iterable[Block], columns: int) -> Iterator[Paragraph]:
    for number, block in enumerate(blocks):
        match block:
            case Heading(text):
                if number > 0:
                    yield [""], ""
                yield _lines(text, columns), "heading"
            case Text(text, style) if text or style == "gap":
                yield _lines(text, columns), style
            case Bullets():
                for mark, item in block.marked():
                    yield _lines(item, columns, mark, " " * len(mark)), ""
            case Table():
                yield from _table(block, columns)


def as_text(blocks: Iterable[Block], columns: int = WIDEST, styled: bool = False) -> str:
    """`styled` adds the terminal's codes for colour and bold."""
    return "\n".join(
        click.style(line, **STYLES[style]) if styled and style in STYLES else line
        for lines, style in _paragraphs(blocks, columns)
        for line in lines
    )


def _wants_colour() -> bool | None:
    """None leaves it to click, which colours only a terminal."""
    if os.environ.get("NO_COLOR"):
        return False
    return True if os.environ.get("FORCE_COLOR") else None


def print_blocks(blocks: Iterable[Block]) -> None:
    has_width = sys.stdout.isatty() or "COLUMNS" in os.environ
    columns = min(shutil.get_terminal_size().columns, WIDEST) if has_width else UNLIMITED
    click.echo(as_text(blocks, columns, styled=True), color=_wants_colour())
