"""Files in, an account out.

`finding` finds the histories, `acb.agents` lists the readers, each reader fills a `History`, and
`to_account` turns that into frames. Workers and `acb --help` import this package, so pandas is
imported only when something has been read.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acb.agents.export import EXPORT
from acb.places import DATA, SAMPLE, drop_folders, uploaded
from acb.readers.finding.gather import Gatherer
from acb.readers.finding.own_history import find_histories, no_data, own_data, why_not_read
from acb.readers.finding.survey import Found, Survey
from acb.readers.history import History
from acb.readers.progress import is_watched, progress_bar
from acb.settings import Settings, read_settings
from acb.skills import InputError, errors_in
from acb.text_files import readable
from acb.words import problem, say

if TYPE_CHECKING:
    from acb.account import Account


__all__ = ["find_histories", "load", "no_data", "own_data", "DATA", "drop_folders", "readable"]

LONG_LOAD_BYTES = 20 << 20
# When nothing can be read, the error is that of a file with the first of these reasons.
TELLS_MOST = ("unreadable", "empty", "other_archive", "no_history")


def load(
    path: str | Path | Iterable[str | Path] | None = None,
    *,
    settings: Settings | None = None,
    text: bool = False,
    usage_only: bool = False,
    **changes: Any,
) -> "Account":
    """Read a file, a folder or a zip, or a list of them, as one account.

    A provider's export beside a history adds nothing to it: `acb.against_bill` compares the two.

    Parameters
    ----------
    path : str, Path or a list of them, optional
        The history, which is never changed. With no path it reads $ACB_DATA, else my_data/ and
        my_notebooks/, else $OPERIT_BACKUP_DIR, else the sample, and prints which.
    settings : Settings, optional
        In place of those in acb.toml.
    text : bool
        Keep each message's text, in `messages.text`.
    usage_only : bool
        Skip the messages. This is faster, and leaves `messages` and `parts` empty.
    **changes
        Single settings, as for `Account.tweak`. `since=None` overrides a saved date.

    Returns
    -------
    Account
        Its `requests` has a row for each thing that was paid for, with counts in tokens and times
        in UTC. Its `files` says which files were read, and which were passed over and why.

    Examples
    --------
    >>> account = acb.load(acb.SAMPLE, usage_only=True)
    >>> account.source, len(account.conversations)
    ('operit', 15)
    """
    settings = (settings or read_settings()).tweak(**changes)
    with errors_in(settings.lang):
        if path is None:
            path = _announce_default(settings.lang)
        given = [path] if isinstance(path, str | os.PathLike) else path
        places = [uploaded(Path(place).expanduser()) for place in given]
        places.sort(key=os.path.realpath)  # so that their order decides nothing
        return _read(places, settings, text, usage_only).tweak()


def _announce_default(lang: str) -> list[Path]:
    """The user's own history, or else the sample. It prints which."""
    if own := own_data():
        places, name = own
        print(say("Using the history in {place}.", lang, place=name))
        return places
    print(
        say(
            "Using the simulated sample. For your own history, drop a backup into my_data/ or "
            "set ACB_DATA.",
            lang,
        )
    )
    for error in why_not_read():
        print(error.messages[lang])
    return [SAMPLE]


def _read(places: Sequence[Path], settings: Settings, text: bool, usage_only: bool) -> "Account":
    history = History("", text=text, usage_only=usage_only)
    with Survey() as survey:
        found = survey.add(places)
        with _progress(found, settings.lang) as advance:
            gatherer = Gatherer(history, advance, several_paths=_are_several(places, found))
            gatherer.gather(found)
        survey.note_faults(history.faults)
    if not history.requests and not any(file.passed_over == "no_usage" for file in found):
        raise _nothing_read(places, found)

    from acb.account import numbered
    from acb.readers.to_account import files_frame, to_account

    export = _export_beside(gatherer.export, found, settings) if gatherer.export else None
    unreadable = [file for file in found if file.passed_over == "unreadable"]
    history.faults = {file.shown: file.error for file in unreadable if file.error}
    with history.reading(places[0]):
        account = replace(
            to_account(history),
            files=files_frame(found, settings.lang),
            settings=_in_billed_currency(settings, history),
            path=_one_path(places, [f for f in found if not export or f.reader is not EXPORT]),
            export=export,
        )
        return numbered(account)
    raise history.faults[places[0]]


def _in_billed_currency(settings: Settings, history: History) -> Settings:
    """An export's costs stay in the currency of the bill, unless the user chose one."""
    if history.source != "export" or settings.is_set("currency"):
        return settings
    billed_in = {request.billed_currency for request in history.requests} - {None}
    if billed_in != {"CNY"}:
        return settings
    # As if acb.toml held it, so that `save` does not take it for the user's change.
    return replace(settings, currency="CNY", _read=settings._read | {"currency": "CNY"})


def _are_several(places: Sequence[Path], found: Sequence[Found]) -> bool:
    """A path that brings only an export is no further history."""
    exports = {file.given for file in found if file.reader is EXPORT}
    others = {file.given for file in found if file.reader and file.reader is not EXPORT}
    return len(places) - len(exports - others if others else ()) > 1


def _export_beside(rows: History, found: Sequence[Found], settings: Settings) -> "Account | None":
    """An export as an account of its own. If none of its rows can be used, its files say so."""
    from acb.account import numbered
    from acb.readers.to_account import files_frame, to_account

    files = [file for file in found if file.reader is EXPORT]
    try:
        export = to_account(rows)
    except InputError as error:
        for file in files:
            file.fails(error)
        return None
    undated = _in_billed_currency(settings, rows).tweak(since=None, until=None)
    return numbered(replace(export, files=files_frame(files, settings.lang), settings=undated))


def _one_path(places: Sequence[Path], found: Sequence[Found]) -> Path | None:
    """The only file that was read, or else the only path that was given."""
    used = [file for file in found if not file.passed_over]
    if len(used) == 1:
        return used[0].stored
    return places[0] if len(places) == 1 else None


def _nothing_read(places: Sequence[Path], found: Sequence[Found]) -> InputError:
    for why in TELLS_MOST:
        for file in found:
            if file.error and (file.passed_over == why or file.shown in places):
                return file.error
    for file in found:
        if file.passed_over == "own_output" and file.path.suffix == ".csv":
            return problem(
                "No history in {place}. {name} looks like one of acb's own exports; to read it "
                "as a usage table, pass that file itself.",
                place=file.given,
                name=file.path.name,
            )
    return problem(
        "No history in {place}. Pass an Operit backup or export, an agent's log folder, or a "
        "usage table.",
        place=", ".join(map(str, places)) or "[]",
    )


def _progress(found: Sequence[Found], lang: str) -> AbstractContextManager[Callable[[int], None]]:
    """A bar for a long load, which is told of the bytes read."""
    sizes = [file.path.stat().st_size for file in found if file.reader] if is_watched() else []
    total = sum(sizes) if len(sizes) > 1 else None  # one file may tell of no progress
    return progress_bar(say("Reading the history", lang), total, sum(sizes) >= LONG_LOAD_BYTES)
