"""What a table's columns may be called."""

import re
from collections.abc import Iterable
from functools import lru_cache

REQUIRED = ("conversation_id", "time", "prompt_tokens", "cached_tokens")
# By people, and in each provider's `usage`. Of several that a row has, the first counts.
NAMES = {
    "conversation_id": ("conversation", "chat_id", "thread_id", "session_id", "session"),
    "time": ("timestamp", "created", "created_at", "datetime", "start_time", "date"),
    "model": ("model_version", "model_name"),
    "prompt_tokens": ("input_tokens", "prompt_token_count", "total_input_tokens", "prompt"),
    "cached_tokens": (
        "prompt_cache_hit_tokens",
        "cache_read_input_tokens",
        "cached_input_tokens",
        "input_cached_tokens",
        "cached_content_token_count",
        "total_cached_tokens",
        "cached",
    ),
    "cache_write_tokens": ("cache_creation_input_tokens", "cache_write_input_tokens"),
    "cache_write_1h_tokens": ("ephemeral_1h_input_tokens", "ttl_12h_tokens"),
    "output_tokens": (
        "completion_tokens",
        "candidates_token_count",
        "total_output_tokens",
        "output",
    ),
    "reasoning_tokens": ("thoughts_token_count", "total_thought_tokens"),
    "region": ("inference_geo",),
}
# Anthropic's input_tokens leaves these out, as Gemini's output leaves out its thoughts.
BESIDE_INPUT = ("cache_read_input_tokens", "cache_creation_input_tokens")
BESIDE_OUTPUT = NAMES["reasoning_tokens"]
NESTING = re.compile(
    r"^(?:(?:response|usage_metadata|usage|\w+?_tokens_details|cache_creation(?=_ephemeral))_)+"
)


def words(cell: object) -> str:
    """`Prompt Tokens` and `promptTokens` are `prompt_tokens`."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(cell)).lower()))


@lru_cache(maxsize=4096)
def column_name(cell: object) -> str:
    """`usage.prompt_tokens` is `prompt_tokens`, but `response_time` is not `time`."""
    name = words(cell)
    inner = NESTING.sub("", name)
    return inner if "." in str(cell) or "token" in inner else name


def lacking(header: Iterable[str], required: Iterable[str] = REQUIRED) -> list[str]:
    """The required columns that a header has under none of their names."""
    present = set(header)
    return [name for name in required if present.isdisjoint((name, *NAMES.get(name, ())))]
