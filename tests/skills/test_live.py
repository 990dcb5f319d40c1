"""Reading the app's database while it runs."""

import json
import os
import sqlite3
import subprocess
import sys
import time
import zipfile
from contextlib import closing, contextmanager
from datetime import datetime, timedelta

import pytest

import acb
from acb_gauge import cli, live, phone
from acb_gauge.backup import open_database, snapshot_time
from tests.helpers import START, WINDOWS, Phone

# Each transaction moves a coin between two far-apart pages and logs it. It gives up if it ever has
# to wait.
WRITER = """
import random, sqlite3, sys
app = sqlite3.connect(sys.argv[1], timeout=0, isolation_level=None)
app.executescript(f"PRAGMA journal_mode = {sys.argv[2]}; PRAGMA wal_autocheckpoint = {sys.argv[3]}")
app.execute("PRAGMA synchronous = OFF")
print(flush=True)
while True:
    app.execute("BEGIN IMMEDIATE")
    for change in 1, -1:
        purse = random.randint(1, 2000)
        app.execute("UPDATE purses SET coins = coins + ? WHERE rowid = ?", (change, purse))
    app.execute("UPDATE moves SET count = count + 1")
    app.execute("COMMIT")
"""

needs_tzset = pytest.mark.skipif(not hasattr(time, "tzset"), reason="Windows keeps its own zone")


@pytest.fixture
def database(tmp_path):
    path = tmp_path / ("app #1" if WINDOWS else "app #1?") / "app_database"
    path.parent.mkdir()
    made = Phone().chat("a").turn("a", 10, (1000, 0)).turn("a", 20, (1500, 960)).database
    made.executescript(
        "CREATE TABLE purses (coins, filler); CREATE TABLE moves (count); INSERT INTO moves "
        "VALUES (0)"
    )
    made.executemany("INSERT INTO purses VALUES (0, ?)", [("x" * 3000,)] * 2000)
    made.commit()
    with closing(sqlite3.connect(path)) as file:
        made.backup(file)
    return path


@contextmanager
def writing(database, journal, checkpoint_pages):
    line = [sys.executable, "-c", WRITER, database, journal, str(checkpoint_pages)]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as app:
        try:
            app.stdout.readline()
            yield
            assert app.poll() is None, "the app was held up"
        finally:
            app.kill()


def moves_in_a_whole_snapshot(database):
    with open_database(database) as copy:
        assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert copy.execute("SELECT sum(coins) FROM purses").fetchone() == (0,)
        return copy.execute("SELECT count FROM moves").fetchone()[0]


@pytest.mark.parametrize("checkpoint_pages", [10, 5000])
@pytest.mark.slow
def test_each_snapshot_is_whole_and_newer_beside_an_app_that_keeps_writing(
    database, checkpoint_pages
):
    with writing(database, "WAL", checkpoint_pages):
        moves = [moves_in_a_whole_snapshot(database) for _ in range(8)]
        assert acb.check(acb.load(database)).hit_rate == 960 / 2500
    assert moves == sorted(moves) and moves[0] < moves[-1]


@pytest.mark.slow
def test_without_a_log_a_snapshot_is_whole_or_refused(database):
    with writing(database, "TRUNCATE", 0):
        for _ in range(10):
            try:
                moves_in_a_whole_snapshot(database)
            except acb.InputError as error:
                assert "keeps changing" in str(error)
    assert moves_in_a_whole_snapshot(database) >= 0  # the kill may have left half a transaction


@pytest.mark.parametrize("busy", [False, True])
def test_no_byte_of_the_apps_files_changes(database, monkeypatch, busy):
    if busy:
        monkeypatch.setattr(live, "_copy_files", lambda path, target: False)
    idle = "import sqlite3, sys; app = sqlite3.connect(sys.argv[1]); "
    idle += (
        "app.executescript('PRAGMA journal_mode = WAL; UPDATE moves SET count = 7'); "
        "print(flush=True); input()"
    )

    def files():
        return {
            file.name: (file.stat().st_mtime_ns, file.read_bytes())
            for file in database.parent.iterdir()
        }

    with subprocess.Popen(
        [sys.executable, "-c", idle, database], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as app:
        app.stdout.readline()
        before = files()
        assert moves_in_a_whole_snapshot(database) == 7
        assert files() == before and len(before) == 3
        app.communicate(b"\n")


def test_the_time_counts_the_log(database, tmp_path):
    os.utime(database, (START, START))
    log = database.with_name("app_database-wal")
    log.touch()  # an empty log holds nothing newer
    assert snapshot_time(database) == datetime(2026, 12, 1)
    with closing(sqlite3.connect(database)) as app:
        app.executescript("PRAGMA journal_mode = WAL; UPDATE moves SET count = 7")
        os.utime(database, (START, START)), os.utime(log, (START + 5400, START + 5400))
        assert (
            snapshot_time(database) == acb.load(database).snapshot == datetime(2026, 12, 1, 1, 30)
        )
        with zipfile.ZipFile(tmp_path / "by hand.zip", "w") as archive:
            archive.write(database, database.name), archive.write(log, log.name)
    assert snapshot_time(tmp_path / "by hand.zip") == datetime(2026, 12, 1, 1, 30)


def test_the_live_database_comes_before_backups_but_after_what_the_user_names(
    database, tmp_path, monkeypatch, capsys
):
    def read(*arguments):
        assert cli.run(cli.parser().parse_args([*arguments, "--json"])) == 0
        found = json.loads(capsys.readouterr().out)
        return found["source"], found["conversations"][0]["title"]

    backup = (
        Phone()
        .chat("old")
        .turn("old", 1, (1000, 0))
        .write(tmp_path / "room_db_backup_2026-12-01.zip")
    )
    monkeypatch.setattr(phone, "OPERIT", tmp_path)
    monkeypatch.setattr(phone, "app_file", lambda name: database if database.exists() else None)
    assert (read(), read("--zip", str(backup))) == (("live", "a"), ("backup", "old"))
    moved = database.rename(database.with_name("moved"))
    assert (read(), read("--zip", str(moved))) == (("backup", "old"), ("database", "a"))


@pytest.mark.parametrize("fork", ["com.ai.assistance.operit.kong", "org.example.operit3"])
def test_a_forks_files_are_found_under_its_own_package(database, tmp_path, monkeypatch, fork):
    def install(package, written):
        file = tmp_path / "apps" / package / "databases" / "app_database"
        file.parent.mkdir(parents=True)
        file.write_bytes(database.read_bytes())
        os.utime(file, (written, written))
        return file

    monkeypatch.setattr(phone, "APPS", tmp_path / "apps")
    assert phone.app_file("files/logs/operit.log") is None
    install("com.ai.assistance.operit", 1_796_000_000)
    assert "the app's live database" in phone.source_line(phone.find_source(None), "en")
    newer = install(fork, 1_796_000_100)
    install("com.example.notes", 1_796_000_200)
    source = phone.find_source(None)
    assert (source.path, source.kind) == (newer, "live")
    assert f"live database of {fork}," in phone.source_line(source, "en")


@pytest.mark.parametrize(
    ("minutes", "said"),
    [
        (1, "just now"),
        (45, "45 minutes ago"),
        (5 * 60 + 30, "5 hours ago"),
        (75 * 60, "3 days ago"),
        (-480, "--tz"),
    ],
)
def test_how_fresh(minutes, said):
    assert said in phone.source_line(
        phone.Source(None, "backup", datetime.now() - timedelta(minutes=minutes)), "en"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("zone", "clock"),
    [("UTC+8", "08:00"), ("+08:00", "08:00"), ("gmt-3:30", "20:30"), ("UTC", "00:00")],
)
@needs_tzset
def test_the_phones_time_zone(gauge, database, zone, clock):
    os.utime(database, (START, START))
    assert f" {clock} (a database file" in gauge("--zip", database, "--tz", zone).stdout


@needs_tzset
def test_acb_reads_days_in_that_zone_too(database, monkeypatch):
    from acb.account import local

    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        phone.use_time_zone("UTC+8")
        hours = set(local(acb.load(database).requests.time).dt.hour)
    time.tzset()
    assert hours == {8}
