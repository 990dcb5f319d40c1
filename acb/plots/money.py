"""Where the money went."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from acb.account import Account, once
from acb.plots.chart import COLOURS, LOW, Chart, conversation_name
from acb.plots.fonts import can_draw, drawable
from acb.report.compare import compare
from acb.report.names import source_name
from acb.stats.bill import bill, breakdown
from acb.words import money, percent, plain
from acb_gauge.table import one_line

PART_COLOURS = {
    "cache_reads": "cached",
    "new_content": "new",
    "lost_tokens": "lost",
    "side_calls": "summary",
    "output": "reply",
}
TOP_ROWS = 12
TEXT_ROOM = 0.35  # beside the longest bar


def _cost_bars(chart: Chart, names: list[str], costs: pd.Series, whole: float, colours: str | list[str]) -> None:
    currency = chart.account.settings.currency
    chart.bars(names, costs, (f"{money(cost, currency)}  {cost / whole:.0%}" for cost in costs), colours)
    chart.ax.margins(x=TEXT_ROOM)


def plot_bill(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """`bill`: the cost of each part in the chosen currency, the largest first."""
    parts = bill(account)
    parts = parts[parts > 0].sort_values(ascending=False)
    chart, whole, currency = (
        Chart(account, parts.to_frame(), ax, LOW, name=label),
        parts.sum(),
        account.settings.currency,
    )
    if parts.empty:
        return chart.missing("priced")
    names = [chart.account.say(f"bill.{name}") for name in parts.index]
    _cost_bars(chart, names, parts, whole, [COLOURS[PART_COLOURS.get(name, "cold")] for name in parts.index])
    total, share = money(whole, currency), percent(parts.iloc[0] / whole)
    return chart.finish("bill", len(account.requests), currency=currency, cost=total, part=names[0], share=share)


def _names(account: Account, table: pd.DataFrame, by: str, titles: bool) -> list[str]:
    def name(place: int, value: Any) -> str:
        if pd.isna(value) or value == "":
            return account.say("by.outside" if by == "conversation" else "by.blank")
        if by == "conversation":
            return conversation_name(account, int(str(value)), titles)
        if by == "project" and not (titles and can_draw(str(value))):
            return f"{account.say('by.project').lower()} {place}"
        return plain(source_name(account, str(value))) if by == "source" else str(value)

    return [name(place, value) for place, value in enumerate(table.name, 1)]


def plot_breakdown(
    account: Account,
    by: str = "conversation",
    *,
    titles: bool = False,
    ax: Axes | None = None,
    label: str | None = None,
) -> Axes:
    """`breakdown`: the costliest rows. Projects and titles are private, and are named only with `titles`."""
    table = breakdown(account, by).dropna(subset="cost")
    whole, shown = table.cost.sum(), table.nlargest(TOP_ROWS, "cost")
    chart = Chart(account, shown, ax, name=label)
    if not whole:
        return chart.missing("priced")
    names = _names(chart.account, shown, by, titles)
    chart.numbers = shown.assign(name=names)
    _cost_bars(chart, names, shown.cost, whole, COLOURS["cached"])
    return chart.finish(
        "breakdown",
        table.requests.sum(),
        by=chart.account.say(f"by.{by}").lower(),
        name=drawable(one_line(names[0])),
        share=percent(shown.cost.iloc[0] / whole),
        currency=account.settings.currency,
    )


def plot_compare(accounts: Mapping[str, Account], *, ax: Axes | None = None) -> Axes:
    """`compare`: each account's hit rate, with its 95% interval."""
    table = pd.DataFrame(compare(accounts)).dropna(subset="hit_rate")
    chart = Chart(once(next(iter(accounts.values()))), table.drop(columns="evidence"), ax, LOW)
    if table.empty:
        return chart.missing("rates")
    names = [drawable(one_line(str(label), 30)) for label in table.index]
    places = chart.categories(chart.ax.yaxis, names, shared=False)
    chart.ax.hlines(places, table.low, table.high, color=COLOURS["cached"], lw=2)
    chart.ax.plot(table.hit_rate, places, "o", color=COLOURS["cached"])
    chart.ax.set_ylim(places.max() + 0.5, -0.5)
    chart.percents("x", whole=False)
    kind, best = "simulated" if (table.evidence == "simulated").any() else "measured", int(table.hit_rate.argmax())
    return chart.finish(
        "compare", table.conversations.sum(), label=kind, name=names[best], rate=percent(table.hit_rate.iloc[best])
    )
