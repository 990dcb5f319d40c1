"""Rows as a frame, with each column in the type of its field, whatever a log held there."""

import math
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, get_args, get_type_hints

import pandas as pd
from msgspec import Struct

from acb.privacy import printable

MAX_TOKENS = 10**12
LAST_TIME = 7_258_118_400_000  # the year 2200
TIMES = ("time", "weekly_limit_resets", "period_start", "period_end", "reached", "resets")
# All other text is made printable.
AS_STORED = ("conversation_id", "for_conversation", "turn_id", "tool_sizes", "text")


def _number(value: Any) -> float:
    """What is no number becomes -1, so that its row is rejected and the others are kept."""
    try:
        return math.nan if value is None else float(value)
    except (TypeError, ValueError, OverflowError):
        return -1


def _numbers(values: pd.Series) -> pd.Series:
    try:
        return values.astype(float)
    except (TypeError, ValueError, OverflowError):
        return values.map(_number).astype(float)


def utc_times(milliseconds: pd.Series) -> pd.Series:
    """Missing where a time is absent or impossible."""
    numbers = _numbers(milliseconds)
    possible = numbers.where(numbers.between(0, LAST_TIME)).round()
    return possible.astype("datetime64[ms]").dt.tz_localize("UTC")


def _whole_numbers(values: pd.Series, optional: bool) -> pd.Series:
    """A count that is out of range stays so, and one that is required but absent becomes -1."""
    numbers = _numbers(values).clip(-1, MAX_TOKENS + 1).round()
    return numbers.astype("Int64") if optional else numbers.fillna(-1).astype("int64")


def printable_names(values: pd.Series) -> pd.Series:
    """As text without control characters. Missing where a record has a list or an object."""
    try:
        distinct = set(values.tolist())
    except TypeError:
        return printable_names(values.mask(values.map(type).isin([list, dict])))
    names = values.astype("str")
    mended = {
        name: printable(name)
        for name in distinct
        if isinstance(name, str) and not name.isprintable()
    }
    return names.map(lambda name: mended.get(name, name)).astype("str") if mended else names


def _typed(values: pd.Series, name: str, annotation: Any) -> pd.Series:
    optional = bool(get_args(annotation))
    kind = get_args(annotation)[0] if optional else annotation
    if name in TIMES:
        return utc_times(values)
    if kind is int:
        return _whole_numbers(values, optional)
    if kind is float:
        return _numbers(values)
    if kind is bool:
        return values.astype("boolean") if optional else values.astype(bool)
    return values.astype("str") if name in AS_STORED else printable_names(values)


def to_frame(rows: Sequence[Struct], row_type: type[Struct]) -> pd.DataFrame:
    columns = {}
    for name, annotation in get_type_hints(row_type).items():
        values = pd.Series(list(map(attrgetter(name), rows)), dtype=object)
        columns[name] = _typed(values, name, annotation)
    return pd.DataFrame(columns)
