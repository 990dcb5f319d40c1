"""One conversation request by request, and the account day by day."""

import pandas as pd

from acb.account import Account, local
from acb.diagnosis.frame import diagnosed
from acb.stats.rates import rated, rates_by
from acb.words import problem
from acb_gauge.errors import errors_in


def choose_conversation(account: Account, number: int | None) -> pd.Series:
    """The conversation with this number, else the longest that is not a branch."""
    chats = account.conversations
    if number is None:
        chats = chats.assign(whole=chats.parent_id.isna(), rated=chats.hit_rate.notna())
        chats = chats.sort_values(["rated", "whole", "requests"], ascending=False, kind="stable")
    elif (chats := chats[chats.number == number]).empty:
        with errors_in(account.settings.lang):
            raise problem("no_such_conversation", number=number)
    return chats.iloc[0] if len(chats) else pd.Series({"conversation_id": "", "number": 0, "resends_thinking": None})


def conversation(account: Account, number: int | None = None) -> pd.DataFrame:
    """The chat rows of one conversation, the longest by default, indexed by `request` from 1.

    `prompt_tokens` is split into `cached_tokens`, `new_tokens`, `cold_tokens` and `lost_tokens`. The other columns are
    `grain`, `model`, `after_summary`, `cause` and the conversation's `number`.
    """
    chat, rows = choose_conversation(account, number), diagnosed(account)
    rows = rated(rows[(rows.conversation_id == chat.conversation_id) & (rows.purpose == "chat")])
    parts = ["prompt_tokens", "cached_tokens", "new_tokens", "cold_tokens", "lost_tokens"]
    table = rows[["grain", "model", "after_summary", "cause", *parts]].assign(number=chat.number)
    return table.set_axis(pd.Index(rows.step + 1, name="request"))


def share_by_day(account: Account) -> pd.DataFrame:
    """By local `day` and `model`, side calls apart: `requests`, `prompt_tokens`, `cached_tokens`, `hit_rate` (0 to 1),
    and `switches`, the times that a conversation lost its cache by switching to that model."""
    rows = rated(diagnosed(account)).query("purpose == 'chat'")
    day = local(rows.time).dt.date.rename("day")
    return rates_by(rows, day, "model").assign(switches=(rows.cause == "model_switch").groupby([day, rows.model]).sum())
