"""Intervals over five simulated accounts. benchmarks/coverage.py has the whole table."""

import pytest

from benchmarks.coverage import CONTRAST, QUESTIONS, coverage, population

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def people():
    return population()


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("kind", ["large accounts hit more", "skewed cost"])
def test_five_accounts_cover_the_truth_nine_times_in_ten(people, question, kind):
    found = coverage(people, QUESTIONS[question], kind, accounts=5)
    assert found.covered >= 0.9
    assert found.given >= 0.95
    assert kind == "skewed cost" or found.width < 0.8  # and not by covering everything


def test_conversations_as_the_unit_would_not(people):
    (question,) = CONTRAST.values()
    assert coverage(people, question, "rate near 35%", accounts=5).covered < 0.9
