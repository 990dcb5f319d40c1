"""The lines that a hand-off draft can hold, from the state of the work."""

from __future__ import annotations

from typing import NamedTuple

from acb_gauge.secrets import mask
from acb_gauge.shell import Run, has_tally, telling_line
from acb_gauge.words import phrase
from acb_gauge.work import Work, quotable


class Kind(NamedTuple):
    section: str
    items: int  # the most that a draft quotes
    characters: int  # of each quotation. 0 is for names, which are of no use when cut.
    vital: bool = False  # shortened only after the others


class Fact(NamedTuple):
    sentence: str
    quotations: dict[str, str]


KINDS = {
    "goal": Kind("goal", 1, 600, vital=True),
    "requests": Kind("goal", 10, 300),
    "places": Kind("status", 6, 0, vital=True),
    "commits": Kind("status", 8, 120, vital=True),
    "summary": Kind("status", 1, 1600),
    "todos": Kind("steps", 20, 200, vital=True),
    "unanswered": Kind("steps", 3, 300, vital=True),
    "changed": Kind("files", 60, 0),
    "read": Kind("files", 15, 0),
    "errors": Kind("failures", 4, 160),
    "failed": Kind("failures", 5, 160, vital=True),
    "commands": Kind("results", 8, 160),
    "tests": Kind("results", 3, 160, vital=True),
    "next": Kind("next", 1, 600, vital=True),
    "plan": Kind("decisions", 2, 1200, vital=True),
    "answers": Kind("decisions", 10, 200, vital=True),
    "tail": Kind("tail", 3, 300),
    "last": Kind("tail", 1, 800, vital=True),
}
ENDINGS = {
    True: phrase("{command} → succeeded"),
    False: phrase("{command} → failed"),
    None: phrase("{command} → the log does not show how it ended"),
}
OLD_CHAT = phrase("The old chat is in {text} (search it, and do not read it whole)")
OLD_CHAT_IN_APP = phrase("The old chat is in Operit's list of chats. This was drafted from {text}")
Facts = dict[str, list[Fact]]  # by kind, oldest first


def _each(sentence: str, *texts: str) -> list[Fact]:
    return [Fact(sentence, {"text": text}) for text in dict.fromkeys(texts) if text]


def _outcomes(kind: str, runs: list[Run]) -> list[Fact]:
    """Masking is slow, so the output is read only of those that a draft has room for."""
    unseen = len(runs) - KINDS[kind].items
    return [
        Fact(
            ENDINGS[run.ok],
            {"command": run.command, "detail": "" if at < unseen else telling_line(run)},
        )
        for at, run in enumerate(runs)
    ]


def _places(work: Work) -> list[Fact]:
    """The most needed come last, as in every kind."""
    warnings = []
    if work.taken_back:
        warnings.append(phrase("Rewound turns are left out. What they did to files may remain."))
    if work.unread:
        warnings.append(phrase("Some lines of the log could not be read."))
    return [
        *(Fact(warning, {}) for warning in warnings),
        *_each(phrase("Pull request: {text}"), work.pull_request),
        *_each(phrase("Folder: {text}"), work.folder),
        *_each(phrase("Branch: {text}"), work.repository.branch),
        *_each(OLD_CHAT_IN_APP if work.is_operit else OLD_CHAT, work.log),
    ]


def _commits(work: Work) -> list[Fact]:
    return [
        Fact(
            phrase("Commit {text}"),
            {
                "text": f"{commit.id} {commit.subject}",
                "detail": "" if commit.branch == work.repository.branch else commit.branch,
            },
        )
        for commit in work.repository.standing()
        if commit.id or commit.subject
    ]


def _answer(question: str, answer: str) -> Fact:
    return Fact("{question} → {answer}", {"question": question, "answer": answer})


def _next(work: Work, message: str) -> list[Fact]:
    question = work.question_for(message) if message else ""
    return (
        [_answer(question, quotable(question, message))] if question else _each("{text}", message)
    )


def facts(work: Work, message: str = "") -> Facts:
    """`message` is what the user was about to send."""
    runs = work.outcomes.runs.values()
    others = [run for run in runs if run.ok is not False]
    said = [
        Fact("{sender}: {text}", {"sender": by, "text": text}) for by, text in work.said if text
    ]
    return {
        "goal": _each("{text}", *work.requests[:1]),
        "requests": _each(phrase("Asked later: {text}"), *work.requests[1:]),
        "places": _places(work),
        "commits": _commits(work),
        "summary": _each(phrase("Summary from earlier in the chat: {text}"), work.summary),
        "todos": [
            Fact(
                phrase("In progress: {text}") if status == "in_progress" else "{text}",
                {"text": text},
            )
            for text, status in work.open_todos()
        ],
        "unanswered": _each(phrase("Not answered yet: {text}"), *work.unanswered),
        "changed": [
            Fact("{text}" if exists else phrase("Removed: {text}"), {"text": path})
            for path, exists in work.changed.items()
        ],
        "read": _each(
            phrase("Only read: {text}"), *(p for p in work.read if p not in work.changed)
        ),
        "errors": [
            Fact(
                ENDINGS[False], {"command": f"{tool} {path}", "detail": mask(error).split("\n")[0]}
            )
            for (tool, path), error in work.errors.items()
        ],
        "failed": _outcomes("failed", [run for run in runs if run.ok is False]),
        "commands": _outcomes("commands", [run for run in others if not has_tally(run.output)]),
        "tests": _outcomes("tests", [run for run in others if has_tally(run.output)]),
        "next": _next(work, message),
        "plan": [
            *_each(phrase("The whole plan is in {text}"), work.plan_file),
            *_each(phrase("Approved plan: {text}"), work.plan),
            *_each(phrase("Proposed plan, not approved yet: {text}"), work.proposal),
        ],
        "answers": [_answer(*pair) for pair in work.answers.items()],
        "tail": said[1:][-4:-1],  # the first is the goal
        "last": said[-1:],
    }
