"""The published findings, each with its published figure marked, and one image of them all."""

from datetime import date
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from acb.account import Account
from acb.answer import Answer
from acb.diagnosis.frame import remember
from acb.present.plots.chart import (
    ACCOUNT_COLOURS,
    COLOURS,
    NOTE,
    SHARED,
    Chart,
    marks,
    or_why_not,
    wrap,
)
from acb.present.plots.fonts import for_drawing, mend_text
from acb.present.text.claims import findings, settings_behind
from acb.present.text.health import verdict_sentence
from acb.stats.findings import PUBLISHED
from acb.stats.length import hit_by_length, hit_by_position, length_cuts, length_mix
from acb.stats.rates import hit_rate
from acb.stats.summaries import around_summaries, summary_cost, summary_dip
from acb.stats.thinking import think_by_position, think_shares
from acb.words import percent

TOP_THINKERS = 12
STRETCHES = 6
SUMMARY_SIZE, ROW_INCHES = (10, 7.5), 0.35
TEXT_AT = 1.06  # to the right of 100%
ROW = 0.84  # the part of a row that its lines share
OUTSIDE: dict[str, Any] = {
    "xycoords": ("figure fraction", "axes fraction"),
    "textcoords": "offset points",
}
DIAMOND: dict[str, Any] = {
    "marker": "D",
    "color": COLOURS["published"],
    "mfc": "none",
    "lw": 1,
    "zorder": 5,
}


def _published(chart: Chart, *names: str) -> str:
    return chart.label("published", value=", ".join(PUBLISHED[name].text for name in names))


def mark_published(chart: Chart, places: dict[str, float], **look: Any) -> None:
    """A diamond for each named figure: at its place along x, and at its own height."""
    heights = [PUBLISHED[name].low for name in places]
    chart.ax.plot(
        list(places.values()), heights, ms=9, label=_published(chart, *places), **DIAMOND, **look
    )


@or_why_not
def plot_hit_by_position(
    account: Account, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """`hit_by_position`: the hit rate of each conversation's first, second, ... request."""
    account = Answer.of(account)
    table = hit_by_position(account)
    chart = Chart(account, table, ax, label, needs="first")
    chart.line(table.hit_rate, "o-", "cached", chart.label("account"))
    mark_published(chart, {"first_request": 1})
    if 1 not in table.index:  # the conversations began before the dates
        return chart.finish(
            "later_positions",
            table.requests.sum(),
            x="count",
            y="rate",
            rate=percent(hit_rate(table)),
        )
    later = chart.label("later", rate=percent(hit_rate(table.iloc[1:]))) if len(table) > 1 else ""
    return chart.finish(
        "position",
        table.requests[1],
        x="count",
        y="rate",
        first=percent(table.hit_rate[1]),
        later=later,
    )


def _band_name(chart: Chart, band: object, figure: str) -> str:
    return f"{chart.account.say(f'band.{band}')} {figure}"


@or_why_not
def plot_hit_by_length(
    account: Account, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """`hit_by_length`: each conversation's hit rate against its requests, over the published
    bands."""
    account = Answer.of(account)
    table, settings = hit_by_length(account), account.settings
    chart = Chart(account, table, ax, label, needs="rates")
    longest = 1.2 * max(table.requests.max(), 2 * settings.long_requests)
    spans = {"short": (0.9, settings.short_requests), "long": (settings.long_requests, longest)}
    for (band, span), hatch in zip(spans.items(), ("", "///"), strict=True):
        published = PUBLISHED[band]
        area = chart.ax.fill_between(
            span, published.low, published.high, hatch=hatch, linewidth=0, gid=SHARED
        )
        name = chart.label("published", value=_band_name(chart, band, published.text))
        area.set(color=COLOURS["published"], alpha=0.15, label=name)
    chart.ax.plot(
        table.requests,
        table.arithmetic,
        "--",
        color=COLOURS["model"],
        label=chart.label("arithmetic"),
    )
    chart.ax.plot(
        table.requests,
        table.hit_rate,
        "o",
        color=COLOURS["cached"],
        alpha=0.75,
        label=chart.label("account"),
    )
    bands = (
        _band_name(chart, band, percent(rate))
        for band, rate in length_mix(account).hit_rate.items()
    )
    return chart.finish(
        "length", len(table), x="log", y="rate", bands=chart.label("separator").join(bands)
    )


@or_why_not
def plot_length_cuts(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """`length_cuts`: whether longer conversations hit more, wherever the line between them is
    drawn."""
    account = Answer.of(account)
    table = length_cuts(account)
    chart = Chart(account, table, ax, label, needs="lengths")
    chart.line(table.long, "o-", "cached", chart.label("above_cut"))
    chart.line(table.short, "o--", "cached", chart.label("up_to_cut"), mfc="white")
    conversations = length_mix(account).conversations.sum()
    return chart.finish(
        "cuts",
        conversations,
        x="log",
        y="share",
        ahead=(table.long > table.short).sum(),
        cuts=len(table),
    )


@or_why_not
def _plot_turns_after_summaries(account: Account, ax: Axes | None, label: str | None) -> Axes:
    table = summary_dip(account)
    turns = table[table.index.get_level_values("per") == "turn"].droplevel("per")
    chart = Chart(account, table, ax, label, needs="after", has="after_summary" in turns.index)
    colours = [COLOURS["summary" if kind == "after_summary" else "cached"] for kind in turns.index]
    chart.bars(map(chart.label, turns.index), turns.hit_rate, map(percent, turns.hit_rate), colours)
    rate, regular = (
        percent(turns.hit_rate.get(kind)) or "?" for kind in ("after_summary", "regular")
    )
    return chart.finish(
        "dip_turns", turns["count"].after_summary, x="rate", rate=rate, regular=regular
    )


def plot_around_summaries(
    account: Account, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """`around_summaries`: the hit rate on each side of a summary. Where only turn sums survive,
    that of whole turns."""
    account = Answer.of(account)
    table = around_summaries(account)
    if table.empty:
        return _plot_turns_after_summaries(account, ax, label)
    chart = Chart(account, table, ax, label)
    chart.line(table.hit_rate, "o-", "cached", chart.label("account"))
    chart.ax.axvspan(
        -0.3,
        0.3,
        color=COLOURS["summary"],
        alpha=0.25,
        lw=0,
        label=chart.label("summary"),
        gid=SHARED,
    )
    mark_published(chart, {"after_summary": 0})
    chart.ax.axhline(
        PUBLISHED["regular"].low,
        color=COLOURS["published"],
        ls=":",
        lw=1,
        label=_published(chart, "regular"),
    )
    regular = percent(summary_dip(account).hit_rate.get(("request", "regular"))) or "?"
    return chart.finish(
        "dip",
        table.requests[0],
        x="count",
        y="rate",
        rate=percent(table.hit_rate[0]),
        regular=regular,
    )


@or_why_not
def plot_summary_cost(
    account: Account, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """`summary_cost`: the dip and the summarising calls, as shares of all cost."""
    account = Answer.of(account)
    table = summary_cost(account)
    chart, shares = (
        Chart(account, table, ax, label, needs="dip", has=table.share_of_cost.count()),
        table.share_of_cost,
    )
    texts = (percent(share) or chart.label("not_logged") for share in shares)
    chart.bars(
        map(chart.label, table.index),
        shares.fillna(0),
        texts,
        [COLOURS["summary"], COLOURS["cold"]],
    )
    chart.ax.plot(
        PUBLISHED["dip_cost"][:2],
        [-0.62, -0.62],
        ms=9,
        label=_published(chart, "dip_cost"),
        **DIAMOND,
    )
    chart.ax.set(
        ylim=(1.5, -0.85), xlim=(0, max(chart.ax.get_xlim()[1], 1.1 * PUBLISHED["dip_cost"].high))
    )
    name, part = (
        ("call_cost", "summarising_calls") if np.isnan(shares.dip) else ("summary_cost", "dip")
    )
    return chart.finish(name, table["count"][part], x="share", share=percent(shares[part]))


@or_why_not
def plot_think_by_position(
    account: Account, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """`think_by_position`: thinking's share of the stored text as a conversation goes on."""
    account = Answer.of(account)
    table = think_by_position(account, STRETCHES)
    chart, shares = Chart(account, table, ax, label, needs="think"), table.think_share
    chart.line(
        shares.set_axis((table.index - 0.5) / STRETCHES), "o-", "thinking", chart.label("account")
    )
    # Each published figure stands in the middle of its third.
    mark_published(chart, {"think_early": 1 / 6, "think_middle": 1 / 2, "think_late": 5 / 6}, ls="")
    chart.ax.set_xlim(0, 1)
    return chart.finish(
        "think",
        table.messages.sum(),
        x="share",
        y="rate",
        first=percent(shares.iloc[0]),
        last=percent(shares.iloc[-1]),
    )


@or_why_not
def plot_think_shares(
    account: Account, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """The top of `think_shares`: thinking's share as stored, and in the live window. The medians
    are of all."""
    account = Answer.of(account)
    table, colour = think_shares(account), COLOURS["thinking"]
    chart, top = Chart(account, table, ax, label, needs="any_think"), table.head(TOP_THINKERS)
    places = chart.categories(chart.ax.xaxis, map(str, top.index), shared=False)
    for name, shift, face in ("stored", -0.2, "white"), ("window", 0.2, colour):
        chart.ax.bar(places + shift, top[name], 0.4, color=face, edgecolor=colour)[0].set_label(
            chart.label(name)
        )
    stored, window = (percent(table[name].median()) or "?" for name in ("stored", "window"))
    return chart.finish("think_shares", len(table), y="share", stored=stored, window=window)


class _Summary(Chart):
    """One account's part of the image. All parts are drawn again when another joins them."""

    def __init__(self, account: Account, ax: Axes | None, name: str | None) -> None:
        found = remember(account, findings)
        super().__init__(account, found.table.drop(columns="matched"), ax, name)
        self.words, self.evidence = found.words(), account.evidence
        self.title, self.caption = (
            verdict_sentence(Answer.of(account)),
            f"{account!r} {settings_behind(Answer.of(account))}",
        )


def _draw_published(chart: Chart, shown: list[str], shift: float) -> None:
    for row, (low, high, text, kind) in enumerate(PUBLISHED[name] for name in shown):
        if kind == "share":  # a ratio or a gap has no place on this axis, and stands as text alone
            label = chart.account.say("published") if row == 0 else ""
            chart.ax.plot(
                [low, high], [row + shift] * 2, ms=5, label=label, clip_on=False, **DIAMOND
            )
        chart.ax.text(
            TEXT_AT,
            row + shift,
            chart.label("published", value=text),
            va="center",
            fontsize=8,
            color=NOTE,
        )
        chart.ax.axhline(row + 0.5, color="#EEEEEE", lw=1, zorder=0)


def _draw_account(
    chart: Chart, part: _Summary, shown: list[str], name: str, colour: str, shift: float
) -> None:
    table, places = part.numbers.loc[shown], np.arange(len(shown)) + shift
    is_share = np.array([PUBLISHED[finding].kind == "share" for finding in shown])
    label = chart.label("own", name=name, kind=chart.account.say(part.evidence))
    chart.ax.hlines(places[is_share], table.low[is_share], table.high[is_share], color=colour, lw=2)
    chart.ax.plot(
        table.value[is_share], places[is_share], "o", color=colour, ms=5, clip_on=False, label=label
    )
    for place, (_, said) in zip(places, part.words.loc[shown].iterrows(), strict=True):
        text = (
            chart.label("summary_row", **said[["value", "count", "status"]])
            if said.value
            else said.status
        )
        chart.ax.text(TEXT_AT, place, text, va="center", fontsize=8.5, color=colour)


def _draw_around(chart: Chart, parts: list[_Summary]) -> None:
    """The verdicts above; the histories, settings and date below."""

    def named(texts: list[str], columns: int) -> str:
        pairs = zip(chart.names(), texts, strict=True)
        said = (
            chart.label("of", name=name, text=text)
            if parts[1:] and not text.startswith(name)
            else text
            for name, text in pairs
        )
        return "\n".join(wrap(text, columns) for text in said)

    verdicts = named([part.title for part in parts], 100)
    chart.ax.annotate(verdicts, (0.02, 1), (0, 32), fontsize=11.5, gid="verdicts", **OUTSIDE)
    footer = named([part.caption for part in parts], 140) + f"\n{date.today()}"
    chart.ax.annotate(footer, (0.02, 0), (0, -42), fontsize=8.5, color=NOTE, va="top", **OUTSIDE)


def plot_summary(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """The verdict, and `findings`: each published figure above this account's, with its 95%
    interval.

    A finding on which the history has no figure is left out.
    """
    account = Answer.of(account)
    chart = _Summary(Answer.of(for_drawing(account)), ax, label)
    chart.earlier = [part for part in chart.earlier if isinstance(part, _Summary)]
    ax, parts = chart.ax, [part for part in (*chart.earlier, chart) if isinstance(part, _Summary)]
    if chart.earlier:
        ax.clear()
    has_figure, lines = np.any([part.words.value != "" for part in parts], axis=0), len(parts) + 1
    words = chart.words[has_figure] if has_figure.any() else chart.words
    shifts = ROW * ((np.arange(lines) + 0.5) / lines - 0.5)
    _draw_published(chart, list(words.index), shifts[0])
    for part, name, colour, shift in zip(
        parts, chart.names(), cycle(ACCOUNT_COLOURS), shifts[1:], strict=False
    ):
        _draw_account(chart, part, list(words.index), name, colour, shift)
        part.drawn = dict.fromkeys(marks(ax), "")
        ax.add_artist(part)
    ax.set_yticks(range(len(words)), [wrap(finding, 28) for finding in words.finding], fontsize=9)
    ax.set(
        xlim=(-0.03, 1.03),
        xticks=np.linspace(0, 1, 6),
        ylim=(len(words) - 0.5, -0.5),
        xlabel=chart.label("share_axis"),
    )
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.tick_params(left=False)
    ax.legend(
        frameon=False, fontsize=9, ncols=lines, loc="lower left", bbox_to_anchor=(0, 1)
    ).set_in_layout(False)
    _draw_around(chart, parts)
    chart.resize(
        SUMMARY_SIZE[1] - ROW_INCHES * (len(has_figure) - len(words)) + len(chart.earlier),
        SUMMARY_SIZE[0],
    )
    mend_text(ax, plain=True)
    del chart.account
    return ax
