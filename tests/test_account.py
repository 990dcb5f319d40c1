"""An account is plain frames, which its user may edit."""

import re
from inspect import isfunction, signature

import pytest

import acb
from tests.helpers import account, chat


@pytest.mark.slow
def test_editing_the_requests_in_place_changes_later_results():
    mine = account(chat((10_000, 0), (12_000, 10_000)))
    assert acb.check(mine).hit_rate == pytest.approx(10 / 22)
    mine.requests.loc[1, "cached_tokens"] = 4000
    assert acb.check(mine).hit_rate == pytest.approx(4 / 22)
    assert list(acb.misses(mine).lost_tokens) == [0, 6000]


@pytest.mark.slow
def test_editing_a_result_changes_no_later_one():
    mine = account(chat((10_000, 0), (12_000, 4000)))
    rows = acb.misses(mine)
    rows.loc[1, "lost_tokens"] = 1
    assert list(acb.misses(mine).lost_tokens) == [0, 6000]


def test_an_account_shows_its_frames_in_a_notebook():
    shown = account(chat((10_000, 0), (12_000, 4000), source="<b>mine"))._repr_html_()
    assert re.search(r"<th>requests</th>\s*<td>2</td>", shown)
    assert "<b>" not in shown


def takes_an_account(name):
    function = getattr(acb, name)
    return isfunction(function) and next(iter(signature(function).parameters), "") == "account"


@pytest.mark.parametrize("name", list(filter(takes_an_account, acb.__all__)))
def test_a_path_in_place_of_an_account_gets_a_plain_error(name):
    function = getattr(acb, name)
    needed = [own for own in signature(function).parameters.values() if own.default is own.empty]
    others = ["day" for own in needed[1:] if own.kind is own.POSITIONAL_OR_KEYWORD]
    with pytest.raises(acb.InputError, match=r"acb\.load\(path\)"):
        function("~/.claude", *others)
