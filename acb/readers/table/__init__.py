"""A plain table from any agent.

It is a CSV file, a workbook or a frame with the columns of `requests`, or JSON rows with `usage`.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from acb.account import Account, numbered
from acb.readers.history import History
from acb.readers.log_fields import Row
from acb.readers.row_types import Request, Usage
from acb.readers.table.headers import column_name, lacking
from acb.readers.table.row_order import in_order
from acb.readers.table.sheets import (
    IN_ROWS,
    Place,
    flattened,
    read_csv,
    read_records,
    read_workbook,
)
from acb.readers.table.typed_rows import COUNTS, READ, typed_rows
from acb.readers.to_account import to_account
from acb.settings import Settings, read_settings
from acb.skills import InputError, errors_in
from acb.words import problem

# These columns place a row, or describe its chat. Any other goes into the request as it is given.
PLACING = {
    "time",
    "seq",
    "previous_seq",
    "calls",
    "first",
    "after_summary",
    "subagent",
    "simulated",
    "conversation_id",
    "turn_id",
    "title",
    "model",
    "purpose",
}
AS_GIVEN = READ.keys() - PLACING - set(COUNTS)
OF_THE_CONVERSATION = ("title", "subagent", "source", "project", "session_id", "subagent_type")


def _placed(row: Row, history: History) -> Request:
    """A new request, at the end of its conversation if it has one."""
    usage = Usage(*(row[name] for name in COUNTS))
    purpose = row.get("purpose") or "chat"
    if not row["conversation_id"]:
        return history.request(
            row["time"], row.get("model"), usage, purpose="other" if purpose == "chat" else purpose
        )
    chat = history.conversation(row["conversation_id"])
    chat.facts = {name: row[name] for name in OF_THE_CONVERSATION if row.get(name)} | chat.facts
    chat.turn_id = row.get("turn_id")
    if row.get("first") is not None and purpose == "chat":
        chat.opened = not row["first"]
    if row.get("after_summary"):
        chat.compaction(row["time"])
    return chat.request(row["time"], row.get("model"), usage, purpose)


def _fill_in(request: Request, row: Row) -> None:
    for column in AS_GIVEN.intersection(row):
        if row[column] is not None:
            setattr(request, column, row[column])
    tools = request.tools.split()
    has_size_for_each = re.fullmatch(r"\d+ " * len(tools), f"{request.tool_sizes} ".lstrip())
    if not has_size_for_each:  # then all count alike
        request.tool_sizes = " ".join("1" for _ in tools)
    request.calls = row.get("calls") or (None if request.grain == "turn" else 1)


def _link(numbered: Sequence[tuple[Row, Request]], history: History) -> None:
    """Follow any `previous_seq`: a branch, fork or rollback does not continue the row above it."""
    by_number = defaultdict(list)  # within its conversation, and under None within all
    for row, request in numbered:
        for conversation in {row["conversation_id"], None}:
            by_number[conversation, row["seq"]].append(request)
    for row, request in numbered:
        if "previous_seq" not in row or request.purpose != "chat":
            continue
        chat = row["conversation_id"]
        found = by_number[chat, row["previous_seq"]] or by_number[None, row["previous_seq"]]
        if not found:
            request.previous_seq = None
        elif len(found) == 1:  # frames that were put together can repeat a number
            (previous,) = found
            request.previous_seq = previous.seq
            if previous.conversation_id != chat:
                history.conversation(chat).facts["parent_id"] = previous.conversation_id


def _read(
    name: str | InputError, table: Sequence[tuple[Place, Row]], history: History
) -> list[int]:
    """Add the table's requests, and give the position in the table of each."""
    rows = in_order(typed_rows(name, table, history))
    if rows and all((row["cached_tokens"] or 0) > row["prompt_tokens"] >= 0 for row in rows):
        raise problem(
            "{name} has more cached than sent in every row. prompt_tokens must include the cached "
            "part: add cached_tokens and cache_write_tokens to it.",
            name=name,
        )
    placed = [(row, _placed(row, history)) for row in rows]
    for row, request in placed:
        _fill_in(request, row)
    _link([(row, request) for row, request in placed if row.get("seq") is not None], history)
    history.simulated |= any(row.get("simulated") for row in rows)
    return [row["position"] for row in rows]


def read_table(files: Sequence[Path], history: History) -> None:
    read = read_workbook if files[0].suffix.lower() == ".xlsx" else read_csv
    _read(files[0].name, list(read(files[0])), history)


def read_usage_rows(files: Sequence[Path], history: History) -> None:
    _read(files[0].name, list(read_records(files[0], history)), history)


def _frame_rows(frame: pd.DataFrame) -> list[tuple[Place, Row]]:
    if not isinstance(frame, pd.DataFrame):
        raise problem(
            "from_frame takes a pandas DataFrame, not a {kind}. For a file, use acb.load.",
            kind=type(frame).__name__,
        )
    if twice := sorted(map(str, set(frame.columns[frame.columns.duplicated()]))):
        raise problem(
            "{name} has more than one column for {columns}. Keep one.",
            name=problem("The frame"),
            columns=", ".join(twice),
        )
    # Of `Model` and `model`, the latter is ours. It goes last, and so wins.
    frame = frame[sorted(frame.columns, key=lambda name: name == column_name(name))]
    records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    rows = [flattened(record) for record in records]
    present = {name for row in rows for name in row} | set(map(column_name, frame.columns))
    if missing := lacking(present):
        raise problem("The frame has no column {columns}.", columns=", ".join(missing))
    return [(Place(IN_ROWS, number), row) for number, row in enumerate(rows)]


def from_frame(requests: pd.DataFrame) -> Account:
    """Make an account from a frame with the columns of a usage table.

    Parameters
    ----------
    requests : DataFrame
        It needs `conversation_id`, `time`, `prompt_tokens` (with the cached part) and
        `cached_tokens`. Any other column of `Account.requests` is read, so some rows of another
        account will do. Columns of your own are kept.

    Returns
    -------
    Account
        With the default settings, in the language of acb.toml. With any row from the sample, it is
        labelled simulated.

    Examples
    --------
    >>> rows = pd.DataFrame(
    ...     {
    ...         "conversation_id": "a",
    ...         "time": ["2026-12-01 09:00", "2026-12-01 09:01"],
    ...         "prompt_tokens": [4000, 6000],
    ...         "cached_tokens": [0, 4000],
    ...     }
    ... )
    >>> acb.from_frame(rows).conversations.hit_rate.tolist()
    [0.4]
    """
    lang = read_settings().lang
    history = History("table")
    with errors_in(lang):
        positions = _read(problem("The frame"), _frame_rows(requests), history)
        history.simulated |= bool(requests.attrs.get("simulated"))
        own = requests.drop(columns=list(Request.__struct_fields__), errors="ignore")
        history.extra_columns = own.iloc[positions].reset_index(drop=True)
        return numbered(replace(to_account(history), settings=Settings(lang=lang)))
