"""Each published claim, measured on an account and judged. docs/findings.md gives the rule."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import Diagnosed, diagnosed, remember
from acb.settings import Settings
from acb.stats.intervals import (
    Estimate,
    Numbers,
    Sums,
    bounds,
    by_conversation,
    difference,
    interval,
    jackknife,
)
from acb.stats.length import with_length
from acb.stats.rates import chat_requests, hit_interval, rated
from acb.stats.summaries import per_turn
from acb.stats.thinking import in_stretches
from acb.words import problem

DIPS = "after_summary and not first"
INTERVAL_ROOM = 2  # the interval of a claim that holds stays within this many tolerances
# A published share under this many tolerances is judged by its size, since points are too coarse
SMALL_SHARE = 2


class Published(NamedTuple):
    """A figure or a range. A `gap` claims only that one rate is above another."""

    low: float
    high: float
    text: str
    kind: Literal["share", "ratio", "gap"] = "share"


# From AgentCacheBoost by renzehao2011-sys, on one Operit account that used DeepSeek. These figures
# are only ever set beside our own, and enter none of them.
PUBLISHED = {
    "first_request": Published(0, 0, "0%"),
    "short": Published(0.75, 0.89, "75-89%"),
    "long": Published(0.94, 0.99, "94-99%"),
    "short_vs_long": Published(0, 1, ">0", "gap"),
    "after_summary": Published(0.5197, 0.5197, "51.97%"),
    "regular": Published(0.9405, 0.9405, "94.05%"),
    "uncached_ratio": Published(4.1, 4.1, "4.1×", "ratio"),
    "dip_cost": Published(0.04, 0.05, "4-5%"),
    "after_summary_turn": Published(0.5197, 0.5197, "51.97%"),
    "think_early": Published(0, 0, "0%"),
    "think_middle": Published(0.26, 0.26, "26%"),
    "think_late": Published(0.6, 1, ">60%"),
    "pruning": Published(0.911, 0.911, "91.1%"),
}
PRUNED_SCREEN_BYTES = 40_501


Measured = tuple[Estimate, str]  # a figure, and what its `rows` count


def _chat(account: Account) -> pd.DataFrame:
    return chat_requests(account.requests)


def _hit_rate(
    rows: Callable[[Account], pd.DataFrame], which: str, unit: str, account: Account
) -> Measured:
    return hit_interval(remember(account, rows).query(which)), unit


def _band(band: str, account: Account) -> Measured:
    rows = remember(account, with_length).query("band == @band")
    is_turn = rows.grain == "turn"
    return hit_interval(
        rows
    ), "requests" if not is_turn.any() else "turns" if is_turn.all() else "requests_and_turns"


def _short_vs_long(account: Account) -> Measured:
    """It rests on no more than the rarer kind of conversation."""
    (short, _), (long, _) = _band("short", account), _band("long", account)
    both, rarer = (
        short.conversations + long.conversations,
        min(short.conversations, long.conversations),
    )
    return difference(long, short)._replace(rows=both, conversations=rarer), "conversations"


def _on_summaries(account: Account, value: float, low: float, high: float) -> Measured:
    """A figure over all requests still rests on the few that carry a summary."""
    owners = remember(account, _chat).query(DIPS).conversation_id
    spread = (low, high) if owners.nunique() > 1 else (math.nan, math.nan)
    return Estimate(
        value if len(owners) else math.nan, *spread, len(owners), owners.nunique()
    ), "summaries"


def _uncached_ratio(account: Account) -> Measured:
    """The mean uncached tokens just after a summary, over the mean of regular requests."""

    def ratio_of_means(totals: Sums) -> Numbers:
        return (totals["dip_tokens"] / totals["dips"]) / (
            totals["regular_tokens"] / totals["regulars"]
        )

    rows = remember(account, _chat).query("not first")
    uncached, is_dip = rows.prompt_tokens - rows.cached_tokens, rows.after_summary
    sums = by_conversation(
        rows,
        dips=is_dip,
        dip_tokens=uncached * is_dip,
        regulars=~is_dip,
        regular_tokens=uncached * ~is_dip,
    )
    value, margin = jackknife(sums, ratio_of_means, size="dips")
    return _on_summaries(account, value, *bounds(value, margin, share=False))


def _dip_cost(account: Account) -> Measured:
    rows = rated(diagnosed(account))
    found = interval(
        rows.assign(dip_cost=rows.lost_cost.where(rows.after_summary).fillna(0)), "dip_cost", "cost"
    )
    return _on_summaries(account, found.value, found.low, found.high)


def _think_share(third: int, account: Account) -> Measured:
    messages = remember(account, in_stretches)
    return interval(messages[messages.stretch == third], "think_chars", "chars"), "messages"


MEASURES: dict[str, Callable[[Account], Measured]] = {
    "first_request": partial(_hit_rate, _chat, "first", "first_requests"),
    "short": partial(_band, "short"),
    "long": partial(_band, "long"),
    "short_vs_long": _short_vs_long,
    "after_summary": partial(_hit_rate, _chat, DIPS, "summaries"),
    "regular": partial(_hit_rate, _chat, "not after_summary and not first", "requests"),
    "uncached_ratio": _uncached_ratio,
    "dip_cost": _dip_cost,
    "after_summary_turn": partial(_hit_rate, per_turn, DIPS, "turns"),
    "think_early": partial(_think_share, 1),
    "think_middle": partial(_think_share, 2),
    "think_late": partial(_think_share, 3),
}


def _agreeing(published: Published, settings: Settings, tolerances: int = 1) -> tuple[float, float]:
    """The range of figures that agree with a published one."""
    if published.kind == "gap":
        return math.nextafter(0, 1), math.inf
    if published.kind == "ratio" or 0 < published.high < SMALL_SHARE * settings.tolerance:
        room = tolerances * settings.ratio_tolerance
        return published.low * (1 - room), published.high * (1 + room)
    room = tolerances * settings.tolerance
    return published.low - room, published.high + room


def judge(figure: Estimate, published: Published, settings: Settings) -> tuple[str, str]:
    """The status of a claim and, unless it holds or differs, what is lacking."""
    if math.isnan(figure.value):
        return "too little data", "data"
    if figure.conversations < settings.min_conversations:
        return "too little data", "conversations"
    if figure.rows < settings.min_count:
        return "too little data", "count"
    low, high = _agreeing(published, settings)
    if figure.high < low or figure.low > high:
        return "differs", ""
    lowest, highest = _agreeing(published, settings, INTERVAL_ROOM)
    if low <= figure.value <= high and lowest <= figure.low and figure.high <= highest:
        return "holds", ""
    return "inconclusive", "precision"


def _table(found: dict[str, Measured], settings: Settings) -> pd.DataFrame:
    rows = [
        (PUBLISHED[name].text, *figure, *judge(figure, PUBLISHED[name], settings), unit)
        for name, (figure, unit) in found.items()
    ]
    columns = [
        "published",
        "value",
        "low",
        "high",
        "count",
        "conversations",
        "status",
        "lacks",
        "unit",
    ]
    return pd.DataFrame(rows, index=pd.Index(found, name="finding"), columns=columns)


def findings_table(account: Account, *names: str) -> pd.DataFrame:
    """One row for each named claim, or for all."""
    if unknown := [name for name in names if name not in MEASURES]:
        raise problem(
            "No finding is called {name!r}. The names are {names}.",
            name=unknown[0],
            names=", ".join(MEASURES),
        )
    account = Diagnosed.of(account)
    return _table({name: MEASURES[name](account) for name in names or MEASURES}, account.settings)


def pruning_table(screens: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The row for the published pruning rule, from the result of `pruning`. Each screen counts as a
    conversation."""
    screens = screens.assign(
        saved=screens.published_rule_saving * screens.bytes, conversation_id=screens.index
    )
    return _table({"pruning": (interval(screens, "saved", "bytes"), "screens")}, settings)
