"""What changed from one request to the next in Operit's log, down to the line."""

import json
import re
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from acb.prefix.bodies import Request, as_json, system_text
from acb.prefix.diff import Break, first_difference, shared_length
from acb.prefix.logged_chats import Chat, chats_in
from acb.prefix.operit_log import Logged, read_log

# The card opens Operit's system prompt. Each of these opens another part.
PARTS = re.compile(
    r"(?P<rules><workspace_rule_file\b)|(?P<profile><user_profile\b)"
    r"|(?P<app></workspace_rule_file>|</user_profile>|<assistant_role\b"
    r"|^ *(?:WORKSPACE GUIDELINES:|工作区指南：|PACKAGE SYSTEM$|包系统：|Available packages:"
    r"|When calling a tool, the user|调用工具时，用户会看到|CLI TOOL MODE))",
    re.M,
)
EMOJI = re.compile("[\U00010000-\U0010ffff]")


class Step(NamedTuple):
    """Two consecutive requests of a chat. In `found`, a text is only the line that differs."""

    first: Logged
    second: Logged
    found: Break
    part: str = ""  # card, rules, profile, app, tools or messages; blank for a setting


class Change(NamedTuple):
    """The steps of one chat that broke in one way."""

    chat: Chat
    steps: list[Step]

    @property
    def last(self) -> Step:
        return self.steps[-1]

    @property
    def tokens_lost(self) -> int:
        return sum(step.found.tokens_lost for step in self.steps)


class Changes(NamedTuple):
    changes: list[Change]  # the costliest first
    steps: list[Step]  # all that could be compared, in the order of time
    bodies: int
    alone: int  # of the bodies, those in no chat
    left_out: Counter[str]  # as in `Log`


def _without_emoji(request: Request) -> Request:
    system, messages = json.loads(EMOJI.sub("??", as_json([request.system, request.messages])))
    return request._replace(system=system, messages=messages)


def _difference(first: Request, second: Request) -> Break:
    found = first_difference(first, second)
    was, now = str(found.was), str(found.now)
    at = shared_length(was, now)
    # An emoji that falls between two pieces is logged as two question marks.
    if "??" in (was[at : at + 2], now[at : at + 2]) and EMOJI.search(was[at:][:1] + now[at:][:1]):
        return first_difference(_without_emoji(first), _without_emoji(second))
    return found


def _cut_difference(first: Logged, second: Logged) -> Break:
    """In as much of the system prompt as both have."""
    seen = min(len(system_text(body.request)) for body in (first, second) if body.is_cut)
    old, new = (
        request._replace(system=[system_text(request)[:seen]], messages=[], fields={})
        for request in (first.request, second.request)
    )
    return _difference(old, new)


def _line_at(text: str, at: int) -> str:
    return text[text.rfind("\n", 0, at) + 1 :].partition("\n")[0]


def _step(first: Logged, second: Logged) -> Step | None:
    """None where the bodies are cut before any difference."""
    is_cut = first.is_cut or second.is_cut
    found = _cut_difference(first, second) if is_cut else _difference(first.request, second.request)
    if found.cause == "none":
        return None if is_cut else Step(first, second, found)
    if found.where == "tools":
        return Step(first, second, found, "tools")
    if found.where != "system" and not str(found.where).endswith("]"):
        return Step(first, second, found)
    at = shared_length(found.was, found.now)
    part = "messages"
    if found.where == "system":
        end_of_line = len(found.now[:at]) + len(found.now[at:].partition("\n")[0])
        opened = [mark.lastgroup for mark in PARTS.finditer(found.now, 0, end_of_line)]
        part = str(opened[-1]) if opened else "card"
    line = found._replace(was=_line_at(found.was, at), now=_line_at(found.now, at))
    return Step(first, second, line, part)


def changes_in(path: Path) -> Changes:
    log = read_log(path)
    chats = chats_in(log.bodies)
    steps: list[Step] = []
    changes: list[Change] = []
    for chat in chats:
        alike = defaultdict(list)
        for first, second in pairwise(chat.bodies):
            if step := _step(first, second):
                steps.append(step)
                alike[step.found.cause, step.part].append(step)
            else:
                log.left_out["cut"] += 1
        changes += [Change(chat, same) for (cause, _), same in alike.items() if cause != "none"]
    return Changes(
        sorted(changes, key=lambda change: -change.tokens_lost),
        sorted(steps, key=lambda step: step.second.time),
        len(log.bodies),
        len(log.bodies) - sum(len(chat.bodies) for chat in chats),
        log.left_out,
    )
