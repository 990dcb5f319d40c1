"""What a comparison of accounts shows, and what else differs between them."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from acb.account import Account
from acb.answer import Answer
from acb.diagnosis.frame import diagnosed
from acb.skills import errors_in
from acb.stats.before_after import side_by_side, what_differs
from acb.words import problem

UNLIKE_LENGTHS = 2  # times as many requests to a conversation


class Contrast(NamedTuple):
    """One account against the first."""

    row: pd.Series  # its row of `side_by_side`
    result: str  # higher, lower, unclear, too_few or missing
    also_differs: list[str]  # any of models, prices and lengths


def comparable(accounts: Mapping[str, Account]) -> dict[str, Answer]:
    """The working copies of these accounts, or an error that says why they cannot be compared."""
    given = list(accounts.values()) if isinstance(accounts, Mapping) else []
    if len(given) < 2 or not all(isinstance(account, Account) for account in given):
        raise problem(
            "compare() takes two or more accounts, each under a label: "
            '{{"before": one, "after": other}}.'
        )
    if len({account.settings.currency for account in given}) > 1:
        with errors_in(given[0].settings.lang):
            raise problem(
                "These accounts use different currencies. Give them one with tweak(currency=...)."
            )
    return {label: Answer.of(account) for label, account in accounts.items()}


def _result(row: pd.Series, base: pd.Series, least_conversations: int) -> str:
    if pd.isna(row.difference):
        return "missing"
    conversations = min(row.conversations, base.conversations)
    if pd.isna(row.difference_low) or conversations < least_conversations:
        return "too_few"
    if row.difference_low > 0:
        return "higher"
    return "lower" if row.difference_high < 0 else "unclear"


def _lengths_differ(row: pd.Series, base: pd.Series) -> bool:
    shorter, longer = sorted(side.requests / max(side.conversations, 1) for side in (base, row))
    return bool(longer >= UNLIKE_LENGTHS * shorter)


def comparison(answers: Mapping[str, Answer]) -> tuple[pd.DataFrame, list[Contrast]]:
    """The accounts side by side, and each later one against the first."""
    table = side_by_side(answers)
    first, *others = answers.values()
    base = table.iloc[0]
    contrasts = []
    for place, other in enumerate(others, 1):
        row = table.iloc[place]
        differs = what_differs(diagnosed(first), diagnosed(other))
        differs["lengths"] = _lengths_differ(row, base)
        result = _result(row, base, first.settings.min_conversations)
        contrasts.append(Contrast(row, result, [name for name in differs if differs[name]]))
    return table, contrasts
