"""What a cell shows: a sentence, or a frame as a table with worded headings and formatted values."""

import math
import re
from dataclasses import dataclass
from datetime import datetime
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from dateutil.tz import tzlocal
from jinja2 import Environment, PackageLoader

from acb.account import Account
from acb.agents import agent_name
from acb.report.findings import Findings
from acb.stats.findings import PUBLISHED
from acb.stats.intervals import Estimate
from acb.words import count, has_sentence, money, percent, say
from acb_gauge import words as gauge_words
from acb_gauge.table import one_line

MISSING = "–"
TITLE_WIDTH, PROJECT_WIDTH = 28, 14
PERCENT = re.compile(r"(rate|share|saving)$|^share_|^saving_on_|^weekly_limit$")
MONEY = re.compile(r"cost$|^cost_|_per_turn$")
# Where each column's values are put into words. Any other text, such as a model or a tool, is the user's own.
VOCABULARIES = {
    "band": "band", "cause": "cause", "changing": "label", "content": "held", "layer": "label", "part": "bill",
    "trigger": "trigger", "if": "nb_heading", "setting": "nb_setting", "origin": "nb_value", "subagent": "nb_value",
    "kind": "nb_value", "purpose": "nb_value", "sender": "nb_value", "state": "nb_value", "moves": "nb_value",
}  # fmt: skip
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
        """Without these classes, JupyterLab reads the text between two dollar signs as a formula."""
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


def _number(column: str, value: float, account: Account) -> str:
    if math.isinf(value):
        return account.say("nb_value.never")
    if PERCENT.search(column):
        return percent(value)
    if MONEY.search(column):
        return money(value, account.settings.currency)
    is_whole = value == round(value) and not column.startswith("mean_")
    return count(value) if is_whole or abs(value) >= 100 else f"{value:.2f}"


def _value(column: str, value: Any, account: Account) -> str:
    lang = account.settings.lang
    value = " ".join(map(str, value)) if isinstance(value, list | tuple) else value
    if is_missing(value) or (isinstance(value, str) and not value):
        return MISSING
    if isinstance(value, bool | np.bool_):
        return say("nb_value.yes" if value else "nb_value.no", lang)
    if isinstance(value, Real):
        return _number(column, float(value), account)
    if isinstance(value, datetime):
        return f"{value.astimezone(tzlocal()):%Y-%m-%d %H:%M:%S}" if value.tzinfo else f"{value:%Y-%m-%d}"
    if column == "source":
        return agent_name(value, lang)
    if column in ("verdict", "becomes") and value in gauge_words.WORDS:
        return gauge_words.say(value, lang)
    return _worded(f"{VOCABULARIES.get(column)}.{value}", lang, str(value))


def _conversation_name(chat: Any) -> str:
    """Its title, or else its project and start. These are private, but this is the user's own screen."""
    if isinstance(chat.title, str) and chat.title:
        return f"{chat.number} · {one_line(chat.title, TITLE_WIDTH)}"
    project = one_line(chat.project, PROJECT_WIDTH) if isinstance(chat.project, str) else ""
    started = "" if is_missing(chat.started) else f"{chat.started.astimezone(tzlocal()):%m-%d %H:%M}"
    return " · ".join(filter(None, [str(chat.number), project, started]))


def _conversation_names(account: Account) -> dict[str, dict[Any, str]]:
    """By id and by number."""
    chats = account.whole().conversations
    names = list(map(_conversation_name, chats.itertuples()))
    columns = {"conversation_id": chats.conversation_id, "number": chats.number, "conversation": chats.number}
    return {column: dict(zip(keys, names, strict=True)) for column, keys in columns.items()}


def table(frame: pd.DataFrame | pd.Series, account: Account, *, names: bool = False) -> Shown:
    """A named index is shown as columns. `names` puts each column's name in the code under its heading."""
    rows = pd.DataFrame(frame).reset_index(drop=not any(frame.index.names))
    columns, chats = list(map(str, rows.columns)), _conversation_names(account)
    numbers = [pd.api.types.is_numeric_dtype(dtype) and name not in chats for name, dtype in rows.dtypes.items()]
    headings = [_worded(f"nb_heading.{column}", account.settings.lang, column.replace("_", " ")) for column in columns]
    body = [
        [
            chats[column][value] if column in chats and value in chats[column] else _value(column, value, account)
            for column, value in zip(columns, row, strict=True)
        ]
        for row in rows.itertuples(index=False)
    ]
    markup = LAYOUT.table(headings, names and columns, numbers, body)
    return Shown(markup, "\n".join(" | ".join(row) for row in [headings, *body]))


def findings(found: Findings, account: Account) -> list[Shown]:
    """Published against this account's, and then what would settle the open claims."""
    words = found.words()
    yours = "yours_simulated" if found.table.evidence.eq("simulated").all() else "yours_measured"
    rows = words[["finding", "published", "value", "interval", "count", "status"]].rename(columns={"value": yours})
    lacking = words[words.lacks != ""].groupby("lacks", sort=False).finding.agg(account.say("nb_any.also").join)
    notes = [account.say("nb_any.open", findings=names, lacks=lacks) for lacks, names in lacking.items()]
    return [table(rows, account), *(sentence(note, quiet=True) for note in [*notes, *found.notes])]


def own_figures(own: dict[str, float], found: Findings, account: Account) -> str:
    """The reader's figures, each beside acb's."""
    words = found.words()
    return account.say("nb_any.and").join(
        account.say(
            "nb_any.own_figure",
            finding=words.finding[name],
            mine=f"{value:.1f}×" if PUBLISHED[name].kind == "ratio" else percent(value),
            theirs=words.value[name] or MISSING,
        )
        for name, value in own.items()
    )
