"""The record of Operit2, a rewrite of Operit with tables and menus of its own."""

from acb.agents import operit
from acb.agents.head import Head
from acb.agents.record import Agent, Reader, Setting
from acb.words import phrase

BACKUP_NAMES = r"operit-chats-.*\.sqlite|operit2.*\.sqlite|.*\.opsnapshot"


def _is_operit2_backup(file: Head) -> bool:
    if file.named(BACKUP_NAMES):
        return True
    if file.is_zip:
        members = file.members or []
        return "operit2.sqlite" in members and "app_database" not in members
    is_another_agents = file.named(r"app_database|opencode.*\.db")
    return not is_another_agents and "usage_request_records" in file.tables


# Both apps count a prompt, and work out when to summarise, in the same way.
REMEDIES = {
    "summary_at": Setting(
        operit.REMEDIES["summary_at"].keys,
        goes_in="sentence",
        explained=phrase(
            "Max context length is in units of 1,024 tokens as Operit2 counts them, and 0.7 of it "
            "is about {value:,} real tokens."
        ),
        sentence=phrase(
            "Under Settings > Models & AI > your provider > your model, set Max context length to "
            "{context} (and turn on Max context mode, if it is there) and Summary token threshold "
            "to 0.7, and turn off Summarize by message count"
        ),
    ),
    "summary_every": Setting(
        operit.REMEDIES["summary_every"].keys,
        goes_in="sentence",
        sentence=phrase(
            "Under Settings > Models & AI > your provider > your model, turn on Summarize by "
            "message count, and set Summary message threshold to {value}, Max context length to "
            "{context} (and turn on Max context mode, if it is there) and Summary token threshold "
            "to 0.7"
        ),
    ),
    "summary_before_pause": Setting(
        sentence=phrase(
            "Past {value:,} tokens, before a pause of over an hour that outlasts the cache, open "
            "the last reply's menu and choose Insert summary (插入总结)"
        )
    ),
    "stable_prefix": Setting(
        sentence=phrase(
            "Under Settings > Characters & Memory > Character cards, take clocks and ids out of "
            "the chat's card, and keep the tools the same within a chat"
        )
    ),
    "caching_on": Setting(
        sentence=phrase(
            "Under Settings > Models & AI, use a provider of the maker's own Provider type; for a "
            "Claude relay, Anthropic compatible"
        )
    ),
}

AGENT = Agent(
    "operit2",
    "Operit2",
    (Reader("operit2", "operit2:read", _is_operit2_backup),),
    zero_is_ambiguous=True,
    remedies=REMEDIES,
    advice={
        "side_request": phrase("Titles, summarising, memory, and the models behind some tools."),
        "model_switch": phrase("Pick the model before a chat starts, and keep it."),
        "history_rewritten": phrase("Earlier messages changed. Editing or deleting one does that."),
        "caching_off": phrase(
            "For Claude through a relay, use the Provider type Anthropic compatible, under "
            "Settings > Models & AI. Else take any clock out of the top of the character card."
        ),
        "prefix_changed": phrase(
            "Take clocks and ids out of the character card; do not switch packages or Skills "
            "mid-chat."
        ),
        "unexplained": phrase(
            "The log cannot tell a changed prompt from a provider's miss here. If it costs much, "
            "try another provider for a while: Settings > Models & AI."
        ),
    },
    prefix_lies_in=phrase(
        "Look in the chat's card, under Settings > Characters & Memory > Character cards, and at "
        "the packages and Skills that are on. With Claude, older builds cache only the system "
        "prompt: update the app."
    ),
    start_holds=phrase(
        "That start is the character card, and the tools, packages and Skills that are on."
    ),
    check_later=phrase(
        "To check it later, on a newer backup: {command}. On the phone, ask cache_check whether "
        "the change that you made on that day paid."
    ),
    has_subscription=False,
    on_phone=True,
)
