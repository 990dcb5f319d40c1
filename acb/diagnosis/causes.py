"""The causes of a miss, the triggers that can come just before one, and what mends it.

To add a cause, put a row in `CAUSES`, and a rule that finds it in `rules.RULES`.
"""

from typing import NamedTuple

from acb.words import phrase


class Cause(NamedTuple):
    """An agent's record can replace the `advice` and `by_agent` with words of its own."""

    label: str
    advice: str = ""
    by_agent: str = ""  # if given, it replaces the advice for a loss that the user did not cause
    is_loss: bool = True  # a cache that worked perfectly would have held these tokens


AGENT_CHANGED = phrase(
    "The agent changed its own prompt, and the log shows nothing that you did wrong. Worth a bug "
    "report if it costs much."
)

CAUSES = {
    "none": Cause(
        label=phrase("new content"),
        advice=phrase("Nothing to do: never sent before."),
        is_loss=False,
    ),
    "unknown": Cause(
        label=phrase("not measurable"),
        advice=phrase("Nothing to do: only a turn's sum, no figure, or no earlier request."),
        is_loss=False,
    ),
    "side_request": Cause(
        label=phrase("calls outside the chat"),
        advice=phrase("Titles, summarising and other calls outside the chats."),
        is_loss=False,
    ),
    "cold_start": Cause(
        label=phrase("a chat's first request"),
        advice=phrase("Nothing to do: every chat has a first request."),
        is_loss=False,
    ),
    "summary": Cause(
        label=phrase("fresh start after a summary"),
        advice=phrase(
            "The price of a shorter prompt. The plan weighs it against other summary settings."
        ),
        is_loss=False,
    ),
    "model_switch": Cause(
        label=phrase("model or effort switched"),
        advice=phrase("Keep one model, reasoning effort and speed per chat."),
        by_agent=AGENT_CHANGED,
    ),
    "history_rewritten": Cause(
        label=phrase("earlier messages changed"),
        advice=phrase(
            "Earlier messages changed or were dropped. If you edit or trim them, do it rarely and "
            "in large steps."
        ),
        by_agent=AGENT_CHANGED,
    ),
    "caching_off": Cause(
        label=phrase("caching not working"),
        advice=phrase(
            "Check with acb diff that requests carry cache markers and start alike; try without "
            "the gateway."
        ),
    ),
    "prefix_changed": Cause(
        label=phrase("start of the prompt changed"),
        advice=phrase(
            "Keep clocks and ids out of the system prompt, and tools fixed. acb diff finds the "
            "spot."
        ),
        by_agent=AGENT_CHANGED,
    ),
    # The advice for an expiry depends on the plan: see acb/present/text/misses.py.
    "expired": Cause(
        label=phrase("cache expired"),
    ),
    "tail_rewritten": Cause(
        label=phrase("end of the prompt sent again"),
        advice=phrase("The agent's design: it rebuilds the end of its prompt each turn."),
    ),
    "fork": Cause(
        label=phrase("chat forked"),
        advice=phrase("The agent's design: a fork starts a cache of its own."),
    ),
    "unexplained": Cause(
        label=phrase("no cause in the log"),
        advice=phrase(
            "The log cannot tell a changed prompt from a provider's miss here. acb diff on two "
            "request bodies can."
        ),
    ),
}

# For some losses, the advice of the rule or the cause would not help. blame.py finds those losses,
# and names their `mend`.
MENDS = {
    "billing_header": phrase(
        "Set CLAUDE_CODE_ATTRIBUTION_HEADER=0: your version opens each prompt with a header that "
        "changes every time, so a gateway that keeps it never hits the cache."
    ),
    "gateway_upgrade": phrase(
        "Upgrade Claude Code, and if the misses go on, upgrade or change your gateway."
    ),
    "unseen_gateway": phrase(
        "Every request reads nothing, which points to a gateway, though the log names none. If you "
        "use one, upgrade or change it."
    ),
    "gateway": phrase(
        "Upgrade or change your gateway, or go without it: some move system messages to the front, "
        "drop cache markers or switch accounts."
    ),
    "key_pool": phrase(
        "Use one API key for this model, or only keys of one account: each account has its own "
        "cache."
    ),
    "hook_upgrade": phrase(
        "Upgrade Claude Code, or stop your PreToolUse and PostToolUse hooks from returning "
        "additionalContext."
    ),
    "hook": phrase(
        "Stop your PreToolUse and PostToolUse hooks from returning additionalContext. /hooks lists "
        "them."
    ),
    "extension": phrase(
        "The misses begin with a tool of an extension that you added; acb why names the tool. "
        "Update that extension, and if they go on, remove it."
    ),
    "upgrade": "",  # the sentence on the known bug already says to upgrade
}

# The most specific first: an upgrade is also a resume, and a resume also opens a turn.
TRIGGERS = {
    "fallback": phrase("an automatic change of model"),
    "fork": phrase("a fork"),
    "upgrade": phrase("a new version"),
    "model": phrase("a change of model"),
    "effort": phrase("a change of effort"),
    "speed": phrase("a change of speed"),
    "rollback": phrase("going back"),
    "resume": phrase("a resume"),
    "microcompact": phrase("old results cleared"),
    "tool_search": phrase("a tool search"),
    "tools_changed": phrase("a change of tools"),
    "skill": phrase("a Skill or command"),
    "api_error": phrase("an API error"),
    "interrupt": phrase("an interrupt"),
    "new_turn": phrase("a new turn"),
}
