"""Experiments on an ideal prefix cache: what breaks a prefix, and when dropping tokens pays.

The samples get their cached counts from this cache too.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from acb.words import problem

CLOCK_TOKENS, GAP_SECONDS = 20, 60
CHANGES = (
    "nothing",
    "clock_at_top",
    "clock_at_tail",
    "clock_in_header",
    "random_user_id",
    "temperature",
    "shuffled_tools",
)


Prompt = Sequence[tuple[Hashable, int]]


@dataclass
class PrefixCache:
    """A prompt is a row of (name, tokens) segments. Those of one name share their start, as a
    growing chat does."""

    block_tokens: int = 64
    cache_replies: bool = False
    _stored: dict[Hashable, tuple[int, float]] = field(
        default_factory=dict
    )  # by prefix: tokens held, and until when

    def send(
        self,
        prompt: Prompt,
        time: float,
        *,
        scope: Hashable = None,
        lifetime: float = 12 * 3600,
        minimum: int = 0,
        reply: int = 0,
    ) -> int:
        """The tokens read from cache. Sending stores the prompt and renews it. Times are in
        seconds."""
        if sum(tokens for _, tokens in prompt) < minimum:
            return 0
        read, matching, prefix = 0, True, scope
        for number, (name, tokens) in enumerate(prompt, 1):
            held, until = self._stored.get((prefix, name), (0, time))
            held = held if time <= until else 0
            read += min(held, tokens) if matching else 0
            matching = matching and held >= tokens
            stored = tokens + (reply if self.cache_replies and number == len(prompt) else 0)
            self._stored[prefix, name] = (
                stored if number == len(prompt) else max(stored, held),
                max(until, time + lifetime),
            )
            prefix = prefix, name, tokens
        return read // self.block_tokens * self.block_tokens if read >= minimum else 0


class BreakEven(NamedTuple):
    """Amounts are in uncached input tokens."""

    pays: bool
    miss_cost: float
    saving: float
    steps_needed: float


def prefix_experiments(
    requests: int = 10, system: int = 3000, tools: int = 3000, growth: int = 500
) -> pd.DataFrame:
    """One simulated conversation, sent with one thing changing on every request, in DeepSeek's
    order.

    Indexed by `change`, with `requests`, summed `prompt_tokens` and `cached_tokens`, and
    `hit_rate`. The sizes are in tokens. A header or a temperature is no part of the prompt, so
    those two rows equal `nothing` by construction.
    """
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
                prompt.append((step, CLOCK_TOKENS))
            read += cache.send(
                prompt, GAP_SECONDS * step, scope=step if change == "random_user_id" else None
            )
            sent += sum(tokens for _, tokens in prompt)
        table[change] = {
            "requests": requests,
            "prompt_tokens": sent,
            "cached_tokens": read,
            "hit_rate": read / sent,
        }
    return pd.DataFrame(table.values(), index=pd.Index(table, name="change"))


def break_even(
    dropped: int, steps: int, after: int, cached_ratio: float = 0.02, write_ratio: float = 1.0
) -> BreakEven:
    """Does dropping `dropped` tokens, with `after` cached tokens behind them and `steps` requests
    to go, pay?

    What follows the cut is missed once; each step then saves reading the dropped tokens. Ratios are
    to input price. Returns `pays`, `miss_cost` and `saving`, in uncached tokens, and
    `steps_needed`.
    """
    if min(dropped, steps, after, cached_ratio) < 0 or cached_ratio > write_ratio:
        raise problem(
            "Counts and ratios start at 0, and a cached token cannot cost more than a missed one."
        )
    miss, per_step = after * (write_ratio - cached_ratio), dropped * cached_ratio
    needed = math.ceil(round(miss / per_step, 6)) if per_step else math.inf
    return BreakEven(steps >= needed, round(miss, 6), round(per_step * steps, 6), needed)
