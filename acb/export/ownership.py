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
SIGNATURE = re.compile(rb'(?<=<meta name="acb-page" content=")\w*')  # the digest of the rest of the page
DIGEST_CHARACTERS = 16


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:DIGEST_CHARACTERS]


def signed(page: bytes) -> bytes:
    """The page with its own digest, so that an edit shows."""
    return SIGNATURE.sub(digest(SIGNATURE.sub(b"", page, count=1)).encode(), page, count=1)


def _without_record(folder: Path, names: Collection[str]) -> set[Path]:
    """A report of the first release is known by its issue.md, and each of its figures by the numbers beside it."""
    if not made_by(folder / ISSUE, MADE):
        return set()
    with_numbers = [name for name in names if is_our_csv(folder / f"{name}.csv")]
    files = (folder / f"{name}.{form}" for name in with_numbers for form in FORMS)
    return {folder / ISSUE, *(file for file in files if file.suffix == ".csv" or made_by(file, "Matplotlib"))}


def earlier_report(folder: Path, names: Collection[str]) -> set[Path]:
    """The files that are still as a report left them. `names` are those that a report gives its figures and tables."""
    page = (folder / PAGE).read_bytes() if (folder / PAGE).is_file() else b""
    if not (record := RECORD.search(page)):
        return _without_record(folder, names)
    listed = re.findall(r"([\w-]+\.\w+):(\w+)", record[1].decode("ascii", "replace"))
    same = {file for name, was in listed if (file := folder / name).is_file() and digest(file.read_bytes()) == was}
    return same | {folder / PAGE} if signed(page) == page else same


def clear_drafts(folder: Path, names: Collection[str], but: Path) -> None:
    """A run that was killed leaves its draft, which can hold titles."""
    for draft in folder.glob(f"{DRAFT}*"):
        if draft.name != but.name and draft.is_dir() and not draft.is_symlink():
            stems = {re.sub(r"-\d+$", "", file.stem) for file in draft.iterdir() if file.name not in (PAGE, ISSUE)}
            if stems <= set(names):
                shutil.rmtree(draft)
