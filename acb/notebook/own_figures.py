"""A figure that a cell draws in plain matplotlib, given the kit's look and the user's language."""

from typing import Any

import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from acb.present.plots.chart import COLOURS, SIZE
from acb.words import CATALOGUE, money, problem

COLOUR_ORDER = ("cached", "lost", "tool_result", "summary", "thinking", "can_act")
# For the reader's own figures too, so that a Chinese title or a dollar sign is drawn as typed.
LOOK = {
    "figure.figsize": SIZE,
    "figure.constrained_layout.use": True,
    "axes.prop_cycle": cycler(color=[COLOURS[name] for name in COLOUR_ORDER]),
    "axes.titlelocation": "left",
    "axes.titlepad": 22,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "text.parse_math": False,
}


def has_data(ax: Axes) -> bool:
    """The first line is the account's own; the published marks come after it."""
    if ax.lines and not (ax.patches or ax.collections):
        return bool(np.isfinite(np.asarray(ax.lines[0].get_ydata(orig=False), float)).any())
    return ax.has_data()


def first_with_data(drawing: Any) -> Axes | None:
    """Of a figure, an Axes, or the several that `plt.subplots` gives."""
    panels = drawing.axes if isinstance(drawing, Figure) else np.ravel(np.array(drawing, object))
    if not all(isinstance(panel, Axes) for panel in panels):
        raise problem(
            "save_figure takes a matplotlib figure or Axes, not a {kind}.",
            kind=type(drawing).__name__,
        )
    return next(filter(has_data, panels), None)


def in_chinese(ax: Axes) -> None:
    """Translate its title, labels and legend. Words that the reader changed stay as typed."""
    translate = CATALOGUE.chinese.gettext
    if title := ax.get_title("left"):
        ax.set_title(translate(title))
    for axis in ax.xaxis, ax.yaxis:
        if label := axis.get_label_text():
            axis.set_label_text(translate(label))
    for mark, label in zip(*ax.get_legend_handles_labels(), strict=True):
        mark.set_label(translate(label))


def decorate(ax: Axes, count: str, currency: str | None = None) -> None:
    """Put the count under the title, add the legend, and show heights as money or per cent."""
    ax.annotate(
        count,
        xy=(0, 1),
        xycoords="axes fraction",
        xytext=(0, 7),
        textcoords="offset points",
        fontsize=9,
        color=COLOURS["model"],
    )
    if ax.get_legend_handles_labels()[0]:
        ax.legend()
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    if currency:
        ax.yaxis.set_major_formatter(lambda amount, _: money(amount, currency))
        return
    if ax.dataLim.y1 > 1:
        ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        return
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    if ax.get_autoscaley_on():
        ax.set_ylim(-0.03, 1.03)
