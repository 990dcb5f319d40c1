"""What it costs to send a chat's prompt again, at list prices in US dollars.

The plugin has no acb beside it, so tools/guard_prices.py writes acb's prices into prices.json.
"""

from __future__ import annotations

import json
import os
import re
import time

from acb_gauge.tail import codex_header, lines_backwards, parsed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from acb_gauge.tail import Cache, Row

PRICES = os.path.join(os.path.dirname(os.path.abspath(__file__)), "prices.json")
DATED = r"-20\d\d-?\d\d-?\d\d$"
MILLION = 1e6


def listed_prices(request: Row, tokens: int, now: float) -> dict[str, float] | None:
    """Per token, by kind, or None for a model that is not listed.

    `request` has the `model`, and whichever of `speed`, `region` and `service_tier` are known.
    """
    with open(PRICES, "rb") as file:
        table = json.load(file)
    model = request["model"].lower()
    rows = table["models"].get(model) or table["models"].get(re.sub(DATED, "", model))
    if not rows:
        return None
    today = time.strftime("%Y-%m-%d", time.gmtime(now))
    *_, in_force = (prices for since, over, *prices in rows if since <= today and over < tokens)
    factor = 1.0
    for column, values, models, surcharge in table["surcharges"]:
        if request.get(column) in values and re.search(models, model):
            factor *= surcharge
    return {kind: factor * in_force[at] / MILLION for at, kind in enumerate(table["kinds"])}


def _latest(path: str, word: str) -> Row:
    """From a Codex log, the last payload of this type, or the last part of one with this name."""
    quoted = f'"{word}"'.encode()
    for row in parsed(line for line in lines_backwards(path) if quoted in line):
        if row.get("type") == word:
            return dict(row["payload"])
        if word in row.get("payload", ()):
            return dict(row["payload"][word])
    return {}


def _next_request(event: Row, cache: Cache) -> Row:
    """It is taken to be like the last, but for the model that Codex says it will use."""
    if cache.agent != "codex":
        return cache.usage | {"model": cache.model, "region": cache.usage.get("inference_geo")}
    log = event["transcript_path"]
    if codex_header(log).get("model_provider") not in (None, "openai"):
        return {"model": ""}  # another host has prices of its own
    return {
        "model": event.get("model") or _latest(log, "turn_context").get("model") or "",
        "service_tier": _latest(log, "thread_settings").get("service_tier"),
    }


def resending_cost(event: Row, cache: Cache, now: float) -> tuple[float, float] | None:
    """The prompt's cost with a cold cache, and with a warm one. None if no price is known."""
    prices = listed_prices(_next_request(event, cache), cache.tokens, now)
    if not prices:
        return None
    written_as = "cache_write_1h" if cache.for_an_hour else "cache_write"
    missed = prices[written_as if cache.writes else "input"]
    return cache.tokens * missed, cache.tokens * prices["cached"]
