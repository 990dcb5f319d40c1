"""A frame as a table, with its headings in words and its values in their units."""

import math
from datetime import datetime
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from dateutil.tz import tzlocal
from pandas.api.types import is_integer_dtype, is_numeric_dtype

from acb.account import Account
from acb.agents import agent_name
from acb.notebook.display import LAYOUT, Shown, sentence
from acb.notebook.headings import HEADINGS, VALUES
from acb.present.text.claims import Findings, StudyFindings
from acb.skills import VERDICT_NAMES, one_line, verdict_name
from acb.stats.intervals import Estimate
from acb.units import COMMON
from acb.words import count, money, percent, say

MISSING = "–"
TITLE_WIDTH = 28
PROJECT_WIDTH = 14
# The columns that name a conversation, each with the column of `conversations` that it holds.
CONVERSATION_KEYS = {
    "conversation_id": "conversation_id",
    "number": "number",
    "conversation": "number",
}


def is_missing(value: Any) -> bool:
    """An estimate is missing where it has no interval."""
    value = value.low if isinstance(value, Estimate) else value
    return np.ndim(value) == 0 and bool(pd.isna(value))


def _unit(units: dict[str, str], column: str, row_label: Any) -> str:
    """A row of plain numbers, such as the `count` of `describe`, is that in every column."""
    if units.get(column) == "as_row" or units.get(row_label) == "number":
        return units.get(row_label, "number")
    return units.get(column, "number")


def _number(column: str, value: Real, unit: str, currency: str, lang: str) -> str:
    """An integer is a count, whatever its column is called: `cost.count()` is no money."""
    if isinstance(value, Integral):
        return count(value)
    number = float(value)
    if math.isinf(number):
        return say("never", lang)
    if unit == "share":
        return percent(number)
    if unit == "money":
        return money(number, currency)
    if unit == "USD":
        return money(number, "USD")
    is_whole = number.is_integer() and not column.startswith("mean_")
    if is_whole or abs(number) >= 100:
        return count(number)
    return f"{number:.2g}" if 0 < abs(number) < 0.01 else f"{number:.2f}"


def _text(column: str, value: str, lang: str) -> str:
    if column == "source":
        return agent_name(value, lang)
    if column in ("verdict", "becomes") and value in VERDICT_NAMES:
        return verdict_name(value, lang)
    words = VALUES.get(column, {})
    return say(words[value], lang) if value in words else value


def _value(column: str, value: Any, unit: str, currency: str, lang: str) -> str:
    if isinstance(value, list | tuple):
        value = " ".join(map(str, value))
    if is_missing(value):
        return MISSING
    if isinstance(value, bool | np.bool_):
        return say("yes" if value else "no", lang)
    if isinstance(value, Real):
        return _number(column, value, unit, currency, lang)
    if isinstance(value, datetime) and value.tzinfo:
        return f"{value.astimezone(tzlocal()):%Y-%m-%d %H:%M:%S}"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d}"
    return _text(column, str(value), lang) or MISSING


def _conversation_name(chat: Any) -> str:
    """Its title, or else its project and start. They are private, but so is a notebook."""
    if isinstance(chat.title, str) and chat.title:
        return f"{chat.number} · {one_line(chat.title, TITLE_WIDTH)}"
    parts = [str(chat.number)]
    if isinstance(chat.project, str) and chat.project:
        parts.append(one_line(chat.project, PROJECT_WIDTH))
    if not is_missing(chat.started):
        parts.append(f"{chat.started.astimezone(tzlocal()):%m-%d %H:%M}")
    return " · ".join(parts)


def _conversation_names(account: Account) -> dict[str, dict[Any, str]]:
    """For each column that names a conversation, the name to show for each of its values."""
    chats = account.whole().conversations
    names = [_conversation_name(chat) for chat in chats.itertuples()]
    return {
        column: dict(zip(chats[key], names, strict=True))
        for column, key in CONVERSATION_KEYS.items()
    }


def _has_labels(frame: pd.DataFrame) -> bool:
    """Whether the index says something, or only numbers the rows."""
    if any(frame.index.names) or not is_integer_dtype(frame.index):
        return True
    counts_from_zero = frame.index.equals(pd.RangeIndex(len(frame)))
    names_conversations = frame.columns.isin(CONVERSATION_KEYS).any()
    has_text = not all(map(is_numeric_dtype, frame.dtypes))
    return not (counts_from_zero or names_conversations or has_text)


def _name(label: Any) -> str:
    """Of a column. One that `agg` made has several parts."""
    if isinstance(label, tuple):
        return " ".join(map(str, label))
    return "" if label is None else str(label)


def _with_labels_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    rows = frame.set_axis([_name(column) for column in frame.columns], axis="columns")
    if not _has_labels(rows):
        return rows
    levels = [_name(level) for level in rows.index.names]
    if levels == [""]:  # a label such as a year is no quantity
        rows = rows.rename(index=lambda label: str(label) if isinstance(label, Real) else label)
    return rows.reset_index(names=levels, allow_duplicates=True)


def table(frame: pd.DataFrame | pd.Series, account: Account, *, names: bool = False) -> Shown:
    """`names` puts each column's name in the code under its heading."""
    lang = account.settings.lang
    units = COMMON | frame.attrs.get("units", {})
    currency = frame.attrs.get("currency", account.settings.currency)
    if isinstance(frame, pd.Series):  # its labels may be a frame's columns, as after `sum()`
        units.setdefault(_name(frame.name), "as_row")
        frame = frame.to_frame(_name(frame.name))
    rows = _with_labels_as_columns(frame)
    columns = list(rows.columns)
    chats = _conversation_names(account)

    def worded(row_label: Any, column: str, value: Any) -> str:
        if column in chats and value in chats[column]:
            return chats[column][value]
        return _value(column, value, _unit(units, column, row_label), currency, lang)

    headings = [
        say(HEADINGS[column], lang) if column in HEADINGS else column.replace("_", " ")
        for column in columns
    ]
    body = [
        [worded(label, column, value) for column, value in zip(columns, row, strict=True)]
        for label, row in zip(frame.index, rows.itertuples(index=False), strict=True)
    ]
    is_number = [
        is_numeric_dtype(dtype) and column not in chats for column, dtype in rows.dtypes.items()
    ]
    markup = LAYOUT.table(headings, columns if names else None, is_number, body)
    return Shown(markup, "\n".join(" | ".join(row) for row in [headings, *body]))


def findings_table(found: Findings, account: Account) -> list[Shown]:
    """Published against the account's or the pool's, and then what would settle the open claims."""
    words = found.words()
    whose = "pooled" if isinstance(found, StudyFindings) else "yours"
    evidence = "simulated" if found.table.evidence.eq("simulated").all() else "measured"
    rows = words[["finding", "published", "value", "interval", "count", "status"]]
    if found.table.claim.nunique() > 1:
        rows.insert(0, "claim", found.table.claim)
    rows = rows.rename(columns={"value": f"{whose}_{evidence}"}).reset_index(drop=True)
    still_open = words[words.lacks != ""].groupby("lacks", sort=False).finding
    notes = [
        account.say("{findings}: {lacks}", findings=account.say("; ").join(names), lacks=lacks)
        for lacks, names in still_open
    ]
    return [table(rows, account), *(sentence(note, quiet=True) for note in [*notes, *found.notes])]
