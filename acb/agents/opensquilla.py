"""The record of OpenSquilla."""

from acb.agents.head import Head
from acb.agents.record import Agent, Home, Reader


def _is_opensquilla(file: Head) -> bool:
    return file.named(r"sessions\.db") or (
        not file.named(r"app_database|opencode.*\.db") and "transcript_entries" in file.tables
    )


def _is_opensquilla_export(file: Head) -> bool:
    return file.has_keys("resolved", "history|preview") or file.has_keys(
        "history", "transcript_id|turn_context"
    )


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
)
