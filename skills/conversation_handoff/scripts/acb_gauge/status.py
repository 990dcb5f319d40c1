"""One line for Claude Code's status line: the window, the time until the cache goes cold, and the
gauge's verdict."""

from __future__ import annotations

import os

from acb_gauge.block import unchecked_thresholds
from acb_gauge.scoring import points, verdict
from acb_gauge.tail import claude_prompt, lines_backwards, parsed, read_cache
from acb_gauge.transcript import Transcript
from acb_gauge.words import duration, say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from acb_gauge.tail import Row

SCORED_BYTES = 1 << 18  # a longer log is scored on its end, and the verdict is marked with ~


def status_line(event: Row, now: float, lang: str) -> str:
    # Newer versions state the size and the expiry themselves. They know of requests that the log
    # lacks, or lacks yet.
    path, stated = event.get("transcript_path") or "", event.get("prompt_cache") or {}
    path = path if os.path.isfile(path) else os.devnull
    cache = read_cache(path)
    tokens = (
        claude_prompt((event.get("context_window") or {}).get("current_usage") or {})[0]
        or cache.tokens
    )
    if not tokens:
        return ""
    left = stated["expires_at"] - now if stated.get("expires_at") else cache.seconds_left(now)
    left = 0 if stated.get("warm") is False and stated.get("caching_observed", True) else left
    warmth = say(
        "no_cache" if left is None else "warm" if left > 0 else "cold",
        lang,
        duration(left or 0, lang),
    )
    chat = Transcript(path, parsed(reversed(list(lines_backwards(path, SCORED_BYTES)))))
    limits: Any = unchecked_thresholds()
    # The shares of a log's end stand for the whole, and its messages are scaled up to the log's
    # size.
    signals, times_longer = chat.signals(), max(1, os.path.getsize(path) / SCORED_BYTES)
    signals = signals._replace(window_tokens=tokens, messages=signals.messages * times_longer)
    mark = "~" if times_longer > 1 else ""
    judged = say(verdict(sum(points(signals, limits).values()), limits), lang)
    return say("status_line", lang, tokens, warmth, mark + judged)
