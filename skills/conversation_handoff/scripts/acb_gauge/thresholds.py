"""The hand-off thresholds, and the block in SKILL.md that holds them on the phone."""

import dataclasses
import math
import re
import sys
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from acb_gauge.block import BLOCK, MANUALS, PLUGIN_MANUAL, entries, number
from acb_gauge.block import SHARES as SHARES
from acb_gauge.errors import InputError, read_text

PATROL, HOOKS = "handoff-patrol.json", "hooks/hooks.json"
PATROL_LIMIT = re.compile(r"""("right"\s*:\s*\{[^{}]*"value"\s*:\s*")(\d{1,9})""")
LADDERS = (
    ("window_low", "window_mid", "window_high"),
    ("think_low", "think_high"),
    ("messages_low", "messages_high"),
    ("score_watch", "score_suggest", "score_strong"),
)
GUARD = (
    "guard_tokens",
    "handoff_window",
)  # the plugin's alone: they are in no score, and not on the phone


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
    if sys.version_info >= (3, 10):  # noqa: UP036 (the plugin also runs on the Python 3.9 of macOS)
        _: dataclasses.KW_ONLY  # so that acb's other settings keep their positions
    guard_tokens: int = 100_000
    handoff_window: int = 200_000

    def __post_init__(self) -> None:
        for name in NAMES + GUARD:
            value = getattr(self, name)
            if name in SHARES and not 0 <= value <= 1:
                raise InputError(
                    f"{name} is a share from 0 to 1, such as 0.3, not {value}.",
                    f"{name} 是 0 到 1 之间的比例，例如 0.3，不能是 {value}。",
                )
            if name not in SHARES and not (0 <= value < math.inf and value == int(value)):
                raise InputError(
                    f"{name} is a whole number from 0 up, not {value}.",
                    f"{name} 是不小于 0 的整数，不能是 {value}。",
                )
        for low, high in (
            ladder[at : at + 2] for ladder in LADDERS for at in range(len(ladder) - 1)
        ):
            if (lower := getattr(self, low)) > (higher := getattr(self, high)):
                raise InputError(
                    f"{low} ({lower}) must not be above {high} ({higher}).",
                    f"{low}（{lower}）不能大于 {high}（{higher}）。",
                )


NAMES = tuple(threshold.name for threshold in fields(Thresholds) if threshold.name not in GUARD)


def _at_lines(skill: Path, lines: list[int], english: str, chinese: str) -> InputError:
    return InputError(
        f"{skill.name}, {' and '.join(f'line {line}' for line in lines)}: {english}",
        f"{skill.name} 第 {'、'.join(map(str, lines))} 行：{chinese}",
    )


def read_thresholds(skill: Path, others: "Thresholds | None" = None) -> Thresholds:
    """A threshold that the block leaves out is that of `others`, else the default."""
    text = read_text(skill)
    if not (block := BLOCK.search(text)):
        raise InputError(
            f"{skill.name} has no ```thresholds block. Put it back, or import the Skill again.",
            f"{skill.name} 里没有 ```thresholds 这一块。请把它放回去，或重新导入技能。",
        )
    values: dict[str, Any] = {}
    lines: dict[str, int] = {}
    for line, name, value in entries(block):
        wrong = partial(_at_lines, skill, [line])
        if name not in NAMES + GUARD:
            raise wrong(
                f"no threshold is called {name!r}. The names are {', '.join(NAMES)}.",
                f"没有叫 {name!r} 的阈值。可用的名称：{'、'.join(NAMES)}。",
            )
        if name in values:
            raise wrong(
                f"{name} is already set on line {lines[name]}.",
                f"{name} 已在第 {lines[name]} 行设置过。",
            )
        try:
            values[name], lines[name] = number(name, value), line
        except ValueError:
            usual = getattr(Thresholds, name)
            raise wrong(
                f"{name} needs a number like {usual}, not {value!r}.",
                f"{name} 需要像 {usual} 这样的数，不能是 {value!r}。",
            ) from None
    try:
        return replace(others or Thresholds(), **values)
    except InputError as error:
        named = [line for name, line in lines.items() if name in str(error)]
        raise _at_lines(skill, named, *error.messages.values()) from None


def installed_thresholds() -> Thresholds:
    """Those of the copy of the Skill that is running."""
    operit, plugin = map(Path, MANUALS)
    limits = read_thresholds(operit)
    return read_thresholds(plugin, limits) if plugin.is_file() else limits


def write_thresholds(skill_text: str, thresholds: Thresholds) -> str:
    """The text of SKILL.md with other values in its block."""
    for name in NAMES + GUARD:
        value = getattr(thresholds, name) if name in SHARES else int(getattr(thresholds, name))
        skill_text = re.sub(rf"^({name} = )\S+", rf"\g<1>{value}", skill_text, count=1, flags=re.M)
    return skill_text


def with_thresholds(files: dict[str, bytes], thresholds: Thresholds, lang: str) -> dict[str, bytes]:
    """The files of the hand-off Skill that hold a user's choices, with these."""
    texts = {
        manual: write_thresholds(files[manual].decode(), thresholds)
        for manual in ("SKILL.md", PLUGIN_MANUAL)
    }
    texts[PATROL] = write_patrol_limit(files[PATROL].decode(), int(thresholds.messages_low))
    if lang != "en":  # otherwise the guard follows the locale
        texts[HOOKS] = files[HOOKS].decode().replace(" || exit", f" --lang {lang} || exit")
    return {name: text.encode() for name, text in texts.items()}


def write_patrol_limit(workflow: str, messages: int) -> str:
    """The text of the patrol with another number of messages in its condition node."""
    return PATROL_LIMIT.sub(rf"\g<1>{messages}", workflow, count=1)
