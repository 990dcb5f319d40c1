"""How conversations, agents, measures and lengths of time are named in an answer."""

from typing import Any

import pandas as pd

from acb.account import Account
from acb.agents import agent_name
from acb.providers import HOUR, MINUTE
from acb.words import literal

TITLE = 24  # characters
DAY = 24 * HOUR


def _own_names(account: Account) -> dict[int, str]:
    chats = account.whole().conversations.set_index("number")
    names: dict[Any, str] = chats.title.mask(chats.title == "").fillna(chats.project).dropna().to_dict()
    return names


def title(account: Account, number: int, limit: int = TITLE) -> str:
    """A conversation's title, else its project. Both are private."""
    return literal(account.remember(_own_names).get(number, ""), limit)


def conversation_name(account: Account, number: int, private: bool) -> str:
    name, own = account.say("issue.conversation", number=number), private and title(account, number)
    return account.say("name.titled", name=name, title=own) if own else name


def duration(account: Account, seconds: float) -> str:
    if pd.isna(seconds):
        return ""
    for unit, length in ("days", DAY), ("hours", HOUR), ("minutes", MINUTE):
        if seconds >= length:
            return account.say(f"name.{unit}", n=round(seconds / length, 1 if seconds < 10 * length else 0))
    return account.say("name.seconds", n=round(max(seconds, 0)))


def measure_name(account: Account, name: str) -> str:
    if name in ("hit_rate", "cost_per_request"):
        return account.say(f"measure.{name}")
    return account.say("measure.lost", cause=account.say(f"cause.{name}"))


def source_name(account: Account, source: str) -> str:
    return agent_name(source, account.settings.lang)
