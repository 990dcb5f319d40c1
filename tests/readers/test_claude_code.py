"""How Claude Code's logs are counted, and what they show between two requests."""

import zipfile

import pytest

import acb
from tests.helpers import START
from tests.readers.logs import Session, column, usage


@pytest.fixture(params=[False, True], ids=["whole", "usage_only"])
def load(request):
    return lambda path: acb.load(path, usage_only=request.param)


def opened():
    return Session().user(0).answer(5, usage(0, 9000))


def test_a_request_carries_its_settings_and_starts_at_the_line_before_it(tmp_path, load):
    more = {"speed": "fast", "service_tier": "priority", "inference_geo": "us"}
    log = (
        opened()
        .result(20)
        .answer(
            50,
            usage(9000, 100, 70, output_tokens_details={"thinking_tokens": 60}, **more),
            effort="max",
        )
    )
    account = load(log.write(tmp_path))
    names = [
        "source",
        "project",
        "session_id",
        "version",
        "speed",
        "service_tier",
        "region",
        "effort",
        "reasoning_tokens",
        "events",
    ]
    assert [column(account, name)[1] for name in names] == [
        *("claude_code", "shop", "s", "2.1.200", "fast", "priority", "us", "max", 60, "")
    ]
    assert [time.timestamp() - START for time in account.requests.time] == [0, 20]
    assert account.conversations[["source", "project", "session_id"]].values.tolist() == [
        ["claude_code", "shop", "s"]
    ]


HOOK = {"type": "hook_progress", "hookName": "SessionStart:resume"}
SYNTHETIC = {"model": "<synthetic>"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("event", "happen"),
    [
        ("resume", lambda log: log.user(6, "<command-name>/exit</command-name>")),
        ("resume", lambda log: log.add("progress", 6, data=HOOK)),
        ("resume", lambda log: log.add("attachment", 6, attachment=HOOK)),
        ("", lambda log: log.add("progress", 6, data=HOOK | {"hookName": "SessionStart:compact"})),
        ("resume", lambda log: log.answer(6, usage(0, 0), body=SYNTHETIC)),
        (
            "api_error",
            lambda log: log.answer(6, usage(0, 0), body=SYNTHETIC, isApiErrorMessage=True),
        ),
        ("api_error", lambda log: log.add("system", 6, subtype="api_error")),
        ("microcompact", lambda log: log.add("system", 6, subtype="microcompact_boundary")),
        ("tool_search", lambda log: log.answer(6, usage(0, 9000), key="s-m5", tool="ToolSearch")),
        ("skill", lambda log: log.answer(6, usage(0, 9000), key="s-m5", tool="Skill")),
        (
            "skill",
            lambda log: log.user(
                6, "<command-message>x</command-message><command-name>/x</command-name>"
            ),
        ),
        ("", lambda log: log.user(6, "What does <command-name> mean?")),
        (
            "interrupt",
            lambda log: log.user(6, [{"type": "text", "text": "[Request interrupted by user]"}]),
        ),
        (
            "tools_changed",
            lambda log: log.add("attachment", 6, attachment={"type": "deferred_tools_delta"}),
        ),
    ],
)
def test_an_event_belongs_to_the_next_request_alone(tmp_path, load, event, happen):
    log = happen(opened()).user(10).answer(15, usage(0, 9100)).user(20).answer(25, usage(9100, 100))
    assert column(load(log.write(tmp_path)), "events") == ["", event, ""]


def test_edits_that_the_server_applied_belong_to_their_own_request(tmp_path, load):
    log = (
        opened()
        .result(6)
        .answer(9, usage(0, 7000), body={"context_management": {"applied_edits": [{}]}})
    )
    assert column(load(log.write(tmp_path)), "events") == ["", "microcompact"]


def test_a_rewind_goes_on_from_the_request_before_the_undone_turn(tmp_path, load):
    log = (
        opened()
        .user(10)
        .answer(15, usage(9000, 5000))
        .user(20, parentUuid="s-1")
        .answer(25, usage(9000, 200))
    )
    account = load(log.write(tmp_path))
    assert (column(account, "events"), column(account, "previous_seq")) == (
        ["", "", "rollback"],
        [None, 0, 0],
    )


def test_a_stray_branch_that_nothing_answers_is_no_rewind(tmp_path, load):
    log = opened().user(10).answer(15, usage(9000, 5000)).result(16).user(17, parentUuid="s-1")
    account = load(log.answer(25, usage(14_000, 200), parentUuid="s-4").write(tmp_path))
    assert (column(account, "events"), column(account, "previous_seq")) == (
        ["", "", ""],
        [None, 0, 1],
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("marks", "event"), [({}, "resume"), ({"forkedFrom": {"sessionId": "s"}}, "fork")]
)
def test_a_copied_session_goes_on_from_its_original(tmp_path, load, marks, event):
    copy = Session("a")
    copy.lines = [line | {"sessionId": "a"} | marks for line in opened().lines]
    copy.user(60).answer(65, usage(9000, 300)).write(tmp_path)
    opened().write(tmp_path)
    account = load(tmp_path)
    assert (column(account, "conversation_id"), column(account, "events")) == (
        ["s", "a"],
        ["", event],
    )


def test_a_relay_that_gives_every_response_one_id(tmp_path, load):
    for name, start in ("a", 0), ("b", 100):
        log = (
            Session(name)
            .user(start)
            .answer(start + 1, usage(0, 9000, 1), "same")
            .answer(start + 2, usage(0, 9000, 40), "same", "Read")
        )
        log.result(start + 3).answer(start + 4, usage(9000, 500), "same").write(tmp_path)
    account = load(tmp_path)
    assert (column(account, "prompt_tokens"), column(account, "output_tokens")) == (
        [9000, 9500] * 2,
        [40, 5] * 2,
    )


def test_a_result_between_two_blocks_does_not_split_a_response(tmp_path, load):
    log = (
        Session()
        .user(0)
        .answer(1, usage(0, 9000, 1), "m", "Read")
        .result(2)
        .answer(3, usage(0, 9000, 80), "m", "Read")
    )
    assert column(load(log.write(tmp_path)), "output_tokens") == [80]


@pytest.mark.slow
def test_usage_summed_over_iterations_is_split_so_that_nothing_seems_lost(tmp_path, load):
    advisor = usage(0, 0, input_tokens=9300, type="advisor_message", model="claude-opus-4-6")
    calls = [usage(9000, 200, type="message"), advisor, usage(9200, 100, type="message")]
    log = (
        opened()
        .user(10)
        .answer(15, usage(18_200, 300, 10, iterations=calls))
        .user(20)
        .answer(25, usage(9300, 50))
    )
    account = load(log.write(tmp_path))
    assert column(account, "prompt_tokens") == [9000, 9200, 9300, 9300, 9350]
    assert column(account, "purpose") == ["chat", "chat", "other", "chat", "chat"]
    assert acb.misses(account).lost_tokens.sum() == 0


def test_a_summary_by_the_server_is_a_call_of_its_own(tmp_path, load):
    calls = [usage(9000, 200, type="compaction"), usage(0, 2000, type="message")]
    account = load(opened().user(10).answer(15, usage(0, 2000, iterations=calls)).write(tmp_path))
    assert (column(account, "purpose"), column(account, "after_summary")[2]) == (
        ["chat", "summary", "chat"],
        True,
    )


def test_writes_given_only_by_lifetime_and_the_size_before_a_summary(tmp_path, load):
    split = {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 900}
    log = opened().add(
        "system",
        9,
        subtype="compact_boundary",
        compactMetadata={"trigger": "auto", "preTokens": 9005},
    )
    account = load(log.answer(15, usage(2000, 0, cache_creation=split)).write(tmp_path))
    assert (column(account, "prompt_tokens")[1], column(account, "cache_write_tokens")[1]) == (
        3000,
        1000,
    )
    assert list(account.compactions.tokens_before) == [9005]


@pytest.mark.parametrize("own_file", [False, True])
def test_a_subagent_in_progress_lines_counts_once(tmp_path, load, own_file):
    agent = Session("x", sessionId="s", agentId="x", isSidechain=True, cwd="/elsewhere")
    agent.user(6).answer(7, usage(0, 3000), tool="Read").result(8).answer(9, usage(3000, 400))
    log = opened()
    for line in agent.lines:
        inner = {key: line[key] for key in ("type", "timestamp", "message", "uuid")}
        log.add("progress", 9, data={"type": "agent_progress", "agentId": "x", "message": inner})
    log.write(tmp_path)
    if own_file:
        agent.write(tmp_path / "s" / "subagents", "agent-x")
    account = load(tmp_path)
    assert (column(account, "conversation_id"), column(account, "previous_seq")) == (
        ["s", "x", "x"],
        [None, None, 1],
    )
    assert (column(account, "session_id"), column(account, "project")) == (["s"] * 3, ["shop"] * 3)
    assert list(account.conversations.subagent) == [False, True]


def many_logs(folder):
    for number in range(6):
        Session(f"s{number}").user(number, "你好").answer(
            10 + number, usage(0, 1000), tool="Read"
        ).result(20).write(folder)


def test_a_zip_of_logs_that_lost_its_start_gives_the_other_logs(tmp_path):
    many_logs(tmp_path / "logs")
    with zipfile.ZipFile(path := tmp_path / "logs.zip", "w") as archive:
        for number in range(6):
            archive.write(tmp_path / "logs" / f"s{number}.jsonl", f"s{number}.jsonl")
    path.write_bytes(path.read_bytes()[10:])
    account = acb.load(path)
    assert account.requests.prompt_tokens.sum() == 5 * 1000
    assert "s0.jsonl in logs.zip is damaged" in account.files.to_csv()
