"""What holds for the saving of any policy on any history."""

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import acb
from tests.helpers import account, chat
from tests.replay.histories import CLAUDE, perfect

SIZES = st.integers(5000, 150_000)
POLICIES = st.fixed_dictionaries(
    {"summary_at": st.none() | SIZES, "handoff_at": st.none() | SIZES},
    optional={
        "handoff_before_pause": SIZES,
        "lifetime_minutes": st.sampled_from([5, 60]),
        "stable_prefix": st.booleans(),
        "caching_on": st.booleans(),
    },
).filter(lambda policy: any(policy.values()))


@st.composite
def chats(draw, name):
    """Each request adds some tokens, and reads all, some or none of the one before."""
    steps = st.tuples(st.integers(100, 40_000), st.sampled_from([1, 1, 0.5, 0]))
    pairs = []
    prompt = 0
    for added, share_read in draw(st.lists(steps, min_size=2, max_size=12)):
        pairs.append((prompt + added, int(share_read * prompt)))
        prompt += added
    gap = draw(st.sampled_from([10, 600, 7200]))
    model = draw(st.sampled_from(["m", CLAUDE["model"]]))
    return chat(*pairs, name=name, gap=gap, model=model, output_tokens=100)


@pytest.mark.slow
@settings(max_examples=20, phases=[Phase.generate])  # shrinking a failure would take minutes
@given(chats("a"), chats("b"), POLICIES)
def test_a_saving_never_exceeds_its_cost(first, second, policy):
    found = acb.whatif(account(first, second), **policy)
    requests = found.requests
    assert found.low <= found.saving <= found.high < found.table.cost["baseline"]
    assert found.share < 1
    assert (requests.saving <= requests.baseline_cost).all()
    assert (requests.what_if_cached_tokens <= requests.what_if_prompt_tokens).all()
    assert requests.saving.sum() == pytest.approx(found.saving)


def test_a_saving_never_exceeds_the_bill_even_with_a_poor_backtest():
    # These requests read the cache two hours apart. The replay takes them all to have expired, so
    # its baseline costs more than twice the bill.
    prompts = [1097, 15_936, 16_469, 17_058, 17_608, 20_525, 30_750, 33_721, 35_549]
    reads = [0, 548, 7968, 16_469, 0, 8804, 20_525, 30_750, 33_721]
    pairs = list(zip(prompts, reads, strict=True))
    first = chat(*pairs, name="a", gap=7200, output_tokens=100)
    second = chat(*pairs, name="b", gap=7200, output_tokens=100, **CLAUDE)
    found = acb.whatif(account(first, second), handoff_before_pause=5132, lifetime_minutes=5)
    assert found.share == pytest.approx(found.saving / found.table.cost["baseline"])
    assert found.share < 1
    assert "of the baseline's" in " ".join(found.text.split())


def worked_in_the_docs():
    return account(perfect([10_000, 50_000, 90_000, 91_000, 92_000]), block_tokens=1)


def test_the_replay_worked_by_hand_request_by_request():
    requests = acb.whatif(worked_in_the_docs(), handoff_at=80_000).requests
    assert list(requests.what_if_window) == [10_000, 50_000, 90_000, 13_000, 14_000]
    assert list(requests.restart) == ["", "", "", "handoff", ""]
    # The fourth request pays 4,000, and 13,000 for the note, where it paid 10,000.
    assert list(requests.saving * 1e6) == pytest.approx([0, 0, 0, -7000, 7800])


def test_a_replayed_request_keeps_its_index_in_a_narrowed_account():
    first = perfect([1000, 2000, 3000], name="a")
    second = perfect([5000, 6000], name="b", start=5)
    history = account(first, second).where(conversation=2)
    requests = acb.whatif(history, no_summary=True).requests
    assert requests.baseline_window.to_dict() == history.requests.prompt_tokens.to_dict()


def test_a_request_with_no_price_has_no_saving():
    found = acb.whatif(worked_in_the_docs().tweak(prices={}), handoff_at=80_000)
    assert list(found.requests.saving.isna()) == [True] * 5


@pytest.mark.slow
def test_a_what_if_shows_itself_in_a_notebook():
    html = acb.whatif(worked_in_the_docs(), handoff_at=80_000)._repr_html_()
    assert "This policy would save $0.0008" in html
    assert "<td>what if (simulated)</td>" in html
