"""Find and read the prompts and request bodies that a user names."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from acb.places import uploaded
from acb.prefix.bodies import Body, Request, as_request, opening, parsed, render
from acb.settings import Settings, read_settings
from acb.skills import InputError, errors_in
from acb.text_files import read_json, read_text
from acb.words import problem

BODY_LIMIT_MB = 64
PROMPT_LIMIT_MB = 16
LONGEST_PATH = 4096
_WORD = r'[^\s{}<>|"*?]'
FILE_NAME = re.compile(
    rf"(?:~?/{_WORD}+/|~[/\\]|\.\.?[/\\]|[a-z]:[/\\]|\\\\).*"  # it starts as a path does
    rf"|{_WORD}+\.[a-z][a-z\d]{{1,5}}"  # one word with an ending
    # A few, with a usual ending
    rf"|(?:{_WORD}+ ){{1,3}}{_WORD}+\.(?:md|markdown|txt|jsonl?|ya?ml|toml|xml|prompt)",
    re.I,
)
# The words by which a file's name says when its body was sent.
STAGES = {
    **dict.fromkeys(["before", "old", "first", "earlier", "prev", "previous", "pre"], -1),
    **dict.fromkeys(["after", "new", "second", "later", "next", "post"], 1),
    **dict.fromkeys("前旧", -1),
    **dict.fromkeys("后新", 1),
}
NAME_PART = re.compile(r"\d+|[A-Z]?[a-z]+|[A-Z]+|[^\W_]")
SUMMARY = re.compile(r"summar|compact|摘要|总结", re.I)


class Prompt(str):
    """Text that is known to be a prompt, and so is never taken for a file's name."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """A notebook shows its lines, without quotes and escapes."""
        printer.text(str(self))


@contextmanager
def speaking(lang: str | None) -> Iterator[str]:
    """Gives `lang`, else that of acb.toml, and puts the block's errors in that language."""
    chosen = (Settings().tweak(lang=lang) if lang else read_settings()).lang
    with errors_in(chosen):
        try:
            yield chosen
        except RecursionError:
            raise problem(
                "{name} is nested too deeply to be a real file of this kind.", name="JSON"
            ) from None


def as_path(name: str | os.PathLike[str]) -> Path:
    """Windows's "Copy as path" puts quotes around it."""
    bare = name.strip().strip('"') if isinstance(name, str) else name
    return uploaded(Path(os.path.expanduser(bare)))


def _prompt_file(given: str | Path) -> Path | None:
    """The file that `given` names. None if `given` is the text itself."""
    if isinstance(given, os.PathLike):
        return as_path(given)
    if not isinstance(given, str):
        raise problem("Pass a prompt's text or its file, not a {kind}.", kind=type(given).__name__)
    name = given.strip().strip('"')
    if isinstance(given, Prompt) or "\n" in given or not 0 < len(name) < LONGEST_PATH:
        return None
    path = as_path(given)
    if os.path.exists(path):
        return path
    if FILE_NAME.fullmatch(name):
        raise problem(
            "There is no file {place}. Check its name and folder. If this is the prompt itself, "
            "end it with a line break.",
            place=path.absolute(),
        )
    return None


def read_prompt(given: str | Path) -> Prompt:
    if (file := _prompt_file(given)) is None:
        return Prompt(given)
    text = read_text(file, PROMPT_LIMIT_MB)
    if "\0" in text:
        raise problem(
            "{name} is damaged or not text. Save it again with the encoding UTF-8.", name=file.name
        )
    if not text:  # as a failed export leaves it
        raise problem("{name} is empty. Save it again.", name=file.name)
    return Prompt(text)


def read_request(given: str | Path | Body) -> Request:
    """From a dict, a string of JSON, or a file."""
    value = parsed(given)
    file = as_path(value) if isinstance(value, str | os.PathLike) else None
    request = as_request(read_json(file, BODY_LIMIT_MB) if file else value)
    if request is not None:
        return request
    if file:
        raise problem(
            "{name} is not a request body: it has no messages, input or contents. "
            "Pass the JSON sent to the provider.",
            name=file.name,
        )
    raise problem(
        "This is not a request body: it has no messages, input or contents. "
        "Pass the JSON sent to the provider."
    )


class _Name(NamedTuple):
    rest: tuple[str, ...]  # its other words, and its numbers padded so that 2 sorts before 10
    stage: int  # below 0 for "before", above for "after"


def _name(file: Path) -> _Name:
    parts = [part.lower() for part in NAME_PART.findall(file.stem)]
    rest = [part.zfill(24) if part.isdigit() else part for part in parts if part not in STAGES]
    return _Name(tuple(rest), sum(STAGES.get(part, 0) for part in parts))


def _said(body: Request) -> list[Body]:
    return body.messages[len(opening(body)) :]


def _likely_order(bodies: dict[Path, Request]) -> list[Path]:
    """By name, if the names count up: 2 before 10, and `a` before `b`.

    Else by how many messages the bodies have, with those that open on a summary last.
    """
    names = {file: _name(file) for file in sorted(bodies)}
    order = sorted(names, key=names.__getitem__)
    words = {
        tuple(part for part in name.rest if not re.fullmatch(r"\d+|[a-z]", part))
        for name in names.values()
    }
    is_staged = all(name.stage for name in names.values())
    if len(words) == 1 or is_staged or all(file.name[0].isdigit() for file in order):
        return order

    def progress(file: Path) -> tuple[bool, int]:
        said = _said(bodies[file])
        return bool(said and SUMMARY.search(render(said[0]))), len(said)

    return sorted(order, key=progress)


def _message_pairs(body: Request) -> list[tuple[int, int]]:
    """Each message of the conversation with the one before it, as hashes."""
    return list(pairwise([0, *(hash(render(message)) for message in _said(body))]))


def in_sent_order(bodies: dict[Path, Request]) -> list[Path]:
    """`before` goes before `after`, and a body before those that go on from its last messages."""
    order = _likely_order(bodies)
    names = {file: _name(file) for file in order}
    pairs = {file: _message_pairs(bodies[file]) for file in order}
    held = {file: set(pairs[file]) for file in order}

    def goes_on_from(file: Path, other: Path) -> bool:
        return bool(pairs[other]) and pairs[other][-1] in held[file]

    def is_later(file: Path, other: Path) -> bool:
        name, others = names[file], names[other]
        is_pair = name.rest == others.rest or (len(names) == 2 and name.stage * others.stage < 0)
        if is_pair and name.stage != others.stage:
            return name.stage > others.stage
        return goes_on_from(file, other) and not goes_on_from(other, file)

    earlier = {file: {other for other in order if is_later(file, other)} for file in order}
    sent: list[Path] = []
    while order:
        sent.append(next((file for file in order if earlier[file].issubset(sent)), order[0]))
        order.remove(sent[-1])
    return sent


def sort_folder(folder: str | Path) -> tuple[list[Path], list[InputError]]:
    """The bodies in the order in which they were sent, and why each other .json file is none."""
    place = as_path(folder)
    if not os.path.isdir(place):
        raise problem(
            "{place} is one file, where a folder of request bodies is needed."
            if os.path.exists(place)
            else "There is no folder {place}. Name the one that holds the request bodies.",
            place=place.absolute(),
        )
    bodies = {}
    passed_over = []
    for file in sorted(place.glob("[!.]*.[jJ][sS][oO][nN]")):
        try:
            bodies[file] = read_request(file)
        except InputError as why:
            passed_over.append(why)
    return in_sent_order(bodies), passed_over
