"""A TraceLab file as an account for each of its people."""

from dataclasses import replace
from pathlib import Path

from acb.account import Account, numbered
from acb.agents.head import Head
from acb.agents.tracelab import TRACELAB
from acb.privacy import printable
from acb.readers import LONG_LOAD_BYTES
from acb.readers.finding.survey import Found
from acb.readers.history import History
from acb.readers.progress import progress_bar
from acb.readers.to_account import files_frame, to_account
from acb.readers.tracelab import Round, add_person, rounds_by_person
from acb.settings import Settings
from acb.skills import InputError
from acb.words import problem, say


def is_trace(path: Path) -> bool:
    """A file that cannot be opened is left for `load` to report."""
    try:
        return path.is_file() and TRACELAB.recognises(Head(path))
    except OSError:
        return False


def load_people(path: Path, file_name: str, settings: Settings) -> dict[str, Account | InputError]:
    """Each person's account, or why there is none. Lines with no user go under `file_name`."""
    lang = settings.lang
    size = path.stat().st_size
    is_long = size >= LONG_LOAD_BYTES
    whole = History(TRACELAB.source)
    bar = progress_bar(say("Reading the history", lang), size, is_long)
    with bar as whole.advance, whole.reading(path):
        people = rounds_by_person(path, whole)
    if path in whole.faults:
        raise whole.faults[path]

    accounts: dict[str, Account | InputError] = {}
    with progress_bar(say("Reading the accounts", lang), len(people), is_long) as advance:
        for user in list(people):
            name = printable(user) or file_name
            try:
                accounts[name] = _account(people.pop(user), path, settings)
            except InputError as error:
                accounts[name] = error
            advance(1)
    if count := whole.skipped["unreadable_lines"]:
        lines = say("{count:,} {count:line/lines} of {name}", lang, count=count, name=file_name)
        accounts[lines] = problem("Such a line is torn, or is not in TraceLab's format.")
    return accounts


def _account(rounds: list[Round], path: Path, settings: Settings) -> Account:
    history = History(TRACELAB.source)
    add_person(rounds, history)
    files = files_frame([Found(path, path, path, TRACELAB)], settings.lang)
    account = replace(to_account(history), files=files, settings=settings, path=path)
    return numbered(account).tweak()
