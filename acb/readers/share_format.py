"""All that the file of `acb share` may hold. docs/sharing.md describes it.

Users keep these files, so every later release must read each version. A column or a word that is
added here needs a new version, or an earlier release would call the file damaged.
"""

import hashlib
import json
from typing import Any

from acb.readers.row_types import SCOPES

VERSION = 2
LARGEST_MB = 256
MEMBER = "acb_share.json"  # the name within the zip

# Each table's columns. Times are milliseconds since 1970, in UTC.
COLUMNS = {
    "conversations": """
        conversation_id parent_id session_id source project subagent subagent_type
        resends_thinking turns hit_rate window_tokens""",
    "requests": """
        time conversation_id for_conversation session_id turn_id step previous_seq source version
        project subagent_type model provider gateway effort speed service_tier region purpose grain
        calls estimated first after_summary prompt_tokens cached_tokens cache_write_tokens
        cache_write_1h_tokens output_tokens reasoning_tokens unlogged_output_tokens app_tokens
        recorded_cost price weekly_limit_used weekly_limit_resets events stated_cause stated_change
        prefix_kept tools tool_sizes user_size notice_size polling""",
    "messages": """
        conversation_id time sender chars text_chars think_chars tool_chars think_blocks has_tools
        copied inputTokens cachedInputTokens outputTokens""",
    "parts": "conversation_id step kind tokens",
    "tool_calls": "conversation_id turn_id step batch tool result_tokens pruned_tokens failed",
    "offered": "conversation_id step until kind name tokens tool definition scope",
    "uses": "conversation_id step kind name",
    "compactions": "conversation_id time state trigger reason step tokens_before",
    "limits": "source window reached resets",
    "skips": "conversation_id time kind count",
    "token_usage_records": """
        occurredAtMs kind requestCount uncachedInputTokens cachedInputTokens cacheWriteTokens
        totalInputTokens outputTokens""",
}
# Version 1 has this table in place of `offered` and `uses`.
VERSION_1 = {"tools_offered": "conversation_id step tool tokens"}
# These hold serial numbers in place of ids. They share one series, since they refer to each other.
CHAT_IDS = ("conversation_id", "for_conversation", "parent_id", "session_id")
SKIPPED = """
    unreadable_lines impossible_rows damaged_files calls_without_usage duplicate_rows
    absent_subagents unlogged_tokens counted_twice maybe_counted_twice unread_sessions
    repeated_requests people_as_one"""
EVENTS = """
    resume fork rollback fallback interrupt api_error microcompact tool_search tools_changed skill
    model effort speed upgrade new_turn hook pinned"""
OTHER = "other"
# The words that a column of text may hold, by table and column. Any other becomes OTHER.
WORDS = {
    ("requests", "purpose"): "chat summary title",
    ("requests", "grain"): "request turn",
    ("requests", "stated_cause"): """
        model_changed system_changed tools_changed messages_changed params_changed
        previous_message_not_found unavailable""",
    ("messages", "sender"): "user ai tool summary system",
    ("parts", "kind"): "user notice reply thinking tool_call tool_result summary",
    ("offered", "kind"): "system tool mcp skill agent memory hook",
    ("offered", "scope"): " ".join(SCOPES),
    ("uses", "kind"): "tool mcp skill agent",
    ("compactions", "state"): "started skipped completed failed",
    ("compactions", "trigger"): "auto automatic manual",
    ("compactions", "reason"): "within_budget within_compaction_budget",
    ("skips", "kind"): SKIPPED,
    ("token_usage_records", "kind"): "live copied lifetime",
}
# Of `Account.details`, which tell how well an Operit backup was understood.
DETAILS = """
    schema storage has_ledger turns turns_since_ledger turns_linked_share turns_partly_linked"""


def digest(content: dict[str, Any]) -> str:
    """Of all but the digest itself. Indenting the file does not change it."""
    rest = {key: value for key, value in content.items() if key != "digest"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()[:16]
