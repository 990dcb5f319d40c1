"""Speed and memory, as whole-process ratios from one run: python -m benchmarks.speed [PART...]

It needs Linux or macOS, and 2 GB in the temporary folder, or 12 GB for `tenfold`. The peers are
ccusage 20.0.24 and claude-cache-audit 0.1.0.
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
RELEASED = """
import glob, sys
tree = sys.argv.pop(1)
sys.path[:0] = [tree, *glob.glob(tree + "/skills/*/scripts")]
from acb.cli import main
main()
"""
COPIES_PER_GB = 4
NO_TARGET = float("inf")
Row = tuple[str, float, float, str]  # what, result, target, context


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def race(*commands: list[Any], repeats: int = 7, **variables: str) -> list[Run]:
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


def against(what: str, run: Run, base: Run, target: float) -> Row:
    return what, run.seconds / base.seconds, target, f"{run.seconds:.3f} s / {base.seconds:.3f} s"


def backup(folder: Path, given: Namespace) -> Iterator[Row]:
    path = inputs.backup(folder / "large.zip", 200)
    name = f"200 MB backup that packs {200e6 / path.stat().st_size:.1f} times"
    floor, gauge, check = race(
        [PYTHON, "-S", "-c", FLOOR, path], [*GAUGE, "--zip", path], [ACB, "check", path]
    )
    yield against(f"{name}: gauge / floor", gauge, floor, 1.2)
    yield f"{name}: gauge, peak MB", gauge.megabytes, 100, ""
    yield against(f"{name}: check / floor", check, floor, 2.5)
    yield f"{name}: check, peak MB", check.megabytes, 400, ""


def _claude_logs(home: Path, given: Namespace, gigabytes: int, records: bool = False) -> Path:
    with unpacked(given.accounts) as places:
        accounts = (place for name, place in places.items() if name.startswith("claude"))
        return repeated_logs(accounts, home, COPIES_PER_GB * gigabytes, records)


def claude(folder: Path, given: Namespace) -> Iterator[Row]:
    home, name = _claude_logs(folder / "claude", given, 1), "1 GB of Claude Code logs"
    ccusage, audit, check, report = race(
        ["ccusage", "claude", "daily", "--offline", "--json", "--timezone", "UTC"],
        ["claude-cache-audit", "--all", "--config-dir", home],
        [ACB, "check", home, "--json"],
        [ACB, "report", home, "--out", folder / "report"],
        repeats=5,
        HOME=str(folder),
        CLAUDE_CONFIG_DIR=str(home),
    )
    totals, result = json.loads(ccusage.output)["totals"], json.loads(check.output)
    prompts_apart = abs(totals["totalTokens"] - totals["outputTokens"] - result["prompt_tokens"])
    yield against(f"{name}: check / claude-cache-audit", check, audit, 1.0)
    yield against(f"{name}: check / ccusage", check, ccusage, NO_TARGET)
    yield against(f"{name}: report / check", report, check, 6)
    yield f"{name}: check, peak MB", check.megabytes, 500, ""
    yield (
        f"{name}: tokens apart",
        prompts_apart + abs(totals["cacheReadTokens"] - result["cached_tokens"]),
        0,
        "",
    )


def records(folder: Path, given: Namespace) -> Iterator[Row]:
    home = _claude_logs(folder / "claude", given, 1, records=True)
    commands = ["claude-cache-audit", "--all", "--config-dir", home], [ACB, "check", home, "--json"]
    audit, check = race(*commands, repeats=5, HOME=str(folder))
    name = "1 GB of Claude Code logs with request records added"
    yield against(f"{name}: check / claude-cache-audit", check, audit, 1.0)
    yield f"{name}: check, peak MB", check.megabytes, 500, ""


def tenfold(folder: Path, given: Namespace) -> Iterator[Row]:
    small, large = race(
        *([ACB, "check", _claude_logs(folder / str(size), given, size)] for size in (1, 10)),
        repeats=1,
    )
    sizes = f"{large.megabytes:.0f} MB / {small.megabytes:.0f} MB"
    yield (
        "10 GB of Claude Code logs / 1 GB: check, peak memory",
        large.megabytes / small.megabytes,
        10,
        sizes,
    )


def startup(folder: Path, given: Namespace) -> Iterator[Row]:
    with unpacked(given.accounts) as places:
        for name, path, target in (
            ("25 Claude Code requests", places["claude-session-share"], 0.67),
            ("617 Codex requests", places["codex-hk"], NO_TARGET),
            ("the sample", acb.SAMPLE, NO_TARGET),
        ):
            released = [PYTHON, "-c", RELEASED, given.release, "check", path]
            now, before = race([ACB, "check", path], released, repeats=21)
            yield against(f"{name}: check / the release's", now, before, target)


def latest(folder: Path, given: Namespace) -> Iterator[Row]:
    with unpacked(given.accounts) as places:
        for name, path, repeats in (
            ("1 GB of Claude Code logs", _claude_logs(folder / "claude", given, 1), 41),
            ("200 MB backup", inputs.backup(folder / "large.zip", 200), 41),
            ("25 Claude Code requests", places["claude-session-share"], 21),
            ("617 Codex requests", places["codex-hk"], 21),
            ("the sample", acb.SAMPLE, 21),
        ):
            released = [PYTHON, "-c", RELEASED, given.latest, "check", path]
            now, before = race([ACB, "check", path], released, repeats=repeats)
            yield against(f"{name}: check / the latest release's", now, before, 1.0)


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


def slider(folder: Path, given: Namespace) -> Iterator[Row]:
    moves = []
    for path in acb.SAMPLE, inputs.backup(folder / "slider.zip", 200):
        knob = acb.handoff_sliders(acb.load(path)).sliders["window_low"]
        moves.append(
            Run(
                median(
                    timeit.timeit(partial(setattr, knob, "value", 1000 * n), number=1)
                    for n in range(5)
                ),
                0,
                "",
            )
        )
    yield against("slider move: 200 MB backup / sample", moves[1], moves[0], 2.0)


def _lacks(part: str, given: Namespace) -> list[str]:
    needs = {
        "--accounts": given.accounts
        or part not in ("claude", "records", "tenfold", "startup", "latest"),
        "--release": given.release or part != "startup",
        "--latest": given.latest or part != "latest",
        "ccusage on PATH": shutil.which("ccusage") or part != "claude",
        "claude-cache-audit on PATH": shutil.which("claude-cache-audit")
        or part not in ("claude", "records"),
    }
    return [need for need, is_met in needs.items() if not is_met]


def main() -> int:
    every = backup, claude, records, tenfold, startup, latest, screen, scaling, slider
    parts = {part.__name__: part for part in every}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", default=list(parts), metavar="PART", help=", ".join(parts)
    )
    parser.add_argument("--accounts", type=Path, help="the folder of the public accounts' archives")
    parser.add_argument(
        "--release", type=Path, help="a release's tree, as from: git worktree add FOLDER 571efe5"
    )
    parser.add_argument("--latest", type=Path, help="the same for the latest release, ba6fa2a")
    given, missed = parser.parse_args(), False
    print("| Measure | Result | Target | Met | Times |\n|---|---|---|---|---|")
    for name in given.parts:
        if lacking := _lacks(name, given):
            print(f"Skipped {name}: it needs {' and '.join(lacking)}.", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory() as folder:
            for what, result, target, context in parts[name](Path(folder), given):
                shown = f"{result:.2f}" if context else f"{result:.0f}"
                judged = (
                    " | "
                    if target == NO_TARGET
                    else f"{target} | {'yes' if result <= target else 'NO'}"
                )
                print(f"| {what} | {shown} | {judged} | {context} |", flush=True)
                missed |= result > target
    return missed


if __name__ == "__main__":
    sys.exit(main())
