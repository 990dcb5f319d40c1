"""The public Claude Code and Codex accounts, from a folder of their archives."""

import json
import re
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

import acb

UUID = re.compile(rb"(-)[0-9a-f]{4}(-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12})")
ID_STARTS = (b'"msg_', b'"req_', b'"agentId":"', b"/agent-")
# The sizes that Claude Code 2.1.358 wrote against the stand-in.
TOOLS, TOOL_BYTES, SYSTEM_BYTES, BLOB_BYTES, PARAMS_BYTES, OTHER_BYTES = (
    12,
    2600,
    7300,
    3700,
    450,
    550,
)
BLOB_EVERY, NEW_SHAPE_EVERY = (
    15,
    100,
)  # requests. The second is a guess: that run never changed its prompt


@contextmanager
def unpacked(folder: Path) -> Iterator[dict[str, Path]]:
    """Each account's name, and a folder that holds its logs for the time being."""
    archives = sorted([*folder.glob("claude-*.tar.xz"), *folder.glob("codex-*.tar.xz")])
    if not archives:
        raise SystemExit(f"{folder} holds no claude-*.tar.xz or codex-*.tar.xz.")
    with tempfile.TemporaryDirectory() as scratch:
        places = {archive.name.partition(".")[0]: archive for archive in archives}
        for name, archive in places.items():
            with tarfile.open(archive) as packed:
                packed.extractall(Path(scratch, name), filter="data")
        yield {name: Path(scratch, name) for name in places}


def real_accounts(folder: Path, usage_only: bool = True) -> dict[str, acb.Account]:
    with unpacked(folder) as places:
        return {
            name: acb.load(place, settings=acb.Settings(), usage_only=usage_only)
            for name, place in places.items()
        }


def _under_new_ids(text: bytes, copy: int) -> bytes:
    mark = b"%04x" % copy
    for start in ID_STARTS:
        text = text.replace(start, start + mark)
    return UUID.sub(rb"\g<1>" + mark + rb"\g<2>", text)


def _records(response: dict[str, Any], number: int) -> Iterator[dict[str, Any]]:
    """Made-up records of a log's request with this number, as the newest versions write them before
    its response."""
    changes, tail = (
        number // NEW_SHAPE_EVERY,
        [sha256(b"%d %d" % (number, part)).hexdigest() for part in range(2)],
    )
    if number % NEW_SHAPE_EVERY == 0:
        tools = [
            {"name": f"Tool{tool}", "description": "x" * TOOL_BYTES, "input_schema": {}}
            for tool in range(TOOLS)
        ]
        shape = {
            "system": [{"type": "text", "text": "x" * SYSTEM_BYTES + f"\nEdit {changes}"}],
            "tools": tools,
        }
        yield {"type": "api-request-shape", "shapeHash": str(changes), "shape": shape}
    if number % BLOB_EVERY == 0:
        yield {
            "type": "api-request-blob",
            "hash": tail[1],
            "message": {"role": "user", "content": "x" * BLOB_BYTES},
        }
    yield {"type": "api-request-route", "provider": "firstParty"}
    yield {
        **{name: response.get(name) for name in ("sessionId", "timestamp", "version")},
        **{
            "type": "api-request",
            "id": f"r{number}",
            "shapeHash": str(changes),
            "requestDigest": "x" * OTHER_BYTES,
        },
        **{"base": f"r{number - 1}" if number else None, "keep": 2 * number, "tail": tail},
        "params": {"model": response["message"].get("model"), "betas": ["x" * PARAMS_BYTES]},
    }


def _with_records(log: bytes) -> bytes:
    lines: list[bytes] = []
    numbers: dict[str, int] = {}  # of the requests, by the id of the response
    for line in log.splitlines():
        row = (
            json.loads(line) if line.startswith(b"{") and line.endswith(b"}") else {}
        )  # a few lines are torn
        if row.get("type") == "assistant":
            if (name := row["message"]["id"]) not in numbers:
                numbers[name] = len(numbers)
                lines += [json.dumps(record).encode() for record in _records(row, numbers[name])]
            line = line.removesuffix(b"}") + b',"requestRef":"r%d"}' % numbers[name]
        lines.append(line)
    return b"\n".join([*lines, b""])


def repeated_logs(accounts: Iterable[Path], home: Path, copies: int, records: bool = False) -> Path:
    """A Claude Code home with that many copies of these accounts' logs, each under its own ids."""
    for projects in (found for account in accounts for found in account.glob("*/projects")):
        for log in projects.rglob("*.jsonl"):
            name, text = log.relative_to(projects).as_posix().encode(), log.read_bytes()
            text = _with_records(text) if records else text
            for copy in range(copies):
                file = home / "projects" / _under_new_ids(name, copy).decode()
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(_under_new_ids(text, copy))
    return home
