"""The hand-off thresholds of Claude Code and Codex, where they differ from Operit's.

docs/plugin.md says how they were chosen, and benchmarks/guard.py measures them.
"""

from __future__ import annotations

TYPE_CHECKING = False  # the guard has no time to import typing
if TYPE_CHECKING:
    from typing import Any

CODING_AGENTS = ("claude_code", "codex")
# Each ladder's rungs, lowest first.
CODING_LADDERS: tuple[dict[str, float], ...] = (
    {"window_low": 100_000, "window_mid": 200_000, "window_high": 300_000},
    # No point for thinking: most logs withhold it, and it would flag chats too small to hand off.
    {"think_low": 1.0, "think_high": 1.0},
    # Operit stores two messages for a turn, and these agents about twenty.
    {"messages_low": 1_000, "messages_high": 2_000},
    # With the point for tools, which nearly every chat has, each window is one verdict.
    {"score_watch": 2, "score_suggest": 3, "score_strong": 4},
)
# What Operit's manual has for them. Another value there is the user's.
PUBLISHED: dict[str, Any] = {
    "window_low": 25_000,
    "window_mid": 45_000,
    "window_high": 75_000,
    "think_low": 0.18,
    "think_high": 0.30,
    "messages_low": 100,
    "messages_high": 200,
    "score_watch": 2,
    "score_suggest": 3,
    "score_strong": 5,
}


def coding_thresholds(own: dict[str, float]) -> dict[str, Any]:
    """Every rung: the user's `own`, else the default, moved as far as keeps its ladder in order."""
    rungs: dict[str, float] = {}
    for ladder in CODING_LADDERS:
        names = list(ladder)
        for at, name in enumerate(names):
            at_least = [own[lower] for lower in names[:at] if lower in own]
            at_most = [own[higher] for higher in names[at:] if higher in own]
            rungs[name] = own.get(name, min([max([ladder[name], *at_least]), *at_most]))
    return rungs
