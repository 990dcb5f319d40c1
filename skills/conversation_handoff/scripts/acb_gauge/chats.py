"""The chats that the gauge scores: an Operit database's, or Claude Code's or Codex's."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from acb_gauge.backup import find_backup, open_database
from acb_gauge.database import check_schema, read_history, read_messages
from acb_gauge.errors import InputError, problem
from acb_gauge.gauge import Reading, gauge, reading, window_parts
from acb_gauge.phone import Source, find_source, source_line
from acb_gauge.tail import parsed, seconds
from acb_gauge.thresholds import Thresholds
from acb_gauge.transcript import Transcript, read_transcript
from acb_gauge.words import phrase, say

if TYPE_CHECKING:
    from acb_gauge.facts import Facts

LOG_FOLDERS = ("projects", "sessions", "archived_sessions")
# The variable that names the running chat, the one that moves the agent's folder, and the usual
# folder.
AGENTS = (
    ("CLAUDE_CODE_SESSION_ID", "CLAUDE_CONFIG_DIR", "~/.claude"),
    ("CODEX_THREAD_ID", "CODEX_HOME", "~/.codex"),
)


class OperitChats:
    overall_sentence = phrase("Overall hit rate: {rate:.1%}.")

    def __init__(self, source: Source, database: sqlite3.Connection, limits: Thresholds) -> None:
        check_schema(database)
        self.source = source
        self.database = database
        self.kind = source.kind
        self.time = source.time
        self.readings, self.overall = gauge(database, limits)

    def source_line(self, lang: str) -> str:
        return source_line(self.source, lang)

    def active_since(self, start: float) -> set[str]:
        return {
            row.chat
            for row, _ in read_messages(self.database, text=False)
            if row.timestamp >= 1000 * start
        }

    def window_parts(self, chat: str) -> dict[str, int]:
        return window_parts(read_history(self.database, chat))

    def size(self, chat: Reading) -> int:
        return sum(self.window_parts(chat["id"]).values())

    def facts(self, chat: str) -> Facts:
        from acb_gauge.facts import facts  # slow to import
        from acb_gauge.operit_work import operit_work

        return facts(
            operit_work(read_history(self.database, chat), str(self.source.path.absolute()))
        )


class LoggedChats:
    """Each log is read, scored and let go, so a folder takes the memory of its largest log."""

    kind = "transcripts"
    overall_sentence = phrase("Overall hit rate, without subagents: {rate:.1%}.")

    def __init__(self, place: Path, files: list[Path], limits: Thresholds) -> None:
        plain = [file for file in files if file.suffix.lower() == ".jsonl"]
        self.left_out = {"packed": len(files) - len(plain), "unread": 0}
        self.files: dict[str, Path] = {}
        self.times: dict[str, float] = {}
        titles = _codex_titles(files)
        readings = {}
        paid = {}
        # Of two copies of one chat, the longer is read last, and stands.
        for file in sorted(plain, key=lambda file: file.stat().st_size):
            chat = read_transcript(file)
            self.left_out["unread"] += chat.unread
            if not chat.requests or chat.is_subagent:
                continue
            rated = chat.requests if chat.reports_cache else {}
            counts = [(request.prompt, request.cached) for request in rated.values()]
            title = titles.get(chat.id) or chat.title
            own_limits = limits.for_agent(chat.agent)
            readings[chat.id] = reading(chat.id, title, chat.signals(), counts, own_limits)
            self.files[chat.id] = file
            self.times[chat.id] = _last_active(chat, file)
            paid.update(rated)  # a resumed or forked chat repeats requests, under the same keys
        if not readings:
            raise problem(
                "No Claude Code or Codex chat with a reply in {place}. The gauge reads their "
                "plain .jsonl logs, without subagents, and Operit's backups. "
                "For any other history, use acb check.",
                place=place,
            )
        self.readings = sorted(readings.values(), key=lambda row: -row["window_tokens"])
        sent = sum(request.prompt for request in paid.values())
        cached = sum(request.cached for request in paid.values())
        self.overall = cached / sent if paid else None
        self.time = datetime.fromtimestamp(int(max(self.times.values())))

    def source_line(self, lang: str) -> str:
        lines = [source_line(Source(Path(), self.kind, self.time), lang)]
        if count := self.left_out["packed"]:
            lines.append(
                say("Compressed logs left out: {count}. acb check reads them.", lang, count=count)
            )
        if count := self.left_out["unread"]:
            lines.append(say("Lines that could not be read: {count:,}.", lang, count=count))
        return "\n".join(lines)

    def active_since(self, start: float) -> set[str]:
        return {chat for chat, time in self.times.items() if time >= start}

    def window_parts(self, chat: str) -> dict[str, int]:
        return read_transcript(self.files[chat]).window_parts()

    def size(self, chat: Reading) -> int:
        """The log has the true size of the last prompt, except right after a summary."""
        return int(chat["window_tokens"] or sum(self.window_parts(chat["id"]).values()))

    def facts(self, chat: str) -> Facts:
        from acb_gauge.facts import facts
        from acb_gauge.logged_work import logged_work

        return facts(logged_work(read_transcript(self.files[chat])))


def _last_active(chat: Transcript, file: Path) -> float:
    try:
        return seconds(chat.last_time)
    except (ValueError, AttributeError):
        return file.stat().st_mtime


def _codex_titles(logs: list[Path]) -> dict[object, str]:
    homes = {
        folder.parent
        for log in logs
        for folder in log.absolute().parents
        if folder.name in LOG_FOLDERS
    }
    indexes = filter(Path.is_file, (home / "session_index.jsonl" for home in homes))
    rows = (row for index in indexes for row in parsed(index.read_bytes().splitlines()))
    return {
        str(row.get("id")): row["thread_name"]
        for row in rows
        if isinstance(row.get("thread_name"), str)
    }


def _logs_under(folder: Path, pattern: str = "*") -> list[Path]:
    """An agent's folder also holds plugins and a list of prompts, so look only where logs go."""
    folders = [folder / name for name in LOG_FOLDERS if (folder / name).is_dir()] or [folder]
    files = (
        file for place in folders for file in place.rglob(f"{pattern}.jsonl*") if file.is_file()
    )
    return [
        file
        for file in files
        if file.suffix in (".jsonl", ".zst") and file.parent.name != "subagents"
    ]


def find_logs(place: Path) -> list[Path]:
    """Empty unless this is a log, or a folder that has logs and no Operit backup."""
    if not place.is_dir():
        return [place] if place.name.lower().endswith((".jsonl", ".jsonl.zst")) else []
    try:
        find_backup(place)
    except InputError:
        return _logs_under(place)
    return []


def current_log() -> Path:
    """The log of the chat that runs this command. If one agent runs the other, the newer log."""
    logs = []
    for chat, moved, usual in AGENTS:
        name = os.environ.get(chat, "")
        if name.replace("-", "").isalnum():
            logs += _logs_under(Path(os.environ.get(moved) or usual).expanduser(), f"*{name}*")
    if not logs:
        raise problem(
            "--current found no log: it works only in a command that Claude Code or Codex runs. "
            "Pass ~/.claude or ~/.codex, with --chat KEYWORD."
        )
    return max(logs, key=lambda log: log.stat().st_mtime)


@contextmanager
def open_chats(place: Path | None, limits: Thresholds) -> Iterator[OperitChats | LoggedChats]:
    if place and (logs := find_logs(place.expanduser())):
        yield LoggedChats(place, logs, limits)
        return
    source = find_source(place)
    with open_database(source.path) as database:
        yield OperitChats(source, database, limits)
