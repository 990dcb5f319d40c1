"""The record of Codex."""

from acb.agents.head import Head
from acb.agents.record import (
    BY_HAND,
    HANDOFF_WITH_PLUGIN,
    Agent,
    Cut,
    Home,
    Reader,
    Setting,
    Switch,
    cap_keys,
    switch_keys,
)
from acb.words import phrase

CODEX_LOGS = r"/sessions/\d{4}/\d\d/\d\d/rollout-[^/]+\.jsonl$"
# It cuts the middle out of a longer result.
CODEX_CUTS = (
    Cut(
        "exec_command|write_stdin",
        lambda cap: {"tool_output_token_limit": cap},
        leaves=lambda cap: cap + 130,
        usual=10_000,
    ),
    # A script's output, and an MCP tool's, may be a fifth longer.
    Cut(
        r"exec|wait|mcp__.+|mcp-\d+:.+",
        lambda cap: {"tool_output_token_limit": cap},
        leaves=lambda cap: 1.2 * cap + 100,
        usual=10_000,
        margin=1.2,
    ),
)
CODEX_SWITCHES = (
    Switch(
        "skill", lambda name: {"skills": {"config": [{"name": name, "enabled": False}]}}, r"[^:]+"
    ),
)


def _is_codex(file: Head) -> bool:
    return file.has_keys("timestamp", "type", "payload") or file.named(r"rollout-.*\.jsonl(\.zst)?")


AGENT = Agent(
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
    own_provider="openai",
    settings_file="~/.codex/config.toml",
    remedies={
        "summary_at": Setting(lambda tokens, _: {"model_auto_compact_token_limit": tokens}),
        "handoff_at": HANDOFF_WITH_PLUGIN,
        "summary_before_pause": BY_HAND,
        "cap_results": Setting(cap_keys(CODEX_CUTS)),
        "drop_unused": Setting(switch_keys(CODEX_SWITCHES), is_private=True),
    },
    cuts=CODEX_CUTS,
    switches=CODEX_SWITCHES,
    needs=("exec", "wait", "exec_command", "write_stdin", "shell", "apply_patch"),
    summary_command="/compact",
    new_chat_command="/new",
    summary_tokens=10_000,
    summary_output=3_000,  # assumed: the public logs do not show it
    summary_reads_cache=True,
    advice={
        "caching_off": phrase("This provider never read from its cache. Try without the gateway.")
    },
    start_holds=phrase(
        "That start is Codex's instructions, the MCP servers in config.toml, Skills and AGENTS.md."
    ),
    prefix_lies_in=phrase(
        "Look at the MCP servers in config.toml, and at AGENTS.md, which follows Codex's own "
        "instructions."
    ),
)
