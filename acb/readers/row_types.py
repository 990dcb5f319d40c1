"""The rows that readers make. Each kind becomes a frame; docs/frames.md explains the columns."""

from functools import cache
from typing import NamedTuple

from msgspec import Struct

LEDGER = {  # the columns of Operit's token_usage_records, and their types
    "id": "Int64",
    "occurredAtMs": "Int64",
    "importKey": "str",
    "configId": "str",
    "provider": "str",
    "model": "str",
    "requestCount": "Int64",
    "uncachedInputTokens": "Int64",
    "cachedInputTokens": "Int64",
    "cacheWriteTokens": "Int64",
    "totalInputTokens": "Int64",
    "outputTokens": "Int64",
}
NOTICE = "<notice>"  # in place of a tool's name: text that the agent put in as a user's message
# The names in `offered` that are ours, and not the user's.
SYSTEM_PROMPT = "system prompt"
SKILL_LISTING = "all Skills"  # a listing that can be sized only as a whole
INSTRUCTIONS = "other instructions"
SCOPES = ("user", "project", "local", "managed", "automem")  # whose a memory file is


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


class Request(Struct, gc=False):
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
    # Unless they are given, the next three are the conversation's.
    source: str | None = None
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
    # Operit's own count of this prompt, which its summary trigger goes by.
    app_tokens: int | None = None
    # The log records both prompts, and this one only adds to the one before.
    prefix_kept: bool = False
    notice_size: int = 0
    # An estimate of what the log stores of the reply, beyond `output_tokens`.
    unlogged_output_tokens: int = 0
    request_id: str | None = None  # the provider's own, which is private
    # The rest are for the rows of a usage export.
    export: str | None = None
    billed_cost: float | None = None
    billed_currency: str | None = None
    period_start: float | None = None
    period_end: float | None = None

    @property
    def usage(self) -> Usage:
        return Usage(
            self.prompt_tokens,
            self.cached_tokens,
            self.output_tokens,
            self.cache_write_tokens,
            self.cache_write_1h_tokens,
        )

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + (self.output_tokens or 0)

    def set_carried(self, sizes: dict[str | None, int]) -> None:
        """Note what it is the first to carry.

        `sizes` has the stored length for each tool, for `NOTICE`, and under None the user's words.
        """
        self.user_size = sizes.pop(None, 0)
        self.notice_size = sizes.pop(NOTICE, 0)
        self.tools = _as_words(*sizes)
        self.tool_sizes = " ".join(map(str, sizes.values()))

    def set_usage(self, usage: Usage) -> None:
        self.prompt_tokens = usage.prompt
        self.cached_tokens = usage.cached
        self.output_tokens = usage.output
        self.cache_write_tokens = usage.write
        self.cache_write_1h_tokens = usage.write_1h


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
    target: str | None = None  # private


class Offered(Struct, gc=False):
    conversation_id: str
    step: int
    kind: str
    name: str  # private, unless it comes with the agent
    tokens: int | None
    tool: str | None = None
    definition: bool = False
    scope: str | None = None
    server: str | None = None  # private
    until: int | None = None


class Use(Struct, gc=False):
    """Of a Skill or a subagent type, or of a tool from within a script."""

    conversation_id: str
    step: int
    kind: str
    name: str


class Compaction(Struct, gc=False):
    conversation_id: str
    time: float
    state: str
    trigger: str | None = None
    reason: str | None = None
    step: int | None = None
    tokens_before: int | None = None


class Skip(Struct, gc=False):
    """Something left out or corrected, at a known place and time. It counts in `skipped`."""

    conversation_id: str | None
    time: float
    kind: str
    count: int


class Limit(Struct, gc=False):
    source: str
    window: int | None  # minutes
    reached: float
    resets: float | None
