"""Hooks, extensions and routers are the user's to mend. A known bug needs its own trace."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import acb
from acb.agents import AGENTS
from acb.answer.sharing import public_names
from acb.diagnosis.frame import diagnosed
from tests.helpers import START, T, account, chat, claude_code, growing, write_lines

CLAUDE = "claude-sonnet-4-5"
OLD, MENDED = "2.1.222", "2.1.259"


def lost(rows, *columns):
    found = diagnosed(account(rows)).query("lost > 0")
    return list(found[list(columns)].itertuples(index=False, name=None))


def at(places, value, requests, usual=""):
    return [value if place in places else usual for place in range(requests)]


def turns(count, hooked, reads, version=OLD, **columns):
    """Turns of three requests. In those that are `hooked`, the second brings a hook's context."""
    events = at([3 * turn + 1 for turn in hooked], "hook", 3 * count)
    turn_ids = [place // 3 for place in range(3 * count)]
    rows = growing(3 * count, reads, model=CLAUDE, events=events, turn_id=turn_ids, **columns)
    return claude_code(rows, version)


def test_a_hook_is_the_users_to_mend_and_the_plan_prices_that():
    rows = turns(5, range(5), dict.fromkeys([3, 6, 9, 12], 15_000))
    assert lost(rows, "rule", "bug", "mend") == [("hook", "hook_context", "hook_upgrade")] * 4
    found = acb.check(account(rows))
    assert found.verdict == "fixable"
    said = " ".join(str(found).split())
    assert "stop your hook" in said and "cannot mend" not in said
    assert "The upgrade to 2.1.259 covers it" in acb.why(account(rows)).remedy.iloc[0]
    # 7,000, 10,000, 13,000 and 16,000 tokens are read at $0.30, and not written at $3.75.
    assert acb.plan(account(rows)).saving.iloc[0] == pytest.approx(46_000 * 3.45e-6, rel=0.01)


@pytest.mark.parametrize(
    "rows",
    [
        turns(2, [], {3: 15_000}),  # no hook
        turns(2, [0], {3: 21_500}),  # the read got past its context, which ends by 21,000
        turns(2, [0], {3: 0}),  # the start of the prompt was lost too
        turns(2, [0], {3: 15_000}, stated_cause=at([3], "system_changed", 6, None)),
        turns(2, [0], {3: 15_000}, MENDED),
        turns(5, range(5), {3: 15_000}),  # most turns with the hook were fine
        turns(5, range(5), dict.fromkeys([3, 6, 9, 12], 15_000), MENDED),  # none to compare with
    ],
)
def test_a_hook_is_not_blamed_without_its_trace(rows):
    assert set(lost(rows, "own_doing", "bug")) == {(False, "")}


def test_in_a_mended_version_the_other_turns_must_convict_the_hook():
    rows = turns(7, [0, 2, 4], dict.fromkeys([3, 9, 15], 15_000), MENDED)
    assert lost(rows, "rule", "bug", "mend") == [("hook", "", "hook")] * 3


def test_an_upgrade_has_mended_the_hook():
    later = claude_code(growing(2, name="b", start=9000, model=CLAUDE), MENDED)
    rows = pd.concat([turns(2, [0], {3: 15_000}), later])
    assert lost(rows, "rule", "own_doing") == [("hook", False)]
    said = " ".join(str(acb.check(account(rows))).split())
    assert "You have upgraded since" in said and "cannot mend" not in said


def test_only_a_tool_hooks_context_is_the_event(tmp_path):
    lines = []
    hooks = [
        ("hook_additional_context", "PostToolUse:Bash"),
        ("hook_additional_context", "UserPromptSubmit"),
        ("hook_success", "PreToolUse:Bash"),
        ("hook_success", "Stop"),
    ]
    for number, (kind, name) in enumerate(hooks):
        usage = {"input_tokens": 5000 + number, "output_tokens": 20}
        reply = {"id": f"msg_{number}", "model": CLAUDE, "content": [], "usage": usage}
        lines.append({"type": "assistant", "message": reply})
        lines.append({"type": "attachment", "attachment": {"type": kind, "hookName": name}})
    for number, line in enumerate(lines):
        line |= {"sessionId": "s", "uuid": f"u{number}", "parentUuid": f"u{number - 1}"}
        line["timestamp"] = f"2026-12-01T00:00:{number:02}Z"
    requests = acb.load(write_lines(tmp_path / "s.jsonl", lines)).requests
    assert list(requests.events[1:]) == ["hook", "", ""]


@pytest.mark.parametrize(
    ("version", "columns", "bug"),
    [
        ("2.1.80", {}, ""),
        ("2.1.80", {"stated_cause": "tools_changed"}, "tool_schemas"),
        (OLD, {"stated_cause": "tools_changed"}, ""),
        (OLD, {"stated_cause": "system_changed", "tools": "LSP"}, ""),
        (OLD, {"stated_cause": "tools_changed", "tools": "LSP"}, "language_server"),
        (OLD, {"stated_cause": "tools_changed", "stated_change": "tools: -LSP"}, "language_server"),
        (OLD, {"stated_cause": "tools_changed", "stated_change": "tools: +X", "tools": "LSP"}, ""),
    ],
)
def test_a_bug_that_changes_the_tools_needs_the_log_to_say_so(version, columns, bug):
    rows = claude_code(growing(3, {2: 9000}, model=CLAUDE, **columns), version)
    assert lost(rows, "bug") == [(bug,)]


@pytest.mark.parametrize(
    ("version", "for_an_hour", "bug"),
    [("2.1.100", 0, ""), ("2.1.120", 0, ""), ("2.1.120", 20_000, "downgraded_hour")],
)
def test_an_expiry_is_a_bug_only_where_the_chat_lost_its_hour(version, for_an_hour, bug):
    times = [START, START + 10, START + 900]
    rows = growing(3, {2: 0}, model=CLAUDE, time=times, cache_write_1h_tokens=[for_an_hour, 0, 0])
    assert lost(claude_code(rows, version), "cause", "bug") == [("expired", bug)]


@pytest.mark.parametrize(("gateway", "bug"), [(False, ""), (True, "gateway")])
def test_a_gateways_bug_needs_a_gateway(gateway, bug):
    rows = chat((5000, 0), (6000, 0), (7000, 0), model=CLAUDE, cache_write_tokens=0)
    assert set(lost(claude_code(rows.assign(gateway=gateway), OLD), "bug")) == {(bug,)}


def pinned(tool, source="pi", calls=(4,)):
    """The fifth request is the first of six whose reads stop at one place."""
    tools = at(calls, tool, 10, "read")
    reads = dict.fromkeys(range(4, 10), 20_000)
    return growing(10, reads, step=5000, source=source, turn_id="t", tools=tools)


@pytest.mark.parametrize("source", ["pi", "opencode"])
def test_misses_that_begin_with_an_extensions_tool_are_the_users_to_mend(source):
    history = account(pinned("squeeze", source))
    assert lost(pinned("squeeze", source), "rule", "own_doing") == [("extension", True)] * 6
    assert acb.check(history).verdict == "fixable"
    miss = acb.why(history).iloc[0]
    assert "It began with squeeze" in miss.evidence and "Update that extension" in miss.remedy


@pytest.mark.parametrize(
    "rows",
    [
        pinned("rewind"),  # oh-my-pi's own
        pinned("mcp__docs_search"),
        pinned("squeeze", "codex"),
        pinned("squeeze", calls=range(1, 10)),  # its first calls did no harm
        growing(6, {4: 0}, source="pi", turn_id="t", tools=at([4], "squeeze", 6)),  # one miss
    ],
)
def test_an_extension_is_not_blamed_without_its_trace(rows):
    assert set(lost(rows, "own_doing")) == {(False,)}


def test_the_miss_at_which_an_extension_shortens_the_prompt_is_no_saving_of_the_plan():
    pairs = (20_000, 0), (60_000, 20_000), (30_000, 20_000), (31_000, 30_000)
    rows = chat(*pairs, source="pi", turn_id="t", tools=at([2], "squeeze", 4))
    assert lost(rows, "rule", "own_doing", "unstable") == [("extension_edit", True, False)]


@pytest.mark.parametrize(
    ("change", "rule"),
    [("tools: -grep, +squeeze", "extension_edit"), ("tools: +ls", "stated_prefix")],
)
def test_an_extension_that_adds_its_tool_in_mid_chat(change, rule):
    stated = {"stated_cause": [None, None, "tools_changed"], "stated_change": [None, None, change]}
    rows = growing(3, {2: 0}, source="pi", events=at([2], "tools_changed", 3), **stated)
    assert lost(rows, "rule") == [(rule,)]


def test_a_share_file_keeps_the_names_of_built_in_tools():
    for agent in AGENTS.values():
        assert set(agent.own_tools.split()) <= set(public_names("tool"))


@pytest.mark.parametrize(
    ("source", "rule", "advice"),
    [
        ("gemini", "routed", "type /model and choose Manual"),
        ("opensquilla", "routed", "--router disabled"),
        ("codex", "switched", "Keep one model"),
    ],
)
def test_a_switch_may_be_the_routers(source, rule, advice):
    models = ["gemini-3-flash-preview"] * 2 + ["gemini-3.1-pro-preview"] * 2
    miss = acb.why(account(growing(4, {2: 0}, model=models, source=source))).iloc[0]
    assert (miss.rule, miss.can_act) == (rule, True) and advice in miss.remedy


@pytest.mark.parametrize(("routing", "rule"), [("none", "switched"), ("image_route", "routed")])
def test_opensquillas_log_can_clear_its_router(tmp_path, routing, rule):
    with closing(sqlite3.connect(tmp_path / "sessions.db")) as database:
        database.executescript(f"""
            CREATE TABLE sessions (session_key, session_id, created_at);
            INSERT INTO sessions VALUES ('k', 'a', {T});
            CREATE TABLE transcript_entries (
                session_id, role, turn_usage, turn_context, created_at);
            INSERT INTO transcript_entries VALUES ('a', 'assistant',
                '{{"routing_source": "{routing}"}}', '{{"turn_id": "u"}}', {T + 9});
            CREATE TABLE usage_events (
                session_id, turn_id, status, model, started_at_ms, input_tokens, cache_read_tokens);
            INSERT INTO usage_events VALUES ('a', 't', 'finalized', 'small', {T}, 9000, 4000),
                ('a', 'u', 'finalized', 'large', {T + 5}, 9500, 128);""")
    assert diagnosed(acb.load(tmp_path)).rule.iloc[-1] == rule


def test_oh_my_pis_clear_starts_afresh(tmp_path):
    def turn(fresh, read):
        usage = {"input": fresh, "cacheRead": read, "output": 10}
        reply = {"role": "assistant", "model": CLAUDE, "content": [], "usage": usage}
        asked = {"role": "user", "content": "go on"}
        return [{"type": "message", "message": message} for message in (asked, reply)]

    clear = {"type": "reset_boundary"}
    entries = [*turn(9000, 0), *turn(40_000, 9000), clear, *turn(3000, 6000), *turn(500, 9000)]
    for number, entry in enumerate(entries):
        entry |= {"id": f"e{number}", "parentId": f"e{number - 1}" if number else None}
        entry["timestamp"] = f"2026-12-01T00:00:{number:02}Z"
    header = {"type": "session", "version": 3, "id": "s", "cwd": "/p"}
    history = acb.load(write_lines(tmp_path / "s.jsonl", [header, *entries]))
    assert list(acb.misses(history).cause) == ["cold_start", "none", "cold_start", "none"]
    assert acb.check(history).verdict == "fine"
