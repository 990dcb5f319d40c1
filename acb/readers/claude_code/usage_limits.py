"""The message with which Claude Code says that the plan's limit is used up."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from dateutil.parser import parse

from acb.readers.row_types import Limit

LIMIT = re.compile(
    r"hit your (?!fast).*?limit|(?:usage|5-hour|session|weekly) limit reached|out of extra usage",
    re.I,
)
WINDOW_MINUTES = {"session": 300, "5-hour": 300, "weekly": 10_080}


def _reset_time(text: str, reached: datetime) -> float | None:
    """From `resets 4:50pm (Europe/Rome)`, `resets Dec 30, 4pm (UTC)` or `reached|1753077600`."""
    if seconds := re.search(r"\|(\d{10})", text):
        return int(seconds[1]) * 1000
    with suppress(ValueError, LookupError, OSError):
        when, zone = re.findall(r"resets? (?:at )?([\w ,:]+) \(([\w/+-]+)\)", text)[0]
        today = reached.astimezone(ZoneInfo(zone)).replace(minute=0, second=0, microsecond=0)
        # The text leaves out the day or the year, and means the next such time.
        for days in 0, 1, 365:
            time = parse(when, default=today + timedelta(days=days))
            if time > reached - timedelta(minutes=1):
                return time.timestamp() * 1000
    return None


def limit_in(text: str, when: datetime) -> Limit | None:
    if not LIMIT.search(text):
        return None
    named = (minutes for word, minutes in WINDOW_MINUTES.items() if word in text.lower())
    return Limit("claude_code", next(named, None), when.timestamp() * 1000, _reset_time(text, when))
