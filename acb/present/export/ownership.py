"""Which files are still as the kit wrote them. No other is ever replaced or deleted.

Each file ends in a mark with its own digest, so it is known wherever the others have gone. A CSV
has no room for a mark, and is listed in those of the pictures and the page that were written with
it.
"""

import hashlib
import re
import shutil
import zlib
from collections.abc import Collection, Iterable
from itertools import count
from pathlib import Path

from acb.folder import DRAFT

PAGE, ISSUE, PICTURE = "report.html", "issue.md", "cache_check.png"
MADE = "Agent Cache Boost"
MARK = re.compile(rb"acb:(?P<kind>[\w-]+):(?P<digest>[0-9a-f]{16})(?P<tables>(?: [0-9a-f]{16})*);")
TAIL = 4096  # bytes, within which a mark lies
PNG_END = 12  # bytes of the closing chunk
DIGEST_CHARACTERS = 16


def _digest(name: str, content: bytes) -> str:
    """The name counts, since a copy under another name is the user's."""
    return hashlib.sha256(name.encode(errors="replace") + content).hexdigest()[:DIGEST_CHARACTERS]


def _wrapped(mark: bytes, suffix: str) -> bytes:
    """The mark as something that this format's readers pass over."""
    if suffix == ".png":
        chunk = b"tEXtComment\0" + mark
        return (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    return b"%" + mark + b"\n" if suffix == ".pdf" else b"\n<!-- " + mark + b" -->\n"


def sign(draft: Path, kind: str) -> None:
    """Mark the files of this draft. One `kind` of export never replaces another."""
    tables = sorted(draft.glob("*.csv"))
    listed = "".join(f" {_digest(table.name, table.read_bytes())}" for table in tables)
    for file in set(draft.iterdir()) - set(tables):
        content = file.read_bytes()
        # Markdown gets pasted, so its mark stays short.
        mark = f"acb:{kind}:{_digest(file.name, content)}{'' if file.suffix == '.md' else listed};"
        end = len(content) - PNG_END * (file.suffix == ".png")
        file.write_bytes(content[:end] + _wrapped(mark.encode(), file.suffix) + content[end:])


def _mark(file: Path) -> re.Match[bytes] | None:
    if file.suffix not in (".png", ".svg", ".pdf", ".md", ".html") or not file.is_file():
        return None
    with file.open("rb") as stored:
        stored.seek(max(file.stat().st_size - TAIL, 0))
        return MARK.search(stored.read())


def untouched(files: Iterable[Path], kind: str) -> set[Path]:
    """Those of these files that an export of this kind wrote, and that nobody has changed."""
    files, found, tables = (
        [file for file in files if file.is_file() and not file.is_symlink()],
        set(),
        b"",
    )
    for file in files:
        if (mark := _mark(file)) and mark["kind"].decode() == kind:
            tables += mark["tables"]
            content = file.read_bytes().replace(_wrapped(mark[0], file.suffix), b"", 1)
            found |= {file} if _digest(file.name, content) == mark["digest"].decode() else set()
    csvs = (file for file in files if tables and file.suffix == ".csv")
    return found | {
        file for file in csvs if _digest(file.name, file.read_bytes()).encode() in tables
    }


def free_name(name: str, endings: Collection[str], taken: Collection[str]) -> str:
    """`name`, or `name-2` and so on beside someone else's files. `taken` is in lower case."""
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(
        free for free in names if not any(f"{free}{ending}".lower() in taken for ending in endings)
    )


def _by_its_page(folder: Path) -> tuple[str, set[Path]]:
    """The language and the unchanged files of a report with no marks. Its page lists their digests,
    and its own."""
    page = (folder / PAGE).read_bytes() if (folder / PAGE).is_file() else b""
    heading = (
        rb'(?s)<html lang="(\w\w).*?"acb-files" content="([^"]*)">\s*<meta name="acb-page" '
        rb'content="(\w*)'
    )
    if not (found := re.search(heading, page)):
        return "", set()
    listed = re.findall(r"([\w-]+\.\w+):(\w+)", found[2].decode("ascii", "replace"))
    same = {
        file
        for name, was in listed
        if (file := folder / name).is_file() and _digest("", file.read_bytes()) == was
    }
    if _digest("", page[: found.start(3)] + page[found.end(3) :]).encode() == found[3]:
        same.add(folder / PAGE)
    if (
        picture := folder / PICTURE
    ).is_file() and b"Matplotlib" in picture.read_bytes():  # the phone's, unlisted
        same.add(picture)
    return found[1].decode(), same


def report_kind(lang: str) -> str:
    return f"report-{lang}"


def earlier_report(folder: Path, lang: str) -> set[Path]:
    """The files that are still as a report in this language left them."""
    language, unmarked = _by_its_page(folder)
    return untouched(folder.iterdir(), report_kind(lang)) | (
        unmarked if language == lang else set()
    )


def language_tag(folder: Path, lang: str) -> str:
    """Blank, or such as `.zh` where a report in another language has the usual names."""
    marks = filter(None, (_mark(file) for file in folder.iterdir() if len(file.suffixes) == 1))
    kinds = {mark["kind"].decode() for mark in marks} | {
        report_kind(_by_its_page(folder)[0] or lang)
    }
    return (
        f".{lang}"
        if any(kind.startswith(report_kind("")) for kind in kinds - {report_kind(lang)})
        else ""
    )


def tagged(name: str, tag: str) -> str:
    """`issue.md` as `issue.zh.md`."""
    return name.replace(".", f"{tag}.")


def clear_drafts(folder: Path, names: Collection[str], but: Path) -> None:
    """A run that was killed leaves its draft, which can hold titles."""
    for draft in folder.glob(f"{DRAFT}*"):
        if draft.name != but.name and draft.is_dir() and not draft.is_symlink():
            stems = {re.sub(r"(-\d+)?\..*", "", file.name) for file in draft.iterdir()}
            if stems <= {name.partition(".")[0] for name in (*names, PAGE, ISSUE, PICTURE)}:
                shutil.rmtree(draft)
