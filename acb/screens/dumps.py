"""Find UI dumps in a folder, and read and prune them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from acb.places import SAMPLE_SCREENS, uploaded
from acb.skills import DumpError, InputError, prune, xml_of
from acb.text_files import read_text
from acb.words import problem

Screens = str | Path | Sequence[str | Path] | None  # a dump, a folder of them, or several of either
SUFFIXES = (".xml", ".txt", ".json")
HEAD_BYTES = 64 * 1024
ANY_TAG = re.compile(rb"<\w")
XML_OPENING = re.compile(rb"<(hierarchy|node|displays|window)[\s>]|\sbounds=\\?[\"']\[")
TREE_LINE = re.compile(rb"\[[\w.$]+\] .*\[-?\d+,-?\d+\]\[|UI Elements:")
TOOL_RESULT = re.compile(rb'"(data|output)"\s*:\s*"')


class Dump(NamedTuple):
    file: Path
    text: str
    lines: list[str]  # pruned
    xml: str | None  # page text has none


class Dumps(NamedTuple):
    read: list[Dump]  # largest first
    errors: dict[Path, InputError]  # the dumps that cannot be read
    passed_over: list[Path]  # the files that are no dumps


def may_be_dump(file: Path) -> bool:
    """By its opening alone, since a history in the same folder can be very large."""
    suffix = file.suffix.lower()
    if suffix not in SUFFIXES or file.name.startswith("."):
        return False
    try:
        with file.open("rb") as stored:
            head = stored.read(HEAD_BYTES).replace(b"\0", b"")  # which lets UTF-16 match too
    except OSError:
        return suffix == ".xml"
    if suffix == ".json" and not TOOL_RESULT.search(head):
        return False
    if suffix == ".xml" and not ANY_TAG.search(head):
        return True  # a dump that failed: it is empty, or holds only the tool's error
    return bool(XML_OPENING.search(head) or TREE_LINE.search(head))


def _places(screens: Screens) -> list[Path]:
    screens = screens or SAMPLE_SCREENS
    if isinstance(screens, str | Path):
        screens = [screens]
    return [uploaded(Path(place).expanduser()) for place in screens]


def _files(places: list[Path]) -> list[Path]:
    files = []
    for place in places:
        if not place.exists():
            raise problem(
                "There is no folder or file {place}. Give the folder that holds your UI dumps.",
                place=place.absolute(),
            )
        files += sorted(place.glob("*")) if place.is_dir() else [place]
    return [file for file in dict.fromkeys(files) if file.is_file()]


def _read(file: Path) -> Dump:
    text = read_text(file)
    try:
        return Dump(file, text, prune(text), xml_of(text))
    except DumpError as error:
        why = InputError(error.messages["en"], error.messages["zh"])
        raise problem("{name}: {why}", name=file.name, why=why) from None


def read_dumps(screens: Screens = None) -> Dumps:
    """By default, the sample screens. It is an error only if no dump can be read."""
    places = _places(screens)
    files = _files(places)
    dumps = [file for file in files if file in places or may_be_dump(file)]  # a named file is one
    if not dumps:
        raise problem(
            "No UI dumps in {place}. They are .xml, .txt or .json files from uiautomator, Appium "
            "or Operit's page tool.",
            place=", ".join(str(place.absolute()) for place in places),
        )
    dumps.sort(key=lambda file: file.stat().st_size, reverse=True)
    read = []
    errors = {}
    for file in dumps:
        try:
            read.append(_read(file))
        except InputError as error:
            errors[file] = error
    if not read:
        raise errors[dumps[0]]
    return Dumps(read, errors, passed_over=[file for file in files if file not in dumps])


def screen_evidence(screens: Screens) -> str:
    """The label for figures from these dumps."""
    is_sample = any(place.resolve().is_relative_to(SAMPLE_SCREENS) for place in _places(screens))
    return "simulated" if is_sample else "measured"
