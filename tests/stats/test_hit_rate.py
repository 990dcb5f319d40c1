import math

import pytest

import acb
from tests.helpers import account, chat


@pytest.fixture
def history():
    return account(chat((1000, 0), (3000, 1000), (5000, None)), chat((4000, 3000), name="b"))


def test_it_takes_an_account_or_its_rows(history):
    # The request with no cache figure counts on neither side.
    assert acb.hit_rate(history) == acb.hit_rate(history.requests) == 4000 / 8000


def test_it_follows_a_narrowed_account(history):
    assert acb.hit_rate(history.where(conversation=2)) == 3000 / 4000


def test_with_no_cache_figure_it_is_missing():
    assert math.isnan(acb.hit_rate(account(chat((1000, None)))))


def test_a_path_gets_a_plain_error():
    with pytest.raises(acb.InputError, match="Load the history first"):
        acb.hit_rate(acb.SAMPLE)
