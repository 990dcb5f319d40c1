"""The figure of a sweep: where its result changes."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from acb.account import FRAMES, Account
from acb.present.plots.chart import COLOURS, Chart
from acb.present.plots.layout import columns_across, cut
from acb.present.text.claims import STATUSES
from acb.settings import Settings
from acb.skills import errors_in, width
from acb.stats.findings import FINDINGS, PUBLISHED
from acb.studies import Study
from acb.sweeps import SAVING, Measure, sweep
from acb.words import money, percent, phrase, problem

WORDS = STATUSES | {
    "above zero": phrase("above zero"),
    "below zero": phrase("below zero"),
    "zero": phrase("zero"),
    "either sign": phrase("either sign"),
    "not possible": phrase("not possible"),
}
SAVING_WORDS = WORDS | {
    "above zero": phrase("saves"),
    "below zero": phrase("costs more"),
    "zero": phrase("no change"),
    "either sign": phrase("may save or cost more"),
}
# Keys of COLOURS. Any other result is grey.
RESULT_COLOURS = {
    "holds": "cached",
    "above zero": "cached",
    "differs": "can_act",
    "below zero": "can_act",
    "inconclusive": "reply",
    "either sign": "reply",
    "mixed": "summary",
}
CELL_ALPHA = 0.45  # pale enough for black text
ROW_INCHES = 0.4


def _tick(value: Any) -> str:
    if isinstance(value, bool) or not pd.api.types.is_number(value):
        return "-" if value is None else cut(str(value), 20)
    return "-" if pd.isna(value) else f"{value:,.10g}"


def _places(column: pd.Series) -> tuple[pd.Series, list[str]]:
    """Each row's place along an axis, in the order given, and the name of each place."""
    places, _ = column.map(repr).factorize()
    along = pd.Series(places, index=column.index)
    return along, [_tick(value) for value in column[~along.duplicated()]]


def _name_places(ax: Axes, names: list[str]) -> None:
    """As many of the names along x as fit."""
    needed = len(names) * (max(map(width, names)) + 1)
    every = math.ceil(needed / (0.85 * columns_across(ax)))
    ax.set_xticks(range(0, len(names), every), names[::every])
    ax.set_xlim(-0.5, len(names) - 0.5)


def _figure(value: float, measure: str, currency: str) -> str:
    if pd.isna(value):
        return ""
    if measure == SAVING:
        return money(value, currency)
    if not measure:
        return f"{value:z,.0f}" if abs(value) >= 100 else f"{value:z.3g}"
    kind = PUBLISHED[measure].kind
    if kind == "gap":
        return f"{100 * value:+z.1f}"
    return f"{value:.1f}×" if kind == "ratio" else percent(value)


def _result(chart: Chart, status: str, measure: str) -> str:
    return chart.say((SAVING_WORDS if measure == SAVING else WORDS)[status])


def _name(chart: Chart, measure: str) -> str:
    if measure == SAVING:
        return chart.say("Saving ({currency})", currency=chart.numbers.attrs["currency"])
    return chart.say(FINDINGS[measure].label) if measure else chart.say("Your measure")


def _published(chart: Chart, measure: str) -> str:
    return chart.say("published: {value}", value=PUBLISHED[measure].text)


def _unkept(table: pd.DataFrame) -> pd.Series:
    """The savings whose replay could not keep to its size."""
    return table.note.ne("") & table.value.notna()


def _draw_points(chart: Chart, table: pd.DataFrame, x: pd.Series, measure: str) -> None:
    """Each figure with its interval, against zero or the published figure."""
    ax = chart.ax
    ax.plot(x, table.value, color=COLOURS["cold"], lw=1)
    for status, rows in table.groupby("status", sort=False):
        colour = COLOURS[RESULT_COLOURS.get(str(status), "prefix")]
        label = _result(chart, str(status), measure)
        known = rows.dropna(subset="value")
        if len(known):
            ax.vlines(x[known.index], known.low, known.high, color=colour, lw=2)
            ax.plot(x[known.index], known.value, "o", color=colour, label=label)
        for place in x[rows.index.difference(known.index)]:
            along_x = ax.get_xaxis_transform()
            look: dict[str, Any] = {"rotation": 90, "ha": "center", "va": "center"}
            ax.text(place, 0.5, label, color=colour, transform=along_x, **look)
    for place, value in zip(x[_unkept(table)], table.value[_unkept(table)], strict=True):
        ax.annotate("*", (place, value), xytext=(5, 0), textcoords="offset points")
    if measure not in PUBLISHED or PUBLISHED[measure].kind == "gap":
        ax.axhline(0, color="black", lw=1)
        return
    for bound in PUBLISHED[measure].low, PUBLISHED[measure].high:
        ax.axhline(bound, color="black", lw=1, ls="--", label=_published(chart, measure))


def _draw_grid(chart: Chart, table: pd.DataFrame, x: pd.Series, y: pd.Series, measure: str) -> None:
    """A cell for each combination, with a line between neighbours whose results differ."""
    ax = chart.ax
    cells = table[["value", "status"]].assign(x=x, y=y)
    texts = [_figure(value, measure, table.attrs["currency"]) for value in cells.value]
    texts = [text + "*" * int(unkept) for text, unkept in zip(texts, _unkept(table), strict=True)]
    room = 0.8 * columns_across(ax) / x.nunique()
    size = 10 * min(1, room / (max(map(width, texts)) + 1))
    results = {}
    for cell, text in zip(cells.to_dict("records"), texts, strict=True):
        results[cell["x"], cell["y"]] = cell["status"]
        look: dict[str, Any] = {"alpha": CELL_ALPHA, "edgecolor": "white"}
        look["facecolor"] = COLOURS[RESULT_COLOURS.get(cell["status"], "cold")]
        if cell["status"] == "not possible":
            look |= {"facecolor": "white", "edgecolor": COLOURS["cold"], "hatch": "//"}
        label = _result(chart, cell["status"], measure)
        ax.add_patch(Rectangle((cell["x"] - 0.5, cell["y"] - 0.5), 1, 1, label=label, **look))
        ax.text(cell["x"], cell["y"], text, ha="center", va="center", size=size)
    for (across, up), status in results.items():
        if results.get((across + 1, up), status) != status:
            ax.vlines(across + 0.5, up - 0.5, up + 0.5, color="black", lw=2)
        if results.get((across, up + 1), status) != status:
            ax.hlines(up + 0.5, across - 0.5, across + 0.5, color="black", lw=2)
    ax.set_ylim(-0.5, y.max() + 0.5)
    chart.resize(2.6 + ROW_INCHES * y.nunique())


def _title(chart: Chart, table: pd.DataFrame, measure: str) -> str:
    results = table.status[table.value.notna()].unique()
    if len(results) == 1:
        result = _result(chart, results[0], measure)
        said = chart.say("the same result throughout ({result})", result=result)
    elif table.value.min() < 0 < table.value.max():
        said = chart.say("the sign changes")
    else:
        said = chart.say("the result changes")
    return chart.named(_name(chart, measure), said)


def _note(chart: Chart, table: pd.DataFrame, measure: str, kept: list[str], is_grid: bool) -> str:
    notes = [f"{name} = {_tick(table[name].iloc[0])}" for name in kept]
    if is_grid and measure in PUBLISHED:
        notes.append(_published(chart, measure))
    if is_grid and measure in PUBLISHED and PUBLISHED[measure].kind == "gap":
        notes.append(chart.say("in points"))
    if not is_grid and table.low.notna().any():
        reach = (
            phrase("range over the assumptions") if measure == SAVING else phrase("95% interval")
        )
        notes.append(chart.say("bars: {what}", what=chart.say(reach)))
    if measure == SAVING and not table.backtest_good.dropna().all():
        notes.append(chart.say("the backtest is poor, so these are rough"))
    if _unkept(table).any():
        notes.append(chart.say("* the replay could not keep to that size"))
    return "".join(chart.say("; {note}", note=note) for note in notes)


def _counted(chart: Chart, about: Mapping[Hashable, Any]) -> str:
    if about["measure"] == SAVING:
        return chart.say("n = {n:,} (requests replayed)", n=about["requests"])
    return chart.say(
        "from {accounts:,} {accounts:account/accounts} with {n:,} {n:request/requests}",
        accounts=about["accounts"],
        n=about["requests"],
    )


def _varied_and_kept(table: pd.DataFrame) -> tuple[list[str], list[str]]:
    given = list(table.columns[: list(table).index("value")])
    varied = [name for name in given if table[name].map(repr).nunique() > 1] or given[:1]
    if len(varied) > 2:
        raise problem(
            "A figure can show two lists of values, and here are {names}. Give the others one "
            "value each.",
            names=", ".join(varied),
        )
    return varied, [name for name in given if name not in varied]


def _chart(table: pd.DataFrame, ax: Axes | None) -> Chart:
    """A sweep keeps no history, so an empty account speaks for it."""
    frames: dict[str, Any] = {name: pd.DataFrame() for name in FRAMES}
    settings = Settings(lang=table.attrs["lang"])
    speaker = Account("", **frames, settings=settings, simulated=table.attrs["simulated"])
    return Chart(speaker, table.drop(columns="note"), ax)


def plot_sweep(
    swept: pd.DataFrame | Account | Study,
    measure: Measure = "",
    *,
    ax: Axes | None = None,
    **values: Any,
) -> Axes:
    """Draw `sweep`, to show where a finding's result or a figure's sign changes.

    One list of values gives points with their intervals. Two give a grid, coloured by the result,
    with a line wherever that changes. The first list runs across, and the second upwards.

    Parameters
    ----------
    swept : DataFrame, Account or Study
        A result of `sweep`, or the history to sweep.
    measure, **values
        With a history, as for `sweep`.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_sweep(account, "long", min_count=[5, 5000])
    >>> print(ax.get_title("left"))
    Hit rate of long conversations: the result changes
    """
    table = swept if isinstance(swept, pd.DataFrame) else sweep(swept, measure, **values)
    with errors_in(table.attrs.get("lang", "en")):
        if "measure" not in table.attrs or (table is swept and (measure or values)):
            raise problem(
                "Give either an account with a measure and its values, or a result of acb.sweep."
            )
        varied, kept = _varied_and_kept(table)
    if "prices" in table:  # they can be filed under a private name, so each table gets a number
        table = table.assign(prices=_places(table.prices)[0] + 1)
    name = table.attrs["measure"]
    chart = _chart(table, ax)
    if table.value.isna().all():
        return chart.missing(chart.say("None of these values gives a figure."))

    x, x_names = _places(table[varied[0]])
    is_grid = len(varied) == 2
    if is_grid:
        y, y_names = _places(table[varied[1]])
        _draw_grid(chart, table, x, y, name)
        chart.ax.set_yticks(range(len(y_names)), y_names)
    else:
        _draw_points(chart, table, x, name)
    _name_places(chart.ax, x_names)
    return chart.finish(
        _title(chart, table, name),
        counted=_counted(chart, table.attrs),
        note=_note(chart, table, name, kept, is_grid),
        x_label=varied[0],
        y_label=varied[1] if is_grid else _name(chart, name),
        y="share" if table.attrs["units"]["value"] == "share" and not is_grid else "number",
    )
