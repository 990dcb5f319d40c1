"""An account is plain frames, which its user may edit."""

import pytest

import acb
from tests.helpers import account, chat


def test_editing_the_requests_in_place_changes_later_results():
    mine = account(chat((10_000, 0), (12_000, 10_000)))
    assert acb.check(mine).hit_rate == pytest.approx(10 / 22)
    mine.requests.loc[1, "cached_tokens"] = 4000
    assert acb.check(mine).hit_rate == pytest.approx(4 / 22)
    assert list(acb.misses(mine).lost_tokens) == [0, 6000]


def test_editing_a_result_changes_no_later_one():
    mine = account(chat((10_000, 0), (12_000, 4000)))
    rows = acb.misses(mine)
    rows.loc[1, "lost_tokens"] = 1
    assert list(acb.misses(mine).lost_tokens) == [0, 6000]
