"""The record of OpenSquilla."""

from acb.agents.head import Head
from acb.agents.record import Agent, Home, Reader
from acb.words import phrase


def _is_opensquilla(file: Head) -> bool:
    if file.named(r"sessions\.db"):
        return True
    is_another_agents = file.named(r"app_database|opencode.*\.db|operit.*\.sqlite")
    return not is_another_agents and "transcript_entries" in file.tables


def _is_opensquilla_export(file: Head) -> bool:
    if file.has_keys("resolved", "history|preview"):
        return True
    return file.has_keys("history", "transcript_id|turn_context")


AGENT = Agent(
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
    has_router=True,
    advice={
        "routed": phrase(
            "If OpenSquilla's router is on, it may be what switches. To keep one model, run "
            "opensquilla configure router --router disabled. Pinning the dearer model can cost "
            "more than these misses."
        )
    },
)
