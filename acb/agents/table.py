"""The record of a usage table, which also serves an agent that we do not know."""

from itertools import product

from acb.agents.head import Head
from acb.agents.record import BY_HAND, Agent, Reader

CONVERSATION = "conversation_id|conversation|session_id|session|chat_id|thread_id"
USAGE = (
    "usage|usage_metadata|prompt_tokens|input_tokens|prompt_token_count|total_input_tokens"
    "|cached_tokens|cached"
)
PROMPT_COUNTS = ("prompt_tokens", "input_tokens", "total_input_tokens", "prompt_token_count")
# As a spreadsheet names them once the JSON is flattened, such as response_usage_input_tokens
FLATTENED = "|".join(
    "_".join(parts)
    for parts in product(("", "response"), ("", "usage", "usage_metadata"), PROMPT_COUNTS)
)


def _is_usage_rows(file: Head) -> bool:
    in_response = file.has_keys(CONVERSATION, "response") and '"usage' in file.text
    return bool(file.records) and (in_response or file.has_keys(CONVERSATION, USAGE))


def _is_table(file: Head) -> bool:
    if file.suffix == ".xlsx":
        return True
    return file.has_columns(f"{USAGE}|prompt|{FLATTENED}", f"{CONVERSATION}|time|timestamp|model")


USAGE_ROWS = Reader("table", "table:read_usage_rows", _is_usage_rows, one_file=True)
TABLE = Reader("table", "table:read_table", _is_table, one_file=True, loose=True)

AGENT = Agent(
    "table",
    "",
    (USAGE_ROWS, TABLE),
    remedies=dict.fromkeys(["summary_at", "summary_before_pause", "lifetime_minutes"], BY_HAND),
)
