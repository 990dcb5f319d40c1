"""The gauge, the draft and the plugin for Claude Code and Codex."""

import json
import os
import re
import sys
import tarfile
from importlib.metadata import version

import pytest

import acb
from acb.packing import MARKETPLACE, PLUGIN
from acb_gauge.lines import width
from acb_gauge.transcript import read_both_ends
from tests.conftest import ROOT
from tests.helpers import Phone, process, run_json, write_lines
from tests.readers.logs import Session, Thread, usage

ESCAPED = (
    "red \x1b[31mtext\x1b[0m \x1b]0;title\x07\x9b2J\u202e\ud83d sk-abc\x1b[1mdefghijklmnopqrstu"
)


def call(name, key, **arguments):
    return {"content": [{"type": "tool_use", "id": key, "name": name, "input": arguments}]}


def result(key, text, failed=False):
    return [{"type": "tool_result", "tool_use_id": key, "content": text, "is_error": failed}]


def shop():
    log = (
        Session()
        .user(0, "<local-command-stdout>Set model")
        .user(1, "mend the cart<system-reminder>x</system-reminder>")
    )
    log.answer(
        2,
        usage(0, 20_000),
        "m1",
        body={"content": [{"type": "thinking", "thinking": "private thought"}]},
    )
    log.answer(2, usage(0, 20_000), "m1", body=call("Edit", "a", file_path="/shop/cart.py")).user(
        3, result("a", "RAW")
    )
    log.answer(4, usage(20_000, 10_000), body=call("Write", "b", file_path="/etc/x"))
    log.user(5, result("b", "<tool_use_error>No access</tool_use_error>", True))
    log.answer(6, usage(0, 90_000), isSidechain=True)
    return log.user(7, "now the tests").answer(8, usage(30_000, 20_000))


def item(log, kind, **payload):
    return log.add(1, "response_item", type=kind, **payload)


def rollout(name="0a1b", **meta):
    log = Thread(name, **meta).turn(0)
    for text in "<environment_context>/home/me</environment_context>", "mend the cart":
        item(log, "message", role="user", content=[{"type": "input_text", "text": text}])
    item(log, "reasoning", summary=[{"text": "private thought"}], encrypted_content="xx")
    item(
        log,
        "custom_tool_call",
        name="apply_patch",
        call_id="a",
        input="*** Update File: cart.py\n@@\n+RAW",
    )
    item(log, "custom_tool_call_output", call_id="a", output="Success. RAW").record(
        2, "r", 20_000
    ).count(2, 20_000)
    item(log, "function_call", name="exec_command", call_id="b", arguments='{"cmd": "make test"}')
    item(
        log, "function_call_output", call_id="b", output="Process exited with code 2\nOutput:\nRAW"
    )
    return log.count(3, 30_000, 20_000)


def test_claude_codes_folder(tmp_path):
    shop().write(tmp_path / "projects/shop")
    shop().answer(9, usage(50_000, 30_000)).write(tmp_path / "projects/shop", "resumed")
    Session("sub").answer(0, usage(0, 9)).write(tmp_path / "projects/shop/s/subagents")
    write_lines(tmp_path / "history.jsonl", [{"display": "a prompt"}])
    found = run_json("gauge", tmp_path)
    chat = found["conversations"][1]
    assert (chat["title"], chat["window_tokens"], chat["messages"], chat["turns"]) == (
        "mend the cart",
        50_000,
        8,
        2,
    )
    assert (chat["hit_rate"], chat["tool_share"], chat["verdict"]) == (0.5, 4 / 8, "continue")
    assert (found["total"], found["hit_rate"]) == (
        2,
        100_000 / 180_000,
    )  # the resumed copy's requests count once


@pytest.mark.slow
def test_codexs_folder(gauge, tmp_path):
    rollout().write(sessions := tmp_path / "codex/sessions/2026")
    rollout("sub", thread_source="subagent").write(sessions)
    (sessions / "rollout-old.jsonl.zst").touch()
    write_lines(tmp_path / "codex/session_index.jsonl", [{"id": "0a1b", "thread_name": "Cart"}])
    (chat,) = json.loads(gauge("codex", "--json").stdout)["conversations"]
    assert (chat["title"], chat["window_tokens"], chat["hit_rate"]) == ("Cart", 30_000, 0.4)
    assert "Compressed logs left out: 1" in gauge("codex").stdout
    here = {"CODEX_HOME": str(tmp_path / "codex"), "CODEX_THREAD_ID": "0a1b"}
    assert "continue: 1 points" in gauge("--current", env=here).stdout
    assert "--current found no log" in gauge("--current", env={}).stderr
    assert "No chat has a message" in gauge("codex", "--since", "2026-12-03").stderr
    assert "No Claude Code or Codex chat" in gauge(sessions / "rollout-sub.jsonl").stderr


def test_a_damaged_line_is_counted_but_not_one_that_is_being_written(gauge, tmp_path):
    path = shop().write(tmp_path).rename(tmp_path / "S.JSONL")
    path.write_bytes(b'{"torn\n\n' + path.read_bytes() + b'{"type": "us')
    assert "Lines that could not be read: 1." in gauge(path).stdout
    assert run_json("gauge", path)["left_out"] == {"packed": 0, "unread": 1}


def test_what_the_log_withholds_is_missing_and_not_zero(tmp_path):
    def reading(log):
        return run_json("gauge", log.write(tmp_path))["conversations"][0]

    def thinking(text):
        body = {"content": [{"type": "thinking", "thinking": text}]}
        return Session().user(0, "123456").answer(1, usage(0, 9), body=body)

    assert [reading(log)["think_share"] for log in (thinking("12"), thinking(""), rollout())] == [
        0.25,
        None,
        None,
    ]
    assert reading(Session().answer(0, {"input_tokens": 900}))["hit_rate"] is None
    assert [
        reading(Thread("t", model_provider=by).count(0, 900))["hit_rate"]
        for by in ("relay", "openai")
    ] == [
        None,
        0,
    ]


@pytest.mark.parametrize(
    ("log", "facts"),
    [
        (
            shop(),
            [
                "- /shop/cart.py\n",
                "- Write /etc/x → failed (No access)",
                "- Asked later: now the tests",
            ],
        ),
        (rollout(), ["- /home/me/shop/cart.py\n", "- make test → failed\n"]),
    ],
)
@pytest.mark.slow
def test_a_draft_holds_the_work_and_can_be_finished(gauge, tmp_path, log, facts):
    path = tmp_path / json.loads(gauge(log.write(tmp_path), "--handoff", "--json").stdout)["path"]
    document = path.read_text(encoding="utf-8")
    assert [fact for fact in ["## Goal\n- mend the cart\n", *facts] if fact not in document] == []
    assert not re.search("RAW|private thought|Set model|environment_context|reminder", document)
    assert gauge("--verify", path).returncode == 1
    path.write_text(re.sub(r"\[\[TODO.*", "None", document), encoding="utf-8")
    assert gauge("--verify", path).returncode == 0


@pytest.mark.slow
def test_no_escape_or_half_emoji_reaches_a_draft_or_json(gauge, tmp_path):
    log = (
        Session()
        .user(0, ESCAPED)
        .answer(1, usage(0, 9000), body=call(ESCAPED, "a"))
        .user(2, result("a", ESCAPED, True))
    )
    whole = ESCAPED.replace("\ud83d", "")
    phone = (
        Phone()
        .chat("a", title=whole)
        .turn("a", 1, (9, 0), asked=whole, content=f'<tool name="{whole}"></tool>')
    )
    for source in log.write(tmp_path), phone.write(tmp_path / "a.zip"):
        path = json.loads(gauge(source, "--chat", "red", "--handoff", "--force", "--json").stdout)[
            "path"
        ]
        document = (tmp_path / path).read_text(encoding="utf-8")
        assert "- red text [masked]\n" in document and document.replace("\n", "").isprintable()
        printed = gauge(source, "--json").stdout
        assert (
            printed.strip().isprintable()
            and json.loads(printed)["conversations"][0]["title"].encode()
        )


def test_only_the_ends_of_a_very_long_log_are_drafted_from(tmp_path):
    log = Session()
    for number in range(100):
        log.user(number, f"request {number}")
    said = [text for _, text in read_both_ends(str(log.write(tmp_path)), 1000).said()]
    assert (said[0], said[-1]) == ("request 0", "request 99") and len(said) < 12


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize("columns", [40, 60, 80])
@pytest.mark.slow
def test_the_table_fits_the_width(gauge, lang, columns):
    env = os.environ | {"COLUMNS": str(columns)}
    rows = json.loads(gauge(acb.FAULTY_SAMPLE, "--json").stdout)["conversations"]
    lines = gauge(acb.FAULTY_SAMPLE, "--lang", lang, env=env).stdout.splitlines()
    assert all(f"{row['window_tokens']:,}" in "\n".join(lines) for row in rows)
    assert max(map(width, lines if columns < 80 else lines[1 : len(rows) + 2])) <= columns


@pytest.mark.parametrize("name", ["claude-starcar", "codex-hk"])
@pytest.mark.slow
def test_the_gauge_gives_the_labs_verdicts_on_real_logs(data, tmp_path, name):
    with tarfile.open(next((data / "accounts").glob(f"{name}.tar*"))) as archive:
        archive.extractall(tmp_path, filter="data")
    lab = acb.handoff_scores(acb.load(tmp_path))
    found = run_json("gauge", tmp_path)["conversations"]
    assert [[row["id"], row["window_tokens"], row["score"]] for row in found] == lab[
        ["conversation_id", "window_tokens", "score"]
    ].values.tolist()


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.slow
def test_the_plugin_has_the_version_and_the_users_thresholds(tmp_path, packed):
    acb.write_skills(tmp_path / "a b", acb.Settings(guard_tokens=1))
    own = acb.Settings(guard_tokens=40_000, window_mid=40_000, score_strong=3, lang="zh")
    acb.write_skills(tmp_path / "a b", own)
    folder = tmp_path / "a b" / PLUGIN if packed else ROOT
    (listed,) = json.loads((folder / MARKETPLACE).read_bytes())["plugins"]
    root = folder / listed["source"]
    for agent in "claude", "codex":
        manifest = json.loads((root / f".{agent}-plugin/plugin.json").read_bytes())
        # An agent that installed from git updates only when the version changes.
        assert (manifest["name"], manifest["version"]) == (
            listed["name"],
            version("agent-cache-boost"),
        )
    log = shop()
    gauged = process(
        sys.executable, "-S", root / "scripts/context_gauge.py", log.write(tmp_path)
    ).stdout
    assert ("strongly recommend" in gauged) == packed


def test_operit_gets_nothing_of_the_plugin(skills):
    folder = skills / "conversation_handoff"
    assert sorted(os.listdir(folder)) == ["SKILL.md", "handoff-patrol.json", "scripts"]
    assert not list(folder.rglob("*guard*"))
