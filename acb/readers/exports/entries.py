"""An export's rows as requests, by its columns in `EXPORTS`."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from acb.agents.export import EXPORTS
from acb.agents.head import Head
from acb.period import start_of
from acb.readers.exports.plain_rows import MADE_PLAIN, given, rows_of
from acb.readers.history import History
from acb.readers.log_fields import Row
from acb.readers.row_types import Request
from acb.readers.table.cells import date_orders, to_count, to_currency, to_moment, to_money, to_text
from acb.readers.table.headers import column_name
from acb.readers.table.typed_rows import TOTAL
from acb.skills import InputError
from acb.words import problem


class Entry(NamedTuple):
    """A request, with what is needed only while reading."""

    request: Request
    path: Path
    day: date  # as the export has it
    whose: tuple[str | None, ...]
    conversation: str | None
    worth: float  # its tokens at the prices that it states, in no known currency

    @property
    def order(self) -> tuple[Any, ...]:
        """One that the order of files and rows does not decide."""
        request = self.request
        return request.time, request.prompt_tokens, repr(request)


def _cell(row: Row, read: Callable[[Any], Any], names: str) -> Any:
    try:
        return read(given(row, names))
    except InputError as error:
        raise problem("{column}: {why}", column=names.replace("|", " / "), why=error) from None


def _sum(row: Row, names: Iterable[str]) -> int | None:
    counts = [_cell(row, to_count, name) for name in names]
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def _lacks_a_part(row: Row, key: str) -> bool:
    """A blank among its counts would pass for 0, and so give a wrong prompt and rate."""
    export = EXPORTS[key]
    parts = [given(row, name) for name in export.prompt if column_name(name) in row]
    return None in parts and any(_sum(row, [name]) for name in (*export.prompt, export.output))


def _entry(row: Row, key: str, path: Path, moment: Callable[[Any], datetime]) -> Entry:
    export = EXPORTS[key]
    start = _cell(row, moment, export.time)
    cost = _cell(row, to_money, export.cost)
    request = Request(
        time=start.timestamp() * 1000,
        model=to_text(given(row, export.model)),
        prompt_tokens=_sum(row, export.prompt) or 0,
        cached_tokens=_sum(row, [export.cached]),
        output_tokens=_sum(row, [export.output]),
        cache_write_tokens=_sum(row, export.written),
        cache_write_1h_tokens=_sum(row, [export.written_1h]),
        provider=to_text(given(row, export.provider)),
        speed=to_text(given(row, export.speed)),
        region=to_text(given(row, export.region)),
        service_tier=to_text(given(row, export.service_tier)),
        export=key,
        billed_cost=cost,
        billed_currency=None if cost is None else _cell(row, to_currency, export.currency) or "USD",
    )
    if export.row_is != "request":
        request.grain = "turn"
        request.calls = _sum(row, [export.calls])
    if export.row_is == "period":
        end = _cell(row, moment, export.end) if given(row, export.end) else start + timedelta(1)
        request.period_start = request.time
        request.period_end = end.timestamp() * 1000
        # So it stays on the day that the provider's page shows, wherever it is read.
        request.time = start_of(start.replace(tzinfo=None)).timestamp() * 1000
    whose = tuple(to_text(given(row, name)) for name in export.whose)
    worth = (_cell(row, to_money, "price") or 0) * request.total_tokens
    conversation = to_text(given(row, export.conversation))
    return Entry(request, path, start.date(), whose, conversation, worth)


def _in_utc_unless_stated(value: Any, orders: tuple[str, ...]) -> datetime:
    moment = to_moment(value, orders)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def entries_of(file: Head, key: str, history: History) -> Iterator[Entry]:
    """What is left out is counted, except for rows that are no usage."""
    export = EXPORTS[key]
    table = list(rows_of(file, key, history))
    orders = date_orders(given(row, export.time) for _, row in table)
    moment = lru_cache(partial(_in_utc_unless_stated, orders=orders))
    seen = set()
    for place, cells in table:
        time = given(cells, export.time)
        if "torn" in cells or time is None or TOTAL.fullmatch(str(time)):
            history.skipped["unreadable_lines"] += 1
            continue
        if (whole := repr(cells)) in seen:
            history.skipped["duplicate_rows"] += 1
            continue
        seen.add(whole)
        try:
            row = MADE_PLAIN.get(key, dict)(cells)
            if row and ("torn" in row or _lacks_a_part(row, key)):
                history.skipped["unreadable_lines"] += 1
                continue
            entry = row and _entry(row, key, file.path, moment)
        except InputError as error:
            raise problem(
                "{name}, {place}, {why}", name=file.name, place=place.worded(), why=error
            ) from None
        if not entry:
            continue
        if entry.request.total_tokens or export.row_is == "period":
            yield entry
        elif entry.request.billed_cost:  # such as a picture: it is on the bill, but in no chat
            yield entry._replace(conversation=None)
        else:
            history.skipped["calls_without_usage"] += 1
