"""Install or upgrade the Skills on the phone, from this folder, and pack Operit's plugin.

It needs only the standard library, and no network.
"""

import argparse
import itertools
import sys
import tempfile
from datetime import date
from pathlib import Path

sys.dont_write_bytecode = True
ROOT = Path(__file__).resolve().parent
sys.path[:0] = map(str, [ROOT, *ROOT.glob("skills/*/scripts")])

# ruff: noqa: E402 (the imports need that path, and all but the first need Python 3.11)
from acb_gauge.words import LANGUAGES, Catalogue

if sys.version_info < (3, 11):  # noqa: UP036
    for language in LANGUAGES:
        print(Catalogue(ROOT / "acb/words").say("Python 3.11 or later is needed.", language))
    print("[FAILED]")
    sys.exit(1)

from acb.packing import SKILLS, TOOLPKG, Files, how_to_import, skill_files, toolpkg
from acb.words import problem, say
from acb_gauge.block import BLOCK
from acb_gauge.errors import InputError, is_full, prepare_console, quiet_if_pipe_closes
from acb_gauge.phone import OPERIT
from acb_gauge.thresholds import (
    PATROL,
    PATROL_LIMIT,
    Thresholds,
    plugin_thresholds,
    write_patrol_limit,
)

OURS = ("scripts/acb_", "agent_cache_boost-")  # how the names begin under which users add nothing
REPLACED = "replaced_skills"  # beside skills/, where any folder counts as a Skill


def _installed(folder: Path) -> Files:
    files = (
        file for file in folder.rglob("*") if file.is_file() and "__pycache__" not in file.parts
    )
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def _text(content: bytes) -> str:
    """The thresholds are ASCII, so they survive in whichever encoding an editor chose."""
    encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8"
    return content.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")


def _with_users_part(new: Files, old: Files) -> Files:
    """The new files, with the user's thresholds as typed, and any files that the user added."""
    files = {name: content for name, content in old.items() if not name.startswith(OURS)}
    files |= new
    manual = new["SKILL.md"].decode()
    ours = BLOCK.search(manual)
    theirs = BLOCK.search(_text(old.get("SKILL.md", b"")))
    if ours and theirs:
        files["SKILL.md"] = (manual[: ours.start(1)] + theirs[1] + manual[ours.end(1) :]).encode()
    limit = PATROL_LIMIT.search(_text(old.get(PATROL, b"")))
    if limit and PATROL in new:
        files[PATROL] = write_patrol_limit(new[PATROL].decode(), int(limit[2])).encode()
    return files


def _aside(place: Path, operit: Path) -> Path:
    """A free name for an old copy."""
    names = (
        operit / REPLACED / f"{place.stem}-{date.today()}-{number}{place.suffix}"
        for number in itertools.count(1)
    )
    return next(name for name in names if not name.exists())


def _put(files: Files, place: Path, operit: Path) -> None:
    """Swap in a whole new folder or file. The old one may hold edits, so it is moved aside.

    A lone file has the name "".
    """
    with tempfile.TemporaryDirectory(prefix=".installing-", dir=operit) as drafts:
        draft = Path(drafts, place.name)
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content)
        aside = _aside(place, operit)
        try:
            if place.exists():
                aside.parent.mkdir(exist_ok=True)
                place.rename(aside)
            draft.rename(place)
        finally:
            if aside.exists() and not place.exists():
                aside.rename(place)


def install(skill: str, operit: Path, lang: str) -> bool:
    """Install one Skill, and say so. True if it replaced another copy."""
    folder = operit / "skills" / skill
    old = _installed(folder)
    files = _with_users_part(skill_files(skill), old)
    if files == old:
        print(say("Up to date: {skill}", lang, skill=skill))
        return False
    folder.parent.mkdir(parents=True, exist_ok=True)
    _put(files, folder, operit)
    print(say("Upgraded: {skill}" if old else "Installed: {skill}", lang, skill=skill))
    return bool(old)


def _thresholds(operit: Path, lang: str) -> Thresholds:
    try:
        return plugin_thresholds(operit / "skills/conversation_handoff/SKILL.md")
    except InputError as error:
        print(say("A threshold needs mending:\n{error}", lang, error=error.messages[lang]))
        print(say("The plugin has the default sizes\nuntil you mend it and run this again.", lang))
        return Thresholds()


def _pack_plugin(thresholds: Thresholds, operit: Path) -> bool:
    """True if it replaced another copy."""
    file = operit / TOOLPKG
    new = toolpkg(thresholds)
    old = file.read_bytes() if file.exists() else None
    if new != old:
        _put({"": new}, file, operit)
    return old not in (None, new)


def _cannot_install(operit: Path, error: OSError) -> InputError:
    if is_full(error):
        advice = problem("Free some space")
    elif isinstance(error, PermissionError):
        advice = problem("Allow it under Menu > Permissions > Storage Permission")
    else:
        advice = problem("Check that folder, or name another with --operit")
    return problem(
        "Cannot install in {folder}: {reason}. {advice}, then run this again.",
        folder=operit,
        reason=error,
        advice=advice,
    )


def install_all(operit: Path, lang: str) -> None:
    if not operit.parent.is_dir():
        raise problem(
            "{folder} is not here. Run this in Operit's own terminal, not over SSH, or name "
            "Operit's folder with --operit.",
            folder=operit.parent,
        )
    try:
        upgraded = [install(skill, operit, lang) for skill in SKILLS]
        thresholds = _thresholds(operit, lang)
        upgraded.append(_pack_plugin(thresholds, operit))
    except BrokenPipeError:  # the reader left, which says nothing about the folder
        raise
    except OSError as error:
        raise _cannot_install(operit, error) from None
    if any(upgraded):
        print(
            say(
                "Your thresholds are kept.\nThe old copies can be deleted:\n{folder}",
                lang,
                folder=operit / REPLACED,
            )
        )
    print(
        say(
            "They are under Menu > Packages > Skills.\n"
            'Now ask in a new chat:\n"Why is my cache hit rate low?"',
            lang,
        )
    )
    print(f"\n{how_to_import(operit / TOOLPKG, thresholds, lang)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lang", choices=LANGUAGES, default="en")
    parser.add_argument(
        "--operit", type=Path, default=OPERIT, metavar="DIR", help=f"Operit's folder ({OPERIT})"
    )
    options = parser.parse_args()
    try:
        install_all(options.operit.expanduser().absolute(), options.lang)
    except InputError as error:
        print(f"{error.messages[options.lang]}\n[FAILED]")
        return 1
    print("[OK]")
    return 0


if __name__ == "__main__":
    prepare_console()
    sys.exit(quiet_if_pipe_closes(main))
