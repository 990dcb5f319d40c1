"""Which chat is meant: by its title, card, configuration or id, and how to look one up."""

from typing import Any

import pandas as pd

from acb.account import Account
from acb.agents import agent_of, share
from acb.answer import Answer
from acb.present.text import Block, Text
from acb.present.text.clauses import TITLE, if_any, listed
from acb.words import is_missing, literal, phrase

SET_UP_NAMES = {
    "card": phrase("character card “{name}”"),
    "configuration_name": phrase("model configuration “{name}”"),
}


def set_up_of(account: Account, chat: Any) -> str:
    """The card and the configuration of a row that has those columns. Blank if neither is known."""
    names = [
        if_any(account, english, name=literal(chat[column], 2 * TITLE))
        for column, english in SET_UP_NAMES.items()
        if not is_missing(chat[column])
    ]
    return listed(account, filter(None, names))


def _chats(account: Account, row: Any) -> str:
    title = account.whole().conversations.set_index("number").title[row["number"]]
    named = f"#{row['number']}"
    if not is_missing(title):
        named += if_any(account, phrase(" “{title}”"), title=literal(title, TITLE))
    named += if_any(account, phrase(" and {others:,} more"), others=row["others"])
    return named + if_any(account, phrase(" ({names})"), names=set_up_of(account, row))


def which_chats(account: Account, concerned: pd.DataFrame) -> str:
    """A sentence from a table of `acb.answer.concerned`. Blank if it has no row."""
    chats = listed(account, [_chats(account, row) for row in concerned.to_dict("records")])
    return if_any(account, phrase("This is mostly about chat {chats}."), chats=chats)


def _has_own_chats(answer: Answer) -> bool:
    """An export has no chats, and a share file has neither their titles nor their ids."""
    is_share_file = (answer.files["source"] == share.AGENT.source).any()
    return not (answer.is_export_alone or is_share_file or answer.costliest.empty)


def how_to_find(answer: Answer) -> list[Block]:
    """The short ids are ours, so no agent's list of chats shows them."""
    if not _has_own_chats(answer):
        return []
    english = phrase(
        "To find a chat, run {command} on the same history. It gives the title, the project and "
        "the agent's own id."
    )
    if agent_of(answer.source).on_phone:
        english = phrase(
            "To see a chat's title, ask the cache check on the phone about chat {short_id}, or run "
            "{command} on the same history."
        )
    short_id = answer.costliest.short_id.iloc[0]
    command = literal(f"acb check --conversation {short_id}")
    return [Text(answer.say(english, command=command, short_id=short_id), "note")]


def own_id(answer: Answer) -> list[Block]:
    """Where the answer is about one chat, the id that its agent knows it by. It is private."""
    if not _has_own_chats(answer) or len(answer.costliest) > 1:
        return []
    chats = answer.whole().conversations.set_index("number")
    logged = chats.conversation_id[answer.costliest.index[0]]
    return [Text(answer.say("Its id in the log: {id}", id=literal(logged)), "note")]
