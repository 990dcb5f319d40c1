"""Counts, flags and times as people and spreadsheets write them. What is ambiguous is refused."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import pandas as pd
from dateutil import parser

from acb.skills import InputError
from acb.words import problem

MISSING = ("", "-", "na", "n/a", "nan", "nat", "null", "none", "<na>", "#n/a")
FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "是"), True)
FLAGS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "否"), False)
LONGEST_COUNT = 100  # digits
THOUSANDS = re.compile(r"[-+]?\d{1,3}([,' ’_]\d{3})+(\.0+)?")

# Seconds (up to 2033), milliseconds, microseconds or nanoseconds.
EPOCH = re.compile(r"(1\d{9}|\d{13}|1\d{15}|1\d{18})(\.\d+)?")
EPOCH_DIGITS = 10
DAY_NUMBER = re.compile(r"[3-6]\d{4}([.,]\d+)?")  # a spreadsheet's, from 1982 to 2091
DIGITS_ONLY = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# A date whose year comes last, or has only two digits.
YEAR_NOT_FIRST = re.compile(r"(?<![\w:/.+-])(\d\d?)[-/. ](\d\d?)[-/. ](\d{4}|\d\d)(?![\d:])")
ORDERS = ("%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d")
# dateutil would reverse the sign of GMT+8.
NAME_BEFORE_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[-+]\d)")
NAME_AFTER_OFFSET = re.compile(r"(:[\d.]+ ?[-+]\d\d:?\d\d) (?:\(.*\)|[A-Z]{3,5})$")
# The sign in CST-8 can be meant either way.
NAME_WITH_SIGN = re.compile(r":\d\d ?(?:[AP]M )?([A-Z]{3,5})[-+]\d")
# 14.30 is a time of day here, and no fraction.
CLOCK_WITHOUT_COLONS = re.compile(r"(?<=\d)[ T_](\d\d?)[-.](\d\d)(?:[-.](\d\d))?$")


def _plain(value: Any) -> str:
    return unicodedata.normalize("NFKC", str(value)).strip().lstrip("'").lower()


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.isdecimal() and _plain(value) in MISSING
    return value is None


def to_text(value: Any) -> str | None:
    """A whole number reads the same whether pandas or a spreadsheet holds it as 7 or as 7.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None else " ".join(str(value).split()) or None


def to_count(value: Any) -> int | None:
    is_digits = isinstance(value, str) and value.isdecimal() and len(value) < LONGEST_COUNT
    if is_digits or type(value) is int:
        return int(value)
    text = _plain(value)
    if text in MISSING:
        return None
    digits = re.sub(r"[^-\d.]", "", text) if THOUSANDS.fullmatch(text) else text.replace(",", ".")
    # 1.000 may be a thousand. And a spreadsheet's 5.919E+03 is exact, but its 1.23E+05 has lost
    # digits.
    if (
        re.fullmatch(r"[-+]?\d+(\.(?!000$)\d+)?(e\+?\d\d?)?", digits)
        and len(digits) < LONGEST_COUNT
    ):
        number = Decimal(digits)
        if number == int(number) and int(number.as_tuple().exponent) <= 0:
            return int(number)
    raise problem(
        "{value!r} is not a plain whole number. Write it as digits alone, like 1234.", value=value
    )


def to_share(value: Any) -> float | None:
    text = _plain(value)
    if text in MISSING:
        return None
    with suppress(ValueError):
        return float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    raise problem("{value!r} is not a number.", value=value)


def to_money(value: Any) -> float | None:
    """With or without its sign. 1,234 could be either of two amounts."""
    text = _plain(value).strip("$¥元 ")
    if text in MISSING:
        return None
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+\.\d+", text):
        text = text.replace(",", "")
    with suppress(ValueError):
        amount = float(text.replace(",", "."))
        if math.isfinite(amount) and not re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            return amount
    raise problem("{value!r} is not a plain amount. Write it like 1234.56.", value=value)


def to_currency(value: Any) -> str | None:
    text = _plain(value).upper().replace("RMB", "CNY")
    if text in ("USD", "CNY") or is_blank(value):
        return None if is_blank(value) else text
    raise problem("{value!r} is none of {choices}.", value=value, choices="USD, CNY")


def to_flag(value: Any) -> bool | None:
    text = _plain(value)
    if text not in FLAGS and text not in MISSING:
        raise problem("{value!r} is neither true nor false.", value=value)
    return FLAGS.get(text)


def _days(date: re.Match[str], orders: Iterable[str]) -> dict[str, datetime]:
    """What a date such as 01/02/26 means in each order that fits it."""
    days = {}
    for order in orders:
        with suppress(ValueError):
            days[order] = datetime.strptime(" ".join(date.groups()), order)
    return days


def date_orders(column: Iterable[Any]) -> tuple[str, ...]:
    """The orders of day, month and year that fit all dates in a column. One can settle the rest."""
    found = (YEAR_NOT_FIRST.search(_plain(value)) for value in column if isinstance(value, str))
    dates = {date[0]: date for date in found if date}
    orders: tuple[str, ...] = ORDERS
    for date in dates.values():
        if days := _days(date, ORDERS):
            orders = tuple(order for order in orders if order in days)
    return orders or ORDERS


def _ambiguous_zone(name: str) -> InputError:
    return problem(
        "the time zone {zone} is ambiguous, since zones share abbreviations. Replace it with "
        "its offset, such as +08:00, or remove it if the time is local.",
        zone=name,
    )


def _zone(name: str | None, offset: int | None) -> int | None:
    """CST alone is China's time, Chicago's or Cuba's."""
    if name and offset is None:
        raise _ambiguous_zone(name)
    return offset


def _in_western_form(text: str) -> str:
    text = re.sub(r"^(\d\d) ?(?=年)", r"20\1", text)
    text = re.sub(r" ?[年月] ?", "-", text).replace("日", " ").replace("秒", "")
    text = re.sub(r"[时点分](?=\d)", ":", text).replace("分", "")
    return re.sub(
        r"(?:(上午)|下午) ?([\d:]+)", lambda half: half[2] + (" AM" if half[1] else " PM"), text
    )


def _from_digits(text: str) -> datetime:
    if DAY_NUMBER.fullmatch(text):
        from openpyxl.utils.datetime import from_excel

        day: datetime = from_excel(float(text.replace(",", ".")))
        return day
    digits = text.removesuffix(".0")
    if not digits.startswith("20"):
        raise ValueError(text)
    return datetime.strptime(digits, DIGITS_ONLY.get(len(digits), ""))


def _from_words(text: str, orders: Iterable[str]) -> datetime:
    if found := YEAR_NOT_FIRST.search(text):
        days = sorted(set(_days(found, orders).values()))
        if len(days) > 1:
            raise problem(
                "{value!r} is ambiguous: its parts could be either way round ({one:%Y-%m-%d} or "
                "{other:%Y-%m-%d}). Write it as 2026-12-25 14:30.",
                value=found[0],
                one=days[0],
                other=days[1],
            )
        text = text.replace(found[0], f"{min(days):%Y-%m-%d}", 1)
    text = _in_western_form(text)
    text = NAME_BEFORE_OFFSET.sub("", text)
    text = NAME_AFTER_OFFSET.sub(r"\1", text)
    if named := NAME_WITH_SIGN.search(text):
        raise _ambiguous_zone(named[1])
    if re.match(r"\d{6}\D", text):  # 260421 could start with the year or the day
        raise ValueError(text)
    # Two defaults expose a missing year, month or day, which would otherwise be filled in from
    # today.
    one = parser.parse(text, default=datetime(1, 1, 1), tzinfos=_zone)
    other = parser.parse(text, default=datetime(3, 3, 3), tzinfos=_zone)
    if one != other:
        raise ValueError(text)
    return one


def _from_text(text: str, orders: Iterable[str]) -> datetime:
    text = CLOCK_WITHOUT_COLONS.sub(
        lambda clock: " " + ":".join(filter(None, clock.groups())), text
    )
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    return _from_words(text, orders)


def _epoch_time(text: str) -> float | None:
    epoch = EPOCH.fullmatch(text)
    return epoch and float(text) * 1000 / 10.0 ** (len(epoch[1]) - EPOCH_DIGITS)


def to_moment(value: Any, orders: Iterable[str] = ORDERS) -> datetime:
    """With the zone that it states, if any."""
    if isinstance(value, pd.Timestamp):
        value = value.to_pydatetime(warn=False)
    text = _plain(value).upper()
    try:
        if milliseconds := _epoch_time(text):
            moment = datetime.fromtimestamp(milliseconds / 1000, UTC)
        elif re.fullmatch(r"\d+([.,]\d+)?", text):
            moment = _from_digits(text)
        else:
            moment = _from_text(text, orders)
        moment.timestamp()  # it fails for a year that is out of range
        return moment
    except InputError:
        raise
    except (ValueError, OverflowError, OSError):
        raise problem(
            "{value!r} is not a date and time, or is ambiguous. Write it as 2026-12-25 14:30.",
            value=value,
        ) from None


def to_time(value: Any, orders: Iterable[str] = ORDERS) -> float:
    """Epoch milliseconds. A time without a zone is local."""
    return _epoch_time(_plain(value)) or to_moment(value, orders).timestamp() * 1000
