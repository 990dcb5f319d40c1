import json
import sqlite3
import zipfile
from contextlib import closing
from datetime import datetime

import pytest

import acb
from acb_gauge.backup import find_backup, open_database, snapshot_time


def backup(path, written=(2026, 12, 1, 3, 0, 0)):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo("app_database", written), b"")
    return path


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("room_db_backup_2026-12-01.zip", "room_db_backup_2026-12-01 (1).zip"),
        ("room_db_backup_2026-12-01 (9).zip", "room_db_backup_2026-12-01(10).zip"),
        ("room_db_backup_2026-12-01 (1).zip", "room_db_backup_2026-12-02.zip"),
        ("room_db_backup_2026-12-01.zip", "room_db_manual_backup_2026-12-01_08-30-00 (1).zip"),
    ],
)
def test_a_browsers_number_does_not_hide_the_newest(tmp_path, older, newer):
    backup(tmp_path / newer), backup(tmp_path / older)
    assert find_backup(tmp_path).name == newer


def test_the_time_inside_outranks_a_browsers_number(tmp_path):
    backup(tmp_path / "room_db_backup_2026-12-01 (1).zip")
    backup(tmp_path / "room_db_backup_2026-12-01.zip", (2026, 12, 1, 9, 0, 0))
    assert snapshot_time(find_backup(tmp_path)) == datetime(2026, 12, 1, 9)


def test_one_changed_byte_is_noticed(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive, zipfile.ZipFile(acb.SAMPLE) as sample:
        archive.writestr("app_database", sample.read("app_database"))
    (tmp_path / "a.zip").write_bytes(
        (tmp_path / "a.zip").read_bytes().replace(b"deepseek", b"deepsEek", 1)
    )
    with pytest.raises(acb.InputError, match="not a whole zip"), open_database(tmp_path / "a.zip"):
        pass


@pytest.mark.slow
def test_half_an_emoji_is_no_damage(gauge, tmp_path):
    with zipfile.ZipFile(acb.SAMPLE) as sample:
        path = sample.extract("app_database", tmp_path)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE chats SET title = CAST(x'6869eda0bd' AS TEXT)")
    assert json.loads(gauge(path, "--json").stdout)["conversations"][0]["title"].startswith(
        "hi\ufffd"
    )
    assert acb.load(path).conversations.title.str.startswith("hi\ufffd").all()
