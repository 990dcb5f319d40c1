"""The rows of an export's file, with what it nests or spreads out brought into plain columns."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from acb.agents.export import DEEPSEEK_COSTS, EXPORTS, holds_costs
from acb.agents.head import Head
from acb.readers.history import History
from acb.readers.log_fields import Row
from acb.readers.table.cells import is_blank, to_count
from acb.readers.table.headers import column_name, words
from acb.readers.table.sheets import Place, flattened, json_records, read_csv, read_workbook

NEWAPI_USAGE = 2  # its other types of row are top-ups, errors and notices
TORN = {"torn": "true"}  # a row that is counted as unreadable


def _object(cell: Any) -> Row:
    """A database's export has it as JSON text."""
    if isinstance(cell, str):
        with suppress(ValueError):
            cell = json.loads(cell)
    return cell if isinstance(cell, dict) else {}


def _deepseek(row: Row) -> Row:
    """Each count has a row of its own, and a count of 0 may have none."""
    export = EXPORTS["deepseek"]
    counts = dict.fromkeys([*export.prompt, export.output], 0)
    kind = words(row.get("type", ""))
    if kind and (is_blank(row.get("amount")) or ("token" in kind and kind not in counts)):
        return TORN
    return row | counts | {"provider": "deepseek", kind: row.get("amount")}


def _litellm(row: Row) -> Row | None:
    if str(row.get("cache_hit")).lower() == "true":  # it gave a stored reply, and sent nothing
        return None
    metadata = _object(row.get("metadata"))
    for place in ("usage_object", "additional_usage_values"):
        usage = flattened(_object(metadata.get(place)))
        row = {name: value for name, value in usage.items() if value is not None} | row
    return row


def _newapi(row: Row) -> Row | None:
    """On Claude's rows, `prompt_tokens` is the uncached part alone."""
    kind = to_count(row.get("type", NEWAPI_USAGE))
    if kind != NEWAPI_USAGE:
        return TORN if kind is None else None
    other = _object(row.get("other"))
    if other.get("claude") or other.get("usage_semantic") == "anthropic":
        beside = (other.get("cache_tokens"), other.get("cache_creation_tokens"))
        other["beside_prompt"] = sum(to_count(count) or 0 for count in beside)
    return other | row


# For an export whose rows are not plain. None leaves a row out, as one that is no usage.
MADE_PLAIN: dict[str, Callable[[Row], Row | None]] = {
    "deepseek": _deepseek,
    "litellm": _litellm,
    "newapi": _newapi,
}


def given(row: Row, names: str) -> Any:
    """The cell of the first of these columns that holds something."""
    cells = (row.get(column_name(name)) for name in names.split("|") if name)
    return next((cell for cell in cells if not is_blank(cell)), None)


def rows_of(file: Head, key: str, history: History) -> Iterable[tuple[Place, Row]]:
    if file.is_json:
        return _named(json_records(file.path, history))
    signs = DEEPSEEK_COSTS if holds_costs(file) else EXPORTS[key].signs
    required = [column_name(name) for name in signs if "|" not in name]
    return (read_workbook if file.suffix == ".xlsx" else read_csv)(file.path, required)


def _named(records: Iterable[tuple[Place, Row]]) -> Iterator[tuple[Place, Row]]:
    for place, record in records:
        yield place, {column_name(name): value for name, value in record.items()}
