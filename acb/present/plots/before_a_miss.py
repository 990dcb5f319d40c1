"""What comes before a miss: an event, or a pause."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from acb.account import Account
from acb.answer.for_figures import losing_pause
from acb.diagnosis.causes import TRIGGERS
from acb.diagnosis.terms import BAND_REQUESTS, GAP_EDGES
from acb.present.plots.bars import categories, draw_bars
from acb.present.plots.chart import COLOURS, Chart
from acb.present.text.clauses import duration
from acb.providers import MINUTE
from acb.stats.rates import cache_decay, triggers
from acb.words import percent

LIFETIME_LINES = (("o-", "cached"), ("s--", "lost"), ("^:", "tool_result"), ("v-.", "summary"))


def _big_loss_note(chart: Chart) -> str:
    return chart.say(
        "; all causes; a big loss is at least {share:.0%} of what could be read",
        share=chart.account.settings.big_loss,
    )


def plot_triggers(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Draw `triggers`: how often a big loss follows each event, and how often it follows none.

    Parameters
    ----------
    account : Account
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    label : str, optional
        The account's name, where several share one Axes.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_triggers(acb.load(acb.FAULTY_SAMPLE))
    >>> print(ax.get_title("left"))
    The costliest losses follow a new turn: 48 of 104 missed, 48 with a big loss
    """
    table = triggers(account)
    chart = Chart(account, table, ax, label)
    if not table.misses.any():
        return chart.missing(
            chart.say("It needs a log that shows turns or events between requests.")
        )
    names = [chart.say(TRIGGERS[name]) for name in table.index]
    texts = [
        chart.say("{losses:,} of {requests:,} ({misses:,} of any size)", **row)
        for row in table[["losses", "requests", "misses"]].T.to_dict().values()
    ]
    draw_bars(chart, names, table.loss_rate, texts, COLOURS["lost"])
    base_rate = table.base_rate.iloc[0]
    if pd.notna(base_rate):
        no_event = chart.say("after no event: {rate}", rate=percent(base_rate))
        chart.ax.axvline(base_rate, color=COLOURS["model"], ls="--", lw=1, label=no_event)
    title = chart.say(
        "The costliest losses follow {trigger}: {misses:,} of {requests:,} missed, {losses:,} with "
        "a big loss",
        trigger=names[0],
        **table[["losses", "requests", "misses"]].iloc[0],
    )
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (requests after an event)", n=int(table.requests.sum())),
        note=_big_loss_note(chart),
        x_label=chart.say("Requests with a big loss (%)"),
        x="rate",
    )


def _pause_names(chart: Chart) -> list[str]:
    ends = [duration(chart.account, edge) for edge in GAP_EDGES[1:-1]]
    names = [chart.say("to {gap}", gap=end) for end in ends]
    return [*names, chart.say("over {gap}", gap=ends[-1])]


def _lifetime_name(chart: Chart, minutes: Any) -> str:
    if not minutes:
        return chart.say("a cache that fades")
    return chart.say("lasts {lifetime}", lifetime=duration(chart.account, minutes * MINUTE))


def plot_cache_decay(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Draw `cache_decay`: the share of requests with a big loss, by the pause before them.

    Each lifetime of the cache has its own line.

    Parameters
    ----------
    account : Account
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    label : str, optional
        The account's name, where several share one Axes.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_cache_decay(account)
    >>> print(ax.get_title("left"))
    No pause here makes most requests lose
    """
    table = cache_decay(account)
    chart = Chart(account, table, ax, label)
    if table.empty:
        return chart.missing(
            chart.say("It needs requests that follow another in their conversation.")
        )
    places = categories(chart, chart.ax.xaxis, _pause_names(chart))
    band_numbers = np.searchsorted(GAP_EDGES, (table.gap_from * MINUTE).round())
    table = table.set_axis(places[band_numbers])
    lifetimes = table.groupby(table.lifetime_minutes.fillna(0))
    for (minutes, bands), (style, colour) in zip(lifetimes, LIFETIME_LINES, strict=False):
        chart.line(bands.loss_rate, style, colour, _lifetime_name(chart, minutes))
        marker = style[0]
        chart.line(bands.loss_rate[bands.requests < BAND_REQUESTS], marker, colour, mfc="white")
    if (table.requests < BAND_REQUESTS).any():
        hollow = chart.say("hollow: under {least} requests", least=BAND_REQUESTS)
        chart.key("o", "published", hollow, mfc="white")
    chart.ax.tick_params("x", labelsize=8)
    chart.ax.set_xlim(-0.5, len(places) - 0.5)
    pause = losing_pause(table)
    if pd.isna(pause):
        title = chart.say("No pause here makes most requests lose")
    elif pause == 0:
        title = chart.say("Most requests lose even without a pause")
    else:
        gap = duration(chart.account, pause * MINUTE)
        title = chart.say("Most requests lose after a pause of over {gap}", gap=gap)
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (requests)", n=int(table.requests.sum())),
        note=_big_loss_note(chart),
        x_label=chart.say("Pause before the request"),
        y_label=chart.say("Requests with a big loss (%)"),
        y="rate",
    )
