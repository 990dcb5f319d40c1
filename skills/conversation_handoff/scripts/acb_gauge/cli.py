"""The command line of context_gauge.py and `acb gauge`."""

from __future__ import annotations

import argparse
import gc
import json
import shutil
import sys
from collections.abc import Sequence
from datetime import date, datetime, time
from pathlib import Path
from typing import Any, NoReturn

from acb_gauge.chats import LoggedChats, OperitChats, current_log, open_chats
from acb_gauge.days import first_and_last_day
from acb_gauge.errors import (
    InputError,
    prepare_console,
    quiet_if_pipe_closes,
    read_text,
    reason,
    unreadable,
)
from acb_gauge.gauge import Reading
from acb_gauge.phone import OPERIT, use_time_zone
from acb_gauge.scoring import FLAGGED
from acb_gauge.table import details, low_rate_lines, one_line, table, wrapped
from acb_gauge.thresholds import Thresholds, installed_thresholds
from acb_gauge.tokens import estimate_tokens
from acb_gauge.words import LANGUAGES, say

ANY_WIDTH = 10_000  # in a pipe or a file, nothing is wrapped
ID_SHOWN = 13  # a Codex id opens with its time, and the first 8 characters last for a minute
FIRST_DAY = date(1971, 1, 1)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """The arguments could not be parsed, so the language is looked for by hand."""
        if "--lang zh" in " ".join(sys.argv).replace("=", " "):
            self.exit(2, f"错误：命令的参数不对（{message}）。加 --help 可查看用法。\n")
        super().error(message)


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
    found = [r for r in readings if word in (r["title"].casefold(), r["id"])]
    found = found or [r for r in readings if word in r["title"].casefold()]
    if found := found or [r for r in readings if r["id"].startswith(word)]:
        return found
    raise InputError(
        f"No title holds {keyword!r}. In Operit, a chat newer than the backup is not in it: make "
        "a new backup.",
        f"没有标题包含 {keyword!r}。在 Operit 里，比备份更新的对话不在其中：请重新备份一次。",
    )


def _active_since(chats: OperitChats | LoggedChats, typed: str) -> list[Reading]:
    """Each is still scored whole."""
    try:
        day = first_and_last_day(typed.strip().lower())[0]
    except ValueError:
        raise InputError(
            "--since takes a day such as 2026-12-01, a month such as 2026-12, or 7d, and not "
            f"{typed!r}.",
            f"--since 需要 2026-12-01 这样的日期、2026-12 这样的月份或 7d，不能是 {typed!r}。",
        ) from None
    active = chats.active_since(datetime.combine(max(day, FIRST_DAY), time()).timestamp())
    if found := [reading for reading in chats.readings if reading["id"] in active]:
        return found
    raise InputError(f"No chat has a message from {day} on.", f"从 {day} 起没有任何对话的消息。")


def _hand_off(
    chats: OperitChats | LoggedChats, chosen: list[Reading], options: argparse.Namespace
) -> tuple[Any, str]:
    from acb_gauge.handoff import draft, save  # the table does not pay for its patterns

    if len(chosen) > 1:
        choices = "; ".join(
            f"{one_line(chat['id'])[:ID_SHOWN]} {one_line(chat['title'])}" for chat in chosen[:5]
        )
        raise InputError(
            f"{len(chosen)} chats match. Pass one id to --chat: {choices}",
            f"有 {len(chosen)} 个对话符合。请把其中一个 id 传给 --chat：{choices}",
        )
    title, before = chosen[0]["title"], chats.size(chosen[0])
    if before <= options.budget and not options.force:
        result = {"state": "skipped", "path": None, "tokens_before": before, "tokens_after": before}
        return result, say("skipped", options.lang, before, options.budget)
    document = draft(title, chats.facts(chosen[0]["id"]), options.budget, options.lang)
    folder = options.out or (OPERIT / "handoff" if OPERIT.is_dir() else Path())
    try:
        path, after = save(document, title, folder), estimate_tokens(document)
    except OSError as error:
        english, chinese = reason(error)
        raise InputError(
            f"Cannot write in {folder}: {english}. Pass another --out.",
            f"无法写入 {folder}：{chinese}。请用 --out 换一个文件夹。",
        ) from None
    result = {
        "state": "completed",
        "path": str(path),
        "tokens_before": before,
        "tokens_after": after,
    }
    return result, say("completed", options.lang, path, before, after)


def _measure(options: argparse.Namespace, limits: Thresholds) -> tuple[Any, str]:
    lang, columns = options.lang, shutil.get_terminal_size((ANY_WIDTH, 0)).columns
    with open_chats(options.zip, limits) as chats:
        readings = _active_since(chats, options.since) if options.since else chats.readings
        chosen = _matching(readings, options.chat) if options.chat else readings
        if options.handoff:
            result, text = _hand_off(chats, chosen, options)
            mend = [say("no_mend", lang)] if chosen[0]["low_hit_rate"] else []
            return result, "\n".join([text, chats.source_line(lang), *mend])
        shown = chosen[: options.top]
        explained = shown if options.chat or _is_one_log(options) else []
        for reading in explained:
            reading["window_parts"] = chats.window_parts(reading["id"])
    flagged = sum(reading["verdict"] in FLAGGED for reading in readings)
    below = [
        say("total", lang, len(readings), flagged),
        say("no_overall" if chats.overall is None else chats.overall_words, lang, chats.overall),
        *low_rate_lines(shown, chosen, lang),
        *(details(reading, lang) for reading in explained),
    ]
    parts = (
        wrapped(chats.source_line(lang), columns),
        table(shown, lang, columns),
        wrapped("\n".join(below), columns),
    )
    result = {"snapshot": chats.time.isoformat(), "source": chats.kind, "hit_rate": chats.overall}
    result |= {"left_out": chats.left_out} if isinstance(chats, LoggedChats) else {}
    return result | {"total": len(readings), "flagged": flagged, "conversations": shown}, "\n".join(
        parts
    )


def _is_one_log(options: argparse.Namespace) -> bool:
    return bool(options.zip) and options.zip.suffix.lower() == ".jsonl"


def _as_json(result: Any) -> str:
    """Half an emoji, or a file's name in another encoding, becomes "?": strict parsers refuse their
    escapes."""
    text = json.dumps(result, ensure_ascii=False).encode("utf-8", "replace").decode()
    unicode = (sys.stdout.encoding or "").lower() == "utf-8"
    return text if unicode and text.isprintable() else json.dumps(json.loads(text))


def _verify(options: argparse.Namespace) -> tuple[Any, str]:
    from acb_gauge.handoff import verify

    problems = verify(read_text(options.verify, limit_mb=1), options.budget, options.lang)
    return {"ok": not problems, "problems": problems}, "\n".join(problems) or say(
        "verified", options.lang
    )


def run(options: argparse.Namespace, limits: Thresholds | None = None) -> int:
    """Without `limits`, the thresholds are those in SKILL.md."""
    if options.handoff and not options.json:
        print(say("started", options.lang), flush=True)
    try:
        if options.top < 1:
            raise InputError("--top needs a number from 1 up.", "--top 需要一个不小于 1 的数。")
        options.zip = current_log() if options.current else options.zip or options.path
        if options.handoff and not options.chat and not _is_one_log(options):
            raise InputError(
                "--handoff needs --chat KEYWORD.", "--handoff 需要同时给出 --chat 关键词。"
            )
        if options.tz:
            use_time_zone(options.tz)
        limits = limits or installed_thresholds()
        options.budget = limits.handoff_tokens if options.budget is None else options.budget
        result, text = _verify(options) if options.verify else _measure(options, limits)
    except (InputError, OSError) as error:
        problem = (
            error
            if isinstance(error, InputError)
            else unreadable(error.filename or options.zip, error)
        )
        message = problem.messages[options.lang]
        if options.handoff and options.json:
            print(_as_json({"state": "failed", "error": message}))
        print(say("failed" if options.handoff else "error", options.lang, message), file=sys.stderr)
        return 1
    print(_as_json(result) if options.json else text)
    return 0 if result.get("ok", True) else 1


def main(arguments: Sequence[str] | None = None) -> int:
    prepare_console()
    gc.disable()  # the command is short-lived, and collecting would rescan every row that it reads
    return quiet_if_pipe_closes(lambda: run(parser().parse_args(arguments)))
