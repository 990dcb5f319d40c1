"""The chats that the gauge scores: those of an Operit database, or of Claude Code's or Codex's
logs."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from acb_gauge.backup import find_backup, open_database
from acb_gauge.database import check_schema, read_history, read_messages
from acb_gauge.errors import InputError
from acb_gauge.gauge import Reading, gauge, reading, window_parts
from acb_gauge.phone import Source, find_source, source_line
from acb_gauge.tail import parsed, seconds
from acb_gauge.thresholds import Thresholds
from acb_gauge.transcript import Transcript, read_transcript
from acb_gauge.words import say

LOG_FOLDERS = ("projects", "sessions", "archived_sessions")
# The variable that names the running chat, the one that moves the agent's folder, and the usual
# folder.
AGENTS = (
    ("CLAUDE_CODE_SESSION_ID", "CLAUDE_CONFIG_DIR", "~/.claude"),
    ("CODEX_THREAD_ID", "CODEX_HOME", "~/.codex"),
)


class OperitChats:
    overall_words = "overall"

    def __init__(self, source: Source, database: sqlite3.Connection, limits: Thresholds) -> None:
        check_schema(database)
        self.source, self.database, self.kind, self.time = (
            source,
            database,
            source.kind,
            source.time,
        )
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

    def facts(self, chat: str) -> dict[str, list[str]]:
        from acb_gauge.handoff import operit_facts  # the table does not pay for its patterns

        return operit_facts(read_history(self.database, chat))


class LoggedChats:
    """Each log is read, scored and let go, so that a large folder takes no more memory than its
    largest log."""

    kind, overall_words = "transcripts", "overall_main"

    def __init__(self, place: Path, files: list[Path], limits: Thresholds) -> None:
        plain = [file for file in files if file.suffix.lower() == ".jsonl"]
        self.left_out = {"packed": len(files) - len(plain), "unread": 0}
        self.files: dict[str, Path] = {}
        self.times: dict[str, float] = {}
        readings, paid, titles = {}, {}, _codex_titles(files)
        # Of two copies of one chat, the longer is read last, and stands.
        for file in sorted(plain, key=lambda file: file.stat().st_size):
            chat = read_transcript(file)
            self.left_out["unread"] += chat.unread
            if chat.requests and not chat.is_subagent:
                signals = chat.signals()
                rated = chat.requests if chat.reports_cache else {}
                requests = [(prompt, cached) for prompt, cached, _ in rated.values()]
                readings[chat.id] = reading(
                    chat.id, titles.get(chat.id) or chat.title, signals, requests, limits
                )
                self.files[chat.id], self.times[chat.id] = file, _last_active(chat, file)
                paid.update(rated)  # a resumed or forked chat repeats requests, under the same keys
        if not readings:
            raise InputError(
                f"No Claude Code or Codex chat with a reply in {place}. The gauge reads their "
                "plain .jsonl logs, "
                "without subagents, and Operit's backups. For any other history, use acb check.",
                f"{place} 里没有带回复的 Claude Code 或 Codex 对话。量表只读它们未压缩的 .jsonl "
                "日志（不含子智能体）"
                "和 Operit 的备份。其他记录请用 acb check。",
            )
        self.readings = sorted(readings.values(), key=lambda row: -row["window_tokens"])
        self.overall = (
            sum(row[1] for row in paid.values()) / sum(row[0] for row in paid.values())
            if paid
            else None
        )
        self.time = datetime.fromtimestamp(int(max(self.times.values())))

    def source_line(self, lang: str) -> str:
        line = source_line(Source(Path(), self.kind, self.time), lang)
        return "\n".join(
            [line, *(say(what, lang, count) for what, count in self.left_out.items() if count)]
        )

    def active_since(self, start: float) -> set[str]:
        return {chat for chat, time in self.times.items() if time >= start}

    def window_parts(self, chat: str) -> dict[str, int]:
        return read_transcript(self.files[chat]).window_parts()

    def size(self, chat: Reading) -> int:
        """The log has the true size of the last prompt, except right after a summary."""
        return int(chat["window_tokens"] or sum(self.window_parts(chat["id"]).values()))

    def facts(self, chat: str) -> dict[str, list[str]]:
        from acb_gauge.handoff import facts

        transcript = read_transcript(self.files[chat])
        return facts(transcript.said(), *transcript.tool_work())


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
    """An agent's folder also holds plugins and its list of prompts, so look only where logs go, if
    it has such."""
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
    """The log of the chat whose agent runs this command. If one agent runs the other, the later
    written."""
    logs = []
    for chat, moved, usual in AGENTS:
        if (name := os.environ.get(chat, "")).replace("-", "").isalnum():
            logs += _logs_under(Path(os.environ.get(moved) or usual).expanduser(), f"*{name}*")
    if not logs:
        raise InputError(
            "--current found no log: it works only in a command that Claude Code or Codex runs. "
            "Pass ~/.claude or ~/.codex, with --chat KEYWORD.",
            "--current 没有找到日志：它只能用在 Claude Code 或 Codex 运行的命令里。"
            "请改传 ~/.claude 或 ~/.codex，并加上 --chat 关键词。",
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
