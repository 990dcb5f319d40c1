"""How the cache did day by day, and on each side of a date."""

from datetime import timedelta

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter, date2num

from acb.account import Account
from acb.answer import Answer
from acb.present.plots.bars import rows_for
from acb.present.plots.chart import COLOURS, THIS_ACCOUNT, Chart, to_show
from acb.present.plots.layout import cut
from acb.present.text.clauses import measure_name
from acb.stats.before_after import drop_began
from acb.stats.rates import share_by_day
from acb.words import percent

MODEL_STYLES = ("o-", "s--", "^:", "v-.", "P-")
MODEL_COLUMNS = 28
SHIFT = 0.15  # of a row, between one account's marks and the next's


def _show_days(ax: Axes, first: pd.Timestamp, last: pd.Timestamp) -> None:
    days = (last - first).days
    margin = pd.Timedelta(days=days // 30 + 1)
    ax.set_xlim(date2num(first - margin), date2num(last + margin))
    ticks = [first + timedelta(days=ahead) for ahead in sorted({0, days // 2, days})]
    ax.set_xticks(date2num(ticks))  # three dates fit at a phone's width
    ax.xaxis.set_major_formatter(DateFormatter("%Y-%m-%d"))


def plot_share_by_day(
    account: Account, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw `share_by_day`: the hit rate of the five most used models, and when a drop began.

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
    >>> ax = acb.plot_share_by_day(account)
    >>> print(ax.get_title("left"))
    The hit rate shows no lasting drop
    """
    answer = to_show(account)
    table = share_by_day(answer)
    chart = Chart(answer, table, ax, label)
    if table.empty:
        return chart.missing(chart.say("It needs conversations with a reported cache figure."))
    models = table.groupby("model").prompt_tokens.sum().nlargest(len(MODEL_STYLES)).index
    for model, style in zip(models, MODEL_STYLES, strict=False):
        rates = table.hit_rate.xs(model, level="model")
        face = "auto" if model == models[0] else "none"
        chart.line(rates, style, "cached", cut(model, MODEL_COLUMNS), lw=1, mfc=face)
    days = table.index.get_level_values("day")
    switches = pd.Series(0.02, days[table.switches > 0])
    chart.line(switches, "X", "model", chart.say("model switch"), markersize=9)
    _show_days(chart.ax, days[0], days[-1])
    began = drop_began(answer)
    if began:
        chart.ax.axvline(date2num(began), color=COLOURS["can_act"], label=chart.say("drop began"))
        title = chart.say("The hit rate began to drop on {day}", day=began)
    elif days[-1] > days[0]:
        title = chart.say("The hit rate shows no lasting drop")
    else:
        title = chart.say("One day of history shows no trend")
    counted = chart.say("n = {n:,} (requests)", n=int(table.requests.sum()))
    if answer.is_export_alone and answer.requests.calls.isna().any():
        counted = chart.say("n = {n:,} (days)", n=days.nunique())
    return chart.finish(
        title,
        counted=counted,
        x_label=chart.say("Day"),
        y_label=chart.say("Hit rate (%)"),
        y="rate",
    )


def plot_before_after(
    account: Account, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw `before_after`: how the hit rate and each loss changed, in percentage points.

    Each change has its 95% interval. The account needs the setting `fix_date`.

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
    >>> ax = acb.plot_before_after(account.tweak(fix_date="2026-11-07"))
    >>> print(ax.get_title("left"))
    Hit rate: 89.6% before 2026-11-07, 89.3% since; allowing for length, +0.0 points
    """
    table = Answer.of(account).before_after
    shares = table.drop("cost_per_request", errors="ignore").dropna(subset="change")
    chart = Chart(account, table, ax, label)
    if shares.empty:
        return chart.missing(
            chart.say("It needs the setting fix_date, with requests on both sides of it.")
        )
    names = [measure_name(chart.account, name) for name in shares.index]
    rows = rows_for(chart, names) + SHIFT * len(chart.earlier)
    colours = [COLOURS["cached" if name == "hit_rate" else "lost"] for name in shares.index]
    points = 100 * shares[["change", "low", "high"]]
    chart.ax.hlines(rows, points.low, points.high, colors=colours, linewidth=2)
    chart.ax.scatter(points.change, rows, color=colours, zorder=3, label=chart.say(THIS_ACCOUNT))
    chart.ax.axvline(0, color="black", lw=0.8)
    hits = shares.iloc[0]
    title = chart.say(
        "Hit rate: {before} before {date}, {after} since; allowing for length, "
        "{change:+z.1f} points",
        before=percent(hits.raw_before),
        after=percent(hits.raw_after),
        date=account.settings.fix_date,
        change=points.change.iloc[0],
    )
    requests = int(hits.requests_before + hits.requests_after)
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (requests)", n=requests),
        x_label=chart.say("Change allowing for length, with its 95% interval (points)"),
    )
