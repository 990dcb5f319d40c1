import math

import pytest

import acb
from tests.helpers import account, chat, growing

MILLION = 1_000_000


def test_the_verdict_and_its_figures():
    result = acb.check(
        account(chat((1000, 0), (2000, 500), (3000, 500), (4000, 500), output_tokens=100))
    )
    # Lost: 500 + 1500 + 2500, at 0.9 extra each. Input cost: 8500 uncached + 1500 cached at 0.1.
    assert (result.verdict, result.hit_rate, result.ceiling) == ("fixable", 0.15, 0.6)
    assert result.fixable_share == pytest.approx(4050 / 8650)
    assert result.cost * MILLION == pytest.approx(8650 + 800)
    assert result.causes.tokens.to_dict() == {
        "prefix_changed": 4500,
        "none": 3000,
        "cold_start": 1000,
    }
    assert list(result.causes.cost * MILLION) == pytest.approx([4050, 3000, 1000])


def test_a_low_rate_with_nothing_lost_is_fine():
    result = acb.check(account(chat((1000, 0), (5000, 1000))))
    assert (result.verdict, result.hit_rate) == ("fine", result.ceiling)
    assert "fewer than 3 requests" in result.sentence


@pytest.mark.slow
def test_a_large_loss_is_never_fine():
    # 5,100 lost at 0.9 extra, of 10,400 uncached and 10,200 cached at 0.1: 40% of input cost.
    result = acb.check(account(chat((5000, 0), (5100, 5000), (5200, 0), (5300, 5200))))
    assert result.verdict == "unknown"
    assert result.causes.cost["unexplained"] / result.cost == pytest.approx(4590 / 11_420)
    assert "whose cause the log does not show" in result.sentence
    # The same miss among 40 hits is a small loss.
    assert acb.check(account(growing(40, {20: 0}))).verdict == "fine"


def test_missing_is_never_zero():
    result = acb.check(unreported := account(chat((1000, None), (2000, None))))
    assert result.verdict == "unknown" and "no cache figure" in result.sentence
    figures = [result.hit_rate, result.ceiling, result.cached_tokens, result.cost]
    assert all(map(math.isnan, figures))
    assert math.isnan(acb.cache_share(unreported).hit_rate["m"])


def test_turn_sums_give_a_rate_but_no_verdict():
    result = acb.check(account(chat((1000, 0), (3000, 2000), grain="turn")))
    assert (result.verdict, result.hit_rate, math.isnan(result.ceiling)) == ("unknown", 0.5, True)


def test_an_unknown_model_has_no_cost_and_is_weighed_by_the_ratio():
    result = acb.check(
        account(
            chat((1000, 0), (2000, 500), (3000, 500), (4000, 500)),
            prices={},
            cached_price_ratio=0.5,
        )
    )
    assert math.isnan(result.cost)
    assert result.causes.cost.isna().all()
    assert result.unpriced_models == ["m"]
    assert result.fixable_share == pytest.approx(2250 / 9250)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (
            chat((1000, 0), (2000, 0), (3000, 0), conversation_id=list("abc")),
            "no request here follows another",
        ),
        (
            chat((1000, 0), (1100, 1000), (9000, 0), conversation_id=["a", "a", None]),
            "outside any conversation",
        ),
        (
            chat((1000, 0), (1100, 1000), conversation_id=None),
            "Unknown: your hit rate is 47.6%, but no request",
        ),
        (chat((9000, 5000), first=False), "the request before is missing"),
    ],
)
def test_the_sentence_says_what_could_not_be_examined(rows, said):
    assert said in acb.check(account(rows)).sentence


@pytest.mark.slow
def test_a_miss_costs_nothing_where_the_bill_goes_by_the_request():
    result = acb.check(
        account(chat((1000, 0), (2000, 0), (3000, 0)), prices={"m": {"per_request": 0.5}})
    )
    assert (result.verdict, result.fixable_share, result.cost) == ("fine", 0, 1.5)
    assert (result.flat_rate_models, result.unpriced_models) == (["m"], [])
