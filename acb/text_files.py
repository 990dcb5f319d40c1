"""A file's bytes as text, however Excel, Notepad or PowerShell saved it."""

import json
import math
import re
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from acb.words import problem

# gb18030 includes GBK, and cp1252 is what Western Excel writes.
ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
CUT_CHARACTERS = 4  # that a piece of UTF-8 can lose at its two ends
# A name with bytes that are not UTF-8.
UNDECODED = re.compile(r"(?<![^/\s])[^/\s]*[\udc80-\udcff][^/\s]*")


def readable(name: str | Path) -> str:
    """A file's name as text. One that Chinese Windows wrote is in GBK, which other systems cannot
    print."""
    return UNDECODED.sub(
        lambda part: part[0].encode(errors="surrogateescape").decode("gb18030", "replace"),
        str(name),
    )


def _stored(path: Path, limit_mb: int) -> bytes:
    try:
        if path.is_dir():
            raise problem("{place} is a folder. Name a file in it.", place=path)
        if path.stat().st_size > limit_mb << 20:
            raise problem(
                "{name} is larger than the limit of {limit} MB for this kind of file.",
                name=path.name,
                limit=limit_mb,
            )
        return path.read_bytes()
    except FileNotFoundError:
        raise problem(
            "There is no file {place}. Check its name and folder.", place=path.absolute()
        ) from None
    except OSError as error:
        raise problem("Cannot read {place}: {why}.", place=path, why=error.strerror) from None


def read_text(path: Path, limit_mb: int = 64) -> str:
    """The file's text, with every line ending in a plain newline."""
    # An encoding must decode the whole file. Judging how natural the text looks misreads short
    # files and tables, so the sample that is judged is made too small to object to.
    found = from_bytes(
        _stored(path, limit_mb),
        steps=1,
        chunk_size=1,
        threshold=float("inf"),
        cp_isolation=ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if found is None:
        raise problem(
            "{name} is damaged or not text. Save it again with the encoding UTF-8.", name=path.name
        )
    return str(found).replace("\r\n", "\n").replace("\r", "\n")


def read_end(path: Path, limit_mb: int) -> tuple[str, int]:
    """The last `limit_mb` of a log that may be growing, and how many MB come before them."""
    try:
        with path.open("rb") as file:
            start = file.seek(max(path.stat().st_size - (limit_mb << 20), 0))
            text = file.read(limit_mb << 20).decode("utf-8-sig", "replace")
    except OSError as error:
        raise problem("Cannot read {place}: {why}.", place=path, why=error.strerror) from None
    if text.count("\ufffd") > CUT_CHARACTERS + len(text) // 1000 or "\0" in text[:9]:
        return read_text(path), 0  # it was saved again, in another encoding
    return text.replace("\r\n", "\n").replace("\r", "\n"), math.ceil(start / (1 << 20))


def read_json(path: Path, limit_mb: int = 64) -> Any:
    text = read_text(path, limit_mb)
    if not text.strip():
        raise problem("{name} is empty. Save it again.", name=path.name)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise problem(
            "{name} is cut off or not JSON (line {line}). Save it again.",
            name=path.name,
            line=error.lineno,
        ) from None
    except (RecursionError, ValueError):  # the latter for a number of thousands of digits
        raise problem(
            "{name} is nested too deeply to be a real file of this kind.", name=path.name
        ) from None
