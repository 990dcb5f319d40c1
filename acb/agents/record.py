"""What the kit knows of an agent: how it is recognised, where it lives, and what its user can
set."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from acb.agents.head import Head
from acb.words import phrase


class Reader(Struct, frozen=True):
    """One of the forms in which an agent stores its history."""

    source: str  # the value of `requests.source`
    function: str  # its `read(files, history)`, as module:name under acb.readers
    recognises: Callable[[Head], bool]
    one_file: bool = (
        False  # each file is a history of its own, where an agent's logs make one together
    )
    takes_folder: bool = False
    loose: bool = False  # its signs fit other files too, so it is asked last
    own_paths: str = (
        ""  # a pattern of where only it writes. Thousands of logs need then not be opened to tell
    )


class Home(NamedTuple):
    """The folder of an agent. It also holds keys, plug-ins and workspaces, so only its logs are
    entered."""

    places: dict[
        str, tuple[str, ...]
    ] = {}  # by the name shown. The first whose $VARIABLE is set, or has none, counts
    signs: tuple[str, ...] = ()  # it has one of these names, or holds a file that has
    logs: tuple[str, ...] = ()  # patterns of names in it
    layout: str = ""  # a pattern of where a log lies below it, if it also holds the settings file


class InUse(NamedTuple):
    """What a setting's value may depend on: the agent's main model, as the log shows it."""

    model: str = "MODEL"
    provider: str = "PROVIDER"
    window: int = 200_000  # the tokens that the model holds
    largest_logged: float = 0  # prompt
    largest_prompt: float = 0  # in the replay of this change
    long_cache: bool = False
    as_counted: Callable[[float], float] = (
        float  # what the agent itself counts for a prompt of so many tokens
    )


class Setting(Struct, frozen=True):
    """How to apply a remedy in one agent.

    `keys` gives, for the remedy's value, what goes into the settings file, into the environment, or
    into the sentence `setting.<remedy>_<source>`. Where it gives nothing, the user does the thing
    by hand.
    """

    keys: Callable[[int, InUse], dict[str, Any]] = lambda value, in_use: {}
    goes_in: Literal["file", "environment", "sentence"] = "file"
    since: str = ""  # the first version known to have it
    least: int = 0  # the agent takes no smaller value
    older: "Setting | None" = None  # for a version that lacks it
    overridden_by: tuple[str, ...] = ()  # keys of the settings file, with dots between the levels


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
    builds_prompt: bool = (
        False  # the user writes none of the prompt's frame, so its design is not their fault
    )
    settings_file: str = ""  # in the general form that may be shared, as ~/.codex/config.toml
    remedies: dict[str, Setting] = {}  # by the remedy's name, beyond those that need no setting
    lifetime_for_claude_only: bool = False
    summary_command: str = ""
    new_chat_command: str = ""
    keeps_logs: tuple[int, str] | None = (
        None  # it deletes them after so many days, unless this key says otherwise
    )
    bugs: tuple[Bug, ...] = ()
    # For an account with no summary of its own. The sizes are typical of public logs.
    summary_tokens: int | None = None
    summary_output: int | None = None
    summary_reads_cache: bool = False
    # What to do about a rule or a cause, where this agent needs other words than the general ones.
    advice: dict[str, str] = {}
    by_design: dict[str, str] = {}  # by rule, what to say of a loss that is the agent's own doing
    start_holds: str = phrase(
        "That start is the system prompt, the tool definitions and the first message."
    )
    prefix_lies_in: str = phrase(
        "Look at that point of the system prompt and the tool list. acb diff on two request "
        "bodies finds the exact spot."
    )
    has_subscription: bool = True
    relatives: dict[
        str, dict[str, Any]
    ] = {}  # programs that log as it does, by their `version`, and how they differ


BY_HAND = Setting()
