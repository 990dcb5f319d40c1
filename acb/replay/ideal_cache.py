"""Experiments on an ideal prefix cache: what breaks a prefix, and when dropping tokens pays.

The samples get their cached counts from this cache too.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from acb.words import problem

CLOCK_TOKENS = 20
GAP_SECONDS = 60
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
    """A prompt is a row of (name, tokens) segments.

    Segments of one name share their start, as the turns of a growing chat do.
    """

    block_tokens: int = 64
    cache_replies: bool = False
    # By what came before a segment and its name: the tokens that are held, and until when
    _stored: dict[Hashable, tuple[int, float]] = field(default_factory=dict)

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
        """The tokens read from cache. Sending also stores the prompt. Times are in seconds."""
        if sum(tokens for _, tokens in prompt) < minimum:
            return 0
        read = 0
        still_matches = True
        before = scope
        for number, (name, tokens) in enumerate(prompt, 1):
            held, until = self._stored.get((before, name), (0, time))
            if time > until:
                held = 0
            if still_matches:
                read += min(held, tokens)
                still_matches = held >= tokens
            if number < len(prompt):
                stored = max(tokens, held)
            else:
                stored = tokens + (reply if self.cache_replies else 0)
            self._stored[before, name] = (stored, max(until, time + lifetime))
            before = (before, name, tokens)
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
    """Send one simulated conversation several times, each with one thing changing on every request.

    The prompt is in DeepSeek's order. A header or a temperature is no part of the prompt, so those
    two rows equal `nothing` by construction.

    Parameters
    ----------
    requests : int
        The length of the conversation.
    system, tools : int
        The tokens of the system prompt, and of the tool definitions.
    growth : int
        The tokens that each request adds.

    Returns
    -------
    DataFrame
        Indexed by `change`, with `requests`, summed `prompt_tokens` and `cached_tokens`, and
        `hit_rate` from 0 to 1.

    Examples
    --------
    >>> acb.prefix_experiments().hit_rate.head(3).round(2)
    change
    nothing          0.87
    clock_at_top     0.00
    clock_at_tail    0.87
    Name: hit_rate, dtype: float64
    """
    table = {}
    for change in CHANGES:
        cache = PrefixCache()
        sent = read = 0
        for step in range(requests):
            prompt = [
                (step if change == "clock_at_top" else "system", system),
                (step if change == "shuffled_tools" else "tools", tools),
                ("history", growth * (step + 1)),
            ]
            if change == "clock_at_tail":
                prompt.append((step, CLOCK_TOKENS))
            user = step if change == "random_user_id" else None
            read += cache.send(prompt, GAP_SECONDS * step, scope=user)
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
    """Whether it pays to drop tokens from the middle of a cached prompt.

    What follows the cut is missed once. Each step then saves reading the dropped tokens.

    Parameters
    ----------
    dropped : int
        The tokens to drop.
    steps : int
        The requests still to come.
    after : int
        The cached tokens behind the dropped ones.
    cached_ratio, write_ratio : float
        The price of a cached token, and of a missed one, over the input price.

    Returns
    -------
    BreakEven
        Whether it `pays`, the `miss_cost` and the `saving` in uncached tokens, and the
        `steps_needed` to break even.

    Examples
    --------
    >>> acb.break_even(dropped=300, steps=20, after=50_000)
    BreakEven(pays=False, miss_cost=49000.0, saving=120.0, steps_needed=8167)
    """
    if min(dropped, steps, after, cached_ratio) < 0 or cached_ratio > write_ratio:
        raise problem(
            "Counts and ratios start at 0, and a cached token cannot cost more than a missed one."
        )
    miss = after * (write_ratio - cached_ratio)
    per_step = dropped * cached_ratio
    needed = math.ceil(round(miss / per_step, 6)) if per_step else math.inf
    return BreakEven(steps >= needed, round(miss, 6), round(per_step * steps, 6), needed)
