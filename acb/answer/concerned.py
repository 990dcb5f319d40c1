"""Which chats a step or a loss is about, and so which card and configuration to open. Private."""

import pandas as pd

from acb.answer import Answer
from acb.replay.planner import Step

SET_UP = ["card", "configuration_name"]
WORTH_NAMING = 0.1  # of the saving or the loss
NAMED = 3


def _by_set_up(answer: Answer, weights: pd.Series) -> pd.DataFrame:
    """From each conversation's weight: a row for each card and configuration, the heaviest first.

    `number` is its heaviest chat, and `others` counts the rest.
    """
    chats = answer.whole().conversations.set_index("number", drop=False)
    chats = chats[["number", *SET_UP]].join(weights[weights > 0].rename("weight"), how="inner")
    chats = chats.sort_values("weight", ascending=False, kind="stable").fillna("")
    table = chats.groupby(SET_UP, as_index=False).agg(
        number=("number", "first"), chats=("number", "size"), weight=("weight", "sum")
    )
    table = table.assign(others=table.chats - 1).nlargest(NAMED, "weight")
    least = min(WORTH_NAMING * chats.weight.sum(), table.weight.max())
    named: pd.DataFrame = table.loc[table.weight >= least, ["number", "others", *SET_UP]]
    return named


def saving_lies_in(answer: Answer, step: Step) -> pd.DataFrame:
    rows = step.replay.rows
    saved = pd.Series(step.replay.saved(step.policy), rows.index)[rows.counted]
    return _by_set_up(answer, saved.groupby(rows.session).sum())


def loss_lies_in(answer: Answer, loss: pd.Series) -> pd.DataFrame:
    """For all the losses of the same rule as this one."""
    lost = answer.losses
    lost = lost[(lost.rule == loss.rule) & (lost["source"] == loss.source)]
    return _by_set_up(answer, lost.groupby("session").weight.sum())
