"""Operit2's backups. Its chats and messages are laid out as Operit's, and its requests are not.

Its `token_usage_records` repeats the requests, and so is never read.
"""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from acb.readers.history import History
from acb.readers.operit import add_turns, read_turns
from acb.readers.operit.ledger import Ledger
from acb.readers.operit2.linking import link, place_summaries
from acb.readers.operit2.usage_records import read_records
from acb.skills.operit import DAILY_NAME, columns, open_database, snapshot_time
from acb.words import problem


def _read_database(database: sqlite3.Connection, history: History) -> None:
    if not columns(database, "usage_request_records"):
        raise problem(
            "This database has no table usage_request_records, in which Operit2 keeps its "
            "requests. Update the app, chat for a while, then pass a new backup."
        )
    stored = read_turns(database, history)
    records = read_records(database, history)
    link(records, stored, history)
    place_summaries(records, stored, history)
    add_turns(database, history, stored, Ledger([record.request for record in records]))


def read(backups: Sequence[Path], history: History) -> None:
    """Each backup is a full copy, so only the newest that opens is read of each identity's."""
    times = {}
    for path in backups:
        with history.reading(path):
            times[path] = snapshot_time(path)
    identities = set()
    for path in sorted(times, key=times.__getitem__, reverse=True):
        daily = DAILY_NAME.match(path.name)
        identity = daily["identity"] if daily else path
        if identity in identities:
            history.superseded.add(path)
            continue
        part = history.blank()
        with history.reading(path), open_database(path) as database:
            _read_database(database, part)
        if path in history.faults or not part.requests:
            history.skipped += part.skipped
            continue
        identities.add(identity)
        if not history.conversations.keys().isdisjoint(part.conversations):
            history.superseded.add(path)  # a copy under another name
            continue
        for chat in part.conversations.values():
            chat.facts["log"] = path
        history.extend(part)
        history.app_prices |= part.app_prices
        history.snapshot = history.snapshot or times[path]
