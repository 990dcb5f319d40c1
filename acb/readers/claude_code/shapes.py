"""The fields of a Claude Code log that are read, and the small rows that a log comes to.

Text stays undecoded until someone asks for it. The rows pass between processes.
"""

from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, field

from acb.readers.offers import Item
from acb.readers.row_types import Limit, Request, Usage
from acb.readers.texts import Measured

ABSENT = Raw(b"null")
EMPTY = Raw(b"")
SIDE_CALLS = "model-calls"  # the subagent under whose name calls outside the chat are logged
START = -1  # the position, among a chain's entries, before any response


class Writes(Struct, gc=False):
    ephemeral_5m_input_tokens: int | None = None
    ephemeral_1h_input_tokens: int | None = None


class Counts(Struct, gc=False):
    """A response's usage, or that of one of the calls that the server made for it."""

    input_tokens: int | None = None
    output_tokens: int | None = 0
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_creation: Writes | None = None
    output_tokens_details: dict[str, Any] | None = None
    speed: str | None = None
    service_tier: str | None = None
    inference_geo: str | None = None
    iterations: "list[Counts] | None" = None
    type: str | None = None
    model: str | None = None

    def usage(self) -> Usage:
        fresh = self.input_tokens or 0
        read = self.cache_read_input_tokens
        write = self.cache_creation_input_tokens
        hour = None
        if split := self.cache_creation:
            hour = split.ephemeral_1h_input_tokens
            # Before 2.1.152, writes could be in the split alone.
            write = write or (hour or 0) + (split.ephemeral_5m_input_tokens or 0) or write
        prompt = fresh + (read or 0) + (write or 0) if fresh >= 0 else -1
        return Usage(prompt, read, self.output_tokens, write, hour)


class Block(Struct, gc=False):
    type: str | None = None
    id: str | None = None
    name: str | None = None
    tool_use_id: str | None = None
    is_error: bool | None = None
    text: Raw = ABSENT
    thinking: Raw = ABSENT
    input: Raw = ABSENT
    content: Raw = ABSENT


class Body(Struct, gc=False):
    role: str | None = None
    id: str | None = None
    model: str | None = None
    usage: Counts | None = None
    diagnostics: dict[str, Any] | None = None
    context_management: dict[str, Any] | None = None
    content: list[Block] | str | None = None
    stop_reason: Any = None

    def blocks(self) -> list[Block]:
        return self.content if type(self.content) is list else []


class Detail(Struct, gc=False, rename="camel"):
    """An attachment, or the data of a progress line, which can hold a whole line of a subagent."""

    type: str | None = None
    hook_name: str | None = None
    agent_id: str | None = None
    message: "Line | str | None" = None
    # Of a side call.
    source: Any = None
    sent: Any = None
    came: Any = None
    # Of an attachment. These hold the text that it adds to the prompt.
    command_mode: Any = None
    prompt: Raw = EMPTY
    content: Raw = EMPTY
    snippet: Raw = EMPTY
    files: Raw = EMPTY
    added_lines: Raw = EMPTY
    added_blocks: Raw = EMPTY
    # These name what it adds.
    names: Raw = EMPTY
    added_names: Raw = EMPTY
    readded_names: Raw = EMPTY
    added_types: Raw = EMPTY
    command: Any = None


class Line(Struct, gc=False, rename="camel"):
    """The commonest fields come first, in the order of the logs, which is the fastest to decode."""

    parent_uuid: str | None = None
    is_sidechain: bool | None = None
    cwd: str | None = None
    session_id: str | None = None
    version: str | None = None
    agent_id: str | None = None
    message: Body | str | None = None
    request_id: str | None = None
    request_ref: Any = None
    type: str = ""
    data: Detail | str | None = None
    uuid: str | None = None
    timestamp: datetime | None = None
    tool_use_result: Raw = ABSENT
    effort: str | int | None = None
    subtype: str | None = None
    forked_from: Any = None
    is_meta: bool | None = None
    origin: Any = None
    # The call that brought this text, such as a Skill's.
    source_tool: Any = field(default=None, name="sourceToolUseID")
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    compact_metadata: dict[str, Any] | None = None
    custom_title: str | None = None
    ai_title: str | None = None
    content: Raw = ABSENT
    attachment: Detail | None = None
    # The rest belong to lines outside the chat: the request records, the route and the running
    # total.
    id: Any = None
    hash: Any = None
    shape_hash: Any = None
    shape: Raw = ABSENT
    params: Raw = ABSENT
    base: Any = None
    keep: Any = 0
    tail: Any = ()
    provider: Any = None
    model_usage: Any = None


class Response(Struct, gc=False):
    id: str
    logged: float  # epoch milliseconds, as are all times here
    request: Request
    events: list[str] = []
    # The position, among the entries, of the response that a rewind went back to.
    rewound_to: int | None = None
    calls: list[Counts] | None = None  # where the server made several
    # What it is the first to be offered, as `Offers` takes it, and the Skills that the user called.
    attached: list[Item] = []
    declared: dict[str, list[Item]] = {}
    commands: list[str] = []


class Turn(Struct, gc=False):
    id: str


class Summary(Struct, gc=False):
    uuid: str | None
    time: float
    trigger: str | None
    tokens_before: int | None


class Piece(Struct, gc=False):
    kind: str
    size: Measured
    call_id: str | None = None
    tool: str = ""
    failed: bool = False
    target: str | None = None


class Text(Struct, gc=False):
    uuid: str | None
    time: float
    sender: str
    opens_message: bool
    pieces: list[Piece]


class Chain(Struct, gc=False):
    """The main chat of a log, or one subagent."""

    agent: str | None
    in_progress_lines: bool
    entries: list[Response | Turn | Summary | Text]

    def responses(self) -> list[Response]:
        return [entry for entry in self.entries if type(entry) is Response]


class Log(Struct, gc=False):
    path: Path
    session: str = ""
    folder: str | None = None
    custom_title: str | None = None
    ai_title: str | None = None
    forked: bool = False
    copied: bool = False  # it opens with another session's lines
    goes_on_from: str | None = None  # the line, in another log, that its chat follows
    last_line: str | None = None
    chains: list[Chain] = []
    reused_ids: set[str] = set()  # a relay can give every response one id
    gateway: bool | None = None  # None if no line names the route
    subagents: dict[str, str | None] = {}  # those that ran, with their types
    subagent_times: dict[str, float] = {}  # when each one's result came
    limits: list[Limit] = []
    own_total: int = 0  # the prompt tokens that Claude Code itself has counted in the session
