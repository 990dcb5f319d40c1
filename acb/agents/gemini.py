"""The record of Gemini CLI."""

from acb.agents.head import Head
from acb.agents.record import BY_HAND, Agent, Home, Reader, Setting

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
)
