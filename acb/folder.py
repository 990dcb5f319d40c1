"""Write a set of files whole, or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from acb.words import problem

DRAFT = ".draft-"


@contextmanager
def drafted(folder: Path) -> Iterator[Path]:
    """A place to write in. Its files move into `folder` only if the block ends well."""
    created = [place for place in (folder, *folder.parents) if not place.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=DRAFT, dir=folder) as draft:
            yield Path(draft)
            for file in sorted(Path(draft).iterdir()):
                file.replace(folder / file.name)
    except OSError as error:
        raise problem("cannot_write", folder=folder, why=error) from None
    finally:
        for place in created:
            with suppress(OSError):  # only an empty folder goes
                place.rmdir()
