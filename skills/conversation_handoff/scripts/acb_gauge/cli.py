"""The command line of context_gauge.py and `acb gauge`."""

import argparse
import json
import os
import sqlite3
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acb_gauge.backup import find_backup, open_database, snapshot_time
from acb_gauge.database import check_schema, read_history
from acb_gauge.errors import InputError, prepare_console, read_text
from acb_gauge.gauge import Reading, gauge, window_parts
from acb_gauge.scoring import FLAGGED
from acb_gauge.table import details, one_line, table
from acb_gauge.thresholds import Thresholds, read_thresholds
from acb_gauge.tokens import estimate_tokens
from acb_gauge.words import LANGUAGES, say

OPERIT = Path("/sdcard/Download/Operit")
SKILL = Path(__file__).resolve().parents[2] / "SKILL.md"


def parser() -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description="Which Operit conversations should be handed off to a new chat?")
    add = result.add_argument
    add("--zip", type=Path, help=f"a backup or a folder of them (default: $OPERIT_BACKUP_DIR, else {OPERIT})")
    add("--chat", metavar="KEYWORD", help="explain the chats whose title holds this, or whose id starts with it")
    add("--top", type=int, default=15, metavar="N", help="rows to show, largest window first (default: 15)")
    add("--json", action="store_true", help="print JSON")
    add("--lang", choices=LANGUAGES, default="en")
    add("--handoff", action="store_true", help="draft a hand-off document for --chat")
    add("--force", action="store_true", help="draft it even if the conversation is within budget")
    add("--budget", type=int, metavar="TOKENS", help="the document's size limit (default: handoff_tokens)")
    add(
        "--out", type=Path, metavar="DIR", help=f"where the draft goes (default: {OPERIT}/handoff, off the phone: here)"
    )
    add("--verify", type=Path, metavar="FILE", help="check a finished hand-off document")
    return result


def _matching(readings: list[Reading], keyword: str) -> list[Reading]:
    word = keyword.strip().casefold()
    found = [r for r in readings if word in (r["title"].casefold(), r["id"])]
    found = found or [r for r in readings if word in r["title"].casefold()]
    if found := found or [r for r in readings if r["id"].startswith(word)]:
        return found
    raise InputError(f"No title holds {keyword!r}. A chat newer than the backup is not in it: make a new backup.")


def _hand_off(database: sqlite3.Connection, chats: list[Reading], options: argparse.Namespace) -> tuple[Any, str]:
    from acb_gauge.handoff import draft, save  # the table does not pay for its patterns

    if len(chats) > 1:
        choices = "; ".join(f"{chat['id'][:8]} {one_line(chat['title'])}" for chat in chats[:5])
        raise InputError(f"{len(chats)} chats match. Pass one id to --chat: {choices}")
    title, history = chats[0]["title"], read_history(database, chats[0]["id"])
    before = sum(window_parts(history).values())
    if before <= options.budget and not options.force:
        result = {"state": "skipped", "path": None, "tokens_before": before, "tokens_after": before}
        return result, say("skipped", options.lang, before, options.budget)
    document = draft(title, history, options.budget, options.lang)
    folder = options.out or (OPERIT / "handoff" if OPERIT.is_dir() else Path())
    try:
        path, after = save(document, title, folder), estimate_tokens(document)
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}. Pass another --out.") from None
    result = {"state": "completed", "path": str(path), "tokens_before": before, "tokens_after": after}
    return result, say("completed", options.lang, path, before, after)


def _measure(options: argparse.Namespace, limits: Thresholds) -> tuple[Any, str]:
    backup = find_backup((options.zip or Path(os.environ.get("OPERIT_BACKUP_DIR") or OPERIT)).expanduser())
    with open_database(backup) as database:
        check_schema(database)
        readings = gauge(database, limits)
        shown = _matching(readings, options.chat) if options.chat else readings
        if options.handoff:
            return _hand_off(database, shown, options)
        shown = shown[: options.top]
        explained = shown if options.chat else []
        for reading in explained:
            reading["window_parts"] = window_parts(read_history(database, reading["id"]))
    made, flagged = snapshot_time(backup), sum(reading["verdict"] in FLAGGED for reading in readings)
    lines = [
        say("snapshot", options.lang, f"{made:%Y-%m-%d %H:%M}".removesuffix(" 00:00")),
        table(shown, options.lang),
        say("total", options.lang, len(readings), flagged),
        *(details(reading, options.lang) for reading in explained),
    ]
    result = {"snapshot": made.isoformat(), "total": len(readings), "flagged": flagged, "conversations": shown}
    return result, "\n".join(lines)


def _verify(options: argparse.Namespace) -> tuple[Any, str]:
    from acb_gauge.handoff import verify

    problems = verify(read_text(options.verify, limit_mb=1), options.budget, options.lang)
    return {"ok": not problems, "problems": problems}, "\n".join(problems) or say("verified", options.lang)


def run(options: argparse.Namespace, limits: Thresholds | None = None) -> int:
    """Without `limits`, the thresholds are those in SKILL.md."""
    if options.handoff and not options.json:
        print(say("started", options.lang), flush=True)
    try:
        if options.top < 1:
            raise InputError("--top needs a number from 1 up.")
        if options.handoff and not options.chat:
            raise InputError("--handoff needs --chat KEYWORD.")
        limits = limits or read_thresholds(SKILL)
        options.budget = limits.handoff_tokens if options.budget is None else options.budget
        result, text = _verify(options) if options.verify else _measure(options, limits)
    except (InputError, OSError) as error:
        if options.handoff and options.json:
            print(json.dumps({"state": "failed", "error": str(error)}))
        print(f"{'failed' if options.handoff else 'Error'}: {error}", file=sys.stderr)
        return 1
    unicode = (sys.stdout.encoding or "").lower() == "utf-8"
    print(json.dumps(result, ensure_ascii=not unicode) if options.json else text)
    return 0 if result.get("ok", True) else 1


def main(arguments: Sequence[str] | None = None) -> int:
    prepare_console()
    return run(parser().parse_args(arguments))
