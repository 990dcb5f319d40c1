"""A comparison of accounts, in words."""

from collections.abc import Mapping

import pandas as pd

from acb.account import EVIDENCE, Account
from acb.answer.comparing import Contrast, comparable, comparison
from acb.present.text import Block, Table, Text
from acb.present.text.clauses import sentences, tabulate
from acb.present.text.markup import as_html
from acb.present.text.terminal import as_text
from acb.words import literal, percent, phrase, plain, say

LONGEST_LABEL = 40  # characters
RESULTS = {
    "higher": phrase(
        "{name} has a higher hit rate than {base} ({evidence}): {points}, from {low} to {high}."
    ),
    "lower": phrase(
        "{name} has a lower hit rate than {base} ({evidence}): {points}, from {low} to {high}."
    ),
    "unclear": phrase(
        "{name} and {base} show no clear difference in hit rate ({evidence}): {points}, "
        "from {low} to {high}."
    ),
    "too_few": phrase(
        "{name} differs from {base} by {points} ({evidence}), but with so few conversations that "
        "may be chance."
    ),
    "missing": phrase("{name} and {base} cannot be compared: one reports no cache figure."),
}
ALSO_DIFFERS = {
    "models": phrase("They also use different models."),
    "prices": phrase("Their prices differ too."),
    "lengths": phrase(
        "Their conversations differ in length, which alone moves the hit rate: compare the share "
        "lost."
    ),
}


class Comparison(pd.DataFrame):
    """A frame that shows itself in words. What is derived from it is a plain frame."""

    _metadata = ["sentence", "_blocks"]
    sentence: str
    _blocks: list[Block]

    def __repr__(self) -> str:
        return as_text(self._blocks)

    def _repr_html_(self) -> str:
        return as_html(self._blocks)


def _paragraph(first: Account, first_label: str, contrast: Contrast) -> str:
    row = contrast.row
    lang = first.settings.lang
    evidence = "simulated" if first.simulated else row.evidence
    result = say(
        RESULTS[contrast.result],
        lang,
        name=literal(row.name),
        base=literal(first_label),
        evidence=say(EVIDENCE[evidence], lang),
        points=say("{points:+z.1f} points", lang, points=100 * row.difference),
        low=f"{100 * row.difference_low:+.1f}",
        high=f"{100 * row.difference_high:+.1f}",
    )
    warnings = [say(ALSO_DIFFERS[name], lang) for name in contrast.also_differs]
    return sentences(first, result, *warnings)


def _table(account: Account, table: pd.DataFrame) -> list[Table]:
    labels = [literal(label, LONGEST_LABEL) for label in table.index]
    intervals = [
        "" if pd.isna(low) else f"{percent(low)} - {percent(high)}"
        for low, high in zip(table.low, table.high, strict=True)
    ]
    return tabulate(
        account,
        phrase("Account|Requests|Hit rate|95% interval|Per request|Lost"),
        labels,
        table.requests,
        table.hit_rate,
        intervals,
        table.cost_per_request,
        table.lost_share,
    )


def compare(accounts: Mapping[str, Account]) -> Comparison:
    """Set two or more accounts side by side.

    Parameters
    ----------
    accounts : dict of str to Account
        Each account under your own label for it. The others are compared with the first.

    Returns
    -------
    DataFrame
        A row for each label. Rates run from 0 to 1, and costs are in the chosen currency.

        - `requests` and `conversations`
        - `hit_rate`, with `low` and `high` for its 95% interval
        - `difference` from the first account, with `difference_low` and `difference_high`
        - `lost_share`: the share of the prompt that was lost
        - `cost` and `cost_per_request`
        - `evidence`: measured or simulated

        Its `.sentence` says which hit rate is higher. It warns when the models, the prices or the
        lengths of the conversations differ too.

    Examples
    --------
    >>> sides = {"one": account.where(conversation=1), "two": account.where(conversation=2)}
    >>> acb.compare(sides).hit_rate.round(2).to_dict()
    {'one': 0.9, 'two': 0.89}
    """
    answers = comparable(accounts)
    table, contrasts = comparison(answers)
    first_label, first = next(iter(answers.items()))
    paragraphs = [_paragraph(first, first_label, contrast) for contrast in contrasts]
    result = Comparison(table)
    result.sentence = plain(sentences(first, *paragraphs))
    result._blocks = [*map(Text, paragraphs), *_table(first, table)]
    return result
