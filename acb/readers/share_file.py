"""The file that `acb share` writes. It may come from a stranger, so each value is checked."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from acb.agents.share import MARK
from acb.readers.history import Conversation, History
from acb.readers.row_types import (
    LEDGER,
    Compaction,
    Limit,
    Message,
    Offered,
    Part,
    Request,
    Skip,
    ToolCall,
    Use,
)
from acb.readers.share_format import (
    CHAT_IDS,
    COLUMNS,
    DETAILS,
    LARGEST_MB,
    OTHER,
    SKIPPED,
    VERSION,
    VERSION_1,
    WORDS,
    digest,
)
from acb.settings import LARGEST, Price
from acb.text_files import read_json
from acb.words import problem

Row = dict[str, Any]
Count = Annotated[int, Meta(ge=0, le=LARGEST)]
Source = Annotated[str, Meta(pattern=r"\A[\w-]{1,40}\Z")]
ROW_TYPES = {
    "messages": Message,
    "parts": Part,
    "tool_calls": ToolCall,
    "compactions": Compaction,
    "limits": Limit,
    "skips": Skip,
}


class Content(Struct):
    digest: str
    source: Source
    simulated: bool
    skipped: dict[str, Count]
    details: dict[str, bool | int | float | Literal["content", "sections", "export"] | None]
    prices: list[Price]
    tables: dict[str, dict[str, list[Any]]]
    version: int = field(name=MARK)


class Chat(Struct):
    conversation_id: str
    parent_id: str | None
    session_id: str | None
    source: Source
    project: str | None
    subagent: bool
    subagent_type: str | None
    resends_thinking: bool | None
    turns: Count
    hit_rate: float | None
    window_tokens: int | None


def _require(is_sound: bool, what: str) -> None:
    """`History.reading` words the error."""
    if not is_sound:
        raise ValueError(what)


def _content(path: Path) -> Content:
    stored = read_json(path, LARGEST_MB)
    version = stored[MARK]
    if isinstance(version, int) and version > VERSION:
        raise problem(
            "{name} is in format {version} of acb share, and this acb reads up to format {known}. "
            "Upgrade acb.",
            name=path.name,
            version=version,
            known=VERSION,
        )
    if stored["digest"] != digest(stored):
        raise problem(
            "{name} was damaged or changed after acb share wrote it. Ask for a new copy.",
            name=path.name,
        )
    content = msgspec.convert(stored, Content)
    _require(content.version >= 1, MARK)
    _require(set(content.skipped) <= set(SKIPPED.split()), "skipped")
    _require(set(content.details) <= set(DETAILS.split()), "details")
    return content


def _column(content: Content, table: str, name: str) -> list[Any]:
    values = content.tables[table][name]
    if name in (*CHAT_IDS, "turn_id"):
        # The digest keeps two files' ids apart, and the zeros keep their order.
        numbers = msgspec.convert(values, list[Count | None])
        return [None if number is None else f"{content.digest}-{number:07}" for number in numbers]
    if name == "time":
        return [math.nan if value is None else value for value in values]
    if words := WORDS.get((table, name)):
        _require(set(values) <= {*words.split(), OTHER, None}, f"{table}.{name}")
    return values


def _rows(content: Content, table: str) -> list[Row]:
    names = (COLUMNS | VERSION_1)[table].split()
    columns = [_column(content, table, name) for name in names]
    _require(len(set(map(len, columns))) == 1, table)
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]


def _add_conversations(content: Content, history: History) -> None:
    for chat in msgspec.convert(_rows(content, "conversations"), list[Chat]):
        # A conversation has the source of its history, and one file can hold several agents.
        conversation = Conversation(History(chat.source), chat.conversation_id)
        conversation.facts = msgspec.structs.asdict(chat)
        history.conversations[chat.conversation_id] = conversation


def _check(request: Request, rows: int, history: History) -> None:
    for chat in request.conversation_id, request.for_conversation:
        _require(chat is None or chat in history.conversations, "requests.conversation_id")
    is_in_chat = request.conversation_id is not None and request.step is not None
    _require(is_in_chat or request.purpose != "chat", "requests.step")
    previous = request.previous_seq
    is_other_row = previous is None or (0 <= previous < rows and previous != request.seq)
    _require(is_other_row, "requests.previous_seq")
    _require(request.calls is None or request.calls >= 0, "requests.calls")
    sizes = request.tool_sizes.split()
    has_size_for_each = len(sizes) == len(request.tools.split())
    _require(has_size_for_each, "requests.tool_sizes")
    _require(all(re.fullmatch("[0-9]{1,12}", size) for size in sizes), "requests.tool_sizes")


def _add_requests(content: Content, history: History) -> None:
    rows = _rows(content, "requests")
    history.requests = msgspec.convert(rows, list[Request])
    for seq, (row, request) in enumerate(zip(rows, history.requests, strict=True)):
        request.seq = seq
        _check(request, len(rows), history)
        # A row with a configuration keeps its cached count as it is, also when that is 0.
        request.configuration = content.digest
        if row["price"] is not None:
            request.configuration += f"-{row['price']}"
            route = request.configuration, request.provider or "", request.model or ""
            history.app_prices[route] = content.prices[row["price"]]


def _ledger_row(row: Row) -> tuple[Any, ...]:
    """The ledger tells a row's kind by which of two ids it has."""
    kind = row.pop("kind")
    stored: Row = msgspec.convert(row, dict[str, int | None])
    stored["configId"] = kind if kind == "live" else ""
    stored["importKey"] = kind if kind == "lifetime" else None
    return tuple(map(stored.get, LEDGER))


def _tool_lists(content: Content) -> list[Offered]:
    """Version 1 has only the tools' definitions. Each list holds until the chat's next."""
    rows = []
    for row in _rows(content, "tools_offered"):
        server = re.match(r"(mcp-\d+):", row["tool"])
        item = {"kind": "mcp" if server else "tool", "name": server[1] if server else row["tool"]}
        rows.append(msgspec.convert(row | item | {"definition": True}, Offered))
    lists = sorted({(row.conversation_id, row.step) for row in rows})
    ends = {old: new[1] for old, new in pairwise(lists) if old[0] == new[0]}
    for offered in rows:
        offered.until = ends.get((offered.conversation_id, offered.step))
    return rows


def read(files: Sequence[Path], history: History) -> None:
    (path,) = files
    content = _content(path)
    _add_conversations(content, history)
    _add_requests(content, history)
    for table, row_type in ROW_TYPES.items():
        rows = [msgspec.convert(row, row_type) for row in _rows(content, table)]
        setattr(history, table, rows)
    if content.version == 1:
        history.offered = _tool_lists(content)
    else:
        history.offered = msgspec.convert(_rows(content, "offered"), list[Offered])
        history.uses = msgspec.convert(_rows(content, "uses"), list[Use])
    history.ledger = [_ledger_row(row) for row in _rows(content, "token_usage_records")]
    if history.usage_only:
        history.messages = []
        history.parts = []
    history.source = content.source
    history.simulated = content.simulated
    history.skipped.update(content.skipped)
    history.details = content.details
