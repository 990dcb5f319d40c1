"""The gauge's readings as text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from acb_gauge.lines import one_line, width
from acb_gauge.words import say

if TYPE_CHECKING:  # acb takes `width` from here, and has no need of the gauge
    from acb_gauge.gauge import Reading

WIDE = 80
LEAST_TITLE = 12  # columns; with less room, a title gets a line of its own


def _cut(text: str, room: int) -> str:
    while width(text) > room and len(text) > 1:
        text = text[:-2] + "…"
    return text


def wrapped(text: str, columns: int) -> str:
    """Broken between words or Chinese characters. A wide terminal is left to break its own
    lines."""
    if columns >= WIDE:
        return text
    lines = []
    for line in text.split("\n"):
        indent = line[: len(line) - len(line.lstrip())]
        lines.append(indent)
        for word in re.findall(r"(?:（?[!-~]+|（?\S)[，。：；）”]*\s*", line):
            if lines[-1].strip() and width(lines[-1] + word.rstrip()) > columns:
                lines.append(indent)
            lines[-1] += word
    return "\n".join(map(str.rstrip, lines))


def _cells(reading: Reading, lang: str) -> list[str]:
    shares = (reading[name] for name in ("think_share", "tool_share", "hit_rate"))
    counts = f"{reading['window_tokens']:,}", str(reading["messages"])
    percents = ("" if share is None else f"{share:.1%}" for share in shares)
    mark = "! " if reading["low_hit_rate"] else ""
    return [say(reading["verdict"], lang), *counts, *percents, mark + one_line(reading["title"])]


def table(readings: Sequence[Reading], lang: str, columns: int) -> str:
    """One line for each chat or, on a narrow screen, two: the verdict and title, then the
    numbers."""
    rows = [say("columns", lang).split("|"), *(_cells(reading, lang) for reading in readings)]
    widths = [max(width(row[at]) for row in rows) for at in range(len(rows[0]) - 1)]
    title_room = columns - sum(widths) - 2 * len(widths)
    gap = "  " if sum(widths[1:]) + 2 * (len(widths) - 2) <= columns else " "
    lines = []
    for verdict, *numbers, title in rows:
        right = gap.join(
            " " * (widths[at] - width(cell)) + cell for at, cell in enumerate(numbers, 1)
        )
        if title_room >= LEAST_TITLE:
            lines.append(
                "  ".join(
                    [verdict + " " * (widths[0] - width(verdict)), right, _cut(title, title_room)]
                )
            )
        else:
            lines += [_cut(f"{verdict}  {title}", columns), right.rstrip()]
    return "\n".join(lines)


def low_rate_lines(shown: Sequence[Reading], readings: Sequence[Reading], lang: str) -> list[str]:
    """Where to turn if the hit rate of a long chat among `readings` is low."""
    low, marked = (sum(reading["low_hit_rate"] for reading in rows) for rows in (readings, shown))
    return [say("low_chats", lang, low, marked), say("no_mend", lang)] if low else []


def details(reading: Reading, lang: str) -> str:
    """Why a conversation scored as it did, and what fills its window."""
    verdict = say(
        "score", lang, say(reading["verdict"], lang), reading["score"], one_line(reading["id"])[:8]
    )
    reasons = [
        f"  +{earned} {say(name, lang, reading[name])}"
        for name, earned in reading["points"].items()
        if earned
    ]
    parts = ", ".join(
        f"{say(kind, lang)} {tokens:,}" for kind, tokens in reading["window_parts"].items()
    )
    return "\n".join(
        [
            "",
            one_line(reading["title"]),
            f"  {verdict}",
            *reasons,
            "  " + say("fills", lang, parts or 0),
        ]
    )
