"""The ways to split the bill. Each gives the name of every diagnosed request's group.

`acb --help` lists these, so nothing here imports pandas.
"""

from bisect import bisect_right
from collections.abc import Callable
from typing import Any

from acb.period import zone

SIZE_EDGES = (25_000, 50_000, 100_000, 150_000, 200_000, 400_000)
SIZE_BANDS = ("0-25k", "25k-50k", "50k-100k", "100k-150k", "150k-200k", "200k-400k", "400k+")
MAIN, UNTYPED = "main", "subagent"


def _wall_clock(rows: Any) -> Any:
    return rows.time.dt.tz_convert(zone()).dt.tz_localize(None)


def _size_band(rows: Any) -> Any:
    """A turn's sum goes by its mean prompt."""
    return (rows.prompt_tokens / rows.calls.fillna(1)).map(
        lambda size: SIZE_BANDS[bisect_right(SIZE_EDGES, size)]
    )


BY: dict[str, Callable[[Any], Any]] = {
    "project": lambda rows: rows.project,
    "day": lambda rows: _wall_clock(rows).dt.to_period("D").astype("str"),
    "week": lambda rows: _wall_clock(rows).dt.to_period("W").dt.asfreq("D", "start").astype("str"),
    "hour": lambda rows: _wall_clock(rows).dt.hour.map("{:02}:00".format),
    "conversation": lambda rows: rows.session,
    "version": lambda rows: rows.version,
    "model": lambda rows: rows.model,
    "source": lambda rows: rows["source"],
    "size": _size_band,
    "subagent": lambda rows: rows.subagent_type.fillna(UNTYPED).where(rows.subagent, MAIN),
    "history": lambda rows: rows.history,
}
IN_ORDER = ("day", "week", "hour", "size")  # the others come costliest first
PRIVATE = ("project", "history")
