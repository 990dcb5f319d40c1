"""Each model maker's cache rules, as documented in December 2026."""

import re
from functools import cache
from typing import NamedTuple

MINUTE = 60
HOUR = 60 * MINUTE

# What marks a model's name as each maker's. In each table here, the first pattern that fits counts.
MAKERS = {
    "anthropic": r"claude|\b(opus|sonnet|haiku|fable)\b",
    "deepseek": r"deepseek",
    "openai": r"\bgpt-|codex|\bo[134]\b",
    "google": r"gemini",
    "moonshot": r"kimi|moonshot|(^|/)k(3|2[dp]\d)\b",
    "zhipu": r"\bglm",
    "alibaba": r"qwen",
}
UNNAMED = "unknown"  # stands for the model where a log names none
# By provider, how the names of its own models begin.
OWN_MODELS = {
    "anthropic": "claude-",
    "deepseek": "deepseek-",
    "openai": "gpt-",
    "google": "gemini-",
    "moonshot": "kimi-",
    "alibaba": "qwen",
}
# The tokens of the smallest prompt that is cached.
MINIMUM_TOKENS = {
    r"haiku-4|opus-4[-.][56]": 4096,
    r"opus-4[-.]7|3[-.]5-haiku|haiku-3[-.]5|mythos-preview|gemini-2": 2048,
    r"opus-5|(sonnet|haiku)-5[-.]5|claude-(fable|mythos)": 512,
    r"gemini": 4096,
    MAKERS["anthropic"]: 1024,
    MAKERS["openai"]: 1024,
    MAKERS["alibaba"]: 1024,
}
# The tokens by which reads move, as measured on public Codex, opencode and Gemini CLI logs.
READ_STEPS = {
    r"gpt-5\.6-sol": 1024,
    r"gpt-5\.5|gpt-5\.6-terra": 512,
    r"gpt-5\.4": 128,
    r"gemini-3.*pro": 8192,
    r"gemini-3": 4096,
}
# The models on which Claude Code keeps its cache over a change of effort: from Opus 5.5, Sonnet 5.5
# and Fable 5.1 on. It does not do so under a cloud's name for the model.
EFFORT_KEEPS_CACHE = r"claude-((opus|sonnet)-5-[5-9]|fable-5-[1-9])(-\d{8})?$"


class CacheRules(NamedTuple):
    """The terms on which a model caches a prompt."""

    lifetime: float  # the seconds for which it stays cached after its last use
    longer_lifetime: float = 0  # the seconds that can be bought instead, or 0
    minimum_tokens: int = 0
    fades: bool = True  # it is dropped bit by bit as the provider needs room, not at a set time
    lapses: bool = False  # it can read nothing for a stretch, although the prompt is unchanged


@cache
def maker(model: str) -> str | None:
    """Who makes this model, if we know. Cache rules follow the model, whichever host serves it."""
    for name, pattern in MAKERS.items():
        if re.search(pattern, model, re.I):
            return name
    return None


def read_step(model: str) -> int:
    """The tokens by which this model's reads move, or 0 if we do not know."""
    return _look_up(READ_STEPS, model)


def cache_rules(model: str, explicit: bool = False) -> CacheRules:
    """The model's rules. Qwen has an `explicit` cache with other rules than its automatic one."""
    minimum = _look_up(MINIMUM_TOKENS, model)
    match maker(model):
        case "anthropic" | "moonshot":
            return CacheRules(5 * MINUTE, HOUR, minimum, fades=False)
        case "alibaba" if explicit:
            longer = HOUR if "qwen4" in model.lower() else 0
            return CacheRules(5 * MINUTE, longer, minimum, fades=False)
        case "openai":
            longer = 12 * HOUR if re.search(r"gpt-(5\.[6-9]|[6-9])", model) else 0
            return CacheRules(30 * MINUTE, longer, minimum)
        case "deepseek":
            return CacheRules(12 * HOUR)  # documented only as "hours to days"
        case "google":
            return CacheRules(HOUR, 0, minimum, lapses=True)  # the hour is assumed, as below
        case _:
            return CacheRules(HOUR, 0, minimum)  # an assumption: the others publish no lifetime


def _look_up(table: dict[str, int], model: str) -> int:
    """The value of the first pattern that fits the model, or 0."""
    for pattern, value in table.items():
        if re.search(pattern, model, re.I):
            return value
    return 0
