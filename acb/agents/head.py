"""The start of a file, which is enough to tell what wrote it."""

import codecs
import io
import json
import re
import zipfile
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any

HEAD_BYTES = 1 << 16
HEAD_RECORDS = 3
HEADER_WITHIN = 50  # lines
PACKED = (".zst", ".zstd")
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
BEFORE_RECORD = re.compile(r"[\s\0\[,]*")
SEPARATORS = re.compile(r"[,;\t|]")


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    """`Prompt Tokens`, `promptTokens` and `prompt_tokens` are all `prompttokens`."""
    return re.sub(r"[\W_]", "", name.lower())


class Head:
    """Signs go by the names of keys and columns, so that a word in a title or a message decides
    nothing."""

    def __init__(self, path: Path) -> None:
        self.path, self.name, self.suffix = path, path.name, path.suffix.lower()

    @cached_property
    def start(self) -> bytes:
        with self.path.open("rb") as file:
            if self.suffix not in PACKED:
                return file.read(HEAD_BYTES)
            from acb.readers.json_files import Unpacked

            return io.BufferedReader(Unpacked(file)).read(HEAD_BYTES)

    @cached_property
    def text(self) -> str:
        is_utf16 = self.start.startswith(UTF16_MARKS)
        return self.start.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace").strip(
            "\0 \t\r\n"
        )

    @property
    def is_binary(self) -> bool:
        return b"\0" in self.start and not self.start.startswith(UTF16_MARKS)

    @cached_property
    def is_json(self) -> bool:
        return self.suffix in JSON_SUFFIXES or bool(re.match(r"[\[\s]*\{", self.text))

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """The first JSON objects that are whole, be they lines, the items of an array, or the file
        itself."""
        records: list[dict[str, Any]] = []
        position, decoder = 0, json.JSONDecoder()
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
        """The cells of each line that could be a table's header. `usage.prompt_tokens` is
        `prompt_tokens`."""
        lines = (
            ()
            if self.is_json or self.suffix == ".zip"
            else islice(self.text.splitlines(), HEADER_WITHIN)
        )
        return [
            {_plain(cell.rpartition(".")[2]) for cell in SEPARATORS.split(line)} for line in lines
        ]

    @property
    def is_database(self) -> bool:
        return self.start.startswith(b"SQLite format 3")

    @cached_property
    def tables(self) -> set[str]:
        """The names of a database's tables. This takes a copy of it, so a file's name is asked
        first."""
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


@cache
def _choices(either: str) -> set[str]:
    return set(map(_plain, either.split("|")))


def _one_has_all(groups: list[set[str]], wanted: tuple[str, ...]) -> bool:
    for choices in map(_choices, wanted):
        groups = list(filterfalse(choices.isdisjoint, groups))
    return bool(groups)
