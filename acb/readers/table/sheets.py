"""The rows of a CSV file, a workbook or a file of JSON, each with its place in the file."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

from acb.agents.head import HEADER_WITHIN
from acb.readers.history import History
from acb.readers.json_files import MAX_TEXT_MB, decoded
from acb.readers.log_fields import Row
from acb.readers.table.headers import NAMES, REQUIRED, column_name, lacking
from acb.skills import InputError
from acb.text_files import read_json, read_text
from acb.words import phrase, problem

LONGEST_HEADER = 1 << 16
SEPARATORS = ",;\t|"
MAX_WORKBOOK_MB = 512  # unpacked
IN_TEXT = phrase("line {number}")
IN_ROWS = phrase("row {number}")
IN_SHEET = phrase("sheet {sheet}, row {number}")
NESTED = ("response", "usage", "usage_metadata", "cache_creation")  # and each `..._details`


class Place(NamedTuple):
    """Where a row is, for an error to say."""

    words: str  # IN_TEXT, IN_ROWS or IN_SHEET
    number: int
    sheet: str = ""

    def worded(self) -> InputError:
        """In both languages, as a part of an error."""
        return problem(self.words, number=self.number, sheet=self.sheet)


Lines = Iterable[tuple[Place, Sequence[Any]]]
Guesses = Iterable[tuple[Sequence[Any], Lines]]  # lines that may be the header, and those below


def _below(
    path: Path, header: list[str], lines: Lines, required: Sequence[str]
) -> Iterator[tuple[Place, Row]]:
    """The rows below a header, except empty ones and the header again.

    A row that ends early is marked `torn`.
    """
    repeated = {name for name in header if header.count(name) > 1}
    if twice := sorted(repeated & {*required, *NAMES}):
        raise problem(
            "{name} has more than one column for {columns}. Keep one.",
            name=path.name,
            columns=", ".join(twice),
        )
    needed = next(size for size in range(len(header) + 1) if not lacking(header[:size], required))
    named = next(at for at, name in enumerate(header) if name)
    for place, cells in lines:
        if any(cells[len(header) :]):
            raise problem(
                "{name}, {place}: more cells than the header has. Quote any cell that holds the "
                "separator.",
                name=path.name,
                place=place.worded(),
            )
        row = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
        if any(row.values()) and column_name(row[header[named]]) != header[named]:
            if len(cells) < needed - 1:
                row["torn"] = "true"
            yield place, row


def _tables(
    path: Path, sheets: Iterable[Guesses], required: Sequence[str]
) -> Iterator[tuple[Place, Row]]:
    """The rows of every sheet, below the first of its lines that names the required columns."""
    missed = []
    for guesses in sheets:
        for cells, lines in guesses:
            header = ["" if cell is None else column_name(cell) for cell in cells]
            missed.append(lacking(header, required))
            if not missed[-1]:
                yield from _below(path, header, lines, required)
                break
    if closest := min(missed, key=len, default=required):
        raise problem(
            "{name} is not a history that acb knows: as a table it has no column {columns}. Pass "
            "an Operit backup, an agent's log folder, or a table with those columns.",
            name=path.name,
            columns=", ".join(closest),
        )


def _csv_lines(path: Path, file: io.StringIO, separator: str, above: int) -> Lines:
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield Place(IN_TEXT, above + reader.line_num), [cell.strip() for cell in cells]
    except csv.Error:
        raise problem(
            "{name}, line {line}: cut off or damaged, with a quote out of place. Save it again.",
            name=path.name,
            line=above + reader.line_num,
        ) from None


def _csv_guesses(path: Path, file: io.StringIO) -> Guesses:
    """Each of the first lines is tried as the header, with each separator."""
    for above in range(1, HEADER_WITHIN):
        line = file.readline(LONGEST_HEADER)
        for separator in SEPARATORS:
            header = next(csv.reader([line], delimiter=separator), [])
            yield header, _csv_lines(path, file, separator, above)


def read_csv(path: Path, required: Sequence[str] = REQUIRED) -> Iterator[tuple[Place, Row]]:
    file = io.StringIO(read_text(path, MAX_TEXT_MB))
    csv.field_size_limit(MAX_TEXT_MB << 20)
    return _tables(path, [_csv_guesses(path, file)], required)


def _sheets(path: Path) -> dict[str, list[tuple[Any, ...]]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= MAX_WORKBOOK_MB << 20:
            # openpyxl warns of styles, which we do not read.
            with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
                for sheet in book.worksheets:
                    sheet.reset_dimensions()  # some programs state a wrong size
                return {sheet.title: list(sheet.values) for sheet in book.worksheets}
    except Exception as error:  # openpyxl lets through whatever the zip and XML parsers raise
        raise problem(
            "{name} is damaged, locked with a password, or not an .xlsx workbook. Save it again "
            "as .xlsx or CSV.",
            name=path.name,
        ) from error
    raise problem(
        "{name} is larger than the limit of {limit} MB for this kind of file.",
        name=path.name,
        limit=MAX_WORKBOOK_MB,
    )


def _sheet_lines(title: str, lines: list[tuple[Any, ...]], above: int) -> Lines:
    """The lines below a header, at its width. A note beside the table is no part of it."""
    width = len(lines[above - 1])
    for number, cells in enumerate(lines[above:], above + 1):
        padded = list(cells) + [None] * width
        yield Place(IN_SHEET, number, title), padded[:width]


def _sheet_guesses(title: str, lines: list[tuple[Any, ...]]) -> Guesses:
    for above, header in enumerate(lines[:HEADER_WITHIN], 1):
        yield header, _sheet_lines(title, lines, above)


def read_workbook(path: Path, required: Sequence[str] = REQUIRED) -> Iterator[tuple[Place, Row]]:
    return _tables(path, starmap(_sheet_guesses, _sheets(path).items()), required)


def flattened(record: dict[Any, Any]) -> Row:
    """A provider's response and its usage as plain columns.

    Where a name comes twice, the record's own value wins, except for a count of tokens.
    """
    row: Row = {}
    inner: Row = {}
    for key, value in record.items():
        name = column_name(key)
        if name in NESTED and isinstance(value, str) and value.startswith("{"):
            # A database's export has it as JSON text.
            value = decoded(Row, History(""))(value.encode(errors="replace"))
        if isinstance(value, dict) and (name in NESTED or name.endswith("_details")):
            inner |= flattened(value)
        elif value.__hash__:  # neither a list nor another object
            row[name] = value
    return inner | row | {name: value for name, value in inner.items() if "token" in name}


def json_records(path: Path, history: History) -> Iterator[tuple[Place, Row]]:
    """JSON Lines, or one JSON array."""
    text = read_text(path, MAX_TEXT_MB)
    if text.lstrip().startswith("["):
        records = read_json(path, MAX_TEXT_MB)
        history.skipped["unreadable_lines"] += sum(
            not isinstance(record, dict) for record in records
        )
    else:
        decode = decoded(Row, history)
        records = (decode(line.lstrip("\ufeff").encode()) for line in io.StringIO(text))
    for number, record in enumerate(records, 1):
        if isinstance(record, dict):
            yield Place(IN_ROWS, number), record


def read_records(path: Path, history: History) -> Iterator[tuple[Place, Row]]:
    for place, record in json_records(path, history):
        row = flattened(record)
        missing = lacking(row)
        if "prompt_tokens" in missing:
            history.skipped["calls_without_usage"] += 1
        elif keys := [name for name in missing if name != "cached_tokens"]:
            raise problem(
                "{name}, row {number}: it has no {columns}. Add that key beside usage.",
                name=path.name,
                number=place.number,
                columns=", ".join(keys),
            )
        else:
            yield place, row
