"""The hit rate, and its interval."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

RESAMPLES = 1000


class Estimate(NamedTuple):
    """A figure with its 95% interval. NaN is missing."""

    value: float
    low: float
    high: float
    rows: int
    conversations: int


def _is_rated(rows: pd.DataFrame) -> pd.Series:
    reported = rows.cached_tokens.notna()
    return reported & ~rows.estimated if "estimated" in rows else reported


def rated(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows whose cached count the provider reported."""
    return rows[_is_rated(rows)]


def chat_requests(rows: pd.DataFrame) -> pd.DataFrame:
    """Rated single requests in a conversation's chain: the basis of every per-request figure."""
    return rated(rows[(rows.purpose == "chat") & (rows.grain == "request")])


def hit_rate(rows: pd.DataFrame) -> float:
    """Summed cached over summed prompt tokens, on rows that report both. NaN if there are none."""
    rows = rated(rows)
    return ratio(rows.cached_tokens.sum(), rows.prompt_tokens.sum())


def ratio(part: Any, whole: Any) -> float:
    return float(part / whole) if whole else math.nan


def resampled(sums: pd.DataFrame) -> pd.DataFrame:
    """Totals of per-conversation sums: row 0 as measured, then one row per seeded resample of the conversations."""
    values, random = sums.to_numpy(float, na_value=0), np.random.default_rng(0)
    size = len(values)
    draws = (np.bincount(random.integers(size, size=size), minlength=size) for _ in range(RESAMPLES if size > 1 else 0))
    return pd.DataFrame([values.sum(axis=0), *(times @ values for times in draws)], columns=sums.columns)


def with_interval(figures: pd.Series) -> tuple[float, float, float]:
    """The value and its interval, from a figure computed on each row of `resampled`."""
    figures = figures.replace([np.inf, -np.inf], np.nan)
    return float(figures.iloc[0]), *map(float, figures.iloc[1:].quantile([0.025, 0.975]))  # type: ignore[return-value]


def estimate(rows: pd.DataFrame, part: str, whole: str) -> Estimate:
    """The ratio of two columns' sums."""
    return estimate_by(rows[[part, whole]], rows.conversation_id, lambda totals: totals[part] / totals[whole])


def estimate_by(
    values: pd.DataFrame, conversations: pd.Series, figure: Callable[[pd.DataFrame], pd.Series]
) -> Estimate:
    sums = values.groupby(conversations.fillna("")).sum()
    return Estimate(*with_interval(figure(resampled(sums))), len(values), len(sums))


def rates_by(rows: pd.DataFrame, *groups: Any) -> pd.DataFrame:
    """Requests, tokens and hit rate for each group. The rate is missing where nothing was reported."""
    known = _is_rated(rows)
    counts = {
        "requests": 1,
        "prompt_tokens": rows.prompt_tokens,
        "cached_tokens": rows.cached_tokens.astype(float).where(known),
    }
    table = pd.DataFrame(counts | {"rated": rows.prompt_tokens.where(known)}, index=rows.index)
    table = table.groupby([rows[group] if isinstance(group, str) else group for group in groups]).sum(min_count=1)
    return table.drop(columns="rated").assign(hit_rate=table.cached_tokens / table.rated)
