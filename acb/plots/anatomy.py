"""What a prompt is made of, and what its tools cost."""

from matplotlib.axes import Axes

from acb.account import Account
from acb.plots.chart import COLOURS, Chart, conversation_name
from acb.plots.overview import stack
from acb.stats.anatomy import prompt_parts, slow_start, tool_costs, unused_tools
from acb.stats.timeline import choose_conversation
from acb.words import count, money, percent

TOP = 10


def plot_prompt_parts(
    account: Account, number: int | None = None, *, titles: bool = False, ax: Axes | None = None
) -> Axes:
    table = prompt_parts(account, number)
    chart = Chart(account, table, ax)
    if table.empty:
        return chart.missing("text")
    shares = table.sum() / table.sum().sum()
    stack(chart, table.loc[:, shares > 0], [COLOURS[kind] for kind in shares.index[shares > 0]])
    name = conversation_name(account, choose_conversation(account, number).number, titles)
    return chart.finish("parts", len(table), name=name, kind=chart.label(shares.idxmax()), share=percent(shares.max()))


def plot_tool_costs(account: Account, *, ax: Axes | None = None) -> Axes:
    table = tool_costs(account)
    chart, top = Chart(account, table, ax), table.head(TOP)
    if table.empty:
        return chart.missing("tools")
    texts = (money(row.cost, account.settings.currency) or count(row.carried_tokens) for row in top.itertuples())
    chart.bars(top.index, top.carried_tokens, texts, COLOURS["tool_result"])
    chart.thousands("x")
    return chart.finish("tools", table.calls.sum(), tool=top.index[0])


def plot_unused_tools(account: Account, *, ax: Axes | None = None) -> Axes:
    table = unused_tools(account)
    chart, top = Chart(account, table, ax), table.head(TOP)
    if table.empty:
        return chart.missing("offered")
    chart.bars(top.index, top.tokens_per_step, map(count, top.tokens_per_step), COLOURS["prefix"])
    return chart.finish("unused", len(table), tools=len(table), tokens=count(table.tokens_per_step.sum()))


def plot_slow_start(account: Account, *, ax: Axes | None = None) -> Axes:
    table = slow_start(account).sort_values("mean_looks", ascending=False)
    chart = Chart(account, table, ax, (8, 3))
    if table.empty:
        return chart.missing("writes")
    texts = (f"{row.mean_looks:.1f} (n = {row.turns})" for row in table.itertuples())
    chart.bars(table.index, table.mean_looks, texts, COLOURS["tool_call"])
    chart.ax.set_xlim(0, max(1.4 * table.mean_looks.max(), 1))
    return chart.finish("slow_start", table.turns.sum(), model=table.index[0], looks=table.mean_looks.iloc[0])
