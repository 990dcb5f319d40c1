import inspect
import re
from unittest.mock import patch

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import acb
from acb.notebook import Notebook
from acb.notebook.headings import SETTINGS
from acb.settings import TYPES
from acb.units import COMMON

ARGUMENTS = {"breakdown": ["day"], "conversation": [1], "sweep": ["saving"]}
KEYWORDS = {"sweep": {"summary_at": [40_000]}}
# The columns of fractions that are neither shares nor money.
PLAIN = re.compile(
    r"\w*(tokens|seconds|minutes|_between|_price)|(gap|tokens)_\w+|mean_\w+"
    r"|payback_\w+|prompt_before|requests_after|carried"
    r"|billed_cost"  # each row has its own currency
)
STATISTICS = [
    name
    for name in acb.__all__
    if inspect.isfunction(function := getattr(acb, name))
    and re.search("DataFrame|Series", str(inspect.signature(function).return_annotation))
    and next(iter(inspect.signature(function).parameters)) == "account"
]


@pytest.fixture(scope="module")
def shown():
    """The rows of what `nb.show` gives, headings first, in a notebook in dollars."""
    outputs = []

    def rows(result):
        outputs.clear()
        nb.show(result)
        return [line.split(" | ") for output in outputs for line in repr(output).splitlines()]

    with (
        patch("acb.notebook.display.display", lambda *more: outputs.extend(more)),
        plt.rc_context(),
    ):
        nb = Notebook(acb.FAULTY_SAMPLE, currency="USD", lang="en")
        yield rows


@pytest.fixture(scope="module")
def in_yuan():
    return acb.load(acb.FAULTY_SAMPLE).tweak(currency="CNY", fix_date="2026-11-10")


def test_a_saving_is_money_in_the_plan_and_a_share_of_a_screen(shown, faulty):
    step = acb.plan(faulty).head(1).assign(saving=54.85, low=50.0, high=60.5, share=0.25)
    assert shown(step[["saving", "low", "high", "share"]])[1] == [
        "$54.85",
        "$50.00",
        "$60.50",
        "25.0%",
    ]
    assert shown(acb.pruning().head(1).assign(saving=0.9).saving)[1][1] == "90.0%"


def test_each_setting_has_its_words():
    assert set(SETTINGS) == set(TYPES)


def test_a_name_alone_gives_no_unit(shown):
    mine = pd.DataFrame(
        {"saving": [54.85], "exchange_rate": [7.2], "tokens_per_turn": [12.5], "price": [1.5e-7]}
    )
    assert shown(mine)[1] == ["54.85", "7.20", "12.50", "1.5e-07"]
    mine.attrs["units"] = {"saving": "money"}
    assert shown(mine)[1][0] == "$54.85"


def test_a_count_of_costs_is_no_money(shown):
    rows = pd.DataFrame({"model": ["m", "m"], "cost": [1.0, 3.0], "hit_rate": [0.5, 0.7]})
    assert shown(rows.groupby("model").count())[1] == ["m", "2", "2"]
    assert shown(rows.describe())[1:3] == [["count", "2", "2"], ["mean", "$2.00", "60.0%"]]
    assert shown(rows[["cost", "hit_rate"]].max())[1:] == [["cost", "$3.00"], ["hit_rate", "70.0%"]]


def test_each_row_of_before_and_after_has_its_own_unit(shown, in_yuan):
    table = acb.before_after(in_yuan).assign(before=0.5, requests_before=20)[
        ["before", "requests_before"]
    ]
    rate, cost, loss = (row[1:] for row in shown(table)[1:4])
    assert (rate, cost, loss) == (["50.0%", "20"], ["¥0.50", "20"], ["50.0%", "20"])


def test_row_labels_are_shown_and_row_numbers_are_not(shown, faulty):
    assert [row[0] for row in shown(acb.summary_cost(faulty))[1:]] == ["dip", "summarising_calls"]
    assert shown(pd.Series({2025: 3, 2026: 4})) == [["", ""], ["2025", "3"], ["2026", "4"]]
    assert shown(pd.Series({("a", "x"): 3}))[1] == ["a", "x", "3"]
    models = pd.DataFrame({"model": ["a", "b"], "requests": [1, 2]})
    assert shown(models.tail(1))[1] == ["b", "2"]
    assert shown(models.set_index("model", drop=False))[1] == ["a", "a", "1"]


@pytest.mark.slow
@pytest.mark.parametrize("name", STATISTICS)
def test_every_public_frame_says_what_its_fractions_are(name, shown, in_yuan):
    frame = getattr(acb, name)(in_yuan, *ARGUMENTS.get(name, []), **KEYWORDS.get(name, {}))
    assert len(shown(frame.head(3))) > 1 or frame.empty
    stated = COMMON | frame.attrs.get("units", {})
    fractions = pd.DataFrame(frame).select_dtypes("floating").columns
    if name != "prompt_parts":  # all of its columns are tokens
        assert [
            column for column in fractions if column not in stated and not PLAIN.fullmatch(column)
        ] == []
    assert not any(cell.startswith("$") for row in shown(frame.head(3)) for cell in row)
