"""The numbers that a figure shows: each plot's table, and the points of what the user drew."""

from collections.abc import Iterator
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.category import StrCategoryFormatter
from matplotlib.collections import (
    Collection,
    FillBetweenPolyCollection,
    LineCollection,
    PathCollection,
    QuadMesh,
)
from matplotlib.container import BarContainer
from matplotlib.dates import DateLocator, num2date
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon, StepPatch, Wedge

from acb.present.plots.chart import belongs_to_no_account, charts, marks
from acb.present.plots.fonts import has_names, names_of_ticks

AS_DRAWN = "as drawn"  # the evidence of numbers whose origin nobody has told us
_EVIDENCE: WeakKeyDictionary[Artist, str] = WeakKeyDictionary()


def _points(points: Any) -> pd.DataFrame:
    pairs: Any = np.ma.filled(np.ma.asarray(points, float), np.nan)
    return pd.DataFrame(pairs.reshape(-1, 2), columns=["x", "y"])


def _outline(shapes: Collection) -> pd.DataFrame:
    return _points([point for path in shapes.get_paths() for point in np.asarray(path.vertices)])


def _bars(bars: BarContainer) -> pd.DataFrame:
    """Each bar's middle on one axis, and its length on the other."""
    middles = _points([bar.get_center() for bar in bars])
    if bars.orientation == "horizontal":
        return middles.assign(x=[float(bar.get_width()) for bar in bars])
    return middles.assign(y=[float(bar.get_height()) for bar in bars])


def _line(line: Line2D, ax: Axes) -> pd.DataFrame:
    """A rule across the whole Axes has only one coordinate that is data."""
    points = _points(line.get_xydata())
    has_x, has_y = line.get_transform().contains_branch_separately(ax.transData)
    if has_x and has_y:
        return points
    return points[["x" if has_x else "y"]].head(1)


def _cells(grid: AxesImage | QuadMesh) -> pd.DataFrame:
    values = grid.get_array()
    if values is None or values.ndim != 2:  # a photograph
        return pd.DataFrame()
    y, x = np.indices(values.shape).reshape(2, -1)
    filled = np.ma.filled(values.astype(float), np.nan)
    return pd.DataFrame({"x": x, "y": y, "value": filled.ravel()})


def _band(band: FillBetweenPolyCollection) -> pd.DataFrame:
    along = getattr(band, "t_direction", "x")
    across = "y" if along == "x" else "x"
    places = _outline(band).groupby(along, as_index=False)
    return places.agg(low=(across, "min"), high=(across, "max"))


def _coordinates(mark: Artist | BarContainer, ax: Axes) -> pd.DataFrame:
    """Empty for a kind of mark that shows no data."""
    match mark:
        case BarContainer():
            return _bars(mark)
        case Line2D():
            return _line(mark, ax)
        case PathCollection():
            return _points(mark.get_offsets())
        case LineCollection():
            return _points([point for segment in mark.get_segments() for point in segment])
        case AxesImage() | QuadMesh():
            return _cells(mark)
        case FillBetweenPolyCollection():
            return _band(mark)
        case Collection():
            return _outline(mark)
        case StepPatch():
            heights, edges, _ = mark.get_data()
            return pd.DataFrame({"x": edges[:-1], "y": heights})
        case Polygon():
            return _points(mark.get_xy())
        case Wedge():
            return pd.DataFrame({"value": [(mark.theta2 - mark.theta1) / 360]})
    return pd.DataFrame()


def _as_shown(places: pd.Series, axis: Axis, is_bars_place: bool) -> pd.Series:
    """Dates and the names of categories, in place of the numbers that stand for them."""
    locator = axis.get_major_locator()
    if isinstance(locator, DateLocator):
        return places.map(num2date, na_action="ignore")
    if period := getattr(locator, "freq", None):  # pandas numbers the periods of a time series
        return places.map(lambda at: pd.Period(ordinal=round(at), freq=period), na_action="ignore")
    if not has_names(axis):
        return places
    # A mark may stand beside its category's tick. A measured value is never rounded.
    is_of_categories = isinstance(axis.get_major_formatter(), StrCategoryFormatter)
    nearest = places.round() if is_of_categories or is_bars_place else places
    ticks = list(axis.get_majorticklocs())
    if ticks != list(range(len(ticks))) or not nearest.isin(ticks).all():
        return places
    return nearest.map(dict(zip(ticks, names_of_ticks(axis), strict=True)))


def _stands_along(mark: Artist | BarContainer) -> str:
    """The axis on which bars have their places. Blank for any other mark."""
    if not isinstance(mark, BarContainer):
        return ""
    return "y" if mark.orientation == "horizontal" else "x"


def _marks_by_hand(ax: Axes) -> list[Any]:
    """The marks and the groups of bars that none of our plots drew."""
    ours = {mark for chart in charts(ax) for mark in chart.drawn}
    groups = [group for group in ax.containers if isinstance(group, BarContainer) and group]
    still_shown = [group for group in groups if group[0].axes]
    single = [mark for mark in marks(ax) if mark not in ours]
    return [*single, *(group for group in still_shown if group[0] not in ours)]


def _shape(mark: Artist | BarContainer) -> Artist:
    return mark[0] if isinstance(mark, BarContainer) else mark


def mark_evidence(ax: Axes, evidence: str) -> None:
    """Note where the numbers of what was drawn by hand come from, for the CSV.

    A label that says published or simulated wins. Any other black line is only a guide.
    """
    for mark in _marks_by_hand(ax):
        label = str(mark.get_label()).lower()
        stated = [kind for kind in ("published", "simulated") if kind in label]
        own = AS_DRAWN if belongs_to_no_account(_shape(mark)) else evidence
        _EVIDENCE.setdefault(_shape(mark), stated[0] if stated else own)


def _tables_by_hand(ax: Axes) -> Iterator[pd.DataFrame]:
    unnamed = count(1)
    for mark in _marks_by_hand(ax):
        table = _coordinates(mark, ax)
        if table.empty:
            continue
        for name, axis in {"x": ax.xaxis, "y": ax.yaxis}.items():
            if name in table:
                table[name] = _as_shown(table[name], axis, _stands_along(mark) == name)
        label = mark.get_label()
        if not label or str(label).startswith("_"):  # matplotlib's own name for it
            label = "band" if "low" in table else str(next(unnamed))
        table.insert(0, "series", label)
        yield table.assign(evidence=_EVIDENCE.get(_shape(mark), AS_DRAWN))


def _tables_of_plots(ax: Axes) -> Iterator[pd.DataFrame]:
    plots = charts(ax)
    for number, plot in enumerate(plots, 1):
        table = plot.numbers.reset_index(drop=not any(plot.numbers.index.names))
        if plot.name or len(plots) > 1:
            table.insert(0, "account", plot.name or f"account {number}", allow_duplicates=True)
        yield table


def figure_numbers(panels: list[Axes]) -> pd.DataFrame:
    """Each plot's table, and `series`, `x` and `y` for what was drawn by hand.

    A band has `low` and `high`. With several panels, `panel` numbers them from 1.
    """
    by_panel = []
    insets = [inset for ax in panels for inset in ax.child_axes if isinstance(inset, Axes)]
    for ax in [*panels, *insets]:
        # The marks of a 3D panel know only their places on the page.
        if ax.get_label() == "<colorbar>" or ax.name == "3d":
            continue
        tables = [*_tables_of_plots(ax), *_tables_by_hand(ax)]
        if tables:  # as objects, so that whole numbers stay whole beside blanks
            by_panel.append(pd.concat([table.astype(object) for table in tables]))
    if not by_panel:
        return pd.DataFrame()
    if len(by_panel) > 1:
        for number, table in enumerate(by_panel, 1):
            table.insert(0, "panel", number)
    numbers = pd.concat(by_panel, ignore_index=True)
    return numbers[[*numbers.columns.drop("evidence"), "evidence"]]
