"""The branch and the commits, from the git commands of a chat."""

from __future__ import annotations

import re
from typing import NamedTuple

from acb_gauge.shell import Step, is_git, operands

COMMIT = re.compile(r"^\[(.+?)(?: \([^)]*\))? ([0-9a-f]{7,40})\] (.*)", re.M)
BRANCH = re.compile(
    r"^(?:(?:Switched to (?:a new |and reset )?branch|Already on) '(.+)'|On branch (\S+))", re.M
)


class Commit(NamedTuple):
    branch: str
    id: str  # empty where the log does not give it
    subject: str


class Repository:
    """The commits that the chat made and that still stand."""

    def __init__(self) -> None:
        self.branch = ""
        self.commits: list[Commit] = []
        self._reverted: set[Commit] = set()

    def standing(self) -> list[Commit]:
        return [commit for commit in self.commits if commit not in self._reverted]

    def add(self, steps: list[Step], ok: bool | None, output: str, home: str, made: str) -> None:
        """`home` is the chat's folder, and `made` the id of a commit, if the agent noted one."""
        # A commit that git printed was made, whatever failed after it.
        printed = [Commit(*found) for found in COMMIT.findall(output)]
        for folder, (_, verb, *words) in (step for step in steps if is_git(step)):
            if verb in ("commit", "revert", "cherry-pick") and (printed or ok):
                message = re.search(r"(?:^|\0)-[a-z]*m\0(?!\$\()(.*)", "\0".join(words))
                subject = message[1].partition("\0")[0] if message else ""
                quiet = Commit(self.branch, made, subject)
                self._commit(verb, tuple(words), printed.pop(0) if printed else quiet)
                if self.commits and _is_within(folder, home):
                    self.branch = self.commits[-1].branch or self.branch
            elif _is_within(folder, home):
                if ok and verb in ("reset", "rebase", "pull", "branch", "switch", "checkout"):
                    self._move(verb, tuple(words))
                if verb in ("checkout", "switch", "status") and (named := BRANCH.findall(output)):
                    self.branch = "".join(named[-1])

    def _on_branch(self) -> list[Commit]:
        return [commit for commit in self.commits if commit.branch in (self.branch, "")]

    def _back_to(self, name: str) -> int | None:
        """How many of the chat's commits on this branch come after the one named."""
        if relative := re.fullmatch(r"(?:HEAD|@)(?:~(\d+)|([~^]*))", name):
            return int(relative[1] or len(relative[2]))
        for back, commit in enumerate(reversed(self._on_branch())):
            if commit.id and len(name) >= 4 and commit.id[: len(name)] == name[: len(commit.id)]:
                return back
        return None

    def _commit(self, verb: str, words: tuple[str, ...], commit: Commit) -> None:
        if "--amend" in words and (
            earlier := [old for old in self.commits if old.branch in (commit.branch, "")]
        ):
            self.commits.remove(earlier[-1])
            commit = commit._replace(subject=commit.subject or earlier[-1].subject)
        if verb == "revert":
            for back in map(self._back_to, operands(words)):
                if back is not None and back < len(own := self._on_branch()):
                    self._reverted.add(own[-1 - back])
                    commit = commit._replace(subject="Revert")  # its subject repeats what is gone
        if commit.id or verb == "commit":
            self.commits.append(commit)

    def _move(self, verb: str, words: tuple[str, ...]) -> None:
        names = operands(words)
        own = self._on_branch()
        if verb == "reset" and len(names) == 1 and "--" not in words:
            back = self._back_to(names[0])
            if back is None:  # to a commit from elsewhere, unless the name is a file's
                back = len(own) if {"--hard", "--soft"} & set(words) else 0
            gone = own[max(len(own) - back, 0) :]
            self.commits = [commit for commit in self.commits if commit not in gone]
        elif (verb == "rebase" and "--abort" not in words) or "--rebase" in words:
            # They have new ids now, which the log does not give.
            self.commits = [old._replace(id="") if old in own else old for old in self.standing()]
        elif verb == "branch" and {"-m", "-M"} & set(words) and len(names) == 1:
            self.commits = [
                old._replace(branch=names[0]) if old in own else old for old in self.standing()
            ]
            self.branch = names[0]
        elif verb == "branch" and "-D" in words:
            self.commits = [commit for commit in self.commits if commit.branch not in names]
        elif names and (verb == "switch" or (verb == "checkout" and {"-b", "-B"} & set(words))):
            self.branch = names[0]


def _is_within(folder: str, home: str) -> bool:
    return not home or f"{folder}/".startswith(f"{home}/")
