"""Tell by a file's name and its first bytes which reader it is for."""

import re
from pathlib import Path

from acb.agents import READERS
from acb.agents.head import JSON_SUFFIXES, PACKED, Head
from acb.agents.record import Reader
from acb.agents.table import TABLE, USAGE, USAGE_ROWS
from acb.agents.tracelab import TRACELAB
from acb.prefix.operit_log import is_log
from acb.readers.json_files import read_json
from acb.skills import InputError
from acb.words import problem

LOGS = (".jsonl", *PACKED)
TABLES = (".csv", ".tsv", ".xlsx")
HISTORY_SUFFIXES = (*LOGS, *JSON_SUFFIXES, *TABLES, ".zip", ".opsnapshot")
DATABASES = re.compile(
    r"(app_database|(sessions|opencode).*\.db|(operit-chats-|operit2).*\.sqlite)(-wal)?"
)
SIDE_CALLS = "calls.jsonl.record"  # beside a Claude Code session
OTHER_ARCHIVES = (".tar", ".gz", ".tgz", ".xz", ".bz2", ".7z", ".rar")
OTHER_WORKBOOKS = (".xls", ".ods")
# Hidden files, and those in which agents keep keys.
KEY_FILES = re.compile(
    r"\.|(o?auth|oauth_creds|config|credentials|keys?|mcp.*|models|secrets?|settings|tokens?)"
    r"(\.local)?\.json$"
)
EXPORT_NAMES = re.compile(r"usage_data.*\.zip|(amount|cost)-20\d\d-.*\.csv")  # DeepSeek's
KIT_COLUMNS = "evidence|previous_seq|lost_tokens"
# These are read with the database or the session that they belong to.
COMPANIONS = (
    *(f"{name}-{part}" for name in (".db", ".sqlite", "database") for part in ("wal", "shm")),
    SIDE_CALLS,
)


def may_be_history(path: Path) -> bool:
    """By its name alone. No other file in a folder is opened."""
    fits = (
        path.suffix.lower() in HISTORY_SUFFIXES
        or DATABASES.fullmatch(path.name)
        or path.name == SIDE_CALLS
    )
    return bool(fits) and not KEY_FILES.match(path.name)


def is_packed_trace(file: Head, named: bool) -> bool:
    """TraceLab's is the only gzip that is read. In a folder, its name must show JSON Lines."""
    may_be = file.suffix == ".gz" and (named or ".jsonl" in file.name)
    return may_be and TRACELAB.recognises(file)


def is_kit_output(file: Head) -> bool:
    if file.suffix == ".csv":  # a figure's numbers lie beside it
        return file.has_columns(KIT_COLUMNS) or file.path.with_suffix(".svg").exists()
    members = (file.members or []) if file.is_zip else []
    holds_logs = any(name.endswith(LOGS) or DATABASES.fullmatch(name) for name in members)
    return not holds_logs and not {"SKILL.md", "issue.md"}.isdisjoint(members)


def last_resort(file: Head) -> Reader:
    """For a file that the user named, and that no reader knows.

    It is taken for a table, so that the table reader says what it lacks.
    """
    if file.suffix in OTHER_WORKBOOKS:
        raise _other_workbook(file.path.name)
    if is_log(file.path):
        raise problem(
            "{name} is Operit's log, which is no history. Run acb diff on it, or pass an Operit "
            "backup.",
            name=file.path.name,
        )
    if file.is_binary:
        raise problem(
            "{name} is not UTF-8 text, a zip or a database. Pass an Operit backup or export, an "
            "agent's log folder, or a usage table.",
            name=file.path.name,
        )
    if file.is_json and not file.has_keys(f"{USAGE}|response"):
        if file.suffix == ".json" and not file.records:
            read_json(file.path)  # says so if it is cut off
        raise problem(
            "{name} holds no token usage in a form that acb knows. Pass an Operit backup or "
            "export, an agent's log folder, or a usage table (see docs/tables.md).",
            name=file.path.name,
        )
    return USAGE_ROWS if file.is_json else TABLE


def reader_of(head: Head, is_folder: bool) -> Reader | None:
    for reader in READERS:
        if reader.takes_folder == is_folder and reader.recognises(head):
            return reader
    return None


def reader_by_place(path: Path) -> Reader | None:
    """The reader of a file that lies where only one agent writes."""
    for reader in READERS:
        if reader.own_paths and re.search(reader.own_paths, path.as_posix()):
            return reader
    return None


def why_unknown(head: Head, shown: Path) -> InputError | None:
    """For a file that no reader knows, but that may have been meant as a table."""
    if head.suffix in OTHER_WORKBOOKS:
        return _other_workbook(shown)
    if head.suffix in TABLES or head.suffix == ".jsonl":
        return problem(
            "{name} was not read: acb does not know its columns. A usage table needs "
            "conversation_id, time, prompt_tokens and cached_tokens (see docs/tables.md).",
            name=shown,
        )
    return None


def _other_workbook(name: str | Path) -> InputError:
    return problem(
        "{name} is a workbook of a kind that acb does not read. Save the sheet as .xlsx or CSV.",
        name=name,
    )
