"""Read JSON and JSON Lines files within the stated limits."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import zstandard

from acb.readers.history import History
from acb_gauge.errors import InputError, read_text

MAX_LINE = 128 << 20
MAX_EXPANSION = 500
MAX_TEXT_MB = 1024
T = TypeVar("T")


def read_json(path: Path, limit_mb: int = MAX_TEXT_MB) -> Any:
    if not (text := read_text(path, limit_mb)):
        raise InputError(f"{path.name} is empty. Save it again.")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path.name} is cut off or not JSON (line {error.lineno}: {error.msg}). Save it again."
        ) from None
    except RecursionError:
        raise InputError(f"{path.name} is nested too deeply to be a real file of this kind.") from None


def json_lines(
    path: Path, shape: type[T], history: History, unwanted: re.Pattern[bytes] | None = None
) -> Iterator[tuple[T, bytes]]:
    """Stream a plain or zstd file. A line that is torn, or of another shape, is skipped and counted.

    A whole line that shows `unwanted` near its start is passed over without decoding.
    """
    decode, size = msgspec.json.Decoder(shape).decode, path.stat().st_size
    room = max(MAX_LINE, MAX_EXPANSION * size)
    with path.open("rb", buffering=1 << 16) as stored:
        file: Any = stored
        if path.suffix in (".zst", ".zstd"):
            file = io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(stored, read_across_frames=True))
        try:
            if file.peek(3).startswith(codecs.BOM_UTF8):
                file.read(3)
            while line := file.readline(MAX_LINE):
                room -= len(line) + 32  # so that a flood of empty lines also ends soon
                if room < 0 or len(line) == MAX_LINE:
                    raise InputError(
                        f"{path.name} is past the limits of {MAX_LINE >> 20} MB a line and {MAX_EXPANSION} times "
                        "its packed size. Move it out of the folder."
                    )
                if unwanted and unwanted.search(line, 0, 1024) and line.endswith(b"}\n"):
                    continue
                try:
                    yield decode(line), line
                except (ValueError, RecursionError):
                    if (mended := _with_half_emoji(line, shape)) is not None:
                        yield mended, line
                    elif line.strip():
                        history.skipped["unreadable_lines"] += 1
        except zstandard.ZstdError:
            history.skipped["damaged_files"] += 1
    history.advance(size)


def _with_half_emoji(line: bytes, shape: type[T]) -> T | None:
    """JavaScript agents cut text inside an emoji, which is valid JSON that msgspec refuses."""
    with suppress(ValueError, RecursionError):
        if b"\\ud" in line:
            return msgspec.json.decode(
                json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace"), type=shape
            )
    return None
