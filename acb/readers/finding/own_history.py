"""Where the user's own history is, when they name no path."""

import os
from itertools import chain
from pathlib import Path

from acb.agents import usual_folders
from acb.agents.export import EXPORT
from acb.places import DATA, drop_folders
from acb.readers.finding.downloads import find_exports
from acb.readers.finding.survey import Found, Survey
from acb.skills import InputError
from acb.text_files import readable
from acb.words import problem


def _glance(folder: Path) -> list[Found]:
    """What a folder holds, by the start of each file."""
    if not os.path.exists(folder):
        return []
    with Survey(heads_only=True) as survey:
        return survey.add([folder])


def find_histories(folder: str | Path) -> list[Path]:
    """The files under a folder that `load` would read, or would refuse as a damaged history.

    It reads only the start of each file, and needs no pandas. Empty if the folder does not exist.
    """
    return sorted({file.stored for file in _glance(Path(folder)) if file.is_meant_as_history})


def _holds_failed_upload(folder: Path) -> bool:
    """Whether a file here cannot be read, but can only have been meant as a history.

    Its user should get its error, and not the sample. Beside the notebooks, though, a table may as
    well be the user's own result, so there only an archive counts.
    """
    failed = [file for file in _glance(folder) if file.error]
    if folder.name == DATA:
        return bool(failed)
    return any(
        file.passed_over == "other_archive" or file.path.suffix.lower() == ".zip" for file in failed
    )


def why_not_read() -> list[InputError]:
    """Why the files in the drop folders are no history."""
    return [file.error for folder in drop_folders() for file in _glance(folder) if file.error]


def _holds_only_exports(folder: Path) -> bool:
    return {file.reader for file in _glance(folder) if file.is_meant_as_history} == {EXPORT}


def _with_dropped_exports(history: Path, name: str) -> tuple[list[Path], str]:
    """An export that was uploaded goes beside the history, and never takes its place."""
    found = {folder: find_exports([folder])[0] for folder in drop_folders()}
    folders = [f"{folder.name}/" for folder in found if found[folder]]
    return [history, *chain(*found.values())], " + ".join([name, *folders])


def own_data(private: bool = True) -> tuple[list[Path], str] | None:
    """Where the user's history is, and the name by which they know that place.

    Only a `private` name holds a path.
    """
    if given := os.environ.get("ACB_DATA"):
        # `acb lab --data` sets it too, for someone who has never heard of it.
        name = f"{readable(given)} ($ACB_DATA)" if private else "$ACB_DATA"
        return _with_dropped_exports(Path(given), name)
    backups = os.environ.get("OPERIT_BACKUP_DIR")
    dropped = [folder for folder in drop_folders() if find_histories(folder)]
    if not dropped:
        dropped = [folder for folder in drop_folders() if _holds_failed_upload(folder)]
    if dropped and not (backups and all(map(_holds_only_exports, dropped))):
        return dropped, " + ".join(f"{folder.name}/" for folder in dropped)
    if backups:
        return _with_dropped_exports(Path(backups), "$OPERIT_BACKUP_DIR")
    return None


def no_data() -> InputError:
    """Suggest each agent's default folder that exists. Nothing in them is read."""
    suggestions = "".join(
        f'\n  {agent}: acb check "{readable(folder)}"'
        for agent, folder in usual_folders().items()
        if os.path.exists(folder)
    )
    headline = problem(
        "No history given. Pass a path, drop a backup into my_data/, or try --sample.{found}",
        found=suggestions,
    )
    errors = [headline, *why_not_read()]
    english = "\n".join(error.messages["en"] for error in errors)
    chinese = "\n".join(error.messages["zh"] for error in errors)
    return InputError(english, chinese)
