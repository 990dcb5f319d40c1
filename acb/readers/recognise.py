"""Tell which agent wrote a file or folder, and which files to read."""

import os
import re
from collections import defaultdict
from pathlib import Path

from acb.readers import dsh, opensquilla, quorx
from acb_gauge.backup import is_backup, is_database, newest, open_database
from acb_gauge.errors import InputError

MAX_FILES = 500_000
PASS_INSTEAD = "Pass an Operit backup or export, an agent's log folder, or a usage table."
SIGNS = {  # in the first 64 KB of a JSON or JSON Lines file
    "dsh": r'\A\s*\{"type": ?"session",',
    "codex": r'"type": ?"(session_meta|turn_context|event_msg|response_item)"',
    "claude_code": r'"(parentUuid|leafUuid|isSidechain)"'
    r'|"type": ?"(user|assistant|file-history-snapshot|queue-operation)"',
    "operit_export": r'operit_chat_archive|"baseMessage"|"sender"\s*:',
    "opensquilla_export": r'"resolved"\s*:',
    "usage_rows": r'(?i)"(usage|usage_?metadata|prompt_?tokens|prompt)"\s*:',
}


def _kind_of_text(path: Path) -> str | None:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        head = file.read(1 << 16).strip()
    if "\0" in head:
        raise InputError(
            f"{path.name} is not UTF-8 text, a zip or a database. If it is text, save it again as UTF-8. {PASS_INSTEAD}"
        )
    if path.suffix.lower() not in (".json", ".jsonl", ".ndjson") and not head.startswith("{"):
        return "operit_export" if re.search(r"record.?type", head, re.I) else "table"
    return next((kind for kind, sign in SIGNS.items() if re.search(sign, head)), None)


def _kind_by_name(path: Path) -> str | None:
    if dsh.NAME.fullmatch(path.name) and (path.suffix == ".zstd" or _kind_of_text(path) == "dsh"):
        return "dsh"
    if re.fullmatch(r"rollout-.*\.jsonl(\.zst)?", path.name):
        return "codex"
    return "opensquilla" if path.name == "sessions.db" else "operit" if is_backup(path) else None


def _kind_of_file(path: Path) -> str:
    if not path.stat().st_size:
        raise InputError(f"{path.name} is empty. Copy it again, or pass another file.")
    if kind := _kind_by_name(path):
        return kind
    if is_database(path):
        with open_database(path) as database:
            return "opensquilla" if opensquilla.has_sessions(database) else "operit"
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path.name} is a workbook. Save the sheet as CSV UTF-8 and pass that.")
    with path.open("rb") as file:
        if file.read(2) == b"PK" or path.suffix.lower() == ".zip":
            return "operit"
    if kind := _kind_of_text(path):
        return kind
    raise InputError(f"{path.name} holds no token usage in a form that acb knows. {PASS_INSTEAD}")


def _survey(folder: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = defaultdict(list)
    logs, loose, seen = [], [], 0
    for parent, folders, names in os.walk(folder):
        here, seen = Path(parent), seen + len(names) + 1
        if seen > MAX_FILES:
            raise InputError(f"{folder} holds over {MAX_FILES:,} files. Pass the agent's own folder.")
        if quorx.is_home(here):
            found["quorx"].append(here)
            folders.clear()
            continue
        # An agent's home also holds keys, plug-ins and workspaces, which are none of our business.
        own = [name for name in folders if name in ("projects", "sessions", "archived_sessions", "state")]
        folders[:] = sorted(own or set(folders) - {"node_modules", ".git", ".venv", "__MACOSX"})
        for path in (here / name for name in sorted(names) if not name.startswith(".") and (here / name).is_file()):
            if kind := _kind_by_name(path):
                found[kind].append(path)
            elif path.suffix == ".jsonl" and not own:
                logs.append(path)
            elif path.suffix.lower() in (".csv", ".tsv", ".json") and (
                here == folder or path.name.startswith("chat_backup")
            ):
                loose.append(path)
    if not found.keys() - {"operit"} and any(_kind_of_text(path) == "claude_code" for path in logs):
        found["claude_code"] = logs
    for path in () if found else loose + logs:
        if kind := _kind_of_text(path):
            found[kind].append(path)
    return found


def recognise(path: Path) -> tuple[str, list[Path]]:
    """The kind of history, and its files."""
    if not path.exists():
        raise InputError(f"{path} does not exist. {PASS_INSTEAD}")
    if not path.is_dir():
        return _kind_of_file(path), [path]
    found = _survey(path)
    if not found:
        raise InputError(f"No history in {path}. {PASS_INSTEAD}")
    kind, files = next(iter(found.items()))
    if len(found) > 1 or (kind in ("table", "usage_rows") and len(files) > 1):
        choices = [file for files in found.values() for file in files[: 1 if len(found) > 1 else 5]]
        raise InputError(
            f"{path} holds more than one history: {', '.join(str(f.relative_to(path)) for f in choices)}. Pass one."
        )
    return kind, [newest(files) or path] if kind in ("operit", "operit_export") else files
