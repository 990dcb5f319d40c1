"""What a saving comes to in 30 days, at the history's own pace."""

import math
from collections.abc import Mapping

import pandas as pd

from acb.account import narrowing
from acb.period import period, zone
from acb.replay.runs import Replay

MONTH = 30  # days
LEAST_DAYS = 7  # fewer would take a busy afternoon, or a weekend, for the usual pace


def days_covered(replay: Replay) -> int:
    """The local days from this agent's first request to its last, within the chosen dates.

    Idle days count, since the next month will have them too. Days outside the log do not: the
    agent may have deleted them. A chosen project or conversation has its own first and last day.
    """
    rows = replay.rows
    if narrowing(replay.account).keys() - {"source"}:
        rows = rows[rows.counted]
    settings = replay.account.settings
    start, end = period(settings.since, settings.until)
    first = max(rows.time.min(), pd.Timestamp(start))
    last = min(rows.time.max(), pd.Timestamp(end) - pd.Timedelta(microseconds=1))
    if pd.isna(first):
        return 0
    return int((last.tz_convert(zone()).date() - first.tz_convert(zone()).date()).days) + 1


def in_30_days(savings: Mapping[Replay, float]) -> float:
    """The sum of each agent's saving at its own pace. NaN if one has too few days to tell."""
    days = {replay: days_covered(replay) for replay, saving in savings.items() if saving}
    if min(days.values(), default=0) < LEAST_DAYS:
        return math.nan
    return sum(savings[replay] * MONTH / days[replay] for replay in days)
