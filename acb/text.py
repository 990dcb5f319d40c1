"""A file's bytes as text, however Excel, Notepad or PowerShell saved it."""

import json
import re
from pathlib import Path
from typing import Any

from acb.words import problem

ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]  # gb18030 includes GBK; cp1252 is Western Excel's
UNDECODED = re.compile(r"(?<![^/\s])[^/\s]*[\udc80-\udcff][^/\s]*")  # a name with bytes that are not UTF-8


def readable(name: str | Path) -> str:
    """A file's name as text. One that Chinese Windows wrote is in GBK, which other systems cannot print."""
    return UNDECODED.sub(lambda part: part[0].encode(errors="surrogateescape").decode("gb18030", "replace"), str(name))


def read_text(path: Path, limit_mb: int = 64) -> str:
    """The file's text, with every line ending in a plain newline."""
    from charset_normalizer import from_bytes  # here, since most commands start without reading any text

    try:
        if path.is_dir():
            raise problem("folder_for_file", place=path)
        if path.stat().st_size > limit_mb << 20:
            raise problem("file_too_large", name=path.name, limit=limit_mb)
        stored = path.read_bytes()
    except FileNotFoundError:
        raise problem("no_such_file", place=path.absolute()) from None
    except OSError as error:
        raise problem("file_unreadable", place=path, why=error.strerror) from None
    # An encoding must decode the whole file. Judging how natural the text looks misreads short files and tables,
    # so the sample that is judged is made too small to object to.
    found = from_bytes(
        stored, steps=1, chunk_size=1, threshold=float("inf"), cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    if found is None:
        raise problem("not_text", name=path.name)
    return str(found).replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path, limit_mb: int = 64) -> Any:
    if not (text := read_text(path, limit_mb)).strip():
        raise problem("empty_file", name=path.name)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise problem("broken_json", name=path.name, line=error.lineno) from None
    except (RecursionError, ValueError):  # the latter for a number of thousands of digits
        raise problem("nested_too_deeply", name=path.name) from None
