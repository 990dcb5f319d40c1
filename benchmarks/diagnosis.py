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
LEAST_RECALL, MOST_BLAMED = 0.95, 0.005
FLAKY_SOURCES = (
    ("deepseek-flash", True),
    ("deepseek-flash", False),
    ("claude-sonnet-4-5", True),
)  # model, turns known
FLAKY_RATES = 0.02, 0.1, 0.2
FLAKY_ACCOUNTS, MOST_FIXABLE = 20, 1
EXPIRY = "previous_message_not_found"


class Measure(NamedTuple):
    """A target is what the diagnosis aims at. A regression check only records an earlier result on
    the ten accounts."""

    name: str
    result: str
    target: str = ""
    met: bool = True
    regression_check: str = ""
    holds: bool = True


def ours(table: pd.DataFrame) -> pd.Series:
    return diagnosed(acb.from_frame(table)).cause


DIAGNOSES: dict[str, Diagnosis] = {
    "acb": ours,
    "always fine": lambda table: pd.Series("none", index=table.index),
    "always the prefix": lambda table: pd.Series("prefix_changed", index=table.index),
}


def lowest_recall(table: pd.DataFrame) -> float:
    return float(table[["blatant", "clear"]].min().min())


def score(
    diagnose: Diagnosis, planted: list[tuple[str, pd.DataFrame]]
) -> tuple[pd.DataFrame, float, bool]:
    """The table by cause, the share of healthy requests blamed, and whether the targets are met."""
    rows = pd.concat(
        table.assign(size=size, cause=diagnose(table.drop(columns="label")))
        for size, table in planted
    )
    right, faulty = rows.cause == rows.label, rows.label != "healthy"
    table = (
        right[faulty]
        .groupby([rows.label[faulty].to_numpy(), rows["size"][faulty].to_numpy()])
        .mean()
        .unstack()
    )
    table = table.reindex(index=FAULTS, columns=list(SIZES))
    table = table.assign(
        precision=right.groupby(rows.cause.to_numpy()).mean(), planted=rows.label.value_counts()
    )
    blamed = float(rows.cause[~faulty].isin(BLAMES).mean())
    return table, blamed, bool(lowest_recall(table) >= LEAST_RECALL and blamed < MOST_BLAMED)


def healthy_verdicts(model: str, has_turns: bool, misses: float) -> tuple[int, int]:
    """Of accounts whose only trouble is the provider's: how many are called Fixable, and how many
    name the provider."""
    random, hidden = Random(0), ["label"] if has_turns else ["label", "turn_id"]
    tables = (
        pd.DataFrame(requests(random, misses=misses, usual_model=model))
        for _ in range(FLAKY_ACCOUNTS)
    )
    found = [Answer.of(acb.from_frame(table.drop(columns=hidden))) for table in tables]
    fixable = sum(acb.check(account).verdict == "fixable" for account in found)
    return fixable, sum(bool(diagnosed(account).at_random.any()) for account in found)


def blind(account: acb.Account) -> pd.DataFrame:
    """The misses, diagnosed without the provider's labels, which are then put beside them."""
    labels = account.requests.stated_cause
    hidden = account.requests.assign(stated_cause=labels.mask(labels.notna()))
    return diagnosed(replace(account, requests=hidden)).assign(label=labels)


def against_labels(rows: pd.DataFrame) -> list[Measure]:
    changes = rows[rows.label.map(STATED).isin(CHANGES)]
    expiries = rows[(rows.label == EXPIRY) & (rows.lost_tokens > 0)]
    claude, codex = (
        rows[(rows.source == name) & (rows.lost_tokens > 0)] for name in ("claude_code", "codex")
    )
    named, placed = changes.cause.isin(CHANGES), changes.cause == changes.label.map(STATED)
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


def print_planted() -> bool:
    planted = accounts()
    results = {name: score(diagnose, planted) for name, diagnose in DIAGNOSES.items()}
    print(
        f"Simulated: {len(planted)} accounts, {sum(len(table) for _, table in planted):,} "
        "requests.\n"
    )
    print(
        "| Cause | Requests planted | Recall: blatant | clear | faint | Precision "
        "|\n|---|---|---|---|---|---|"
    )
    for cause, row in results["acb"][0].iterrows():
        shares = " | ".join(
            "" if pd.isna(share) else f"{share:.1%}" for share in row.drop("planted")
        )
        print(f"| `{cause}` | {row.planted:,.0f} | {shares} |")
    print(
        "\n| Diagnosis | Lowest recall on blatant and clear faults | Healthy requests blamed | "
        "Result |"
    )
    print("|---|---|---|---|")
    for name, (table, blamed, passed) in results.items():
        print(
            f"| {name} | {lowest_recall(table):.1%} | {blamed:.2%} | "
            f"{'passes' if passed else 'fails'} |"
        )
    return results["acb"][2]


def print_flaky() -> bool:
    print(f"\nSimulated: {FLAKY_ACCOUNTS} healthy accounts in each row.\n")
    print(
        "| Model | Turns known | The provider's random misses | Called Fixable | The provider is "
        "named |"
    )
    print("|---|---|---|---|---|")
    worst = 0
    for model, has_turns in FLAKY_SOURCES:
        for misses in FLAKY_RATES:
            fixable, named = healthy_verdicts(model, has_turns, misses)
            print(
                f"| {model} | {'yes' if has_turns else 'no'} | {misses:.0%} | {fixable} | {named} |"
            )
            worst = max(worst, fixable)
    return worst <= MOST_FIXABLE


def print_real(folder: Path) -> bool:
    found = [blind(account) for account in real_accounts(folder).values()]
    measures = against_labels(pd.concat(found, ignore_index=True))
    print(f"\nMeasured: {len(found)} real accounts, {sum(map(len, found)):,} requests.\n")
    print("| Measure | Result | Target | Regression check |\n|---|---|---|---|")
    for name, result, target, met, check, holds in measures:
        print(
            f"| {name} | {result} | {target}{'' if met else ', missed'} | "
            f"{check}{'' if holds else ', failed'} |"
        )
    return all(measure.holds for measure in measures)


if __name__ == "__main__":
    passed = [
        print_planted(),
        print_flaky(),
        *(print_real(Path(folder)) for folder in sys.argv[1:] if folder),
    ]
    sys.exit(not all(passed))
