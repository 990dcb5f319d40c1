"""A period is a part of the whole history. It starts 30 minutes into the day on which these logs
are written."""

import os

import pytest

import acb
from tests.helpers import START, run_json
from tests.readers.logs import Session, Thread, column, usage

SINCE = "2026-12-01 00:30"
OLD, PARENT, FORK, SPANNING = (f"0000000{n}-0000-4000-8000-000000000000" for n in range(4))
A_WEEK_BEFORE = START - 7 * 86_400


@pytest.fixture
def logs(tmp_path):
    """A fork replays its parent under new times, so only the parent's log can show that those are
    copies."""
    folder, fork = tmp_path / "logs", Thread(FORK, 2000, forked_from_id=PARENT)
    Thread(OLD).turn(1).count(2, 111).write(folder)
    Thread(PARENT).turn(10).count(11, 5000).write(folder)
    fork.turn(2010).count(2011, 5000).turn(2100).count(2101, 6000, 4992).write(folder)
    Session(SPANNING).user(20).answer(21, usage(0, 9000)).user(2200).answer(
        2201, usage(0, 9500)
    ).write(folder)
    return folder


@pytest.mark.slow
def test_a_request_keeps_the_one_before_it_and_a_copy_counts_once(logs):
    account = acb.load(logs, since=SINCE)
    assert column(account, "prompt_tokens") == [6000, 9500]
    assert list(acb.misses(account).lost_tokens) == [0, 9000]
    assert column(account.tweak(since=None), "prompt_tokens") == [111, 5000, 9000, 6000, 9500]
    assert run_json("check", logs, "--since", SINCE)["prompt_tokens"] == 15_500


@pytest.mark.slow
def test_a_large_old_log_still_names_the_project_and_keeps_its_number(tmp_path):
    folder = tmp_path / "logs"
    old = (
        Session(OLD, cwd="/home/me/shop")
        .user(1, "x" * (21 << 20))
        .answer(2, usage(0, 1000))
        .write(folder)
    )
    os.utime(old, (A_WEEK_BEFORE, A_WEEK_BEFORE))
    for second, cwd in enumerate(["shop/backend", "shop/frontend", "blog/frontend"], 2000):
        Session(f"s{second}", cwd=f"/home/me/{cwd}").user(second).answer(
            second, usage(0, 10_000, 100)
        ).write(folder)

    def rows(by):
        return run_json("check", folder, "--since", SINCE, "--by", by)["breakdown"]

    # Each request writes 10,000 tokens at $3.75 a million, and puts out 100 at $15: $0.039.
    assert {row["name"]: row["cost"] for row in rows("project")} == pytest.approx(
        {"shop": 0.078, "frontend": 0.039}
    )
    assert sorted(row["name"] for row in rows("conversation")) == [2, 3, 4]


def test_an_empty_period_is_told_the_whole_historys_dates(logs):
    with pytest.raises(acb.InputError, match="No requests in those dates.*2026-12-01"):
        acb.load(logs, since="2026-12-05")
