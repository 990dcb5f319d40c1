"""The rows of a CSV file, a workbook or a file of JSON, each with its place, under a header that we
know."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, starmap
from pathlib import Path
from typing import Any, NamedTuple

from acb.agents.head import HEADER_WITHIN
from acb.readers.history import History
from acb.readers.json_files import MAX_TEXT_MB, decoded
from acb.skills import InputError
from acb.text_files import read_json, read_text
from acb.words import problem

Row = dict[str, Any]
LONGEST_HEADER = 1 << 16
SEPARATORS = ",;\t|"
MAX_WORKBOOK_MB = 512  # unpacked
NESTED = ("response", "usage", "usage_metadata", "cache_creation")  # and each `..._details`

REQUIRED = ("conversation_id", "time", "prompt_tokens", "cached_tokens")
# What a column may be called, by people and in each provider's `usage`. Of several that a row has,
# the first counts.
NAMES = {
    "conversation_id": ("conversation", "chat_id", "thread_id", "session_id", "session"),
    "time": ("timestamp", "created", "created_at", "datetime", "start_time", "date"),
    "model": ("model_version", "model_name"),
    "prompt_tokens": ("input_tokens", "prompt_token_count", "total_input_tokens", "prompt"),
    "cached_tokens": (
        *(
            "prompt_cache_hit_tokens",
            "cache_read_input_tokens",
            "cached_input_tokens",
            "input_cached_tokens",
        ),
        *("cached_content_token_count", "total_cached_tokens", "cached"),
    ),
    "cache_write_tokens": ("cache_creation_input_tokens", "cache_write_input_tokens"),
    "cache_write_1h_tokens": ("ephemeral_1h_input_tokens", "ttl_12h_tokens"),
    "output_tokens": (
        "completion_tokens",
        "candidates_token_count",
        "total_output_tokens",
        "output",
    ),
    "reasoning_tokens": ("thoughts_token_count", "total_thought_tokens"),
    "region": ("inference_geo",),
}
BESIDE_INPUT = (
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
)  # Anthropic's input_tokens leaves these out
BESIDE_OUTPUT = NAMES["reasoning_tokens"]  # as Gemini's output does its thoughts
NESTING = re.compile(
    r"^(?:(?:response|usage_metadata|usage|\w+?_tokens_details|cache_creation(?=_ephemeral))_)+"
)


def words(cell: object) -> str:
    """`Prompt Tokens` and `promptTokens` are `prompt_tokens`."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(cell)).lower()))


@lru_cache(maxsize=4096)
def column_name(cell: object) -> str:
    """`usage.prompt_tokens_details.cached_tokens` is `cached_tokens`, but `response_time` is no
    `time`."""
    name = words(cell)
    inner = NESTING.sub("", name)
    return inner if "." in str(cell) or "token" in inner else name


def lacking(header: Iterable[str], required: Iterable[str] = REQUIRED) -> list[str]:
    """The required columns that a header has under none of their names."""
    present = set(header)
    return [name for name in required if present.isdisjoint((name, *NAMES.get(name, ())))]


class Place(NamedTuple):
    unit: str  # line, row or sheet
    number: int
    sheet: str = ""

    def worded(self) -> InputError:
        """In both languages, as a part of an error."""
        return problem(f"at_{self.unit}", number=self.number, sheet=self.sheet)


Lines = Iterable[tuple[Place, Sequence[Any]]]
Guesses = Iterable[
    tuple[Sequence[Any], Lines]
]  # each line that may be a sheet's header, and the lines below it


def _below(
    path: Path, header: list[str], lines: Lines, required: Sequence[str]
) -> Iterator[tuple[Place, Row]]:
    """The rows below a header, but for empty ones and the header again. One that ends early is
    marked `torn`."""
    if twice := sorted(
        {name for name in header if name and header.count(name) > 1} & {*required, *NAMES}
    ):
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
            yield place, row | ({"torn": "true"} if len(cells) < needed - 1 else {})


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
            yield Place("line", above + reader.line_num), [cell.strip() for cell in cells]
    except csv.Error:
        raise problem(
            "{name}, line {line}: cut off or damaged, with a quote out of place. Save it again.",
            name=path.name,
            line=above + reader.line_num,
        ) from None


def read_csv(path: Path, required: Sequence[str] = REQUIRED) -> Iterator[tuple[Place, Row]]:
    """Each of the first lines is tried as the header, with each separator."""
    file = io.StringIO(read_text(path, MAX_TEXT_MB))
    csv.field_size_limit(MAX_TEXT_MB << 20)
    first_lines = (file.readline(LONGEST_HEADER) for _ in range(1, HEADER_WITHIN))
    guesses = (
        (
            next(csv.reader([line], delimiter=separator), []),
            _csv_lines(path, file, separator, above),
        )
        for above, line in enumerate(first_lines, 1)
        for separator in SEPARATORS
    )
    return _tables(path, [guesses], required)


def _sheets(path: Path) -> dict[str, list[tuple[Any, ...]]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= MAX_WORKBOOK_MB << 20:
            with (
                warnings.catch_warnings(action="ignore"),
                path.open("rb") as file,
            ):  # of styles, which we do not read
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


def _sheet_guesses(title: str, lines: list[tuple[Any, ...]]) -> Guesses:
    """A note beside the table is no part of it."""
    for above, header in enumerate(lines[:HEADER_WITHIN], 1):
        below = islice(enumerate(lines, 1), above, None)
        width = len(header)
        yield (
            header,
            (
                (Place("sheet", number, title), [*cells, *[None] * width][:width])
                for number, cells in below
            ),
        )


def read_workbook(path: Path) -> Iterator[tuple[Place, Row]]:
    return _tables(path, starmap(_sheet_guesses, _sheets(path).items()), REQUIRED)


def flattened(record: dict[Any, Any]) -> Row:
    """A provider's response and its usage as plain columns. The record's own keys win, but not over
    the counts."""
    row: Row = {}
    inner: Row = {}
    for key, value in record.items():
        name = column_name(key)
        if (
            name in NESTED and isinstance(value, str) and value.startswith("{")
        ):  # as a database's export has it
            value = decoded(Row, History(""))(value.encode(errors="replace"))
        if isinstance(value, dict) and (name in NESTED or name.endswith("_details")):
            inner |= flattened(value)
        elif value.__hash__:  # neither a list nor another object
            row[name] = value
    return inner | row | {name: value for name, value in inner.items() if "token" in name}


def read_records(path: Path, history: History) -> Iterator[tuple[Place, Row]]:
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
        if not isinstance(record, dict):
            continue
        missing = lacking(row := flattened(record))
        if "prompt_tokens" in missing:
            history.skipped["calls_without_usage"] += 1
        elif keys := [name for name in missing if name != "cached_tokens"]:
            raise problem(
                "{name}, row {number}: it has no {columns}. Add that key beside usage.",
                name=path.name,
                number=number,
                columns=", ".join(keys),
            )
        else:
            yield Place("row", number), row
