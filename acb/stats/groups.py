"""The ways to split the bill. `acb --help` lists these, so nothing here imports pandas."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from acb.period import zone
from acb.words import phrase

if TYPE_CHECKING:
    import pandas as pd

SIZE_EDGES = (25_000, 50_000, 100_000, 150_000, 200_000, 400_000)
SIZE_BANDS = ("0-25k", "25k-50k", "50k-100k", "100k-150k", "150k-200k", "200k-400k", "400k+")


class Grouping(NamedTuple):
    heading: str
    names: Callable[[pd.DataFrame], pd.Series]  # the name of each diagnosed request's group


def _wall_clock(rows: pd.DataFrame) -> pd.Series:
    local: pd.Series = rows.time.dt.tz_convert(zone()).dt.tz_localize(None)
    return local


def _day(rows: pd.DataFrame) -> pd.Series:
    days: pd.Series = _wall_clock(rows).dt.to_period("D")
    return days.astype("str")


def _monday(rows: pd.DataFrame) -> pd.Series:
    mondays: pd.Series = _wall_clock(rows).dt.to_period("W").dt.asfreq("D", "start")
    return mondays.astype("str")


def _hour(rows: pd.DataFrame) -> pd.Series:
    hours: pd.Series = _wall_clock(rows).dt.hour
    return hours.map("{:02}:00".format)


def _size_band(rows: pd.DataFrame) -> pd.Series:
    """A turn's sum goes by its mean prompt."""
    mean_prompt = rows.prompt_tokens / rows.calls.fillna(1)
    return mean_prompt.map(lambda size: SIZE_BANDS[bisect_right(SIZE_EDGES, size)])


def _subagent_type(rows: pd.DataFrame) -> pd.Series:
    return rows.subagent_type.fillna("subagent").where(rows.subagent, "main")


def _first_tool(rows: pd.DataFrame) -> pd.Series:
    """A request that brings several results counts once, under the first."""
    names: pd.Series = rows.tools.str.replace(r" .*", "", regex=True)
    return names


BY = {
    "project": Grouping(phrase("Project"), lambda rows: rows.project),
    "day": Grouping(phrase("Day"), _day),
    "week": Grouping(phrase("Week"), _monday),
    "hour": Grouping(phrase("Hour"), _hour),
    "conversation": Grouping(phrase("Conversation"), lambda rows: rows.session),
    "version": Grouping(phrase("Version"), lambda rows: rows.version),
    "model": Grouping(phrase("Model"), lambda rows: rows.model),
    "effort": Grouping(phrase("Effort"), lambda rows: rows.effort),
    "source": Grouping(phrase("Source"), lambda rows: rows["source"]),
    "size": Grouping(phrase("Prompt size"), _size_band),
    "subagent": Grouping(phrase("Subagent"), _subagent_type),
    "tool": Grouping(phrase("Tool"), _first_tool),
    "history": Grouping(phrase("History"), lambda rows: rows.history),
}
IN_ORDER = ("day", "week", "hour", "size")  # the others come costliest first
PRIVATE = ("project", "history")
