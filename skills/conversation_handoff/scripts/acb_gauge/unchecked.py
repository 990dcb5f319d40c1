"""The thresholds for the guard and the status line, which have no time to check them."""

from __future__ import annotations

import os

from acb_gauge.block import BLOCK, MANUALS, entries, number
from acb_gauge.coding import PUBLISHED, coding_thresholds


class Unchecked(dict[str, float]):
    """Thresholds by name or as attributes. One that no block gives has its default."""

    def __missing__(self, name: str) -> float:
        from acb_gauge.thresholds import Thresholds  # slow to import, and seldom needed

        return dict[str, float](vars(Thresholds()))[name]

    def __getattr__(self, name: str) -> float:
        return self[name]


def _block(manual: str) -> dict[str, float]:
    if not os.path.isfile(manual):
        return {}
    with open(manual, encoding="utf-8") as file:
        block = BLOCK.search(file.read())
    return {name: number(name, value) for _, name, value in entries(block)} if block else {}


def unchecked_thresholds() -> Unchecked:
    """Those of the running copy, for a coding agent.

    `thresholds.installed_thresholds` also explains a wrong one.
    """
    operit, plugin = map(_block, MANUALS)
    own = {name: value for name, value in operit.items() if value != PUBLISHED.get(name)} | plugin
    return Unchecked(own | coding_thresholds(own))
