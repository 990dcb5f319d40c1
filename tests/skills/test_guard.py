"""The hook and the status line, run as the agents run them. Every log begins at 2026-12-01 00:00
UTC."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from acb_gauge.handoff import verify
from acb_gauge.tail import lines_backwards
from tests.conftest import ROOT
from tests.helpers import process
from tests.readers.logs import Session, Thread, usage

GUARD = ROOT / "skills/conversation_handoff/scripts/cache_guard.py"
FOR_AN_HOUR = {
    "cache_creation": {"ephemeral_1h_input_tokens": 1000, "ephemeral_5m_input_tokens": 0}
}


@pytest.fixture
def home(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "home"


@pytest.fixture
def run_guard(tmp_path, home):
    def run(text, *flags, env=None):
        line = sys.executable, "-S", GUARD, *flags
        done = process(
            *line, input=text, cwd=tmp_path / "project", env={"HOME": str(home)} | (env or {})
        )
        assert (done.returncode, done.stderr, os.listdir(tmp_path / "project")) == (0, "", [])
        return done.stdout

    return run


@pytest.fixture
def send(run_guard, tmp_path):
    """The hook's answer to a message that is typed at this time of day."""

    def send(log, clock, *flags, env=None, **fields):
        event = {
            "session_id": "s",
            "transcript_path": str(log.write(tmp_path)),
            "hook_event_name": "UserPromptSubmit",
        }
        text = json.dumps(event | {"prompt": "and the tests?"} | fields)
        said = run_guard(text, "--now", f"2026-12-01T{clock}Z", *flags, env=env)
        return said if "--status" in flags else json.loads(said or "{}")

    return send


def chat(tokens=150_000, counts=None, **common):
    return (
        Session(**common)
        .user(0, "mend the cart")
        .answer(0, usage(tokens - 1000, 1000, **counts or {}))
    )


def thread(**meta):
    return Thread("t", **meta).turn(0).count(0, 150_000, 140_000)


def test_a_cold_large_chat_is_held_once_and_nothing_typed_is_lost(send, home):
    typed = "第一行 😀\r\n  password: hunter22\n" + "x" * 20_000
    held = send(chat(), "00:40:00", prompt=typed)
    assert set(held) == {"decision", "reason"} and held["decision"] == "block"
    assert (
        "150,000 tokens" in held["reason"]
        and "40 min" in held["reason"]
        and "/clear" in held["reason"]
    )
    draft, message = map(Path, re.findall(r"/\S+\.(?:md|txt)", held["reason"]))
    assert message.read_bytes().decode() == typed and home in draft.parents
    document = draft.read_text(encoding="utf-8")
    assert (
        "- mend the cart" in document
        and "第一行" in document
        and verify(document, 2000, "en") == []
    )
    assert {file.stat().st_mode & 0o777 for file in draft.parent.iterdir()} == {0o600}
    assert draft.parent.stat().st_mode & 0o777 == 0o700
    assert send(chat(), "00:41:00") == send(chat(), "09:00:00", prompt="other words") == {}
    assert "decision" in send(
        chat().user(2500).answer(2501, usage(0, 151_000)), "02:00:00"
    )  # the next pause
    assert message.read_bytes().decode() == typed


@pytest.mark.parametrize(
    ("log", "clock", "held"),
    [
        (chat(), "00:04:59", False),
        (chat(), "00:05:01", True),
        (chat(99_999), "09:00:00", False),
        (chat(100_000), "09:00:00", True),
        (chat(counts=FOR_AN_HOUR), "00:59:00", False),
        (chat(counts=FOR_AN_HOUR), "01:01:00", True),
        (
            chat(counts=FOR_AN_HOUR).answer(5, usage(150_000, 0)),
            "00:30:00",
            False,
        ),  # the latest write counts
        (chat(counts=FOR_AN_HOUR).answer(5, usage(150_000, 9)), "00:30:00", True),
        (chat().add("system", 9, subtype="compact_boundary"), "09:00:00", False),
        (chat().add("system", 180, subtype="away_summary"), "00:07:00", True),
        (chat().answer(590, usage(9000, 9), isSidechain=True), "00:10:00", True),
        (chat().answer(590, usage(0, 0), body={"model": "<synthetic>"}), "00:10:00", True),
        (
            Session().answer(0, usage(0, 0, input_tokens=150_000)),
            "09:00:00",
            False,
        ),  # no cache to lose
        (Session().answer(0, usage(150_000, 0), body={"model": "deepseek-v4"}), "09:00:00", False),
        (chat(counts={"iterations": [usage(70_000, 500, type="message")] * 2}), "09:00:00", False),
        (chat().user(1, "x" * 3_000_000), "00:10:00", True),
        (thread(), "00:14:00", False),
        (thread(), "00:16:00", True),
        (
            thread().turn(950).count(950, 150_000, 140_000),
            "00:16:00",
            True,
        ),  # the last count, logged again
        (thread().add(9, "compacted", message=""), "09:00:00", False),
        (Thread("t").record(0, "r", 150_000, 140_000), "09:00:00", True),
    ],
)
def test_what_is_held(send, log, clock, held):
    assert (send(log, clock).get("decision") == "block") == held


@pytest.mark.parametrize(
    ("log", "fields"),
    [
        *(
            (chat(), {"source": source})
            for source in ("sdk", "system", "loop_wakeup", "something_new")
        ),
        *(
            (chat(entrypoint=entrypoint), {})
            for entrypoint in ("sdk-cli", "sdk-py", "claude-code-github-action")
        ),
        (chat(), {"agent_id": "a1"}),
        (chat(), {"prompt": "<task-notification>done"}),
        (
            chat(entrypoint="cli"),
            {"env": {"CLAUDE_CODE_SESSION_ID": "s", "CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}},
        ),
        (thread(source="exec"), {}),
        (thread(source={"subagent": "review"}), {}),
        (
            thread(source="cli").event(
                9, "task_started", turn_attribution={"turn_trigger": "exec"}
            ),
            {},
        ),
    ],
)
def test_a_run_with_no_person_is_never_held(send, log, fields):
    assert send(log, "09:00:00", **fields) == {}


def test_a_person_is_held_whatever_ran_the_agent(send):
    outer = {"CLAUDE_CODE_SESSION_ID": "another", "CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}
    assert "decision" in send(chat(entrypoint="cli"), "09:00:00", source="user", env=outer)
    assert "/new" in send(thread(source="vscode"), "09:00:00")["reason"]


def test_one_message_for_each_crossing_of_the_hand_off_size(send):
    sizes = 199_000, 200_000, 260_000, 40_000, 210_000
    answers = [send(chat(size), "00:01:00") for size in sizes]
    assert [list(answer) for answer in answers] == [
        [],
        ["systemMessage"],
        [],
        [],
        ["systemMessage"],
    ]
    assert "210,000" in answers[-1]["systemMessage"]
    assert (
        "已有 250,000 token"
        in send(chat(250_000), "00:01:00", "--lang", "zh", session_id="z")["systemMessage"]
    )


def test_codex_is_told_the_skills_full_name(send):
    said = send(Thread("t").count(0, 210_000, 200_000), "00:01:00")["systemMessage"]
    assert "$conversation-handoff:conversation_handoff " in said


@pytest.mark.slow
def test_any_fault_is_silent(run_guard, send, tmp_path, home):
    (junk := tmp_path / "junk.jsonl").write_bytes(b'\xff\x00[1]\n{"type": "assistant"}\n{"cut')
    paths = None, 5, str(tmp_path), str(tmp_path / "none"), str(junk)
    for text in (
        "",
        "not JSON",
        "[]",
        "{}",
        *(json.dumps({"transcript_path": path, "prompt": ""}) for path in paths),
    ):
        assert run_guard(text) == run_guard(text, "--status") == ""
    assert send(chat(), "09:00:00", "--unknown") == send(chat(), "never") == {}
    assert send(chat(), "09:00:00", hook_event_name="Stop") == {}
    home.write_text(
        "a file", encoding="utf-8"
    )  # a hold that cannot be noted would never let the message through
    assert send(chat(), "09:00:00") == {}


def test_its_files_are_cleared_after_a_week_and_no_others(send, tmp_path):
    env = {"CLAUDE_PLUGIN_DATA": str(tmp_path / "data")}
    send(chat(), "09:00:00", env=env, session_id="../../escape")
    (tmp_path / "data/guard/mine.md").touch()
    old = list((tmp_path / "data/guard").iterdir())
    for file in old:
        os.utime(file, (0, file.stat().st_mtime - 8 * 86_400))
    send(chat(), "09:00:00", env=env)
    send(chat(), "09:01:00", env=env)
    assert len(old) == 4 and [file.name for file in old if file.exists()] == ["mine.md"]
    assert len(os.listdir(tmp_path / "data/guard")) == 4


def test_the_status_line(send, home):
    assert (
        send(chat(), "00:02:00", "--status")
        == "150,000 tokens · cache goes cold in 3 min · suggest handoff\n"
    )
    assert (
        send(chat(9000), "00:06:00", "--status", "--lang", "zh")
        == "9,000 token · 缓存已过期 · 继续\n"
    )
    stated = {"expires_at": 1_796_083_200 + 3600}
    assert "cold in 50 min" in send(chat(), "00:10:00", "--status", prompt_cache=stated)
    assert "~suggest handoff" in send(chat().user(1, "x" * 2_000_000), "00:02:00", "--status")
    assert not home.exists()


def test_lines_backwards_gives_whole_lines(tmp_path):
    lines = [b"a" * size for size in (5, 70_000, 0, 300_000, 65_535, 1)]
    (path := tmp_path / "log").write_bytes(b"\n".join(lines))
    assert list(lines_backwards(str(path))) == lines[::-1]
    assert list(lines_backwards(str(path), 100_000)) == lines[:-3:-1]


def test_the_status_line_needs_no_log_where_the_agent_states_it_all(run_guard):
    event = {
        "context_window": {"current_usage": usage(20_000, 6000)},
        "prompt_cache": {"warm": False},
    }
    assert run_guard(json.dumps(event), "--status") == "26,000 tokens · cache cold · continue\n"
