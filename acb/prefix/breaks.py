"""The kinds of break between two requests: what each is called, and what to do about it."""

from typing import NamedTuple

from acb.words import phrase


class Kind(NamedTuple):
    label: str
    remedy: str


# By the value of `Diff.cause`.
KINDS = {
    "none": Kind("", phrase("No break: the second request keeps the first one's prefix.")),
    "timestamp": Kind(
        phrase("timestamp"),
        phrase("Move the time or date into the newest message, and leave it unchanged in history."),
    ),
    "random_id": Kind(
        phrase("random_id"),
        phrase("Move the id into an HTTP header or the newest message."),
    ),
    "tool_order": Kind(
        phrase("tool_order"),
        phrase("Sort the tools by name before sending."),
    ),
    "key_order": Kind(
        phrase("key_order"),
        phrase(
            "Write the JSON of each tool and tool call with its keys in a fixed order, and resend "
            "a call's arguments as they came."
        ),
    ),
    "tools_changed": Kind(
        phrase("tools_changed"),
        phrase("Keep the same tools for the whole conversation."),
    ),
    "model": Kind(
        phrase("model changed"),
        phrase("Each model has its own cache: keep one model per conversation."),
    ),
    "user_id": Kind(
        phrase("user_id"),
        phrase("This field selects the cache: keep it fixed."),
    ),
    "settings": Kind(
        phrase("settings changed"),
        phrase("This setting is part of the prompt: keep it for the whole conversation."),
    ),
    "history_dropped": Kind(
        phrase("history_dropped"),
        phrase("Drop old messages rarely and in large steps, not one each turn."),
    ),
    "history_edited": Kind(
        phrase("history_edited"),
        phrase("Send earlier messages exactly as they were first sent."),
    ),
    "text_changed": Kind(
        phrase("text_changed"),
        phrase("Keep the system prompt fixed, and put what changes in the newest message."),
    ),
    "other_conversation": Kind(
        phrase("other_conversation"),
        phrase(
            "The requests continue different histories, so they share only the tools and "
            "instructions. Keep one id per conversation."
        ),
    ),
    "unknown_field": Kind(
        phrase("unknown_field"),
        phrase(
            "What this field does to the cache is not known. Keep it fixed, or send both requests "
            "and compare their cached tokens."
        ),
    ),
}
# In place of the usual remedy for a random id.
BILLING_HEADER_REMEDY = phrase(
    "This is Claude Code's billing header. Anthropic strips it, but other providers and gateways "
    "keep it in the prompt: set CLAUDE_CODE_ATTRIBUTION_HEADER=0."
)
LATE_SYSTEM_WARNING = phrase(
    "Warning: a system message comes after the start of the conversation. Some gateways move it to "
    "the front, and then each new one breaks the whole prefix. If your hit rate is low behind a "
    "gateway, upgrade or change it."
)
