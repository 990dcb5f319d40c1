"""Every reader against the public data's own expected figures."""

import json

import pandas as pd
import pytest

import acb

pytestmark = pytest.mark.slow


def expected(folder):
    return json.loads((folder / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("usage_only", [False, True])
@pytest.mark.parametrize("name", ["claude-code", "codex", "dsh-v0", "dsh-v4", "opensquilla"])
def test_totals_match_to_the_token(data, name, usage_only):
    rows, known = acb.load(data / name, usage_only=usage_only).requests, expected(data / name)
    after = rows[rows.after_summary]
    found = {
        "requests": len(rows),
        "requests_after_summary": len(after),
        **rows.filter(like="_tokens").sum(),
    }
    found |= {
        f"{column}_after_summary": after[column].sum()
        for column in ("prompt_tokens", "cached_tokens")
    }
    shared = found.keys() & known.keys()
    assert len(shared) >= 4
    assert {key: found[key] for key in shared} == {key: known[key] for key in shared}


@pytest.mark.parametrize("name", ["healthy", "every-trap", "before-ledger"])
def test_operit_matches_row_for_row(data, name):
    account = acb.load(data / "operit" / name)
    rows, known = acb.misses(account), pd.read_csv(data / "operit" / name / "expected-requests.csv")
    rows = rows.assign(
        time_ms=rows.time.astype("int64"),
        chat=rows.purpose == "chat",
        cause=rows.cause.where(known.cause.notna()),
    )
    pd.testing.assert_frame_equal(rows[known.columns].astype(known.dtypes.to_dict()), known)
    chats = pd.read_csv(data / "operit" / name / "expected-conversations.csv").drop(columns="kind")
    pd.testing.assert_frame_equal(account.conversations[chats.columns], chats, check_dtype=False)


@pytest.mark.parametrize("name", ["dsh-v4", "opensquilla"])
def test_each_request_is_the_one_that_the_mock_served(data, name):
    account, known = acb.load(data / name), expected(data / name)
    log = pd.DataFrame(known["request_log"]).query("recorded").reset_index(drop=True)
    rows = acb.misses(account)
    assert (
        rows[["prompt_tokens", "cached_tokens", "model"]].values.tolist()
        == log[["prompt", "cached", "model"]].values.tolist()
    )
    assert list(rows.purpose) == list(
        log.kind.replace({"conversation": "chat", "compaction": "summary"})
    )
    assert list(log.n[rows.cause == "model_switch"]) == [known["model_switch"]["request"]]
    assert list(log.n[rows.after_summary]) == list(log.n[log.kind == "compaction"] + 1)
    assert list(account.compactions.state) == [
        attempt["status"] for attempt in known["compactions"]
    ]
    assert set(account.conversations.title) == {
        session["title"] for session in known["sessions"].values()
    }


def test_opensquilla_loses_its_tail_at_each_turn(data):
    rows = acb.misses(acb.load(data / "opensquilla")).query("purpose == 'chat'")
    starts = rows[
        ~rows.turn_id.duplicated() & ~rows.cause.isin(["cold_start", "summary", "model_switch"])
    ]
    assert (
        list(starts.cause) == ["tail_rewritten"] * 12
    )  # 17 turns, less 3 first ones, a summary and a switch


def test_opensquilla_export_gives_turn_sums(data):
    account, known = (
        acb.load(data / "opensquilla-export.json"),
        expected(data / "opensquilla")["export"],
    )
    rows = account.requests
    assert (len(rows), rows.calls.sum()) == (known["turns"], known["requests"])
    assert (rows.prompt_tokens.sum(), rows.cached_tokens.sum()) == (
        known["prompt_tokens"],
        known["cached_tokens"],
    )
    assert list(rows.index[rows.after_summary]) == [7]
    assert list(account.compactions.state) == ["skipped", "completed"]


def test_verdicts(data):
    trap, healthy = (
        acb.check(acb.load(data / "operit" / name)) for name in ("every-trap", "healthy")
    )
    assert {"expired", "model_switch", "prefix_changed", "history_rewritten"} <= set(
        trap.causes.index
    )
    assert (healthy.verdict, set(healthy.causes.index)) == (
        "fine",
        {"none", "cold_start", "side_request", "summary"},
    )
    stable, unstable = (
        acb.check(acb.load(data / f"tables/deepseek-{kind}-prefix.csv"))
        for kind in ("stable", "unstable")
    )
    assert (stable.verdict, round(stable.hit_rate, 3)) == ("fine", 0.898)
    assert (unstable.verdict, round(unstable.hit_rate, 3), unstable.causes.index[0]) == (
        "fixable",
        0.330,
        "prefix_changed",
    )


def test_a_home_a_project_and_a_file_agree(data):
    projects = sorted((data / "claude-code" / "projects").iterdir())
    assert sum(len(acb.load(project).requests) for project in projects) == 730
    rollouts = (data / "codex").rglob("*.jsonl")
    assert sum(len(acb.load(file).requests) for file in rollouts) == 485
