"""The fields of a Claude Code log that are read, and the small rows that a log comes to.

Text stays undecoded until someone asks for it. The rows pass between processes.
"""

from datetime import datetime
from typing import Any

from msgspec import Raw, Struct, field

from acb.readers.history import Limit, Request, Usage
from acb.readers.texts import Measured

ABSENT, EMPTY = Raw(b"null"), Raw(b"")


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
        fresh, read, write = (
            self.input_tokens or 0,
            self.cache_read_input_tokens,
            self.cache_creation_input_tokens,
        )
        hour = None
        if split := self.cache_creation:
            hour = split.ephemeral_1h_input_tokens
            # Before 2.1.152, writes could be in the split alone.
            write = write or (hour or 0) + (split.ephemeral_5m_input_tokens or 0) or write
        prompt = fresh + (read or 0) + (write or 0) if fresh >= 0 else -1
        return Usage(prompt, read, self.output_tokens, write, hour)


class Block(Struct, gc=False, omit_defaults=True):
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


class Detail(Struct, gc=False, rename="camel"):
    """An attachment, or the data of a progress line, which can hold a whole line of a subagent."""

    type: str | None = None
    hook_name: str | None = None
    agent_id: str | None = None
    message: "Line | str | None" = None
    source: Any = None  # this and the next two are a side call's
    sent: Any = None
    came: Any = None
    command_mode: Any = (
        None  # the rest are an attachment's, and hold the text that it adds to the prompt
    )
    prompt: Raw = EMPTY
    content: Raw = EMPTY
    snippet: Raw = EMPTY
    files: Raw = EMPTY
    added_lines: Raw = EMPTY
    added_blocks: Raw = EMPTY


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
    source_tool: Any = field(
        default=None, name="sourceToolUseID"
    )  # the call that brought this text, such as a Skill's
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


class Row(Struct, gc=False, array_like=True, tag=True):
    pass


class Response(Row):
    id: str
    logged: float  # epoch milliseconds, as are all times here
    request: Request
    events: list[str] = []
    rewound_to: int | None = (
        None  # the position, among the entries, of the response that a rewind went back to
    )
    calls: list[Counts] | None = None  # where the server made several
    tools_offered: dict[str, int] | None = None  # their tokens, where the list is new


class Turn(Row):
    id: str


class Summary(Row):
    uuid: str | None
    time: float
    trigger: str | None
    tokens_before: int | None


class Piece(Row):
    kind: str
    size: Measured
    call_id: str | None = None
    tool: str = ""
    failed: bool = False


class Text(Row):
    uuid: str | None
    time: float
    sender: str
    opens_message: bool
    pieces: list[Piece]


class Chain(Row):
    """The main chat of a log, or one subagent."""

    agent: str | None
    in_progress_lines: bool
    entries: list[Response | Turn | Summary | Text]


class Log(Row):
    path: bytes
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
