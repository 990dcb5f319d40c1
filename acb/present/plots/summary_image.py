"""The one image of all the findings, which `plot_summary` draws."""

from datetime import date
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from acb.account import EVIDENCE
from acb.answer import Answer
from acb.present.plots.chart import ACCOUNT_COLOURS, Chart, marks
from acb.present.plots.fonts import mend_text
from acb.present.plots.layout import NOTE, wrapped
from acb.present.plots.marked import DIAMOND, published_label
from acb.present.text.claims import findings, settings_behind
from acb.present.text.health import verdict_sentence
from acb.stats.findings import PUBLISHED

WIDTH = 10  # inches
AROUND_ROWS = 2.8  # inches, with one account
ROW_HEIGHT = 0.42  # inches
TEXT_AT = 1.06  # to the right of 100%
ROW_USED = 0.84  # the part of a row that its lines share
OUTSIDE: dict[str, Any] = {
    "xycoords": ("figure fraction", "axes fraction"),
    "textcoords": "offset points",
}


class Part(Chart):
    """One account's part of the image. All parts are drawn again when another joins them."""

    def __init__(self, answer: Answer, ax: Axes | None, name: str | None) -> None:
        found = findings(answer)
        super().__init__(answer, found.table.drop(columns="matched"), ax, name)
        self.earlier = [part for part in self.earlier if isinstance(part, Part)]
        self.words = found.words()
        self.evidence = answer.evidence
        self.title = verdict_sentence(answer)
        self.caption = f"{answer!r} {settings_behind(answer)}"


def _draw_published(chart: Chart, shown: list[str], shift: float) -> None:
    for row, name in enumerate(shown):
        published = PUBLISHED[name]
        y = row + shift
        if published.kind == "share":  # a ratio or a gap has no place on this axis
            label = chart.say("published") if row == 0 else ""
            ends = [published.low, published.high]
            chart.ax.plot(ends, [y, y], ms=5, label=label, clip_on=False, **DIAMOND)
        text = published_label(chart, name)
        chart.ax.text(TEXT_AT, y, text, va="center", fontsize=8, color=NOTE)
        chart.ax.axhline(row + 0.5, color="#EEEEEE", lw=1, zorder=0)


def _draw_account(
    chart: Chart, part: Part, shown: list[str], name: str, colour: str, shift: float
) -> None:
    table = part.numbers.loc[shown].assign(y=np.arange(len(shown)) + shift)
    shares = table[[PUBLISHED[finding].kind == "share" for finding in shown]]
    label = chart.say("{name} ({kind})", name=name, kind=chart.say(EVIDENCE[part.evidence]))
    chart.ax.hlines(shares.y, shares.low, shares.high, color=colour, lw=2)
    chart.ax.plot(shares.value, shares.y, "o", color=colour, ms=5, clip_on=False, label=label)
    for finding, y in zip(shown, table.y, strict=True):
        words = part.words.loc[finding].to_dict()
        text = words["status"]
        if words["value"]:
            text = chart.say(
                "{value} ({count}): {status}",
                value=words["value"],
                count=words["count"],
                status=words["status"],
            )
        chart.ax.text(TEXT_AT, y, text, va="center", fontsize=8.5, color=colour)


def _for_each_account(chart: Chart, texts: list[str], columns: int) -> str:
    """The texts one under another. Where there are several, each starts with its account's name."""
    lines = []
    for name, text in zip(chart.names(), texts, strict=True):
        needs_name = len(texts) > 1 and not text.startswith(name)
        lines.append(chart.named(name, text) if needs_name else text)
    return wrapped("\n".join(lines), columns)


def _draw_around(chart: Chart, parts: list[Part]) -> None:
    """The verdicts go above. The histories, the settings and the date go below."""
    verdicts = _for_each_account(chart, [part.title for part in parts], 100)
    histories = _for_each_account(chart, [part.caption for part in parts], 140)
    footer = f"{histories}\n{date.today()}"
    chart.ax.annotate(verdicts, (0.02, 1), (0, 32), fontsize=11.5, gid="verdicts", **OUTSIDE)
    chart.ax.annotate(footer, (0.02, 0), (0, -42), fontsize=8.5, color=NOTE, va="top", **OUTSIDE)


def _draw_axes(chart: Part, shown: list[str], legend_entries: int) -> None:
    ax = chart.ax
    names = [wrapped(name, 28) for name in chart.words.finding[shown]]
    ax.set_yticks(range(len(shown)), names, fontsize=9)
    ax.set_ylim(len(shown) - 0.5, -0.5)
    ax.set_xticks(np.linspace(0, 1, 6))
    ax.set_xlim(-0.03, 1.03)
    ax.set_xlabel(chart.say("Share (%); bars are 95% intervals"))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.tick_params(left=False)
    legend = ax.legend(
        frameon=False, fontsize=9, ncols=legend_entries, loc="lower left", bbox_to_anchor=(0, 1)
    )
    legend.set_in_layout(False)


def draw_summary(chart: Part) -> Axes:
    """Draw this part, and the earlier ones on its Axes again."""
    ax = chart.ax
    parts = [part for part in (*chart.earlier, chart) if isinstance(part, Part)]
    if chart.earlier:
        ax.clear()
    everything = list(chart.words.index)
    with_figure = [name for name in everything if any(part.words.value[name] for part in parts)]
    shown = with_figure or everything

    # Each row has a line for the published figure, and one for each account.
    lines = len(parts) + 1
    published_shift, *shifts = ROW_USED * ((np.arange(lines) + 0.5) / lines - 0.5)
    _draw_published(chart, shown, published_shift)
    for part, name, shift, colour in zip(parts, chart.names(), shifts, cycle(ACCOUNT_COLOURS)):
        _draw_account(chart, part, shown, name, colour, shift)
        part.drawn = dict.fromkeys(marks(ax), "")
        ax.add_artist(part)
    _draw_axes(chart, shown, lines)
    _draw_around(chart, parts)

    chart.resize(AROUND_ROWS + ROW_HEIGHT * len(shown) + len(chart.earlier), WIDTH)
    mend_text(ax, plain=True)
    del chart.account  # a figure must not hold the history
    return ax
