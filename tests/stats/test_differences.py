import math

import numpy as np
import pandas as pd
import pytest

import acb


def rows(*cells, columns="conversation_id high part"):
    return pd.DataFrame(cells, columns=columns.split())


def test_units_on_both_sides_give_the_paired_interval():
    # The pairs differ by 1, 2 and 3: a mean of 2, with a standard error of 1 / sqrt(3).
    pairs = rows(
        ("a", False, 10), ("a", True, 11),
        ("b", False, 500), ("b", True, 502),
        ("c", False, 90), ("c", True, 93),
    )  # fmt: skip
    margin = 4.303 / 3**0.5
    found = acb.difference(pairs, "part", None, "high")
    assert found == pytest.approx((2, 2 - margin, 2 + margin, 6, 3), abs=0.002)

    many = pd.concat([pairs.assign(account=pairs.conversation_id, conversation_id=n) for n in "xy"])
    for within in None, "account":
        found = acb.difference(many, "part", None, "high", within)
        assert found == pytest.approx((2, 2 - margin, 2 + margin, 12, 6), abs=0.002)


def test_a_pooled_difference_can_reverse_within_groups():
    table = rows(
        (1, "cheap", True, 2), (2, "cheap", True, 2), (3, "cheap", True, 2), (4, "cheap", False, 1),
        (5, None, True, 14), (6, None, False, 10),
        (7, "one-sided", False, 19),
        columns="conversation_id model high part",
    )  # fmt: skip
    assert acb.difference(table, "part", None, "high").value == pytest.approx(20 / 4 - 30 / 3)
    # The weights are 3 * 1 / 4 and 1 * 1 / 2, for differences of 1 and 4.
    inside = acb.difference(table, "part", None, "high", within="model")
    assert (inside.value, inside.rows) == pytest.approx(((0.75 * 1 + 0.5 * 4) / 1.25, 6))


def test_the_interval_within_groups_is_that_of_leaving_each_unit_out(monkeypatch):
    monkeypatch.setattr("acb.stats.intervals.student_t", lambda degrees: 1)
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "conversation_id": random.integers(6, size=30),
            "model": random.integers(5, size=30),
            "high": random.random(30) < 0.4,
            "part": random.normal(size=30),
            "whole": random.random(30),
        }
    )
    question = "part", "whole", "high", "model"
    without = [
        acb.difference(table[table.conversation_id != unit], *question).value for unit in range(6)
    ]
    found = acb.difference(table, *question)
    assert found.high - found.value == pytest.approx(math.sqrt(5 * np.var(without)))


def test_what_cannot_be_told_is_missing():
    table = rows((1, True, 0.7), (1, True, 0.1), (2, False, 0.1), (3, False, 0.3), (4, None, 99))
    found = acb.difference(table, "part", None, "high")
    assert (found.value, found.rows) == pytest.approx((0.2, 4))
    assert math.isnan(found.low) and math.isnan(found.high)  # one conversation is the true side
    assert math.isnan(acb.difference(table, "part", None, "high", "conversation_id").value)
    assert math.isnan(acb.difference(table[:0], "part", None, "high").value)


def test_a_column_that_is_not_true_or_false_is_named():
    with pytest.raises(acb.InputError, match="'high' must hold True and False"):
        acb.difference(rows((1, "low", 1), (2, "high", 2)), "part", None, "high")
    with pytest.raises(acb.InputError, match="no column 'modle'"):
        acb.difference(rows((1, True, 1)), "part", None, "high", within="modle")
