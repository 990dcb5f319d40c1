"""The look that all figures share, and how several accounts share one Axes."""

import re
from collections.abc import Callable, Iterable
from functools import wraps
from itertools import cycle
from typing import Any, Literal, ParamSpec, cast

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import FillBetweenPolyCollection as Area
from matplotlib.colors import same_color
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter, ScalarFormatter
from matplotlib.transforms import Bbox, ScaledTranslation, blended_transform_factory
from numpy.typing import NDArray

from acb.account import Account
from acb.answer.sharing import Shared, shared
from acb.present.plots.fonts import can_draw, drawable, fonts, for_drawing, has_names, mend_text
from acb.skills import one_line, width

SIZE = 8, 4.2  # inches, as are the next two
AROUND_BARS, BAR_ROW = 1.6, 0.36
COLUMN = 0.0078  # of text, for each point of its size. A Chinese character takes two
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
NOTE = "#555555"
OURS = "acb"  # the id of a figure that was made for one plot, and may be resized to fit it
SHARED = "shared"  # the id of a mark that belongs to no account. So does whatever is black
CAPTION, MISSING = (
    "caption",
    "missing",
)  # the ids of texts that a later plot on the same Axes replaces
EDGE = 0.012  # of the figure's width, to the left of its heading
NAME_COLUMNS = 44  # of a bar's name
Arguments = ParamSpec("Arguments")
# What an axis shows. A `share` is in per cent, and a `rate` is one with the whole range in view. A
# `count` is whole.
Scale = Literal["number", "share", "rate", "count", "log"]
WORD = re.compile(r"（?(?:[\u4e00-\u9fff]|[^\s\u4e00-\u9fff（]+)[，。：；、）]*\s*|.")


def wrap(text: str, columns: float) -> str:
    """Break at spaces, or between Chinese characters."""
    lines = [""]
    for word in WORD.findall(text):
        lines += [""] if lines[-1] and width(lines[-1] + word.rstrip()) > columns else []
        lines[-1] += word
    return "\n".join(line.rstrip() for line in lines)


def cut(text: str, columns: float = NAME_COLUMNS) -> str:
    """As much of a user's text as fits in one line, and can be drawn."""
    cuts = (drawable(one_line(text, limit)) for limit in range(int(columns), 0, -1))
    return next((short for short in cuts if width(short) <= columns), "")


def conversation_name(account: Account, number: int, titles: bool) -> str:
    title = account.whole().conversations.set_index("number").title.get(number) if titles else None
    if isinstance(title, str) and one_line(title) and can_draw(one_line(title)):
        return cut(title)
    return for_drawing(account).say("conversation {number}", number=number)


def _new_axes() -> Axes:
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=SIZE, layout="constrained", gid=OURS)[1]


def marks(ax: Axes) -> list[Artist]:
    """All that can show data."""
    return [*ax.lines, *ax.collections, *ax.patches, *ax.images]


def charts(ax: Axes) -> list["Chart"]:
    return [artist for artist in ax.artists if isinstance(artist, Chart)]


def to_show(account: Account, titles: bool = False) -> Shared:
    """A figure is made to be shared, so it gives private names only with `titles`, or in a report
    that has them."""
    return account if isinstance(account, Shared) else shared(account, titles)


class NoData(Exception):
    """It holds the Axes that says what the history lacks."""


def or_why_not(plot: Callable[Arguments, Axes]) -> Callable[Arguments, Axes]:
    """For a plot whose `Chart` may find that it has nothing to draw."""

    @wraps(plot)
    def drawn(*args: Arguments.args, **options: Arguments.kwargs) -> Axes:
        try:
            return plot(*args, **options)
        except NoData as lacking:
            return cast(Axes, lacking.args[0])

    return drawn


class Chart(Artist):
    """One account's plot, and its `numbers`. Once finished it stays with its Axes, until that is
    cleared.

    With no numbers, or if `has` is false, the plot ends here and shows the sentence `needs`: see
    `or_why_not`. Take every word from `chart.account`, which speaks English where no font has
    Chinese.
    """

    def __init__(
        self,
        account: Account,
        numbers: pd.DataFrame,
        ax: Axes | None,
        name: str | None = None,
        needs: str = "",
        has: Any = None,
    ) -> None:
        super().__init__()
        self.set_in_layout(False)
        self.ax, self.account, self.numbers, self.name = (
            ax or _new_axes(),
            for_drawing(account),
            numbers,
            name,
        )
        self.earlier, self.title, self.caption = charts(self.ax), "", ""
        self.drawn: dict[Artist, str] = {}  # each mark, with its own label
        self.rows: list[tuple[int, Any, Any]] = []  # each bar's row, the bar and its text
        self._marks_before, self._view_before = set(marks(self.ax)), self.ax.viewLim.frozen()
        if needs and not (len(numbers) if has is None else has):
            raise NoData(self._missing(needs))

    def label(self, key: str, **values: Any) -> str:
        return self.account.say(f"label.{key}", **values)

    def resize(self, height: float, inches_wide: float | None = None) -> None:
        if isinstance(figure := self.ax.figure, Figure) and figure.get_gid() == OURS:
            figure.set_size_inches(inches_wide or figure.get_figwidth(), height)

    def _columns(self, points: float) -> float:
        """How much text fits across the figure or, where it has several panels, across this one."""
        room = self.ax.bbox if self.ax.figure.axes[1:] else self.ax.figure.bbox
        return room.width / self.ax.figure.dpi / (COLUMN * points) - 3

    def _remove(self, gid: str) -> bool:
        texts = [text for text in self.ax.texts if text.get_gid() == gid]
        for text in texts:
            text.remove()
        return bool(texts)

    def _missing(self, needs: str) -> Axes:
        """Say what the history lacks: in place of a chart, or in the legend of one that is
        there."""
        said = self.account.say("space").join(
            map(self.account.say, ("needs.nothing", f"needs.{needs}"))
        )
        if self.ax.has_data():
            name = self.name or self.label("nth_account", number=len(self.earlier) + 1)
            self.ax.plot(
                [], [], " ", color="black", label=wrap(self.label("of", name=name, text=said), 50)
            )
            self._legend()
        else:
            self._remove(MISSING)
            self.ax.set_axis_off()
            self.ax.text(
                0,
                0.5,
                wrap(said, self._columns(10)),
                va="center",
                gid=MISSING,
                transform=self.ax.transAxes,
            )
            self.resize(0.8)
        mend_text(self.ax, plain=True)
        return self.ax

    def line(
        self, points: pd.Series, style: str, colour: str, label: str = "", **look: Any
    ) -> None:
        """The values against their index, in a concept's colour. With none, the legend gets no
        entry either."""
        if len(points):
            self.ax.plot(points.index, points, style, color=COLOURS[colour], label=label, **look)

    def categories(
        self, axis: Axis, names: Iterable[str], *, shared: bool = True
    ) -> NDArray[np.int_]:
        """The place of each name, after those of earlier plots. A `shared` name keeps the place
        that it has."""
        known, places = (
            [tick.get_text() for tick in axis.get_ticklabels()] if self.earlier else [],
            list[int](),
        )
        for name in names:
            # Two long names can be cut to the same text, and still get a place each.
            is_known = shared and name in known and known.index(name) not in places
            places.append(known.index(name) if is_known else len(known))
            known += [] if is_known else [name]
        axis.set_ticks(range(len(known)), known)
        return np.array(places)

    def rows_for(self, names: Iterable[str], *, shared: bool = True) -> NDArray[np.int_]:
        """A row for each name, from the top down, in a figure of just that height."""
        names = (wrap(cut(name), 0.47 * self._columns(10)) for name in names)
        places = self.categories(self.ax.yaxis, names, shared=shared)
        count = len(self.ax.get_yticks())
        self.ax.set_ylim(max(count, 2) - 0.5, -0.5)  # so that one bar does not fill the figure
        self.resize(AROUND_BARS + BAR_ROW * max(count, 3) * (1 + len(self.earlier) / 2))
        return places

    def bars(
        self,
        names: Iterable[str],
        values: Iterable[float],
        texts: Iterable[str],
        colours: Any,
        reach: Any = None,
    ) -> None:
        """Horizontal bars, each with its text beyond its end, or beyond its `reach`. Accounts share
        a name's row."""
        ax, places, lengths = self.ax, self.rows_for(names), np.array(list(values), float)
        ends = lengths if reach is None else np.fmax(lengths, np.asarray(reach))
        said = [
            ax.annotate(text, (end, 0), (4, 0), textcoords="offset points", va="center", fontsize=9)
            for text, end in zip(texts, ends, strict=True)
        ]
        self.rows = list(zip(places, ax.barh(places, lengths, color=colours), said, strict=True))
        sets = [chart.rows for chart in (*self.earlier, self) if chart.rows]
        height = min(0.65, 0.85 / len(sets))
        for place, rows in enumerate(sets):
            for row, bar, text in rows:
                text.xy = text.xy[0], row + (place - (len(sets) - 1) / 2) * height
                bar.set(y=text.xy[1] - height / 2, height=height)
        lines = "\n".join(name.get_text() for name in ax.get_yticklabels()).split("\n")
        room = self._columns(10) - max(map(width, lines))
        left_for_bar = np.array(
            [1 - (width(text.get_text()) + 2) / max(room, 1) for text in said]
        ).clip(min=0.3)
        ax.set_xlim(0, max(ends / left_for_bar) or 1)
        ax.locator_params(axis="x", nbins=int(np.clip(room // 13, 2, 6)))

    def _legend(self) -> None:
        """Below the plot. What two accounts share, such as a published figure, is listed once."""
        handles, labels = self.ax.get_legend_handles_labels()
        entries = dict(zip(labels, handles, strict=True))
        if entries.keys() - {self.label("account")}:
            across = 0.75 * self._columns(9) // (max(map(width, entries)) + 5)
            drop = 0.5 + 0.17 * self.ax.get_xlabel().count("\n")
            below = self.ax.transAxes + ScaledTranslation(0, -drop, self.ax.figure.dpi_scale_trans)
            self.ax.legend(
                entries.values(),
                entries,
                ncols=max(int(across), 1),
                loc="upper right",
                bbox_to_anchor=(1, 0),
                bbox_transform=below,
                borderaxespad=0,
                frameon=False,
                fontsize=9,
                handlelength=1.5,
                columnspacing=1.2,
            )

    def names(self) -> list[str]:
        """What each account on this Axes is called: its label if that can be drawn, else its
        place."""
        # A legend passes over what starts with "_".
        given = (one_line(str(chart.name or ""), 30).lstrip("_") for chart in (*self.earlier, self))
        unnamed = "nth_account" if self.earlier else "account"
        return [
            name if name and can_draw(name) else self.label(unnamed, number=n)
            for n, name in enumerate(given, 1)
        ]

    def _tell_apart(self) -> None:
        """Each account gets its name and, beside others, one colour. Alone, its colours stand for
        concepts."""
        for chart, name, colour in zip(
            [*self.earlier, self], self.names(), cycle(ACCOUNT_COLOURS), strict=False
        ):
            for mark, label in chart.drawn.items():
                if (
                    mark.get_gid() == SHARED
                    or isinstance(mark, Line2D)
                    and same_color(mark.get_color(), "black")
                ):
                    continue
                if (
                    label == self.label("account")
                    or self.earlier
                    and chart.rows
                    and mark is chart.rows[0][1]
                ):
                    mark.set_label(name)
                elif self.earlier and label and not label.startswith("_"):
                    is_key_to_colour = (
                        chart.rows and isinstance(mark, Line2D) and not np.size(mark.get_xdata())
                    )
                    mark.set_label(
                        "" if is_key_to_colour else self.label("of", name=name, text=label)
                    )
                if (
                    self.earlier
                ):  # a hollow bar stays hollow, so that fill still tells one account's bars apart
                    is_hollow = isinstance(mark, Patch) and same_color(
                        mark.get_facecolor(), "white"
                    )
                    mark.set(**{"edgecolor" if is_hollow else "color": colour})
            layers = [mark for mark in chart.drawn if isinstance(mark, Area) and not mark.get_gid()]
            for layer, alpha in zip(
                layers if self.earlier else [], np.linspace(0.6, 0.15, len(layers)), strict=False
            ):
                layer.set_alpha(alpha)

    def _heading(self) -> None:
        """Each plot's headline, and below them their kinds of figure and counts. They start at the
        figure's edge."""
        ax, size, titles, captions = self.ax, 10 if self.earlier else 12, [], []
        for chart, name in zip([*self.earlier, self], self.names(), strict=True):
            title = self.label("of", name=name, text=chart.title) if self.earlier else chart.title
            caption = (
                self.label("of", name=name, text=chart.caption)
                if self.earlier or self.name
                else chart.caption
            )
            titles.append(wrap(title, self._columns(size)))
            captions += wrap(caption, self._columns(9)).split("\n")
        edge = blended_transform_factory(
            ax.transAxes if ax.figure.axes[1:] else ax.figure.transSubfigure, ax.transAxes
        )
        pad = 10 + 12 * len(captions)
        # A given y spares a search at each drawing.
        heading = ax.set_title(
            "\n".join(titles), fontsize=size, fontfamily=fonts(), pad=pad, loc="left", x=EDGE, y=1
        )
        heading.set_transform(edge + ScaledTranslation(0, pad / 72, ax.figure.dpi_scale_trans))
        self._remove(CAPTION)
        ax.annotate(
            "\n".join(captions),
            (EDGE, 1),
            (0, 7),
            edge,
            "offset points",
            size=9,
            color=NOTE,
            gid=CAPTION,
            in_layout=False,
        )

    def _scale(self, x: Scale, y: Scale) -> None:
        ax = self.ax
        if x == "count":
            ax.xaxis.set_major_locator(
                MaxNLocator(int(self._columns(10)) // 7, integer=True, min_n_ticks=1)
            )
        elif x == "log":
            ax.set_xscale("log")
            ticks = [
                n * 10**power
                for power in range(7)
                for n in (1, 3)
                if n * 10**power <= 1.5 * ax.dataLim.x1
            ]
            ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
            ax.xaxis.set_minor_locator(NullLocator())
        elif x == "rate":
            ax.set_xticks(np.linspace(0, 1, 6))
        if y == "rate":
            ax.set_ylim(-0.03, 1.03)
        if self.earlier:  # this plot may have set the limits for itself alone
            both = Bbox.union([self._view_before, ax.viewLim])
            ax.set(xbound=tuple(both.intervalx), ybound=tuple(both.intervaly))
        for axis, scale in (ax.xaxis, x), (ax.yaxis, y):
            if scale in ("share", "rate"):
                axis.set_major_formatter(PercentFormatter(1))
            elif isinstance(axis.get_major_formatter(), ScalarFormatter):
                axis.set_major_formatter("{x:z,.10g}")  # with thousands marked, and never as 1e6

    def finish(
        self,
        name: str,
        n: int,
        /,
        *,
        x: Scale = "number",
        y: Scale = "number",
        evidence: str | None = None,
        note: str = "",
        **values: Any,
    ) -> Axes:
        """Scale the axes, and add the words of `figure.name`, the count `n`, the `evidence` and the
        legend.

        The numbers stay with the Axes, for `save_figure`.
        """
        ax, account, evidence = self.ax, self.account, evidence or self.account.evidence
        plain = {
            key: value.replace("|", "¦") if isinstance(value, str) else value
            for key, value in values.items()
        }
        self.title, x_label, y_label, unit = account.say(f"figure.{name}", **plain).split("|")
        self.caption = (
            account.say(
                "{label}; n = {n:,} ({unit})", label=account.say(evidence), n=int(n), unit=unit
            )
            + note
        )
        self.numbers = self.numbers.assign(evidence=evidence)
        self.drawn = {
            mark: str(mark.get_label()) for mark in marks(ax) if mark not in self._marks_before
        }
        ax.add_artist(self)
        if self._remove(MISSING):
            ax.set_axis_on()
            self.resize(SIZE[1])
        self._scale(x, y)
        self._tell_apart()
        self._heading()
        ax.set_xlabel(
            wrap(x_label, 0.6 * self._columns(10)), fontfamily=fonts()
        )  # for a reader's Chinese rewording
        ax.set_ylabel(wrap(y_label, 32), fontfamily=fonts())
        ax.spines[["top", "right"]].set_visible(False)
        self._legend()
        mend_text(ax, plain=True)
        # Several accounts make a long legend. A chart of rows has set its height already.
        if self.earlier and (legend := ax.get_legend()) and not has_names(ax.yaxis):
            self.resize(SIZE[1] + legend.get_window_extent().height / ax.figure.dpi)
        del self.account  # a figure may be kept or passed on, and must not hold the history
        return ax
