"""A day, a month or a year as people type it."""

from __future__ import annotations

import re
from datetime import date, timedelta

# Without a mark between them, the month and the day have two digits each: 2026121 could be either
# of two days.
DAY = re.compile(r"(\d{4})[-/.年]?(\d\d?(?=[-/.月])|\d\d(?=\d\d))[-/.月]?(\d\d?)[日号]?")
# Only of this century, so that 1201 or 261211, which are meant as days, are refused.
MONTH = re.compile(r"(20\d\d)(?:[-/.年]|(?=\d\d$))(\d\d?)(?:月份?)?")
YEAR = re.compile(r"(20\d\d)年?")
AGO = re.compile(r"(\d{1,4}) ?([dw天周])")
DAYS_IN = {"d": 1, "天": 1, "w": 7, "周": 7}


def one_day(text: str) -> date:
    """`2026/12/1`, or `7d` for a week ago. Raises ValueError."""
    if ago := AGO.fullmatch(text):
        return date.today() - timedelta(days=int(ago[1]) * DAYS_IN[ago[2]])
    if day := DAY.fullmatch(text):
        return date(*map(int, day.groups()))
    raise ValueError(text)


def first_and_last_day(text: str) -> tuple[date, date]:
    """Of the year, the month or the day that was typed. Raises ValueError."""
    if year := YEAR.fullmatch(text):
        return date(int(year[1]), 1, 1), date(int(year[1]), 12, 31)
    if month := MONTH.fullmatch(text):
        first = date(int(month[1]), int(month[2]), 1)
        return first, (first + timedelta(days=31)).replace(day=1) - timedelta(days=1)
    return one_day(text), one_day(text)
