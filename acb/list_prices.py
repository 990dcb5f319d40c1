"""List prices, per million tokens: each model's own, and those of the hosts that resell it."""

import csv
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acb.providers import maker
from acb.settings import Settings

PARTS = ["input", "cached", "cache_write", "cache_write_1h", "output"]
INPUT, CACHED, WRITE, LONG_WRITE, OUTPUT = range(len(PARTS))
LISTED_AS = (
    "input_mtok",
    "cache_read_mtok",
    "cache_write_mtok",
    "cache_write_1h_mtok",
    "output_mtok",
)
PRICE_STEP = "15min"  # prices change on no finer grid
QWEN_AUTOMATIC_READ, QWEN_EXPLICIT_READ, QWEN_WRITE = 0.2, 0.1, 1.25  # of the input price
QWEN_HOSTS = (
    "openrouter",
    "novita",
)  # genai-prices does not list Alibaba, but these two resell its models
# In provider/model: a router's free tier, a program that runs models locally, a file of weights, or
# an Ollama tag.
FREE = (
    r"[:-]free$|(^|/)(ollama|lm[ _-]?studio|llama[ "
    r"._-]?cpp|mnn|(openai_)?local(host)?)/(?!.*cloud$)"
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
# Importing genai-prices takes longer than diagnosing most histories, so this file repeats it for
# the commonest models.
COMMON = Path(__file__).with_name("common_prices.csv")
COMMON_AS_OF, COMMON_VERSION = pd.Timestamp("2026-12-26", tz="UTC"), "0.4.0"


def _is_peak(times: Any) -> Any:
    weekend = (times.day_of_week >= SATURDAY) & (times >= QUIET_WEEKENDS_SINCE)
    holiday = times.floor("D").isin(pd.to_datetime(HOLIDAYS, utc=True))
    return (times >= PEAK_SINCE) & times.hour.isin(PEAK_HOURS_UTC) & ~weekend & ~holiday


def _deepseek(model: str, hosted: bool, times: Any, currency: str, per_usd: float) -> Any:
    prices = np.full((len(times), len(PARTS)), np.nan)
    if named := re.fullmatch(
        r"deepseek-(?:v4(?:\.1)?-)?(flash|pro|chat|reasoner)(-\d{4})?",
        model.rpartition("/")[2].lower(),
    ):
        for since, family, listed in DEEPSEEK:
            if family == ("pro" if named[1] == "pro" else "flash"):
                miss, hit, output = listed.get(currency) or np.multiply(listed["USD"], per_usd)
                prices[times >= since] = (
                    miss,
                    HOSTED_DEEPSEEK_READ * miss if hosted else hit,
                    miss,
                    miss,
                    output,
                )
        prices[_is_peak(times) & (not hosted)] *= PEAK_FACTOR
    return prices


@cache
def common_rows() -> list[dict[str, str]]:
    """A later row replaces an earlier one of its model, from its date on and above its prompt
    size."""
    return list(csv.DictReader(COMMON.read_text(encoding="utf-8").splitlines()))


def _common_is_current(times: pd.DatetimeIndex) -> bool:
    """A newer genai-prices may know of a later change."""
    if times.max() < COMMON_AS_OF:
        return True
    from importlib.metadata import version

    return version("genai-prices") == COMMON_VERSION


@cache
def _spellings(model: str) -> list[str]:
    """Gateways add a prefix or a suffix, and write Claude's versions with dots. A date may follow
    the name."""
    bare = model.rpartition("/")[2]
    core = re.sub(r"^([a-z-]+\.)?anthropic\.|(-v\d+)?:.*|@.*", "", bare)
    dashed = core.replace(".", "-") if maker(model) == "anthropic" else core
    undated = re.sub(r"-(20\d\d-?)?[01]\d-?[0-3]\d$", "", dashed)
    return list(
        dict.fromkeys([model, model.partition("/")[2] or model, bare, core, dashed, undated])
    )


def _common_rows_of(model: str) -> list[dict[str, str]]:
    return [row for row in common_rows() if row["model"] in _spellings(model)]


def _common(model: str, times: pd.DatetimeIndex, prompts: Any) -> Any:
    """None if the file does not settle it."""
    if not (rows := _common_rows_of(model)) or not _common_is_current(times):
        return None
    prices = np.full((len(times), len(PARTS)), np.nan)
    for row in rows:
        at = (
            prompts > int(row["above_tokens"]) if row["above_tokens"] else np.ones(len(times), bool)
        )
        if row["since"]:
            at &= times >= pd.Timestamp(row["since"], tz="UTC")
        prices[at] = [float(row[part] or "nan") for part in PARTS]
    return prices


@cache
def _listing(model: str, host: str | None) -> Any:
    """The entry of genai-prices for this model at this host, or at its maker. None if there is
    none."""
    from genai_prices import Usage, calc_price

    for name in _spellings(model):
        with suppress(LookupError):
            return calc_price(Usage(input_tokens=0), name, provider_id=host).model
    return None


def _by_tier(price: Any, prompts: Any) -> Any:
    """Long prompts can have their own price."""
    values = np.full(
        len(prompts), np.nan if price is None else float(getattr(price, "base", price))
    )
    for tier in getattr(price, "tiers", ()):
        values[prompts > tier.start] = float(tier.price)
    return values


def _as_listed(listing: Any, times: pd.DatetimeIndex, prompts: Any) -> Any:
    """Each request at the price of its own date and time of day."""
    prices = np.full((len(times), len(PARTS)), np.nan)
    moments, distinct = pd.factorize(times.floor(PRICE_STEP))
    in_force = [listing.get_prices(moment) for moment in pd.DatetimeIndex(distinct).to_pydatetime()]
    for price in {id(price): price for price in in_force}.values():
        at = np.array([other is price for other in in_force])[moments]
        prices[at] = np.column_stack(
            [_by_tier(getattr(price, name), prompts[at]) for name in LISTED_AS]
        )
    return prices


def _qwen(model: str, explicit: bool, times: pd.DatetimeIndex, prompts: Any) -> Any:
    """A reseller's input and output prices, with Alibaba's cache prices. None if neither lists the
    model."""
    names = [f"qwen/{name.lower()}" for name in _spellings(model) if "/" not in name]
    if listing := next(
        filter(None, (_listing(name, host) for host in QWEN_HOSTS for name in names)), None
    ):
        prices = _as_listed(listing, times, prompts)
        factors = (
            (QWEN_EXPLICIT_READ, QWEN_WRITE, np.nan) if explicit else (QWEN_AUTOMATIC_READ, 1, 1)
        )
        prices[:, CACHED:OUTPUT] = np.outer(prices[:, INPUT], factors)
        return prices
    return None


def list_prices(
    model: str,
    provider: str,
    times: pd.DatetimeIndex,
    prompts: Any,
    explicit_cache: bool,
    settings: Settings,
) -> Any:
    """Each request's PARTS per million tokens: the host's price where it lists one, else the
    maker's, else NaN."""
    route, per_usd = f"{provider}/{model}", per_dollar(settings.currency, settings)
    host = next((host for host, sign in HOSTS.items() if re.search(sign, route, re.I)), None)
    if re.search(FREE, route, re.I):
        return np.zeros((len(times), len(PARTS)))
    if host and (listing := _listing(model, host)):
        return _as_listed(listing, times, prompts) * per_usd
    is_qwen = maker(model) == "alibaba"
    prices = (
        _qwen(model, explicit_cache, times, prompts) if is_qwen else _common(model, times, prompts)
    )
    if prices is not None:
        return prices * per_usd
    prices = _deepseek(model, bool(host), times, settings.currency, per_usd)
    unlisted = np.isnan(prices[:, INPUT])
    if unlisted.any() and (listing := _listing(model, None)):
        prices[unlisted] = _as_listed(listing, times[unlisted], prompts[unlisted]) * per_usd
    return prices


def context_window(model: str) -> int | None:
    """The most tokens that the model holds, or None if that is not listed."""
    common = next((int(row["window"]) for row in _common_rows_of(model)), None)
    return common or getattr(_listing(model, None), "context_window", None)


def per_dollar(currency: str, settings: Settings) -> float:
    return settings.cny_per_usd if currency == "CNY" else 1
