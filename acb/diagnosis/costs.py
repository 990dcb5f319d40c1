"""What came of each request: its uncached tokens by kind, and its costs."""

import math

import pandas as pd

from acb.diagnosis.prices import PRICES, billed_in, input_cost, miss_price, only_recorded
from acb.settings import Settings


def uncached_tokens(rows: pd.DataFrame) -> pd.DataFrame:
    """The uncached tokens split three ways, and what the log shows of the loss.

    The three counts and `cached_tokens` add up to the prompt. They are missing where the cause is
    `unknown`.

    lost_tokens   Tokens that could have been read from the cache.
    new_tokens    Tokens that had never been sent before.
    cold_tokens   All the uncached tokens of a chat's first request, or of a side call.
    trigger       The `event` before a loss, or "".
    cause_stated  The log or the provider names this very cause.
    gap_seconds   The public name of `gap`.
    """
    uncached = (rows.prompt_tokens - rows.read).mask(rows.cause == "unknown")
    is_cold = rows.cause.isin(["cold_start", "side_request"])
    cold = uncached * is_cold
    lost = rows.lost.fillna(0).mask(is_cold, 0).where(uncached.notna())
    return pd.DataFrame(
        {
            "lost_tokens": lost.astype("Int64"),
            "new_tokens": (uncached - cold - lost).astype("Int64"),
            "cold_tokens": cold.astype("Int64"),
            "trigger": rows.event.where(rows.compared & (rows.lost > 0), ""),
            "cause_stated": rows.cause == rows.stated,
            "gap_seconds": rows.gap,
        }
    )


def costs(rows: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """What each request cost, in the chosen currency. A cost with no known price is NaN.

    input_cost    The cost of the prompt.
    cost          The cost of the prompt and the output, or what an export says was billed.
    miss_price    The price of one uncached token, with its share of the fee for writing.
    read_price    The price of one cached token.
    output_price  The price of one output token.
    lost_cost     What the lost tokens cost over the cached price.
    input_weight  `input_cost`, with stand-ins for unknown prices. Use it only for shares.
    lost_weight   `lost_cost`, with the same stand-ins.
    by_request    The bill goes by the request, and not by the token.
    unpriced      No price is known.
    """
    # With only a recorded cost, the prices were scaled to give that cost with nothing read.
    read = rows.read.mask(only_recorded(rows), 0)
    lost = rows.lost_tokens.astype(float)
    output = rows.output_tokens.astype(float).fillna(0) + rows.unlogged_output_tokens

    written = rows.cache_write_tokens.astype(float).fillna(0)
    written_share = (written / (rows.prompt_tokens - read)).fillna(1)
    long_share = (rows.cache_write_1h_tokens.astype(float) / written).clip(upper=1).fillna(0)

    miss = miss_price(rows, written_share, long_share)
    prompt_cost = input_cost(rows.prompt_tokens, read, miss, rows.price_cached)
    output_cost = (output * rows.price_output).where(output > 0, 0)
    request_cost = rows.price_per_request * rows.calls.astype(float)
    cost = (prompt_cost + output_cost).fillna(request_cost)

    stand_ins = _stand_in_prices(rows, settings)
    miss_weight = miss_price(stand_ins, written_share, long_share)
    read_weight = stand_ins.price_cached

    table = pd.DataFrame(
        {
            "input_cost": prompt_cost,
            "cost": billed_in(settings.currency, rows, settings).fillna(cost),
            "miss_price": miss,
            "read_price": rows.price_cached,
            "output_price": rows.price_output,
            "lost_cost": lost * (miss - rows.price_cached),
            "input_weight": input_cost(rows.prompt_tokens, rows.read, miss_weight, read_weight),
            "lost_weight": lost * (miss_weight - read_weight),
            "by_request": rows.price_per_request.notna(),
            "unpriced": rows.price_input.isna() & rows.price_per_request.isna(),
        }
    )
    # A bill gives the whole cost alone, so its split would be a guess.
    split = ["input_cost", "miss_price", "read_price", "output_price"]
    table.loc[rows.exported & rows.billed_cost.notna(), split] = math.nan
    return table


def _stand_in_prices(rows: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The prices, with the account's mean input price for models that are unpriced or free."""
    is_priced = rows.price_input > 0
    usual = rows.price_input[is_priced].mean() if is_priced.any() else 1.0
    known = rows[PRICES].mask(rows.price_input == 0)
    filled = known.fillna({"price_cached": usual * settings.cached_price_ratio}).fillna(usual)
    # Where the bill goes by the request, a miss costs nothing more.
    return filled.mask(rows.price_per_request.notna(), 0)
