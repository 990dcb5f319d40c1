"""The text of a message's blocks, which is decoded only here."""

import json
from typing import Any

import msgspec
from msgspec import Raw

from acb.readers.claude_code.shapes import Block, Piece
from acb.readers.targets import target_of
from acb.readers.texts import Measured, measure, text_of
from acb.skills import estimate_tokens

OPENING_CHARACTERS = 400  # a command, an interrupt or a task's status shows within these
# From replies that real logs count in full. docs/findings.md gives the method.
CHARACTERS_PER_OUTPUT_TOKEN = 3.2
TOKENS_PER_CALL = 50


def value_of(stored: Raw) -> Any:
    try:
        return msgspec.json.decode(stored)
    except msgspec.DecodeError:  # such as half an emoji, which only the slower decoder takes
        return json.loads(bytes(stored))


def opening_of(stored: Raw) -> str:
    """The start of a text, without decoding all of it."""
    return bytes(stored)[1:OPENING_CHARACTERS].decode(errors="ignore")


def piece_of(block: Block, own_kind: str, keep: bool, folder: str | None) -> Piece | None:
    """`own_kind` is the kind of plain text in this message, and `folder` where it was written."""
    match block.type:
        case "text":
            return Piece(own_kind, measure(text_of(value_of(block.text)), keep))
        case "thinking" | "redacted_thinking":
            return Piece("thinking", measure(text_of(value_of(block.thinking)), keep))
        case "tool_use":
            tool = block.name or ""
            arguments = value_of(block.input)
            size = measure(json.dumps(arguments, ensure_ascii=False), keep)
            return Piece(
                "tool_call", size, block.id, tool, target=target_of(tool, arguments, folder)
            )
        case "tool_result":
            result = measure(text_of(value_of(block.content)), keep, is_result=True)
            return Piece("tool_result", result, block.tool_use_id, failed=bool(block.is_error))
    return None


def tool_piece(block: Block, folder: str | None) -> Piece | None:
    """Only what `tool_calls` needs of a block, which leaves out the size of a call."""
    if block.type == "tool_use":
        tool = block.name or ""
        target = target_of(tool, value_of(block.input), folder)
        return Piece("tool_call", Measured(0, 0), block.id, tool, target=target)
    return piece_of(block, "", False, folder) if block.type == "tool_result" else None


def output_tokens(block: Block) -> int:
    """What the model spent on a block, estimated from its stored text."""
    by_type = {"text": block.text, "thinking": block.thinking, "tool_use": block.input}
    stored = by_type.get(block.type or "")
    if stored is None or block.name == "ExitPlanMode":  # Claude Code itself fills in that plan
        return 0
    text = value_of(stored)
    if not isinstance(text, str):
        text = json.dumps(text, ensure_ascii=False, separators=(",", ":"))
    tokens = estimate_tokens(text, CHARACTERS_PER_OUTPUT_TOKEN)
    return tokens + TOKENS_PER_CALL if block.type == "tool_use" else tokens
