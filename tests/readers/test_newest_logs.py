"""What today's Claude Code and Codex log beside the usage: side calls, request records, gateways,
limits and waits."""

import json

import pandas as pd
import pytest

import acb
from acb.readers.finding import workers
from tests.helpers import run, run_json, write_lines
from tests.readers.logs import MODEL, Session, Thread, column, stamp, usage

READ, EDIT = (
    {"name": name, "description": "x" * 400, "input_schema": {}} for name in ("Read", "Edit")
)


class Recorded(Session):
    """A log with request records. Messages are named by their hashes."""

    def note(self, kind, **fields):
        self.lines.append({"type": kind, "sessionId": self.name} | fields)
        return self

    def add(self, kind, second, **fields):
        self.lines.append({"uuid": None})  # a record has no uuid to name as the parent
        return super().add(kind, second, **fields).drop(-2)

    def drop(self, at):
        del self.lines[at]
        return self

    def send(
        self,
        second,
        tail,
        keep=0,
        system="Be brief.",
        tools=(READ, EDIT),
        model=MODEL,
        read=0,
        **params,
    ):
        shape = {"system": [{"type": "text", "text": f"You help.\n{system}"}], "tools": list(tools)}
        name, base = str(hash(json.dumps(shape))), {"base": self.last} if keep else {}
        self.last = f"r{second}"
        self.note("api-request-shape", shapeHash=name, shape=shape, timestamp=stamp(second))
        record = {
            "id": self.last,
            "shapeHash": name,
            "keep": keep,
            "tail": tail,
            "params": {"model": model} | params,
        }
        self.note("api-request", timestamp=stamp(second), **record, **base)
        counts = usage(read, 9000 + second - read)
        return self.answer(
            second + 2, counts, body={"model": model}, tool="Read", requestRef=self.last
        )


def recorded():
    return (
        Recorded().user(0).send(1, ["a"]).result(4).send(5, ["b", "c"], keep=1, read=9001).result(8)
    )


@pytest.mark.parametrize(
    "change, cause, detail",
    [
        ({"system": "Be SECRET."}, "system_changed", "system: 'Be brief.' -> 'Be SECRET.'"),
        ({"tools": [READ]}, "tools_changed", "tools: -Edit"),
        ({"tools": [READ | {"description": "SECRET"}, EDIT]}, "tools_changed", "tools: ~Read"),
        ({"model": "claude-opus-4-6"}, "model_changed", f"model: '{MODEL}' -> 'claude-opus-4-6'"),
        ({"speed": "fast"}, "params_changed", """speed: '"standard"' -> '"fast"'"""),
    ],
)
def test_the_records_say_what_changed(tmp_path, change, cause, detail):
    recorded().send(10, ["d", "e"], keep=3, **change).write(tmp_path)
    account = acb.load(tmp_path, usage_only=True)
    assert column(account, "stated_cause") == [None, None, cause]
    assert column(account, "stated_detail") == [None, None, detail]
    assert column(account, "prefix_kept") == [False, True, False]
    assert "SECRET" not in account.requests.drop(columns="stated_detail").to_csv()


def test_the_records_name_the_message_that_changed(tmp_path):
    log = recorded()
    for name, text in ("b", "the old words"), ("x", "the new words"):
        log.note(
            "api-request-blob",
            hash=name,
            message={"role": "user", "content": [{"type": "text", "text": text}]},
        )
    account = acb.load(log.send(10, ["x", "c", "d"], keep=1).write(tmp_path))
    assert column(account, "stated_cause")[2] == "messages_changed"
    assert (
        column(account, "stated_detail")[2]
        == "messages[1]: 'content: the old words' -> 'content: the new words'"
    )


@pytest.mark.parametrize(
    "sent, kept, events",
    [
        ({"tail": ["a", "b", "c", "d"]}, True, "resume"),
        ({"tail": ["d"], "keep": 3, "max_tokens": 9}, True, ""),
        ({"tail": ["d"], "keep": 3, "betas": ["new"]}, False, ""),  # its effect is not known
    ],
)
def test_the_records_clear_only_a_prompt_that_is_known_to_be_the_same(tmp_path, sent, kept, events):
    last = acb.load(recorded().send(10, **sent).write(tmp_path)).requests.iloc[-1]
    assert (last.prefix_kept, last.events, pd.isna(last.stated_cause)) == (kept, events, True)
    assert last.time == pd.Timestamp(stamp(10))


def test_a_summary_or_a_lost_record_states_nothing(tmp_path):
    log = recorded().add("system", 9, subtype="compact_boundary").send(10, ["s"]).result(13)
    log.last = "torn"
    account = acb.load(log.send(14, ["t"], keep=1).write(tmp_path))
    assert column(account, "prefix_kept") == [False, True, False, False]
    assert column(account, "stated_cause") == [None] * 4


def test_the_records_list_the_tools_that_were_never_called(tmp_path):
    deferred = {"name": "Later", "defer_loading": True}
    account = acb.load(recorded().send(10, ["d"], keep=3, tools=[READ, deferred]).write(tmp_path))
    assert account.tools_offered[["step", "tool"]].values.tolist() == [
        [0, "Read"],
        [0, "Edit"],
        [2, "Read"],
    ]
    assert acb.unused_tools(account).steps.to_dict() == {"Edit": 2}


def test_diff_lists_a_transcripts_breaks(tmp_path):
    path = recorded().send(10, ["d"], keep=3, system="It is 10:05.", read=1000).write(tmp_path)
    found = run_json("diff", path)
    assert [pair["cause"] for pair in found["pairs"]] == ["none", "text_changed"]
    assert (found["where"], found["tokens_lost"]) == ("system", 9005 - 1000)
    assert run("diff", path).count("First difference") == 1
    path.write_text(path.read_text() + '\n{"type": "api-req')
    assert "1 torn" in run("diff", path)
    with pytest.raises(acb.InputError, match="2.1.300"):
        run("diff", Session("old").user(0).answer(1, usage(0, 900)).write(tmp_path))


def with_total(log, tokens):
    log.lines.append(
        {
            "type": "cost-state",
            "modelUsage": {MODEL: {"inputTokens": 0, "cacheReadInputTokens": tokens}},
        }
    )
    return log


def test_side_calls_are_counted_and_a_gap_to_the_logs_own_total_is_told(tmp_path):
    path = with_total(Session().user(0).answer(1, usage(0, 9000)), 9000 + 9500).write(tmp_path)
    assert acb.load(path).skipped == {"unlogged_tokens": 9500}
    calls = Session(agentId="model-calls", isSidechain=True)
    calls.add(
        "attachment",
        5,
        attachment={"type": "model_call", "source": "compact", "sent": {"model": MODEL}},
    )
    came = {"requestId": "req_1", "usage": usage(9000, 500, output=700)}
    calls.add("attachment", 9, attachment={"type": "model_call", "source": "compact", "came": came})
    write_lines(tmp_path / "s/subagents/model-calls/calls.jsonl.record", calls.lines)
    for account in map(acb.load, (path, tmp_path)):
        last = account.requests.iloc[-1]
        assert (len(account.requests), len(account.conversations), account.skipped) == (2, 1, {})
        assert (last.purpose, last.model, last.prompt_tokens, last.output_tokens) == (
            "summary",
            MODEL,
            9500,
            700,
        )
        assert (last.for_conversation, last.time) == ("s", pd.Timestamp(stamp(5)))


def test_subagents_have_types_and_those_without_a_log_are_counted(tmp_path):
    log = Session().user(0).answer(1, usage(0, 9000), tool="Agent")
    for name in "a1", "gone":
        result = [{"type": "tool_result", "tool_use_id": "t", "content": "ok"}]
        log.user(2, result, toolUseResult={"agentId": name, "agentType": "Plan"})
    log.write(tmp_path)
    for second, name in enumerate(["a1", "a2"], 3):
        Session(name, sessionId="s", agentId=name, isSidechain=True).answer(
            second, usage(0, 50)
        ).write(tmp_path / "s/subagents", f"agent-{name}")
    (tmp_path / "s/subagents/agent-a2.meta.json").write_text('{"agentType": "Explore"}')
    account = acb.load(tmp_path)
    assert (column(account, "subagent_type"), account.skipped) == (
        [None, "Plan", "Explore"],
        {"absent_subagents": 1},
    )


def test_a_fallback_is_billed_and_named(tmp_path):
    refused, served = (
        usage(9000, 100, 0, type="message", model="claude-fable-5"),
        usage(0, 9100, 50),
    )
    calls = [refused, served | {"type": "fallback_message", "model": MODEL}]
    log = (
        Session()
        .user(0)
        .answer(1, usage(0, 9000))
        .user(2)
        .answer(3, served | {"iterations": calls})
        .user(4)
    )
    account = acb.load(
        log.add("system", 5, subtype="model_refusal_fallback")
        .answer(6, usage(0, 9200))
        .write(tmp_path)
    )
    assert column(account, "model") == [MODEL, "claude-fable-5", MODEL, MODEL]
    assert column(account, "cached_tokens") == [0, 9000, 0, 0]
    assert column(account, "events") == ["", "", "fallback", "fallback"]
    assert column(account, "user_size") == [5, 5, 0, 5]


def relayed(folder, counts, name="s"):
    log = Session(name)
    for step, (fresh, read, write) in enumerate(counts):
        log.user(2 * step).answer(2 * step + 1, usage(read, write, input_tokens=fresh))
    log.write(folder)
    return acb.load(folder)


PROMPTS = [20_000, 23_000, 27_000, 32_000, 38_000]
STEPS = list(zip(PROMPTS, [0, *PROMPTS], strict=False))


@pytest.mark.parametrize(
    "counts, corrected",
    [
        ([(prompt, read, 0) for prompt, read in STEPS], 4),
        ([(prompt - read, read, prompt - read) for prompt, read in STEPS], 5),
        ([(prompt, read, prompt - read) for prompt, read in STEPS], 5),
        ([(prompt - read, read, 0) for prompt, read in STEPS], 0),
        ([(prompt - 5000, 5000, 0) for prompt in PROMPTS], 0),  # a true low rate
    ],
    ids=["reads", "writes", "both", "honest", "broken cache"],
)
def test_tokens_that_a_gateway_counts_twice_are_counted_once(tmp_path, counts, corrected):
    account = relayed(tmp_path, counts)
    assert column(account, "prompt_tokens") == PROMPTS
    assert account.skipped == ({"counted_twice": corrected} if corrected else {})


def test_too_short_a_session_gets_a_warning_until_a_longer_one_settles_it(tmp_path):
    counts = [(prompt, read, 0) for prompt, read in STEPS]
    account = relayed(tmp_path, counts[:3])
    assert (account.requests.prompt_tokens.sum(), account.skipped) == (
        70_000 + 43_000,
        {"maybe_counted_twice": 3},
    )
    assert relayed(tmp_path, counts, "longer").requests.prompt_tokens.sum() == 70_000 + 140_000


@pytest.mark.parametrize(
    "route, body, gateway",
    [
        ("customEndpoint", {}, True),
        ("bedrock", {}, False),
        (None, {}, False),
        (None, {"id": "chatcmpl-1"}, True),
        (None, {"model": "glm-5"}, True),
    ],
)
def test_a_gateway_shows_in_the_route_or_in_the_reply(tmp_path, route, body, gateway):
    log = Recorded().note("api-request-route", provider=route) if route else Session()
    assert column(
        acb.load(log.user(0).answer(1, usage(0, 900), body=body).write(tmp_path)), "gateway"
    ) == [gateway]


@pytest.mark.slow
@pytest.mark.parametrize(
    "text, limits",
    [
        (
            "You've hit your session limit · resets 4:50am (Europe/Rome)",
            [(300, "2026-12-01 03:50")],
        ),
        ("You've hit your limit · resets 7am (Asia/Shanghai)", [(None, "2026-12-01 23:00")]),
        ("You've hit your weekly limit · resets Dec 4 at 4pm (UTC)", [(10080, "2026-12-04 16:00")]),
        ("Claude AI usage limit reached|1796090400", [(None, "2026-12-01 02:00")]),
        ("You've hit your limit · resets soon (Nowhere/Land)", [(None, None)]),
        ("API Error: Rate limit reached", []),
    ],
)
def test_claude_codes_limit_messages(tmp_path, text, limits):
    said = {"model": "<synthetic>", "content": [{"type": "text", "text": text}]}
    log = (
        Session()
        .user(0)
        .answer(1, usage(0, 900))
        .answer(9, usage(0, 0), body=said, isApiErrorMessage=True)
    )
    found = acb.load(log.write(tmp_path)).limits
    found = found.assign(resets=found.resets.dt.strftime("%F %R"))[["window", "resets"]].astype(
        object
    )
    assert list(found.where(found.notna(), None).itertuples(index=False, name=None)) == limits


@pytest.mark.parametrize("usage_only", [True, False])
def test_what_a_claude_code_request_carries(tmp_path, usage_only):
    log = Session().user(0, "你好")
    steps = [("Read", {}, "12345678"), ("TaskOutput", {}, "<status>running</status>")]
    steps += [
        ("Bash", {"command": "sleep 30"}, ""),
        ("TaskOutput", {}, "<status>completed</status>"),
    ]
    for step, (tool, arguments, result) in enumerate(steps, 1):
        call = {"type": "tool_use", "id": f"t{step}", "name": tool, "input": arguments}
        log.answer(2 * step, usage(0, 900 * step), body={"content": [call]})
        log.user(
            2 * step + 1, [{"type": "tool_result", "tool_use_id": f"t{step}", "content": result}]
        )
    account = acb.load(log.answer(20, usage(0, 9000)).write(tmp_path), usage_only=usage_only)
    assert column(account, "tools") == ["", "Read", "TaskOutput", "Bash", "TaskOutput"]
    assert column(account, "tool_sizes") == ["", "10", "26", "2", "28"]  # with the quotes
    assert column(account, "user_size") == [6, 0, 0, 0, 0]
    assert column(account, "polling") == [False, False, True, True, False]


@pytest.mark.parametrize("usage_is_late", [True, False])
def test_what_a_codex_request_carries(tmp_path, usage_is_late):
    log = Thread("a").turn(0)
    steps = [("exec_command", {}, "running"), ("write_stdin", {"chars": ""}, "running")]
    steps += [
        ("write_stdin", {"chars": "y\n"}, "running"),
        ("write_stdin", {}, "Process exited with code 0"),
    ]
    for step, (tool, arguments, result) in enumerate(steps, 1):
        log.add(
            step,
            "response_item",
            type="function_call",
            name=tool,
            call_id="c",
            arguments=json.dumps(arguments),
        )
        log.count(step, 900 * step).add(
            step, "response_item", type="function_call_output", call_id="c", output=result
        )
        log.lines[-2:] = log.lines[-2:][:: -1 if usage_is_late else 1]
    account = acb.load(log.count(9, 9000).write(tmp_path), usage_only=True)
    assert column(account, "tools") == [
        "",
        "exec_command",
        "write_stdin",
        "write_stdin",
        "write_stdin",
    ]
    assert column(account, "tool_sizes") == ["", "9", "9", "9", "28"]
    assert column(account, "polling") == [False, False, True, False, False]


def test_codex_names_its_limits_its_gateway_and_its_subagents(tmp_path):
    log = Thread("a", model_provider="relay", source={"subagent": "review"}).turn(0)
    for second, used in (1, 99), (2, 100), (3, 100):
        window = {"used_percent": used, "window_minutes": 299, "resets_at": 1796090400 + second}
        log.count(second, 900, rate_limits={"primary": window, "secondary": {"used_percent": 40}})
    account = acb.load(log.write(tmp_path))
    limits = account.limits.drop(columns="read_order")
    assert limits.values.tolist() == [
        ["codex", 300, *map(pd.Timestamp, (stamp(2), "2026-12-01 02:00:02Z"))]
    ]
    assert (column(account, "gateway"), column(account, "subagent_type")) == (
        [True] * 3,
        ["review"] * 3,
    )


def test_a_paginated_rollouts_turn_starts_at_its_user_message(tmp_path):
    log = Thread("a", history_mode="paginated").add(1, "turn_context", model="gpt-5")
    log.count(2, 900).add(3, "response_item", type="reasoning")  # a reply that was cut off
    log.event(600, "item_completed", item={"type": "UserMessage"}).add(
        603, "response_item", type="reasoning"
    )
    assert acb.load(log.count(605, 950).write(tmp_path)).requests.time.iloc[-1] == pd.Timestamp(
        stamp(600)
    )


def test_withheld_thinking_has_no_share(tmp_path):
    for name, thinking in ("empty", ""), ("kept", "12345"):
        blocks = [{"type": "thinking", "thinking": thinking}]
        Session(name).user(0).answer(1, usage(0, 900), body={"content": blocks}).write(tmp_path)
    Session("none").user(0).answer(1, usage(0, 900)).write(tmp_path)
    Thread("codex").turn(0).add(
        1, "response_item", type="reasoning", summary=[{"text": "a"}]
    ).count(2, 90).write(tmp_path)
    shares = acb.load(tmp_path).conversations.set_index("conversation_id").think_share
    assert shares.fillna(-1).to_dict() == {"empty": -1, "kept": 0.5, "none": 0, "codex": -1}


def test_names_in_the_frames_cannot_drive_a_terminal(tmp_path):
    name = "a\x1b[31m\x1b]0;title\x07b\ud83d"
    log = Session(version=name, cwd=f"/home/me/{name}").user(0)
    log.answer(1, usage(0, 900), tool=name, body={"model": name}).result(2).answer(3, usage(0, 950))
    log.lines.append({"type": "custom-title", "customTitle": name})
    (tmp_path / "s.jsonl").write_text("\n".join(map(json.dumps, log.lines)))
    account = acb.load(tmp_path)
    rows, chat = account.requests, account.conversations.iloc[0]
    assert {
        rows.model[0],
        rows.version[0],
        rows.tools[1],
        chat.title,
        chat.project,
        account.tool_calls.tool[0],
    } == {"ab?"}


def codex_log():
    log = Thread("a")
    for step in range(1, 5):
        log.turn(10 * step).count(10 * step + 1, 1000 * step, 1000 * step - 1000)
    return log


def claude_log():
    log = Session()
    for step in range(1, 5):
        log.user(10 * step).answer(
            10 * step + 1, usage(1000 * step - 1000, 1000, output=1), key=f"m{step}"
        )
        log.answer(10 * step + 2, usage(1000 * step - 1000, 1000, output=9), key=f"m{step}")
    return log


DAMAGE = {
    "first line torn": lambda lines: [lines[0][:30], *lines[1:]],
    "second half": lambda lines: [lines[5][20:], *lines[6:]],
    "second half from a line's start": lambda lines: lines[7:],
    "first half": lambda lines: [*lines[:6], lines[6][:40]],
    "fifth line torn": lambda lines: [*lines[:4], lines[4][:30], *lines[5:]],
    "sixth line torn": lambda lines: [*lines[:5], lines[5][:30], *lines[6:]],
    "seventh line torn": lambda lines: [*lines[:6], lines[6][:30], *lines[7:]],
}


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("log", [codex_log, claude_log])
def test_a_damaged_copy_changes_nothing_whatever_it_is_called(tmp_path, log, damage):
    lines = [json.dumps(line) for line in log().lines]
    for intact, damaged in "az", "za":
        (tmp_path / f"{intact}.jsonl").write_text("\n".join(lines))
        (tmp_path / f"{damaged}.jsonl").write_text("\n".join(DAMAGE[damage](lines)))
        account = acb.load(tmp_path)
        assert column(account, "prompt_tokens") == [1000, 2000, 3000, 4000]
        assert (column(account, "output_tokens"), column(account, "previous_seq")) == (
            [9] * 4,
            [None, 0, 1, 2],
        )
        assert len(account.conversations) == 1


def test_a_result_that_is_logged_before_its_call_goes_with_the_next_request(tmp_path):
    log = (
        Session().user(0).result(2).answer(1, usage(0, 900), tool="Read").answer(3, usage(900, 50))
    )
    assert column(acb.load(log.write(tmp_path)), "tools") == ["", "Read"]


@pytest.mark.slow
def test_workers_pass_on_what_the_records_say(tmp_path, monkeypatch):
    recorded().send(10, ["d"], keep=3, tools=[READ]).write(tmp_path)
    said = {"model": "<synthetic>", "content": "You've hit your limit"}
    Session("t").user(0).answer(1, usage(0, 900)).answer(2, usage(0, 0), body=said).write(tmp_path)
    alone = acb.load(tmp_path)
    monkeypatch.setattr(workers, "FROM_BYTES", 0)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    together = acb.load(tmp_path)
    for name in "requests", "tools_offered", "limits":
        assert len(getattr(alone, name))
        pd.testing.assert_frame_equal(getattr(alone, name), getattr(together, name))
