"""The thresholds for the guard and the status line, which have no time to check them."""

from __future__ import annotations

import os

from acb_gauge.block import BLOCK, MANUALS, entries, number


class Unchecked(dict[str, float]):
    """Thresholds by name or as attributes. One that no block gives has its default."""

    def __missing__(self, name: str) -> float:
        from acb_gauge.thresholds import Thresholds  # slow to import, and seldom needed

        return dict[str, float](vars(Thresholds()))[name]

    def __getattr__(self, name: str) -> float:
        return self[name]


def unchecked_thresholds() -> Unchecked:
    """Those of the running copy. `thresholds.installed_thresholds` also explains a wrong one."""
    values = Unchecked()
    for manual in filter(os.path.isfile, MANUALS):
        with open(manual, encoding="utf-8") as file:
            if block := BLOCK.search(file.read()):
                values.update((name, number(name, value)) for _, name, value in entries(block))
    return values
