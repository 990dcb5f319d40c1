"""Local time, and the period that the settings choose."""

import re
from datetime import date, datetime, time, timedelta, tzinfo

from dateutil import tz

from acb.skills import AGO, first_and_last_day, one_day

FIRST_DAY = date(1971, 1, 1)
LAST_DAY = date(2200, 1, 1)
HOURS_AGO = re.compile(r"(\d{1,4}) ?(?:h|个?小时)")
TIME_OF_DAY = re.compile(r"(?:(.+?)[ t]+)?(\d\d?)[:：](\d\d.*)")


def zone() -> tzinfo:
    """The local time zone.

    A zone's own file is quick. A rule such as TZ=UTC+8 is left to the system, since dateutil flips
    its sign.
    """
    found = tz.gettz()
    return found if isinstance(found, tz.tzfile) else tz.tzlocal()


def moves(typed: object) -> bool:
    """Whether this is counted back from now, as 7d and 5h are."""
    return any(pattern.fullmatch(str(typed).strip().lower()) for pattern in (AGO, HOURS_AGO))


def moment(typed: str, last: bool = False) -> date:
    """A day, or a datetime for `5h`, `2026-12-01 14:30` and today's `14:30`. Raises ValueError.

    A month or a year gives its first day, or its `last`.
    """
    if ago := HOURS_AGO.fullmatch(typed):
        then = datetime.now(tz.UTC) - timedelta(hours=int(ago[1]))
        return then.astimezone().replace(microsecond=0)
    if found := TIME_OF_DAY.fullmatch(typed):
        day = one_day(found[1]) if found[1] else date.today()
        return datetime.fromisoformat(f"{day} {found[2]:0>2}:{found[3].upper()}")
    first_day, last_day = first_and_last_day(typed)
    return last_day if last else first_day


def start_of(when: date) -> datetime:
    """Where the clocks skip midnight, the day starts when they resume."""
    day = min(max(date(when.year, when.month, when.day), FIRST_DAY), LAST_DAY)
    start = datetime.combine(day, when.timetz() if isinstance(when, datetime) else time())
    return start if start.tzinfo else tz.resolve_imaginary(start.replace(tzinfo=zone()))


def period(since: date | None, until: date | None) -> tuple[datetime, datetime]:
    """From the start of `since` up to, and not including, the end of the day or time `until`."""
    until = until or LAST_DAY
    end = until if isinstance(until, datetime) else min(until, LAST_DAY) + timedelta(days=1)
    return start_of(since or FIRST_DAY), start_of(end)


def shown(when: date) -> str:
    if isinstance(when, datetime):
        return f"{start_of(when).astimezone(zone()):%Y-%m-%d %H:%M}"
    return str(when)
