"""What every part of an answer is put together with: clauses, names, amounts, times and tables."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import pandas as pd

from acb.account import Account
from acb.agents import agent_name
from acb.diagnosis.frame import remember
from acb.period import zone
from acb.present.text import Block, Heading, Table
from acb.providers import HOUR, MINUTE
from acb.words import count, has_sentence, literal, money, percent

TITLE = 24  # characters
DAY = 24 * HOUR


def sentences(account: Account, *said: Any) -> str:
    """Those that are not blank, as one paragraph."""
    return account.say("space").join(filter(None, said))


def listed(account: Account, names: Any) -> str:
    return account.say(", ").join(names)


def if_any(account: Account, key: str, /, **values: object) -> str:
    """The sentence or clause, unless the first of its values is blank or zero."""
    return account.say(key, **values) if next(iter(values.values())) else ""


def in_its_words(
    account: Account, table: str, names: list[str], source: str, /, **values: object
) -> str:
    """The first of these entries that there is. One named <name>_<source> replaces the general
    one."""
    keys = [f"{table}.{name}{own}" for name in names for own in (f"_{source}", "")]
    return account.say(next(key for key in keys if has_sentence(key)), **values)


def amount(account: Account, value: Any) -> str:
    return money(value, account.settings.currency)


def with_range(account: Account, found: Any) -> str:
    """A clause to follow the `saving` of a step, a replay or a fix. Blank where no assumption moves
    it."""
    ends = (
        (found.low, found.high) if found.saving > 0 else (-found.high, -found.low)
    )  # a loss is said without its sign
    low, high = (amount(account, end) for end in ends)
    return account.say("; range {low} to {high}", low=low, high=high) if low != high else ""


def clock(time: Any) -> str:
    return "" if pd.isna(time) else f"{pd.Timestamp(time).tz_convert(zone()):%Y-%m-%d %H:%M}"


def _chats(account: Account) -> pd.DataFrame:
    return account.whole().conversations.set_index("number")[
        ["title", "project", "short_id", "started"]
    ]


def conversation_label(account: Account, number: int, private: bool) -> str:
    """All that finds a conversation again: its number, short id and start and, if `private`, its
    project and title."""
    chat = remember(account, _chats).loc[number]
    own_names = (
        [literal(name, TITLE) for name in chat[["project", "title"]].dropna()] if private else []
    )
    return " ".join(
        filter(None, [f"#{number}", str(chat.short_id), clock(chat.started), *own_names])
    )


def duration(account: Account, seconds: float) -> str:
    if pd.isna(seconds):
        return ""
    for unit, length in ("days", DAY), ("hours", HOUR), ("minutes", MINUTE):
        if seconds >= length:
            return account.say(
                f"name.{unit}", n=round(seconds / length, 1 if seconds < 10 * length else 0)
            )
    return account.say("{n:g} s", n=round(max(seconds, 0)))


def measure_name(account: Account, name: str) -> str:
    if name in ("hit_rate", "cost_per_request"):
        return account.say(f"measure.{name}")
    return account.say("lost: {cause}", cause=account.say(f"cause.{name}"))


def source_name(account: Account, source: str) -> str:
    return agent_name(source, account.settings.lang)


def _cells(account: Account, column: Iterable[Any]) -> Iterable[str]:
    """A series holds figures, and its name says of what kind. Any other column is text already."""
    if not isinstance(column, pd.Series):
        return column
    kinds = set(str(column.name).split("_"))
    return map(
        partial(amount, account)
        if "cost" in kinds
        else percent
        if kinds & {"rate", "share"}
        else count,
        column,
    )


def tabulate(
    account: Account,
    header: str,
    *columns: Iterable[Any],
    notes: Iterable[str] = (),
    styles: Iterable[str] = (),
    **values: object,
) -> list[Table]:
    """The table of as many columns as the sentence `header` names, or none if it would have no
    row."""
    names = account.say(header, **values).split("|")[: len(columns)]
    rows = list(zip(*(_cells(account, column) for column in columns[: len(names)]), strict=True))
    return [Table(names, rows, list(notes), list(styles))] if rows else []


def section(heading: str, tables: Sequence[Table], *under: Block) -> list[Block]:
    """Nothing without a table."""
    return [Heading(heading), *tables, *under] if tables else []
