"""Read JSON and JSON Lines files within the stated limits."""

import codecs
import gzip
import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec

from acb import text_files
from acb.agents.head import PACKED, UTF16_MARKS
from acb.readers.history import History
from acb.words import problem

MAX_LINE = 128 << 20
MAX_EXPANSION = 500
MAX_TEXT_MB = 1024
# Bytes counted for each packed line, so that a flood of empty lines also reaches the limit.
LINE_OVERHEAD = 32
CHUNK_BYTES = 1 << 18
PACKED_STEP = 2048  # bytes unpacked at a time. Even these few can grow to 64 MB
REFORMATTED = re.compile(rb"\[\s*\{|\{\r?\n")  # as an array, or indented
T = TypeVar("T")


def read_json(path: Path, limit_mb: int = MAX_TEXT_MB) -> Any:
    return text_files.read_json(path, limit_mb)


class Unpacked(io.RawIOBase):
    """Zstd frames, back to back. zstandard's own reader does not say if the last is cut off."""

    def __init__(self, packed: BinaryIO) -> None:
        self.chunks = self.unpack(packed)
        self.rest = memoryview(b"")
        self.damaged = False

    def unpack(self, packed: BinaryIO) -> Iterator[bytes]:
        import zstandard

        unpacker = zstandard.ZstdDecompressor()
        frame = None  # the one under way
        data = b""
        with suppress(zstandard.ZstdError):
            while data := data or packed.read(PACKED_STEP):
                frame = frame or unpacker.decompressobj()
                yield frame.decompress(data)
                data = b""
                if frame.eof:
                    data = frame.unused_data
                    frame = None
        self.damaged = frame is not None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.rest = self.rest or memoryview(next(filter(None, self.chunks), b""))
        size = min(len(buffer), len(self.rest))
        buffer[:size] = self.rest[:size]
        self.rest = self.rest[size:]
        return size


def _check_start(file: Any, path: Path) -> None:
    """Step over a byte order mark, and refuse a log that an editor has rewritten."""
    if file.peek(len(codecs.BOM_UTF8)).startswith(codecs.BOM_UTF8):
        file.read(len(codecs.BOM_UTF8))
    elif file.peek(len(codecs.BOM_UTF16)).startswith(UTF16_MARKS):
        raise problem(
            "{name} was saved again as UTF-16. Pass the log as the agent wrote it, in UTF-8.",
            name=path.name,
        )
    if REFORMATTED.match(file.peek(1)):
        raise problem(
            "{name} was reformatted: a log has one JSON object on each line. Pass it as the "
            "agent wrote it.",
            name=path.name,
        )


def chunks(path: Path, history: History, chunk_bytes: int = CHUNK_BYTES) -> Iterator[memoryview]:
    """Stream a plain, gzip or zstd file in whole lines. A zstd one is read up to any damage."""
    size = path.stat().st_size
    room = max(MAX_LINE, MAX_EXPANSION * size)
    told = 0  # of the bytes read
    with path.open("rb") as stored:
        unpacked = Unpacked(stored) if path.suffix in PACKED else None
        file: Any = io.BufferedReader(unpacked) if unpacked else stored
        if path.suffix.lower() == ".gz":
            file = gzip.GzipFile(fileobj=stored)
        _check_start(file, path)
        while chunk := file.read(chunk_bytes):
            rest_of_line = file.readline(MAX_LINE)
            room -= len(chunk) + len(rest_of_line)
            if unpacked:
                room -= LINE_OVERHEAD * chunk.count(b"\n")
            if room < 0 or len(rest_of_line) == MAX_LINE:
                raise problem(
                    "{name} is past the limits of {line_mb} MB a line and {times} times its "
                    "packed size.",
                    name=path.name,
                    line_mb=MAX_LINE >> 20,
                    times=MAX_EXPANSION,
                )
            cut = chunk.rfind(b"\n") + 1  # so that only the last line is copied
            yield memoryview(chunk)[:cut]
            yield memoryview(chunk[cut:] + rest_of_line)
            history.advance(stored.tell() - told)
            told = stored.tell()
    if unpacked and unpacked.damaged:
        history.skipped["damaged_files"] += 1
        history.faults[path] = problem(
            "{name} is cut off or damaged. Copy it again.", name=path.name
        )
    history.advance(size - told)


def decoded(shape: type[T], history: History) -> Callable[[bytes], T | None]:
    """A decoder for lines. One that is torn, or of another shape, gives None and is counted."""
    strict = msgspec.json.Decoder(shape).decode

    def decode(line: bytes) -> T | None:
        try:
            return strict(line)
        except (ValueError, RecursionError):
            # JavaScript agents cut text inside an emoji, which is valid JSON that msgspec refuses.
            # And a relay may write a count as 12.0 or "12".
            with suppress(ValueError, RecursionError):
                mended = json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace")
                return msgspec.json.decode(mended, type=shape, strict=False)
            history.skipped["unreadable_lines"] += bool(line.strip())
            return None

    return decode


def _each_line(chunk: memoryview, decode: Callable[[bytes], T | None]) -> Iterator[tuple[T, bytes]]:
    for stored in bytes(chunk).splitlines():
        line = stored.strip(b"\0")  # a crash can leave zero bytes in a log
        row = decode(line) if line else None
        if row is not None:
            yield row, line


def json_lines(
    path: Path, shape: type[T], history: History, chunk_bytes: int = CHUNK_BYTES
) -> Iterator[tuple[T, bytes]]:
    """Each readable line, decoded and as it is stored."""
    decode = decoded(shape, history)
    for chunk in chunks(path, history, chunk_bytes):
        yield from _each_line(chunk, decode)


def json_batches(path: Path, shape: type[T], history: History) -> Iterator[list[T]]:
    """The same lines, decoded many at a time, which takes half as long."""
    decode_all = msgspec.json.Decoder(shape).decode_lines
    for chunk in chunks(path, history):
        try:
            rows = decode_all(chunk)
        except (ValueError, RecursionError):
            rows = [row for row, _ in _each_line(chunk, decoded(shape, history))]
        yield rows


def first_line(path: Path) -> dict[str, Any]:
    """A log's header, or nothing if it has none. Faults are left for the full reading to report."""
    with suppress(ValueError, OSError):
        for row, _ in json_lines(path, dict[str, Any], History(""), chunk_bytes=1):
            return row
    return {}
