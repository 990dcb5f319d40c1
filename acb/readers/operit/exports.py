"""Operit's JSON and CSV chat exports.

They become a database in memory, so that the backup's reader serves them too.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

from acb.agents.head import Head
from acb.readers.history import History
from acb.readers.json_files import read_json
from acb.readers.log_fields import Row
from acb.readers.odd_records import one_record
from acb.readers.operit import read_database
from acb.readers.table.cells import to_count, to_time
from acb.readers.table.sheets import read_csv
from acb.skills.operit import as_markup, snapshot_time
from acb.words import problem

ANSWER = {  # the database's names, and the CSV's
    "content": "content",
    "provider": "provider",
    "modelName": "model_name",
    "inputTokens": "input_tokens",
    "outputTokens": "output_tokens",
    "cachedInputTokens": "cached_input_tokens",
    "sentAt": "sent_at",
    "outputDurationMs": "output_duration_ms",
    "waitDurationMs": "wait_duration_ms",
    "completedAt": "completed_at",
}
TABLES = {
    "chats": {
        "id": "chat_id",
        "title": "title",
        "createdAt": "created_at",
        "currentWindowSize": "current_window_size",
        "parentChatId": "parent_chat_id",
        "characterCardName": "character_card_name",
        "chatKind": "chat_kind",
    },
    "messages": {
        **ANSWER,
        "chatId": "chat_id",
        "sender": "sender",
        "timestamp": "message_timestamp",
        "content": "message_content",
        "orderIndex": "message_order_index",
        "selectedVariantIndex": "selected_variant_index",
    },
    "message_variants": {
        **{column: f"variant_{name}" for column, name in ANSWER.items()},
        "chatId": "chat_id",
        "messageTimestamp": "message_timestamp",
        "variantIndex": "variant_index",
    },
}
RECORD_TYPES = {"chat": "chats", "message": "messages", "variant": "message_variants"}
NEEDED = ("sender", "variant_index")  # any other column of a CSV may be absent
IDS = ("id", "parentChatId", "chatId")
TEXT = (
    *IDS,
    "title",
    "characterCardName",
    "chatKind",
    "sender",
    "content",
    "provider",
    "modelName",
)
TIMES = ("createdAt", "timestamp", "messageTimestamp", "sentAt", "completedAt")


def _message_rows(chat: Row, item: Row) -> Iterator[tuple[str, Row]]:
    """A message and its regenerations, each with the table that it belongs in."""
    message = item.get("baseMessage", item)
    owner = {"chatId": chat["id"], "messageTimestamp": message["timestamp"]}
    rows = [("messages", message)]
    rows += [("message_variants", row) for row in item.get("variants") or []]
    for table, row in rows:
        content = row.get("content")
        if "sections" in row:
            content = as_markup(row["sections"], row.get("content", ""))
        yield table, row | owner | {"content": content}


def _json_rows(path: Path, history: History) -> Iterator[tuple[str, list[Any]]]:
    export = read_json(path)
    with one_record(history):
        if isinstance(export, dict) and export.get("exportedAt"):
            history.snapshot = datetime.fromtimestamp(export["exportedAt"] // 1000)
    for chat in export["chats"] if isinstance(export, dict) else export:
        with one_record(history):
            yield "chats", _values("chats", chat)
            for item in chat["messages"]:
                with one_record(history):
                    for table, row in _message_rows(chat, item):
                        yield table, _values(table, row)


def _csv_rows(path: Path, history: History) -> Iterator[tuple[str, list[Any]]]:
    """One bad cell is an error here: it shows that a spreadsheet has rewritten all the rows."""
    for where, cells in read_csv(path, ("record_type", "chat_id")):
        if table := RECORD_TYPES.get(cells["record_type"].lower()):
            names = TABLES[table].items()
            row = {
                key: cells[name].lower() if name in NEEDED else cells.get(name)
                for key, name in names
            }
            try:
                yield table, _values(table, row)
            except ValueError as error:
                raise problem(
                    "{name}, {where}: {detail} Pass the export as Operit wrote it.",
                    name=path.name,
                    where=where.worded(),
                    detail=error,
                ) from None
        else:
            history.skipped["unreadable_lines"] += 1


def _value(column: str, value: Any) -> Any:
    if column in TEXT:
        blank = None if column == "parentChatId" else ""
        return str(value) if value else blank
    if value in (None, "", "0", "0.0", 0):
        return 0
    return round(to_time(value)) if column in TIMES else to_count(value)


def _values(table: str, row: Row) -> list[Any]:
    return [_value(column, row.get(column)) for column in TABLES[table]]


def read(exports: Sequence[Path], history: History) -> None:
    (path,) = exports
    history.snapshot = snapshot_time(path)
    with closing(sqlite3.connect(":memory:")) as database:
        for table, names in TABLES.items():
            database.execute(f"CREATE TABLE {table} ({', '.join(names)})")
        database.execute("CREATE INDEX by_chat ON messages (chatId)")
        read_rows = _json_rows if Head(path).is_json else _csv_rows
        for table, values in read_rows(path, history):
            database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)
        read_database(database, history)
    history.details["storage"] = "export"
