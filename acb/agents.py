"""One record for each agent: how it is recognised, where it lives, what its user can set, and its known bugs.

The facts are as of December 2026. No reader is imported here, so a command pays only for the one that it needs.
"""

import math
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from acb.words import literal, say

if TYPE_CHECKING:
    from acb.readers.head import Head

APP_DATA = {"win32": os.environ.get("APPDATA", "~/AppData/Roaming"), "darwin": "~/Library/Application Support"}
QUORX_HOME = os.path.join(APP_DATA.get(sys.platform, "~/.config"), "QuorX", "data-home")
OH_MY_PI, KIMI_CLI = "oh-my-pi", "kimi-cli"  # the `version` of their requests. They are read as pi and as Kimi
CONVERSATION = "conversation_id|conversation|session_id|session|chat_id|thread_id"
USAGE = "usage|usage_metadata|prompt_tokens|input_tokens|prompt_token_count|total_input_tokens|cached_tokens|cached"
CLAUDE_LOGS = r"/projects/[^/]+/[0-9a-f-]{36}(/subagents/agent-[\w-]+)?\.jsonl$"
CODEX_LOGS = r"/sessions/\d{4}/\d\d/\d\d/rollout-[^/]+\.jsonl$"
LONGEST_NAME = 24  # characters, of an agent that a usage table names


class Reader(Struct, frozen=True):
    """One of the forms in which an agent stores its history."""

    source: str  # the value of `requests.source`
    function: str  # its `read(files, history)`, as module:name under acb.readers
    recognises: Callable[["Head"], bool]
    one_file: bool = False  # each file is a history of its own, where an agent's logs make one together
    takes_folder: bool = False
    loose: bool = False  # its signs fit other files too, so it is asked last
    own_paths: str = ""  # a pattern of where only it writes. Thousands of logs need then not be opened to tell


class Home(NamedTuple):
    """The folder of an agent. It also holds keys, plug-ins and workspaces, so only its logs are entered."""

    places: dict[str, tuple[str, ...]] = {}  # by the name shown. The first whose $VARIABLE is set, or has none, counts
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
    as_counted: Callable[[float], float] = float  # what the agent itself counts for a prompt of so many tokens


class Setting(Struct, frozen=True):
    """How to apply a remedy in one agent.

    `keys` gives, for the remedy's value, what goes into the settings file, into the environment, or into the sentence
    `setting.<remedy>_<source>`. Where it gives nothing, the user does the thing by hand.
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


class Agent(Struct, frozen=True):
    source: str
    name: str
    readers: tuple[Reader, ...]
    home: Home = Home()
    zero_is_ambiguous: bool = False  # it stores "not reported" as 0
    builds_prompt: bool = False  # the user writes none of the prompt's frame, so its design is not their fault
    settings_file: str = ""  # in the general form that may be shared, as ~/.codex/config.toml
    remedies: dict[str, Setting] = {}  # by the remedy's name, beyond those that need no setting
    lifetime_for_claude_only: bool = False
    summary_command: str = ""
    new_chat_command: str = ""
    keeps_logs: tuple[int, str] | None = None  # it deletes them after so many days, unless this key says otherwise
    bugs: tuple[Bug, ...] = ()
    # For an account with no summary of its own. The sizes are typical of public logs.
    summary_tokens: int | None = None
    summary_output: int | None = None
    summary_reads_cache: bool = False
    relatives: dict[str, dict[str, Any]] = {}  # programs that log as it does, by their `version`, and how they differ


def _is_quorx_home(folder: "Head") -> bool:
    return (folder.path / "data" / "chats").is_dir() or (folder.path / "logs" / "runs.jsonl").is_file()


def _is_opensquilla(file: "Head") -> bool:
    return file.named(r"sessions\.db") or (
        not file.named(r"app_database|opencode.*\.db") and "transcript_entries" in file.tables
    )


def _is_operit_backup(file: "Head") -> bool:
    """Also a zip that is damaged or from Operit2, so that the reader says what is wrong with it."""
    if file.is_zip and file.suffix != ".xlsx":
        return file.members is None or not {"app_database", "operit2.sqlite"}.isdisjoint(file.members)
    return file.named("app_database") or (file.is_database and not _is_opencode(file))


def _is_operit_export(file: "Head") -> bool:
    if not file.is_json:
        return file.has_columns("record_type", "chat_id", "message_timestamp")
    is_archive = file.has_keys("archiveType") and "operit_chat_archive" in file.text
    return is_archive or (file.has_keys("messages|chats") and '"sender"' in file.text and '"timestamp"' in file.text)


def _is_opensquilla_export(file: "Head") -> bool:
    return file.has_keys("resolved", "history|preview") or file.has_keys("history", "transcript_id|turn_context")


def _is_usage_rows(file: "Head") -> bool:
    in_response = file.has_keys(CONVERSATION, "response") and '"usage' in file.text
    return bool(file.records) and (in_response or file.has_keys(CONVERSATION, USAGE))


def _is_dsh(file: "Head") -> bool:
    has_header = file.has_keys("id", "createdAt") and any(row.get("type") == "session" for row in file.records[:1])
    return has_header or file.named(r"session(\.v\d+)?\.jsonl\.zstd")


def _is_opencode(file: "Head") -> bool:
    if file.is_database or file.suffix == ".db":
        return file.named(r"opencode.*\.db") or {"session", "part"} <= file.tables or "session_v2" in file.tables
    return file.has_keys("info", "messages|projectID") and bool(re.search('"(projectID|sessionID|parts)"', file.text))


def _is_opencode_storage(folder: "Head") -> bool:
    return (folder.path / "message").is_dir() and (folder.path / "session").is_dir()


def _is_pi(file: "Head") -> bool:
    """Also by its entries alone, for a log whose first line is torn."""
    has_header = any(row.get("type") == "session" and "cwd" in row for row in file.records[:2])
    is_entries = file.has_keys("type", "id", "parentId", "timestamp") and not file.has_keys("parentUuid|payload")
    return has_header or (is_entries and file.suffix == ".jsonl")


def _is_gemini(file: "Head") -> bool:
    return file.has_keys("sessionId", "projectHash") or (
        file.named(r"session-.*\.jsonl?") and "chats" in file.path.parts
    )


def _is_kimi(file: "Head") -> bool:
    return file.has_keys("type", "protocol_version") or file.named(r"wire\.jsonl")


def _is_codex(file: "Head") -> bool:
    return file.has_keys("timestamp", "type", "payload") or file.named(r"rollout-.*\.jsonl(\.zst)?")


def _is_claude_code(file: "Head") -> bool:
    if file.has_keys("parentUuid|leafUuid|isSidechain|isSnapshotUpdate"):
        return True
    is_lines = file.suffix != ".json" and file.has_keys("type", "sessionId|message")
    return is_lines or file.named(r"([0-9a-f-]{36}|agent-\w+)\.jsonl")


def _is_table(file: "Head") -> bool:
    prompts = ("prompt_tokens", "input_tokens", "total_input_tokens", "prompt_token_count")
    flattened = "|".join(map("_".join, product(("", "response"), ("", "usage", "usage_metadata"), prompts)))
    other = f"{CONVERSATION}|time|timestamp|model"
    return file.suffix == ".xlsx" or file.has_columns(f"{USAGE}|prompt|{flattened}", other)


CLAUDE_RESERVE = 33_000  # Claude Code summarises this far short of autoCompactWindow, which starts at 100,000
CLAUDE_REPLY_ROOM = 20_000  # its older setting is a percentage of the model's window less this
CLAUDE_IDLE_LEAST = 100_000  # it summarises no smaller window while idle, and only with the 1-hour cache
OPENCODE_REPLY_ROOM, OPENCODE_RESERVE = 32_000, 20_000  # opencode summarises this far short of a context or input limit
GEMINI_WINDOW = 1_048_576  # Gemini CLI summarises at a share of this
OPERIT_UNIT, OPERIT_SHARE = 1024, 0.7  # Operit summarises at this share of Context Length, which counts in such units


def _claude_lifetime(key: str) -> Setting:
    def variable(minutes: int, _: InUse) -> dict[str, Any]:
        return {"ENABLE_PROMPT_CACHING_1H" if minutes >= 60 else "FORCE_PROMPT_CACHING_5M": 1}

    return Setting(
        lambda minutes, _: {key: "1h" if minutes >= 60 else "5m"},
        since="2.1.242",
        older=Setting(variable, "environment", since="2.1.108"),
        overridden_by=("env.FORCE_PROMPT_CACHING_5M",),
    )


def _claude_idle_summary(tokens: int, in_use: InUse) -> dict[str, Any]:
    keys = {"idleCompaction": True, "env": {"CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS": str(tokens)}}
    return keys if tokens >= CLAUDE_IDLE_LEAST and in_use.long_cache else {}


def _claude_percentage(tokens: int, in_use: InUse) -> dict[str, Any]:
    window = 200_000 if in_use.largest_logged <= 200_000 else 1_000_000  # the larger one is a choice, not the model's
    return {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": round(100 * tokens / (window - CLAUDE_REPLY_ROOM))}


def _opencode_window(tokens: int, in_use: InUse) -> dict[str, Any]:
    """A model that has an input limit goes by that, and any other by its context.

    The reserve is opencode 1's default. Unless it is given, opencode 2 keeps 15% free.
    """
    limit = {"context": tokens + OPENCODE_REPLY_ROOM, "input": tokens + OPENCODE_RESERVE, "output": OPENCODE_REPLY_ROOM}
    provider = {in_use.provider: {"models": {in_use.model: {"limit": limit}}}}
    return {"provider": provider, "compaction": {"reserved": OPENCODE_RESERVE}}


def _pi_reserve(tokens: int, in_use: InUse) -> dict[str, Any]:
    """Too large a reserve would summarise at every request. So it is for one model, and only for Claude: pi takes
    others to hold less than they do, such as 272,000 tokens for GPT-5.5."""
    overrides = {f"{in_use.provider}/{in_use.model}": {"reserveTokens": in_use.window - tokens}}
    return {"compaction": {"modelOverrides": overrides}} if in_use.model.startswith("claude") else {}


def _kimi_reserve(tokens: int, in_use: InUse) -> dict[str, Any]:
    """Any other model's window is whatever the user wrote into the settings."""
    keys = {"loop_control": {"reserved_context_size": in_use.window - tokens}}
    return keys if in_use.model.startswith("kimi-k") and in_use.window > InUse().window else {}


def _operit_context(tokens: float, in_use: InUse) -> dict[str, Any]:
    return {"context": math.ceil(in_use.as_counted(tokens) / OPERIT_SHARE / OPERIT_UNIT)}


def _operit_window(tokens: int, in_use: InUse) -> dict[str, Any]:
    """The size that the app and the gauge show, for a step that the user takes by hand."""
    return {"counted": int(round(in_use.as_counted(tokens), -3))}


BY_HAND = Setting()
OPERIT = Reader("operit", "operit:read", _is_operit_backup, one_file=True)
USAGE_ROWS = Reader("table", "table:read_usage_rows", _is_usage_rows, one_file=True)
TABLE = Reader("table", "table:read_table", _is_table, one_file=True, loose=True)
# The first that recognises a file gets it. Usage rows can hold any other key, so they come before the agents' logs.
RECORDS = (
    Agent(
        "quorx",
        "QuorX",
        (Reader("quorx", "quorx:read", _is_quorx_home, takes_folder=True),),
        home=Home({"QuorX": ("$OH_HOME", QUORX_HOME)}),
        builds_prompt=True,
    ),
    Agent(
        "opensquilla",
        "OpenSquilla",
        (
            Reader("opensquilla", "opensquilla:read", _is_opensquilla, one_file=True),
            Reader("opensquilla", "opensquilla:read_exports", _is_opensquilla_export, loose=True),
        ),
        home=Home(
            {"OpenSquilla": ("$OPENSQUILLA_STATE_DIR", "~/.opensquilla")},
            (".opensquilla", "state/sessions.db"),
            ("state",),
        ),
        zero_is_ambiguous=True,
        builds_prompt=True,
    ),
    Agent(
        "operit",
        "Operit",
        (OPERIT, Reader("operit", "operit.exports:read", _is_operit_export, one_file=True, loose=True)),
        zero_is_ambiguous=True,
        remedies={
            "summary_at": Setting(_operit_context, "sentence"),
            "summary_every": Setting(lambda _, in_use: _operit_context(in_use.largest_prompt, in_use), "sentence"),
            **dict.fromkeys(
                ["handoff_at", "summary_before_pause", "handoff_before_pause"], Setting(_operit_window, "sentence")
            ),
            "lifetime_minutes": Setting(lambda minutes, _: {"on": minutes >= 60}, "sentence"),
        },
        lifetime_for_claude_only=True,
    ),
    Agent(
        "table",
        "",
        (USAGE_ROWS, TABLE),
        remedies=dict.fromkeys(["summary_at", "summary_before_pause", "lifetime_minutes"], BY_HAND),
    ),
    Agent(
        "dsh",
        "DeepSeek Harness",
        (Reader("dsh", "dsh:read", _is_dsh),),
        home=Home({"DeepSeek Harness": ("$DSH_HOME", "~/.dsh")}, (".dsh",), ("sessions",)),
    ),
    Agent(
        "opencode",
        "opencode",
        (
            Reader("opencode", "opencode:read", _is_opencode),
            Reader("opencode", "opencode:read", _is_opencode_storage, takes_folder=True),
        ),
        home=Home(
            {
                "opencode": ("$XDG_DATA_HOME/opencode", "~/.local/share/opencode"),
                "opencode (OPENCODE_DB)": ("$OPENCODE_DB",),
            },
            ("opencode", "auth.json"),
            ("opencode*.db", "storage"),
        ),
        zero_is_ambiguous=True,
        builds_prompt=True,
        settings_file="~/.config/opencode/opencode.json",
        remedies={"summary_at": Setting(_opencode_window), "summary_before_pause": BY_HAND},
        summary_command="/compact",
        new_chat_command="/new",
        summary_tokens=10_000,  # it keeps the last steps
        summary_output=2_000,
    ),
    Agent(
        "pi",
        "pi",
        (Reader("pi", "pi:read", _is_pi),),
        home=Home(
            {
                "pi": ("$PI_CODING_AGENT_SESSION_DIR", "$PI_CODING_AGENT_DIR", "~/.pi/agent"),
                "oh-my-pi": ("~/.omp/profiles/$OMP_PROFILE/agent", "~/$PI_CONFIG_DIR/agent", "~/.omp/agent"),
                "oh-my-pi (XDG)": ("$XDG_DATA_HOME/omp",),
            },
            ("auth.json", "settings.json", "models.json", "config.yml", "agent.db"),
            ("sessions",),
            r"sessions/--[^/]*--/",
        ),
        zero_is_ambiguous=True,
        builds_prompt=True,
        settings_file="~/.pi/agent/settings.json",
        remedies={
            "summary_at": Setting(_pi_reserve),
            "summary_before_pause": BY_HAND,
            "lifetime_minutes": Setting(
                lambda minutes, _: {"PI_CACHE_RETENTION": "long" if minutes >= 60 else "short"}, "environment"
            ),
        },
        lifetime_for_claude_only=True,
        summary_command="/compact",
        new_chat_command="/new",
        summary_tokens=20_000,  # it keeps that much of the latest messages
        summary_output=2_000,  # assumed, as are the sizes for opencode and Gemini CLI
        relatives={
            OH_MY_PI: {
                "name": "oh-my-pi",
                "settings_file": "~/.omp/agent/config.yml",
                "remedies": {
                    "summary_at": Setting(lambda tokens, _: {"compaction": {"thresholdTokens": tokens}}),
                    "lifetime_minutes": Setting(
                        lambda minutes, _: {"providers": {"cacheRetention": "long" if minutes >= 60 else "short"}}
                    ),
                },
            }
        },
    ),
    Agent(
        "gemini",
        "Gemini CLI",
        (Reader("gemini", "gemini:read", _is_gemini),),
        home=Home(
            {"Gemini CLI": ("$GEMINI_CLI_HOME/.gemini", "~/.gemini"), "Gemini CLI (sandbox)": ("~/.cache/.gemini",)},
            (".gemini", "projects.json", "oauth_creds.json", "installation_id"),
            ("tmp",),
            r"tmp/[^/]+/chats/",
        ),
        zero_is_ambiguous=True,
        builds_prompt=True,
        settings_file="~/.gemini/settings.json",
        remedies={
            "summary_at": Setting(
                lambda tokens, _: {"model": {"compressionThreshold": round(tokens / GEMINI_WINDOW, 3)}}
            ),
            "summary_before_pause": BY_HAND,
        },
        summary_command="/compress",
        new_chat_command="/clear",
        keeps_logs=(30, "general.sessionRetention.maxAge"),
        summary_tokens=20_000,  # it keeps the last 30% of the history
        summary_output=4_000,  # it writes each summary twice
    ),
    Agent(
        "kimi",
        "Kimi",
        (Reader("kimi", "kimi:read", _is_kimi),),
        home=Home(
            {"Kimi Code": ("$KIMI_CODE_HOME", "~/.kimi-code"), "Kimi CLI": ("$KIMI_SHARE_DIR", "~/.kimi")},
            (".kimi-code", ".kimi", "kimi.json", "session_index.jsonl"),
            ("sessions",),
            r"sessions/.+/wire\.jsonl",
        ),
        zero_is_ambiguous=True,
        builds_prompt=True,
        settings_file="~/.kimi-code/config.toml",
        remedies={"summary_at": Setting(_kimi_reserve), "summary_before_pause": BY_HAND},
        summary_command="/compact",
        new_chat_command="/new",
        summary_reads_cache=True,
        relatives={KIMI_CLI: {"name": "Kimi CLI", "settings_file": "~/.kimi/config.toml"}},
    ),
    Agent(
        "codex",
        "Codex",
        (Reader("codex", "codex:read", _is_codex, own_paths=CODEX_LOGS),),
        home=Home(
            {"Codex": ("$CODEX_HOME", "~/.codex")},
            (".codex", "auth.json", "config.toml", "history.jsonl", "session_index.jsonl"),
            ("sessions", "archived_sessions"),
            r"(archived_)?sessions/(\d+/)*rollout-",
        ),
        zero_is_ambiguous=True,
        builds_prompt=True,
        settings_file="~/.codex/config.toml",
        remedies={
            "summary_at": Setting(lambda tokens, _: {"model_auto_compact_token_limit": tokens}),
            "summary_before_pause": BY_HAND,
        },
        summary_command="/compact",
        new_chat_command="/new",
        summary_tokens=10_000,
        summary_output=3_000,  # assumed: the public logs do not show it
        summary_reads_cache=True,
    ),
    Agent(
        "claude_code",
        "Claude Code",
        (Reader("claude_code", "claude_code:read", _is_claude_code, own_paths=CLAUDE_LOGS),),
        home=Home(
            {"Claude Code": ("$CLAUDE_CONFIG_DIR", "~/.claude")},
            (".claude", ".credentials.json", "settings.json", "history.jsonl"),
            ("projects",),
            r"projects/((\w-)?-[^/]*/|[^/]+/[0-9a-f-]{36})",  # named for a folder's path, or holding a session's id
        ),
        builds_prompt=True,
        settings_file="~/.claude/settings.json",
        remedies={
            "summary_at": Setting(
                lambda tokens, _: {"autoCompactWindow": tokens + CLAUDE_RESERVE},
                since="2.1.89",
                least=100_000 - CLAUDE_RESERVE,
                older=Setting(_claude_percentage, "environment"),
                overridden_by=("env.CLAUDE_CODE_AUTO_COMPACT_WINDOW", "modelSettings.*.autoCompactWindow"),
            ),
            "summary_before_pause": Setting(_claude_idle_summary, since="2.1.290", older=BY_HAND),
            "main_lifetime_minutes": _claude_lifetime("promptCacheTtl"),
            "subagent_lifetime_minutes": _claude_lifetime("subagentPromptCacheTtl"),
        },
        lifetime_for_claude_only=True,
        summary_command="/compact",
        new_chat_command="/clear",
        keeps_logs=(30, "cleanupPeriodDays"),
        bugs=(  # from its changelog
            Bug("resume", "2.1.69", "2.1.90", "changed_at_resume"),
            Bug("base_url", "0", "2.1.181", "unreliable"),
            Bug("gateway", "0", "2.1.237", "unreliable"),
            Bug("tool_schemas", "0", "2.1.89", "changed_unasked"),
            Bug("language_server", "0", "2.1.235", "changed_unasked"),
            Bug("telemetry", "0", "2.1.108", "expired_early"),
            Bug("downgraded_hour", "2.1.108", "2.1.129", "expired_early"),
        ),
        summary_tokens=12_000,
        summary_output=3_000,
        summary_reads_cache=True,
    ),
)
AGENTS = {agent.source: agent for agent in RECORDS}
READERS = sorted((reader for agent in RECORDS for reader in agent.readers), key=lambda reader: reader.loose)


def agent_of(source: str) -> Agent:
    """An agent that only a usage table names gets a usage table's record."""
    return AGENTS.get(source) or replace(AGENTS["table"], source=source, name=literal(source, LONGEST_NAME))


def as_run(agent: Agent, version: str) -> Agent:
    """The record of the program that logged this version."""
    return replace(agent, **agent.relatives.get(version, {}))


def agent_name(source: str, lang: str) -> str:
    return agent_of(source).name or say("usage_table", lang)


def usual_folders() -> dict[str, Path]:
    """Where each agent keeps its history on this computer, whether or not it is installed."""
    variables, folders = {name: value for name, value in os.environ.items() if value}, dict[str, Path]()
    for name, choices in sorted(place for agent in RECORDS for place in agent.home.places.items()):
        for place in reversed(choices):
            with suppress(KeyError):
                folders[name] = Path(os.path.expanduser(Template(place).substitute(variables)))
    return folders


def version_number(version: str) -> tuple[int, ...]:
    """Versions in the order of their release. A blank one is the empty tuple."""
    return tuple(map(int, re.findall(r"\d+", version)[:3]))
