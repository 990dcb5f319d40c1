"""The size of a Claude Code or Codex chat, and when its cache goes cold, from its log's end."""

from __future__ import annotations

import json
import os
from datetime import datetime

TYPE_CHECKING = False  # importing typing would take a fifth of the guard's time
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    Row = dict[str, Any]

MINUTE = 60
HOUR = 3600
# Codex's cache fades. After this pause, most large prompts of real accounts lost over half.
CODEX_GAP = 15 * MINUTE
# Other makers' models behind Claude Code. One that is not here states no lifetime, and is given an
# hour.
LIFETIMES = {"deepseek": 12 * HOUR, "gpt-": CODEX_GAP}
FIVE_MINUTE_MODELS = ("claude", "opus", "sonnet", "haiku", "kimi")
FIRST_READ = 1 << 16  # bytes from the end
LARGEST_READ = 4 << 20
# How far before the last request to look for the cache's lifetime, in lines of any length.
LINES_BEFORE = 5000


class Cache:
    """What a chat's latest request left behind. Times are in seconds since 1970."""

    def __init__(self) -> None:
        self.agent = "claude_code"
        self.tokens = 0  # of the last prompt; 0 before any request, and right after a summary
        self.used_at = 0.0
        self.lifetime: float = 0  # 0 where the log shows no cache at work
        self.started_by = ""  # Claude Code's entrypoint, or what began Codex's latest turn
        self.model = ""  # of Claude Code's last request. Codex names it elsewhere in the log
        self.usage: Row = {}  # the last request's, as logged
        self.writes = False  # the log shows writes to the cache, which may have a price
        self.for_an_hour = False  # the latest write was, which costs more

    def seconds_left(self, now: float) -> float | None:
        return self.used_at + self.lifetime - now if self.lifetime else None


def parsed(lines: Iterable[bytes]) -> Iterator[Row]:
    """The lines that are JSON objects. The last one is often still being written."""
    for line in lines:
        try:
            row = json.loads(line.decode("utf-8", "replace").removeprefix("\ufeff"))
        except (ValueError, RecursionError):
            continue
        if isinstance(row, dict):
            yield row


def lines_backwards(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        position = file.seek(0, os.SEEK_END)
        step = FIRST_READ
        torn = b""  # the end of a line whose start is not read yet
        while position:
            start = max(0, position - step)
            file.seek(start)
            torn, *lines = (file.read(position - start) + torn).split(b"\n")
            yield from reversed(lines)
            position = start
            step = max(min(2 * step, LARGEST_READ), len(torn))
        yield torn


def last_lines(path: str, budget: int) -> tuple[list[bytes], int]:
    """The last lines that fit in `budget` bytes, in order, and the bytes that were passed over.

    A line that alone is over it, as one with images can be, is passed over and hides no other.
    """
    lines = []
    left, passed_over = budget, 0
    for line in lines_backwards(path):
        if len(line) > budget:
            passed_over += len(line)
            continue
        left -= len(line)
        if left < 0:
            break
        lines.append(line)
    return lines[::-1], passed_over


def seconds(stamp: str) -> float:
    """An ISO 8601 time. Without an offset, it is local."""
    return datetime.fromisoformat(stamp.replace("Z", "+00:00")).timestamp()


def claude_prompt(usage: Row) -> tuple[int, int]:
    """A response's prompt and cached tokens. Of several calls by the server, the last one's."""
    calls = [call for call in usage.get("iterations") or () if call.get("type") == "message"]
    last = calls[-1] if calls else usage
    read = last.get("cache_read_input_tokens") or 0
    return (last.get("input_tokens") or 0) + read + _written(last), read


def _written(usage: Row) -> int:
    by_lifetime = usage.get("cache_creation") or {}
    return usage.get("cache_creation_input_tokens") or sum(filter(None, by_lifetime.values()))


def _is_for_an_hour(usage: Row) -> bool:
    for_an_hour = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
    return 2 * for_an_hour >= _written(usage) > 0


def _lifetime(model: str, usage: Row) -> float:
    """What this response says of the lifetime, which is the latest write's. 0 if nothing."""
    written = _written(usage)
    if any(name in model for name in FIVE_MINUTE_MODELS):
        if not written:
            return 0
        return HOUR if _is_for_an_hour(usage) else 5 * MINUTE
    if not written and not usage.get("cache_read_input_tokens"):
        return 0
    return next((time for name, time in LIFETIMES.items() if name in model), HOUR)


def _read_claude_code(row: Row, cache: Cache) -> bool:
    """Take in one more line from the end. True once all is known."""
    if row.get("isSidechain"):
        return False
    cache.started_by = cache.started_by or row.get("entrypoint") or ""
    if row.get("subtype") == "compact_boundary":
        return True
    if row.get("type") != "assistant":
        return False
    usage = row["message"].get("usage") or {}
    prompt, cached = claude_prompt(usage)
    if not prompt:  # a reply that the agent made up itself
        return False
    if not cache.tokens:
        cache.tokens = prompt
        cache.used_at = seconds(row["timestamp"])
        cache.model = row["message"].get("model") or ""
        cache.usage = usage
    cache.writes = bool(_written(usage))
    cache.for_an_hour = _is_for_an_hour(usage)
    cache.lifetime = _lifetime((row["message"].get("model") or "claude").lower(), usage)
    return bool(cache.lifetime) or not cached


def codex_usage(row: Row) -> Row | None:
    """One request's counts, from either kind of line that holds them."""
    payload = row["payload"]
    if row["type"] == "token_usage_record":
        usage = payload.get("usage")
    elif payload.get("type") == "token_count":
        usage = (payload.get("info") or {}).get("last_token_usage")
    else:
        return None
    return usage if usage and usage.get("input_tokens") else None


def codex_totals(payload: Row) -> Row:
    """The chat's counts so far, from either kind of line."""
    info = payload.get("info") or {}
    return payload.get("thread_token_usage") or info.get("total_token_usage") or {}


def _read_codex(row: Row, cache: Cache) -> bool:
    """Take in one more line from the end. True once all is known."""
    cache.agent = "codex"
    payload = row["payload"]
    if row["type"] == "compacted" or payload.get("type") == "thread_rolled_back":
        return True
    if payload.get("type") == "task_started" and not cache.started_by:
        cache.started_by = (payload.get("turn_attribution") or {}).get("turn_trigger") or ""
    if usage := codex_usage(row):
        if cache.tokens not in (0, usage["input_tokens"]):
            return True
        cache.tokens = usage["input_tokens"]
        # A count is logged again when a turn opens, so its earliest copy has the request's time.
        cache.used_at = seconds(row["timestamp"])
        for counts in usage, codex_totals(payload):
            cache.writes |= bool(counts.get("cache_write_input_tokens"))
            if counts.get("cached_input_tokens"):
                cache.lifetime = CODEX_GAP
    return False


def is_codex(row: Row) -> bool:
    return isinstance(row.get("payload"), dict)


def read_cache(path: str) -> Cache:
    cache = Cache()
    lines_before = 0
    for row in parsed(lines_backwards(path)):
        read = _read_codex if is_codex(row) else _read_claude_code
        lines_before += bool(cache.tokens)
        if read(row, cache) or lines_before > LINES_BEFORE:
            break
    return cache


def codex_header(path: str) -> Row:
    with open(path, "rb") as file:
        first = next(parsed([file.readline()]), {})
    return dict(first["payload"]) if first.get("type") == "session_meta" else {}


def is_subagent(header: Row) -> bool:
    source = header.get("source")
    return header.get("thread_source") == "subagent" or (
        isinstance(source, dict) and "subagent" in source
    )
