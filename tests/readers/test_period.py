"""Passing over the logs from before a period. It starts 30 minutes into the day on which these logs are written."""

import os
from pathlib import Path

import pytest

import acb
from acb.readers import survey
from tests.helpers import START, run_json
from tests.readers.logs import Session, Thread, column, usage

SINCE = "2026-12-01 00:30"
OLD, PARENT, FORK, SPANNING = (f"0000000{n}-0000-4000-8000-000000000000" for n in range(4))


def written(path, second):
    os.utime(path, (START + second, START + second))
    return path


def passed_over(account):
    return [Path(path).stem for path in account.files.path[account.files.passed_over == "passed.before_period"]]


@pytest.fixture
def logs(tmp_path, monkeypatch):
    """A fork replays its parent under new times, so only the parent's log can show that those are copies."""
    monkeypatch.setattr(survey, "WORTH_PASSING_OVER", 0)
    monkeypatch.setattr(survey, "CLOCK_ERROR", 0)
    folder, fork = tmp_path / "logs", Thread(FORK, 2000, forked_from_id=PARENT)
    written(Thread(OLD).turn(1).count(2, 111).write(folder), 3)
    written(Thread(PARENT).turn(10).count(11, 5000).write(folder), 12)
    written(fork.turn(2010).count(2011, 5000).turn(2100).count(2101, 6000, 4992).write(folder), 2102)
    spanning = Session(SPANNING).user(20).answer(21, usage(0, 9000)).user(2200).answer(2201, usage(0, 9500))
    written(spanning.write(folder), 2202)
    return folder


def test_the_totals_and_predecessors_are_those_of_a_full_reading(logs):
    quick, full = acb.load(logs, since=SINCE, period_only=True), acb.load(logs, since=SINCE)
    assert (passed_over(quick), passed_over(full)) == ([f"rollout-{OLD}"], [])
    for account in quick, full:
        assert column(account, "prompt_tokens") == [6000, 9500]
        assert list(acb.misses(account).lost_tokens) == [0, 9000]
    assert list(quick.conversations.short_id) == list(full.conversations.short_id)
    assert (len(full.whole().requests), run_json("check", logs, "--since", SINCE)["prompt_tokens"]) == (5, 15_500)


def test_another_since_reads_the_logs_again(logs, tmp_path):
    (tmp_path / "acb.toml").write_text(f'since = "{SINCE}"', encoding="utf-8")
    account = acb.load(logs, period_only=True)
    assert column(account.tweak(since=None), "prompt_tokens") == [111, 5000, 9000, 6000, 9500]
    assert column(account.where(source="codex").tweak(since="2026-12-01"), "prompt_tokens") == [111, 5000, 6000]
    assert passed_over(account.tweak(big_loss=0.2)) == [f"rollout-{OLD}"]


@pytest.mark.parametrize("second", [5, -START])
def test_a_file_time_that_the_log_contradicts_is_not_believed(logs, second):
    written(Thread("late").turn(3000).count(3001, 77).write(logs), second)
    assert column(acb.load(logs, since=SINCE, period_only=True), "prompt_tokens") == [6000, 9500, 77]


def test_an_empty_period_is_told_the_whole_historys_dates(logs):
    with pytest.raises(acb.InputError, match="No requests in those dates.*2026-12-01"):
        acb.load(logs, since="2026-12-05", period_only=True)


def test_a_small_history_is_read_whole(logs, monkeypatch):
    monkeypatch.setattr(survey, "WORTH_PASSING_OVER", 1 << 20)
    assert passed_over(acb.load(logs, since=SINCE, period_only=True)) == []
