"""Simulated accounts with planted faults, for the diagnosis to find."""

import itertools
from collections.abc import Iterator
from random import Random
from typing import Any

import pandas as pd

from acb.replay.ideal_cache import PrefixCache

FAULTS = (
    "prefix_changed",
    "history_rewritten",
    "expired",
    "model_switch",
    "caching_off",
    "tail_rewritten",
)
SIZES = {"blatant": 0, "clear": 1, "faint": 2}
# By size. Faint faults lose little, or happen seldom.
BREAK_CHANCE = (1.0, 0.6, 0.12)  # that a turn's prefix changes
HISTORY_DROPPED = (0.9, 0.5, 0.04)
PAUSE_HOURS = (
    72,
    14,
    5,
)  # a faint expiry comes well inside the lifetime that the diagnosis assumes
TAIL_TOKENS = (3000, 1000, 170)
PROVIDER_MISSES = 0.02
ACCOUNTS, HEALTHY_ACCOUNTS = 10, 40


def requests(
    random: Random,
    fault: str = "",
    size: int = 0,
    misses: float = PROVIDER_MISSES,
    usual_model: str = "deepseek-flash",
) -> Iterator[dict[str, Any]]:
    """One account, whose provider `misses` this share at random. Each row's `label` is what was
    done to it."""
    cache, names, now = PrefixCache(), itertools.count(), 1.79e9
    prefix, floor = random.randint(3000, 9000), random.choice([0, 500, 2000])
    for chat in range(8):
        now += random.choice([1, 30]) * 3600
        planted = fault if chat % 2 or fault in ("tail_rewritten", "caching_off") else ""
        card, history, tokens, model, turns = -1, next(names), 0, usual_model, random.randint(3, 16)
        strikes_at = random.randint(2, turns - 1)
        for turn in range(turns):
            label, now = "healthy", now + random.randint(20, 600)
            if planted == "prefix_changed" and random.random() < BREAK_CHANCE[size]:
                card, label = next(names), planted
            elif planted == "history_rewritten" and turn == strikes_at:
                history, tokens, label = (
                    next(names),
                    round(tokens * (1 - HISTORY_DROPPED[size])),
                    planted,
                )
            elif planted == "expired" and turn == strikes_at:
                now, label = now + PAUSE_HOURS[size] * 3600, planted
            elif planted == "model_switch" and turn == strikes_at:
                model, label = "deepseek-v4-pro", planted
            elif planted == "tail_rewritten":
                label = planted
            before_turn, tail = tokens, next(names)
            for step in range(random.randint(1, 5)):
                tokens, now = (
                    tokens + random.randint(100, 2500 if step else 400),
                    now + random.randint(3, 30),
                )
                prompt = [("card", floor), (card, prefix - floor), (history, tokens)]
                if (
                    planted == "tail_rewritten"
                ):  # a block that sits before the newest user message, and moves with it
                    prompt[2:] = [
                        (history, before_turn),
                        (tail, TAIL_TOKENS[size] + tokens - before_turn),
                    ]
                lifetime = 3600 * (4 if planted == "expired" and size == SIZES["faint"] else 12)
                cached = cache.send(prompt, now, scope=model, lifetime=lifetime)
                own = label if step == 0 else "healthy"
                if planted == "caching_off":
                    cached, own = 0, planted
                elif own == "healthy" and random.random() < misses:
                    cached = random.choice(
                        [0, min(cached, prefix // 64 * 64), random.randint(0, cached // 64) * 64]
                    )
                row = {
                    "conversation_id": chat,
                    "turn_id": f"{chat}/{turn}",
                    "time": round(now),
                    "model": model,
                }
                counts = {"prompt_tokens": sum(part for _, part in prompt), "cached_tokens": cached}
                yield row | counts | {"label": own if turn or step else "healthy"}


def accounts(
    each: int = ACCOUNTS, healthy: int = HEALTHY_ACCOUNTS
) -> list[tuple[str, pd.DataFrame]]:
    random = Random(0)
    # A switch, and caching that is off, come in one size only.
    plans = [
        (fault, size)
        for fault in FAULTS
        for size in SIZES
        if size == "blatant" or fault not in ("model_switch", "caching_off")
    ]
    return [
        (size, pd.DataFrame(requests(random, fault, SIZES[size])))
        for fault, size in plans * each + [("", "clear")] * healthy
    ]
