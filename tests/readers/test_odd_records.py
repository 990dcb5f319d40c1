"""One odd record is counted, and costs no other. Each log here has three sound requests, of 100,
200 and 300 tokens."""

import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

import acb
from tests.helpers import Phone, T, write_json, write_lines
from tests.readers import test_opencode_2 as opencode_2
from tests.readers.logs import Session, Thread, column, stamp, usage
from tests.readers.test_sessions import (
    GEMINI,
    KIMI,
    Pi,
    as_database,
    as_exports,
    kimi_step,
    reply,
    said,
    session,
)

PROMPTS = [100, 200, 300]


def kimi(folder):
    odd = {"type": "context.append_loop_event", "event": None}
    write_lines(
        folder / "wire.jsonl",
        [KIMI, *kimi_step(1, 100), odd, *kimi_step(3, 200), *kimi_step(5, 300)],
    )


def kimi_cli(folder):
    lines = [
        {
            "timestamp": T / 1000 + n,
            "message": {"type": "StatusUpdate", "payload": {"token_usage": {"input_other": n}}},
        }
        for n in PROMPTS
    ]
    write_lines(
        folder / "wire.jsonl",
        [KIMI, {"timestamp": 1, "message": {"type": "SubagentEvent"}}, *lines],
    )


def pi(folder):
    write_lines(
        folder / "a.jsonl",
        Pi().answer(1, 100).answer(2, "many", parent=[]).answer(3, 200).answer(4, 300).lines,
    )


def gemini(folder):
    replies = [said(n // 100, "gemini", n) for n in PROMPTS]
    write_lines(folder / "a.jsonl", [GEMINI, replies[0], {"$set": None}, *replies[1:]])


def claude_code(folder):
    log = (
        Session()
        .answer(1, usage(0, 100))
        .answer(2, usage(0, 200), body={"diagnostics": {"cache_miss_reason": "?"}})
    )
    log.answer(3, usage(0, 300)).write(folder)


def codex(folder):
    odd = {"last_token_usage": {"input_tokens": "many"}}
    Thread("t").count(1, 100).event(2, "token_count", info=odd).count(3, 200).count(4, 300).write(
        folder
    )


def dsh(folder):
    events = [{"type": "assistant/message", "data": {"usage": {"inputTokens": n}}} for n in PROMPTS]
    events.insert(1, {"type": "request/header", "data": None})
    lines = [event | {"seq": seq, "time": T + seq} for seq, event in enumerate(events)]
    write_lines(folder / "session.jsonl", [{"type": "session", "id": "a", "createdAt": T}, *lines])


def quorx(folder):
    replies = [
        {"role": "assistant", "at": T + n, "stats": {"tokensIn": n, "llmCalls": 1}} for n in PROMPTS
    ]
    write_json(folder / "data/chats/a.json", {"id": "a", "agent": {"messages": [None, *replies]}})


def quorx_runs(folder):
    runs = [{"runId": f"r{n}", "ts": stamp(n), "tokensIn": n, "llmCalls": 1} for n in PROMPTS]
    write_lines(folder / "logs/runs.jsonl", [{"runId": "odd", "ts": None}, *runs])


def opencode_export(folder):
    as_exports(folder, [session("a", reply(1, 100), None, reply(2, 200), reply(3, 300))])


def opencode_part(folder):
    as_exports(
        folder,
        [session("a", reply(1, 100, parts=[{"type": "tool"}]), reply(2, 200), reply(3, 300))],
    )


def opencode_database(folder):
    with closing(as_database(folder, [session("a", *(reply(n, n) for n in PROMPTS))])) as database:
        database.execute("""INSERT INTO message VALUES ('odd', 'a', 0, '{"time": null}')""")


def opencode_2_database(folder):
    odd = opencode_2.paid(1, 5, model="gpt-5")
    opencode_2.as_database(
        folder, [("a", None, 0, [odd, *(opencode_2.paid(n, n) for n in PROMPTS)])]
    )


def opensquilla(folder, session="a", usage="{torn"):
    rows = [(session, T, usage), *(("a", T + n, json.dumps({"input_tokens": n})) for n in PROMPTS)]
    with closing(sqlite3.connect(folder / "sessions.db", isolation_level=None)) as database:
        database.executescript(f"""
            CREATE TABLE sessions (session_key, session_id, created_at);
            INSERT INTO sessions VALUES ('k', 'a', {T});
            CREATE TABLE transcript_entries (session_id, created_at, turn_usage, role);""")
        database.executemany("INSERT INTO transcript_entries VALUES (?, ?, ?, 'assistant')", rows)


def opensquilla_export(folder):
    messages = [
        {"role": "assistant", "timestamp": T + n, "usage": {"input_tokens": n}} for n in PROMPTS
    ]
    write_json(
        folder / "a.json",
        {"resolved": {"session_id": "a"}, "history": {"messages": [{}, *messages]}},
    )


def operit(folder, change="UPDATE messages SET sentAt = 'soon' WHERE rowid = 1"):
    packed = (
        Phone()
        .chat("a")
        .chat("b")
        .say("b", "user", 0)
        .turn("a", 1, (100, 0), (200, 100), (300, 200))
    )
    with zipfile.ZipFile(path := packed.write(folder / "backup.zip")) as archive:
        archive.extractall(folder)
    path.unlink()
    with closing(sqlite3.connect(folder / "app_database", isolation_level=None)) as database:
        database.execute(change)


def operit_export(folder):
    messages = [
        {"sender": "ai", "timestamp": T + n, "sentAt": T + n, "inputTokens": n} for n in PROMPTS
    ]
    odd = messages[0] | {"inputTokens": "many"}
    write_json(folder / "chat_backup.json", {"chats": [{"id": "a", "messages": [odd, *messages]}]})


LOGS = [
    *(
        kimi,
        kimi_cli,
        pi,
        gemini,
        claude_code,
        codex,
        dsh,
        quorx,
        quorx_runs,
        opensquilla,
        opensquilla_export,
    ),
    *(
        opencode_export,
        opencode_part,
        opencode_database,
        opencode_2_database,
        operit,
        operit_export,
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize("write", LOGS)
def test_an_odd_record_is_counted_and_the_rest_is_read(tmp_path, write):
    write(tmp_path)
    account = acb.load(tmp_path)
    assert (column(account, "prompt_tokens"), account.skipped) == (PROMPTS, {"unreadable_lines": 1})
    assert set(account.files.passed_over) == {""}


@pytest.mark.parametrize("odd", [7, ["x"], {"a": 1}])
def test_a_name_that_is_no_text_costs_no_request(tmp_path, odd):
    log = Pi(odd, cwd=odd).answer(1, 100, model=odd).add(2, "session_info", name=odd).answer(3, 200)
    write_lines(
        tmp_path / "a.jsonl", log.answer(4, 300, content=[{"type": "toolCall", "name": odd}]).lines
    )
    assert column(acb.load(tmp_path), "prompt_tokens") == PROMPTS


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: opensquilla(folder, "unlisted", '{"input_tokens": 900}'),
        lambda folder: operit(folder, "DELETE FROM chats WHERE id = 'b'"),
    ],
    ids=["opensquilla", "operit"],
)
def test_a_chat_that_only_the_messages_name_is_counted_in_a_note(tmp_path, write):
    write(tmp_path)
    account = acb.load(tmp_path)
    assert (column(account, "prompt_tokens"), account.skipped) == (PROMPTS, {"unread_sessions": 1})
