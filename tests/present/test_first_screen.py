"""The first screen, and one set of numbers behind it."""

import json
import re
import sys
from datetime import UTC, datetime, timedelta

import pytest

import acb
from acb.answer import Answer
from acb.answer.spending import largest_kinds
from acb.cli.options import print_json
from acb.present.text.money import spending_table
from acb.stats.groups import BY
from acb.words import money
from acb_gauge.table import width
from tests.helpers import (
    ACB,
    START,
    account,
    chat,
    claude_code,
    growing,
    process,
    run,
    run_json,
    table_file,
)

CLAUDE = "claude-sonnet-4-5"


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.slow
def test_it_fits_and_leads_with_the_money_on_real_accounts(real_logs, lang, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    for name in "claude-skills", "claude-starcar", "codex-hk":
        lines = run("check", real_logs[name], "--lang", lang).splitlines()
        assert len(lines) <= 30
        assert max(map(width, lines)) <= 100
        # Where the cache itself is the user's to mend, as with this hook, the verdict leads.
        first = r"Fixable|可修复" if name == "claude-starcar" else r"(Cost: |费用：)\$"
        assert re.match(first, lines[0])


@pytest.mark.slow
def test_a_limit_that_was_reached(real_logs):
    found = run_json("check", real_logs["codex-hk"], "--by", "day")
    assert sum(day["at_limit"] for day in found["breakdown"]) == 395
    assert all(
        day["weekly_limit"] is None
        for day in found["breakdown"]
        if day["at_limit"] == day["requests"]
    )
    assert all(
        limit["reached"] < limit["resets"] and limit["conversations"] for limit in found["limits"]
    )
    assert "weekly limit was reached" in run("check", real_logs["codex-hk"])


@pytest.mark.slow
def test_the_headline_count_is_that_of_every_breakdown(faulty):
    found = run_json("check", acb.FAULTY_SAMPLE)
    assert f"{found['requests']:,} requests" in run("check", acb.FAULTY_SAMPLE)
    for table in "causes", "models":
        assert sum(row["requests"] for row in found[table].values()) == found["requests"]
    for by in BY:
        table = acb.breakdown(faulty, by)
        assert (table.requests.sum(), table.cost.sum()) == (
            found["requests"],
            pytest.approx(found["cost"]),
        )


def test_the_parts_on_the_first_screen_add_up_to_the_cost(sample):
    answer = Answer.of(sample)
    parts = largest_kinds(answer.spending, "cost", top=4)
    assert len(parts) == 4
    assert parts.amount.sum() == pytest.approx(acb.misses(sample).cost.sum())
    (table,) = spending_table(answer, top=4)
    assert [cost for _, cost, _ in table.rows] == [money(cost, "USD") for cost in parts.amount]


@pytest.mark.slow
def test_by_size_hour_and_subagent():
    main = chat((24_999, 0), (25_000, 24_000), (450_000, 25_000), gap=3600)
    helpers = [
        chat((1000, 0), name=name, subagent=True, subagent_type=kind)
        for name, kind in (("b", "Explore"), ("c", None))
    ]
    history = account(main.assign(subagent=False), *helpers)
    found = {
        by: dict(acb.breakdown(history, by)[["name", "requests"]].values)
        for by in ("size", "hour", "subagent")
    }
    assert list(found["size"].items()) == [("0-25k", 3), ("25k-50k", 1), ("400k+", 1)]
    assert found["hour"] == {"00:00": 3, "01:00": 1, "02:00": 1}
    assert found["subagent"] == {"main": 3, "Explore": 1, "subagent": 1}


@pytest.mark.slow
def test_by_history_and_no_private_name_with_details(tmp_path):
    (tmp_path / "SECRET1").mkdir()
    (tmp_path / "SECRET2").mkdir()
    one = table_file(
        tmp_path / "SECRET1", growing(3, model=CLAUDE, project="SECRETAPP", title="SECRETTITLE")
    )
    other = table_file(tmp_path / "SECRET2", growing(2, name="b", model=CLAUDE, start=500))
    rows = run_json("check", one, other, "--by", "history")["breakdown"]
    assert {row["name"]: row["requests"] for row in rows} == {str(one): 3, str(other): 2}
    assert "SECRETAPP" in run("check", one, other)
    for by in "conversation", "project", "history":
        asked = "check", one, other, "--by", by, "--details"
        assert "SECRET" not in run(*asked) + run(*asked, "--json")


@pytest.mark.slow
def test_a_conversation_is_found_again_by_its_id(tmp_path):
    (tmp_path / "older").mkdir()
    path = table_file(tmp_path, growing(3, start=900))
    older = table_file(tmp_path / "older", growing(2, name="b"))
    (chat_id,) = [row["short_id"] for row in run_json("check", path)["costliest"]]
    assert f"#1 {chat_id} 2026-12-01 00:15" in run("check", path)
    assert f"#2 {chat_id}" in run("check", path, older)
    for typed in chat_id, chat_id.upper(), "2", "#2":
        assert run_json("check", path, older, "--conversation", typed)["requests"] == 3


@pytest.mark.parametrize(("option", "known"), [("--project", "app"), ("--conversation", "1")])
@pytest.mark.slow
def test_one_name_that_matches_nothing_among_several(option, known, tmp_path):
    done = process(
        ACB, "check", table_file(tmp_path, growing(3, project="app")), option, known, option, "77"
    )
    assert done.returncode == 0
    assert "= 77, so that adds nothing" in done.stderr


@pytest.mark.slow
def test_only_prices_that_were_used_are_shared_and_the_others_are_noted(tmp_path):
    (tmp_path / "acb.toml").write_text(
        "[prices.m]\ninput = 1\n[prices.SECRET]\ninput = 2\n", encoding="utf-8"
    )
    path = table_file(tmp_path, growing(3))
    assert "matches no model here (SECRET)" in run("check", path)
    run("report", path, "--page", "--out", tmp_path / "out")
    shared = [run("check", path, "--details"), run("check", path, "--json")]
    shared.append((tmp_path / "out/report.html").read_text(encoding="utf-8"))
    assert all("SECRET" not in text and "matches no model" in text for text in shared)
    assert "SECRET" not in (tmp_path / "out/issue.md").read_text(encoding="utf-8")


def test_a_price_under_a_dotted_name_is_told_to_quote_it(tmp_path):
    (tmp_path / "acb.toml").write_text("[prices.gpt-5.5]\ninput = 1\n", encoding="utf-8")
    with pytest.raises(acb.InputError, match=r'write \[prices\."gpt-5\.5"\]'):
        acb.load(acb.SAMPLE)


@pytest.mark.slow
def test_polling_is_a_line_of_its_own(tmp_path):
    path = table_file(tmp_path, growing(4, polling=[False, True, True, False]))
    (tmp_path / "acb.toml").write_text("[prices.m]\ninput = 1\ncached = 0.1\n", encoding="utf-8")
    # They read 20,000 and 21,000 at 0.1, and each sent 1,000 more.
    assert run_json("check", path)["polling"] == {
        "requests": 2,
        "prompt_tokens": 43_000,
        "cost": pytest.approx(0.0061),
    }
    assert "2 requests only polled a running command: 43,000 tokens" in run("check", path)


@pytest.mark.slow
def test_an_expiry_while_a_tool_ran_names_the_tool(tmp_path):
    path = table_file(
        tmp_path, claude_code(growing(2, {1: 0}, model=CLAUDE, gap=7200, tools=["", "Bash"]))
    )
    assert "expired 1 time while a tool was running (Bash), which cost $0.069 extra" in run(
        "check", path
    )
    assert "It expired while Bash was running." in run("why", path)


def test_since_and_until_take_a_time_of_day():
    history = account(growing(4, gap=3600))
    assert len(history.tweak(since="2026-12-01 01:00", until="2026/12/1 3:00").requests) == 2
    assert len(history.tweak(since="2026-12-01T09:30+08:00").requests) == 2
    start = (datetime.now(UTC) - timedelta(hours=6.5)).timestamp() - START
    assert len(account(growing(4, gap=3600, start=start), since="5h").requests) == 2


def test_a_saved_time_is_read_again(tmp_path):
    acb.Settings().tweak(since="5h", until="2199-01-01 14:30").save()
    assert 'since = "5h"' in (tmp_path / "acb.toml").read_text(encoding="utf-8")
    assert acb.settings.read_settings().until == datetime(2199, 1, 1, 14, 30)


@pytest.mark.skipif(sys.platform == "win32", reason="TZ is a POSIX variable")
@pytest.mark.parametrize(
    ("zone", "day", "hours"), [("UTC+8", "2026-11-01", 24), ("America/Santiago", "2026-09-06", 23)]
)
@pytest.mark.slow
def test_a_day_starts_at_one_time_for_since_and_for_by(zone, day, hours, tmp_path):
    start = datetime.fromisoformat(f"{day}T00:00Z").timestamp() - 86_400 - START
    path = table_file(tmp_path, growing(144, gap=1800, start=start))
    asked = "--since", day, "--until", day, "--by", "day", "--json"
    found = json.loads(
        process(ACB, "check", path, *asked, env={"TZ": zone, "ACB_HOME": str(tmp_path)}).stdout
    )
    assert [(row["name"], row["requests"]) for row in found["breakdown"]] == [(day, 2 * hours)]


def test_json_carries_a_cut_emoji(capsys):
    print_json({"title": "\ud83d", "rate": float("nan")})
    assert json.loads(capsys.readouterr().out) == {"title": "\ud83d", "rate": None}


@pytest.mark.skipif(sys.platform != "linux", reason="/dev/full is Linux's")
@pytest.mark.slow
def test_a_full_standard_output_gets_a_message():
    done = process("sh", "-c", '"$0" breakeven --drop 1 --steps 1 --after 1 >/dev/full', ACB)
    assert done.returncode == 1
    assert "No space left" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.slow
def test_the_whole_answer_gives_a_healthy_cache_after_the_money():
    shown = run("check", "--sample", "--details")
    assert (
        shown.index("Cost: ")
        < shown.index("What to change first")
        < shown.index("Where the money")
        < shown.index("Fine")
    )
