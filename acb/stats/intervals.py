"""How sure a figure is. Requests of one conversation resemble each other, so conversations are the
unit."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from acb.words import problem

CONFIDENCE = 0.95
MOST_DEGREES = 1000  # beyond this, Student's t is the normal distribution
GRID = 4000  # steps in which its density is added up
LARGEST_EXPONENT = 3  # on the log scale a margin stops at e to this power, a factor of 20
Numbers = NDArray[np.float64]
Sums = dict[str, Numbers]  # columns by name


class Estimate(NamedTuple):
    """A figure, its 95% interval, and how many rows and conversations it rests on. NaN is
    missing."""

    value: float
    low: float
    high: float
    rows: int
    conversations: int


def student_t(degrees: float) -> float:
    """How many standard errors a 95% interval reaches to each side.

    Written as sqrt(degrees) * tan(angle), t has the density cos(angle) ** (degrees - 1), which is
    easily added up.
    """
    degrees = min(degrees, MOST_DEGREES)
    edges = np.linspace(0, math.pi / 2, GRID + 1)
    area = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (degrees - 1))
    return math.sqrt(degrees) * math.tan(np.interp(CONFIDENCE, area / area[-1], edges[1:]))


def _effective_count(weights: Numbers) -> float:
    """How many equal weights these are worth: all of them if they are equal, and 1 if one outweighs
    the rest."""
    shares = weights / weights.sum()
    return float(1 / (shares**2).sum())


def jackknife(sums: Sums, figure: Callable[[Sums], Numbers], size: str) -> tuple[float, float]:
    """A figure and its margin, from how it moves as each conversation is left out in turn.

    `sums` has a number for each conversation, and `figure` computes the figure from totals of
    those. Where a few conversations hold most of the column `size`, or cause most of the movement,
    only those few count as degrees of freedom.
    """
    # First the totals of all conversations, then those without each one.
    with np.errstate(divide="ignore", invalid="ignore"):
        figures = figure(
            {name: column.sum() - np.append(0, column) for name, column in sums.items()}
        )
    value, without_each = float(figures[0]), figures[1:]
    if not math.isfinite(value):
        return math.nan, math.nan
    if len(without_each) < 2 or not np.isfinite(without_each).all():
        return value, math.nan
    moves = (without_each - without_each.mean()) ** 2
    if not moves.any():
        return value, 0.0
    degrees = min(_effective_count(sums[size]) - 1, _effective_count(moves))
    return value, student_t(max(degrees, 1)) * math.sqrt((len(moves) - 1) * moves.mean())


def bounds(value: float, margin: float, *, share: bool) -> tuple[float, float]:
    """The interval of a figure that cannot be negative or, as a share, pass 1.

    Near such a limit the error is lopsided. So the margin is also taken on the log scale (for a
    share, of the odds), and on each side the wider bound counts.
    """
    low, high = float(np.maximum(value - margin, 0)), value + margin
    if math.isnan(margin) or margin == 0 or value == 0:
        return low, high
    if not share:
        return low, value * math.exp(min(margin / value, LARGEST_EXPONENT))
    if value < 1:
        odds = value / (1 - value)
        factor = math.exp(min(margin / (value * (1 - value)), LARGEST_EXPONENT))
        low, high = min(low, odds / (odds + factor)), max(high, odds / (odds + 1 / factor))
    return low, min(high, 1.0)


def by_conversation(rows: pd.DataFrame, **columns: Any) -> Sums:
    """Each column's sums, for the conversations that add to any of them.

    A side call goes with the conversation that it serves, and rows of no conversation are one unit.
    """
    owner = (
        rows.conversation_id.fillna(rows.for_conversation)
        if "for_conversation" in rows
        else rows.conversation_id
    )
    units = pd.factorize(owner, use_na_sentinel=False)[0]
    sums = np.array(
        [np.bincount(units, np.asarray(column, float)) for column in columns.values()], float
    )
    return dict(zip(columns, sums[:, sums.any(axis=0)], strict=True))


def _numbers(rows: pd.DataFrame, column: str) -> Numbers:
    try:
        return np.asarray(rows[column].astype(float), np.float64)
    except (TypeError, ValueError):
        raise problem("The column {column!r} does not hold numbers.", column=column) from None


def interval(rows: pd.DataFrame, part: str, whole: str) -> Estimate:
    """The sum of the column `part` over the sum of `whole`, with a 95% interval: `value`, `low` and
    `high`.

    `interval(account.requests, "cached_tokens", "prompt_tokens")` is the hit rate. The rows need a
    `conversation_id`. Those that lack either number, or are `estimated`, are left out; `rows` and
    `conversations` count the rest. One conversation gives no interval (NaN). No interval can allow
    for a kind of conversation that the rows lack.
    """
    for column in part, whole, "conversation_id":
        if column not in rows:
            raise problem(
                "The rows have no column {column!r}. They have: {columns}.",
                column=column,
                columns=", ".join(map(str, rows.columns)),
            )
    parts, wholes = _numbers(rows, part), _numbers(rows, whole)
    usable = ~np.isnan(parts) & ~np.isnan(wholes)
    if "estimated" in rows:
        usable &= ~rows.estimated.astype("boolean").to_numpy(bool, na_value=False)
    parts, wholes = np.where(usable, parts, 0), np.where(usable, wholes, 0)
    sums = by_conversation(rows, part=parts, whole=wholes)
    value, margin = jackknife(sums, lambda totals: totals["part"] / totals["whole"], "whole")
    if (parts < 0).any() or (wholes < 0).any():
        low, high = value - margin, value + margin
    else:
        low, high = bounds(value, margin, share=bool((parts <= wholes).all()))
    return Estimate(value, low, high, int(usable.sum()), len(sums["whole"]))


def difference(a: Estimate, b: Estimate) -> Estimate:
    """`a` less `b`, for figures from different conversations.

    Each bound adds up the margins that push towards it, as the sides of a right triangle (Zou and
    Donner's method).
    """
    value = a.value - b.value
    low = value - math.hypot(a.value - a.low, b.high - b.value)
    high = value + math.hypot(a.high - a.value, b.value - b.low)
    return Estimate(value, low, high, a.rows + b.rows, a.conversations + b.conversations)
