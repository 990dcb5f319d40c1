"""Each paid turn, once.

Operit repeats a turn's totals on its user row, on split replies and in branches.
"""

from __future__ import annotations

import math
import sqlite3
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

from acb_gauge.database import Chat, Message, columns

# These report usage unasked. Where another does not, Operit stores its own guess, unmarked.
NEVER_GUESSED = {
    "deepseek",
    "anthropic",
    "anthropic_generic",
    "google",
    "gemini_generic",
    "openai_responses",
    "openai_responses_generic",
    "openrouter",
}
# From these a stored 0 is a real miss. From others it may mean "not reported".
ALWAYS_REPORT = {"deepseek", "openai", "anthropic"}
# These run on the phone, and store a 0 that no cache reported.
ON_PHONE = {"mnn", "llama_cpp"}
BLOCK = 64  # tokens. Most caches are read in multiples of this
FRAMING = 16  # tokens. The others read to within this of the last prompt's end
NEIGHBOURS = 5  # turns on each side
TOGETHER_MS = 5000  # what starts with a turn starts within this of it
LIVE_ROWS = "FROM token_usage_records WHERE configId != '' AND typeof(occurredAtMs) = 'integer'"
LEDGER_PROMPT = (
    "coalesce(totalInputTokens, cachedInputTokens + coalesce(uncachedInputTokens, 0) + "
    "coalesce(cacheWriteTokens, 0))"
)


@cache
def provider_type(provider: str) -> str:
    """Drop the configuration's name, which is private."""
    return provider.partition("/")[0].lower()


def started_at(turn: Message) -> int:
    return turn.sent_at or turn.timestamp


def ended_at(turn: Message) -> int:
    return turn.ended_at if turn.ended_at > started_at(turn) else started_at(turn) + TOGETHER_MS


def turn_key(message: Message) -> tuple[int, int, int]:
    return started_at(message), message.prompt, message.output


def paid_turns(chats: Sequence[Chat], messages: Iterable[Message]) -> list[Message]:
    """One row for each paid turn, in order of sending, from the oldest chat that holds it."""
    age = {chat.id: number for number, chat in enumerate(chats)}
    paid = sorted(
        (m for m in messages if m.prompt and m.chat in age),
        key=lambda m: (age[m.chat], m.timestamp),
    )
    answered = {m.sent_at for m in paid if m.sender == "ai"} | {0}
    turns: dict[tuple[int, int, int], Message] = {}
    for message in paid:
        # A turn with no visible answer leaves its tokens on the user row alone.
        if message.sender == "ai" or (message.sender == "user" and message.sent_at not in answered):
            turns.setdefault(turn_key(message), message)
    return sorted(turns.values(), key=started_at)


def _ledger_began(database: sqlite3.Connection) -> float:
    """When the app began to log each request. Infinite if it never did."""
    if not columns(database, "token_usage_records"):
        return math.inf
    (began,) = database.execute(f"SELECT min(occurredAtMs) {LIVE_ROWS}").fetchone()
    return math.inf if began is None else float(began)


def _looks_reported(turn: Message, last_prompt: int) -> bool:
    is_near = 0 < abs(turn.cached - last_prompt) < FRAMING
    return turn.cached % BLOCK == 0 or is_near


def guessed_turns(turns: Sequence[Message]) -> set[Message]:
    """Of turns in order of sending, those whose counts the app made up, judged without a ledger.

    The app takes the messages that it sent last time as cached, so its guess is mostly the last
    prompt, to the token. A server's count is in whole blocks, or just off that prompt. One count
    can look so by chance, so a turn is a guess unless most cached counts around it, on the same
    configuration and model, look reported.
    """
    guessed = set()
    routes: dict[tuple[str, str], tuple[list[tuple[Message, int]], list[bool]]] = {}
    last_prompts: dict[str, int] = {}  # by chat
    for turn in turns:
        last_prompt = last_prompts.get(turn.chat, 0)
        last_prompts[turn.chat] = turn.prompt
        if provider_type(turn.provider) in NEVER_GUESSED | ON_PHONE:
            continue
        placed, signs = routes.setdefault((turn.provider, turn.model), ([], []))
        placed.append((turn, len(signs)))
        if turn.cached and turn.cached != last_prompt:
            signs.append(_looks_reported(turn, last_prompt))
        elif turn.cached % BLOCK:
            signs.append(False)
            guessed.add(turn)
    for placed, signs in routes.values():
        for turn, place in placed:
            around = signs[max(place - NEIGHBOURS, 0) : place + NEIGHBOURS + 1]
            if sum(around) <= len(around) / 2:
                guessed.add(turn)
    return guessed


def rated_turns(database: sqlite3.Connection, turns: Sequence[Message]) -> dict[str, list[Message]]:
    """Each chat's turns, without the estimated and unreported ones."""
    began = _ledger_began(database)
    reports = {}  # by model, when the ledger has a cached count
    if began < math.inf:
        query = (
            f"SELECT model, group_concat(occurredAtMs) {LIVE_ROWS} "
            "AND cachedInputTokens IS NOT NULL GROUP BY 1"
        )
        reports = {
            model: sorted(map(int, times.split(","))) for model, times in database.execute(query)
        }
    guessed = guessed_turns(turns)
    ever_cached = {turn.model for turn in turns if turn.cached}
    rated = defaultdict(list)
    for turn in turns:
        provider = provider_type(turn.provider)
        end = ended_at(turn)
        if end >= began:
            times = reports.get(turn.model, [])
            at = bisect_left(times, started_at(turn) - TOGETHER_MS)
            reported = at < len(times) and times[at] <= end and provider not in ON_PHONE
        else:
            reported = turn not in guessed and (
                provider in ALWAYS_REPORT or turn.model in ever_cached
            )
        if reported and 0 <= turn.cached <= turn.prompt:
            rated[turn.chat].append(turn)
    return dict(rated)


def hit_rate(turns: Sequence[Message]) -> float:
    return sum(turn.cached for turn in turns) / sum(turn.prompt for turn in turns)


def hit_rates(
    database: sqlite3.Connection, turns: Sequence[Message]
) -> dict[str, tuple[float, int]]:
    """Each chat's hit rate, and the number of turns behind it."""
    return {chat: (hit_rate(own), len(own)) for chat, own in rated_turns(database, turns).items()}


def overall_hit_rate(database: sqlite3.Connection, rated: Iterable[Message]) -> float | None:
    """Over every request in the ledger, and the turns from before it began.

    The ledger also has the side calls, and the requests of deleted chats.
    """
    began = _ledger_began(database)
    sums = [(turn.cached, turn.prompt) for turn in rated if ended_at(turn) < began]
    if began < math.inf:
        query = (
            f"SELECT provider, sum(cachedInputTokens), sum({LEDGER_PROMPT}) {LIVE_ROWS} "
            f"AND cachedInputTokens BETWEEN 0 AND {LEDGER_PROMPT} GROUP BY 1"
        )
        sums += [
            row[1:] for row in database.execute(query) if provider_type(row[0]) not in ON_PHONE
        ]
    prompt = sum(prompt for _, prompt in sums)
    return sum(cached for cached, _ in sums) / prompt if prompt else None
