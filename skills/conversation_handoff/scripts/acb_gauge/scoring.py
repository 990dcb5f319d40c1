"""The published hand-off score."""

from __future__ import annotations

from collections import namedtuple

from acb_gauge.words import phrase, say

TYPE_CHECKING = False  # the status line has no time to import typing or dataclasses
if TYPE_CHECKING:
    from acb_gauge.thresholds import Thresholds

VERDICT_NAMES = {
    "continue": phrase("continue"),
    "watch": phrase("watch"),
    "suggest": phrase("suggest handoff"),
    "strong": phrase("strongly recommend"),
}
FLAGGED = ("suggest", "strong")
# None is a signal that the history does not give. It earns no point.
Signals = namedtuple("Signals", "window_tokens messages think_share tool_share hit_rate turns")


def points(signals: Signals, limits: Thresholds) -> dict[str, int]:
    def passed(value: float | None, *steps: float) -> int:
        return 0 if value is None else sum(value >= step for step in steps)

    low_hits = signals.hit_rate is not None and signals.hit_rate < limits.hit_rate_low
    return {
        "window_tokens": passed(
            signals.window_tokens, limits.window_low, limits.window_mid, limits.window_high
        ),
        "think_share": passed(signals.think_share, limits.think_low, limits.think_high),
        "messages": passed(signals.messages, limits.messages_low, limits.messages_high),
        "hit_rate": int(low_hits and signals.turns >= limits.hit_rate_turns),
        "tool_share": passed(signals.tool_share, limits.tools_high),
    }


def verdict(score: int, limits: Thresholds) -> str:
    if score >= limits.score_strong:
        return "strong"
    if score >= limits.score_suggest:
        return "suggest"
    return "watch" if score >= limits.score_watch else "continue"


def verdict_name(verdict: str, lang: str) -> str:
    return say(VERDICT_NAMES[verdict], lang)
