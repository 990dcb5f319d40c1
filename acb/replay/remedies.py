"""The table of remedies. Only a replay says whether one pays.

A row is all that a remedy needs. It gives the option of `acb whatif`, the argument of `acb.whatif`,
and a step of the plan with its sentences. docs/lab.md shows how to add one.
"""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from acb.providers import HOUR, MINUTE
from acb.replay.policy import Policy
from acb.words import phrase, problem

if TYPE_CHECKING:  # `acb --help` lists the remedies, and should not wait for pandas
    from acb.replay.requests import Flags
    from acb.replay.runs import Replay

MESSAGE_COUNTS = (4, 8, 16, 32)
# Pauses are few, so finer steps would fit noise.
PAUSE_SIZES = (15_000, 30_000, 60_000, 100_000, 200_000, 400_000)
CAPS = (10_000, 5_000, 2_500)  # under these, a file of 200 lines no longer fits


class Remedy(Struct, frozen=True, kw_only=True):
    """One thing that a user could do differently. Its sentences can hold its `{value}`."""

    name: str
    unit: Literal["TOKENS", "N", "MINUTES", ""] = ""  # blank for a switch
    help: str  # for `acb whatif --help`
    sets: tuple[str, ...]  # its effect: the fields of Policy that take its value
    tries: Callable[["Replay"], list[Any]]  # the values for the plan to try, gentlest first

    label: str  # beside its bar in the figure
    action: str  # what to do, in a few words
    setting: str  # how to do it, unless the agent's record has a `Setting` that says
    typed: str = ""  # the same, for an agent that has the commands {summarise} and {new_chat}
    catch: str  # what it costs besides money. It restarts chats {times} times in {requests}
    catch_if_short: str = ""  # the catch of a lifetime under an hour

    group: str = ""  # rows that do one thing, of which a plan holds one at most
    replaces_summaries: bool = False  # the logged summaries do not happen
    anywhere: bool = False  # it needs no setting, so every agent offers it
    by_hand: bool = False  # so its restarts are limited by the user's turns, and not by requests
    repairs: bool = False  # it removes measured losses: it has no value to fit, and cannot lose

    @property
    def flag(self) -> str:
        return "--" + self.name.removesuffix("_minutes").replace("_", "-")

    @property
    def sets_lifetime(self) -> bool:
        return self.unit == "MINUTES"

    def is_short_lifetime(self, value: float) -> bool:
        return self.sets_lifetime and MINUTE * value < HOUR


def _subagents(replay: "Replay") -> "Flags":
    return replay.requests.subagent


def _pause_sizes(replay: "Replay") -> list[int]:
    return [size for size in replay.sizes_that_fit if size in PAUSE_SIZES]


SUMMARIES_DROP_DETAIL = phrase(
    "The catch: {times:,} {times:summary/summaries} in those chats' {requests:,} requests. Each "
    "takes time and drops detail."
)
LONGER_PROMPTS = phrase("The catch: longer prompts, which can slow the replies.")
DEARER_WRITES = phrase(
    "The catch: writes cost more, so it pays only while you pause as you do now."
)
SLOWER_RETURN = phrase("The catch: after a pause, the first reply is slower.")

ROWS = (
    Remedy(
        name="no_summary",
        help="Never summarise.",
        sets=(),
        tries=lambda replay: [],
        label=phrase("no summaries"),
        action=phrase("Never summarise"),
        setting=phrase("Turn off your agent's automatic summaries"),
        catch=LONGER_PROMPTS,
        replaces_summaries=True,
    ),
    Remedy(
        name="summary_at",
        unit="TOKENS",
        help="Summarise when the prompt reaches this size.",
        sets=("summary_at",),
        tries=lambda replay: replay.sizes_that_fit,
        label=phrase("summary at {value:,}"),
        action=phrase("Summarise at {value:,} tokens"),
        setting=phrase("Set your agent's summary threshold to {value:,} tokens"),
        catch=SUMMARIES_DROP_DETAIL,
        group="summary",
        replaces_summaries=True,
    ),
    Remedy(
        name="summary_every",
        unit="N",
        help="Summarise every N user messages.",
        sets=("summary_every",),
        tries=lambda replay: sorted(MESSAGE_COUNTS, reverse=True),
        label=phrase("summary every {value} messages"),
        action=phrase("Summarise every {value} messages"),
        setting=phrase("Set your agent to summarise every {value} messages"),
        catch=SUMMARIES_DROP_DETAIL,
        group="summary",
        replaces_summaries=True,
    ),
    Remedy(
        name="handoff_at",
        unit="TOKENS",
        help="Hand off to a new chat at this window size.",
        sets=("handoff_at",),
        tries=lambda replay: replay.sizes_that_fit,
        label=phrase("hand-off at {value:,}"),
        action=phrase("Hand off to a new chat at {value:,} tokens"),
        setting=phrase(
            "Past {value:,} tokens, have the agent write a hand-off note, and give it to a new chat"
        ),
        typed=phrase("Past {value:,} tokens, have it write a hand-off note, then type {new_chat}"),
        catch=phrase(
            "The catch: {times:,} {times:hand-off/hand-offs} by hand in those chats' {requests:,} "
            "requests. A new chat knows only the note."
        ),
        anywhere=True,
        by_hand=True,
    ),
    Remedy(
        name="summary_before_pause",
        unit="TOKENS",
        help="Summarise a window this large before a long pause.",
        sets=("summary_before_pause",),
        tries=_pause_sizes,
        label=phrase("summary before a pause"),
        action=phrase("Summarise before a long pause, from {value:,} tokens"),
        setting=phrase(
            "Past {value:,} tokens, summarise before a pause of over an hour that outlasts the "
            "cache"
        ),
        typed=phrase("Past {value:,} tokens, type {summarise} before you leave for over an hour"),
        catch=phrase("The catch: you come back to a summary, {times:,} {times:time/times} here."),
        group="pause",
        by_hand=True,
    ),
    Remedy(
        name="handoff_before_pause",
        unit="TOKENS",
        help="Hand off a window this large before a long pause.",
        sets=("handoff_before_pause",),
        tries=_pause_sizes,
        label=phrase("new chat after a pause"),
        action=phrase("Start afresh after a long pause, from {value:,} tokens"),
        setting=phrase(
            "Past {value:,} tokens, have it write a hand-off note before a pause of over an hour "
            "that outlasts the cache, and come back to a new chat"
        ),
        catch=phrase(
            "The catch: you come back to a note alone, {times:,} {times:time/times} here."
        ),
        group="pause",
        anywhere=True,
        by_hand=True,
    ),
    Remedy(
        name="lifetime_minutes",
        unit="MINUTES",
        help="Another cache lifetime, at its write price.",
        sets=("main_lifetime", "subagent_lifetime"),
        tries=lambda replay: replay.other_lifetimes(True),
        label=phrase("{value}-minute cache"),
        action=phrase("Cache for {value} minutes"),
        setting=phrase("Ask the provider for a cache lifetime of {value} minutes"),
        catch=DEARER_WRITES,
        catch_if_short=SLOWER_RETURN,
    ),
    Remedy(
        name="main_lifetime_minutes",
        unit="MINUTES",
        help="The same, for main chats only.",
        sets=("main_lifetime",),
        tries=lambda replay: replay.other_lifetimes(~_subagents(replay)),
        label=phrase("main chats: {value} min"),
        action=phrase("Cache main chats for {value} minutes"),
        setting=phrase("In main chats, ask the provider for a cache lifetime of {value} minutes"),
        catch=DEARER_WRITES,
        catch_if_short=SLOWER_RETURN,
    ),
    Remedy(
        name="subagent_lifetime_minutes",
        unit="MINUTES",
        help="The same, for subagents only.",
        sets=("subagent_lifetime",),
        tries=lambda replay: replay.other_lifetimes(_subagents(replay)),
        label=phrase("subagents: {value} min"),
        action=phrase("Cache subagents for {value} minutes"),
        setting=phrase("In subagents, ask the provider for a cache lifetime of {value} minutes"),
        catch=DEARER_WRITES,
        catch_if_short=SLOWER_RETURN,
    ),
    Remedy(
        name="stable_prefix",
        help="Remove the diagnosed prefix changes that you can act on.",
        sets=("stable_prefix",),
        tries=lambda replay: replay.on_if_any(replay.unstable),
        label=phrase("stable prefix"),
        action=phrase("Keep the prefix stable"),
        setting=phrase(
            "Keep the system prompt and the tools the same within a chat; acb why shows where "
            "they changed"
        ),
        catch=phrase("The catch: a change of prompt or tools waits for the next chat."),
        anywhere=True,
        repairs=True,
    ),
    Remedy(
        name="caching_on",
        help="Cache where caching was diagnosed as off.",
        sets=("caching_on",),
        tries=lambda replay: replay.on_if_any(replay.uncached),
        label=phrase("caching on"),
        action=phrase("Turn caching on"),
        setting=phrase(
            "Send cache markers, or do without the gateway that drops them; acb diff checks two "
            "requests"
        ),
        catch=phrase("The catch: it may take another provider."),
        anywhere=True,
        repairs=True,
    ),
    Remedy(
        name="prune_ui",
        help="Prune UI dumps before they enter the conversation.",
        sets=("prune_ui",),
        tries=lambda replay: replay.on_if_any(replay.prunable),
        label=phrase("pruned UI dumps"),
        action=phrase("Prune UI dumps"),
        setting=phrase("Pass each UI dump through acb prune"),
        catch=phrase("The catch: the agent sees a screen's text and controls, not its layout."),
        anywhere=True,
    ),
    Remedy(
        name="drop_unused",
        help="Switch off the tools, MCP servers, Skills and subagent types that were never used.",
        sets=("drop_unused",),
        tries=lambda replay: [True] if replay.unused.is_sure else [],
        label=phrase("unused items off"),
        action=phrase("Switch off what is never used"),
        setting=phrase(
            "Switch off the unused tools, servers, Skills and subagent types. On the logs "
            "themselves, acb whatif --drop-unused gives the settings to paste"
        ),
        catch=phrase(
            "The catch: in every project, the model can no longer call on {times:,} "
            "{times:item/items} that it never used here. To get one back, take it out of the "
            "setting."
        ),
    ),
    Remedy(
        name="trim_start",
        unit="TOKENS",
        help="Start each chat with so many tokens less, as from a shorter CLAUDE.md.",
        sets=("trim_start",),
        tries=lambda replay: [],  # only the user knows what can go
        label=phrase("start {value:,} shorter"),
        action=phrase("Shorten each chat's start by {value:,} tokens"),
        setting=phrase(
            "Take {value:,} tokens out of what every chat starts with, such as a memory file or a "
            "character card"
        ),
        catch=phrase("The catch: the model no longer knows what you took out."),
        anywhere=True,
    ),
    Remedy(
        name="cap_results",
        unit="TOKENS",
        help="Cut longer tool results, for each tool that has such a setting.",
        sets=("cap_results",),
        tries=lambda replay: list(CAPS),
        label=phrase("results capped at {value:,}"),
        action=phrase("Cap tool results at {value:,} tokens"),
        setting=phrase("Have your agent cut tool results of over {value:,} tokens"),
        catch=phrase(
            "The catch: the model sees only part of {times:,} {times:result/results}, and may "
            "fetch the rest. We charge for one in four being read whole."
        ),
    ),
)
REMEDIES = {remedy.name: remedy for remedy in ROWS}


def _check_value(remedy: Remedy, value: Any) -> None:
    is_number = hasattr(value, "__float__")
    if not remedy.unit:
        if not is_number:
            raise problem(
                "{name} takes True or False, not {value!r}.", name=remedy.name, value=value
            )
    elif not is_number or value is True:
        raise problem(
            "{name} takes a number, such as 300000, not {value!r}.", name=remedy.name, value=value
        )
    elif not 0 < value < math.inf:
        raise problem("{name} must be above 0.", name=remedy.name)


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    """The remedies that are asked for, in the table's order. None and False ask for nothing."""
    if unknown := sorted(given.keys() - REMEDIES.keys()):
        raise TypeError(
            f"whatif() has no policy {unknown[0]!r}. It takes: {', '.join(REMEDIES)}, agent"
        )
    asked = {}
    for name, remedy in REMEDIES.items():
        value = given.get(name)
        if value is None or value is False:
            continue
        _check_value(remedy, value)
        if value:
            asked[name] = value

    policy = policy_of(asked)
    first_trigger = min(policy.summary_at, policy.summary_every, policy.summary_before_pause)
    if "no_summary" in asked and first_trigger < math.inf:
        raise problem("No summaries, and a summary trigger, cannot both hold. Choose one.")
    return asked


def policy_of(asked: Mapping[str, Any]) -> Policy:
    """The policy that these remedies make together. `asked` has each one's value by its name."""
    fields = {field: value for name, value in asked.items() for field in REMEDIES[name].sets}
    replaces_summaries = any(REMEDIES[name].replaces_summaries for name in asked)
    return Policy(own_summaries=not replaces_summaries, **fields)
