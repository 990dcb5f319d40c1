"""The tables of rules and causes, and the sums that are made from them."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import acb
from acb.agents import AGENTS
from acb.answer.spending import largest_kinds
from acb.diagnosis import rules
from acb.diagnosis.causes import CAUSES, MENDS, Cause
from acb.diagnosis.rules import RULES, RULES_BY_NAME, Rule
from acb.present.text.check import as_json
from acb.present.text.health import CANNOT_JUDGE
from tests.helpers import account, chat, growing


def test_each_cause_has_a_rule_and_each_rule_a_cause():
    assert {rule.cause for rule in RULES} == set(CAUSES)
    assert len(RULES_BY_NAME) == len(RULES)


def test_an_agents_own_words_are_for_a_rule_or_cause_that_exists():
    for agent in AGENTS.values():
        assert set(agent.advice) <= {*RULES_BY_NAME, *CAUSES, *MENDS, *CANNOT_JUDGE}
        assert set(agent.by_design) <= set(RULES_BY_NAME)


@pytest.mark.slow
def test_a_new_cause_needs_only_its_two_rows(monkeypatch):
    rule = Rule("odd", "odd_read", lambda rows: rows.read == 777, "it read 777 tokens.")
    monkeypatch.setitem(CAUSES, "odd_read", Cause("an odd read", "Read evenly."))
    monkeypatch.setitem(RULES_BY_NAME, "odd", rule)
    monkeypatch.setattr(rules, "RULES", [rule, *RULES])
    history = account(growing(3, {2: 777}))

    found = as_json(history)["causes"]["odd_read"]
    assert found["tokens"] == 21_000 - 777
    assert found["remedy"] == "Read evenly."
    assert "Rule odd: it read 777 tokens." in acb.why(history).evidence.iloc[0]


@pytest.mark.slow
@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(1, 50_000), st.floats(0, 1)), min_size=1, max_size=6))
def test_the_causes_hold_every_request_and_every_uncached_token(requests):
    pairs = [(prompt, int(prompt * share)) for prompt, share in requests]
    causes = acb.causes(account(chat(*pairs)))
    assert causes.requests.sum() == len(pairs)
    assert causes.tokens.sum() == sum(prompt - cached for prompt, cached in pairs)


def test_the_parts_that_do_not_fit_are_summed_as_the_rest():
    kinds = ["start", "replies", "user", "other", "notice"]
    spending = pd.DataFrame({"kind": kinds, "name": "", "cost": [5, 2, 2, 1, 0]})
    parts = largest_kinds(spending, "cost", top=3)
    assert parts.kind.tolist() == ["start", "replies", "rest"]
    assert parts.share.tolist() == [0.5, 0.2, 0.3]
    assert largest_kinds(spending, "cost", top=4).kind.tolist() == kinds[:4]
    assert largest_kinds(spending[spending.kind == "other"], "cost", top=3).empty
