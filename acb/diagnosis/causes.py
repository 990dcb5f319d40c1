"""The causes of a miss, and the triggers that can come just before one, each with its words."""

from typing import NamedTuple

from acb.words import phrase


class Cause(NamedTuple):
    label: str
    advice: str = ""


CAUSES = {
    "none": Cause(phrase("new content"), phrase("Nothing to do: never sent before.")),
    "unknown": Cause(
        phrase("not measurable"),
        phrase("Nothing to do: only a turn's sum, no figure, or no earlier request."),
    ),
    "side_request": Cause(
        phrase("calls outside the chat"),
        phrase("Titles, summarising and other calls outside the chats."),
    ),
    "cold_start": Cause(
        phrase("a chat's first request"), phrase("Nothing to do: every chat has a first request.")
    ),
    "summary": Cause(
        phrase("fresh start after a summary"),
        phrase("The price of a shorter prompt. The plan weighs it against other summary settings."),
    ),
    "prefix_changed": Cause(
        phrase("start of the prompt changed"),
        phrase(
            "Keep clocks and ids out of the system prompt, and tools fixed. acb diff finds the "
            "spot."
        ),
    ),
    "history_rewritten": Cause(
        phrase("earlier messages changed"),
        phrase(
            "Earlier messages changed or were dropped. If you edit or trim them, do it rarely and "
            "in large steps."
        ),
    ),
    "expired": Cause(phrase("cache expired")),
    "fork": Cause(
        phrase("chat forked"), phrase("The agent's design: a fork starts a cache of its own.")
    ),
    "model_switch": Cause(
        phrase("model or effort switched"),
        phrase("Keep one model, reasoning effort and speed per chat."),
    ),
    "caching_off": Cause(
        phrase("caching not working"),
        phrase(
            "Check with acb diff that requests carry cache markers and start alike; try without "
            "the gateway."
        ),
    ),
    "unexplained": Cause(
        phrase("no cause in the log"),
        phrase(
            "The log cannot tell a changed prompt from a provider's miss here. acb diff on two "
            "request bodies can."
        ),
    ),
    "tail_rewritten": Cause(
        phrase("end of the prompt sent again"),
        phrase("The agent's design: it rebuilds the end of its prompt each turn."),
    ),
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
