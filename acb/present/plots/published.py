"""The published findings on this account, each with its published figure marked."""

import pandas as pd
from matplotlib.axes import Axes

from acb.account import Account
from acb.answer import Answer
from acb.present.labels import BANDS
from acb.present.plots.bars import categories, draw_bars
from acb.present.plots.chart import COLOURS, SHARED, THIS_ACCOUNT, Chart
from acb.present.plots.fonts import for_drawing
from acb.present.plots.marked import DIAMOND, mark_published, published_label
from acb.present.plots.summary_image import Part, draw_summary
from acb.present.text.clauses import listed
from acb.stats.findings import PUBLISHED
from acb.stats.length import hit_by_length, hit_by_position, length_cuts, length_mix
from acb.stats.rates import hit_rate
from acb.stats.summaries import around_summaries, summary_cost, summary_dip
from acb.stats.thinking import think_by_position, think_shares
from acb.words import percent

TOP_THINKERS = 12
STRETCHES = 6  # into which a conversation is cut


def plot_hit_by_position(
    account: Account, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw `hit_by_position`: the hit rate of the conversations' first, second, ... request.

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
    >>> ax = acb.plot_hit_by_position(account)
    >>> print(ax.get_title("left"))
    First requests have a hit rate of 0.0%, the next ones 91.6%
    """
    table = hit_by_position(account)
    chart = Chart(account, table, ax, label)
    if table.empty:
        return chart.missing(
            chart.say("It needs first requests with their own cache figure, not turn sums.")
        )
    chart.line(table.hit_rate, "o-", "cached", chart.say(THIS_ACCOUNT))
    mark_published(chart, {"first_request": 1})
    later = table.drop(1, errors="ignore")
    if 1 in table.index:
        title = chart.say(
            "First requests have a hit rate of {first}, the next ones {later}"
            if len(later)
            else "First requests have a hit rate of {first}",
            first=percent(table.hit_rate[1]),
            later=percent(hit_rate(later)),
        )
        counted = chart.say("n = {n:,} (first requests)", n=int(table.requests[1]))
    else:  # the conversations began before the dates
        rate = percent(hit_rate(later))
        title = chart.say("After the first request, the hit rate is {rate}", rate=rate)
        counted = chart.say("n = {n:,} (requests)", n=int(table.requests.sum()))
    return chart.finish(
        title,
        counted=counted,
        x_label=chart.say("Position in the conversation (request)"),
        y_label=chart.say("Hit rate (%)"),
        x="count",
        y="rate",
    )


def _shade_published(chart: Chart, band: str, lengths: tuple[float, float], hatch: str) -> None:
    published = PUBLISHED[band]
    label = chart.say("published: {value}", value=f"{chart.say(BANDS[band])} {published.text}")
    area = chart.ax.fill_between(
        lengths, published.low, published.high, hatch=hatch, linewidth=0, gid=SHARED
    )
    area.set(color=COLOURS["published"], alpha=0.15, label=label)


def plot_hit_by_length(
    account: Account, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw `hit_by_length`: each conversation's hit rate against its number of requests.

    The published ranges for short and long conversations are shaded.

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
    >>> ax = acb.plot_hit_by_length(account)
    >>> print(ax.get_title("left"))
    Hit rate by length: short 77.5%, medium 89.2%, long 94.1%
    """
    answer = Answer.of(account)
    table = hit_by_length(answer)
    chart = Chart(answer, table, ax, label)
    if table.empty:
        return chart.missing(chart.say("It needs conversations with a reported cache figure."))
    settings = answer.settings
    longest = 1.2 * max(table.requests.max(), 2 * settings.long_requests)
    _shade_published(chart, "short", (0.9, settings.short_requests), hatch="")
    _shade_published(chart, "long", (settings.long_requests, longest), hatch="///")
    by_length = table.set_index("requests")
    chart.line(by_length.arithmetic, "--", "model", chart.say("arithmetic alone"))
    chart.line(by_length.hit_rate, "o", "cached", chart.say(THIS_ACCOUNT), alpha=0.75)
    rates = length_mix(answer).hit_rate
    bands = [f"{chart.say(BANDS[band])} {percent(rates[band])}" for band in rates.index]
    return chart.finish(
        chart.say("Hit rate by length: {bands}", bands=listed(chart.account, bands)),
        counted=chart.say("n = {n:,} (conversations)", n=len(table)),
        x_label=chart.say("Conversation length (requests, log scale)"),
        y_label=chart.say("Hit rate (%)"),
        x="log",
        y="rate",
    )


def plot_length_cuts(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Draw `length_cuts`: whether longer conversations hit more, wherever the line is drawn.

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
    >>> ax = acb.plot_length_cuts(account)
    >>> print(ax.get_title("left"))
    Longer conversations hit more at 11 of 11 cuts
    """
    answer = Answer.of(account)
    table = length_cuts(answer)
    chart = Chart(answer, table, ax, label)
    if table.empty:
        return chart.missing(chart.say("It needs conversations of different lengths."))
    chart.line(table.long, "o-", "cached", chart.say("above the cut"))
    chart.line(table.short, "o--", "cached", chart.say("up to the cut"), mfc="white")
    title = chart.say(
        "Longer conversations hit more at {ahead} of {cuts} {cuts:cut/cuts}",
        ahead=(table.long > table.short).sum(),
        cuts=len(table),
    )
    conversations = int(length_mix(answer).conversations.sum())
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (conversations)", n=conversations),
        x_label=chart.say("Cut between short and long (requests, log scale)"),
        y_label=chart.say("Hit rate (%)"),
        x="log",
        y="share",
    )


def _plot_turns_after_summaries(account: Account, ax: Axes | None, label: str | None) -> Axes:
    table = summary_dip(account)
    turns = table[table.index.get_level_values("per") == "turn"].droplevel("per")
    chart = Chart(account, table, ax, label)
    if "after_summary" not in turns.index:
        return chart.missing(
            chart.say("It needs summaries, and a cache figure for the requests after them.")
        )
    is_dip = turns.index == "after_summary"
    names = [chart.say("after a summary" if dip else "regular") for dip in is_dip]
    colours = [COLOURS["summary" if dip else "cached"] for dip in is_dip]
    draw_bars(chart, names, turns.hit_rate, map(percent, turns.hit_rate), colours)
    title = chart.say(
        "The turn after a summary hits {rate}, against {regular} for regular ones",
        rate=percent(turns.hit_rate.after_summary) or "?",
        regular=percent(turns.hit_rate.get("regular")) or "?",
    )
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (turns after a summary)", n=int(turns["count"].after_summary)),
        x_label=chart.say("Hit rate of the whole turn (%)"),
        x="rate",
    )


def plot_around_summaries(
    account: Account, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw `around_summaries`: the hit rate on each side of a summary.

    Where the history has only turn sums, it draws the hit rate of whole turns.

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
    >>> ax = acb.plot_around_summaries(account)
    >>> print(ax.get_title("left"))
    The first request after a summary hits 51.4%, against 94.8% for regular ones
    """
    answer = Answer.of(account)
    table = around_summaries(answer)
    if table.empty:
        return _plot_turns_after_summaries(answer, ax, label)
    chart = Chart(answer, table, ax, label)
    chart.line(table.hit_rate, "o-", "cached", chart.say(THIS_ACCOUNT))
    strip = chart.ax.axvspan(-0.3, 0.3, color=COLOURS["summary"], alpha=0.25, lw=0, gid=SHARED)
    strip.set_label(chart.say("summary"))
    mark_published(chart, {"after_summary": 0})
    rule = chart.ax.axhline(PUBLISHED["regular"].low, color=COLOURS["published"], ls=":", lw=1)
    rule.set_label(published_label(chart, "regular"))
    title = chart.say(
        "The first request after a summary hits {rate}, against {regular} for regular ones",
        rate=percent(table.hit_rate[0]),
        regular=percent(summary_dip(answer).hit_rate.get(("request", "regular"))) or "?",
    )
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (summaries)", n=int(table.requests[0])),
        x_label=chart.say("Requests from the first one that carries the summary"),
        y_label=chart.say("Hit rate (%)"),
        x="count",
        y="rate",
    )


def plot_summary_cost(
    account: Account, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw `summary_cost`: the dip and the summarising calls, as shares of all cost.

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
    >>> ax = acb.plot_summary_cost(account)
    >>> print(ax.get_title("left"))
    The summary dip is 2.8% of all cost
    """
    table = summary_cost(account)
    chart = Chart(account, table, ax, label)
    shares = table.share_of_cost
    if shares.isna().all():
        return chart.missing(chart.say("It needs summaries, single requests and a priced model."))
    names = [chart.say("summary dip"), chart.say("summarising calls")]
    texts = [percent(share) or chart.say("not logged") for share in shares]
    draw_bars(chart, names, shares.fillna(0), texts, [COLOURS["summary"], COLOURS["cold"]])

    # The published range goes above the dip's bar.
    published = PUBLISHED["dip_cost"]
    ends = [published.low, published.high]
    chart.ax.plot(ends, [-0.62, -0.62], ms=9, label=published_label(chart, "dip_cost"), **DIAMOND)
    chart.ax.set_ylim(1.5, -0.85)
    chart.ax.set_xlim(0, max(chart.ax.get_xlim()[1], 1.1 * published.high))

    if pd.notna(shares.dip):
        title = chart.say("The summary dip is {share} of all cost", share=percent(shares.dip))
        counted = chart.say("n = {n:,} (summaries)", n=int(table["count"].dip))
    else:
        share = percent(shares.summarising_calls)
        calls = int(table["count"].summarising_calls)
        title = chart.say("Summarising calls are {share} of all cost", share=share)
        counted = chart.say("n = {n:,} (summarising calls)", n=calls)
    return chart.finish(
        title, counted=counted, x_label=chart.say("Share of all cost (%)"), x="share"
    )


def plot_think_by_position(
    account: Account, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw `think_by_position`: thinking's share of the stored text as a conversation goes on.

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
    >>> ax = acb.plot_think_by_position(account)
    >>> print(ax.get_title("left"))
    Thinking goes from 0.0% to 59.3% of the stored text
    """
    table = think_by_position(account, STRETCHES)
    chart = Chart(account, table, ax, label)
    if table.empty:
        return chart.missing(chart.say("It needs longer conversations that store their thinking."))
    middles = (table.index - 0.5) / STRETCHES
    shares = table.think_share.set_axis(middles)
    chart.line(shares, "o-", "thinking", chart.say(THIS_ACCOUNT))
    # Each published figure stands in the middle of its third.
    mark_published(chart, {"think_early": 1 / 6, "think_middle": 1 / 2, "think_late": 5 / 6}, ls="")
    chart.ax.set_xlim(0, 1)
    title = chart.say(
        "Thinking goes from {first} to {last} of the stored text",
        first=percent(shares.iloc[0]),
        last=percent(shares.iloc[-1]),
    )
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (messages)", n=int(table.messages.sum())),
        x_label=chart.say("Position in the conversation (% of its replies)"),
        y_label=chart.say("Think share of characters (%)"),
        x="share",
        y="rate",
    )


def plot_think_shares(
    account: Account, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw the top of `think_shares`: thinking's share as stored, and in the live window.

    The medians in the title are of all conversations.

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
    >>> ax = acb.plot_think_shares(account)
    >>> print(ax.get_title("left"))
    The median think share is 25.0% as stored, and 25.4% in the live window
    """
    table = think_shares(account)
    chart = Chart(account, table, ax, label)
    if table.empty:
        return chart.missing(chart.say("It needs conversations that store their thinking."))
    top = table.head(TOP_THINKERS)
    places = categories(chart, chart.ax.xaxis, map(str, top.index), shared=False)
    colour = COLOURS["thinking"]
    stored = chart.ax.bar(places - 0.2, top.stored, 0.4, color="white", edgecolor=colour)
    window = chart.ax.bar(places + 0.2, top.window, 0.4, color=colour, edgecolor=colour)
    stored[0].set_label(chart.say("stored"))
    window[0].set_label(chart.say("live window"))
    title = chart.say(
        "The median think share is {stored} as stored, and {window} in the live window",
        stored=percent(table.stored.median()) or "?",
        window=percent(table.window.median()) or "?",
    )
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (conversations)", n=len(table)),
        x_label=chart.say("Conversation (largest windows)"),
        y_label=chart.say("Think share of characters (%)"),
        y="share",
    )


def plot_summary(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Draw the verdict and `findings`: each published figure above this account's own.

    The account's figures have their 95% intervals. A finding on which the history has no figure is
    left out.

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
    >>> ax = acb.plot_summary(account)
    >>> print(ax.get_yticklabels()[0].get_text())
    Hit rate of first requests
    """
    answer = Answer.of(for_drawing(Answer.of(account)))
    return draw_summary(Part(answer, ax, label))
