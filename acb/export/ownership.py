"""Which files in a folder an earlier report wrote. No other is ever replaced or deleted."""

import hashlib
import re
import shutil
from collections.abc import Collection
from pathlib import Path

from acb.export.figures import FORMS, is_our_csv, made_by
from acb.folder import DRAFT

PAGE, ISSUE = "report.html", "issue.md"
RECORD = re.compile(rb'<meta name="acb-files" content="([^"]*)">')  # the page lists the other files, with digests
MADE = "Agent Cache Boost"
HEAD_BYTES, DIGEST_CHARACTERS = 1 << 16, 16


def digest(file: Path) -> str:
    with file.open("rb") as stored:
        return hashlib.file_digest(stored, "sha256").hexdigest()[:DIGEST_CHARACTERS]


def _record(page: Path) -> dict[str, str] | None:
    if not page.is_file():
        return None
    with page.open("rb") as stored:
        found = RECORD.search(stored.read(HEAD_BYTES))
    return dict(re.findall(r"([\w-]+\.\w+):(\w+)", found[1].decode("ascii", "replace"))) if found else None


def _without_record(folder: Path, names: Collection[str]) -> set[Path]:
    """A report of the first release is known by its issue.md, and each of its figures by the numbers beside it."""
    if not made_by(folder / ISSUE, MADE):
        return set()
    with_numbers = [name for name in names if is_our_csv(folder / f"{name}.csv")]
    files = (folder / f"{name}.{form}" for name in with_numbers for form in FORMS)
    return {folder / ISSUE, *(file for file in files if file.suffix == ".csv" or made_by(file, "Matplotlib"))}


def earlier_report(folder: Path, names: Collection[str]) -> set[Path]:
    """The files that are still as a report left them. `names` are those that a report gives its figures and tables."""
    if (record := _record(folder / PAGE)) is None:
        return _without_record(folder, names)
    files = {folder / name: was for name, was in record.items()}
    return {folder / PAGE, *(file for file, was in files.items() if file.is_file() and digest(file) == was)}


def clear_drafts(folder: Path, names: Collection[str], but: Path) -> None:
    """A run that was killed leaves its draft, which can hold titles."""
    for draft in folder.glob(f"{DRAFT}*"):
        if draft.name != but.name and draft.is_dir() and not draft.is_symlink():
            stems = {re.sub(r"-\d+$", "", file.stem) for file in draft.iterdir() if file.name not in (PAGE, ISSUE)}
            if stems <= set(names):
                shutil.rmtree(draft)
