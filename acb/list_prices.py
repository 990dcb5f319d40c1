"""List prices, per million tokens: each model's own, and those of the hosts that resell it.

They come from the genai-prices package. We add what it lacks: DeepSeek's peak hours and CNY prices,
MiMo's prices, Qwen's cache prices, and the names that plans give to models.
"""

import math
import re
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import pandas as pd

from acb.providers import maker
from acb.settings import Settings

# The kinds of token that have a price, and what genai-prices calls each.
LISTED_AS = {
    "input": "input_mtok",
    "cached": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "output": "output_mtok",
}
PARTS = list(LISTED_AS)
# Prices change only on the quarter hour.
PRICE_STEP = "15min"

# What marks a provider/model as free. Ollama's cloud models are not.
FREE = "|".join(
    [
        r"[:-]free$",  # a router's free tier
        # A program that runs models locally
        r"(^|/)(ollama|lm[ _-]?studio|llama[ ._-]?cpp|mnn|(openai_)?local(host)?)/(?!.*cloud$)",
        r"\.(gguf|mnn|safetensors)$",  # a file of weights
        r":[\dx.]+b\b(?!.*cloud$)",  # an Ollama size tag
    ]
)
# The hosts that set their own prices: the name in genai-prices, and what logs call them.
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

# genai-prices does not list Alibaba, but these two resell its models.
QWEN_HOSTS = ("openrouter", "novita")
# Alibaba's cache prices, as multiples of the input price.
QWEN_AUTOMATIC = {"cached": 0.2, "cache_write": 1, "cache_write_1h": 1}
QWEN_EXPLICIT = {"cached": 0.1, "cache_write": 1.25, "cache_write_1h": math.nan}


class OwnPrice(NamedTuple):
    """The off-peak prices of a miss, a hit and output, from a time in UTC on."""

    since: str
    family: str
    usd: tuple[float, float, float]
    cny: tuple[float, float, float] | None = None


# As listed in December 2026, oldest first.
DEEPSEEK = [
    OwnPrice("2026-04-24", "flash", usd=(0.14, 0.0028, 0.28)),
    OwnPrice("2026-04-24", "pro", usd=(0.435, 0.003625, 0.87)),
    OwnPrice("2026-08-16 16:00", "flash", usd=(0.22, 0.007, 0.66)),
    OwnPrice("2026-08-16 16:00", "pro", usd=(0.66, 0.022, 1.98), cny=(4.5, 0.15, 13.5)),
    OwnPrice("2026-09-10", "flash", usd=(0.15, 0.003, 0.60), cny=(1, 0.02, 4)),
]
DEEPSEEK_NAME = r"deepseek-(?:v4(?:\.1)?-)?(flash|pro|chat|reasoner)(-\d{4})?"
# At another host a hit costs this share of a miss, where DeepSeek itself asks 0.02.
HOSTED_DEEPSEEK_READ = 0.2

# Xiaomi's pay-as-you-go prices. V2.6 costs what V2.5 does. UltraSpeed's is OpenRouter's listing.
MIMO = [
    OwnPrice("2025-12-16", "v2-flash", usd=(0.10, 0.01, 0.30)),
    OwnPrice("2026-05-26 16:00", "flash", usd=(0.14, 0.0028, 0.28), cny=(1, 0.02, 2)),
    OwnPrice("2026-05-26 16:00", "pro", usd=(0.435, 0.0036, 0.87), cny=(3, 0.025, 6)),
    OwnPrice("2026-09-21", "ultraspeed", usd=(4.35, 0.036, 8.7)),
]
MIMO_FAMILIES = {
    "mimo-v2-flash": "v2-flash",
    "mimo-v2.5": "flash",
    "mimo-v2.6-flash": "flash",
    "mimo-v2.5-pro": "pro",
    "mimo-v2.6-pro": "pro",
    "mimo-v2.6-pro-ultraspeed": "ultraspeed",
}

# A pattern of a plan's names for a model, and the API's name for it.
PLAN_NAMES = {
    r"k3(-256k|-agent(-swarm|-ultra)?)?": "kimi-k3",
    r"k2p5": "kimi-k2.5",
    r"k2p6|k2d6-agent": "kimi-k2.6",
    r"k2p7|kimi-for-coding": "kimi-k2.7-code",
    r"kimi-for-coding-highspeed": "kimi-k2.7-code-highspeed",
    r"gemini-3-pro-(high|low)": "gemini-3-pro-preview",
    r"gemini-3\.1-pro-(high|low)": "gemini-3.1-pro-preview",
}
# What a name stood for until a time in UTC, the latest first. On 2026-09-11 kimi-for-coding moved
# on to K2.8 Preview, which has no list price, so it keeps that of K2.7 Code.
EARLIER_MODELS = {
    "kimi-for-coding": {
        "2026-06-12": "kimi-k2.6",
        "2026-04-20 15:30": "kimi-k2.5",
        "2026-01-27": "kimi-k2-thinking",
    }
}

# DeepSeek's peak hours. Weekends and holidays have none.
PEAK_FACTOR = 2
PEAK_HOURS_UTC = (1, 2, 3, 6, 7, 8, 9)
PEAK_SINCE = "2026-08-16 16:00"
QUIET_WEEKENDS_SINCE = "2026-08-22 16:00"
SATURDAY = 5
HOLIDAYS = [
    "2026-09-25",
    "2026-10-01",
    "2026-10-02",
    "2026-10-03",
    "2026-10-04",
    "2026-10-05",
    "2026-10-06",
    "2026-10-07",
    "2027-01-01",
]


def list_prices(
    model: str, provider: str, times: Any, prompts: Any, explicit_cache: bool, settings: Settings
) -> pd.DataFrame:
    """The price of a million tokens of each of PARTS, in the chosen currency.

    There is a row for each request, whose time and prompt tokens are in `times` and `prompts`. It
    has the host's price if the host lists one, or else the maker's, or else NaN.
    """
    requests = pd.DataFrame({"time": times, "prompt": prompts})
    route = f"{provider}/{model}"
    if re.search(FREE, route, re.I):
        return pd.DataFrame(0.0, requests.index, PARTS)

    exchange_rate = per_dollar(settings.currency, settings)
    host = next((name for name, sign in HOSTS.items() if re.search(sign, route, re.I)), None)
    if host and _listing(model, host):
        return _as_listed(_listing(model, host), requests) * exchange_rate
    if maker(model) == "alibaba" and _qwen_listing(model):
        return _qwen(model, explicit_cache, requests) * exchange_rate
    if family := MIMO_FAMILIES.get(_bare(model)):
        return _own(MIMO, family, requests.time, settings)
    if is_plan_name(model):
        behind = requests.groupby(models_behind(model, requests.time))
        tables = [_as_listed(_listing(str(name), None), own) for name, own in behind]
        return pd.concat(tables).reindex(requests.index) * exchange_rate

    prices = _deepseek(model, requests.time, host is not None, settings)
    if prices.input.isna().any() and _listing(model, None):
        return prices.fillna(_as_listed(_listing(model, None), requests) * exchange_rate)
    return prices


def _api_name(model: str) -> str:
    fitting = (name for plans, name in PLAN_NAMES.items() if re.fullmatch(plans, _bare(model)))
    return next(fitting, "")


def is_plan_name(model: str) -> bool:
    return bool(_api_name(model))


def models_behind(plan_name: str, times: pd.Series) -> pd.Series:
    """The API's name for the model that a plan's name stood for, at each of these times."""
    names = pd.Series(_api_name(plan_name), times.index)
    for until, earlier in EARLIER_MODELS.get(_bare(plan_name), {}).items():
        names = names.mask(times < until, earlier)
    return names


def context_window(model: str) -> int | None:
    """The most tokens that the model holds, or None if that is not listed."""
    listing = _listing(model, None)
    return listing.context_window if listing else None


def per_dollar(currency: str, settings: Settings) -> float:
    """How much of this currency one US dollar buys."""
    return settings.cny_per_usd if currency == "CNY" else 1


def _bare(model: str) -> str:
    """Without a router's prefix, and without the [1m] that asks a plan for its long window."""
    return model.rpartition("/")[2].lower().removesuffix("[1m]")


def _spellings(model: str) -> list[str]:
    """The names under which a model may be listed, the most exact first."""
    without_router = model.partition("/")[2] or model
    bare = model.rpartition("/")[2]
    without_cloud = re.sub(r"^([a-z-]+\.)?anthropic\.|(-v\d+)?:.*|@.*|\[1m\]$", "", bare)
    # Gateways write Claude's versions with dots.
    dashed = without_cloud.replace(".", "-") if maker(model) == "anthropic" else without_cloud
    undated = re.sub(r"-(20\d\d-?)?[01]\d-?[0-3]\d$", "", dashed)
    return list(dict.fromkeys([model, without_router, bare, without_cloud, dashed, undated]))


@cache
def _listing(model: str, host: str | None) -> Any:
    """The entry in genai-prices for a model at a host or, with no host, at its maker. Else None."""
    from genai_prices import Usage, calc_price  # slow to import, and DeepSeek's users never need it

    for name in _spellings(model):
        with suppress(LookupError):
            return calc_price(Usage(input_tokens=0), name, provider_id=host).model
    return None


def _as_listed(listing: Any, requests: pd.DataFrame) -> pd.DataFrame:
    """PARTS in USD, for each request at its own date and time of day."""
    moments = requests.time.dt.floor(PRICE_STEP)
    in_force = {moment: listing.get_prices(moment) for moment in moments.unique()}
    # A listing holds only a few sets of prices, so we take together the requests that share one.
    price_set = moments.map({moment: id(listed) for moment, listed in in_force.items()})

    tables = []
    for _, prompts in requests.prompt.groupby(price_set):
        listed = in_force[moments[prompts.index[0]]]
        parts = {part: _by_tier(getattr(listed, name), prompts) for part, name in LISTED_AS.items()}
        tables.append(pd.DataFrame(parts))
    return pd.concat(tables).reindex(requests.index)


def _by_tier(price: Any, prompts: pd.Series) -> pd.Series:
    """A listed price for each prompt. It is None, a number, or a base with tiers for long ones."""
    if price is None:
        return pd.Series(math.nan, prompts.index)
    if not hasattr(price, "tiers"):
        return pd.Series(float(price), prompts.index)
    prices = pd.Series(float(price.base), prompts.index)
    for tier in price.tiers:
        prices[prompts > tier.start] = float(tier.price)
    return prices


def _qwen_listing(model: str) -> Any:
    """The entry of the first reseller that lists this Qwen model, or None."""
    names = [f"qwen/{name.lower()}" for name in _spellings(model) if "/" not in name]
    listings = (_listing(name, host) for host in QWEN_HOSTS for name in names)
    return next((listing for listing in listings if listing), None)


def _qwen(model: str, explicit_cache: bool, requests: pd.DataFrame) -> pd.DataFrame:
    """PARTS in USD: a reseller's input and output prices, with Alibaba's cache prices."""
    prices = _as_listed(_qwen_listing(model), requests)
    factors = QWEN_EXPLICIT if explicit_cache else QWEN_AUTOMATIC
    for part, factor in factors.items():
        prices[part] = factor * prices.input
    return prices


def _own(table: list[OwnPrice], family: str, times: pd.Series, settings: Settings) -> pd.DataFrame:
    """PARTS in the chosen currency, from one of our own tables. NaN before its first date."""
    prices = pd.DataFrame(math.nan, times.index, PARTS)
    exchange_rate = per_dollar(settings.currency, settings)
    for listed in table:
        if listed.family != family:
            continue
        if settings.currency == "CNY" and listed.cny:
            miss, hit, output = listed.cny
        else:
            miss, hit, output = (usd * exchange_rate for usd in listed.usd)
        in_force = times >= listed.since
        prices.loc[in_force, ["input", "cache_write", "cache_write_1h"]] = miss
        prices.loc[in_force, "cached"] = hit
        prices.loc[in_force, "output"] = output
    return prices


def _deepseek(model: str, times: pd.Series, hosted: bool, settings: Settings) -> pd.DataFrame:
    """PARTS in the chosen currency. NaN for other models and earlier dates."""
    named = re.fullmatch(DEEPSEEK_NAME, _bare(model))
    if not named:
        return pd.DataFrame(math.nan, times.index, PARTS)

    prices = _own(DEEPSEEK, "pro" if named[1] == "pro" else "flash", times, settings)
    if hosted:
        return prices.assign(cached=HOSTED_DEEPSEEK_READ * prices.input)
    return prices.mask(_is_peak(times), PEAK_FACTOR * prices)


def _is_peak(times: pd.Series) -> pd.Series:
    weekend = (times.dt.day_of_week >= SATURDAY) & (times >= QUIET_WEEKENDS_SINCE)
    holiday = times.dt.floor("D").isin(pd.to_datetime(HOLIDAYS, utc=True))
    peak_hour = (times >= PEAK_SINCE) & times.dt.hour.isin(PEAK_HOURS_UTC)
    is_peak: pd.Series = peak_hour & ~weekend & ~holiday
    return is_peak
