"""Did it work? Find what changed at a date, and price the requests since then the old way.

A bill also falls when the work gets shorter. So only a change that the log shows on that day counts
as a success.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from acb.account import Account, local
from acb.diagnosis.arrays import Flags
from acb.diagnosis.frame import Diagnosed, remember, reported
from acb.diagnosis.rules import LOSSES
from acb.period import start_of, zone
from acb.providers import MINUTE
from acb.replay.policies import STRAY
from acb.replay.remedies import policy_of
from acb.replay.runs import Replay, replays
from acb.stats.intervals import interval
from acb.stats.rates import ratio

OVER, NEAR = 1.15, 0.75  # of a threshold: a prompt that has passed it, and one that has reached it
TWICE = 2  # what happens once may be chance
USED_TO_PASS = 0.1  # the share of prompts that were over a threshold before it was set
MOSTLY = 0.8  # of the requests on one side
SETTLING = pd.Timedelta(days=1)  # the change was made at some time of that day
STOPPED = 0.2  # a fault has stopped when its rate falls to this share of what it was
BAD = 0.5  # a day or a chat has a fault when it loses this share of the usual rate
LASTING = 3  # days. A fault on fewer may be the provider's bad day, even one that ran past midnight
CHANCE = 0.05
LEEWAY = 1  # days between the user's date and the log's
NEXT_CHAT = pd.Timedelta(
    minutes=15
)  # a chat that starts this soon after another may have been handed off


class Seen(NamedTuple):
    """Where the log turns from the old way to the new."""

    last_old: pd.Timestamp
    first_new: pd.Timestamp
    old_version: str
    new_version: str

    @property
    def day(self) -> date:
        return _day(self.first_new)

    def is_on(self, start: datetime) -> bool:
        return abs((self.day - _day(start)).days) <= LEEWAY

    def may_be_on(self, start: datetime) -> bool:
        """On that day, or with nothing in the log from that day until it shows."""
        return self.is_on(start) or _day(self.last_old) <= _day(start) <= self.day


class Change(NamedTuple):
    """Something that the log shows to have changed, and the simulated money that it has saved
    since."""

    name: str  # threshold, handoff, main_lifetime, subagent_lifetime or fault
    source: str
    before: Any
    after: Any
    savings: list[float]  # under our assumptions, and then under others
    seen: Seen
    conversations: tuple[int, int]  # those that could show it, before and after


class Fix(NamedTuple):
    start: datetime  # of the requests that are priced
    changes: list[Change]  # those that may be of that day
    elsewhere: list[Change]  # those of other days
    bad_days: (
        pd.Series
    )  # by day before, whether it had misses that have since stopped, perhaps by chance
    conversations: tuple[int, int]  # before and after
    cost: float  # of the requests since
    is_plain: bool  # enough chats show a change, and it is no mere guess at hand-offs
    is_on_time: bool  # the log shows it on that very day, give or take one
    saving: float
    low: float
    high: float


def _day(time: datetime) -> date:
    return time.astimezone(zone()).date()


def _seen(signs: pd.DataFrame) -> Seen | None:
    """Where these rows turn most sharply from `old` to not. Each has a `time` and a `version`."""
    signs = signs.dropna(subset="time").sort_values("time", kind="stable", ignore_index=True)
    old = signs.old.astype(int)
    before = pd.Series(signs.index + 1)
    after = len(signs) - before
    fall = old.cumsum() / before - (old.sum() - old.cumsum()) / after
    sharpness = (fall**2 * before * after)[fall > 0]
    if sharpness.empty:
        return None
    turn = signs.loc[sharpness.idxmax() :].head(2)
    (last_old, first_new), (old_version, new_version) = (
        turn.time,
        turn.version.astype("string").fillna(""),
    )
    return Seen(last_old, first_new, old_version, new_version)


def _chat_rows(replay: Replay, counted: Flags) -> pd.DataFrame:
    """The chat requests in view. `summarised` is the size of the prompt that a summary has just
    replaced, or 0."""
    requests = replay.requests
    rows = pd.DataFrame(
        {
            name: getattr(requests, name)
            for name in ("time", "version", "session", "subagent", "prompt")
        }
    )
    rows["window"] = requests.began
    rows["summarised"] = requests.prompt[requests.previous] * (
        requests.after_summary & requests.follows
    )
    rows["minutes"] = np.where(replay.may_choose_lifetime, requests.lifetime / MINUTE, np.nan)
    return rows.iloc[np.flatnonzero(counted & requests.is_chat)]


def _threshold_seen(main: pd.DataFrame, cap: float) -> Seen | None:
    """A window that passes the cap is a sign of the old way, and a summary at the cap is a sign of
    the new."""
    passed = main[main.prompt > OVER * cap].drop_duplicates("window", keep="last")
    capped = main[main.summarised.between(NEAR * cap, OVER * cap)]
    return _seen(pd.concat([passed.assign(old=True), capped.assign(old=False)]))


def _lifetime_seen(rows: pd.DataFrame, minutes: float) -> Seen | None:
    return _seen(rows.assign(old=rows.minutes != minutes))


def _fault_seen(rows: pd.DataFrame, rate: float) -> Seen | None:
    """A fault need not strike each request, so a chat's day is the unit."""
    chats = rows.groupby(["day", "session"], dropna=False)[["fault", "readable"]].transform("sum")
    rows = rows.assign(old=chats.fault >= BAD * rate * chats.readable)
    old = rows[rows.old & (rows.fault > 0)].drop_duplicates(["day", "session"], keep="last")
    return _seen(pd.concat([old, rows[~rows.old].drop_duplicates(["day", "session"])]))


def _sides(rows: pd.DataFrame, start: datetime) -> tuple[int, int]:
    return rows.session[rows.time < start].nunique(), rows.session[rows.time >= start].nunique()


def _threshold(main: pd.DataFrame, start: datetime) -> tuple[int, int] | None:
    """The largest prompt before and after, if summaries now cap the prompts at a size that they
    used to pass."""
    old, new = main[main.time < start], main[main.time >= start]
    sizes = new.summarised[new.summarised > 0]
    for settled in new, new[new.time >= start + SETTLING]:
        if old.empty or settled.empty:
            continue
        cap = settled.prompt.quantile(1 - STRAY, interpolation="higher")
        at_cap = sizes.between(NEAR * cap, OVER * cap).sum()
        passed = old[old.prompt > OVER * cap]
        # Summaries at this size are no news if they were already the rule.
        was_capped = old.summarised.between(NEAR * cap, OVER * cap).sum()
        used_to_pass = passed.window.nunique() >= max(TWICE, 2 * was_capped)
        if (
            at_cap >= max(TWICE, len(sizes) / 2)
            and used_to_pass
            and len(passed) >= USED_TO_PASS * len(old)
        ):
            return int(old.prompt.max()), int(cap)
    return None


def _lifetime(rows: pd.DataFrame, start: datetime) -> tuple[float, float] | None:
    """The lifetimes in minutes, if most requests had one before, and most have had another
    since."""
    sides = [
        rows.minutes[side].value_counts(normalize=True)
        for side in (rows.time < start, rows.time >= start)
    ]
    if (
        all(len(side) and side.iloc[0] >= MOSTLY for side in sides)
        and sides[0].index[0] != sides[1].index[0]
    ):
        return sides[0].index[0], sides[1].index[0]
    return None


def _by_lifetime(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    rows = rows.dropna(subset="minutes")
    return {"main_lifetime": rows[~rows.subagent], "subagent_lifetime": rows[rows.subagent]}


def _in_view(account: Account, history: Account) -> Iterator[tuple[Replay, Flags]]:
    """Each replay of `history`, with the requests that the account is narrowed to."""
    counted = history.whole().requests.index.isin(account.requests.index)
    return ((replay, counted[replay.requests.place]) for replay in remember(history, replays))


def _replayed(replay: Replay, counted: Flags, start: datetime, restart: str) -> Iterator[Change]:
    """Each change's saving comes on top of those before it, so that they add up."""
    rows = _chat_rows(replay, counted)
    main = rows[~rows.subagent]
    found: list[tuple[str, str, Any, Seen | None, pd.DataFrame]] = []
    if sizes := _threshold(main, start):
        found.append((restart, "summary_at", sizes, _threshold_seen(main, sizes[1]), main))
    for name, own in _by_lifetime(rows).items():
        if minutes := _lifetime(own, start):
            found.append((name, f"{name}_minutes", minutes, _lifetime_seen(own, minutes[1]), own))

    after, old_way, so_far = (
        counted & (replay.requests.seconds >= start.timestamp()),
        {},
        np.zeros(1),
    )
    for name, remedy, (was, now), seen, own in found:
        if seen and seen.may_be_on(start):
            old_way[remedy] = was
            policy = policy_of(old_way)
            saved = -np.array(
                [each.saved(policy)[after].sum() for each in (replay, *replay.variants(policy))]
            )
            savings = list(saved - so_far) if replay.priced.any() else [math.nan]
            yield Change(name, replay.source, was, now, savings, seen, _sides(own, start))
            so_far = saved


def _as_handed_off(account: Account, start: datetime) -> Account | None:
    """The history with each long chat since `start` joined to the one that soon followed it, as if
    summarised."""
    rows = account.whole().requests.copy()
    main = rows[(rows.purpose == "chat") & ~rows.subagent & (rows.time >= start)].fillna(
        {"project": ""}
    )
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
        joined[pair["conversation_id_next"]] = joined.get(
            pair["conversation_id"], pair["conversation_id"]
        )
        rows.loc[int(pair["row"]), ["first", "after_summary", "previous_seq"]] = (
            False,
            True,
            pair["seq"],
        )
    rows = rows.assign(conversation_id=rows.conversation_id.replace(joined))
    return Diagnosed.of(replace(account.whole(), requests=rows)) if len(joined) >= TWICE else None


def _fault_rows(account: Account) -> list[pd.DataFrame]:
    """For each agent, the requests that could have read something, and what they lost other than by
    expiry."""
    rows = reported(account)
    rows = rows[rows.compared & (rows.cause != "expired")].sort_values("time", kind="stable")
    fault = rows.lost.where(rows.cause.isin(LOSSES), 0)
    rows = rows.assign(readable=rows.read + rows.lost, fault=fault, day=local(rows.time).dt.date)
    return [own for _, own in rows.groupby("source")]


def _bad_days(
    rows: pd.DataFrame, start: datetime, account: Account
) -> tuple[pd.Series, pd.Series] | None:
    """For each day before and since, whether it had the fault. None unless costly misses have all
    but stopped."""
    old, new = rows[rows.time < start], rows[rows.time >= start]
    struck = old.conversation_id[old.big_loss & (old.fault > 0)].nunique()
    was_costly = (
        old.lost_weight[old.fault > 0].sum()
        >= account.settings.fixable_share * old.input_weight.sum()
    )
    if struck < TWICE or not was_costly:
        return None
    was, now = interval(old, "fault", "readable"), interval(new, "fault", "readable")
    if not (now.value <= STOPPED * was.value and now.high < was.low):
        return None
    days = (side.groupby("day")[["fault", "readable"]].sum() for side in (old, new))
    before, after = (sums.fault >= BAD * was.value * sums.readable for sums in days)
    return before, after


def _was_lasting(before: pd.Series, after: pd.Series) -> bool:
    """Chats of one day share its luck. So days are the unit: would the bad ones seldom fall so
    early by chance?"""
    before = before[before.cummax()]  # since the fault began
    early, bad = int(before.sum()), int(before.sum() + after.sum())
    ways = sum(
        math.comb(len(before), n) * math.comb(len(after), bad - n) for n in range(early, bad + 1)
    )
    return early >= LASTING and ways / math.comb(len(before) + len(after), bad) <= CHANCE


def _fault(rows: pd.DataFrame, start: datetime, account: Account) -> Iterator[Change]:
    """A lasting fault that has stopped. The old way would lose the same share of what it could
    read."""
    if not (days := _bad_days(rows, start, account)) or not _was_lasting(*days):
        return
    rows = rows[rows.day >= days[0].idxmax()]
    old, new = rows[rows.time < start], rows[rows.time >= start]
    was, now = interval(old, "fault", "readable"), interval(new, "fault", "readable")
    if (seen := _fault_seen(rows, was.value)) and seen.may_be_on(start):
        extra = new.miss_price - new.read_price
        savings = [((rate * new.readable - new.fault) * extra).sum(min_count=1) for rate in was[:3]]
        cause = old.fault.groupby(old.cause).sum().idxmax()
        yield Change(
            "fault",
            old["source"].iloc[0],
            (cause, was.value),
            now.value,
            savings,
            seen,
            _sides(rows, start),
        )


def _changes(account: Account, start: datetime) -> list[Change]:
    """Those that the log may show at `start`."""
    replayed = [
        change
        for view in _in_view(account, account)
        for change in _replayed(*view, start, "threshold")
    ]
    return replayed + [
        change for rows in remember(account, _fault_rows) for change in _fault(rows, start, account)
    ]


def _turns(account: Account) -> Iterator[Seen | None]:
    """Where the log turns to its latest threshold and lifetimes, and to fewer misses. Each may be
    nothing."""
    for view in _in_view(account, account):
        rows = _chat_rows(*view).sort_values("time", kind="stable")
        main = rows[~rows.subagent]
        yield from (
            _threshold_seen(main, cap) for cap in main.summarised[main.summarised > 0].tail(1)
        )
        for own in _by_lifetime(rows).values():
            yield from (_lifetime_seen(own, minutes) for minutes in own.minutes.unique())
    for rows in remember(account, _fault_rows):
        yield _fault_seen(rows, ratio(rows.fault.sum(), rows.readable.sum()))


def _just_after(seen: Seen) -> datetime:
    """The start of the new way: of its first day, unless the old way lasted into that."""
    return max(
        start_of(seen.day), (seen.last_old + pd.Timedelta(seconds=1)).floor("s").to_pydatetime()
    )


def _logged_changes(account: Account) -> list[Change]:
    """What the log shows to have changed, whatever day the user names. The earliest first."""
    starts = sorted({_just_after(seen) for seen in _turns(account) if seen})
    found = {
        (change.name, change.source): change
        for start in starts
        for change in _changes(account, start)
    }
    return sorted(found.values(), key=lambda change: change.seen.first_new)


def fix_since(account: Account, start: datetime) -> Fix:
    """What changed on the day of `start`, and what it has saved. With no change, the savings are
    NaN."""
    account, asked = Diagnosed.of(account), start
    logged = remember(account, _logged_changes)
    # A date that is a little off would blur the two sides. Then the log's own start counts.
    seen = next((change.seen for change in logged if change.seen.is_on(asked)), None)
    if seen and not seen.last_old < asked <= seen.first_new:
        start = _just_after(seen)
    changes = _changes(account, start)
    is_shown = bool(changes)
    if not is_shown and (joined := _as_handed_off(account, start)):
        changes = [
            change
            for view in _in_view(account, joined)
            for change in _replayed(*view, start, "handoff")
        ]

    rows, least = reported(account), account.settings.min_conversations
    sides = min((change.conversations for change in changes), key=min, default=_sides(rows, start))
    amounts = [(change.savings[0], min(change.savings), max(change.savings)) for change in changes]
    saving, low, high = map(float, np.sum(amounts, axis=0)) if changes else [math.nan] * 3
    stopped = filter(
        None, (_bad_days(own, start, account) for own in remember(account, _fault_rows))
    )
    return Fix(
        start=start,
        changes=changes,
        elsewhere=[change for change in logged if not change.seen.may_be_on(asked)],
        bad_days=next(
            (days[0] for days in stopped if not _was_lasting(*days)), pd.Series(dtype=bool)
        ),
        conversations=sides,
        cost=float(rows.cost[rows.time >= start].sum(min_count=1)),
        is_plain=is_shown and min(sides) >= least,
        is_on_time=all(change.seen.is_on(asked) for change in changes),
        saving=saving,
        low=low,
        high=high,
    )


def shown_since(replay: Replay, remedy: str, value: float) -> datetime | None:
    """The time after the last request that went against this threshold or lifetime. None if none
    did."""
    requests, policy = replay.requests, policy_of({remedy: value})
    wanted = policy.lifetime(requests.subagent)
    other_lifetime = replay.may_choose_lifetime & (wanted > 0) & (requests.lifetime != wanted)
    too_large = ~requests.subagent & (requests.prompt > OVER * policy.summary_at)
    against = requests.time[requests.is_chat & requests.counted & (other_lifetime | too_large)]
    return (against.max() + pd.Timedelta(seconds=1)).to_pydatetime() if len(against) else None
