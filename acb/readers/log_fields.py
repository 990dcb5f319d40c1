"""Values as agents log them, in the form that our rows hold."""

import json
from datetime import datetime
from typing import Any

from acb.readers.row_types import Usage

Row = dict[str, Any]


def milliseconds(iso_time: str) -> float:
    return datetime.fromisoformat(iso_time).timestamp() * 1000


def number_or_zero(value: Any) -> float:
    """For sorting by a field that may be odd."""
    return value if isinstance(value, int | float) else 0


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _count(value: Any) -> int | None:
    return None if value is None else int(value)


def with_cached(fresh: Any, read: Any, output: Any, write: Any, write_1h: Any = None) -> Usage:
    """For a log whose input count leaves out what was read from the cache, and written to it."""
    prompt = int(fresh) + int(read or 0) + int(write or 0)
    return Usage(prompt, _count(read), _count(output), _count(write), _count(write_1h))
