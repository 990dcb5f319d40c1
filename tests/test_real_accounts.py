"""What must hold on each public Claude Code and Codex account."""

import json

import pandas as pd
import pytest

import acb
from acb.answer import Answer
from acb.stats.bill import BY
from benchmarks import diagnosis
from tests.helpers import run_json

CLAUDE = ["auth-go", "cc-backend", "cli", "git-sync", "session-share", "skills", "starcar"]
NAMES = [*(f"claude-{name}" for name in CLAUDE), "codex-cyspbot", "codex-git-sync", "codex-hk"]


@pytest.fixture(scope="module")
def accounts(real_logs):
    return {name: Answer.of(acb.load(real_logs[name], usage_only=True)) for name in NAMES}


@pytest.fixture(scope="module")
def expected(data):
    return json.loads((data / "accounts/expected.json").read_text(encoding="utf-8"))


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_counts_match_an_independent_one(accounts, expected, name):
    account = accounts[name]
    found = {"requests": len(account.requests), "compactions": len(account.compactions)}
    found |= account.requests[["prompt_tokens", "cached_tokens", "output_tokens"]].sum().to_dict()
    assert found == {key: expected[name][key] for key in found}


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES[: len(CLAUDE)])
def test_claudes_cost_is_that_of_ccusage(accounts, expected, name):
    rows = acb.misses(accounts[name])
    unlogged = (
        rows.unlogged_output_tokens * rows.output_price
    ).sum()  # ccusage prices only what was counted
    assert acb.check(accounts[name]).cost - unlogged == pytest.approx(
        expected[name]["ccusage_cost_usd"], rel=0.01
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_bill_and_each_breakdown_add_up(accounts, name):
    account = accounts[name]
    sums = [acb.bill(account).sum(), *(acb.breakdown(account, by).cost.sum() for by in BY)]
    assert sums == pytest.approx([acb.check(account).cost] * len(sums))


@pytest.mark.parametrize("name", NAMES)
def test_a_replay_gives_each_planned_saving(accounts, name):
    steps = acb.plan(accounts[name])
    savings = [
        acb.whatif(accounts[name], **{step.action: step.value}).saving
        for step in steps.itertuples()
    ]
    assert savings == pytest.approx(list(steps.saving))


@pytest.mark.slow
def test_the_diagnosis_is_no_worse_without_the_providers_labels(accounts):
    measures = diagnosis.against_labels(
        pd.concat(map(diagnosis.blind, accounts.values()), ignore_index=True)
    )
    assert [measure.name for measure in measures if not measure.holds] == []


@pytest.mark.slow
def test_all_of_them_at_once(real_logs, expected):
    found = run_json("check", *real_logs.values(), "--by", "source")
    wanted = {
        agent: sum(expected[n]["requests"] for n in NAMES if n[:5] == agent[:5])
        for agent in ("claude_code", "codex")
    }
    assert {row["name"]: row["requests"] for row in found["breakdown"]} == wanted
