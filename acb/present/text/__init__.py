"""The answer in words. It is made of the blocks below, and each medium has a small renderer for
them."""

import re
from collections.abc import Sequence

from msgspec import Struct


class Heading(Struct, frozen=True):
    text: str


class Text(Struct, frozen=True):
    """`style` is a verdict (fine, fixable, unknown), `heading`, `note` for small print,
    `gap` for an empty line on a terminal, or blank."""

    text: str
    style: str = ""


class Bullets(Struct, frozen=True):
    """An item's later lines, after a newline, stand indented under its first."""

    items: Sequence[str]
    numbered: bool = False

    def marked(self) -> list[tuple[str, str]]:
        """Each item, after its number or dash."""
        return [
            (f"{place}. " if self.numbered else "- ", item)
            for place, item in enumerate(self.items, 1)
        ]


class Table(Struct, frozen=True):
    """Short cells. Sentences about a row go in `notes`, one entry per row. `styles` are per row:
    good, act or blank."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    styles: Sequence[str] = ()

    def is_numeric(self, column: int) -> bool:
        return column > 0 and all(re.match(r"$|[-+<$¥\d]", row[column]) for row in self.rows)


Block = Heading | Text | Bullets | Table
