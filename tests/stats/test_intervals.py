import math

import numpy as np
import pandas as pd
import pytest

import acb
from acb.stats.intervals import Estimate, less, student_t

TRIALS = 300


def rows(parts, wholes, **columns):
    return pd.DataFrame(
        {"part": parts, "whole": wholes, "conversation_id": range(len(parts))} | columns
    )


@pytest.mark.parametrize(
    ("degrees", "in_tables"), [(1, 12.706), (2, 4.303), (9, 2.262), (30, 2.042), (10**6, 1.962)]
)
def test_students_t(degrees, in_tables):
    assert student_t(degrees) == pytest.approx(in_tables, abs=0.002)


def test_equal_conversations_give_the_textbook_interval():
    # The mean of -1, 2 and 5 is 2, and its standard error 3 / sqrt(3).
    found = acb.interval(rows([-1, 2, 5], [1, 1, 1]), "part", "whole")
    assert found == pytest.approx((2, 2 - 4.303 * 3**0.5, 2 + 4.303 * 3**0.5, 3, 3), abs=0.002)


def test_conversations_are_the_unit():
    once = rows([10, 50, 60, 80], [100] * 4)
    assert acb.interval(pd.concat([once] * 50), "part", "whole")[:3] == pytest.approx(
        acb.interval(once, "part", "whole")[:3]
    )
    alone = acb.interval(once.assign(conversation_id="a"), "part", "whole")
    assert alone.value == 0.5 and math.isnan(alone.low) and math.isnan(alone.high)


def people():
    """Three accounts, whose means are -1, 2 and 5. Their conversations have the same ids."""
    alike = [rows([mean - 1, mean + 1], [1, 1], account=f"p{mean}") for mean in (-1, 2, 5)]
    return pd.concat(alike)


def test_several_accounts_are_the_unit():
    expected = pytest.approx((2, 2 - 4.303 * 3**0.5, 2 + 4.303 * 3**0.5, 6, 6), abs=0.002)
    assert acb.interval(people(), "part", "whole") == expected
    assert acb.interval(people().set_index(["account", "conversation_id"]), "part") == expected


@pytest.mark.parametrize(("accounts", "t"), [(4, 12.706), (5, 4.303)])
def test_one_large_account_leaves_few_degrees_of_freedom(accounts, t):
    # Without the large one the figure is -1, and else 0: a standard error of (n - 1) / n.
    small = accounts - 1
    table = rows([0] + [-1] * small, [10**9] + [1] * small, account=range(accounts))
    assert acb.interval(table, "part", "whole").high == pytest.approx(t * small / accounts, 0.001)


def test_by_account_goes_back_to_conversations():
    table = acb.interval(people(), "part", by="account")
    assert table.value.to_dict() == {"p-1": -1, "p2": 2, "p5": 5}
    assert table.low["p-1"] == pytest.approx(-1 - 12.706, abs=0.002)


def test_a_group_that_one_account_fills_has_no_interval():
    table = acb.interval(people().assign(model=["a"] * 4 + [None] * 2), "part", by=["model"])
    assert table.value.tolist() == [0.5, 5]
    assert table.accounts.tolist() == [2, 1]
    assert table.low.isna().tolist() == [False, True]


def test_a_mean_of_small_numbers_is_no_share():
    assert acb.interval(rows([0.1, 0.9, 0.8], [1] * 3), "part").high > 1
    assert acb.interval(rows([True, False, True], [1] * 3), "part").high == 1


def test_missing_is_not_zero():
    found = acb.interval(
        rows([50, None, 0], [100] * 3, estimated=[False, False, True]), "part", "whole"
    )
    assert (found.value, found.rows) == (0.5, 1)
    assert math.isnan(acb.interval(rows([], []), "part", "whole").value)


def test_a_wrong_column_is_named():
    with pytest.raises(acb.InputError, match="no column 'prat'"):
        acb.interval(rows([1], [2]), "prat", "whole")
    with pytest.raises(acb.InputError, match="'part' does not hold numbers"):
        acb.interval(rows(["x"], [2]), "part", "whole")


def test_a_difference_adds_margins_as_a_right_triangle():
    found = less(Estimate(0.9, 0.87, 0.95, 10, 4), Estimate(0.5, 0.38, 0.54, 20, 5))
    assert found == pytest.approx((0.4, 0.4 - 0.05, 0.4 + 0.13, 30, 9))


@pytest.mark.parametrize("conversations", [3, 5, 30])
@pytest.mark.slow
def test_coverage_on_skewed_conversations(conversations):
    """Sizes are log-normal, and rates are bunched near 1 with a long tail. Their mean, 0.9, is the
    true ratio."""
    random = np.random.default_rng(conversations)
    covered = 0
    widths = []
    for _ in range(TRIALS):
        sizes = random.lognormal(10, 1.2, conversations)
        found = acb.interval(
            rows(sizes * random.beta(4.5, 0.5, conversations), sizes), "part", "whole"
        )
        covered += found.low <= 0.9 <= found.high
        widths.append(found.high - found.low)
        assert 0 <= found.low <= found.value <= found.high <= 1
    assert covered >= 0.9 * TRIALS
    assert conversations < 30 or np.median(widths) < 0.25  # and not by covering everything


@pytest.mark.parametrize("conversations", [3, 10])
@pytest.mark.slow
def test_coverage_where_long_conversations_hit_more(conversations):
    """Lengths are log-normal, and sizes far more skewed. Each misses its last prompt, and a little
    more."""
    random = np.random.default_rng(0)
    lengths = np.ceil(random.lognormal(2.3, 1, 20_000))
    sent = 5000 * lengths + 250 * lengths * (lengths - 1)
    read = (sent - 4500 - 500 * lengths) * random.beta(30, 1, len(sent))
    samples = random.integers(len(sent), size=(TRIALS, conversations))
    found = [acb.interval(rows(read[at], sent[at]), "part", "whole") for at in samples]
    assert sum(each.low <= read.sum() / sent.sum() <= each.high for each in found) >= 0.9 * TRIALS
