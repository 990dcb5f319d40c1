"""One agent at work in an empty home folder, with a stand-in of its own."""

import json
import os
import re
import subprocess
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

import tomlkit

import acb
from acb.agents import agent_of
from benchmarks.real_agents.cache import BYTES_PER_TOKEN
from benchmarks.real_agents.programs import ADDRESS, PROJECT, Program
from benchmarks.real_agents.protocols import Json, Reply
from benchmarks.real_agents.stand_in import DONE, Scripted, StandIn, serving

TIME_LIMIT = 300  # seconds, for one turn
VARIABLE = re.compile(r"([A-Z][A-Z0-9_]*)=(\S+)")
LINE = "is one of many lines that stand for the output of a test run, a search or a file being read"


class Stuck(Exception):
    """The agent did not get through its script."""


class Job:
    def __init__(
        self, program: Program, executable: Path, home: Path, stand_in: StandIn, address: str
    ) -> None:
        self.program, self.executable, self.home, self.stand_in = (
            program,
            executable,
            home,
            stand_in,
        )
        self.record, self.project, self._steps = stand_in.record, home / "shop", count(1000)
        self.project.mkdir()
        given = json.dumps([program.environment, program.files])
        environment, files = json.loads(
            given.replace(ADDRESS, address).replace(PROJECT, str(self.project))
        )
        self.environment = {
            "HOME": str(home),
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            **environment,
        }
        for name, keys in files.items():
            file = home / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(
                tomlkit.dumps(keys) if file.suffix == ".toml" else json.dumps(keys), "utf-8"
            )

    def paste(self, setting: str) -> None:
        """Do with acb's text what a user would: set the variable, or add it to the file that acb
        names."""
        if variable := VARIABLE.fullmatch(setting):
            self.environment[variable[1]] = variable[2]
        else:
            paste_into(
                self.home / agent_of(self.program.source).settings_file.removeprefix("~/"), setting
            )

    def run(self, *command: str | Path) -> str:
        """What the command prints. It gets this job's environment, and no other."""
        done = subprocess.run(
            command,
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=TIME_LIMIT,
        )
        if done.returncode:
            raise Stuck(f"it ended with {done.returncode}: {(done.stderr or done.stdout)[-300:]}")
        return done.stdout

    def steps(self, number: int, tokens: int = 5000) -> list[Reply]:
        """Tool calls, each of which adds about that many tokens to the prompt."""
        tool, argument = self.program.shell_tool
        commands = (
            f"yes '{next(self._steps)} {LINE}' | head -c {BYTES_PER_TOKEN * tokens}"
            for _ in range(number)
        )
        return [Reply(tool=tool, arguments={argument: command}) for command in commands]

    def turn(
        self, replies: Sequence[Scripted], *options: str, last: Reply = DONE, note: str = ""
    ) -> None:
        """Send one message, which the model answers with these replies. A hand-off note opens a new
        chat."""
        self.stand_in.script.extend([*replies, last])
        chat = self.program.resuming if self.record and not note else self.program.opening
        self.run(
            self.executable,
            *options,
            *self.program.turn.split(),
            *chat.split(),
            f"Go on with the work.{note}",
        )
        if self.stand_in.script:
            raise Stuck(f"it stopped {len(self.stand_in.script)} replies before the script's end")

    def account(self) -> acb.Account:
        return acb.load(self.home / self.program.logs, settings=acb.Settings())


class Bench(NamedTuple):
    program: Program
    downloads: Path
    scratch: Path

    @contextmanager
    def job(self) -> Iterator[Job]:
        executable = self.program.modules(self.downloads) / self.program.executable
        home, stand_in = (
            Path(tempfile.mkdtemp(prefix=f"{self.program.name}-", dir=self.scratch)),
            StandIn(),
        )
        with serving(stand_in) as address:
            yield Job(self.program, executable, home, stand_in, address)


def paste_into(file: Path, setting: str) -> None:
    """Put the text in as it is. Text that would leave the file invalid, or a key twice in it, is an
    error."""
    file.parent.mkdir(parents=True, exist_ok=True)
    before = file.read_text("utf-8") if file.exists() else ""
    if file.suffix == ".toml":
        text = f"{before}\n{setting}\n" if setting.startswith("[") else f"{setting}\n{before}"
        tomllib.loads(text)
    else:
        text = "{" + ", ".join(filter(None, [setting, before.strip()[1:-1].strip()])) + "}"
        json.loads(text, object_pairs_hook=_without_repeats)
    file.write_text(text, "utf-8")


def _without_repeats(pairs: list[tuple[str, object]]) -> Json:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return dict(pairs)
