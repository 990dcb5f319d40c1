"""Write a set of files whole, or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from acb.skills import is_full
from acb.words import problem

DRAFT = ".draft-"


@contextmanager
def drafted(folder: Path) -> Iterator[Path]:
    """A place to write in. Its files move into `folder` only if the block ends well."""
    # Path.exists would raise under a folder that cannot be entered.
    created = [place for place in (folder, *folder.parents) if not os.path.exists(place)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=DRAFT, dir=folder) as draft:
            yield Path(draft)
            for file in sorted(Path(draft).iterdir()):
                file.replace(folder / file.name)
    except OSError as error:
        raise problem(
            "Cannot write in {folder}: {why}. Free some space, or choose another folder."
            if is_full(error)
            else "Cannot write in {folder}: {why}. Choose another folder.",
            folder=folder,
            why=error,
        ) from None
    finally:
        for place in created:
            with suppress(OSError):  # only an empty folder goes
                place.rmdir()
