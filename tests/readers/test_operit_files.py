"""The same chat in each kind of file that Operit writes."""

import csv
import json
import os
import sqlite3
import tempfile
import zipfile
from contextlib import closing
from datetime import datetime

import pandas as pd
import pytest

import acb
from tests.helpers import WINDOWS, Phone, T, write_json

CONTENT = '<think>hm</think>好\n"x",<tool name="read_file"><param name="path">/a</param></tool>'


@pytest.fixture
def phone():
    return (
        Phone()
        .chat("a", title="标题")
        .turn("a", 10, (1000, 0), content=CONTENT)
        .turn("a", 20, (1500, 960))
    )


def totals(path):
    account = acb.load(path)
    return (
        account.requests.prompt_tokens.sum(),
        account.requests.cached_tokens.sum(),
        account.messages.think_chars.sum(),
    )


TOTALS = 2500, 960, 17


def database_bytes(phone, folder):
    with zipfile.ZipFile(phone.write(folder / "made.tmp")) as archive:
        return archive.read("app_database")


def pack(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


ODD_NAME = "我的 备份 #1 ?x=%20.ZIP".replace("?", "" if WINDOWS else "?")  # Windows allows no ?


@pytest.mark.slow
@pytest.mark.parametrize("name", ["renamed.zip", "no extension", ODD_NAME])
def test_any_name(phone, tmp_path, name):
    assert totals(phone.write(tmp_path / name)) == TOTALS


def test_a_raw_snapshot_gives_its_database_and_its_time(phone, tmp_path):
    members = {
        "payload/files/app_database": "a decoy",
        "payload/databases/app_database": database_bytes(phone, tmp_path),
    }
    path = pack(
        tmp_path / "snapshot.zip",
        members | {"manifest.json": json.dumps({"createdAt": T + 90_000})},
    )
    assert (totals(path), acb.load(path).snapshot) == (TOTALS, datetime(2026, 12, 1, 0, 1, 30))


def test_zipped_again_inside_a_folder(phone, tmp_path):
    inner = phone.write(tmp_path / "inner.tmp").read_bytes()
    assert (
        totals(pack(tmp_path / "a.zip", {"backup/room_db_backup_2026-12-01.zip": inner})) == TOTALS
    )
    assert (
        totals(pack(tmp_path / "b.zip", {"backup/app_database": database_bytes(phone, tmp_path)}))
        == TOTALS
    )


@pytest.mark.parametrize("at", [0, 200], ids=["a block of no known kind", "within a block"])
def test_damage_within_the_packed_database_is_named(phone, tmp_path, at):
    stored = bytearray(phone.write(tmp_path / "backup.zip").read_bytes())
    stored[stored.index(b"app_database") + len(b"app_database") + at] = 0xFF
    (tmp_path / "backup.zip").write_bytes(stored)
    with pytest.raises(acb.InputError, match="not a whole zip"):
        acb.load(tmp_path / "backup.zip")


def test_a_zip_that_lost_its_start_is_called_damaged(phone, tmp_path):
    path = phone.write(tmp_path / "backup.zip")
    path.write_bytes(path.read_bytes()[100:])
    with pytest.raises(acb.InputError, match="not a whole zip"):
        acb.load(path)


def test_a_snapshot_that_lost_the_start_of_its_manifest_is_read(phone, tmp_path):
    members = {
        "manifest.json": "{}",
        "payload/databases/app_database": database_bytes(phone, tmp_path),
    }
    path = pack(tmp_path / "snapshot.zip", members)
    path.write_bytes(path.read_bytes()[10:])
    assert totals(path) == TOTALS


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)
def test_any_way_of_packing_gives_the_same_database(phone, tmp_path, method):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", method) as archive:
        archive.writestr("app_database", database_bytes(phone, tmp_path))
    assert totals(tmp_path / "a.zip") == TOTALS


def test_a_zip_that_understates_its_size_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("app_database", bytes(10_000_000))
        archive.getinfo("app_database").file_size = 5000
    with pytest.raises(acb.InputError, match="not a whole zip"):
        acb.load(tmp_path / "a.zip")


def test_a_bare_database_with_its_log_is_read_and_left_alone(phone, tmp_path, monkeypatch):
    folder, scratch = tmp_path / ODD_NAME.removesuffix(".ZIP"), tmp_path / "scratch"
    folder.mkdir(), scratch.mkdir()
    (folder / "app_database").write_bytes(database_bytes(phone, tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with closing(sqlite3.connect(folder / "app_database")) as running:
        running.executescript(
            "PRAGMA journal_mode = WAL; UPDATE chats SET title = 'only in the log'"
        )
        before = {file.name: file.read_bytes() for file in folder.iterdir()}
        assert acb.load(folder).conversations.title[0] == "only in the log"
        assert {file.name: file.read_bytes() for file in folder.iterdir()} == before
    assert list(scratch.iterdir()) == []


def test_the_newest_backup_wins_whatever_the_file_times(phone, tmp_path):
    folder = tmp_path / "Operit" / "backup" / "room_db"
    folder.mkdir(parents=True)
    os.utime(phone.write(folder / "room_db_manual_backup_2026-12-02_08-00-00.zip"), (1e9, 1e9))
    phone.turn("a", 30, (7, 0)).write(folder / "room_db_backup_2026-12-01.zip")
    (folder / "room_db_backup_2026-12-03.zip.tmp").write_bytes(b"PK")
    assert totals(tmp_path / "Operit") == TOTALS
    assert acb.load(tmp_path / "Operit").snapshot == datetime(2026, 12, 2, 8)


def test_schema_13(phone, tmp_path):
    drop = "; ".join(
        f"ALTER TABLE messages DROP COLUMN {name}"
        for name in ("completedAt", "selectedVariantIndex")
    )
    phone.database.executescript(
        f"{drop}; DROP TABLE message_variants; DROP TABLE token_usage_records; DROP TABLE "
        "token_stats_models"
    )
    assert totals(phone.write(tmp_path / "a.zip")) == TOTALS


@pytest.mark.slow
@pytest.mark.parametrize(
    "stored",
    [
        '[{"type": "thinking", "content": "hm"}, {"type": "tool_call", "name": "x", "params": {}, '
        '"raw": ""}]',
        'operit-sections:1:{"sections": '
        '[{"type": "com.example.Section.Thinking", "content": "hm"}]}',
        "",
        "[unreadable",
    ],
)
def test_sections_storage(phone, tmp_path, stored):
    phone.database.executescript(
        "ALTER TABLE messages RENAME content TO searchText; ALTER TABLE messages ADD sections "
        "DEFAULT ''"
    )
    phone.database.execute(
        "UPDATE messages SET sections = ? WHERE searchText = ?", (stored, CONTENT)
    )
    assert totals(phone.write(tmp_path / "a.zip")) == TOTALS


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            "ALTER TABLE messages DROP COLUMN cachedInputTokens",
            "older than schema 13: messages lacks cachedInputTokens",
        ),
        ("CREATE TABLE token_stat_events (id)", "Operit Ry"),
        ("CREATE TABLE usage_request_records (id)", "Operit2"),
        ("DROP TABLE chats", "no Operit chats"),
        ("DELETE FROM messages; DELETE FROM token_usage_records", "no token usage"),
    ],
)
def test_other_databases_say_what_is_missing(phone, tmp_path, change, message):
    phone.database.executescript(change)
    with pytest.raises(acb.InputError, match=message):
        phone.load(tmp_path)


def stored_messages(phone):
    phone.database.row_factory = sqlite3.Row
    return [dict(row) for row in phone.database.execute("SELECT * FROM messages")]


def test_json_exports(phone, tmp_path):
    chat, rows = (
        {"id": "a", "title": "标题", "createdAt": "2026-12-01T00:00:00"},
        stored_messages(phone),
    )
    variant = rows[-1] | {
        "variantIndex": 1,
        "sentAt": T + 50_000,
        "inputTokens": 1501,
        "cachedInputTokens": 1472,
    }
    items = [{"baseMessage": row, "variants": [variant] if row is rows[-1] else []} for row in rows]
    archive = {
        "archiveType": "operit_chat_archive",
        "exportedAt": T,
        "chats": [chat | {"messages": items}],
    }
    assert totals(write_json(tmp_path / "a.json", archive)) == (4001, 2432, 17)
    assert totals(write_json(tmp_path / "legacy.json", [chat | {"messages": rows}])) == TOTALS


@pytest.mark.slow
@pytest.mark.parametrize(("separator", "encoding"), [(",", "utf-8"), (";", "utf-8-sig")])
def test_csv_export(phone, tmp_path, separator, encoding):
    names = {
        "message_timestamp": "timestamp",
        "sender": "sender",
        "message_content": "content",
        "provider": "provider",
    }
    names |= {
        "model_name": "modelName",
        "input_tokens": "inputTokens",
        "cached_input_tokens": "cachedInputTokens",
        "sent_at": "sentAt",
    }
    with (tmp_path / "chat_backup.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(
            file,
            ["format_version", "record_type", "chat_id", "title", "created_at", *names],
            delimiter=separator,
        )
        writer.writeheader()
        writer.writerow(
            {
                "record_type": "chat",
                "chat_id": "a",
                "title": "长" * 200_000,
                "created_at": "2026-12-01T00:00",
            }
        )
        for row in stored_messages(phone):
            writer.writerow(
                {"record_type": " Message ", "chat_id": "a "}
                | {name: row[column] for name, column in names.items()}
            )
    assert totals(tmp_path / "chat_backup.csv") == TOTALS
    # Through pandas, each number in a column with blanks gains a ".0".
    pd.read_csv(tmp_path / "chat_backup.csv", sep=separator).assign(completed_at=0.0).to_csv(
        tmp_path / "again.csv"
    )
    assert totals(tmp_path / "again.csv") == TOTALS


@pytest.mark.slow
def test_text_is_loaded_only_on_request(phone, tmp_path):
    assert "text" not in phone.load(tmp_path).messages
    assert phone.load(tmp_path, text=True).messages.text[1] == CONTENT
