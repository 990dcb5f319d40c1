"""The order of a table's requests, which is the same however the table was sorted."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from acb.readers.log_fields import Row
from acb.readers.table.typed_rows import COUNTS, READ


def _is_chat(row: Row) -> bool:
    return row.get("purpose") in (None, "chat")


def _among_ties(row: Row, last_prompt: int) -> tuple[Any, ...]:
    """A spreadsheet may have shuffled rows that tie on time, so their counts decide.

    A prompt grows. One that is smaller than the prompt before the tie comes after a summary, and so
    after the others.
    """
    return (
        row.get("seq") or 0,
        not row.get("first"),
        row["prompt_tokens"] < last_prompt,
        [row[name] or 0 for name in COUNTS],
        [str(row.get(name)) for name in READ],
    )


def _by_time(rows: list[Row]) -> list[Row]:
    ordered: list[Row] = []
    last_prompt = 0
    time = itemgetter("time")
    for _, group in groupby(sorted(rows, key=time), key=time):
        tied = list(group)
        if len(tied) > 1:
            tied.sort(key=partial(_among_ties, last_prompt=last_prompt))
        ordered += tied
        for row in filter(_is_chat, tied):
            last_prompt = row["prompt_tokens"]
    return ordered


def in_order(rows: Iterable[Row]) -> list[Row]:
    """By time. Within a conversation, a `seq` that numbers each row wins over time."""
    conversations = defaultdict(list)
    for row in rows:
        conversations[row["conversation_id"] or ""].append(row)
    by_key = {}
    for name, own in conversations.items():
        numbers = {row.get("seq") for row in own} - {None}
        is_numbered = name and len(numbers) == len(own)
        ordered = sorted(own, key=itemgetter("seq")) if is_numbered else _by_time(own)
        latest = float("-inf")
        for number, row in enumerate(ordered):
            time = max(latest, row["time"])
            if _is_chat(row):
                latest = time
            by_key[time, row.get("seq") or 0, name, number] = row
    return [by_key[key] for key in sorted(by_key)]
