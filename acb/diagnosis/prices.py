"""What requests cost. A model with no known price has no cost, never a zero.

Each source overrides those before it: the cost that the agent recorded, the list price, the app's
prices, acb.toml. But prices give no cost without a cache figure, so there the recorded cost stands.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.arrays import Arrays, Columns, for_each, groups, or_zero
from acb.diagnosis.terms import has_explicit_cache
from acb.list_prices import CACHED, INPUT, LONG_WRITE, PARTS, WRITE, list_prices, per_dollar
from acb.privacy import public_name
from acb.providers import maker
from acb.settings import Price, Settings

COLUMNS, PER_REQUEST = [*PARTS, "per_request"], len(PARTS)
PRICES = [f"price_{name}" for name in COLUMNS]
MILLION = 1e6
WRITE_FACTORS = {
    "anthropic": (1.25, 2.0),
    "moonshot": (1.0, 2.0),
}  # of the input price, for five minutes and an hour
LONG_WRITE_FACTOR = 2  # elsewhere a write fee doubles for the longer lifetime
USUAL_OUTPUT = 4  # times the input price, where recorded costs do not show it
# A request's column, its values, the models that it applies to, and the factor on every token
# price.
SURCHARGES = [
    ("speed", ["fast"], r"opus-4[-.][67]", 6.0),
    ("speed", ["fast"], r"^(?!.*opus-4[-.][67])", 2.0),
    ("region", ["us"], r"claude", 1.1),
    ("service_tier", ["priority", "fast"], r"gpt-5\.5", 2.5),
    ("service_tier", ["priority", "fast"], r"gpt-(?!5\.5)|\bo[134]\b", 2.0),
    ("service_tier", ["ultrafast"], r"gpt-6-astra|gpt-6\.1-sol", 6.0),
    ("service_tier", ["ultrafast"], r"gpt-6\.2", 3.0),
    ("service_tier", ["flex", "batch"], r"", 0.5),
]


def _complete(prices: Any, model: str, settings: Settings) -> Any:
    """Fill in the cache prices that nobody lists."""
    fresh, write = prices[:, INPUT], prices[:, WRITE]
    if factors := WRITE_FACTORS.get(maker(model) or ""):
        short, long = (factor * fresh for factor in factors)
    else:
        short, long = (
            fresh,
            np.where(write > fresh, LONG_WRITE_FACTOR * write, np.fmin(write, fresh)),
        )
    usual = prices.copy()
    usual[:, CACHED], usual[:, WRITE], usual[:, LONG_WRITE] = (
        settings.cached_price_ratio * fresh,
        short,
        long,
    )
    return np.where(np.isnan(prices), usual, prices)


def _overlaid(prices: Any, own: Price, settings: Settings) -> Any:
    """The user's price over the earlier one. A cache price that is left out keeps its
    proportion."""
    given = np.array([getattr(own, name) for name in COLUMNS], float)
    given = given * per_dollar(settings.currency, settings) / per_dollar(own.currency, settings)
    for leader, followers in (INPUT, [CACHED, WRITE, LONG_WRITE]), (WRITE, [LONG_WRITE]):
        if not np.isnan(given[leader]):
            earlier = np.where(prices[:, leader] > 0, prices[:, leader], np.nan)
            prices[:, followers] *= (given[leader] / earlier)[:, None]
    if not np.isnan(given).all():
        prices[:, PER_REQUEST] = np.nan  # token prices replace an earlier price per request
    return np.where(np.isnan(given), prices, given)


def _own_prices(account: Account, model: str, provider: str, configuration: str) -> list[Price]:
    """Those in the backup, then those in acb.toml."""
    stored = {
        (setup, host, public_name(name)): price
        for (setup, host, name), price in account.app_prices.items()
    }
    in_file = [
        price
        for name, price in account.settings.prices.items()
        if public_name(name).lower() == model.lower()
    ]
    found = (
        stored.get(("", provider, model)),
        stored.get((configuration, provider, model)),
        *in_file[:1],
    )
    return [price for price in found if price is not None]


def price_names(account: Account) -> tuple[list[str], list[str]]:
    """The names of the prices in acb.toml that these requests use, and of those that match no model
    in the history."""
    names = {name: public_name(name).lower() for name in account.settings.prices}
    sides = (account.requests, account.whole().requests)
    here, anywhere = (
        {model.lower() for model in rows.model.unique()} if names else () for rows in sides
    )
    return [name for name in names if names[name] in here], [
        name for name in names if names[name] not in anywhere
    ]


def _surcharge(s: Arrays) -> Any:
    factors = np.ones(len(s.model))
    for column, values, models, factor in SURCHARGES:
        if set(values) & set(getattr(s, column).categories):
            applies = [model for model in s.model.categories if re.search(models, model, re.I)]
            factors[getattr(s, column).isin(values) & s.model.isin(applies)] *= factor
    return factors


def _from_recorded(model: str, seq: Any, account: Account) -> Any:
    """For these requests, PARTS in USD per million tokens that give the cost which the agent
    recorded. Else NaN.

    A request with no cost of its own gets the model's usual prices. A recorded 0 may only mean "not
    known".
    """
    s = Arrays(account.whole().requests)
    rows = s[(s.recorded_cost > 0) & (s.model == model)]
    if not len(paid := rows.recorded_cost):
        return np.nan
    cached, written, output = map(
        or_zero, (rows.cached_tokens, rows.cache_write_tokens, rows.output_tokens)
    )
    tokens = (
        np.column_stack([rows.prompt_tokens - cached - written, cached, written, output]) / MILLION
    )
    # A request with no cache figure may have had a discount, so it teaches the prices only if no
    # other can.
    teaches = ~np.isnan(rows.cached_tokens) | np.isnan(rows.cached_tokens).all()
    usual, used = (
        np.array([1, account.settings.cached_price_ratio, 1, USUAL_OUTPUT]),
        tokens[teaches].any(axis=0),
    )
    usual = usual * paid[teaches].sum() / (tokens[teaches] @ usual).sum()
    # Costs are linear in the tokens, so enough requests give the prices back, unless they changed
    # meanwhile.
    fitted, _, rank, _ = np.linalg.lstsq(tokens[teaches][:, used], paid[teaches])
    if rank == used.sum() and (fitted > 0).all():
        usual[used] = fitted
    exactly = pd.Series(paid / (tokens @ usual), rows.seq).reindex(seq).fillna(1)
    return np.outer(exactly, usual[[0, 1, 2, 2, 3]])  # both kinds of write cost alike


def _only_recorded(s: Arrays) -> Any:
    return (s.recorded_cost > 0) & np.isnan(s.cached_tokens)


def prices(s: Arrays, account: Account) -> Columns:
    """Each row's price per token and per request, in the chosen currency, as `price_input` and so
    on.

    `price_recorded`: a recorded cost gave it.
    """
    settings, prompts = account.settings, s.prompt_tokens / np.where(np.isnan(s.calls), 1, s.calls)
    values, recorded = np.full((len(prompts), len(COLUMNS)), np.nan), np.zeros(len(prompts), bool)
    route = [for_each(names, str) for names in (s.model, s.provider, s.configuration)]
    only_recorded = _only_recorded(s)
    for at in groups(*route):
        model, provider, configuration = (names[at[0]] for names in route)
        found, explicit = values[at], has_explicit_cache(model, account)
        found[:, :PER_REQUEST] = list_prices(
            model, provider, s.time[at], prompts[at], explicit, settings
        )
        found = _complete(found, model, settings)
        for own in _own_prices(account, model, provider, configuration):
            found = _complete(_overlaid(found, own, settings), model, settings)
        values[at] = found
        if len(
            unknown := at[
                (np.isnan(found[:, INPUT]) | only_recorded[at]) & np.isnan(found[:, PER_REQUEST])
            ]
        ):
            in_dollars = _from_recorded(model, s.seq[unknown], account)
            values[unknown, :PER_REQUEST] = in_dollars * per_dollar(settings.currency, settings)
            recorded[unknown] = ~np.isnan(values[unknown, INPUT])
    surcharge = np.where(recorded, 1, _surcharge(s))  # a recorded cost holds it already
    values[:, :PER_REQUEST] *= np.where(
        np.isnan(values[:, PER_REQUEST]), surcharge / MILLION, np.nan
    )[:, None]
    return dict(zip(PRICES, values.T.copy(), strict=True)) | {"price_recorded": recorded}


def _assumed(s: Arrays, settings: Settings) -> Arrays:
    """For weighing only: unpriced and free rows get the account's mean input price, and
    `cached_price_ratio` of it.

    Where the bill goes by the request, a miss costs nothing more.
    """
    is_priced, by_token = s.price_input > 0, np.isnan(s.price_per_request)
    usual = s.price_input[is_priced].mean() if is_priced.any() else 1.0
    stand_ins = dict.fromkeys(PRICES, usual) | {"price_cached": usual * settings.cached_price_ratio}
    known = {name: (s.price_input != 0) & ~np.isnan(getattr(s, name)) for name in PRICES}
    return s[:].add(
        **{
            name: np.where(known[name], getattr(s, name), stand_ins[name]) * by_token
            for name in PRICES
        }
    )


def miss_price(s: Arrays, written: Any, for_long: Any) -> Any:
    """The price of an uncached token, when that share of them is written, and that share of those
    for long."""
    write = s.price_cache_write + for_long * (s.price_cache_write_1h - s.price_cache_write)
    return s.price_input + written * (write - s.price_input)


def input_cost(prompt: Any, cached: Any, miss: Any, read: Any) -> Any:
    """The one formula, for the bill and for every replay."""
    return (prompt - cached) * miss + cached * read


def costs(s: Arrays, settings: Settings) -> Columns:
    """Each row's costs, and the price of one token missed (writes included), read and written out.

    The weights are the same costs at prices that stand in for unknown ones.
    """
    written, assumed = or_zero(s.cache_write_tokens), _assumed(s, settings)
    output = or_zero(s.output_tokens) + s.unlogged_output_tokens
    read = np.where(
        _only_recorded(s), 0, s.read
    )  # their prices are scaled to give the recorded cost with none read
    share, for_long = (
        written / (s.prompt_tokens - read),
        or_zero(np.minimum(s.cache_write_1h_tokens / written, 1)),
    )
    miss, miss_weight = (
        miss_price(rows, np.where(np.isnan(share), 1, share), for_long) for rows in (s, assumed)
    )
    sent = input_cost(s.prompt_tokens, read, miss, s.price_cached)
    by_tokens = sent + np.where(output > 0, output * s.price_output, 0)
    return {
        "input_cost": sent,
        "cost": np.where(np.isnan(by_tokens), s.price_per_request * s.calls, by_tokens),
        "miss_price": miss,
        "read_price": s.price_cached,
        "output_price": s.price_output,
        "lost_cost": s.lost_tokens * (miss - s.price_cached),
        "input_weight": input_cost(s.prompt_tokens, s.read, miss_weight, assumed.price_cached),
        "lost_weight": s.lost_tokens * (miss_weight - assumed.price_cached),
        "by_request": ~np.isnan(s.price_per_request),
        "unpriced": np.isnan(s.price_input) & np.isnan(s.price_per_request),
    }
