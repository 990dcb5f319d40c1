"""What the frames keep of a text: its sizes, and whether the user wrote it."""

import re
from typing import Any

from msgspec import Struct

from acb.skills import DENSE, DumpError, estimate_tokens, prune

# How the text opens that agents put in as a user's message.
INSERTED = re.compile(
    r"\s*(?:<(?:task-notification|system-reminder|local-command-\w+|bash-std\w+|ide_\w+"
    r"|teammate-message|[\w-]+-hook|(?:environment|session|goal|hook)_context"
    r"|subagent_notification|turn_aborted|user_instructions|skill)[ >]"
    r"|\[Request interrupted|# AGENTS\.md|Stop hook feedback:)"
)


def is_notice(text: str) -> bool:
    return bool(INSERTED.match(text))


class Measured(Struct, gc=False):
    chars: int
    tokens: int
    text: str = ""  # only if it was asked for
    pruned_tokens: int | None = None  # only for a tool's result that is a UI dump


def measure(text: str, keep: bool, is_result: bool = False) -> Measured:
    return Measured(
        len(text),
        estimate_tokens(text),
        text if keep else "",
        _pruned_tokens(text) if is_result else None,
    )


def _pruned_tokens(result: str) -> int | None:
    is_text_tree = "UI Elements:" in result
    is_xml = "bounds=" in result and ("<hierarchy" in result or "<node " in result)
    if not is_text_tree and not is_xml:
        return None

    dump = result.partition("<content>")[2].rpartition("</content>")[0] or result
    try:
        return estimate_tokens("\n".join(prune(dump)), DENSE)
    except DumpError:  # a dump that was cut off saves nothing that we can show
        return estimate_tokens(result)


def text_of(content: Any) -> str:
    """The text in a string, or in a list of blocks."""
    if isinstance(content, list):
        return "".join(map(text_of, content))
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("content"))
    return content if isinstance(content, str) else ""
