"""The table of remedies. A row gives the option of `acb whatif`, the argument of `acb.whatif` and a
step of the plan.

Its sentences are `action.<name>`, `setting.<name>` and `catch.<name>`. Only a replay says whether
it pays.
"""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from acb.replay.policy import Policy
from acb.words import problem

if TYPE_CHECKING:
    from acb.replay.runs import Replay

MESSAGE_COUNTS = (4, 8, 16, 32)
PAUSE_SIZES = (
    15_000,
    30_000,
    60_000,
    100_000,
    200_000,
    400_000,
)  # pauses are few, so finer steps would fit noise


class Remedy(NamedTuple):
    name: str
    unit: str  # TOKENS, N or MINUTES. Blank for a switch
    help: str
    sets: tuple[str, ...]  # its effect: the fields of Policy that take its value
    tries: Callable[["Replay"], list[Any]]  # the values for the plan to try, gentlest first
    group: str = ""  # neighbouring rows that do one thing, of which a plan holds one at most
    replaces_summaries: bool = False
    anywhere: bool = False  # it needs no setting, so every agent offers it
    by_hand: bool = False  # so its restarts are limited by the user's turns, and not by requests
    repairs: bool = False  # it removes measured losses: it has no value to fit, and cannot lose

    @property
    def flag(self) -> str:
        return "--" + self.name.removesuffix("_minutes").replace("_", "-")

    @property
    def sets_lifetime(self) -> bool:
        return self.unit == "MINUTES"


def _pause_sizes(replay: "Replay") -> list[int]:
    return [size for size in replay.sizes_that_fit if size in PAUSE_SIZES]


ROWS = (
    Remedy("no_summary", "", "Never summarise.", (), lambda replay: [], replaces_summaries=True),
    Remedy(
        "summary_at",
        "TOKENS",
        "Summarise when the prompt reaches this size.",
        ("summary_at",),
        lambda replay: replay.sizes_that_fit,
        group="summary",
        replaces_summaries=True,
    ),
    Remedy(
        "summary_every",
        "N",
        "Summarise every N user messages.",
        ("summary_every",),
        lambda replay: sorted(MESSAGE_COUNTS, reverse=True),
        group="summary",
        replaces_summaries=True,
    ),
    Remedy(
        "handoff_at",
        "TOKENS",
        "Hand off to a new chat at this window size.",
        ("handoff_at",),
        lambda replay: replay.sizes_that_fit,
        anywhere=True,
        by_hand=True,
    ),
    Remedy(
        "summary_before_pause",
        "TOKENS",
        "Summarise a window this large before a long pause.",
        ("summary_before_pause",),
        _pause_sizes,
        group="pause",
        by_hand=True,
    ),
    Remedy(
        "handoff_before_pause",
        "TOKENS",
        "Hand off a window this large before a long pause.",
        ("handoff_before_pause",),
        _pause_sizes,
        group="pause",
        anywhere=True,
        by_hand=True,
    ),
    Remedy(
        "lifetime_minutes",
        "MINUTES",
        "Another cache lifetime, at its write price.",
        ("main_lifetime", "subagent_lifetime"),
        lambda replay: replay.other_lifetimes(True),
    ),
    Remedy(
        "main_lifetime_minutes",
        "MINUTES",
        "The same, for main chats only.",
        ("main_lifetime",),
        lambda replay: replay.other_lifetimes(~replay.requests.subagent),
    ),
    Remedy(
        "subagent_lifetime_minutes",
        "MINUTES",
        "The same, for subagents only.",
        ("subagent_lifetime",),
        lambda replay: replay.other_lifetimes(replay.requests.subagent),
    ),
    Remedy(
        "stable_prefix",
        "",
        "Remove the diagnosed prefix changes that you can act on.",
        ("stable_prefix",),
        lambda replay: replay.on_if_any(replay.unstable),
        anywhere=True,
        repairs=True,
    ),
    Remedy(
        "caching_on",
        "",
        "Cache where caching was diagnosed as off.",
        ("caching_on",),
        lambda replay: replay.on_if_any(replay.uncached),
        anywhere=True,
        repairs=True,
    ),
    Remedy(
        "prune_ui",
        "",
        "Prune UI dumps before they enter the conversation.",
        ("prune_ui",),
        lambda replay: replay.on_if_any(replay.prunable),
        anywhere=True,
    ),
)
REMEDIES = {remedy.name: remedy for remedy in ROWS}


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    """The remedies that are asked for, in the table's order. None and False ask for nothing."""
    if unknown := sorted(given.keys() - REMEDIES.keys()):
        raise TypeError(
            f"whatif() has no policy {unknown[0]!r}. It takes: {', '.join(REMEDIES)}, agent"
        )
    asked = {
        name: given[name]
        for name in REMEDIES
        if given.get(name) is not None and given[name] is not False
    }
    for name, value in asked.items():
        if not hasattr(value, "__float__") or (REMEDIES[name].unit and value is True):
            raise problem(
                "{name} takes a number, such as 300000, not {value!r}."
                if REMEDIES[name].unit
                else "{name} takes True or False, not {value!r}.",
                name=name,
                value=value,
            )
        if REMEDIES[name].unit and not 0 < value < math.inf:
            raise problem("{name} must be above 0.", name=name)
    if asked.get("no_summary") and asked.keys() & {
        "summary_at",
        "summary_every",
        "summary_before_pause",
    }:
        raise problem("No summaries, and a summary trigger, cannot both hold. Choose one.")
    return {name: value for name, value in asked.items() if value}


def policy_of(asked: Mapping[str, Any]) -> Policy:
    fields: dict[str, Any] = {
        field: value for name, value in asked.items() for field in REMEDIES[name].sets
    }
    return Policy(not any(REMEDIES[name].replaces_summaries for name in asked), **fields)
