"""The names of what a chat starts with, and the calls' targets, reach nothing that is shared."""

import pandas as pd
import pytest

import acb
from acb.account import FRAMES
from acb.answer.sharing import shared
from tests.helpers import run
from tests.readers.logs import Session, usage
from tests.readers.test_offered import attach, call, text

CALLS = [
    call("Read", file_path="/SECRET/a.py"),
    call("Bash", command="make SECRET"),
    call("Skill", skill="SECRET-used"),
    call("Agent", subagent_type="SECRET-agent", prompt="p"),
    call("mcp__SECRET__SECRET", query="SECRET"),
]


@pytest.fixture
def logs(tmp_path):
    """Enough chats for the plan to advise dropping what they never use."""
    for number in range(25):
        log = Session(f"s{number}").user(number)
        skills = text(100, "- SECRET-used: ", "\n") + text(9000, "- SECRET-idle: ", "\n")
        skills += text(500, "- SECRET:SECRET: ")
        attach(log, "skill_listing", content=skills)
        agents = ["SECRET-agent", "SECRET-idle", "Plan"]
        attach(log, "agent_listing_delta", addedTypes=agents, addedLines=3 * [text(900)])
        tools = ["mcp__SECRET__SECRET", "mcp__SECRET-idle__a"]
        attach(log, "deferred_tools_delta", addedNames=tools, addedLines=tools)
        attach(log, "mcp_instructions_delta", addedNames=["SECRET-idle"], addedBlocks=[text(900)])
        file = {"path": "/SECRET/CLAUDE.md", "type": "SECRET", "content": text(12_000)}
        attach(log, "instructions", files=[file])
        attach(log, "hook_success", hookName="SessionStart", content=text(900), command="SECRET")
        log.answer(30 + number, usage(0, 30_000))
        for step, body in enumerate(CALLS):
            second = 60 * (step + 1) + number
            log.user(second).answer(second + 1, usage(30_000 + 5000 * step, 5000), body=body)
            log.user(
                second + 2, [{"type": "tool_result", "tool_use_id": "t", "content": text(4900)}]
            )
        log.answer(500 + number, usage(55_000, 5000)).write(tmp_path / "logs")
    return tmp_path / "logs"


@pytest.mark.slow
def test_no_frame_of_a_shared_account_holds_one(logs):
    own = acb.load(logs)
    assert own.offered.name.str.contains("SECRET").sum() == 25 * 10
    assert own.tool_calls.target.str.contains("SECRET").all()
    neutral = shared(own)
    for name in FRAMES:
        assert "SECRET" not in getattr(neutral, name).to_csv()


@pytest.mark.slow
def test_no_file_that_is_written_for_others_holds_one(logs, tmp_path):
    out = tmp_path / "out"
    run("report", logs, "--out", out)
    run("share", logs, "--out", out / "numbers.json")
    written = [file for file in out.rglob("*") if file.is_file()]
    assert {".html", ".md", ".csv", ".json"} <= {file.suffix for file in written}
    assert [file.name for file in written if b"SECRET" in file.read_bytes()] == []


@pytest.mark.slow
def test_a_colleague_gets_the_same_items_uses_and_savings(logs, tmp_path):
    own = acb.load(logs)
    theirs = acb.load(acb.share(own, tmp_path / "numbers.zip"), usage_only=True)
    numbers = ["step", "until", "kind", "tokens", "definition"]
    pd.testing.assert_frame_equal(own.offered[numbers], theirs.offered[numbers])
    assert list(theirs.offered.name[:11]) == [
        *("memory-1", "skill-1", "skill-2", "plugin:skill-3", "subagent-1", "subagent-2", "Plan"),
        *("mcp-1", "mcp-2", "mcp-2", "hook-1"),
    ]
    assert set(theirs.uses.name) == {"skill-1", "subagent-1"}
    assert set(theirs.tool_calls.tool) & set(theirs.offered.tool) == {"mcp-1:tool-1"}
    assert theirs.tool_calls.target.isna().all()
    assert list(acb.plan(theirs).saving) == pytest.approx(list(acb.plan(own).saving), nan_ok=True)
