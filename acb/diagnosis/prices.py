"""What requests cost. A model with no known price has no cost, never a zero.

Each source overrides those before it: the cost that the agent recorded, the list price, the app's prices, acb.toml.
"""

import csv
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.terms import has_explicit_cache
from acb.privacy import public_name
from acb.providers import maker
from acb.settings import Price, Settings

PARTS = ["input", "cached", "cache_write", "cache_write_1h", "output"]
COLUMNS = [*PARTS, "per_request"]
INPUT, CACHED, WRITE, LONG_WRITE, OUTPUT, PER_REQUEST = range(len(COLUMNS))
LISTED_AS = "input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok", "output_mtok"
MILLION = 1e6
PRICE_STEP = "15min"  # prices change on no finer grid
WRITE_FACTORS = {"anthropic": (1.25, 2.0), "moonshot": (1.0, 2.0)}  # of the input price, for five minutes and an hour
LONG_WRITE_FACTOR = 2  # elsewhere a write fee doubles for the longer lifetime
QWEN_AUTOMATIC_READ, QWEN_EXPLICIT_READ, QWEN_WRITE = 0.2, 0.1, 1.25  # of the input price
USUAL_OUTPUT = 4  # times the input price, where recorded costs do not show it
# A request's column, its values, the models that it applies to, and the factor on every token price.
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
# In provider/model: a router's free tier, a program that runs models locally, a file of weights, or an Ollama tag.
FREE = (
    r"[:-]free$|(^|/)(ollama|lm[ _-]?studio|llama[ ._-]?cpp|mnn|(openai_)?local(host)?)/(?!.*cloud$)"
    r"|\.(gguf|mnn|safetensors)$|:[\dx.]+b\b(?!.*cloud$)"
)
# Hosts that set their own prices: what logs call them, and what genai-prices does.
HOSTS = {
    "aws": r"bedrock|\baws\b|(^|[./])anthropic\.claude",
    "google": r"vertex",
    "openrouter": r"openrouter",
    "azure": r"azure",
    "fireworks": r"fireworks",
    "together": r"together",
    "novita": r"novita",
    "groq": r"groq",
    "unlisted": r"dashscope|aliyun|bailian|deepinfra|siliconflow|doubao|volc",
}
HOSTED_DEEPSEEK_READ = 0.2  # of the input price, where DeepSeek itself asks 0.02
# Off-peak (miss, hit, output) from each UTC time on, as listed in December 2026.
DEEPSEEK: list[tuple[str, str, dict[str, tuple[float, float, float]]]] = [
    ("2026-04-24", "flash", {"USD": (0.14, 0.0028, 0.28)}),
    ("2026-04-24", "pro", {"USD": (0.435, 0.003625, 0.87)}),
    ("2026-08-16 16:00", "flash", {"USD": (0.22, 0.007, 0.66)}),
    ("2026-08-16 16:00", "pro", {"USD": (0.66, 0.022, 1.98), "CNY": (4.5, 0.15, 13.5)}),
    ("2026-09-10", "flash", {"USD": (0.15, 0.003, 0.60), "CNY": (1, 0.02, 4)}),
]
PEAK_SINCE, QUIET_WEEKENDS_SINCE = "2026-08-16 16:00", "2026-08-22 16:00"
PEAK_HOURS_UTC, PEAK_FACTOR = (1, 2, 3, 6, 7, 8, 9), 2
SATURDAY = 5
HOLIDAYS = ["2026-09-25", *(f"2026-10-0{day}" for day in range(1, 8)), "2027-01-01"]
# Importing genai-prices takes longer than diagnosing most histories, so this file repeats it for the commonest models.
COMMON = Path(__file__).with_name("common_prices.csv")
COMMON_AS_OF, COMMON_VERSION = pd.Timestamp("2026-12-26", tz="UTC"), "0.4.0"


QWEN_HOSTS = "openrouter", "novita"  # genai-prices does not list Alibaba, but these two resell its models


def _host(model: str, provider: str) -> str | None:
    return next((host for host, sign in HOSTS.items() if re.search(sign, f"{provider}/{model}", re.I)), None)


def _is_peak(times: pd.Series) -> pd.Series:
    weekend = (times.dt.day_of_week >= SATURDAY) & (times >= QUIET_WEEKENDS_SINCE)
    holiday = times.dt.floor("D").isin(pd.to_datetime(HOLIDAYS, utc=True))
    peak: pd.Series = (times >= PEAK_SINCE) & times.dt.hour.isin(PEAK_HOURS_UTC) & ~weekend & ~holiday
    return peak


def _deepseek(model: str, hosted: bool, times: pd.Series, currency: str, per_usd: float) -> Any:
    prices = np.full((len(times), len(PARTS)), np.nan)
    if named := re.fullmatch(
        r"deepseek-(?:v4(?:\.1)?-)?(flash|pro|chat|reasoner)(-\d{4})?", model.rpartition("/")[2].lower()
    ):
        for since, family, listed in DEEPSEEK:
            if family == ("pro" if named[1] == "pro" else "flash"):
                miss, hit, output = listed.get(currency) or np.multiply(listed["USD"], per_usd)
                prices[times >= since] = miss, HOSTED_DEEPSEEK_READ * miss if hosted else hit, miss, miss, output
        prices[_is_peak(times) & (not hosted)] *= PEAK_FACTOR
    return prices


@cache
def common_rows() -> list[dict[str, str]]:
    """A later row replaces an earlier one of its model, from its date on and above its prompt size."""
    return list(csv.DictReader(COMMON.read_text(encoding="utf-8").splitlines()))


def _common_is_current(times: pd.Series) -> bool:
    """A newer genai-prices may know of a later change."""
    if times.max() < COMMON_AS_OF:
        return True
    from importlib.metadata import version

    return version("genai-prices") == COMMON_VERSION


@cache
def _spellings(model: str) -> list[str]:
    """Gateways add a prefix or a suffix, and write Claude's versions with dots. A date may follow the name."""
    bare = model.rpartition("/")[2]
    core = re.sub(r"^([a-z-]+\.)?anthropic\.|(-v\d+)?:.*|@.*", "", bare)
    dashed = core.replace(".", "-") if maker(model) == "anthropic" else core
    undated = re.sub(r"-(20\d\d-?)?[01]\d-?[0-3]\d$", "", dashed)
    return list(dict.fromkeys([model, model.partition("/")[2] or model, bare, core, dashed, undated]))


def _common_rows_of(model: str) -> list[dict[str, str]]:
    return [row for row in common_rows() if row["model"] in _spellings(model)]


def _common(model: str, times: pd.Series, prompts: Any) -> Any:
    """None if the file does not settle it."""
    if not (rows := _common_rows_of(model)) or not _common_is_current(times):
        return None
    prices = np.full((len(times), len(PARTS)), np.nan)
    for row in rows:
        at = prompts > int(row["above_tokens"]) if row["above_tokens"] else np.ones(len(times), bool)
        if row["since"]:
            at &= (times >= pd.Timestamp(row["since"], tz="UTC")).to_numpy()
        prices[at] = [float(row[part] or "nan") for part in PARTS]
    return prices


@cache
def _listing(model: str, host: str | None) -> Any:
    """The entry of genai-prices for this model at this host, or at its maker. None if there is none."""
    from genai_prices import Usage, calc_price

    for name in _spellings(model):
        with suppress(LookupError):
            return calc_price(Usage(input_tokens=0), name, provider_id=host).model
    return None


def _by_tier(price: Any, prompts: Any) -> Any:
    """Long prompts can have their own price."""
    values = np.full(len(prompts), np.nan if price is None else float(getattr(price, "base", price)))
    for tier in getattr(price, "tiers", ()):
        values[prompts > tier.start] = float(tier.price)
    return values


def _as_listed(listing: Any, times: pd.Series, prompts: Any) -> Any:
    """Each request at the price of its own date and time of day."""
    prices = np.full((len(times), len(PARTS)), np.nan)
    moments, distinct = pd.factorize(times.dt.floor(PRICE_STEP))
    in_force = [listing.get_prices(moment) for moment in pd.DatetimeIndex(distinct).to_pydatetime()]
    for price in {id(price): price for price in in_force}.values():
        at = np.array([other is price for other in in_force])[moments]
        prices[at] = np.column_stack([_by_tier(getattr(price, name), prompts[at]) for name in LISTED_AS])
    return prices


def _qwen(model: str, explicit: bool, times: pd.Series, prompts: Any) -> Any:
    """A reseller's input and output prices, with Alibaba's cache prices. None if neither lists the model."""
    names = [f"qwen/{name.lower()}" for name in _spellings(model) if "/" not in name]
    if listing := next(filter(None, (_listing(name, host) for host in QWEN_HOSTS for name in names)), None):
        prices = _as_listed(listing, times, prompts)
        factors = (QWEN_EXPLICIT_READ, QWEN_WRITE, np.nan) if explicit else (QWEN_AUTOMATIC_READ, 1, 1)
        prices[:, CACHED:OUTPUT] = np.outer(prices[:, INPUT], factors)
        return prices
    return None


def _list_prices(model: str, provider: str, times: pd.Series, prompts: Any, account: Account) -> Any:
    """Each request's PARTS per million tokens: the host's price where it lists one, else the maker's, else NaN."""
    host, per_usd = _host(model, provider), _per_usd(account.settings)
    if re.search(FREE, f"{provider}/{model}", re.I):
        return np.zeros((len(times), len(PARTS)))
    if host and (listing := _listing(model, host)):
        return _as_listed(listing, times, prompts) * per_usd
    if maker(model) == "alibaba":
        prices = _qwen(model, has_explicit_cache(model, account), times, prompts)
    else:
        prices = _common(model, times, prompts)
    if prices is not None:
        return prices * per_usd
    prices = _deepseek(model, bool(host), times, account.settings.currency, per_usd)
    unlisted = np.isnan(prices[:, INPUT])
    if unlisted.any() and (listing := _listing(model, None)):
        prices[unlisted] = _as_listed(listing, times[unlisted], prompts[unlisted]) * per_usd
    return prices


def context_window(model: str) -> int | None:
    """The most tokens that the model holds, or None if that is not listed."""
    common = next((int(row["window"]) for row in _common_rows_of(model)), None)
    return common or getattr(_listing(model, None), "context_window", None)


def _per_usd(settings: Settings) -> float:
    return settings.cny_per_usd if settings.currency == "CNY" else 1


def _complete(prices: Any, model: str, settings: Settings) -> Any:
    """Fill in the cache prices that nobody lists."""
    fresh, write = prices[:, INPUT], prices[:, WRITE]
    if factors := WRITE_FACTORS.get(maker(model) or ""):
        short, long = (factor * fresh for factor in factors)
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


def price_names(account: Account) -> tuple[list[str], list[str]]:
    """The names of the prices in acb.toml that these requests use, and of those that match no model in the history."""
    names = {name: public_name(name).lower() for name in account.settings.prices}
    here, anywhere = (
        {model.lower() for model in rows.model.unique()} for rows in (account.requests, account.whole().requests)
    )
    return [name for name in names if names[name] in here], [name for name in names if names[name] not in anywhere]


def _surcharge(rows: pd.DataFrame) -> Any:
    factors = np.ones(len(rows))
    for column, values, models, factor in SURCHARGES:
        if column in rows and (marked := rows[column].isin(values)).any():
            applies = [model for model in rows.model[marked].unique() if re.search(models, model, re.I)]
            factors[marked & rows.model.isin(applies)] *= factor
    return factors


def _from_recorded(model: str, seq: pd.Series, account: Account) -> Any:
    """For these requests, PARTS in USD per million tokens that give the cost which the agent recorded. Else NaN.

    A request with no cost of its own gets the model's usual prices. A recorded 0 may only mean "not known".
    """
    rows = account.whole().requests
    rows = rows[
        (rows.recorded_cost > 0) & (rows.prompt_tokens > 0) & rows.cached_tokens.notna() & (rows.model == model)
    ]
    if rows.empty:
        return np.nan
    cached, written, output = (
        rows[f"{part}_tokens"].to_numpy(float, na_value=0) for part in ("cached", "cache_write", "output")
    )
    tokens = np.column_stack([rows.prompt_tokens - cached - written, cached, written, output]) / MILLION
    paid, used = rows.recorded_cost.to_numpy(float), tokens.any(axis=0)
    usual = np.array([1, account.settings.cached_price_ratio, 1, USUAL_OUTPUT])
    usual = usual * paid.sum() / (tokens @ usual).sum()
    # Costs are linear in the tokens, so enough requests give the prices back, unless they changed meanwhile.
    fitted, _, rank, _ = np.linalg.lstsq(tokens[:, used], paid)
    if rank == used.sum() and (fitted > 0).all():
        usual[used] = fitted
    exactly = pd.Series(paid / (tokens @ usual), rows.seq).reindex(seq).fillna(1)
    return np.outer(exactly, usual[[0, 1, 2, 2, 3]])  # both kinds of write cost alike


def prices(rows: pd.DataFrame, account: Account) -> pd.DataFrame:
    """Each row's price per token and per request, in the chosen currency. `recorded`: a recorded cost gave it."""
    settings, routes = account.settings, ["model", "provider", "configuration"]
    prompts = (rows.prompt_tokens / rows.calls.fillna(1)).to_numpy(float)
    values, recorded = np.full((len(rows), len(COLUMNS)), np.nan), np.zeros(len(rows), bool)
    groups: Any = rows[routes].fillna("").groupby(routes)
    for (model, provider, configuration), at in groups.indices.items():
        values[at, :PER_REQUEST] = _list_prices(model, provider, rows.time.iloc[at], prompts[at], account)
        values[at] = _complete(values[at], model, settings)
        for own in _own_prices(account, model, provider, configuration):
            values[at] = _complete(_overlaid(values[at], own, settings), model, settings)
        if len(unknown := at[np.isnan(values[at][:, [INPUT, PER_REQUEST]]).all(axis=1)]):
            values[unknown, :PER_REQUEST] = _from_recorded(model, rows.seq.iloc[unknown], account) * _per_usd(settings)
            recorded[unknown] = ~np.isnan(values[unknown, INPUT])
    surcharge = np.where(recorded, 1, _surcharge(rows))  # a recorded cost holds it already
    values[:, :PER_REQUEST] *= np.where(np.isnan(values[:, PER_REQUEST]), surcharge / MILLION, np.nan)[:, None]
    return pd.DataFrame(values, index=rows.index, columns=COLUMNS).assign(recorded=recorded)


def assumed_prices(table: pd.DataFrame, account: Account) -> pd.DataFrame:
    """For weighing only: unpriced and free rows get the account's mean input price, and `cached_price_ratio` of it.

    Where the bill goes by the request, a miss costs nothing more.
    """
    flat = table.per_request.notna()
    table = table[COLUMNS].mask(table.input.eq(0), axis=0)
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
