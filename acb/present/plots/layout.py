"""Fit the text, the legend, the heading and the ticks to an Axes of any size."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter, ScalarFormatter
from matplotlib.transforms import ScaledTranslation, blended_transform_factory

from acb.present.plots.fonts import drawable, fonts
from acb.skills import one_line, width, wrap

POINTS_PER_INCH = 72
COLUMN = 0.0078  # inches that a letter takes, for each point of its size
NAME_COLUMNS = 44  # of a bar's name
EDGE = 0.012  # of the figure's width, to the left of its heading
NOTE = "#555555"  # the colour of small print
CAPTION = "caption"  # the id of the text under the title
# What an axis shows. A `share` is in per cent, and a `rate` is a share with all of 0 to 100% in
# view. A `count` is whole.
Scale = Literal["number", "share", "rate", "count", "log"]


def wrapped(text: str, columns: float) -> str:
    return "\n".join(wrap(text, int(columns)))


def cut(text: str, columns: float = NAME_COLUMNS) -> str:
    """As much of a user's text as fits in one line, and can be drawn."""
    for characters in range(int(columns), 0, -1):
        short = drawable(one_line(text, characters))
        if width(short) <= columns:
            return short
    return ""


def _is_panel(ax: Axes) -> bool:
    return len(ax.figure.axes) > 1


def columns_across(ax: Axes, font_size: float = 10) -> float:
    """How many letters fit across the figure or, where it has several panels, across this one."""
    room = ax.bbox if _is_panel(ax) else ax.figure.bbox
    inches = room.width / ax.figure.dpi
    return inches / (COLUMN * font_size) - 3


def remove_texts(ax: Axes, gid: str) -> bool:
    """Remove the texts with this id, and say whether there were any."""
    texts = [text for text in ax.texts if text.get_gid() == gid]
    for text in texts:
        text.remove()
    return bool(texts)


def add_legend(ax: Axes, unless_only: str) -> None:
    """Below the plot. What two accounts share, such as a published figure, is listed once."""
    handles, labels = ax.get_legend_handles_labels()
    entries = dict(zip(labels, handles, strict=True))
    if entries.keys() <= {unless_only}:
        return
    widest = max(map(width, entries))
    across = int(0.75 * columns_across(ax, 9) // (widest + 5))
    inches_down = 0.5 + 0.17 * ax.get_xlabel().count("\n")
    below = ax.transAxes + ScaledTranslation(0, -inches_down, ax.figure.dpi_scale_trans)
    ax.legend(
        entries.values(),
        entries,
        ncols=max(across, 1),
        loc="upper right",
        bbox_to_anchor=(1, 0),
        bbox_transform=below,
        borderaxespad=0,
        frameon=False,
        fontsize=9,
        handlelength=1.5,
        columnspacing=1.2,
    )


def set_heading(ax: Axes, titles: list[str], captions: list[str]) -> None:
    """The titles, with the captions in small print below. All start at the figure's left edge."""
    size = 12 if len(titles) == 1 else 10
    title = wrapped("\n".join(titles), columns_across(ax, size))
    caption = wrapped("\n".join(captions), columns_across(ax, 9))
    across = ax.transAxes if _is_panel(ax) else ax.figure.transSubfigure
    place = blended_transform_factory(across, ax.transAxes)
    pad = 10 + 12 * len(caption.split("\n"))  # points, to leave room for the caption
    heading = ax.set_title(
        title, fontsize=size, fontfamily=fonts(), pad=pad, loc="left", x=EDGE, y=1
    )
    lift = ScaledTranslation(0, pad / POINTS_PER_INCH, ax.figure.dpi_scale_trans)
    heading.set_transform(place + lift)
    remove_texts(ax, CAPTION)
    ax.annotate(
        caption,
        xy=(EDGE, 1),
        xycoords=place,
        xytext=(0, 7),
        textcoords="offset points",
        size=9,
        color=NOTE,
        gid=CAPTION,
        in_layout=False,
    )


def _log_scale(ax: Axes) -> None:
    """With ticks at 1, 3, 10, 30 and so on."""
    ax.set_xscale("log")
    steps = [n * 10**power for power in range(7) for n in (1, 3)]
    ticks = [step for step in steps if step <= 1.5 * ax.dataLim.x1]
    ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.xaxis.set_minor_locator(NullLocator())


def _format_ticks(axis: Axis, scale: Scale) -> None:
    if scale in ("share", "rate"):
        axis.set_major_formatter(PercentFormatter(1))
    elif isinstance(axis.get_major_formatter(), ScalarFormatter):
        axis.set_major_formatter("{x:z,.10g}")  # with thousands marked, and never as 1e6


def set_scales(ax: Axes, x: Scale, y: Scale) -> None:
    if x == "count":
        most_ticks = int(columns_across(ax)) // 7
        ax.xaxis.set_major_locator(MaxNLocator(most_ticks, integer=True, min_n_ticks=1))
    elif x == "log":
        _log_scale(ax)
    elif x == "rate":
        ax.set_xticks(np.linspace(0, 1, 6))
    if y == "rate":
        ax.set_ylim(-0.03, 1.03)
    _format_ticks(ax.xaxis, x)
    _format_ticks(ax.yaxis, y)
