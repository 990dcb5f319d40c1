"""Install or upgrade the Skills on the phone, from this folder. Standard library only; it uses no
network."""

import argparse
import itertools
import sys
import tempfile
from datetime import date
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("Python 3.11 or later is needed. 需要 Python 3.11 或更高版本。\n[FAILED]")
sys.dont_write_bytecode = True
ROOT = Path(__file__).resolve().parent
sys.path[:0] = map(str, [ROOT, *ROOT.glob("skills/*/scripts")])

from acb.packing import SKILLS, Files, skill_files  # noqa: E402
from acb.words import problem, say  # noqa: E402
from acb_gauge.block import BLOCK  # noqa: E402
from acb_gauge.errors import InputError, is_full, prepare_console, quiet_if_pipe_closes  # noqa: E402
from acb_gauge.phone import OPERIT  # noqa: E402
from acb_gauge.thresholds import PATROL, PATROL_LIMIT, read_thresholds, write_patrol_limit  # noqa: E402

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
    """The new files, with the user's thresholds as they were typed, and any files that the user
    added."""
    files = {
        name: old[name]
        for name in old
        if not name.startswith(("scripts/acb_", "agent_cache_boost-"))
    } | new
    manual = new["SKILL.md"].decode()
    if (ours := BLOCK.search(manual)) and (theirs := BLOCK.search(_text(old.get("SKILL.md", b"")))):
        files["SKILL.md"] = (manual[: ours.start(1)] + theirs[1] + manual[ours.end(1) :]).encode()
    if PATROL in new and (limit := PATROL_LIMIT.search(_text(old.get(PATROL, b"")))):
        files[PATROL] = write_patrol_limit(new[PATROL].decode(), int(limit[2])).encode()
    return files


def _put(files: Files, folder: Path, operit: Path) -> None:
    """Swap in a whole new folder. The old one may hold other edits, so it is moved aside, not
    deleted."""
    with tempfile.TemporaryDirectory(prefix=".installing-", dir=operit) as drafts:
        draft = Path(drafts, folder.name)
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content)
        names = (
            operit / REPLACED / f"{folder.name}-{date.today()}-{number}"
            for number in itertools.count(1)
        )
        aside = next(name for name in names if not name.exists())
        try:
            if folder.exists():
                aside.parent.mkdir(exist_ok=True)
                folder.rename(aside)
            draft.rename(folder)
        finally:
            if aside.exists() and not folder.exists():
                aside.rename(folder)


def install(skill: str, operit: Path) -> str:
    """What happened: installed, upgraded or current."""
    folder = operit / "skills" / skill
    old = _installed(folder)
    files = _with_users_part(skill_files(skill), old)
    if files == old:
        return "current"
    folder.parent.mkdir(parents=True, exist_ok=True)
    _put(files, folder, operit)
    return "upgraded" if old else "installed"


def install_all(operit: Path, lang: str) -> None:
    if not operit.parent.is_dir():
        raise problem(
            "{folder} is not here. Run this in Operit's own terminal, not over SSH, or name "
            "Operit's folder with --operit.",
            folder=operit.parent,
        )
    outcomes = set()
    for skill in SKILLS:
        try:
            outcomes.add(outcome := install(skill, operit))
        except OSError as error:
            kind = (
                "full"
                if is_full(error)
                else "denied"
                if isinstance(error, PermissionError)
                else "other"
            )
            raise problem(
                "Cannot install in {folder}: {reason}. {advice}, then run this again.",
                folder=operit,
                reason=error,
                advice=problem(f"install_{kind}"),
            ) from None
        print(say(f"install.{outcome}", lang, skill=skill))
    if "upgraded" in outcomes:
        print(
            say(
                "Your thresholds are kept.\nThe old copies can be deleted:\n{folder}",
                lang,
                folder=operit / REPLACED,
            )
        )
    try:
        read_thresholds(operit / "skills/conversation_handoff/SKILL.md")
    except InputError as error:
        print(say("A threshold needs mending:\n{error}", lang, error=error.messages[lang]))
    print(
        say(
            'They are under Packages > Skills.\nNow ask in a new chat:\n"Why is my cache hit rate '
            'low?"',
            lang,
        )
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lang", choices=("en", "zh"), default="en")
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
