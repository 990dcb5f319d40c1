"""How the kit says things.

A sentence stands in English where it is said, and zh.po has its Chinese. `say` takes one with its
values, `problem` makes an error of one, and `phrase` marks one that stands in a table.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from acb import skills
from acb.privacy import public_name
from acb.skills import Catalogue, InputError, in_each_language, one_line
from acb.skills import phrase as phrase

# These control characters go round a literal. `literal` clears them from users' text.
OPEN = "\x02"
CLOSE = "\x03"
LONGEST_LITERAL = 400
CATALOGUE = Catalogue(Path(__file__).parent)
say = CATALOGUE.say


def problem(english: str, /, **values: Any) -> InputError:
    """The error that says this, in each language. A value may be such an error, or the system's."""
    return in_each_language(say, english, values)


def literal(text: object, limit: int = LONGEST_LITERAL) -> str:
    """Mark a user's own text, a command or a setting, so that every medium shows it as it is."""
    line = one_line(str(text), limit)
    return line and f"{OPEN}{line}{CLOSE}"


def plain(text: str) -> str:
    """The text without those marks, as for JSON."""
    return text.replace(OPEN, "").replace(CLOSE, "")


def pieces(text: str) -> Iterator[tuple[str, bool]]:
    """Each stretch of the text, and whether it is a literal."""
    for number, piece in enumerate(re.split(f"[{OPEN}{CLOSE}]", text)):
        if piece:
            yield piece, number % 2 == 1


def is_missing(value: Any) -> bool:
    return value is None or str(value) in ("nan", "<NA>", "NaT")


def percent(share: Any) -> str:
    """Blank where missing, never 0%."""
    return "" if is_missing(share) else f"{share:.1%}"


def count(number: Any) -> str:
    return "" if is_missing(number) else f"{number:,.0f}"


def money(amount: Any, currency: str) -> str:
    return "" if is_missing(amount) else skills.money(float(amount), currency)


def settings_line(changed: dict[str, Any], lang: str, quote: Callable[[str], str] = str) -> str:
    if not changed:
        return say("Default settings.", lang)
    if "prices" in changed:  # a price can be filed under a local model's path
        prices = {public_name(name): price for name, price in changed["prices"].items()}
        changed = changed | {"prices": prices}
    listed = ", ".join(quote(f"{name} = {value}") for name, value in changed.items())
    return say("Settings that are not default: {settings}", lang, settings=listed)
