"""Write acb's list prices into the plugin, for the guard: python -m tools.guard_prices"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from genai_prices.data_snapshot import get_snapshot

import acb
from acb.diagnosis.frame import diagnosed
from acb.diagnosis.prices import MILLION, SURCHARGES
from acb.list_prices import LISTED_AS
from acb_gauge.resending import PRICES

# The models that Claude Code and Codex are run with, by their maker in genai-prices.
FAMILIES = {
    "anthropic": ("claude-",),
    "openai": ("gpt-5", "gpt-6", "codex-"),
    "moonshotai": ("kimi-",),
    "zhipuai": ("glm-",),
}
KINDS = ["input", "cached", "cache_write", "cache_write_1h"]
ALWAYS = "2020-01-01"


def _names(clause: Any) -> Iterator[str]:
    """The names that a listing's rule spells out."""
    for inner in getattr(clause, "or_", ()):
        yield from _names(inner)
    if name := getattr(clause, "equals", None) or getattr(clause, "starts_with", None):
        yield name


def _changes(listing: Any) -> Iterator[tuple[str, int]]:
    """Each day on which a model's prices change, with each size over which they do."""
    periods = listing.prices if isinstance(listing.prices, list) else [listing]
    for period in periods:
        constraint = getattr(period, "constraint", None)
        since = str(constraint.start_date) if constraint else ALWAYS
        listed = (getattr(period.prices, LISTED_AS[kind]) for kind in KINDS)
        tiers = {tier.start for price in listed for tier in getattr(price, "tiers", ())}
        yield from ((since, over) for over in sorted({0, *tiers}))


def price_rows() -> pd.DataFrame:
    """genai-prices says where a price changes, and acb what it charges for a request there."""
    rows = pd.DataFrame(
        {"model": name.lower(), "since": since, "over": over}
        for maker in get_snapshot().providers
        for listing in maker.models
        for name in {listing.id, *_names(listing.match)}
        if name.lower().startswith(FAMILIES.get(maker.id, ())) and name[-1].isalnum()
        for since, over in _changes(listing)
    )
    rows = rows.drop_duplicates().sort_values(["model", "since", "over"], ignore_index=True)
    requests = rows.assign(
        conversation_id=rows.index.astype(str),
        time=pd.to_datetime(rows.since, utc=True),
        prompt_tokens=rows.over + 1,
        cached_tokens=0,
    )
    priced = diagnosed(acb.from_frame(requests)).set_index("conversation_id")
    for kind in KINDS:
        per_token = requests.conversation_id.map(priced[f"price_{kind}"])
        rows[kind] = (MILLION * per_token).round(6)
    return rows.dropna()


def main() -> None:
    models = [
        f"{json.dumps(model)}: {json.dumps(own.drop(columns='model').to_numpy().tolist())}"
        for model, own in price_rows().groupby("model")
    ]
    lines = [
        '{"about": "Written by tools/guard_prices.py. A row: since, over tokens, USD a million.",',
        f'"kinds": {json.dumps(KINDS)},',
        f'"surcharges": {json.dumps(SURCHARGES)},',
        '"models": {',
        ",\n".join(models),
        "}}",
    ]
    Path(PRICES).write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
