"""A figure and its numbers as files."""

from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from acb.folder import drafted
from acb.present.export.drawn_numbers import figure_numbers
from acb.present.export.ownership import free_name, sign, untouched
from acb.present.plots.fonts import mend_text
from acb.words import problem

FORMS = ("png", "svg", "csv")
KIND = "figure"  # of export, in each file's mark
CAPTION = "caption.md"
DPI = 150
LEAST_DPI = 20
MOST_DPI = 1200
FORMULA = ("=", "+", "-", "@", "＝", "＋", "－", "＠")  # what starts one in a spreadsheet
# Without a date, the same figure gives the same file.
OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 3}},  # much faster, and little larger
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None, "Creator": "Agent Cache Boost, with Matplotlib"}},
}


def _as_text(cell: Any) -> Any:
    """Excel would run a cell that starts like a formula, and a terminal obeys control codes."""
    if not isinstance(cell, str):
        return cell
    text = "".join(sign if sign.isprintable() else " " for sign in cell)
    return f"'{text}" if text.lstrip().startswith(FORMULA) else text


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """With a byte-order mark, which Excel needs for Chinese."""
    cells = table.reset_index(drop=not any(table.index.names)).astype(object)
    cells.map(_as_text).to_csv(path, index=False, encoding="utf-8-sig")


def write_figure(
    figure: Figure, folder: Path, name: str, forms: Sequence[str] = FORMS, dpi: float = DPI
) -> list[Path]:
    """Write `name` in each of `forms`: png, svg, pdf, and csv for its numbers."""
    files = [folder / f"{name}.{form}" for form in forms]
    mend_text(figure)
    # The figure is laid out once. Left to savefig, each form would cost a trial drawing.
    layout = figure.get_layout_engine()
    if layout:
        layout.execute(figure)
    figure.set_layout_engine(None)
    # A figure with no layout would lose a title or a legend that lies outside it.
    edges = None if layout else "tight"
    try:
        for form, file in zip(forms, files, strict=True):
            if form == "csv":
                write_csv(figure_numbers(figure.axes), file)
            else:
                figure.savefig(file, dpi=dpi, bbox_inches=edges, **OPTIONS[form])
    finally:
        figure.set_layout_engine(layout)
    return files


def _first_drawn(drawing: Any) -> Any:
    """matplotlib and pandas return their Axes and marks in lists, arrays, dicts and Series."""
    if isinstance(drawing, dict):
        drawing = list(drawing.values())
    if isinstance(drawing, np.ndarray | pd.Series):
        drawing = list(np.ravel(drawing)) if drawing.dtype == object else None
    if isinstance(drawing, list | tuple):
        return next(filter(None, map(_first_drawn, drawing)), None)
    return drawing if isinstance(drawing, Artist) else None


def _whole_figure(drawing: Any) -> Figure:
    drawn = _first_drawn(drawing)
    figure = drawn.get_figure(root=True) if drawn else None
    if not isinstance(figure, Figure):
        raise problem(
            "save_figure takes a matplotlib figure or Axes, not a {kind}.",
            kind=type(drawing).__name__,
        )
    return figure


def _split(path: str | Path) -> tuple[Path, str, list[str]]:
    """The folder, the figure's name, and the forms of picture that the path asks for."""
    place = Path(path).expanduser()
    if place.name in ("", "..") or str(path).endswith(("/", "\\")):
        raise problem(
            "{place} is a folder. Add a name for the figure, as in {example}.",
            place=place.absolute(),
            example=place / "figure",
        )
    suffix = place.suffix[1:].lower()
    name = place.stem if suffix in (*FORMS, "pdf") else place.name
    forms = ["png", "svg", "pdf"] if suffix == "pdf" else ["png", "svg"]
    return place.parent, name, forms


def _refuse_to_overwrite(files: list[Path], taken: set[str]) -> None:
    for file in files:
        if file.name.lower() in taken:
            raise problem(
                "{place} exists, and is not a figure as it was saved, so it is not overwritten. "
                "Move it away, or choose another name.",
                place=file,
            )


def _place_for_numbers(folder: Path, name: str, earlier: set[Path]) -> Path:
    """`name.csv`, unless that is some other file, such as the user's history."""
    file = folder / f"{name}.csv"
    number = 0
    while file.exists() and file not in earlier:
        number += 1
        file = folder / f"{name}-numbers-{number}.csv"
    return file


def _save(drawing: Any, path: str | Path, dpi: float, caption: str | None = None) -> list[Path]:
    figure = _whole_figure(drawing)
    folder, name, forms = _split(path)
    with drafted(folder) as draft:
        namesakes = [
            file for file in folder.iterdir() if file.name.lower().startswith(name.lower())
        ]
        earlier = untouched(namesakes, KIND)
        taken = {file.name.lower() for file in namesakes if file not in earlier}
        if caption is not None:
            name = free_name(name, [f".{form}" for form in (*forms, CAPTION)], taken)
        _refuse_to_overwrite([folder / f"{name}.{form}" for form in forms], taken)
        if "pdf" not in forms and folder / f"{name}.pdf" in earlier:
            forms.append("pdf")  # or it would go on showing the picture that is replaced

        written = write_figure(figure, draft, name, forms, dpi)
        numbers = figure_numbers(figure.axes)
        csv = _place_for_numbers(folder, name, earlier)
        if len(numbers):
            write_csv(numbers, draft / csv.name)
            written.append(draft / csv.name)
        if caption is not None:
            caption_file = draft / f"{name}.{CAPTION}"
            caption_file.write_text(caption, encoding="utf-8")
            written.append(caption_file)
        sign(draft, KIND)
    if not len(numbers):
        csv.unlink(missing_ok=True)  # it belongs to the picture that was just replaced
    return [folder / file.name for file in written]


def save_figure(ax: Axes | Figure, path: str | Path, *, dpi: float = DPI) -> list[Path]:
    """Save a figure as PNG and SVG, with its numbers as CSV.

    The CSV holds each plot's table, and `series`, `x` and `y` for what you drew yourself, except
    in 3D. A figure that was saved there earlier is replaced, unless you changed it. Any other file
    is kept: beside your own `x.csv`, the numbers go to `x-numbers-1.csv`.

    Parameters
    ----------
    ax : Axes or Figure
        What a plot returned, or any matplotlib Axes or figure.
    path : str or Path
        The files' name. It needs no suffix, and `x.pdf` asks for a PDF too.
    dpi : float
        The PNG's dots per inch, from 20 to 1200.

    Returns
    -------
    list of Path
        The files that were written.

    Examples
    --------
    >>> files = acb.save_figure(acb.plot_bill(account), "bill")
    >>> [file.name for file in files]
    ['bill.png', 'bill.svg', 'bill.csv']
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
    """A notebook's export.

    The reader did not choose its name, so beside a file of theirs it becomes `x-2`.
    """
    return _save(ax, path, DPI, caption)
