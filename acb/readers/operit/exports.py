"""Operit's JSON and CSV chat exports. They become a database in memory, so that one reader serves all."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

from acb.readers.files import read_json
from acb.readers.head import Head
from acb.readers.history import History
from acb.readers.operit import read_database
from acb.readers.table.cells import to_count, to_time
from acb.readers.table.sheets import Place, Row, read_csv
from acb.words import problem
from acb_gauge.backup import snapshot_time
from acb_gauge.sections import as_markup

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
TEXT = ("id", "title", "parentChatId", "chatId", "sender", "content", "provider", "modelName")
TIMES = ("createdAt", "timestamp", "messageTimestamp", "sentAt", "completedAt")


def _json_rows(path: Path, history: History) -> Iterator[tuple[str, Place, Row]]:
    export = read_json(path)
    if isinstance(export, dict) and export.get("exportedAt"):
        history.snapshot = datetime.fromtimestamp(export["exportedAt"] // 1000)
    for number, chat in enumerate(export["chats"] if isinstance(export, dict) else export, 1):
        yield "chats", Place("chat", number), chat
        for item in chat["messages"]:
            message = item.get("baseMessage", item)
            owner = {"chatId": chat["id"], "messageTimestamp": message["timestamp"]}
            for table, row in [("messages", message), *(("message_variants", row) for row in item.get("variants", []))]:
                content = (
                    as_markup(row["sections"], row.get("content", "")) if "sections" in row else row.get("content")
                )
                yield table, Place("chat", number), row | owner | {"content": content}


def _csv_rows(path: Path, history: History) -> Iterator[tuple[str, Place, Row]]:
    for where, cells in read_csv(path, ("record_type", "chat_id")):
        if table := RECORD_TYPES.get(cells["record_type"].lower()):
            names = TABLES[table].items()
            yield table, where, {key: cells[name].lower() if name in NEEDED else cells.get(name) for key, name in names}
        else:
            history.skipped["unreadable_lines"] += 1


def _value(column: str, value: Any) -> Any:
    if column in TEXT:
        return value or (None if column == "parentChatId" else "")
    return 0 if value in (None, "", "0", "0.0", 0) else round(to_time(value)) if column in TIMES else to_count(value)


def read(exports: Sequence[Path], history: History) -> None:
    (path,) = exports
    history.snapshot = snapshot_time(path)
    with closing(sqlite3.connect(":memory:")) as database:
        for table, names in TABLES.items():
            database.execute(f"CREATE TABLE {table} ({', '.join(names)})")
        database.execute("CREATE INDEX by_chat ON messages (chatId)")
        for table, where, row in (_json_rows if Head(path).is_json else _csv_rows)(path, history):
            try:
                values = [_value(column, row.get(column)) for column in TABLES[table]]
            except ValueError as error:
                raise problem("export_cell", name=path.name, where=where.worded(), detail=error) from None
            database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)
        read_database(database, history)
    history.details["storage"] = "export"
