"""What an Operit chat says of the state of the work.

The app has no tool for to-dos, plans or questions, so those are read from the model's words.
"""

from __future__ import annotations

import html
import re
from collections import defaultdict, deque

from acb_gauge.gauge import History
from acb_gauge.markup import attribute, params, pieces, tool_name
from acb_gauge.story import text_of
from acb_gauge.tail import parsed
from acb_gauge.work import Work

WRITES = re.compile(
    r"(write|apply|create|edit|append|move|copy|delete|download|zip)_files?(_binary)?$"
)
READS = re.compile(r"read_file\w*$")
CHECKBOX = re.compile(r"^[ \t]*(?:[-*+]|\d+[.)]) \[([ xX])\] +(.+)", re.M)
NUMBERED = re.compile(r"^[ \t]*\d+[.)、]", re.M)
PLAN = re.compile(r"(?i:\bplan\b)|计划|方案|步骤")
EXIT_CODE = re.compile(r'(?:"exitCode":|^Exit Code:) ?(-?\d+)', re.M)


def operit_work(history: History, log: str) -> Work:
    work = Work(log, is_operit=True)
    for message, text in history:
        if message.sender == "ai":
            _read_turn(work, text)
        elif prose := " ".join(piece for kind, piece, _ in pieces(text) if kind == "text").strip():
            if message.sender == "summary":
                work.summary = prose
            else:
                work.hear_user(prose)
    return work


def _read_answer(work: Work, prose: str) -> None:
    if not prose.strip():
        return
    if boxes := CHECKBOX.findall(prose):
        states = {text.strip(): "pending" if mark == " " else "completed" for mark, text in boxes}
        known = {todo.text: todo.status for todo in work.todos.values()}
        # Ticking off some of the list leaves the rest open. Any other list replaces it.
        only_ticks = "pending" not in states.values() and states.keys() <= known.keys()
        work.list_todos(list((known | states if only_ticks else states).items()))
    if PLAN.search(prose) and len(NUMBERED.findall(prose)) > 1 and re.search("[?？]", prose[-200:]):
        work.proposal = prose
    work.hear_agent(CHECKBOX.sub("", prose).strip())


def _arguments(call: str) -> dict[str, str]:
    """A proxy call has them as JSON."""
    given = {name: html.unescape(value) for name, value in params(call).items()}
    inside = next(parsed([given.get("params", "").encode("utf-8", "replace")]), {})
    return given | {name: text_of(value) for name, value in inside.items()}


def _read_turn(work: Work, answer: str) -> None:
    prose = ""  # since the last call
    waiting: dict[str, deque[str]] = defaultdict(deque)  # by tool, the calls with no result yet
    for kind, piece, attributes in pieces(answer):
        if kind == "text":
            prose += piece
        elif kind == "tool_call":
            _read_answer(work, prose)
            prose = ""
            work.go_on()
            waiting[tool_name(piece, attributes)].append(piece)
        elif kind == "status" and attribute(attributes, "type") == "warning":
            waiting.clear()  # a call that was cut off never ran
        elif kind == "tool_result":
            name = attribute(attributes, "name")
            if not waiting[name]:  # a proxy's result can carry another name than its call
                name = next((called for called in waiting if waiting[called]), name)
            given = _arguments(waiting[name].popleft()) if waiting[name] else {}
            result = piece.partition("<content>")[2].rpartition("</content>")[0] or piece
            _read_result(work, name, given, result, attribute(attributes, "status") == "error")
    _read_answer(work, prose)


def _read_result(work: Work, tool: str, given: dict[str, str], result: str, failed: bool) -> None:
    path = given.get("destination") or given.get("path") or ""
    error = result.partition("<error>")[2].partition("</error>")[0]
    if command := given.get("command"):
        record = next(parsed([result.encode("utf-8", "replace")]), {})
        code = EXIT_CODE.search(result)
        ok = not failed and not record.get("timedOut") and (not code or code[1] == "0")
        in_background = ok and given.get("background") == "true"
        output = text_of(record.get("output")) or error or result
        work.note_command(command, None if in_background else ok, output)
    elif READS.search(tool):
        if path and not failed:
            work.note_read(path)
    else:
        work.note_call(tool, path, error if failed else None)
        if path and not failed and (writes := WRITES.search(tool)):
            if writes[1] == "move" and given.get("source"):
                work.note_change(given["source"], exists=False)
            work.note_change(path, exists=writes[1] != "delete")
