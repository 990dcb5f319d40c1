"""The sentences that stand in the cells, and what becomes of an older copy's keys."""

import re
from pathlib import Path

import pytest

from tests.helpers import chat
from tests.notebook.running import code_cells, run_cells, run_notebook


@pytest.fixture(autouse=True)
def one_chat(beside_the_notebooks):
    chat((1000, 0), (3000, 1000)).to_csv("mine.csv", index=False)


def said(cell, lang="en"):
    return repr(run_cells([code_cells("01", lang)[0], cell]).shown[-1])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("n=1, cost=nb.money(2.5)", "1 row, $2.50"),
        ("n=2, cost=nb.money(pd.Series([2.5]))", "2 rows, $2.50"),
        ("n=0, cost=nb.money(2.5)", "No {rows}."),
        ("n=2, cost=nb.money(float('nan'))", "No {rows}."),
        ("n=pd.Series([]), cost=1", "No {rows}."),
    ],
)
def test_a_sentence_takes_its_values_or_says_what_is_lacking(values, expected):
    sentence = "{n} {n:row/rows}, {cost}"
    assert said(f'nb.say("{sentence}", {values}, otherwise="No {{rows}}.")') == expected


def test_a_text_with_no_values_is_said_as_it_is():
    assert said('nb.say("My chat {draft}")') == "My chat {draft}"
    assert said('nb.say("notes.txt")') == "notes.txt"


@pytest.mark.slow
def test_what_the_reader_rewrote_is_said_as_typed_and_the_rest_in_chinese():
    edits = [("That keeps {n:,} of", "我留下了 {n:,} /"), ('xlabel="Request"', 'xlabel="Step"')]
    run = run_notebook("01", "zh", edits, until="nb.decorate")
    assert "我留下了 2 / 2 rows." in run.text
    assert "这份记录没有用量账本" in run.text
    assert run.names["ax"].get_xlabel() == "Step"


OLD_CELLS = [
    'nb.show(account.requests[["prompt_tokens"]])\nnb.say("first.rows", n=2, all=2)',
    'figure, ax = plt.subplots()\nax.plot([1, 2], [0, 0.3])\nnb.decorate(ax, "first.figure", n=1)',
    'nb.say("money.lost", cost=float("nan"))',
    'nb.export(ax, "figures/bill", "money.bill", "money.lost")',
]


@pytest.mark.slow
def test_an_older_copy_keeps_its_tables_and_figures_and_shows_no_key():
    run = run_cells([code_cells("01")[0], *OLD_CELLS])
    assert "Prompt tokens\n1,000\n3,000" in run.text
    assert "measured; n = 1" in run.drawn
    assert run.text.count("from an earlier version") == 1
    caption = Path("figures/bill.caption.md").read_text(encoding="utf-8")
    assert not re.search(r"(first|money)\.\w", " ".join([run.text, *run.drawn, caption]))
