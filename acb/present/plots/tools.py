"""What tools cost, and what UI dumps hold."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox

from acb.account import Account
from acb.answer import Answer
from acb.answer.for_figures import dump_saving
from acb.present.plots.bars import draw_bars
from acb.present.plots.chart import COLOURS, Chart, to_show
from acb.present.plots.fonts import mend_text
from acb.present.plots.layout import POINTS_PER_INCH, cut
from acb.present.plots.marked import mark_published
from acb.screens import Screens, anchors, dump_bytes, pruning, screen_evidence
from acb.skills import CONTROL, errors_in, width
from acb.stats.findings import PRUNED_SCREEN_BYTES
from acb.stats.tool_use import slow_start, tool_costs, ui_dumps, unused_tools
from acb.words import count, money, percent, phrase

KB = 1000
TOP = 10
BYTE_KINDS = {
    "text": phrase("text"),
    "defaults": phrase("empty or false attributes"),
    "names": phrase("class, package and id"),
    "bounds": phrase("bounds"),
    "flags": phrase("other attributes"),
    "tags": phrase("tags and space"),
}
SCREEN_WIDTH = 6  # inches
SCREEN_HEIGHT = 8.5
SIDES = ["left", "top", "right", "bottom"]
CONTROL_BOX: dict[str, Any] = {"color": COLOURS["tool_call"], "ls": "-"}
TEXT_BOX: dict[str, Any] = {"color": COLOURS["prefix"], "ls": ":"}
ANCHOR_FONT = 7  # points
LETTER_WIDTH = 0.7 * ANCHOR_FONT  # with some room to spare
LINE_HEIGHT = 1.5 * ANCHOR_FONT
LONGEST_ANCHOR = 40  # columns


def plot_tool_costs(
    account: Account, *, titles: bool = False, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw the top of `tool_costs`: by cost if every tool has one, and else by carried tokens.

    Parameters
    ----------
    account : Account
    titles : bool
        Give the real names of private tools.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    label : str, optional
        The account's name, where several share one Axes.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_tool_costs(account)
    >>> print(ax.get_title("left"))
    The results of read_file cost most
    """
    answer = to_show(account, titles)
    table = tool_costs(answer).dropna(subset="carried_tokens")
    chart = Chart(answer, table, ax, label)
    if table.empty:
        return chart.missing(
            chart.say("It needs tool results, and the single requests that carry them.")
        )
    top = table.head(TOP)
    tool = cut(top.index[0])
    if table.attrs["order"] == "cost":
        currency = answer.settings.currency
        values = top.cost
        texts = [money(cost, currency) for cost in values]
        title = chart.say("The results of {tool} cost most", tool=tool)
        x_label = chart.say(
            "Cost of the results over every request that carries them ({currency})",
            currency=currency,
        )
    else:
        values = top.carried_tokens
        texts = [count(tokens) for tokens in values]
        title = chart.say("The results of {tool} are carried most", tool=tool)
        x_label = chart.say("Result tokens over every request that carries them")
    draw_bars(chart, top.index, values, texts, COLOURS["tool_result"])
    counted = chart.say("n = {n:,} (tool calls)", n=int(table.calls.sum()))
    return chart.finish(title, counted=counted, x_label=x_label)


def plot_unused_tools(
    account: Account, *, titles: bool = False, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw the largest of `unused_tools`, in tokens a step.

    Parameters
    ----------
    account : Account
    titles : bool
        Give the real names of private tools.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    label : str, optional
        The account's name, where several share one Axes.

    Returns
    -------
    Axes

    Examples
    --------
    The sample's log does not list its tools, and the figure says so.

    >>> ax = acb.plot_unused_tools(account)
    >>> print(ax.texts[0].get_text())
    This figure cannot be drawn from this history. It needs a log that lists the tools, ...
    """
    table = unused_tools(to_show(account, titles))
    chart = Chart(account, table, ax, label)
    if table.empty:
        return chart.missing(
            chart.say("It needs a log that lists the tools, and a tool that was never called.")
        )
    top = table.tokens_per_step.nlargest(TOP)
    draw_bars(chart, top.index, top, map(count, top), COLOURS["prefix"])
    title = chart.say(
        "{tools} {tools:tool that was never called adds/tools that were never called add} "
        "{tokens} tokens to a step",
        tools=len(table),
        tokens=count(table.tokens_per_step.sum()),
    )
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (tools)", n=len(table)),
        x_label=chart.say("Definition (estimated tokens a step)"),
    )


def plot_slow_start(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Draw `slow_start`: how many steps each model looks, on average, before it writes.

    Looking through a shell is not seen.

    Parameters
    ----------
    account : Account
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    label : str, optional
        The account's name, where several share one Axes.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_slow_start(account)
    >>> print(ax.get_title("left"))
    The slowest start: deepseek-flash, 1.4 steps of looking
    """
    table = slow_start(to_show(account)).sort_values("mean_looks", ascending=False)
    chart = Chart(account, table, ax, label)
    if not table.most_looks.any():
        return chart.missing(
            chart.say("It needs turns that call one of look_tools, and then one of write_tools.")
        )
    top = table.head(TOP)
    texts = [
        chart.say("{looks:.1f} ({turns:,} {turns:turn/turns})", looks=looks, turns=turns)
        for looks, turns in zip(top.mean_looks, top.turns, strict=True)
    ]
    draw_bars(chart, top.index, top.mean_looks, texts, COLOURS["tool_call"])
    title = chart.say(
        "The slowest start: {model}, {looks:.1f} steps of looking",
        model=cut(top.index[0]),
        looks=top.mean_looks.iloc[0],
    )
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (turns that write)", n=int(table.turns.sum())),
        x_label=chart.say("Steps that only look before the first write (mean)"),
    )


def _measured(
    statistic: Callable[[Screens], pd.DataFrame], account: Account, screens: Screens
) -> pd.DataFrame:
    """The statistic, with any error in the account's language."""
    with errors_in(Answer.of(account).settings.lang):
        return statistic(screens)


def _unread_note(chart: Chart) -> str:
    """How many dumps could not be read. Their names, like all file names, are not for sharing."""
    unread = len(chart.numbers.attrs["errors"])
    return chart.say("; {n} unreadable left out", n=unread) if unread else ""


def plot_pruning(
    account: Account, screens: Screens = None, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw `pruning`: the share of each dump's bytes that our pruner and the published rule save.

    Parameters
    ----------
    account : Account
        Gives the language.
    screens : str or Path, optional
        A UI dump, or a folder of them. By default, the sample screens.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    label : str, optional
        The account's name, where several share one Axes.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_pruning(account)
    >>> print(ax.get_title("left"))
    Pruning saves a median 96.8% of a dump's bytes
    """
    table = _measured(pruning, account, screens).dropna(subset="bytes").reset_index(drop=True)
    chart = Chart(account, table, ax, label)
    by_size = table.set_axis(table.bytes.astype(float) / KB)
    chart.line(by_size.saving, "o", "tool_result", chart.say("our pruner"))
    published_rule = chart.say("the published rule")
    chart.line(by_size.published_rule_saving, "o", "model", published_rule, mfc="none")
    mark_published(chart, {"pruning": PRUNED_SCREEN_BYTES / KB})
    saving = percent(table.saving.median())
    return chart.finish(
        chart.say("Pruning saves a median {saving} of a dump's bytes", saving=saving),
        counted=chart.say("n = {n:,} (screens)", n=len(table)),
        evidence=screen_evidence(screens),
        note=_unread_note(chart),
        x_label=chart.say("Size of the dump (KB)"),
        y_label=chart.say("Bytes saved (%)"),
        y="share",
    )


def plot_dump_bytes(
    account: Account, screens: Screens = None, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw `dump_bytes`: what share of the dumps' bytes is text, and what the rest is.

    Parameters
    ----------
    account : Account
        Gives the language.
    screens : str or Path, optional
        A UI dump, or a folder of them. By default, the sample screens.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    label : str, optional
        The account's name, where several share one Axes.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_dump_bytes(account)
    >>> print(ax.get_title("left"))
    Text is 1.4% of a dump's bytes
    """
    table = _measured(dump_bytes, account, screens)
    chart = Chart(account, table, ax, label)
    if table.empty:
        return chart.missing(chart.say("It needs XML dumps, not page text."))
    names = [chart.say(BYTE_KINDS[kind]) for kind in table.index]
    colours = [COLOURS["tool_result" if kind == "text" else "cold"] for kind in table.index]
    draw_bars(chart, names, table.share, map(percent, table.share), colours)
    return chart.finish(
        chart.say("Text is {share} of a dump's bytes", share=percent(table.share.get("text", 0))),
        counted=chart.say("n = {n:,} (screens)", n=table.attrs["screens"]),
        evidence=screen_evidence(screens),
        note=_unread_note(chart),
        x_label=chart.say("Share of bytes (%)"),
        x="share",
    )


def _places_for_label(
    number: str, label: str, box: pd.Series, pixels: float
) -> Iterator[tuple[str, Bbox]]:
    """The whole label in each corner of its box, and then the number alone.

    `pixels` of the screen go into one point of the figure.
    """
    left, top, right, bottom = box.clip(lower=0)
    letter = LETTER_WIDTH * pixels
    line = LINE_HEIGHT * pixels
    columns = (right - left) / letter - len(number) - 1
    whole = f"{number} {cut(label, min(columns, LONGEST_ANCHOR))}".strip()
    for text in whole, number:
        length = letter * width(text)
        for x in left, max(left, right - length):
            for y in top, max(top, bottom - line):
                yield text, Bbox.from_bounds(x, y, length, line)


def _label_anchors(ax: Axes, table: pd.DataFrame) -> None:
    """Each label takes the first place that is free. Small boxes choose first."""
    points_across = ax.bbox.width * POINTS_PER_INCH / ax.figure.dpi
    pixels = table.right.max() / points_across
    areas = (table.right - table.left) * (table.bottom - table.top)
    taken: list[Bbox] = []
    for number in areas.sort_values(kind="stable").index:
        box = table.loc[number, SIDES]
        for text, room in _places_for_label(str(number), table.label[number], box, pixels):
            if not any(room.fully_overlaps(other) for other in taken):
                x = room.x0 + pixels
                y = room.y0 + room.height / 2
                ax.text(x, y, text, va="center", fontsize=ANCHOR_FONT, in_layout=False)
                taken.append(room)
                break


def plot_anchors(account: Account, screens: Screens = None, *, ax: Axes | None = None) -> Axes:
    """Draw `anchors`: the largest screen as the model gets it. This shows the screen's text.

    Parameters
    ----------
    account : Account
        Gives the language.
    screens : str or Path, optional
        A UI dump, or a folder of them. By default, the sample screens.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_anchors(account)
    >>> print(ax.get_title("left"))
    24 controls, 1 text
    """
    table = _measured(anchors, account, screens)
    chart = Chart(account, table, ax)
    if table.empty:
        return chart.missing(chart.say("It needs a screen with a visible control or text."))
    ax = chart.ax
    chart.resize(SCREEN_HEIGHT, SCREEN_WIDTH)
    is_control = table["flags"].map(lambda flags: not CONTROL.isdisjoint(flags))
    boxes = table[SIDES].to_numpy()
    for (left, top, right, bottom), control in zip(boxes, is_control, strict=True):
        look = CONTROL_BOX if control else TEXT_BOX
        ax.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, **look))
    ax.plot([], [], label=chart.say("control"), **CONTROL_BOX)
    ax.plot([], [], label=chart.say("text"), **TEXT_BOX)
    ax.set(xlim=(0, table.right.max()), ylim=(table.bottom.max(), 0), aspect="equal")
    title = chart.say(
        "{controls} {controls:control/controls}, {texts} {texts:text/texts}",
        controls=is_control.sum(),
        texts=(~is_control).sum(),
    )
    chart.finish(
        title,
        counted=chart.say("n = {n:,} (anchors)", n=len(table)),
        evidence=screen_evidence(screens),
        note=_unread_note(chart),
        x_label=chart.say("x (pixels)"),
        y_label=chart.say("y (pixels)"),
    )
    # The room for the labels is known only once the figure is laid out.
    ax.figure.figure.draw_without_rendering()
    _label_anchors(ax, table)
    mend_text(ax, plain=True)
    return ax


def plot_ui_dumps(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Draw `ui_dumps`: the estimated tokens of the UI dumps in this history, as sent and pruned.

    Parameters
    ----------
    account : Account
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    label : str, optional
        The account's name, where several share one Axes.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_ui_dumps(account)
    >>> print(ax.get_title("left"))
    UI dumps are 2.6% of all prompt tokens; pruned, they are 80.4% smaller
    """
    table = ui_dumps(to_show(account))
    chart = Chart(account, table, ax, label)
    if table.empty:
        return chart.missing(chart.say("It needs tool results that are UI dumps."))
    names = [chart.say("as sent"), chart.say("pruned")]
    sizes = [table.result_tokens.sum(), table.pruned_tokens.sum()]
    draw_bars(chart, names, sizes, map(count, sizes), COLOURS["tool_result"])
    share = percent(table.share_of_prompts.sum(min_count=1))
    saving = percent(dump_saving(table))
    if share:
        title = chart.say(
            "UI dumps are {share} of all prompt tokens; pruned, they are {saving} smaller",
            share=share,
            saving=saving,
        )
        x_label = chart.say("Size of all dumps (tokens)")
    else:
        title = chart.say("Pruned, the UI dumps are {saving} smaller", saving=saving)
        x_label = chart.say("Size of all dumps (estimated tokens)")
    counted = chart.say("n = {n:,} (dumps)", n=int(table.dumps.sum()))
    return chart.finish(title, counted=counted, x_label=x_label)
