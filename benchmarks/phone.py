"""The phone's answer against an earlier release's report, in one run: python -m benchmarks.phone
RELEASE

RELEASE is a folder with that release's tree, as from `git worktree add RELEASE 571efe5`. Set-up
downloads with pip.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import acb
from benchmarks import inputs
from benchmarks.speed import PYTHON, RELEASED, race

TARGET = 0.5
REPEATS = 3


def compare(release: Path, home: Path) -> bool:
    """Whether each ratio meets the target."""
    phone = {"HOME": str(home), "ACB_HOME": str(home)}
    subprocess.run(
        [PYTHON, Path(__file__).parents[1] / "install.py", "--operit", home],
        check=True,
        capture_output=True,
    )
    script = [PYTHON, str(home / "skills/cache_check/scripts/cache_check.py")]
    subprocess.run([*script, "--setup"], check=True, capture_output=True, env=os.environ | phone)
    backups = {
        "the sample with faults": acb.FAULTY_SAMPLE,
        "a 50 MB backup": inputs.backup(home / "large.zip", 50),
    }
    print(
        "| cache_check / the release's report, on | Result | Target | Met | Times "
        "|\n|---|---|---|---|---|"
    )
    ratios = []
    for name, backup in backups.items():
        report = [PYTHON, "-c", RELEASED, release, "report", backup, "--out", home / "released"]
        ours, theirs = race(
            [*script, "--zip", backup, "--out", home / "page"], report, repeats=REPEATS, **phone
        )
        ratios.append(ratio := ours.seconds / theirs.seconds)
        met = "yes" if ratio <= TARGET else "NO"
        print(
            f"| {name} | {ratio:.2f} | {TARGET} | {met} | {ours.seconds:.2f} s / "
            f"{theirs.seconds:.2f} s |",
            flush=True,
        )
    return max(ratios) <= TARGET


def main() -> int:
    if len(sys.argv) != 2 or not Path(sys.argv[1], "acb").is_dir():
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as home:
        return not compare(Path(sys.argv[1]).resolve(), Path(home))


if __name__ == "__main__":
    sys.exit(main())
