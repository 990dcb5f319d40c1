"""Files in, an account out.

`survey` finds the histories, `acb.agents` lists the readers, each reader fills a `History`, and
`frames` turns that into an account. Workers and `acb --help` import this package, so what is slow
to import is left until it is needed.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acb.places import DATA, SAMPLE, drop_folders
from acb.skills import InputError, errors_in
from acb.text_files import readable
from acb.words import problem, say

if TYPE_CHECKING:
    from acb.account import Account
    from acb.readers.finding.survey import Found
    from acb.settings import Settings

LONG_LOAD_BYTES = 20 << 20
TELLS_MOST = ("unreadable", "empty", "other_archive", "no_history")  # when nothing can be read


def load(
    path: str | Path | Iterable[str | Path] | None = None,
    *,
    settings: "Settings | None" = None,
    text: bool = False,
    usage_only: bool = False,
    **changes: Any,
) -> "Account":
    """Read a file, a folder or a zip, or a list of them, as one account. The input is never
    changed.

    With no path: $ACB_DATA, else my_data/ and my_notebooks/, else $OPERIT_BACKUP_DIR, else the
    sample; it prints which. `text` adds the messages' text. `usage_only` is faster, and leaves the
    frames about messages empty. `account.files` says which files were read, and which were passed
    over and why. Any other argument is a setting, as for `tweak`: `since=None` overrides a saved
    date.
    """
    from acb.settings import read_settings

    settings = (settings or read_settings()).tweak(**changes)
    with errors_in(settings.lang):
        if path is None:
            path, named_by = own_data() or (SAMPLE, "")
            print(
                say(
                    "Using the history in {place}."
                    if named_by
                    else (
                        "Using the simulated sample. For your own history, drop a backup into "
                        "my_data/ or set ACB_DATA."
                    ),
                    settings.lang,
                    place=named_by,
                )
            )
            for error in [] if named_by else _passed_over():
                print(error.messages[settings.lang])
        places = [
            Path(place).expanduser()
            for place in ([path] if isinstance(path, str | os.PathLike) else path)
        ]
        places.sort(key=os.path.realpath)  # so that their order decides nothing
        return _read(places, settings, text, usage_only).tweak()


def find_histories(folder: str | Path) -> list[Path]:
    """The files under a folder that `load` would read, or would refuse as a damaged history.

    It reads only the start of each file, and needs no pandas. Empty if the folder does not exist.
    """
    return sorted({file.stored for file in _glance(Path(folder)) if file.is_meant_as_history})


def _glance(folder: Path) -> list["Found"]:
    from acb.readers.finding.survey import Survey

    with Survey(heads_only=True) as survey:
        return survey.add([folder]) if os.path.exists(folder) else []


def _holds_failed_upload(folder: Path) -> bool:
    """A file that cannot be read, but can only have been meant as a history. It deserves its error,
    not the sample.

    Beside the notebooks, a table may as well be the user's own result. That gets a word from
    `_passed_over`.
    """
    failed = [file for file in _glance(folder) if file.error]
    is_archive = any(
        file.passed_over == "other_archive" or file.path.suffix.lower() == ".zip" for file in failed
    )
    return is_archive or (bool(failed) and folder.name == DATA)


def _passed_over() -> list[InputError]:
    """Why what lies in the drop folders is no history."""
    return [file.error for folder in drop_folders() for file in _glance(folder) if file.error]


def own_data(private: bool = True) -> tuple[list[Path], str] | None:
    """Where the user's history is, and the name by which they know that place. Only a `private`
    name has a path."""
    if given := os.environ.get("ACB_DATA"):
        # `acb lab --data` sets it too, for someone who has never heard of it.
        return [Path(given)], f"{readable(given)} ($ACB_DATA)" if private else "$ACB_DATA"
    if dropped := list(filter(find_histories, drop_folders())) or list(
        filter(_holds_failed_upload, drop_folders())
    ):
        return dropped, " + ".join(f"{folder.name}/" for folder in dropped)
    if os.environ.get("OPERIT_BACKUP_DIR"):
        return [Path(os.environ["OPERIT_BACKUP_DIR"])], "$OPERIT_BACKUP_DIR"
    return None


def no_data() -> InputError:
    """Suggest each agent's default folder that exists. Nothing in them is read."""
    from acb.agents import usual_folders

    folders = {agent: folder for agent, folder in usual_folders().items() if os.path.exists(folder)}
    found = "".join(
        f'\n  {agent}: acb check "{readable(folder)}"' for agent, folder in folders.items()
    )
    errors = [
        problem(
            "No history given. Pass a path, drop a backup into my_data/, or try --sample.{found}",
            found=found,
        ),
        *_passed_over(),
    ]
    return InputError(
        *("\n".join(error.messages[lang] for error in errors) for lang in ("en", "zh"))
    )


def _read(places: Sequence[Path], settings: "Settings", text: bool, usage_only: bool) -> "Account":
    from dataclasses import replace

    from acb.readers.finding.gather import Gatherer
    from acb.readers.finding.survey import Survey
    from acb.readers.history import History

    history = History("", text=text, usage_only=usage_only)
    with Survey() as survey:
        found = survey.add(places)
        with _progress(found, settings.lang) as advance:
            Gatherer(history, advance, several_paths=len(places) > 1).gather(found)
        survey.note_faults(history.faults)
    if not history.requests and not any(file.passed_over == "no_usage" for file in found):
        raise _nothing_read(places, found)
    from acb.account import numbered
    from acb.readers.to_account import files_frame, to_account

    history.faults = {
        file.shown: file.error for file in found if file.error and file.passed_over == "unreadable"
    }
    used = [file for file in found if not file.passed_over]
    path = used[0].stored if len(used) == 1 else places[0] if len(places) == 1 else None
    with history.reading(places[0]):
        files = files_frame(found, settings.lang)
        return numbered(replace(to_account(history), files=files, settings=settings, path=path))
    raise history.faults[places[0]]


def _nothing_read(places: Sequence[Path], found: Sequence["Found"]) -> InputError:
    for why in TELLS_MOST:
        for file in found:
            if file.error and (file.passed_over == why or file.shown in places):
                return file.error
    if own := next(
        (file for file in found if file.passed_over == "own_output" and file.path.suffix == ".csv"),
        None,
    ):
        return problem(
            "No history in {place}. {name} looks like one of acb's own exports; to read it as a "
            "usage table, pass that file itself.",
            place=own.given,
            name=own.path.name,
        )
    return problem(
        "No history in {place}. Pass an Operit backup or export, an agent's log folder, or a "
        "usage table.",
        place=", ".join(map(str, places)) or "[]",
    )


@contextmanager
def _progress(found: Sequence["Found"], lang: str) -> Iterator[Callable[[int], None]]:
    """Gives the function to tell of the bytes read."""
    is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    sizes = [file.path.stat().st_size for file in found if file.reader] if is_watched else []
    if not is_watched or sum(sizes) < LONG_LOAD_BYTES:
        yield lambda size: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(
            say("Reading the history", lang), total=sum(sizes) if len(sizes) > 1 else None
        )
        yield lambda size: progress.advance(task, size)
