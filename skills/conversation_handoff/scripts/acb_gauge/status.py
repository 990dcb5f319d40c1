"""Claude Code's status line: the window, the time until the cache goes cold, and what to do."""

from __future__ import annotations

import os

from acb_gauge.scoring import FLAGGED, points, verdict
from acb_gauge.tail import Cache, claude_prompt, last_lines, parsed, read_cache
from acb_gauge.transcript import Transcript
from acb_gauge.unchecked import unchecked_thresholds
from acb_gauge.words import duration, money, phrase, say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from acb_gauge.tail import Row

SCORED_BYTES = 1 << 18  # a longer log is scored on its end
ADVICE = {
    "continue": phrase("carry on"),
    "watch": phrase("getting long, but carry on"),
    "suggest": phrase("hand off to a new chat at the next break"),
    "strong": phrase("hand off to a new chat now"),
}


def _seconds_left(stated: Row, cache: Cache, now: float) -> float | None:
    if stated.get("warm") is False and stated.get("caching_observed", True):
        return 0
    return stated["expires_at"] - now if stated.get("expires_at") else cache.seconds_left(now)


def _warmth(left: float | None, event: Row, cache: Cache, now: float, lang: str) -> str:
    if left is None:
        return say("no cache reported", lang)
    if left > 0:
        return say("cache goes cold in {time}", lang, time=duration(left, lang))
    from acb_gauge.resending import resending_cost

    if costs := resending_cost(event, cache, now):
        return say("cache cold, about {cost} to resend", lang, cost=money(costs[0], "USD"))
    return say("cache cold", lang)


def _advice(path: str, tokens: int, is_cold: bool, lang: str) -> str:
    """The shares of a log's end stand for the whole, and its messages are scaled up to its size."""
    lines, passed_over = last_lines(path, SCORED_BYTES)
    signals = Transcript(path, parsed(lines)).signals()
    times_longer = max(1, (os.path.getsize(path) - passed_over) / SCORED_BYTES)
    signals = signals._replace(window_tokens=tokens, messages=signals.messages * times_longer)
    limits: Any = unchecked_thresholds()
    found = verdict(sum(points(signals, limits).values()), limits)
    if is_cold and found in FLAGGED:  # asking this chat for a hand-off would pay to resend it
        return say("start a new chat", lang)
    return say(ADVICE[found], lang)


def status_line(event: Row, now: float, lang: str) -> str:
    path = event.get("transcript_path") or ""
    if not os.path.isfile(path):
        path = os.devnull
    cache = read_cache(path)
    # Newer versions state the size and the expiry themselves, also for requests not yet logged.
    stated_usage = (event.get("context_window") or {}).get("current_usage") or {}
    stated_tokens, _ = claude_prompt(stated_usage)
    cache.tokens = stated_tokens or cache.tokens
    if not cache.tokens:
        return ""
    left = _seconds_left(event.get("prompt_cache") or {}, cache, now)
    return say(
        "{tokens:,} tokens · {warmth} · {verdict}",
        lang,
        tokens=cache.tokens,
        warmth=_warmth(left, event, cache, now, lang),
        verdict=_advice(path, cache.tokens, left is not None and left <= 0, lang),
    )
