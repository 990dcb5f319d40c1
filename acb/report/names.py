"""How conversations, agents, amounts and lengths of time are named in an answer."""

from typing import Any

import pandas as pd

from acb.account import Account, local
from acb.agents import agent_name
from acb.providers import HOUR, MINUTE
from acb.words import has_sentence, literal, money

TITLE = 24  # characters
DAY = 24 * HOUR


def sentences(account: Account, *said: Any) -> str:
    """Those that are not blank, as one paragraph."""
    return account.say("space").join(filter(None, said))


def listed(account: Account, names: Any) -> str:
    return account.say("comma").join(names)


def in_its_words(account: Account, table: str, names: list[str], source: str, /, **values: object) -> str:
    """The first of these entries that there is. One named <name>_<source> replaces the general one."""
    keys = [f"{table}.{name}{own}" for name in names for own in (f"_{source}", "")]
    return account.say(next(key for key in keys if has_sentence(key)), **values)


def amount(account: Account, value: Any) -> str:
    return money(value, account.settings.currency)


def with_range(account: Account, low: float, high: float) -> str:
    """A clause to follow a saving. Blank where no assumption moves it."""
    ends = {"low": amount(account, low), "high": amount(account, high)}
    return account.say("name.range", **ends) if ends["low"] != ends["high"] else ""


def clock(time: Any) -> str:
    return "" if pd.isna(time) else f"{local(pd.Series([pd.Timestamp(time)])).iloc[0]:%Y-%m-%d %H:%M}"


def _chats(account: Account) -> pd.DataFrame:
    return account.whole().conversations.set_index("number")[["title", "project", "short_id", "started"]]


def own_name(account: Account, number: int) -> str:
    """A conversation's project and title. Both are private."""
    chat = account.remember(_chats).loc[number]
    return " ".join(literal(name, TITLE) for name in chat[["project", "title"]].dropna() if name)


def conversation_label(account: Account, number: int, private: bool) -> str:
    """All that finds a conversation again: its number, its short id, its start and, if `private`, its own name."""
    chat = account.remember(_chats).loc[number]
    return " ".join(
        filter(
            None, [f"#{number}", str(chat.short_id), clock(chat.started), own_name(account, number) if private else ""]
        )
    )


def conversation_name(account: Account, number: int, private: bool) -> str:
    """For use within a sentence."""
    return account.say("name.conversation", label=conversation_label(account, number, private))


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
