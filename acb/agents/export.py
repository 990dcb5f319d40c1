"""The usage exports of providers and gateways: a row of `EXPORTS` for each, with its columns."""

from typing import NamedTuple

from acb.agents.head import Head
from acb.agents.record import BY_HAND, Agent, Reader


class Export(NamedTuple):
    """Columns go by their names in the file. Those in a tuple add up, and `a|b` is either."""

    name: str
    signs: tuple[str, ...]  # the columns that it must have. Any other may be absent
    time: str  # UTC, unless it states a zone
    prompt: tuple[str, ...]
    cached: str
    output: str
    model: str = "model"
    written: tuple[str, ...] = ()
    written_1h: str = ""
    row_is: str = "request"  # or "requests", or a "period", which is a day unless it has an `end`
    end: str = ""
    calls: str = ""
    cost: str = ""  # as billed
    currency: str = ""  # without such a column, US dollars
    provider: str = ""
    conversation: str = ""
    speed: str = ""
    region: str = ""
    service_tier: str = ""
    # Which request, or whose usage, a row is. These only tell overlaps, and are never kept.
    whose: tuple[str, ...] = ()


DEEPSEEK_DAY = "start_time_iso|utc_date"
DEEPSEEK_COSTS = (DEEPSEEK_DAY, "wallet_type", "cost")  # the signs of its second file
ANTHROPIC_WRITES = ("usage_input_tokens_cache_write_5m", "usage_input_tokens_cache_write_1h")

EXPORTS = {
    "deepseek": Export(
        "DeepSeek",
        signs=(DEEPSEEK_DAY, "type", "amount"),
        time=DEEPSEEK_DAY,
        prompt=("input_cache_hit_tokens", "input_cache_miss_tokens"),
        cached="input_cache_hit_tokens",
        output="output_tokens",
        row_is="period",
        end="end_time_iso",
        calls="request_count",
        cost="cost",
        currency="currency",
        provider="provider",
        whose=("user_id", "model"),
    ),
    "openrouter": Export(
        "OpenRouter",
        signs=("generation_id", "created_at", "tokens_prompt"),
        time="created_at",
        prompt=("tokens_prompt",),
        cached="tokens_cached",
        output="tokens_completion",
        model="model_permaslug|model",
        cost="cost_total",
        provider="provider_name",
        whose=("generation_id",),
    ),
    "cursor": Export(
        "Cursor",
        signs=("Date", "Input (w/o Cache Write)"),
        time="Date",
        prompt=("Input (w/ Cache Write)", "Input (w/o Cache Write)", "Cache Read"),
        cached="Cache Read",
        output="Output Tokens",
        written=("Input (w/ Cache Write)",),
        row_is="requests",
    ),
    "anthropic": Export(
        "Anthropic",
        signs=("usage_date_utc", "usage_input_tokens_no_cache"),
        time="usage_date_utc",
        prompt=("usage_input_tokens_no_cache", *ANTHROPIC_WRITES, "usage_input_tokens_cache_read"),
        cached="usage_input_tokens_cache_read",
        output="usage_output_tokens",
        model="model_version|model",
        written=ANTHROPIC_WRITES,
        written_1h="usage_input_tokens_cache_write_1h",
        row_is="period",
        speed="speed",
        region="inference_geo",
        service_tier="usage_type",
        whose=("workspace", "api_key", "model_version"),
    ),
    "openai": Export(
        "OpenAI",
        signs=("start_time|start_time_iso", "num_model_requests", "input_tokens"),
        time="start_time|start_time_iso",
        prompt=("input_tokens",),
        cached="input_cached_tokens",
        output="output_tokens",
        row_is="period",
        end="end_time|end_time_iso",
        calls="num_model_requests",
        service_tier="service_tier",
        whose=("project_id", "user_id", "api_key_id", "model"),
    ),
    "litellm": Export(
        "LiteLLM",
        signs=("request_id", "startTime", "spend", "prompt_tokens"),
        time="startTime",
        prompt=("prompt_tokens",),
        cached="cache_read_input_tokens|cached_tokens|prompt_cache_hit_tokens",
        output="completion_tokens",
        written=("cache_creation_input_tokens",),
        written_1h="ephemeral_1h_input_tokens",
        cost="spend",
        provider="custom_llm_provider",
        conversation="session_id",
        whose=("request_id",),
    ),
    "newapi": Export(
        "new-api",
        signs=("created_at", "model_name", "quota", "prompt_tokens"),
        time="created_at",
        prompt=("prompt_tokens", "beside_prompt"),
        cached="cache_tokens",
        output="completion_tokens",
        model="model_name",
        written=("cache_creation_tokens",),
        written_1h="cache_creation_tokens_1h",
        whose=("request_id", "user_id", "token_id"),
    ),
}


def _has(file: Head, signs: tuple[str, ...]) -> bool:
    return file.has_columns(*signs) or file.has_keys(*signs) or file.has_sheet_columns(*signs)


def holds_costs(file: Head) -> bool:
    """Whether it is DeepSeek's second file."""
    return _has(file, DEEPSEEK_COSTS)


def export_of(file: Head) -> str | None:
    """Its key in `EXPORTS`. A table to which someone has added our `conversation_id` is theirs."""
    if _has(file, ("conversation_id", "prompt_tokens", "cached_tokens")):
        return None
    if holds_costs(file):
        return "deepseek"
    return next((key for key, export in EXPORTS.items() if _has(file, export.signs)), None)


EXPORT = Reader("export", "exports:read", lambda file: export_of(file) is not None)
AGENT = Agent(
    "export",
    "",
    (EXPORT,),
    has_subscription=False,
    remedies=dict.fromkeys(["summary_at", "summary_before_pause", "lifetime_minutes"], BY_HAND),
)
