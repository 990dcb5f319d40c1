"""Each published claim, measured on an account and judged. docs/findings.md gives the rule."""

import math
from functools import cache
from typing import Any, Literal, NamedTuple

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import Diagnosed
from acb.settings import Settings
from acb.stats import measuring as how
from acb.stats.intervals import Estimate, interval
from acb.stats.measuring import Measure, Measured
from acb.words import phrase, problem

INTERVAL_ROOM = 2  # the interval of a claim that holds stays within this many tolerances
# A published share under this many tolerances is judged by its size, since points are too coarse.
SMALL_SHARE = 2
PRUNED_SCREEN_BYTES = 40_501  # the screen on which the published pruning rule was measured

# What a figure rests on, as the table's column `unit` names it.
UNITS = {
    "requests": phrase("{n:,} {n:request/requests}"),
    "first_requests": phrase("{n:,} first {n:request/requests}"),
    "turns": phrase("{n:,} {n:turn/turns}"),
    "requests_and_turns": phrase("{n:,} requests and turn sums"),
    "conversations": phrase("{n:,} {n:conversation/conversations}"),
    "summaries": phrase("{n:,} {n:summary/summaries}"),
    "messages": phrase("{n:,} {n:message/messages}"),
    "messages_and_requests": phrase("{n:,} messages and requests"),
    "changes": phrase("{n:,} logged {n:change/changes}"),
    "screens": phrase("{n:,} {n:screen/screens}"),
}


class Published(NamedTuple):
    """A figure or a range. A `gap` claims only that one rate is above another."""

    low: float
    high: float
    text: str
    kind: Literal["share", "ratio", "gap"] = "share"


class Finding(NamedTuple):
    claim: int  # which of the seven published claims it tests
    label: str
    published: Published
    measure: Measure | None  # None if it is measured on screens
    needs: str  # said when the history gives no figure at all
    too_few: str = phrase("It needs {least} conversations that show this, and has {have}.")


NEEDS_SUMMARIES = phrase("It needs summaries, and a cache figure for the requests after them.")
NEEDS_THINKING = phrase("It needs longer conversations that store or count their thinking.")

# The published figures are from AgentCacheBoost by renzehao2011-sys, on one Operit account that
# used DeepSeek. They are only ever set beside our own, and enter none of them.
FINDINGS = {
    "first_request": Finding(
        claim=1,
        label=phrase("Hit rate of first requests"),
        published=Published(0, 0, "0%"),
        measure=how.FIRST_REQUESTS,
        needs=phrase("It needs first requests with their own cache figure, not turn sums."),
    ),
    "short": Finding(
        claim=2,
        label=phrase("Hit rate of short conversations"),
        published=Published(0.75, 0.89, "75-89%"),
        measure=how.SHORT,
        needs=phrase("It needs short conversations with a reported cache figure."),
    ),
    "long": Finding(
        claim=2,
        label=phrase("Hit rate of long conversations"),
        published=Published(0.94, 0.99, "94-99%"),
        measure=how.LONG,
        needs=phrase("It needs long conversations with a reported cache figure."),
    ),
    "short_vs_long": Finding(
        claim=2,
        label=phrase("Hit rate of long less short conversations"),
        published=Published(0, 1, ">0", "gap"),
        measure=how.LONG_LESS_SHORT,
        needs=phrase("It needs both short and long conversations, with a reported cache figure."),
        too_few=phrase(
            "It needs {least} short and {least} long conversations, "
            "and has only {have} of one kind."
        ),
    ),
    "due_to_short": Finding(
        claim=2,
        label=phrase("Share of the miss rate due to short conversations"),
        published=Published(0.5, 1, ">50%"),  # a low rate is "mostly" short conversations
        measure=how.DUE_TO_SHORT,
        needs=phrase("It needs some misses, and conversations that are not short."),
    ),
    "early_change": Finding(
        claim=3,
        label=phrase("Early changes that lose all that follows"),
        published=Published(1, 1, "100%"),
        measure=how.EARLY_CHANGES,
        needs=phrase("It needs a log that says when the system prompt or the tools changed."),
    ),
    "sampling": Finding(
        claim=4,
        label=phrase("Hit rate gained by sampling parameters"),
        published=Published(0, 0, "0%"),
        measure=how.NOT_LOGGED,
        needs=phrase(
            "It needs the same prompts sent at different temperatures, which a history does not "
            "hold."
        ),
    ),
    "after_summary": Finding(
        claim=5,
        label=phrase("Hit rate just after a summary"),
        published=Published(0.5197, 0.5197, "51.97%"),
        measure=how.AFTER_SUMMARY,
        needs=NEEDS_SUMMARIES,
    ),
    "regular": Finding(
        claim=5,
        label=phrase("Hit rate of regular requests"),
        published=Published(0.9405, 0.9405, "94.05%"),
        measure=how.REGULAR,
        needs=phrase("It needs single requests with a cache figure, not turn sums."),
    ),
    "dip": Finding(
        claim=5,
        label=phrase("Hit rate of regular requests less those after a summary"),
        published=Published(0, 1, ">0", "gap"),
        measure=how.DIP,
        needs=NEEDS_SUMMARIES,
    ),
    "uncached_ratio": Finding(
        claim=5,
        label=phrase("Uncached tokens, summary against regular"),
        published=Published(4.1, 4.1, "4.1×", "ratio"),
        measure=how.UNCACHED_RATIO,
        needs=NEEDS_SUMMARIES,
    ),
    "dip_cost": Finding(
        claim=5,
        label=phrase("The summary dip's share of cost"),
        published=Published(0.04, 0.05, "4-5%"),
        measure=how.DIP_COST,
        needs=phrase("It needs summaries, single requests and a priced model."),
    ),
    "after_summary_turn": Finding(
        claim=5,
        label=phrase("Hit rate of the whole turn after a summary"),
        published=Published(0.5197, 0.5197, "51.97%"),
        measure=how.TURN_AFTER_SUMMARY,
        needs=NEEDS_SUMMARIES,
    ),
    "ui_dumps": Finding(
        claim=6,
        label=phrase("Tokens that pruning saves on the logged screens"),
        published=Published(0.911, 0.911, "91.1%"),
        measure=how.PRUNED_DUMPS,
        needs=phrase("It needs tool results that are Android UI dumps."),
    ),
    "think_early": Finding(
        claim=7,
        label=phrase("Think share, first third"),
        published=Published(0, 0, "0%"),
        measure=how.think_share(third=1),
        needs=NEEDS_THINKING,
    ),
    "think_middle": Finding(
        claim=7,
        label=phrase("Think share, middle third"),
        published=Published(0.26, 0.26, "26%"),
        measure=how.think_share(third=2),
        needs=NEEDS_THINKING,
    ),
    "think_late": Finding(
        claim=7,
        label=phrase("Think share, last third"),
        published=Published(0.6, 1, ">60%"),
        measure=how.think_share(third=3),
        needs=NEEDS_THINKING,
    ),
    "think_growth": Finding(
        claim=7,
        label=phrase("Think share, last third less first"),
        published=Published(0, 1, ">0", "gap"),
        measure=how.THINK_GROWTH,
        needs=NEEDS_THINKING,
    ),
    "pruning": Finding(
        claim=6,
        label=phrase("Bytes saved by the published pruning rule"),
        published=Published(0.911, 0.911, "91.1%"),
        measure=None,
        needs=phrase("It needs uiautomator dumps."),
        too_few=phrase("It needs {least} screens, and has {have}."),
    ),
}
PUBLISHED = {name: finding.published for name, finding in FINDINGS.items()}


def agreeing(published: Published, settings: Settings, tolerances: int = 1) -> tuple[float, float]:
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
    low, high = agreeing(published, settings)
    if figure.high < low or figure.low > high:
        return "differs", ""
    lowest, highest = agreeing(published, settings, INTERVAL_ROOM)
    if low <= figure.value <= high and lowest <= figure.low and figure.high <= highest:
        return "holds", ""
    return "inconclusive", "precision"


def judged(name: str, measured: Measured, settings: Settings) -> dict[str, Any]:
    """One row of a table of findings."""
    figure = measured.figure
    status, lacks = judge(figure, PUBLISHED[name], settings)
    return {
        "finding": name,
        "published": PUBLISHED[name].text,
        "value": figure.value,
        "low": figure.low,
        "high": figure.high,
        "count": figure.rows,
        "conversations": figure.conversations,
        "status": status,
        "lacks": lacks,
        "unit": measured.unit,
        "claim": FINDINGS[name].claim,
    }


def measures(*names: str) -> dict[str, Measure]:
    """Those of the named findings, or of all that are measured on an account."""
    known = {name: finding.measure for name, finding in FINDINGS.items() if finding.measure}
    for name in names:
        if name not in known:
            raise problem(
                "No finding is called {name!r}. The names are {names}.",
                name=name,
                names=", ".join(known),
            )
    return {name: known[name] for name in names or known}


def findings_table(account: Account, *names: str) -> pd.DataFrame:
    """One row for each named finding, or for all that are measured on an account."""
    account = Diagnosed.of(account)
    cases = cache(lambda rows_of: rows_of(account))
    rows = [
        judged(name, measure.figure(cases(measure.rows)), account.settings)
        for name, measure in measures(*names).items()
    ]
    return pd.DataFrame(rows).set_index("finding")


def pruning_table(screens: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The row for the published pruning rule, from the result of `pruning`."""
    screens = screens.assign(
        saved=screens.published_rule_saving * screens.bytes,
        conversation_id=screens.index,  # each screen is a unit of its own
    )
    saving = Measured(interval(screens, "saved", "bytes"), "screens")
    return pd.DataFrame([judged("pruning", saving, settings)]).set_index("finding")
