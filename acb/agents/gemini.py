"""The record of Gemini CLI."""

from acb.agents.head import Head
from acb.agents.record import BY_HAND, Agent, Home, Reader, Setting
from acb.words import phrase

GEMINI_WINDOW = 1_048_576  # Gemini CLI summarises at a share of this


def _is_gemini(file: Head) -> bool:
    lies_in_chats = file.named(r"session-.*\.jsonl?") and "chats" in file.path.parts
    return lies_in_chats or file.has_keys("sessionId", "projectHash")


AGENT = Agent(
    "gemini",
    "Gemini CLI",
    (Reader("gemini", "gemini:read", _is_gemini),),
    home=Home(
        {
            "Gemini CLI": ("$GEMINI_CLI_HOME/.gemini", "~/.gemini"),
            "Gemini CLI (sandbox)": ("~/.cache/.gemini",),
        },
        (".gemini", "projects.json", "oauth_creds.json", "installation_id"),
        ("tmp",),
        r"tmp/[^/]+/chats/",
    ),
    zero_is_ambiguous=True,
    builds_prompt=True,
    own_provider="google",
    has_router=True,
    settings_file="~/.gemini/settings.json",
    remedies={
        "summary_at": Setting(
            lambda tokens, _: {"model": {"compressionThreshold": round(tokens / GEMINI_WINDOW, 3)}},
            explained=phrase(
                "That is {value:,} as a share of Gemini's window of a million tokens."
            ),
        ),
        "summary_before_pause": BY_HAND,
    },
    summaries_off={  # no prompt can pass the whole window
        "model.compressionThreshold": lambda share: isinstance(share, int | float) and share >= 1
    },
    summary_command="/compress",
    new_chat_command="/clear",
    keeps_logs=(30, "general.sessionRetention.maxAge"),
    summary_tokens=20_000,  # it keeps the last 30% of the history
    summary_output=4_000,  # it writes each summary twice
    advice={
        "routed": phrase(
            "Gemini CLI's default, Auto, may be what switches: it chooses a model for each turn. "
            "To pin one, type /model and choose Manual, or set model.name in "
            "~/.gemini/settings.json. Pinning the dearer model can cost more than these misses."
        )
    },
)
