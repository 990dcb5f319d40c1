"""Unpack a zip, within the stated limits."""

import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from acb.agents.head import HEAD_BYTES
from acb.skills import InputError, is_full
from acb.skills.operit import ZIP_ERRORS, open_member
from acb.text_files import readable
from acb.words import problem

MAX_BYTES = 8 << 30
MAX_EXPANSION = 500
ALWAYS_ALLOWED = 64 << 20
MAX_MEMBERS = 500_000
# Flags of a zip's member.
HAS_PASSWORD = 1
NAME_IN_UTF8 = 1 << 11


def room_for(path: Path) -> int:
    """The bytes to which a zip may expand, with all the zips in it."""
    return min(MAX_BYTES, max(ALWAYS_ALLOWED, MAX_EXPANSION * path.stat().st_size))


def _inside(member: zipfile.ZipInfo) -> Path:
    """A member's name as a path that cannot leave the folder."""
    name = member.filename
    if not member.flag_bits & NAME_IN_UTF8:
        # Then it is in the encoding of the computer that made the zip.
        name = readable(name.encode("cp437", "replace").decode(errors="surrogateescape"))
    parts = PurePosixPath(name.replace("\\", "/").replace(":", "_")).parts
    return Path(*(part for part in parts if part.strip("./ ")))


def _cannot_unpack(path: Path, error: OSError) -> InputError:
    if is_full(error):
        return problem(
            "Cannot unpack {name} in the temporary folder: {detail}. Free some disk space, or "
            "unpack it and pass the folder.",
            name=path.name,
            detail=error,
        )
    return problem(
        "Cannot unpack {name} in the temporary folder: {detail}. Unpack it yourself, and pass "
        "the folder.",
        name=path.name,
        detail=error,
    )


def unpack(
    path: Path, target: Path, wanted: Callable[[Path], bool], room: int, heads_only: bool
) -> tuple[int, dict[Path, InputError]]:
    """Write the wanted members, and the others as empty files.

    Returns the bytes used, and the damaged members.
    """
    damaged = {}
    with zipfile.ZipFile(path) as archive:
        members = [
            member for member in archive.infolist() if not member.is_dir() and _inside(member).name
        ]
        chosen = {member for member in members if wanted(_inside(member))}
        size = sum(member.file_size for member in chosen)
        if size > room or len(members) > MAX_MEMBERS:
            raise problem(
                "{name} is past the limits for a zip: {gb} GB unpacked, {times} times its size, "
                "and {files:,} files. Unpack it, and pass the folder.",
                name=path.name,
                gb=MAX_BYTES >> 30,
                times=MAX_EXPANSION,
                files=MAX_MEMBERS,
            )
        if any(member.flag_bits & HAS_PASSWORD for member in chosen):
            raise problem("{name} has a password. Unpack it, and pass the folder.", name=path.name)
        for member in members:
            file = target / _inside(member)
            try:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.touch()
                if member in chosen:
                    with open_member(archive, member) as source, file.open("wb") as saved:
                        if heads_only:
                            saved.write(source.read(HEAD_BYTES))
                        else:
                            shutil.copyfileobj(source, saved)
            except ZIP_ERRORS:
                damaged[file] = problem(
                    "{member} in {name} is damaged. Make the zip again.",
                    name=path.name,
                    member=file.name,
                )
            except OSError as error:
                raise _cannot_unpack(path, error) from None
    return size, damaged
