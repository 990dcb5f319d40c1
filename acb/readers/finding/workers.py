"""Read a large folder of logs on several cores.

joblib starts its workers alike on every system, and never runs the user's script again.
"""

import os
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import TypeVar

from acb.readers.history import History

T = TypeVar("T")
Job = TypeVar("Job")
FROM_BYTES = 64 << 20  # below this, starting workers costs more than it saves
MAX_WORKERS = 8


def _in_worker(
    read: Callable[[Job, History], T], job: Job, history: History, folder: str
) -> tuple[T, History]:
    # A worker outlives a load, and the user may have changed folder since it started.
    with chdir(folder):
        return read(job, history), history


def read_each(
    read: Callable[[Job, History], T], sizes: dict[Job, int], history: History
) -> list[tuple[T, History]]:
    """For each job, what `read` gives, and the new history that it was given to fill.

    `sizes` has the jobs, each with the bytes that it will read. `history` is only told of progress.
    """
    done = {}
    if len(sizes) == 1 or sum(sizes.values()) < FROM_BYTES:
        for job, size in sizes.items():
            own = history.blank()
            done[job] = read(job, own), own
            history.advance(size)
    else:
        from joblib import Parallel, cpu_count, delayed

        jobs = sorted(sizes, key=sizes.__getitem__, reverse=True)  # so that all finish together
        pool = Parallel(min(cpu_count(), MAX_WORKERS), return_as="generator")
        answers = pool(delayed(_in_worker)(read, job, history.blank(), os.getcwd()) for job in jobs)
        for job, answer in zip(jobs, answers, strict=True):
            done[job] = answer
            history.advance(sizes[job])
    return [done[job] for job in sizes]


def size_of(path: Path) -> int:
    """0 for a file that has gone. Reading it will report that."""
    return path.stat().st_size if path.exists() else 0
