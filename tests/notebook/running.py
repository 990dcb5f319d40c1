"""Run a notebook's cells in this process, since a kernel for each run would take minutes."""

import io
import warnings
from contextlib import redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from matplotlib.text import Text

from acb.notebook.copies import fresh_copy, originals

NOTEBOOKS = {path.name[:2]: path for path in originals()}
SETTINGS_CELL = "Notebook("


class Run(NamedTuple):
    shown: list
    names: dict

    @property
    def text(self):
        return "\n".join(
            output if isinstance(output, str) else repr(output) for output in self.shown
        )

    @property
    def drawn(self):
        """Every text in a figure."""
        figures = [output for output in self.shown if isinstance(output, Figure)]
        return [
            text.get_text()
            for figure in figures
            for text in figure.findobj(Text)
            if text.get_text()
        ]


def code_cells(number, lang="en"):
    cells = fresh_copy(NOTEBOOKS[number], lang)["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


def run_notebook(number, lang="en", edits=(), until=None):
    """`edits` are what a reader changes, as (old, new). It stops at the cell that holds `until`."""
    sources = code_cells(number, lang)
    if until:
        last = next(place for place, source in enumerate(sources) if until in source)
        sources = sources[: last + 1]
    for old, new in edits:
        assert any(old in source for source in sources), old
        sources = [source.replace(old, new) for source in sources]
    return run_cells(sources)


def run_cells(sources):
    """Any warning is an error."""
    run = Run([], {})
    with (
        patch("acb.notebook.display.display", lambda *outputs: run.shown.extend(outputs)),
        plt.rc_context(),
        warnings.catch_warnings(action="error"),
    ):
        warnings.simplefilter("ignore", ResourceWarning)
        for source in sources:
            with redirect_stdout(io.StringIO()) as printed:
                exec(source, run.names)
            run.shown.extend(
                [*printed.getvalue().splitlines(), *map(plt.figure, plt.get_fignums())]
            )
            plt.close("all")
    return run
