"""The `thresholds` block of a SKILL.md.

The guard reads it at every message, so this imports next to nothing.
"""

from __future__ import annotations

import os
import re
import unicodedata

BLOCK = re.compile(r"^[ \t]*```[ \t]*thresholds[ \t]*\n(.*?)^[ \t]*```", re.I | re.M | re.S)
_SKILL = os.path.dirname(os.path.dirname(os.path.dirname(os.path.realpath(__file__))))
PLUGIN_MANUAL = "skills/conversation_handoff/SKILL.md"
# Operit's manual holds the score's thresholds. The plugin's, which a phone lacks, adds the guard's
# and wins.
MANUALS = (os.path.join(_SKILL, "SKILL.md"), os.path.join(_SKILL, PLUGIN_MANUAL))
SHARES = ("think_low", "think_high", "hit_rate_low", "tools_high")


def entries(block: re.Match[str]) -> list[tuple[int, str, str]]:
    """Each threshold's line number, name and value, as typed."""
    found = []
    first_line = block.string.count("\n", 0, block.start(1)) + 1
    for number, line in enumerate(block[1].split("\n"), first_line):
        # NFKC reads the full-width signs and digits of a Chinese keyboard.
        if entry := unicodedata.normalize("NFKC", line).partition("#")[0].strip():
            name, _, value = entry.lower().replace(":", "=").partition("=")
            found.append((number, name.strip(), value.strip()))
    return found


def number(name: str, text: str) -> float:
    if name in SHARES:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text.replace(",", "."))
    return int(text if text.isdigit() else re.sub(r"[, _](?=\d{3}(\D|$))", "", text))
