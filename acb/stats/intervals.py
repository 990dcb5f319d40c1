"""How sure a figure is.

The requests of one conversation resemble each other, so they are no independent cases. Every
interval here treats a whole conversation as one case. People differ more still, so where the rows
hold several accounts, a whole account is one case. Either is called a unit.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, overload

import pandas as pd

from acb.words import problem

CONFIDENCE = 0.95
MOST_DEGREES = 1000  # beyond this, Student's t is the normal distribution
GRID = 4000  # steps in which its density is added up
LARGEST_EXPONENT = 3  # on the log scale a margin stops at e to this power, a factor of 20
# From this many accounts on, `interval` takes at least two degrees of freedom. One would triple its
# width whenever an account is large. A difference needs that width to keep its coverage.
ENOUGH_ACCOUNTS = 5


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


def by_unit(sums: pd.DataFrame) -> pd.DataFrame:
    """The sums of `by_conversation`, added up for each unit."""
    unit = "account" if "account" in sums.index.names else "conversation_id"
    return sums.groupby(level=unit, sort=False, dropna=False).sum()


def margin_from(without_each: pd.Series, *sizes: pd.Series, least_degrees: int = 1) -> float:
    """A figure's margin, from what the figure becomes as each unit is left out in turn.

    Where a few units hold most of one of the `sizes`, or cause most of the movement, only those few
    count as degrees of freedom.
    """
    if len(without_each) < 2 or not without_each.map(math.isfinite).all():
        return math.nan
    moves = (without_each - without_each.mean()) ** 2
    if not moves.any():
        return 0.0
    degrees = min(min(map(_effective_count, sizes)) - 1, _effective_count(moves))
    standard_error = math.sqrt((len(moves) - 1) * moves.mean())
    return student_t(max(degrees, least_degrees)) * standard_error


def jackknife(
    sums: pd.DataFrame,
    figure: Callable[[pd.DataFrame], pd.Series],
    size: str,
    least_degrees: int = 1,
) -> tuple[float, float]:
    """A figure and its margin.

    `sums` is from `by_conversation`, `figure` computes the figure from rows of totals, and the
    column `size` tells how much each unit weighs in it.
    """
    units = by_unit(sums)
    totals = units.sum()
    value = float(figure(totals.to_frame().T).iloc[0])
    if not math.isfinite(value):
        return math.nan, math.nan
    return value, margin_from(figure(totals - units), units[size], least_degrees=least_degrees)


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


def owners(rows: pd.DataFrame) -> list[pd.Series]:
    """Each row's conversation and, before it, its account if the rows hold several.

    A side call goes with the conversation that it serves, and rows of no conversation count as one.
    """
    conversation = rows.conversation_id
    if "for_conversation" in rows:
        conversation = conversation.astype(object).fillna(rows.for_conversation)
    if "account" in rows and rows.account.nunique(dropna=False) > 1:
        return [rows.account, conversation]
    return [conversation]


def _sums(numbers: pd.DataFrame, keys: list[pd.Series]) -> pd.DataFrame:
    sums = numbers.groupby(keys, sort=False, dropna=False).sum()
    return sums[sums.any(axis=1)]


def by_conversation(rows: pd.DataFrame, **columns: pd.Series) -> pd.DataFrame:
    """Each column's sums, for the conversations that add to any of them."""
    return _sums(pd.DataFrame(columns).astype(float), owners(rows))


def as_list(columns: str | Sequence[str] | None) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns or ())


def with_columns(rows: pd.DataFrame, *columns: str | None) -> pd.DataFrame:
    """The rows under a fresh index, once it is sure that they have these columns.

    What a `groupby` moved to the index is a column again, so that no account is overlooked.
    """
    if not isinstance(rows, pd.DataFrame):
        raise problem(
            "This takes rows, such as account.requests, not a {kind}.", kind=type(rows).__name__
        )
    if moved := [name for name in rows.index.names if name and name not in rows]:
        rows = rows.reset_index(moved)
    for column in *columns, "conversation_id":
        if column is not None and column not in list(rows):
            raise problem(
                "The rows have no column {column!r}. They have: {columns}.",
                column=column,
                columns=", ".join(map(str, rows.columns)),
            )
    return rows.reset_index(drop=True)  # frames that were put together can repeat a label


def _numbers(rows: pd.DataFrame, column: str) -> pd.Series:
    try:
        return rows[column].astype(float)
    except (TypeError, ValueError):
        raise problem("The column {column!r} does not hold numbers.", column=column) from None


def parts_and_wholes(rows: pd.DataFrame, part: str, whole: str | None) -> pd.DataFrame:
    """`part` and `whole` of each row. Both are missing if either is, or if the row is estimated."""
    numbers = _numbers(rows, part).to_frame("part")
    numbers["whole"] = 1.0 if whole is None else _numbers(rows, whole)
    usable = numbers.notna().all(axis=1)
    if "estimated" in rows:
        usable &= ~rows.estimated.astype("boolean").fillna(False).astype(bool)
    return numbers[usable].reindex(rows.index)


def is_share(numbers: pd.DataFrame, *, mean: bool) -> bool:
    """Whether the figure must lie from 0 to 1. A mean of costs that are all under 1 need not."""
    numbers = numbers.dropna()
    if mean:
        return bool(numbers.part.isin([0, 1]).all())
    return bool(numbers.part.between(0, numbers.whole).all())


def _estimate(numbers: pd.DataFrame, keys: list[pd.Series], *, mean: bool) -> Estimate:
    sums = _sums(numbers, keys)
    accounts = len(by_unit(sums)) if "account" in sums.index.names else 0
    value, margin = jackknife(
        sums,
        lambda totals: totals.part / totals.whole,
        size="whole",
        least_degrees=2 if accounts >= ENOUGH_ACCOUNTS else 1,
    )
    if (numbers < 0).any(axis=None):
        low, high = value - margin, value + margin
    else:
        low, high = bounds(value, margin, share=is_share(numbers, mean=mean))
    return Estimate(value, low, high, int(numbers.part.count()), len(sums))


@overload
def interval(
    rows: pd.DataFrame, part: str, whole: str | None = None, by: None = None
) -> Estimate: ...
@overload
def interval(
    rows: pd.DataFrame, part: str, whole: str | None = None, *, by: str | Sequence[str]
) -> pd.DataFrame: ...
def interval(
    rows: pd.DataFrame,
    part: str,
    whole: str | None = None,
    by: str | Sequence[str] | None = None,
) -> Estimate | pd.DataFrame:
    """The sum of one column over the sum of another, with a 95% interval.

    Each conversation counts as one case. Where the rows hold several values of `account`, as a
    study's do, each account counts as one. A single case gives no interval, and no interval can
    allow for a kind of conversation or person that the rows lack.

    Parameters
    ----------
    rows : DataFrame
        Any rows with a `conversation_id`. Those that lack either number, or are `estimated`, are
        left out.
    part, whole : str
        The columns to divide. With no `whole`, the figure is the mean of `part`.
    by : str or list of str, optional
        Columns whose groups each get a figure. If `account` is among them, the cases are that
        account's conversations.

    Returns
    -------
    Estimate or DataFrame
        `value`, the bounds `low` and `high`, and the `rows` and `conversations` that were counted.
        What cannot be told is NaN. With `by`, these are the columns of a row for each group, the
        blank one included. Where accounts are the cases, `accounts` counts them.

    Examples
    --------
    >>> rate = acb.interval(account.requests, "cached_tokens", "prompt_tokens")
    >>> print(f"{rate.value:.1%}, from {rate.low:.1%} to {rate.high:.1%}")
    89.4%, from 88.8% to 90.0%
    >>> acb.interval(account.requests, "output_tokens", by="purpose").columns.tolist()
    ['value', 'low', 'high', 'rows', 'conversations']
    """
    by = as_list(by)
    rows = with_columns(rows, part, whole, *by)
    numbers = parts_and_wholes(rows, part, whole)
    keys = owners(rows)
    if not by:
        return _estimate(numbers, keys, mean=whole is None)

    if "account" in by:
        keys = keys[-1:]
    groups = numbers.groupby([rows[column] for column in by], dropna=False)
    estimates = [_estimate(group, keys, mean=whole is None) for _, group in groups]
    table = pd.DataFrame(estimates, index=groups.size().index, columns=list(Estimate._fields))
    if len(keys) > 1:
        table["accounts"] = [rows.account[group.dropna().index].nunique() for _, group in groups]
    return table


def less(a: Estimate, b: Estimate) -> Estimate:
    """`a` less `b`, for figures from different conversations.

    Each bound adds up the margins that push towards it, as the sides of a right triangle (Zou and
    Donner's method).
    """
    value = a.value - b.value
    low = value - math.hypot(a.value - a.low, b.high - b.value)
    high = value + math.hypot(a.high - a.value, b.value - b.low)
    return Estimate(value, low, high, a.rows + b.rows, a.conversations + b.conversations)
