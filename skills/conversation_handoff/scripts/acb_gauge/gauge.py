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


class StoredText:
    """How much one chat has stored, added up message by message."""

    def __init__(self) -> None:
        self.messages = 0
        self.characters = 0
        self.think_characters = 0
        self.messages_with_tools = 0

    def add(self, text: str) -> None:
        think_characters, has_tools = measure(text)
        self.messages += 1
        self.characters += len(text)
        self.think_characters += think_characters
        self.messages_with_tools += has_tools


def _cache_is_failing(paid: Paid, window: int, limits: Thresholds) -> bool:
    """A low rate in a long chat. A short chat's is always low, since each token misses once."""
    largest = max(prompt for prompt, _ in paid)
    size = min(window or largest, largest)
    sent = sum(prompt for prompt, _ in paid)
    cached = sum(cached for _, cached in paid)
    requests = max(len(paid), sent / size)  # a turn with tools is several requests
    return (
        requests >= limits.hit_rate_turns
        and cached / sent < limits.hit_rate_low
        and sent - cached >= WINDOWS_MISSED * size
    )


def reading(chat: str, title: str, signals: Signals, paid: Paid, limits: Thresholds) -> Reading:
    earned = points(signals, limits)
    score = sum(earned.values())
    return {
        "id": chat,
        "title": title,
        "verdict": verdict(score, limits),
        "score": score,
        "points": earned,
        **signals._asdict(),
        "low_hit_rate": bool(paid) and _cache_is_failing(paid, signals.window_tokens, limits),
    }


def _signals(window: int, stored: StoredText, turns: Sequence[Message]) -> Signals:
    return Signals(
        window_tokens=window,
        messages=stored.messages,
        think_share=stored.think_characters / stored.characters if stored.characters else None,
        tool_share=stored.messages_with_tools / stored.messages if stored.messages else None,
        hit_rate=hit_rate(turns) if turns else None,
        turns=len(turns),
    )


def gauge(database: sqlite3.Connection, limits: Thresholds) -> tuple[list[Reading], float | None]:
    """One reading per conversation, largest window first, and the account's hit rate."""
    chats = read_chats(database)
    stored = {chat.id: StoredText() for chat in chats}
    rows = [variant for variant, _ in read_messages(database, variants=True, text=False)]
    for message, text in read_messages(database):
        if message.chat in stored:
            stored[message.chat].add(text)
            rows.append(message)
    rated = rated_turns(database, paid_turns(chats, rows))
    readings = []
    main_chats = (chat for chat in chats if not chat.is_subagent)  # nobody hands a subagent off
    for chat in sorted(main_chats, key=lambda chat: -chat.window_tokens):
        turns = rated.get(chat.id, [])
        signals = _signals(chat.window_tokens, stored[chat.id], turns)
        paid = [(turn.prompt, turn.cached) for turn in turns]
        readings.append(reading(chat.id, chat.title, signals, paid, limits))
    every_turn = (turn for turns in rated.values() for turn in turns)
    return readings, overall_hit_rate(database, every_turn)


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
            part = kind if kind in ("think", "tool_call", "tool_result") else "reply"
            tokens[part] += estimate_tokens(piece)
    return dict(tokens.most_common())
