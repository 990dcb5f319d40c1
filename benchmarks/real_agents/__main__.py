"""Run the checks, sealed off from the network, and print a table of the results.

python -m benchmarks.real_agents [--downloads FOLDER] [AGENT or CHECK ...]
"""

import argparse
import os
import platform
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import acb
from benchmarks.real_agents import caps, checks, start, terminal
from benchmarks.real_agents.checks import Result
from benchmarks.real_agents.job import Bench, Stuck
from benchmarks.real_agents.programs import (
    CLAUDE_CODE,
    CODEX,
    OPENCODE,
    OPENCODE_2,
    PI,
    PROGRAMS,
    Program,
)

Check = Callable[[Bench], Iterator[Result]]
CHECKS: dict[Check, list[Program]] = {
    checks.threshold: list(PROGRAMS),
    checks.upgrade: [OPENCODE_2],
    checks.lifetimes: [CLAUDE_CODE, PI],
    checks.breaks: [CLAUDE_CODE],
    checks.saving: [CLAUDE_CODE, CODEX],
    caps.caps: [CLAUDE_CODE, CODEX],
    start.switches: [CLAUDE_CODE, CODEX],
    start.unused: [CLAUDE_CODE, CODEX],
    start.trim: [CLAUDE_CODE, CODEX],
    terminal.guard: [CLAUDE_CODE, CODEX],
    terminal.idle: [CLAUDE_CODE],
}
USUAL = [
    check for check in CHECKS if check != terminal.idle
]  # that one takes an hour, so it runs only by name
# A network with loopback alone. The processes are apart too, so that no agent's daemon outlives the
# run.
SEAL = ["unshare", "-rn", "--pid", "--fork", "--kill-child", "--mount-proc"]
LOOPBACK_UP = ["sh", "-c", 'ip link set lo up && "$@"', "sh"]
OUTCOMES = {True: "passed", False: "failed", None: "skipped"}


def _node_version() -> tuple[int, ...]:
    said = subprocess.run(
        ["node", "--version"], capture_output=True, encoding="utf-8", check=True
    ).stdout
    return tuple(map(int, re.findall(r"\d+", said)))


def _why_not() -> str:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return "the pinned programs are for Linux on x86-64"
    if missing := [tool for tool in ("unshare", "ip", "npm", "node") if not shutil.which(tool)]:
        return f"it needs {', '.join(missing)}"
    if subprocess.run([*SEAL, *LOOPBACK_UP, "true"], capture_output=True).returncode:
        return "unshare is not allowed here, and the agents are never run without it"
    return ""


def _results(check: Check, bench: Bench) -> Iterator[Result]:
    if _node_version() < bench.program.node:
        yield Result(
            check.__name__,
            None,
            f"it needs Node.js {'.'.join(map(str, bench.program.node))} or later",
        )
        return
    try:
        yield from check(bench)
    except (Stuck, subprocess.TimeoutExpired, acb.InputError, ValueError) as error:
        yield Result(check.__name__, False, str(error))


def _run_sealed(runs: list[tuple[Check, Program]], downloads: Path) -> int:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SystemExit("The agents run only where there is no network but loopback.")
    outcomes = Counter[str]()
    print("| Agent | Check | Result | Seen |\n|---|---|---|---|")
    for check, program in runs:
        for result in _results(check, Bench(program, downloads, Path.home())):
            outcomes[OUTCOMES[result.passed]] += 1
            cells = [
                f"{program.name} {program.version}",
                result.check,
                OUTCOMES[result.passed],
                result.seen,
            ]
            print("|", " | ".join(" ".join(cell.split()) for cell in cells), "|", flush=True)
    print("\n" + ", ".join(f"{outcomes[outcome]} {outcome}" for outcome in OUTCOMES.values()))
    return 1 if outcomes["failed"] else 0


def main() -> int:
    agents = {program.name: program for program in PROGRAMS}
    names = {check.__name__: check for check in CHECKS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help=f"any of: {', '.join([*agents, *names])}")
    parser.add_argument(
        "--downloads",
        type=Path,
        default=Path(".venv/real_agents"),
        help="where the agents are kept",
    )
    parser.add_argument("--sealed", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if unknown := set(given.only) - {*agents, *names}:
        parser.error(f"no such agent or check: {', '.join(sorted(unknown))}")
    programs = [program for name, program in agents.items() if name in given.only] or PROGRAMS
    chosen = [check for name, check in names.items() if name in given.only] or USUAL
    runs = [
        (check, program) for program in programs for check in chosen if program in CHECKS[check]
    ]
    downloads = given.downloads.absolute()
    if given.sealed:
        return _run_sealed(runs, downloads)
    if reason := _why_not():
        print(f"Skipped: {reason}.")
        return 0
    for check, program in runs:
        if check == checks.upgrade:
            OPENCODE.install(downloads)
        if _node_version() >= program.node:
            program.install(downloads)
    with tempfile.TemporaryDirectory() as scratch:
        path = os.pathsep.join([os.path.dirname(shutil.which("node") or ""), os.defpath])
        again = [sys.executable, "-m", "benchmarks.real_agents", "--sealed", *sys.argv[1:]]
        return subprocess.run(
            [*SEAL, *LOOPBACK_UP, "env", "-i", f"HOME={scratch}", f"PATH={path}", *again]
        ).returncode


if __name__ == "__main__":
    sys.exit(main())
