"""Find the newest Operit backup and open a private copy of its database."""

from __future__ import annotations

import json
import re
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import IO

from acb_gauge.errors import is_full, problem, unreadable
from acb_gauge.live import changed_at, copy_database

DATABASE = "app_database"
OPERIT2_DATABASE = "operit2.sqlite"
SQLITE_MAGIC = b"SQLite format 3\0"
MAX_BYTES = 8 << 30
MAX_EXPANSION = 200  # real databases expand 3 to 10 times
CHUNK = 1 << 20
BACKUP_NAME = re.compile(r"room_db_(manual_)?backup|operit_raw_snapshot", re.I)
# Operit2's daily backup, with the time in milliseconds.
DAILY_NAME = re.compile(
    r"operit-chats-(?P<identity>.+?)-(manual-)?\d{4}-\d\d-\d\d-(?P<seconds>\d{10})\d{3}\b"
)
OPERIT2_NAME = re.compile(r"(operit-chats-|operit2).*\.sqlite|.*\.opsnapshot", re.I)
STAMP = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?:_(\d\d)-(\d\d)-(\d\d))?")
# A browser adds " (1)" to a name that is taken.
COPY_NUMBER = re.compile(r" ?\((\d{1,6})\)(?=(\.\w+)?$)")
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == SQLITE_MAGIC


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    # The zip has lost bytes, which zipfile would report as a fault of the disk.
    if member.header_offset < 0:
        raise zipfile.BadZipFile
    return archive.open(member)


def _database_member(archive: zipfile.ZipFile, name: str = DATABASE) -> zipfile.ZipInfo | None:
    """The app's own database. A snapshot's other folders may hold files of the same name."""
    found = [
        m for m in archive.infolist() if PurePosixPath(m.filename.replace("\\", "/")).name == name
    ]
    return min(found, key=lambda m: ("databases/" not in m.filename, len(m.filename)), default=None)


def _with_log(archive: zipfile.ZipFile, database: zipfile.ZipInfo) -> dict[str, zipfile.ZipInfo]:
    """The database and, if there is one, its write-ahead log, by the ending of the name."""
    names = {ending: database.filename + ending for ending in ("", "-wal")}
    return {
        ending: archive.getinfo(name)
        for ending, name in names.items()
        if name in archive.namelist()
    }


def _inner_backup(archive: zipfile.ZipFile) -> zipfile.ZipInfo | None:
    zips = [
        m
        for m in archive.infolist()
        if m.filename.lower().endswith(".zip") and "__MACOSX" not in m.filename
    ]
    named = [m for m in zips if BACKUP_NAME.search(m.filename)] or (zips if len(zips) == 1 else [])
    return max(named, key=lambda m: (_inner_time(m), _copy_number(m.filename)), default=None)


def _inner_time(member: zipfile.ZipInfo) -> datetime:
    return _named_time(PurePosixPath(member.filename).name, _member_time(member))


def _copy_number(name: str) -> int:
    found = COPY_NUMBER.search(name)
    return int(found[1]) if found else 0


def _member_time(member: zipfile.ZipInfo) -> datetime:
    try:
        return datetime(*member.date_time)
    except ValueError:  # some tools write a zero date
        return datetime(1980, 1, 1)


def _named_time(name: str, written: datetime) -> datetime:
    """The time in a backup's name. A daily name has no hour, which `written` may supply."""
    if not (stamp := STAMP.search(name)):
        return written
    try:
        named = datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*stamp.groups("00")))
    except ValueError:
        return written
    has_hour = bool(stamp[4])
    return written if not has_hour and written.date() == named.date() else named


def _manifest_time(archive: zipfile.ZipFile) -> datetime | None:
    """A snapshot states when it was made."""
    try:
        with open_member(archive, archive.getinfo("manifest.json")) as file:
            manifest = json.loads(file.read(1 << 16))
        return datetime.fromtimestamp(manifest["createdAt"] // 1000)
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def snapshot_time(path: Path) -> datetime:
    """When the backup was made, by the phone's clock.

    Copying changes a file's own time, so that is the last resort.
    """
    if daily := DAILY_NAME.match(path.name):
        return datetime.fromtimestamp(int(daily["seconds"]))
    if is_database(path):
        return _named_time(path.name, changed_at(path))
    written = datetime.fromtimestamp(int(path.stat().st_mtime))
    with suppress(*ZIP_ERRORS), zipfile.ZipFile(path) as archive:
        if member := _database_member(archive) or _database_member(archive, OPERIT2_DATABASE):
            written = max(map(_member_time, _with_log(archive, member).values()))
            if not STAMP.search(path.name):
                return _manifest_time(archive) or written
        elif member := _inner_backup(archive):
            return _inner_time(member)
    return _named_time(path.name, written)


def is_backup(path: Path) -> bool:
    """A file that is, or by its name should be, a backup."""
    if COPY_NUMBER.sub("", path.name) == DATABASE:
        return True
    if path.suffix.lower() != ".zip" or path.name.startswith("._"):
        return False
    if BACKUP_NAME.search(path.name):
        return True
    with suppress(*ZIP_ERRORS, OSError), zipfile.ZipFile(path) as archive:
        return bool(_database_member(archive) or any(map(BACKUP_NAME.search, archive.namelist())))
    return False


def newest(backups: Iterable[Path]) -> Path | None:
    """Each backup is a full copy. Of two made at one time, this takes the later download."""
    return max(
        backups,
        key=lambda path: (snapshot_time(path), _copy_number(path.name), path.name),
        default=None,
    )


def find_backup(place: Path) -> Path:
    if place.is_file():
        return place
    if not place.is_dir():
        raise problem(
            "{place} does not exist. Pass a backup zip, or the folder that holds the backups.",
            place=place,
        )
    # Operit's folder also holds whole workspaces, so look only where backups go.
    files = [
        file
        for pattern in ("*", "*/*", "backup/*/*")
        for file in place.glob(pattern)
        if file.is_file()
    ]
    of_operit2 = (file for file in files if OPERIT2_NAME.fullmatch(file.name))
    if found := newest(filter(is_backup, files)) or newest(of_operit2):
        return found
    raise problem(
        "No Operit backup in {place}. Make one under Menu > Settings > Data Backup and Recovery > "
        "Database (Auto + Manual Backup) > Backup now, then try again.",
        place=place,
    )


def _extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path) -> None:
    """The target's name is ours, so a member's name cannot steer it."""
    if member.flag_bits & 1:
        raise problem("The zip has a password. Pass the backup as Operit wrote it.")
    if member.file_size > min(MAX_BYTES, max(64 << 20, MAX_EXPANSION * member.compress_size)):
        raise problem(
            "The zip would expand to {size:,} MB, past the limit of {limit} GB or {times} times "
            "its size. Pass the backup as Operit wrote it.",
            size=member.file_size >> 20,
            limit=MAX_BYTES >> 30,
            times=MAX_EXPANSION,
        )
    with open_member(archive, member) as source, target.open("wb") as file:
        shutil.copyfileobj(source, file, CHUNK)


def _unzip(path: Path, target: Path, nested: bool = False) -> None:
    with zipfile.ZipFile(path) as archive:
        if member := _database_member(archive) or _database_member(archive, OPERIT2_DATABASE):
            for ending, part in _with_log(archive, member).items():
                _extract(archive, part, Path(f"{target}{ending}"))
        elif not nested and (member := _inner_backup(archive)):
            inner = target.with_name("inner.zip")
            _extract(archive, member, inner)
            _unzip(inner, target, nested=True)
        else:
            raise problem(
                "The zip holds no {database}, so it is not an Operit database backup. "
                "Pass a room_db_backup zip; unzip another agent's logs first. "
                "A Markdown export has no token counts.",
                database=DATABASE,
            )


def _as_text(stored: bytes) -> str:
    """The app can store half an emoji, on which sqlite3 would fail."""
    return stored.decode("utf-8", "replace")


@contextmanager
def _private_copy(path: Path, is_zipped: bool) -> Iterator[sqlite3.Connection]:
    with tempfile.TemporaryDirectory(prefix="acb-") as folder:
        private = Path(folder, DATABASE)
        if is_zipped:
            _unzip(path, private)
        else:
            copy_database(path, private)
        with closing(sqlite3.connect(private)) as database:  # Windows cannot delete an open file
            database.text_factory = _as_text
            database.execute("SELECT count(*) FROM sqlite_master").fetchone()
            # Where open files can be unlinked, even a hard kill now leaves no copy behind.
            shutil.rmtree(folder, ignore_errors=True)
            yield database


@contextmanager
def open_database(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection to a temporary copy of a bare or zipped database, write-ahead log included."""
    try:
        size = path.stat().st_size
        is_zipped = not is_database(path)
    except OSError as error:
        raise unreadable(path, error) from None
    if not size:
        raise problem("{name} is empty. Copy the backup from the phone again.", name=path.name)
    if size > MAX_BYTES and not is_zipped:
        raise problem(
            "{name} is larger than the limit of {limit} GB.", name=path.name, limit=MAX_BYTES >> 30
        )
    try:
        with _private_copy(path, is_zipped) as database:
            yield database
    except ZIP_ERRORS:
        raise problem(
            "{name} is not a whole zip: it is cut off, damaged or another kind of file. "
            "Copy the backup from the phone again, or pass an older one.",
            name=path.name,
        ) from None
    except sqlite3.DatabaseError as error:
        raise problem(
            "The database in {name} is damaged ({why}). Pass another backup.",
            name=path.name,
            why=error,
        ) from None
    except OSError as error:
        is_of_input = str(error.filename).startswith(str(path.resolve()))  # its -wal file too
        if is_of_input and not is_full(error):
            raise unreadable(error.filename, error) from None
        raise problem(
            "Cannot make a temporary copy of {name}: {why}. "
            "Free some disk space, or point TMPDIR at another folder."
            if is_full(error)
            else "Cannot make a temporary copy of {name}: {why}. Point TMPDIR at another folder.",
            name=path.name,
            why=error,
        ) from None
