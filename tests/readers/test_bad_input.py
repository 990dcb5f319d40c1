"""Bad input gets a message, under a cap on memory and processor time, and leaves nothing behind."""

import os
import signal
import subprocess
import sys
import time
import zipfile

import pytest
import zstandard

import acb
from tests.helpers import ACB, process

pytestmark = pytest.mark.slow

resource = pytest.importorskip("resource")


def capped(folder, *arguments, file_bytes=1 << 30):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))

    (folder / "scratch").mkdir(exist_ok=True)
    done = process(
        ACB, *arguments, preexec_fn=cap, env=os.environ | {"TMPDIR": str(folder / "scratch")}
    )
    assert list((folder / "scratch").iterdir()) == []
    return done


def zipped(path, name, content):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)


def database():
    with zipfile.ZipFile(acb.FAULTY_SAMPLE) as archive:
        return archive.read("app_database")


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("a.zip", lambda path: None, "does not exist"),
        ("a.zip", lambda path: path.touch(), "is empty"),
        ("folder", lambda path: path.mkdir(), "No history in"),
        ("a.zip", lambda path: path.write_bytes(acb.SAMPLE.read_bytes()[:90_000]), "cut off"),
        ("a.zip", lambda path: zipped(path, "chat.md", "text"), "holds no app_database"),
        ("a.zip", lambda path: zipped(path, "app_database", bytes(100 << 20)), "past the limit"),
        ("a.zip", lambda path: zipped(path, "app_database", "not a database" * 99), "damaged"),
        ("app_database", lambda path: path.write_bytes(database()[:200_000]), "damaged"),
        (
            "a.png",
            lambda path: path.write_bytes(b"\x89PNG\0\0"),
            "not UTF-8 text, a zip or a database",
        ),
        (
            "a.json",
            lambda path: path.write_text('{"sender": ' + "[" * 100_000),
            "nested too deeply",
        ),
        (
            "a.json",
            lambda path: path.write_text('{"archiveType": "operit_chat_archive", "cha'),
            "cut off",
        ),
        (
            "a.json",
            lambda path: path.write_text('{"archiveType": "operit_chat_archive"}'),
            "'chats' is missing",
        ),
        (
            "a.jsonl",
            lambda path: path.write_text('{"usage": ' + "[" * 100_000),
            "1 unreadable lines",
        ),
        (
            "session.jsonl.zstd",
            lambda path: path.write_bytes(zstandard.compress(bytes(200 << 20))),
            "past the limits",
        ),
    ],
)
def test_the_cause_is_named(tmp_path, name, make, message):
    make(tmp_path / name)
    done = capped(tmp_path, "check", tmp_path / name)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert message in done.stderr


def test_a_member_cannot_leave_the_temporary_folder(tmp_path):
    zipped(tmp_path / "a.zip", "../../app_database", database())
    assert "Fixable" in capped(tmp_path, "check", tmp_path / "a.zip").stdout
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.zip", "scratch"]


def test_a_full_disk(tmp_path):
    assert (
        "Cannot make a temporary copy"
        in capped(tmp_path, "check", acb.SAMPLE, file_bytes=50_000).stderr
    )
    (tmp_path / "a.csv").write_text(
        "conversation,time,prompt,cached\na,2026-12-01,10,0\n", encoding="utf-8"
    )
    assert (
        "Cannot write in"
        in capped(
            tmp_path, "report", tmp_path / "a.csv", "--out", tmp_path / "out", file_bytes=50_000
        ).stderr
    )
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_report_leaves_nothing(tmp_path, stop):
    command = [ACB, "report", "--sample", "--out", tmp_path / "out"]
    with subprocess.Popen(
        command,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        stderr=subprocess.DEVNULL,
    ) as running:
        while running.poll() is None and not any(tmp_path.glob("out/.draft-*/*.png")):
            time.sleep(0.02)
        running.send_signal(stop)
    assert running.returncode != 0
    assert list(tmp_path.iterdir()) == []


def test_a_killed_reader_leaves_no_copy(tmp_path):
    script = "import os, pathlib, sys\nfrom acb_gauge.backup import open_database\n"
    script += "with open_database(pathlib.Path(sys.argv[1])):\n    os.kill(os.getpid(), 9)"
    assert (
        process(
            sys.executable, "-c", script, acb.SAMPLE, env=os.environ | {"TMPDIR": str(tmp_path)}
        ).returncode
        == -9
    )
    assert list(tmp_path.iterdir()) == []
