"""What a chat's shell commands came to: each one's last outcome, and the files it names."""

from __future__ import annotations

import ntpath
import posixpath
import re
from typing import NamedTuple

from acb_gauge.secrets import mask

# A quoted text, an operator or a word. shlex would take most of a draft's time.
TOKEN = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|[<>]&|&>|\\.|[^\s"';|&\\])+|&&|\|\||[;|&\n]""")
HERE_DOCUMENT = re.compile(r"""<<-?\s*["']?(\w+)["']?([^\n]*)\n.*?(?:\n\s*\1\b|\Z)""", re.S)
OPERATORS = ("&&", "||", ";", "|", "&", "\n")
ON_WINDOWS = re.compile(r"[A-Za-z]:[\\/]|\\\\\w")  # a drive, or a shared folder
NO_MATTER = re.compile(r"\d?>&\d|2>/dev/null|-[qvxs]+|--(?:quiet|verbose|tb=\w+|no-header)|\\\n")
READERS = ("cat", "head", "tail", "nl", "sed", "less")
# These only look or prepare, so their failure is no news.
LOOKS = re.compile(
    r"(?:cat|head|tail|nl|sed -n|less|ls|pwd|rg|grep|find|fd|wc|echo|printf|which|tree|stat|file"
    r"|sleep|true|date|jq"
    r"|git (?:add|status|diff|log|show|branch|rev-parse|grep|ls-files|blame))(?: |$)"
)
WHOLE_SUITE = re.compile(r"(?:^| )(?:pytest|jest|vitest|(?:go|cargo|npm|pnpm|yarn) test)$")
TALLY = re.compile(r"\b\d+ (?:passed|failed|passing|failing)\b|^ok\s", re.M)
FAILING = re.compile(r"\b[1-9]\d* (?:failed|failing)\b|^(?:--- )?FAIL(?:ED)?\b", re.M)
COMPLAINT = re.compile(r"FAIL|(?i:error|fatal|denied|not found)")
COLOUR = re.compile(r"\x1b\[[\d;]*m")
END_OF_OUTPUT = 4000  # characters in which an outcome is looked for


class Step(NamedTuple):
    """One program of a command line, without those that its output is piped to."""

    folder: str
    words: tuple[str, ...]


class Run(NamedTuple):
    command: str
    ok: bool | None  # None where the log does not show its end
    output: str  # its end


def steps_of(command: str, folder: str) -> list[Step]:
    """The same for a command however much of its output is asked for."""
    steps = []
    words: list[str] = []
    piped = False
    for token in [*TOKEN.findall(HERE_DOCUMENT.sub(r"\2", command)), ";"]:
        if token not in OPERATORS:
            if not NO_MATTER.fullmatch(token):
                words.append(token.strip("\"'"))
            continue
        while words[:2] == ["git", "-c"]:
            del words[1:3]
        if words[:1] == ["cd"]:
            folder = full_path(words[-1], folder)
        elif words[:2] == ["git", "-C"] and words[3:]:
            steps.append(Step(full_path(words[2], folder), ("git", *words[3:])))
        elif words and not piped:
            steps.append(Step(folder, tuple(words)))
        words = []
        piped = token == "|"
    return steps


def shows_success(command: str, steps: list[Step], output: str) -> bool:
    """Whether an exit code of 0 can be believed. After a pipe, it is another program's."""
    tokens = TOKEN.findall(HERE_DOCUMENT.sub(r"\2", command).strip())
    ends_by_looking = bool(steps and LOOKS.match(" ".join(steps[-1].words)))
    is_piped = "|" in tokens and "pipefail" not in tokens
    if is_piped or "||" in tokens or (ends_by_looking and {";", "\n"} & set(tokens)):
        return has_tally(output[-END_OF_OUTPUT:])
    return True


def full_path(path: str, folder: str) -> str:
    """By the rules of the system that wrote the log, so that a file has one name."""
    if not path or path.startswith(("~", "$")):
        return path
    if ON_WINDOWS.match(path) or (ON_WINDOWS.match(folder) and not path.startswith("/")):
        return ntpath.normpath(ntpath.join(folder, path))
    return posixpath.normpath(posixpath.join(folder, path))


def is_git(step: Step) -> bool:
    return step.words[0] == "git" and len(step.words) > 1


def operands(words: tuple[str, ...]) -> list[str]:
    return [word for word in words if not word.startswith("-")]


def files_read(step: Step) -> list[str]:
    """Only what looks like a file's name, and not a range, a pattern or a file written to."""
    if step.words[0] not in READERS or any(">" in word or word == "-i" for word in step.words):
        return []
    names = operands(step.words[1:])[step.words[0] == "sed" :]
    return [
        full_path(name, step.folder) for name in names if re.fullmatch(r"(?!\d+$)[\w./ ~-]+", name)
    ]


def files_written(step: Step) -> list[str]:
    """By `cat > file` and the like. What other programs write, the log does not show."""
    if step.words[0] not in ("cat", "echo", "printf"):
        return []
    names = re.findall(r"\0>>?\0?([\w./ ~-]+)(?=\0|$)", "\0".join(step.words))
    return [full_path(name, step.folder) for name in names if not name.startswith("/dev/")]


def has_tally(output: str) -> bool:
    # Looking for the words first is many times faster than the pattern.
    has_word = "pass" in output or "fail" in output or "\nok" in output or output.startswith("ok")
    return has_word and bool(TALLY.search(output))


def telling_line(run: Run) -> str:
    """What went wrong, or else the tally of tests."""
    if run.ok is not False and not has_tally(run.output):
        return ""
    # Masked first, since the line before may be what shows a secret. One word alone says little.
    lines = [line.strip(" =\r") for line in mask(run.output).split("\n")]
    lines = [line for line in lines if len(line.split()) > 1 and not line.startswith("Exit code")]
    telling = COMPLAINT if run.ok is False else TALLY
    return ([line for line in lines if telling.search(line)] or lines or [""])[-1]


class Outcomes:
    def __init__(self) -> None:
        self.runs: dict[tuple[Step, ...], Run] = {}  # each command's latest, oldest first
        self._failed_in: dict[Step, set[tuple[Step, ...]]] = {}  # for steps not passed since

    def add(self, command: str, steps: list[Step], ok: bool | None, output: str) -> None:
        # A commit or a push that is tried again seldom has the same words.
        doing = tuple(
            step._replace(words=step.words[:2]) if is_git(step) else step
            for step in steps
            if not LOOKS.match(" ".join(step.words))
        )
        if not doing:
            return
        output = COLOUR.sub("", output[-END_OF_OUTPUT:])
        if ok and re.search("[|;\n]", command):
            if "fail" in output.lower() and FAILING.search(output):
                ok = False
            elif not shows_success(command, steps, output):
                ok = None
        if ok:
            self._mend(doing)
        self.runs.pop(doing, None)
        if ok is False:
            for step in doing:
                self._failed_in.setdefault(step, set()).add(doing)
        elif all(step.words[0] == "git" and step.words[1:2] != ("push",) for step in doing):
            return  # the branch and the commits say what these did
        self.runs[doing] = Run(HERE_DOCUMENT.sub(r"<< … \2", command), ok, output)

    def _mend(self, passed: tuple[Step, ...]) -> None:
        """A failure is over once each of its steps has passed, alone or in its whole suite."""
        mended = list(passed)
        for folder, words in passed:
            if WHOLE_SUITE.search(" ".join(words)):
                mended += [
                    step
                    for step in self._failed_in
                    if step.words[: len(words)] == words and step.folder == folder
                ]
        for step in mended:
            for failed in self._failed_in.pop(step, ()):
                is_failure = failed in self.runs and self.runs[failed].ok is False
                if is_failure and not any(failed in self._failed_in.get(s, ()) for s in failed):
                    del self.runs[failed]
