"""The answer in words.

An answer is a list of the blocks below. terminal.py shows them as text, and markup.py as Markdown
or HTML.
"""

import re
from collections.abc import Sequence

from msgspec import Struct

NUMBER_OR_BLANK = re.compile(r"$|[-+<$¥\d]")  # how such a cell starts


class Heading(Struct, frozen=True):
    text: str


class Text(Struct, frozen=True):
    """A paragraph.

    `style` is blank, a verdict (`fine`, `fixable` or `unknown`), `heading`, `note` for small print,
    or `gap` for an empty line on a terminal.
    """

    text: str
    style: str = ""


class Bullets(Struct, frozen=True):
    """A list. If an item has several lines, the later ones are indented under the first."""

    items: Sequence[str]
    numbered: bool = False

    def marked(self) -> list[tuple[str, str]]:
        """Each item, after its number or dash."""
        return [
            (f"{place}. " if self.numbered else "- ", item)
            for place, item in enumerate(self.items, 1)
        ]


class Table(Struct, frozen=True):
    """A table of short cells.

    `notes` and `styles` have one entry for each row. A note is a sentence about the row. A style is
    `good`, `act` or blank.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    styles: Sequence[str] = ()

    def is_numeric(self, column: int) -> bool:
        """The first column names the rows, so it never is."""
        return column > 0 and all(NUMBER_OR_BLANK.match(row[column]) for row in self.rows)


Block = Heading | Text | Bullets | Table
