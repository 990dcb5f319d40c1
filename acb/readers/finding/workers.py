"""Read a large folder of logs on several cores.

Each worker is a new interpreter that runs this module. Unlike `multiprocessing`, that is the same
on every system, and never runs the user's script or notebook again.
"""

import gc
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import TypeVar

from msgspec import Struct, msgpack

from acb.readers.history import History

T = TypeVar("T")
FROM_BYTES = 64 << 20  # below this, starting workers costs more than it saves
MAX_WORKERS = 8
READY = "acb worker ready"  # what a Python prints before this, as it starts, is no answer


class Job(Struct):
    function: str
    text: bool
    usage_only: bool


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def work() -> None:
    """Answer for each file with its value and what was skipped in it, or with None if it has a
    fault."""
    gc.disable()
    print(READY, flush=True)
    job = pickle.load(sys.stdin.buffer)
    while name := pickle.load(sys.stdin.buffer):
        history = History("", text=job.text, usage_only=job.usage_only)
        value = resolve_name(job.function)(Path(os.fsdecode(name)), history)
        # msgpack is the faster for the rows, and pickle marks where each answer ends.
        pickle.dump(
            None if history.faults else (msgpack.encode(value), history.skipped), sys.stdout.buffer
        )
        sys.stdout.flush()


def _answers(job: Job, waiting: Iterator[Path]) -> Iterator[tuple[Path, bytes, dict[str, int]]]:
    """One worker's answers, until no file waits. They stop early if it fails, or if none can be run
    here."""
    from subprocess import DEVNULL, PIPE, Popen

    command = [sys.executable, "-P", "-c", f"from {__name__} import work; work()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    with (
        suppress(OSError, EOFError, pickle.UnpicklingError),
        Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment) as worker,
    ):
        assert worker.stdin and worker.stdout
        if not any(READY.encode() in line for line in worker.stdout):
            return
        pickle.dump(job, worker.stdin)
        for path in waiting:
            pickle.dump(os.fsencode(path), worker.stdin)
            worker.stdin.flush()
            if answer := pickle.load(worker.stdout):
                yield path, answer[0], answer[1]
        pickle.dump(None, worker.stdin)


def read_each(
    read: Callable[[Path, History], T], kind: type[T], files: Sequence[Path], history: History
) -> list[T]:
    """What `read` gives for each file. One that no worker could read is read here, to say what is
    wrong."""
    sizes = {path: path.stat().st_size if path.exists() else 0 for path in files}
    workers, decode = min(_cores(), len(files), MAX_WORKERS), msgpack.Decoder(kind).decode
    done: dict[Path, T] = {}
    skipped = []

    def hand_out(waiting: Iterator[Path]) -> None:
        job = Job(f"{read.__module__}:{read.__name__}", history.text, history.usage_only)
        for path, value, counts in _answers(job, waiting):
            done[path] = decode(value)
            skipped.append(counts)
            history.advance(sizes[path])

    if (
        workers > 1
        and sum(sizes.values()) >= FROM_BYTES
        and sys.executable
        and not getattr(sys, "frozen", False)
    ):
        from concurrent.futures import ThreadPoolExecutor

        # Whichever worker is free takes the largest file left, so that all finish together.
        by_size = iter(sorted(files, key=sizes.__getitem__, reverse=True))
        with ThreadPoolExecutor(workers) as pool:
            shares = pool.map(hand_out, [by_size] * workers)
            import_module("acb.readers.to_account")  # pandas loads while the workers read
            list(shares)
    for counts in skipped:
        history.skipped.update(counts)
    return [done[path] if path in done else read(path, history) for path in files]
