"""A frame's columns as plain arrays, and the few group-bys that are needed on them.

The diagnosis and the replay take thousands of small steps, and pandas' own overhead would be most
of each.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Columns = dict[str, Any]  # arrays of one length, by name
ALL = slice(None)


class Arrays:
    """Each column is an attribute, made when it is first read. `rows[at]` picks rows, and is as
    lazy.

    A missing number is NaN. Text is a Categorical, which is quick to compare and to group by.
    """

    def __init__(self, source: "pd.DataFrame | Arrays", at: Any = ALL) -> None:
        is_mask = (
            isinstance(at, np.ndarray) and at.dtype == bool
        )  # positions are quicker to pick by, time and again
        self._source, self._at, self.added = (
            source,
            np.flatnonzero(at) if is_mask else at,
            Columns(),
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        column = (
            getattr(self._source, name)
            if isinstance(self._source, Arrays)
            else _as_array(self._source[name])
        )
        return vars(self).setdefault(
            name, column[self._at] if type(self._at) is slice else column.take(self._at)
        )

    def __getitem__(self, at: Any) -> "Arrays":
        return Arrays(self, at)

    def add(self, **columns: Any) -> "Arrays":
        """Give these rows more columns, in place."""
        self.added |= columns
        vars(self).update(columns)
        return self


def _as_array(column: pd.Series) -> Any:
    if column.dtype.kind == "O":
        return labels(np.asarray(column, object))
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column)
    return (
        column.to_numpy()
        if column.dtype in (bool, "boolean", "int64")
        else column.to_numpy(float, na_value=np.nan)
    )


def labels(texts: Any) -> Any:
    places, distinct = pd.factorize(np.asarray(texts, object))
    return pd.Categorical.from_codes(places, pd.Index(distinct, dtype=object), validate=False)


def or_zero(values: Any) -> Any:
    return np.where(np.isnan(values), 0, values)


def sum_known(values: Any) -> float:
    """NaN if none is."""
    return math.nan if np.isnan(values).all() else float(np.nansum(values))


def as_text(texts: Any) -> Any:
    """A Categorical as the plain text that frames hold."""
    return pd.array(texts.categories, "str").take(texts.codes, allow_fill=True)


def for_each(texts: Any, function: Callable[[str], Any]) -> Any:
    """`function` of each text, called once per distinct one. A blank is passed as an empty
    string."""
    results = [*map(function, texts.categories.tolist()), function("")]
    return (labels(results) if isinstance(results[0], str) else np.array(results))[texts.codes]


def first_of(tests: Mapping[str, Any]) -> Any:
    """For each row, the name of the first test that holds, or else an empty string."""
    return labels([*tests, ""])[np.select(list(tests.values()), range(len(tests)), -1)]


def codes(*columns: Any) -> Ints:
    """A number from 0 for each distinct combination of values, in the order in which they come."""
    combined = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        code = column.codes + 1 if isinstance(column, pd.Categorical) else column.astype(np.int64)
        combined = combined * (int(code.max(initial=0)) - int(code.min(initial=0)) + 1) + code
    return pd.factorize(combined)[0]


def examples(group: Ints) -> Ints:
    """The first position of each number that `codes` gave."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(group), prepend=-1))


def groups(*columns: Any) -> list[Ints]:
    """The positions of each distinct combination of values."""
    group = codes(*columns)
    return [np.flatnonzero(group == number) for number in range(group.max(initial=-1) + 1)]


def total(values: Any, group: Ints) -> Any:
    """For each row, the sum of its group."""
    return np.bincount(group, values)[group]


def extreme(which: np.ufunc, values: Floats, group: Ints) -> Floats:
    """For each row, the least (`np.fmin`) or the largest (`np.fmax`) value of its group."""
    found = np.full(group.max(initial=0) + 1, np.nan)
    which.at(found, group, values)
    return found[group]


def within(how: str, values: Any, group: Ints) -> Any:
    """pandas' `transform`, of one column or of several side by side."""
    table: Any = (
        pd.Series(values, copy=False) if values.ndim == 1 else pd.DataFrame(values, copy=False)
    )
    return table.groupby(group, sort=False).transform(how).to_numpy()
