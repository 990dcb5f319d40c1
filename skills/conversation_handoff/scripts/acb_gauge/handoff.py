"""Draft a hand-off document from what the history shows, and check a finished one."""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict, deque
from datetime import date
from pathlib import Path
from typing import NamedTuple

from acb_gauge.errors import problem
from acb_gauge.gauge import History
from acb_gauge.markup import attribute, blocks, params, pieces, tool_name
from acb_gauge.secrets import mask, secrets_in
from acb_gauge.tokens import estimate_tokens
from acb_gauge.transcript import Transcript
from acb_gauge.words import LANGUAGES, phrase, say


class Section(NamedTuple):
    heading: str  # stored documents have these, so neither the English nor the Chinese may change
    todo: str  # what the model is to add
    items: int = 10  # the most that a draft quotes
    characters: int = 300  # of each


FORMAT = "<!-- hand-off format 1 -->"
LONGEST = 1600  # characters of one quotation
SECTIONS = {
    "goal": Section(
        phrase("Goal"), phrase("the goal as it stands now, in one sentence"), characters=600
    ),
    "status": Section(
        phrase("Status"), phrase("what is done, including since the snapshot"), characters=LONGEST
    ),
    "steps": Section(
        phrase("Open steps"), phrase("above are the later requests: keep what is left, in order")
    ),
    "files": Section(
        phrase("Changed files and artifacts"),
        phrase("add any others, such as those made by commands"),
        items=60,
    ),
    "failures": Section(phrase("Known failures"), phrase("which are still open")),
    "results": Section(phrase("Important tool results"), phrase("the conclusions, not the output")),
    "next": Section(
        phrase("Next action"), phrase("the first thing to do in the new chat"), characters=600
    ),
    "decisions": Section(
        phrase("Decisions and what was ruled out"), phrase("each with its reason")
    ),
    "tail": Section(phrase("Recent tail"), phrase("add what was said since the snapshot")),
}
UNEDITED = phrase(
    "Drafted from the chat's log, by no model. The open steps are the user's later requests, "
    "and may be done. Check the files before you rely on it."
)
WRITES = re.compile(
    r"(write|apply|create|edit|append|move|copy|delete|download|zip)_files?(_binary)?$"
)
TAG = re.compile(r"<(?=[/!?]|[A-Za-z]{3}|[A-Za-z][^<>]*>)")
ESCAPES = re.compile(
    # A terminal's commands
    r"(?:\x1b\]|\x9d)[^\x07\x1b\x9c\n]*(?:\x07|\x1b\\|\x9c)|(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"
    # Controls, and half an emoji
    r"|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
DRAFT_SHARE = 0.7  # the rest of the budget is for what the model adds
LEAST_BUDGET = 500  # so that a small handoff_tokens cannot silence the guard
MOST_REPORTED = 20  # places with one kind of fault
Facts = dict[str, list[str]]  # by section


def _prose(text: str) -> str:
    return " ".join(piece for kind, piece, _ in pieces(text) if kind == "text").strip()


def _plain(text: str) -> str:
    """One line, with no key and nothing that drives a terminal.

    Cut it only afterwards, or half a key would stay.
    """
    return mask(" ".join(ESCAPES.sub("", text[: 4 * LONGEST]).split()))


def _quote(text: str, limit: int) -> str:
    """One line of plain text, which can start no section, tag or placeholder."""
    line = _plain(text)
    line = line if len(line) <= limit else line[:limit] + "…"
    return TAG.sub("&lt;", line).replace("[[", "[ [").replace("](", "] (")


def _path_in(call: str) -> str:
    """The file that a call works on. A proxy call has its arguments as JSON."""
    given = params(call)
    inside = re.search(r'"(?:destination|path)"\s*:\s*"([^"]*)"', given.get("params", ""))
    return given.get("destination") or given.get("path") or (inside[1] if inside else "")


def _error_in(result: str) -> str:
    """Its first line."""
    error = result.partition("<error>")[2].partition("</error>")[0]
    return error.strip().partition("\n")[0]


def _tool_work(history: History) -> tuple[list[str], list[tuple[str, str]], Counter[str]]:
    """The files written, each failed call with its error, and how often each tool was called."""
    files = []
    failures = []
    used: Counter[str] = Counter()
    for answer in (text for message, text in history if message.sender == "ai"):
        waiting: dict[str, deque[str]] = defaultdict(deque)  # by tool, each open call's path
        for kind, piece, attributes in pieces(answer):
            if kind == "tool_call":
                name = tool_name(piece, attributes)
                waiting[name].append(_path_in(piece))
                used[name] += 1
            elif kind == "status" and attribute(attributes, "type") == "warning":
                waiting.clear()  # a call that was cut off never ran
            elif kind == "tool_result":
                name = attribute(attributes, "name")
                if not waiting[name]:  # a proxy's result can carry another name than its call
                    name = next((called for called in waiting if waiting[called]), name)
                path = waiting[name].popleft() if waiting[name] else ""
                if attribute(attributes, "status") == "error":
                    failures.append((f"{name} {path}", _error_in(piece)))
                elif path and WRITES.search(name):
                    files.append(f"{path} ({name})")
    return files, failures, used


def facts(
    said: list[tuple[str, str]],
    files: list[str],
    failures: list[tuple[str, str]],
    used: Counter[str],
) -> Facts:
    """What a history gives for each section, from who said what, and the tools' work."""
    tools = ", ".join(f"{name} ×{count}" for name, count in used.most_common(8))
    asked = [text for sender, text in said if sender == "user"]
    found = {
        "goal": asked[:1],
        "status": [text for sender, text in said if sender == "summary"][-1:],
        "steps": asked[1:],
        "tail": [f"{sender}: {text}" for sender, text in said if sender != "summary"][-4:],
        "files": files,
        "failures": [f"{_plain(call)[:160]}: {_plain(error)[:120]}" for call, error in failures],
        "results": [tools] if tools else [],
    }
    return {section: list(dict.fromkeys(items)) for section, items in found.items()}


def operit_facts(history: History) -> Facts:
    said = [(message.sender, prose) for message, text in history if (prose := _prose(text))]
    return facts(said, *_tool_work(history))


def _quoted_lines(name: str, items: list[str], room: float, lang: str) -> list[str]:
    """A section's latest items. `room` is the share of its full size that it may have."""
    section = SECTIONS[name]
    left_out = max(len(items) - round(room * section.items), 0)
    # Half a path is of no use, so files are left out but not shortened.
    characters = section.characters if name == "files" else round(room * section.characters)
    lines = [f"- {_quote(item, characters)}" for item in items[left_out:]]
    if left_out:
        lines.insert(0, say("({count} earlier ones left out)", lang, count=left_out))
    return lines


def _document(title: str, found: Facts, room: float, lang: str, for_editing: bool) -> str:
    heading = say("Hand-off", lang)
    lines = [f"# {heading}: {_quote(title, 60)}", FORMAT]
    if not for_editing:
        lines += ["", say(UNEDITED, lang)]
    for name, section in SECTIONS.items():
        items = found.get(name, [])
        lines += ["", f"## {say(section.heading, lang)}"]
        lines += _quoted_lines(name, items, room, lang)
        if for_editing:
            lines.append(f"[[TODO: {say(section.todo, lang)}]]")
        elif not items:
            lines.append(say("(The log shows none.)", lang))
    return "\n".join(lines) + "\n"


def draft(title: str, found: Facts, budget: int, lang: str, for_editing: bool = True) -> str:
    """The fullest draft within `budget` tokens.

    One for editing leaves the model room, and marks what to add.
    """
    for tenths in range(10, -1, -1):
        document = _document(title, found, tenths / 10, lang, for_editing)
        share = DRAFT_SHARE if for_editing and tenths > 1 else 1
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
    found = facts(chat.said(), *chat.tool_work())
    found["status"] += [text for sender, text in chat.said() if sender == "ai"][-1:]
    found["next"] = [message]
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
