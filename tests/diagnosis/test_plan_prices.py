"""Prices for the names that plans give to models, and for MiMo."""

import pandas as pd
import pytest

import acb
from acb.diagnosis.frame import diagnosed
from acb.providers import maker
from tests.helpers import account, chat, run, table_file

MILLION = 1_000_000
DAY = "2026-09-25"


def per_million(rows, **settings):
    """Each row's price for a miss, a hit and output."""
    prices = diagnosed(account(*rows, **settings))[["price_input", "price_cached", "price_output"]]
    return (prices * MILLION).round(6).to_numpy().tolist()


def requests(*routes):
    """One request for each model and day, the earliest first."""
    return [
        chat(
            (9000, 0), name=number, model=model, time=pd.Timestamp(day) + pd.Timedelta(number, "s")
        )
        for number, (model, day) in enumerate(routes)
    ]


def test_a_plans_name_has_the_price_of_the_model_behind_it():
    expected = {
        "k3": [3, 0.3, 15],
        "kimi-code/k3-256k": [3, 0.3, 15],
        "k3-agent-swarm": [3, 0.3, 15],
        "k3[1m]": [3, 0.3, 15],
        "kimi-k3[1m]": [3, 0.3, 15],
        "k2d6-agent": [0.95, 0.16, 4],
        "k2p5": [0.6, 0.1, 3],
        "kimi-code/kimi-for-coding": [0.95, 0.19, 4],
        "kimi-for-coding-highspeed": [1.9, 0.38, 8],
        "gemini-3-pro-low": [2, 0.2, 12],
        "gemini-3.1-pro-high": [2, 0.2, 12],
    }
    assert per_million(requests(*((name, DAY) for name in expected))) == list(expected.values())


def test_a_name_that_moved_on_is_priced_as_of_each_day():
    days = ["2026-01-10", "2026-04-19", "2026-04-21", "2026-06-13"]
    assert per_million(requests(*(("kimi-for-coding", day) for day in days))) == [
        [0.6, 0.15, 2.5],
        [0.6, 0.1, 3],
        [0.95, 0.16, 4],
        [0.95, 0.19, 4],
    ]


@pytest.mark.parametrize(
    ("currency", "pro", "flash"),
    [
        ("USD", [0.435, 0.0036, 0.87], [0.14, 0.0028, 0.28]),
        ("CNY", [3, 0.025, 6], [1, 0.02, 2]),
    ],
)
def test_mimo_has_xiaomis_prices(currency, pro, flash):
    names = ["mimo-v2.5-pro", "XiaomiMiMo/MiMo-V2.6-Pro", "mimo-v2.5", "mimo-v2.6-flash[1m]"]
    rows = requests(*((name, DAY) for name in names))
    assert per_million(rows, currency=currency) == [pro, pro, flash, flash]


def test_no_price_is_guessed():
    rows = requests(("mimo-v2.5-pro", "2026-05-01"), ("mimo-v9", DAY), ("k3-next", DAY))
    assert diagnosed(account(*rows)).price_input.isna().all()


def test_a_plans_name_has_its_makers_cache_rules():
    names = ["k3", "k2d6-agent", "k2p7", "k2-think", "grok3"]
    assert list(map(maker, names)) == ["moonshot", "moonshot", "moonshot", None, None]


def test_the_users_price_wins_and_a_note_names_the_stand_in(tmp_path):
    rows = requests(("k3", DAY))
    assert acb.check(account(*rows, prices={"k3": {"input": 1}})).cost == pytest.approx(0.009)
    shown = " ".join(run("check", table_file(tmp_path, *rows), "--details").split())
    assert "priced so: k3 as kimi-k3" in shown
