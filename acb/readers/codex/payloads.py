"""The fields of a Codex log that are read."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Raw, Struct

from acb.readers.log_fields import Row

EMPTY = Raw(b"")


class Item(Struct, gc=False):
    type: Any = None


USER_MESSAGE = Item("UserMessage")  # what a paginated log has in place of a `user_message`


class Payload(Struct, gc=False):
    """The fields that are read. Text stays undecoded until someone asks for it."""

    type: str | None = None
    id: Any = None
    role: str | None = None
    model: str | None = None
    effort: str | None = None
    turn_id: str | None = None
    num_turns: int | None = None
    cli_version: str | None = None
    response_id: str | None = None
    compaction_response_id: str | None = None
    usage: Row | None = None
    info: Row | None = None
    rate_limits: Row | None = None
    thread_settings: Row | None = None
    item: Item | str | None = None
    name: Any = None
    namespace: Any = None
    call_id: Any = None
    action: Any = None
    arguments: Raw = EMPTY
    output: Raw = EMPTY
    content: Raw = EMPTY
    input: Raw = EMPTY
    summary: Raw = EMPTY
    message: Raw = EMPTY
    tools: Raw = EMPTY


class Line(Struct, gc=False):
    timestamp: datetime
    type: str
    payload: Payload
    ordinal: int | None = None


class Counts(NamedTuple):
    input_tokens: int
    cached_input_tokens: int
    output_tokens: int
    cache_write_input_tokens: int
    reasoning_output_tokens: int


NO_COUNTS = Counts(0, 0, 0, 0, 0)


def counts_in(usage: Row | None) -> Counts:
    if not usage:
        return NO_COUNTS
    return Counts._make([int(usage.get(name) or 0) for name in Counts._fields])


def limit_windows(limits: Row, time: float) -> Iterator[tuple[int | None, float, float | None]]:
    """Each window of the plan: its minutes, the share used, and when it resets."""
    for window in limits.get("primary"), limits.get("secondary"):
        if not window or window.get("used_percent") is None:
            continue
        minutes = window.get("window_minutes")
        if minutes:  # some versions are a minute off
            minutes = round(minutes / 5) * 5 or minutes
        resets = None
        if isinstance(window.get("resets_at"), int | float):
            resets = 1000 * window["resets_at"]
        elif window.get("resets_in_seconds"):
            resets = time + 1000 * window["resets_in_seconds"]
        yield minutes, min(window["used_percent"] / 100, 1), resets


def subagent_type(meta: Row) -> str | None:
    """Such as `review` or `guardian`, or the role that it was spawned with."""
    match meta.get("source"):
        case {
            "subagent": str(kind)
            | {"other": str(kind)}
            | {"thread_spawn": {"agent_role": str(kind)}}
        }:
            return kind
    return meta.get("agent_role")


def spawned_by(meta: Row) -> str | None:
    match meta.get("source"):
        case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}:
            return parent
    return meta.get("parent_thread_id")


def forked_from(meta: Row) -> str | None:
    base = meta.get("history_base") or {}
    return base.get("thread_id") or meta.get("forked_from_id")
