"""Tables and findings, as text and as HTML."""

import lxml.html
import pandas as pd
import pytest

import acb
from acb.present.text.clauses import tabulate
from acb.skills import width
from tests.helpers import account, chat


def cells(*columns):
    header = "|".join("x" * len(columns))
    (table,) = tabulate(account(chat((1000, 0))), header, *columns)
    return list(table.rows[0])


def test_a_columns_unit_goes_by_its_exact_name():
    frame = pd.DataFrame({"cost": [2.5], "hit_rate": [0.25], "rate_limits": [1200]})
    assert cells(frame.cost, frame.hit_rate, frame.rate_limits) == ["$2.50", "25.0%", "1,200"]


def test_a_frame_can_state_a_unit():
    frame = pd.DataFrame({"saving": [0.5]})
    frame.attrs["units"] = {"saving": "money"}
    assert cells(frame.saving) == ["$0.50"]
    frame.attrs["units"] = {"saving": "share"}
    assert cells(frame.saving) == ["50.0%"]


def test_findings_show_themselves_in_a_notebook():
    found = acb.findings(account(chat((1000, 0), (1000, 750))), "regular")
    rows = lxml.html.fromstring(found._repr_html_()).iterfind(".//tr")
    header, row, note = ([cell.text_content() for cell in row] for row in rows)
    assert header[2] == "This account (measured)"
    assert row[:3] == ["Hit rate of regular requests", "94.05%", "75.0%"]
    assert note == [found.words().lacks.regular]


@pytest.mark.slow
def test_chinese_findings_fit_the_screen():
    found = acb.findings(account(chat((1000, 0), (1000, 750)), lang="zh"))
    assert max(map(width, repr(found).splitlines())) <= 110
