"""One period against another, or one account against another.

A hit rate follows the length of conversations, even on a perfect cache. So we compare what was read
of what could be.
"""

from collections.abc import Mapping
from datetime import date

import numpy as np
import pandas as pd

from acb.account import Account, local
from acb.diagnosis.frame import Diagnosed, diagnosed
from acb.diagnosis.rules import LOSSES
from acb.period import start_of
from acb.stats.intervals import Estimate, by_conversation, difference, interval, jackknife
from acb.stats.rates import calls, hit_interval, hit_rate, rated, ratio
from acb.units import units

COLUMNS = [
    "raw_before",
    "raw_after",
    "before",
    "after",
    "change",
    "low",
    "high",
    "requests_before",
    "requests_after",
    "conversations_before",
    "conversations_after",
]
LIKE = ["kind", "at_step", "of_calls"]  # rows that agree on these can be compared
DROP = 0.1  # a fall in what is read of what could be, that is worth a date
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
    rows = diagnosed(account)
    rows = rated(rows[rows.purpose == "chat"])
    undiagnosed = rows.cause == "unknown"
    kind = pd.Series("regular", index=rows.index).case_when(
        [(undiagnosed, "undiagnosed"), (rows["first"], "first"), (rows.after_summary, "summary")]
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


def _adjusted(rows: pd.DataFrame, like: list[str], many_groups: bool) -> list[Estimate]:
    """Before and after, had both sides met the same mix of rows.

    Within each group of like rows, a side keeps its own `part` per `chances`. A group that only one
    side has is left out.
    """
    part, chances, whole = (rows[name].astype(float) for name in ("part", "chances", "whole"))
    group = rows.groupby(like).ngroup()
    before = chances.where(~rows.after, 0).groupby(group).transform("sum")
    after = chances.where(rows.after, 0).groupby(group).transform("sum")
    shared = (before > 0) & (after > 0)
    # The common mix. Where groups are many, one that either side barely has would drown the rest in
    # its noise.
    mix = np.minimum(before, after) if many_groups else before + after

    in_mix = (mix / (before + after))[shared]
    level = ratio((part * in_mix).sum(), (whole * in_mix).sum())
    scale = ratio((chances * in_mix).sum(), (whole * in_mix).sum())
    usual = chances * part.groupby(group).transform("sum") / (before + after)
    weight = mix / after.where(rows.after, before)

    sides = []
    for own in shared & ~rows.after, shared & rows.after:
        owners = rows[["conversation_id"]][own]
        sums = by_conversation(
            owners, excess=((part - usual) * weight)[own], chances=(chances * weight)[own]
        )
        excess, margin = jackknife(
            sums, lambda totals: scale * totals["excess"] / totals["chances"], size="chances"
        )
        value = level + excess
        low = float(np.maximum(value - margin, 0))
        sides.append(Estimate(value, low, value + margin, int(own.sum()), len(sums)))
    return sides


def _measure(rows: pd.DataFrame, like: list[str], many_groups: bool = False) -> dict[str, float]:
    """The column `part` over the column `whole`, on each side."""
    before, after = _adjusted(rows, like, many_groups)
    figures = (before.value, after.value, *difference(after, before)[:3])
    sums = rows[["part", "whole"]].groupby(rows.after).sum().reindex([False, True], fill_value=0)
    return {
        **{
            name: round(value, DIGITS) + 0.0
            for name, value in zip(
                ("before", "after", "change", "low", "high"), figures, strict=True
            )
        },
        "raw_before": ratio(*sums.iloc[0]),
        "raw_after": ratio(*sums.iloc[1]),
        "conversations_before": before.conversations,
        "conversations_after": after.conversations,
    }


def _priced(account: Account, day: date) -> pd.DataFrame:
    """Priced chat rows. A summarising call adds to the cost at the step where it came, and is no
    request of its own."""
    rows = rated(diagnosed(account))
    rows = rows[rows.purpose.isin(["chat", "summary"]) & rows.cost.notna() & rows.calls.notna()]
    owner, requests = (
        rows.conversation_id.fillna(rows.for_conversation),
        calls(rows).where(rows.purpose == "chat", 0),
    )
    rows = rows.assign(
        conversation_id=owner,
        step=rows.step.groupby(owner).ffill(),
        of_calls=rows.calls.where(rows.purpose == "chat").groupby(owner).ffill(),
        part=rows.cost,
        chances=requests,
        whole=requests,
        after=_is_after(rows, day),
    )
    return rows.dropna(subset="step")


@units(
    **dict.fromkeys(
        ["raw_before", "raw_after", "before", "after", "change", "low", "high"], "as_row"
    ),
    **dict.fromkeys(
        ["requests_before", "requests_after", "conversations_before", "conversations_after"],
        "number",
    ),
    **dict.fromkeys(LOSSES, "share"),
)
def before_after(account: Account) -> pd.DataFrame:
    """The history before and from the setting `fix_date`. Empty without data on both sides.

    The rows are `hit_rate`, `cost_per_request` (in the account's currency, summarising calls
    included), and for each cause the share of the prompt lost to it. `raw_before` and `raw_after`
    are as logged. `before` and `after` allow for the length of conversations: the shares compare
    what was read of what could be read, and the cost compares requests at the same position. `low`
    and `high` are the 95% interval of `change`. `requests_before`, `conversations_before` and their
    `_after` twins say how much it rests on.
    """
    day, empty = account.settings.fix_date, pd.DataFrame(columns=COLUMNS)
    if day is None:
        return empty
    account = Diagnosed.of(account)
    rows = with_readable(account)
    rows = rows.assign(after=_is_after(rows, day), chances=rows.readable, whole=rows.prompt_tokens)
    if rows.after.nunique() < 2:
        return empty
    judged, found = rows[rows.kind != "undiagnosed"], set(rows.cause)
    lost = {
        cause: judged.lost_tokens.where(judged.cause == cause, 0)
        for cause in LOSSES
        if cause in found
    }
    every = diagnosed(account)  # side calls too, as in the hit rate that `check` gives
    logged = {
        "raw_before": hit_rate(every[~_is_after(every, day)]),
        "raw_after": hit_rate(every[_is_after(every, day)]),
    }
    table = {
        "hit_rate": _measure(rows.assign(part=rows.cached_tokens), LIKE) | logged,
        "cost_per_request": _measure(_priced(account, day), ["step", "of_calls"], many_groups=True),
        **{cause: _measure(judged.assign(part=tokens), LIKE) for cause, tokens in lost.items()},
    }
    counts = {
        "requests_before": calls(rows)[~rows.after].sum(),
        "requests_after": calls(rows)[rows.after].sum(),
    }
    return pd.DataFrame(table.values(), index=pd.Index(table, name="measure")).assign(**counts)[
        COLUMNS
    ]


def what_differs(first: pd.DataFrame, second: pd.DataFrame) -> dict[str, bool]:
    """What else differs between two sets of misses, and so may pass for the effect of a fix."""
    sides = first[first.purpose == "chat"], second[second.purpose == "chat"]
    before, after = (
        side.groupby("model").prompt_tokens.sum() / side.prompt_tokens.sum() for side in sides
    )
    moved = before.sub(after, fill_value=0).abs().sum() / 2
    # A miss's price follows how much of it was written, so it is the other two that show a new
    # price list.
    old, new = (side.groupby("model")[["read_price", "output_price"]].median() for side in sides)
    repriced = (new - old).abs() / old >= PRICE_SHIFT
    return {"models": bool(moved >= MODEL_SHIFT), "prices": bool(repriced.any(axis=None))}


def also_changed(account: Account, day: date) -> dict[str, bool]:
    rows = diagnosed(account)
    return what_differs(rows[~_is_after(rows, day)], rows[_is_after(rows, day)])


def _with_expected(account: Account) -> pd.DataFrame:
    """Later requests, with the tokens that a good cache would have read. For per-turn totals, we
    use the average of comparable turns."""
    rows = with_readable(account)
    rows = rows[~rows["first"] & ~rows.after_summary]
    sums = rows.groupby(LIKE)[["cached_tokens", "readable"]].transform("sum").astype(float)
    usual = (sums.cached_tokens / sums.readable).where(rows.kind == "undiagnosed", 1)
    return rows.assign(
        expected=rows.readable * usual, day=local(rows.time).dt.tz_localize(None).dt.normalize()
    )


def _beyond_chance(rows: pd.DataFrame, day: pd.Timestamp) -> bool:
    """One large miss is no drop. A single conversation can hold one, so here each request is a
    unit."""
    rows = rows[["cached_tokens", "expected", "day"]].assign(conversation_id=rows.index)
    before, after = (
        interval(side, "cached_tokens", "expected")
        for side in (rows[rows.day < day], rows[rows.day >= day])
    )
    return difference(before, after).low > 0


def drop_began(account: Account) -> date | None:
    """The local day from which requests read less of what they could have read, by 10 points or
    more. Else None.

    Of several such days, the one that splits the history most sharply. Shorter conversations are no
    drop.
    """
    account = Diagnosed.of(account)
    rows = _with_expected(account)
    days = (
        rows.assign(rows=1)
        .groupby("day")[["rows", "cached_tokens", "expected"]]
        .sum()
        .astype(float)
    )
    before = days.cumsum().shift()
    after = days.sum() - before
    fall = before.cached_tokens / before.expected - after.cached_tokens / after.expected
    enough = (before.rows >= account.settings.min_count) & (
        after.rows >= account.settings.min_count
    )
    sharpness = (fall**2 * before.expected * after.expected)[enough & (fall >= DROP)]
    if sharpness.empty:
        return None
    day: pd.Timestamp = sharpness.index[int(sharpness.argmax())]
    return day.date() if _beyond_chance(rows, day) else None


def side_by_side(accounts: Mapping[str, Account]) -> pd.DataFrame:
    """A row for each account. The differences are from the first."""
    table, base = {}, None
    for label, account in accounts.items():
        rows = diagnosed(account)
        known, rate = rated(rows), hit_interval(rows)
        priced, judged = known[known.cost.notna()], known[known.lost_tokens.notna()]
        change = difference(rate, base)[:3] if base else [float("nan")] * 3
        base = base or rate
        table[label] = {
            "requests": calls(rows).sum(),
            "conversations": rate.conversations,
            **dict(zip(("hit_rate", "low", "high"), rate[:3], strict=True)),
            **dict(zip(("difference", "difference_low", "difference_high"), change, strict=True)),
            "lost_share": ratio(judged.lost_tokens.sum(), judged.prompt_tokens.sum()),
            "cost": priced.cost.sum(min_count=1),
            "cost_per_request": ratio(priced.cost.sum(), calls(priced).sum()),
            "evidence": account.evidence,
        }
    return pd.DataFrame(list(table.values()), pd.Index(list(table), name="account"))
