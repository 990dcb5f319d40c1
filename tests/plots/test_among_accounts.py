import pytest

import acb
from acb.present.export.drawn_numbers import figure_numbers
from acb.present.plots.among_accounts import plot_finding
from tests.helpers import account, chat
from tests.plots.drawn import line, words

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::UserWarning")]


def person(cached):
    return account(chat((1000, cached), source="codex"))


def names(ax):
    return [tick.get_text() for tick in ax.get_yticklabels()]


def test_every_account_the_pool_and_the_published_figure():
    people = acb.study({"$a$": person(600), "_b": person(200), "c": person(None)})
    ax = plot_finding(people, "first_request")
    assert names(ax) == ["_b", "$a$", "c", "pooled"]
    assert line(ax, "Codex") == [(0.2, 0), (0.6, 1)]
    assert all(said in words(ax) for said in ("40.0%", "no figure", "published: 0%"))


def test_43_names_do_not_overlap():
    people = acb.study(dict.fromkeys(map(str, range(43)), person(500)))
    ax = plot_finding(acb.findings(people, "first_request"), "first_request")
    ax.figure.draw_without_rendering()
    boxes = [tick.get_window_extent() for tick in ax.get_yticklabels()]
    assert len(boxes) == 44 and not any(map(type(boxes[0]).overlaps, boxes, boxes[1:]))


def test_the_sample_among_the_public_accounts(sample):
    ax = plot_finding(sample, "first_request")
    assert len(names(ax)) == 12 and "jdx/hk" in words(ax)
    evidence = figure_numbers([ax]).evidence.dropna().tolist()
    assert evidence[:12] == ["measured"] * 11 + ["simulated"]


def test_a_finding_that_nobody_shows_says_what_is_lacking():
    assert "temperatures" in words(plot_finding(person(0), "sampling"))
