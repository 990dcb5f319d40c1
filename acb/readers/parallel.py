"""Read a large folder of logs on several cores."""

import multiprocessing
import os
import signal
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from acb.readers.history import History

Read = Callable[[Path, History], Iterable[Any]]
FROM_BYTES = 64 << 20
MAX_WORKERS = 4


def _quiet_worker() -> None:
    os.setpgrp()  # Ctrl-C reaches only the parent, which ends its workers
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _packed(read: Read, path: Path) -> tuple[bytes, Counter[str]]:
    history = History("", usage_only=True)
    return msgspec.msgpack.encode(list(read(path, history))), history.skipped


def read_each(read: Read, row: Any, files: Sequence[Path], history: History) -> Iterator[Iterable[Any]]:
    """Each file's rows, in order. Only Linux can start workers without running the user's script again."""
    workers = min(len(os.sched_getaffinity(0)), len(files), MAX_WORKERS) if sys.platform == "linux" else 1
    sizes = [path.stat().st_size for path in files]
    if workers < 2 or sum(sizes) < FROM_BYTES or not history.usage_only or multiprocessing.current_process().daemon:
        yield from (read(path, history) for path in files)
        return
    with multiprocessing.get_context("fork").Pool(workers, _quiet_worker) as pool:
        for size, (rows, skipped) in zip(sizes, pool.imap(partial(_packed, read), files, 8), strict=True):
            history.skipped.update(skipped)
            history.advance(size)
            yield msgspec.msgpack.decode(rows, type=list[row])
