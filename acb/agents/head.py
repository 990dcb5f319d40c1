"""The start of a file, which is enough to tell what wrote it."""

import codecs
import gzip
import json
import re
import warnings
import zipfile
import zlib
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import zstandard

HEAD_BYTES = 1 << 16
HEAD_RECORDS = 3
HEADER_WITHIN = 50  # lines
PACKED = (".zst", ".zstd")
GZIP_DAMAGE = (EOFError, gzip.BadGzipFile, zlib.error)
PACKED_STEP = 2048  # bytes that are unpacked at a time
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
BEFORE_RECORD = re.compile(r"[\s\0\[,]*")
SEPARATORS = re.compile(r"[,;\t|]")


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    """`Prompt Tokens`, `promptTokens` and `prompt_tokens` are all `prompttokens`."""
    return re.sub(r"[\W_]", "", name.lower())


def _unpacked_start(file: BinaryIO) -> bytes:
    """Up to any damage, so that the reader is found and can report it."""
    start = b""
    unpacked = zstandard.ZstdDecompressor().stream_reader(
        file, read_size=PACKED_STEP, read_across_frames=True
    )
    with suppress(zstandard.ZstdError):
        while piece := unpacked.read1(HEAD_BYTES - len(start)):
            start += piece
    return start


def _gunzipped_start(file: BinaryIO) -> bytes:
    """Also up to any damage."""
    start = b""
    with suppress(*GZIP_DAMAGE), gzip.GzipFile(fileobj=file) as unpacked:
        while piece := unpacked.read1(HEAD_BYTES - len(start)):
            start += piece
    return start


class Head:
    """A file or folder, as the agents' records see it.

    They go by the names of keys and columns, so that a word in a title or a message decides
    nothing.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name
        self.suffix = path.suffix.lower()

    @cached_property
    def start(self) -> bytes:
        with self.path.open("rb") as file:
            if self.suffix == ".gz":
                return _gunzipped_start(file)
            return _unpacked_start(file) if self.suffix in PACKED else file.read(HEAD_BYTES)

    @cached_property
    def text(self) -> str:
        encoding = "utf-16" if self.start.startswith(UTF16_MARKS) else "utf-8-sig"
        return self.start.decode(encoding, errors="replace").strip("\0 \t\r\n")

    @property
    def is_binary(self) -> bool:
        return b"\0" in self.start and not self.start.startswith(UTF16_MARKS)

    @cached_property
    def is_json(self) -> bool:
        return self.suffix in JSON_SUFFIXES or bool(re.match(r"[\[\s]*\{", self.text))

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """The first whole JSON objects: lines, the items of an array, or the file itself."""
        records: list[dict[str, Any]] = []
        decoder = json.JSONDecoder()
        position = 0
        with suppress(ValueError, RecursionError):
            while self.is_json and len(records) < HEAD_RECORDS:
                gap = BEFORE_RECORD.match(self.text, position)
                record, position = decoder.raw_decode(self.text, gap.end() if gap else position)
                if not isinstance(record, dict):
                    break
                records.append(record)
        return records

    @cached_property
    def keys(self) -> list[set[str]]:
        """Each record's keys. If not even the first is whole, all the keys in sight."""
        if self.records or not self.is_json:
            return [set(map(_plain, record)) for record in self.records]
        return [set(map(_plain, re.findall(r'"([\w -]{1,40})"\s*:', self.text)))]

    @cached_property
    def columns(self) -> list[set[str]]:
        """The cells of each line that could be a table's header.

        `usage.prompt_tokens` counts as `prompt_tokens`.
        """
        if self.is_json or self.suffix == ".zip":
            return []
        lines = self.text.splitlines()[:HEADER_WITHIN]
        return [
            {_plain(cell.rpartition(".")[2]) for cell in SEPARATORS.split(line)} for line in lines
        ]

    @cached_property
    def sheet_columns(self) -> list[set[str]]:
        """The same for a workbook. Its reader reports any damage."""
        if self.suffix != ".xlsx":
            return []
        import openpyxl

        with (
            suppress(Exception),  # openpyxl lets through whatever the zip and XML parsers raise
            warnings.catch_warnings(action="ignore"),
            self.path.open("rb") as file,
        ):
            sheets = openpyxl.load_workbook(file, read_only=True).worksheets
            lines = (line for sheet in sheets for line in islice(sheet.values, HEADER_WITHIN))
            return [{_plain(str(cell)) for cell in line} for line in lines]
        return []

    @property
    def is_database(self) -> bool:
        return self.start.startswith(b"SQLite format 3")

    @cached_property
    def tables(self) -> set[str]:
        """The names of a database's tables. This copies it, so ask for the file's name first."""
        if not self.is_database:
            return set()
        from acb.skills.operit import open_database

        with open_database(self.path) as database:
            return {name for (name,) in database.execute("SELECT name FROM sqlite_master")}

    @cached_property
    def is_zip(self) -> bool:
        return self.suffix == ".zip" or self.start.startswith(b"PK")

    @cached_property
    def members(self) -> list[str] | None:
        """The names, without folders, of the files in a zip. None if it is no whole zip."""
        with (
            suppress(zipfile.BadZipFile, NotImplementedError, ValueError),
            zipfile.ZipFile(self.path) as archive,
        ):
            return [re.split(r"[/\\]", name)[-1] for name in archive.namelist()]
        return None

    def named(self, pattern: str) -> bool:
        return bool(re.fullmatch(f"(?i){pattern}", self.name))

    def has_keys(self, *wanted: str) -> bool:
        """Whether one record has all of these. `a|b` stands for either."""
        return _one_has_all(self.keys, wanted)

    def has_columns(self, *wanted: str) -> bool:
        return _one_has_all(self.columns, wanted)

    def has_sheet_columns(self, *wanted: str) -> bool:
        return _one_has_all(self.sheet_columns, wanted)


def _one_has_all(groups: list[set[str]], wanted: tuple[str, ...]) -> bool:
    choices = [set(map(_plain, either.split("|"))) for either in wanted]
    return any(all(names & either for either in choices) for names in groups)
