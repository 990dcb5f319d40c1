"""Find the histories in files, folders and zips, and note why anything else is passed over."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

from acb.agents import READERS, RECORDS
from acb.agents.head import JSON_SUFFIXES, PACKED, Head
from acb.agents.record import Reader
from acb.agents.table import TABLE, USAGE, USAGE_ROWS
from acb.readers.finding import zips
from acb.readers.json_files import read_json
from acb.skills import InputError
from acb.words import problem

MAX_FILES = 500_000
MAX_ZIP_DEPTH = 2
LOGS = (".jsonl", *PACKED)
TABLES = (".csv", ".tsv", ".xlsx")
HISTORY_SUFFIXES = (*LOGS, *JSON_SUFFIXES, *TABLES, ".zip")
DATABASES = re.compile(r"(app_database|(sessions|opencode).*\.db)(-wal)?")
SIDE_CALLS = "calls.jsonl.record"  # beside a Claude Code session
OTHER_ARCHIVES = (".tar", ".gz", ".tgz", ".xz", ".bz2", ".7z", ".rar")
OTHER_WORKBOOKS = (".xls", ".ods")
KEY_FILES = re.compile(
    r"\.|(o?auth|oauth_creds|config|credentials|keys?|mcp.*|models|secrets?|settings|tokens?)(\.local)?\.json$"
)
NEVER_ENTERED = re.compile(
    r"acb_plugin|credentials|node_modules|__MACOSX|__pycache__|site-packages|\.(git|venv|ipynb_checkpoints|draft-.*|Trash.*)"
)
LOG_FOLDERS = {name for agent in RECORDS for name in agent.home.logs}
KIT_FILES = re.compile(r".*\.ipynb|.*\.caption\.md|acb\.toml|issue\.md|report\.html")
KIT_COLUMNS = "evidence|previous_seq|lost_tokens"


class Found(Struct):
    """One file, or a folder that is read as a whole."""

    path: Path  # where it can be opened, which is a temporary copy for a zip's member
    shown: Path  # where the user would look for it
    given: Path  # the path, of those passed to `load`, that led here
    reader: Reader | None = None
    passed_over: str | None = None  # a name under [passed] in words/readers.toml
    error: InputError | None = None

    @property
    def stored(self) -> Path:
        """The file on the user's disk: this one, or the zip that holds it."""
        return next(path for path in (self.shown, *self.shown.parents) if os.path.lexists(path))

    @property
    def is_meant_as_history(self) -> bool:
        return bool(self.reader) or self.passed_over == "unreadable"

    def fails(self, error: InputError, why: str = "unreadable") -> None:
        self.passed_over, self.error = why, error


def may_be_history(path: Path) -> bool:
    """By its name alone. No other file in a folder is opened."""
    fits = (
        path.suffix.lower() in HISTORY_SUFFIXES
        or DATABASES.fullmatch(path.name)
        or path.name == SIDE_CALLS
    )
    return bool(fits) and not KEY_FILES.match(path.name)


def _logs_of_home(folder: Path, names: list[str]) -> set[str]:
    """Which of its files and folders hold logs, if it is an agent's home."""
    return {
        name
        for home in (agent.home for agent in RECORDS)
        for pattern in home.logs
        for name in names
        if fnmatchcase(name, pattern)
        and any(sign == folder.name or (folder / sign).is_file() for sign in home.signs)
    }


def _has_kit_name(path: Path) -> bool:
    """A saved figure has its SVG beside it."""
    is_figure = path.suffix in (".png", ".svg", ".pdf") and path.with_suffix(".svg").exists()
    return is_figure or bool(KIT_FILES.fullmatch(path.name))


def _is_kit_output(file: Head) -> bool:
    if file.suffix == ".csv":  # a figure's numbers lie beside it
        return file.has_columns(KIT_COLUMNS) or file.path.with_suffix(".svg").exists()
    members = (file.members or []) if file.is_zip else []
    holds_logs = any(name.endswith(LOGS) or DATABASES.fullmatch(name) for name in members)
    return not holds_logs and not {"SKILL.md", "issue.md"}.isdisjoint(members)


def _last_resort(file: Head) -> Reader:
    """A file that the user named is a table if it is nothing else, so that the table reader says
    what it lacks."""
    if file.suffix in OTHER_WORKBOOKS:
        raise problem(
            "{name} is a workbook of a kind that acb does not read. Save the sheet as .xlsx or "
            "CSV.",
            name=file.path.name,
        )
    if file.is_binary:
        raise problem(
            "{name} is not UTF-8 text, a zip or a database. Pass an Operit backup or export, an "
            "agent's log folder, or a usage table.",
            name=file.path.name,
        )
    if file.is_json and not file.has_keys(f"{USAGE}|response"):
        if file.suffix == ".json" and not file.records:
            read_json(file.path)  # says so if it is cut off
        raise problem(
            "{name} holds no token usage in a form that acb knows. Pass an Operit backup or "
            "export, an agent's log folder, or a usage table (see docs/tables.md).",
            name=file.path.name,
        )
    return USAGE_ROWS if file.is_json else TABLE


def _reader_of(head: Head, is_folder: bool) -> Reader | None:
    return next(
        (
            reader
            for reader in READERS
            if reader.takes_folder == is_folder and reader.recognises(head)
        ),
        None,
    )


def _reader_by_place(path: Path) -> Reader | None:
    return next(
        (
            reader
            for reader in READERS
            if reader.own_paths and re.search(reader.own_paths, path.as_posix())
        ),
        None,
    )


class Survey(ExitStack):
    """`found` lists what the added paths hold. Leaving the block deletes what was unzipped."""

    def __init__(self, heads_only: bool = False) -> None:
        super().__init__()
        self.heads_only = heads_only
        self.found: list[Found] = []
        self.visited: set[object] = set()
        self.homes: set[Path] = set()  # the log folders of agents' homes
        self.entries = 0
        self.zip_room = 0

    def add(self, places: Sequence[Path]) -> list[Found]:
        if absent := [place for place in places if not os.path.exists(place)]:
            raise problem(
                "{place} does not exist. Pass an Operit backup or export, an agent's log folder, "
                "or a usage table.",
                place=absent[0],
            )
        listed = {place: list(self.walk(place, place)) for place in places if self.is_new(place)}
        for place, paths in listed.items():
            self.add_files(Found(place, place, place), paths, depth=0)
        return self.found

    def note_faults(self, faults: dict[Path, InputError]) -> None:
        """List what could not be read and is not yet listed: a folder, or a file that a reader
        found for itself."""
        self.found += [
            Found(path, path, path, None, "unreadable", error) for path, error in faults.items()
        ]

    def is_new(self, path: Path) -> bool:
        """False for what a link, or an overlapping path, has led to before."""
        try:
            status = path.stat()
        except OSError:  # to be reported when it is opened
            return True
        identity = (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
        new = identity not in self.visited
        self.visited.add(identity)
        return new

    def walk(self, place: Path, shown: Path) -> Iterator[Path]:
        def unreadable(error: OSError) -> None:
            self.note_faults(
                {
                    Path(error.filename): problem(
                        "Cannot read {name}: {detail}.", name=error.filename, detail=error
                    )
                }
            )

        if not place.is_dir():
            yield place
            return
        for parent, folders, names in os.walk(place, onerror=unreadable, followlinks=True):
            here = Path(parent)
            self.entries += len(names) + 1
            if self.entries > MAX_FILES:
                raise problem(
                    "{place} holds over {limit:,} files. Pass the agent's own folder.",
                    place=shown,
                    limit=MAX_FILES,
                )
            if folders and _reader_of(Head(here), is_folder=True):
                yield here
                folders.clear()
                continue
            if logs := _logs_of_home(here, folders + names):
                folders[:] = logs.intersection(folders)
                names = [
                    name
                    for name in names
                    if name in logs or name.lower().endswith((*TABLES, ".zip"))
                ]
                self.homes |= {here / name for name in folders}
            folders[:] = [
                n
                for n in sorted(folders)
                if not NEVER_ENTERED.fullmatch(n) and self.is_new(here / n)
            ]
            yield from (
                here / n for n in sorted(names) if not n.startswith(".") and self.is_new(here / n)
            )

    def add_files(self, place: Found, paths: list[Path], depth: int) -> None:
        before = len(self.found)
        for path in paths:
            shown = (
                path if place.path == place.shown else place.shown / path.relative_to(place.path)
            )
            self.found.append(file := Found(path, shown, place.given))
            try:
                self.identify(file, depth)
            except InputError as error:
                file.fails(error)
            except OSError as error:
                file.fails(problem("Cannot read {name}: {detail}.", name=file.shown, detail=error))
        # What an agent keeps beside its logs is not worth a word, though a table may have been put
        # there.
        logs = [
            file.path for file in self.found[before:] if file.reader and not file.reader.one_file
        ]
        folders = {path.parent for path in logs}
        quiet = {above for folder in folders for above in (folder, *folder.parents)} - {
            place.path,
            *place.path.parents,
        }
        quiet |= self.homes
        self.found[before:] = [
            file
            for file in self.found[before:]
            if file.passed_over != "no_history"
            or file.path.suffix in TABLES
            or quiet.isdisjoint(file.path.parents)
        ]

    def identify(self, file: Found, depth: int) -> None:
        path, head, named = file.path, Head(file.path), file.path == file.given
        if path.is_dir():
            file.reader = _reader_of(head, is_folder=True)
        elif head.suffix in OTHER_ARCHIVES:
            file.fails(
                problem(
                    "{name} is an archive, but not a zip. Unpack it, or pack the folder as a zip.",
                    name=path.name,
                ),
                "other_archive",
            )
        elif not named and path.name.endswith(
            (".db-wal", ".db-shm", "database-wal", "database-shm", SIDE_CALLS)
        ):
            self.found.pop()  # it is read with the database or the session that it belongs to
        elif not named and not may_be_history(path):
            file.passed_over = "own_output" if _has_kit_name(path) else "no_history"
        elif not path.stat().st_size:
            file.fails(problem("{name} is empty. Copy or save it again.", name=path.name), "empty")
        elif reader := _reader_by_place(path):
            file.reader = reader
        elif not named and _is_kit_output(head):
            file.passed_over = "own_output"
        elif head.suffix == ".db" and not head.is_database:
            raise problem(
                "{name} is damaged, or is no SQLite database. Copy it again.", name=path.name
            )
        elif reader := _reader_of(head, is_folder=False):
            file.reader = reader
        elif head.is_zip and head.suffix not in OTHER_WORKBOOKS and depth < MAX_ZIP_DEPTH:
            self.add_zip(file, depth)
        elif named:
            file.reader = _last_resort(head)
        else:
            file.passed_over = "no_history"
        if file.passed_over == "no_history" and head.suffix in (
            *TABLES,
            *OTHER_WORKBOOKS,
            ".jsonl",
        ):
            file.error = problem(
                "{name} is a workbook of a kind that acb does not read. Save the sheet as .xlsx "
                "or CSV."
                if head.suffix in OTHER_WORKBOOKS
                else (
                    "{name} was not read: acb does not know its columns. A usage table needs "
                    "conversation_id, time, prompt_tokens and cached_tokens (see docs/tables.md)."
                ),
                name=file.shown,
            )

    def add_zip(self, archive: Found, depth: int) -> None:
        """Its members take its place, unless none of them is a history."""
        self.zip_room = self.zip_room if depth else zips.room_for(archive.path)
        target = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="acb-")))
        used, damaged = zips.unpack(
            archive.path, target, may_be_history, self.zip_room, self.heads_only
        )
        self.zip_room -= used
        position = len(self.found) - 1
        self.add_files(
            Found(target, archive.shown, archive.given),
            list(self.walk(target, archive.shown)),
            depth + 1,
        )
        members = self.found[position + 1 :]
        for member in members:
            if member.path in damaged:
                member.fails(damaged[member.path])
        if any(member.is_meant_as_history for member in members):
            del self.found[position]
        else:
            del self.found[position + 1 :]
            archive.fails(
                problem(
                    "{name} holds no app_database, no agent's logs and no usage table. Pass a "
                    "room_db_backup zip, or a zip of a log folder. A Markdown export has no token "
                    "counts.",
                    name=archive.path.name,
                ),
                "no_history",
            )
