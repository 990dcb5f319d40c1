"""The hand-off thresholds, and the block in SKILL.md that holds them on the phone."""

import math
import re
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from acb_gauge.block import BLOCK, MANUALS, PLUGIN_MANUAL, SHARES, entries, number
from acb_gauge.coding import CODING_AGENTS, PUBLISHED, coding_thresholds
from acb_gauge.errors import InputError, problem, read_text

PATROL = "handoff-patrol.json"
HOOKS = "hooks/hooks.json", "hooks/codex.json"
LAUNCHER = re.compile(r'guard\.(?:sh|cmd)\\"')  # the end of its path, in a hook's command
PATROL_LIMIT = re.compile(r"""("right"\s*:\s*\{[^{}]*"value"\s*:\s*")(\d{1,9})""")
LADDERS = (
    ("window_low", "window_mid", "window_high"),
    ("think_low", "think_high"),
    ("messages_low", "messages_high"),
    ("score_watch", "score_suggest", "score_strong"),
)
# Only the plugins use these: they are in no score.
GUARD = ("guard_tokens", "handoff_window")


@dataclass(frozen=True)
class Thresholds:
    """The defaults are Operit's, as published. `for_agent` gives another agent's."""

    window_low: int = PUBLISHED["window_low"]
    window_mid: int = PUBLISHED["window_mid"]
    window_high: int = PUBLISHED["window_high"]
    think_low: float = PUBLISHED["think_low"]
    think_high: float = PUBLISHED["think_high"]
    messages_low: int = PUBLISHED["messages_low"]
    messages_high: int = PUBLISHED["messages_high"]
    hit_rate_low: float = 0.85
    hit_rate_turns: int = 5
    tools_high: float = 0.30
    score_watch: int = PUBLISHED["score_watch"]
    score_suggest: int = PUBLISHED["score_suggest"]
    score_strong: int = PUBLISHED["score_strong"]
    handoff_tokens: int = 2_000
    guard_tokens: int = 100_000
    handoff_window: int = 200_000

    def __post_init__(self) -> None:
        for name in NAMES + GUARD:
            value = getattr(self, name)
            if name in SHARES and not 0 <= value <= 1:
                raise problem(
                    "{name} is a share from 0 to 1, such as 0.3, not {value}.",
                    name=name,
                    value=value,
                )
            if name not in SHARES and not (0 <= value < math.inf and value == int(value)):
                raise problem(
                    "{name} is a whole number from 0 up, not {value}.", name=name, value=value
                )
        for ladder in LADDERS:
            for at in range(len(ladder) - 1):
                self._check_order(ladder[at], ladder[at + 1])

    def is_set(self, name: str) -> bool:
        """Did the user choose this value?"""
        return bool(getattr(self, name) != getattr(Thresholds, name))

    def for_agent(self, agent: str) -> "Thresholds":
        """These thresholds, with that agent's defaults for those that the user has not set."""
        if agent not in CODING_AGENTS:
            return self
        values = {name: getattr(self, name) for name in NAMES + GUARD}
        own = {name: values[name] for name in PUBLISHED if self.is_set(name)}
        return Thresholds(**values | coding_thresholds(own))

    def _check_order(self, low: str, high: str) -> None:
        if getattr(self, low) > getattr(self, high):
            raise problem(
                "{low} ({lower}) must not be above {high} ({higher}).",
                low=low,
                lower=getattr(self, low),
                high=high,
                higher=getattr(self, high),
            )


NAMES = tuple(threshold.name for threshold in fields(Thresholds) if threshold.name not in GUARD)


@dataclass(frozen=True)
class _PluginThresholds(Thresholds):
    """A line in a plugin's block is the user's choice, even at Operit's default."""

    in_block: tuple[str, ...] = ()

    def is_set(self, name: str) -> bool:
        return name in self.in_block or super().is_set(name)


def _at_lines(skill: Path, lines: list[int], why: InputError) -> InputError:
    """Two lines are named where their values do not fit together."""
    return problem(
        "{name}, line {first}: {why}"
        if len(lines) == 1
        else "{name}, line {first} and line {last}: {why}",
        name=skill.name,
        first=lines[0],
        last=lines[-1],
        why=why,
    )


def _typed_value(name: str, typed: str, lines: dict[str, int]) -> float:
    """`lines` says where each of the earlier thresholds stands."""
    if name not in NAMES + GUARD:
        raise problem(
            "no threshold is called {name!r}. The names are {names}.",
            name=name,
            names=", ".join(NAMES),
        )
    if name in lines:
        raise problem("{name} is already set on line {line}.", name=name, line=lines[name])
    try:
        return number(name, typed)
    except ValueError:
        raise problem(
            "{name} needs a number like {usual}, not {typed!r}.",
            name=name,
            usual=getattr(Thresholds, name),
            typed=typed,
        ) from None


def read_thresholds(skill: Path, others: "Thresholds | None" = None) -> Thresholds:
    """A threshold that the block leaves out is that of `others`, else the default."""
    if not (block := BLOCK.search(read_text(skill))):
        raise problem(
            "{name} has no ```thresholds block. Put it back, or import the Skill again.",
            name=skill.name,
        )
    values: dict[str, Any] = {}
    lines: dict[str, int] = {}
    for line, name, typed in entries(block):
        try:
            values[name] = _typed_value(name, typed, lines)
        except InputError as error:
            raise _at_lines(skill, [line], error) from None
        lines[name] = line
    try:
        return replace(others or Thresholds(), **values)
    except InputError as error:
        named = [line for name, line in lines.items() if name in str(error)]
        raise _at_lines(skill, named, error) from None


def plugin_thresholds(skill: Path, others: "Thresholds | None" = None) -> Thresholds:
    """As `read_thresholds`, but each line of the block counts as set."""
    limits = read_thresholds(skill, others)
    block = BLOCK.search(read_text(skill))
    names = tuple(name for _, name, _ in entries(block)) if block else ()
    return _PluginThresholds(**vars(limits), in_block=names)


def installed_thresholds() -> Thresholds:
    """Those of the copy of the Skill that is running."""
    operit, plugin = map(Path, MANUALS)
    limits = read_thresholds(operit)
    return plugin_thresholds(plugin, limits) if plugin.is_file() else limits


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
    # In Operit's block these would pass for defaults, and a coding agent's would replace them.
    as_published = [
        f"{name} = {value}\n"
        for name, value in PUBLISHED.items()
        if thresholds.is_set(name) and getattr(thresholds, name) == value
    ]
    opening = "```thresholds\n"
    texts[PLUGIN_MANUAL] = texts[PLUGIN_MANUAL].replace(opening, "".join([opening, *as_published]))
    texts[PATROL] = write_patrol_limit(files[PATROL].decode(), int(thresholds.messages_low))
    if lang != "en":  # otherwise the guard follows the locale
        for name in HOOKS:
            texts[name] = LAUNCHER.sub(rf"\g<0> --lang {lang}", files[name].decode())
    return {name: text.encode() for name, text in texts.items()}


def write_patrol_limit(workflow: str, messages: int) -> str:
    """The text of the patrol with another number of messages in its condition node."""
    return PATROL_LIMIT.sub(rf"\g<1>{messages}", workflow, count=1)
