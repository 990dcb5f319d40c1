"""Small experiments on the cache model: what breaks a prefix, and when dropping tokens pays."""

import math
from typing import NamedTuple

import pandas as pd

from acb.lab.cache import PrefixCache

CHANGES = (
    "nothing",
    "clock_at_top",
    "clock_at_tail",
    "clock_in_header",
    "random_user_id",
    "temperature",
    "shuffled_tools",
)


class BreakEven(NamedTuple):
    """Amounts are in uncached input tokens."""

    pays: bool
    miss_cost: float
    saving: float
    steps_needed: float


def prefix_experiments(requests: int = 10, system: int = 3000, tools: int = 3000, growth: int = 500) -> pd.DataFrame:
    """One simulated conversation, sent with one thing changing on every request, in DeepSeek's order."""
    table = {}
    for change in CHANGES:
        cache, sent, read = PrefixCache(), 0, 0
        for step in range(requests):
            prompt = [
                (step if change == "clock_at_top" else "system", system),
                (step if change == "shuffled_tools" else "tools", tools),
                ("history", growth * (step + 1)),
            ]
            if change == "clock_at_tail":
                prompt.append((step, 20))
            # Headers and sampling parameters are no part of the prompt, so the model is never told of them.
            read += cache.send(prompt, 60 * step, scope=step if change == "random_user_id" else None)
            sent += sum(tokens for _, tokens in prompt)
        table[change] = {"requests": requests, "prompt_tokens": sent, "cached_tokens": read, "hit_rate": read / sent}
    return pd.DataFrame(table.values(), index=pd.Index(table, name="change"))


def break_even(dropped: int, steps: int, after: int, cached_ratio: float = 0.02, write_ratio: float = 1.0) -> BreakEven:
    """Does dropping `dropped` tokens, with `after` cached tokens behind them and `steps` requests to go, pay?

    What follows the cut is missed once; each step then saves reading the dropped tokens. Ratios are to input price.
    """
    if min(dropped, steps, after, cached_ratio) < 0 or cached_ratio > write_ratio:
        raise ValueError("Counts and ratios start at 0, and a cached token cannot cost more than a missed one.")
    miss, per_step = after * (write_ratio - cached_ratio), dropped * cached_ratio
    needed = math.ceil(round(miss / per_step, 6)) if per_step else math.inf
    return BreakEven(steps >= needed, round(miss, 6), round(per_step * steps, 6), needed)
