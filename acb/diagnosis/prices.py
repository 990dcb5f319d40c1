"""What requests cost. A model with no known price has no cost, never a zero."""

import re
from typing import Any

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.list_prices import PARTS, _listing, common_rows, list_prices
from acb.privacy import public_name
from acb.providers import maker
from acb.settings import Price, Settings

COLUMNS = [*PARTS, "per_request"]
INPUT, CACHED, WRITE, LONG_WRITE, OUTPUT, PER_REQUEST = range(len(COLUMNS))
MILLION = 1e6
CLAUDE_WRITES = 1.25, 2.0  # for five minutes and for an hour, over the input price
LONG_WRITE_FACTOR = 2  # elsewhere a write fee doubles for the longer lifetime
# A request's column, its value, the models that it applies to, and the factor on every token price.
SURCHARGES = [
    ("speed", "fast", r"", 2.0),
    ("region", "us", r"claude", 1.1),
    ("service_tier", "priority", r"gpt-5\.5", 2.5),
    ("service_tier", "priority", r"gpt-(?!5\.5)|\bo[134]\b", 2.0),
    ("service_tier", "flex", r"", 0.5),
    ("service_tier", "batch", r"", 0.5),
]


def _complete(prices: Any, model: str, settings: Settings) -> Any:
    """Fill in the cache prices that nobody lists."""
    fresh, write = prices[:, INPUT], prices[:, WRITE]
    if maker(model) == "anthropic":
        short, long = (factor * fresh for factor in CLAUDE_WRITES)
    else:
        short, long = fresh, np.where(write > fresh, LONG_WRITE_FACTOR * write, np.fmin(write, fresh))
    usual = prices.copy()
    usual[:, CACHED], usual[:, WRITE], usual[:, LONG_WRITE] = settings.cached_price_ratio * fresh, short, long
    return np.where(np.isnan(prices), usual, prices)


def _overlaid(prices: Any, own: Price, settings: Settings) -> Any:
    """The user's price over the earlier one. A cache price that is left out keeps its proportion."""
    per_usd = {"USD": 1, "CNY": settings.cny_per_usd}
    given = (
        np.array([getattr(own, name) for name in COLUMNS], float) * per_usd[settings.currency] / per_usd[own.currency]
    )
    prices = prices.copy()
    for leader, followers in (INPUT, [CACHED, WRITE, LONG_WRITE]), (WRITE, [LONG_WRITE]):
        if not np.isnan(given[leader]):
            earlier = np.where(prices[:, leader] > 0, prices[:, leader], np.nan)
            prices[:, followers] *= (given[leader] / earlier)[:, None]
    if not np.isnan(given).all():
        prices[:, PER_REQUEST] = np.nan  # token prices replace an earlier price per request
    return np.where(np.isnan(given), prices, given)


def _own_prices(account: Account, model: str, provider: str, configuration: str) -> list[Price]:
    """Those in the backup, then those in acb.toml."""
    stored = {(setup, host, public_name(name)): price for (setup, host, name), price in account.app_prices.items()}
    in_file = [price for name, price in account.settings.prices.items() if public_name(name).lower() == model.lower()]
    found = stored.get(("", provider, model)), stored.get((configuration, provider, model)), *in_file[:1]
    return [price for price in found if price is not None]


def context_window(model: str) -> int | None:
    """The most tokens that the model holds, or None if that is not listed."""
    name = re.sub(r"^(claude-.*)-\d{8}$", r"\1", model)
    common = next((int(row["window"]) for row in common_rows() if row["model"] == name), None)
    return common or getattr(_listing(model, None), "context_window", None)


def price_names(account: Account) -> tuple[list[str], list[str]]:
    """The names of the prices in acb.toml that these requests use, and of those that match no model in the history."""
    names = {name: public_name(name).lower() for name in account.settings.prices}
    here, anywhere = (
        {model.lower() for model in rows.model.unique()} for rows in (account.requests, account.whole().requests)
    )
    return [name for name in names if names[name] in here], [name for name in names if names[name] not in anywhere]


def _surcharge(rows: pd.DataFrame) -> Any:
    factors = np.ones(len(rows))
    for column, value, models, factor in SURCHARGES:
        if column in rows and (marked := rows[column].isin([value])).any():
            applies = [model for model in rows.model[marked].unique() if re.search(models, model, re.I)]
            factors[marked & rows.model.isin(applies)] *= factor
    return factors


def prices(rows: pd.DataFrame, account: Account) -> pd.DataFrame:
    """Each row's price per token, and per request, in the chosen currency."""
    settings = account.settings
    per_usd = settings.cny_per_usd if settings.currency == "CNY" else 1
    prompts = (rows.prompt_tokens / rows.calls.fillna(1)).to_numpy(float)
    values = np.full((len(rows), len(COLUMNS)), np.nan)
    groups: Any = (
        rows[["model", "provider", "configuration"]].fillna("").groupby(["model", "provider", "configuration"])
    )
    for (model, provider, configuration), at in groups.indices.items():
        values[at, :PER_REQUEST] = list_prices(
            model, provider, rows.time.iloc[at], prompts[at], settings.currency, per_usd
        )
        values[at] = _complete(values[at], model, settings)
        for own in _own_prices(account, model, provider, configuration):
            values[at] = _complete(_overlaid(values[at], own, settings), model, settings)
    by_tokens = np.where(np.isnan(values[:, PER_REQUEST]), _surcharge(rows) / MILLION, np.nan)
    values[:, :PER_REQUEST] *= by_tokens[:, None]
    return pd.DataFrame(values, index=rows.index, columns=COLUMNS)


def assumed_prices(table: pd.DataFrame, account: Account) -> pd.DataFrame:
    """For weighing only: unpriced rows get the account's mean input price, and `cached_price_ratio` of it.

    Where the bill goes by the request, a miss costs nothing more.
    """
    flat = table.per_request.notna()
    table = table.mask(table.input.eq(0), axis=0)
    usual = table.input.mean() if table.input.notna().any() else 1.0
    table = table.fillna(dict.fromkeys(PARTS, usual) | {"cached": usual * account.settings.cached_price_ratio})
    return table.mask(flat, 0, axis=0)


def miss_price(price: Any, written: Any, for_long: Any) -> Any:
    """The price of an uncached token, when that share of them is written, and that share of those for long."""
    write = price.cache_write + for_long * (price.cache_write_1h - price.cache_write)
    return price.input + written * (write - price.input)


def input_cost(prompt: Any, cached: Any, miss: Any, read: Any) -> Any:
    """The one formula, for the bill and for every replay."""
    return (prompt - cached) * miss + cached * read


def costs(rows: pd.DataFrame, price: pd.DataFrame) -> pd.DataFrame:
    """`input_cost` and `cost` per row, and the price of one token missed (writes included), read and written out."""
    cached, output = rows.cached_tokens.astype(float), rows.output_tokens.astype(float).fillna(0)
    written = rows.cache_write_tokens.astype(float).fillna(0)
    for_long = (rows.cache_write_1h_tokens.astype(float) / written).clip(upper=1).fillna(0)
    miss = miss_price(price, (written / (rows.prompt_tokens - cached)).fillna(1), for_long)
    sent = input_cost(rows.prompt_tokens, cached, miss, price.cached)
    by_tokens = sent + (output * price.output).where(output > 0, 0)
    return pd.DataFrame(
        {
            "input_cost": sent,
            "cost": by_tokens.fillna(price.per_request * rows.calls.astype(float)),
            "miss_price": miss,
            "read_price": price.cached,
            "output_price": price.output,
        }
    )
