"""What every part of an answer is put together with: clauses, names, amounts, times and tables."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from acb.account import Account
from acb.agents import agent_name, agent_of
from acb.diagnosis.causes import CAUSES
from acb.period import zone
from acb.present.text import Block, Heading, Table
from acb.providers import HOUR, MINUTE
from acb.units import COMMON
from acb.words import count, literal, money, percent, phrase

TITLE = 24  # characters
DAY = 24 * HOUR
TIME_UNITS = {DAY: phrase("{n:g} d"), HOUR: phrase("{n:g} h"), MINUTE: phrase("{n:g} min")}


def sentences(account: Account, *said: Any) -> str:
    """Those that are not blank, as one paragraph. Chinese puts no space between sentences."""
    space = "" if account.settings.lang == "zh" else " "
    return space.join(filter(None, said))


def listed(account: Account, names: Any) -> str:
    return account.say(", ").join(names)


def if_any(account: Account, english: str, /, **values: object) -> str:
    """The sentence or clause, unless the first of its values is blank or zero."""
    first_value = next(iter(values.values()))
    return account.say(english, **values) if first_value else ""


def amount(account: Account, value: Any) -> str:
    return money(value, account.settings.currency)


def with_range(account: Account, found: Any) -> str:
    """A clause to follow the `saving` of a step, a replay or a fix.

    It is blank where no assumption moves the saving.
    """
    low, high = found.low, found.high
    if not found.saving > 0:
        low, high = -high, -low  # a loss is said without its sign
    if amount(account, low) == amount(account, high):
        return ""
    return account.say(
        "; range {low} to {high}", low=amount(account, low), high=amount(account, high)
    )


def at_this_pace(account: Account, saving_30_days: float) -> str:
    """A sentence to follow a saving. It is blank where the history is too short to give one."""
    english = phrase("That is {saving} in 30 days at this pace.")
    return if_any(account, english, saving=amount(account, saving_30_days))


def clock(time: Any) -> str:
    """In local time, to the minute."""
    return "" if pd.isna(time) else f"{pd.Timestamp(time).tz_convert(zone()):%Y-%m-%d %H:%M}"


def conversation_label(account: Account, number: int, private: bool) -> str:
    """All that finds a conversation again: its number, its short id and its start.

    `private` adds its project and title.
    """
    chats = account.whole().conversations
    chat = chats[chats.number == number].iloc[0]
    parts = [f"#{number}", str(chat.short_id), clock(chat.started)]
    if private:
        parts += [literal(name, TITLE) for name in chat[["project", "title"]].dropna()]
    return " ".join(filter(None, parts))


def duration(account: Account, seconds: float) -> str:
    """In the largest unit that fits, such as `1.5 h`."""
    if pd.isna(seconds):
        return ""
    for length, unit in TIME_UNITS.items():
        if seconds >= length:
            decimals = 1 if seconds < 10 * length else 0
            return account.say(unit, n=round(seconds / length, decimals))
    return account.say("{n:g} s", n=round(max(seconds, 0)))


def measure_name(account: Account, name: str) -> str:
    """The words for a row of `before_after`."""
    if name == "hit_rate":
        return account.say("hit rate")
    if name == "cost_per_request":
        return account.say("cost per request")
    return account.say("lost: {cause}", cause=account.say(CAUSES[name].label))


def source_name(account: Account, source: str) -> str:
    return agent_name(source, account.settings.lang)


def where_prices_go(account: Account) -> str:
    return account.say(agent_of(account.source).prices_go)


def _cells(account: Account, column: Iterable[Any]) -> Iterable[str]:
    """A series holds numbers, in the unit that acb/units.py or its frame gives for its name.

    One with no unit is a count. Any other column is text already.
    """
    if not isinstance(column, pd.Series):
        return column
    units = COMMON | column.attrs.get("units", {})
    unit = units.get(column.name)
    if unit == "money":
        return [amount(account, value) for value in column]
    return map(percent if unit == "share" else count, column)


def tabulate(
    account: Account,
    header: str,
    *columns: Iterable[Any],
    notes: Iterable[str] = (),
    styles: Iterable[str] = (),
    **values: object,
) -> list[Table]:
    """A list that holds the table, or an empty list if the table would have no row.

    `header` is one phrase, with a `|` between the columns' names. Columns without a name, and names
    without a column, are left out.
    """
    names = account.say(header, **values).split("|")[: len(columns)]
    cells = [_cells(account, column) for column in columns[: len(names)]]
    rows = list(zip(*cells, strict=True))
    return [Table(names, rows, list(notes), list(styles))] if rows else []


def section(heading: str, tables: Sequence[Table], *under: Block) -> list[Block]:
    """A heading, its tables and what stands under them. Nothing if there is no table."""
    return [Heading(heading), *tables, *under] if tables else []
