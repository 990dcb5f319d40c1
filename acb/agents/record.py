"""What the kit knows of an agent: how to recognise it, where it lives, and what can be set."""

import math
import re
from collections.abc import Callable
from functools import reduce
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from acb.agents.head import Head
from acb.words import phrase

USUAL_WINDOW = 200_000  # the tokens that a model holds, where we know no better
CHARS_PER_TOKEN = 4  # for a setting that counts characters


class Reader(Struct, frozen=True):
    """One of the forms in which an agent stores its history."""

    source: str  # the value of `requests.source`
    function: str  # its `read(files, history)`, as module:name under acb.readers
    recognises: Callable[[Head], bool]
    one_file: bool = False  # each file is a history of its own. Else all the files make one
    takes_folder: bool = False
    loose: bool = False  # its signs fit other files too, so it is asked last
    # A pattern of the paths to which only this agent writes. Such logs need not be opened to tell.
    own_paths: str = ""


class Home(NamedTuple):
    """An agent's folder. It also holds keys and workspaces, so we enter only its logs."""

    # Where it may be, by the name shown. We take the first place that needs no unset $VARIABLE.
    places: dict[str, tuple[str, ...]] = {}
    signs: tuple[str, ...] = ()  # it has one of these names, or holds a file that has
    logs: tuple[str, ...] = ()  # patterns of names in it
    layout: str = ""  # a pattern of where a log lies below it, if it also holds the settings file


class InUse(NamedTuple):
    """What a setting's value may depend on: the agent's main model, as the log shows it."""

    model: str = "MODEL"
    provider: str = "PROVIDER"
    window: int = USUAL_WINDOW  # the tokens that the model holds
    largest_logged: float = 0  # the largest prompt in the log
    largest_prompt: float = 0  # the largest prompt in the replay of this change
    long_cache: bool = False
    tools: frozenset[str] = frozenset()  # those that were called
    unused: dict[str, list[str]] = {}  # by kind, the names of the items to switch off
    as_counted: Callable[[float], float] = float  # the agent's own count of so many tokens


Keys = Callable[[int, InUse], dict[str, Any]]


class Setting(Struct, frozen=True):
    """How to apply a remedy in one agent.

    For the remedy's value, `keys` gives what goes into the settings file, into the environment, or
    into the sentence. Unless that can be pasted, the user is told the `sentence`.
    """

    keys: Keys = lambda value, in_use: {}
    goes_in: Literal["file", "environment", "sentence"] = "file"
    sentence: str = ""  # this agent's own wording. Blank keeps that of the remedy's row
    sentence_if_short: str = ""  # its wording for a lifetime under an hour
    explained: str = ""  # why the number to set is not the step's {value}, where it is not
    since: str = ""  # the first version known to have it
    least: int = 0  # the agent takes no smaller value
    older: "Setting | None" = None  # for a version that lacks it
    is_private: bool = False  # its keys hold the user's own names, so they are never shared
    overridden_by: tuple[str, ...] = ()  # keys of the settings file, with dots between the levels


IS_A_RESERVE = phrase("That is the room to keep free: the model's window, less {value:,}.")
BY_HAND = Setting()  # there is nothing to set: the user does what the remedy's row says
HANDOFF_WITH_PLUGIN = Setting(
    sentence=phrase(
        "Past {value:,} tokens, have it write a hand-off note, then type {new_chat}. Our plugin "
        "can tell you when: put handoff_window = {value} in acb.toml, and run acb skills"
    )
)


class Cut(NamedTuple):
    """How an agent cuts some tools' results under a cap, as the real program was seen to.

    Sizes are in tokens of stored text, unless the agent `asks_provider` for its count.
    """

    tools: str  # a pattern of their names
    keys: Callable[[int], dict[str, Any]]  # what sets the cap, in the settings file
    leaves: Callable[[float], float]  # of a result that is over the cap
    usual: float = math.inf  # its own cap. A larger one would let more in, so it is never set
    margin: float = 1  # a result may be this many times the cap, with what the agent puts around it
    least: int = 0  # it takes a smaller cap for this one
    leaves_of_failed: Callable[[float], float] | None = None  # if a failed call is cut otherwise
    asks_provider: bool = False

    def is_for(self, tool: str) -> bool:
        return bool(re.fullmatch(self.tools, tool))


def cap_keys(cuts: tuple[Cut, ...]) -> Keys:
    """The keys of each cut that the cap makes stricter, for the tools that are in use."""

    def keys(cap: int, in_use: InUse) -> dict[str, Any]:
        stricter = [cut for cut in cuts if cap < cut.usual and any(map(cut.is_for, in_use.tools))]
        return reduce(joined, [cut.keys(max(cap, cut.least)) for cut in stricter], {})

    return keys


class Switch(NamedTuple):
    """How to take one kind of item out of the prompt, as tried in the real program."""

    kind: str
    keys: Callable[[str], dict[str, Any]]  # for one item, by its name
    names: str = ".+"  # a pattern of those for which it works


def switch_keys(switches: tuple[Switch, ...]) -> Keys:
    """The keys that switch off each unused item."""

    def keys(_: int, in_use: InUse) -> dict[str, Any]:
        each = [one.keys(name) for one in switches for name in in_use.unused.get(one.kind, [])]
        return reduce(joined, each, {})

    return keys


def joined(first: Any, second: Any) -> Any:
    """Two parts of a settings file as one. Tables and lists add up, and else the second wins."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: joined(first.get(key), value) for key, value in second.items()}
    if isinstance(first, list) and isinstance(second, list):
        return first + [item for item in second if item not in first]
    return second


class Bug(NamedTuple):
    """A cache bug that a later version fixes. The diagnosis knows what each kind `looks_like`."""

    name: str
    since: str
    fixed: str
    looks_like: str
    what: str  # in words


class Agent(Struct, frozen=True):
    source: str
    name: str
    readers: tuple[Reader, ...]
    home: Home = Home()
    zero_is_ambiguous: bool = False  # it stores "not reported" as 0
    builds_prompt: bool = False  # it lays out the prompt itself, so that is not the user's fault
    has_router: bool = False  # it can choose each turn's model. Its `advice` says how to pin one
    # Its built-in tools, in lower case, if it takes extensions that can edit the prompt.
    own_tools: str = ""
    own_provider: str = ""  # whose models it runs, unless the log says otherwise
    has_subscription: bool = True
    on_phone: bool = False  # its users tap, so a step names their chat and gives no command
    bugs: tuple[Bug, ...] = ()
    # Programs that log as this one does, by their `version`, and the fields in which they differ.
    relatives: dict[str, dict[str, Any]] = {}

    # What its user can set
    settings_file: str = ""  # in the general form that may be shared, as ~/.codex/config.toml
    # By name, the remedies that need a setting, and those for which it has words of its own.
    remedies: dict[str, Setting] = {}
    cuts: tuple[Cut, ...] = ()  # for `cap_results`
    # The keys of the settings file that can switch its automatic summaries off, and by which values
    summaries_off: dict[str, Callable[[Any], bool]] = {}
    switches: tuple[Switch, ...] = ()  # for `drop_unused`
    needs: tuple[str, ...] = ()  # the tools and subagent types that stay, even if unused
    lifetime_for_claude_only: bool = False
    summary_command: str = ""
    new_chat_command: str = ""
    # The days after which it deletes a log, and the key of the settings file that changes them.
    keeps_logs: tuple[int, str] | None = None

    # For an account with no summary of its own. The sizes are typical of public logs.
    summary_tokens: int | None = None
    summary_output: int | None = None
    summary_reads_cache: bool = False

    # Its own words. `advice` says what to do about a rule, a cause, a mend or a reason for no
    # verdict, in place of the general text.
    advice: dict[str, str] = {}
    by_design: dict[str, str] = {}  # by rule, what to say of a loss that is the agent's own doing
    start_holds: str = phrase(
        "That start is the system prompt, the tool definitions and the first message."
    )
    prefix_lies_in: str = phrase(
        "Look at that point of the system prompt and the tool list. acb diff on two request "
        "bodies finds the exact spot."
    )
    prices_go: str = phrase("Prices go in acb.toml.")
    check_later: str = phrase("To check it later: {command}.")

    def can_switch_off(self, kind: str, name: str) -> bool:
        return any(one.kind == kind and re.fullmatch(one.names, name) for one in self.switches)
