"""Each model maker's cache rules, as documented in December 2026."""

import re
from functools import cache
from typing import NamedTuple

MAKERS = {
    "anthropic": r"claude|\b(opus|sonnet|haiku)\b",
    "deepseek": r"deepseek",
    "openai": r"\bgpt-|codex|\bo[134]\b",
    "google": r"gemini",
    "moonshot": r"kimi|moonshot",
    "zhipu": r"\bglm",
    "alibaba": r"qwen",
}


class CacheRules(NamedTuple):
    lifetime: float  # seconds since last use
    longer_lifetime: float = 0  # what can be bought instead, if anything
    minimum_tokens: int = 0


@cache
def maker(model: str) -> str | None:
    """Cache rules follow the model, whichever gateway serves it."""
    return next((name for name, pattern in MAKERS.items() if re.search(pattern, model, re.I)), None)


@cache
def cache_rules(model: str) -> CacheRules:
    match maker(model):
        case "anthropic":
            return CacheRules(300, 3600, 4096 if re.search(r"haiku-4|opus-4[-.][56]", model) else 1024)
        case "openai":
            return CacheRules(1800, 12 * 3600 if re.search(r"gpt-(5\.[6-9]|[6-9])", model) else 0, 1024)
        case "deepseek":
            return CacheRules(12 * 3600)  # documented only as "hours to days"
        case "moonshot":
            return CacheRules(300, 3600)
    return CacheRules(3600)  # an assumption: the others publish no lifetime
