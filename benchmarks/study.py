"""`acb study` at the size of TraceLab's file: python -m benchmarks.study TRACE

TRACE is a small file in that format. Its people are repeated under new names, up to 357,000
requests from 43 people. Times are the processor's, so that a busy machine changes them less. It
needs Linux or macOS, and exits with 1 if a target is missed.
"""

import gzip
import json
import os
import sys
import tempfile
from argparse import ArgumentParser
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmarks.speed import ACB, PYTHON, Row, Run, against

REQUESTS = 357_000
PEOPLE = 43
FLOOR = """
import gzip, json, sys
for line in gzip.open(sys.argv[1]):
    json.loads(line)
"""


def enlarge(small: Path, large: Path) -> None:
    """Each new person has one old person's sessions, over and over, under new ids."""
    by_user: dict[str, list[dict[str, Any]]] = defaultdict(list)
    with gzip.open(small) as lines:
        for row in map(json.loads, lines):
            by_user[row["user"]].append(row)
    with gzip.open(large, "wt", compresslevel=1) as file:
        for person, rows in enumerate(islice(cycle(by_user.values()), PEOPLE)):
            for number in range(len(range(person, REQUESTS, PEOPLE))):
                copy, place = divmod(number, len(rows))
                row = rows[place]
                ids = ("session_id", "round_id", "turn_id", "trace_key")
                new = {key: f"{row[key]}-{person}-{copy}" for key in ids if row.get(key)}
                renamed = row | new | {"user": f"user_{person:08x}"}
                file.write(json.dumps(renamed, separators=(",", ":")) + "\n")


def run(*command: Any, output: Path) -> Run:
    words = list(map(str, command))
    with output.open("wb") as file:
        to_file = [(os.POSIX_SPAWN_DUP2, file.fileno(), 1)]
        process = os.posix_spawn(words[0], words, os.environ, file_actions=to_file)
        _, status, usage = os.wait4(process, 0)
    if status:
        raise SystemExit(f"{words[0]} failed.")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 976.6)
    return Run(usage.ru_utime + usage.ru_stime, megabytes, output.read_text(encoding="utf-8"))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    small = parser.parse_args().trace
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        large, output = folder / "large.jsonl.gz", folder / "output"
        enlarge(small, large)
        floor = run(PYTHON, "-c", FLOOR, large, output=output)
        study = run(ACB, "study", large, "--out", folder / "study", output=output)
    if not study.output.startswith(f"{PEOPLE} accounts and {REQUESTS:,} requests"):
        raise SystemExit(f"The study did not take in the whole file:\n{study.output}")
    name = f"{REQUESTS:,} TraceLab requests of {PEOPLE} people"
    rows = [
        against(f"{name}: study / json.loads, processor time", study, floor, 4),
        Row(f"{name}: study, peak MB", study.megabytes, 2000),
    ]
    print(*rows, sep="\n")
    sys.exit(any(row.is_missed for row in rows))


if __name__ == "__main__":
    main()
