"""A figure and its numbers as files."""

import codecs
from collections.abc import Sequence
from itertools import count
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

from acb.folder import drafted
from acb.plots.fonts import mend_text
from acb.plots.numbers import AS_DRAWN, figure_numbers
from acb.words import problem

FORMS = ("png", "svg", "csv")
DPI, LEAST_DPI, MOST_DPI = 150, 20, 1200
FORMULA = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
MAKER = "Agent Cache Boost, with Matplotlib"
METADATA: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None, "Creator": MAKER}}
EVIDENCE = (b",measured", b",simulated", b"," + AS_DRAWN.encode())
LONGEST_LINE = 1 << 16


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA) else cell


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Excel needs the byte-order mark for Chinese, and would run a cell that starts like a formula."""
    cells = table.reset_index(drop=not any(table.index.names)).astype(object)
    cells.map(_as_text).to_csv(path, index=False, encoding="utf-8-sig")


def _whole_figure(drawing: Any) -> Figure:
    if isinstance(drawing, np.ndarray | list | tuple) and np.size(drawing):  # as plt.subplots gives several Axes
        drawing = np.ravel(drawing)[0]
    figure = drawing.get_figure(root=True) if isinstance(drawing, Axes | FigureBase) else None
    if not isinstance(figure, Figure):
        raise problem("not_a_figure", kind=type(drawing).__name__)
    return figure


def write_figure(
    ax: Axes | Figure, folder: Path, name: str, forms: Sequence[str] = FORMS, dpi: float = DPI
) -> list[Path]:
    """Write `name` in each of `forms`: png, svg, pdf, and csv if the figure holds numbers."""
    figure, files = _whole_figure(ax), []
    mend_text(figure)
    layout = figure.get_layout_engine()
    if layout and set(forms) != {"csv"}:
        layout.execute(figure)  # once for all forms: left to savefig, it also costs a trial drawing each time
    figure.set_layout_engine(None)
    try:
        for form in forms:
            file = folder / f"{name}.{form}"
            if form != "csv":
                # A figure that has no layout would lose a title or legend that lies outside it.
                figure.savefig(file, dpi=dpi, metadata=METADATA.get(form), bbox_inches=None if layout else "tight")
                files.append(file)
            elif len(numbers := figure_numbers(figure.axes)):
                write_csv(numbers, file)
                files.append(file)
    finally:
        figure.set_layout_engine(layout)
    return files


def is_our_csv(file: Path) -> bool:
    """Ours have a byte-order mark, and end each line with the kind of evidence."""
    if not file.is_file():
        return False
    with file.open("rb") as stored:
        header, first = (stored.readline(LONGEST_LINE).rstrip() for _ in range(2))
    return header.startswith(codecs.BOM_UTF8) and header.endswith(b",evidence") and first.endswith(EVIDENCE)


def made_by(file: Path, maker: str) -> bool:
    return file.is_file() and maker.encode() in file.read_bytes()


def _place_for_numbers(folder: Path, name: str) -> Path:
    """`name.csv`, unless that is some other file, such as the user's history."""
    files = (folder / f"{name}{f'-numbers-{number}' if number else ''}.csv" for number in count())
    return next(file for file in files if not file.exists() or is_our_csv(file))


def save_figure(ax: Axes | Figure, path: str | Path, *, dpi: float = DPI) -> list[Path]:
    """Save a figure as PNG and SVG, with its numbers as CSV, and return the files. `x.pdf` asks for a PDF too.

    `ax` is what a plot returned, or any matplotlib Axes or figure. The CSV holds each plot's table, and `series`, `x`
    and `y` for what you drew yourself. `path` needs no suffix. A figure saved there earlier is replaced whole. Any
    other file is kept: beside your own `x.csv`, the numbers go to `x-numbers-1.csv`.
    """
    if not (isinstance(dpi, Real) and LEAST_DPI <= dpi <= MOST_DPI):
        raise problem("bad_dpi", dpi=dpi, least=LEAST_DPI, most=MOST_DPI)
    place = Path(path).expanduser()
    if place.name in ("", "..") or str(path).endswith(("/", "\\")):
        raise problem("figure_needs_name", place=place.absolute(), example=place / "figure")
    suffix, folder = place.suffix[1:].lower(), place.parent
    name = place.stem if suffix in (*FORMS, "pdf") else place.name
    with drafted(folder) as draft:
        with_pdf = suffix == "pdf" or made_by(folder / f"{name}.pdf", MAKER)
        pictures = ["png", "svg", *["pdf"] * with_pdf]
        files = [folder / f"{name}.{form}" for form in pictures]
        for file in files:
            if file.exists() and not made_by(file, "Matplotlib"):
                raise problem("figure_name_taken", place=file)
        csv = _place_for_numbers(folder, name)
        write_figure(ax, draft, name, pictures, dpi)
        has_csv = bool(write_figure(ax, draft, csv.stem, ["csv"]))
    if not has_csv:
        csv.unlink(missing_ok=True)  # it belongs to the picture that was just replaced
    return [*files, csv] if has_csv else files
