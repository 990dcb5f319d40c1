"""Tools that request bodies offer and never call."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from acb.prefix.bodies import listed, offered, snake, tool_name
from acb.prefix.files import body_files, read_request, speaking
from acb_gauge.tokens import estimate_tokens

HOLD_CALLS = ("content", "parts", "tool_calls", "function_call")


def _called(item: Any) -> Iterator[str]:
    """Each name in a message, among which are those of the tools that it calls."""
    if isinstance(item, dict):
        yield tool_name(item).removesuffix("_call")  # the Responses API calls web_search by a web_search_call
        yield str(item.get("namespace"))
        for inner in (inner for key in item if snake(key) in HOLD_CALLS for inner in listed(item[key])):
            yield from _called(inner)


def unused_tools_in(folder: str | Path) -> pd.DataFrame:
    """Tools that a folder of request bodies offers and never calls, the largest first. Other files are passed over.

    Indexed by `tool`, with `steps` (the bodies that offer it) and the estimated `tokens_per_step` and `total_tokens`.
    """
    steps: Counter[str] = Counter()
    tokens: Counter[str] = Counter()
    called: set[str] = set()
    with speaking(None):
        for request in map(read_request, body_files(folder)):
            for tool in offered(request):
                steps[tool_name(tool)] += 1
                tokens[tool_name(tool)] += estimate_tokens(json.dumps(tool, ensure_ascii=False))
            called.update(name for message in request.messages for name in _called(message))
    unused = ((name, total) for name, total in tokens.most_common() if name not in called)
    rows = [(name, total / steps[name], steps[name], total) for name, total in unused]
    return pd.DataFrame(rows, columns=["tool", "tokens_per_step", "steps", "total_tokens"]).set_index("tool")
