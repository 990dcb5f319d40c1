"""How each finding is measured: which rows it takes from an account, and the figure that they give.

The two steps are apart so that the rows of many accounts can be put together in between, and so
that several findings can share them. All rows have a `conversation_id`, and most a `part` and a
`whole`.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import diagnosed
from acb.stats.differences import difference
from acb.stats.intervals import Estimate, bounds, by_conversation, interval, jackknife, owners
from acb.stats.length import with_length
from acb.stats.rates import chat_requests, rated
from acb.stats.summaries import dips, is_dip, per_turn
from acb.stats.thinking import in_stretches, reasoning_in_stretches

COUNTED = ["conversation_id", "purpose", "grain", "estimated", "prompt_tokens", "cached_tokens"]
NO_FIGURE = Estimate(math.nan, math.nan, math.nan, 0, 0)


class Measured(NamedTuple):
    figure: Estimate
    unit: str  # what the figure's `rows` count


class Measure(NamedTuple):
    rows: Callable[[Account], pd.DataFrame]
    figure: Callable[[pd.DataFrame], Measured]


def _cases(rows: pd.DataFrame, part: pd.Series, whole: object, **more: object) -> pd.DataFrame:
    columns = {"conversation_id": rows.conversation_id, "part": part, "whole": whole, **more}
    return pd.DataFrame(columns).astype({"part": float, "whole": float})


def _hits(rows: pd.DataFrame, **more: object) -> pd.DataFrame:
    return _cases(rows, rows.cached_tokens, rows.prompt_tokens, **more)


def _conversations(rows: pd.DataFrame) -> int:
    return rows.groupby(owners(rows), dropna=False).ngroups


def _share(rows: pd.DataFrame, unit: str) -> Measured:
    return Measured(interval(rows, "part", "whole"), unit)


# Hit rates


def _with_kind(rows: pd.DataFrame) -> pd.DataFrame:
    is_regular = ~rows["first"] & ~rows.after_summary
    return _hits(rows, is_first=rows["first"], is_dip=is_dip(rows), is_regular=is_regular)


def _requests(account: Account) -> pd.DataFrame:
    return _with_kind(chat_requests(account.requests[[*COUNTED, "first", "after_summary"]]))


def _turns(account: Account) -> pd.DataFrame:
    return _with_kind(per_turn(account))


FIRST_REQUESTS = Measure(_requests, lambda rows: _share(rows[rows.is_first], "first_requests"))
REGULAR = Measure(_requests, lambda rows: _share(rows[rows.is_regular], "requests"))
AFTER_SUMMARY = Measure(_requests, lambda rows: _share(rows[rows.is_dip], "summaries"))
TURN_AFTER_SUMMARY = Measure(_turns, lambda rows: _share(rows[rows.is_dip], "turns"))


# Short and long conversations


def _by_length(account: Account) -> pd.DataFrame:
    rows = with_length(account)
    return _hits(rows, band=rows.band, is_turn=rows.grain == "turn")


def _band_rate(rows: pd.DataFrame) -> Measured:
    if not rows.is_turn.any():
        return _share(rows, "requests")
    return _share(rows, "turns" if rows.is_turn.all() else "requests_and_turns")


def _long_less_short(rows: pd.DataFrame) -> Measured:
    """It rests on no more than the rarer kind of conversation."""
    rows = rows[rows.band != "medium"]
    is_long = rows.band == "long"
    gap = difference(rows.assign(is_long=is_long), "part", "whole", "is_long")
    counts = _conversations(rows[is_long]), _conversations(rows[~is_long])
    return Measured(gap._replace(rows=sum(counts), conversations=min(counts)), "conversations")


def _due_to_short(rows: pd.DataFrame) -> Measured:
    """The share of the miss rate that is gone once the short conversations are left out."""

    def share_gone(totals: pd.DataFrame) -> pd.Series:
        return 1 - (totals.other_missed / totals.other_sent) / (totals.missed / totals.sent)

    missed = rows.whole - rows.part
    is_other = rows.band != "short"
    sums = by_conversation(
        rows,
        missed=missed,
        sent=rows.whole,
        other_missed=missed * is_other,
        other_sent=rows.whole * is_other,
    )
    value, margin = jackknife(sums, share_gone, size="missed")
    figure = Estimate(value, value - margin, min(value + margin, 1.0), len(sums), len(sums))
    return Measured(figure, "conversations")


SHORT = Measure(_by_length, lambda rows: _band_rate(rows[rows.band == "short"]))
LONG = Measure(_by_length, lambda rows: _band_rate(rows[rows.band == "long"]))
LONG_LESS_SHORT = Measure(_by_length, _long_less_short)
DUE_TO_SHORT = Measure(_by_length, _due_to_short)


# A change early in the prompt


def _early_changes(account: Account) -> pd.DataFrame:
    """Whether each logged change of the system prompt or the tools lost the whole conversation.

    A change that we infer from the size of a loss would only prove itself.
    """
    rows = diagnosed(account)
    had_grown = rows.prompt_before > rows.first_prompt + rows.rounding
    rows = rows[rows.compared & (rows.stated == "prefix_changed") & ~rows.overdue & had_grown]
    return _cases(rows, rows.read <= rows.first_prompt, 1)


EARLY_CHANGES = Measure(_early_changes, lambda rows: _share(rows, "changes"))
NOT_LOGGED = Measure(
    lambda account: account.requests[["conversation_id"]].head(0),
    lambda rows: Measured(NO_FIGURE, "requests"),
)


# Summaries


def _on_summaries(rows: pd.DataFrame, value: float, low: float, high: float) -> Measured:
    """A figure over all requests still rests on the few that carry a summary."""
    summaries = rows[rows.is_dip]
    conversations = _conversations(summaries)
    if summaries.empty:
        value = math.nan
    if conversations < 2:
        low = high = math.nan
    return Measured(Estimate(value, low, high, len(summaries), conversations), "summaries")


def _dip(rows: pd.DataFrame) -> Measured:
    gap = difference(rows[~rows.is_first], "part", "whole", "is_regular")
    return _on_summaries(rows, gap.value, gap.low, gap.high)


def _uncached_ratio(rows: pd.DataFrame) -> Measured:
    """The mean uncached tokens just after a summary, over the mean of regular requests."""

    def ratio_of_means(totals: pd.DataFrame) -> pd.Series:
        return (totals.dip_tokens / totals.dips) / (totals.regular_tokens / totals.regulars)

    uncached = rows.whole - rows.part
    sums = by_conversation(
        rows,
        dips=rows.is_dip,
        dip_tokens=uncached * rows.is_dip,
        regulars=rows.is_regular,
        regular_tokens=uncached * rows.is_regular,
    )
    value, margin = jackknife(sums, ratio_of_means, size="dips")
    return _on_summaries(rows, value, *bounds(value, margin, share=False))


def _costs(account: Account) -> pd.DataFrame:
    needed = [*COUNTED, "for_conversation", "first", "after_summary", "lost_cost", "cost"]
    rows = rated(diagnosed(account)[needed])
    rows["conversation_id"] = rows.conversation_id.fillna(rows.for_conversation)
    dipped = rows.index.isin(dips(rows).index)
    return _cases(rows, rows.lost_cost.where(dipped).fillna(0), rows.cost, is_dip=dipped)


def _dip_cost(rows: pd.DataFrame) -> Measured:
    share = interval(rows, "part", "whole")
    return _on_summaries(rows, share.value, share.low, share.high)


DIP = Measure(_requests, _dip)
UNCACHED_RATIO = Measure(_requests, _uncached_ratio)
DIP_COST = Measure(_costs, _dip_cost)


# UI dumps


def _dumps(account: Account) -> pd.DataFrame:
    dumps = account.tool_calls.dropna(subset=["result_tokens", "pruned_tokens"])
    return _cases(dumps, dumps.result_tokens - dumps.pruned_tokens, dumps.result_tokens)


PRUNED_DUMPS = Measure(_dumps, lambda rows: _share(rows, "screens"))


# Thinking


def _thinking(account: Account) -> pd.DataFrame:
    """By thirds: the stored messages or, where those lack the thinking, the requests."""
    stored = in_stretches(account, 3).assign(is_stored=True)
    reported = reasoning_in_stretches(account, 3).assign(is_stored=False)
    rows = pd.concat([stored, reported], ignore_index=True)
    return _cases(rows, rows.think_chars, rows.chars, third=rows.stretch, is_stored=rows.is_stored)


def _think_unit(rows: pd.DataFrame) -> str:
    if rows.is_stored.all():
        return "messages"
    return "messages_and_requests" if rows.is_stored.any() else "requests"


def think_share(third: int) -> Measure:
    return Measure(_thinking, lambda rows: _share(rows[rows.third == third], _think_unit(rows)))


def _think_growth(rows: pd.DataFrame) -> Measured:
    rows = rows[rows.third != 2]
    gap = difference(rows.assign(late=rows.third == 3), "part", "whole", "late")
    return Measured(gap, _think_unit(rows))


THINK_GROWTH = Measure(_thinking, _think_growth)
