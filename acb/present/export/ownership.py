"""Which files are still as the kit wrote them. No other file is ever replaced or deleted.

Each file ends in a mark that holds its own digest, so it can be recognised without the others. A
CSV has no room for a mark. Its digest is listed in the marks of the pictures and the page that were
written with it.
"""

import hashlib
import re
import shutil
import zlib
from collections.abc import Collection, Iterable
from pathlib import Path

from acb.folder import DRAFT

PAGE = "report.html"
ISSUE = "issue.md"
PICTURE = "cache_check.png"
MADE = "Agent Cache Boost"
MARK = re.compile(rb"acb:(?P<kind>[\w-]+):(?P<digest>[0-9a-f]{16})(?P<tables>(?: [0-9a-f]{16})*);")
MARKED_FORMS = (".png", ".svg", ".pdf", ".md", ".html")
TAIL = 4096  # a mark lies within this many bytes of the file's end
PNG_END = 12  # bytes in a PNG's closing chunk
DIGEST_CHARACTERS = 16
# A report without marks lists the digests of its files, and its own, at the top of its page.
LISTING = re.compile(
    rb'(?s)<html lang="(?P<lang>\w\w).*?"acb-files" content="(?P<files>[^"]*)">\s*'
    rb'<meta name="acb-page" content="(?P<digest>\w*)'
)


def _digest(name: str, content: bytes) -> str:
    """The name counts, since a copy under another name is the user's."""
    return hashlib.sha256(name.encode(errors="replace") + content).hexdigest()[:DIGEST_CHARACTERS]


def _as_comment(mark: bytes, suffix: str) -> bytes:
    """The mark as something that this format's readers pass over."""
    if suffix == ".png":
        text = b"Comment\0" + mark
        chunk = b"tEXt" + text
        return len(text).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    if suffix == ".pdf":
        return b"%" + mark + b"\n"
    return b"\n<!-- " + mark + b" -->\n"


def sign(draft: Path, kind: str) -> None:
    """Mark the files of this draft. One `kind` of export never replaces another."""
    tables = sorted(draft.glob("*.csv"))
    table_digests = "".join(f" {_digest(table.name, table.read_bytes())}" for table in tables)
    for file in set(draft.iterdir()) - set(tables):
        content = file.read_bytes()
        listed = "" if file.suffix == ".md" else table_digests  # pasted text needs a short mark
        mark = f"acb:{kind}:{_digest(file.name, content)}{listed};"
        end = len(content) - PNG_END if file.suffix == ".png" else len(content)
        file.write_bytes(content[:end] + _as_comment(mark.encode(), file.suffix) + content[end:])


def _mark(file: Path) -> re.Match[bytes] | None:
    if file.suffix not in MARKED_FORMS or not file.is_file():
        return None
    with file.open("rb") as stored:
        stored.seek(max(file.stat().st_size - TAIL, 0))
        return MARK.search(stored.read())


def untouched(files: Iterable[Path], kind: str) -> set[Path]:
    """Those of these files that an export of this kind wrote, and that nobody has changed."""
    files = [file for file in files if file.is_file() and not file.is_symlink()]
    found = set()
    table_digests: set[str] = set()
    for file in files:
        mark = _mark(file)
        if mark is None or mark["kind"].decode() != kind:
            continue
        table_digests.update(mark["tables"].decode().split())
        content = file.read_bytes().replace(_as_comment(mark[0], file.suffix), b"", 1)
        if _digest(file.name, content) == mark["digest"].decode():
            found.add(file)
    if table_digests:
        tables = [file for file in files if file.suffix == ".csv"]
        found |= {file for file in tables if _digest(file.name, file.read_bytes()) in table_digests}
    return found


def free_name(name: str, endings: Collection[str], taken: Collection[str]) -> str:
    """`name`, or `name-2` and so on beside someone else's files. `taken` is in lower case."""
    free = name
    number = 1
    while any(f"{free}{ending}".lower() in taken for ending in endings):
        number += 1
        free = f"{name}-{number}"
    return free


def _listing(folder: Path) -> re.Match[bytes] | None:
    page = folder / PAGE
    return LISTING.search(page.read_bytes()) if page.is_file() else None


def _unchanged_by_listing(folder: Path, listing: re.Match[bytes]) -> set[Path]:
    found = set()
    listed = listing["files"].decode("ascii", "replace")
    for name, digest in re.findall(r"([\w-]+\.\w+):(\w+)", listed):
        file = folder / name
        if file.is_file() and _digest("", file.read_bytes()) == digest:
            found.add(file)
    start, end = listing.span("digest")
    page_without_digest = listing.string[:start] + listing.string[end:]
    if _digest("", page_without_digest) == listing["digest"].decode():
        found.add(folder / PAGE)
    picture = folder / PICTURE  # the page does not list it
    if picture.is_file() and b"Matplotlib" in picture.read_bytes():
        found.add(picture)
    return found


def report_kind(lang: str) -> str:
    return f"report-{lang}"


def earlier_report(folder: Path, lang: str) -> set[Path]:
    """The files that are still as a report in this language left them."""
    found = untouched(folder.iterdir(), report_kind(lang))
    listing = _listing(folder)
    if listing and listing["lang"].decode() == lang:
        found |= _unchanged_by_listing(folder, listing)
    return found


def language_tag(folder: Path, lang: str) -> str:
    """Blank, or such as `.zh` where a report in another language has the usual names."""
    marks = [_mark(file) for file in folder.iterdir() if len(file.suffixes) == 1]
    kinds = {mark["kind"].decode() for mark in marks if mark}
    listing = _listing(folder)
    if listing:
        kinds.add(report_kind(listing["lang"].decode()))
    reports = {kind for kind in kinds if kind.startswith(report_kind(""))}
    return f".{lang}" if reports - {report_kind(lang)} else ""


def tagged(name: str, tag: str) -> str:
    """`issue.md` as `issue.zh.md`."""
    return name.replace(".", f"{tag}.")


def clear_drafts(folder: Path, names: Collection[str], but: Path) -> None:
    """Delete the drafts of runs that were killed, since they can hold titles.

    A folder that holds anything but a report's files is kept.
    """
    ours = {name.partition(".")[0] for name in (*names, PAGE, ISSUE, PICTURE)}
    for draft in folder.glob(f"{DRAFT}*"):
        if draft.name == but.name or not draft.is_dir() or draft.is_symlink():
            continue
        stems = {re.sub(r"(-\d+)?\..*", "", file.name) for file in draft.iterdir()}
        if stems <= ours:
            shutil.rmtree(draft)
