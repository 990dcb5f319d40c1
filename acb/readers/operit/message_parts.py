"""Split Operit's messages into the parts of a prompt."""

import sqlite3

from acb.readers.history import Conversation, History
from acb.readers.operit.turns import Turn, Turns
from acb.readers.targets import target_of, xml_arguments
from acb.skills.operit import (
    Message,
    attribute,
    pieces,
    read_messages,
    steps,
    tool_name,
    turn_key,
)

PART_KINDS = {"think": "thinking", "tool_call": "tool_call", "tool_result": "tool_result"}


def _add_message(
    chat: Conversation, row: Message, text: str, turn: Turn | None, copied: bool
) -> None:
    chat.enter_turn(str(turn.start) if turn else None)
    chat.message(
        row.timestamp,
        row.sender,
        copied=copied,
        inputTokens=row.prompt,
        cachedInputTokens=row.cached,
        outputTokens=row.output,
    )
    if row.sender != "ai":
        own = "summary" if row.sender == "summary" else "user"
        for kind, piece, _ in pieces(text):
            chat.part(PART_KINDS.get(kind, own), piece)
        return
    for step, kind, piece, attributes in steps(text):
        key = f"{row.id}/{step}"  # results name no call, but come in the calls' order
        if kind == "tool_call":
            tool = tool_name(piece, attributes)
            chat.tool_call(key, tool, piece, step + 1, target_of(tool, xml_arguments(piece)))
        elif kind == "tool_result":
            failed = attribute(attributes, "status") == "error"
            chat.tool_result(key, piece, failed, step + 1)
        else:
            chat.part("thinking" if kind == "think" else "reply", piece, step + 1)


def add_messages(
    database: sqlite3.Connection,
    history: History,
    chats: dict[str, list[Message]],
    turns: Turns,
    wanted: set[str],
) -> None:
    """The messages of the wanted chats. The others only show which rows a branch has copied."""
    seen: set[tuple[int, int]] = set()
    for name, chat in history.conversations.items():
        if name in wanted:
            texts = {row.id: text for row, text in read_messages(database, chat=name)}
            for row in chats[name]:
                is_copy = (row.timestamp, row.sent_at) in seen
                _add_message(chat, row, texts[row.id], turns.get(turn_key(row)), is_copy)
        seen.update((row.timestamp, row.sent_at) for row in chats[name])
