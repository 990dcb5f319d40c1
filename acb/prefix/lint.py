"""Find what will break a prefix, and propose an order that keeps the stable part first."""

import json
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from acb.prefix import bodies
from acb.prefix.volatile import volatile
from acb_gauge.errors import InputError

STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
CHARACTER = re.compile(r"\\ud[89ab]..\\u....|\\u....|\\.|.", re.I | re.S)
BOOKKEEPING = re.compile(r"(?i:^id$|_id$|date|version|avatar)|Ids?$|At$")  # keys of a card that are never sent


class Volatile(NamedTuple):
    """Lines and columns count from 1."""

    line: int
    column: int
    kind: str
    text: str


def _strings(value: Any, is_card: bool) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else (("", item) for item in value):
            yield from () if is_card and BOOKKEEPING.search(key) else _strings(item, is_card)


def _sent_first(text: str) -> set[str] | None:
    """In a JSON body or card, the strings that make the prefix. A clock in the newest message is harmless."""
    try:
        value = json.loads(text)
        if (body := bodies.as_body(value)) is None:
            return set(_strings(value, True))
        system = [m for m in bodies.messages(body) if isinstance(m, dict) and m.get("role") in ("system", "developer")]
        return set(
            _strings(
                [body.get("system"), body.get("instructions"), body.get("tools"), bodies.cache_owner(body), system],
                False,
            )
        )
    except ValueError:
        return None
    except RecursionError:
        raise InputError("The JSON is nested too deeply to be a prompt.") from None


def _in_json(text: str, wanted: set[str]) -> Iterator[tuple[str, int, str]]:
    for literal in STRING.finditer(text):
        if (value := json.loads(literal[0])) in wanted and (finds := list(volatile(value))):
            places = [character.start() for character in CHARACTER.finditer(text, literal.start() + 1, literal.end())]
            yield from ((kind, places[start], value[start:end]) for kind, start, end in finds)


def lint(text: str) -> list[Volatile]:
    """Times, dates, ids and their template variables in a prompt, character card, SKILL.md or request body."""
    wanted = _sent_first(text)
    finds = (
        ((kind, start, text[start:end]) for kind, start, end in volatile(text))
        if wanted is None
        else _in_json(text, wanted)
    )
    starts = [0, *(newline.end() for newline in re.finditer("\n", text))]
    return [
        Volatile(line := bisect_right(starts, at), at - starts[line - 1] + 1, kind, found) for kind, at, found in finds
    ]


def _sections(lines: list[str]) -> list[list[str]]:
    """Split at headings, or at blank lines if there are none. A code block is never split."""
    by_heading = any(re.match(r"#{1,6} ", line) for line in lines)
    sections: list[list[str]] = [[]]
    fenced = False
    for before, line in zip(["x", *lines], lines, strict=False):
        if not fenced and (re.match(r"#{1,6} ", line) if by_heading else line.strip() and not before.strip()):
            sections.append([])
        fenced ^= line.lstrip().startswith("```")
        sections[-1].append(line)
    return sections


def changed_lines(before: str, after: str) -> list[str]:
    """The lines that only one of two texts has, repeats counted. Empty proves that none was lost or changed."""
    old, new = (Counter(text.removesuffix("\n").split("\n")) for text in (before, after))
    return list(((old - new) + (new - old)).elements())


def stable_first(text: str) -> str:
    """The same lines, with the sections that hold volatile text moved to the end. Front matter stays on top."""
    if _sent_first(text) is not None:
        raise InputError("Only plain text can be reordered. Save the system prompt as a text file, and pass that.")
    head = front[0] if (front := re.match(r"---\r?\n.*?\n---\r?\n", text, re.S)) else ""
    sections = _sections(text[len(head) :].removesuffix("\n").split("\n"))
    sections.sort(key=lambda section: any(volatile("\n".join(section))))
    return head + "\n".join(line for section in sections for line in section) + "\n" * text[len(head) :].endswith("\n")
