"""The record of Operit.

Each step gives its taps from the first menu. A model's settings are reached through its
configuration, since Context and Summary edits only the one that is bound to chat, and a card can be
fixed to another.
"""

import math
from typing import Any

from acb.agents.head import Head
from acb.agents.opencode import is_opencode
from acb.agents.record import Agent, InUse, Reader, Setting
from acb.words import phrase

OPERIT_UNIT = 1024  # the tokens in one unit of Context Length
OPERIT_SHARE = 0.7  # Operit summarises at this share of Context Length


def _is_operit_backup(file: Head) -> bool:
    """Also a zip that is damaged, so that the reader says what is wrong with it."""
    if file.is_zip and file.suffix != ".xlsx":
        return file.members is None or "app_database" in file.members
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


AN_ESTIMATE = phrase("That count is the app's estimate, and means about {value:,} real tokens.")
REMEDIES = {
    "summary_at": Setting(
        _operit_context,
        goes_in="sentence",
        explained=phrase(
            "Context Length is in units of 1,024 tokens as Operit counts them, and 0.7 of it is "
            "about {value:,} real tokens."
        ),
        sentence=phrase(
            "Open Menu > Settings > Model and Parameter Configuration, and select the chat's "
            "configuration (a card can be fixed to its own).\n"
            "Under Context Settings, set Context Length to {context} (with Max Mode on, Maximum "
            "Context Length instead).\n"
            "Under Summary Settings, keep Enable Conversation Summary on, set Summary Token "
            "Threshold to 0.7, and turn off Trigger summary by message count"
        ),
    ),
    "summary_every": Setting(
        lambda _, in_use: _operit_context(in_use.largest_prompt, in_use),
        goes_in="sentence",
        sentence=phrase(
            "Open Menu > Settings > Model and Parameter Configuration, and select the chat's "
            "configuration (a card can be fixed to its own).\n"
            "Under Context Settings, set Context Length to {context} (with Max Mode on, Maximum "
            "Context Length instead).\n"
            "Under Summary Settings, keep Enable Conversation Summary on, set Summary Token "
            "Threshold to 0.7, turn on Trigger summary by message count, and set Message Count "
            "Threshold to {value}"
        ),
    ),
    "handoff_at": Setting(
        _operit_window,
        goes_in="sentence",
        explained=AN_ESTIMATE,
        sentence=phrase(
            "Tap the ring at the top right of a chat to see its Context. Past {counted:,} tokens "
            "as Operit counts them, ask in the chat for a hand-off: the conversation_handoff Skill "
            "drafts it. Then tap the history icon at the top left of the chat, and New Chat. The "
            "Agent Cache Boost plugin (Menu > Packages > Plugins) reminds you once when a chat is "
            "long"
        ),
    ),
    "summary_before_pause": Setting(
        _operit_window,
        goes_in="sentence",
        explained=AN_ESTIMATE,
        sentence=phrase(
            "Tap the ring at the top right of a chat to see its Context. Past {counted:,} tokens "
            "as Operit counts them, summarise before a pause of over an hour that outlasts the "
            "cache: long-press the last message, and tap Insert Summary"
        ),
    ),
    "handoff_before_pause": Setting(
        _operit_window,
        goes_in="sentence",
        explained=AN_ESTIMATE,
        sentence=phrase(
            "Tap the ring at the top right of a chat to see its Context. Past {counted:,} tokens "
            "as Operit counts them, ask for a hand-off before a pause of over an hour that "
            "outlasts the cache. When you are back, tap the history icon at the top left of the "
            "chat, and New Chat"
        ),
    ),
    "lifetime_minutes": Setting(
        sentence=phrase(
            "Open Menu > Settings > Model and Parameter Configuration, and select the chat's "
            "configuration (a card can be fixed to its own).\n"
            "Under API Configuration, turn on Enable Claude 1-hour prompt cache"
        ),
        sentence_if_short=phrase(
            "Open Menu > Settings > Model and Parameter Configuration, and select the chat's "
            "configuration (a card can be fixed to its own).\n"
            "Under API Configuration, turn off Enable Claude 1-hour prompt cache"
        ),
    ),
    "stable_prefix": Setting(
        sentence=phrase(
            "Take clocks and ids out of the character card: Menu > Settings > Character Card "
            "Editor > ⋮ on the card > Edit. Within a chat, switch nothing on or off under Menu > "
            "Packages"
        )
    ),
    "caching_on": Setting(
        sentence=phrase(
            "Open Menu > Settings > Model and Parameter Configuration, and select the chat's "
            "configuration (a card can be fixed to its own).\n"
            "Under API Configuration, set API Provider to the model's maker; for a Claude relay, "
            "to Anthropic (Generic)"
        )
    ),
    "no_summary": Setting(
        sentence=phrase(
            "Open Menu > Settings > Model and Parameter Configuration, and select the chat's "
            "configuration (a card can be fixed to its own).\n"
            "Under Summary Settings, turn off Enable Conversation Summary"
        )
    ),
    "trim_start": Setting(
        sentence=phrase(
            "Take {value:,} tokens out of what every chat starts with. Shorten the character card "
            "under Menu > Settings > Character Card Editor > ⋮ on the card > Edit, or switch off "
            "what you do not use under Menu > Packages"
        )
    ),
    "prune_ui": Setting(
        sentence=phrase(
            "Under Menu > Packages > Plugins, tap +, import "
            "Download/Operit/agent_cache_boost.toolpkg and turn it on. Then have the model read "
            "screens with the android_ui_automation Skill"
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
            "Pick the model configuration and thinking mode before a chat starts, and keep them. "
            "A card can be fixed to one: Menu > Settings > Character Card Editor > ⋮ on the card "
            "> Edit > Advanced Options > Chat Model Binding."
        ),
        "history_rewritten": phrase(
            "Earlier messages changed. Editing or deleting one does that, and so does dropping old "
            "images: see Menu > Settings > Context and Summary > Keep Image History Turns."
        ),
        "caching_off": phrase(
            "For Claude through a relay, select the chat's configuration under Menu > Settings > "
            "Model and Parameter Configuration, and set API Provider to Anthropic (Generic): no "
            "other relay type sends cache markers. Else take any clock out of the top of the "
            "character card: Menu > Settings > Character Card Editor > ⋮ on the card > Edit."
        ),
        "prefix_changed": phrase(
            "Take clocks and ids out of the character card (Menu > Settings > Character Card "
            "Editor > ⋮ on the card > Edit) and the workspace's AGENTS.md. Within a chat, switch "
            "nothing on or off under Menu > Packages."
        ),
        "moving_tail": phrase(
            "The app rebuilds the end of the prompt each turn. If you use Extra Info Injection, "
            "turn on Menu > Toolbox > Extra Info Injection > Persist injected content."
        ),
        "flaky": phrase(
            "They come at random, which a changed prompt would not. If you use a pool of API keys, "
            "try a single key: select the chat's configuration under Menu > Settings > Model and "
            "Parameter Configuration, and under Advanced Settings turn off Use API Key Pool. Else "
            "report it to the provider or relay."
        ),
        "key_pool": phrase(
            "Each account has its own cache, so use one API key, or only keys of one account. For "
            "one key, select the chat's configuration under Menu > Settings > Model and Parameter "
            "Configuration, and under Advanced Settings turn off Use API Key Pool."
        ),
        "unreported": phrase(
            "The real hit rate is on the provider's own usage page, if it shows one."
        ),
        "unexplained": phrase(
            "The log cannot tell a changed prompt from a provider's miss here. If it costs much, "
            "try another provider for a while: Menu > Settings > Model and Parameter "
            "Configuration."
        ),
    },
    start_holds=phrase(
        "That start is the character card (Menu > Settings > Character Card Editor), the workspace "
        "rules, and what is on under Menu > Packages."
    ),
    prefix_lies_in=phrase(
        "Look in the character card, the workspace rules, and the packages and Skills that are "
        "on. cache_check can search a card for clocks and ids: save it with Menu > Settings > "
        "Character Card Editor > ⋮ on the card > Export."
    ),
    check_later=phrase(
        "To check it later, ask cache_check whether the change that you made on that day paid."
    ),
    prices_go=phrase("Give the model's prices under Menu > Settings > Token Usage Statistics."),
    has_subscription=False,
    on_phone=True,
)
