"""Measure and score every conversation of a backup."""

from __future__ import annotations

import sqlite3
from collections import Counter
from collections.abc import Sequence
from typing import Any

from acb_gauge.database import Message, read_chats, read_messages
from acb_gauge.markup import measure, pieces
from acb_gauge.scoring import Signals, points, verdict
from acb_gauge.thresholds import Thresholds
from acb_gauge.tokens import estimate_tokens
from acb_gauge.turns import hit_rate, overall_hit_rate, paid_turns, rated_turns

Reading = dict[str, Any]
History = Sequence[tuple[Message, str]]
Paid = Sequence[tuple[int, int]]  # the prompt and cached tokens of each turn or request
WINDOWS_MISSED = 2  # a working cache misses about one window's worth of tokens


def _cache_is_failing(paid: Paid, window: int, limits: Thresholds) -> bool:
    """A low rate in a long chat. A short chat's is low by arithmetic, since each token misses
    once."""
    largest = max(prompt for prompt, _ in paid)
    size = min(window or largest, largest)
    sent, cached = sum(prompt for prompt, _ in paid), sum(cached for _, cached in paid)
    long = (
        max(len(paid), sent / size) >= limits.hit_rate_turns
    )  # a turn with tools is several requests
    return long and cached / sent < limits.hit_rate_low and sent - cached >= WINDOWS_MISSED * size


def reading(chat: str, title: str, signals: Signals, paid: Paid, limits: Thresholds) -> Reading:
    earned = points(signals, limits)
    score = sum(earned.values())
    scored = {"verdict": verdict(score, limits), "score": score, "points": earned}
    failing = bool(paid) and _cache_is_failing(paid, signals.window_tokens, limits)
    return {"id": chat, "title": title, **scored, **signals._asdict(), "low_hit_rate": failing}


def gauge(database: sqlite3.Connection, limits: Thresholds) -> tuple[list[Reading], float | None]:
    """One reading per conversation, largest window first, and the account's hit rate."""
    chats = read_chats(database)
    sizes = {
        chat.id: [0, 0, 0, 0] for chat in chats
    }  # messages, characters, think characters, with tools
    rows = [variant for variant, _ in read_messages(database, variants=True, text=False)]
    for message, text in read_messages(database):
        if size := sizes.get(message.chat):
            think, tools = measure(text)
            size[:] = size[0] + 1, size[1] + len(text), size[2] + think, size[3] + tools
            rows.append(message)
    rated = rated_turns(database, paid_turns(chats, rows))
    readings = []
    for chat in sorted(chats, key=lambda chat: -chat.window_tokens):
        count, characters, think, with_tools = sizes[chat.id]
        shares = think / characters if characters else None, with_tools / count if count else None
        turns = rated.get(chat.id, [])
        signals = Signals(
            chat.window_tokens, count, *shares, hit_rate(turns) if turns else None, len(turns)
        )
        readings.append(
            reading(
                chat.id, chat.title, signals, [(turn.prompt, turn.cached) for turn in turns], limits
            )
        )
    return readings, overall_hit_rate(
        database, (turn for turns in rated.values() for turn in turns)
    )


def live_window(history: History) -> History:
    """The latest summary and what follows it: older messages are stored but no longer sent."""
    summaries = [index for index, (message, _) in enumerate(history) if message.sender == "summary"]
    return history[summaries[-1] if summaries else 0 :]


def window_parts(history: History) -> dict[str, int]:
    """Estimated tokens in the live window by kind, largest first."""
    tokens: Counter[str] = Counter()
    for message, text in live_window(history):
        if message.sender != "ai":
            tokens["summary" if message.sender == "summary" else "user"] += estimate_tokens(text)
            continue
        for kind, piece, _ in pieces(text):
            tokens[kind if kind in ("think", "tool_call", "tool_result") else "reply"] += (
                estimate_tokens(piece)
            )
    return dict(tokens.most_common())
