"""A stand-in for Operit's terminal: its folders, a cleared environment, 40 columns, no font and no
time zones.

Bubblewrap gives it a file tree of its own, so the manuals' commands run with the phone's real
paths.
"""

import ast
import os
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

from tests.conftest import ROOT
from tests.helpers import process

HOME = "/home/operit"
OWN = {"data", "dev", "home", "proc", "root", "sdcard", "tmp"}
HIDDEN = ["/usr/share/fonts", "/usr/local/share/fonts", "/usr/share/zoneinfo"]
WHERE = (
    "import sys; print(sys._base_executable); print(sys.base_prefix); print('%d.%d' % "
    "sys.version_info[:2])"
)


def find_python():
    """Its program, its folder and its version: 3.12, as on the phone, or else the one at hand."""
    names = filter(
        None, [os.environ.get("ACB_PHONE_PYTHON"), shutil.which("python3.12"), sys.executable]
    )
    return next(
        found.stdout.splitlines()
        for name in names
        if not (found := process(name, "-c", WHERE)).returncode
    )


def pip_settings():
    """This machine's, as a user's pip.conf."""
    listed = (
        line.partition("=")
        for line in process(sys.executable, "-m", "pip", "config", "list").stdout.splitlines()
    )
    values = {
        name.rpartition(".")[2]: " ".join(ast.literal_eval(value).split())
        for name, _, value in listed
    }
    if proxy := os.environ.get("HTTPS_PROXY") or os.environ.get("https_proxy"):  # noqa: SIM112
        values.setdefault("proxy", proxy)
    return "[global]\n" + "".join(f"{name} = {value}\n" for name, value in values.items())


def write_project_zip(path):
    """As GitHub packs it: the project's files in one folder."""
    listed = process(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT
    ).stdout
    with zipfile.ZipFile(path, "w") as archive:
        for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
            archive.write(ROOT / name, f"agent-cache-boost-main/{name}")


class Terminal:
    def __init__(self, root):
        self.root = root
        program, self.prefix, self.version = find_python()
        for folder in "/sdcard/Download/Operit", "/data", "/tmp/bin", f"{HOME}/.config/pip":
            self.path(folder).mkdir(parents=True)
        self.path("/tmp/bin/python3").symlink_to(program)
        self.path(f"{HOME}/.config/pip/pip.conf").write_text(pip_settings(), encoding="utf-8")

    def path(self, on_phone):
        return self.root / on_phone.lstrip("/")

    def _sandbox(self, online):
        line = ["bwrap", "--die-with-parent", "--dev", "/dev", "--proc", "/proc", "--chdir", HOME]
        for place in Path("/").iterdir():
            line += ["--ro-bind-try", place, place] if place.name not in OWN else []
        for place in "/sdcard", "/data", "/tmp", HOME:
            line += ["--bind", self.path(place), place]
        line += ["--ro-bind", self.prefix, self.prefix]
        for place in filter(os.path.isdir, HIDDEN):
            line += ["--tmpfs", place]
        return line if online else [*line, "--unshare-net"]

    def run(self, command, online=False):
        """What the terminal shows. As in some builds of Operit, the status is lost."""
        import pty
        import termios

        screen, program = pty.openpty()
        termios.tcsetwinsize(program, (24, 40))
        line = [*self._sandbox(online), "/bin/bash", "-c", command]
        cleared = {
            "HOME": HOME,
            "PATH": "/tmp/bin:/usr/bin:/bin",
            "TERM": "xterm-256color",
            "LANG": "en_US.UTF-8",
        }
        shown = b""
        with subprocess.Popen(line, stdin=program, stdout=program, stderr=program, env=cleared):
            os.close(program)
            with suppress(OSError):  # how a terminal says that the program has ended
                while chunk := os.read(screen, 1 << 16):
                    shown += chunk
        os.close(screen)
        return shown.decode()

    def manual(self, skill):
        return self.path(f"/sdcard/Download/Operit/skills/{skill}/SKILL.md").read_text(
            encoding="utf-8"
        )

    def commands(self, skill):
        """Those of its SKILL.md that are meant for the terminal, in order."""
        found = re.findall(r"^ *(python3 .*)", self.manual(skill), re.M)
        return [
            command.replace("<技能目录>", f"/sdcard/Download/Operit/skills/{skill}")
            for command in found
        ]
