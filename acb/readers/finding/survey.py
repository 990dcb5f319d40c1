"""Find the histories in files, folders and zips, and note why anything else is passed over."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

from acb.agents import RECORDS
from acb.agents.head import Head
from acb.agents.record import Reader
from acb.agents.tracelab import TRACELAB
from acb.readers.finding import zips
from acb.readers.finding.recognising import (
    COMPANIONS,
    EXPORT_NAMES,
    OTHER_ARCHIVES,
    OTHER_WORKBOOKS,
    TABLES,
    is_kit_output,
    is_packed_trace,
    last_resort,
    may_be_history,
    reader_by_place,
    reader_of,
    why_unknown,
)
from acb.skills import InputError
from acb.words import problem

MAX_FILES = 500_000
MAX_ZIP_DEPTH = 2
NEVER_ENTERED = re.compile(
    r"acb_plugin|credentials|node_modules|__MACOSX|__pycache__|site-packages"
    r"|\.(git|venv|ipynb_checkpoints|draft-.*|Trash.*)"
)
LOG_FOLDERS = {name for agent in RECORDS for name in agent.home.logs}
KIT_FILES = re.compile(r".*\.ipynb|.*\.caption\.md|acb\.toml|issue\.md|report\.html|.*\.toolpkg")


class Found(Struct):
    """One file, or a folder that is read as a whole."""

    path: Path  # where it can be opened, which is a temporary copy for a zip's member
    shown: Path  # where the user would look for it
    given: Path  # the path, of those passed to `load`, that led here
    reader: Reader | None = None
    passed_over: str | None = None  # why, in one of the words that docs/sources.md lists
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


def logs_of_home(folder: Path, names: list[str]) -> set[str]:
    """Which of its files and folders hold logs, if it is an agent's home."""
    logs: set[str] = set()
    for agent in RECORDS:
        home = agent.home
        own = [name for pattern in home.logs for name in names if fnmatchcase(name, pattern)]
        if own and any(sign == folder.name or (folder / sign).is_file() for sign in home.signs):
            logs.update(own)
    return logs


def _has_kit_name(path: Path) -> bool:
    """A saved figure has its SVG beside it."""
    is_figure = path.suffix in (".png", ".svg", ".pdf") and path.with_suffix(".svg").exists()
    return is_figure or bool(KIT_FILES.fullmatch(path.name))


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
        """List a folder that cannot be read, or such a file that a reader found for itself."""
        for path, error in faults.items():
            self.found.append(Found(path, path, path, passed_over="unreadable", error=error))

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
            fault = problem("Cannot read {name}: {detail}.", name=error.filename, detail=error)
            self.note_faults({Path(error.filename): fault})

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
            if folders and reader_of(Head(here), is_folder=True):
                yield here
                folders.clear()
                continue
            if logs := logs_of_home(here, folders + names):
                folders[:] = logs.intersection(folders)
                names = [
                    name
                    for name in names
                    if name in logs or name.lower().endswith((*TABLES, ".zip"))
                ]
                self.homes |= {here / name for name in folders}
            allowed = sorted(name for name in folders if not NEVER_ENTERED.fullmatch(name))
            folders[:] = [name for name in allowed if self.is_new(here / name)]
            for name in sorted(names):
                if not name.startswith(".") and self.is_new(here / name):
                    yield here / name

    def without_clutter(self, files: list[Found], place: Path) -> list[Found]:
        """What an agent keeps beside its logs is not worth a note, unless it is a table."""
        with_logs = {file.path.parent for file in files if file.reader and not file.reader.one_file}
        around_logs = {above for folder in with_logs for above in (folder, *folder.parents)}
        agents_own = (around_logs - {place, *place.parents}) | self.homes
        return [
            file
            for file in files
            if file.passed_over != "no_history"
            or file.path.suffix in TABLES
            or agents_own.isdisjoint(file.path.parents)
        ]

    def add_files(self, place: Found, paths: list[Path], depth: int) -> None:
        """`depth` is the number of zips that they lie in."""
        before = len(self.found)
        is_unzipped = place.path != place.shown
        for path in paths:
            shown = place.shown / path.relative_to(place.path) if is_unzipped else path
            file = Found(path, shown, place.given)
            self.found.append(file)
            try:
                self.identify(file, depth)
            except InputError as error:
                file.fails(error)
            except OSError as error:
                file.fails(problem("Cannot read {name}: {detail}.", name=file.shown, detail=error))
        self.found[before:] = self.without_clutter(self.found[before:], place.path)

    def identify(self, file: Found, depth: int) -> None:
        path = file.path
        head = Head(path)
        named = path == file.given  # by the user, and not found in a folder
        if path.is_dir():
            file.reader = reader_of(head, is_folder=True)
        elif is_packed_trace(head, named):
            file.reader = TRACELAB
        elif head.suffix in OTHER_ARCHIVES:
            file.fails(
                problem(
                    "{name} is an archive, but not a zip. Unpack it, or pack the folder as a zip.",
                    name=path.name,
                ),
                "other_archive",
            )
        elif not named and path.name.endswith(COMPANIONS):
            self.found.pop()
        elif not named and not may_be_history(path):
            file.passed_over = "own_output" if _has_kit_name(path) else "no_history"
        elif not path.stat().st_size:
            file.fails(problem("{name} is empty. Copy or save it again.", name=path.name), "empty")
        elif reader := reader_by_place(path):
            file.reader = reader
        elif not named and is_kit_output(head):
            file.passed_over = "own_output"
        elif head.suffix in (".db", ".sqlite") and not head.is_database:
            raise problem(
                "{name} is damaged, or is no SQLite database. Copy it again.", name=path.name
            )
        elif EXPORT_NAMES.fullmatch(path.name) and head.is_zip and head.members is None:
            raise problem("{name} is cut off or damaged. Download it again.", name=path.name)
        elif reader := reader_of(head, is_folder=False):
            file.reader = reader
            if head.is_zip and any(map(EXPORT_NAMES.fullmatch, head.members or [])):
                self.add_exports_in(file, depth)
        elif head.is_zip and head.suffix not in OTHER_WORKBOOKS and depth < MAX_ZIP_DEPTH:
            self.add_zip(file, depth)
        elif named:
            file.reader = last_resort(head)
        else:
            file.passed_over = "no_history"
        if file.passed_over == "no_history" and not file.error:
            file.error = why_unknown(head, file.shown)

    def unpack(
        self, archive: Found, wanted: Callable[[Path], bool], depth: int
    ) -> tuple[Path, dict[Path, InputError]]:
        """The folder that the zip went into, and its damaged members."""
        if depth == 0:  # a zip within a zip shares the outer one's room
            self.zip_room = zips.room_for(archive.path)
        target = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="acb-")))
        used, damaged = zips.unpack(archive.path, target, wanted, self.zip_room, self.heads_only)
        self.zip_room -= used
        return target, damaged

    def add_exports_in(self, backup: Found, depth: int) -> None:
        """A backup's reader takes only the database from a zip, which may also hold an export."""

        def is_export(path: Path) -> bool:
            return bool(EXPORT_NAMES.fullmatch(path.name))

        target, damaged = self.unpack(backup, is_export, depth)
        paths = [path for path in self.walk(target, backup.shown) if is_export(path)]
        before = len(self.found)
        self.add_files(Found(target, backup.shown, backup.given), paths, depth + 1)
        for member in self.found[before:]:
            if member.path in damaged:
                member.fails(damaged[member.path])

    def add_zip(self, archive: Found, depth: int) -> None:
        """Its members take its place, unless none of them is a history."""
        target, damaged = self.unpack(archive, may_be_history, depth)
        position = len(self.found) - 1
        unzipped = Found(target, archive.shown, archive.given)
        self.add_files(unzipped, list(self.walk(target, archive.shown)), depth + 1)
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
