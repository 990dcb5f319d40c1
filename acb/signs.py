"""The signs by which the start of a file, or a folder, shows whose history it is. The agents' records name them."""

import re
from itertools import product
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from acb.readers.head import Head

CONVERSATION = "conversation_id|conversation|session_id|session|chat_id|thread_id"
USAGE = "usage|usage_metadata|prompt_tokens|input_tokens|prompt_token_count|total_input_tokens|cached_tokens|cached"


def is_quorx_home(folder: "Head") -> bool:
    return (folder.path / "data" / "chats").is_dir() or (folder.path / "logs" / "runs.jsonl").is_file()


def is_opensquilla(file: "Head") -> bool:
    return file.named(r"sessions\.db") or (
        not file.named(r"app_database|opencode.*\.db") and "transcript_entries" in file.tables
    )


def is_operit_backup(file: "Head") -> bool:
    """Also a zip that is damaged or from Operit2, so that the reader says what is wrong with it."""
    if file.is_zip and file.suffix != ".xlsx":
        return file.members is None or not {"app_database", "operit2.sqlite"}.isdisjoint(file.members)
    return file.named("app_database") or (file.is_database and not is_opencode(file))


def is_operit_export(file: "Head") -> bool:
    if not file.is_json:
        return file.has_columns("record_type", "chat_id", "message_timestamp")
    is_archive = file.has_keys("archiveType") and "operit_chat_archive" in file.text
    return is_archive or (file.has_keys("messages|chats") and '"sender"' in file.text and '"timestamp"' in file.text)


def is_opensquilla_export(file: "Head") -> bool:
    return file.has_keys("resolved", "history|preview") or file.has_keys("history", "transcript_id|turn_context")


def is_usage_rows(file: "Head") -> bool:
    in_response = file.has_keys(CONVERSATION, "response") and '"usage' in file.text
    return bool(file.records) and (in_response or file.has_keys(CONVERSATION, USAGE))


def is_dsh(file: "Head") -> bool:
    has_header = file.has_keys("id", "createdAt") and any(row.get("type") == "session" for row in file.records[:1])
    return has_header or file.named(r"session(\.v\d+)?\.jsonl\.zstd")


def is_opencode(file: "Head") -> bool:
    if file.is_database or file.suffix == ".db":
        return file.named(r"opencode.*\.db") or {"session", "part"} <= file.tables
    return file.has_keys("info", "messages|projectID") and bool(re.search('"(projectID|sessionID|parts)"', file.text))


def is_opencode_storage(folder: "Head") -> bool:
    return (folder.path / "message").is_dir() and (folder.path / "session").is_dir()


def is_pi(file: "Head") -> bool:
    """Also by its entries alone, for a log whose first line is torn."""
    has_header = any(row.get("type") == "session" and "cwd" in row for row in file.records[:2])
    is_entries = file.has_keys("type", "id", "parentId", "timestamp") and not file.has_keys("parentUuid|payload")
    return has_header or (is_entries and file.suffix == ".jsonl")


def is_gemini(file: "Head") -> bool:
    return file.has_keys("sessionId", "projectHash") or (
        file.named(r"session-.*\.jsonl?") and "chats" in file.path.parts
    )


def is_kimi(file: "Head") -> bool:
    return file.has_keys("type", "protocol_version") or file.named(r"wire\.jsonl")


def is_codex(file: "Head") -> bool:
    return file.has_keys("timestamp", "type", "payload") or file.named(r"rollout-.*\.jsonl(\.zst)?")


def is_claude_code(file: "Head") -> bool:
    if file.has_keys("parentUuid|leafUuid|isSidechain|isSnapshotUpdate"):
        return True
    is_lines = file.suffix != ".json" and file.has_keys("type", "sessionId|message")
    return is_lines or file.named(r"([0-9a-f-]{36}|agent-\w+)\.jsonl")


def is_table(file: "Head") -> bool:
    prompts = ("prompt_tokens", "input_tokens", "total_input_tokens", "prompt_token_count")
    flattened = "|".join(map("_".join, product(("", "response"), ("", "usage", "usage_metadata"), prompts)))
    other = f"{CONVERSATION}|time|timestamp|model"
    return file.suffix == ".xlsx" or file.has_columns(f"{USAGE}|prompt|{flattened}", other)
