"""The losses: by cause, and one by one."""

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.arrays import Arrays, codes, or_zero, total
from acb.diagnosis.frame import diagnosed

ALIKE = [
    "source",
    "subagent",
    "rule",
    "coverable",
    "can_act",
    "bug",
    "mend",
]  # such losses have one remedy
WORTH_EXPLAINING = 0.05  # of all losses
WHY = [
    *(
        "conversation",
        "request",
        "time",
        "source",
        "version",
        "model",
        "cause",
        "trigger",
        "rule",
        "can_act",
    ),
    *(
        "gap_seconds",
        "lifetime_seconds",
        "prompt_before",
        "prompt_tokens",
        "cached_tokens",
        "lost_tokens",
        "lost_cost",
    ),
]


def losses(rows: pd.DataFrame) -> pd.DataFrame:
    """The settled requests that lost tokens, the costliest first. `weight` also ranks those with no
    price.

    `waited_for` names the tools whose results were awaited while the cache expired.
    """
    rows = rows[(rows.lost_tokens > 0).fillna(False)]
    weight = (
        rows.lost_weight if rows.lost_weight.sum() > 0 else rows.lost_tokens.astype(float)
    )  # a miss can be free
    waited = (rows.cause == "expired") & ~rows.opens_turn
    rows = rows.assign(weight=weight, waited_for=rows.tools.where(waited, ""))
    return rows.sort_values(["weight", "lost_tokens"], ascending=False)


def by_cause(rows: pd.DataFrame) -> list[pd.DataFrame]:
    """The causes that the user can act on first, then the costliest."""
    groups = [of_cause for _, of_cause in rows.groupby("cause")]
    return sorted(
        groups, key=lambda group: (-group.weight[group.can_act].sum(), -group.weight.sum())
    )


def shares(rows: pd.DataFrame, column: str) -> pd.Series:
    """How the losses' weight splits by a column, the largest share first."""
    found: pd.Series = rows.weight.groupby(rows[column]).sum() / rows.weight.sum()
    return found.sort_values(ascending=False, kind="stable")


def typical(rows: pd.DataFrame) -> pd.Series:
    """The costliest loss of the sort that weighs most, among those that the user can act on if
    there are any."""
    s = Arrays(rows)
    weights = total(or_zero(s.weight), codes(*(getattr(s, name) for name in ALIKE)))
    return rows.iloc[int(np.lexsort((-weights, ~s.can_act))[0])]


def leading_miss(rows: pd.DataFrame) -> pd.Series | None:
    """The miss that shows the answer best: of the first cause, the costliest in the conversation
    that holds most.

    A summary or a long pause is nothing to report, so these lead only where little else was lost.
    """
    if rows.empty:
        return None
    faults = rows[rows.can_act | ~rows.cause.isin(["summary", "expired"])]
    matter = faults.can_act.any() or faults.weight.sum() >= WORTH_EXPLAINING * rows.weight.sum()
    first = by_cause(faults if matter else rows)[0]
    miss: pd.Series = first[first.session == shares(first, "session").index[0]].iloc[0]
    return miss


def around(account: Account, miss: pd.Series, reach: int) -> pd.DataFrame:
    """The miss, the request that it could have reused, and the rest of its conversation within
    `reach`."""
    rows = diagnosed(account.whole())
    near: pd.Series = (rows.chat == miss.chat) & ((rows.step - miss.step).abs() <= reach).fillna(
        False
    )
    return rows[near | rows.seq.isin([miss.previous_seq])]


def evidence(rows: pd.DataFrame, columns: list[str] = WHY) -> pd.DataFrame:
    return rows.assign(
        conversation=rows.number, request=rows.step + 1, lifetime_seconds=rows.held_for
    )[columns]
