"""Where a chat's work stands. Each event replaces what it outdates, whatever the agent."""

from __future__ import annotations

import re
from typing import NamedTuple

from acb_gauge.commits import Repository
from acb_gauge.secrets import MASK
from acb_gauge.shell import (
    Outcomes,
    Step,
    files_read,
    files_written,
    full_path,
    is_git,
    operands,
    shows_success,
    steps_of,
)

_YES = (
    r"y|yes|yeah|yep|ok|okay|sure|please|do it|go|go on|go ahead|continue|proceed|approved?|lgtm"
    r"|sounds good|好的?|好啊|是的?|对|嗯|行|可以|继续|同意|确认|没问题|开始|就这样|就这么办|吧"
)
ASSENT = re.compile(rf"(?i:(?:{_YES})\W*){{1,4}}")
# These mean nothing without what they answer.
BARE = re.compile(
    rf"(?i:(?:{_YES}|no?|nope|thanks|thank you|不要?|不用|不行|否|谢谢)\W*){{1,4}}|\w\W?"
)
IMPLEMENT = re.compile(r"(?i:(?:please )?implement (?:the|this) plan)")  # Codex's buttons send it
# Not within a word, nor after a colon: either could part a secret from what shows it to be one.
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|(?<![:：=\s])[ \t]*\n")
ASKS_FOR_A_SECRET = re.compile(
    r"(?i:pass(?:word|phrase|code)|secret|token|\bkey\b)|密码|[密秘]钥|口令|令牌"
)
OPEN = ("pending", "in_progress")
SHORT_ANSWER = 60  # characters. A longer message is taken for a request of its own.


class Todo(NamedTuple):
    text: str
    status: str


def quotable(question: str, typed: str) -> str:
    """Alone, a password looks like any word. Only the question shows what it is."""
    is_one_word = re.fullmatch(r"[!-~]{4,}", typed) and not BARE.fullmatch(typed)
    is_new = typed.casefold() not in question.casefold()
    return MASK if is_one_word and is_new and ASKS_FOR_A_SECRET.search(question) else typed


class Work:
    def __init__(self, log: str, is_operit: bool = False) -> None:
        self.is_operit = is_operit
        self.log = log
        self.folder = ""
        self.requests: list[str] = []
        self.unanswered: list[str] = []  # the requests since the last finished answer
        self.said: list[tuple[str, str]] = []  # sender and text
        self.summary = ""
        self.todos: dict[str, Todo] = {}
        self.plan = ""
        self.plan_file = ""
        self.proposal = ""  # a plan that waits for the user's word
        self.answers: dict[str, str] = {}  # by question
        self.read: dict[str, None] = {}  # paths, in the order of their last use
        self.changed: dict[str, bool] = {}  # by path: whether the file still exists
        self.errors: dict[tuple[str, str], str] = {}  # by tool and path, other than commands'
        self.outcomes = Outcomes()
        self.repository = Repository()
        self.pull_request = ""
        self.taken_back = 0  # tool calls, in turns that were rewound
        self.unread = 0  # records in a shape that is not known
        self._uncommitted: set[str] = set()  # paths first changed since the latest commit
        self._asked_before: list[str] = []  # requests that are open again if a tool is called

    def hear_user(self, text: str) -> None:
        is_short = len(text) <= SHORT_ANSWER
        is_bare = is_short and BARE.fullmatch(text)
        question = self.question_for(text)
        approves = self.proposal and (
            IMPLEMENT.match(text) or (is_short and ASSENT.fullmatch(text))
        )
        if approves:
            self.approve(self.proposal)
        elif question and not self.proposal:
            text = quotable(question, text)
            self.answer(question, text)
        self.proposal = ""
        if not is_bare and not approves:
            self.requests.append(text)
            self.unanswered.append(text)
        if question or approves or not is_bare:
            self.said.append(("user", text))
        self._asked_before = []

    def question_for(self, reply: str) -> str:
        """The question near the end of the agent's last words, if `reply` can be its answer."""
        sender, text = self.said[-1] if self.said else ("", "")
        if sender != "ai" or len(reply) > SHORT_ANSWER:
            return ""
        last = [part.strip() for part in SENTENCE_END.split(text[-1000:]) if part.strip()][-2:]
        return next((part for part in reversed(last) if re.search(r"[?？]\W*$", part)), "")

    def hear_agent(self, text: str) -> None:
        if self.said and self.said[-1][0] == "ai":  # only a turn's last words count
            self.said.pop()
        self.said.append(("ai", text))
        self._asked_before += self.unanswered
        self.unanswered = []

    def go_on(self) -> None:
        """A tool was called, so what the agent said before was not its answer yet."""
        self.unanswered = self._asked_before + self.unanswered
        self._asked_before = []

    def answer(self, question: str, answer: str) -> None:
        self.answers.pop(question, None)
        self.answers[question] = answer

    def approve(self, plan: str, file: str = "") -> None:
        self.plan = plan
        self.plan_file = file

    def list_todos(self, todos: list[tuple[str, str]]) -> None:
        self.todos = {f"listed {at}": Todo(*todo) for at, todo in enumerate(todos)}

    def open_todos(self) -> list[Todo]:
        return [todo for todo in self.todos.values() if todo.status in OPEN]

    def note_read(self, path: str) -> None:
        path = full_path(path, self.folder)
        self.read.pop(path, None)
        self.read[path] = None

    def note_change(self, path: str, exists: bool = True) -> None:
        path = full_path(path, self.folder)
        if self.changed.pop(path, None) is None:
            self._uncommitted.add(path)
        self.changed[path] = exists
        self.read.pop(path, None)
        self.errors = {call: error for call, error in self.errors.items() if call[1] != path}

    def note_call(self, tool: str, path: str, error: str | None) -> None:
        call = tool, full_path(path, self.folder)
        self.errors.pop(call, None)
        if error is not None:
            self.errors[call] = error.strip()[:1000]

    def note_command(
        self, command: str, ok: bool | None, output: str, folder: str = "", commit: str = ""
    ) -> None:
        steps = steps_of(command, full_path(folder, self.folder) or self.folder)
        self.outcomes.add(command, steps, ok, output)
        if any(map(is_git, steps)):
            # Behind a pipe, a commit that a hook refused exits with 0 too.
            succeeded = ok and bool(commit or shows_success(command, steps, output))
            self.repository.add(steps, succeeded, output, self.folder, commit)
        for step in steps if ok else ():
            for path in files_read(step):
                self.note_read(path)
            for path in files_written(step):
                self.note_change(path)
            self._follow_files(step)

    def _follow_files(self, step: Step) -> None:
        """What a command did to the files that the chat had read or changed."""
        program, *rest = step.words[is_git(step) :]
        if program not in ("commit", "rm", "mv", "restore", "checkout", "reset"):
            return
        paths = [full_path(name, step.folder) for name in operands(tuple(rest))]
        if program == "commit":
            self._uncommitted.clear()
        elif program == "rm" and "--cached" not in rest:
            if any(re.match(r"-\w*[rR]|--recursive", word) for word in rest):
                paths = _under(paths, [*self.changed, *self.read])
            for path in paths:
                if path in self.changed or path in self.read:
                    self.note_change(path, exists=False)
        elif program == "mv" and len(paths) == 2 and paths[0] in self.changed:
            self.note_change(paths[0], exists=False)
            self.note_change(paths[1])
        elif program in ("restore", "checkout", "reset") and "--staged" not in rest:
            if program == "reset":
                paths = [step.folder] if "--hard" in rest else []
            for path in _under(paths, list(self._uncommitted)):
                self._uncommitted.remove(path)
                del self.changed[path]


def _under(places: list[str], paths: list[str]) -> list[str]:
    starts = tuple(f"{place}/" for place in places)
    return [path for path in paths if path.startswith(starts) or path in places]
