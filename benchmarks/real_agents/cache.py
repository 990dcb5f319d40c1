"""The stand-in's prefix cache. It shares no code with acb, whose answers it is there to check."""

import hashlib
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

BYTES_PER_TOKEN = 4
LEAST_CACHED = 1024  # tokens
LOOK_BACK = 20  # blocks before a marker in which Anthropic looks for an entry
AUTOMATIC_MINUTES = 30


class Block(NamedTuple):
    """A tool, a piece of the system prompt, or a piece of a message."""

    text: str
    minutes: int = 0  # the lifetime that its cache marker asks for, if it has one


class Usage(NamedTuple):
    prompt: int  # the whole of it, cached part included
    cached: int
    written: int = 0
    written_1h: int = 0  # part of `written`


def tokens(text: str) -> int:
    return -(-len(text.encode()) // BYTES_PER_TOKEN)


def _prefixes(model: str, blocks: Sequence[Block]) -> tuple[list[bytes], list[int]]:
    """A key for each prefix of the prompt, and its size in tokens."""
    running = hashlib.sha256(model.encode())
    keys = []
    for block in blocks:
        running.update(b"\0" + block.text.encode())
        keys.append(running.digest())
    return keys, list(accumulate(tokens(block.text) for block in blocks))


class PrefixCache:
    def __init__(self) -> None:
        self._entries: dict[
            bytes, tuple[float, int]
        ] = {}  # when each was last used, and its lifetime in minutes

    def _alive(self, key: bytes, now: float) -> bool:
        used, minutes = self._entries.get(key, (0, 0))
        return now < used + 60 * minutes

    def marked(self, model: str, blocks: Sequence[Block], now: float) -> Usage:
        """Anthropic's rules: only a prefix that ends at a marker is stored, and storing it is
        billed."""
        keys, sizes = _prefixes(model, blocks)
        marks = [
            at for at, block in enumerate(blocks) if block.minutes and sizes[at] >= LEAST_CACHED
        ]
        searched = {at for mark in marks for at in range(max(mark - LOOK_BACK, 0), mark + 1)}
        found = [at for at in searched if self._alive(keys[at], now)]
        cached = max((sizes[at] for at in found), default=0)
        for at in found:
            self._entries[keys[at]] = now, self._entries[keys[at]][1]
        for at in set(marks) - set(found):
            self._entries[keys[at]] = now, blocks[at].minutes
        stored = max([cached, *(sizes[at] for at in marks)])
        stored_1h = max([cached, *(sizes[at] for at in marks if blocks[at].minutes == 60)])
        return Usage(sizes[-1], cached, stored - cached, stored_1h - cached)

    def automatic(self, model: str, blocks: Sequence[Block], now: float) -> Usage:
        """The other providers' rules: every prefix is stored, at no charge."""
        keys, sizes = _prefixes(model, blocks)
        cached = max(
            (size for key, size in zip(keys, sizes, strict=True) if self._alive(key, now)),
            default=0,
        )
        self._entries.update(dict.fromkeys(keys, (now, AUTOMATIC_MINUTES)))
        return Usage(sizes[-1], cached if cached >= LEAST_CACHED else 0)
