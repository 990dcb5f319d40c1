"""The record of opencode."""

import re
from typing import Any

from acb.agents.head import Head
from acb.agents.record import BY_HAND, Agent, Home, InUse, Reader, Setting
from acb.words import phrase

OPENCODE_REPLY_ROOM = 32_000  # opencode summarises this far short of a context limit
OPENCODE_RESERVE = 20_000  # and this far short of an input limit


def is_opencode(file: Head) -> bool:
    if file.is_database or file.suffix == ".db":
        return (
            file.named(r"opencode.*\.db")
            or {"session", "part"} <= file.tables
            or "session_v2" in file.tables
        )
    if not file.has_keys("info", "messages|projectID"):
        return False
    return bool(re.search('"(projectID|sessionID|parts)"', file.text))


def _is_opencode_storage(folder: Head) -> bool:
    return (folder.path / "message").is_dir() and (folder.path / "session").is_dir()


def _opencode_window(tokens: int, in_use: InUse) -> dict[str, Any]:
    """A model that has an input limit goes by that, and any other by its context.

    The reserve is opencode 1's default. Unless it is given, opencode 2 keeps 15% free.
    """
    limit = {
        "context": tokens + OPENCODE_REPLY_ROOM,
        "input": tokens + OPENCODE_RESERVE,
        "output": OPENCODE_REPLY_ROOM,
    }
    provider = {in_use.provider: {"models": {in_use.model: {"limit": limit}}}}
    return {"provider": provider, "compaction": {"reserved": OPENCODE_RESERVE}}


AGENT = Agent(
    "opencode",
    "opencode",
    (
        Reader("opencode", "opencode:read", is_opencode),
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
    own_tools="""
        apply_patch bash batch codesearch edit execute glob grep invalid list lsp multiedit patch
        plan_enter plan_exit question read shell skill subagent task todoread todowrite webfetch
        websearch write""",
    settings_file="~/.config/opencode/opencode.json",
    remedies={
        "summary_at": Setting(
            _opencode_window,
            explained=phrase(
                "Those limits are {value:,} plus the room that opencode keeps free for a reply."
            ),
        ),
        "summary_before_pause": BY_HAND,
    },
    summary_command="/compact",
    new_chat_command="/new",
    summary_tokens=10_000,  # it keeps the last steps
    summary_output=2_000,
)
