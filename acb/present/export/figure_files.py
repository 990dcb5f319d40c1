"""A figure and its numbers as files."""

from collections.abc import Iterator, Sequence
from itertools import count
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import (
    Collection,
    FillBetweenPolyCollection,
    LineCollection,
    PathCollection,
    QuadMesh,
)
from matplotlib.container import BarContainer
from matplotlib.dates import DateLocator, num2date
from matplotlib.figure import Figure, FigureBase
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon, StepPatch, Wedge

from acb.folder import drafted
from acb.present.export.ownership import free_name, sign, untouched
from acb.present.plots.chart import charts, marks
from acb.present.plots.fonts import has_names, mend_text
from acb.words import problem

FORMS = ("png", "svg", "csv")
KIND, CAPTION = "figure", "caption.md"
DPI, LEAST_DPI, MOST_DPI = 150, 20, 1200
FORMULA = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
MAKER = "Agent Cache Boost, with Matplotlib"
OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 3}},  # much faster, and little larger
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None, "Creator": MAKER}},
}
AS_DRAWN = "as drawn"  # the evidence of numbers that were read off a figure


def _points(points: Any) -> dict[str, Any]:
    pairs: Any = np.ma.filled(np.ma.asarray(points, float), np.nan).reshape(-1, 2)
    return {"x": pairs[:, 0], "y": pairs[:, 1]}


def _read(mark: Artist | BarContainer, ax: Axes) -> dict[str, Any]:
    """A mark's coordinates. A rule across the Axes has only one that is data."""
    match mark:
        case BarContainer():
            x, y = np.array([bar.get_center() for bar in mark]).T
            sizes = np.array([(bar.get_width(), bar.get_height()) for bar in mark], float).T
            return (
                {"x": sizes[0], "y": y}
                if mark.orientation == "horizontal"
                else {"x": x, "y": sizes[1]}
            )
        case Line2D():
            points = _points(mark.get_xydata())
            on_x, on_y = mark.get_transform().contains_branch_separately(ax.transData)
            return (
                points
                if on_x and on_y
                else {"x": points["x"][:1]}
                if on_x
                else {"y": points["y"][:1]}
            )
        case PathCollection():
            return _points(mark.get_offsets())
        case LineCollection() if segments := [part for part in mark.get_segments() if len(part)]:
            return _points(np.concatenate(segments))
        case AxesImage() | QuadMesh() if (
            cells := mark.get_array()
        ) is not None and cells.ndim == 2:  # no photograph
            y, x = np.indices(cells.shape).reshape(2, -1)
            return {"x": x, "y": y, "value": np.ma.filled(cells.astype(float), np.nan).ravel()}
        case FillBetweenPolyCollection() if paths := mark.get_paths():
            along, across = ("x", "y") if getattr(mark, "t_direction", "x") == "x" else ("y", "x")
            outline = pd.DataFrame(
                _points(np.concatenate([np.asarray(path.vertices) for path in paths]))
            )
            return dict(
                outline.groupby(along, as_index=False).agg(
                    low=(across, "min"), high=(across, "max")
                )
            )
        case Collection() if not isinstance(mark, QuadMesh) and (paths := mark.get_paths()):
            return _points(np.concatenate([np.asarray(path.vertices) for path in paths]))
        case StepPatch():
            heights, edges, _ = mark.get_data()
            return {"x": edges[:-1], "y": heights}
        case Polygon():
            return _points(mark.get_xy())
        case Wedge():
            return {"value": [(mark.theta2 - mark.theta1) / 360]}
    return {}


def _as_shown(places: pd.Series, axis: Axis) -> pd.Series:
    """Dates and the names of categories, in place of the numbers that stand for them."""
    if isinstance(axis.get_major_locator(), DateLocator):
        return places.map(num2date, na_action="ignore")
    if not has_names(axis):
        return places
    names = dict(
        zip(
            axis.get_majorticklocs(),
            (label.get_text() for label in axis.get_ticklabels()),
            strict=True,
        )
    )
    is_categories = (
        list(names) == list(range(len(names))) and places.round().isin(list(names)).all()
    )
    return places.round().map(names) if is_categories else places


def _drawn_by_hand(ax: Axes) -> Iterator[pd.DataFrame]:
    known = {mark for plot in charts(ax) for mark in plot.drawn}
    bars = [
        bars for bars in ax.containers if isinstance(bars, BarContainer) and bars and bars[0].axes
    ]
    own: list[Any] = [
        *(mark for mark in marks(ax) if mark not in known),
        *(group for group in bars if group[0] not in known),
    ]
    tables, unnamed = [(mark, pd.DataFrame(_read(mark, ax))) for mark in own], count(1)
    for mark, table in (pair for pair in tables if len(pair[1])):
        for name, axis in ("x", ax.xaxis), ("y", ax.yaxis):
            if name in table:
                table[name] = _as_shown(table[name], axis)
        label = "" if str(mark.get_label()).startswith("_") else mark.get_label()
        table.insert(0, "series", label or ("band" if "low" in table else str(next(unnamed))))
        yield table.assign(evidence=AS_DRAWN)


def _of_panel(ax: Axes) -> Iterator[pd.DataFrame]:
    plots = charts(ax)
    for number, plot in enumerate(plots, 1):
        table = plot.numbers.reset_index(drop=not any(plot.numbers.index.names))
        if plot.name or len(plots) > 1:
            table.insert(0, "account", plot.name or f"account {number}", allow_duplicates=True)
        yield table
    yield from _drawn_by_hand(ax)


def figure_numbers(panels: list[Axes]) -> pd.DataFrame:
    """Each plot's table, and `series`, `x` and `y` (a band's `low` and `high`) for what was drawn
    by hand."""
    found = [
        tables
        for ax in panels
        if ax.get_label() != "<colorbar>" and (tables := list(_of_panel(ax)))
    ]
    if not found:
        return pd.DataFrame()
    table = pd.concat(
        [table.astype(object) for tables in found for table in tables], ignore_index=True
    )
    if len(found) > 1:
        table.insert(
            0,
            "panel",
            np.repeat(range(1, len(found) + 1), [sum(map(len, tables)) for tables in found]),
        )
    return table[[*table.columns.drop("evidence"), "evidence"]]


def _as_text(cell: Any) -> Any:
    """Excel would run a cell that starts like a formula, and a terminal would obey a control
    character."""
    if not isinstance(cell, str):
        return cell
    text = (
        cell
        if cell.isprintable()
        else "".join(sign if sign.isprintable() else " " for sign in cell)
    )
    return f"'{text}" if text.lstrip().startswith(FORMULA) else text


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Excel needs the byte-order mark for Chinese."""
    cells = table.reset_index(drop=not any(table.index.names)).astype(object)
    cells.map(_as_text).to_csv(path, index=False, encoding="utf-8-sig")


def _whole_figure(drawing: Any) -> Figure:
    if isinstance(drawing, np.ndarray | list | tuple) and np.size(
        drawing
    ):  # as plt.subplots gives several Axes
        drawing = np.ravel(drawing)[0]
    figure = drawing.get_figure(root=True) if isinstance(drawing, Axes | FigureBase) else None
    if not isinstance(figure, Figure):
        raise problem(
            "save_figure takes a matplotlib figure or Axes, not a {kind}.",
            kind=type(drawing).__name__,
        )
    return figure


def write_figure(
    figure: Figure, folder: Path, name: str, forms: Sequence[str] = FORMS, dpi: float = DPI
) -> list[Path]:
    """Write `name` in each of `forms`: png, svg, pdf, and csv for its numbers."""
    files = [folder / f"{name}.{form}" for form in forms]
    mend_text(figure)
    if layout := figure.get_layout_engine():
        layout.execute(
            figure
        )  # once for all forms: left to savefig, it also costs a trial drawing each time
    figure.set_layout_engine(None)
    try:
        for form, file in zip(forms, files, strict=True):
            if form == "csv":
                write_csv(figure_numbers(figure.axes), file)
            else:  # a figure that has no layout would lose a title or legend that lies outside it
                figure.savefig(
                    file, dpi=dpi, bbox_inches=None if layout else "tight", **OPTIONS[form]
                )
    finally:
        figure.set_layout_engine(layout)
    return files


def _place_for_numbers(folder: Path, name: str, earlier: set[Path]) -> Path:
    """`name.csv`, unless that is some other file, such as the user's history."""
    files = (folder / f"{name}{f'-numbers-{number}' if number else ''}.csv" for number in count())
    return next(file for file in files if not file.exists() or file in earlier)


def _save(drawing: Any, path: str | Path, dpi: float, caption: str | None = None) -> list[Path]:
    figure, place = _whole_figure(drawing), Path(path).expanduser()
    if place.name in ("", "..") or str(path).endswith(("/", "\\")):
        raise problem(
            "{place} is a folder. Add a name for the figure, as in {example}.",
            place=place.absolute(),
            example=place / "figure",
        )
    suffix, folder = place.suffix[1:].lower(), place.parent
    name = place.stem if suffix in (*FORMS, "pdf") else place.name
    with drafted(folder) as draft:
        namesakes = [
            file for file in folder.iterdir() if file.name.lower().startswith(name.lower())
        ]
        earlier = untouched(namesakes, KIND)
        taken = {file.name.lower() for file in namesakes if file not in earlier}
        forms = ["png", "svg", *["pdf"] * (suffix == "pdf")]
        if caption is not None:
            name = free_name(name, [f".{form}" for form in (*forms, CAPTION)], taken)
        if in_the_way := [form for form in forms if f"{name}.{form}".lower() in taken]:
            raise problem(
                "{place} exists, and is not a figure as it was saved, so it is not overwritten. "
                "Move it away, or choose another name.",
                place=folder / f"{name}.{in_the_way[0]}",
            )
        if (
            suffix != "pdf" and folder / f"{name}.pdf" in earlier
        ):  # or it would show the picture that is replaced
            forms.append("pdf")
        written, csv = (
            write_figure(figure, draft, name, forms, dpi),
            _place_for_numbers(folder, name, earlier),
        )
        if len(numbers := figure_numbers(figure.axes)):
            write_csv(numbers, draft / csv.name)
            written.append(draft / csv.name)
        if caption is not None:
            (draft / f"{name}.{CAPTION}").write_text(caption, encoding="utf-8")
            written.append(draft / f"{name}.{CAPTION}")
        sign(draft, KIND)
    if not len(numbers):
        csv.unlink(missing_ok=True)  # it belongs to the picture that was just replaced
    return [folder / file.name for file in written]


def save_figure(ax: Axes | Figure, path: str | Path, *, dpi: float = DPI) -> list[Path]:
    """Save a figure as PNG and SVG, with its numbers as CSV, and return the files. `x.pdf` asks for
    a PDF too.

    `ax` is what a plot returned, or any matplotlib Axes or figure. The CSV holds each plot's table,
    and `series`, `x` and `y` for what you drew yourself. `path` needs no suffix. A figure saved
    there earlier is replaced, unless you changed it. Any other file is kept: beside your own
    `x.csv`, the numbers go to `x-numbers-1.csv`.
    """
    if not (isinstance(dpi, Real) and LEAST_DPI <= dpi <= MOST_DPI):
        raise problem(
            "dpi is a number from {least} to {most}, such as 300, not {dpi!r}.",
            dpi=dpi,
            least=LEAST_DPI,
            most=MOST_DPI,
        )
    return _save(ax, path, dpi)


def save_with_caption(ax: Axes, path: str, caption: str) -> list[Path]:
    """A notebook's export. The reader did not choose its name, so beside a file of theirs it
    becomes `x-2`."""
    return _save(ax, path, DPI, caption)
