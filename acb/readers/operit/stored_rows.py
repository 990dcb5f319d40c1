"""Read the rows of Operit's tables, as they are stored."""

import re
import sqlite3
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple, get_type_hints

from acb.readers.history import History
from acb.readers.log_fields import Row
from acb.readers.operit.app_counts import NOT_COUNTED
from acb.readers.operit.ledger import Ledger
from acb.readers.operit.turns import Carried
from acb.readers.row_types import LEDGER, NOTICE, Request, Usage
from acb.settings import Price
from acb.skills import operit_tokens
from acb.skills.operit import (
    ON_PHONE,
    Chat,
    Message,
    attribute,
    columns,
    provider_type,
    read_chats,
    read_messages,
    steps,
)

# What the app adds to the user's message: the state of the workspace, and a plug-in's time, weather
# and memories.
INSERTED = re.compile(
    r'<(workspace_attachment|attachment(?= id="message_insert_extra_))\b[^>]*?(?:/>|>.*?</\1>)',
    re.S,
)
CHAT_KINDS = list(get_type_hints(Chat).values())
MESSAGE_KINDS = list(get_type_hints(Message).values())
LEDGER_KINDS = [str if kind == "str" else int for kind in LEDGER.values()]
PURPOSES = {"SUMMARY": "summary", "TITLE_GENERATION": "title"}
FUNCTIONS = """
    SELECT ledger.id, functionType
    FROM token_usage_records ledger JOIN token_request_logs USING (requestId)
    WHERE functionType IS NOT NULL"""
PRICES = """
    SELECT configId, provider, model, billingMode, currency, inputPricePerMillion,
        cachedInputPricePerMillion, cacheWritePricePerMillion, outputPricePerMillion,
        pricePerRequest
    FROM token_stats_models"""


class Scanned(NamedTuple):
    """A message's row, and what its text showed."""

    row: Message
    carried: list[Carried]  # what it added to the prompts
    app_counts: list[float]  # the app's count of the text that each of its requests led to
    may_hold_dump: bool


def is_sound(row: Sequence[Any], kinds: Sequence[Any], history: History) -> bool:
    """SQLite lets a column hold any kind of value. A row with a wrong one is counted."""
    fits = all(
        value is None or isinstance(value, kind) for value, kind in zip(row, kinds, strict=True)
    )
    history.skipped["unreadable_lines"] += not fits
    return fits


def sound_chats(database: sqlite3.Connection, history: History) -> list[Chat]:
    return [chat for chat in read_chats(database) if is_sound(chat, CHAT_KINDS, history)]


def _as_request(row: Row) -> Request:
    provider = provider_type(row["provider"])
    cached = row["cachedInputTokens"]
    written = row["cacheWriteTokens"]
    prompt = row["totalInputTokens"]
    if prompt is None:
        prompt = (row["uncachedInputTokens"] or 0) + (cached or 0) + (written or 0)
    usage = Usage(prompt, None if provider in ON_PHONE else cached, row["outputTokens"], written)
    return Request(
        row["occurredAtMs"],
        row["model"],
        *usage,
        seq=row["id"],
        purpose="other",
        provider=provider,
        configuration=row["configId"],
    )


def _stated_purposes(database: sqlite3.Connection) -> dict[int, str]:
    """By the id of the ledger's row, what Kong's log of requests says that it was for."""
    if "requestId" not in columns(database, "token_usage_records"):
        return {}
    if "functionType" not in columns(database, "token_request_logs"):
        return {}
    return {row: PURPOSES.get(function, "other") for row, function in database.execute(FUNCTIONS)}


def read_ledger(database: sqlite3.Connection, history: History) -> Ledger:
    """All rows go into the history. The live ones, which name a configuration, are requests."""
    if columns(database, "token_usage_records"):
        stored = database.execute(f"SELECT {', '.join(LEDGER)} FROM token_usage_records")
        history.ledger = [row for row in stored if is_sound(row, LEDGER_KINDS, history)]
    rows = (dict(zip(LEDGER, row, strict=True)) for row in history.ledger)
    live = (row for row in rows if row["configId"] and row["occurredAtMs"] is not None)
    return Ledger([_as_request(row) for row in live], _stated_purposes(database))


def read_prices(database: sqlite3.Connection, history: History) -> None:
    if not columns(database, "token_stats_models"):
        return
    for configuration, provider, model, mode, currency, *prices in database.execute(PRICES):
        fresh, cached, write, output, per_request = prices
        history.app_prices[configuration, provider_type(provider), model] = Price(
            fresh,
            cached,
            write,
            None,
            output,
            per_request if mode == "COUNT" else None,
            "USD" if currency == "USD" else "CNY",
        )


def _scan_answer(row: Message, text: str, carried: list[Carried]) -> Scanned:
    """`carried` starts with the question."""
    counts: list[float] = [0]
    may_hold_dump = False
    for step, kind, piece, attributes in steps(text):
        if step == len(counts):
            counts.append(0)
        if kind not in NOT_COUNTED:
            counts[step] += operit_tokens(piece)
        if kind == "tool_result":
            carried.append(Carried(step + 1, attribute(attributes, "name"), len(piece)))
            may_hold_dump |= "UI Elements:" in piece or "bounds=" in piece
    return Scanned(row, carried, counts, may_hold_dump)


def scan_messages(database: sqlite3.Connection, history: History) -> list[Scanned]:
    """Every message and regeneration. Each text is read once, and not kept."""
    scanned = []
    asked: dict[str, list[Carried]] = {}  # each chat's unanswered question
    for row, text in chain(read_messages(database), read_messages(database, variants=True)):
        if not is_sound((*row, text), [*MESSAGE_KINDS, str], history):
            continue
        if row.sender == "ai":
            scanned.append(_scan_answer(row, text, asked.pop(row.chat, [])))
            continue
        if row.sender == "user":
            typed = len(INSERTED.sub("", text))
            asked[row.chat] = [Carried(0, None, typed), Carried(0, NOTICE, len(text) - typed)]
        scanned.append(Scanned(row, [], [operit_tokens(text)], may_hold_dump=False))
    return scanned
