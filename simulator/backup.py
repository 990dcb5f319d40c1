"""Write an Operit backup as the app stores it (schema 21)."""

import sqlite3
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

from acb.readers.operit import SIMULATED

ANSWER = """
    content TEXT NOT NULL DEFAULT '', roleName TEXT NOT NULL DEFAULT '',
    provider TEXT NOT NULL DEFAULT '', modelName TEXT NOT NULL DEFAULT '',
    inputTokens INTEGER NOT NULL DEFAULT 0, outputTokens INTEGER NOT NULL DEFAULT 0,
    cachedInputTokens INTEGER NOT NULL DEFAULT 0, sentAt INTEGER NOT NULL DEFAULT 0,
    outputDurationMs INTEGER NOT NULL DEFAULT 0, waitDurationMs INTEGER NOT NULL DEFAULT 0,
    completedAt INTEGER NOT NULL DEFAULT 0"""
SCHEMA = f"""
PRAGMA user_version = 21;
CREATE TABLE chats (
    id TEXT NOT NULL PRIMARY KEY, title TEXT NOT NULL, createdAt INTEGER NOT NULL,
    updatedAt INTEGER NOT NULL DEFAULT 0,
    inputTokens INTEGER NOT NULL DEFAULT 0, outputTokens INTEGER NOT NULL DEFAULT 0,
    currentWindowSize INTEGER NOT NULL DEFAULT 0, "group" TEXT,
    displayOrder INTEGER NOT NULL DEFAULT 0,
    workspace TEXT, workspaceEnv TEXT, parentChatId TEXT, characterCardName TEXT,
    characterGroupId TEXT,
    locked INTEGER NOT NULL DEFAULT 0, pinned INTEGER NOT NULL DEFAULT 0);
CREATE TABLE messages (
    messageId INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, chatId TEXT NOT NULL,
    sender TEXT NOT NULL,
    timestamp INTEGER NOT NULL, orderIndex INTEGER NOT NULL DEFAULT 0, {ANSWER},
    selectedVariantIndex INTEGER NOT NULL DEFAULT 0, displayMode TEXT NOT NULL DEFAULT 'NORMAL',
    isFavorite INTEGER NOT NULL DEFAULT 0);
CREATE INDEX index_messages_chatId ON messages (chatId);
CREATE TABLE message_variants (
    variantId INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, chatId TEXT NOT NULL,
    messageTimestamp INTEGER NOT NULL, variantIndex INTEGER NOT NULL, {ANSWER});
CREATE TABLE token_usage_records (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, importKey TEXT UNIQUE, occurredAtMs INTEGER,
    configId TEXT NOT NULL, provider TEXT NOT NULL, model TEXT NOT NULL,
    requestCount INTEGER NOT NULL DEFAULT 1,
    uncachedInputTokens INTEGER, cachedInputTokens INTEGER, cacheWriteTokens INTEGER,
    totalInputTokens INTEGER, outputTokens INTEGER);
CREATE TABLE token_stats_models (
    configId TEXT NOT NULL, provider TEXT NOT NULL, model TEXT NOT NULL, billingMode TEXT,
    currency TEXT,
    inputPricePerMillion REAL, cachedInputPricePerMillion REAL, cacheWritePricePerMillion REAL,
    outputPricePerMillion REAL, pricePerRequest REAL, PRIMARY KEY (configId, provider, model));
"""


class Backup:
    def __init__(self) -> None:
        self.database = sqlite3.connect(":memory:")
        self.database.executescript(SCHEMA)

    def add(self, table: str, **row: Any) -> None:
        self.database.execute(
            f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})",
            list(row.values()),
        )

    def add_request(
        self,
        time: int,
        prompt: int,
        cached: int | None,
        output: int,
        model: str,
        provider: str = "DEEPSEEK",
    ) -> None:
        counts = {
            "totalInputTokens": prompt,
            "cachedInputTokens": cached,
            "outputTokens": output,
            "cacheWriteTokens": 0,
        }
        uncached = None if cached is None else prompt - cached
        self.add(
            "token_usage_records",
            occurredAtMs=time,
            configId="default",
            provider=provider,
            model=model,
            uncachedInputTokens=uncached,
            **counts,
        )

    def write(self, path: Path) -> Path:
        self.database.commit()
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(path, "w") as archive:
            with closing(sqlite3.connect(Path(folder, "app_database"))) as file:
                self.database.backup(file)
            member = zipfile.ZipInfo("app_database", (2026, 12, 1, 3, 0, 0))
            archive.writestr(
                member, Path(folder, "app_database").read_bytes(), zipfile.ZIP_DEFLATED
            )
            archive.comment = SIMULATED
        return path
