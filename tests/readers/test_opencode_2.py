"""opencode 2's database and export, in the shapes that 2.2.5 writes. Times are seconds after
2026-12-01 00:00 UTC."""

import json
import sqlite3
from contextlib import closing

import pytest

import acb
from tests.helpers import T, run, write_json
from tests.readers import test_sessions as older
from tests.readers.logs import column
from tests.readers.test_sessions import columns


def message(second, kind, **data):
    return {"id": f"msg_{second:03}", "type": kind, "time": {"created": T + 1000 * second}} | data


def paid(second, fresh, read=0, write=0, kind="assistant", **data):
    tokens = {"input": fresh, "output": 10, "reasoning": 5, "cache": {"read": read, "write": write}}
    return message(
        second, kind, **{"tokens": tokens, "model": {"id": "gpt-5", "providerID": "openai"}} | data
    )


def tool(status, **state):
    return {
        "type": "tool",
        "id": "c",
        "name": "shell",
        "state": {"status": status, "input": {}} | state,
    }


MAIN = [
    message(1, "user", text="go"),
    paid(2, 1000, content=[tool("completed", content=[{"type": "text", "text": "1234567"}])]),
    paid(
        3, 100, 1000, 50, content=[tool("error", error={"type": "tool.execution", "message": "no"})]
    ),
    message(4, "idle", outcome="succeeded"),
    message(5, "synthetic", text="The job ended."),
    paid(
        6,
        20,
        1150,
        kind="compaction",
        status="failed",
        reason="auto",
        model=None,
        error={"type": "aborted"},
    ),
    paid(7, 30, 1150, kind="compaction", status="completed", reason="manual", summary="so far"),
    paid(8, 400, content=[]),
]
SESSIONS = [  # the id, the parent, the second at which it began, and its messages
    ("main", None, 0, MAIN),
    ("child", "main", 9, [message(10, "user", text="look"), paid(11, 700, agent="explore")]),
    ("fork", None, 20, [*MAIN[:2], message(21, "user", text="or"), paid(22, 60, 1000)]),
]


def as_database(folder, sessions, name="opencode.db"):
    with closing(sqlite3.connect(folder / name, isolation_level=None)) as database:
        database.executescript("""
            CREATE TABLE session_v2 (id, parent_id, directory, title, version, time_created);
            CREATE TABLE IF NOT EXISTS session_message (
                id, session_id, type, time_created, data);""")
        for key, parent, second, messages in sessions:
            row = key, parent, T + 1000 * second
            database.execute(
                "INSERT INTO session_v2 VALUES (?, ?, '/a/shop', 'new title', '2.2.5', ?)", row
            )
            for own in messages:
                data = json.dumps(
                    {name: value for name, value in own.items() if name not in ("id", "type")}
                )
                row = own["id"], key, own["type"], own["time"]["created"], data
                database.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, ?)", row)


def as_exports(folder, sessions):
    for key, parent, second, messages in sessions:
        info = {
            "id": key,
            "parentID": parent,
            "projectID": "p",
            "time": {"created": T + 1000 * second},
        }
        info["location"] = {"directory": "/a/shop"}
        write_json(folder / f"{key}.json", {"info": info, "messages": messages})


@pytest.mark.parametrize("forms", [[as_database], [as_exports], [as_database, as_exports]])
def test_each_form_gives_the_same_requests(tmp_path, forms):
    for form in forms:
        form(tmp_path, SESSIONS)
    account = acb.load(tmp_path)
    assert columns(
        account, "conversation_id", "purpose", "prompt_tokens", "cached_tokens", "previous_seq"
    ) == [
        *(("main", "chat", 1000, 0, None), ("main", "chat", 1150, 1000, 0)),
        *(
            ("main", "summary", 1170, 1150, None),
            ("main", "summary", 1180, 1150, None),
            ("main", "chat", 400, 0, 1),
        ),
        *(("child", "chat", 700, 0, None), ("fork", "chat", 1060, 1000, 0)),
    ]
    assert set(columns(account, "model", "output_tokens", "project")) == {("gpt-5", 15, "shop")}
    carried = columns(account, "tool_sizes", "user_size", "notice_size", "events")
    assert (carried[1], carried[4]) == (("7", 0, 0, ""), ("2", 0, 14, "interrupt"))
    assert columns(account, "session_id", "subagent_type")[5] == ("main", "explore")
    assert account.compactions[["state", "trigger"]].values.tolist() == [
        ["failed", "auto"],
        ["completed", "manual"],
    ]
    assert (account.skipped, set(account.files.passed_over)) == ({}, {""})


def test_a_database_is_recognised_under_any_name(tmp_path):
    as_database(tmp_path, SESSIONS[1:2], "copy.sqlite")
    assert columns(acb.load(tmp_path / "copy.sqlite"), "source", "prompt_tokens") == [
        ("opencode", 700)
    ]


def test_an_upgraded_database_counts_a_migrated_request_once_and_has_the_new_sessions(tmp_path):
    older.as_database(
        tmp_path, [older.session("a", older.reply(1, 100), older.reply(2, 200))]
    ).close()
    migrated = [paid(1, 100), paid(2, 200)]
    as_database(
        tmp_path, [("a", None, 0, [*migrated, paid(3, 300)]), ("b", None, 4, [paid(5, 500)])]
    )
    account = acb.load(tmp_path)
    assert columns(account, "conversation_id", "prompt_tokens") == [
        ("a", 100),
        ("a", 200),
        ("a", 300),
        ("b", 500),
    ]
    assert (set(account.conversations.title), account.skipped) == ({"new title"}, {})


def test_sessions_that_only_a_table_of_messages_names_are_counted_in_a_note(tmp_path):
    as_database(
        tmp_path,
        [("a", None, 0, [paid(1, 100)]), ("unlisted", None, 2, [paid(3, 200), paid(4, 300)])],
    )
    with closing(sqlite3.connect(tmp_path / "opencode.db")) as database:
        database.executescript("""
            DELETE FROM session_v2 WHERE id = 'unlisted';
            CREATE TABLE message_v3 (session_id);
            INSERT INTO message_v3 VALUES ('a'), ('unlisted'), ('later'), (NULL);""")
    account = acb.load(tmp_path)
    assert (column(account, "prompt_tokens"), account.skipped) == ([100], {"unread_sessions": 2})
    assert "messages of 2 chats that were not read" in " ".join(str(run("check", tmp_path)).split())
