"""The record of Kimi."""

from typing import Any

from acb.agents.head import Head
from acb.agents.record import (
    BY_HAND,
    IS_A_RESERVE,
    USUAL_WINDOW,
    Agent,
    Home,
    InUse,
    Reader,
    Setting,
)
from acb.words import phrase

KIMI_CLI = "kimi-cli"  # the `version` of its requests. It is read as Kimi


def _is_kimi(file: Head) -> bool:
    return file.has_keys("type", "protocol_version") or file.named(r"wire\.jsonl")


def _kimi_reserve(tokens: int, in_use: InUse) -> dict[str, Any]:
    """Any other model's window is whatever the user wrote into the settings."""
    keys = {"loop_control": {"reserved_context_size": in_use.window - tokens}}
    return keys if in_use.model.startswith("kimi-k") and in_use.window > USUAL_WINDOW else {}


AGENT = Agent(
    "kimi",
    "Kimi",
    (Reader("kimi", "kimi:read", _is_kimi),),
    home=Home(
        {
            "Kimi Code": ("$KIMI_CODE_HOME", "~/.kimi-code"),
            "Kimi CLI": ("$KIMI_SHARE_DIR", "~/.kimi"),
        },
        (".kimi-code", ".kimi", "kimi.json", "session_index.jsonl"),
        ("sessions",),
        r"sessions/.+/wire\.jsonl",
    ),
    zero_is_ambiguous=True,
    builds_prompt=True,
    own_provider="moonshot",
    settings_file="~/.kimi-code/config.toml",
    remedies={
        "summary_at": Setting(
            _kimi_reserve,
            explained=IS_A_RESERVE,
            sentence=phrase(
                "In Kimi's config.toml, under [loop_control], set reserved_context_size to your "
                "model's max_context_size less {value:,}"
            ),
        ),
        "summary_before_pause": BY_HAND,
    },
    summary_command="/compact",
    new_chat_command="/new",
    summary_reads_cache=True,
    relatives={KIMI_CLI: {"name": "Kimi CLI", "settings_file": "~/.kimi/config.toml"}},
)
