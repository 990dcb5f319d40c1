"""Check a prompt for what will break its prefix."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from acb.prefix.bodies import as_request, cache_owner, offered, parsed
from acb.prefix.saved import read_prompt, speaking
from acb.prefix.volatile import LABELS, volatile
from acb.words import say

STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
CHARACTER = re.compile(r"\\ud[89ab]..\\u....|\\u....|\\.|.", re.I | re.S)
# The keys of a character card that are never sent.
BOOKKEEPING = re.compile(r"(?i:^id$|_id$|date|version|avatar)|Ids?$|At$")


class Volatile(NamedTuple):
    """Lines and columns count from 1."""

    line: int
    column: int
    kind: str
    text: str


class Finds(list[Volatile]):
    """A list that shows as a line for each find, and what to do."""

    def __init__(self, finds: Iterable[Volatile] = (), lang: str = "en") -> None:
        super().__init__(finds)
        self.lang = lang

    def kind(self, find: Volatile) -> str:
        return say(LABELS[find.kind], self.lang)

    def advice(self) -> list[str]:
        if not self:
            return [say("Nothing volatile found.", self.lang)]
        lines = [
            say(
                "{count} found. Each breaks the prefix whenever it changes: move it to the newest "
                "message. Text that never changes is harmless.",
                self.lang,
                count=len(self),
            )
        ]
        if any(find.text.startswith("cch=") for find in self):
            lines.append(
                say(
                    "cch= belongs to Claude Code's billing header, which Anthropic strips. For "
                    "other providers and gateways, set CLAUDE_CODE_ATTRIBUTION_HEADER=0.",
                    self.lang,
                )
            )
        return lines

    def __repr__(self) -> str:
        lines = [
            say(
                "Line {line}, column {column}: {text} ({kind})",
                self.lang,
                line=find.line,
                column=find.column,
                text=find.text,
                kind=self.kind(find),
            )
            for find in self
        ]
        return "\n".join(lines + self.advice())


def _strings(value: Any, is_card: bool) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, is_card)
    elif isinstance(value, dict):
        for key, item in value.items():
            if not (is_card and BOOKKEEPING.search(key)):
                yield from _strings(item, is_card)


def _sent_first(value: Any) -> set[str]:
    """The strings of a JSON body or card that make the prefix. A clock after those is harmless."""
    if (request := as_request(value)) is None:
        return set(_strings(value, is_card=True))
    system = [
        message.get("content")
        for message in request.messages
        if message.get("role") in ("system", "developer")
    ]
    stored = request.fields.get("prompt")
    variables = stored.get("variables") if isinstance(stored, dict) else None
    _, owner = cache_owner(request)
    prefix = [request.system, system, offered(request), variables, owner]
    return set(_strings(prefix, is_card=False))


def _in_json(text: str, wanted: set[str]) -> Iterator[tuple[str, int, str]]:
    """The finds in the `wanted` strings, each placed in the JSON as it is written."""
    for literal in STRING.finditer(text):
        value = json.loads(literal[0])
        if value in wanted:
            finds = list(volatile(value))
        else:  # a capture may hold the whole body as one string
            finds = list(_in_json(value, wanted)) if as_request(parsed(value)) else []
        if finds:
            characters = CHARACTER.finditer(text, literal.start() + 1, literal.end())
            places = [character.start() for character in characters]
            yield from ((kind, places[start], found) for kind, start, found in finds)


def lint(text: str | Path, *, lang: str | None = None) -> Finds:
    r"""Find the times, dates, ids and their template variables that will break a prompt's prefix.

    Parameters
    ----------
    text : str or Path
        A prompt, character card, SKILL.md or request body: a Path, a string that names a file, or
        the text itself.
    lang : {"en", "zh"}, optional
        The language in which the result shows. By default, that of acb.toml.

    Returns
    -------
    list
        Each find has `line` and `column` (from 1), `text`, and `kind`: date, time, uuid,
        random_id or template. The list shows as sentences, with what to do.

    Examples
    --------
    >>> acb.lint("You are a tutor.\nToday is 2026-12-01.\n")[0]
    Volatile(line=2, column=10, kind='date', text='2026-12-01')
    """
    with speaking(lang) as lang:
        prompt = read_prompt(text)
        value = parsed(prompt)
        found = list(volatile(prompt) if value is prompt else _in_json(prompt, _sent_first(value)))
    line_starts = [0, *(newline.end() for newline in re.finditer("\n", prompt))]
    finds = Finds(lang=lang)
    for kind, at, words in found:
        line = bisect_right(line_starts, at)
        column = at - line_starts[line - 1] + 1
        finds.append(Volatile(line, column, kind, words))
    return finds
