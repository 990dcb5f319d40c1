from datetime import date

import numpy as np
import pytest

import acb
from acb.answer import Answer
from acb.present.text import did_it_work
from tests.helpers import ROUND, Phone, account, chat

DAY = 86_400
FIX = "2026-12-04"  # the fourth day


def fix_sentence(mine):
    return did_it_work.fix_sentence(Answer.of(mine))


def fix_table(mine):
    return did_it_work.fix_table(Answer.of(mine))


def perfect(length, growth=1000):
    return [(5000 + growth * step, step and 5000 + growth * (step - 1)) for step in range(length)]


def broken(length):
    return [(prompt, min(cached, 1024)) for prompt, cached in perfect(length)]


def history(before, after, later=None, **settings):
    """Three days of the conversations `before`, and three of those `after`, which get the columns
    `later`."""
    chats = [
        chat(
            *pairs,
            name=f"{day}-{n}",
            start=DAY * day + 1000 * n,
            **(later or {} if day >= 3 else {}),
        )
        for day in range(6)
        for n, pairs in enumerate(before if day < 3 else after)
    ]
    return account(*chats, fix_date=FIX, **settings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after"), [((6, 7), (25, 29)), ((29, 25), (2, 3)), ((2, 40), (40, 90))]
)
def test_a_perfect_cache_shows_nothing_when_lengths_change(before, after):
    mine = history([perfect(n) for n in before], [perfect(n) for n in after])
    table = acb.before_after(mine)
    assert abs(table.raw_after.hit_rate - table.raw_before.hit_rate) > 0.02
    assert table.change.tolist() == [0, 0] and table.requests_before.hit_rate == 3 * sum(before)
    assert fix_sentence(mine).startswith("No clear change")
    assert acb.drop_began(mine) is None


@pytest.mark.slow
def test_nor_when_growth_varies():
    random = np.random.default_rng(0)
    before, after = (
        [perfect(n, int(random.integers(200, 4000))) for n in lengths]
        for lengths in ((30, 50), (3, 4))
    )
    assert acb.before_after(history(before, after)).change.hit_rate == 0
    assert acb.drop_began(history(before, after)) is None


def test_nor_when_only_turn_sums_survive(tmp_path):
    phone = Phone()
    for day in range(6):
        for n in range(3):
            pairs = perfect(40 if day < 3 else 4, 3000)
            name = f"{day}-{n}"
            start = DAY * day + 1000 * n
            phone.chat(name, start)
            for at in range(0, len(pairs), 2):
                phone.turn(name, start + 10 + 10 * at, *pairs[at : at + 2], ledger=False)
    mine = phone.load(tmp_path).tweak(fix_date=FIX)
    assert acb.before_after(mine).change.hit_rate == 0 and acb.drop_began(mine) is None


@pytest.mark.slow
def test_a_real_fix_shows_though_chats_got_shorter():
    mine = history([broken(3)], [perfect(2)])
    # Both sides together sent 29,000 tokens for each pair of chats, and 16,000 could be read.
    # Before, 2,048 of 11,000 were read; after, all.
    row = acb.before_after(mine).loc["hit_rate"]
    assert [row.before, row.after] == pytest.approx([16 / 29 * 2048 / 11_000, 16 / 29])
    # The old way would have lost 8,952 in 11,000 of the 15,000 tokens that could be read since, at
    # 0.9 extra.
    assert Answer.of(mine).fix.saving == pytest.approx(15_000 * 8952 / 11_000 * 0.9e-6)
    assert fix_sentence(mine).startswith("It worked")
    assert "Warning" not in fix_sentence(mine)
    # As logged, 2,048 of each chat's 18,000 tokens were read before, and 5,000 of 11,000 after.
    assert fix_table(mine)[1][:4] == ["hit rate", "11.4%", "45.5%", "+44.9 points"]


@pytest.mark.slow
def test_the_rates_that_are_shown_are_the_real_ones():
    mine = history([perfect(5)], [perfect(2)])
    # A chat read 26,000 of 35,000 tokens before, and 5,000 of 11,000 after. Only its length
    # changed.
    header, hits, *_ = fix_table(mine)
    assert hits[:4] == ["hit rate", "74.3%", "45.5%", "+0.0 points"]
    assert header[3] == "Like-for-like change"
    assert (
        "the hit rate went from 74.3% to 45.5% (+0.0 points, allowing for the length"
        in fix_sentence(mine)
    )


@pytest.mark.slow
def test_side_calls_count_in_the_real_rate():
    chats = [
        chat(
            *perfect(2),
            (9000, 0),
            name=str(day),
            start=DAY * day,
            purpose=["chat", "chat", "title"],
        )
        for day in range(6)
    ]
    assert fix_table(account(*chats, fix_date=FIX))[1][1:3] == ["25.0%", "25.0%"]  # 5,000 of 20,000


@pytest.mark.slow
def test_a_real_drop_is_dated_though_chats_got_longer():
    mine = history([perfect(4)], [broken(20)], lang="zh")
    assert acb.drop_began(mine) == date(2026, 12, 4)
    assert fix_sentence(mine).startswith("变差了")


def test_one_miss_is_no_drop():
    last = [*perfect(5), (10_000, 0)]
    assert acb.drop_began(account(chat(*perfect(30)), chat(*last, name="b", start=DAY))) is None


@pytest.mark.slow
def test_the_planted_fix_shows(faulty):
    table = acb.before_after(faulty.tweak(fix_date="2026-11-07"))
    assert table.low.hit_rate > 0 > max(table.high.prefix_changed, table.change.cost_per_request)


@pytest.mark.slow
def test_a_change_of_model_is_warned_of():
    prices = {"m": ROUND, "cheap": {name: price / 2 for name, price in ROUND.items()}}
    mine = history([perfect(5)], [perfect(5)], {"model": "cheap"}, prices=prices)
    row = acb.before_after(mine).loc["cost_per_request"]
    assert row.after == pytest.approx(row.before / 2)
    assert "the models in use changed too" in fix_sentence(mine)
    assert "prices changed" not in fix_sentence(mine)


def test_a_change_of_price_is_warned_of():
    peak = 2 * 3600  # DeepSeek charges more at this hour
    chats = [
        chat(*perfect(5), name=str(day), start=DAY * day + peak * (day < 2), model="deepseek-flash")
        for day in range(4)
    ]
    sentence = fix_sentence(account(*chats, fix_date="2026-12-03"))
    assert "prices changed too" in sentence and "models" not in sentence
    assert (
        "needs 3 conversations on each side of 2026-12-03, and has 2 before and 2 after" in sentence
    )


@pytest.mark.slow
def test_a_date_outside_the_history(faulty):
    early = faulty.tweak(fix_date="2020-01-01")
    assert acb.before_after(early).empty
    assert fix_table(early) == []
    assert fix_sentence(early).startswith("Cannot tell") and "set fix_date" in fix_sentence(faulty)
