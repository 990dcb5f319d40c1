"""Speed and memory, as whole-process ratios from one run: python -m benchmarks.speed [PART...]

It needs Linux or macOS, and 2 GB in the temporary folder, or 12 GB for `tenfold`. The peers are
ccusage 20.0.24 and claude-cache-audit 0.1.0. Peak memory is that of the largest process.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import timeit
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import acb
from acb.places import FILES
from benchmarks import inputs
from benchmarks.real import repeated_logs, unpacked

PYTHON = sys.executable
ACB = str(Path(PYTHON).with_name("acb"))
GAUGE = [PYTHON, "-S", FILES / "skills/conversation_handoff/scripts/context_gauge.py"]
PRUNE = [PYTHON, "-S", FILES / "skills/android_ui_automation/scripts/ui_prune.py"]
FLOOR = """
import sqlite3, sys, tempfile, zipfile
with tempfile.TemporaryDirectory() as folder:
    zipfile.ZipFile(sys.argv[1]).extractall(folder)
    for row in sqlite3.connect(folder + "/app_database").execute("SELECT content FROM messages"):
        pass
"""
PARSE = "import sys, xml.etree.ElementTree as tree; tree.parse(sys.argv[1])"
# A small launcher, since a child's peak memory starts at its parent's.
LAUNCH = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 976.6)
print("\\n", time.perf_counter() - start, megabytes, file=sys.stderr)
sys.exit(bool(status))
"""
# Copies of the public accounts that make a gigabyte.
CLAUDE_COPIES = 4
CODEX_COPIES = 15
NEEDS_ACCOUNTS = ("claude", "records", "codex", "tenfold", "startup")
NEEDS_PEERS = {
    "claude": ("ccusage", "claude-cache-audit"),
    "records": ("claude-cache-audit",),
    "codex": ("ccusage",),
}


class Row(NamedTuple):
    what: str
    result: float
    target: float | None  # the most that it may be
    parts: str = ""  # of a ratio

    @property
    def is_missed(self) -> bool:
        return self.target is not None and self.result > self.target

    def __str__(self) -> str:
        result = f"{self.result:.2f}" if self.parts else f"{self.result:.0f}"
        if self.target is None:
            return f"| {self.what} | {result} | | | {self.parts} |"
        met = "NO" if self.is_missed else "yes"
        return f"| {self.what} | {result} | {self.target} | {met} | {self.parts} |"


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def race(*commands: list[Any], repeats: int, **variables: str) -> list[Run]:
    """Each command's median, from runs that take turns so that a busy moment hits all alike."""
    runs: list[list[Run]] = [[] for _ in commands]
    for _ in range(repeats):
        for command, own in zip(commands, runs, strict=True):
            launch = [PYTHON, "-S", "-c", LAUNCH, *map(str, command)]
            done = subprocess.run(
                launch,
                capture_output=True,
                encoding="utf-8",
                check=True,
                env=os.environ | variables,
            )
            seconds, megabytes = map(float, done.stderr.split()[-2:])
            own.append(Run(seconds, megabytes, done.stdout))
    return [
        Run(median(run.seconds for run in own), max(run.megabytes for run in own), own[0].output)
        for own in runs
    ]


def against(what: str, run: Run, base: Run, target: float | None) -> Row:
    times = f"{run.seconds:.3f} s / {base.seconds:.3f} s"
    return Row(what, run.seconds / base.seconds, target, times)


def backup(folder: Path, given: Namespace) -> Iterator[Row]:
    megabytes = round(200 * given.scale)
    path = inputs.backup(folder / "large.zip", megabytes)
    name = f"{megabytes} MB backup that packs {megabytes * 1e6 / path.stat().st_size:.1f} times"
    floor, gauge, check = race(
        [PYTHON, "-S", "-c", FLOOR, path],
        [*GAUGE, "--zip", path],
        [ACB, "check", path],
        repeats=given.repeats,
    )
    yield against(f"{name}: gauge / floor", gauge, floor, 1.5)
    yield Row(f"{name}: gauge, peak MB", gauge.megabytes, 100)
    yield against(f"{name}: check / floor", check, floor, 3)
    yield Row(f"{name}: check, peak MB", check.megabytes, 400)


def _copies(per_gigabyte: int, given: Namespace) -> int:
    return max(1, round(per_gigabyte * float(given.scale)))


def _size(home: Path) -> str:
    return f"{sum(log.stat().st_size for log in home.rglob('*.jsonl')) / 1e9:.2f} GB"


def _ccusage(agent: str) -> list[Any]:
    return ["ccusage", agent, "daily", "--offline", "--json", "--timezone", "UTC"]


def _audit(home: Path) -> list[Any]:
    return ["claude-cache-audit", "--all", "--config-dir", home]


def _tokens_apart(check: Run, ccusage: Run) -> int:
    """How far the two programs' sums of prompt and cached tokens differ."""
    ours = json.loads(check.output)
    theirs = json.loads(ccusage.output)["totals"]
    prompts = theirs["totalTokens"] - theirs["outputTokens"] - ours["prompt_tokens"]
    cached = theirs["cacheReadTokens"] - ours["cached_tokens"]
    return int(abs(prompts) + abs(cached))


def _claude_logs(home: Path, given: Namespace, gigabytes: int = 1, records: bool = False) -> Path:
    with unpacked(given.accounts) as places:
        accounts = [place for name, place in places.items() if name.startswith("claude")]
        return repeated_logs(accounts, home, gigabytes * _copies(CLAUDE_COPIES, given), records)


def claude(folder: Path, given: Namespace) -> Iterator[Row]:
    home = _claude_logs(folder / "claude", given)
    name = f"{_size(home)} of Claude Code logs"
    ccusage, audit, check, report = race(
        _ccusage("claude"),
        _audit(home),
        [ACB, "check", home, "--json"],
        [ACB, "report", home, "--out", folder / "report"],
        repeats=given.repeats,
        HOME=str(folder),
        CLAUDE_CONFIG_DIR=str(home),
    )
    yield against(f"{name}: check / claude-cache-audit", check, audit, 1)
    yield against(f"{name}: check / ccusage", check, ccusage, None)
    yield against(f"{name}: report / check", report, check, 6)
    yield Row(f"{name}: check, peak MB", check.megabytes, 600)
    yield Row(f"{name}: tokens apart from ccusage", _tokens_apart(check, ccusage), 0)


def records(folder: Path, given: Namespace) -> Iterator[Row]:
    home = _claude_logs(folder / "claude", given, records=True)
    name = f"{_size(home)} of Claude Code logs with request records added"
    audit, check = race(
        _audit(home), [ACB, "check", home, "--json"], repeats=given.repeats, HOME=str(folder)
    )
    yield against(f"{name}: check / claude-cache-audit", check, audit, 1)
    yield Row(f"{name}: check, peak MB", check.megabytes, 600)


def codex(folder: Path, given: Namespace) -> Iterator[Row]:
    with unpacked(given.accounts) as places:
        accounts = [place for name, place in places.items() if name.startswith("codex")]
        home = inputs.codex_home(accounts, folder / "codex", _copies(CODEX_COPIES, given))
    name = f"{_size(home)} of Codex logs"
    ccusage, check = race(
        _ccusage("codex"),
        [ACB, "check", home, "--json"],
        repeats=given.repeats,
        HOME=str(folder),
        CODEX_HOME=str(home),
    )
    yield against(f"{name}: check / ccusage", check, ccusage, 4)
    yield Row(f"{name}: check, peak MB", check.megabytes, None)


def tenfold(folder: Path, given: Namespace) -> Iterator[Row]:
    small_home = _claude_logs(folder / "small", given)
    large_home = _claude_logs(folder / "large", given, gigabytes=10)
    small, large = race([ACB, "check", small_home], [ACB, "check", large_home], repeats=1)
    what = f"{_size(large_home)} of Claude Code logs / a tenth: check, peak memory"
    sizes = f"{large.megabytes:.0f} MB / {small.megabytes:.0f} MB"
    yield Row(what, large.megabytes / small.megabytes, 10, sizes)


def startup(folder: Path, given: Namespace) -> Iterator[Row]:
    with unpacked(given.accounts) as places:
        for name, path in (
            ("25 Claude Code requests", places["claude-session-share"]),
            ("617 Codex requests", places["codex-hk"]),
            ("the sample", acb.SAMPLE),
        ):
            check, bare = race(
                [ACB, "check", path], [PYTHON, "-c", "import pandas"], repeats=3 * given.repeats
            )
            yield against(f"{name}: check / import pandas", check, bare, 2)


def screen(folder: Path, given: Namespace) -> Iterator[Row]:
    path = inputs.big_screen(folder / "screen.xml", 400_000)
    parse, prune = race([PYTHON, "-S", "-c", PARSE, path], [*PRUNE, path], repeats=41)
    yield against("400 KB screen: prune / parse", prune, parse, 2.0)


def scaling(folder: Path, given: Namespace) -> Iterator[Row]:
    commands: dict[str, Callable[[Path], list[Any]]] = {
        "check": lambda path: [ACB, "check", path],
        "whatif": lambda path: [ACB, "whatif", path, "--summary-at", "30000"],
        "report": lambda path: [ACB, "report", path, "--out", folder / "report"],
        "gauge": lambda path: [*GAUGE, "--zip", path],
        "hand-off": lambda path: [
            *GAUGE,
            "--zip",
            path,
            "--chat",
            "记账",
            "--handoff",
            "--force",
            "--out",
            folder,
        ],
        "prune": lambda path: [*PRUNE, path],
        "diff": lambda path: [ACB, "diff", path],
        "lint": lambda path: [ACB, "lint", path / "0.json"],
    }
    cases: list[tuple[str, Callable[[Path, int], Path], int, str]] = [
        ("200 MB backup", inputs.backup, 200, "check whatif report gauge"),
        ("chat of 10,000 messages", inputs.long_chat, 10_000, "check whatif report gauge hand-off"),
        ("turn of 300 rounds", inputs.long_turn, 300, "check whatif report gauge hand-off"),
        ("5 MB of unclosed tags", inputs.unclosed_tags, 5_000_000, "report gauge hand-off"),
        ("4 MB screen", inputs.big_screen, 4_000_000, "prune"),
        ("body of 5,000 messages", inputs.request_bodies, 5000, "diff lint"),
    ]
    for name, make, size, used in cases:
        paths = [make(folder / f"{make.__name__}-{part}", part) for part in (size // 10, size)]
        for command in used.split():
            small, large = race(
                *map(commands[command], paths), repeats=1 if command == "report" else 3
            )
            yield against(f"{name} / a tenth: {command}", large, small, 10)


def _slider_move(path: Path) -> Run:
    knob = acb.handoff_sliders(acb.load(path)).sliders["window_low"]
    moves = [partial(setattr, knob, "value", value) for value in range(0, 5000, 1000)]
    return Run(median(timeit.timeit(move, number=1) for move in moves), 0, "")


def slider(folder: Path, given: Namespace) -> Iterator[Row]:
    small = _slider_move(acb.SAMPLE)
    large = _slider_move(inputs.backup(folder / "slider.zip", 200))
    yield against("slider move: 200 MB backup / sample", large, small, 2)


def _lacks(part: str, given: Namespace) -> list[str]:
    lacking = [f"{peer} on PATH" for peer in NEEDS_PEERS.get(part, ()) if not shutil.which(peer)]
    if part in NEEDS_ACCOUNTS and not given.accounts:
        lacking.append("--accounts")
    return lacking


def main() -> int:
    every = backup, claude, records, codex, tenfold, startup, screen, scaling, slider
    parts = {part.__name__: part for part in every}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", default=list(parts), metavar="PART", help=", ".join(parts)
    )
    parser.add_argument("--accounts", type=Path, help="the folder of the public accounts' archives")
    parser.add_argument("--repeats", type=int, default=5, help="runs of each large command")
    parser.add_argument(
        "--scale",
        type=float,
        default=1,
        help="shrink the logs and the backup for a trial. The targets are meant for 1",
    )
    given = parser.parse_args()
    missed = False
    print("| Measure | Result | Target | Met | Times |\n|---|---|---|---|---|")
    for name in given.parts:
        if lacking := _lacks(name, given):
            print(f"Skipped {name}: it needs {' and '.join(lacking)}.", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory() as folder:
            for row in parts[name](Path(folder), given):
                print(row, flush=True)
                missed |= row.is_missed
    return missed


if __name__ == "__main__":
    sys.exit(main())
