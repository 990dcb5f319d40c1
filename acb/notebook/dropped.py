"""The user's UI dumps, prompts and request bodies, among whatever else is in my_data/ and
my_notebooks/."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from acb.places import drop_folders
from acb.prefix.saved import in_sent_order, read_prompt, read_request
from acb.readers.finding.survey import KIT_FILES, LOG_FOLDERS, NEVER_ENTERED
from acb.screens import Dump, may_be_dump, read_dumps, screen_evidence
from acb.skills import InputError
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
CARD_KEYS = re.compile(rb'"(characterSetting|system_?prompt|first_mes|personality)"\s*:', re.I)
HEAD_BYTES = 1 << 16
READERS: dict[str, Callable[[Path], Any]] = {
    "dumps": lambda file: read_dumps(file).read[0],
    "prompts": read_prompt,
    "bodies": read_request,
}


def _files(folder: Path) -> list[Path]:
    """An agent's log folders are not entered: they hold its own notes and tool results. Nor are
    exports and reports."""
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(
            name
            for name in folders
            if name not in LOG_FOLDERS and not NEVER_ENTERED.fullmatch(name)
        )
        is_output = Path(parent) != folder and any(
            name.endswith((".caption.md", "report.html")) for name in names
        )
        theirs = (
            name for name in sorted(names) if not (name[0] == "." or KIT_FILES.fullmatch(name))
        )
        files += [
            Path(parent, name)
            for name in theirs
            if not (is_output and name.endswith((".png", ".svg", ".csv")))
        ]
    return list(filter(Path.is_file, files))


def _kind(file: Path) -> str:
    if may_be_dump(file):
        return "dumps"
    if file.suffix.lower() != ".json":
        return "prompts" if file.suffix.lower() in PROMPT_SUFFIXES else "unknown"
    with file.open("rb") as stored:
        return "prompts" if CARD_KEYS.search(stored.read(HEAD_BYTES)) else "bodies"


def read(
    kind: str, given: str | Path | None, history: set[Path]
) -> tuple[dict[Path, Any], list[InputError], list[Path]]:
    """The files of this kind as read, why each other one cannot be, and the files of no kind that
    we know.

    It looks in the folder that is `given`, else in the drop folders. A file that is given is taken
    to be of this kind.
    """
    places = drop_folders() if given is None else [Path(given).expanduser()]
    if missing := [place for place in places if not place.exists()]:
        raise problem("{place} does not exist. Check the path.", place=missing[0].absolute())
    files = [file for place in places for file in ([place] if place.is_file() else _files(place))]
    found, errors, unknown = {}, [], []
    for file in (file for file in files if history.isdisjoint([file, *file.parents])):
        try:
            if (its_kind := kind if file in places else _kind(file)) == kind:
                found[file] = READERS[kind](file)
            elif its_kind == "unknown":
                unknown.append(file)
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
    """By folder: those that are named, in the order of `names`, or else all, in the order that they
    were sent in."""
    if missing := [name for name in names if name not in {file.name for file in bodies}]:
        raise problem(
            "No request body is called {name}. Those that were found: {names}.",
            name=missing[0],
            names=", ".join(file.name for file in bodies) or "-",
        )
    return {
        folder: [folder / name for name in names if folder / name in bodies]
        if names
        else in_sent_order({file: body for file, body in bodies.items() if file.parent == folder})
        for folder in dict.fromkeys(file.parent for file in bodies)
    }
