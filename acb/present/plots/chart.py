"""The look that all figures share, and how several accounts share one Axes."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import FillBetweenPolyCollection
from matplotlib.colors import same_color
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from acb.account import EVIDENCE, Account
from acb.answer.sharing import Shared, shared
from acb.present.plots.fonts import can_draw, fonts, for_drawing, has_names, mend_text
from acb.present.plots.layout import (
    Scale,
    add_legend,
    columns_across,
    cut,
    remove_texts,
    set_heading,
    set_scales,
    wrapped,
)
from acb.present.text.clauses import sentences
from acb.skills import one_line
from acb.words import phrase

SIZE = (8, 4.2)  # inches
# From the Okabe-Ito and Tol palettes, which colour-blind readers can tell apart.
COLOURS = {
    "cached": "#0072B2",
    "new": "#88CCEE",
    "cold": "#BBBBBB",
    "lost": "#E69F00",
    "can_act": "#D55E00",
    "summary": "#CC79A7",
    "thinking": "#332288",
    "tool_result": "#44AA99",
    "tool_call": "#117733",
    "user": "#882255",
    "notice": "#AA4499",
    "inherited": "#999933",
    "reply": "#DDCC77",
    "output": "#DDCC77",
    "prefix": "#777777",
    "published": "#000000",
    "model": "#555555",
}
ACCOUNT_COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
OURS = "acb"  # the id of a figure that was made for one plot, and may be resized to fit it
SHARED = "shared"  # the id of a mark that belongs to no account, such as a published range
MISSING = "missing"  # the id of the text that says why nothing is drawn
THIS_ACCOUNT = phrase("this account")  # in the legend, it gives way to the account's own name


class Bar(NamedTuple):
    row: int
    shape: Rectangle
    text: Annotation


def conversation_name(account: Account, number: int, titles: bool) -> str:
    """Its title, if that is asked for and can be drawn. Otherwise its number."""
    if titles:
        title = account.whole().conversations.set_index("number").title.get(number)
        if isinstance(title, str) and one_line(title) and can_draw(one_line(title)):
            return cut(title)
    return for_drawing(account).say("conversation {number}", number=number)


def to_show(account: Account, titles: bool = False) -> Shared:
    """The account without its private names, since a figure is made to be shared.

    They stay with `titles`, or in a report that has them.
    """
    return account if isinstance(account, Shared) else shared(account, titles)


def marks(ax: Axes) -> list[Artist]:
    """All that can show data."""
    return [*ax.lines, *ax.collections, *ax.patches, *ax.images]


def charts(ax: Axes) -> list["Chart"]:
    """The finished plots on this Axes."""
    return [artist for artist in ax.artists if isinstance(artist, Chart)]


def _new_axes() -> Axes:
    import matplotlib.pyplot as plt  # it picks a screen, which the report does not need

    _, ax = plt.subplots(figsize=SIZE, layout="constrained", gid=OURS)
    return ax


def belongs_to_no_account(mark: Artist) -> bool:
    is_black_line = isinstance(mark, Line2D) and same_color(mark.get_color(), "black")
    return is_black_line or mark.get_gid() == SHARED


def _recolour(own_marks: Iterable[Artist], colour: str) -> None:
    """Give one account's marks one colour. Hollow bars and paler layers still tell them apart."""
    layers = []
    for mark in own_marks:
        if isinstance(mark, Patch) and same_color(mark.get_facecolor(), "white"):
            mark.set_edgecolor(colour)
        else:
            mark.set(color=colour)
        if isinstance(mark, FillBetweenPolyCollection):
            layers.append(mark)
    for layer, alpha in zip(layers, np.linspace(0.6, 0.15, len(layers)), strict=True):
        layer.set_alpha(alpha)


class Chart(Artist):
    """One account's plot, and the `numbers` that it shows.

    A plot function makes one, draws on `chart.ax`, and returns `chart.finish(...)`. If the history
    lacks the data, it returns `chart.missing(...)`. Every word goes through `chart.say`, which
    speaks English where no font has Chinese.

    A finished chart stays with its Axes, where `save_figure` and later plots find it.
    """

    def __init__(
        self, account: Account, numbers: pd.DataFrame, ax: Axes | None, name: str | None = None
    ) -> None:
        super().__init__()
        self.set_in_layout(False)
        self.ax = ax or _new_axes()
        self.account = for_drawing(account)
        self.numbers = numbers
        self.name = name
        self.title = ""
        self.caption = ""
        self.earlier = charts(self.ax)
        self.drawn: dict[Artist, str] = {}  # each of its marks, with the label that the plot gave
        self.bars: list[Bar] = []
        self._marks_before = set(marks(self.ax))
        self._view_before = self.ax.viewLim.frozen()

    def say(self, english: str, /, **values: Any) -> str:
        return self.account.say(english, **values)

    def named(self, name: str, text: str) -> str:
        return self.say("{name}: {text}", name=name, text=text)

    def resize(self, height: float, inches_wide: float | None = None) -> None:
        """A figure that the user made keeps its size."""
        figure = self.ax.figure
        if isinstance(figure, Figure) and figure.get_gid() == OURS:
            figure.set_size_inches(inches_wide or figure.get_figwidth(), height)

    def line(
        self, points: pd.Series, style: str, colour: str, label: str = "", **look: Any
    ) -> None:
        """Draw the values against their index. `colour` is a key of COLOURS.

        With no values, the legend gets no entry either.
        """
        if len(points):
            self.ax.plot(points.index, points, style, color=COLOURS[colour], label=label, **look)

    def key(self, style: str, colour: str, label: str, **look: Any) -> None:
        """An entry in the legend that has no line of its own."""
        self.ax.plot([], [], style, color=COLOURS[colour], label=label, **look)

    def names(self) -> list[str]:
        """What each account on this Axes is called: its label if that can be drawn."""
        names = []
        for number, chart in enumerate([*self.earlier, self], 1):
            name = one_line(str(chart.name or ""), 30).lstrip("_")  # a legend would pass over it
            if name and can_draw(name):
                names.append(name)
            elif self.earlier:
                names.append(self.say("account {number}", number=number))
            else:
                names.append(self.say(THIS_ACCOUNT))
        return names

    def missing(self, needs: str) -> Axes:
        """Say what the history lacks. Beside another account's plot, the legend says it."""
        ax = self.ax
        lead = self.say("This figure cannot be drawn from this history.")
        said = sentences(self.account, lead, needs)
        if ax.has_data():
            name = self.name or self.say("account {number}", number=len(self.earlier) + 1)
            ax.plot([], [], " ", color="black", label=wrapped(self.named(name, said), 50))
            add_legend(ax, unless_only=self.say(THIS_ACCOUNT))
        else:
            remove_texts(ax, MISSING)
            ax.set_axis_off()
            text = wrapped(said, columns_across(ax))
            ax.text(0, 0.5, text, va="center", gid=MISSING, transform=ax.transAxes)
            self.resize(0.8)
        mend_text(ax, plain=True)
        return ax

    def finish(
        self,
        title: str,
        *,
        counted: str,
        x_label: str,
        y_label: str = "",
        x: Scale = "number",
        y: Scale = "number",
        evidence: str | None = None,
        note: str = "",
    ) -> Axes:
        """Add the words, the scales and the legend.

        The caption gives the `evidence` (by default, the account's), what was `counted`, and a
        `note`.
        """
        ax = self.ax
        evidence = evidence or self.account.evidence
        kind = self.say(EVIDENCE[evidence])
        self.title = title
        self.caption = self.say("{kind}; {counted}", kind=kind, counted=counted) + note
        self.numbers = self.numbers.assign(evidence=evidence)
        own_marks = [mark for mark in marks(ax) if mark not in self._marks_before]
        self.drawn = {mark: str(mark.get_label()) for mark in own_marks}
        ax.add_artist(self)
        if remove_texts(ax, MISSING):
            ax.set_axis_on()
            self.resize(SIZE[1])

        set_scales(ax, x, y)
        if self.earlier:
            self._join_the_earlier()
        else:
            self._stand_alone()
        # These have the Chinese font too, in case the reader rewords them.
        ax.set_xlabel(wrapped(x_label, 0.6 * columns_across(ax)), fontfamily=fonts())
        ax.set_ylabel(wrapped(y_label, 32), fontfamily=fonts())
        ax.spines[["top", "right"]].set_visible(False)
        add_legend(ax, unless_only=self.say(THIS_ACCOUNT))
        mend_text(ax, plain=True)

        # Several accounts make a long legend. A chart of rows has set its height already.
        legend = ax.get_legend()
        if self.earlier and legend and not has_names(ax.yaxis):
            self.resize(SIZE[1] + legend.get_window_extent().height / ax.figure.dpi)
        del self.account  # a figure may be kept or passed on, and must not hold the history
        return ax

    def _stand_alone(self) -> None:
        """The only plot on its Axes keeps its colours, which stand for concepts."""
        (name,) = self.names()
        for mark, label in self.drawn.items():
            if label == self.say(THIS_ACCOUNT):
                mark.set_label(name)
        caption = self.named(name, self.caption) if self.name else self.caption
        set_heading(self.ax, [self.title], [caption])

    def _join_the_earlier(self) -> None:
        """Bring every account into view, each with its name and a colour of its own."""
        view = Bbox.union([self._view_before, self.ax.viewLim])
        self.ax.set(xbound=tuple(view.intervalx), ybound=tuple(view.intervaly))
        titles = []
        captions = []
        for chart, name, colour in zip([*self.earlier, self], self.names(), cycle(ACCOUNT_COLOURS)):
            own_marks = [mark for mark in chart.drawn if not belongs_to_no_account(mark)]
            _recolour(own_marks, colour)
            for mark in own_marks:
                mark.set_label(self._label_among_others(chart, mark, name))
            titles.append(self.named(name, chart.title))
            captions.append(self.named(name, chart.caption))
        set_heading(self.ax, titles, captions)

    def _label_among_others(self, chart: "Chart", mark: Artist, name: str) -> str:
        label = chart.drawn[mark]
        is_first_bar = chart.bars and mark is chart.bars[0].shape
        if is_first_bar or label == self.say(THIS_ACCOUNT):
            return name
        if not label or label.startswith("_"):  # it is not in the legend
            return label
        if chart.bars and isinstance(mark, Line2D) and not np.size(mark.get_xdata()):
            return ""  # the key to a colour that the bars no longer have
        return self.named(name, label)


def blank_figure(size: tuple[float, float], dpi: int) -> Figure:
    """A figure that pyplot does not know of, so that it needs no screen and no closing."""
    figure = Figure(size, dpi, layout="constrained", gid=OURS)
    FigureCanvasAgg(figure)
    return figure
