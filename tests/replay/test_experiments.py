import pytest

import acb
from acb.replay.ideal_cache import PrefixCache
from tests.helpers import ROUND, Phone, account, chat


def test_the_cache_model():
    cache, first = PrefixCache(), [("system", 1000), ("a", 500)]
    assert cache.send(first, 0) == 0
    assert cache.send([("system", 1000), ("a", 900)], 10) == 1472  # 1500 in blocks of 64
    assert cache.send([("system", 1000), ("b", 900)], 20) == 960
    assert cache.send([("other", 1000), ("a", 900)], 30) == 0
    assert cache.send(first, 40, scope="another model") == 0
    assert cache.send(first, 21 + 12 * 3600) == 0
    replies = PrefixCache(block_tokens=1, cache_replies=True)
    assert (replies.send(first, 0, reply=200), replies.send([("system", 1000), ("a", 900)], 1)) == (
        0,
        1700,
    )


@pytest.mark.slow
def test_what_a_hand_off_costs_and_when_it_pays(tmp_path):
    phone = Phone().chat("a", currentWindowSize=80_000).turn("a", 10, (8000, 0), (80_000, 8000))
    history = phone.load(tmp_path).tweak(prices={"deepseek-flash": ROUND})
    (row,) = acb.handoff_payback(history).itertuples()
    # 80,000 read at 0.1, and 2,000 written at 2 and sent at 1. A turn of two requests saves 70,000
    # at 0.1, twice.
    assert (row.cost * 1e6, row.saving_per_turn * 1e6) == pytest.approx((14_000, 14_000))
    assert acb.handoff_payback(history.tweak(handoff_tokens=72_000)).payback_turns.tolist() == [
        float("inf")
    ]
    # A note of 82,000 makes each prompt 10,000 longer.
    (row,) = acb.handoff_payback(history.tweak(handoff_tokens=82_000)).itertuples()
    assert (row.saving_per_turn * 1e6, row.payback_turns) == (pytest.approx(-2000), float("inf"))
    assert acb.near_boundary(history).values.tolist() == [
        ["suggest", "window_tokens", "falls", "watch"]
    ]


def test_what_breaks_a_prefix():
    read = acb.prefix_experiments(requests=2).cached_tokens
    assert set(read[["nothing", "clock_at_tail", "clock_in_header", "temperature"]]) == {6464}
    assert list(read[["clock_at_top", "random_user_id", "shuffled_tools"]]) == [0, 0, 2944]


def test_break_even():
    assert acb.break_even(300, 20, 50_000) == (False, 49_000, 120, 8167)
    assert acb.break_even(10_000, 23, 20_000, 0.1, 1.25) == (True, 23_000, 23_000, 23)


@pytest.mark.slow
def test_a_hand_off_pays_for_what_is_read_again():
    # The first 20 requests add 3,000 each and the next 60 add 1,000, so a new chat reads 20 x 2,000
    # again.
    sizes = [10_000 + 3000 * min(step, 20) + 1000 * max(step - 20, 0) for step in range(81)]
    chats = (chat(*zip(sizes, [0, *sizes], strict=False), name=name) for name in "ab")
    row = acb.handoff_payback(account(*chats, score_suggest=1, score_watch=1)).iloc[0]
    assert row.reread_tokens == 40_000
    assert row.cost * 1e6 == pytest.approx(130_000 * 0.1 + 2000 * 2 + 42_000)
    assert row.saving_per_turn * 1e6 == pytest.approx((130_000 - 10_000 - 42_000) * 0.1)


def test_the_figure_leaves_out_experiments_that_equal_their_control(sample):
    ax = acb.plot_prefix_experiments(sample)
    drawn = acb.prefix_experiments().hit_rate[
        ["nothing", "clock_at_top", "clock_at_tail", "random_user_id", "shuffled_tools"]
    ]
    assert [bar.get_width() for bar in ax.patches] == list(drawn)
