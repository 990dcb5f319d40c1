"""What the kit says stands in English where it is said. zh.po has the Chinese, by that English."""

import gettext
import re
import string
import tomllib
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from acb.privacy import public_name
from acb.skills import LANGUAGES, InputError, one_line, reason

OPEN, CLOSE = "\x02", "\x03"  # control characters, which `literal` clears from users' text
LONGEST_LITERAL = 400
SIGNS = {"USD": "$", "CNY": "¥"}
TABLE_HEADER, ENTRY_NAME = r"\n\[(\w+)\](?=\n)", r"\n(\w+) = (?=\[)"


def _under(heading: str, text: str) -> Iterator[tuple[str, str]]:
    """Each name that `heading` finds, with the text up to the next one."""
    parts = re.split(heading, text)
    return zip(parts[1::2], parts[2::2], strict=True)


@cache
def _entries() -> dict[str, str]:
    """Each pair's TOML by `table.name`. Parsing only those that are said keeps every command's
    start quick."""
    texts = (file.read_text(encoding="utf-8") for file in Path(__file__).parent.glob("*.toml"))
    tables = _under(
        TABLE_HEADER, "".join(f"\n[_]\n{text}" for text in texts)
    )  # for what stands above any table
    return {
        f"{table}.{name}".removeprefix("_."): pair
        for table, text in tables
        for name, pair in _under(ENTRY_NAME, text)
    }


@cache
def _pair(key: str) -> Any:
    return tomllib.loads(f"pair = {_entries()[key]}")["pair"]


def has_sentence(key: str) -> bool:
    return key in _entries()


def catalogue() -> dict[str, list[str]]:
    return {key: _pair(key) for key in _entries()}


class _WithPlurals(string.Formatter):
    """`{n:row is/rows are}` picks by the number."""

    def format_field(self, value: Any, format_spec: str) -> str:
        return (
            format_spec.split("/")[int(value != 1)]
            if "/" in format_spec
            else format(value, format_spec)
        )


def phrase(english: str) -> str:
    """Mark a sentence that stands in a table and is said later, so that the catalogue has it."""
    return english


@cache
def chinese() -> gettext.GNUTranslations:
    with Path(__file__).with_name("zh.mo").open("rb") as file:
        return gettext.GNUTranslations(file)


def say(english: str, lang: str, /, **values: Any) -> str:
    """The sentence in this language, with these values in it."""
    if has_sentence(english):
        return _WithPlurals().format(_pair(english)[LANGUAGES.index(lang)], **values)
    sentence = chinese().gettext(english) if lang == "zh" and english else english
    return _WithPlurals().format(sentence, **values)


def problem(english: str, /, **values: Any) -> InputError:
    """The error that says this, in both languages. A value may itself be such an error, or the
    system's."""

    def worded(value: Any, lang: str) -> Any:
        if isinstance(value, OSError):
            return reason(value)[LANGUAGES.index(lang)]
        return value.messages[lang] if isinstance(value, InputError) else value

    def message(lang: str) -> str:
        said = f"error.{english}" if has_sentence(f"error.{english}") else english
        return say(said, lang, **{name: worded(value, lang) for name, value in values.items()})

    return InputError(*map(message, LANGUAGES))


def literal(text: object, limit: int = LONGEST_LITERAL) -> str:
    """Mark a user's own text, a command or a setting, so that every medium shows it as it is."""
    line = one_line(str(text), limit)
    return line and f"{OPEN}{line}{CLOSE}"


def plain(text: str) -> str:
    """The text without those marks, as for JSON."""
    return text.replace(OPEN, "").replace(CLOSE, "")


def pieces(text: str) -> Iterator[tuple[str, bool]]:
    """Each stretch of the text, and whether it is a literal."""
    return (
        (piece, bool(number % 2))
        for number, piece in enumerate(re.split(f"[{OPEN}{CLOSE}]", text))
        if piece
    )


def is_missing(value: Any) -> bool:
    return value is None or str(value) in ("nan", "<NA>", "NaT")


def percent(share: Any) -> str:
    """Blank where missing, never 0%."""
    return "" if is_missing(share) else f"{share:.1%}"


def count(number: Any) -> str:
    return "" if is_missing(number) else f"{number:,.0f}"


def money(amount: Any, currency: str) -> str:
    if is_missing(amount):
        return ""
    return f"{'-' if amount < 0 else ''}{SIGNS[currency]}{abs(amount):,.{2 if abs(amount) >= 1 else 4}f}"


def settings_line(changed: dict[str, Any], lang: str, quote: Callable[[str], str] = str) -> str:
    if "prices" in changed:  # a price can be filed under a local model's path
        changed = changed | {
            "prices": {public_name(name): price for name, price in changed["prices"].items()}
        }
    listed = ", ".join(quote(f"{name} = {value}") for name, value in changed.items())
    return (
        say("Settings that are not default: {settings}", lang, settings=listed)
        if changed
        else say("Default settings.", lang)
    )
