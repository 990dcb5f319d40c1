"""The hand-off thresholds, and the block in SKILL.md that holds them on the phone."""

import math
import re
import unicodedata
from dataclasses import dataclass, fields
from itertools import pairwise
from pathlib import Path
from typing import Any

from acb_gauge.errors import InputError, read_text

BLOCK = re.compile(r"^[ \t]*```[ \t]*thresholds[ \t]*\n(.*?)^[ \t]*```", re.I | re.M | re.S)
LADDERS = (
    ("window_low", "window_mid", "window_high"),
    ("think_low", "think_high"),
    ("messages_low", "messages_high"),
    ("score_watch", "score_suggest", "score_strong"),
)
SHARES = ("think_low", "think_high", "hit_rate_low", "tools_high")


@dataclass(frozen=True)
class Thresholds:
    window_low: int = 25_000
    window_mid: int = 45_000
    window_high: int = 75_000
    think_low: float = 0.18
    think_high: float = 0.30
    messages_low: int = 100
    messages_high: int = 200
    hit_rate_low: float = 0.85
    hit_rate_turns: int = 5
    tools_high: float = 0.30
    score_watch: int = 2
    score_suggest: int = 3
    score_strong: int = 5
    handoff_tokens: int = 2_000

    def __post_init__(self) -> None:
        for name in NAMES:
            value = getattr(self, name)
            if name in SHARES and not 0 <= value <= 1:
                raise InputError(f"{name} is a share from 0 to 1, such as 0.3, not {value}.")
            if name not in SHARES and not (0 <= value < math.inf and value == int(value)):
                raise InputError(f"{name} is a whole number from 0 up, not {value}.")
        for low, high in (pair for ladder in LADDERS for pair in pairwise(ladder)):
            if getattr(self, low) > getattr(self, high):
                raise InputError(f"{low} ({getattr(self, low)}) must not be above {high} ({getattr(self, high)}).")


NAMES = tuple(field.name for field in fields(Thresholds))


def _number(name: str, text: str) -> float:
    if name in SHARES:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text.replace(",", "."))
    return int(re.sub(r"[, _](?=\d{3}(\D|$))", "", text))


def read_thresholds(skill: Path) -> Thresholds:
    """A threshold that the block leaves out keeps its default."""
    text = read_text(skill)
    if not (block := BLOCK.search(text)):
        raise InputError(f"{skill.name} has no ```thresholds block. Put it back, or import the Skill again.")
    values: dict[str, Any] = {}
    lines: dict[str, int] = {}
    for number, line in enumerate(block[1].split("\n"), text.count("\n", 0, block.start(1)) + 1):
        # NFKC reads the full-width signs and digits of a Chinese keyboard.
        if not (entry := unicodedata.normalize("NFKC", line).partition("#")[0].strip()):
            continue
        name, _, value = (part.strip() for part in entry.lower().replace(":", "=").partition("="))
        where = f"{skill.name}, line {number}"
        if name not in NAMES:
            raise InputError(f"{where}: no threshold is called {name!r}. The names are {', '.join(NAMES)}.")
        if name in values:
            raise InputError(f"{where}: {name} is already set on line {lines[name]}.")
        try:
            values[name], lines[name] = _number(name, value), number
        except ValueError:
            raise InputError(
                f"{where}: {name} needs a number like {getattr(Thresholds, name)}, not {value!r}."
            ) from None
    try:
        return Thresholds(**values)
    except InputError as error:
        named = " and ".join(f"line {number}" for name, number in lines.items() if name in str(error))
        raise InputError(f"{skill.name}, {named}: {error}") from None


def write_thresholds(skill_text: str, thresholds: Thresholds) -> str:
    """The text of SKILL.md with other values in its block."""
    for name in NAMES:
        value = getattr(thresholds, name) if name in SHARES else int(getattr(thresholds, name))
        skill_text = re.sub(rf"^({name} = )\S+", rf"\g<1>{value}", skill_text, count=1, flags=re.M)
    return skill_text
