"""Which files are copies of one Codex log, and which logs depend on each other."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from acb.readers.codex.payloads import Line, forked_from, spawned_by
from acb.readers.finding.workers import size_of
from acb.readers.history import History
from acb.readers.json_files import chunks, first_line, json_batches, json_lines
from acb.readers.odd_records import ODD


class Log(NamedTuple):
    """Sorted by these fields, parents come first, whatever the files are called."""

    began: float
    thread: str  # the file's name, if it has lost its header
    path: Path  # the file whose start this describes
    stray_line: bytes = b""  # its first readable line, if it has lost its header
    files: tuple[Path, ...] = ()  # all its copies, the largest first

    def meta(self) -> Any:
        """What its header says."""
        return {} if self.stray_line else first_line(self.path).get("payload", {})


Family = tuple[Log, ...]


def _start(path: Path) -> Log:
    trial = History("")
    name = path.name.partition(".")[0]
    with suppress(ValueError, OSError):  # faults are left for the full reading to report
        for line, stored in json_lines(path, Line, trial, chunk_bytes=1):
            began = line.timestamp.timestamp() * 1000
            if line.type == "session_meta" and not trial.skipped.total():
                return Log(began, str(line.payload.id or name), path)
            return Log(began, name, path, stored)
    return Log(0, name, path)


def _holds(path: Path, line: bytes) -> bool:
    with suppress(ValueError, OSError):
        return any(line in bytes(chunk) for chunk in chunks(path, History("")))
    return False


def _original(damaged: Log, logs: dict[Path, Log]) -> Log:
    """The log of which this file, which has lost its header, is a copy. Itself if there is none."""
    # A fork can hold the same line, so a file with the same name is tried first.
    for path in sorted(logs, key=lambda path: not path.name.startswith(damaged.thread)):
        if _holds(path, damaged.stray_line):
            return logs[path]
    return damaged


def logs_in(files: Sequence[Path]) -> list[Log]:
    """Each log once, in order. An archived, packed or damaged copy joins the others."""
    log_of: dict[Path, Log] = {}
    whole_first = sorted(map(_start, files), key=lambda log: (bool(log.stray_line), log))
    for log in whole_first:
        log_of[log.path] = _original(log, log_of) if log.stray_line else log
    copies = defaultdict(list)
    for path in sorted(log_of, key=size_of, reverse=True):
        copies[log_of[path].began, log_of[path].thread].append(path)
    return sorted(log_of[own[0]]._replace(files=tuple(own)) for own in copies.values())


def _relatives(log: Log) -> set[str]:
    """Its own thread, and those that it was forked from or spawned by."""
    with suppress(*ODD):  # an odd header is left for the full reading to report
        meta = log.meta()
        return {name for name in (log.thread, forked_from(meta), spawned_by(meta)) if name}
    return {log.thread}


def families(logs: Sequence[Log]) -> list[Family]:
    """The logs, in groups that can be read apart: a thread with its forks and its subagents."""
    kin: dict[str, set[str]] = {}  # related threads share one set
    for log in logs:
        known = [kin.setdefault(thread, {thread}) for thread in _relatives(log)]
        largest = max(known, key=len)
        for threads in known:
            if threads is not largest:
                largest |= threads
                kin |= dict.fromkeys(threads, largest)
    groups = defaultdict(list)
    for log in logs:
        groups[id(kin[log.thread])].append(log)
    return [tuple(group) for group in groups.values()]


def _lines(path: Path, history: History) -> Iterator[tuple[Line, bytes]]:
    with history.reading(path):
        yield from json_lines(path, Line, history)


def lines_of(log: Log, history: History) -> Iterator[Line]:
    """Each line that any copy of the log has, once."""
    if len(log.files) == 1:
        for lines in json_batches(log.files[0], Line, history):
            yield from lines
        return
    copies = [_lines(path, history) for path in log.files]
    seen = set()
    for line, stored in heapq.merge(*copies, key=lambda pair: pair[0].timestamp):
        if hash(stored) not in seen:
            seen.add(hash(stored))
            yield line
