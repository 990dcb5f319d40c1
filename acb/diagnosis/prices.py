"""The prices of each request. A model with no known price has no cost, never a zero.

Each of these overrides those before it: the cost that the agent recorded, the list price, the app's
prices, and acb.toml. But prices give no cost without a cache figure, so a request that lacks one
keeps its recorded cost. What an export says was billed overrides them all.
"""

import math
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.roles import implied_models
from acb.diagnosis.terms import has_explicit_cache
from acb.list_prices import PARTS, list_prices, per_dollar
from acb.privacy import public_name
from acb.providers import maker
from acb.settings import Price, Settings

COLUMNS = [*PARTS, "per_request"]
PRICES = [f"price_{name}" for name in COLUMNS]
MILLION = 1e6

# What a write costs for five minutes and for an hour, as multiples of the input price.
WRITE_FACTORS = {"anthropic": (1.25, 2.0), "moonshot": (1.0, 2.0)}
# Other makers that charge for a write double that price for the longer lifetime.
LONG_WRITE_FACTOR = 2
# An output token costs this many input tokens, where the recorded costs do not show its price.
USUAL_OUTPUT = 4


class Surcharge(NamedTuple):
    """A factor on every token price, for requests with one of these values in this column."""

    column: str
    values: list[str]
    models: str  # a pattern
    factor: float


SURCHARGES = [
    Surcharge("speed", ["fast"], r"opus-4[-.][67]", 6.0),
    Surcharge("speed", ["fast"], r"^(?!.*opus-4[-.][67])", 2.0),
    Surcharge("region", ["us"], r"claude", 1.1),
    Surcharge("service_tier", ["priority", "fast"], r"gpt-5\.5", 2.5),
    Surcharge("service_tier", ["priority", "fast"], r"gpt-(?!5\.5)|\bo[134]\b", 2.0),
    Surcharge("service_tier", ["ultrafast"], r"gpt-6-astra|gpt-6\.1-sol", 6.0),
    Surcharge("service_tier", ["ultrafast"], r"gpt-6\.2", 3.0),
    Surcharge("service_tier", ["flex", "batch"], r"", 0.5),
]


def input_cost(prompt: Any, cached: Any, miss: Any, read: Any) -> Any:
    """What prompts cost, at a `miss` and a `read` price. The bill and every replay use this."""
    return (prompt - cached) * miss + cached * read


def miss_price(rows: Any, written: Any, for_long: Any) -> Any:
    """The price of one uncached token, for rows that have the columns of `prices`.

    `written` is the share of the uncached tokens that is written to the cache, and `for_long` is
    the share of those that is written for the long lifetime.
    """
    long_fee = rows.price_cache_write_1h - rows.price_cache_write
    write_price = rows.price_cache_write + for_long * long_fee
    return rows.price_input + written * (write_price - rows.price_input)


def prices(rows: pd.DataFrame, account: Account) -> pd.DataFrame:
    """Each request's prices, in the chosen currency. An unknown price is NaN.

    price_input           One uncached token that is not written to the cache.
    price_cached          One token that is read from the cache.
    price_cache_write     One token that is written for the usual lifetime.
    price_cache_write_1h  One token that is written for the long lifetime.
    price_output          One output token.
    price_per_request     One request, if the bill goes by the request. Tokens then have no price.
    price_recorded        The token prices come from a cost that the agent recorded.
    """
    requests = rows.reset_index(drop=True)  # the replay asks about one row at several sizes
    route = [requests[name].fillna("") for name in ("model", "provider", "configuration")]
    by_route = [
        _route_prices(own, account, *map(str, names)) for names, own in requests.groupby(route)
    ]
    table = pd.concat(by_route).sort_index()

    # A recorded cost has any surcharge in it already.
    surcharge = _surcharge(requests).mask(table.recorded, 1)
    per_token = (surcharge / MILLION).where(table.per_request.isna())
    table[PARTS] = table[PARTS].mul(per_token, axis="index")
    return table.add_prefix("price_").set_axis(rows.index)


def _route_prices(
    rows: pd.DataFrame, account: Account, model: str, provider: str, configuration: str
) -> pd.DataFrame:
    """COLUMNS, with tokens priced by the million, for the requests that went one way."""
    settings = account.settings
    prompts = rows.prompt_tokens / rows.calls.astype(float).fillna(1)
    # The sum of a day says nothing of one prompt's size, and so earns no long prompt's price.
    prompts = prompts.mask(rows["export"].notna() & rows.calls.isna(), 0)
    explicit_cache = has_explicit_cache(model, account)
    cached_as = implied_models(rows.head(1)).iloc[0]

    table = list_prices(model, provider, rows.time, prompts, explicit_cache, settings)
    table = _with_cache_prices(table.assign(per_request=math.nan), cached_as, settings)
    for own in _own_prices(account, model, provider, configuration):
        table = _with_cache_prices(_overlaid(table, own, settings), cached_as, settings)

    is_billed = rows.billed_cost.notna()
    table["per_request"] = table.per_request.mask(is_billed)
    has_no_price = table.input.isna() | only_recorded(rows)
    needs_recorded = (has_no_price | is_billed) & table.per_request.isna()
    if needs_recorded.any():
        in_dollars = _from_recorded(rows[needs_recorded], model, account)
        table.loc[needs_recorded, PARTS] = in_dollars * per_dollar(settings.currency, settings)
    return table.assign(recorded=needs_recorded & table.input.notna())


def _with_cache_prices(table: pd.DataFrame, model: str, settings: Settings) -> pd.DataFrame:
    """Fill in the cache prices that nobody lists, from the input price."""
    factors = WRITE_FACTORS.get(maker(model) or "")
    if factors:
        short, long = (factor * table.input for factor in factors)
    else:
        short = table.cache_write.fillna(table.input)
        long = short.mask(short > table.input, LONG_WRITE_FACTOR * short)
    return table.assign(
        cached=table.cached.fillna(settings.cached_price_ratio * table.input),
        cache_write=table.cache_write.fillna(short),
        cache_write_1h=table.cache_write_1h.fillna(long),
    )


def _own_prices(account: Account, model: str, provider: str, configuration: str) -> list[Price]:
    """The user's prices for a model: the app's, then its configuration's, then acb.toml's."""
    in_app = {
        (setup, host, public_name(name)): price
        for (setup, host, name), price in account.app_prices.items()
    }
    in_file = (
        price
        for name, price in account.settings.prices.items()
        if public_name(name).lower() == model.lower()
    )
    found = [
        in_app.get(("", provider, model)),
        in_app.get((configuration, provider, model)),
        next(in_file, None),
    ]
    return [price for price in found if price is not None]


def _overlaid(table: pd.DataFrame, own: Price, settings: Settings) -> pd.DataFrame:
    """The user's price over the earlier ones."""
    given = pd.Series({name: getattr(own, name) for name in COLUMNS}, dtype=float).dropna()
    given = given * per_dollar(settings.currency, settings) / per_dollar(own.currency, settings)
    if given.empty:
        return table

    # Token prices replace an earlier price per request.
    table = table.assign(per_request=math.nan)
    # A cache price that is left out keeps its proportion to the price that it follows.
    followers = {
        "input": ["cached", "cache_write", "cache_write_1h"],
        "cache_write": ["cache_write_1h"],
    }
    for leader, names in followers.items():
        if leader in given:
            earlier = table[leader].where(table[leader] > 0)
            table[names] = table[names].mul(given[leader] / earlier, axis="index")
    return table.assign(**dict(given))


def only_recorded(rows: pd.DataFrame) -> pd.Series:
    """The requests that have a recorded cost, but no cache figure to work a cost out from."""
    return ((rows.recorded_cost > 0) | rows.billed_cost.notna()) & rows.cached_tokens.isna()


def billed_in(currency: str, rows: pd.DataFrame, settings: Settings) -> pd.Series:
    """Each request's billed cost in this currency, or NaN."""
    own_rate = rows.billed_currency.map(lambda own: per_dollar(own, settings)).astype(float)
    converted: pd.Series = rows.billed_cost * (per_dollar(currency, settings) / own_rate)
    return converted


def _from_recorded(rows: pd.DataFrame, model: str, account: Account) -> pd.DataFrame:
    """PARTS, in USD per million tokens, that give each of these requests its recorded cost.

    A request with no cost of its own gets the model's usual prices. If the model has no recorded
    cost at all, the prices are NaN. A recorded 0 does not count, since it may mean "not known".
    """
    history = account.whole().requests
    history = history[history.model == model]
    recorded = history.recorded_cost.where(history.recorded_cost > 0)
    in_dollars = billed_in("USD", history, account.settings).fillna(recorded)
    paid = history.assign(recorded_cost=in_dollars)[in_dollars.notna()].set_index("seq")
    if paid.empty:
        return pd.DataFrame(math.nan, rows.index, PARTS)

    cached = paid.cached_tokens.astype(float).fillna(0)
    written = paid.cache_write_tokens.astype(float).fillna(0)
    tokens = pd.DataFrame(
        {
            "input": paid.prompt_tokens - cached - written,
            "cached": cached,
            "cache_write": written,
            "output": paid.output_tokens.astype(float).fillna(0),
        }
    )
    millions = tokens / MILLION

    # A request with no cache figure may have had a discount, so we fit to it only if we must.
    has_figure = paid.cached_tokens.notna()
    fit_to = paid.index[has_figure] if has_figure.any() else paid.index
    usual = _fitted_prices(millions.loc[fit_to], paid.recorded_cost.loc[fit_to], account.settings)

    own_scale = paid.recorded_cost / (millions * usual).sum(axis="columns")
    scale = rows.seq.map(own_scale).fillna(1)
    usual["cache_write_1h"] = usual["cache_write"]
    return pd.DataFrame({part: scale * usual[part] for part in PARTS})


def _fitted_prices(millions: pd.DataFrame, paid: pd.Series, settings: Settings) -> pd.Series:
    """The price of a million tokens of each kind, from what requests with these tokens cost."""
    ratios = pd.Series(
        {
            "input": 1,
            "cached": settings.cached_price_ratio,
            "cache_write": 1,
            "output": USUAL_OUTPUT,
        }
    )
    usual: pd.Series = ratios * paid.sum() / (millions @ ratios).sum()

    # A cost is linear in the tokens, so enough requests give the prices back. If they do not, as
    # when the prices changed meanwhile, the usual ratios stand.
    used = millions.columns[millions.any()]
    fitted, _, rank, _ = np.linalg.lstsq(millions[used], paid)
    if rank == len(used) and (fitted > 0).all():
        usual[used] = fitted
    return usual


def _surcharge(rows: pd.DataFrame) -> pd.Series:
    """The product of the SURCHARGES that apply to each request."""
    factors = pd.Series(1.0, rows.index)
    used = rows.model.unique()
    for surcharge in SURCHARGES:
        models = [model for model in used if re.search(surcharge.models, model, re.I)]
        applies = rows.model.isin(models) & rows[surcharge.column].isin(surcharge.values)
        factors = factors.mask(applies, factors * surcharge.factor)
    return factors


def price_names(account: Account) -> tuple[list[str], list[str]]:
    """The prices in acb.toml that these requests use, and those for no model in the history."""
    models = {name: public_name(name).lower() for name in account.settings.prices}
    here = {model.lower() for model in account.requests.model.unique()}
    anywhere = {model.lower() for model in account.whole().requests.model.unique()}
    used = [name for name, model in models.items() if model in here]
    unmatched = [name for name, model in models.items() if model not in anywhere]
    return used, unmatched
