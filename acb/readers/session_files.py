"""Choosing among the files and tables in which an agent stores its sessions."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from acb.readers.history import History
from acb.readers.json_files import read_json
from acb.readers.log_fields import Row
from acb.readers.sessions import Paid
from acb.skills import InputError
from acb.skills.operit import columns


def read_in_order(
    files: Sequence[Path],
    history: History,
    order: Callable[[Path], Any],
    read: Callable[[Path, History, Paid], None],
) -> None:
    """`order` puts a session before its forks. Of copies of one log, the fullest comes first."""
    paid = Paid()
    for path in sorted(files, key=lambda path: (order(path), -path.stat().st_size)):
        with history.reading(path):
            read(path, history, paid)


def side_file(path: Path) -> Row:
    """A JSON file that only adds names to a log, and so may be absent."""
    with suppress(InputError, TypeError, ValueError):
        return dict(read_json(path))
    return {}


def latest_copies(
    files: Sequence[Path], history: History, describe: Callable[[Path], tuple[str, Any, Row]]
) -> list[tuple[Path, Row]]:
    """One file for each session, and what was read of it.

    `describe` gives a file's session id, how far the file goes, and what it read of the file.
    """
    copies = defaultdict(list)
    for path in files:
        with history.reading(path):
            name, extent, content = describe(path)
            copies[str(name)].append((extent, path, content))
    latest = []
    for own in copies.values():
        _, path, content = max(own, key=lambda copy: copy[0])
        latest.append((path, content))
    history.superseded |= set(files) - {path for path, _ in latest}
    return latest


def note_unread_sessions(database: sqlite3.Connection, column: str, history: History) -> None:
    """Count the sessions that any table of messages names in this column, and that were not read.

    The tables go by their names, so that one which a later version adds is noticed too.
    """
    query = (
        "SELECT name FROM sqlite_master "
        "WHERE (name LIKE '%message%' OR name LIKE '%transcript%') AND rootpage"
    )
    named: set[str] = set()
    for (table,) in database.execute(query).fetchall():
        if table.isidentifier() and column in columns(database, table):
            rows = database.execute(f"SELECT DISTINCT {table}.{column} FROM {table}")
            named.update(name for (name,) in rows if name)
    history.skipped["unread_sessions"] += len(named - history.conversations.keys())
