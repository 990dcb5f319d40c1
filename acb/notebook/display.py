"""What a cell shows: a sentence, or a frame as a table with worded headings and formatted
values."""

import math
import re
from dataclasses import dataclass
from datetime import datetime
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from dateutil.tz import tzlocal
from jinja2 import Environment, PackageLoader

from acb.account import Account
from acb.agents import agent_name
from acb.present.text.claims import Findings
from acb.skills import one_line
from acb.stats.findings import PUBLISHED
from acb.stats.intervals import Estimate
from acb.units import COMMON
from acb.words import count, has_sentence, money, percent, say
from acb_gauge import words as gauge_words

MISSING = "–"
TITLE_WIDTH, PROJECT_WIDTH = 28, 14
CONVERSATION_KEYS = {
    "conversation_id": "conversation_id",
    "number": "number",
    "conversation": "number",
}
# Where each column's values are put into words. Any other text, such as a model or a tool, is the
# user's own.
VOCABULARIES = {
    "band": "band",
    "cause": "cause",
    "changing": "label",
    "content": "held",
    "layer": "label",
    "part": "bill",
    "trigger": "trigger",
    "if": "nb_heading",
    "setting": "nb_setting",
    "origin": "nb_value",
    "subagent": "nb_value",
    "kind": "nb_value",
    "purpose": "nb_value",
    "sender": "nb_value",
    "state": "nb_value",
    "moves": "nb_value",
}
LAYOUT: Any = (
    Environment(loader=PackageLoader("acb", "notebook"), autoescape=True, trim_blocks=True)
    .get_template("outputs.html")
    .module
)


@dataclass(frozen=True)
class Shown:
    """One output, for a browser and as plain text."""

    markup: str
    text: str

    def _repr_html_(self) -> str:
        """Without these classes, JupyterLab reads the text between two dollar signs as a
        formula."""
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.markup}</div>'

    def __repr__(self) -> str:
        return self.text


def display(*outputs: Any) -> None:
    from IPython.display import display

    display(*outputs)


def sentence(text: str, *, quiet: bool = False) -> Shown:
    return Shown(LAYOUT.sentence(re.split(r"`([^`]+)`", text), quiet), text)


def verbatim(text: str) -> Shown:
    return Shown(LAYOUT.verbatim(text), text)


def is_missing(value: Any) -> bool:
    """An estimate is missing where it has no interval."""
    value = value.low if isinstance(value, Estimate) else value
    return np.ndim(value) == 0 and bool(pd.isna(value))


def _worded(key: str, lang: str, otherwise: str) -> str:
    return say(key, lang) if has_sentence(key) else otherwise


def _unit(stated: dict[str, str], column: str, label: Any) -> str:
    """A row of plain numbers, such as the `count` of `describe`, is that in every column."""
    of_column, of_row = stated.get(column, "number"), stated.get(label)
    return (of_row or "number") if of_column == "as_row" or of_row == "number" else of_column


def _number(column: str, value: Real, unit: str, currency: str, lang: str) -> str:
    """An integer is a count, whatever its column is called: `cost.count()` is no money."""
    if isinstance(value, Integral):
        return count(value)
    if math.isinf(number := float(value)):
        return say("never", lang)
    if unit == "share":
        return percent(number)
    if unit in ("money", "USD"):
        return money(number, currency if unit == "money" else unit)
    is_whole = number == round(number) and not column.startswith("mean_")
    if is_whole or abs(number) >= 100:
        return count(number)
    return f"{number:.2g}" if 0 < abs(number) < 0.01 else f"{number:.2f}"


def _value(column: str, value: Any, unit: str, currency: str, lang: str) -> str:
    value = " ".join(map(str, value)) if isinstance(value, list | tuple) else value
    if is_missing(value) or (isinstance(value, str) and not value):
        return MISSING
    if isinstance(value, bool | np.bool_):
        return say("yes" if value else "no", lang)
    if isinstance(value, Real):
        return _number(column, value, unit, currency, lang)
    if isinstance(value, datetime):
        return (
            f"{value.astimezone(tzlocal()):%Y-%m-%d %H:%M:%S}"
            if value.tzinfo
            else f"{value:%Y-%m-%d}"
        )
    if column == "source":
        return agent_name(value, lang)
    if column in ("verdict", "becomes") and value in gauge_words.WORDS:
        return gauge_words.say(value, lang)
    return _worded(f"{VOCABULARIES.get(column)}.{value}", lang, str(value))


def _conversation_name(chat: Any) -> str:
    """Its title, or else its project and start. These are private, but this is the user's own
    screen."""
    if isinstance(chat.title, str) and chat.title:
        return f"{chat.number} · {one_line(chat.title, TITLE_WIDTH)}"
    project = one_line(chat.project, PROJECT_WIDTH) if isinstance(chat.project, str) else ""
    started = (
        "" if is_missing(chat.started) else f"{chat.started.astimezone(tzlocal()):%m-%d %H:%M}"
    )
    return " · ".join(filter(None, [str(chat.number), project, started]))


def _conversation_names(account: Account) -> dict[str, dict[Any, str]]:
    """By id and by number."""
    chats = account.whole().conversations
    names = list(map(_conversation_name, chats.itertuples()))
    return {
        column: dict(zip(chats[key], names, strict=True))
        for column, key in CONVERSATION_KEYS.items()
    }


def _has_labels(frame: pd.DataFrame) -> bool:
    """Unnamed integers are only row numbers if they count from 0, or if a column already tells the
    rows apart."""
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        return True
    is_told = frame.columns.isin(CONVERSATION_KEYS).any() or not all(
        map(pd.api.types.is_numeric_dtype, frame.dtypes)
    )
    return not (is_told or frame.index.equals(pd.RangeIndex(len(frame))))


def _name(label: Any) -> str:
    """Of a column. One that `agg` made has several parts."""
    return (
        " ".join(map(str, label))
        if isinstance(label, tuple)
        else ""
        if label is None
        else str(label)
    )


def table(frame: pd.DataFrame | pd.Series, account: Account, *, names: bool = False) -> Shown:
    """Row labels are shown as columns. `names` puts each column's name in the code under its
    heading."""
    stated, lang = COMMON | frame.attrs.get("units", {}), account.settings.lang
    currency = frame.attrs.get("currency", account.settings.currency)
    if isinstance(frame, pd.Series):  # its labels may be a frame's columns, as after `sum()`
        stated = {_name(frame.name): "as_row"} | stated
        frame = frame.to_frame(_name(frame.name))
    rows = frame.set_axis(list(map(_name, frame.columns)), axis="columns")
    has_labels, levels = _has_labels(rows), list(map(_name, frame.index.names))
    if levels == [""]:  # a label such as a year is no quantity
        rows = rows.rename(index=lambda label: str(label) if isinstance(label, Real) else label)
    rows = rows.reset_index(drop=not has_labels, names=levels, allow_duplicates=True)
    columns, chats = list(rows.columns), _conversation_names(account)
    numbers = [
        pd.api.types.is_numeric_dtype(dtype) and name not in chats
        for name, dtype in rows.dtypes.items()
    ]
    headings = [
        _worded(f"nb_heading.{column}", lang, column.replace("_", " ")) for column in columns
    ]
    body = [
        [
            chats[column][value]
            if column in chats and value in chats[column]
            else _value(column, value, _unit(stated, column, label), currency, lang)
            for column, value in zip(columns, row, strict=True)
        ]
        for label, row in zip(frame.index, rows.itertuples(index=False), strict=True)
    ]
    markup = LAYOUT.table(headings, names and columns, numbers, body)
    return Shown(markup, "\n".join(" | ".join(row) for row in [headings, *body]))


def findings(found: Findings, account: Account) -> list[Shown]:
    """Published against this account's, and then what would settle the open claims."""
    words = found.words()
    yours = "yours_simulated" if found.table.evidence.eq("simulated").all() else "yours_measured"
    rows = words[["finding", "published", "value", "interval", "count", "status"]].rename(
        columns={"value": yours}
    )
    lacking = (
        words[words.lacks != ""].groupby("lacks", sort=False).finding.agg(account.say("; ").join)
    )
    notes = [
        account.say("{findings}: {lacks}", findings=names, lacks=lacks)
        for lacks, names in lacking.items()
    ]
    return [
        table(rows.reset_index(drop=True), account),
        *(sentence(note, quiet=True) for note in [*notes, *found.notes]),
    ]


def own_figures(own: dict[str, float], found: Findings, account: Account) -> str:
    """The reader's figures, each beside acb's."""
    words = found.words()
    return account.say(". ").join(
        account.say(
            "{finding}: {mine} by the cells, {theirs} by acb",
            finding=words.finding[name],
            mine=f"{value:.1f}×" if PUBLISHED[name].kind == "ratio" else percent(value),
            theirs=words.value[name] or MISSING,
        )
        for name, value in own.items()
    )
