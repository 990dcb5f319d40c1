"""The public Claude Code and Codex accounts, from a folder of their archives."""

import os
import re
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import acb

UUID = re.compile(rb"(-)[0-9a-f]{4}(-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12})")
ID_STARTS = (b'"msg_', b'"req_', b'"agentId":"', b"/agent-")


@contextmanager
def unpacked(folder: Path) -> Iterator[dict[str, Path]]:
    """Each account's name, and a folder that holds its logs for the time being."""
    archives = sorted([*folder.glob("claude-*.tar.xz"), *folder.glob("codex-*.tar.xz")])
    if not archives:
        raise SystemExit(f"{folder} holds no claude-*.tar.xz or codex-*.tar.xz.")
    with tempfile.TemporaryDirectory() as scratch:
        places = {archive.name.partition(".")[0]: archive for archive in archives}
        for name, archive in places.items():
            with tarfile.open(archive) as packed:
                packed.extractall(Path(scratch, name), filter="data")
        yield {name: Path(scratch, name) for name in places}


def real_accounts(folder: Path, usage_only: bool = True) -> dict[str, acb.Account]:
    with unpacked(folder) as places:
        return {name: acb.load(place, settings=acb.Settings(), usage_only=usage_only) for name, place in places.items()}


def _under_new_ids(text: bytes, copy: int) -> bytes:
    mark = b"%04x" % copy
    for start in ID_STARTS:
        text = text.replace(start, start + mark)
    return UUID.sub(rb"\g<1>" + mark + rb"\g<2>", text)


def repeated_logs(accounts: Iterable[Path], home: Path, copies: int) -> Path:
    """A Claude Code home with that many copies of these accounts' logs, each under its own ids."""
    for projects in (found for account in accounts for found in account.glob("*/projects")):
        for log in projects.rglob("*.jsonl"):
            name, text = log.relative_to(projects).as_posix().encode(), log.read_bytes()
            for copy in range(copies):
                file = home / "projects" / _under_new_ids(name, copy).decode()
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(_under_new_ids(text, copy))
    return home


def logs_with_a_past(accounts: Iterable[Path], home: Path, megabytes: int) -> Path:
    """A Codex home with these accounts' logs of 2026, and copies from a year before until it is that large."""
    logs = [log for account in accounts for log in account.rglob("rollout-*.jsonl")]
    a_year_before = datetime(2025, 12, 31).timestamp()
    (home / "sessions").mkdir(parents=True)
    for copy in range(max(1, round(megabytes * 1e6 / sum(log.stat().st_size for log in logs)))):
        for log in logs:
            file = home / "sessions" / _under_new_ids(log.name.encode(), copy).decode()
            text = _under_new_ids(log.read_bytes(), copy)
            file.write_bytes(text.replace(b'"2026-', b'"2025-') if copy else text)
            if copy:
                os.utime(file, (a_year_before, a_year_before))
    return home
