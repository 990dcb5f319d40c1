"""How often a 95% interval over a few accounts holds the true figure: python -m benchmarks.coverage

Studies are drawn from a simulated population, whose own figure is the truth. It is worked out here
in plain sums, and not by the code under test.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

import acb
from acb.stats.intervals import Estimate

POPULATION = 50_000
CONVERSATIONS = 8  # of each account
SIZE_SPREAD = 1.5  # of the log. The largest of ten accounts is about 100 times the smallest
STUDY_SIZES = 5, 10, 43
TRIALS = 300
LEAST_COVERAGE = 0.9


def population() -> pd.DataFrame:
    """A row for each conversation. Accounts differ in size, in level, and in what `high` does."""
    random = np.random.default_rng(0)

    def of_account() -> np.ndarray:
        return random.normal(size=POPULATION).repeat(CONVERSATIONS)

    def of_conversation() -> np.ndarray:
        return random.normal(size=POPULATION * CONVERSATIONS)

    size, level, habit, effect = (of_account() for _ in range(4))
    # Accounts with a high level choose `high` more often, and some never or always do.
    high = 0.5 * level + 0.7 * habit + of_conversation() > 0
    whole = np.exp(SIZE_SPREAD * size + 0.7 * of_conversation())
    own = level + high * (0.5 + 0.5 * effect) + 0.5 * of_conversation()

    def cached(log_odds: np.ndarray) -> np.ndarray:
        return np.asarray(whole / (1 + np.exp(-log_odds)))

    return pd.DataFrame(
        {
            "account": np.arange(POPULATION).repeat(CONVERSATIONS),
            "conversation_id": np.tile(np.arange(CONVERSATIONS), POPULATION),
            "high": high,
            "whole": whole,
            "rate near 95%": cached(3 + 0.7 * own),
            "rate near 35%": cached(-1 + own),
            "large accounts hit more": cached(2 + 0.6 * own + 0.4 * size),
            "skewed cost": whole * np.exp(0.6 * own),
        }
    )


KINDS = "rate near 95%", "rate near 35%", "large accounts hit more", "skewed cost"


def _rate(rows: pd.DataFrame, part: str) -> float:
    return float(rows[part].sum() / rows.whole.sum())


def _gap(rows: pd.DataFrame, part: str) -> float:
    return _rate(rows[rows.high], part) - _rate(rows[~rows.high], part)


def _gap_within(rows: pd.DataFrame, part: str) -> float:
    high = rows[rows.high].groupby("account")[[part, "whole"]].sum()
    low = rows[~rows.high].groupby("account")[[part, "whole"]].sum()
    weight = 1 / (1 / high.whole + 1 / low.whole)
    gap = high[part] / high.whole - low[part] / low.whole
    return float((gap * weight).sum() / weight.sum())


def _by_conversation(rows: pd.DataFrame, part: str) -> Estimate:
    pooled = rows.drop(columns="account").assign(conversation_id=range(len(rows)))
    return acb.interval(pooled, part, "whole")


class Question(NamedTuple):
    truth: Callable[[pd.DataFrame, str], float]
    estimate: Callable[[pd.DataFrame, str], Estimate]


QUESTIONS = {
    "interval": Question(_rate, lambda rows, part: acb.interval(rows, part, "whole")),
    "difference": Question(_gap, lambda rows, part: acb.difference(rows, part, "whole", "high")),
    "difference within accounts": Question(
        _gap_within, lambda rows, part: acb.difference(rows, part, "whole", "high", "account")
    ),
}
CONTRAST = {"conversations as the unit": Question(_rate, _by_conversation)}


class Coverage(NamedTuple):
    covered: float  # of the studies that got an interval
    given: float  # the share of studies that got one
    width: float  # the median


def coverage(
    people: pd.DataFrame, question: Question, part: str, accounts: int, trials: int = TRIALS
) -> Coverage:
    random = np.random.default_rng(accounts)
    estimates = []
    for _ in range(trials):
        drawn = random.choice(POPULATION, accounts, replace=False)
        places = drawn[:, None] * CONVERSATIONS + np.arange(CONVERSATIONS)
        estimates.append(question.estimate(people.iloc[places.ravel()], part))
    found = pd.DataFrame(estimates).dropna()
    truth = question.truth(people, part)
    covered = (found.low <= truth) & (truth <= found.high)
    return Coverage(covered.mean(), len(found) / trials, (found.high - found.low).median())


def main(trials: int) -> bool:
    people = population()
    print(f"Simulated: {trials:,} studies for each cell. Coverage (median width).")
    print("| Figure | Accounts |", " | ".join(KINDS), "|")
    print("| --- " * (2 + len(KINDS)) + "|")
    judged = []
    for name, question in (QUESTIONS | CONTRAST).items():
        for accounts in STUDY_SIZES:
            row = [coverage(people, question, part, accounts, trials) for part in KINDS]
            cells = [f"{cell.covered:.1%} ({cell.width:.2f})" for cell in row]
            print(f"| {name} | {accounts} |", " | ".join(cells), "|", flush=True)
            if name in QUESTIONS:
                judged += row
    print(f"In each cell, at least {min(cell.given for cell in judged):.1%} got an interval.")
    return all(cell.covered >= LEAST_COVERAGE for cell in judged)


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else TRIALS))
