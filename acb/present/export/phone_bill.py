"""The provider's bill on the phone: found among the downloads, and set beside the history."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from acb.account import Account
from acb.agents.export import EXPORT
from acb.answer import Answer
from acb.present.text import Block, Text
from acb.present.text.bill_gaps import bill_sentence, day_table
from acb.present.text.clauses import listed, sentences
from acb.readers import load
from acb.readers.finding.downloads import find_exports, is_export
from acb.skills import InputError
from acb.skills.operit import DOWNLOADS, Source, find_source
from acb.words import literal, phrase

NAMED = 2  # files
NAME_WIDTH = 60
DAYS = 5


def _names(account: Account, english: str, files: Sequence[Path]) -> str:
    if not files:
        return ""
    names = [literal(file.name, NAME_WIDTH) for file in files[-NAMED:]]
    if len(files) > NAMED:
        names.append(account.say("{count:,} more", count=len(files) - NAMED))
    return account.say(english, names=listed(account, names))


def history_source(place: Path | None) -> Source:
    """An export that the user names goes beside the phone's own history, if it has one."""
    if place and is_export(place):
        with suppress(InputError):
            return find_source(None)
    return find_source(place)


def with_bill(account: Account, place: Path | None) -> tuple[Account, str]:
    """The history with the exports beside it, and a sentence on which files those are.

    `place` is what the user named: an export is taken alone, and a folder is searched too. No
    file that turns up here stops the check.
    """
    if account.export or account.source == EXPORT.source:
        return account, ""
    broken: list[Path]
    if place and is_export(place):
        files, broken = [place], []
    else:
        files, broken = find_exports([DOWNLOADS, *filter(None, [place])])
    if files:
        try:
            export = load(files, settings=account.settings, since=None, until=None)
        except InputError:
            files, broken = [], broken + files
        else:
            faulty = export.files.path[export.files.problem != ""].map(Path)
            broken += [file for file in files if any(one.is_relative_to(file) for one in faulty)]
            read = export.files.path[export.files.passed_over == ""].map(Path)
            files = [file for file in files if any(one.is_relative_to(file) for one in read)]
            account = replace(account.whole(), export=export).tweak()
    said = sentences(
        account,
        _names(account, phrase("The bill was read from {names}."), files),
        _names(account, phrase("Could not read {names} as a bill: export it again."), broken),
    )
    return account, said


def _days(answer: Answer, differing: bool) -> list[Block]:
    checks = [one for one in answer.bill_checks if bool(one.differing_days) == differing]
    return [block for one in checks for block in day_table(answer, one, DAYS, narrow=True)]


def bill_lines(answer: Answer, files: str) -> list[Block]:
    """What is always shown: whether they agree, and the days if not. `files` is of `with_bill`."""
    said = sentences(answer, *(bill_sentence(answer, one) for one in answer.bill_checks), files)
    return [Text(said), *_days(answer, differing=True)]


def bill_days(answer: Answer) -> list[Block]:
    """Where no day differs, the latest are shown if there is room."""
    return _days(answer, differing=False)
