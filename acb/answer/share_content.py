"""An account as the numbers of a share file. Only what `share_format` lists is taken from it."""

import re
from dataclasses import replace
from fnmatch import fnmatch
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from acb.account import Account
from acb.agents.share import MARK
from acb.answer.sharing import Names, bare_tool
from acb.diagnosis.frame import Diagnosed
from acb.diagnosis.prices import COLUMNS as PRICE_NAMES
from acb.diagnosis.prices import MILLION, PRICES, prices
from acb.list_prices import PARTS
from acb.readers.share_format import (
    CHAT_IDS,
    COLUMNS,
    DETAILS,
    EVENTS,
    OTHER,
    VERSION,
    WORDS,
    digest,
)
from acb.settings import Price
from acb.words import phrase

Tables = dict[str, pd.DataFrame]
HOLDS = phrase(
    "It holds the time and token counts of each request, the time and length of each message, the "
    "size of each thing that a chat starts with, the public names of agents, versions, models, "
    "providers and tools, any prices of your own, and your use of a plan's limits. The times show "
    "when you worked. It holds no text, title, project name, path, original id or private name."
)


class _FileNames(Names):
    """Stricter than a report's names, since the file can carry the price of a renamed model."""

    def _model(self, name: str) -> str:
        return self._public_words(name)

    def _numbered(self, kind: str, name: str) -> str:
        """A private tool that looks or writes gets a name by which the settings still tell so."""
        settings = self._whole.settings
        roles = {"read": settings.look_tools, "write": settings.write_tools}
        for role, patterns in roles.items():
            if kind == "tool" and any(fnmatch(bare_tool(name), own.lower()) for own in patterns):
                kind = f"{role}-tool"
        return super()._numbered(kind, name)

    def change(self, text: str) -> str:
        """In a usage table, the word after `tools:` may be the user's own."""
        part = re.fullmatch(r"(system|tools|messages): (?!order$)[a-z_]+", text)
        return part[1] if part else super().change(text)


def _token_prices(requests: pd.DataFrame, account: Account) -> pd.DataFrame:
    """As a `Price` has them: by the million, and before any surcharge."""
    plain = requests.assign(speed=None, service_tier=None, region=None)
    table = prices(plain, account)[PRICES].set_axis(PRICE_NAMES, axis="columns")
    table[PARTS] *= MILLION
    return table


def _own_prices(account: Account, neutral: pd.DataFrame) -> pd.DataFrame:
    """The prices of the requests for which the neutral names alone would give other prices."""
    settings = replace(account.settings, prices={})
    neutral = neutral.assign(billed_cost=np.nan, export=None)  # the file has neither
    as_received = replace(account, requests=neutral, app_prices={}, settings=settings, _whole=None)
    own = _token_prices(account.requests, account)
    listed = _token_prices(neutral, as_received)
    is_same = np.isclose(own, listed, rtol=1e-9, atol=0, equal_nan=True).all(axis=1)
    return own[~pd.Series(is_same, own.index)].round(12)


def _as_price(row: pd.Series, account: Account) -> Any:
    given: dict[str, Any] = {str(name): float(value) for name, value in row.dropna().items()}
    return msgspec.to_builtins(Price(**given, currency=account.settings.currency))


def _known_events(events: str) -> str:
    return " ".join(event for event in events.split() if event in EVENTS.split())


def _requests(rows: pd.DataFrame, price_numbers: pd.Series) -> pd.DataFrame:
    """A request is referred to by its place in the file."""
    places = pd.Series(range(len(rows)), index=rows.seq)
    return rows.assign(
        price=price_numbers.astype("Int64"),
        previous_seq=rows.previous_seq.map(places).astype("Int64"),
        events=rows.events.fillna("").map(_known_events),
        tools=rows.tools.fillna(""),
        tool_sizes=rows.tool_sizes.fillna("").str.replace("[^0-9 ]+", "0", regex=True),
    )


def _number_ids(tables: Tables, names: tuple[str, ...]) -> None:
    """Serial numbers in the ids' own order, so that whatever is sorted by id comes out the same."""
    columns = [(rows, name) for rows in tables.values() for name in names if name in rows]
    ids = {own for rows, name in columns for own in rows[name].dropna().unique()}
    numbers = {own: number for number, own in enumerate(sorted(ids), 1)}
    for rows, name in columns:
        rows[name] = rows[name].map(numbers).astype("Int64")


def _values(column: pd.Series, table: str, names: Names) -> list[Any]:
    """As JSON has them. Any text is one of our words, or a name that may be shared."""
    name = str(column.name)
    if words := WORDS.get((table, name)):
        column = column.where(column.isin(words.split()) | column.isna(), OTHER)
    elif isinstance(column.dtype, pd.DatetimeTZDtype):
        column = ((column - pd.Timestamp(0, tz="UTC")) // pd.Timedelta("1ms")).astype("Int64")
    elif name not in (*names.columns, "events", "tool_sizes", "name"):
        column = pd.to_numeric(column)  # text that was edited into a count is an error
    return column.astype(object).where(column.notna(), None).tolist()


def share_content(account: Account) -> dict[str, Any]:
    """What the file holds. Of a narrowed account, that is only the part that was chosen."""
    account = Diagnosed.of(account)
    names = _FileNames(account.whole())
    tables = {table: names.table(account, table) for table in COLUMNS}

    own = _own_prices(account, tables["requests"])
    price_numbers = own.groupby(PRICE_NAMES, sort=False, dropna=False).ngroup()
    tables["requests"] = _requests(tables["requests"], price_numbers)
    _number_ids(tables, CHAT_IDS)
    _number_ids(tables, ("turn_id",))

    dated = set(account.skips.kind)  # those are counted from `skips`
    content = {
        MARK: VERSION,
        "holds": account.say(HOLDS),
        "source": names.source(account.source),
        "simulated": account.simulated,
        "skipped": {kind: count for kind, count in account.skipped.items() if kind not in dated},
        "details": {key: value for key, value in account.details.items() if key in DETAILS.split()},
        "prices": [_as_price(row, account) for _, row in own.drop_duplicates().iterrows()],
        "tables": {
            table: {name: _values(rows[name], table, names) for name in COLUMNS[table].split()}
            for table, rows in tables.items()
        },
    }
    return content | {"digest": digest(content)}
