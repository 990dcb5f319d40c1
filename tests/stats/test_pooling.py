"""The findings of a study, and the claims that are tested as they were made."""

import pandas as pd
import pytest

import acb
from acb.stats.pooling import PUBLIC_ACCOUNTS
from tests.helpers import account, chat

pytestmark = pytest.mark.slow


def person(cached, chats=5, **columns):
    """Each chat's second request reads so much of 1,000 tokens."""
    made = [chat((1000, 0), (1000, cached), name=str(n), **columns) for n in range(chats)]
    return account(*made)


def regular(*people):
    return acb.findings(acb.study({str(n): one for n, one in enumerate(people)}), "regular")


def test_the_pool_takes_accounts_as_the_unit():
    found = regular(person(400), person(500), person(600))
    pool = found.table.loc["regular"]
    # The standard error is 0.1 / sqrt(3), and t is 4.303 at two degrees of freedom.
    assert (pool.value, pool.low) == pytest.approx((0.5, 0.5 - 0.2484), abs=0.001)
    assert (pool.accounts, pool.conversations, pool["count"], pool.status) == (3, 15, 15, "differs")
    assert found.by_account.value["regular"].to_dict() == {"0": 0.4, "1": 0.5, "2": 0.6}
    assert list(found.by_account) == list(found.table)


def test_two_accounts_are_too_few_however_large():
    found = regular(person(940), person(940))
    assert found.table.status.regular == "too little data"
    assert found.by_account.status.tolist() == ["holds", "holds"]
    assert "It needs 3 accounts that show this, and has 2." in found.lines()[0]


@pytest.mark.parametrize(
    ("claude", "codex", "status"),
    [
        (1000, 880, "mixed"),  # each differs, on either side of a pool of 94%
        (940, 500, "mixed"),
        (700, 500, "differs"),
        (940, 930, "holds"),
    ],
)
def test_agents_that_disagree_are_mixed(claude, codex, status):
    people = [person(claude, source="claude_code")] * 4 + [person(codex, source="codex")] * 4
    found = regular(*people)
    assert found.table.status.regular == status
    how = f"Codex {codex / 1000:.1%}"
    assert (how in found.lines()[0]) == (status == "mixed")


def test_a_person_with_two_agents_counts_under_each():
    chats = [
        chat((1000, 0), (1000, cached), name=f"{source}{n}", source=source)
        for source, cached in (("claude_code", 940), ("codex", 500))
        for n in range(5)
    ]
    found = regular(account(*chats))
    assert found.by_agent.value["regular"].to_dict() == {"claude_code": 0.94, "codex": 0.5}
    assert found.table.status.regular == "mixed"


def test_one_simulated_account_makes_the_pool_no_evidence(sample):
    found = regular(person(940), sample)
    assert found.table.evidence.regular == "simulated"
    assert found.by_account.evidence.tolist() == ["measured", "simulated"]


def test_every_claim_has_a_result_or_says_what_is_lacking():
    for history in person(900), acb.study({"a": person(900), "b": account(chat((1000, None)))}):
        found = acb.findings(history)
        assert found.table.claim.unique().tolist() == [1, 2, 3, 4, 5, 6, 7]
        is_open = ~found.table.status.isin(["holds", "differs"])
        assert (found.words().lacks != "").tolist() == is_open.tolist()


@pytest.mark.parametrize(
    ("short_tokens", "share", "status"),
    [
        # The others miss 1,000 of 10,000 each, so the miss rate falls from 2/11 to 1/10.
        (1000, 1 - 0.1 / (2 / 11), "inconclusive"),
        (10, 1 - 0.1 / (1010 / 10_010), "differs"),
        (10_000, 1 - 0.1 / 0.55, "holds"),
    ],
)
def test_whether_a_low_rate_comes_from_short_chats(short_tokens, share, status):
    short = [chat((short_tokens, 0), name=f"s{n}") for n in range(8)]
    others = [chat((1000, 0), *[(1000, 1000)] * 9, name=f"o{n}") for n in range(8)]
    row = acb.findings(account(*short, *others), "due_to_short").table.iloc[0]
    assert (row.value, row.status) == (pytest.approx(share), status)


def test_only_a_logged_early_change_counts():
    def changed(name, cached, stated):
        pairs = (10_000, 0), (50_000, 10_000), (51_000, cached)
        return chat(*pairs, name=name, stated_cause=[None, None, stated])

    history = account(
        changed("a", 2000, "system_changed"),
        changed("b", 30_000, "tools_changed"),
        changed("c", 0, None),
    )
    row = acb.findings(history, "early_change").table.iloc[0]
    assert (row.value, row["count"]) == (0.5, 2)


def test_thinking_that_is_only_counted():
    # Each request after the first carries the 100 tokens of output before it, and 100 of results.
    pairs = (1000, 0), (1200, 1000), (1400, 1200)
    history = account(
        chat(*pairs, output_tokens=100, reasoning_tokens=[10, 50, 80]), think_replies=3
    )
    table = acb.findings(history, "think_early", "think_middle", "think_late", "think_growth").table
    assert table.value.tolist() == pytest.approx([10 / 100, 50 / 200, 80 / 200, 0.3])
    assert set(table.unit) == {"requests"}


def test_the_shipped_figures_have_their_credit():
    credits = pd.read_csv(PUBLIC_ACCOUNTS).query("account != 'pooled'").set_index("account").credit
    assert credits.index.nunique() == 10 and credits.str.fullmatch(r"\S+/\S+ @\w{8}").all()
