"""The losses: by cause, and one by one. `lost` is always the frame that `ranked` gives."""

from typing import NamedTuple

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import diagnosed
from acb.stats.rates import calls

# Losses that agree in these columns have one remedy.
ALIKE = ["source", "subagent", "rule", "coverable", "can_act", "bug", "mend"]
WORTH_EXPLAINING = 0.05  # of all losses
EVIDENCE_COLUMNS = [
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
    "gap_seconds",
    "lifetime_seconds",
    "prompt_before",
    "prompt_tokens",
    "cached_tokens",
    "lost_tokens",
    "lost_cost",
]


class CauseLosses(NamedTuple):
    """The losses of one cause."""

    misses: int
    worth_explaining: bool
    typical: pd.Series  # the loss whose advice is given
    like_typical: int  # how many of the misses that advice is for
    triggers: pd.Series  # each trigger's share, the largest first
    sessions: pd.Series  # each main conversation's share, the largest first


class Waits(NamedTuple):
    """The expiries that came while a tool was running."""

    times: int
    lost_cost: float


class PrefixChanges(NamedTuple):
    compared: int  # requests that can be compared with the one before
    changed: int  # those of them whose prefix changed
    floor: float  # the median of the tokens that those still read
    lost_tokens: int
    source: str  # the agent in which it happened most, or blank


def uncached_by_cause(rows: pd.DataFrame) -> pd.DataFrame:
    """Every request once, and every uncached token: the table of `acb.causes`."""
    # A request counts with the tokens that it lost. Where it had nothing to lose, or we cannot
    # tell, it counts with all its uncached tokens.
    counts_whole = rows.cause.isin(["cold_start", "side_request", "unknown"])
    uncached = (rows.prompt_tokens - rows.read).mask(rows.estimated)
    tokens = uncached.where(counts_whole, rows.lost_tokens.astype(float))
    cost = (uncached * rows.miss_price).where(counts_whole, rows.lost_cost)
    table = pd.DataFrame(
        {
            "requests": calls(rows).groupby(rows.cause).sum(),
            "tokens": tokens.groupby(rows.cause).sum(min_count=1),
            "cost": cost.groupby(rows.cause).sum(min_count=1),
            "can_act": rows.can_act.groupby(rows.cause).any(),
        }
    )

    # New content goes under `none`, also where its request lost something.
    new_tokens = rows.new_tokens.astype(float)
    if new_tokens.sum() or "none" in table.index:
        table.loc["none"] = {
            "requests": table.requests.get("none", 0),
            "tokens": new_tokens.sum(),
            "cost": (new_tokens * rows.miss_price).sum(min_count=1),
            "can_act": False,
        }

    all_priced = table.cost.count() == table.tokens.count()
    order = ["cost", "tokens"] if all_priced else ["tokens"]
    return table.astype({"tokens": "Int64"}).sort_index().sort_values(order, ascending=False)


def ranked(rows: pd.DataFrame) -> pd.DataFrame:
    """The settled requests that lost tokens, the costliest first.

    They are ranked by `weight`, which a loss has even without a price. `waited_for` names the tools
    that were running while the cache expired.
    """
    lost = rows[rows.lost_tokens.fillna(0) > 0]
    all_free = not lost.lost_weight.sum() > 0
    waited = (lost.cause == "expired") & ~lost.opens_turn
    lost = lost.assign(
        weight=lost.lost_tokens.astype(float) if all_free else lost.lost_weight,
        waited_for=lost.tools.where(waited, ""),
    )
    return lost.sort_values(["weight", "lost_tokens"], ascending=False)


def _causes_in_order(lost: pd.DataFrame) -> pd.Index:
    """The causes that the user can act on first, then the costliest."""
    weights = pd.DataFrame({"own": lost.weight.where(lost.can_act), "all": lost.weight})
    return weights.groupby(lost.cause).sum().sort_values(["own", "all"], ascending=False).index


def shares(lost: pd.DataFrame, column: str) -> pd.Series:
    """How the losses' weight splits by a column, the largest share first."""
    found: pd.Series = lost.groupby(column).weight.sum() / lost.weight.sum()
    return found.sort_values(ascending=False, kind="stable")


def typical(lost: pd.DataFrame) -> pd.Series:
    """The costliest loss of the sort that weighs most. Losses that the user can act on go first."""
    if lost.can_act.any():
        lost = lost[lost.can_act]
    weight_of_sort = lost.groupby(ALIKE).weight.transform("sum")
    return lost.iloc[int(weight_of_sort.argmax())]


def summaries_by_cause(lost: pd.DataFrame) -> dict[str, CauseLosses]:
    least_weight = WORTH_EXPLAINING * lost.weight.sum()
    summaries = {}
    for cause in _causes_in_order(lost):
        rows = lost[lost.cause == cause]
        miss = typical(rows)
        is_like_it = (
            (rows.can_act == miss.can_act)
            & (rows.coverable == miss.coverable)
            & (rows.at_random == miss.at_random)
        )
        summaries[cause] = CauseLosses(
            misses=len(rows),
            worth_explaining=bool(rows.can_act.any() or rows.weight.sum() >= least_weight),
            typical=miss,
            like_typical=int(is_like_it.sum()),
            triggers=shares(rows, "trigger").drop("", errors="ignore"),
            sessions=shares(rows, "session"),
        )
    return summaries


def waits_by_tool(lost: pd.DataFrame) -> pd.DataFrame:
    """By `tool`, the expiries that came while it ran: `requests`, `lost_tokens` and `lost_cost`."""
    waits = lost[lost.waited_for != ""].assign(requests=1).rename(columns={"waited_for": "tool"})
    table = waits.groupby("tool")[["requests", "lost_tokens", "lost_cost"]].sum(min_count=1)
    return table.sort_values(["lost_cost", "lost_tokens"], ascending=False)


def waits_in_all(by_tool: pd.DataFrame) -> Waits:
    return Waits(times=by_tool.requests.sum(), lost_cost=by_tool.lost_cost.sum(min_count=1))


def prefix_changes(rows: pd.DataFrame) -> PrefixChanges:
    compared = rows[rows.compared]
    changed = compared[compared.cause == "prefix_changed"]
    return PrefixChanges(
        compared=len(compared),
        changed=len(changed),
        floor=changed.read.median(),
        lost_tokens=changed.lost_tokens.sum(),
        source="" if changed.empty else changed["source"].mode().iloc[0],
    )


def leading_miss(lost: pd.DataFrame) -> pd.Series | None:
    """The one miss to show in a report.

    We take the first cause, then the conversation that lost most to it, then its costliest miss. A
    summary or a long pause is nothing to report, so it leads only where little else was lost.
    """
    if lost.empty:
        return None
    faults = lost[lost.can_act | ~lost.cause.isin(["summary", "expired"])]
    if faults.can_act.any() or faults.weight.sum() >= WORTH_EXPLAINING * lost.weight.sum():
        lost = faults
    lost = lost[lost.cause == _causes_in_order(lost)[0]]
    session = shares(lost, "session").index[0]
    miss: pd.Series = lost[lost.session == session].iloc[0]
    return miss


def around(account: Account, miss: pd.Series, reach: int) -> pd.DataFrame:
    """The miss, the request that it could have reused, and its neighbours within `reach` steps."""
    rows = diagnosed(account.whole())
    steps_away = (rows.step - miss.step).abs()
    is_near: pd.Series = (rows.chat == miss.chat) & (steps_away <= reach).fillna(False)
    is_previous = rows.seq.isin([miss.previous_seq])
    return rows[is_near | is_previous]


def reusable_tokens(miss: pd.Series) -> float:
    """The most that this request could have read from the cache."""
    return float(min(miss.prompt_before, miss.prompt_tokens))


def evidence(rows: pd.DataFrame, columns: list[str] = EVIDENCE_COLUMNS) -> pd.DataFrame:
    """The diagnosed requests under the names that `acb.why` shows."""
    named = rows.assign(
        conversation=rows.number,
        request=rows.step + 1,
        lifetime_seconds=rows.held_for,
    )
    return named[columns]
