"""The command line of context_gauge.py and `acb gauge`."""

from __future__ import annotations

import argparse
import gc
import json
import shutil
import sys
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from acb_gauge.chats import LoggedChats, OperitChats, current_log, open_chats
from acb_gauge.days import first_and_last_day
from acb_gauge.errors import (
    InputError,
    prepare_console,
    problem,
    quiet_if_pipe_closes,
    read_text,
    unreadable,
)
from acb_gauge.gauge import Reading
from acb_gauge.lines import one_line, wrap
from acb_gauge.phone import OPERIT, use_time_zone
from acb_gauge.scoring import FLAGGED
from acb_gauge.table import NO_MEND, details, low_rate_lines, table
from acb_gauge.thresholds import Thresholds, installed_thresholds
from acb_gauge.tokens import estimate_tokens
from acb_gauge.words import LANGUAGES, say

ANY_WIDTH = 10_000  # in a pipe or a file, nothing is wrapped
ID_SHOWN = 13  # a Codex id opens with its time, and the first 8 characters last for a minute
FIRST_DAY = date(1971, 1, 1)


class Outcome(NamedTuple):
    """What a command prints: with --json, and without."""

    values: dict[str, Any]
    text: str


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """The arguments could not be parsed, so the language is looked for by hand."""
        if "--lang zh" not in " ".join(sys.argv).replace("=", " "):
            super().error(message)
        why = say("Wrong arguments ({detail}). See --help.", "zh", detail=message)
        self.exit(2, say("Error: {why}", "zh", why=why) + "\n")


def parser() -> argparse.ArgumentParser:
    result = Parser(
        description=(
            "Which conversations of Operit, Claude Code or Codex should be handed off to a new "
            "chat?"
        )
    )
    add = result.add_argument
    default = f"$OPERIT_BACKUP_DIR, else the app's live database, else {OPERIT}"
    add(
        "path",
        nargs="?",
        type=Path,
        help="~/.claude, ~/.codex or one of their logs, or the same as --zip",
    )
    add(
        "--zip",
        type=Path,
        help=f"a backup, a folder of them, or a bare database (default: {default})",
    )
    add(
        "--current",
        action="store_true",
        help="the Claude Code or Codex chat that runs this command",
    )
    add("--tz", metavar="ZONE", help="the phone's time zone, such as UTC+8")
    add(
        "--chat",
        metavar="KEYWORD",
        help="explain the chats whose title holds this, or whose id starts with it",
    )
    add(
        "--since",
        metavar="DATE",
        help="only chats with a message from then on: 2026-12-01, 2026-12 or 7d",
    )
    add(
        "--top",
        type=int,
        default=15,
        metavar="N",
        help="rows to show, largest window first (default: 15)",
    )
    add("--json", action="store_true", help="print JSON")
    add("--lang", choices=LANGUAGES, default="en")
    add("--handoff", action="store_true", help="draft a hand-off document for --chat")
    add("--force", action="store_true", help="draft it even if the conversation is within budget")
    add(
        "--budget",
        type=int,
        metavar="TOKENS",
        help="the document's size limit (default: handoff_tokens)",
    )
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help=f"where the draft goes (default: {OPERIT}/handoff, off the phone: here)",
    )
    add("--verify", type=Path, metavar="FILE", help="check a finished hand-off document")
    return result


def _matching(readings: list[Reading], keyword: str) -> list[Reading]:
    word = keyword.strip().casefold()
    exactly = [chat for chat in readings if word in (chat["title"].casefold(), chat["id"])]
    by_title = [chat for chat in readings if word in chat["title"].casefold()]
    by_id = [chat for chat in readings if chat["id"].startswith(word)]
    if found := exactly or by_title or by_id:
        return found
    raise problem(
        "No title holds {keyword!r}. In Operit, a chat newer than the backup is not in it: make a "
        "new backup under Menu > Settings > Data Backup and Recovery > Database (Auto + Manual "
        "Backup) > Backup now.",
        keyword=keyword,
    )


def _active_since(chats: OperitChats | LoggedChats, typed: str) -> list[Reading]:
    """The chats with a message from that day on. Each is still scored whole."""
    try:
        day, _ = first_and_last_day(typed.strip().lower())
    except ValueError:
        raise problem(
            "--since takes a day such as 2026-12-01, a month such as 2026-12, or 7d, "
            "and not {typed!r}.",
            typed=typed,
        ) from None
    active = chats.active_since(datetime.combine(max(day, FIRST_DAY), time()).timestamp())
    if found := [reading for reading in chats.readings if reading["id"] in active]:
        return found
    raise problem("No chat has a message from {day} on.", day=day)


def _only_one(chosen: list[Reading]) -> Reading:
    if len(chosen) == 1:
        return chosen[0]
    choices = (
        f"{one_line(chat['id'])[:ID_SHOWN]} {one_line(chat['title'])}" for chat in chosen[:5]
    )
    raise problem(
        "{count} chats match. Pass one id to --chat: {choices}",
        count=len(chosen),
        choices="; ".join(choices),
    )


def _hand_off(
    chats: OperitChats | LoggedChats, chat: Reading, options: argparse.Namespace
) -> Outcome:
    from acb_gauge.handoff import draft, save  # slow to import, and the table needs none of it

    before = chats.size(chat)
    if before <= options.budget and not options.force:
        values = {"state": "skipped", "path": None, "tokens_before": before, "tokens_after": before}
        text = say(
            "skipped: already within budget (about {tokens:,} of {budget:,} tokens). "
            "--force drafts it anyway.",
            options.lang,
            tokens=before,
            budget=options.budget,
        )
        return Outcome(values, text)
    document = draft(chat["title"], chats.facts(chat["id"]), options.budget, options.lang)
    folder = options.out or (OPERIT / "handoff" if OPERIT.is_dir() else Path())
    try:
        path = str(save(document, chat["title"], folder))
    except OSError as error:
        raise problem(
            "Cannot write in {folder}: {why}. Pass another --out.", folder=folder, why=error
        ) from None
    after = estimate_tokens(document)
    values = {"state": "completed", "path": path, "tokens_before": before, "tokens_after": after}
    text = say(
        "completed: {path}\nTokens (estimated): {before:,} before, {after:,} after. "
        "Fill in each [[TODO]], then run --verify on it.",
        options.lang,
        path=path,
        before=before,
        after=after,
    )
    return Outcome(values, text)


def _is_one_log(options: argparse.Namespace) -> bool:
    return bool(options.zip) and options.zip.suffix.lower() == ".jsonl"


def _wrapped(sentences: Iterable[str], columns: int, indent: str = "") -> list[str]:
    return [line for sentence in sentences for line in wrap(sentence, columns, indent, indent)]


def _scores(
    chats: OperitChats | LoggedChats,
    readings: list[Reading],
    chosen: list[Reading],
    options: argparse.Namespace,
) -> Outcome:
    """The table of the `chosen` chats, and the totals of all `readings`."""
    lang = options.lang
    columns = shutil.get_terminal_size((ANY_WIDTH, 0)).columns
    shown = chosen[: options.top]
    flagged = sum(reading["verdict"] in FLAGGED for reading in readings)
    total = say(
        "{total} conversations total, {flagged} flagged for hand-off.",
        lang,
        total=len(readings),
        flagged=flagged,
    )
    if chats.overall is None:
        overall = say("Overall hit rate: unknown, since no provider reported it.", lang)
    else:
        overall = say(chats.overall_sentence, lang, rate=chats.overall)
    lines = wrap(chats.source_line(lang), columns)
    lines.append(table(shown, lang, columns))
    lines += _wrapped([total, overall, *low_rate_lines(shown, chosen, lang)], columns)
    if options.chat or _is_one_log(options):
        for reading in shown:
            reading["window_parts"] = chats.window_parts(reading["id"])
            lines += ["", *wrap(one_line(reading["title"]), columns)]
            lines += _wrapped(details(reading, lang), columns, indent="  ")

    values: dict[str, Any] = {
        "snapshot": chats.time.isoformat(),
        "source": chats.kind,
        "hit_rate": chats.overall,
    }
    if isinstance(chats, LoggedChats):
        values["left_out"] = chats.left_out
    values |= {"total": len(readings), "flagged": flagged, "conversations": shown}
    return Outcome(values, "\n".join(lines))


def _measure(options: argparse.Namespace, limits: Thresholds) -> Outcome:
    with open_chats(options.zip, limits) as chats:
        readings = _active_since(chats, options.since) if options.since else chats.readings
        chosen = _matching(readings, options.chat) if options.chat else readings
        if not options.handoff:
            return _scores(chats, readings, chosen, options)
        chat = _only_one(chosen)
        drafted = _hand_off(chats, chat, options)
        lines = [drafted.text, chats.source_line(options.lang)]
        if chat["low_hit_rate"]:
            lines.append(say(NO_MEND, options.lang))
        return Outcome(drafted.values, "\n".join(lines))


def _verify(options: argparse.Namespace) -> Outcome:
    from acb_gauge.handoff import verify

    problems = verify(read_text(options.verify, limit_mb=1), options.budget, options.lang)
    text = "\n".join(problems) or say("OK: the hand-off is complete.", options.lang)
    return Outcome({"ok": not problems, "problems": problems}, text)


def _outcome(options: argparse.Namespace, limits: Thresholds | None) -> Outcome:
    if options.top < 1:
        raise problem("--top needs a number from 1 up.")
    options.zip = current_log() if options.current else options.zip or options.path
    if options.handoff and not options.chat and not _is_one_log(options):
        raise problem("--handoff needs --chat KEYWORD.")
    if options.tz:
        use_time_zone(options.tz)
    limits = limits or installed_thresholds()
    if options.budget is None:
        options.budget = limits.handoff_tokens
    return _verify(options) if options.verify else _measure(options, limits)


def _as_json(values: dict[str, Any]) -> str:
    # Strict parsers refuse half an emoji, or a file's name in another encoding. Each becomes "?".
    text = json.dumps(values, ensure_ascii=False).encode("utf-8", "replace").decode()
    prints_utf8 = (sys.stdout.encoding or "").lower() == "utf-8"
    return text if prints_utf8 and text.isprintable() else json.dumps(json.loads(text))


def _fail(error: InputError, options: argparse.Namespace) -> int:
    why = error.messages[options.lang]
    if options.handoff and options.json:
        print(_as_json({"state": "failed", "error": why}))
    said = say("failed: {why}" if options.handoff else "Error: {why}", options.lang, why=why)
    print(said, file=sys.stderr)
    return 1


def run(options: argparse.Namespace, limits: Thresholds | None = None) -> int:
    """Without `limits`, the thresholds are those in SKILL.md."""
    if options.handoff and not options.json:
        print(say("started: drafting the hand-off", options.lang), flush=True)
    try:
        outcome = _outcome(options, limits)
    except InputError as error:
        return _fail(error, options)
    except OSError as error:
        return _fail(unreadable(error.filename or options.zip, error), options)
    print(_as_json(outcome.values) if options.json else outcome.text)
    return 0 if outcome.values.get("ok", True) else 1


def main(arguments: Sequence[str] | None = None) -> int:
    prepare_console()
    gc.disable()  # the command is short-lived, and collecting would rescan every row that it reads
    return quiet_if_pipe_closes(lambda: run(parser().parse_args(arguments)))
