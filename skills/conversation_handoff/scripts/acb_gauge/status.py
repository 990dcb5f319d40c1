"""Claude Code's status line: the window, the time until the cache goes cold, and the verdict."""

from __future__ import annotations

import os

from acb_gauge.scoring import points, verdict, verdict_name
from acb_gauge.tail import Cache, claude_prompt, lines_backwards, parsed, read_cache
from acb_gauge.transcript import Transcript
from acb_gauge.unchecked import unchecked_thresholds
from acb_gauge.words import duration, say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from acb_gauge.tail import Row

SCORED_BYTES = 1 << 18  # a longer log is scored on its end, and the verdict is marked with ~


def _warmth(stated: Row, cache: Cache, now: float, lang: str) -> str:
    left = stated["expires_at"] - now if stated.get("expires_at") else cache.seconds_left(now)
    if stated.get("warm") is False and stated.get("caching_observed", True):
        left = 0
    if left is None:
        return say("no cache reported", lang)
    if left <= 0:
        return say("cache cold", lang)
    return say("cache goes cold in {time}", lang, time=duration(left, lang))


def _verdict(path: str, tokens: int, lang: str) -> str:
    """The shares of a log's end stand for the whole, and its messages are scaled up to its size."""
    last_lines = list(lines_backwards(path, SCORED_BYTES))
    signals = Transcript(path, parsed(reversed(last_lines))).signals()
    times_longer = max(1, os.path.getsize(path) / SCORED_BYTES)
    signals = signals._replace(window_tokens=tokens, messages=signals.messages * times_longer)
    limits: Any = unchecked_thresholds()
    score = sum(points(signals, limits).values())
    mark = "~" if times_longer > 1 else ""
    return mark + verdict_name(verdict(score, limits), lang)


def status_line(event: Row, now: float, lang: str) -> str:
    path = event.get("transcript_path") or ""
    if not os.path.isfile(path):
        path = os.devnull
    cache = read_cache(path)
    # Newer versions state the size and the expiry themselves, also for requests not yet logged.
    stated_usage = (event.get("context_window") or {}).get("current_usage") or {}
    stated_tokens, _ = claude_prompt(stated_usage)
    tokens = stated_tokens or cache.tokens
    if not tokens:
        return ""
    return say(
        "{tokens:,} tokens · {warmth} · {verdict}",
        lang,
        tokens=tokens,
        warmth=_warmth(event.get("prompt_cache") or {}, cache, now, lang),
        verdict=_verdict(path, tokens, lang),
    )
