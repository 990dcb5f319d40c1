"""Follow one Codex log, line by line."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Raw

from acb.readers.codex.opening import Opening, tool_name
from acb.readers.codex.payloads import (
    NO_COUNTS,
    USER_MESSAGE,
    Counts,
    Line,
    Payload,
    counts_in,
    forked_from,
    limit_windows,
    spawned_by,
    subagent_type,
)
from acb.readers.history import Conversation
from acb.readers.log_fields import Row
from acb.readers.row_types import NOTICE, Request, Usage
from acb.readers.targets import target_of
from acb.readers.texts import is_notice, text_of

REPLAY_MS = 5000  # a fork replays its parent's lines at once, with new times
EVENTS = {"turn_aborted": "interrupt", "error": "api_error", "stream_error": "api_error"}
SKILL = re.compile(rb'"text":"<skill>')
WEEK_MINUTES = 10_080
WAITS = ("wait", "wait_agent", "write_stdin", "sleep")
# write_stdin only waits if it has no characters to send.
TYPES_INPUT = re.compile(rb'"chars\\": ?\\"(?!\\")')
FINISHED = re.compile(
    rb'Process exited with|Script (?:completed|failed|terminated)|timed_out\\": ?false'
)
STATUS_BYTES = 200  # a result opens with its status


class Step(NamedTuple):
    """Where a thread stood after a line."""

    ordinal: int
    time: float
    request: Request | None


class Unpaired(NamedTuple):
    """Newer versions log each request twice, in two types of line. This has come once so far."""

    line_type: str
    counts: Counts
    request: Request


class Rollout:
    """`threads` holds the logs that were read before this one, and `responses` their requests."""

    def __init__(
        self,
        chat: Conversation,
        meta: Row,
        began: float,
        threads: dict[str, "Rollout"],
        responses: dict[str, Request],
    ) -> None:
        self.chat = chat
        self.began = began
        self.responses = responses
        self.provider = meta.get("model_provider")
        self.version = meta.get("cli_version")
        self.paginated = meta.get("history_mode") == "paginated"

        # What it takes over from its parent.
        base = meta.get("history_base") or {}
        self.parent_id = forked_from(meta) or spawned_by(meta)
        self.parent: Rollout | None = threads.get(self.parent_id or chat.id)
        self.replays = bool(meta.get("forked_from_id")) and not base
        self.own_from = meta.get("subagent_history_start_ordinal") or 0

        # The lines so far.
        self.lines = 0
        self.context = Payload()  # the latest turn's model and effort
        self.service_tier: str | None = None
        self.total = NO_COUNTS  # Codex's own running total
        self.by_total: dict[object, Request | None] = {}  # a replayed count has the same total
        self.unpaired: Unpaired | None = None
        self.summary_calls: set[str | None] = set()
        self.steps: list[Step] = []
        self.before_turns: list[Request | None] = []
        self.in_turn = False
        self.last_input: float | None = None
        self.stated_cause: str | None = None
        # Until a call's result comes: its tool, and whether it only waits.
        self.calls: dict[str, tuple[str, bool]] = {}

        # The reply under way. Its usage is logged late, after its tools have run, so these events
        # and results are held back for the request after it.
        self.started: float | None = None
        self.after_reply: list[str] = []
        self.results: list[tuple[str | None, int, bool]] = []

        self.describe(meta, threads)
        self.opening = Opening(chat, meta)
        if forked_from(meta):
            end = base.get("end_ordinal_exclusive") or meta.get("forked_from_ordinal_exclusive")
            self.fork(end)

    def describe(self, meta: Row, threads: dict[str, "Rollout"]) -> None:
        source = meta.get("source")
        has_subagent_source = isinstance(source, dict) and "subagent" in source
        is_subagent = has_subagent_source or meta.get("thread_source") == "subagent"
        facts = self.chat.facts
        facts["subagent"] = is_subagent
        facts["subagent_type"] = subagent_type(meta) if is_subagent else None
        facts["session_id"] = self.chat.id
        facts["folder"] = meta.get("cwd")
        if not is_subagent:
            return
        if spawner := threads.get(spawned_by(meta) or self.parent_id or ""):
            facts["session_id"] = spawner.chat.facts["session_id"] or self.chat.id
            facts["folder"] = spawner.chat.facts["folder"] or facts["folder"]
        else:
            named = meta.get("session_id"), spawned_by(meta), self.parent_id
            others = (name for name in named if name and name != self.chat.id)
            facts["session_id"] = next(others, self.chat.id)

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

    def counted(self, payload: Payload, time: float) -> tuple[Counts, object]:
        """A line's counts, and what a replay of it would have in common with it."""
        if not payload.info:
            return counts_in(payload.usage), time
        before = self.total
        self.total = counts_in(payload.info.get("total_token_usage"))
        if self.total == before and any(before):  # the last count is only logged again
            return NO_COUNTS, time
        if "last_token_usage" in payload.info:
            counts = counts_in(payload.info["last_token_usage"])
        else:
            counts = Counts._make(now - then for now, then in zip(self.total, before, strict=True))
        return counts, self.total if any(self.total) else time

    def earlier_copies(self, response_id: str | None, key: object) -> list[Request | None]:
        """The request as it was counted before, if it was."""
        if response_id:
            return [self.responses[response_id]] if response_id in self.responses else []
        return [rollout.by_total[key] for rollout in self.lineage() if key in rollout.by_total]

    def repeats(self, request: Request | None) -> None:
        """The line replays this request, or one that we have no log of."""
        if request is None or request.purpose == "chat":
            self.chat.continues(request)
            if request is None or request.conversation_id != self.chat.id:
                self.chat.events.add("fork")
        self.end_reply()

    def read_usage(self, line: Line, time: float, replayed: bool) -> None:
        payload = line.payload
        counts, key = self.counted(payload, time)
        if not counts.input_tokens and not counts.output_tokens:
            return
        copies = self.earlier_copies(payload.response_id, key)
        twin = self.unpaired
        request: Request | None
        if twin and twin.line_type != line.type and twin.counts == counts:
            request = twin.request
            self.unpaired = None
        elif copies or replayed:
            request = copies[0] if copies else None
            self.repeats(request)
        else:
            request = self.add_request(counts, time, payload.response_id)
            self.unpaired = Unpaired(line.type, counts, request)
        self.by_total[key] = request
        if request and payload.response_id:
            self.responses[payload.response_id] = request
            request.request_id = request.request_id or payload.response_id
        if request and not copies and payload.rate_limits:
            _note_weekly_limit(request, payload.rate_limits, time)
        ordinal = self.lines if line.ordinal is None else line.ordinal
        self.steps.append(Step(ordinal, time, self.chat.previous))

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
        self.stated_cause = None
        if not self.started:
            self.last_input = None
        self.end_reply()
        return request

    def end_reply(self) -> None:
        self.chat.events.update(self.after_reply)
        for result in self.results:
            self.chat.carries(*result)
        self.started = None
        self.after_reply = []
        self.results = []

    def note_carried(self, payload: Payload, kind: str) -> None:
        if kind.endswith("_call"):
            waits = payload.name in WAITS and not TYPES_INPUT.search(payload.arguments)
            self.calls[str(payload.call_id)] = (
                tool_name(payload.name or kind, payload.namespace),
                waits,
            )
        elif kind.endswith("_output"):
            tool, waits = self.calls.pop(str(payload.call_id), ("unknown", False))
            is_wait = waits and not FINISHED.search(payload.output, 0, STATUS_BYTES)
            self.results.append((tool, len(payload.output), is_wait))
        elif payload.role in ("user", "developer"):
            author = None if _is_typed(self.chat, payload) else NOTICE
            self.results.append((author, len(payload.content), False))
        if self.results and self.started is None:
            self.chat.carries(*self.results.pop())

    def read_item(self, payload: Payload, time: float) -> None:
        kind = payload.type or ""
        from_model = payload.role == "assistant" or kind == "reasoning" or kind.endswith("_call")
        opens_reply = from_model and self.started is None
        if opens_reply:
            self.started = self.last_input or time
            self.last_input = None
        elif not from_model:
            self.last_input = time
        self.note_carried(payload, kind)
        if kind == "tool_search_call":
            self.after_reply.append("tool_search")
        elif payload.role == "user" and SKILL.search(payload.content):
            self.chat.events.add("skill")
        if payload.role in ("user", "developer"):
            is_start = not self.chat.opened or self.chat.summary is not None
            self.opening.read(payload, is_start and self.started is None)
        later = 0 if self.started is None else 1
        if kind.endswith(("_call", "_output")) or not self.chat.history.usage_only:
            if opens_reply:
                self.chat.message(time, "ai")
            elif not from_model:
                self.chat.message(time, "tool" if kind.endswith("_output") else "user")
            _add_parts(self.opening, payload, from_model, later)

    def read_compaction(self, payload: Payload, time: float) -> None:
        chat = self.chat
        self.summary_calls.add(payload.compaction_response_id)
        call = self.responses.get(payload.compaction_response_id or "")
        if call and call is chat.previous:
            chat.was_side_call("summary")
            self.steps = [step for step in self.steps if step.request is not call]
        chat.compaction(time, tokens_before=call.prompt_tokens if call else None)
        self.last_input = time
        if not chat.history.usage_only:
            chat.message(time, "summary")
            chat.part("summary", _text(payload.message))

    def note_limits(self, limits: Row, time: float) -> None:
        for minutes, used, resets in limit_windows(limits, time):
            if used == 1 and (resets or time) >= time:
                self.chat.history.limit_reached(time, minutes, resets)

    def roll_back(self, turns: int) -> None:
        kept = max(len(self.before_turns) - turns, 0)
        undone = self.before_turns[kept:]
        del self.before_turns[kept:]
        # Back at the start, the first request is the one with nearly the same prompt.
        first = self.steps[0].request if self.steps else None
        self.chat.rolls_back((undone[0] or first) if undone else None)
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
        payload = line.payload
        time = line.timestamp.timestamp() * 1000
        if line.type == "session_meta" and payload.id != self.chat.id and self.lines:
            self.replays = True  # the parent's header opens a replay
        numbered_as_parents = line.ordinal is not None and line.ordinal < self.own_from
        inherited = numbered_as_parents or (bool(self.parent_id) and time < self.began)
        just_forked = self.replays and time < self.began + REPLAY_MS
        if payload.rate_limits and not inherited and not just_forked:
            self.note_limits(payload.rate_limits, time)
        if line.type == "token_usage_record" or payload.type == "token_count":
            # Without the parent's log, only its time tells a replayed count from a new one.
            seems_replayed = just_forked and not self.parent and payload.type == "token_count"
            self.read_usage(line, time, replayed=inherited or seems_replayed)
        elif line.type == "turn_context":
            # Not the payload itself: its undecoded text would keep a chunk of the file in memory.
            self.context = Payload(
                model=payload.model, effort=payload.effort, turn_id=payload.turn_id
            )
            self.chat.turn_id = payload.turn_id or self.chat.turn_id
            self.last_input = time
        elif payload.type == "user_message" or (self.paginated and payload.item == USER_MESSAGE):
            self.end_reply()
            self.chat.turn_id = self.context.turn_id or str(time)
            self.last_input = time
            self.before_turns.append(self.chat.previous)
        elif payload.thread_settings:
            self.service_tier = payload.thread_settings.get("service_tier") or "default"
        elif not inherited and not just_forked:
            self.read_event(line, time)
        if payload.type in ("task_started", "task_complete", "turn_aborted"):
            self.in_turn = payload.type == "task_started"
        self.lines += 1


def _note_weekly_limit(request: Request, limits: Row, time: float) -> None:
    if limits.get("limit_id") not in (None, "codex"):  # a model may have a limit of its own
        return
    for minutes, used, resets in limit_windows(limits, time):
        if minutes == WEEK_MINUTES:
            request.weekly_limit_used = used
            request.weekly_limit_resets = resets


def _text(*fields: Raw) -> str:
    """The text of the first field that is not empty."""
    for field in fields:
        if value := json.loads(bytes(field) or "null"):
            return text_of(value)
    return ""


def _is_typed(chat: Conversation, item: Payload) -> bool:
    """What a subagent is told comes from the agent."""
    return item.role == "user" and not chat.facts["subagent"] and not is_notice(_text(item.content))


def _add_parts(opening: Opening, item: Payload, from_model: bool, later: int) -> None:
    chat = opening.chat
    kind = item.type or ""
    call_id = str(item.call_id)
    if kind == "reasoning":
        chat.part("thinking", _text(item.content, item.summary), later)
    elif kind.endswith("_call"):
        tool = tool_name(item.name or kind, item.namespace)
        arguments = _text(item.arguments, item.input)
        target = target_of(tool, arguments or item.action, chat.facts["folder"])
        chat.tool_call(call_id, tool, arguments, later, target)
        opening.note_uses(tool, arguments, later)
    elif kind.endswith("_output"):
        chat.tool_result(call_id, _text(item.output), later=later)
    elif from_model:
        chat.part("reply", _text(item.content), later)
    else:
        chat.part("user" if _is_typed(chat, item) else "notice", _text(item.content), later)
