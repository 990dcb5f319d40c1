"""A table's rows under our column names, with each cell read as its type."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from acb.agents import AGENTS
from acb.agents.export import EXPORTS
from acb.readers.history import History
from acb.readers.log_fields import Row
from acb.readers.table.cells import (
    date_orders,
    is_blank,
    to_count,
    to_currency,
    to_flag,
    to_money,
    to_share,
    to_text,
    to_time,
)
from acb.readers.table.headers import BESIDE_INPUT, BESIDE_OUTPUT, NAMES, words
from acb.readers.table.sheets import Place
from acb.skills import InputError
from acb.words import problem

CHOICES = {
    "purpose": ("chat", "summary", "title", "other"),
    "grain": ("request", "turn"),
    "export": tuple(EXPORTS),
}
COUNTS = (
    "prompt_tokens",
    "cached_tokens",
    "output_tokens",
    "cache_write_tokens",
    "cache_write_1h_tokens",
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
    """`Claude Code` is our `claude_code`. Another name stays, if it can stand in a sentence."""
    text = to_text(value)
    if not text:
        return None
    for agent in AGENTS.values():
        if words(text) in (agent.source, words(agent.name)):
            return agent.source
    return text if re.fullmatch(r"[\w .-]+", text) else words(text) or None


def _time_if_given(value: Any) -> float | None:
    return None if is_blank(value) else to_time(value)


def _if_ours(read: Callable[[Any], Any], value: Any) -> Any:
    """For names that people also give to columns of their own, such as a `gateway` that holds its
    name."""
    with suppress(InputError):
        return read(value)


READ: dict[str, Callable[[Any], Any]] = {
    "time": to_time,
    "prompt_tokens": to_count,
    "cached_tokens": to_count,
    "output_tokens": to_count,
    "cache_write_tokens": to_count,
    "cache_write_1h_tokens": to_count,
    "reasoning_tokens": to_count,
    "seq": to_count,
    "previous_seq": to_count,
    "step": to_count,
    "calls": to_count,
    "estimated": to_flag,
    "first": to_flag,
    "after_summary": to_flag,
    "subagent": to_flag,
    "simulated": to_flag,
    "conversation_id": to_text,
    "for_conversation": to_text,
    "turn_id": to_text,
    "title": to_text,
    "model": to_text,
    "provider": to_text,
    "configuration": to_text,
    "effort": to_text,
    "stated_cause": to_text,
    "stated_change": to_text,
    "project": to_text,
    "session_id": to_text,
    "version": to_text,
    "speed": to_text,
    "service_tier": to_text,
    "region": to_text,
    "events": to_text,
    "tools": to_text,
    "tool_sizes": to_text,
    "subagent_type": to_text,
    "history": to_text,
    "stated_detail": to_text,
    "request_id": to_text,
    "purpose": partial(_choice, "purpose"),
    "grain": partial(_choice, "grain"),
    "source": _source,
    "polling": partial(_if_ours, to_flag),
    "gateway": partial(_if_ours, to_flag),
    "prefix_kept": partial(_if_ours, to_flag),
    "user_size": partial(_if_ours, to_count),
    "notice_size": partial(_if_ours, to_count),
    "unlogged_output_tokens": partial(_if_ours, to_count),
    "app_tokens": partial(_if_ours, to_count),
    "recorded_cost": partial(_if_ours, to_share),
    "weekly_limit_used": to_share,
    "weekly_limit_resets": _time_if_given,
    "export": partial(_if_ours, partial(_choice, "export")),
    "billed_cost": partial(_if_ours, to_money),
    "billed_currency": partial(_if_ours, to_currency),
    "period_start": partial(_if_ours, _time_if_given),
    "period_end": partial(_if_ours, _time_if_given),
}


@lru_cache
def _columns(header: tuple[str, ...]) -> dict[str, list[str]]:
    """Each column that we read, and what it is called in this header, best first."""
    found = {
        name: [other for other in (name, *NAMES.get(name, ())) if other in header] for name in READ
    }
    # A row with a blank id is a side call, whatever another column says of its session.
    del found["conversation_id"][1:]
    if not found["previous_seq"]:  # only in saved `requests` is `step` sure to be ours
        found["step"] = []
    return {name: others for name, others in found.items() if others}


def _first_given(names: list[str], cells: Row) -> Any:
    for name in names:
        is_prose = name in MAY_BE_PROSE and PROSE.search(str(cells[name]))
        if not is_prose and not is_blank(cells[name]):
            return cells[name]
    return None


def _named(cells: Row) -> Row:
    """The cells that we read, under our names."""
    row = {
        name: cells[name] if others == [name] else _first_given(others, cells)
        for name, others in _columns(tuple(cells)).items()
    }
    if "date" in cells:
        clock = to_text(row["time"]) or ""
        if CLOCK.fullmatch(clock):
            day = str(cells["date"]).removesuffix(" 00:00:00")
            row["time"] = f"{day} {clock}"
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


def typed_rows(
    name: str | InputError, table: Sequence[tuple[Place, Row]], history: History
) -> Iterator[Row]:
    """Each request once, with its `position` in the table. What is left out is counted."""
    named = [_named(cells) for _, cells in table]
    orders = date_orders(row.get("time") for row in named)
    of_table = READ | {"time": partial(to_time, orders=orders)}
    # Most columns repeat a few values.
    readers = {column: lru_cache(read) for column, read in of_table.items()}
    seen = set()
    for position, (place, cells) in enumerate(table):
        given = named[position]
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
        # The user's own columns tell rows apart too, except a nameless one, which numbers them.
        own = [value for column, value in cells.items() if column and column not in row]
        whole = (*row.values(), *own)
        if whole in seen:
            history.skipped["duplicate_rows"] += 1
        elif not (row["prompt_tokens"] or row["output_tokens"] or row["cached_tokens"]):
            history.skipped["calls_without_usage"] += 1
        else:
            seen.add(whole)
            yield row | {"position": position}
