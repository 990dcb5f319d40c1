"""A record of an unexpected shape is counted like a torn line, and the others are still read."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from acb.readers.history import History

# What reading an odd record raises.
ODD = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, RecursionError)
T = TypeVar("T")


@contextmanager
def one_record(history: History) -> Iterator[None]:
    """Read one record in this block. If it is odd, it is counted and the block is left."""
    try:
        yield
    except ODD:
        history.skipped["unreadable_lines"] += 1


def readable_records(
    records: Iterable[Any], read: Callable[[Any], T], history: History
) -> Iterator[T]:
    """What `read` gives for each record that is not odd."""
    for record in records:
        with one_record(history):
            yield read(record)


def objects(records: Iterable[Any], history: History) -> list[dict[str, Any]]:
    """Those records that are JSON objects. The others are counted."""
    return list(readable_records(records, lambda record: {**record}, history))
