"""Each model maker's cache rules, as documented in December 2026."""

import re
from functools import cache
from typing import NamedTuple

MAKERS = {
    "anthropic": r"claude|\b(opus|sonnet|haiku|fable)\b",
    "deepseek": r"deepseek",
    "openai": r"\bgpt-|codex|\bo[134]\b",
    "google": r"gemini",
    "moonshot": r"kimi|moonshot",
    "zhipu": r"\bglm",
    "alibaba": r"qwen",
}


MINUTE, HOUR = 60, 3600
# The least prompt that is cached, by the first pattern that fits.
MINIMUM_TOKENS = {
    r"haiku-4|opus-4[-.][56]": 4096,
    r"opus-4[-.]7|3[-.]5-haiku|haiku-3[-.]5|mythos-preview|gemini-2": 2048,
    r"opus-5|(sonnet|haiku)-5[-.]5|claude-(fable|mythos)": 512,
    r"gemini": 4096,
    "|".join(MAKERS[name] for name in ("anthropic", "openai", "alibaba")): 1024,
}
# The step in which reads move, as measured on public Codex, opencode and Gemini CLI logs.
READ_STEPS = {
    r"gpt-5\.6-sol": 1024,
    r"gpt-5\.5|gpt-5\.6-terra": 512,
    r"gpt-5\.4": 128,
    r"gemini-3.*pro": 8192,
    r"gemini-3": 4096,
}
# In Claude Code, from Opus 5.5, Sonnet 5.5 and Fable 5.1 on. It does not hold under a cloud's name
# for the model.
EFFORT_KEEPS_CACHE = r"claude-((opus|sonnet)-5-[5-9]|fable-5-[1-9])(-\d{8})?$"


class CacheRules(NamedTuple):
    lifetime: float  # seconds since last use
    longer_lifetime: float = 0  # what can be bought instead, if anything
    minimum_tokens: int = 0
    fades: bool = True  # it is dropped bit by bit as the provider needs room, and not at a set time


def _first_fitting(table: dict[str, int], model: str) -> int:
    return next((value for pattern, value in table.items() if re.search(pattern, model, re.I)), 0)


@cache
def maker(model: str) -> str | None:
    """Cache rules follow the model, whichever gateway serves it."""
    return next((name for name, pattern in MAKERS.items() if re.search(pattern, model, re.I)), None)


def read_step(model: str) -> int:
    """0 where no step is known."""
    return _first_fitting(READ_STEPS, model)


@cache
def cache_rules(model: str, explicit: bool = False) -> CacheRules:
    """Qwen has an `explicit` cache besides its automatic one, and each has its own rules."""
    minimum = _first_fitting(MINIMUM_TOKENS, model)
    match maker(model):
        case "anthropic" | "moonshot":
            return CacheRules(5 * MINUTE, HOUR, minimum, fades=False)
        case "alibaba" if explicit:
            return CacheRules(
                5 * MINUTE, HOUR if "qwen4" in model.lower() else 0, minimum, fades=False
            )
        case "openai":
            return CacheRules(
                30 * MINUTE, 12 * HOUR if re.search(r"gpt-(5\.[6-9]|[6-9])", model) else 0, minimum
            )
        case "deepseek":
            return CacheRules(12 * HOUR)  # documented only as "hours to days"
    return CacheRules(HOUR, 0, minimum)  # an assumption: the others publish no lifetime
