"""The user's UI dumps, prompts and request bodies, among whatever else they uploaded."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from acb.places import drop_folders, uploaded
from acb.prefix.bodies import as_request
from acb.prefix.saved import BODY_LIMIT_MB, in_sent_order, read_prompt, read_request
from acb.readers.finding.survey import KIT_FILES, LOG_FOLDERS, NEVER_ENTERED
from acb.screens import Dump, may_be_dump, read_dumps, screen_evidence
from acb.skills import InputError
from acb.text_files import read_json
from acb.words import problem

PROMPT_SUFFIXES = (
    "",
    ".md",
    ".markdown",
    ".mdc",
    ".txt",
    ".prompt",
    ".yaml",
    ".yml",
    ".toml",
    ".j2",
    ".jinja",
)
ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".gz", ".tgz", ".xz")
CARD_KEYS = re.compile(rb'"(characterSetting|system_?prompt|first_mes|personality)"\s*:', re.I)
BODY_KEYS = re.compile(rb'"(messages|contents|input)"\s*:\s*\[')
HEAD_BYTES = 1 << 16
READERS: dict[str, Callable[[Path], Any]] = {
    "dumps": lambda file: read_dumps(file).read[0],
    "prompts": read_prompt,
    "bodies": read_request,
}


def _is_entered(name: str) -> bool:
    """Not an agent's log folder, which holds its own notes and tool results."""
    return name not in LOG_FOLDERS and not NEVER_ENTERED.fullmatch(name)


def _files(folder: Path) -> list[Path]:
    """All but hidden files, the kit's own, and the figures of an export or a report."""
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(filter(_is_entered, folders))
        has_export = any(name.endswith((".caption.md", "report.html")) for name in names)
        is_output = has_export and Path(parent) != folder
        for name in sorted(names):
            is_figure = is_output and name.endswith((".png", ".svg", ".csv"))
            if not (is_figure or name.startswith(".") or KIT_FILES.fullmatch(name)):
                files.append(Path(parent, name))
    return [file for file in files if file.is_file()]


def _is_body(file: Path, head: bytes) -> bool:
    """One that cannot be read goes by its opening, so that it is named among the bodies."""
    try:
        return as_request(read_json(file, BODY_LIMIT_MB)) is not None
    except InputError:
        return bool(BODY_KEYS.search(head))


def _kind(file: Path) -> str:
    """A body can hold a dump, or any word of a card, so it is tried first."""
    suffix = file.suffix.lower()
    if suffix == ".json":
        with file.open("rb") as stored:
            head = stored.read(HEAD_BYTES).replace(b"\0", b"")  # which lets UTF-16 match too
        if _is_body(file, head):
            return "bodies"
        return "prompts" if CARD_KEYS.search(head) else "dumps" if may_be_dump(file) else "bodies"
    if may_be_dump(file):
        return "dumps"
    return "prompts" if suffix in PROMPT_SUFFIXES else "unknown"


def _unless_packed(file: Path) -> Path:
    if file.suffix.lower() in ARCHIVES:
        raise problem(
            "{name} is an archive. If it holds dumps, prompts or request bodies, unpack it first.",
            name=file.name,
        )
    return file


def _real(paths: Iterable[str]) -> set[Path]:
    return {Path(os.path.realpath(path)) for path in paths}


def read(
    kind: str, given: str | Path | None, history: pd.DataFrame
) -> tuple[dict[Path, Any], list[InputError], list[Path]]:
    """The files of this kind as read, the errors of those that cannot be, and those of no kind.

    It looks in the folder that is `given`, else in the drop folders. A file that is given is taken
    to be of this kind. `history` is the account's `files`, which the first cell has told of.
    """
    places = drop_folders() if given is None else [uploaded(Path(given).expanduser())]
    files = []
    for place in places:
        if not place.exists():
            raise problem("{place} does not exist. Check the path.", place=place.absolute())
        files += [place] if place.is_file() else _files(place)

    logs = _real(history.path[history.source.notna()])
    told = _real(history.path[history.passed_over != "passed.no_history"])
    told |= {holder for file in told for holder in file.parents}  # a zip is known by its members
    found = {}
    errors = []
    unknown = []
    for file in files:
        real = Path(os.path.realpath(file))
        if logs.intersection([real, *real.parents]):
            continue
        try:
            its_kind = kind if file in places else _kind(file)
            if its_kind == kind:
                found[file] = READERS[kind](file)
            elif its_kind == "unknown" and real not in told:
                unknown.append(_unless_packed(file))
        except InputError as error:
            errors.append(error)
        except OSError as error:
            errors.append(problem("Cannot read {name}: {detail}.", name=file.name, detail=error))
    return found, errors, unknown


def by_name(found: dict[Path, Any]) -> dict[str, Any]:
    """By each file's name, with its folder where that is needed to tell two apart."""
    names = [file.name for file in found]
    return {
        file.name if names.count(file.name) == 1 else str(file): value
        for file, value in found.items()
    }


def dump_table(own: dict[Path, Dump]) -> pd.DataFrame:
    """The user's dumps, else the sample screens."""
    dumps = by_name(own or {dump.file: dump for dump in read_dumps().read})
    rows = [(dump.file, len(dump.text.encode()), dump.xml or "") for dump in dumps.values()]
    table = pd.DataFrame(
        rows, index=pd.Index(dumps, name="screen"), columns=["file", "bytes", "xml"]
    )
    table["simulated"] = screen_evidence(list(own)) == "simulated"
    return table.sort_values("bytes", ascending=False, kind="stable")


def in_order(bodies: dict[Path, Any], names: Sequence[str]) -> dict[Path, list[Path]]:
    """By folder: those in `names`, in that order. With no names, all, as they were sent."""
    known = [file.name for file in bodies]
    for name in names:
        if name not in known:
            raise problem(
                "No request body is called {name}. Those that were found: {names}.",
                name=name,
                names=", ".join(known) or "-",
            )
    ordered = {}
    for folder in dict.fromkeys(file.parent for file in bodies):
        here = {file: body for file, body in bodies.items() if file.parent == folder}
        named = [folder / name for name in names if folder / name in here]
        ordered[folder] = named if names else in_sent_order(here)
    return ordered
