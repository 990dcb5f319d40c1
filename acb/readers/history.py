"""What a reader fills in as it goes. `frames.py` turns it into an account."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from acb.readers.texts import Measured, measure
from acb.skills import InputError
from acb.words import problem

if TYPE_CHECKING:
    import pandas as pd

    from acb.settings import Price

LEDGER = {  # the columns of Operit's token_usage_records, and their types
    **dict.fromkeys(("id", "occurredAtMs"), "Int64"),
    **dict.fromkeys(("importKey", "configId", "provider", "model"), "str"),
    **dict.fromkeys(
        ("requestCount", "uncachedInputTokens", "cachedInputTokens", "cacheWriteTokens"), "Int64"
    ),
    **dict.fromkeys(("totalInputTokens", "outputTokens"), "Int64"),
}
NOTICE = "<notice>"  # in place of a tool's name: text that the agent put in as a user's message


class Usage(NamedTuple):
    """The prompt includes the cached and written parts. None is "not reported"."""

    prompt: int
    cached: int | None = None
    output: int | None = None
    write: int | None = None
    write_1h: int | None = None

    @property
    def total(self) -> int:
        return self.prompt + (self.output or 0)


@cache
def _as_words(*tools: str | None) -> str:
    return " ".join("_".join((tool or "").split()) or "unknown" for tool in tools)


class Request(Struct, gc=False, omit_defaults=True):
    """Times here are epoch milliseconds."""

    time: float
    model: str | None
    prompt_tokens: int
    cached_tokens: int | None
    output_tokens: int | None
    cache_write_tokens: int | None
    cache_write_1h_tokens: int | None
    seq: int = 0
    conversation_id: str | None = None
    purpose: str = "chat"
    for_conversation: str | None = None
    turn_id: str | None = None
    step: int | None = None
    previous_seq: int | None = None
    provider: str | None = None
    configuration: str | None = None
    effort: str | None = None
    grain: str = "request"
    calls: int | None = 1
    stated_cause: str | None = None
    stated_change: str | None = None
    estimated: bool = False
    first: bool = False
    after_summary: bool = False
    source: str | None = (
        None  # this and the next two are the history's or the conversation's unless given
    )
    project: str | None = None
    session_id: str | None = None
    version: str | None = None
    speed: str | None = None
    service_tier: str | None = None
    region: str | None = None
    reasoning_tokens: int | None = None
    weekly_limit_used: float | None = None
    weekly_limit_resets: float | None = None
    events: str = ""
    tools: str = ""
    tool_sizes: str = ""
    user_size: int = 0
    polling: bool = False
    gateway: bool = False
    recorded_cost: float | None = None
    subagent_type: str | None = None  # the conversation's unless given
    history: str | None = None
    stated_detail: str | None = None  # private, where `stated_change` can be shared
    app_tokens: int | None = (
        None  # Operit's own count of this prompt, which its summary trigger goes by
    )
    prefix_kept: bool = (
        False  # the log records both prompts, and this one only adds to the one before
    )
    notice_size: int = 0
    unlogged_output_tokens: int = (
        0  # estimated: what the log stores of the reply, beyond `output_tokens`
    )

    @property
    def usage(self) -> Usage:
        counts = (
            self.cached_tokens,
            self.output_tokens,
            self.cache_write_tokens,
            self.cache_write_1h_tokens,
        )
        return Usage(self.prompt_tokens, *counts)

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + (self.output_tokens or 0)

    def set_carried(self, sizes: dict[str | None, int]) -> None:
        """What it is the first to carry: the stored length by tool, of `NOTICE`s, and under None
        the user's words."""
        self.user_size, self.notice_size = sizes.pop(None, 0), sizes.pop(NOTICE, 0)
        self.tools, self.tool_sizes = _as_words(*sizes), " ".join(map(str, sizes.values()))

    def set_usage(self, usage: Usage) -> None:
        self.prompt_tokens, self.cached_tokens, self.output_tokens = (
            usage.prompt,
            usage.cached,
            usage.output,
        )
        self.cache_write_tokens, self.cache_write_1h_tokens = usage.write, usage.write_1h


class Message(Struct, gc=False):
    conversation_id: str
    time: float | None
    sender: str
    chars: int = 0
    text_chars: int = 0
    think_chars: int = 0
    tool_chars: int = 0
    think_blocks: int = 0
    has_tools: bool = False
    copied: bool = False
    inputTokens: int | None = None
    cachedInputTokens: int | None = None
    outputTokens: int | None = None
    text: str | None = None


class Part(Struct, gc=False):
    conversation_id: str
    step: int
    kind: str
    tokens: int


class ToolCall(Struct, gc=False):
    conversation_id: str
    turn_id: str | None
    step: int
    batch: int
    tool: str
    result_tokens: int | None = None
    pruned_tokens: int | None = None
    failed: bool | None = None


class ToolOffered(Struct, gc=False):
    conversation_id: str
    step: int
    tool: str
    tokens: int


class Compaction(Struct, gc=False):
    conversation_id: str
    time: float
    state: str
    trigger: str | None = None
    reason: str | None = None
    step: int | None = None
    tokens_before: int | None = None


class Skip(Struct, gc=False):
    """Something left out or corrected, of which we know where and when. It joins the counts in
    `skipped`."""

    conversation_id: str | None
    time: float
    kind: str
    count: int


class Limit(Struct, gc=False):
    source: str
    window: int | None  # minutes
    reached: float
    resets: float | None


class History:
    def __init__(self, source: str, *, text: bool = False, usage_only: bool = False) -> None:
        self.source, self.text, self.usage_only = source, text, usage_only
        self.conversations: dict[str, Conversation] = {}
        self.requests: list[Request] = []
        self.messages: list[Message] = []
        self.parts: list[Part] = []
        self.tool_calls: list[ToolCall] = []
        self.tools_offered: list[ToolOffered] = []
        self.compactions: list[Compaction] = []
        self.limits: list[Limit] = []
        self.ledger: list[tuple[Any, ...]] = []
        self.app_prices: dict[tuple[str, str, str], Price] = {}
        self.details: dict[str, Any] = {}
        self.skipped: Counter[str] = Counter()
        self.skips: list[Skip] = []
        self.faults: dict[Path, InputError] = {}  # the files that could not be read to their end
        self.superseded: set[Path] = set()  # the files whose content a newer one holds
        self.snapshot: datetime | None = None
        self.simulated = False
        self.extra_columns: pd.DataFrame | None = (
            None  # a user's own, with a row for each of `requests`
        )
        self.advance: Callable[[int], None] = lambda size: None  # told of the bytes read

    @contextmanager
    def reading(self, path: Path) -> Iterator[None]:
        """Note a file's fault and go on, so that one bad file never blocks the others."""
        try:
            yield
        except InputError as error:
            self.faults[path] = error
        except OSError as error:
            self.faults[path] = problem(
                "Cannot read {name}: {detail}.", name=error.filename or path, detail=error
            )
        except KeyError as error:
            self.faults[path] = problem(
                "{name} is damaged, or in a version of its format that acb does not know: the "
                "field {field} is missing.",
                name=path.name,
                field=error,
            )
        except (
            LookupError,
            TypeError,
            AttributeError,
            ValueError,
            OverflowError,
            RecursionError,
        ) as error:
            self.faults[path] = problem(
                "{name} is damaged, or in a version of its format that acb does not know: "
                "{detail}.",
                name=path.name,
                detail=error,
            )

    def conversation(self, name: str) -> "Conversation":
        if name not in self.conversations:
            self.conversations[name] = Conversation(self, name)
        return self.conversations[name]

    def request(self, time: float, model: str | None, usage: Usage, **columns: Any) -> Request:
        """A call that belongs to no conversation."""
        request = Request(time, model, *usage, len(self.requests), **columns)
        self.requests.append(request)
        return request

    def skip(self, request: Request, kind: str) -> None:
        self.skips.append(Skip(request.conversation_id, request.time, kind, 1))

    def limit_reached(
        self, time: float, window_minutes: int | None = None, resets: float | None = None
    ) -> None:
        """A line shows a usage limit as used up. The lines that show the same spell become one
        row."""
        self.limits.append(Limit(self.source, window_minutes, time, resets))


class Conversation:
    """A chain of requests, each of which could reuse the prompt of the one before."""

    def __init__(self, history: History, name: str) -> None:
        self.history, self.id = history, name
        self.facts: dict[
            str, Any
        ] = {}  # columns of `conversations`, and the `folder` that it started in
        self.events: set[str] = set()  # since the last request
        self.turn_id: str | None = None
        self.step = 0  # chat rows so far
        self.previous: Request | None = None
        self.opened = False
        self.summary: Compaction | None = None  # written, and not yet sent
        self._carried: dict[str | None, int] = {}  # since the last request
        self._only_waits = False
        self._undo: tuple[Request | None, Compaction | None] = None, None
        self._turn_steps: dict[str | None, list[int]] = {}
        self._span: Sequence[float] | None = None
        self._message = Message(name, None, "")
        self._waiting: dict[str | None, deque[ToolCall]] = {}

    def request(
        self, time: float, model: str | None, usage: Usage, purpose: str = "chat", **columns: Any
    ) -> Request:
        return self.add(Request(time, model, *usage, purpose=purpose, **columns))

    def add(self, request: Request) -> Request:
        request.seq, request.conversation_id, step = len(self.history.requests), self.id, self.step
        self.history.requests.append(request)
        if request.purpose != "chat":
            request.for_conversation = self.id
            return request
        request.turn_id, request.step, request.first = self.turn_id, step, not self.opened
        request.previous_seq = self.previous.seq if self.previous else None
        self._undo = self.previous, self.summary
        if self._carried:
            request.set_carried(self._carried)
            request.polling, self._carried = self._only_waits, {}
        if self.events:
            request.events = " ".join(sorted(self.events)) if self.opened else ""
            self.events.clear()
        if self.summary:
            request.after_summary, self.summary.step, self.summary = True, step, None
        self._turn_steps.setdefault(self.turn_id, [step, 0])[1] = self.step = step + 1
        self.previous, self.opened = request, True
        return request

    def carries(self, tool: str | None, size: int, is_wait: bool = False) -> None:
        """The next chat request is the first to carry this tool's result, a `NOTICE` or, with None,
        the user's words.

        `size` is the stored length, in any one unit. `is_wait` marks the result of a wait for
        something still running.
        """
        self._only_waits = is_wait and (self._only_waits or not self._carried)
        self._carried[tool] = self._carried.get(tool, 0) + size

    def was_side_call(self, purpose: str) -> None:
        """Take the latest request out of the chain, when a later line tells what it was for."""
        if request := self.previous:
            self.previous, self.summary = self._undo
            request.set_carried({})  # the summary takes its place in the chat
            self.opened, self.step = not request.first, self.step - 1
            self.events.update(request.events.split())
            request.purpose, request.for_conversation, request.events = purpose, self.id, ""
            request.turn_id = request.step = request.previous_seq = None
            request.first = request.after_summary = request.polling = False

    def continues(self, request: Request | None, *events: str) -> None:
        """Carry on from a request that is counted elsewhere (a branch, fork or resume), or lost."""
        self.previous, self.opened, self.summary, self.events = request, True, None, set(events)
        self._carried = {}
        if request and request.conversation_id != self.id:
            self.facts["parent_id"] = request.conversation_id

    def rolls_back(self, request: Request | None) -> None:
        """The user undid turns. The next request can reuse this one's prompt, if it is known."""
        self.previous = request or self.previous
        self.events.add("rollback")

    def compaction(
        self,
        time: float,
        state: str = "completed",
        trigger: str | None = None,
        reason: str | None = None,
        tokens_before: int | None = None,
    ) -> Compaction:
        """An attempt to summarise. The next request carries a completed one."""
        attempt = Compaction(self.id, time, state, trigger, reason, tokens_before=tokens_before)
        self.history.compactions.append(attempt)
        self.summary = attempt if state == "completed" else self.summary
        return attempt

    def enter_turn(self, turn_id: str | None) -> None:
        """For a reader that gives all requests first: the messages that follow belong to this
        turn."""
        reached = int(self._span[1]) if self._span else 0
        self.turn_id, self._span = turn_id, self._turn_steps.get(turn_id, (reached, reached))

    def message(self, time: float | None, sender: str, **columns: Any) -> None:
        self._message = Message(self.id, time, sender, **columns)
        self.history.messages.append(self._message)

    def part(self, kind: str, text: str | Measured, later: int = 0) -> Part:
        """Add to the latest message. The next request is the first to carry it, or the one `later`
        after that."""
        measured = measure(text, self.history.text) if isinstance(text, str) else text
        message, size = self._message, measured.chars
        message.chars += size
        if kind == "thinking":
            message.think_chars += size
            message.think_blocks += 1
        elif kind in ("tool_call", "tool_result"):
            message.tool_chars += size
            message.has_tools = True
        else:
            message.text_chars += size
        if self.history.text:
            message.text = (message.text or "") + measured.text
        start, end = self._span or (self.step, math.inf)
        part = Part(self.id, int(min(start + later, end)), kind, measured.tokens)
        if not message.copied:
            self.history.parts.append(part)
        return part

    def tool_call(self, key: str | None, tool: str, text: str | Measured, later: int = 0) -> None:
        step = self.part("tool_call", text, later).step
        call = ToolCall(self.id, self.turn_id, step, later if self._span else step, tool)
        if not self._message.copied:
            self.history.tool_calls.append(call)
            self._waiting.setdefault(key, deque()).append(call)

    def tool_result(
        self, key: str | None, text: str | Measured, failed: bool | None = None, later: int = 0
    ) -> None:
        """The result of the earliest unanswered call with this key."""
        result = measure(text, self.history.text, is_result=True) if isinstance(text, str) else text
        self.part("tool_result", result, later)
        if waiting := self._waiting.get(key):
            call = waiting.popleft()
            call.result_tokens, call.pruned_tokens, call.failed = (
                result.tokens,
                result.pruned_tokens,
                failed,
            )
