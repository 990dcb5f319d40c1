"""A sentence stands in English where it is said. zh.po has the Chinese, by that English."""

from __future__ import annotations

import os
import string
from functools import cached_property

TYPE_CHECKING = False  # the status line has no time to import typing
if TYPE_CHECKING:
    from gettext import GNUTranslations
    from typing import Any

LANGUAGES = ("en", "zh")
SIGNS = {"USD": "$", "CNY": "¥"}


class _WithPlurals(string.Formatter):
    """`{n:row is/rows are}` picks by the number."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if "/" not in format_spec:
            return format(value, format_spec)
        singular, plural = format_spec.split("/")
        return singular if value == 1 else plural


class Catalogue:
    """The translations in one folder's zh.mo. The gauge has its own, and so has acb."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = folder

    @cached_property
    def chinese(self) -> GNUTranslations:
        import gettext  # here, since the guard runs at every message and English needs none

        with open(os.path.join(self.folder, "zh.mo"), "rb") as file:
            return gettext.GNUTranslations(file)

    def say(self, english: str, lang: str, /, **values: Any) -> str:
        """The sentence in this language, with these values in it."""
        # Under "", a catalogue keeps its own header.
        sentence = self.chinese.gettext(english) if lang == "zh" and english else english
        return _WithPlurals().format(sentence, **values)


say = Catalogue(os.path.dirname(os.path.abspath(__file__))).say


def phrase(english: str) -> str:
    """Mark a sentence that stands in a table and is said later, so that the catalogue has it."""
    return english


def money(amount: float, currency: str) -> str:
    """To the cent, or to two significant figures where cents would show fewer: $12.35, $0.053."""
    size = round(abs(amount), 8)  # less is what float arithmetic leaves of nothing
    if size >= 0.1:
        figures = f"{size:,.2f}"
    else:
        two_figures = float(f"{size:.2g}")
        figures = f"{two_figures:.8f}".rstrip("0").ljust(len("0.00"), "0")
    minus = "-" if size and amount < 0 else ""
    return f"{minus}{SIGNS[currency]}{figures}"


def duration(seconds: float, lang: str) -> str:
    hours, minutes = divmod(int(seconds) // 60, 60)
    if hours >= 48:
        return say("{days} days", lang, days=hours // 24)
    if hours:
        return say("{hours} h {minutes} min", lang, hours=hours, minutes=minutes)
    if minutes:
        return say("{minutes} min", lang, minutes=minutes)
    return say("{seconds} s", lang, seconds=int(seconds))
