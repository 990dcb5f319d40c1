"""Draft a hand-off document from what the history shows, and check a finished one."""

from __future__ import annotations

import itertools
import os
import re
from collections import Counter, defaultdict, deque
from datetime import date
from pathlib import Path

from acb_gauge.errors import InputError
from acb_gauge.gauge import History
from acb_gauge.markup import attribute, blocks, params, pieces, tool_name
from acb_gauge.secrets import mask, secrets_in
from acb_gauge.tokens import estimate_tokens
from acb_gauge.transcript import Transcript
from acb_gauge.words import LANGUAGES, say

FORMAT = "<!-- hand-off format 1 -->"
SECTIONS = ("goal", "status", "steps", "files", "failures", "results", "next", "decisions", "tail")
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
LONGEST = 1600  # characters of one quotation
Facts = dict[str, list[str]]  # by section


def _prose(text: str) -> str:
    return " ".join(piece for kind, piece, _ in pieces(text) if kind == "text").strip()


def _plain(text: str) -> str:
    """One line, with no key and nothing that drives a terminal. Cut it only afterwards, or half a
    key would stay."""
    return mask(" ".join(ESCAPES.sub("", text[: 4 * LONGEST]).split()))


def _quote(text: str, limit: int) -> str:
    """One line of plain text, which can start no section, tag or placeholder."""
    line = _plain(text)
    line = line if len(line) <= limit else line[:limit] + "…"
    return TAG.sub("&lt;", line).replace("[[", "[ [").replace("](", "] (")


def _tool_work(history: History) -> tuple[list[str], list[tuple[str, str]], Counter[str]]:
    files, failures, used = [], [], Counter[str]()
    for _, text in (row for row in history if row[0].sender == "ai"):
        waiting: dict[str, deque[str]] = defaultdict(deque)
        for kind, piece, attributes in pieces(text):
            name = (
                tool_name(piece, attributes)
                if kind == "tool_call"
                else attribute(attributes, "name")
            )
            if kind == "tool_call":
                given = params(piece)
                inside = re.search(
                    r'"(?:destination|path)"\s*:\s*"([^"]*)"', given.get("params", "")
                )
                waiting[name].append(
                    given.get("destination") or given.get("path") or (inside[1] if inside else "")
                )
                used[name] += 1
            elif kind == "status" and attribute(attributes, "type") == "warning":
                waiting.clear()  # a call that was cut off never ran
            elif kind == "tool_result":
                name = (
                    name
                    if waiting[name]
                    else next((called for called in waiting if waiting[called]), name)
                )
                path = waiting[name].popleft() if waiting[name] else ""
                if attribute(attributes, "status") == "error":
                    error = (
                        piece.partition("<error>")[2]
                        .partition("</error>")[0]
                        .strip()
                        .partition("\n")[0]
                    )
                    failures.append((f"{name} {path}", error))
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


def _document(title: str, found: Facts, room: float, lang: str, for_editing: bool) -> str:
    lines = [f"# {say('handoff', lang)}: {_quote(title, 60)}", FORMAT]
    lines += [] if for_editing else ["", say("unedited", lang)]
    for section in SECTIONS:
        items = found.get(section, [])
        kept = items[::-1][: round(room * (60 if section == "files" else 10))][::-1]
        limit = LONGEST if section == "status" else 600 if section in ("goal", "next") else 300
        lines += ["", f"## {say(section, lang)}"]
        lines += [say("left_out", lang, len(items) - len(kept))] if len(kept) < len(items) else []
        lines += [
            f"- {_quote(item, limit if section == 'files' else round(limit * room))}"
            for item in kept
        ]
        if for_editing:
            lines.append(f"[[TODO: {say(section + '_todo', lang)}]]")
        elif not items:
            lines.append(say("not_logged", lang))
    return "\n".join(lines) + "\n"


def draft(title: str, found: Facts, budget: int, lang: str, for_editing: bool = True) -> str:
    """The fullest draft within `budget` tokens. One for editing leaves the model room, and marks
    what to add."""
    for tenths in range(10, -1, -1):
        document = _document(title, found, tenths / 10, lang, for_editing)
        if estimate_tokens(document) <= budget * (DRAFT_SHARE if tenths > 1 and for_editing else 1):
            return document
    least = estimate_tokens(document)
    raise InputError(
        f"A budget of {budget} tokens is too small: the headings need {least}.",
        f"{budget} token 的预算太小：仅各节标题就需要 {least}。",
    )


def unedited_draft(chat: Transcript, message: str, budget: int, lang: str) -> str:
    """A hand-off that a new chat can read as it is. Asking the old chat to finish it would pay for
    the cold cache."""
    found = facts(chat.said(), *chat.tool_work())
    found["status"] += [text for sender, text in chat.said() if sender == "ai"][-1:]
    return draft(
        chat.title, found | {"next": [message]}, max(budget, LEAST_BUDGET), lang, for_editing=False
    )


def save(document: str, title: str, folder: Path) -> Path:
    """Write `<topic>-<date>.md`, numbered if that name is taken."""
    topic = "-".join(re.findall(r"[^\W_]+", _plain(title)))[:40].strip("-") or "handoff"
    folder.mkdir(parents=True, exist_ok=True)
    names = (f"{topic}-{date.today()}{f'-{n}' if n > 1 else ''}.md" for n in itertools.count(1))
    path = next(folder / name for name in names if not (folder / name).exists())
    file = open(path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
    try:
        with file:
            file.write(document)
    except BaseException:
        path.unlink()
        raise
    return path


def _letters(heading: str) -> str:
    """A heading counts whatever spaces, numbers or emphasis an editor added."""
    return "".join(filter(str.isalpha, heading)).casefold()


def verify(document: str, budget: int, lang: str) -> list[str]:
    """What keeps a document from being a finished hand-off."""
    parts = re.split(r"^##[^\S\n]+(.*)$", document, flags=re.M)
    filled = {_letters(parts[at]) for at in range(1, len(parts), 2) if parts[at + 1].strip()}
    problems = [
        say("missing", lang, say(section, lang))
        for section in SECTIONS
        if not filled & {_letters(say(section, language)) for language in LANGUAGES}
    ]
    places = {
        "unfilled": (found.start() for found in re.finditer(r"\[\[TODO", document)),
        "secret": (start for start, _ in secrets_in(document)),
        "markup": (
            start
            for kind, start, *_ in blocks(document)
            if kind in ("think", "tool_call", "tool_result")
        ),
    }
    for problem, starts in places.items():
        problems += [
            say(problem, lang, document.count("\n", 0, at) + 1)
            for at in itertools.islice(starts, 20)
        ]
    if (tokens := estimate_tokens(document)) > budget:
        problems.append(say("too_long", lang, tokens, budget))
    return problems
