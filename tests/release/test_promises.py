"""A program written against a release keeps working."""

from ast import literal_eval
from pathlib import Path

import pytest

import acb
from tests.helpers import account, chat
from tests.release.surface import surface


def needs(facts):
    """The values that each function and sentence cannot do without."""
    parts = (fact.partition(" needs only ") for fact in facts)
    return {name: set(literal_eval(needed)) for name, _, needed in parts if needed}


def broken(pinned, today):
    """To need fewer values than a release did breaks nothing."""
    then, now = needs(pinned), needs(today)
    kept = {name for name in then if name in now and now[name] <= then[name]}
    return sorted(fact for fact in pinned - today if fact.partition(" needs only ")[0] not in kept)


def test_a_pin_is_broken_by_a_loss_or_by_a_new_need():
    pinned = {"f needs only ['a']", "g needs only ['a']", "h needs only []", "acb has h"}
    today = {"f needs only []", "g needs only ['a', 'b']", "acb has f"}
    assert broken(pinned, today) == ["acb has h", "g needs only ['a']", "h needs only []"]


def test_all_that_each_release_offered_is_still_there(tmp_path):
    today, pins = surface(tmp_path), sorted(Path(__file__).parent.glob("*.txt"))
    assert pins
    pinned = {fact for pin in pins for fact in pin.read_text(encoding="utf-8").splitlines()}
    assert not (lost := broken(pinned, today)), "\n".join(lost)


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
