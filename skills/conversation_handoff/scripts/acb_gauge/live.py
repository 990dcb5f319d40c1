"""Copy a database that its app may be writing, as of one moment. Nothing is written beside it."""

import shutil
import sqlite3
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

from acb_gauge.errors import problem

TRIES = 4
LOG_HEADER = 32  # bytes, with two numbers that change whenever the write-ahead log starts over
HEADER = 100  # bytes; each of SQLite's files counts or marks its transactions within these


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def _head(path: Path, size: int) -> bytes:
    with suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
        return file.read(size)
    return b""


def changed_at(path: Path) -> datetime:
    """The latest writes are in the log, and leave the database's own time as it was."""
    path = path.resolve()
    seconds = path.stat().st_mtime
    with suppress(FileNotFoundError):
        if (log := _beside(path, "-wal").stat()).st_size:
            seconds = max(seconds, log.st_mtime)
    return datetime.fromtimestamp(int(seconds))


def _mark(path: Path) -> list[object]:
    """The copy is whole if this is the same before and after copying the database and its log.

    Until the log starts over, it holds every page that changes in the database, so the app may go
    on writing.
    """
    if len(header := _head(_beside(path, "-wal"), LOG_HEADER)) == LOG_HEADER:
        return [header]
    heads = (_head(_beside(path, ending), HEADER) for ending in ("", "-shm", "-journal"))
    return [path.stat().st_mtime_ns, *heads]


def _copy_files(path: Path, target: Path) -> bool:
    """Whether the copy is whole. It takes no lock."""
    before = _mark(path)
    shutil.copyfile(path, target)
    for ending in "-wal", "-journal":
        _beside(target, ending).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copyfile(_beside(path, ending), _beside(target, ending))
    return _mark(path) == before


def _copy_as_reader(path: Path, target: Path) -> bool:
    """For an app so busy that its log starts over during every copy.

    Where there is a log, a reader does not make the app wait.
    """
    if not (_beside(path, "-wal").exists() and _beside(path, "-shm").exists()):
        return False
    for ending in "", "-wal", "-journal":
        _beside(target, ending).unlink(missing_ok=True)
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&readonly_shm=1", uri=True)) as source,
        closing(sqlite3.connect(target)) as copy,
    ):
        copy.execute("PRAGMA synchronous = OFF")
        source.backup(copy)
        return True
    return False


def copy_database(path: Path, target: Path) -> None:
    path = path.resolve()  # the log lies beside the file, not beside a link to it
    for copy in _copy_files, _copy_as_reader:
        if any(copy(path, target) for _ in range(TRIES)):
            return
    raise problem("{name} keeps changing. Try again when the agent is idle.", name=path.name)
