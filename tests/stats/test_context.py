import pandas as pd
import pytest

import acb
from acb.stats.context import Context
from tests.helpers import account, chat, growing


def tokens(history):
    table = acb.context_costs(history)
    return dict(zip(table.name.mask(table.name == "", table.kind), table.tokens, strict=True))


@pytest.fixture
def worked():
    """1,000 to start; +100 output, +900 results (2 to 1); +200 output, +300 user; then a summary of
    400."""
    rows = chat(
        (1000, 0),
        (2000, 1000),
        (2500, 2000),
        (1400, 1000),
        (1450, 1400),
        output_tokens=[100, 200, 9, 50, 9],
    )
    history = account(rows.assign(after_summary=[False, False, False, True, False]))
    history.requests.loc[1, ["tools", "tool_sizes"]] = "Read Bash", "80 40"
    history.requests.loc[2, "user_size"] = 7
    return history


@pytest.mark.slow
def test_each_addition_counts_until_the_summary(worked):
    assert tokens(worked) == {
        "start": 1000 * 5,
        "output": 100 * 2 + 200 + 50,
        "Read": 600 * 2,
        "Bash": 300 * 2,
        "user": 300,
        "summary": 400 * 2,
    }


def test_a_step_without_stored_sizes_leaves_the_others_as_they_were(worked):
    worked.requests.loc[2, ["tools", "tool_sizes", "user_size"]] = "Grep Glob", "", 0
    found = tokens(worked)
    assert [found["Read"], found["Bash"]] == [600 * 2, 300 * 2]
    assert [found["Grep"], found["Glob"]] == [150, 150]


@pytest.mark.slow
def test_a_token_is_a_miss_once_and_a_read_after_that(worked):
    cost = acb.context_costs(worked).set_index(["kind", "name"]).cost * 1e6
    assert cost["tool", "Read"] == pytest.approx(600 * 1.1)
    assert cost["start", ""] == pytest.approx(1000 * 1.4)
    assert Context.of(worked).prefix_cost() * 1e6 == pytest.approx(10_000 * 1.4)


def test_a_miss_that_keeps_the_start_is_not_charged_to_it():
    history = account(chat((1000, 0), (3000, 1000), (3000, 1000)))
    table = acb.context_costs(history).set_index("kind")
    assert (table.cost * 1e6).to_dict() == pytest.approx({"start": 1200, "other": 4000})


def test_a_small_fall_comes_off_the_latest_additions():
    rows = chat(
        (10_000, 0),
        (11_000, 0),
        (11_300, 0),
        (10_800, 0),
        (10_800, 0),
        output_tokens=[0, 300, 0, 0, 0],
    )
    assert tokens(account(rows)) == {"start": 50_000, "other": 1000 * 2 + 800 * 2, "output": 300}


def test_a_large_fall_starts_anew():
    rows = chat((1000, 0), (9000, 0), (3000, 0), (800, 0))
    assert tokens(account(rows)) == {"start": 3800, "other": 8000, "summary": 2000}


@pytest.mark.slow
def test_a_narrowed_account_is_charged_for_what_earlier_requests_added():
    rows = chat(
        (1000, 0), (1500, 1000), (1500, 0), output_tokens=[500, 0, 0], model=["m", "m", "later"]
    )
    later = account(rows).where(model="later")
    assert tokens(later) == {"start": 1000, "output": 500}
    assert acb.context_costs(later).cost.isna().all()  # that model has no price


def test_each_main_conversation_has_its_own_split():
    table = Context.of(account(growing(3), growing(2, name="b", start=100))).by_session()
    assert table.set_index(["session", "kind"]).tokens.to_dict() == {
        (1, "start"): 60_000,
        (1, "other"): 3000,
        (2, "start"): 40_000,
        (2, "other"): 1000,
    }


def test_turn_sums_are_not_split():
    history = account(chat((9000, 0), (20_000, 8000), grain="turn", calls=3))
    assert tokens(history) == {"other": 29_000}


@pytest.mark.parametrize("path", [acb.SAMPLE, acb.FAULTY_SAMPLE])
@pytest.mark.slow
def test_the_parts_add_up_however_the_account_is_read_or_narrowed(path):
    whole = acb.load(path)
    pd.testing.assert_frame_equal(
        acb.context_costs(whole), acb.context_costs(acb.load(path, usage_only=True))
    )
    for history in (
        whole,
        whole.tweak(since=whole.requests.time.median().date()),
        whole.where(conversation=2),
    ):
        table = acb.context_costs(history)
        rows = acb.misses(history).query("purpose == 'chat'")
        assert table.tokens.sum() == rows.prompt_tokens.sum() and (table.tokens >= 0).all()
        assert table.cost.sum() == pytest.approx(rows.input_cost[~rows.estimated].sum())
