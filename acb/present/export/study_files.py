"""A study's findings, as files to share."""

from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

from acb.folder import drafted
from acb.present.export.figure_files import DPI, FORMS, write_csv, write_figure
from acb.present.export.ownership import free_name, sign, untouched
from acb.present.plots.among_accounts import plot_finding
from acb.present.plots.chart import SIZE, blank_figure, charts
from acb.present.text.claims import StudyFindings

KIND = "study"  # of export, in each file's mark


def _figure(found: StudyFindings, name: str) -> Figure | None:
    """None where no account has the data."""
    figure = blank_figure(SIZE, DPI)
    return figure if charts(plot_finding(found, name, figure.subplots())) else None


def write_study(found: StudyFindings, folder: Path, advance: Callable[[int], None]) -> list[Path]:
    """Write the tables, and a figure for each finding. `advance` is told of each figure.

    An earlier study's files are replaced. Beside any other file, ours gets a name such as `dip-2`.
    """
    tables = {"findings": found.table, "by_account": found.by_account, "by_agent": found.by_agent}
    with drafted(folder) as draft:
        earlier = untouched(folder.iterdir(), KIND)
        taken = {file.name.lower() for file in folder.iterdir() if file not in earlier}
        for name, table in tables.items():
            write_csv(table, draft / f"{free_name(name, ['.csv'], taken)}.csv")
        for name in found.table.index:
            if figure := _figure(found, name):
                write_figure(figure, draft, free_name(name, [f".{form}" for form in FORMS], taken))
            advance(1)
        sign(draft, KIND)
        files = [folder / file.name for file in sorted(draft.iterdir())]
    for stale in earlier - set(files):  # it shows another study
        stale.unlink(missing_ok=True)
    return files
