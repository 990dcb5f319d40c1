import math

import pytest

import acb
from tests.helpers import START, account, claude_code, growing
from tests.plots.drawn import bars, line

CLAUDE = "claude-sonnet-4-5"


@pytest.fixture
def eventful():
    events = {2: "tool_search", 4: "tool_search", 6: "skill", 8: "resume skill"}
    return account(
        claude_code(
            growing(11, {2: 0, 8: 7000, 9: 0}, events=[events.get(n, "") for n in range(11)])
        )
    )


@pytest.fixture
def paused():
    seconds = [0, 10, 20, 140, 560, 980, 8180]  # pauses of 10 s twice, 2 min, 7 min twice and 2 h
    return account(
        growing(7, {4: 0, 6: 0}, model=CLAUDE, time=[START + second for second in seconds])
    )


def test_each_event_stands_against_the_base_rate(eventful):
    table = acb.triggers(eventful)
    assert table[["requests", "losses", "loss_rate", "lost_tokens"]].T.to_dict("list") == {
        "tool_search": [2, 1, 0.5, 21_000],
        "resume": [1, 1, 1, 20_000],
        "skill": [1, 0, 0, 0],
    }
    assert table.base_rate.iloc[0] == pytest.approx(1 / 6)
    assert table.lost_cost.iloc[0] == pytest.approx(21_000 * 0.9e-6)
    assert bars(acb.plot_triggers(eventful)) == {
        "a tool search": 0.5,
        "a resume": 1,
        "a Skill or command": 0,
    }


def test_losses_by_idle_gap(paused):
    table = acb.cache_decay(paused)
    assert table[
        ["lifetime_minutes", "gap_from", "gap_to", "requests", "loss_rate"]
    ].values.tolist() == [
        [5, 0, 1, 2, 0],
        [5, 1, 5, 1, 0],
        [5, 5, 10, 2, 0.5],
        [5, 60, 240, 1, 1],
    ]
    assert line(acb.plot_cache_decay(paused), "lasts 5 min") == [(0, 0), (1, 0), (2, 0.5), (5, 1)]


def test_a_cache_that_fades_has_no_lifetime_and_a_table_no_events():
    plain = account(growing(3, model="gpt-5"))
    assert math.isnan(acb.cache_decay(plain).lifetime_minutes.item()) and acb.triggers(plain).empty


def test_late_requests_are_left_out_whether_they_hit_or_missed():
    seconds = [0, 10, 20, 420, 820, 1220]  # three pauses of 400 s, of which two hit all the same
    rows = growing(
        6, {1: 0, 5: 0}, model=CLAUDE, time=[START + second for second in seconds], events="skill"
    )
    assert acb.triggers(account(claude_code(rows))).loc[
        "skill", ["requests", "losses"]
    ].tolist() == [2, 1]
