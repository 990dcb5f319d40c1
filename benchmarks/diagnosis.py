"""How well the causes are named: python -m benchmarks.diagnosis [FOLDER of real accounts]

A diagnosis never sees a label: neither a planted one, nor the provider's own.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import NamedTuple

import pandas as pd

import acb
from acb.answer import Answer
from acb.diagnosis.frame import diagnosed
from acb.diagnosis.roles import STATED
from benchmarks.planted import FAULTS, SIZES, accounts, requests
from benchmarks.real import real_accounts

Diagnosis = Callable[[pd.DataFrame], pd.Series]
BLAMES = [fault for fault in FAULTS if fault != "tail_rewritten"]
CHANGES = ["prefix_changed", "history_rewritten"]
LEAST_RECALL = 0.95
MOST_BLAMED = 0.005
# A model, and whether its table has turns.
FLAKY_SOURCES = [("deepseek-flash", True), ("deepseek-flash", False), ("claude-sonnet-4-5", True)]
FLAKY_RATES = [0.02, 0.1, 0.2]
FLAKY_ACCOUNTS = 20
MOST_FIXABLE = 1
EXPIRY = "previous_message_not_found"


class Measure(NamedTuple):
    """One result on the real accounts.

    A target is what the diagnosis aims at. A regression check only records an earlier result.
    """

    name: str
    result: str
    target: str = ""
    met: bool = True
    regression_check: str = ""
    holds: bool = True


class Score(NamedTuple):
    """How one diagnosis does on the planted faults."""

    by_cause: pd.DataFrame  # the recall for each size of fault, the precision, and the count
    blamed: float  # the share of healthy requests that are blamed
    passed: bool


def ours(table: pd.DataFrame) -> pd.Series:
    return diagnosed(acb.from_frame(table)).cause


DIAGNOSES: dict[str, Diagnosis] = {
    "acb": ours,
    "always fine": lambda table: pd.Series("none", index=table.index),
    "always the prefix": lambda table: pd.Series("prefix_changed", index=table.index),
}


def lowest_recall(table: pd.DataFrame) -> float:
    return float(table[["blatant", "clear"]].min().min())


def score(diagnose: Diagnosis, planted: list[tuple[str, pd.DataFrame]]) -> Score:
    tables = [
        table.assign(size=size, cause=diagnose(table.drop(columns="label")))
        for size, table in planted
    ]
    rows = pd.concat(tables, ignore_index=True)
    rows["right"] = rows.cause == rows.label
    is_healthy = rows.label == "healthy"

    recall = rows[~is_healthy].groupby(["label", "size"]).right.mean().unstack()
    by_cause = recall.reindex(index=FAULTS, columns=list(SIZES))
    by_cause["precision"] = rows.groupby("cause").right.mean()
    by_cause["planted"] = rows.label.value_counts()

    blamed = float(rows.cause[is_healthy].isin(BLAMES).mean())
    passed = lowest_recall(by_cause) >= LEAST_RECALL and blamed < MOST_BLAMED
    return Score(by_cause, blamed, passed)


def healthy_verdicts(model: str, has_turns: bool, misses: float) -> tuple[int, int]:
    """Judge accounts whose only trouble is the provider's.

    Returns how many are called Fixable, and how many name the provider.
    """
    random = Random(0)
    hidden = ["label"] if has_turns else ["label", "turn_id"]
    fixable = 0
    named = 0
    for _ in range(FLAKY_ACCOUNTS):
        table = pd.DataFrame(requests(random, misses=misses, usual_model=model))
        account = Answer.of(acb.from_frame(table.drop(columns=hidden)))
        fixable += acb.check(account).verdict == "fixable"
        named += bool(diagnosed(account).at_random.any())
    return fixable, named


def blind(account: acb.Account) -> pd.DataFrame:
    """The misses, diagnosed without the provider's labels, which are then put beside them."""
    labels = account.requests.stated_cause
    hidden = account.requests.assign(stated_cause=labels.mask(labels.notna()))
    return diagnosed(replace(account, requests=hidden)).assign(label=labels)


def against_labels(rows: pd.DataFrame) -> list[Measure]:
    changes = rows[rows.label.map(STATED).isin(CHANGES)]
    expiries = rows[(rows.label == EXPIRY) & (rows.lost_tokens > 0)]
    losses = rows[rows.lost_tokens > 0]
    claude = losses[losses.source == "claude_code"]
    codex = losses[losses.source == "codex"]

    named = changes.cause.isin(CHANGES)
    placed = changes.cause == changes.label.map(STATED)
    expired = expiries.cause == "expired"
    unexplained = claude.lost_tokens[claude.cause == "unexplained"].sum() / claude.lost_tokens.sum()
    blamed = int((codex.cause.isin(CHANGES) & (codex.trigger != "rollback")).sum())
    losing = len(codex) / (rows.source == "codex").sum()

    def of(right: pd.Series) -> str:
        return f"{right.mean():.1%} ({right.sum()} of {len(right)})"

    return [
        Measure(
            "Labelled prompt changes named as a change",
            of(named),
            "95%",
            named.mean() >= 0.95,
            "37 of 40",
            named.mean() >= 37 / 40,
        ),
        Measure(
            "In the right place, prefix or history",
            of(placed),
            "75%",
            placed.mean() >= 0.75,
            "37 of 40",
            placed.mean() >= 37 / 40,
        ),
        Measure(
            "Claude Code's lost tokens left `unexplained`",
            f"{unexplained:.2%}",
            "3%",
            unexplained <= 0.03,
            "1%",
            unexplained <= 0.01,
        ),
        Measure(
            "Labelled expiries that lost tokens, called `expired`",
            of(expired),
            regression_check="48 of 52",
            holds=expired.mean() >= 48 / 52,
        ),
        Measure(
            "Codex losses blamed on edits or the prefix, with none in the log",
            str(blamed),
            regression_check="0",
            holds=blamed == 0,
        ),
        Measure(
            "Codex requests said to lose something",
            f"{losing:.1%}",
            regression_check="15-25%",
            holds=0.15 <= losing <= 0.25,
        ),
    ]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |")


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_planted() -> bool:
    planted = accounts()
    scores = {name: score(diagnose, planted) for name, diagnose in DIAGNOSES.items()}
    count = sum(len(table) for _, table in planted)
    print(f"Simulated: {len(planted)} accounts, {count:,} requests.")

    print_header("Cause", "Requests planted", "Recall: blatant", "clear", "faint", "Precision")
    for cause, row in scores["acb"].by_cause.iterrows():
        shares = ["" if pd.isna(share) else f"{share:.1%}" for share in row.drop("planted")]
        print_row(f"`{cause}`", f"{row.planted:,.0f}", *shares)

    print_header(
        "Diagnosis",
        "Lowest recall on blatant and clear faults",
        "Healthy requests blamed",
        "Result",
    )
    for name, found in scores.items():
        result = "passes" if found.passed else "fails"
        print_row(name, f"{lowest_recall(found.by_cause):.1%}", f"{found.blamed:.2%}", result)
    return scores["acb"].passed


def print_flaky() -> bool:
    print(f"\nSimulated: {FLAKY_ACCOUNTS} healthy accounts in each row.")
    print_header(
        "Model",
        "Turns known",
        "The provider's random misses",
        "Called Fixable",
        "The provider is named",
    )
    worst = 0
    for model, has_turns in FLAKY_SOURCES:
        for misses in FLAKY_RATES:
            fixable, named = healthy_verdicts(model, has_turns, misses)
            print_row(model, "yes" if has_turns else "no", f"{misses:.0%}", fixable, named)
            worst = max(worst, fixable)
    return worst <= MOST_FIXABLE


def print_real(folder: Path) -> bool:
    found = [blind(account) for account in real_accounts(folder).values()]
    rows = pd.concat(found, ignore_index=True)
    measures = against_labels(rows)
    print(f"\nMeasured: {len(found)} real accounts, {len(rows):,} requests.")
    print_header("Measure", "Result", "Target", "Regression check")
    for measure in measures:
        target = measure.target + ("" if measure.met else ", missed")
        check = measure.regression_check + ("" if measure.holds else ", failed")
        print_row(measure.name, measure.result, target, check)
    return all(measure.holds for measure in measures)


if __name__ == "__main__":
    passed = [print_planted(), print_flaky()]
    passed += [print_real(Path(folder)) for folder in sys.argv[1:] if folder]
    sys.exit(not all(passed))
