"""What one agent's verdict rests on: the numbers in the sentences that follow it."""

from typing import NamedTuple

import pandas as pd

from acb.answer.losses import shares, typical


class Reasons(NamedTuple):
    main_loss: pd.Series | None  # a typical loss of the cause that weighs most
    own_loss: pd.Series | None  # a typical one of the losses that are the user's own doing
    lost_cost: float
    not_yours: pd.DataFrame  # see `_not_yours`
    basis: int  # how many requests the verdict rests on
    mostly_outside: bool  # most tokens are outside any conversation
    only_firsts: bool  # no request follows another in its conversation


def _main_loss(lost: pd.DataFrame) -> pd.Series | None:
    if lost.empty:
        return None
    cause = shares(lost, "cause").index[0]
    return typical(lost[lost.cause == cause])


def _not_yours(
    verdict: str, rows: pd.DataFrame, lost: pd.DataFrame, least_share: float
) -> pd.DataFrame:
    """The costly losses that the user cannot mend, by what the log shows of whose they are.

    Each kind has its `share` of the input cost, and its requests' mean `chance_rate`.
    """
    lost = lost[~lost.can_act & (lost.cause != "summary")]
    kind = pd.Series("by_agent", lost.index).case_when(
        [
            (lost.cause == "expired", "pauses"),
            ((lost.bug != "") & ~lost.bug_open, "upgraded"),
            (lost.rule == "prompt_kept", "prompt_kept"),
            (lost.rule == "too_soon", "too_soon"),
            (lost.at_random, "flaky"),
            (lost.cause == "unexplained", "untold"),
        ]
    )
    share = lost.lost_weight.groupby(kind).sum() / rows.input_weight.sum()
    is_named = share >= least_share
    if verdict == "unknown":  # this verdict needs its reason, whatever the setting
        is_named |= share == share.drop("pauses", errors="ignore").max()
    table = pd.DataFrame({"share": share, "chance_rate": lost.chance_rate.groupby(kind).mean()})
    named: pd.DataFrame = table[is_named & (share > 0)]
    return named.sort_values("share", ascending=False)


def reasons_for(
    verdict: str, rows: pd.DataFrame, lost: pd.DataFrame, least_share: float
) -> Reasons:
    """From one agent's diagnosed `rows`, and its ranked losses."""
    if verdict == "fixable":
        decisive = lost[lost.can_act]
        basis = len(decisive)
    else:
        decisive = lost
        basis = int((rows.cause != "unknown").sum())
    own = lost[lost.own_doing]
    outside_tokens = rows.prompt_tokens[rows.cause == "side_request"].sum()
    return Reasons(
        main_loss=_main_loss(decisive),
        own_loss=None if own.empty else typical(own),
        lost_cost=lost.lost_cost.sum(),
        not_yours=_not_yours(verdict, rows, lost, least_share),
        basis=basis,
        mostly_outside=outside_tokens > rows.prompt_tokens.sum() / 2,
        only_firsts=bool(rows.cause.isin(["cold_start", "side_request", "unknown"]).all()),
    )
