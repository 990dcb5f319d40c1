"""What tools cost, and UI dumps. `screens` is a dump or a folder of them; by default, the sample
screens."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox

from acb.account import Account
from acb.answer import Answer
from acb.present.plots.chart import COLOURS, Chart, cut, or_why_not, to_show
from acb.present.plots.fonts import mend_text
from acb.present.plots.published import mark_published
from acb.screens import Screens, anchors, dump_bytes, pruning, screen_evidence
from acb.skills import CONTROL, errors_in, width
from acb.stats.anatomy import slow_start, tool_costs, ui_dumps, unused_tools
from acb.stats.findings import PRUNED_SCREEN_BYTES
from acb.words import count, money, percent

KB = 1000
TOP = 10
SCREEN_WIDTH, SCREEN_HEIGHT = 6, 8.5  # inches
POINTS_PER_INCH = 72
ANCHOR_FONT = 7  # points
COLUMN, LINE = 0.7 * ANCHOR_FONT, 1.5 * ANCHOR_FONT  # the room that text takes, with some to spare


@or_why_not
def plot_tool_costs(
    account: Account, *, titles: bool = False, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """The top of `tool_costs`, by cost or, unless every tool has one, by carried tokens.

    `titles` names private tools.
    """
    account = Answer.of(account)
    account = to_show(account, titles)
    table, currency = tool_costs(account).dropna(subset="carried_tokens"), account.settings.currency
    chart, top = Chart(account, table, ax, label, needs="tools"), table.head(TOP)
    by_cost, values = table.attrs["order"] == "cost", top[table.attrs["order"]]
    texts = (money(value, currency) if by_cost else count(value) for value in values)
    chart.bars(top.index, values, texts, COLOURS["tool_result"])
    return chart.finish(
        "priced_tools" if by_cost else "tools",
        table.calls.sum(),
        tool=cut(top.index[0]),
        currency=currency,
    )


@or_why_not
def plot_unused_tools(
    account: Account, *, titles: bool = False, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """The largest of `unused_tools`, in tokens a step. `titles` names private tools."""
    account = Answer.of(account)
    table = unused_tools(to_show(account, titles))
    chart, top = (
        Chart(account, table, ax, label, needs="offered"),
        table.tokens_per_step.nlargest(TOP),
    )
    chart.bars(top.index, top, map(count, top), COLOURS["prefix"])
    return chart.finish(
        "unused", len(table), tools=len(table), tokens=count(table.tokens_per_step.sum())
    )


@or_why_not
def plot_slow_start(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """`slow_start`: each model's mean steps of looking before it writes. Looking through a shell is
    not seen."""
    account = Answer.of(account)
    table = slow_start(to_show(account)).sort_values("mean_looks", ascending=False)
    chart, top = (
        Chart(account, table, ax, label, needs="writes", has=table.most_looks.any()),
        table.head(TOP),
    )
    texts = (
        chart.label("slow_start", looks=row.mean_looks, turns=row.turns) for row in top.itertuples()
    )
    chart.bars(top.index, top.mean_looks, texts, COLOURS["tool_call"])
    return chart.finish(
        "slow_start", table.turns.sum(), model=cut(top.index[0]), looks=top.mean_looks.iloc[0]
    )


def _measured(
    statistic: Callable[[Screens], pd.DataFrame], account: Account, screens: Screens
) -> pd.DataFrame:
    with errors_in(account.settings.lang):
        return statistic(screens)


def _finish(chart: Chart, name: str, n: int, screens: Screens, **values: Any) -> Axes:
    """The figure counts the dumps that could not be read. Their names, like all file names, are not
    for sharing."""
    unread = len(chart.numbers.attrs["errors"])
    note = chart.label("left_out", n=unread) if unread else ""
    return chart.finish(name, n, evidence=screen_evidence(screens), note=note, **values)


def plot_pruning(
    account: Account, screens: Screens = None, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """`pruning`: the share of bytes saved against each dump's size, by our pruner and by the
    published rule."""
    account = Answer.of(account)
    table = _measured(pruning, account, screens).dropna(subset="bytes").reset_index(drop=True)
    chart, by_size = (
        Chart(account, table, ax, label),
        table.set_axis(table.bytes.astype(float) / KB),
    )
    chart.line(by_size.saving, "o", "tool_result", chart.label("ours"))
    chart.line(
        by_size.published_rule_saving, "o", "model", chart.label("published_rule"), mfc="none"
    )
    mark_published(chart, {"pruning": PRUNED_SCREEN_BYTES / KB})
    return _finish(
        chart, "pruning", len(table), screens, y="share", saving=percent(table.saving.median())
    )


@or_why_not
def plot_dump_bytes(
    account: Account, screens: Screens = None, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """`dump_bytes`: what share of the dumps' bytes is text, and what the rest is."""
    account = Answer.of(account)
    table = _measured(dump_bytes, account, screens)
    chart = Chart(account, table, ax, label, needs="xml")
    colours = [COLOURS["tool_result" if kind == "text" else "cold"] for kind in table.index]
    chart.bars(map(chart.label, table.index), table.share, map(percent, table.share), colours)
    return _finish(
        chart,
        "dump_bytes",
        table.attrs["screens"],
        screens,
        x="share",
        share=percent(table.share.get("text", 0)),
    )


def _label_anchors(ax: Axes, table: pd.DataFrame) -> None:
    """Small boxes choose first. Each label takes a free corner of its box, or else only its number
    does."""
    points = ax.bbox.width * POINTS_PER_INCH / ax.figure.dpi
    pixels = table.right.max() / points  # of the screen, in one point of the figure
    column, line, taken = COLUMN * pixels, LINE * pixels, list[Bbox]()
    area = (table.right - table.left) * (table.bottom - table.top)
    for number in area.sort_values(kind="stable").index:
        left, top, right, bottom = table.loc[number, ["left", "top", "right", "bottom"]].clip(
            lower=0
        )
        full = (
            f"{number} "
            f"{cut(table.label[number], min((right - left) / column - len(str(number)) - 1, 40))}"
        ).strip()
        rooms = [
            (text, Bbox.from_bounds(x, y, column * width(text), line))
            for text in (full, str(number))
            for x in (left, max(left, right - column * width(text)))
            for y in (top, max(top, bottom - line))
        ]
        for text, room in rooms:
            if not any(room.fully_overlaps(other) for other in taken):
                ax.text(
                    room.x0 + pixels,
                    room.y0 + line / 2,
                    text,
                    va="center",
                    fontsize=ANCHOR_FONT,
                    in_layout=False,
                )
                taken.append(room)
                break


@or_why_not
def plot_anchors(account: Account, screens: Screens = None, *, ax: Axes | None = None) -> Axes:
    """`anchors`: the largest screen as the model gets it. This shows the screen's text."""
    account = Answer.of(account)
    table = _measured(anchors, account, screens)
    chart = Chart(account, table, ax, needs="anchors")
    chart.resize(SCREEN_HEIGHT, SCREEN_WIDTH)
    is_control = table["flags"].map(lambda flags: not CONTROL.isdisjoint(flags))
    styles: dict[str, dict[str, Any]] = {
        "control": {"color": COLOURS["tool_call"], "ls": "-"},
        "text": {"color": COLOURS["prefix"], "ls": ":"},
    }
    boxes = table[["left", "top", "right", "bottom"]].to_numpy()
    for (left, top, right, bottom), control in zip(boxes, is_control, strict=True):
        style = styles["control" if control else "text"]
        chart.ax.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, **style))
    for kind, style in styles.items():
        chart.ax.plot([], [], label=chart.label(kind), **style)
    chart.ax.set(xlim=(0, table.right.max()), ylim=(table.bottom.max(), 0), aspect="equal")
    _finish(
        chart, "anchors", len(table), screens, controls=is_control.sum(), texts=(~is_control).sum()
    )
    # The room for labels is known only once the figure is laid out
    chart.ax.figure.figure.draw_without_rendering()
    _label_anchors(chart.ax, table)
    mend_text(chart.ax, plain=True)
    return chart.ax


@or_why_not
def plot_ui_dumps(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """`ui_dumps`: the estimated tokens of the UI dumps in this history, as sent and pruned."""
    account = Answer.of(account)
    table = ui_dumps(to_show(account))
    chart = Chart(account, table, ax, label, needs="dumps")
    sent, pruned = sizes = table.result_tokens.sum(), table.pruned_tokens.sum()
    chart.bars(
        map(chart.label, ("as_sent", "pruned")), sizes, map(count, sizes), COLOURS["tool_result"]
    )
    share, saving = percent(table.share_of_prompts.sum(min_count=1)), percent(1 - pruned / sent)
    return chart.finish(
        "ui_dumps" if share else "ui_dumps_alone", table.dumps.sum(), share=share, saving=saving
    )
