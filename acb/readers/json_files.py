"""Read JSON and JSON Lines files within the stated limits."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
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
LINE_OVERHEAD = (
    32  # bytes counted for each packed line, so that a flood of empty ones also reaches the limit
)
CHUNK_BYTES = 1 << 18
PACKED_STEP = 2048  # bytes unpacked at a time. Even these few can grow to 64 MB
REFORMATTED = re.compile(rb"\[\s*\{|\{\r?\n")  # as an array, or indented
ODD = (
    LookupError,
    TypeError,
    AttributeError,
    ValueError,
    ArithmeticError,
    RecursionError,
)  # what an odd record raises
T = TypeVar("T")


def read_json(path: Path, limit_mb: int = MAX_TEXT_MB) -> Any:
    return text_files.read_json(path, limit_mb)


class Unpacked(io.RawIOBase):
    """Zstd frames, back to back. zstandard's own reader does not say when the last one is cut
    off."""

    def __init__(self, packed: BinaryIO) -> None:
        self.chunks, self.rest = self.unpack(packed), memoryview(b"")
        self.damaged = False

    def unpack(self, packed: BinaryIO) -> Iterator[bytes]:
        import zstandard

        unpacker, frame, data = zstandard.ZstdDecompressor(), None, b""
        with suppress(zstandard.ZstdError):
            while data := data or packed.read(PACKED_STEP):
                frame = frame or unpacker.decompressobj()
                yield frame.decompress(data)
                frame, data = (None, frame.unused_data) if frame.eof else (frame, b"")
        self.damaged = frame is not None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.rest = self.rest or memoryview(next(filter(None, self.chunks), b""))
        size = min(len(buffer), len(self.rest))
        buffer[:size], self.rest = self.rest[:size], self.rest[size:]
        return size


def chunks(path: Path, history: History, chunk_bytes: int = CHUNK_BYTES) -> Iterator[memoryview]:
    """Stream a plain or zstd file in whole lines. A packed one is read up to any damage, which is
    counted."""
    size = path.stat().st_size
    room = max(MAX_LINE, MAX_EXPANSION * size)
    with path.open("rb") as stored:
        unpacked = Unpacked(stored) if path.suffix in PACKED else None
        file: Any = io.BufferedReader(unpacked) if unpacked else stored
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
        while chunk := file.read(chunk_bytes):
            rest_of_line = file.readline(MAX_LINE)
            room -= (
                len(chunk)
                + len(rest_of_line)
                + (LINE_OVERHEAD * chunk.count(b"\n") if unpacked else 0)
            )
            if room < 0 or len(rest_of_line) == MAX_LINE:
                raise problem(
                    "{name} is past the limits of {line_mb} MB a line and {times} times its "
                    "packed size.",
                    name=path.name,
                    line_mb=MAX_LINE >> 20,
                    times=MAX_EXPANSION,
                )
            cut = chunk.rfind(b"\n") + 1  # so that only the last line is copied
            yield from (memoryview(chunk)[:cut], memoryview(chunk[cut:] + rest_of_line))
    if unpacked and unpacked.damaged:
        history.skipped["damaged_files"] += 1
        history.faults[path] = problem(
            "{name} is cut off or damaged. Copy it again.", name=path.name
        )
    history.advance(size)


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


@contextmanager
def one_record(history: History) -> Iterator[None]:
    """A record that has an unexpected shape is counted like a torn line, and costs no other."""
    try:
        yield
    except ODD:
        history.skipped["unreadable_lines"] += 1


def readable_records(
    records: Iterable[Any], read: Callable[[Any], T], history: History
) -> Iterator[T]:
    """What `read` gives for each record that is not odd."""
    for record in records:
        with one_record(history):
            yield read(record)


def objects(records: Iterable[Any], history: History) -> list[dict[str, Any]]:
    """Those records that are JSON objects. The others are counted."""
    return list(readable_records(records, lambda record: {**record}, history))


def _each_line(chunk: memoryview, decode: Callable[[bytes], T | None]) -> Iterator[tuple[T, bytes]]:
    lines = (
        line.strip(b"\0") for line in bytes(chunk).splitlines()
    )  # a crash can leave zero bytes in a log
    return ((row, line) for line in lines if line and (row := decode(line)) is not None)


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
        return next(
            (row for row, _ in json_lines(path, dict[str, Any], History(""), chunk_bytes=1)), {}
        )
    return {}
