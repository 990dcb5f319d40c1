"""The chat, the card and the model configuration that a step is about. For one's own screen."""

from typing import Any

import pandas as pd

from acb.account import Account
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
