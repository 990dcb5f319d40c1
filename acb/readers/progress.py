"""Progress bars for long work, in a terminal or a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

SHOWING: ContextVar["Progress | None"] = ContextVar("showing", default=None)


def is_watched() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


@contextmanager
def _display() -> Iterator["Progress"]:
    """A bar that starts while another is showing goes below it."""
    if showing := SHOWING.get():
        yield showing
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:
        before = SHOWING.set(progress)
        try:
            yield progress
        finally:
            SHOWING.reset(before)


@contextmanager
def progress_bar(
    label: str, total: int | None, is_long: bool = True
) -> Iterator[Callable[[int], None]]:
    """Yields the function to call with each amount that is done."""
    if not (is_long and is_watched()):
        yield lambda done: None
        return
    with _display() as progress:
        task = progress.add_task(label, total=total)
        yield lambda done: progress.advance(task, done)
        progress.update(task, visible=False)
