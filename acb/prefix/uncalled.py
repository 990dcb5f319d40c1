"""The tools that saved request bodies offer and never call."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from acb.prefix.bodies import as_json, listed, offered, snake, tool_name
from acb.prefix.saved import read_request, sort_folder, speaking
from acb.skills import estimate_tokens

HOLD_CALLS = ("content", "parts", "tool_calls", "function_call")


def _names_in(item: Any) -> Iterator[str]:
    """Each name in a message, among which are those of the tools that it calls."""
    if not isinstance(item, dict):
        return
    # The Responses API calls web_search by a web_search_call.
    yield tool_name(item).removesuffix("_call")
    yield str(item.get("namespace"))
    for key, value in item.items():
        if snake(key) in HOLD_CALLS:
            for inner in listed(value):
                yield from _names_in(inner)


def unused_tools_in(folder: str | Path) -> pd.DataFrame:
    """List the tools that a folder of request bodies offers and never calls.

    Parameters
    ----------
    folder : str or Path
        It holds the bodies as .json files. Other files are passed over.

    Returns
    -------
    pandas.DataFrame
        Indexed by `tool`, the largest total first. `steps` is the number of bodies that offer it.
        `tokens_per_step` and `total_tokens` are its description's size, estimated from the text.

    Examples
    --------
    >>> import json, pathlib
    >>> body = {"tools": [{"name": "search"}], "messages": [{"role": "user", "content": "Hi"}]}
    >>> pathlib.Path("bodies").mkdir()
    >>> _ = pathlib.Path("bodies/1.json").write_text(json.dumps(body), encoding="utf-8")
    >>> acb.unused_tools_in("bodies")
            tokens_per_step  steps  total_tokens
    tool
    search              5.0      1             5
    """
    with speaking(None):
        files, _ = sort_folder(folder)
        requests = [read_request(file) for file in files]
        messages = [message for request in requests for message in request.messages]
        called = {name for message in messages for name in _names_in(message)}
        tools = [tool for request in requests for tool in offered(request)]
        sizes = [(tool_name(tool), estimate_tokens(as_json(tool))) for tool in tools]
    offers = pd.DataFrame(sizes, columns=["tool", "tokens"])
    by_tool = offers[~offers.tool.isin(called)].groupby("tool", sort=False)
    table = by_tool.agg(
        tokens_per_step=("tokens", "mean"),
        steps=("tokens", "size"),
        total_tokens=("tokens", "sum"),
    )
    return table.sort_values("total_tokens", ascending=False, kind="stable")
