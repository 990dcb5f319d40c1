"""Each published claim, measured on an account and judged. docs/findings.md gives the rule."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import Diagnosed, diagnosed
from acb.settings import Settings
from acb.stats.intervals import Estimate, bounds, by_conversation, difference, interval, jackknife
from acb.stats.length import with_length
from acb.stats.rates import chat_requests, hit_interval, rated
from acb.stats.summaries import per_turn
from acb.stats.thinking import in_stretches
from acb.words import phrase, problem

INTERVAL_ROOM = 2  # the interval of a claim that holds stays within this many tolerances
# A published share under this many tolerances is judged by its size, since points are too coarse.
SMALL_SHARE = 2
PRUNED_SCREEN_BYTES = 40_501  # the screen on which the published pruning rule was measured
AFTER_SUMMARY = "after_summary and not first"

# What a figure rests on, as the table's column `unit` names it.
UNITS = {
    "requests": phrase("{n:,} {n:request/requests}"),
    "first_requests": phrase("{n:,} first {n:request/requests}"),
    "turns": phrase("{n:,} {n:turn/turns}"),
    "requests_and_turns": phrase("{n:,} requests and turn sums"),
    "conversations": phrase("{n:,} {n:conversation/conversations}"),
    "summaries": phrase("{n:,} {n:summary/summaries}"),
    "messages": phrase("{n:,} {n:message/messages}"),
    "screens": phrase("{n:,} {n:screen/screens}"),
}


class Published(NamedTuple):
    """A figure or a range. A `gap` claims only that one rate is above another."""

    low: float
    high: float
    text: str
    kind: Literal["share", "ratio", "gap"] = "share"


class Measured(NamedTuple):
    figure: Estimate
    unit: str  # what the figure's `rows` count, as a key of UNITS


class Finding(NamedTuple):
    label: str
    published: Published
    measure: Callable[[Account], Measured] | None  # None if it is measured on screens
    needs: str  # said when the history gives no figure at all
    too_few: str = phrase("It needs {least} conversations that show this, and has {have}.")


def _request_rate(account: Account, which: str, unit: str) -> Measured:
    rows = chat_requests(account.requests).query(which)
    return Measured(hit_interval(rows), unit)


def _turn_rate(account: Account, which: str) -> Measured:
    return Measured(hit_interval(per_turn(account).query(which)), "turns")


def _band_rate(account: Account, band: str) -> Measured:
    rows = with_length(account)
    rows = rows[rows.band == band]
    is_turn = rows.grain == "turn"
    if not is_turn.any():
        return Measured(hit_interval(rows), "requests")
    return Measured(hit_interval(rows), "turns" if is_turn.all() else "requests_and_turns")


def _short_vs_long(account: Account) -> Measured:
    """It rests on no more than the rarer kind of conversation."""
    short = _band_rate(account, "short").figure
    long = _band_rate(account, "long").figure
    gap = difference(long, short)._replace(
        rows=short.conversations + long.conversations,
        conversations=min(short.conversations, long.conversations),
    )
    return Measured(gap, "conversations")


def _on_summaries(account: Account, value: float, low: float, high: float) -> Measured:
    """A figure over all requests still rests on the few that carry a summary."""
    summaries = chat_requests(account.requests).query(AFTER_SUMMARY)
    conversations = summaries.conversation_id.nunique()
    if summaries.empty:
        value = math.nan
    if conversations < 2:
        low = high = math.nan
    return Measured(Estimate(value, low, high, len(summaries), conversations), "summaries")


def _uncached_ratio(account: Account) -> Measured:
    """The mean uncached tokens just after a summary, over the mean of regular requests."""

    def ratio_of_means(totals: pd.DataFrame) -> pd.Series:
        return (totals.dip_tokens / totals.dips) / (totals.regular_tokens / totals.regulars)

    rows = chat_requests(account.requests).query("not first")
    uncached = rows.prompt_tokens - rows.cached_tokens
    is_dip = rows.after_summary
    sums = by_conversation(
        rows,
        dips=is_dip,
        dip_tokens=uncached * is_dip,
        regulars=~is_dip,
        regular_tokens=uncached * ~is_dip,
    )
    value, margin = jackknife(sums, ratio_of_means, size="dips")
    low, high = bounds(value, margin, share=False)
    return _on_summaries(account, value, low, high)


def _dip_cost(account: Account) -> Measured:
    rows = rated(diagnosed(account))
    rows["dip_cost"] = rows.lost_cost.where(rows.after_summary).fillna(0)
    share = interval(rows, "dip_cost", "cost")
    return _on_summaries(account, share.value, share.low, share.high)


def _think_share(account: Account, third: int) -> Measured:
    messages = in_stretches(account, 3)
    messages = messages[messages.stretch == third]
    return Measured(interval(messages, "think_chars", "chars"), "messages")


NEEDS_SUMMARIES = phrase("It needs summaries, and a cache figure for the requests after them.")
NEEDS_THINKING = phrase("It needs longer conversations that store their thinking.")

# The published figures are from AgentCacheBoost by renzehao2011-sys, on one Operit account that
# used DeepSeek. They are only ever set beside our own, and enter none of them.
FINDINGS = {
    "first_request": Finding(
        label=phrase("Hit rate of first requests"),
        published=Published(0, 0, "0%"),
        measure=lambda account: _request_rate(account, "first", "first_requests"),
        needs=phrase("It needs first requests with their own cache figure, not turn sums."),
    ),
    "short": Finding(
        label=phrase("Hit rate of short conversations"),
        published=Published(0.75, 0.89, "75-89%"),
        measure=lambda account: _band_rate(account, "short"),
        needs=phrase("It needs short conversations with a reported cache figure."),
    ),
    "long": Finding(
        label=phrase("Hit rate of long conversations"),
        published=Published(0.94, 0.99, "94-99%"),
        measure=lambda account: _band_rate(account, "long"),
        needs=phrase("It needs long conversations with a reported cache figure."),
    ),
    "short_vs_long": Finding(
        label=phrase("Hit rate of long less short conversations"),
        published=Published(0, 1, ">0", "gap"),
        measure=_short_vs_long,
        needs=phrase("It needs both short and long conversations, with a reported cache figure."),
        too_few=phrase(
            "It needs {least} short and {least} long conversations, "
            "and has only {have} of one kind."
        ),
    ),
    "after_summary": Finding(
        label=phrase("Hit rate just after a summary"),
        published=Published(0.5197, 0.5197, "51.97%"),
        measure=lambda account: _request_rate(account, AFTER_SUMMARY, "summaries"),
        needs=NEEDS_SUMMARIES,
    ),
    "regular": Finding(
        label=phrase("Hit rate of regular requests"),
        published=Published(0.9405, 0.9405, "94.05%"),
        measure=lambda account: _request_rate(account, "not (after_summary or first)", "requests"),
        needs=phrase("It needs single requests with a cache figure, not turn sums."),
    ),
    "uncached_ratio": Finding(
        label=phrase("Uncached tokens, summary against regular"),
        published=Published(4.1, 4.1, "4.1×", "ratio"),
        measure=_uncached_ratio,
        needs=NEEDS_SUMMARIES,
    ),
    "dip_cost": Finding(
        label=phrase("The summary dip's share of cost"),
        published=Published(0.04, 0.05, "4-5%"),
        measure=_dip_cost,
        needs=phrase("It needs summaries, single requests and a priced model."),
    ),
    "after_summary_turn": Finding(
        label=phrase("Hit rate of the whole turn after a summary"),
        published=Published(0.5197, 0.5197, "51.97%"),
        measure=lambda account: _turn_rate(account, AFTER_SUMMARY),
        needs=NEEDS_SUMMARIES,
    ),
    "think_early": Finding(
        label=phrase("Think share, first third"),
        published=Published(0, 0, "0%"),
        measure=lambda account: _think_share(account, third=1),
        needs=NEEDS_THINKING,
    ),
    "think_middle": Finding(
        label=phrase("Think share, middle third"),
        published=Published(0.26, 0.26, "26%"),
        measure=lambda account: _think_share(account, third=2),
        needs=NEEDS_THINKING,
    ),
    "think_late": Finding(
        label=phrase("Think share, last third"),
        published=Published(0.6, 1, ">60%"),
        measure=lambda account: _think_share(account, third=3),
        needs=NEEDS_THINKING,
    ),
    "pruning": Finding(
        label=phrase("Bytes saved by the published pruning rule"),
        published=Published(0.911, 0.911, "91.1%"),
        measure=None,
        needs=phrase("It needs uiautomator dumps."),
        too_few=phrase("It needs {least} screens, and has {have}."),
    ),
}
PUBLISHED = {name: finding.published for name, finding in FINDINGS.items()}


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


def _table(measured: dict[str, Measured], settings: Settings) -> pd.DataFrame:
    rows = []
    for name, (figure, unit) in measured.items():
        status, lacks = judge(figure, PUBLISHED[name], settings)
        row = {
            "finding": name,
            "published": PUBLISHED[name].text,
            "value": figure.value,
            "low": figure.low,
            "high": figure.high,
            "count": figure.rows,
            "conversations": figure.conversations,
            "status": status,
            "lacks": lacks,
            "unit": unit,
        }
        rows.append(row)
    return pd.DataFrame(rows).set_index("finding")


def findings_table(account: Account, *names: str) -> pd.DataFrame:
    """One row for each named claim, or for all that are measured on an account."""
    measures = {name: finding.measure for name, finding in FINDINGS.items() if finding.measure}
    for name in names:
        if name not in measures:
            raise problem(
                "No finding is called {name!r}. The names are {names}.",
                name=name,
                names=", ".join(measures),
            )
    account = Diagnosed.of(account)
    measured = {name: measures[name](account) for name in names or measures}
    return _table(measured, account.settings)


def pruning_table(screens: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The row for the published pruning rule, from the result of `pruning`."""
    screens = screens.assign(
        saved=screens.published_rule_saving * screens.bytes,
        conversation_id=screens.index,  # each screen is a unit of its own
    )
    saving = Measured(interval(screens, "saved", "bytes"), "screens")
    return _table({"pruning": saving}, settings)
