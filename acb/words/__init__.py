"""Everything that the kit says, in English and Chinese. The TOML files beside this one hold the pairs."""

import re
import string
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from acb.privacy import public_settings
from acb_gauge.errors import InputError, reason
from acb_gauge.table import one_line
from acb_gauge.words import LANGUAGES

OPEN, CLOSE = "\x02", "\x03"  # control characters, which `literal` clears from users' text
LONGEST_LITERAL = 400
SIGNS = {"USD": "$", "CNY": "¥"}
TABLE_HEADER = re.compile(r"\n\[(\w+)\]\n")


class _Catalogue(Mapping[str, list[str]]):
    """Each pair by `table.name`. A table is parsed on first use, since parsing all would slow every command's start."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = defaultdict(str)
        self.tables: dict[str, dict[str, list[str]]] = {}
        for file in Path(__file__).parent.glob("*.toml"):
            parts = ["", *TABLE_HEADER.split("\n" + file.read_text(encoding="utf-8"))]
            for table, text in zip(parts[::2], parts[1::2], strict=True):
                self.texts[table] += f"{text}\n"

    def table(self, name: str) -> dict[str, list[str]]:
        if name not in self.tables:
            self.tables[name] = tomllib.loads(self.texts.get(name, ""))
        return self.tables[name]

    def __getitem__(self, key: str) -> list[str]:
        table, name = key.split(".", 1) if "." in key else ("", key)
        return self.table(table)[name]

    def __iter__(self) -> Iterator[str]:
        return (f"{table}.{name}" if table else name for table in self.texts for name in self.table(table))

    def __len__(self) -> int:
        return sum(len(self.table(name)) for name in self.texts)


catalogue = cache(_Catalogue)


class _WithPlurals(string.Formatter):
    """`{n:row is/rows are}` picks by the number."""

    def format_field(self, value: Any, format_spec: str) -> str:
        return format_spec.split("/")[int(value != 1)] if "/" in format_spec else format(value, format_spec)


def say(key: str, lang: str, /, **values: Any) -> str:
    return _WithPlurals().format(catalogue()[key][LANGUAGES.index(lang)], **values)


def problem(key: str, /, **values: Any) -> InputError:
    """The error `[error] key`, in both languages. A value may itself be such an error, or the system's."""

    def worded(value: Any, lang: str) -> Any:
        if isinstance(value, OSError):
            return reason(value)[LANGUAGES.index(lang)]
        return value.messages[lang] if isinstance(value, InputError) else value

    def message(lang: str) -> str:
        return say(f"error.{key}", lang, **{name: worded(value, lang) for name, value in values.items()})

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
    return ((piece, bool(number % 2)) for number, piece in enumerate(re.split(f"[{OPEN}{CLOSE}]", text)) if piece)


def is_missing(value: Any) -> bool:
    return value is None or str(value) in ("nan", "<NA>")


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
    listed = ", ".join(quote(f"{name} = {value}") for name, value in public_settings(changed).items())
    return say("check.changed", lang, settings=listed) if changed else say("issue.defaults", lang)
