"""Measure and score every conversation of a backup."""

import sqlite3
from collections import Counter
from collections.abc import Sequence
from typing import Any

from acb_gauge.database import Message, read_chats, read_messages
from acb_gauge.markup import measure, pieces
from acb_gauge.scoring import Signals, points, verdict
from acb_gauge.thresholds import Thresholds
from acb_gauge.tokens import estimate_tokens
from acb_gauge.turns import hit_rates, paid_turns

Reading = dict[str, Any]
History = Sequence[tuple[Message, str]]


def gauge(database: sqlite3.Connection, limits: Thresholds) -> list[Reading]:
    """One reading per conversation, largest window first."""
    chats = read_chats(database)
    sizes = {chat.id: [0, 0, 0, 0] for chat in chats}  # messages, characters, think characters, with tools
    rows = [variant for variant, _ in read_messages(database, variants=True, text=False)]
    for message, text in read_messages(database):
        if size := sizes.get(message.chat):
            think, tools = measure(text)
            size[:] = size[0] + 1, size[1] + len(text), size[2] + think, size[3] + tools
            rows.append(message)
    rates = hit_rates(database, paid_turns(chats, rows))
    readings = []
    for chat in sorted(chats, key=lambda chat: -chat.window_tokens):
        count, characters, think, with_tools = sizes[chat.id]
        shares = think / characters if characters else None, with_tools / count if count else None
        signals = Signals(chat.window_tokens, count, *shares, *rates.get(chat.id, (None, 0)))
        earned = points(signals, limits)
        score = sum(earned.values())
        scored = {"verdict": verdict(score, limits), "score": score, "points": earned}
        readings.append({"id": chat.id, "title": chat.title, **scored, **signals._asdict()})
    return readings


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
            tokens[kind if kind in ("think", "tool_call", "tool_result") else "reply"] += estimate_tokens(piece)
    return dict(tokens.most_common())
