"""What the public logs do not show, in fixtures written from each agent's format."""

import json
import random
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
import zstandard

import acb
from acb.readers.finding import workers
from tests.helpers import Phone, T, write_json, write_lines


def stamp(second):
    return f"2026-12-01T00:{second // 60:02}:{second % 60:02}.000Z"


def sizes(account):
    return account.requests[["conversation_id", "prompt_tokens", "cached_tokens"]].values.tolist()


def answer(key, second, read, write, output=5, session="s1", **body):
    usage = {
        "input_tokens": 3,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": write,
        "output_tokens": output,
    }
    message = {
        "id": key,
        "model": "claude-sonnet-4-5-20250929",
        "usage": usage,
        "content": [],
    } | body
    return {
        "type": "assistant",
        "sessionId": session,
        "timestamp": stamp(second),
        "message": message,
    }


@pytest.mark.slow
@pytest.mark.parametrize("usage_only", [False, True])
def test_claude_counts_a_response_once_and_costs_what_ccusage_says(tmp_path, usage_only):
    second = answer("m2", 10, 10_000, 500, 100)
    lines = [
        answer("m1", 0, 0, 10_000, 1),
        answer("m1", 1, 0, 10_000, 200),
        second,
        answer("x", 11, 0, 0, model="<synthetic>"),
    ]
    write_lines(tmp_path / "projects/p/s1.jsonl", lines)
    write_lines(
        tmp_path / "projects/p/s2.jsonl",
        [second | {"sessionId": "s2"}, answer("m3", 20, 0, 10_600, 50, "s2")],
    )
    account = acb.load(tmp_path, usage_only=usage_only)
    assert sizes(account) == [["s1", 10_003, 0], ["s1", 10_503, 10_000], ["s2", 10_603, 0]]
    assert list(account.requests["first"]) == [True, False, False]
    assert acb.check(account).cost == pytest.approx(0.087402)  # ccusage 20.0.24, on this case


@pytest.mark.slow
def test_claude_logs_read_on_several_cores_give_the_same_frames(tmp_path, monkeypatch):
    result = b'{"type":"user","message":{"role":"user","content":[{"tool_use_id":"t"}]}}\n'
    for number in range(20):
        lines = [
            answer(f"m{number + step}", number + step, 100 * step, 100, session=f"s{number}")
            for step in (0, 1)
        ]
        path = write_lines(tmp_path / f"s{number:02}.jsonl", lines)
        path.write_bytes(path.read_bytes() + result + result[:-9])
    alone = acb.load(tmp_path)
    monkeypatch.setattr(workers, "FROM_BYTES", 0)
    together = acb.load(tmp_path, usage_only=True)
    assert together.requests.equals(alone.requests)
    assert (len(together.requests), together.skipped) == (21, {"unreadable_lines": 20})


def test_claude_stated_reason_title_advisor_and_torn_line(tmp_path):
    changed = answer(
        "m2", 900, 0, 9000, diagnostics={"cache_miss_reason": {"type": "tools_changed"}}
    )
    changed["message"]["usage"]["iterations"] = [
        {"type": "advisor_message", "model": "claude-opus-4-6", "input_tokens": 70}
    ]
    titles = [
        {"type": "custom-title", "customTitle": "mine"},
        {"type": "ai-title", "aiTitle": "its"},
    ]
    cut_emoji = answer("m1", 0, 0, 8000, content=[{"type": "text", "text": "\ud83d"}])
    path = write_lines(tmp_path / "s1.jsonl", [cut_emoji, changed, changed, *titles])
    path.write_bytes(path.read_bytes() + b'{"type": "assistant", "mess')
    account = acb.load(path)
    rows = acb.misses(account)
    assert rows[["cause", "cause_stated"]].values.tolist() == [
        ["cold_start", False],
        ["prefix_changed", True],
        ["unknown", False],
    ]
    assert (account.conversations.title[0], account.skipped) == ("mine", {"unreadable_lines": 1})


def codex(second, kind, **payload):
    return {"timestamp": stamp(second), "type": kind, "payload": payload}


def counts(prompt, cached, output=100):
    return {"input_tokens": prompt, "cached_input_tokens": cached, "output_tokens": output}


def token_count(second, last, total):
    return codex(
        second,
        "event_msg",
        type="token_count",
        info={"total_token_usage": total} | ({"last_token_usage": last} if last else {}),
    )


def rollout(folder, name, second, lines, **meta):
    head = [
        codex(second, "session_meta", id=name, model_provider="openai", **meta),
        codex(second, "turn_context", model="gpt-5"),
    ]
    return write_lines(folder / f"rollout-2026-12-01T00-00-{second:02}-{name}.jsonl", head + lines)


def parents_lines(second=None):
    return [
        token_count(second or 10, counts(10_000, 0, 200), counts(10_000, 0, 200)),
        token_count(second or 20, None, counts(21_000, 9984, 300)),
    ]


@pytest.mark.slow
def test_codex_drops_repeats_and_costs_what_ccusage_says(tmp_path):
    lines = [
        codex(1, "event_msg", type="token_count", info=None),
        *parents_lines(),
        parents_lines()[1],
    ]
    path = rollout(tmp_path / "sessions", "a", 0, lines)
    (tmp_path / "archived_sessions").mkdir()
    (tmp_path / "archived_sessions" / f"{path.name}.zst").write_bytes(
        zstandard.compress(path.read_bytes())
    )
    write_lines(
        tmp_path / "session_index.jsonl",
        [{"id": "a", "thread_name": "old"}, {"id": "a", "thread_name": "new"}],
    )
    account = acb.load(tmp_path)
    assert (
        sizes(account)
        == sizes(acb.load(tmp_path / "archived_sessions"))
        == [["a", 10_000, 0], ["a", 11_000, 9984]]
    )
    assert (acb.check(account).cost, account.conversations.title[0]) == (
        pytest.approx(0.018018),
        "new",
    )


@pytest.mark.parametrize("parent_kept", [True, False])
def test_codex_fork_replays_are_not_counted(tmp_path, parent_kept):
    if parent_kept:
        rollout(tmp_path, "a", 0, parents_lines())
    rollout(
        tmp_path,
        "b",
        40,
        [*parents_lines(41), token_count(55, counts(12_000, 10_880), counts(33_000, 20_864, 400))],
        forked_from_id="a",
    )
    account = acb.load(tmp_path)
    assert sizes(account)[2 * parent_kept :] == [["b", 12_000, 10_880]]
    assert not account.requests["first"].iloc[-1]


def test_codex_a_forks_own_quick_request_counts_and_a_roll_back_is_a_stated_reason(tmp_path):
    first, second = (
        codex(n, "token_usage_record", response_id=f"r{n}", usage=counts(n * 5000, 0))
        for n in (2, 9)
    )
    rollout(
        tmp_path,
        "b",
        0,
        [first, codex(8, "event_msg", type="thread_rolled_back"), second],
        forked_from_id="gone",
    )
    rows = acb.misses(acb.load(tmp_path))
    assert (list(rows.prompt_tokens), rows.cause[1]) == ([10_000, 45_000], "history_rewritten")


@pytest.mark.parametrize("order", [1, -1])
def test_codex_logs_a_request_both_ways(tmp_path, order):
    both = [
        codex(20, "token_usage_record", response_id="r2", usage=counts(11_000, 9984)),
        parents_lines()[1],
    ]
    rollout(tmp_path, "a", 0, [parents_lines()[0], *both[::order]])
    assert sizes(acb.load(tmp_path)) == [["a", 10_000, 0], ["a", 11_000, 9984]]


def dsh_events(*steps):
    events = []
    for system, tools, usage in steps:
        header = {
            "config": {"model": "deepseek-flash"},
            "tools": [{"name": name} for name in tools],
        }
        events += [
            ("system/message", {"message": {"content": [{"text": system}]}}),
            ("request/header", {"header": header}),
        ]
        events.append(("assistant/message", {"message": {"content": []}, "usage": usage}))
    return events


def dsh_session(folder, name, events, **header):
    lines = [{"type": "session", "id": name, "createdAt": T + len(events)} | header]
    lines += [
        {"type": kind, "seq": seq, "time": T + seq, "data": data}
        for seq, (kind, data) in enumerate(events)
    ]
    (folder / name).mkdir(exist_ok=True)
    frames = b"".join(zstandard.compress(json.dumps(line).encode() + b"\n") for line in lines)
    (folder / name / f"session.v{header.get('version', 4)}.jsonl.zstd").write_bytes(
        frames + zstandard.compress(b'{"type": "torn"}')[:-3]
    )


@pytest.mark.slow
def test_dsh_names_what_changed_and_counts_forks_and_generations_once(tmp_path):
    miss = {"inputTokens": 5000, "cacheReadTokens": 0}
    events = dsh_events(
        ("a\nb", "xy", {"inputTokens": 5000}), ("a\nc", "xy", miss), ("a\nc", "xz", miss)
    )
    dsh_session(tmp_path, "one", events[:3], version=3)
    dsh_session(tmp_path, "one", events)
    forked = [
        *events,
        ("session/end-seed", {"inherited": True}),
        *dsh_events(("a\nc", "xz", {"inputTokens": 100, "cacheReadTokens": 4992})),
    ]
    dsh_session(
        tmp_path,
        "two",
        [
            *forked,
            ("compaction/start", {"compactionId": 1}),
            ("compaction/end", {"compactionId": 1, "error": "x"}),
        ],
        isSeeded=True,
        parentSession="one",
    )
    account = acb.load(tmp_path)
    rows = acb.misses(account)
    assert list(rows.cause) == ["cold_start", "prefix_changed", "prefix_changed", "none"]
    assert list(rows.stated_change.dropna()) == ["system prompt, line 2", "tools: -y, +z"]
    assert (rows.cached_tokens[0], list(account.compactions.state)) == (0, ["failed"])


def spend(calls, prompt, read=None, **others):
    cache = {} if read is None else {"cacheRead": read, "cachedIn": prompt}
    return {
        "main": {"calls": calls, "tokensIn": prompt, "tokensOut": 10 * calls, **cache},
        **others,
    }


def test_quorx_is_per_request_where_events_survive_and_counts_each_run_once(tmp_path):
    helper = {"small": {"calls": 1, "tokensIn": 300, "tokensOut": 5}}
    events = [
        *(
            {"t": "spend", "at": 1, "byModel": spend(1, 5000, 0)},
            {"t": "llm_done", "toolCalls": ["read_file"]},
        ),
        {"t": "spend", "at": 2, "byModel": spend(1, 5000, 0, **helper)},
        *(
            {"t": "spend", "at": 3, "byModel": spend(2, 11_000, 4992, **helper)},
            {"t": "llm_done", "toolCalls": ["write_file"]},
        ),
        {"t": "compacted", "at": 4},
    ]
    replies = [
        {
            "role": "assistant",
            "runId": "r1",
            "at": T,
            "stats": {"byModel": spend(2, 11_000, 4992, **helper)},
        },
        {
            "role": "assistant",
            "runId": "r2",
            "at": T + 9000,
            "trace": [],
            "stats": {"byModel": spend(3, 20_000, 15_000)},
        },
    ]
    write_lines(tmp_path / "data/runs/r1.jsonl", events)
    for age, name in enumerate(["c1", "copy"]):
        write_json(
            tmp_path / f"data/chats/{name}.json",
            {"id": name, "created": T + age, "agent": {"messages": replies}},
        )
    logged = {"ts": stamp(30), "chatId": "gone", "model": "main", "tokensIn": 700, "llmCalls": 1}
    write_lines(
        tmp_path / "logs/runs.jsonl",
        [
            logged | {"runId": "r1"},
            logged | {"runId": "r3"},
            logged | {"runId": "r4", "kind": "docs"},
        ],
    )
    (tmp_path / "data/keys.json").write_bytes(b"\0 reading this would fail")
    account = acb.load(tmp_path)
    assert account.requests[
        ["purpose", "grain", "prompt_tokens", "cached_tokens", "after_summary"]
    ].fillna(-1).values.tolist() == [
        ["chat", "request", 5000, 0, False],
        ["other", "request", 300, -1, False],
        ["chat", "request", 6000, 4992, False],
        ["chat", "turn", 20_000, 15_000, True],
        ["chat", "request", 700, -1, False],
    ]
    assert acb.slow_start(account).mean_looks.main == 1


def test_opensquilla_without_a_ledger_counts_a_fork_once_and_never_asks_for_tokens(
    tmp_path, monkeypatch
):
    usage = json.dumps(
        {"input_tokens": 900, "cached_tokens": 0, "model": "local", "provider": "ollama"}
    )
    with closing(sqlite3.connect(tmp_path / "sessions.db")) as database:
        database.executescript(f"""
            CREATE TABLE sessions (
                session_key, session_id, created_at, parent_session_key, forked_from_parent);
            INSERT INTO sessions VALUES ('k1', 'a', {T}, NULL, 0), ('k2', 'b', {T + 50}, 'k1', 1);
            CREATE TABLE transcript_entries (session_id, role, turn_usage, created_at);
            INSERT INTO transcript_entries VALUES ('a', 'assistant', '{usage}', {T + 9}),
                ('b', 'assistant', '{usage}', {T + 9});
            CREATE TABLE sandbox_tokens (token);""")
    queries, connect = [], sqlite3.connect

    def watched(path):
        database = connect(path)
        database.set_trace_callback(queries.append)
        return database

    monkeypatch.setattr(sqlite3, "connect", watched)
    rows = acb.load(tmp_path).requests
    assert (list(rows.prompt_tokens), rows.cached_tokens.count()) == ([900], 0)
    assert queries and not any("sandbox_tokens" in query for query in queries)


def test_dsh_events_and_a_subagents_session(tmp_path):
    def step(reason, **more):
        header = ("request/header", {"header": {"config": {"model": "m"}}, "reason": reason})
        return [
            header,
            (
                "assistant/message",
                {"usage": {"inputTokens": 50, "outputTokens": 9, "reasoningTokens": 4}} | more,
            ),
        ]

    dsh_session(
        tmp_path,
        "one",
        [*step("initial", interrupted=True), *step("resume")],
        cwd="/srv/shop",
        createdAt=1,
    )
    dsh_session(tmp_path, "two", step("initial"), origin="subagent", parentSession="one")
    rows = acb.load(tmp_path).requests.sort_values(["conversation_id", "step"])
    assert (list(rows.events), set(rows.session_id)) == (["", "interrupt resume", ""], {"one"})
    assert (rows.project.iloc[0], set(rows.reasoning_tokens)) == ("shop", {4})


def test_a_dsh_subagent_that_names_no_parent_is_its_own_session(tmp_path):
    dsh_session(tmp_path, "two", dsh_events(("a", "x", {"inputTokens": 50})), origin="subagent")
    assert acb.load(tmp_path).requests[["session_id", "subagent"]].values.tolist() == [
        ["two", True]
    ]


def opensquilla_export(path, *prompts):
    messages = [
        {"role": "assistant", "timestamp": T + turn, "turn_context": {"turn_id": f"t{turn}"}}
        | {"usage": {"input_tokens": prompt, "cached_tokens": 100, "execution_legs": [{}, {}]}}
        for turn, prompt in enumerate(prompts)
    ]
    return write_json(path, {"resolved": {"session_id": "a"}, "history": {"messages": messages}})


def test_an_opensquilla_export_gives_turn_sums_and_drops_only_a_row_that_is_no_number(tmp_path):
    account = acb.load(opensquilla_export(tmp_path / "a.json", 900, "n/a", 1200))
    assert (sizes(account), list(account.requests.calls)) == (
        [["a", 900, 100], ["a", 1200, 100]],
        [2, 2],
    )
    assert account.skipped == {"impossible_rows": 1}


def test_opensquillas_ledger_gives_requests_and_its_export_adds_nothing(tmp_path):
    with closing(sqlite3.connect(tmp_path / "sessions.db")) as database:
        database.executescript(f"""
            CREATE TABLE sessions (session_key, session_id, created_at);
            INSERT INTO sessions VALUES ('k', 'a', {T});
            CREATE TABLE usage_events (
                session_id, turn_id, status, started_at_ms, input_tokens, cache_read_tokens);
            INSERT INTO usage_events VALUES ('a', 't0', 'finalized', {T}, 400, 0),
                ('a', 't0', 'finalized', {T + 1}, 500, 100),
                ('a', 't1', 'started', {T + 2}, 0, 0);""")
    opensquilla_export(tmp_path / "a.json", 900)
    account = acb.load(tmp_path)
    assert (sizes(account), account.skipped) == (
        [["a", 400, 0], ["a", 500, 100]],
        {"calls_without_usage": 1},
    )


def test_opensquillas_summary_calls_shortened_turns_resets_and_costs(tmp_path):
    calls = [  # session, turn, millisecond, prompt, read
        *(
            ("old", "t1", 1, 20_000, 0),
            ("old", "t1", 2, 18_000, 15_000),
            ("old", "t1", 3, 18_200, 15_500),
        ),
        *(("old", "t2", 4, 3000, 0), ("old", "t2", 6, 17_000, 15_000), ("child", "t3", 8, 900, 0)),
        *(("new", "t4", 9, 16_000, 15_000), ("new", "t4", 10, 16_500, 16_000)),
    ]
    segments = json.dumps(
        [
            {"type": "tool_use", "name": "exec"},
            {"type": "tool_result", "name": "exec", "result": "123"},
        ]
    )
    with closing(sqlite3.connect(tmp_path / "sessions.db")) as database:
        database.executescript(f"""
            CREATE TABLE sessions (session_key, session_id, created_at, epoch, parent_session_key);
            INSERT INTO sessions VALUES
                ('k', 'new', {T}, 1, NULL), ('subagent:x', 'child', {T + 7}, 0, 'k');
            CREATE TABLE session_summaries (session_id, trigger_reason, created_at);
            INSERT INTO session_summaries VALUES ('old', 'preflight', {T + 5});
            CREATE TABLE transcript_entries (
                session_id, role, turn_context, created_at, tool_calls);
            INSERT INTO transcript_entries VALUES
                ('new', 'assistant', '{{"turn_id": "t4"}}', {T + 11}, '{segments}');
            CREATE TABLE usage_events (
                session_id, turn_id, started_at_ms, input_tokens, cache_read_tokens,
                status, cost_nanos
            );""")
        database.executemany(
            f"INSERT INTO usage_events VALUES (?, ?, {T} + ?, ?, ?, 'finalized', 2000000)", calls
        )
        database.commit()
    rows = acb.misses(acb.load(tmp_path, usage_only=True))
    assert list(rows.purpose) == ["chat"] * 3 + ["summary"] + ["chat"] * 4
    assert list(rows.cause[1:5]) == [
        "history_rewritten",
        "history_rewritten",
        "side_request",
        "summary",
    ]
    assert (rows.session_id[5], set(rows.recorded_cost), rows.can_act.any()) == (
        "old",
        {0.002},
        False,
    )
    assert (rows.tools[7], rows.tool_sizes[7]) == ("exec", "3")


@pytest.mark.slow
def test_quorx_records_costs_and_is_not_blamed_for_dropping_its_tool_history(tmp_path):
    def step(calls, prompt, read, *tools):
        totals = spend(calls, prompt, read)
        totals["main"]["cost"] = calls / 4
        return [
            {"t": "spend", "at": calls, "byModel": totals},
            {"t": "llm_done", "toolCalls": tools},
        ]

    helper = {"t": "spend", "at": 3, "byModel": step(3, 20_000, 8960)[0]["byModel"]}
    first = [*step(1, 9000, 0, "read_file"), *step(2, 19_000, 8960), helper]
    replies = [{"role": "assistant", "at": T, "trace": first}, {"role": "user", "content": "go on"}]
    replies.append({"role": "assistant", "at": T + 9000, "trace": step(1, 9500, 2000)})
    write_json(
        tmp_path / "data/chats/c.json", {"id": "c", "created": T, "agent": {"messages": replies}}
    )
    rows = acb.misses(acb.load(tmp_path, usage_only=True))
    assert (list(rows.tools), list(rows.user_size)) == (["", "read_file", "", ""], [0, 0, 0, 5])
    assert (set(rows.recorded_cost), rows.cause[3], rows.can_act[3]) == (
        {0.25},
        "prefix_changed",
        False,
    )
    first.append(
        {"t": "compacted_run", "at": 4}
    )  # which, unlike `compacted`, follows no call of its own
    write_json(
        tmp_path / "data/chats/c.json", {"id": "c", "created": T, "agent": {"messages": replies}}
    )
    assert list(acb.load(tmp_path).requests.purpose) == ["chat", "chat", "other", "chat"]


def quorx_home(folder, *prompts):
    replies = [
        {
            "role": "assistant",
            "runId": f"r{turn}",
            "at": T + turn,
            "stats": {"byModel": spend(1, prompt, 100)},
        }
        for turn, prompt in enumerate(prompts)
    ]
    write_json(
        folder / f"data/chats/{folder.name}.json",
        {"id": "a", "created": T, "agent": {"messages": replies}},
    )


def test_of_two_copies_of_a_quorx_chat_the_fuller_counts_whatever_their_dates(tmp_path):
    quorx_home(tmp_path / "full", 1000, 2000)
    write_json(
        tmp_path / "bare/data/chats/bare.json",
        {"id": "a", "created": T + 5, "agent": {"messages": []}},
    )
    assert sizes(acb.load(tmp_path)) == [["a", 1000, 100], ["a", 2000, 100]]


def opensquilla_folder(folder, *prompts):
    opensquilla_export(folder / f"{folder.name}.json", *prompts)


def operit_folder(folder, *prompts):
    phone = Phone().chat("a")
    for turn, prompt in enumerate(prompts):
        phone.turn("a", 100 * turn + 10, (prompt, 100))
    folder.mkdir(parents=True)
    phone.write(folder / f"room_db_backup_2026-12-{len(prompts):02} ({int(folder.name, 16)}).zip")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("write", [quorx_home, opensquilla_folder, operit_folder])
def test_earlier_copies_under_any_names_change_nothing(tmp_path, write, seed):
    chance = random.Random(seed)
    prompts = [chance.randrange(1000, 90_000) for _ in range(5)]
    write(tmp_path / "clean/a", *prompts)
    for turns in 5, chance.randint(1, 4), 5, chance.randint(1, 4):
        write(tmp_path / f"mixed/{chance.getrandbits(16):x}", *prompts[:turns])
    clean, mixed = acb.load(tmp_path / "clean"), acb.load(tmp_path / "mixed")
    assert list(clean.requests.prompt_tokens) == prompts
    for name in "requests", "conversations", "messages":
        pd.testing.assert_frame_equal(getattr(clean, name), getattr(mixed, name))
