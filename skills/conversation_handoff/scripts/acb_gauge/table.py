"""The gauge's readings as text."""

from __future__ import annotations

from collections.abc import Sequence

from acb_gauge.gauge import Reading
from acb_gauge.lines import one_line, width
from acb_gauge.scoring import verdict_name
from acb_gauge.words import phrase, say

GAP = "  "
LEAST_TITLE = 12  # columns; with less room, a title gets a line of its own
HEADER = (
    phrase("verdict"),
    phrase("window tok"),
    phrase("msgs"),
    phrase("think%"),
    phrase("tools%"),
    phrase("hit"),
    phrase("title"),
)
SIGNALS = {
    "window_tokens": phrase("window of {value:,} tokens"),
    "think_share": phrase("thinking is {value:.1%} of the stored text"),
    "messages": phrase("{value:,} stored messages"),
    "hit_rate": phrase("hit rate of {value:.1%}"),
    "tool_share": phrase("{value:.1%} of messages use tools"),
}
WINDOW_PARTS = {
    "summary": phrase("summary"),
    "user": phrase("user text"),
    "added": phrase("added by the agent"),
    "reply": phrase("replies"),
    "think": phrase("thinking"),
    "tool_call": phrase("tool calls"),
    "tool_result": phrase("tool results"),
}
NO_MEND = phrase(
    "A hand-off will not mend a low hit rate. The cache_check Skill finds the cause "
    "(on a computer: acb check)."
)


def _cut(text: str, room: int) -> str:
    while width(text) > room and len(text) > 1:
        text = text[:-2] + "…"
    return text


def _padding(cell: str, room: int) -> str:
    return " " * (room - width(cell))


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def _cells(reading: Reading, lang: str) -> list[str]:
    mark = "! " if reading["low_hit_rate"] else ""
    return [
        verdict_name(reading["verdict"], lang),
        f"{reading['window_tokens']:,}",
        str(reading["messages"]),
        _percent(reading["think_share"]),
        _percent(reading["tool_share"]),
        _percent(reading["hit_rate"]),
        mark + one_line(reading["title"]),
    ]


def table(readings: Sequence[Reading], lang: str, columns: int) -> str:
    """One line for each chat. On a narrow screen, two: the verdict and title, then the numbers."""
    header = [say(label, lang) for label in HEADER]
    rows = [header, *(_cells(reading, lang) for reading in readings)]
    rooms = [max(width(row[at]) for row in rows) for at in range(len(header) - 1)]
    verdict_room, *number_rooms = rooms
    title_room = columns - sum(rooms) - len(GAP) * len(rooms)
    numbers_fit = sum(number_rooms) + len(GAP) * (len(number_rooms) - 1) <= columns
    gap = GAP if numbers_fit else " "
    lines = []
    for verdict, *cells, title in rows:
        numbers = gap.join(_padding(cell, number_rooms[at]) + cell for at, cell in enumerate(cells))
        if title_room >= LEAST_TITLE:
            padded = verdict + _padding(verdict, verdict_room)
            lines.append(GAP.join([padded, numbers, _cut(title, title_room)]))
        else:
            lines.append(_cut(verdict + GAP + title, columns))
            lines.append(numbers.rstrip())
    return "\n".join(lines)


def low_rate_lines(shown: Sequence[Reading], readings: Sequence[Reading], lang: str) -> list[str]:
    """Where to turn if the hit rate of a long chat among `readings` is low."""
    low = sum(reading["low_hit_rate"] for reading in readings)
    if not low:
        return []
    counted = say(
        "Long chats with a low hit rate: {low} ({marked} above, marked !).",
        lang,
        low=low,
        marked=sum(reading["low_hit_rate"] for reading in shown),
    )
    return [counted, say(NO_MEND, lang)]


def details(reading: Reading, lang: str) -> list[str]:
    """Why a conversation scored as it did, and what fills its window."""
    score = say(
        "{verdict}: {score} points (id {id})",
        lang,
        verdict=verdict_name(reading["verdict"], lang),
        score=reading["score"],
        id=one_line(reading["id"])[:8],
    )
    reasons = [
        f"+{earned} {say(SIGNALS[name], lang, value=reading[name])}"
        for name, earned in reading["points"].items()
        if earned
    ]
    parts = ", ".join(
        f"{say(WINDOW_PARTS[kind], lang)} {tokens:,}"
        for kind, tokens in reading["window_parts"].items()
    )
    window = say(
        "In the window besides the system prompt (estimated tokens): {parts}",
        lang,
        parts=parts or 0,
    )
    return [score, *reasons, window]
