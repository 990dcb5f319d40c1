"""The plugin's table of prices is acb's. If not, run: python -m tools.guard_prices"""

import json
from pathlib import Path

import pandas as pd
import pytest

import acb
from acb.diagnosis.prices import SURCHARGES
from acb_gauge.resending import PRICES, listed_prices

TABLE = json.loads(Path(PRICES).read_bytes())
# How much of a prompt is read, written, and written for an hour
KINDS = {
    "input": (0, 0, 0),
    "cached": (1, 0, 0),
    "cache_write": (0, 1, 0),
    "cache_write_1h": (0, 1, 1),
}


def check(requests):
    """For each kind of token, a prompt that is all of that kind."""
    rows = pd.DataFrame(
        request
        | {
            "cached_tokens": read * request["prompt_tokens"],
            "cache_write_tokens": written * request["prompt_tokens"],
            "cache_write_1h_tokens": long * request["prompt_tokens"],
            "guards": request["prompt_tokens"]
            * listed_prices(request, request["prompt_tokens"], request["time"].timestamp())[kind],
        }
        for request in requests
        for kind, (read, written, long) in KINDS.items()
    )
    # Equal rows would be taken for one, so their outputs differ.
    billed = acb.misses(acb.from_frame(rows.assign(conversation_id="c", output_tokens=rows.index)))
    assert len(billed) == len(rows)
    assert billed.guards.tolist() == pytest.approx(billed.input_cost.tolist())


@pytest.mark.slow
def test_every_model_costs_what_acb_bills():
    check(
        {"model": model, "time": pd.Timestamp(day, tz="UTC"), "prompt_tokens": tokens}
        for model in [*TABLE["models"], "claude-haiku-4-5-20251001", "GLM-5.3"]
        for day in ("2026-03-12 23:00", "2026-08-21", "2026-12-30")
        for tokens in (100_000, 200_000, 200_001, 272_001, 900_000)
    )


@pytest.mark.slow
def test_every_surcharge_is_what_acb_bills():
    assert TABLE["surcharges"] == [list(surcharge) for surcharge in SURCHARGES]
    request = {"time": pd.Timestamp("2026-12-30", tz="UTC"), "prompt_tokens": 150_000}
    check(
        request | {"model": model, surcharge.column: value}
        for model in ("claude-opus-4-6", "claude-opus-5", "gpt-5.5", "gpt-6-astra", "gpt-6.2-sol")
        for surcharge in SURCHARGES
        for value in surcharge.values
    )
