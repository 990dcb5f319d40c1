"""The record of Claude Code."""

from typing import Any

from acb.agents.head import Head
from acb.agents.record import (
    BY_HAND,
    CHARS_PER_TOKEN,
    HANDOFF_WITH_PLUGIN,
    Agent,
    Bug,
    Cut,
    Home,
    InUse,
    Reader,
    Setting,
    Switch,
    cap_keys,
    switch_keys,
)
from acb.words import phrase

CLAUDE_LOGS = r"/projects/[^/]+/[0-9a-f-]{36}(/subagents/agent-[\w-]+)?\.jsonl$"
# Claude Code summarises this far short of autoCompactWindow, which starts at 100,000.
CLAUDE_RESERVE = 33_000
CLAUDE_REPLY_ROOM = 20_000  # its older setting is a percentage of the model's window less this
# It summarises no smaller window while idle, and only with the 1-hour cache.
CLAUDE_IDLE_LEAST = 100_000
CLAUDE_CUTS = (
    # A longer result goes to a file, and the prompt gets its first 2 KB and the file's path.
    # A failed command's is cut in the middle, to the cap.
    Cut(
        "Bash",
        lambda cap: {"bashOutputMaxChars": CHARS_PER_TOKEN * cap},
        leaves=lambda cap: 600,
        usual=7_500,
        margin=1.05,  # we count a token for 3.8 characters
        least=1000,
        leaves_of_failed=lambda cap: 1.06 * cap + 30,
    ),
    # The prompt gets the file's first lines. The cap does not count their numbers.
    # A range of lines is refused instead. We price the part that the model must then ask for.
    Cut(
        "Read",
        lambda cap: {"env": {"CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS": str(cap)}},
        leaves=lambda cap: 0.9 * cap + 150,
        usual=25_000,
        margin=1.07,
        asks_provider=True,
    ),
    # It goes to a file, and the prompt gets only a note of that.
    Cut(
        r"mcp__.+|mcp-\d+:.+",
        lambda cap: {"env": {"MAX_MCP_OUTPUT_TOKENS": str(cap)}},
        leaves=lambda cap: 400 if cap < 12_500 else 600,
        usual=12_500,  # past 50,000 characters it goes to a file anyway, as for Bash
        margin=1.05,
    ),
)
CLAUDE_SWITCHES = (
    Switch("tool", lambda name: {"permissions": {"deny": [name]}}),
    Switch("agent", lambda name: {"permissions": {"deny": [f"Agent({name})"]}}),
    # This does nothing to a plugin's Skill, whose name has a colon. Without workflow-authoring, the
    # Workflow tool's definition grows by 4,500 tokens.
    Switch(
        "skill",
        lambda name: {"skillOverrides": {name: "user-invocable-only"}},
        r"(?!workflow-authoring$)[^:]+",
    ),
    # To deny a server's tools leaves its instructions. The second key takes those out too.
    Switch("mcp", lambda name: {"permissions": {"deny": [f"mcp__{name}"]}}),
    Switch("mcp_with_instructions", lambda name: {"deniedMcpServers": [{"serverName": name}]}),
)
CLAUDE_NEEDS = (
    *("Read", "Glob", "Grep", "LS", "NotebookRead"),
    *("Edit", "MultiEdit", "Write", "NotebookEdit"),
    *("Bash", "PowerShell", "BashOutput", "KillBash", "KillShell", "TaskOutput", "TaskStop"),
    *("ExitPlanMode", "ExitWorktree", "StructuredOutput"),  # the way out of a mode
    *("Skill", "ToolSearch"),  # without either, the prompt grows
    "general-purpose",  # a call that names no subagent type gets this one
)
# From public reports, which compared the request bodies.
HOOK_BUG = Bug(
    "hook_context",
    "0",
    "2.1.259",
    "hook",
    phrase("a hook's context changed as the next turn opened"),
)


def _is_claude_code(file: Head) -> bool:
    if file.has_keys("parentUuid|leafUuid|isSidechain|isSnapshotUpdate"):
        return True
    is_lines = file.suffix != ".json" and file.has_keys("type", "sessionId|message")
    return is_lines or file.named(r"([0-9a-f-]{36}|agent-\w+)\.jsonl")


def _is_on(variable: Any) -> bool:
    return str(variable).strip().lower() in ("1", "true", "yes", "on")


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
    # The larger window is the user's choice, so only the log can show it.
    window = 200_000 if in_use.largest_logged <= 200_000 else 1_000_000
    return {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": round(100 * tokens / (window - CLAUDE_REPLY_ROOM))}


AGENT = Agent(
    "claude_code",
    "Claude Code",
    (Reader("claude_code", "claude_code:read", _is_claude_code, own_paths=CLAUDE_LOGS),),
    home=Home(
        {"Claude Code": ("$CLAUDE_CONFIG_DIR", "~/.claude")},
        (".claude", ".credentials.json", "settings.json", "history.jsonl"),
        ("projects",),
        # Named for a folder's path, or holding a session's id
        r"projects/((\w-)?-[^/]*/|[^/]+/[0-9a-f-]{36})",
    ),
    builds_prompt=True,
    own_provider="anthropic",
    settings_file="~/.claude/settings.json",
    remedies={
        "summary_at": Setting(
            lambda tokens, _: {"autoCompactWindow": tokens + CLAUDE_RESERVE},
            explained=phrase("Claude Code summarises 33,000 tokens short of that number."),
            since="2.1.89",
            least=100_000 - CLAUDE_RESERVE,
            older=Setting(
                _claude_percentage,
                "environment",
                explained=phrase("That is {value:,} as a percentage of the model's usable window."),
            ),
            overridden_by=(
                "env.CLAUDE_CODE_AUTO_COMPACT_WINDOW",
                "modelSettings.*.autoCompactWindow",
            ),
        ),
        "handoff_at": HANDOFF_WITH_PLUGIN,
        "summary_before_pause": Setting(_claude_idle_summary, since="2.1.290", older=BY_HAND),
        "main_lifetime_minutes": _claude_lifetime("promptCacheTtl"),
        "subagent_lifetime_minutes": _claude_lifetime("subagentPromptCacheTtl"),
        "cap_results": Setting(
            cap_keys(CLAUDE_CUTS),
            explained=phrase("For Bash it counts characters, 4 to a token."),
            since="2.1.358",
        ),
        "drop_unused": Setting(switch_keys(CLAUDE_SWITCHES), since="2.1.129", is_private=True),
    },
    cuts=CLAUDE_CUTS,
    summaries_off={
        "autoCompactEnabled": lambda value: value is False,
        "env.DISABLE_AUTO_COMPACT": _is_on,
        "env.DISABLE_COMPACT": _is_on,
    },
    switches=CLAUDE_SWITCHES,
    needs=CLAUDE_NEEDS,
    lifetime_for_claude_only=True,
    summary_command="/compact",
    new_chat_command="/clear",
    keeps_logs=(30, "cleanupPeriodDays"),
    bugs=(  # from its changelog
        Bug("resume", "2.1.69", "2.1.90", "changed_at_resume", phrase("resuming missed the cache")),
        Bug(
            "base_url", "0", "2.1.181", "behind_gateway", phrase("caching behind a custom base URL")
        ),
        Bug("gateway", "0", "2.1.237", "behind_gateway", phrase("caching behind a gateway")),
        Bug(
            "language_server",
            "0",
            "2.1.235",
            "language_server",
            phrase("a language server's reconnect changed the tools"),
        ),
        Bug(
            "tool_schemas",
            "0",
            "2.1.89",
            "tools_unasked",
            phrase("tool schemas changed in mid-session"),
        ),
        Bug(
            "downgraded_hour",
            "2.1.108",
            "2.1.129",
            "lost_its_hour",
            phrase("the 1-hour cache fell back to 5 minutes"),
        ),
        HOOK_BUG,
    ),
    summary_tokens=12_000,
    summary_output=3_000,
    summary_reads_cache=True,
    advice={
        "caching_off": phrase(
            "Nothing was written to the cache. Unset DISABLE_PROMPT_CACHING if you set it; else "
            "try without the gateway."
        )
    },
    start_holds=phrase(
        "That start is the system prompt, tools, MCP servers, Skills and CLAUDE.md; /context "
        "gives each one's size."
    ),
    prefix_lies_in=phrase(
        "Claude Code sends its tools first (MCP servers, and tools loaded by a search), then its "
        "system prompt, then CLAUDE.md. /context shows each one's size."
    ),
)
