"""Hold a message once before it goes to a cold cache, and tell when a chat is long.

This runs at every message, so whatever is slow to import is imported only where it is needed.
"""

from __future__ import annotations

import json
import os
import sys
import time

from acb_gauge.store import chat_name, clear_old, keep, read_state, write_state
from acb_gauge.tail import Cache, codex_header, is_subagent, read_cache, seconds
from acb_gauge.unchecked import unchecked_thresholds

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
# From each end of a log, so that a draft is ready within the hook's time limit.
DRAFTED_BYTES = 32 << 20
# What the agent sends itself, even without `source`.
NOT_TYPED = ("<task-notification", "<subagent_notification")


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


def _draft(event: Row, budget: int, lang: str) -> str:
    from acb_gauge.handoff import unedited_draft
    from acb_gauge.transcript import read_both_ends, read_transcript
    from acb_gauge.words import say

    log = event["transcript_path"]
    if os.path.getsize(log) <= 2 * DRAFTED_BYTES:
        return unedited_draft(read_transcript(log), event["prompt"], budget, lang)
    document = unedited_draft(read_both_ends(log, DRAFTED_BYTES), event["prompt"], budget, lang)
    note = say("(The log is very long, and its middle was not read.)", lang)
    return f"{document}\n{note}\n"


def _cost(event: Row, cache: Cache, now: float, lang: str) -> list[str]:
    """One sentence, or none where no price is known."""
    from acb_gauge.resending import resending_cost
    from acb_gauge.words import money, say

    if not (costs := resending_cost(event, cache, now)):
        return []
    cold, warm = (money(cost, "USD") for cost in costs)
    sentence = say(
        "At list prices that is up to {cold}, against {warm} with a warm cache."
        if cache.agent == "codex"
        else "At list prices that is about {cold}, against {warm} with a warm cache.",
        lang,
        cold=cold,
        warm=warm,
    )
    return [sentence]


def _hold(event: Row, cache: Cache, chat: str, now: float, budget: int, lang: str) -> str:
    """Save the message and a hand-off draft, and give the reason that the user sees."""
    from acb_gauge.words import duration, say

    message = keep(chat, "message.txt", event["prompt"])
    draft = keep(chat, "handoff.md", _draft(event, budget, lang))
    is_codex = cache.agent == "codex"
    why = say(
        "Message held: after a pause of {pause} the cache is probably cold, "
        "so up to {tokens:,} tokens would be sent again, uncached."
        if is_codex
        else "Message held: the cache went cold in this pause of {pause}, "
        "so {tokens:,} tokens would be sent again, uncached.",
        lang,
        pause=duration(now - cache.used_at, lang),
        tokens=cache.tokens,
    )
    first_message = say(
        "Read {draft} and then answer my message in {message}", lang, draft=draft, message=message
    )
    lines = [
        why,
        *_cost(event, cache, now, lang),
        say("- To go on here, send it again. It will not be held twice.", lang),
        say(
            "- To start a new chat from a hand-off draft, made at no cost, "
            "type {command} and send:",
            lang,
            command="/new" if is_codex else "/clear",
        ),
        f"  {first_message}",
        say("What you typed is in that .txt file, for a week.", lang),
    ]
    if event.get("attachments"):
        lines.append(say("Attachments are not kept: add them again.", lang))
    return "\n".join(lines)


def _long_chat_notice(cache: Cache, limit: float, lang: str) -> str:
    from acb_gauge.words import say

    # Codex knows a plugin's Skill only by its full name.
    full_name = "$conversation-handoff:conversation_handoff"
    return say(
        "This chat has reached {tokens:,} tokens, past your hand-off size of {limit:,}, "
        "and every request reads them all again. "
        "At the next break in the work, use {skill} to go on in a new chat.",
        lang,
        tokens=cache.tokens,
        limit=limit,
        skill=full_name if cache.agent == "codex" else "/conversation_handoff",
    )


def respond(event: Row, now: float, lang: str) -> Row:
    """What to tell the agent. Only keys that both agents know, and none that reaches the model."""
    if event.get("hook_event_name", "UserPromptSubmit") != "UserPromptSubmit":
        return {}
    cache = read_cache(event["transcript_path"])
    limits = unchecked_thresholds()
    chat = chat_name(event.get("session_id"), event["transcript_path"])
    before = read_state(chat)
    clear_old()
    if not has_person(event, cache):
        return {}
    state = {
        "held_after": before.get("held_after"),
        "long": cache.tokens >= max(limits.handoff_window, 1),
    }
    left = cache.seconds_left(now)
    is_cold = left is not None and left < 0
    holds = is_cold and cache.tokens >= limits.guard_tokens and state["held_after"] != cache.used_at
    if holds:
        state["held_after"] = cache.used_at  # until the next request, every message passes
    # Noted first, and a failure ends the run: a hold that is not noted would come back for ever.
    if any(state.values()) or before:
        write_state(chat, state)
    if holds:
        reason = _hold(event, cache, chat, now, int(limits.handoff_tokens), lang)
        return {"decision": "block", "reason": reason}
    if state["long"] and not before.get("long"):
        return {"systemMessage": _long_chat_notice(cache, limits.handoff_window, lang)}
    return {}


def _option(arguments: list[str], name: str) -> str:
    """Take `name VALUE` out of the arguments."""
    if name not in arguments:
        return ""
    at = arguments.index(name)
    del arguments[at]
    return arguments.pop(at)


def _locales_language() -> str:
    name = os.environ.get("LC_ALL") or os.environ.get("LANG") or ""
    if not name and os.name == "nt":  # Windows sets neither
        import locale

        name = locale.setlocale(locale.LC_CTYPE)
    return "zh" if name.startswith(("zh", "Chinese")) else "en"


def main(typed: list[str]) -> None:
    """argparse is slow to import, and exits with 2, which both agents take for "block"."""
    arguments = [part for word in typed for part in word.split("=", 1)]
    if {"-h", "--help"} & set(arguments):
        print(USAGE, flush=True)
        return
    lang = _option(arguments, "--lang") or _locales_language()
    given_time = _option(arguments, "--now")
    now = seconds(given_time) if given_time else time.time()
    event = json.loads(sys.stdin.buffer.read())
    text = ""
    if arguments == ["--status"]:
        from acb_gauge.status import status_line

        text = status_line(event, now, lang)
    elif not arguments and (answer := respond(event, now, lang)):
        text = json.dumps(answer)
    if text:
        os.write(sys.stdout.fileno(), f"{text}\n".encode())
