"""Find the newest Operit backup and open a private copy of its database."""

from __future__ import annotations

import copy
import json
import re
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from operator import methodcaller
from pathlib import Path, PurePosixPath
from typing import IO

from acb_gauge.errors import InputError, is_full, reason, unreadable
from acb_gauge.live import changed_at, copy_database

DATABASE = "app_database"
SQLITE_MAGIC = b"SQLite format 3\0"
MAX_BYTES = 8 << 30
MAX_EXPANSION = 200  # real databases expand 3 to 10 times
CHUNK = 1 << 20  # large, since inflating waits for any busy thread between chunks
CHUNKS_AHEAD = 4  # so that inflating need not wait whenever the writing thread does
BACKUP_NAME = re.compile(r"room_db_(manual_)?backup|operit_raw_snapshot", re.I)
STAMP = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?:_(\d\d)-(\d\d)-(\d\d))?")
COPY_NUMBER = re.compile(
    r" ?\((\d{1,6})\)(?=(\.\w+)?$)"
)  # a browser adds " (1)" to a name that is taken
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)
Unpack = Callable[[zipfile.ZipFile, zipfile.ZipInfo], Iterator[bytes]]


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == SQLITE_MAGIC


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if (
        member.header_offset < 0
    ):  # the zip has lost bytes, which zipfile would report as a fault of the disk
        raise zipfile.BadZipFile
    return archive.open(member)


def _database_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo | None:
    """The app's own database. A snapshot's other folders may hold files of the same name."""
    found = [
        m
        for m in archive.infolist()
        if PurePosixPath(m.filename.replace("\\", "/")).name == DATABASE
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
    """The time in a backup's name. A daily name has no hour, so `written` supplies it if the days
    agree."""
    with suppress(ValueError):
        if stamp := STAMP.search(name):
            named = datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*stamp.groups("00")))
            return written if not stamp[4] and written.date() == named.date() else named
    return written


def snapshot_time(path: Path) -> datetime:
    """When the backup was made, by the phone's clock. Copying changes file times, so they come
    last."""
    if is_database(path):
        return _named_time(path.name, changed_at(path))
    written = datetime.fromtimestamp(int(path.stat().st_mtime))
    with suppress(*ZIP_ERRORS), zipfile.ZipFile(path) as archive:
        if member := _database_member(archive):
            written = max(map(_member_time, _with_log(archive, member).values()))
            if not STAMP.search(path.name):
                faults = KeyError, TypeError, ValueError, OverflowError
                with (
                    suppress(*faults),
                    open_member(archive, archive.getinfo("manifest.json")) as file,
                ):
                    return datetime.fromtimestamp(
                        json.loads(file.read(1 << 16))["createdAt"] // 1000
                    )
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
    """Each backup is a full copy, so the newest replaces the others. Of two with one time, the
    later download."""
    return max(
        backups,
        key=lambda path: (snapshot_time(path), _copy_number(path.name), path.name),
        default=None,
    )


def find_backup(place: Path) -> Path:
    if place.is_file():
        return place
    if not place.is_dir():
        raise InputError(
            f"{place} does not exist. Pass a backup zip, or the folder that holds the backups.",
            f"{place} 不存在。请指定备份 zip，或存放备份的文件夹。",
        )
    # Operit's folder also holds whole workspaces, so look only where backups go.
    files = (
        file
        for pattern in ("*", "*/*", "backup/*/*")
        for file in place.glob(pattern)
        if file.is_file()
    )
    if found := newest(filter(is_backup, files)):
        return found
    raise InputError(
        f"No Operit backup in {place}. "
        "Make one under Settings > Data Backup and Recovery > Backup now, then try again.",
        f"{place} 里没有 Operit 备份。请在 设置 > 数据备份与恢复 > 立即备份 做一份，然后再试。",
    )


def chunks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    with open_member(archive, member) as source:
        while chunk := source.read(CHUNK):
            yield chunk


def _extract(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path, unpack: Unpack
) -> None:
    """The target's name is ours, so a member's name cannot steer it."""
    if member.flag_bits & 1:
        raise InputError(
            "The zip has a password. Pass the backup as Operit wrote it.",
            "这个 zip 有密码。请使用 Operit 原样生成的备份。",
        )
    if member.file_size > min(MAX_BYTES, max(64 << 20, MAX_EXPANSION * member.compress_size)):
        raise InputError(
            f"The zip would expand to {member.file_size >> 20:,} MB, past the limit of "
            f"{MAX_BYTES >> 30} GB "
            f"or {MAX_EXPANSION} times its size. Pass the backup as Operit wrote it.",
            f"这个 zip 解压后有 {member.file_size >> 20:,} MB，超过了上限（{MAX_BYTES >> 30} GB，"
            f"或自身大小的 {MAX_EXPANSION} 倍）。请使用 Operit 原样生成的备份。",
        )
    unchecked = copy.copy(member)
    del unchecked.CRC  # or zipfile would add up the checksum on the core that inflates
    checksum = 0

    def keep(chunk: bytes) -> None:
        nonlocal checksum
        file.write(chunk)
        checksum = zlib.crc32(chunk, checksum)

    # Chunks are written and checked, in order, while the next ones inflate.
    with target.open("wb") as file, ThreadPoolExecutor(1) as writer:
        waiting: deque[Future[None]] = deque()
        for chunk in unpack(archive, unchecked):
            waiting.append(writer.submit(keep, chunk))
            if len(waiting) > CHUNKS_AHEAD:
                waiting.popleft().result()
    for write in waiting:
        write.result()  # raises if the disk is full
    if checksum != member.CRC:
        raise zipfile.BadZipFile


def _unzip(path: Path, target: Path, unpack: Unpack, nested: bool = False) -> None:
    with zipfile.ZipFile(path) as archive:
        if member := _database_member(archive):
            for ending, part in _with_log(archive, member).items():
                _extract(archive, part, Path(f"{target}{ending}"), unpack)
        elif not nested and (member := _inner_backup(archive)):
            _extract(archive, member, target.with_name("inner.zip"), unpack)
            _unzip(target.with_name("inner.zip"), target, unpack, nested=True)
        elif any(name.endswith("operit2.sqlite") for name in archive.namelist()):
            raise InputError(
                "This is an Operit2 snapshot. It lacks Operit's app_database and is not supported.",
                "这是 Operit2 的快照，其中没有 Operit 的 app_database，暂不支持。",
            )
        else:
            raise InputError(
                f"The zip holds no {DATABASE}, so it is not an Operit database backup. Pass a "
                "room_db_backup zip; unzip another agent's logs first. A Markdown export has no "
                "token counts.",
                f"这个 zip 里没有 {DATABASE}，不是 Operit 的数据库备份。请使用 room_db_backup "
                "开头的 zip；"
                "其他智能体的日志请先解压。Markdown 导出里没有 token 数。",
            )


@contextmanager
def open_database(path: Path, unpack: Unpack = chunks) -> Iterator[sqlite3.Connection]:
    """A connection to a temporary copy of a bare or zipped database, write-ahead log included.

    `unpack` can be a faster way to get a member's bytes.
    """
    try:
        size, bare = path.stat().st_size, is_database(path)
    except OSError as error:
        raise unreadable(path, error) from None
    if not size:
        raise InputError(
            f"{path.name} is empty. Copy the backup from the phone again.",
            f"{path.name} 是空文件。请从手机重新复制备份。",
        )
    if bare and size > MAX_BYTES:
        raise InputError(
            f"{path.name} is larger than the limit of {MAX_BYTES >> 30} GB.",
            f"{path.name} 超过了 {MAX_BYTES >> 30} GB 的上限。",
        )
    try:
        with tempfile.TemporaryDirectory(prefix="acb-") as folder:
            private = Path(folder, DATABASE)
            if bare:
                copy_database(path, private)
            else:
                _unzip(path, private, unpack)
            with closing(
                sqlite3.connect(private)
            ) as database:  # closed before deletion, as Windows needs
                database.text_factory = methodcaller(
                    "decode", "utf-8", "replace"
                )  # for half an emoji
                database.execute("SELECT count(*) FROM sqlite_master").fetchone()
                # Where open files can be unlinked, even a hard kill now leaves no copy behind.
                shutil.rmtree(folder, ignore_errors=True)
                yield database
    except ZIP_ERRORS:
        raise InputError(
            f"{path.name} is not a whole zip: it is cut off, damaged or another kind of file. "
            "Copy the backup from the phone again, or pass an older one.",
            f"{path.name} 不是完整的 zip：它被截断、已损坏，或是别的文件。请从手机重新复制备份，"
            "或换一份更早的。",
        ) from None
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"The database in {path.name} is damaged ({error}). Pass another backup.",
            f"{path.name} 里的数据库已损坏（{error}）。请换一份备份。",
        ) from None
    except OSError as error:
        if not is_full(error) and str(error.filename).startswith(
            str(path.resolve())
        ):  # such as its write-ahead log
            raise unreadable(error.filename, error) from None
        english, chinese = reason(error)
        advice = (
            ("Free some disk space, or point", "请清理存储空间，或")
            if is_full(error)
            else ("Point", "请")
        )
        raise InputError(
            f"Cannot make a temporary copy of {path.name}: {english}. {advice[0]} TMPDIR at "
            "another folder.",
            f"无法为 {path.name} 建立临时副本：{chinese}。{advice[1]}把 TMPDIR 指向别的文件夹。",
        ) from None
