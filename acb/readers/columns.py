"""A list of rows as a frame, whose column types follow the rows' annotations."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, get_args, get_type_hints

import numpy as np
import pandas as pd
from msgspec import Struct
from msgspec.structs import astuple

MAX_TOKENS = 10**12
LAST_TIME = 7_258_118_400_000  # the year 2200
TIMES = ("time", "weekly_limit_resets", "reached", "resets")


def _numbers(values: Any) -> Any:
    """What is no number becomes -1, so that its row is rejected and the others are kept."""
    try:
        return np.fromiter(values, float, len(values))
    except (TypeError, ValueError, OverflowError):
        return np.concatenate([_numbers([value]) for value in values]) if len(values) > 1 else np.array([-1.0])


def utc_times(milliseconds: Any) -> pd.Series:
    """Missing where a time is absent or impossible."""
    values = _numbers(milliseconds)
    possible = np.where((values >= 0) & (values <= LAST_TIME), values.round(), np.nan)
    return pd.Series(pd.DatetimeIndex(possible.astype("datetime64[ms]"), tz="UTC"))


def _whole_numbers(values: Sequence[Any], optional: bool) -> Any:
    """A count that is out of range, or absent where it is required, becomes one that `frames` rejects."""
    numbers = _numbers(values).clip(-1, MAX_TOKENS + 1).round()
    missing = np.isnan(numbers)
    whole = np.where(missing, -1, numbers).astype("int64")
    return pd.arrays.IntegerArray(whole, missing) if optional else whole


def _converted(name: str, annotation: Any, values: Sequence[Any]) -> Any:
    optional = bool(get_args(annotation))
    kind = get_args(annotation)[0] if optional else annotation
    if name in TIMES:
        return utc_times(values).array
    if kind is int:
        return _whole_numbers(values, optional)
    if kind is bool:
        return pd.array(values, dtype="boolean") if optional else np.array(values, bool)
    return np.array(values, float) if kind is float else pd.array(values, dtype="str")


def _column(name: str, annotation: Any, values: Sequence[Any]) -> Any:
    """Most columns of a large log hold one value throughout, and repeating it is far faster than converting each."""
    if values and values[0] == values[-1] and values.count(values[0]) == len(values):
        return _converted(name, annotation, values[:1]).repeat(len(values))
    return _converted(name, annotation, values)


def to_frame(rows: Sequence[Struct], row_type: type[Struct]) -> pd.DataFrame:
    annotations = get_type_hints(row_type)
    cells, width = list(chain.from_iterable(map(astuple, rows))), len(annotations)
    columns = {name: _column(name, annotations[name], cells[at::width]) for at, name in enumerate(annotations)}
    return pd.DataFrame(columns, copy=False)
