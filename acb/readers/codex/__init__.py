"""Codex CLI's rollout logs.

A fork or a subagent can replay its parent's lines. So related logs are read together, parents
first, and each request is counted once.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acb.readers.codex.log_files import Family, Log, families, lines_of, logs_in
from acb.readers.codex.rollout import Rollout
from acb.readers.finding.workers import read_each, size_of
from acb.readers.history import OF_CONVERSATIONS, History
from acb.readers.json_files import json_lines
from acb.readers.log_fields import Row
from acb.readers.odd_records import ODD
from acb.readers.row_types import Request

LOG_FOLDERS = ("sessions", "archived_sessions")


def _titles(files: Sequence[Path], history: History) -> dict[Any, Any]:
    """By thread, from the index that lies beside the folder of logs."""
    folders = {folder for path in files for folder in path.parents}
    homes = {folder.parent for folder in folders if folder.name in LOG_FOLDERS}
    titles: dict[Any, Any] = {}
    for home in sorted(homes):
        index = home / "session_index.jsonl"
        if index.is_file():
            with history.reading(index):
                rows = json_lines(index, Row, history)
                titles |= {row.get("id"): row.get("thread_name") for row, _ in rows}
    return titles


def read_family(logs: Family, history: History) -> list[str]:
    """Returns the ids of the responses that were counted."""
    threads: dict[str, Rollout] = {}
    responses: dict[str, Request] = {}
    for log in logs:
        with history.reading(log.files[0]):
            rollout = None
            for line in lines_of(log, history):
                if rollout is None:  # a file with no readable line is no conversation
                    chat = history.conversation(log.thread)
                    chat.facts["log"] = log.files[0]
                    rollout = Rollout(chat, log.meta(), log.began, threads, responses)
                    threads[log.thread] = rollout
                try:  # not `one_record`, which is too slow for every line of a gigabyte
                    rollout.read_line(line)
                except ODD:
                    history.skipped["unreadable_lines"] += 1
    return list(responses)


def _size(logs: Family) -> int:
    return sum(size_of(path) for log in logs for path in log.files)


def _sort_by_thread(history: History, logs: Sequence[Log]) -> None:
    """Put the rows about messages in the order in which their threads began."""
    began = {log.thread: log.began for log in reversed(logs)}
    for table in OF_CONVERSATIONS:
        getattr(history, table).sort(key=lambda row: began[row.conversation_id])


def read(files: Sequence[Path], history: History) -> None:
    logs = logs_in(files)
    parts = read_each(read_family, {family: _size(family) for family in families(logs)}, history)
    responses = [name for names, _ in parts for name in names]
    if len(set(responses)) == len(responses):
        for _, part in parts:
            history.extend(part)
        _sort_by_thread(history, logs)
    else:  # some log repeats another's requests, and its header does not say so
        read_family(tuple(logs), history)
    titles = _titles(files, history)
    for thread, chat in history.conversations.items():
        chat.facts["title"] = titles.get(thread)
