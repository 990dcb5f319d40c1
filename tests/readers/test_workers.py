"""A large folder is read on several cores, and gives what one core would."""

import os
import sys
from pathlib import Path

import pandas as pd
import pytest

import acb
from acb.account import FRAMES
from acb.readers.codex.log_files import families, logs_in
from acb.readers.finding import workers
from acb.readers.history import History
from tests.helpers import process
from tests.readers.logs import Session, Thread, column, usage


@pytest.fixture
def on_two_cores(monkeypatch):
    """Gives the function after which even the smallest folder goes to the workers."""

    def start():
        monkeypatch.setattr(workers, "FROM_BYTES", 0)
        monkeypatch.setattr("joblib.cpu_count", lambda: 2)

    return start


def claude_logs(folder):
    for number in range(6):
        session = Session(f"s{number}").user(number, "你好")
        session.answer(10 + number, usage(0, 1000), tool="Read").result(20).write(folder)


def codex_logs(folder):
    for number in range(3):
        Thread(f"t{number}", number).turn(10).count(11, 900).count(12, 1000, 900).write(folder)
        fork = Thread(f"f{number}", 20, forked_from_id=f"t{number}").count(20, 900)
        fork.count(20, 1000, 900).turn(40).count(41, 100).write(folder)


@pytest.mark.slow
@pytest.mark.parametrize("write_logs", [claude_logs, codex_logs])
def test_workers_give_the_same_frames_and_faults(tmp_path, on_two_cores, write_logs):
    write_logs(tmp_path)
    logs = sorted(tmp_path.glob("*.jsonl"))
    (tmp_path / "bad.jsonl").write_text(logs[0].read_text(encoding="utf-8"), encoding="utf-16")
    for log in logs:
        log.write_bytes(log.read_bytes() + b'{"torn')
    alone = acb.load(tmp_path, text=True, lang="zh")
    on_two_cores()
    together = acb.load(tmp_path, text=True, lang="zh")
    assert together.requests.prompt_tokens.sum() == 6000
    assert together.skipped == {"unreadable_lines": 6}
    assert "另存成了 UTF-16" in together.files.problem[0]
    for name in FRAMES:
        pd.testing.assert_frame_equal(getattr(together, name), getattr(alone, name))


def process_id(job, history):
    return os.getpid()


@pytest.mark.slow
def test_the_work_is_done_in_other_processes(on_two_cores):
    on_two_cores()
    answers = workers.read_each(process_id, {"a": 1, "b": 2}, History(""))
    assert [worker != os.getpid() for worker, _ in answers] == [True, True]


@pytest.mark.slow
def test_a_relative_path_is_read_from_the_present_folder(tmp_path, monkeypatch, on_two_cores):
    on_two_cores()
    for place, write_logs in ("one", claude_logs), ("other", codex_logs):
        write_logs(tmp_path / place / "logs")
        monkeypatch.chdir(tmp_path / place)
        assert acb.load("logs").requests.prompt_tokens.sum() == 6000


@pytest.mark.slow
def test_a_script_without_a_main_guard_runs_once(tmp_path):
    claude_logs(tmp_path / "logs")
    script = f"""
import joblib, multiprocessing
from acb.readers import load
from acb.readers.finding import workers
print("started")
multiprocessing.set_start_method("spawn")
workers.FROM_BYTES = 0
joblib.cpu_count = lambda: 2
print(load({str(tmp_path / "logs")!r}).requests.prompt_tokens.sum())
"""
    (tmp_path / "mine.py").write_text(script, "utf-8")
    assert process(sys.executable, tmp_path / "mine.py").stdout == "started\n6000\n"


def test_codex_threads_are_read_with_their_relatives(tmp_path):
    Thread("parent").write(tmp_path)
    Thread("fork", 1, forked_from_id="parent").write(tmp_path)
    Thread("one-orphan", 2, forked_from_id="absent").write(tmp_path)
    Thread("alone", 3).write(tmp_path)
    Thread("helper", 4, parent_thread_id="fork").write(tmp_path)
    Thread("other-orphan", 5, forked_from_id="absent").write(tmp_path)
    found = families(logs_in(list(Path(tmp_path).glob("*.jsonl"))))
    assert [[log.thread for log in family] for family in found] == [
        ["parent", "fork", "helper"],
        ["one-orphan", "other-orphan"],
        ["alone"],
    ]


def test_a_response_in_two_unrelated_codex_logs_counts_once(tmp_path):
    Thread("a").turn(1).record(2, "r1", 1000).write(tmp_path)
    Thread("b", 10).turn(11).record(12, "r1", 1000).record(13, "r2", 1500).write(tmp_path)
    assert column(acb.load(tmp_path), "prompt_tokens") == [1000, 1500]
