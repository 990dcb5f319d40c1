"""Why is my cache hit rate low, and how do I spend less?

This installs the acb that the Skill carries, and asks it.
"""

import argparse
import base64
import gettext
import hashlib
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import NoReturn

SKILL = Path(__file__).resolve().parents[1]
# Not beside the Skill: shared storage cannot run programs.
ENVIRONMENT = Path.home() / ".local/share/agent-cache-boost/venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
READY = ENVIRONMENT / "ready"  # written last, with the digest of the wheel that was installed
# Where a phone's editor and browser can reach.
OWN_FOLDER = Path("/sdcard/Download/Operit/cache_check")
DOWNLOAD_MB = 70
DISK_MB = 400
COLUMNS = min(shutil.get_terminal_size((40, 24)).columns, 110)
REFUSED = 3  # acb's status when it has said what is wrong with the input
LONGEST_DETAIL = 300
CLOSED_PIPE = 141
PNG = b"\x89PNG\r\n\x1a\n"
LARGEST_CARD = 64 << 20
DISK_FULL = r"No space left|Errno 28|Disk quota"
NO_VENV = r"ensurepip|No module named .?(venv|pip)\b"
OFFLINE = (
    r"Retrying \(|Max retries|Connection\w*Error|ProxyError|SSLError|timed out|incomplete-download"
)
NOT_OFFERED = r"No matching distribution|HTTP error \d"


class Stop(Exception):
    """Why there is no answer, and what to do."""

    def __init__(self, english: str, values: dict[str, object]) -> None:
        self.english = english
        self.values = values


def problem(english: str, /, **values: object) -> Stop:
    return Stop(english, values)


def say(english: str, lang: str, /, **values: object) -> str:
    """The sentence in this language. zh.po has the Chinese, by the English."""
    if lang != "zh":
        return english.format(**values)
    with Path(__file__).with_name("zh.mo").open("rb") as file:
        return gettext.GNUTranslations(file).gettext(english).format(**values)


def wheels() -> list[Path]:
    return sorted(SKILL.glob("agent_cache_boost-*.whl"))


def show(text: str) -> None:
    """Print to fit the screen, with the wheel's own `wrap`. Python can import from a wheel."""
    sys.path += map(str, wheels()[-1:])
    with suppress(ImportError):  # a copy with no sound wheel must still be able to say so
        from acb_gauge.lines import wrap

        text = "\n".join(wrap(text, COLUMNS))
    print(text, flush=True)


def run(python: Path | str, *arguments: object) -> subprocess.CompletedProcess[str]:
    """Run a module apart from the user's own packages. It gets no input, so nothing can prompt."""
    line = [str(part) for part in (python, "-I", "-X", "utf8", "-m", *arguments)]
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "agg"}
    if arguments[0] == "pip":
        # A stopped pip leaves its downloads behind, so they go where the next set-up clears them.
        variables["TMPDIR"] = str(ENVIRONMENT)
    with subprocess.Popen(
        line, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, encoding="utf-8", env=variables
    ) as child:
        try:
            printed = child.communicate()
        except KeyboardInterrupt:
            child.terminate()  # not a kill: acb deletes its copy of the database on the way out
            child.wait()
            raise
    return subprocess.CompletedProcess(line, child.returncode, *printed)


def last_words(done: subprocess.CompletedProcess[str]) -> str:
    lines = (done.stderr.strip() or done.stdout.strip() or f"status {done.returncode}").splitlines()
    return lines[-1][:LONGEST_DETAIL]


def disk_full() -> Stop:
    return problem(
        "The disk is full: free {size} MB on the phone, then run --setup again.", size=DISK_MB
    )


def set_up_failed(detail: object) -> Stop:
    return problem("Set-up failed ({detail}): run --setup again.", detail=detail)


def must(done: subprocess.CompletedProcess[str]) -> None:
    """Stop if this step of the set-up failed, with the most telling cause that it printed."""
    if not done.returncode:
        return
    printed = done.stdout + done.stderr
    if re.search(DISK_FULL, printed):
        raise disk_full()
    if re.search(NO_VENV, printed):
        raise problem(
            "Python's venv or pip is missing: add both under Menu > Toolbox > Command Terminal > "
            "Environment Setup > Python Environment (or apt-get install -y python3-venv), then run "
            "--setup again."
        )
    if re.search(OFFLINE, printed):
        raise problem(
            "The package source cannot be reached: check the network, or pick another pip source "
            "under Menu > Toolbox > Command Terminal > ⚙ > Software Source Management, then run "
            "--setup again."
        )
    if re.search(NOT_OFFERED, printed):
        wanted = re.search(r"No matching distribution found for (\S+)", printed)
        raise problem(
            "pip got no copy of {package}: check the network, or pick another pip source under "
            "Menu > Toolbox > Command Terminal > ⚙ > Software Source Management, then run --setup "
            "again.",
            package=wanted[1] if wanted else last_words(done),
        )
    raise set_up_failed(last_words(done))


def ask_acb(**question: object) -> subprocess.CompletedProcess[str]:
    return run(
        PYTHON, "acb.present.export.cache_check", json.dumps({"columns": COLUMNS} | question)
    )


def try_on_sample() -> subprocess.CompletedProcess[str]:
    """This also compiles acb's imports and lists the fonts, so the first answer is quick."""
    with tempfile.TemporaryDirectory() as scratch:
        return ask_acb(sample=True, out=scratch)


def carried_wheel() -> tuple[Path, str]:
    """The wheel and its digest."""
    if not wheels():
        raise problem(
            "This copy of the Skill carries no acb: install it with install.py, "
            "or from the zip that acb skills writes."
        )
    wheel = wheels()[-1]
    return wheel, hashlib.sha256(wheel.read_bytes()).hexdigest()


def installed_digest() -> str:
    """Blank unless a set-up ran to its end."""
    return READY.read_text(encoding="ascii") if READY.is_file() and PYTHON.exists() else ""


def set_up(lang: str) -> None:
    wheel, digest = carried_wheel()
    installed = installed_digest()
    if installed == digest and not try_on_sample().returncode:
        return
    show(say("Installing; this takes a few minutes.", lang))
    READY.unlink(missing_ok=True)
    pip = "pip", "--no-input", "--disable-pip-version-check"
    if installed and installed != digest:  # an upgrade keeps the libraries
        must(run(PYTHON, *pip, "uninstall", "--yes", "agent-cache-boost"))
    else:  # an interrupted pip can leave half a package that it takes for a whole one
        shutil.rmtree(ENVIRONMENT, ignore_errors=True)
        ENVIRONMENT.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(ENVIRONMENT).free < DISK_MB * 10**6:
            raise disk_full()
        must(run(sys.executable, "venv", ENVIRONMENT))
    must(run(PYTHON, *pip, "install", "--only-binary", ":all:", "--no-compile", "--no-user", wheel))
    must(try_on_sample())
    READY.write_text(digest, encoding="ascii")


def card_in_picture(picture: bytes) -> bytes:
    """A Tavern PNG carries the card's JSON, in base64, in a text chunk named chara."""
    at = len(PNG)
    while at < len(picture):
        size = int.from_bytes(picture[at : at + 4], "big")
        kind = picture[at + 4 : at + 8]
        name, _, text = picture[at + 8 : at + 8 + size].partition(b"\0")
        if kind == b"tEXt" and name.lower() in (b"chara", b"ccv3"):
            with suppress(ValueError):
                card = json.loads(base64.b64decode(text))
                return json.dumps(card, ensure_ascii=False).encode("utf-8", "replace")
        at += size + 12  # the size, the kind and a checksum take four bytes each
    raise problem(
        "This picture holds no character card: save the card as JSON or as a Tavern PNG with Menu "
        "> Settings > Character Card Editor > ⋮ on the card > Export, or paste its text."
    )


def card_as_text(given: str, scratch: Path) -> str:
    """What acb can lint. A card from standard input or from a picture is saved as a file."""
    if given == "-":
        content = sys.stdin.buffer.read()
    else:
        try:
            with Path(given).expanduser().open("rb") as file:
                content = file.read(LARGEST_CARD)
        except (OSError, RuntimeError):
            return given  # pasted text, or a file of which acb will say what is wrong
        if not content.startswith(PNG):
            return given
    card = scratch / "card"
    card.write_bytes(card_in_picture(content) if content.startswith(PNG) else content)
    return str(card)


def answer(question: dict[str, object]) -> bool:
    """Whether acb gave one."""
    _, digest = carried_wheel()
    installed = installed_digest()
    if not installed:
        raise problem(
            "Not set up yet: it takes a download of about {size} MB, so ask the user, "
            "then run this with --setup.",
            size=DOWNLOAD_MB,
        )
    if installed != digest:
        raise problem(
            "The Skill was upgraded: run this with --setup again, "
            "which downloads little or nothing."
        )
    if OWN_FOLDER.parent.is_dir():
        os.environ.setdefault("ACB_HOME", str(OWN_FOLDER))
        question["out"] = question["out"] or str(OWN_FOLDER)
    with tempfile.TemporaryDirectory() as scratch:
        if question["card"] is not None:
            question["card"] = card_as_text(str(question["card"]), Path(scratch))
        done = ask_acb(**question)
    if done.returncode not in (0, REFUSED):
        raise problem(
            "acb stopped unexpectedly ({detail}): run --setup to mend the installation, "
            "and report it if it happens again.",
            detail=last_words(done),
        )
    print(done.stdout, end="")
    return not done.returncode


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise problem("Wrong arguments ({detail}): see --help.", detail=message)


def parser() -> Parser:
    result = Parser(description=__doc__)
    add = result.add_argument
    add(
        "--setup",
        action="store_true",
        help=f"install acb in a private environment ({DOWNLOAD_MB} MB to download)",
    )
    add(
        "--zip",
        dest="place",
        metavar="PATH",
        help="a backup, a folder or a bare database (default: the freshest)",
    )
    add(
        "--out",
        metavar="DIR",
        help="where the report goes (default: cache_check in Operit's folder)",
    )
    add("--since", metavar="DATE", help="from then on: 2026-12-01, 2026-12 or 7d")
    add(
        "--fix-date",
        metavar="DATE",
        help="the day that you changed a setting: did it work, and what did it save?",
    )
    add(
        "--conversation",
        "--chat",
        metavar="N",
        help="explain one conversation: its number, or a word of its title",
    )
    add(
        "--card",
        "--lint",
        metavar="FILE",
        help="find clocks and ids in a character card: a file, its text, or - for input",
    )
    add(
        "--share",
        action="store_true",
        help="write one file of numbers, with no text or title, for someone else to analyse",
    )
    add("--currency", metavar="USD|CNY", help="the currency of costs")
    add("--tz", dest="zone", metavar="ZONE", help="the phone's time zone, such as UTC+8")
    add("--lang", choices=("en", "zh"), default="en")
    return result


def succeeds() -> bool:
    # Looked for by hand, so that it is known even if the arguments cannot be parsed.
    lang = "zh" if "--lang zh" in " ".join(sys.argv).replace("=", " ") else "en"
    try:
        options = vars(parser().parse_args())
        if not options.pop("setup"):
            return answer(options)
        set_up(lang)
        show(say("Set up: now run this without --setup.", lang))
        return True
    except Stop as error:
        stop = error
    except KeyboardInterrupt:
        stop = problem("Interrupted: run the same command again, with a longer timeout.")
    except OSError as error:
        stop = disk_full() if re.search(DISK_FULL, str(error)) else set_up_failed(error)
    show(say(stop.english, lang, **stop.values))
    return False


def main() -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        succeeded = succeeds()
        # Some builds of Operit report status 0 for anything.
        print("[OK]" if succeeded else "[FAILED]", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return CLOSED_PIPE
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
