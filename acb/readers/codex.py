"""Codex CLI's rollout logs. A fork or subagent can replay its parent's lines, and each request is
counted once."""

import heapq
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Raw, Struct

from acb.readers.history import NOTICE, Conversation, History, Request, Usage
from acb.readers.json_files import ODD, chunks, first_line, json_batches, json_lines
from acb.readers.texts import is_notice, text_of

REPLAY_MS = 5000  # a fork replays its parent's lines at once, with new times
EVENTS = {"turn_aborted": "interrupt", "error": "api_error", "stream_error": "api_error"}
SKILL = re.compile(rb'"text":"<skill>')
WEEK_MINUTES = 10_080
WAITS = ("wait", "wait_agent", "write_stdin", "sleep")
TYPES_INPUT = re.compile(
    rb'"chars\\": ?\\"(?!\\")'
)  # write_stdin only waits if it has no characters to send
FINISHED = re.compile(
    rb'Process exited with|Script (?:completed|failed|terminated)|timed_out\\": ?false'
)
STATUS_BYTES = 200  # a result opens with its status
EMPTY = Raw(b"")
Row = dict[str, Any]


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
    call_id: Any = None
    arguments: Raw = EMPTY
    output: Raw = EMPTY
    content: Raw = EMPTY
    input: Raw = EMPTY
    summary: Raw = EMPTY
    message: Raw = EMPTY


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
    return (
        Counts._make([int(usage.get(name) or 0) for name in Counts._fields]) if usage else NO_COUNTS
    )


def limit_windows(limits: Row, time: float) -> Iterator[tuple[int | None, float, float | None]]:
    """Each window of the plan: its minutes, the share used, and when it resets."""
    for window in limits.get("primary"), limits.get("secondary"):
        if window and window.get("used_percent") is not None:
            at, within, minutes = (
                window.get("resets_at"),
                window.get("resets_in_seconds"),
                window.get("window_minutes"),
            )
            resets = (
                1000 * at
                if isinstance(at, int | float)
                else time + 1000 * within
                if within
                else None
            )
            # Some versions are a minute off in the window's length.
            yield (
                minutes and (round(minutes / 5) * 5 or minutes),
                min(window["used_percent"] / 100, 1),
                resets,
            )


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


class Step(NamedTuple):
    """Where a thread stood after a line."""

    ordinal: int
    time: float
    request: Request | None


class Rollout:
    """One log, line by line. `threads` holds the logs read before it, and `responses` their
    requests by id."""

    def __init__(
        self,
        chat: Conversation,
        meta: Row,
        began: float,
        threads: dict[str, "Rollout"],
        responses: dict[str, Request],
    ) -> None:
        self.chat, self.began, self.responses = chat, began, responses
        base = meta.get("history_base") or {}
        forked_from = base.get("thread_id") or meta.get("forked_from_id")
        self.parent_id = forked_from or spawned_by(meta)
        self.parent: Rollout | None = threads.get(self.parent_id or chat.id)
        self.replays = bool(meta.get("forked_from_id")) and not base
        self.own_from = meta.get("subagent_history_start_ordinal") or 0
        self.provider, self.version = meta.get("model_provider"), meta.get("cli_version")
        self.context = Payload()
        self.service_tier: str | None = None
        self.lines = 0
        self.total = NO_COUNTS
        self.by_total: dict[object, Request | None] = {}
        self.unpaired: tuple[str, Counts, Request] | None = None
        self.summary_calls: set[str | None] = set()
        self.steps: list[Step] = []
        self.before_turns: list[Request | None] = []
        self.in_turn = False
        self.last_input: float | None = None
        self.started: float | None = (
            None  # of the reply under way. Its usage is logged late, after its tools have run
        )
        self.after_reply: list[str] = []  # events that only the next request can feel
        self.results: list[
            tuple[str | None, int, bool]
        ] = []  # likewise, what only the next request carries
        self.calls: dict[
            str, tuple[str, bool]
        ] = {}  # until its result comes: the tool, and whether it only waits
        self.paginated = meta.get("history_mode") == "paginated"
        self.stated_cause: str | None = None
        self.describe(meta, threads)
        if forked_from:
            self.fork(
                base.get("end_ordinal_exclusive") or meta.get("forked_from_ordinal_exclusive")
            )

    def describe(self, meta: Row, threads: dict[str, "Rollout"]) -> None:
        source, facts = meta.get("source"), self.chat.facts
        subagent = meta.get("thread_source") == "subagent" or (
            isinstance(source, dict) and "subagent" in source
        )
        facts |= {"subagent": subagent, "session_id": self.chat.id, "folder": meta.get("cwd")}
        facts["subagent_type"] = subagent_type(meta) if subagent else None
        if subagent and (spawner := threads.get(spawned_by(meta) or self.parent_id or "")):
            facts |= {
                name: spawner.chat.facts[name] or facts[name] for name in ("session_id", "folder")
            }
        elif subagent:
            named = (meta.get("session_id"), spawned_by(meta), self.parent_id)
            facts["session_id"] = next(
                (name for name in named if name and name != self.chat.id), self.chat.id
            )

    def fork(self, end: int | None) -> None:
        """Go on from where the parent stood. A thread that names itself was reverted."""
        steps = reversed(self.parent.steps if self.parent else [])
        reached = (
            step for step in steps if (step.ordinal < end if end else step.time <= self.began)
        )
        request = next((step.request for step in reached), None)
        self.chat.continues(request, "rollback" if self.parent_id == self.chat.id else "fork")
        self.steps.append(Step(-1, self.began, request))

    def lineage(self) -> Iterator["Rollout"]:
        rollout: Rollout | None = self
        while rollout:
            yield rollout
            rollout = rollout.parent

    def read_usage(self, line: Line, time: float, replayed: bool) -> None:
        payload, counts = line.payload, counts_in(line.payload.usage)
        key: object = time
        if payload.info:
            before, self.total = self.total, counts_in(payload.info.get("total_token_usage"))
            if self.total == before and any(before):
                return
            key, counts = (
                self.total if any(self.total) else time,
                counts_in(payload.info.get("last_token_usage")),
            )
            if "last_token_usage" not in payload.info:
                counts = Counts._make(
                    now - then for now, then in zip(self.total, before, strict=True)
                )
        if not counts.input_tokens and not counts.output_tokens:
            return
        known = (
            [self.responses[payload.response_id]] if payload.response_id in self.responses else []
        )
        copies = (
            known
            if payload.response_id
            else [r.by_total[key] for r in self.lineage() if key in r.by_total]
        )
        request: Request | None
        if self.unpaired and self.unpaired[0] != line.type and self.unpaired[1] == counts:
            request, self.unpaired = (
                self.unpaired[2],
                None,
            )  # newer files log each request both ways
        elif copies or replayed:
            request = next(iter(copies), None)
            if request is None or request.purpose == "chat":
                is_own = request and request.conversation_id == self.chat.id
                self.chat.continues(request, *() if is_own else ("fork",))
            self.end_reply()
        else:
            request = self.add_request(counts, time, payload.response_id)
            self.unpaired = line.type, counts, request
        self.by_total[key] = request
        if request and payload.response_id:
            self.responses[payload.response_id] = request
        limits = payload.rate_limits or {}
        if (
            request and not copies and limits.get("limit_id") in (None, "codex")
        ):  # a model may have its own limit
            for minutes, used, resets in limit_windows(limits, time):
                if minutes == WEEK_MINUTES:
                    request.weekly_limit_used, request.weekly_limit_resets = used, resets
        self.steps.append(
            Step(self.lines if line.ordinal is None else line.ordinal, time, self.chat.previous)
        )

    def add_request(self, counts: Counts, time: float, response_id: str | None) -> Request:
        request = self.chat.request(
            min(self.started or self.last_input or time, time),
            self.context.model,
            Usage(
                counts.input_tokens,
                counts.cached_input_tokens,
                counts.output_tokens,
                counts.cache_write_input_tokens,
            ),
            "summary" if response_id and response_id in self.summary_calls else "chat",
            provider=self.provider,
            version=self.version,
            effort=self.context.effort,
            service_tier=self.service_tier,
            reasoning_tokens=counts.reasoning_output_tokens,
            stated_cause=self.stated_cause,
            gateway=self.provider not in (None, "openai"),
        )
        self.stated_cause, self.last_input = None, self.last_input if self.started else None
        self.end_reply()
        return request

    def end_reply(self) -> None:
        self.chat.events.update(self.after_reply)
        for result in self.results:
            self.chat.carries(*result)
        self.started, self.after_reply, self.results = None, [], []

    def note_carried(self, payload: Payload, kind: str) -> None:
        if kind.endswith("_call"):
            waits = payload.name in WAITS and not TYPES_INPUT.search(payload.arguments)
            self.calls[str(payload.call_id)] = str(payload.name or kind), waits
        elif kind.endswith("_output"):
            tool, waits = self.calls.pop(str(payload.call_id), ("unknown", False))
            is_wait = waits and not FINISHED.search(payload.output, 0, STATUS_BYTES)
            self.results.append((tool, len(payload.output), is_wait))
        elif payload.role in ("user", "developer"):
            self.results.append(
                (None if _is_typed(self.chat, payload) else NOTICE, len(payload.content), False)
            )
        if self.results and self.started is None:
            self.chat.carries(*self.results.pop())

    def read_item(self, payload: Payload, time: float) -> None:
        kind = payload.type or ""
        from_model = payload.role == "assistant" or kind == "reasoning" or kind.endswith("_call")
        opens_reply = from_model and self.started is None
        if opens_reply:
            self.started, self.last_input = self.last_input or time, None
        elif not from_model:
            self.last_input = time
        self.note_carried(payload, kind)
        if kind == "tool_search_call":
            self.after_reply.append("tool_search")
        elif payload.role == "user" and SKILL.search(payload.content):
            self.chat.events.add("skill")
        if not self.chat.history.usage_only:
            if opens_reply or not from_model:
                self.chat.message(
                    time, "ai" if from_model else "tool" if kind.endswith("_output") else "user"
                )
            _add_parts(self.chat, payload, from_model, int(self.started is not None))

    def read_compaction(self, payload: Payload, time: float) -> None:
        chat = self.chat
        self.summary_calls.add(payload.compaction_response_id)
        if (
            call := self.responses.get(payload.compaction_response_id or "")
        ) and call is chat.previous:
            chat.was_side_call("summary")
            self.steps = [step for step in self.steps if step.request is not call]
        chat.compaction(time, tokens_before=call.prompt_tokens if call else None)
        self.last_input = time
        if not chat.history.usage_only:
            chat.message(time, "summary")
            chat.part("summary", _text(payload.message))

    def roll_back(self, turns: int) -> None:
        kept = max(len(self.before_turns) - turns, 0)
        undone, self.before_turns = self.before_turns[kept:], self.before_turns[:kept]
        # Back at the start, the first request is the one with nearly the same prompt.
        first = next((step.request for step in self.steps), None)
        self.chat.rolls_back(undone[0] or first if undone else None)
        self.stated_cause = "messages_changed"

    def read_event(self, line: Line, time: float) -> None:
        """A line that is the thread's own, and no copy of its parent's."""
        payload = line.payload
        if line.type == "response_item":
            self.read_item(payload, time)
        elif line.type == "compacted":
            self.read_compaction(payload, time)
        elif line.type == "session_meta" and payload.id == self.chat.id and self.lines:
            self.version = payload.cli_version or self.version
            if not self.in_turn:  # within a turn, the header is written again only to update it
                self.chat.events.add("resume")
        elif payload.type == "thread_rolled_back":
            self.roll_back(payload.num_turns or 0)
        elif payload.type in EVENTS:
            self.chat.events.add(EVENTS[payload.type])

    def read_line(self, line: Line) -> None:
        payload, time = line.payload, line.timestamp.timestamp() * 1000
        if line.type == "session_meta" and payload.id != self.chat.id and self.lines:
            self.replays = True  # the parent's header opens a replay
        numbered_as_parents = line.ordinal is not None and line.ordinal < self.own_from
        inherited = numbered_as_parents or (bool(self.parent_id) and time < self.began)
        just_forked = self.replays and time < self.began + REPLAY_MS
        if payload.rate_limits and not inherited and not just_forked:
            for minutes, used, resets in limit_windows(payload.rate_limits, time):
                if used == 1 and (resets or time) >= time:
                    self.chat.history.limit_reached(time, minutes, resets)
        if line.type == "token_usage_record" or payload.type == "token_count":
            # Without the parent's log, only its time tells a replayed count from a new one.
            self.read_usage(
                line,
                time,
                inherited or (just_forked and not self.parent and payload.type == "token_count"),
            )
        elif line.type == "turn_context":
            # Not the payload itself: its undecoded text would keep a chunk of the file in memory.
            self.context = Payload(
                model=payload.model, effort=payload.effort, turn_id=payload.turn_id
            )
            self.chat.turn_id = payload.turn_id or self.chat.turn_id
            self.last_input = time
        elif payload.type == "user_message" or (self.paginated and payload.item == USER_MESSAGE):
            self.end_reply()
            self.chat.turn_id, self.last_input = self.context.turn_id or str(time), time
            self.before_turns.append(self.chat.previous)
        elif payload.thread_settings:
            self.service_tier = payload.thread_settings.get("service_tier") or "default"
        elif not inherited and not just_forked:
            self.read_event(line, time)
        if payload.type in ("task_started", "task_complete", "turn_aborted"):
            self.in_turn = payload.type == "task_started"
        self.lines += 1


def _text(*fields: Raw) -> str:
    """The text of the first field that is not empty."""
    return text_of(
        next(filter(None, (json.loads(bytes(field) or "null") for field in fields)), None)
    )


def _is_typed(chat: Conversation, item: Payload) -> bool:
    """What a subagent is told comes from the agent."""
    return item.role == "user" and not chat.facts["subagent"] and not is_notice(_text(item.content))


def _add_parts(chat: Conversation, item: Payload, from_model: bool, later: int) -> None:
    kind, call_id = item.type or "", str(item.call_id)
    if kind == "reasoning":
        chat.part("thinking", _text(item.content, item.summary), later)
    elif kind.endswith("_call"):
        chat.tool_call(call_id, item.name or kind, _text(item.arguments, item.input), later)
    elif kind.endswith("_output"):
        chat.tool_result(call_id, _text(item.output), later=later)
    else:
        chat.part(
            "reply" if from_model else "user" if _is_typed(chat, item) else "notice",
            _text(item.content),
            later,
        )


def _titles(files: Sequence[Path], history: History) -> dict[Any, Any]:
    logs = {
        folder
        for path in files
        for folder in path.parents
        if folder.name in ("sessions", "archived_sessions")
    }
    titles: dict[Any, Any] = {}
    for index in sorted({folder.parent / "session_index.jsonl" for folder in logs}):
        if index.is_file():
            with history.reading(index):
                titles |= {
                    row.get("id"): row.get("thread_name")
                    for row, _ in json_lines(index, Row, history)
                }
    return titles


class Start(NamedTuple):
    """How a file begins. Sorted by these, parents come first, whatever the files are called."""

    time: float
    thread: str  # the file's name, if it has lost its header
    path: Path
    stray_line: bytes = b""  # its first readable line, if it has lost its header


def _start(path: Path) -> Start:
    trial, name = History(""), path.name.partition(".")[0]
    with suppress(ValueError, OSError):  # faults are left for the full reading to report
        for line, raw in json_lines(path, Line, trial, chunk_bytes=1):
            if line.type == "session_meta" and not +trial.skipped:
                name, raw = str(line.payload.id or name), b""
            return Start(line.timestamp.timestamp() * 1000, name, path, raw)
    return Start(0, name, path)


def _holds(path: Path, line: bytes) -> bool:
    with suppress(ValueError, OSError):
        return any(line in bytes(chunk) for chunk in chunks(path, History("")))
    return False


def _logs(files: Sequence[Path]) -> list[tuple[Start, list[Path]]]:
    """The files of each log, the largest first. An archived, packed or damaged copy joins the
    others."""
    starts: dict[Path, Start] = {}
    for start in sorted(map(_start, files), key=lambda start: (bool(start.stray_line), start)):
        # A fork can hold the same line, so a file with the same name is tried first.
        others = (
            sorted(starts, key=lambda other: not other.name.startswith(start.thread))
            if start.stray_line
            else []
        )
        starts[start.path] = next(
            (starts[other] for other in others if _holds(other, start.stray_line)), start
        )
    logs: dict[tuple[float, str], tuple[Start, list[Path]]] = {}
    for path in sorted(
        starts, key=lambda path: path.exists() and path.stat().st_size, reverse=True
    ):
        logs.setdefault((starts[path].time, starts[path].thread), (starts[path], []))[1].append(
            path
        )
    return sorted(logs.values())


def _lines(path: Path, history: History) -> Iterator[tuple[Line, bytes]]:
    with history.reading(path):
        yield from json_lines(path, Line, history)


def _lines_of_all(copies: Sequence[Path], history: History) -> Iterator[Line]:
    """Each line that any copy of a log has, once."""
    seen = set()
    for line, raw in heapq.merge(
        *(_lines(path, history) for path in copies), key=lambda pair: pair[0].timestamp
    ):
        if hash(raw) not in seen:
            seen.add(hash(raw))
            yield line


def read(files: Sequence[Path], history: History) -> None:
    titles = _titles(files, history)
    threads: dict[str, Rollout] = {}
    responses: dict[str, Request] = {}
    for start, (path, *copies) in _logs(files):
        with history.reading(path):
            one_file = chain.from_iterable(json_batches(path, Line, history))
            rollout = None
            for line in _lines_of_all([path, *copies], history) if copies else one_file:
                if rollout is None:
                    chat = history.conversation(start.thread)
                    chat.facts |= {"title": titles.get(start.thread), "log": path}
                    meta = {} if start.stray_line else first_line(start.path).get("payload", {})
                    rollout = threads[start.thread] = Rollout(
                        chat, meta, start.time, threads, responses
                    )
                try:  # not `one_record`, which is too slow for every line of a gigabyte
                    rollout.read_line(line)
                except ODD:
                    history.skipped["unreadable_lines"] += 1
