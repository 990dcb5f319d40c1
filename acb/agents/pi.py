"""The record of pi."""

from typing import Any

from acb.agents.head import Head
from acb.agents.record import BY_HAND, Agent, Home, InUse, Reader, Setting

OH_MY_PI = "oh-my-pi"  # the `version` of its requests. It is read as pi


def _is_pi(file: Head) -> bool:
    """Also by its entries alone, for a log whose first line is torn."""
    has_header = any(row.get("type") == "session" and "cwd" in row for row in file.records[:2])
    is_entries = file.has_keys("type", "id", "parentId", "timestamp") and not file.has_keys(
        "parentUuid|payload"
    )
    return has_header or (is_entries and file.suffix == ".jsonl")


def _pi_reserve(tokens: int, in_use: InUse) -> dict[str, Any]:
    """Too large a reserve would summarise at every request. So it is for one model, and only for
    Claude: pi takes others to hold less than they do, such as 272,000 tokens for GPT-5.5."""
    overrides = {f"{in_use.provider}/{in_use.model}": {"reserveTokens": in_use.window - tokens}}
    return (
        {"compaction": {"modelOverrides": overrides}} if in_use.model.startswith("claude") else {}
    )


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
    settings_file="~/.pi/agent/settings.json",
    remedies={
        "summary_at": Setting(_pi_reserve),
        "summary_before_pause": BY_HAND,
        "lifetime_minutes": Setting(
            lambda minutes, _: {"PI_CACHE_RETENTION": "long" if minutes >= 60 else "short"},
            "environment",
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
                "summary_at": Setting(
                    lambda tokens, _: {"compaction": {"thresholdTokens": tokens}}
                ),
                "lifetime_minutes": Setting(
                    lambda minutes, _: {
                        "providers": {"cacheRetention": "long" if minutes >= 60 else "short"}
                    }
                ),
            },
        }
    },
)
