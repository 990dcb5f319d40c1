"""How far one kind of row is from another, where a conversation or a person may hold both kinds."""

import math
from collections.abc import Sequence

import pandas as pd

from acb.stats.intervals import (
    Estimate,
    as_list,
    by_unit,
    is_share,
    margin_from,
    owners,
    parts_and_wholes,
    with_columns,
)
from acb.words import problem

NOTHING_LEFT = 1e-9  # a weight under this share of the total is only what rounding left over


def _is_true(rows: pd.DataFrame, between: str) -> pd.Series:
    try:
        return rows[between].astype("boolean")
    except (TypeError, ValueError):
        raise problem(
            "The column {column!r} must hold True and False. Make such a column first, as in "
            "rows.assign(high=rows.effort == 'high').",
            column=between,
        ) from None


def _weighted_gaps(sums: pd.DataFrame) -> pd.DataFrame:
    """Each group's `weight`, and its difference times that weight as `gap`.

    The weights are Mantel and Haenszel's: a group counts about as much as its smaller side.
    """
    both = sums.true_whole + sums.false_whole
    weight = sums.true_whole * sums.false_whole / both
    gap = sums.true_part / sums.true_whole - sums.false_part / sums.false_whole
    return pd.DataFrame({"gap": gap * weight, "weight": weight}).where(weight > 0, 0.0)


def _value_and_margin(cells: pd.DataFrame) -> tuple[float, float]:
    """`cells` has the sums of each unit in each group. A unit leaves both sides at once."""
    total = _weighted_gaps(cells.groupby("group").sum()).sum()
    value = float(total.gap / total.weight)

    of_group = cells.groupby("group").transform("sum")
    with_unit = _weighted_gaps(of_group)
    without_unit = _weighted_gaps(of_group - cells)
    left = total - by_unit(with_unit - without_unit)
    without_each = (left.gap / left.weight).where(left.weight > NOTHING_LEFT * total.weight)

    sizes = by_unit((cells / of_group).mul(with_unit.weight, axis="index"))
    return value, margin_from(without_each, sizes.true_whole, sizes.false_whole)


def difference(
    rows: pd.DataFrame,
    part: str,
    whole: str | None,
    between: str,
    within: str | Sequence[str] | None = None,
) -> Estimate:
    """The figure of the true rows less that of the false ones, with a 95% interval.

    The figure and the cases are those of `interval`. A conversation or an account that has rows on
    both sides is still one case. Each side needs two cases for an interval.

    Parameters
    ----------
    rows : DataFrame
        Any rows with a `conversation_id`. Those that lack either number or `between`, or are
        `estimated`, are left out.
    part, whole : str
        The columns to divide. If `whole` is None, the figure is the mean of `part`.
    between : str
        A column of True and False.
    within : str or list of str, optional
        Compare only inside the groups of these columns that hold both sides, such as
        `["account", "model"]`. The groups' differences are averaged, and each counts about as much
        as its smaller side (Mantel and Haenszel's weights). Blank is a group too.

    Returns
    -------
    Estimate
        `value`, the bounds `low` and `high`, and the `rows` and `conversations` that were compared.
        What cannot be told is NaN.

    Examples
    --------
    >>> rows = account.requests.assign(large=account.requests.prompt_tokens > 30_000)
    >>> gap = acb.difference(rows, "cached_tokens", "prompt_tokens", "large", within="model")
    >>> gap.low < gap.value < gap.high
    True
    """
    within = as_list(within)
    rows = with_columns(rows, part, whole, between, *within)
    is_true = _is_true(rows, between)
    numbers = parts_and_wholes(rows, part, whole)
    true = numbers.mul(is_true.astype(float), axis="index")
    false = numbers - true
    sides = true.add_prefix("true_").join(false.add_prefix("false_")).dropna()

    group = pd.Series(0, index=rows.index, name="group")
    if within:
        group = rows.groupby(within, dropna=False).ngroup().rename("group")
    of_group = sides.groupby(group).transform("sum")
    sides = sides[(of_group.true_whole > 0) & (of_group.false_whole > 0)]
    if sides.empty:
        return Estimate(math.nan, math.nan, math.nan, 0, 0)

    keys = owners(rows)
    value, margin = _value_and_margin(sides.groupby([keys[0], group], dropna=False).sum())
    low, high = value - margin, value + margin
    if is_share(numbers, mean=whole is None):
        low, high = max(low, -1.0), min(high, 1.0)
    return Estimate(value, low, high, len(sides), sides.groupby(keys, dropna=False).ngroups)
