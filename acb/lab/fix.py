"""Did it work? Find what changed at a date, and price the requests since then the old way.

A bill also falls when the work gets shorter. So only a change that the log shows counts as a success.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from acb.account import Account, once
from acb.diagnosis.arrays import Flags
from acb.diagnosis.causes import LOSSES
from acb.diagnosis.frame import reported
from acb.lab.remedies import policy_of
from acb.lab.replay import Replay, replays
from acb.lab.whatif import STRAY
from acb.providers import HOUR, MINUTE
from acb.stats.intervals import interval

OVER, NEAR = 1.15, 0.75  # of a threshold: a prompt that has passed it, and one that has reached it
TWICE = 2  # what happens once may be chance
USED_TO_PASS = 0.1  # the share of prompts that were over a threshold before it was set
MOSTLY = 0.8  # of the requests on one side
SETTLING = 24 * HOUR  # the change was made at some time of that day
STOPPED = 0.2  # a fault has stopped when its rate falls to this share of what it was
NEXT_CHAT = pd.Timedelta(minutes=15)  # a chat that starts this soon after another may have been handed off


class Change(NamedTuple):
    """Something that the log shows to have changed, and the simulated money that it has saved since."""

    name: str  # threshold, handoff, main_lifetime, subagent_lifetime or fault
    source: str
    before: Any
    after: Any
    savings: list[float]  # under our assumptions, and then under others


class Fix(NamedTuple):
    changes: list[Change]
    conversations: tuple[int, int]  # before and after
    cost: float  # of the requests since
    is_plain: bool  # enough chats show a change, and it is no mere guess at hand-offs
    saving: float
    low: float
    high: float


def _threshold(replay: Replay, before: Flags, after: Flags, start: float) -> tuple[int, int] | None:
    """The largest prompt before and after, if summaries now cap the prompts at a size that they used to pass."""
    requests = replay.requests
    main = requests.is_chat & ~requests.subagent
    summarised = requests.prompt[requests.previous] * (main & requests.after_summary & requests.follows)
    old, sizes = requests.prompt[main & before], summarised[after & (summarised > 0)]
    for settled in after, after & (requests.seconds >= start + SETTLING):
        if not (len(old) and len(new := requests.prompt[main & settled])):
            continue
        cap = np.quantile(new, 1 - STRAY, method="higher")
        at_cap = (sizes >= NEAR * cap) & (sizes <= OVER * cap)
        passed = main & before & (requests.prompt > OVER * cap)
        # Summaries at this size are no news if they were already the rule.
        was_capped = ((summarised >= NEAR * cap) & (summarised <= OVER * cap) & before).sum()
        used_to_pass = len(np.unique(requests.began[passed])) >= max(TWICE, 2 * was_capped)
        if at_cap.sum() >= max(TWICE, len(sizes) / 2) and used_to_pass and passed.sum() >= USED_TO_PASS * len(old):
            return int(old.max()), int(cap)
    return None


def _lifetime(replay: Replay, before: Flags, after: Flags) -> tuple[float, float] | None:
    """The lifetimes in minutes, if most requests had one before, and most have had another since."""
    lifetime, chosen = replay.requests.lifetime / MINUTE, replay.may_choose_lifetime & replay.requests.is_chat
    sides = [pd.Series(lifetime[side & chosen]).value_counts(normalize=True) for side in (before, after)]
    if all(len(side) and side.iloc[0] >= MOSTLY for side in sides) and sides[0].index[0] != sides[1].index[0]:
        return sides[0].index[0], sides[1].index[0]
    return None


def _replayed(replay: Replay, counted: Flags, start: float, restart: str) -> Iterator[Change]:
    """Each change's saving comes on top of those before it, so that they add up."""
    requests = replay.requests
    before, after = counted & (requests.seconds < start), counted & (requests.seconds >= start)
    found: dict[str, tuple[str, Any]] = {restart: ("summary_at", _threshold(replay, before, after, start))}
    for name, whose in ("main_lifetime", ~requests.subagent), ("subagent_lifetime", requests.subagent):
        found[name] = f"{name}_minutes", _lifetime(replay, before & whose, after & whose)
    old_way, so_far = {}, np.zeros(1)
    for name, (remedy, values) in found.items():
        if values:
            old_way[remedy] = values[0]
            policy = policy_of(old_way)
            saved = -np.array([each.saved(policy)[after].sum() for each in (replay, *replay.variants(policy))])
            yield Change(name, replay.source, values[0], values[1], list(saved - so_far))
            so_far = saved


def _as_handed_off(account: Account, start: datetime) -> Account | None:
    """The history with each long chat since `start` joined to the one that soon followed it, as if summarised."""
    rows = account.whole().requests.copy()
    main = rows[(rows.purpose == "chat") & ~rows.subagent & (rows.time >= start)].fillna({"project": ""})
    chats, joined = main.groupby("conversation_id"), dict[str, str]()
    last = chats.tail(1)
    ends: pd.DataFrame = last[last.prompt_tokens >= NEAR * main.prompt_tokens.max()]
    opening = main[main["first"]].reset_index(names="row").sort_values("time")
    pairs = pd.merge_asof(
        ends.sort_values("time"),
        opening[["time", "source", "project", "row", "conversation_id"]],
        on="time",
        by=["source", "project"],
        direction="forward",
        tolerance=NEXT_CHAT,
        allow_exact_matches=False,
        suffixes=("", "_next"),
    ).dropna(subset="row")
    for pair in pairs.drop_duplicates("row").to_dict("records"):
        joined[pair["conversation_id_next"]] = joined.get(pair["conversation_id"], pair["conversation_id"])
        rows.loc[int(pair["row"]), ["first", "after_summary", "previous_seq"]] = False, True, pair["seq"]
    rows = rows.assign(conversation_id=rows.conversation_id.replace(joined))
    return once(replace(account.whole(), requests=rows)) if len(joined) >= TWICE else None


def _fault(rows: pd.DataFrame, start: datetime, account: Account) -> Iterator[Change]:
    """A costly fault that has stopped. The old way would lose the same share of what it could read."""
    rows = rows[rows.compared & (rows.cause != "expired")]
    rows = rows.assign(readable=rows.read + rows.lost, fault=rows.lost.where(rows.cause.isin(LOSSES), 0))
    old, new = rows[rows.time < start], rows[rows.time >= start]
    struck = old.conversation_id[old.big_loss & (old.fault > 0)].nunique()
    was_costly = old.lost_weight[old.fault > 0].sum() >= account.settings.fixable_share * old.input_weight.sum()
    if struck < TWICE or not was_costly:
        return
    was, now = interval(old, "fault", "readable"), interval(new, "fault", "readable")
    if now.value <= STOPPED * was.value and now.high < was.low:
        extra = new.miss_price - new.read_price
        savings = [((rate * new.readable - new.fault) * extra).sum(min_count=1) for rate in was[:3]]
        cause = old.fault.groupby(old.cause).sum().idxmax()
        yield Change("fault", old["source"].iloc[0], (cause, was.value), now.value, savings)


def fix_since(account: Account, start: datetime) -> Fix:
    """What changed at `start`, and what it has saved. With no change, the savings are NaN."""
    rows, seconds = reported(account), start.timestamp()
    after = rows.time >= start

    def replayed(history: Account, restart: str) -> Iterator[Change]:
        in_view = history.whole().requests.index.isin(account.requests.index)
        for replay in history.remember(replays):
            for change in _replayed(replay, in_view[replay.requests.place], seconds, restart):
                yield change if replay.priced.any() else change._replace(savings=[math.nan])

    changes = list(replayed(account, "threshold"))
    changes += [change for _, own in rows.groupby("source") for change in _fault(own, start, account)]
    is_shown = bool(changes)
    if not is_shown and (joined := _as_handed_off(account, start)):
        changes = list(replayed(joined, "handoff"))
    sides = rows.session[~after].nunique(), rows.session[after].nunique()
    amounts = [(change.savings[0], min(change.savings), max(change.savings)) for change in changes]
    saving, low, high = map(float, np.sum(amounts, axis=0)) if changes else [math.nan] * 3
    is_plain = is_shown and min(sides) >= account.settings.min_conversations
    return Fix(changes, sides, float(rows.cost[after].sum(min_count=1)), is_plain, saving, low, high)


def shown_since(replay: Replay, remedy: str, value: float) -> datetime | None:
    """The time after the last request that went against this threshold or lifetime. None if none did."""
    requests, policy = replay.requests, policy_of({remedy: value})
    wanted = policy.lifetime(requests.subagent)
    other_lifetime = replay.may_choose_lifetime & (wanted > 0) & (requests.lifetime != wanted)
    too_large = ~requests.subagent & (requests.prompt > OVER * policy.summary_at)
    against = requests.time[requests.is_chat & requests.counted & (other_lifetime | too_large)]
    return (against.max() + pd.Timedelta(seconds=1)).to_pydatetime() if len(against) else None
