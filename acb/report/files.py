"""What was read, and what was passed over and why."""

import re
from collections.abc import Iterable
from pathlib import PurePath

from acb.account import Account
from acb.agents import agent_name
from acb_gauge.table import one_line

NAMED = 3  # files that a sentence names
NAME_WIDTH, PROBLEM_WIDTH = 80, 400
UNREMARKABLE = "passed.own_output"
IN_ZIP = re.compile(r"\.zip[/\\]", re.I)


def _zips(paths: Iterable[str]) -> list[str]:
    """The zips that hold these files: what the user uploaded, and knows by name."""
    return sorted({path[: found.end() - 1] for path in paths if (found := IN_ZIP.search(path))})


def file_notes(account: Account, private: bool) -> list[str]:
    """Short sentences on `account.files`. They give counts alone, unless `private` allows the files' names."""

    def names(paths: Iterable[str]) -> str:
        listed = [one_line(PurePath(path).name, NAME_WIDTH) for path in paths]
        shown = account.say("files.comma").join(listed[:NAMED])
        return (
            account.say("files.names" if len(listed) <= NAMED else "files.first_names", names=shown) if private else ""
        )

    files = account.files
    notes = []
    for source, paths in files[files.passed_over == ""].groupby("source").path:
        label = agent_name(source, account.settings.lang)
        named = list(paths) if len(paths) <= NAMED else _zips(paths)
        notes.append(account.say("files.read", count=len(paths), source=label, names=names(named) if named else ""))
    for why, rows in files[~files.passed_over.isin(["", UNREMARKABLE])].groupby("passed_over"):
        agents = account.say("files.comma").join(sorted(rows.source.dropna().unique()))
        notes.append(account.say(str(why), count=len(rows), names=names(rows.path), agents=agents))
        if private and why == "passed.unreadable":
            notes += [one_line(problem, PROBLEM_WIDTH) for problem in rows.problem.head(NAMED)]
    return notes
