"""When misses are the provider's luck, and when they show a changed prompt."""

from itertools import accumulate
from random import Random

import pandas as pd
import pytest

import acb
from acb.diagnosis.frame import diagnosed
from tests.helpers import START, account, growing


def losses(*chats):
    return diagnosed(account(*chats)).query("lost > 0")


@pytest.mark.slow
@pytest.mark.parametrize(
    "slow", [[1, 3, 6], [1, 2, 3, 5, 6, 7, 10, 11], [n for n in range(1, 90) if n % 7 in (1, 2, 5)]]
)
def test_misses_that_follow_the_gap_are_a_changed_prompt(slow):
    gaps = [4 if step in slow else 0.3 for step in range(slow[-1] + 2)]
    rows = losses(
        growing(
            len(gaps),
            dict.fromkeys(slow, 0) | {0: 64},
            time=list(accumulate(gaps, initial=START))[1:],
        )
    )
    assert list(rows.cause) == ["prefix_changed"] * len(slow) and rows.own_doing.all()


def test_unmarked_turns_some_minutes_apart_are_no_expiry():
    gaps = [120 if step % 3 == 0 else 5 for step in range(60)]
    times = list(accumulate(gaps, initial=START))[1:]
    rows = losses(
        growing(60, dict.fromkeys(range(3, 60, 3), 0), model="deepseek-flash", time=times)
    )
    assert set(rows.cause) == {"prefix_changed"}


def test_a_run_at_one_floor_is_no_evidence_of_a_flaky_provider():
    rows = losses(growing(25, dict.fromkeys([20, 21, 22], 4096), turn_id="t"))
    assert list(rows.cause) == ["prefix_changed"] * 3


def test_a_few_requests_cannot_show_a_flaky_provider():
    rows = losses(growing(12, {2: 0, 6: 7000, 10: 3000}, turn_id="t"))
    assert list(rows.rule) == ["no_sign"] * 3 and not rows.at_random.any()


def test_losses_that_go_with_turns_are_not_the_providers_though_it_is_flaky():
    mid_turn, openings = (
        {13: 0, 32: 900, 47: 5000, 68: 0, 84: 7000, 92: 0},
        dict.fromkeys(range(5, 100, 5), 2048),
    )
    rows = losses(growing(100, mid_turn | openings, turn_id=[n // 5 for n in range(100)]))
    assert list(rows.step[rows.at_random]) == list(mid_turn) and list(
        rows.step[rows.own_doing]
    ) == list(openings)


@pytest.mark.slow
@pytest.mark.parametrize("turns", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_a_provider_that_reads_nothing_at_random_is_named(seed, turns):
    draw = Random(seed)
    times = list(accumulate((draw.randint(3, 50) for _ in range(149)), initial=START))
    rows = growing(150, {step: 0 for step in range(1, 150) if draw.random() < 0.2}, time=times)
    found = losses(rows.assign(turn_id=[n // 4 for n in range(150)]) if turns else rows)
    assert found.at_random.all() and not found.own_doing.any()


def test_keys_that_take_turns_split_the_cache():
    reads = {step: 20_000 + 1000 * (step - 3) if step >= 3 else 0 for step in range(20)}
    rows = losses(growing(20, reads, turn_id=[n // 4 for n in range(20)]))
    assert len(rows) == 19 and set(rows.mend) == {"key_pool"} and rows.own_doing.all()


@pytest.mark.slow
def test_the_real_runs_with_an_unstable_prefix_never_blame_the_provider(data):
    table = pd.read_csv(data / "tables/deepseek-unstable-prefix.csv")
    for rows in [table, *(run for _, run in table.groupby("conversation_id"))]:
        found = diagnosed(acb.from_frame(rows)).query("lost > 0")
        assert not found.at_random.any()
        assert len(found) < 3 or (found.cause == "prefix_changed").mean() > 0.9


def test_misses_that_come_in_bursts_are_not_called_random():
    chats = [
        growing(24, {10: 2000, 11: 6000, 12: 10_000}, name=n, start=10**7 * n) for n in range(3)
    ]
    assert list(losses(*chats).rule) == ["no_sign"] * 9
