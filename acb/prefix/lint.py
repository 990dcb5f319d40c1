"""Check a prompt for what will break its prefix and for tools that it never calls, and put its
stable part first."""

import json
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from acb.prefix.bodies import (
    as_json,
    as_request,
    cache_owner,
    listed,
    offered,
    parsed,
    snake,
    tool_name,
)
from acb.prefix.saved import Prompt, read_prompt, read_request, sort_folder, speaking
from acb.skills import estimate_tokens
from acb.words import problem, say

if TYPE_CHECKING:
    import pandas as pd

WEEKDAY = r"\b(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?\b|(?:星期|礼拜|周)[一二三四五六日天]"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_YEAR, _DAY = r"(?:19|20)\d\d", r"\d\d?(?:st|nd|rd|th)?"
_HAN = r"[\d〇零一二三四五六七八九十两]"
_CLOCK = r"(?:[01]?\d|2[0-3])[:：][0-5]\d(?:[:：][0-5]\d(?:\.\d+)?)?"
_ID = r"(?:request|session|message|trace|chat|conversation|run)[ _-]?id"
_CHANGES = rf"date|time|now|today|weekday|clock|uuid|guid|random|nonce|roll|{_ID}"
_NAME = (
    rf"(?i:(?<![a-z])(?:iso|current|cur|local|utc)?(?:{_CHANGES})(?:time|stamp)?"
    r"(?![a-z]|_(?:limit|format|out|zone|range|of_birth)))|时间(?!限制|格式)|日期(?!格式)|星期|随机"
)
PATTERNS = {
    "template": (
        rf"(?:\{{\{{|\$?\{{|\$\()(?=[\w\u4e00-\u9fff .:+%-]{{0,40}}?(?:{_NAME}))(?![\w ]+: )"
        r"[^{}\n\"]{1,60}?(?:\}\}?|\)(?!\s*\}))",
        r"\{\{ ?[\"'](?:now|today)[\"'] ?\|[^{}\n]{1,60}\}\}",
        rf"<%(?=[^%\n]{{0,60}}?(?:{_NAME}))[^%\n]{{1,80}}%>",
        rf"%(?i:{_CHANGES})%|\$(?=[A-Z_]{{0,20}}?(?:{_NAME}))[A-Z_]{{3,40}}\b",
    ),
    "uuid": (r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b",),
    "date": (
        rf"(?<![\w.=@-]){_YEAR}(?P<mark>[-/.])[01]?\d(?P=mark)[0-3]?\d(?!\.?\d)(?:[T ]{_CLOCK})?",
        r"(?<==)20\d\d-[01]\d-[0-3]\d|(?<![\w.=@,-])20[2-9]\d(?:0[1-9]|1[0-2])[0-3]\d\b",
        rf"(?<![\w./-])[0-3]?\d(?P<sign>[-/.])[0-3]?\d(?P=sign){_YEAR}\b",
        rf"(?:{_HAN}{{4}} ?年 ?)?{_HAN}{{1,2}} ?月 ?{_HAN}{{1,3}} ?[日号]|{_HAN}{{4}} ?年 "
        rf"?{_HAN}{{1,2}} ?月",
        rf"\b{_MONTH}(?: {{1,2}}{_DAY}\b(?:,? {_YEAR})?|,? {_YEAR}\b)|\b{_DAY} (?:of "
        rf")?{_MONTH}\b(?:,? {_YEAR})?",
        rf"(?:今天是?|[Tt]oday is )(?:{WEEKDAY})",
    ),
    "time": (
        rf"(?<![\d.])(?<!\d:)(?<!\w\[){_CLOCK}(?!\d| ?(?:screen|display|aspect|ratio|屏|比例))",
        r"\b1?\d ?(?i:[ap]m)\b|\b1[6-9]\d{8}(?:\d{3})?\b",
        rf"(?:上午|下午|中午|晚上|凌晨|早上) ?{_HAN}{{1,3}} "
        rf"?[点时](?:半|{_HAN}{{1,3}}分)?|\d\d?[点时]\d\d?分",
    ),
    "random_id": (
        r"(?<![\w-])(?:[a-z]{2,10}[_-])?(?=[A-Za-z]{0,60}\d[A-Za-z\d]{0,60}?[A-Za-z]{1,60}\d)"
        # But not a name made of words
        r"(?!(?:[A-Z][a-z]{2,20}\d{0,4}){2,20}\b)[A-Za-z\d]{16,128}\b",
        rf"(?i:(?<![a-z])(?:cch|nonce|{_ID}))[\"']? ?[:=：] ?[\"']?(?=[\w-]{{0,60}}\d)[\w-]{{4,}}",
    ),
}
VOLATILE = re.compile(
    "|".join(f"(?P<{kind}>{'|'.join(patterns)})" for kind, patterns in PATTERNS.items()), re.A
)
VERSION = re.compile(r"(?:version|release|build|版本号?|==)[ :：]*$", re.I)
STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
CHARACTER = re.compile(r"\\ud[89ab]..\\u....|\\u....|\\.|.", re.I | re.S)
BOOKKEEPING = re.compile(
    r"(?i:^id$|_id$|date|version|avatar)|Ids?$|At$"
)  # keys of a card that are never sent
HOLD_CALLS = ("content", "parts", "tool_calls", "function_call")
Item = TypeVar("Item")


class Volatile(NamedTuple):
    """Lines and columns count from 1."""

    line: int
    column: int
    kind: str
    text: str


class Worded(list[Item]):
    """A list that shows as sentences in its language."""

    def __init__(self, items: Iterable[Item] = (), lang: str = "en") -> None:
        super().__init__(items)
        self.lang = lang


class Finds(Worded[Volatile]):
    """Shows as a line for each find, and what to do."""

    def kind(self, find: Volatile) -> str:
        return say(f"lint_kind.{find.kind}", self.lang)

    def advice(self) -> list[str]:
        lines = [
            say(
                "{count} found. Each breaks the prefix whenever it changes: move it to the newest "
                "message. Text that never changes is harmless."
                if self
                else "Nothing volatile found.",
                self.lang,
                count=len(self),
            )
        ]
        return lines + [
            say(
                "cch= belongs to Claude Code's billing header, which Anthropic strips. For other "
                "providers and gateways, set CLAUDE_CODE_ATTRIBUTION_HEADER=0.",
                self.lang,
            )
        ] * any(find.text.startswith("cch=") for find in self)

    def __repr__(self) -> str:
        lines = [
            say(
                "Line {line}, column {column}: {text} ({kind})",
                self.lang,
                **find._replace(kind=self.kind(find))._asdict(),
            )
            for find in self
        ]
        return "\n".join(lines + self.advice())


class ChangedLines(Worded[str]):
    """Shows as a sentence and its lines."""

    def __repr__(self) -> str:
        heading = say(
            "{count:,} {count:line is/lines are} in only one of the two texts:"
            if self
            else "No line was lost or changed.",
            self.lang,
            count=len(self),
        )
        return "\n  ".join([heading, *self])


def volatile(text: str) -> Iterator[tuple[str, int, str]]:
    """Each find as (kind, start, text). Version numbers are not among them."""
    for found in VOLATILE.finditer(text):
        kind = next(kind for kind in PATTERNS if found[kind])
        if kind != "date" or not VERSION.search(text[max(found.start() - 12, 0) : found.start()]):
            yield kind, found.start(), found[0]


def _strings(value: Any, is_card: bool) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for key, item in (
            value.items() if isinstance(value, dict) else (("", item) for item in value)
        ):
            yield from () if is_card and BOOKKEEPING.search(key) else _strings(item, is_card)


def _sent_first(value: Any) -> set[str]:
    """In a JSON body or card, the strings that make the prefix. A clock in the newest message is
    harmless."""
    if (request := as_request(value)) is None:
        return set(_strings(value, is_card=True))
    system = [
        message.get("content")
        for message in request.messages
        if message.get("role") in ("system", "developer")
    ]
    stored = request.fields.get("prompt")
    variables = stored.get("variables") if isinstance(stored, dict) else None
    return set(
        _strings(
            [request.system, system, offered(request), variables, cache_owner(request)[1]],
            is_card=False,
        )
    )


def _in_json(text: str, wanted: set[str]) -> Iterator[tuple[str, int, str]]:
    for literal in STRING.finditer(text):
        if (value := json.loads(literal[0])) in wanted:
            finds = list(volatile(value))
        else:  # a capture may hold the whole body as one string
            finds = list(_in_json(value, wanted)) if as_request(parsed(value)) else []
        if finds:
            places = [
                character.start()
                for character in CHARACTER.finditer(text, literal.start() + 1, literal.end())
            ]
            yield from ((kind, places[start], found) for kind, start, found in finds)


def lint(text: str | Path, *, lang: str | None = None) -> Finds:
    """Times, dates, ids and their template variables in a prompt, character card, SKILL.md or
    request body.

    `text` is a Path, a string that names a file, or the text itself. Without `lang`, acb.toml
    decides the language. Each item of the list has `line` and `column` (from 1), `text`, and
    `kind`: date, time, uuid, random_id or template.
    """
    with speaking(lang) as lang:
        prompt = read_prompt(text)
        value = parsed(prompt)
        found = list(volatile(prompt) if value is prompt else _in_json(prompt, _sent_first(value)))
    starts = [0, *(newline.end() for newline in re.finditer("\n", prompt))]
    placed = ((bisect_right(starts, at), at, kind, words) for kind, at, words in found)
    return Finds(
        (
            Volatile(line, at - starts[line - 1] + 1, kind, words)
            for line, at, kind, words in placed
        ),
        lang,
    )


def _sections(lines: list[str]) -> list[list[str]]:
    """Split at headings, or at blank lines if there are none. A code block is never split."""
    by_heading = any(re.match(r"#{1,6} ", line) for line in lines)
    sections: list[list[str]] = [[]]
    fenced = False
    for before, line in zip(["x", *lines], lines, strict=False):
        if not fenced and (
            re.match(r"#{1,6} ", line) if by_heading else line.strip() and not before.strip()
        ):
            sections.append([])
        fenced ^= line.lstrip().startswith("```")
        sections[-1].append(line)
    return sections


def changed_lines(
    before: str | Path, after: str | Path, *, lang: str | None = None
) -> ChangedLines:
    """The lines that only one of two texts or files has, repeats counted. Empty proves that all
    were kept."""
    with speaking(lang) as lang:
        old, new = (
            Counter(read_prompt(text).removesuffix("\n").split("\n")) for text in (before, after)
        )
    return ChangedLines(((old - new) + (new - old)).elements(), lang)


def stable_first(text: str | Path, *, lang: str | None = None) -> str:
    """The same lines, with the sections that hold volatile text moved to the end. Front matter
    stays on top.

    `text` is a Path, a string that names a file, or the text itself. The file is left as it is.
    """
    with speaking(lang):
        prompt = read_prompt(text)
        if parsed(prompt) is not prompt:
            raise problem(
                "Only plain text can be reordered. Save the system prompt as a text file, and "
                "pass that."
            )
    head = front[0] if (front := re.match(r"---\r?\n.*?\n---\r?\n", prompt, re.S)) else ""
    rest = prompt[len(head) :]
    sections = _sections(rest.removesuffix("\n").split("\n"))
    sections.sort(key=lambda section: any(volatile("\n".join(section))))
    return Prompt(
        head
        + "\n".join(line for section in sections for line in section)
        + "\n" * rest.endswith("\n")
    )


def _called(item: Any) -> Iterator[str]:
    """Each name in a message, among which are those of the tools that it calls."""
    if isinstance(item, dict):
        yield tool_name(item).removesuffix(
            "_call"
        )  # the Responses API calls web_search by a web_search_call
        yield str(item.get("namespace"))
        for inner in (
            inner for key in item if snake(key) in HOLD_CALLS for inner in listed(item[key])
        ):
            yield from _called(inner)


def unused_tools_in(folder: str | Path) -> "pd.DataFrame":
    """Tools that a folder of request bodies offers and never calls, the largest first. Other files
    are passed over.

    Indexed by `tool`, with `steps` (the bodies that offer it) and the estimated `tokens_per_step`
    and `total_tokens`.
    """
    import pandas as pd  # here, since `acb lint` starts without it

    with speaking(None):
        requests = list(map(read_request, sort_folder(folder)[0]))
        called = {
            name
            for request in requests
            for message in request.messages
            for name in _called(message)
        }
        unused = (
            tool
            for request in requests
            for tool in offered(request)
            if tool_name(tool) not in called
        )
        sizes = [(tool_name(tool), estimate_tokens(as_json(tool))) for tool in unused]
    by_tool = pd.DataFrame(sizes, columns=["tool", "tokens"]).groupby("tool", sort=False)
    table = by_tool.agg(
        tokens_per_step=("tokens", "mean"), steps=("tokens", "size"), total_tokens=("tokens", "sum")
    )
    return table.sort_values("total_tokens", ascending=False, kind="stable")
