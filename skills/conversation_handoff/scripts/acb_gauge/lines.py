"""Fit text to a screen, where a Chinese character is twice as wide as a letter."""

from __future__ import annotations

import re
import unicodedata

# A line may break at a space or between Chinese characters, but not on the wrong side of their
# punctuation.
WORD = re.compile(r"[（“]*(?:[!-\x7f\xa1-\u052f]+|\S)[，。：；、）”？]*\s*")


def width(text: str) -> int:
    """Terminal columns: a Chinese character takes two."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def one_line(title: str, limit: int = 40) -> str:
    """Control characters in a title would otherwise drive the terminal."""
    line = " ".join("".join(c if c.isprintable() else " " for c in title).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def wrap(text: str, columns: int, first: str = "", later: str = "") -> list[str]:
    """The text as lines of at most `columns`. The first starts with `first`, the rest with `later`.

    Unlike textwrap, this knows that Chinese has no spaces and is twice as wide. A word or a number
    is cut only if it is too long for any line.
    """
    lines: list[str] = []
    for paragraph in text.split("\n"):
        lines.append(later if lines else first)
        used = width(lines[-1])
        is_empty = True
        for word in WORD.findall(paragraph):
            fits_a_line = width(later + word.rstrip()) <= columns
            for piece in [word] if fits_a_line else list(word):
                if not is_empty and used + width(piece.rstrip()) > columns:
                    lines.append(later)
                    used = width(later)
                lines[-1] += piece
                used += width(piece)
                is_empty = False
    return [line.rstrip() for line in lines]
