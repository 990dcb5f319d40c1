"""Hold a message once when it would send a large prompt again to a cold cache, and tell when a chat
is long.

This runs at every message, so whatever is slow to import is imported only where it is needed.
"""

from __future__ import annotations

import json
import os
import sys
import time

from acb_gauge.block import unchecked_thresholds
from acb_gauge.tail import Cache, codex_header, is_subagent, read_cache, seconds

TYPE_CHECKING = False
if TYPE_CHECKING:
    from acb_gauge.tail import Row

USAGE = """usage: cache_guard.py [--status] [--now TIME] [--lang en|zh]

Reads the JSON of Claude Code's or Codex's UserPromptSubmit hook on standard input.

  --status    print one line for Claude Code's status line, from its JSON
  --now TIME  take this as the time, in ISO 8601, such as 2026-12-01T09:30:00Z
  --lang      the language (default: Chinese if the locale is, else English)"""
# How the names begin of Claude Code's entrypoints, and Codex's sources and turn triggers, that have
# no person at them.
UNATTENDED = (
    "sdk",
    "mcp",
    "claude-code-github",
    "exec",
    "automation",
    "heartbeat",
    "goal",
    "bench",
    "remote_trigger",
)
DRAFTED_BYTES = (
    32 << 20
)  # from each end of a log, so that a draft is ready within the hook's time limit
NOT_TYPED = (
    "<task-notification",
    "<subagent_notification",
)  # what the agent sends itself, even without `source`


def has_person(event: Row, cache: Cache) -> bool:
    """A field that is absent counts for a person."""
    if (
        event.get("source") not in (None, "user")
        or event.get("agent_id")
        or event["prompt"].startswith(NOT_TYPED)
    ):
        return False
    started_by = cache.started_by
    if cache.agent == "codex":
        header = codex_header(event["transcript_path"])
        if is_subagent(header):
            return False
        started_by = started_by or str(header.get("source"))
        if str(header.get("thread_source")).startswith(UNATTENDED):
            return False
    elif os.environ.get("CLAUDE_CODE_SESSION_ID", "") == event.get("session_id"):
        # A script can resume a person's chat, and the log does not show that yet.
        if os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "0":
            return False
        started_by = os.environ.get("CLAUDE_CODE_ENTRYPOINT") or started_by
    return not started_by.startswith(UNATTENDED)


def _hold(event: Row, cache: Cache, chat: str, now: float, budget: int, lang: str) -> str:
    """Save the message and a hand-off draft, and give the reason that the user sees."""
    from acb_gauge.handoff import unedited_draft
    from acb_gauge.store import keep
    from acb_gauge.transcript import read_both_ends, read_transcript
    from acb_gauge.words import duration, say

    message = keep(chat, "message.txt", event["prompt"])
    log = event["transcript_path"]
    whole = os.path.getsize(log) <= 2 * DRAFTED_BYTES
    transcript = read_transcript(log) if whole else read_both_ends(log, DRAFTED_BYTES)
    document = unedited_draft(transcript, event["prompt"], budget, lang) + (
        "" if whole else say("ends_only", lang)
    )
    lines = [
        say(f"cold_{cache.agent}", lang, duration(now - cache.used_at, lang), cache.tokens),
        say("go_on", lang),
        say("start_afresh", lang, "/new" if cache.agent == "codex" else "/clear"),
        "  " + say("first_message", lang, keep(chat, "handoff.md", document), message),
        say("message_kept", lang),
    ]
    return "\n".join(lines + [say("attach_again", lang)] * bool(event.get("attachments")))


def respond(event: Row, now: float, lang: str) -> Row:
    """What to tell the agent. Only keys that both agents know, and none that reaches the model."""
    from acb_gauge.store import chat_name, clear_old, read_state, write_state

    if event.get("hook_event_name", "UserPromptSubmit") != "UserPromptSubmit":
        return {}
    cache, limits = read_cache(event["transcript_path"]), unchecked_thresholds()
    chat = chat_name(event.get("session_id"), event["transcript_path"])
    before = read_state(chat)
    clear_old()
    if not has_person(event, cache):
        return {}
    state = {
        "held_after": before.get("held_after"),
        "long": cache.tokens >= max(limits["handoff_window"], 1),
    }
    left, answer = cache.seconds_left(now), {}
    is_cold = left is not None and left < 0
    if is_cold and cache.tokens >= limits["guard_tokens"] and state["held_after"] != cache.used_at:
        state["held_after"] = cache.used_at  # until the next request, every message passes
        answer = {
            "decision": "block",
            "reason": _hold(event, cache, chat, now, int(limits["handoff_tokens"]), lang),
        }
    elif state["long"] and not before.get("long"):
        from acb_gauge.words import say

        # Codex knows a plugin's Skill only by its full name.
        skill = (
            "$conversation-handoff:conversation_handoff"
            if cache.agent == "codex"
            else "/conversation_handoff"
        )
        answer = {
            "systemMessage": say("long_chat", lang, cache.tokens, limits["handoff_window"], skill)
        }
    if any(state.values()) or before:
        write_state(
            chat, state
        )  # before the answer: a hold that could not be noted would come back for ever
    return answer


def _option(arguments: list[str], name: str) -> str:
    """Take `name VALUE` out of the arguments."""
    if name not in arguments:
        return ""
    at = arguments.index(name)
    del arguments[at]
    return arguments.pop(at)


def main(typed: list[str]) -> None:
    """argparse is slow to import, and exits with 2, which both agents take for "block"."""
    arguments = [part for word in typed for part in word.split("=", 1)]
    if {"-h", "--help"} & set(arguments):
        print(USAGE, flush=True)
        return
    locale = os.environ.get("LC_ALL") or os.environ.get("LANG") or ""
    lang = _option(arguments, "--lang") or ("zh" if locale.startswith("zh") else "en")
    now = seconds(given) if (given := _option(arguments, "--now")) else time.time()
    event, text = json.loads(sys.stdin.buffer.read()), ""
    if arguments == ["--status"]:
        from acb_gauge.status import status_line

        text = status_line(event, now, lang)
    elif not arguments and (answer := respond(event, now, lang)):
        text = json.dumps(answer)
    if text:
        os.write(sys.stdout.fileno(), f"{text}\n".encode())
