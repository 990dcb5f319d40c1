"""What is said of one agent, session, home or period rests on that part alone."""

import json

import pytest

import acb
from tests.helpers import (
    START,
    account,
    claude_code,
    growing,
    run,
    run_json,
    write_json,
    write_lines,
)
from tests.readers.logs import Session, Thread, usage

DAY = 24 * 3600


def on_day(log, day):
    log.lines = [
        line | {"timestamp": line["timestamp"].replace("-01T", f"-{day:02}T")} for line in log.lines
    ]
    return log


def session(name, counts):
    log = Session(name)
    for step, (fresh, read) in enumerate(counts):
        log.user(2 * step).answer(2 * step + 1, usage(read, 0, input_tokens=fresh))
    return log


RELAYED = [(20_000, 0), (23_000, 20_000), (27_000, 23_000), (32_000, 27_000), (38_000, 32_000)]


def test_a_relays_correction_leaves_a_healthy_session_alone(tmp_path):
    session("relay", RELAYED).write(tmp_path)
    on_day(session("direct", [(12_000, 8_000), (30_000, 20_000)]), 20).write(tmp_path)
    direct = acb.load(tmp_path, since="2026-12-15")
    assert list(direct.requests.prompt_tokens) == [20_000, 50_000]
    assert direct.skipped == {}
    assert acb.load(tmp_path).skipped == {"counted_twice": 4}


def test_a_session_that_shows_nothing_is_doubted_and_not_corrected(tmp_path):
    session("relay", RELAYED).write(tmp_path)
    on_day(session("single", [(12_000, 8_000)]), 20).write(tmp_path)
    single = acb.load(tmp_path, since="2026-12-15")
    assert list(single.requests.prompt_tokens) == [20_000]
    assert single.skipped == {"maybe_counted_twice": 1}


@pytest.mark.slow
def test_a_narrowed_answer_counts_its_own_missing_subagents(tmp_path):
    for name, day, agents in ("early", 1, "abc"), ("late", 20, "d"):
        log = Session(name, cwd=f"/home/me/{name}").user(0)
        for step, agent in enumerate(agents):
            result = [{"tool_use_id": "t", "type": "tool_result", "content": "ok"}]
            log.answer(2 * step + 1, usage(0, 1000), tool="Task")
            log.user(2 * step + 2, result, toolUseResult={"agentId": agent})
        on_day(log, day).write(tmp_path)
    with (tmp_path / "early.jsonl").open("a", encoding="utf-8") as file:
        file.write("{torn\n")
    whole = acb.load(tmp_path)
    assert whole.skipped["absent_subagents"] == 4
    assert whole.tweak(since="2026-12-15").skipped["absent_subagents"] == 1
    assert whole.where(project="early").skipped["absent_subagents"] == 3
    assert "In the whole history: Skipped 1 torn" in run("check", tmp_path, "--since", "2026-12-15")
    assert "In the whole history" not in run("check", tmp_path)


@pytest.mark.slow
def test_a_limit_went_on_the_chats_before_it_was_full(tmp_path):
    def meter(used):
        return {
            "rate_limits": {
                "secondary": {
                    "used_percent": used,
                    "window_minutes": 10080,
                    "resets_at": START + DAY,
                }
            }
        }

    Thread("small").turn(0).count(1, 1000, **meter(99)).turn(2).count(3, 2000, **meter(100)).write(
        tmp_path
    )
    Thread("large", 600).turn(600).count(601, 90_000, **meter(100)).write(tmp_path)
    assert [limit["conversations"] for limit in run_json("check", tmp_path)["limits"]] == [[1]]


@pytest.mark.slow
def test_each_agent_has_its_verdict():
    broken = growing(12, dict.fromkeys(range(12), 0), name="a", source="dsh")
    healthy = claude_code(growing(300, start_tokens=150_000, name="b"))
    assert acb.check(account(broken)).verdict == "fixable"
    both = acb.check(account(broken, healthy))
    assert both.fixable_share < 0.1  # which alone would be fine
    assert (both.verdict, both.verdicts) == ("fixable", {"dsh": "fixable", "claude_code": "fine"})
    assert both.sentence.startswith("Fixable in DeepSeek Harness: your hit rate is 0.0%")
    assert "Fine in Claude Code" in both.sentence


def long_chat(name, requests):
    log = Session(name)
    for step in range(requests):
        prompt = 20_000 + 2000 * step
        log.user(2 * step).answer(
            2 * step + 1, usage(prompt - 2000 if step else 0, 2000 if step else prompt)
        )
    return log


@pytest.mark.parametrize("given", [["a", "b"], ["b", "a"], ["."]])
@pytest.mark.slow
def test_the_step_is_for_the_home_that_costs_most(tmp_path, given):
    for home, requests in ("a", 150), ("b", 2):
        long_chat(home, requests).write(tmp_path / home / "projects" / "-home-me-shop")
        write_json(tmp_path / home / "settings.json", {})
    shown = run("whatif", *(tmp_path / path for path in given))
    assert str(tmp_path / "a" / "settings.json") in shown
    assert str(tmp_path / "b" / "settings.json") not in shown
    assert "1 cheaper folder of Claude Code" in shown


@pytest.mark.parametrize("folder", ["tmp", "projects", "sessions", "projects/blog"])
@pytest.mark.slow
def test_another_programs_settings_are_not_the_agents(tmp_path, folder):
    write_lines(tmp_path / "site" / folder / "chat.jsonl", long_chat("a", 150).lines)
    (tmp_path / "site" / "settings.json").write_text(
        json.dumps({"theme": "dark"}), encoding="utf-8"
    )
    shown = run("whatif", tmp_path / "site")
    assert "~/.claude/settings.json" in shown
    assert str(tmp_path) not in shown
