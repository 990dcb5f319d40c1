"""Did it work? The outcome of the change made on `fix_date`, from what the log shows."""

import math
from enum import Enum, auto

import pandas as pd

from acb.answer import Answer
from acb.replay.fix import Fix

COST = "cost_per_request"
LEAST_POINTS = 0.0005  # a change in the hit rate that would print as 0.0 points
LEAST_COST_SHARE = 0.005


class Outcome(Enum):
    # Enough chats show a change on that day
    WORKED = auto()
    DEARER = auto()
    STOPPED_UNPRICED = auto()
    CHANGED_UNPRICED = auto()
    # They show one, but only after some days with nothing in the log
    LATER_SAVED = auto()
    LATER_DEARER = auto()
    LATER_UNPRICED = auto()
    # It looks as if the user now hands off
    HANDED_OFF_SAVED = auto()
    HANDED_OFF_DEARER = auto()
    HANDED_OFF_UNPRICED = auto()
    # A smaller start or a cap came with a new version of the agent
    UPGRADED_SAVED = auto()
    UPGRADED = auto()
    # Too little to go by
    TOO_FEW_SHOW_IT = auto()
    ONE_BAD_DAY = auto()
    MAYBE_CHANCE = auto()
    # The log shows no change, so we can only say how the figures moved
    ONE_SIDE = auto()
    UNLIKE = auto()
    TOO_FEW = auto()
    UNCLEAR = auto()
    MIXED = auto()
    BETTER = auto()
    WORSE = auto()

    @property
    def worked(self) -> bool | None:
        """`fix.worked` in the JSON. None means that we cannot tell."""
        if self in (Outcome.WORKED, Outcome.STOPPED_UNPRICED):
            return True
        if self in (Outcome.DEARER, Outcome.ONE_BAD_DAY, Outcome.UNCLEAR, Outcome.WORSE):
            return False
        return None


def _direction(row: pd.Series, least: float) -> int:
    """1 for a clear rise, -1 for a clear fall, else 0."""
    if abs(row.change) < least:
        return 0
    if row.low > 0:
        return 1
    return -1 if row.high < 0 else 0


def _trend(answer: Answer) -> Outcome:
    """How the hit rate and the cost of a request moved, like against like."""
    table = answer.before_after
    if table.empty:
        return Outcome.ONE_SIDE
    hits = table.T["hit_rate"]
    cost = table.T[COST]
    if pd.isna(hits.change):
        return Outcome.UNLIKE
    conversations = min(hits.conversations_before, hits.conversations_after)
    if conversations < answer.settings.min_conversations or pd.isna(hits.low):
        return Outcome.TOO_FEW
    hits_went = _direction(hits, LEAST_POINTS)
    cost_went = _direction(cost, LEAST_COST_SHARE * cost.before)
    is_better = hits_went > 0 or cost_went < 0
    is_worse = hits_went < 0 or cost_went > 0
    if is_better:
        return Outcome.MIXED if is_worse else Outcome.BETTER
    return Outcome.WORSE if is_worse else Outcome.UNCLEAR


def _by_saving(fix: Fix, saved: Outcome, dearer: Outcome, unpriced: Outcome) -> Outcome:
    if math.isnan(fix.saving):
        return unpriced
    return saved if fix.saving > 0 else dearer


def outcome_of(answer: Answer, fix: Fix) -> Outcome:
    kind = fix.changes[0].name if fix.changes else ""
    if fix.is_plain and fix.is_on_time:
        unpriced = Outcome.STOPPED_UNPRICED if kind == "fault" else Outcome.CHANGED_UNPRICED
        return _by_saving(fix, Outcome.WORKED, Outcome.DEARER, unpriced)
    if fix.is_plain:
        return _by_saving(fix, Outcome.LATER_SAVED, Outcome.LATER_DEARER, Outcome.LATER_UNPRICED)
    if kind == "handoff":
        return _by_saving(
            fix, Outcome.HANDED_OFF_SAVED, Outcome.HANDED_OFF_DEARER, Outcome.HANDED_OFF_UNPRICED
        )
    if any(change.may_be_the_upgrade for change in fix.changes):
        return Outcome.UPGRADED_SAVED if fix.saving > 0 else Outcome.UPGRADED
    if fix.changes:
        return Outcome.TOO_FEW_SHOW_IT
    if fix.bad_days.sum() == 1 and len(fix.bad_days) > 1:
        return Outcome.ONE_BAD_DAY
    if fix.bad_days.any():
        return Outcome.MAYBE_CHANCE
    return _trend(answer)


def credited(fix: Fix) -> dict[str, float | None]:
    """The saving and its range, if the log shows the change plainly and on the user's day."""
    amounts: dict[str, float | None] = {"saving": fix.saving, "low": fix.low, "high": fix.high}
    return amounts if fix.is_plain and fix.is_on_time else dict.fromkeys(amounts)


def measures_to_show(answer: Answer) -> pd.DataFrame:
    """The rows of `before_after` that can be compared, without losses that would print as 0."""
    table = answer.before_after.dropna(subset="change")
    is_visible = table[["raw_before", "raw_after"]].max(axis=1) >= LEAST_POINTS
    return table[is_visible | table.index.isin(["hit_rate", COST])]
