"""One period against another, or one account against another.

A hit rate follows the length of conversations, even on a perfect cache. So we compare what was read
with what could have been read.
"""

import math
from collections.abc import Mapping
from datetime import date
from typing import cast

import pandas as pd

from acb.account import Account, local
from acb.diagnosis.frame import Diagnosed, diagnosed
from acb.diagnosis.rules import LOSSES
from acb.period import start_of
from acb.stats.intervals import Estimate, by_conversation, interval, jackknife, less
from acb.stats.rates import calls, hit_interval, hit_rate, rated, ratio
from acb.units import units

FIGURES = ["raw_before", "raw_after", "before", "after", "change", "low", "high"]
COUNTS = ["requests_before", "requests_after", "conversations_before", "conversations_after"]
UNITS = (
    dict.fromkeys(FIGURES, "as_row")
    | dict.fromkeys(COUNTS, "number")
    | dict.fromkeys(LOSSES, "share")
)
LIKE = ["kind", "at_step", "of_calls"]  # rows that agree on these can be compared
DROP = 0.1  # the share of the readable tokens that was read must fall this far to be a drop
DIGITS = 12  # beyond these, a change is the arithmetic's own rounding
MODEL_SHIFT = 0.2  # the share of prompt tokens that must move to other models to be worth a warning
PRICE_SHIFT = 0.1  # likewise, the change in a model's price


def with_readable(account: Account) -> pd.DataFrame:
    """Rated chat rows, with their `readable` tokens and the columns LIKE.

    A `regular` request could have read what it read plus what it lost. For the other kinds that is
    not known, so the whole prompt stands in, and a `first` or a `summary` request is like only its
    own kind. A row that is `undiagnosed`, such as a turn's sum, is like only those at the same step
    that hold as many requests.
    """
    rows = rated(diagnosed(account)).query("purpose == 'chat'")
    undiagnosed = rows.cause == "unknown"
    kind = pd.Series("regular", index=rows.index).case_when(
        [
            (undiagnosed, "undiagnosed"),
            (rows["first"], "first"),
            (rows.after_summary, "summary"),
        ]
    )
    readable = (rows.cached_tokens + rows.lost_tokens).where(kind == "regular", rows.prompt_tokens)
    return rows.assign(
        readable=readable.astype(float),
        kind=kind,
        at_step=rows.step.where(undiagnosed, 0),
        of_calls=calls(rows).where(undiagnosed, 1),
    )


def _is_after(rows: pd.DataFrame, day: date) -> pd.Series:
    return rows.time >= start_of(day)


def _adjusted(rows: pd.DataFrame, like: list[str], many_groups: bool) -> tuple[Estimate, Estimate]:
    """`part` over `whole`, before and after, had both sides met the same mix of rows.

    Within each group of like rows, a side keeps its own `part` per `chances`. A group that only one
    side has is left out.
    """
    part = rows.part.astype(float)
    chances = rows.chances.astype(float)
    whole = rows.whole.astype(float)
    group = rows.groupby(like).ngroup()
    before = chances.where(~rows.after, 0).groupby(group).transform("sum")
    after = chances.where(rows.after, 0).groupby(group).transform("sum")
    both = before + after
    is_shared = (before > 0) & (after > 0)

    # How much each group counts in the common mix. Where groups are many, one that either side
    # barely has would drown the rest in its noise, so it counts only as much as on that side.
    mix = before.clip(upper=after) if many_groups else both
    in_mix = (mix / both).where(is_shared)
    level = ratio((part * in_mix).sum(), (whole * in_mix).sum())
    chances_per_whole = ratio((chances * in_mix).sum(), (whole * in_mix).sum())

    # A side's figure is the common level, plus how far its rows exceed the usual for their group.
    usual = chances * part.groupby(group).transform("sum") / both
    weight = mix / after.where(rows.after, before)

    def excess_per_whole(totals: pd.DataFrame) -> pd.Series:
        return chances_per_whole * totals.excess / totals.chances

    def estimate(on_side: pd.Series) -> Estimate:
        own = on_side & is_shared
        sums = by_conversation(
            rows.loc[own, ["conversation_id"]],
            excess=((part - usual) * weight)[own],
            chances=(chances * weight)[own],
        )
        excess, margin = jackknife(sums, excess_per_whole, size="chances")
        value = level + excess
        low = math.nan if math.isnan(margin) else max(value - margin, 0.0)
        return Estimate(value, low, value + margin, int(own.sum()), len(sums))

    return estimate(~rows.after), estimate(rows.after)


def _rounded(value: float) -> float:
    return round(value, DIGITS) + 0.0  # adding 0 turns -0.0 into 0.0


def _measure(rows: pd.DataFrame, like: list[str], many_groups: bool = False) -> dict[str, float]:
    """The column `part` over the column `whole`, on each side."""
    before, after = _adjusted(rows, like, many_groups)
    change = less(after, before)
    return {
        "raw_before": ratio(rows.part[~rows.after].sum(), rows.whole[~rows.after].sum()),
        "raw_after": ratio(rows.part[rows.after].sum(), rows.whole[rows.after].sum()),
        "before": _rounded(before.value),
        "after": _rounded(after.value),
        "change": _rounded(change.value),
        "low": _rounded(change.low),
        "high": _rounded(change.high),
        "conversations_before": before.conversations,
        "conversations_after": after.conversations,
    }


def _cost_per_request(rows: pd.DataFrame, day: date) -> dict[str, float]:
    """A summarising call adds to the cost at the step where it came, and is no request itself."""
    rows = rated(rows).dropna(subset=["cost", "calls"])
    rows = rows[rows.purpose.isin(["chat", "summary"])]
    is_chat = rows.purpose == "chat"
    owner = rows.conversation_id.fillna(rows.for_conversation)
    requests = calls(rows).where(is_chat, 0)
    rows = rows.assign(
        conversation_id=owner,
        step=rows.step.groupby(owner).ffill(),
        of_calls=rows.calls.where(is_chat).groupby(owner).ffill(),
        part=rows.cost,
        chances=requests,
        whole=requests,
        after=_is_after(rows, day),
    )
    return _measure(rows.dropna(subset="step"), ["step", "of_calls"], many_groups=True)


@units(**UNITS)
def before_after(account: Account) -> pd.DataFrame:
    """The history before the setting `fix_date`, against the history from that date on.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        Empty without data on both sides. Else the rows are `hit_rate` (0 to 1), `cost_per_request`
        (in the chosen currency, summarising calls included), and for each cause the share of the
        prompt that was lost to it. The columns are:

        - `raw_before`, `raw_after`: as logged
        - `before`, `after`: allowing for the length of conversations. The shares compare what was
          read with what could have been, and the cost compares requests at the same position
        - `change`, with `low` and `high` for its 95% interval
        - `requests_before`, `conversations_before` and their `_after` twins: what it rests on

    Examples
    --------
    >>> table = acb.before_after(account.tweak(fix_date="2026-11-10"))
    >>> table.loc[["hit_rate"], ["raw_before", "raw_after", "before", "after"]].round(3)
              raw_before  raw_after  before  after
    measure
    hit_rate       0.894      0.895   0.938  0.938
    """
    account = Diagnosed.of(account)
    day = account.settings.fix_date
    empty = pd.DataFrame(columns=FIGURES + COUNTS)
    if day is None:
        return empty
    rows = with_readable(account)
    rows = rows.assign(after=_is_after(rows, day), chances=rows.readable, whole=rows.prompt_tokens)
    if rows.after.nunique() < 2:
        return empty

    every = diagnosed(account)  # side calls too, as in the hit rate that `check` gives
    hits = _measure(rows.assign(part=rows.cached_tokens), LIKE)
    hits["raw_before"] = hit_rate(every[~_is_after(every, day)])
    hits["raw_after"] = hit_rate(every[_is_after(every, day)])
    measures = {"hit_rate": hits, "cost_per_request": _cost_per_request(every, day)}
    judged = rows[rows.kind != "undiagnosed"]
    for cause in LOSSES:
        is_cause = judged.cause == cause
        if is_cause.any():
            lost = judged.lost_tokens.where(is_cause, 0)
            measures[cause] = _measure(judged.assign(part=lost), LIKE)

    table = pd.DataFrame.from_dict(measures, orient="index").rename_axis("measure")
    table["requests_before"] = calls(rows)[~rows.after].sum()
    table["requests_after"] = calls(rows)[rows.after].sum()
    return table[FIGURES + COUNTS]


def _models(rows: pd.DataFrame) -> pd.DataFrame:
    """Each model's `share` of the chats' prompt tokens, and its usual prices."""
    models = rows[rows.purpose == "chat"].groupby("model")
    tokens = models.prompt_tokens.sum()
    return models[["read_price", "output_price"]].median().assign(share=tokens / tokens.sum())


def what_differs(first: pd.DataFrame, second: pd.DataFrame) -> dict[str, bool]:
    """What else differs between two sets of misses, and so may pass for the effect of a fix."""
    old = _models(first)
    new = _models(second)
    moved = old.share.sub(new.share, fill_value=0).abs().sum() / 2
    # A miss's price follows how much of it was written, so only these two show a new price list.
    prices = ["read_price", "output_price"]
    repriced = (new[prices] - old[prices]).abs() / old[prices] >= PRICE_SHIFT
    return {"models": bool(moved >= MODEL_SHIFT), "prices": bool(repriced.any(axis=None))}


def also_changed(account: Account, day: date) -> dict[str, bool]:
    rows = diagnosed(account)
    is_after = _is_after(rows, day)
    return what_differs(rows[~is_after], rows[is_after])


def _with_expected(account: Account) -> pd.DataFrame:
    """Later requests by `day`, with the tokens that a good cache is `expected` to read.

    For per-turn totals, we use the average of comparable turns. An export alone does not show what
    could have been read, so there the whole prompt stands in.
    """
    rows = rated(diagnosed(account))
    if rows.exported.all():
        # A sum that does not count its requests is taken to hold enough of them.
        return _by_day(rows, rows.prompt_tokens, rows.calls.fillna(account.settings.min_count))
    rows = with_readable(account)
    rows = rows[~rows["first"] & ~rows.after_summary]
    sums = rows.groupby(LIKE)[["cached_tokens", "readable"]].transform("sum").astype(float)
    usual = (sums.cached_tokens / sums.readable).where(rows.kind == "undiagnosed", 1)
    return _by_day(rows, rows.readable * usual, 1)


def _by_day(rows: pd.DataFrame, expected: pd.Series, requests: pd.Series | int) -> pd.DataFrame:
    return rows[["cached_tokens"]].assign(
        expected=expected,
        requests=requests,
        day=local(rows.time).dt.tz_localize(None).dt.normalize(),
    )


def _beyond_chance(rows: pd.DataFrame, day: pd.Timestamp) -> bool:
    """One large miss is no drop. One conversation can hold a drop, so each request is a unit."""
    rows = rows.assign(conversation_id=rows.index)
    before = interval(rows[rows.day < day], "cached_tokens", "expected")
    after = interval(rows[rows.day >= day], "cached_tokens", "expected")
    return less(before, after).low > 0


def drop_began(account: Account) -> date | None:
    """The day from which requests read less of what they could have read, by 10 points or more.

    Shorter conversations are no drop. A usage export cannot tell them apart, so there it is a
    drop of the hit rate itself.

    Parameters
    ----------
    account : Account

    Returns
    -------
    date or None
        A local day, or None if there was no drop. Of several such days, the one that splits the
        history most sharply.

    Examples
    --------
    >>> print(acb.drop_began(account))
    None
    """
    account = Diagnosed.of(account)
    rows = _with_expected(account)
    days = rows.groupby("day").sum().astype(float)
    before = days.cumsum().shift()
    after = days.sum() - before
    fall = before.cached_tokens / before.expected - after.cached_tokens / after.expected
    least = account.settings.min_count
    is_drop = (fall >= DROP) & (before.requests >= least) & (after.requests >= least)
    if not is_drop.any():
        return None
    sharpness = fall**2 * before.expected * after.expected
    day = cast(pd.Timestamp, sharpness[is_drop].idxmax())
    are_sums = account.requests.period_start.notna().any()  # whole days leave no chance to weigh
    return day.date() if are_sums or _beyond_chance(rows, day) else None


def side_by_side(accounts: Mapping[str, Account]) -> pd.DataFrame:
    """A row for each account. The differences are from the first."""
    table = {}
    first_rate = None
    for label, account in accounts.items():
        rows = diagnosed(account)
        priced = rated(rows).dropna(subset="cost")
        judged = rated(rows).dropna(subset="lost_tokens")
        rate = hit_interval(rows)
        if first_rate is None:
            first_rate = rate
            change = Estimate(math.nan, math.nan, math.nan, 0, 0)
        else:
            change = less(rate, first_rate)
        table[label] = {
            "requests": calls(rows).sum(),
            "conversations": rate.conversations,
            "hit_rate": rate.value,
            "low": rate.low,
            "high": rate.high,
            "difference": change.value,
            "difference_low": change.low,
            "difference_high": change.high,
            "lost_share": ratio(judged.lost_tokens.sum(), judged.prompt_tokens.sum()),
            "cost": priced.cost.sum(min_count=1),
            "cost_per_request": ratio(priced.cost.sum(), calls(priced).sum()),
            "evidence": account.evidence,
        }
    return pd.DataFrame.from_dict(table, orient="index").rename_axis("account")
