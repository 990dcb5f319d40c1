"""How sure a figure is.

The requests of one conversation resemble each other, so they are no independent cases. Every
interval here treats a whole conversation as one case.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from acb.words import problem

CONFIDENCE = 0.95
MOST_DEGREES = 1000  # beyond this, Student's t is the normal distribution
GRID = 4000  # steps in which its density is added up
LARGEST_EXPONENT = 3  # on the log scale a margin stops at e to this power, a factor of 20


class Estimate(NamedTuple):
    """A figure, its 95% interval, and how many rows and conversations it rests on."""

    value: float
    low: float
    high: float
    rows: int
    conversations: int


def student_t(degrees: float) -> float:
    """How many standard errors a 95% interval reaches to each side.

    Written as sqrt(degrees) * tan(angle), t has the density cos(angle) ** (degrees - 1). We add
    that up in thin slices, from 0 to a right angle, until 95% of the area is covered.
    """
    degrees = min(degrees, MOST_DEGREES)
    width = math.pi / 2 / GRID
    middles = (pd.Series(range(GRID)) + 0.5) * width
    areas = middles.map(math.cos) ** (degrees - 1)
    slices = areas / areas.sum()
    covered = slices.cumsum()
    last = int((covered < CONFIDENCE).sum())
    overshoot = (covered[last] - CONFIDENCE) / slices[last]
    angle = (last + 1 - overshoot) * width
    return math.sqrt(degrees) * math.tan(angle)


def _effective_count(weights: pd.Series) -> float:
    """How many equal weights these are worth: all if they are equal, 1 if one dwarfs the rest."""
    shares = weights / weights.sum()
    return float(1 / (shares**2).sum(min_count=1))


def jackknife(
    sums: pd.DataFrame,
    figure: Callable[[pd.DataFrame], pd.Series],
    size: str,
) -> tuple[float, float]:
    """A figure and its margin, from how it moves as each conversation is left out in turn.

    `sums` has a row for each conversation, and `figure` computes the figure from rows of totals.
    Where a few conversations hold most of the column `size`, or cause most of the movement, only
    those few count as degrees of freedom.
    """
    totals = sums.sum()
    value = float(figure(totals.to_frame().T).iloc[0])
    if not math.isfinite(value):
        return math.nan, math.nan
    without_each = figure(totals - sums)
    if len(without_each) < 2 or not without_each.map(math.isfinite).all():
        return value, math.nan
    moves = (without_each - without_each.mean()) ** 2
    if not moves.any():
        return value, 0.0
    degrees = min(_effective_count(sums[size]) - 1, _effective_count(moves))
    standard_error = math.sqrt((len(moves) - 1) * moves.mean())
    return value, student_t(max(degrees, 1)) * standard_error


def bounds(value: float, margin: float, *, share: bool) -> tuple[float, float]:
    """The interval of a figure that cannot be negative or, as a share, pass 1.

    Near such a limit the error is lopsided. So the margin is also taken on the log scale (for a
    share, of the odds), and on each side the wider bound counts.
    """
    if math.isnan(margin):
        return math.nan, math.nan
    low, high = max(value - margin, 0.0), value + margin
    if margin == 0 or value == 0:
        return low, high
    if not share:
        return low, value * math.exp(min(margin / value, LARGEST_EXPONENT))
    if value < 1:
        odds = value / (1 - value)
        factor = math.exp(min(margin / (value * (1 - value)), LARGEST_EXPONENT))
        low = min(low, odds / (odds + factor))
        high = max(high, odds / (odds + 1 / factor))
    return low, min(high, 1.0)


def by_conversation(rows: pd.DataFrame, **columns: pd.Series) -> pd.DataFrame:
    """Each column's sums, for the conversations that add to any of them.

    A side call goes with the conversation that it serves, and rows of no conversation are one unit.
    """
    owner = rows.conversation_id
    if "for_conversation" in rows:
        owner = owner.astype(object).fillna(rows.for_conversation)
    numbers = pd.DataFrame(columns).astype(float)
    sums = numbers.groupby(owner, sort=False, dropna=False).sum()
    return sums[sums.any(axis=1)]


def _numbers(rows: pd.DataFrame, column: str) -> pd.Series:
    try:
        return rows[column].astype(float)
    except (TypeError, ValueError):
        raise problem("The column {column!r} does not hold numbers.", column=column) from None


def interval(rows: pd.DataFrame, part: str, whole: str) -> Estimate:
    """The sum of one column over the sum of another, with a 95% interval.

    Each conversation counts as one case, so a single conversation gives no interval. No interval
    can allow for a kind of conversation that the rows lack.

    Parameters
    ----------
    rows : DataFrame
        Any rows with a `conversation_id`. Those that lack either number, or are `estimated`, are
        left out.
    part, whole : str
        The columns to divide.

    Returns
    -------
    Estimate
        `value`, the bounds `low` and `high`, and the `rows` and `conversations` that were counted.
        What cannot be told is NaN.

    Examples
    --------
    >>> rate = acb.interval(account.requests, "cached_tokens", "prompt_tokens")
    >>> print(f"{rate.value:.1%}, from {rate.low:.1%} to {rate.high:.1%}")
    89.4%, from 88.8% to 90.0%
    """
    for column in part, whole, "conversation_id":
        if column not in rows:
            raise problem(
                "The rows have no column {column!r}. They have: {columns}.",
                column=column,
                columns=", ".join(map(str, rows.columns)),
            )
    rows = rows.reset_index(drop=True)  # frames that were put together can repeat a label
    parts = _numbers(rows, part)
    wholes = _numbers(rows, whole)
    usable = parts.notna() & wholes.notna()
    if "estimated" in rows:
        usable &= ~rows.estimated.astype("boolean").fillna(False).astype(bool)
    parts = parts.where(usable, 0)
    wholes = wholes.where(usable, 0)

    sums = by_conversation(rows, part=parts, whole=wholes)
    value, margin = jackknife(sums, lambda totals: totals.part / totals.whole, size="whole")
    if (parts < 0).any() or (wholes < 0).any():
        low, high = value - margin, value + margin
    else:
        low, high = bounds(value, margin, share=bool((parts <= wholes).all()))
    return Estimate(value, low, high, int(usable.sum()), len(sums))


def difference(a: Estimate, b: Estimate) -> Estimate:
    """`a` less `b`, for figures from different conversations.

    Each bound adds up the margins that push towards it, as the sides of a right triangle (Zou and
    Donner's method).
    """
    value = a.value - b.value
    low = value - math.hypot(a.value - a.low, b.high - b.value)
    high = value + math.hypot(a.high - a.value, b.value - b.low)
    return Estimate(value, low, high, a.rows + b.rows, a.conversations + b.conversations)
