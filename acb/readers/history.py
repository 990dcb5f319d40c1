"""What a reader fills in as it goes. `to_account` turns it into frames."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acb.readers.offers import Offers
from acb.readers.row_types import (
    Compaction,
    Limit,
    Message,
    Offered,
    Part,
    Request,
    Skip,
    ToolCall,
    Usage,
    Use,
)
from acb.readers.targets import used_by
from acb.readers.texts import Measured, measure
from acb.skills import InputError
from acb.words import problem

if TYPE_CHECKING:
    import pandas as pd

    from acb.settings import Price


# The tables of a history, other than its requests, whose rows belong to a conversation.
OF_CONVERSATIONS = ("messages", "parts", "tool_calls", "offered", "uses", "compactions", "skips")


def _tell_nobody(size: int) -> None:
    pass


class History:
    def __init__(self, source: str, *, text: bool = False, usage_only: bool = False) -> None:
        self.source = source
        self.text = text  # whether the messages' text is kept
        self.usage_only = usage_only
        self.conversations: dict[str, Conversation] = {}
        self.requests: list[Request] = []
        self.messages: list[Message] = []
        self.parts: list[Part] = []
        self.tool_calls: list[ToolCall] = []
        self.offered: list[Offered] = []
        self.uses: list[Use] = []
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
        # The user's own columns, with a row for each of `requests`.
        self.extra_columns: pd.DataFrame | None = None
        self.advance: Callable[[int], None] = _tell_nobody  # is told of the bytes read

    def blank(self) -> "History":
        """An empty history that is to be read in the same way."""
        return History(self.source, text=self.text, usage_only=self.usage_only)

    def extend(self, part: "History") -> None:
        """Take over what was read into a `blank` of this history. They share no conversation."""
        start = len(self.requests)
        for request in part.requests:
            request.seq += start
            if request.previous_seq is not None:
                request.previous_seq += start
        self.requests += part.requests
        for table in OF_CONVERSATIONS:
            getattr(self, table).extend(getattr(part, table))
        self.conversations |= part.conversations
        self.limits += part.limits
        self.skipped += part.skipped
        self.faults |= part.faults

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
        """A line shows a usage limit as used up. Lines about the same spell become one row."""
        self.limits.append(Limit(self.source, window_minutes, time, resets))


class Conversation:
    """A chain of requests, each of which could reuse the prompt of the one before."""

    def __init__(self, history: History, name: str) -> None:
        self.history = history
        self.id = name
        # Columns of `conversations`, and the `folder` that it started in.
        self.facts: dict[str, Any] = {}
        self.events: set[str] = set()  # since the last request
        self.turn_id: str | None = None
        self.step = 0  # chat rows so far
        self.previous: Request | None = None
        self.opened = False  # whether the next request has one before it, be it known or not
        self.summary: Compaction | None = None  # written, and not yet sent
        self.offers = Offers()
        self._carried: dict[str | None, int] = {}  # since the last request
        self._only_waits = False
        # `previous` and `summary`, as they were before the latest request.
        self._undo: tuple[Request | None, Compaction | None] = None, None
        self._turn_steps: dict[str | None, tuple[int, int]] = {}  # where each turn starts and ends
        self._span: tuple[int, int] | None = None  # that of the turn that was entered
        self._message = Message(name, None, "")
        self._waiting: dict[str | None, deque[ToolCall]] = {}  # for their results

    def request(
        self, time: float, model: str | None, usage: Usage, purpose: str = "chat", **columns: Any
    ) -> Request:
        return self.add(Request(time, model, *usage, purpose=purpose, **columns))

    def add(self, request: Request) -> Request:
        request.seq = len(self.history.requests)
        request.conversation_id = self.id
        self.history.requests.append(request)
        if request.purpose != "chat":
            request.for_conversation = self.id
            return request

        request.turn_id = self.turn_id
        request.step = self.step
        request.first = not self.opened
        request.previous_seq = self.previous.seq if self.previous else None
        self._undo = self.previous, self.summary
        if self._carried:
            request.set_carried(self._carried)
            request.polling = self._only_waits
            self._carried = {}
        if self.events:
            request.events = " ".join(sorted(self.events)) if self.opened else ""
            self.events.clear()
        if self.summary:
            request.after_summary = True
            self.summary.step = self.step
            self.summary = None
        self._note_offers(request)

        turn_start, _ = self._turn_steps.get(self.turn_id, (self.step, None))
        self.step += 1
        self._turn_steps[self.turn_id] = turn_start, self.step
        self.previous = request
        self.opened = True
        return request

    def _note_offers(self, request: Request) -> None:
        history = self.history
        before = self.previous
        if before and not self.step and before.conversation_id != self.id:
            parent = history.conversations[str(before.conversation_id)]
            history.offered += self.offers.inherit(parent.offers, before.step or 0, self.id)
        history.offered += self.offers.sent(self.id, self.step, request.after_summary)

    def uses(self, kind: str, name: str, later: int = 0) -> None:
        """The user or the model called on a Skill or a subagent type."""
        self.history.uses.append(Use(self.id, self._step_of(later), kind, name))

    def _step_of(self, later: int) -> int:
        start, end = self._span or (self.step, math.inf)
        return int(min(start + later, end))

    def carries(self, tool: str | None, size: int, is_wait: bool = False) -> None:
        """Note something that the next chat request is the first to carry.

        `tool` names the tool whose result it is. It is `NOTICE` for text that the agent put in, and
        None for the user's words. `size` is the stored length, in any one unit. `is_wait` marks the
        result of a wait for something that is still running.
        """
        self._only_waits = is_wait and (self._only_waits or not self._carried)
        self._carried[tool] = self._carried.get(tool, 0) + size

    def was_side_call(self, purpose: str) -> None:
        """Take the latest request out of the chain, when a later line tells what it was for."""
        request = self.previous
        if not request:
            return
        self.previous, self.summary = self._undo
        self.opened = not request.first
        self.step -= 1
        self.events.update(request.events.split())

        request.purpose = purpose
        request.for_conversation = self.id
        request.set_carried({})  # the summary takes its place in the chat
        request.events = ""
        request.turn_id = request.step = request.previous_seq = None
        request.first = request.after_summary = request.polling = False

    def continues(self, request: Request | None, *events: str) -> None:
        """Carry on from a request that is counted elsewhere (a branch, fork or resume), or lost."""
        self.previous = request
        self.opened = True
        self.summary = None
        self.events = set(events)
        self._carried = {}
        if request and request.conversation_id != self.id:
            self.facts["parent_id"] = request.conversation_id

    def starts_afresh(self) -> None:
        """The user cleared the chat, so the next request is a first one."""
        self.continues(None)
        self.opened = False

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
        if state == "completed":
            self.summary = attempt
        return attempt

    def enter_turn(self, turn_id: str | None) -> None:
        """For a reader that gives all requests first: the next messages belong to this turn."""
        reached = self._span[1] if self._span else 0
        self.turn_id = turn_id
        self._span = self._turn_steps.get(turn_id, (reached, reached))

    def message(self, time: float | None, sender: str, **columns: Any) -> None:
        self._message = Message(self.id, time, sender, **columns)
        if not self.history.usage_only:
            self.history.messages.append(self._message)

    def part(self, kind: str, text: str | Measured, later: int = 0) -> Part:
        """Add to the latest message.

        The next request is the first to carry it, or the one that comes `later` requests after it.
        """
        measured = measure(text, self.history.text) if isinstance(text, str) else text
        message = self._message
        size = measured.chars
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
        part = Part(self.id, self._step_of(later), kind, measured.tokens)
        if not message.copied and not self.history.usage_only:
            self.history.parts.append(part)
        return part

    def tool_call(
        self,
        key: str | None,
        tool: str,
        text: str | Measured,
        later: int = 0,
        target: str | None = None,
    ) -> None:
        step = self.part("tool_call", text, later).step
        batch = later if self._span else step
        call = ToolCall(self.id, self.turn_id, step, batch, tool, target=target)
        if not self._message.copied:
            self.history.tool_calls.append(call)
            self._waiting.setdefault(key, deque()).append(call)
            if used := used_by(tool, target):
                self.uses(*used, later)

    def tool_result(
        self, key: str | None, text: str | Measured, failed: bool | None = None, later: int = 0
    ) -> None:
        """The result of the earliest unanswered call with this key."""
        result = measure(text, self.history.text, is_result=True) if isinstance(text, str) else text
        self.part("tool_result", result, later)
        if waiting := self._waiting.get(key):
            call = waiting.popleft()
            call.result_tokens = result.tokens
            call.pruned_tokens = result.pruned_tokens
            call.failed = failed
