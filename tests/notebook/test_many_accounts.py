"""The notebooks for a study, and for a question of one's own, on histories worked by hand."""

import pandas as pd
import pytest

from tests.helpers import chat
from tests.notebook.running import run_notebook

pytestmark = pytest.mark.slow
SAMPLES = "[acb.SAMPLE, acb.FAULTY_SAMPLE]"


def test_the_samples_are_called_no_evidence_beside_a_real_history():
    chat((1000, 0), (3000, 1000)).to_csv("mine.csv", index=False)
    said = run_notebook("10").text
    assert "Simulated: like_published, planted_faults" in said
    assert "Pooled (simulated)" in said and "Pooled (measured)" not in said


def test_a_pool_weighs_tokens_and_the_median_people(tmp_path):
    """Regular requests read 1,000 of 2,000, 1,500 of 2,000, and 14,400 of 16,000."""
    (folder := tmp_path / "study").mkdir()
    for name, sent, read in ("a", 2000, 1000), ("b", 2000, 1500), ("c", 16_000, 14_400):
        chat((read, 0), (sent, read)).to_csv(folder / f"{name}.csv", index=False)
    said = run_notebook("10", edits=[(SAMPLES, repr(str(folder)))]).text
    assert "regular requests hit 84.5%, and the median account hits 75.0%" in said
    assert "largest account sends 80% of the tokens" in said
    assert "\nc | 2,500 | 4,000 | 62.5%" in said
    assert "Pooled (measured)" in said and "acb agrees" in said and "no evidence" not in said


def test_one_account_gives_no_interval_over_people():
    run = run_notebook("10", edits=[(SAMPLES, "[acb.SAMPLE]")], until="as_one_person")
    assert "There is no interval over people" in run.text


def test_a_pooled_difference_reverses_within_models(tmp_path):
    """A turn of 100,000 tokens costs $0.10 on one model and $1 on the other.

    With more effort the turns cost 0.1, 1, 1 and 1, and with less 0.2, 0.2, 0.2 and 2. Each model
    weighs the same, so within models the difference is the mean of -0.1 and -1.
    """
    prices = "[prices.small]\ninput = 1\noutput = 1\n[prices.large]\ninput = 10\noutput = 10"
    (tmp_path / "acb.toml").write_text(prices, encoding="utf-8")
    turns = [("small", "high", 100_000), ("large", "low", 200_000)]
    turns += 3 * [("small", "low", 200_000), ("large", "high", 100_000)]
    turns += [("large", None, 900_000)]  # of unknown effort, and so on neither side
    chats = [
        chat((sent, 0), model=model, effort=effort, output_tokens=0, turn_id=1).assign(
            conversation_id=number
        )
        for number, (model, effort, sent) in enumerate(turns)
    ]
    pd.concat(chats).to_csv("mine.csv", index=False)
    run = run_notebook("11", until="nb.export")
    assert "More effort means `high`" in run.text and "acb agrees" in run.text
    assert "$0.12 a turn when pooled, and -$0.55 among the 8 turns" in run.text
    # The invented people: 42 / 10 less 28 / 10.
    assert "pooled difference is $1.40, and within each account it is -$1.00" in run.text


def test_costs_under_a_dollar_are_not_drawn_as_per_cent():
    ax = run_notebook("11", until="nb.decorate").names["ax"]
    assert ax.yaxis.get_major_formatter()(0.02) == "$0.02"


def test_a_figure_of_other_people_has_their_label_and_not_my_caption():
    chat((1000, 0), (3000, 1000)).to_csv("mine.csv", index=False)
    run = run_notebook("11", edits=[('{"mine": account}', "[acb.SAMPLE]")], until="nb.export")
    assert any(text.startswith("simulated; n = ") for text in run.drawn)
    assert "Saved in" not in run.text


def test_efforts_that_share_no_model_are_not_called_alike():
    models = ["claude-opus-4-6", "claude-sonnet-4-6"]
    table = chat((1000, 0), (3000, 0), model=models, effort=["high", "low"], turn_id=[1, 2])
    table.to_csv("mine.csv", index=False)
    said = run_notebook("11", until="nb.export").text
    assert "acb agrees" in said and "Like cannot be compared with like" in said
