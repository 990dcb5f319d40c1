"""Read TraceLab's traces: one line for each request, of many people and of two agents.

The format keeps sizes and no text. It has no summaries and no cache lifetimes, so both are
inferred. docs/study.md says what else it lacks.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Literal

from msgspec import Struct

from acb.agents.head import GZIP_DAMAGE
from acb.readers.history import Conversation, History
from acb.readers.json_files import json_batches
from acb.readers.row_types import Request, Usage
from acb.readers.texts import Measured
from acb.skills import CHARACTERS_PER_TOKEN
from acb.words import problem

SOURCES = {"claude": "claude_code", "codex": "codex"}
INPUTS = ("user_message", "tool_result")
REPLY_PARTS = {"reasoning": "thinking", "text": "reply"}

# TraceLab's own rule for a summary: a large fall from near the top, which lasts.
SUMMARY_FALL = 64_000  # tokens
NEAR_TOP = 0.75
LASTS_FOR = 3  # requests

# After a pause of this many milliseconds, only Claude's 1-hour cache still holds the prompt.
TELLING_PAUSE = (6 * 60_000, 60 * 60_000)
STILL_HELD = 0.9  # of the prompt before


class Event(Struct, gc=False):
    event_type: str
    timestamp: datetime | None = None
    content_chars: int | None = None


class Tool(Struct, gc=False):
    tool_name: str | None = None
    input_chars: int | None = None
    result_chars: int | None = None
    is_error: bool | None = None


class Round(Struct, gc=False):
    """One line, which is one request."""

    provider: Literal["claude", "codex"]
    session_id: str
    round_index: int
    input_tokens_total: int
    prefix_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_output_tokens: int | None = None
    claude_cache_creation_input_tokens: int | None = None
    user: str | None = None
    project: str | None = None
    model: str | None = None
    round_id: str | None = None
    turn_id: str | None = None
    timing_events: tuple[Event, ...] = ()
    tools: tuple[Tool, ...] = ()


def read(files: Sequence[Path], history: History) -> None:
    """Everyone in the file as one history. A study takes each person alone."""
    people = rounds_by_person(files[0], history)
    if len(people) > 1:
        history.skipped["people_as_one"] += len(people)
    for rounds in people.values():
        add_person(rounds, history)


def rounds_by_person(path: Path, history: History) -> dict[str, list[Round]]:
    """The lines that name nobody are under a blank name."""
    people = defaultdict(list)
    try:
        for batch in json_batches(path, Round, history):
            for row in batch:
                people[row.user or ""].append(row)
    except GZIP_DAMAGE:  # the rest may hold whole people, whom we could not even name
        raise problem("{name} is cut off or damaged. Copy it again.", name=path.name) from None
    return dict(sorted(people.items()))


def add_person(rounds: list[Round], history: History) -> None:
    sessions = defaultdict(list)
    for row in sorted(rounds, key=lambda row: row.round_index):
        sessions[row.session_id].append(row)
    paid: dict[object, Request] = {}
    chats = [_add_session(own, history, paid) for own in sorted(sessions.values(), key=_order)]
    _infer_lifetimes([chat for chat in chats if chat and chat[0].source == "claude_code"])


def _order(rounds: list[Round]) -> tuple[float, float, str]:
    """A fork repeats its parent's requests, so they belong to the session that came first."""
    began = min(_times(rounds[0], of_inputs=False), default=math.inf)
    ended = max(_times(rounds[-1], of_inputs=False), default=math.inf)
    return began, ended, rounds[0].session_id


def _add_session(
    rounds: list[Round], history: History, paid: dict[object, Request]
) -> list[Request]:
    """Gives the requests that no earlier line held."""
    first = rounds[0]
    chat = history.conversation(f"{first.user or ''}/{first.session_id}")
    source = SOURCES[first.provider]
    chat.facts.update(source=source, project=first.project, session_id=first.session_id)
    requests = []
    before = None
    for row, follows_summary in zip(rounds, _follow_summaries(rounds), strict=True):
        identity = row.round_id or (row.session_id, row.round_index), row.input_tokens_total
        if known := paid.get(identity):
            history.skipped["repeated_requests"] += 1
            if known.conversation_id != chat.id:
                chat.continues(known, "fork")
        else:
            paid[identity] = _add_round(chat, row, before, follows_summary)
            requests.append(paid[identity])
        before = row
    return requests


def _follow_summaries(rounds: list[Round]) -> list[bool]:
    prompts = [row.input_tokens_total for row in rounds]
    near_top = NEAR_TOP * max(prompts)
    follows = [False]
    for place, (before, prompt) in enumerate(pairwise(prompts), 1):
        fell = before - prompt >= SUMMARY_FALL and before >= near_top
        later = prompts[place + 1 : place + 1 + LASTS_FOR]
        follows.append(fell and bool(later) and max(later) < NEAR_TOP * before)
    return follows


def _times(row: Round, of_inputs: bool) -> list[float]:
    """When the line's inputs were logged, or the pieces of its reply."""
    return [
        event.timestamp.timestamp() * 1000
        for event in row.timing_events
        if event.timestamp and (event.event_type in INPUTS) == of_inputs
    ]


def _sent_at(row: Round, before: Round | None) -> float:
    """The time of the last input before the reply began, or else of the reply. NaN if unknown."""
    inputs = _times(row, of_inputs=True)
    replied = min(_times(row, of_inputs=False), default=max(inputs, default=math.nan))
    earlier = [time for time in inputs if time <= replied]
    if not earlier and before:  # Codex may log a tool's result with the request that called it
        called = min(_times(before, of_inputs=False), default=math.inf)
        earlier = [time for time in _times(before, of_inputs=True) if called < time <= replied]
    return max(earlier, default=replied)


def _add_round(
    chat: Conversation, row: Round, before: Round | None, follows_summary: bool
) -> Request:
    time = _sent_at(row, before)
    events = row.timing_events
    typed = [event.content_chars or 0 for event in events if event.event_type == "user_message"]
    if row.turn_id or typed or not before:
        chat.turn_id = row.turn_id or f"{row.session_id}:{row.round_index}"
    if follows_summary:
        chat.compaction(time)
    for chars in typed:
        chat.carries(None, chars)
    for tool in before.tools if before else ():
        chat.carries(tool.tool_name or "unknown", tool.result_chars or 0)

    keeps_sizes = not chat.history.usage_only
    for chars in typed if keeps_sizes else ():
        chat.message(time, "user")
        chat.part("user", _sized(chars))
    usage = Usage(
        row.input_tokens_total,
        row.prefix_tokens,
        row.output_tokens,
        row.claude_cache_creation_input_tokens,
    )
    request = chat.request(
        time,
        row.model,
        usage,
        source=SOURCES[row.provider],
        reasoning_tokens=row.reasoning_output_tokens,
    )
    if keeps_sizes:
        _add_reply(chat, row, time)
    return request


def _sized(chars: int | None) -> Measured:
    return Measured(chars or 0, round((chars or 0) / CHARACTERS_PER_TOKEN))


def _add_reply(chat: Conversation, row: Round, time: float) -> None:
    chat.message(time, "ai")
    for event in row.timing_events:
        if kind := REPLY_PARTS.get(event.event_type):
            chat.part(kind, _sized(event.content_chars))
    for number, tool in enumerate(row.tools):
        chat.tool_call(
            f"{chat.step}:{number}", tool.tool_name or "unknown", _sized(tool.input_chars)
        )
    for number, tool in enumerate(row.tools):
        if tool.result_chars is not None:
            chat.message(time, "tool")
            chat.tool_result(f"{chat.step}:{number}", _sized(tool.result_chars), tool.is_error)


def _outlasted(requests: list[Request]) -> dict[int, bool]:
    """Whether the cache outlasted each telling pause, by the `seq` of the request before it."""
    shortest, longest = TELLING_PAUSE
    return {
        before.seq: (after.cached_tokens or 0) >= STILL_HELD * before.prompt_tokens
        for before, after in pairwise(requests)
        if shortest < after.time - before.time < longest
        and after.model == before.model
        and not after.after_summary
    }


def _infer_lifetimes(chats: list[list[Request]]) -> None:
    """Mark one person's cache writes as 1-hour writes where the reads show that lifetime.

    It can change within a chat, so a write goes by the next telling pause, or else by the last. A
    chat with none goes by most of the person's pauses, unless it has just one turn: that is how a
    subagent looks, and theirs are 5-minute writes.
    """
    by_chat = list(map(_outlasted, chats))
    every_pause = [held for pauses in by_chat for held in pauses.values()]
    is_usual = sum(every_pause) > len(every_pause) / 2
    for requests, pauses in zip(chats, by_chat, strict=True):
        has_turns = requests[0].turn_id != requests[-1].turn_id
        is_long = pauses[max(pauses)] if pauses else is_usual and has_turns
        for request in reversed(requests):
            is_long = pauses.get(request.seq, is_long)
            if is_long:
                request.cache_write_1h_tokens = request.cache_write_tokens
