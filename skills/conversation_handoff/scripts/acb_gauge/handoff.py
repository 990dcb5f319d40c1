"""Draft a hand-off document from what the history shows, and check a finished one."""

from __future__ import annotations

import itertools
import math
import re
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from acb_gauge.errors import problem
from acb_gauge.facts import KINDS, Fact, Facts, facts
from acb_gauge.logged_work import logged_work
from acb_gauge.markup import blocks
from acb_gauge.secrets import MASK, mask, secrets_in
from acb_gauge.tokens import estimate_tokens
from acb_gauge.transcript import Transcript
from acb_gauge.words import LANGUAGES, phrase, say


class Section(NamedTuple):
    heading: str  # stored documents have these, so neither the English nor the Chinese may change
    todo: str  # what the model is to add


FORMAT = "<!-- hand-off format 1 -->"
LONGEST = 1600  # characters of one quotation
SHORTEST = 60  # characters of one that is cut to fit
SECTIONS = {
    "goal": Section(phrase("Goal"), phrase("the goal as it stands now, in one sentence")),
    "status": Section(phrase("Status"), phrase("what is done, including since the snapshot")),
    "steps": Section(phrase("Open steps"), phrase("what is left to do, in order")),
    "files": Section(
        phrase("Changed files and artifacts"),
        phrase("add any others, such as those made by commands"),
    ),
    "failures": Section(phrase("Known failures"), phrase("which are still open")),
    "results": Section(phrase("Important tool results"), phrase("the conclusions, not the output")),
    "next": Section(phrase("Next action"), phrase("the first thing to do in the new chat")),
    "decisions": Section(
        phrase("Decisions and what was ruled out"), phrase("each with its reason")
    ),
    "tail": Section(phrase("Recent tail"), phrase("add what was said since the snapshot")),
}
UNEDITED = phrase(
    "Drafted from the chat's log, by no model, in at most {budget:,} tokens. A quotation that ends "
    "in … was cut. Check the files before you rely on it."
)
TAG = re.compile(r"<(?=[/!?]|[A-Za-z]{3}|[A-Za-z][^<>]*>)")
BLOCK = re.compile(r"^(?=#{1,6} |>|```|~~~|\[[^]]*\]:)")  # these work inside a list item too
ESCAPES = re.compile(
    # A terminal's commands
    r"(?:\x1b\]|\x9d)[^\x07\x1b\x9c\n]*(?:\x07|\x1b\\|\x9c)|(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"
    # Controls, and half an emoji
    r"|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
DRAFT_SHARE = 0.7  # the rest of the budget is for what the model adds
LEAST_BUDGET = 500  # so that a small handoff_tokens cannot silence the guard
MOST_REPORTED = 20  # places with one kind of fault
# The shares of their full size that the vital facts and the others get, in the order tried.
ROOMS = (
    *((1, tenths / 10) for tenths in range(10, 2, -1)),
    *((tenths / 10, 0.2) for tenths in range(10, 1, -1)),
    (0.1, 0.1),
    (0.1, 0),
    (0, 0),
)


@lru_cache(maxsize=512)  # each try at a shorter draft quotes the same texts
def _plain(text: str) -> str:
    """One line, with no key and nothing that drives a terminal.

    Cut it only afterwards, or half a key would stay.
    """
    return mask(" ".join(ESCAPES.sub("", text[: 4 * LONGEST]).split()))


def _quote(text: str, limit: int) -> str:
    """One line of plain text, which can start no section, tag or placeholder."""
    line = _plain(text)
    if limit and len(line) > limit:
        split_mask = line.find(MASK, limit - len(MASK), limit + len(MASK))
        line = line[: limit if split_mask < 0 else split_mask + len(MASK)] + "…"
    return TAG.sub("&lt;", line).replace("[[", "[ [").replace("](", "] (")


def _line(fact: Fact, limit: int, lang: str) -> str:
    quoted = {name: _quote(text, limit) for name, text in fact.quotations.items()}
    line = BLOCK.sub(r"\\", say(fact.sentence, lang, **quoted))
    return f"- {line} ({quoted['detail']})" if quoted.get("detail") else f"- {line}"


def _section_lines(section: str, found: Facts, rooms: tuple[float, float], lang: str) -> list[str]:
    lines = []
    left_out = 0
    for name, kind in KINDS.items():
        if kind.section != section:
            continue
        room = rooms[0] if kind.vital else rooms[1]
        items = found[name]
        extra = max(len(items) - math.ceil(room * kind.items), 0)
        # Of to-dos the first are needed most, and of all else the latest.
        kept = items[: len(items) - extra] if name == "todos" else items[extra:]
        limit = kind.characters and max(round(room * kind.characters), SHORTEST)
        lines += [_line(fact, limit, lang) for fact in kept]
        left_out += extra
    if left_out:
        lines.append("- " + say("({count:,} more left out for length)", lang, count=left_out))
    return lines


def _document(title: str, found: Facts, rooms: tuple[float, float], lang: str, note: str) -> str:
    """One with no `note` for its reader is for the model to finish."""
    heading = say("Hand-off", lang)
    lines = [f"# {heading}: {_quote(title, 60)}", FORMAT]
    if note:
        lines += ["", note]
    for name, section in SECTIONS.items():
        quoted = _section_lines(name, found, rooms, lang)
        lines += ["", f"## {say(section.heading, lang)}", *quoted]
        if not note:
            lines.append(f"[[TODO: {say(section.todo, lang)}]]")
        elif not quoted:
            lines.append(say("(The log shows none.)", lang))
    return "\n".join(lines) + "\n"


def draft(title: str, found: Facts, budget: int, lang: str, for_editing: bool = True) -> str:
    """The fullest draft within `budget` tokens.

    One for editing leaves the model room, and marks what to add.
    """
    note = "" if for_editing else say(UNEDITED, lang, budget=budget)
    for rooms in ROOMS:
        document = _document(title, found, rooms, lang, note)
        share = DRAFT_SHARE if for_editing and rooms[0] > 0.1 else 1
        if estimate_tokens(document) <= budget * share:
            return document
    raise problem(
        "A budget of {budget} tokens is too small: the headings need {least}.",
        budget=budget,
        least=estimate_tokens(document),
    )


def unedited_draft(chat: Transcript, message: str, budget: int, lang: str) -> str:
    """A hand-off that a new chat can read as it is.

    Asking the old chat to finish it would pay for the cold cache.
    """
    found = facts(logged_work(chat), message)
    return draft(chat.title, found, max(budget, LEAST_BUDGET), lang, for_editing=False)


def save(document: str, title: str, folder: Path) -> Path:
    """Write `<topic>-<date>.md`, numbered if that name is taken. Only the user can read it."""
    topic = "-".join(re.findall(r"[^\W_]+", _plain(title)))[:40].strip("-") or "handoff"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{topic}-{date.today()}.md"
    numbers = itertools.count(2)
    while path.exists():
        path = folder / f"{topic}-{date.today()}-{next(numbers)}.md"
    path.touch(mode=0o600, exist_ok=False)
    try:
        path.write_text(document, encoding="utf-8")
    except BaseException:
        path.unlink()
        raise
    return path


def _letters(heading: str) -> str:
    """A heading counts whatever spaces, numbers or emphasis an editor added."""
    return "".join(filter(str.isalpha, heading)).casefold()


def _missing_sections(document: str) -> list[Section]:
    """Those with no text under their heading, which may be in either language."""
    parts = re.split(r"^##[^\S\n]+(.*)$", document, flags=re.M)
    filled = {_letters(parts[at]) for at in range(1, len(parts), 2) if parts[at + 1].strip()}
    return [
        section
        for section in SECTIONS.values()
        if not any(_letters(say(section.heading, lang)) in filled for lang in LANGUAGES)
    ]


def verify(document: str, budget: int, lang: str) -> list[str]:
    """What keeps a document from being a finished hand-off."""
    problems = [
        say("The section '{name}' is missing or empty.", lang, name=say(section.heading, lang))
        for section in _missing_sections(document)
    ]
    todos = [found.start() for found in re.finditer(r"\[\[TODO", document)]
    secrets = [start for start, _ in secrets_in(document)]
    raw_kinds = ("think", "tool_call", "tool_result")
    markup = [start for kind, start, _, _ in blocks(document) if kind in raw_kinds]
    places = {
        phrase("Line {line}: a [[TODO]] is still open."): todos,
        phrase("Line {line}: this looks like a key or password."): secrets,
        phrase("Line {line}: thinking or raw tool output does not belong here."): markup,
    }
    for sentence, starts in places.items():
        for start in starts[:MOST_REPORTED]:
            problems.append(say(sentence, lang, line=document.count("\n", 0, start) + 1))
    tokens = estimate_tokens(document)
    if tokens > budget:
        problems.append(
            say(
                "About {tokens:,} tokens, over the budget of {budget:,}.",
                lang,
                tokens=tokens,
                budget=budget,
            )
        )
    return problems
