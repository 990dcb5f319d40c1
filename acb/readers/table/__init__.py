"""A plain table from any agent: CSV or a workbook with the columns of `requests`, or JSON rows with
`usage`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from acb.account import Account, numbered
from acb.agents import AGENTS
from acb.readers.history import History, Request, Usage
from acb.readers.table.cells import (
    date_orders,
    is_blank,
    to_count,
    to_flag,
    to_share,
    to_text,
    to_time,
)
from acb.readers.table.sheets import (
    BESIDE_INPUT,
    BESIDE_OUTPUT,
    NAMES,
    Place,
    Row,
    column_name,
    flattened,
    lacking,
    read_csv,
    read_records,
    read_workbook,
    words,
)
from acb.readers.to_account import to_account
from acb.settings import Settings, read_settings
from acb.skills import InputError, errors_in
from acb.words import problem

AS_GIVEN = {
    *("for_conversation", "step", "provider", "configuration", "effort", "grain", "stated_cause"),
    *(
        "stated_change",
        "estimated",
        "source",
        "project",
        "session_id",
        "version",
        "speed",
        "service_tier",
        "region",
    ),
    *(
        "reasoning_tokens",
        "weekly_limit_used",
        "weekly_limit_resets",
        "events",
        "tools",
        "tool_sizes",
        "user_size",
    ),
    *(
        "polling",
        "gateway",
        "recorded_cost",
        "subagent_type",
        "history",
        "stated_detail",
        "prefix_kept",
    ),
    *("notice_size", "unlogged_output_tokens", "app_tokens"),
}
OF_THE_CONVERSATION = ("title", "subagent", "source", "project", "session_id", "subagent_type")
CHOICES = {"purpose": ("chat", "summary", "title", "other"), "grain": ("request", "turn")}
COUNTS = (
    "prompt_tokens",
    "cached_tokens",
    "output_tokens",
    "cache_write_tokens",
    "cache_write_1h_tokens",
)
TEXTS = (
    *(
        "conversation_id",
        "for_conversation",
        "turn_id",
        "title",
        "model",
        "provider",
        "configuration",
        "effort",
    ),
    *("stated_cause", "stated_change", "project", "session_id", "version", "speed", "service_tier"),
    *("region", "events", "tools", "tool_sizes", "subagent_type", "history", "stated_detail"),
)
MAY_BE_PROSE = ("prompt", "output", "cached")  # a count, or the text itself
PROSE = re.compile(r"[^\W\deE]")  # the e of 6.4e3 is none
CLOCK = re.compile(r"\d\d?:\d\d(?::[\d.]+)?(?: ?[ap]m)?", re.I)
TOTAL = re.compile(r"(?:grand |sub)?totals?|sum|[合总小]计|汇总", re.I)


def _choice(name: str, value: Any) -> str | None:
    if (text := to_text(value)) and text.lower() not in CHOICES[name]:
        raise problem(
            "{value!r} is none of {choices}.", value=value, choices=", ".join(CHOICES[name])
        )
    return text and text.lower()


def _source(value: Any) -> str | None:
    """`Claude Code` is our `claude_code`. Another name stays as it is, if it is plain enough to
    stand in a sentence."""
    text = to_text(value) or ""
    ours = (
        agent.source
        for agent in AGENTS.values()
        if words(text) in (agent.source, words(agent.name))
    )
    return text and next(ours, text if re.fullmatch(r"[\w .-]+", text) else words(text)) or None


def _if_ours(read: Callable[[Any], Any], value: Any) -> Any:
    """For names that people also give to columns of their own, such as a `gateway` that holds its
    name."""
    with suppress(InputError):
        return read(value)


READ: dict[str, Callable[[Any], Any]] = {
    "time": to_time,
    **dict.fromkeys(
        (*COUNTS, "reasoning_tokens", "seq", "previous_seq", "step", "calls"), to_count
    ),
    **dict.fromkeys(("estimated", "first", "after_summary", "subagent", "simulated"), to_flag),
    **dict.fromkeys(TEXTS, to_text),
    **{name: partial(_choice, name) for name in CHOICES},
    "source": _source,
    **dict.fromkeys(("polling", "gateway", "prefix_kept"), partial(_if_ours, to_flag)),
    **dict.fromkeys(
        ("user_size", "notice_size", "unlogged_output_tokens", "app_tokens"),
        partial(_if_ours, to_count),
    ),
    "recorded_cost": partial(_if_ours, to_share),
    "weekly_limit_used": to_share,
    "weekly_limit_resets": lambda value: None if is_blank(value) else to_time(value),
}


@lru_cache
def _columns(header: tuple[str, ...]) -> dict[str, list[str]]:
    """Each column that we read, and what it is called in this header, best first."""
    found = {
        name: [other for other in (name, *NAMES.get(name, ())) if other in header] for name in READ
    }
    found["conversation_id"] = found["conversation_id"][
        :1
    ]  # a blank one is a side call, whatever its session
    if not found["previous_seq"]:  # only in saved `requests` is `step` sure to be ours
        found["step"] = []
    return {name: others for name, others in found.items() if others}


def _first_given(names: list[str], cells: Row) -> Any:
    for name in names:
        if not is_blank(cells[name]) and not (
            name in MAY_BE_PROSE and PROSE.search(str(cells[name]))
        ):
            return cells[name]
    return None


def _named(cells: Row) -> Row:
    """The cells that we read, under our names."""
    row = {
        name: cells[name] if others == [name] else _first_given(others, cells)
        for name, others in _columns(tuple(cells)).items()
    }
    if "date" in cells and CLOCK.fullmatch(clock := to_text(row["time"]) or ""):
        row["time"] = f"{str(cells['date']).removesuffix(' 00:00:00')} {clock}"
    return row


def _with_whole_counts(row: Row, cells: Row) -> Row:
    """Our prompt includes what was cached, and our output includes the thoughts."""

    def given(*names: str) -> bool:
        return not all(map(is_blank, map(cells.get, names)))

    if given(*BESIDE_INPUT) and not given("prompt_tokens", "total_input_tokens"):
        row["prompt_tokens"] += (row["cached_tokens"] or 0) + (row["cache_write_tokens"] or 0)
    if given(*BESIDE_OUTPUT) and not given("output_tokens", "completion_tokens"):
        row["output_tokens"] = (row["output_tokens"] or 0) + (row["reasoning_tokens"] or 0)
    return row


def _typed(
    name: str | InputError, table: Sequence[tuple[Place, Row]], history: History
) -> Iterator[Row]:
    """Each request once, with its `position` in the table. What is left out is counted."""
    named = [_named(cells) for _, cells in table]
    of_table = READ | {
        "time": partial(to_time, orders=date_orders(row.get("time") for row in named))
    }
    readers = {
        column: lru_cache(read) for column, read in of_table.items()
    }  # most columns repeat a few values
    seen = set()
    for position, ((place, cells), given) in enumerate(zip(table, named, strict=True)):
        time = given.get("time")
        is_total = isinstance(time, str) and TOTAL.fullmatch(time)
        if "torn" in cells or is_total or is_blank(time) or is_blank(given.get("prompt_tokens")):
            history.skipped["unreadable_lines"] += 1
            continue
        row: Row = dict.fromkeys(("conversation_id", *COUNTS))
        for column, value in given.items():
            try:
                row[column] = None if value is None else readers[column](value)
            except InputError as error:
                raise problem(
                    "{name}, {place}, {column}: {why}",
                    name=name,
                    place=place.worded(),
                    column=column,
                    why=error,
                ) from None
        row = _with_whole_counts(row, cells)
        # A column without a name only numbers the rows.
        whole = (
            *row.values(),
            *(value for column, value in cells.items() if column and column not in row),
        )
        if whole in seen:
            history.skipped["duplicate_rows"] += 1
        elif not (row["prompt_tokens"] or row["output_tokens"] or row["cached_tokens"]):
            history.skipped["calls_without_usage"] += 1
        else:
            seen.add(whole)
            yield row | {"position": position}


def _by_size(row: Row) -> tuple[Any, ...]:
    return *(row[name] or 0 for name in COUNTS), [str(row.get(name)) for name in READ]


def _by_time(rows: list[Row]) -> list[Row]:
    """A spreadsheet may have shuffled rows that tie on time, so their counts decide: a prompt
    grows.

    Those that are smaller than the prompt before them come after a summary, and so after the
    others.
    """
    ordered: list[Row] = []
    last = 0
    for _, group in groupby(sorted(rows, key=lambda row: row["time"]), key=lambda row: row["time"]):
        tied = list(group)
        if len(tied) > 1:
            tied.sort(
                key=lambda r: (
                    r.get("seq") or 0,
                    not r.get("first"),
                    r["prompt_tokens"] < last,
                    _by_size(r),
                )
            )
        ordered += tied
        last = next(
            (
                row["prompt_tokens"]
                for row in reversed(tied)
                if row.get("purpose") in (None, "chat")
            ),
            last,
        )
    return ordered


def _in_order(rows: Sequence[Row]) -> list[Row]:
    """The same however the table was sorted. Within a conversation, a `seq` that numbers each row
    wins over time."""
    conversations: dict[str, list[Row]] = {}
    for row in rows:
        conversations.setdefault(row["conversation_id"] or "", []).append(row)
    keyed = []
    for name, own in conversations.items():
        numbers = {row.get("seq") for row in own} - {None}
        latest = float("-inf")
        is_numbered = name and len(numbers) == len(own)
        for number, row in enumerate(
            sorted(own, key=lambda row: row["seq"]) if is_numbered else _by_time(own)
        ):
            if row.get("purpose") in (None, "chat"):
                latest = max(latest, row["time"])
            keyed.append(((max(latest, row["time"]), row.get("seq") or 0, name, number), row))
    return [row for _, row in sorted(keyed, key=lambda pair: pair[0])]


def _placed(row: Row, history: History) -> Request:
    """A new request, at the end of its conversation if it has one."""
    usage, purpose = Usage(*(row[name] for name in COUNTS)), row.get("purpose") or "chat"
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


def _link(numbered: Sequence[tuple[Row, Request]], history: History) -> None:
    """Follow `previous_seq` where it is given: a branch, fork or rollback does not continue the row
    above it."""
    by_number = defaultdict(list)
    for row, request in numbered:
        for conversation in {row["conversation_id"], None}:
            by_number[conversation, row["seq"]].append(request)
    for row, request in numbered:
        if "previous_seq" in row and request.purpose == "chat":
            found = (
                by_number[row["conversation_id"], row["previous_seq"]]
                or by_number[None, row["previous_seq"]]
            )
            if not found:
                request.previous_seq = None
            elif len(found) == 1:  # frames that were put together can repeat a number
                request.previous_seq = found[0].seq
                if found[0].conversation_id != request.conversation_id:
                    history.conversation(row["conversation_id"]).facts["parent_id"] = found[
                        0
                    ].conversation_id


def _read(
    name: str | InputError, table: Sequence[tuple[Place, Row]], history: History
) -> list[int]:
    """Add the table's requests, and give the position in the table of each."""
    rows = _in_order(list(_typed(name, table, history)))
    if rows and all((row["cached_tokens"] or 0) > row["prompt_tokens"] >= 0 for row in rows):
        raise problem(
            "{name} has more cached than sent in every row. prompt_tokens must include the cached "
            "part: add cached_tokens and cache_write_tokens to it.",
            name=name,
        )
    placed = [(row, _placed(row, history)) for row in rows]
    for row, request in placed:
        for column in AS_GIVEN.intersection(row):
            if row[column] is not None:
                setattr(request, column, row[column])
        if not re.fullmatch(
            r"\d+ " * len(tools := request.tools.split()), f"{request.tool_sizes} ".lstrip()
        ):
            request.tool_sizes = " ".join(
                "1" * len(tools)
            )  # without a size for each, all count alike
        request.calls = row.get("calls") or (None if request.grain == "turn" else 1)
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
    rows = list(map(flattened, frame.astype(object).where(frame.notna(), None).to_dict("records")))
    if missing := lacking(
        {name for row in rows for name in row} | set(map(column_name, frame.columns))
    ):
        raise problem("The frame has no column {columns}.", columns=", ".join(missing))
    return [(Place("row", number), row) for number, row in enumerate(rows)]


def from_frame(requests: pd.DataFrame) -> Account:
    """An account from a frame with the columns of a usage table, such as some rows of another
    account's `requests`.

    It needs `conversation_id`, `time`, `prompt_tokens` (with the cached part) and `cached_tokens`.
    Any other column of `requests` is read, and columns of your own are kept. With any row from the
    sample, the account is labelled simulated. The settings are the defaults, in the language of
    acb.toml.
    """
    lang, history = read_settings().lang, History("table")
    with errors_in(lang):
        positions = _read(problem("The frame"), _frame_rows(requests), history)
        history.simulated |= bool(requests.attrs.get("simulated"))
        own = requests.drop(columns=list(Request.__struct_fields__), errors="ignore")
        history.extra_columns = own.iloc[positions].reset_index(drop=True)
        return numbered(replace(to_account(history), settings=Settings(lang=lang)))
