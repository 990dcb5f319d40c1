"""The record of pi."""

from typing import Any

from acb.agents.head import Head
from acb.agents.record import BY_HAND, IS_A_RESERVE, Agent, Home, InUse, Reader, Setting
from acb.words import phrase

OH_MY_PI = "oh-my-pi"  # the `version` of its requests. It is read as pi
# pi's, and then those that oh-my-pi has or had.
PI_TOOLS = """
    read bash powershell edit write grep find ls
    ask ast_edit ast_grep browser checkpoint computer context_notes debug eval forget github glob
    goal hub ida inspect_image irc job launch learn link lsp manage_skill memory_edit new_context
    recall reflect related retain rewind search search_tool_bm25 security_scan ssh task think todo
    wait web_search yield"""


def _is_pi(file: Head) -> bool:
    """Also by its entries alone, for a log whose first line is torn."""
    has_header = any(row.get("type") == "session" and "cwd" in row for row in file.records[:2])
    has_entries = file.has_keys("type", "id", "parentId", "timestamp")
    is_another_agents = file.has_keys("parentUuid|payload")
    return has_header or (has_entries and not is_another_agents and file.suffix == ".jsonl")


def _pi_reserve(tokens: int, in_use: InUse) -> dict[str, Any]:
    """Too large a reserve would summarise at every request, so we set it for one model alone.

    That must be Claude: pi takes other models to hold less than they do, such as 272,000 tokens for
    GPT-5.5.
    """
    if not in_use.model.startswith("claude"):
        return {}
    overrides = {f"{in_use.provider}/{in_use.model}": {"reserveTokens": in_use.window - tokens}}
    return {"compaction": {"modelOverrides": overrides}}


def _retention(minutes: int) -> str:
    return "long" if minutes >= 60 else "short"


AGENT = Agent(
    "pi",
    "pi",
    (Reader("pi", "pi:read", _is_pi),),
    home=Home(
        {
            "pi": ("$PI_CODING_AGENT_SESSION_DIR", "$PI_CODING_AGENT_DIR", "~/.pi/agent"),
            "oh-my-pi": (
                "~/.omp/profiles/$OMP_PROFILE/agent",
                "~/$PI_CONFIG_DIR/agent",
                "~/.omp/agent",
            ),
            "oh-my-pi (XDG)": ("$XDG_DATA_HOME/omp",),
        },
        ("auth.json", "settings.json", "models.json", "config.yml", "agent.db"),
        ("sessions",),
        r"sessions/--[^/]*--/",
    ),
    zero_is_ambiguous=True,
    builds_prompt=True,
    own_tools=PI_TOOLS,
    settings_file="~/.pi/agent/settings.json",
    remedies={
        "summary_at": Setting(
            _pi_reserve,
            explained=IS_A_RESERVE,
            sentence=phrase(
                "In ~/.pi/agent/settings.json, set compaction.reserveTokens to the window that pi "
                "shows for your model, less {value:,}"
            ),
        ),
        "summary_before_pause": BY_HAND,
        "lifetime_minutes": Setting(
            lambda minutes, _: {"PI_CACHE_RETENTION": _retention(minutes)},
            "environment",
        ),
    },
    summaries_off={"compaction.enabled": lambda value: value is False},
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
                "summary_at": Setting(
                    lambda tokens, _: {"compaction": {"thresholdTokens": tokens}}
                ),
                "lifetime_minutes": Setting(
                    lambda minutes, _: {"providers": {"cacheRetention": _retention(minutes)}}
                ),
            },
        }
    },
)
