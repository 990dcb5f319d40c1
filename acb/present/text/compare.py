"""A comparison of accounts, in words."""

from collections.abc import Mapping

import pandas as pd

from acb.account import Account
from acb.answer import Answer
from acb.diagnosis.frame import diagnosed
from acb.present.text import Block, Table, Text
from acb.present.text.clauses import sentences, tabulate
from acb.present.text.markup import as_html
from acb.present.text.terminal import as_text
from acb.skills import errors_in
from acb.stats.before_after import side_by_side, what_differs
from acb.words import literal, percent, phrase, plain, problem

UNLIKE_LENGTHS = 2  # times as many requests to a conversation


class Comparison(pd.DataFrame):
    """A frame that shows itself in words. What is derived from it is a plain frame."""

    _metadata = ["sentence", "_blocks"]
    sentence: str
    _blocks: list[Block]

    def __repr__(self) -> str:
        return as_text(self._blocks)

    def _repr_html_(self) -> str:
        return as_html(self._blocks)


def _answer(row: pd.Series, base: pd.Series, least_conversations: int) -> str:
    if pd.isna(row.difference):
        return "missing"
    if (
        pd.isna(row.difference_low)
        or min(row.conversations, base.conversations) < least_conversations
    ):
        return "too_few"
    return "higher" if row.difference_low > 0 else "lower" if row.difference_high < 0 else "unclear"


def _sentence(first: Account, other: Account, base: pd.Series, row: pd.Series) -> str:
    speaker = (
        other.tweak(lang=first.settings.lang) if other.simulated else first
    )  # for the kind of figure
    lead = speaker.say(
        f"compare.{_answer(row, base, first.settings.min_conversations)}",
        name=literal(row.name),
        base=literal(base.name),
        points=first.say("{points:+z.1f} points", points=100 * row.difference),
        low=f"{100 * row.difference_low:+.1f}",
        high=f"{100 * row.difference_high:+.1f}",
    )
    shorter, longer = sorted(side.requests / max(side.conversations, 1) for side in (base, row))
    unlike = what_differs(diagnosed(first), diagnosed(other))
    unlike["lengths"] = longer >= UNLIKE_LENGTHS * shorter
    return sentences(
        first, lead, *(first.say(f"compare.{name}") for name, differs in unlike.items() if differs)
    )


def _table(account: Account, table: pd.DataFrame) -> list[Table]:
    labels = (literal(label, 40) for label in table.index)
    between = (
        "" if pd.isna(low) else f"{percent(low)} - {percent(high)}"
        for low, high in table[["low", "high"]].values
    )
    columns = (
        labels,
        table.requests,
        table.hit_rate,
        between,
        table.cost_per_request,
        table.lost_share,
    )
    return tabulate(
        account, phrase("Account|Requests|Hit rate|95% interval|Per request|Lost"), *columns
    )


def compare(accounts: Mapping[str, Account]) -> Comparison:
    """Accounts side by side, as in `compare({"app": account.where(project="app"), "site": ...})`.

    A frame indexed by your labels: `requests`, `conversations`, `hit_rate` with the `low` and
    `high` of its 95% interval, its `difference` from the first account with `difference_low` and
    `difference_high`, `lost_share` (of the prompt), `cost`, `cost_per_request` and `evidence`.
    Rates run from 0 to 1. `.sentence` says which is higher, and warns when models, prices or the
    lengths of conversations differ too.
    """
    given = list(accounts.values()) if isinstance(accounts, Mapping) else []
    if len(given) < 2 or not all(isinstance(account, Account) for account in given):
        raise problem(
            "compare() takes two or more accounts, each under a label: "
            '{{"before": one, "after": other}}.'
        )
    first, *others = given = list(map(Answer.of, given))
    if any(other.settings.currency != first.settings.currency for other in others):
        with errors_in(first.settings.lang):
            raise problem(
                "These accounts use different currencies. Give them one with tweak(currency=...)."
            )
    table = side_by_side(dict(zip(accounts, given, strict=True)))
    said = [
        _sentence(first, other, table.iloc[0], table.iloc[place])
        for place, other in enumerate(others, 1)
    ]
    result = Comparison(table)
    result.sentence, result._blocks = (
        plain(sentences(first, *said)),
        [*map(Text, said), *_table(first, table)],
    )
    return result
