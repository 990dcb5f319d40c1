"""Named rows and horizontal bars, which several accounts can share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from numpy.typing import NDArray

from acb.present.plots.chart import Bar, Chart
from acb.present.plots.layout import columns_across, cut, wrapped
from acb.skills import width

AROUND_ROWS = 1.6  # inches, for the heading and the axis
ROW = 0.36  # inches
NAMES_SHARE = 0.47  # of the figure's width, at most
LEAST_BAR_SHARE = 0.3  # of the Axes' width, however long a bar's text is


def categories(
    chart: Chart, axis: Axis, names: Iterable[str], *, shared: bool = True
) -> NDArray[np.int_]:
    """Put these names on the axis, after those of earlier plots, and give their places.

    If they are `shared`, a name that is there already keeps its place.
    """
    known = [tick.get_text() for tick in axis.get_ticklabels()] if chart.earlier else []
    places: list[int] = []
    for name in names:
        # Two long names can be cut to the same text, and still get a place each.
        if shared and name in known and known.index(name) not in places:
            places.append(known.index(name))
        else:
            places.append(len(known))
            known.append(name)
    axis.set_ticks(range(len(known)), known)
    return np.array(places)


def rows_for(chart: Chart, names: Iterable[str], *, shared: bool = True) -> NDArray[np.int_]:
    """A row for each name, from the top down, in a figure of just that height."""
    ax = chart.ax
    room = NAMES_SHARE * columns_across(ax)
    fitted = [wrapped(cut(name), room) for name in names]
    places = categories(chart, ax.yaxis, fitted, shared=shared)
    count = len(ax.get_yticks())
    ax.set_ylim(max(count, 2) - 0.5, -0.5)  # so that one bar does not fill the figure
    row_height = ROW * (1 + len(chart.earlier) / 2)
    chart.resize(AROUND_ROWS + row_height * max(count, 3))
    return places


def _share_rows(accounts: list[list[Bar]]) -> None:
    """Within each row, one account's bar goes under another's."""
    height = min(0.65, 0.85 / len(accounts))
    middle = (len(accounts) - 1) / 2
    for place, bars in enumerate(accounts):
        for bar in bars:
            y = bar.row + (place - middle) * height
            bar.shape.set(y=y - height / 2, height=height)
            bar.text.xy = (bar.text.xy[0], y)


def _leave_room(ax: Axes, ends: list[float], texts: list[str]) -> None:
    """Make the axis so long that each bar's text fits beyond its end."""
    names = "\n".join(name.get_text() for name in ax.get_yticklabels())
    room = columns_across(ax) - max(map(width, names.split("\n")))
    limits = []
    for end, text in zip(ends, texts, strict=True):
        text_share = (width(text) + 2) / max(room, 1)
        limits.append(end / max(1 - text_share, LEAST_BAR_SHARE))
    ax.set_xlim(0, max(limits) or 1)
    ax.locator_params(axis="x", nbins=int(np.clip(room // 13, 2, 6)))


def draw_bars(
    chart: Chart,
    names: Iterable[str],
    values: Iterable[float],
    texts: Iterable[str],
    colours: Any,
    reach: pd.Series | None = None,
) -> None:
    """Horizontal bars. Each has its text beyond its end, or beyond its `reach` if that is more."""
    ax = chart.ax
    rows = rows_for(chart, names)
    lengths = np.array(list(values), float)
    ends = lengths if reach is None else np.fmax(lengths, reach.to_numpy())
    texts = list(texts)
    shapes = ax.barh(rows, lengths, color=colours)
    for row, shape, end, text in zip(rows, shapes, ends, texts, strict=True):
        said = ax.annotate(
            text, (end, row), (4, 0), textcoords="offset points", va="center", fontsize=9
        )
        chart.bars.append(Bar(row, shape, said))
    _share_rows([other.bars for other in (*chart.earlier, chart) if other.bars])
    _leave_room(ax, list(ends), texts)
