"""Find the histories in files, folders and zips, and note why anything else is passed over."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from msgspec import Struct

from acb.agents import AGENTS, READERS, TABLE, UNREAD, USAGE, USAGE_ROWS, Reader
from acb.readers import zips
from acb.readers.files import read_json
from acb.readers.head import JSON_SUFFIXES, PACKED, Head
from acb.words import problem
from acb_gauge.errors import InputError

MAX_FILES = 500_000
MAX_ZIP_DEPTH = 2
LOGS = (".jsonl", *PACKED)
TABLES = (".csv", ".tsv", ".xlsx")
HISTORY_SUFFIXES = (*LOGS, *JSON_SUFFIXES, *TABLES, ".zip")
DATABASES = re.compile(r"(app_database|sessions.*\.db)(-wal)?")
OTHER_ARCHIVES = (".tar", ".gz", ".tgz", ".xz", ".bz2", ".7z", ".rar")
OTHER_WORKBOOKS = (".xls", ".ods")
KEY_FILES = re.compile(r"\.|(auth|config|credentials|keys?|secrets?|settings|tokens?)(\.local)?\.json$")
NEVER_ENTERED = re.compile(
    r"node_modules|__MACOSX|__pycache__|site-packages|\.(git|venv|ipynb_checkpoints|draft-.*|Trash.*)"
)
# An agent's home also holds keys, plug-ins and workspaces, which are none of our business.
LOG_FOLDERS = {"projects", "sessions", "archived_sessions", "state"}
HOME_SIGNS = {"auth.json", ".credentials.json", "config.toml", "settings.json", "history.jsonl", "session_index.jsonl"}
KIT_FILES = re.compile(r".*\.ipynb|.*\.caption\.md|acb\.toml|issue\.md|report\.html")
KIT_COLUMNS = "evidence|previous_seq|lost_tokens"


class Found(Struct):
    """One file, or a QuorX home."""

    path: Path  # where it can be opened, which is a temporary copy for a zip's member
    shown: Path  # where the user would look for it
    given: Path  # the path, of those passed to `load`, that led here
    reader: Reader | None = None
    passed_over: str | None = None  # a name under [passed] in words/readers.toml
    agent: str | None = None  # whose log it is, if it is in a format that acb does not read
    error: InputError | None = None

    @property
    def stored(self) -> Path:
        """The file on the user's disk: this one, or the zip that holds it."""
        return next(path for path in (self.shown, *self.shown.parents) if os.path.lexists(path))

    @property
    def is_meant_as_history(self) -> bool:
        return bool(self.reader) or self.passed_over in ("unreadable", "unread_format")

    def fails(self, error: InputError, why: str = "unreadable") -> None:
        self.passed_over, self.error = why, error


def may_be_history(path: Path) -> bool:
    """By its name alone. No other file in a folder is opened."""
    fits = path.suffix.lower() in HISTORY_SUFFIXES or DATABASES.fullmatch(path.name)
    return bool(fits) and not KEY_FILES.match(path.name)


def _is_agent_home(folder: Path, folders: list[str], names: list[str]) -> bool:
    usual = {Path(agent.home[1]).name for agent in AGENTS.values() if agent.home}
    return not LOG_FOLDERS.isdisjoint(folders) and (
        folder.name in usual or not HOME_SIGNS.isdisjoint(names) or (folder / "state" / "sessions.db").is_file()
    )


def _has_kit_name(path: Path) -> bool:
    """A saved figure has its SVG beside it."""
    is_figure = path.suffix in (".png", ".svg", ".pdf") and path.with_suffix(".svg").exists()
    return is_figure or bool(KIT_FILES.fullmatch(path.name))


def _is_kit_output(file: Head) -> bool:
    if file.suffix == ".csv":  # a figure's numbers lie beside it
        return file.has_columns(KIT_COLUMNS) or file.path.with_suffix(".svg").exists()
    return file.is_zip and not {"SKILL.md", "issue.md"}.isdisjoint(file.members or ()) and not _holds_logs(file)


def _holds_logs(file: Head) -> bool:
    return any(name.endswith(LOGS) or DATABASES.fullmatch(name) for name in file.members or ())


def _last_resort(file: Head) -> Reader:
    """A file that the user named is a table if it is nothing else, so that the table reader says what it lacks."""
    if file.suffix in OTHER_WORKBOOKS:
        raise problem("old_workbook", name=file.path.name)
    if file.is_binary:
        raise problem("not_a_known_file", name=file.path.name)
    if file.is_json and not file.has_keys(f"{USAGE}|response"):
        if file.suffix == ".json" and not file.records:
            read_json(file.path)  # says so if it is cut off
        raise problem("unknown_json", name=file.path.name)
    return USAGE_ROWS if file.is_json else TABLE


class Survey(ExitStack):
    """`found` lists what the added paths hold. Leaving the block deletes what was unzipped."""

    def __init__(self, heads_only: bool = False) -> None:
        super().__init__()
        self.heads_only = heads_only
        self.found: list[Found] = []
        self.visited: set[object] = set()
        self.entries = 0
        self.zip_room = 0

    def add(self, path: Path) -> None:
        if not os.path.exists(path):
            raise problem("no_such_history", place=path)
        if not self.is_new(path):
            return
        if path.is_dir():
            self.add_folder(Found(path, path, path), depth=0)
        else:
            self.add_file(Found(path, path, path), depth=0)

    def note_faults(self, faults: dict[Path, InputError]) -> None:
        """List what could not be read and is not yet listed: a folder, or a file that a reader found for itself."""
        for path, error in faults.items():
            self.found.append(Found(path, path, path))
            self.found[-1].fails(error)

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

    def walk(self, folder: Found) -> Iterator[Path]:
        def unreadable(error: OSError) -> None:
            self.note_faults({Path(error.filename): problem("cannot_open", name=error.filename, detail=error)})

        for parent, folders, names in os.walk(folder.path, onerror=unreadable, followlinks=True):
            here = Path(parent)
            self.entries += len(names) + 1
            if self.entries > MAX_FILES:
                raise problem("too_many_files", place=folder.shown, limit=MAX_FILES)
            if _folder_reader(here):
                yield here
                folders.clear()
                continue
            if _is_agent_home(here, folders, names):
                folders[:] = LOG_FOLDERS.intersection(folders)
                names = [name for name in names if name.lower().endswith((*TABLES, ".zip"))]
            folders[:] = [n for n in sorted(folders) if not NEVER_ENTERED.fullmatch(n) and self.is_new(here / n)]
            yield from (here / n for n in sorted(names) if not n.startswith(".") and self.is_new(here / n))

    def add_folder(self, folder: Found, depth: int) -> None:
        before = len(self.found)
        for path in self.walk(folder):
            shown = path if folder.path == folder.shown else folder.shown / path.relative_to(folder.path)
            self.add_file(Found(path, shown, folder.given), depth)
        found = self.found[before:]
        # What an agent keeps beside its logs is not worth a word.
        among_logs = {file.path.parent for file in found if file.reader and not file.reader.one_file} - {folder.path}
        self.found[before:] = [
            file for file in found if file.passed_over != "no_history" or among_logs.isdisjoint(file.path.parents)
        ]

    def add_file(self, file: Found, depth: int) -> None:
        self.found.append(file)
        try:
            self.identify(file, depth)
        except InputError as error:
            file.fails(error)
        except OSError as error:
            file.fails(problem("cannot_open", name=file.shown, detail=error))

    def identify(self, file: Found, depth: int) -> None:
        path, head, named = file.path, Head(file.path), file.path == file.given
        if path.is_dir():
            file.reader = _folder_reader(path)
        elif head.suffix in OTHER_ARCHIVES:
            file.fails(problem("other_archive", name=path.name), "other_archive")
        elif not named and (not may_be_history(path) or path.name.endswith("-wal")):
            file.passed_over = "own_output" if _has_kit_name(path) else "no_history"
        elif not path.stat().st_size:
            file.fails(problem("empty_history", name=path.name), "empty")
        elif not named and _is_kit_output(head):
            file.passed_over = "own_output"
        elif agent := next((agent for agent, wrote in UNREAD.items() if wrote(head)), None):
            file.agent = agent
            file.fails(problem("unread_format", name=path.name, agent=agent), "unread_format")
        elif reader := next((r for r in READERS if not r.takes_folder and r.recognises(head)), None):
            file.reader = reader
        elif head.is_zip and head.suffix not in OTHER_WORKBOOKS and depth < MAX_ZIP_DEPTH:
            self.add_zip(file, depth)
        elif named:
            file.reader = _last_resort(head)
        else:
            file.passed_over = "no_history"

    def add_zip(self, archive: Found, depth: int) -> None:
        """Its members take its place, unless none of them is a history."""
        self.zip_room = self.zip_room if depth else zips.room_for(archive.path)
        target = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="acb-")))
        used, damaged = zips.unpack(archive.path, target, may_be_history, self.zip_room, self.heads_only)
        self.zip_room -= used
        position = len(self.found) - 1
        self.add_folder(Found(target, archive.shown, archive.given), depth + 1)
        members = self.found[position + 1 :]
        for member in members:
            if member.path in damaged:
                member.fails(damaged[member.path])
        if any(member.is_meant_as_history for member in members):
            del self.found[position]
        else:
            del self.found[position + 1 :]
            archive.fails(problem("zip_without_history", name=archive.path.name), "no_history")


def _folder_reader(folder: Path) -> Reader | None:
    return next((reader for reader in READERS if reader.takes_folder and reader.recognises(Head(folder))), None)
