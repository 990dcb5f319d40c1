"""Prices give no cost without a cache figure, but the agent's own figure still does."""

import math

import pytest

import acb
from acb.diagnosis.frame import diagnosed
from acb.diagnosis.prices import MILLION
from tests.helpers import account, chat


@pytest.mark.slow
@pytest.mark.parametrize("model", ["house-model", "gpt-5"])
def test_a_recorded_cost_stands_where_there_is_no_cache_figure(model):
    pairs = (20_000, None), (22_000, None), (24_000, None)
    found = account(chat(*pairs, model=model, output_tokens=100, recorded_cost=[0.25, 0.5, None]))
    assert list(diagnosed(found).cost) == pytest.approx([0.25, 0.5, math.nan], nan_ok=True)
    assert (acb.check(found).cost, acb.bill(found).sum()) == pytest.approx((0.75, 0.75))
    assert math.isnan(acb.check(found).hit_rate)


def test_such_a_cost_does_not_bend_the_prices_of_other_requests():
    # The first two were recorded at 2 a million, and 0.5 if cached.
    pairs, recorded = (
        [(1000, 0), (3000, 1000), (4000, None), (5000, 4000)],
        [0.002, 0.0045, 1, None],
    )
    found = diagnosed(
        account(chat(*pairs, model="house-model", output_tokens=0, recorded_cost=recorded))
    )
    assert list(found.cost) == pytest.approx([0.002, 0.0045, 1, 0.004])
    assert found.price_cached.iloc[-1] * MILLION == pytest.approx(0.5)
