"""Read Operit's tables by column name: version numbers differ between its branches."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from acb_gauge.errors import problem
from acb_gauge.sections import as_markup

TOKEN_COLUMNS = (
    "inputTokens",
    "outputTokens",
    "cachedInputTokens",
    "sentAt",
    "outputDurationMs",
    "waitDurationMs",
)

# Operit2 keeps a message's text in rows of their own. This gives them in the form of `sections`.
PARTS = """(
    SELECT json_group_array(json_object(
        'type', kind, 'content', content, 'name', toolName, 'params', json(attributes),
        'status', json_extract(attributes, '$.status'),
        'raw', CASE kind WHEN 'status' THEN
            printf('<status type="%s">%s</status>', json_extract(attributes, '$.type'), content) END
    ))
    FROM (
        SELECT *, CASE WHEN json_valid(attributesJson) THEN attributesJson END AS attributes
        FROM message_parts
        WHERE chatId = {table}.chatId AND messageTimestamp = {table}.{time}
            AND variantIndex = {variant}
        ORDER BY sequence
    )
)"""


class Chat(NamedTuple):
    id: str
    title: str
    created_at: int
    window_tokens: int
    parent: str | None
    card: str | None = None  # the name of its character card
    kind: str | None = None  # in Kong

    @property
    def is_subagent(self) -> bool:
        return self.kind == "SUBAGENT"


class Message(NamedTuple):
    """A row of `messages` or, with `variant` above 0, a regenerated answer.

    Times are in milliseconds since 1970.
    """

    id: int
    chat: str
    sender: str
    timestamp: int
    order: int
    variant: int
    selected_variant: int
    provider: str
    model: str
    prompt: int
    cached: int
    output: int
    sent_at: int
    ended_at: int


def columns(database: sqlite3.Connection, table: str) -> set[str]:
    """Empty if there is no such table."""
    query = (
        "SELECT c.name FROM sqlite_master t, pragma_table_info(t.name) c "
        "WHERE t.type = 'table' AND t.name = ?"
    )
    return {name for (name,) in database.execute(query, (table,))}


def check_schema(database: sqlite3.Connection) -> None:
    if columns(database, "usage_request_records") or columns(database, "message_parts"):
        raise problem(
            "This is an Operit2 database, whose chats the gauge does not score. For its hit rate "
            "and cost, pass the backup, under the name that the app gave it, to cache_check --zip "
            "or acb check."
        )
    if columns(database, "token_stat_events"):
        raise problem(
            "This database is from Operit Ry or a development build, which is not supported: "
            "it has token_stat_events in place of token_usage_records. "
            "Pass a JSON chat export instead."
        )
    found = columns(database, "messages")
    if not {"chatId", "sender"} <= found or "currentWindowSize" not in columns(database, "chats"):
        raise problem(
            "This database has no Operit chats and messages tables. Pass a room_db_backup zip."
        )
    if missing := [name for name in TOKEN_COLUMNS if name not in found]:
        raise problem(
            "This backup is older than schema 13: messages lacks {columns}. Update Operit, chat "
            "for a while, then make a new backup under Menu > Settings > Data Backup and Recovery "
            "> Database (Auto + Manual Backup) > Backup now.",
            columns=", ".join(missing),
        )


def read_chats(database: sqlite3.Connection) -> list[Chat]:
    """Oldest first, so a parent comes before its branches."""
    found = columns(database, "chats")
    others = ("currentWindowSize", "parentChatId", "characterCardName", "chatKind")
    chosen = ", ".join(name if name in found else "NULL" for name in others)
    query = f"SELECT id, title, createdAt, {chosen} FROM chats ORDER BY createdAt, rowid"
    return [Chat(*row) for row in database.execute(query)]


def read_messages(
    database: sqlite3.Connection,
    *,
    variants: bool = False,
    text: bool = True,
    chat: str | None = None,
) -> Iterator[tuple[Message, str]]:
    """Stream each row with its marked-up text, in storage order."""
    table = "message_variants" if variants else "messages"
    if not (found := columns(database, table)):
        return
    selected = "selectedVariantIndex" if "selectedVariantIndex" in found else "0"
    keys = (
        "'ai', messageTimestamp, 0, variantIndex, 0"
        if variants
        else f"sender, timestamp, orderIndex, 0, {selected}"
    )
    ended = "sentAt + waitDurationMs + outputDurationMs"
    if "completedAt" in found:
        ended = f"coalesce(nullif(completedAt, 0), {ended})"
    if not text:
        content = "NULL, NULL"
    elif "sections" in found:
        content = "sections, searchText"
    elif "content" not in found and columns(database, "message_parts"):
        time, variant = (
            ("messageTimestamp", f"{table}.variantIndex") if variants else ("timestamp", 0)
        )
        content = PARTS.format(table=table, time=time, variant=variant) + ", NULL"
    else:
        content = "NULL, content"
    query = (
        f"SELECT rowid, chatId, {keys}, provider, modelName, "
        f"inputTokens, cachedInputTokens, outputTokens, sentAt, {ended}, {content} FROM {table}"
    )
    if chat is None:
        rows = database.execute(query)
    else:
        rows = database.execute(query + " WHERE chatId = ?", (chat,))
    for row in rows:
        sections, markup = row[-2:]
        yield Message._make(row[:-2]), as_markup(sections, markup) if sections else markup or ""


def read_history(database: sqlite3.Connection, chat: str) -> list[tuple[Message, str]]:
    """One chat as the model sees it: in order, with the chosen variant of each answer."""
    variants = {
        (m.timestamp, m.variant): text
        for m, text in read_messages(database, variants=True, chat=chat)
    }
    rows = sorted(read_messages(database, chat=chat), key=lambda row: (row[0].timestamp, row[0].id))
    return [(m, variants.get((m.timestamp, m.selected_variant), text)) for m, text in rows]
