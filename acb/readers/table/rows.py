"""From a table's cells to the columns of `requests`: named, typed, and in the order in which they were sent."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import groupby
from typing import Any

from acb.agents import READERS
from acb.readers.history import History
from acb.readers.table.cells import date_orders, is_blank, to_count, to_flag, to_share, to_text, to_time
from acb.readers.table.names import BESIDE_INPUT, BESIDE_OUTPUT, NAMES, words
from acb.readers.table.sheets import Place, Row
from acb.words import problem
from acb_gauge.errors import InputError

CHOICES = {"purpose": ("chat", "summary", "title", "other"), "grain": ("request", "turn")}
COUNTS = ("prompt_tokens", "cached_tokens", "output_tokens", "cache_write_tokens", "cache_write_1h_tokens")
NUMBERS = ("reasoning_tokens", "seq", "previous_seq", "step", "calls")
FLAGS = ("estimated", "first", "after_summary", "subagent", "simulated")
TEXTS = (
    *("conversation_id", "for_conversation", "turn_id", "title", "model", "provider", "configuration", "effort"),
    *("stated_cause", "stated_change", "project", "session_id", "version", "speed", "service_tier"),
    *("region", "events"),
)
MAY_BE_PROSE = ("prompt", "output", "cached")  # a count, or the text itself
PROSE = re.compile(r"[^\W\deE]")  # the e of 6.4e3 is none
CLOCK = re.compile(r"\d\d?:\d\d(?::[\d.]+)?(?: ?[ap]m)?", re.I)
TOTAL = re.compile(r"(?:grand |sub)?totals?|sum|[合总小]计|汇总", re.I)


def _choice(name: str, value: Any) -> str | None:
    if (text := to_text(value)) and text.lower() not in CHOICES[name]:
        raise problem("not_a_choice", value=value, choices=", ".join(CHOICES[name]))
    return text and text.lower()


def _source(value: Any) -> str | None:
    """`Claude Code` is our `claude_code`. Another name stays as it is, if it is plain enough to stand in a sentence."""
    text = to_text(value) or ""
    is_ours = any(reader.source == words(text) for reader in READERS)
    return (words(text) if is_ours or not re.fullmatch(r"[\w .-]+", text) else text) or None


READ: dict[str, Callable[[Any], Any]] = {
    "time": to_time,
    **dict.fromkeys((*COUNTS, *NUMBERS), to_count),
    **dict.fromkeys(FLAGS, to_flag),
    **dict.fromkeys(TEXTS, to_text),
    **{name: partial(_choice, name) for name in CHOICES},
    "source": _source,
    "weekly_limit_used": to_share,
    "weekly_limit_resets": lambda value: None if is_blank(value) else to_time(value),
}


@lru_cache
def _columns(header: tuple[str, ...]) -> dict[str, list[str]]:
    """Each column that we read, and what it is called in this header, best first."""
    found = {name: [other for other in (name, *NAMES.get(name, ())) if other in header] for name in READ}
    found["conversation_id"] = found["conversation_id"][:1]  # a blank one is a side call, whatever its session
    if not found["previous_seq"]:  # only in saved `requests` is `step` sure to be ours
        found["step"] = []
    return {name: others for name, others in found.items() if others}


def _first_given(names: list[str], cells: Row) -> Any:
    for name in names:
        if not is_blank(cells[name]) and not (name in MAY_BE_PROSE and PROSE.search(str(cells[name]))):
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


def typed(name: str | InputError, table: Sequence[tuple[Place, Row]], history: History) -> Iterator[Row]:
    """Each request once, with its `position` in the table. What is left out is counted."""
    named = [_named(cells) for _, cells in table]
    readers = {column: lru_cache(read) for column, read in READ.items()}  # most columns repeat a few values
    readers |= {"time": lru_cache(partial(to_time, orders=date_orders(row.get("time") for row in named)))}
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
                raise problem("bad_cell", name=name, place=place.worded(), column=column, why=error) from None
        row = _with_whole_counts(row, cells)
        # A column without a name only numbers the rows.
        whole = (*row.values(), *(value for column, value in cells.items() if column and column not in row))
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
    """A spreadsheet may have shuffled rows that tie on time, so their counts decide: a prompt grows.

    Those that are smaller than the prompt before them come after a summary, and so after the others.
    """
    ordered: list[Row] = []
    last = 0
    for _, group in groupby(sorted(rows, key=lambda row: row["time"]), key=lambda row: row["time"]):
        tied = list(group)
        if len(tied) > 1:
            tied.sort(key=lambda r: (r.get("seq") or 0, not r.get("first"), r["prompt_tokens"] < last, _by_size(r)))
        ordered += tied
        last = next((row["prompt_tokens"] for row in reversed(tied) if row.get("purpose") in (None, "chat")), last)
    return ordered


def in_order(rows: Sequence[Row]) -> list[Row]:
    """The same however the table was sorted. Within a conversation, a `seq` that numbers each row wins over time."""
    conversations: dict[str, list[Row]] = {}
    for row in rows:
        conversations.setdefault(row["conversation_id"] or "", []).append(row)
    keyed = []
    for name, own in conversations.items():
        numbers = {row.get("seq") for row in own} - {None}
        latest = float("-inf")
        is_numbered = name and len(numbers) == len(own)
        for number, row in enumerate(sorted(own, key=lambda row: row["seq"]) if is_numbered else _by_time(own)):
            if row.get("purpose") in (None, "chat"):
                latest = max(latest, row["time"])
            keyed.append(((max(latest, row["time"]), row.get("seq") or 0, name, number), row))
    return [row for _, row in sorted(keyed, key=lambda pair: pair[0])]
