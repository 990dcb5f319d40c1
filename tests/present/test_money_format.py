"""How an amount of money is written."""

import pytest

from acb.words import money


@pytest.mark.parametrize(
    ("amount", "shown"),
    [
        (1234.567, "$1,234.57"),
        (0.969, "$0.97"),
        (0.1, "$0.10"),
        (0.0999, "$0.10"),
        (0.0526, "$0.053"),
        (0.03, "$0.03"),
        (0.00123, "$0.0012"),
        (0.000012, "$0.000012"),
        (-0.0526, "-$0.053"),
        (0, "$0.00"),
        (-1e-17, "$0.00"),
        (float("nan"), ""),
    ],
)
def test_money_has_cents_or_two_significant_figures(amount, shown):
    assert money(amount, "USD") == shown
    assert money(amount, "CNY") == shown.replace("$", "¥")
