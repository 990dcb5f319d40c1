"""The hook and the status line, run as the agents run them. Every log begins at 2026-12-01 00:00
UTC."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from acb_gauge.handoff import verify
from acb_gauge.tail import last_lines, lines_backwards
from tests.conftest import ROOT
from tests.helpers import WINDOWS, bare_environment, needs_links, process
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
            *line, input=text, cwd=tmp_path / "project", env=bare_environment(home) | (env or {})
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


def kept_files(held):
    return map(Path, re.search(r"Read (.*) and then .* message in (.*)", held["reason"]).groups())


def test_a_cold_large_chat_is_held_once_and_nothing_typed_is_lost(send, home):
    typed = "第一行 😀\r\n  password: hunter22\n" + "x" * 20_000
    held = send(chat(), "00:40:00", prompt=typed)
    assert set(held) == {"decision", "reason"} and held["decision"] == "block"
    assert (
        "150,000 tokens" in held["reason"]
        and "40 min" in held["reason"]
        and "/clear" in held["reason"]
    )
    draft, message = kept_files(held)
    assert message.read_bytes().decode() == typed and home in draft.parents
    document = draft.read_text(encoding="utf-8")
    assert (
        "- mend the cart" in document
        and "第一行" in document
        and verify(document, 2000, "en") == []
    )
    if not WINDOWS:  # there, the user's profile is what keeps others out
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


@pytest.mark.skipif(not WINDOWS, reason="other systems name their language in LANG")
@pytest.mark.parametrize(
    ("system", "said"), [("Chinese_China", "可以继续"), ("English", "carry on")]
)
def test_it_speaks_the_language_of_windows(home, system, said):
    script = f"import locale; locale.setlocale(locale.LC_CTYPE, {system!r})\n"
    script += "from acb_gauge.guard import main; main(['--status'])"
    event = json.dumps({"context_window": {"current_usage": usage(20_000, 6000)}})
    env = bare_environment(home) | {"LANG": ""}
    assert (
        said in process(sys.executable, "-c", script, input=event, env=env, cwd=GUARD.parent).stdout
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
        == "150,000 tokens · cache goes cold in 3 min · carry on\n"
    )
    assert (
        send(chat(9000), "00:06:00", "--status", "--lang", "zh")
        == "9,000 token · 缓存已过期，重发约 $0.034 · 可以继续\n"
    )
    stated = {"expires_at": 1_796_083_200 + 3600}
    assert "cold in 50 min" in send(chat(), "00:10:00", "--status", prompt_cache=stated)
    assert not home.exists()


@pytest.mark.parametrize(
    ("tokens", "clock", "said"),
    [
        (99_000, "00:02:00", "3 min · carry on"),
        (100_000, "00:02:00", "3 min · getting long, but carry on"),
        (200_000, "00:02:00", "3 min · hand off to a new chat at the next break"),
        (300_000, "00:02:00", "3 min · hand off to a new chat now"),
        (200_000, "00:06:00", "cache cold, about $0.75 to resend · start a new chat"),
    ],
)
def test_the_status_line_says_what_to_do(send, tokens, clock, said):
    log = Session().user(0).answer(0, usage(tokens - 1000, 1000), tool="Read").result(0)
    assert send(log, clock, "--status").endswith(f"{said}\n")


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [[17], [9, 9]])
def test_very_long_lines_hide_nothing(send, sizes):
    claude, codex = chat(), thread()
    for megabytes in sizes:
        claude.user(1, [{"type": "image", "source": {"data": "x" * (megabytes << 20)}}])
        codex.event(1, "user_message", images=["x" * (megabytes << 20)])
    assert send(claude, "00:02:00", "--status").startswith("150,000 tokens · cache goes cold")
    assert "150,000 tokens" in send(claude, "09:00:00")["reason"]
    assert "$0.19" in send(codex, "09:00:00")["reason"]


def test_a_very_long_line_counts_as_no_more_than_one_message(send):
    log = Session()
    for second in range(100):
        log.user(second).answer(second, usage(199_000, 1000), tool="Read").result(second)
    assert send(log, "00:02:00", "--status").endswith("at the next break\n")
    log.user(101, [{"type": "image", "source": {"data": "x" * (4 << 20)}}])
    assert send(log, "00:02:00", "--status").endswith("at the next break\n")


@pytest.mark.slow
def test_a_last_line_longer_than_a_draft_reads_leaves_the_draft_whole(send):
    log = chat().user(1, [{"type": "image", "source": {"data": "x" * (65 << 20)}}])
    draft, _ = kept_files(send(log, "09:00:00"))
    assert draft.read_text(encoding="utf-8").count("- mend the cart") == 1


@pytest.mark.slow
def test_a_very_long_summary_is_still_a_summary(send):
    assert send(thread().add(9, "compacted", message="x" * (17 << 20)), "09:00:00") == {}


@pytest.mark.parametrize(
    "kind",
    [
        "folder",
        *(
            pytest.param(kind, marks=needs_links)
            for kind in ("link", "link to nothing", "link to null", "pipe")
        ),
    ],
)
def test_where_it_cannot_remember_a_hold_it_never_holds(send, tmp_path, kind):
    env = {"PLUGIN_DATA": str(tmp_path / "data")}
    send(chat(250_000), "00:01:00", env=env)
    (state,) = (tmp_path / "data/guard").iterdir()
    state.unlink()
    (mine := tmp_path / "mine.txt").write_text("mine", encoding="utf-8")
    {
        "link": lambda: state.symlink_to(mine),
        "link to nothing": lambda: state.symlink_to(tmp_path / "nothing"),
        "link to null": lambda: state.symlink_to(os.devnull),
        "pipe": lambda: os.mkfifo(state),
        "folder": state.mkdir,
    }[kind]()
    os.utime(state, (0, 0), follow_symlinks=not state.is_symlink())
    assert send(chat(), "09:00:00", env=env) == send(chat(), "09:01:00", env=env) == {}
    assert mine.read_text(encoding="utf-8") == "mine" and not (tmp_path / "nothing").exists()
    assert os.listdir(state.parent) == [state.name]
    assert "decision" in send(chat(), "09:00:00", env=env, session_id="another chat")


@needs_links
@pytest.mark.parametrize("target", ["mine", "nothing"])
def test_a_link_in_place_of_its_folder_is_not_followed(send, tmp_path, target):
    (old := tmp_path / "mine/chat-plan-handoff.md").parent.mkdir()
    old.touch()
    os.utime(old, (0, 0))
    (tmp_path / "guard").symlink_to(tmp_path / target)
    assert send(chat(), "09:00:00", env={"PLUGIN_DATA": str(tmp_path)}) == {}
    assert list(old.parent.iterdir()) == [old] and not (tmp_path / "nothing").exists()


@needs_links
def test_a_link_above_its_folder_changes_nothing(send, tmp_path):
    (tmp_path / "dotfiles").mkdir()
    (tmp_path / "data").symlink_to(tmp_path / "dotfiles")
    env = {"PLUGIN_DATA": str(tmp_path / "data")}
    assert "decision" in send(chat(), "09:00:00", env=env)
    assert send(chat(), "09:01:00", env=env) == {}


def test_a_damaged_state_is_replaced_and_its_other_names_are_left_alone(send, tmp_path):
    env = {"PLUGIN_DATA": str(tmp_path / "data")}
    send(chat(250_000), "00:01:00", env=env)
    (state,) = (tmp_path / "data/guard").iterdir()
    state.write_text("{cut", encoding="utf-8")
    os.link(state, tmp_path / "copy")
    assert "decision" in send(chat(), "09:00:00", env=env)
    assert send(chat(), "09:01:00", env=env) == {}
    assert (tmp_path / "copy").read_text(encoding="utf-8") == "{cut"


def counted(**more):
    """A Codex request of 150,000 tokens, with a model that charges for writes."""
    counts = {"input_tokens": 150_000, "cached_input_tokens": 9} | more
    log = Thread("t").add(0, "turn_context", model="gpt-6-sol")
    return log.add(0, "token_usage_record", response_id="r", usage=counts)


def with_model(model):
    return Session().user(0).answer(0, usage(149_000, 1000), body={"model": model})


# In dollars a million: Sonnet 4.5 is 3, and 6 over 200,000 tokens; Opus 5 is 5; GPT-5 is 1.25;
# GPT-6 Sol is 2. A write is 1.25 times that, or twice for an hour, and a read a tenth.
@pytest.mark.parametrize(
    ("log", "cold", "warm"),
    [
        (chat(160_000), "$0.60", "$0.048"),
        (chat(counts=FOR_AN_HOUR), "$0.90", "$0.045"),
        (chat(counts=FOR_AN_HOUR).answer(5, usage(150_000, 0)), "$0.90", "$0.045"),
        (chat(200_000), "$0.75", "$0.06"),
        (chat(400_000), "$3.00", "$0.24"),
        (chat(160_000, {"inference_geo": "us"}), "$0.66", "$0.053"),
        (chat(160_000, {"speed": "fast"}), "$1.20", "$0.096"),
        (
            chat().answer(1, usage(159_000, 1000), body={"model": "claude-opus-5"}),
            "$1.00",
            "$0.08",
        ),
        (thread(), "$0.19", "$0.019"),
        (counted(), "$0.30", "$0.03"),
        (counted(input_tokens=160_000, cache_write_input_tokens=9), "$0.40", "$0.032"),
        (
            counted().event(1, "thread_settings_applied", thread_settings={"service_tier": "fast"}),
            "$0.60",
            "$0.06",
        ),
    ],
)
def test_a_hold_says_what_sending_would_cost(send, log, cold, warm):
    assert f" {cold}, against {warm} with a warm cache" in send(log, "09:00:00")["reason"]


def test_codex_is_priced_for_the_model_that_it_is_about_to_use(send):
    assert "up to $0.30," in send(thread(), "09:00:00", model="gpt-6-sol")["reason"]


@pytest.mark.parametrize(
    "log",
    [
        with_model("claude-opus-9"),
        with_model("us.anthropic.claude-opus-5"),
        with_model("my-model"),
        thread(model_provider="azure"),
        Thread("t").count(0, 150_000, 140_000),
    ],
)
def test_with_no_list_price_it_holds_and_names_no_cost(send, log):
    reason = send(log, "09:00:00")["reason"]
    assert "150,000 tokens" in reason and "$" not in reason


def test_lines_backwards_gives_whole_lines(tmp_path):
    lines = [b"a" * size for size in (5, 70_000, 0, 300_000, 65_535, 1)]
    (path := tmp_path / "log").write_bytes(b"\n".join(lines))
    assert list(lines_backwards(str(path))) == lines[::-1]
    assert last_lines(str(path), 100_000) == ([lines[2], lines[4], lines[5]], 300_000)


def test_the_status_line_needs_no_log_where_the_agent_states_it_all(run_guard):
    event = {
        "context_window": {"current_usage": usage(20_000, 6000)},
        "prompt_cache": {"warm": False},
    }
    assert run_guard(json.dumps(event), "--status") == "26,000 tokens · cache cold · carry on\n"
