"""The record of Operit."""

import math
from typing import Any

from acb.agents.head import Head
from acb.agents.opencode import is_opencode
from acb.agents.record import Agent, InUse, Reader, Setting
from acb.words import phrase

OPERIT_UNIT = 1024  # the tokens in one unit of Context Length
OPERIT_SHARE = 0.7  # Operit summarises at this share of Context Length
DATABASES = {"app_database", "operit2.sqlite"}


def _is_operit_backup(file: Head) -> bool:
    """Also a zip that is damaged or from Operit2, so that the reader says what is wrong with it."""
    if file.is_zip and file.suffix != ".xlsx":
        return file.members is None or not DATABASES.isdisjoint(file.members)
    return file.named("app_database") or (file.is_database and not is_opencode(file))


def _is_operit_export(file: Head) -> bool:
    if not file.is_json:
        return file.has_columns("record_type", "chat_id", "message_timestamp")
    is_archive = file.has_keys("archiveType") and "operit_chat_archive" in file.text
    has_messages = '"sender"' in file.text and '"timestamp"' in file.text
    return is_archive or (has_messages and file.has_keys("messages|chats"))


def _operit_context(tokens: float, in_use: InUse) -> dict[str, Any]:
    return {"context": math.ceil(in_use.as_counted(tokens) / OPERIT_SHARE / OPERIT_UNIT)}


def _operit_window(tokens: int, in_use: InUse) -> dict[str, Any]:
    """The size that the app and the gauge show, for a step that the user takes by hand."""
    return {"counted": int(round(in_use.as_counted(tokens), -3))}


REMEDIES = {
    "summary_at": Setting(
        _operit_context,
        goes_in="sentence",
        explained=phrase(
            "Context Length is in units of 1,024 tokens as Operit counts them, and 0.7 of it is "
            "about {value:,} real tokens."
        ),
        sentence=phrase(
            "Under Context and Summary, set Context Length to {context} (with Max Mode on, set "
            "Maximum Context Length instead) and Summary Token Threshold to 0.7, and turn off "
            "Trigger summary by message count"
        ),
    ),
    "summary_every": Setting(
        lambda _, in_use: _operit_context(in_use.largest_prompt, in_use),
        goes_in="sentence",
        sentence=phrase(
            "Under Context and Summary, turn on Trigger summary by message count, and set Message "
            "Count Threshold to {value}, Context Length to {context} (with Max Mode on, set "
            "Maximum Context Length instead) and Summary Token Threshold to 0.7"
        ),
    ),
    "handoff_at": Setting(
        _operit_window,
        goes_in="sentence",
        sentence=phrase(
            "Past {counted:,} tokens as Operit counts them, ask in the chat for a hand-off: the "
            "conversation_handoff Skill drafts it"
        ),
    ),
    "summary_before_pause": Setting(
        _operit_window,
        goes_in="sentence",
        sentence=phrase(
            "Past {counted:,} tokens as Operit counts them, summarise before a pause of over an "
            "hour that outlasts the cache"
        ),
    ),
    "handoff_before_pause": Setting(
        _operit_window,
        goes_in="sentence",
        sentence=phrase(
            "Past {counted:,} tokens as Operit counts them, ask for a hand-off before a pause of "
            "over an hour that outlasts the cache, and come back to a new chat"
        ),
    ),
    "lifetime_minutes": Setting(
        sentence=phrase("In the model configuration, turn on Enable Claude 1-hour prompt cache"),
        sentence_if_short=phrase(
            "In the model configuration, turn off Enable Claude 1-hour prompt cache"
        ),
    ),
    "stable_prefix": Setting(
        sentence=phrase(
            "Take clocks and ids out of the character card, and keep the tools the same within a "
            "chat"
        )
    ),
    "caching_on": Setting(
        sentence=phrase(
            "Choose the maker's own API provider; for a Claude relay, Anthropic (Generic)"
        )
    ),
    "prune_ui": Setting(
        sentence=phrase(
            "Under Packages > Skills, turn on android_ui_automation, and have the model read "
            "screens with it"
        )
    ),
}
OPERIT = Reader("operit", "operit:read", _is_operit_backup, one_file=True)

AGENT = Agent(
    "operit",
    "Operit",
    (OPERIT, Reader("operit", "operit.exports:read", _is_operit_export, one_file=True, loose=True)),
    zero_is_ambiguous=True,
    remedies=REMEDIES,
    lifetime_for_claude_only=True,
    advice={
        "side_request": phrase("Titles, summarising, and deleted chats."),
        "model_switch": phrase(
            "Pick the model configuration and thinking mode before a chat starts, and keep them."
        ),
        "history_rewritten": phrase(
            "Earlier messages changed. Editing or deleting one does that, and so does dropping "
            "old images: see Context and Summary > Keep Image History Turns."
        ),
        "caching_off": phrase(
            "For Claude through a relay, choose the API provider Anthropic (Generic): no other "
            "relay type sends cache markers. Else take any clock out of the top of the character "
            "card."
        ),
        "prefix_changed": phrase(
            "Take clocks and ids out of the character card and workspace rules; do not switch "
            "packages or Skills mid-chat."
        ),
        "moving_tail": phrase(
            "The app rebuilds the end of the prompt each turn. If you use Extra Info Injection, "
            "turn on Persist injected content."
        ),
        "flaky": phrase(
            "They come at random, which a changed prompt would not. If you use a pool of API "
            "keys, try a single key. Else report it to the provider or relay."
        ),
        "unexplained": phrase(
            "The log cannot tell a changed prompt from a provider's miss here. If it costs much, "
            "try another provider for a while."
        ),
    },
    start_holds=phrase(
        "That start is the character card, the workspace rules, and the packages and Skills that "
        "are on."
    ),
    prefix_lies_in=phrase(
        "Look in the character card, the workspace rules, and the packages and Skills that are "
        "on. cache_check can search the card for clocks and ids."
    ),
    check_later=phrase(
        "To check it later, ask cache_check whether the change that you made on that day paid."
    ),
    has_subscription=False,
)
