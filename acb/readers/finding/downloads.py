"""Providers' exports among whatever else a folder of downloads holds."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from acb.agents.export import EXPORT
from acb.agents.head import Head
from acb.readers.finding.recognising import EXPORT_NAMES, may_be_history
from acb.readers.finding.survey import Survey
from acb.skills import InputError

SUFFIXES = (".csv", ".json", ".jsonl", ".zip")
LARGEST_ZIP = 64 << 20  # bytes. A larger one is something else, and slow to look into


def is_export(file: Path) -> bool:
    """By its first bytes. A file that cannot be opened is none, nor is a zip with a history."""
    with suppress(OSError, InputError):
        if file.suffix.lower() not in SUFFIXES or not (file.is_file() and may_be_history(file)):
            return False
        head = Head(file)
        if not head.is_zip:
            return EXPORT.recognises(head)
        has_table = any(name.lower().endswith(".csv") for name in head.members or [])
        if has_table and file.stat().st_size <= LARGEST_ZIP:
            with Survey(heads_only=True) as survey:
                return {found.reader for found in survey.add([file])} - {None} == {EXPORT}
    return False


def _files(folders: Iterable[Path]) -> Iterator[Path]:
    """Also one level down, where a browser or an unzipping puts them."""
    for folder in folders:
        for pattern in "*", "[!.]*/*":
            with suppress(OSError):
                yield from folder.glob(pattern)


def find_exports(folders: Iterable[Path]) -> tuple[list[Path], list[Path]]:
    """The exports, and the files that have an export's name but are none."""
    files = sorted({file.absolute() for file in _files(folders)})
    exports = list(filter(is_export, files))
    named = [file for file in files if EXPORT_NAMES.fullmatch(file.name)]
    return exports, [file for file in named if file not in exports]
