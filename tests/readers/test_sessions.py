"""opencode, pi, Gemini CLI and Kimi, in each form that they store. Times are seconds after
2026-12-01 00:00 UTC."""

import hashlib
import json
import shutil
import sqlite3
import tarfile
import tempfile
from contextlib import closing

import pandas as pd
import pytest

import acb
from acb.agents import agent_of, usual_folders
from acb.agents.record import InUse
from acb.answer import Answer
from tests.helpers import T, write_json, write_lines
from tests.readers.logs import column, stamp

REAL = [
    "gemini-session-bridge",
    "kimi-agent-sessions",
    "opencode-gatomia",
    "opencode-session-bridge",
    "pi-auth-go",
]


@pytest.fixture(params=[False, True], ids=["whole", "usage_only"])
def load(request):
    return lambda path: acb.load(path, usage_only=request.param)


def columns(account, *names):
    return list(zip(*(column(account, name) for name in names), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL)
def test_real_accounts_match_an_independent_count_however_they_are_loaded(data, tmp_path, name):
    with tarfile.open(data / "accounts" / f"{name}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    rows = acb.load(tmp_path).requests
    known = json.loads((data / "accounts" / "other-agents.json").read_text(encoding="utf-8"))[name]
    assert {
        "requests": len(rows),
        **rows[["prompt_tokens", "cached_tokens", "output_tokens"]].sum(),
    } == known
    assert set(rows["source"]) == {name.partition("-")[0]}
    pd.testing.assert_frame_equal(acb.load(tmp_path, usage_only=True).requests, rows)


class Pi:
    def __init__(self, name="s", second=0, **header):
        self.lines = [
            {
                "type": "session",
                "version": 3,
                "id": name,
                "timestamp": stamp(second),
                "cwd": "/a/shop",
            }
        ]
        self.lines[0] |= header

    def add(self, second, kind, parent="", **fields):
        parent = (self.lines[-1]["id"] if self.lines[1:] else None) if parent == "" else parent
        self.lines.append(
            {"type": kind, "id": f"e{second}", "parentId": parent, "timestamp": stamp(second)}
            | fields
        )
        return self

    def says(self, second, role, parent="", **message):
        return self.add(
            second, "message", parent, message={"role": role, "content": "abc"} | message
        )

    def answer(self, second, fresh, read=0, write=0, **message):
        used = {
            "input": fresh,
            "cacheRead": read,
            "cacheWrite": write,
            "output": 9,
            "cost": {"total": 0.5},
        }
        known = {
            "content": [],
            "model": "claude-sonnet-4-5",
            "provider": "anthropic",
            "usage": used,
        }
        return self.says(
            second, "assistant", **known | {"timestamp": T + 1000 * second - 500} | message
        )


def test_pi_pays_for_abandoned_branches_and_follows_ancestors(tmp_path, load):
    call = [{"type": "toolCall", "id": "c", "name": "read", "arguments": {}}]
    log = (
        Pi()
        .says(1, "user")
        .answer(2, 100, 0, 900, content=call)
        .says(3, "toolResult", toolCallId="c", content="12345")
    )
    log.answer(4, 200, 1000).says(5, "user").answer(6, 300, 1200)
    log.add(7, "branch_summary", "e4", summary="x", usage={"input": 70, "output": 1}).says(
        8, "user"
    ).answer(9, 50, 1200)
    log.add(10, "usage", usage={"input": 0, "cacheRead": 1250, "output": 0})
    log.add(
        11, "compaction", summary="s", tokensBefore=1250, usage={"input": 800, "output": 40}
    ).answer(12, 400)
    log.answer(13, 0, usage={"input": 0, "output": 0}, stopReason="error").answer(14, 20, 400)
    account = load(write_lines(tmp_path / "a.jsonl", log.lines))
    assert columns(account, "purpose", "prompt_tokens", "previous_seq", "events") == [
        *(
            ("chat", 1000, None, ""),
            ("chat", 1200, 0, ""),
            ("chat", 1500, 1, ""),
            ("other", 70, None, ""),
        ),
        *(("chat", 1250, 1, "rollback"), ("other", 1250, None, ""), ("summary", 800, None, "")),
        *(("chat", 400, 4, ""), ("chat", 420, 7, "api_error")),
    ]
    assert columns(account, "tools", "tool_sizes", "user_size")[:2] == [
        ("", "", 3),
        ("read", "5", 0),
    ]
    assert (account.requests.after_summary[7], set(account.requests.model)) == (
        True,
        {"claude-sonnet-4-5"},
    )
    assert (account.requests.recorded_cost[0], account.requests.project[0]) == (0.5, "shop")


def test_a_pi_fork_and_an_earlier_copy_add_only_what_is_new(tmp_path):
    log = Pi().says(1, "user").answer(2, 1000).says(3, "user").answer(4, 200, 1000)
    fork = Pi("f", 50, parentSession="/gone/s.jsonl")
    fork.lines += log.lines[1:3]
    write_lines(tmp_path / "a.jsonl", fork.says(51, "user").answer(52, 70, 1000).lines)
    write_lines(tmp_path / "b.jsonl", log.lines[:3])
    write_lines(tmp_path / "c.jsonl", log.lines)
    account = acb.load(tmp_path)
    assert columns(account, "conversation_id", "prompt_tokens", "previous_seq", "events") == [
        *(("s", 1000, None, ""), ("s", 1200, 0, ""), ("f", 1070, 0, "fork"))
    ]
    assert list(account.messages.conversation_id) == ["s", "s", "f"]  # the three questions


def test_pi_states_what_changed_in_the_prompt(tmp_path, load):
    log = Pi().says(
        1,
        "system",
        content="",
        sections={"cwd": "/a"},
        toolsAdded=[{"name": "read"}, {"name": "write"}],
    )
    log.answer(2, 9000).says(
        3, "system", content="", sections={"tools": "x"}, toolsRemoved=[{"name": "write"}]
    )
    log.answer(4, 9100).says(5, "system", content="", sections={"skills": "SECRET"}).answer(6, 9200)
    log.add(7, "context_edit", targetId="e2").answer(8, 9300).answer(9, 100, 9300)
    account = load(write_lines(tmp_path / "a.jsonl", log.lines))
    assert columns(account, "stated_cause", "stated_change")[1:] == [
        *(("tools_changed", "tools: -write"), ("system_changed", "system prompt")),
        *(("messages_changed", "earlier messages replaced"), (None, None)),
    ]
    assert list(account.tools_offered.tool) == ["read", "write", "read"]
    assert not acb.misses(account).can_act.any()


def test_pis_first_format_has_no_ids(tmp_path):
    lines = Pi().says(1, "user").answer(2, 1000).answer(3, 10, 1000).lines
    plain = [{key: line[key] for key in line.keys() - {"id", "parentId"}} for line in lines[1:]]
    account = acb.load(write_lines(tmp_path / "a.jsonl", [lines[0] | {"version": None}, *plain]))
    assert columns(account, "previous_seq", "events") == [(None, ""), (0, "")]


def test_oh_my_pi_has_a_title_line_side_calls_subagents_and_its_own_settings(tmp_path):
    log = Pi().says(1, "user").answer(2, 5000)
    log.add(
        70, "model_usage", "e1", purpose="title", model="small", usage={"input": 30, "output": 2}
    )
    log.says(71, "user", "e2").answer(72, 10, 5000)
    folder = tmp_path / "agent" / "sessions" / "p"
    write_lines(folder / "t_s.jsonl", [{"type": "title", "title": "Shop"}, *log.lines])
    write_lines(folder / "t_s" / "Task.jsonl", Pi("child", 80).answer(81, 700).lines)
    (tmp_path / "agent" / "config.yml").write_text("theme: dark", encoding="utf-8")
    account = acb.load(tmp_path)
    assert columns(account, "purpose", "session_id", "subagent", "events")[-3:] == [
        *(("title", "s", False, ""), ("chat", "s", False, ""), ("chat", "s", True, ""))
    ]
    assert account.conversations.title[0] == "Shop"
    advice = Answer.of(account).advice["pi"]
    assert advice.setting("summary_at").keys(60_000, advice.in_use) == {
        "compaction": {"thresholdTokens": 60_000}
    }
    assert (advice.agent.settings_file, advice.is_unreadable) == ("~/.omp/agent/config.yml", False)


def reply(second, fresh, read=0, output=10, reasoning=0, parts=(), **info):
    tokens = {
        "input": fresh,
        "output": output,
        "reasoning": reasoning,
        "cache": {"read": read, "write": 0},
    }
    known = {
        "role": "assistant",
        "time": {"created": T + 1000 * second},
        "modelID": "gpt-5",
        "providerID": "openai",
    }
    info = (
        {"id": f"m{second:03}", "cost": 0, "tokens": tokens | info.pop("tokens", {})} | known | info
    )
    return {"info": info, "parts": [*parts, {"type": "step-finish", "tokens": info["tokens"]}]}


def question(second, *parts):
    info = {
        "id": f"m{second:03}",
        "role": "user",
        "time": {"created": T + 1000 * second},
        "summary": {"diffs": []},
    }
    return {"info": info, "parts": list(parts) or [{"type": "text", "text": "go"}]}


def session(name, *messages, second=0, **info):
    known = {
        "id": name,
        "projectID": "p",
        "directory": "/a/shop",
        "title": name,
        "version": "1.19.6",
    }
    return {
        "info": known | {"time": {"created": T + 1000 * second}} | info,
        "messages": list(messages),
    }


def as_exports(folder, sessions):
    for stored in sessions:
        write_json(folder / f"{stored['info']['id']}.json", stored)


def as_storage(folder, sessions):
    for stored in sessions:
        name = stored["info"]["id"]
        write_json(folder / "storage/session/p" / f"{name}.json", stored["info"])
        for message in stored["messages"]:
            key = name + message["info"]["id"]
            write_json(folder / "storage/message" / name / f"{key}.json", message["info"])
            for number, part in enumerate(message["parts"]):
                write_json(folder / "storage/part" / key / f"{number}.json", part)


def as_database(folder, sessions, name="opencode.db"):
    """Returns the open connection. All that it wrote is still in the write-ahead log."""
    folder.mkdir(exist_ok=True)
    database = sqlite3.connect(folder / name, isolation_level=None)
    database.executescript("""
        PRAGMA journal_mode = WAL;
        CREATE TABLE session (id, parent_id, directory, title, version, time_created);
        CREATE TABLE message (id, session_id, time_created, data);
        CREATE TABLE part (id, message_id, session_id, data);
        CREATE TABLE session_message (id, session_id, type, time_created, data);
        CREATE TABLE credential (value); CREATE TABLE account (access_token);""")
    for stored in sessions:
        about = stored["info"]
        row = [
            *map(about.get, ("id", "parentID", "directory", "title", "version")),
            about["time"]["created"],
        ]
        database.execute("INSERT INTO session VALUES (?, ?, ?, ?, ?, ?)", row)
        for message in stored["messages"]:
            key, info = about["id"] + message["info"]["id"], message["info"]
            row = key, about["id"], info["time"]["created"], json.dumps(info)
            database.execute("INSERT INTO message VALUES (?, ?, ?, ?)", row)
            for number, part in enumerate(message["parts"]):
                database.execute(
                    "INSERT INTO part VALUES (?, ?, ?, ?)",
                    (number, key, about["id"], json.dumps(part)),
                )
    return database


def opencode_sessions():
    state = {
        "status": "completed",
        "input": {},
        "output": "1234567",
        "time": {"compacted": T + 4500},
    }
    tool = {"type": "tool", "tool": "bash", "callID": "c", "state": state}
    start = [question(1), reply(2, 1000, parts=[tool]), reply(3, 200, 1000)]
    summary = [
        question(6, {"type": "compaction", "auto": True}),
        reply(7, 900, summary=True),
        reply(8, 500),
    ]
    return [
        session("main", *start, question(4), reply(5, 1100, cost=0.25), *summary),
        session("child", question(10), reply(11, 700, agent="explore"), second=9, parentID="main"),
        session("a-fork", *start, question(21), reply(22, 50, 1200), second=20),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "forms", [[as_exports], [as_storage], [as_database], [as_exports, as_storage, as_database]]
)
def test_opencode_gives_the_same_in_each_form_and_in_all_at_once(tmp_path, load, forms):
    live = [form(tmp_path, opencode_sessions()) for form in forms]
    account = load(tmp_path)
    assert columns(
        account, "conversation_id", "purpose", "prompt_tokens", "previous_seq", "events"
    ) == [
        *(
            ("main", "chat", 1000, None, ""),
            ("main", "chat", 1200, 0, ""),
            ("main", "chat", 1100, 1, "microcompact"),
        ),
        *(("main", "summary", 900, None, ""), ("main", "chat", 500, 2, "")),
        *(("child", "chat", 700, None, ""), ("a-fork", "chat", 1250, 1, "fork microcompact")),
    ]
    assert columns(account, "tools", "tool_sizes", "recorded_cost")[1:3] == [
        ("bash", "7", None),
        ("", "", 0.25),
    ]
    assert columns(account, "session_id", "subagent_type")[5] == ("main", "explore")
    assert account.compactions[["trigger", "step"]].values.tolist() == [["auto", 3]]
    assert set(account.files.passed_over) == {""}
    for database in filter(None, live):
        database.close()


def test_opencode_counts_reasoning_once_and_every_request_under_one_id(tmp_path):
    held, apart = (
        {"tokens": {"total": total}, "output": 30, "reasoning": 20} for total in (130, 250)
    )
    steps = reply(5, 400, parts=reply(0, 300)["parts"])
    as_exports(
        tmp_path,
        [session("a", reply(1, 100, id="one", **held), reply(2, 200, id="one", **apart), steps)],
    )
    as_exports(tmp_path, [session("old", reply(9, 500, output=30, reasoning=20), version="1.2.5")])
    assert columns(acb.load(tmp_path), "prompt_tokens", "output_tokens") == [
        *((100, 30), (200, 50), (300, 10), (400, 10), (500, 30))
    ]


def test_opencodes_newer_table_goes_on_from_the_older(tmp_path):
    with closing(as_database(tmp_path, [session("a", reply(1, 100))], "work.sqlite")) as database:
        for second, fresh in (1, 100), (2, 200):
            data = {key: reply(second, fresh)["info"][key] for key in ("time", "tokens")} | {
                "model": {"id": "gpt-5"}
            }
            row = second, T + 1000 * second, json.dumps(data)
            database.execute("INSERT INTO session_message VALUES (?, 'a', 'assistant', ?, ?)", row)
    assert columns(acb.load(tmp_path / "work.sqlite"), "model", "prompt_tokens") == [
        ("gpt-5", 100),
        ("gpt-5", 200),
    ]


def test_opencodes_keys_are_never_asked_for_and_no_copy_stays(tmp_path, monkeypatch):
    home, scratch, queries, connect = (
        tmp_path / "opencode",
        tmp_path / "scratch",
        [],
        sqlite3.connect,
    )
    as_database(home, opencode_sessions()).close()
    write_lines(home / "snapshot" / "a.jsonl", Pi().answer(1, 5).lines)
    stored = {path: path.read_bytes() for path in home.rglob("*.*")}

    def watched(path):
        database = connect(path)
        database.set_trace_callback(queries.append)
        return database

    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(sqlite3, "connect", watched)
    assert list(acb.load(home).files.path) == [str(home / "opencode.db")]
    assert queries and not any("credential" in query or "account" in query for query in queries)
    assert (list(scratch.iterdir()), {path: path.read_bytes() for path in home.rglob("*.*")}) == (
        [],
        stored,
    )


def said(second, kind, prompt=None, cached=0, **fields):
    tokens = prompt and {"input": prompt, "cached": cached, "output": 7, "thoughts": 3, "tool": 0}
    model = {"tokens": tokens, "model": "gemini-2.5-pro"} if kind == "gemini" else {}
    return (
        {"id": f"g{second}", "timestamp": stamp(second), "type": kind, "content": "abcd"}
        | model
        | fields
    )


GEMINI = {"sessionId": "s", "projectHash": "h", "startTime": stamp(0), "kind": "main"}


def test_gemini_counts_twins_rewrites_and_rewinds_once(tmp_path, load):
    result = [{"functionResponse": {"response": {"output": "123456"}}}]
    call = {"id": "c", "name": "grep", "args": {}, "result": result, "timestamp": stamp(3)}
    start = [said(1, "user"), said(2, "gemini", 1000, toolCalls=[call])]
    lines = [
        GEMINI,
        start[0],
        said(2, "gemini"),
        start[1],
        said(4, "gemini", 1200, 1000),
        said(5, "user"),
    ]
    lines += [
        said(6, "gemini", 1500, 1200),
        {"$rewindTo": "g5"},
        said(7, "user"),
        said(8, "gemini", 1250, 1200),
    ]
    lines += [{"$set": {"messages": [*start, said(9, "user")], "summary": "Shop"}}]
    chats = tmp_path / ".gemini/tmp/shop/chats"
    write_json(chats / "session-1.json", GEMINI | {"messages": start})
    write_lines(chats / "session-1.jsonl", lines)
    write_lines(
        chats / "s/c.jsonl",
        [GEMINI | {"sessionId": "c", "kind": "subagent"}, said(20, "gemini", 600)],
    )
    write_json(chats.parent / "logs.json", [{"sessionId": "s", "type": "user", "message": "go"}])
    (chats.parent / ".project_root").write_text("/a/shop\n", encoding="utf-8")
    account = load(tmp_path / ".gemini")
    assert columns(account, "prompt_tokens", "previous_seq", "events", "tools", "subagent") == [
        *((1000, None, "", "", False), (1200, 0, "", "grep", False), (1500, 1, "", "", False)),
        *((1250, 1, "rollback", "", False), (600, None, "", "", True)),
    ]
    assert set(columns(account, "output_tokens", "session_id", "project")) == {(10, "s", "shop")}
    assert (account.conversations.title[0], set(account.files.passed_over)) == ("Shop", {""})


@pytest.mark.parametrize(
    ("between", "is_summary"),
    [
        (said(3, "info"), True),
        ({"$patch": {"removeIds": ["g2"]}}, True),
        ({"$set": {"messages": [said(3, "user")]}}, True),
        ({"$patch": {"updates": [{"id": "g2"}], "removeIds": ["g1"]}}, False),
        ({"$set": {"messages": [said(2, "gemini", 80_000)]}}, False),
    ],
)
def test_a_smaller_gemini_prompt_follows_a_summary_unless_every_reply_was_kept(
    tmp_path, between, is_summary
):
    lines = [
        GEMINI,
        said(1, "user"),
        said(2, "gemini", 80_000),
        between,
        said(4, "gemini", 40_000, 9000),
    ]
    account = acb.load(write_lines(tmp_path / "a.jsonl", lines))
    assert columns(account, "after_summary", "events")[1:] == [
        (is_summary, "" if is_summary else "microcompact")
    ]
    assert account.skipped == ({"calls_without_usage": 1} if is_summary else {})


def wire(second, kind, /, **fields):
    return {"type": kind, "time": T + 1000 * second} | fields


def kimi_step(second, fresh, read=0, system="a", tools="x", kind="loop"):
    used = {"inputOther": fresh, "inputCacheRead": read, "inputCacheCreation": 0, "output": 9}
    events = [
        {"type": "tool.call", "toolCallId": f"c{second}", "name": "Bash", "args": {}},
        {"type": "tool.result", "toolCallId": f"c{second}", "result": {"output": "x" * second}},
        {"type": "step.end", "usage": used},
    ]
    return [
        wire(
            second,
            "llm.request",
            kind=kind,
            model="kimi-k2.5",
            systemPromptHash=system,
            toolsHash=tools,
        ),
        *(
            wire(second, "context.append_loop_event", event=event)
            for event in events
            if kind == "loop"
        ),
        wire(
            second + 1,
            "usage.record",
            model="alias",
            usage=used,
            usageScope="turn" if kind == "loop" else "session",
        ),
    ]


def kimi_turn(second):
    return wire(
        second,
        "context.append_message",
        message={"role": "user", "content": "go", "origin": {"kind": "user"}},
    )


KIMI = {"type": "metadata", "protocol_version": "1.5"}


def test_kimi_code_states_causes_and_counts_summaries_undos_and_forks(tmp_path, load):
    start = [KIMI, kimi_turn(1), *kimi_step(2, 9000), *kimi_step(4, 9100, system="b")]
    rest = [
        kimi_turn(6),
        *kimi_step(7, 9200, system="b", tools="y"),
        wire(9, "context.undo", count=1),
        kimi_turn(10),
    ]
    rest += [*kimi_step(11, 50, 9100, "b"), *kimi_step(13, 10, 9150, kind="compaction")]
    rest += [
        wire(15, "context.apply_compaction", summary="s", tokensBefore=9150),
        *kimi_step(16, 4000, system="b"),
    ]
    folder = tmp_path / ".kimi-code/sessions/wd"
    write_lines(folder / "one/agents/main/wire.jsonl", start + rest)
    write_json(folder / "one/state.json", {"title": "Shop", "cwd": "/a/shop"})
    write_lines(folder / "one/agents/agent-0/wire.jsonl", [KIMI, *kimi_step(20, 700)])
    fork = [
        *start,
        wire(30, "forked", note="x" * 9000),
        kimi_turn(31),
        *kimi_step(32, 30, 9100, "b"),
    ]
    write_lines(folder / "a-fork/agents/main/wire.jsonl", fork)
    account = load(tmp_path / ".kimi-code")
    assert columns(
        account,
        "conversation_id",
        "purpose",
        "prompt_tokens",
        "previous_seq",
        "stated_cause",
        "events",
    ) == [
        *(("one", "chat", 9000, None, None, ""), ("one", "chat", 9100, 0, "system_changed", "")),
        *(
            ("one", "chat", 9200, 1, "tools_changed", ""),
            ("one", "chat", 9150, 1, None, "rollback"),
        ),
        *(("one", "summary", 9160, None, None, ""), ("one", "chat", 4000, 3, None, "")),
        *(("one/agent-0", "chat", 700, None, None, ""), ("a-fork", "chat", 9130, 1, None, "fork")),
    ]
    assert columns(account, "model", "tool_sizes", "project")[:2] == [
        ("kimi-k2.5", "", "shop"),
        ("kimi-k2.5", "2", "shop"),
    ]
    assert (account.requests.after_summary[5], account.conversations.title[0]) == (True, "Shop")


def old_wire(second, kind, **payload):
    return {"timestamp": T / 1000 + second, "message": {"type": kind, "payload": payload}}


def status(second, key, fresh, read=0):
    used = {"input_other": fresh, "input_cache_read": read, "input_cache_creation": 0, "output": 9}
    return old_wire(second, "StatusUpdate", token_usage=used, message_id=key)


def test_kimi_cli_counts_a_subagent_and_a_fork_once(tmp_path, load):
    call = old_wire(3, "ToolCall", id="c", function={"name": "Agent", "arguments": "{}"})
    start = [
        KIMI,
        old_wire(1, "TurnBegin", user_input="go"),
        old_wire(2, "StepBegin"),
        call,
        status(3, "a", 1000),
    ]
    rest = [old_wire(5.01, "SubagentEvent", agent_id="k", event=status(5, "b", 700)["message"])]
    rest += [
        old_wire(6, "ToolResult", tool_call_id="c", return_value={"output": "123"}),
        old_wire(7, "StatusUpdate"),
    ]
    rest += [
        status(8, "c", 200, 1000),
        old_wire(9, "StepBegin"),
        old_wire(10, "CompactionEnd"),
        status(11, "d", 400),
    ]
    folder = tmp_path / "sessions" / hashlib.md5(b"/a/shop").hexdigest()
    write_json(tmp_path / "kimi.json", {"work_dirs": [{"path": "/a/shop"}]})
    write_lines(folder / "s/wire.jsonl", start + rest)
    write_lines(folder / "s/context.jsonl", [{"role": "_usage", "token_count": 5}])
    write_lines(folder / "s/subagents/k/wire.jsonl", [KIMI, status(5, "b", 700)])
    write_lines(folder / "f/wire.jsonl", [*start, status(20, "e", 30, 1000)])
    account = load(tmp_path)
    assert columns(
        account, "conversation_id", "prompt_tokens", "previous_seq", "tools", "after_summary"
    ) == [
        *(
            ("s", 1000, None, "", False),
            ("s/k", 700, None, "", False),
            ("s", 1200, 0, "Agent", False),
        ),
        *(("s", 400, 2, "", True), ("f", 1030, 0, "", False)),
    ]
    assert set(columns(account, "model", "version", "project")) == {("unknown", "kimi-cli", "shop")}
    assert (account.skipped, set(account.files.passed_over)) == ({"calls_without_usage": 1}, {""})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", json.dumps(Pi(version=4).lines[0]), "version 4 of pi's log format"),
        (
            "wire.jsonl",
            json.dumps(KIMI | {"protocol_version": "3.0"}),
            "version 3.0 of Kimi's log format",
        ),
        ("a.json", json.dumps(session("a", reply(1, 5)))[:-40], "a.json"),
        ("a.json", json.dumps(session("a") | {"messages": 7}), "a.json is damaged"),
        ("a.json", json.dumps(GEMINI | {"messages": [said(1, "gemini", 5)]})[:-9], "a.json"),
        ("opencode.db", "not a database", "opencode.db is damaged"),
    ],
)
def test_an_unknown_version_or_a_damaged_file_is_named_and_blocks_no_other(
    tmp_path, name, content, message
):
    (tmp_path / name).write_text(content, encoding="utf-8")
    with pytest.raises(acb.InputError, match=message):
        acb.load(tmp_path)
    write_lines(tmp_path / "good.jsonl", Pi("good").answer(1, 700).lines)
    account = acb.load(tmp_path)
    assert (column(account, "prompt_tokens"), sorted(account.files.passed_over)) == (
        [700],
        ["", "passed.unreadable"],
    )


def test_a_log_with_a_torn_first_line_counts_once_beside_its_copy(tmp_path):
    logs = {
        "pi/a.jsonl": Pi().says(1, "user").answer(2, 100).lines,
        "chats/session-a.jsonl": [GEMINI, said(3, "gemini", 200)],
        "s/wire.jsonl": [KIMI, *kimi_step(4, 300)],
    }
    for name, lines in logs.items():
        torn = write_lines(tmp_path / "torn" / name, lines)
        torn.write_bytes(torn.read_bytes()[20:])
    assert column(acb.load(tmp_path), "prompt_tokens") == [100, 200, 300]
    for name, lines in logs.items():
        write_lines(tmp_path / "whole" / name, lines)
    assert column(acb.load(tmp_path), "prompt_tokens") == [100, 200, 300]


def test_a_damaged_file_in_opencodes_storage_is_named(tmp_path):
    as_storage(tmp_path, [session("a", reply(1, 100), reply(2, 200))])
    (tmp_path / "storage/message/a/am001.json").write_text('{"role": "assi', encoding="utf-8")
    account = acb.load(tmp_path)
    assert (
        column(account, "prompt_tokens") == [200]
        and "am001.json is cut off" in account.files.problem[1]
    )


def test_a_zip_of_opencodes_home(tmp_path):
    as_storage(tmp_path / "opencode", opencode_sessions()[:1])
    with closing(as_database(tmp_path / "opencode", opencode_sessions()[1:2])):
        packed = shutil.make_archive(str(tmp_path / "home"), "zip", tmp_path, "opencode")
    assert column(acb.load(packed), "prompt_tokens") == [1000, 1200, 1100, 900, 500, 700]


def test_variables_move_the_usual_folders(tmp_path, monkeypatch):
    moved = {
        "XDG_DATA_HOME": "data",
        "GEMINI_CLI_HOME": "g",
        "KIMI_CODE_HOME": "k",
        "PI_CODING_AGENT_DIR": "p",
    }
    for name, folder in (moved | {"HOME": "", "USERPROFILE": "", "OPENCODE_DB": "my.db"}).items():
        monkeypatch.setenv(name, str(tmp_path / folder))
    for name in "KIMI_SHARE_DIR", "PI_CODING_AGENT_SESSION_DIR":
        monkeypatch.setenv(name, "")
    monkeypatch.setenv("OMP_PROFILE", "work")
    wanted = {
        "opencode": "data/opencode",
        "Gemini CLI": "g/.gemini",
        "Kimi Code": "k",
        "Kimi CLI": ".kimi",
        "pi": "p",
    }
    wanted |= {"oh-my-pi": ".omp/profiles/work/agent", "opencode (OPENCODE_DB)": "my.db"}
    assert {
        name: usual_folders()[name].relative_to(tmp_path).as_posix() for name in wanted
    } == wanted


def test_a_reserve_is_printed_only_where_the_agents_window_is_known():
    pi, kimi = (agent_of(source).remedies["summary_at"].keys for source in ("pi", "kimi"))
    reserve = {"anthropic/claude-haiku-4-5": {"reserveTokens": 140_000}}
    assert pi(60_000, InUse("claude-haiku-4-5", "anthropic", 200_000)) == {
        "compaction": {"modelOverrides": reserve}
    }
    assert kimi(60_000, InUse("kimi-k2.5", "moonshot", 262_144)) == {
        "loop_control": {"reserved_context_size": 202_144}
    }
    assert pi(60_000, InUse("gpt-5.5", "openai", 1_000_000)) == kimi(60_000, InUse("unknown")) == {}


def test_one_odd_record_costs_no_other_and_counts_may_be_text(tmp_path):
    pi = Pi().answer(1, "100", "20").says(2, "system", toolsAdded="?").answer(3, 200)
    odd = wire(5, "context.append_loop_event", event={"type": "tool.call"})
    write_lines(tmp_path / "pi.jsonl", pi.lines)
    write_lines(tmp_path / "kimi.jsonl", [KIMI, odd, *kimi_step(6, "300", "0")])
    write_lines(
        tmp_path / "gemini.jsonl",
        [GEMINI, said(8, "gemini", "many"), said(9, "gemini", 400, type="model")],
    )
    as_exports(tmp_path, [session("a", {"info": {}}, reply(11, 500))])
    account = acb.load(tmp_path)
    assert column(account, "prompt_tokens") == [120, 200, 300, 400, 500]
    assert (account.skipped, set(account.files.passed_over)) == ({"unreadable_lines": 4}, {""})
