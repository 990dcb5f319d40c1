"""Where the money went: by part, by group, by account and by cause."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from acb.account import Account
from acb.agents import agent_name
from acb.answer import Answer, causes
from acb.answer.for_figures import misses_by_cause, shares_of
from acb.diagnosis.causes import CAUSES
from acb.present.labels import BILL_PARTS, NO_GROUP, NOT_LOGGED, SPENT
from acb.present.plots.bars import draw_bars, rows_for
from acb.present.plots.chart import COLOURS, Chart, conversation_name, to_show
from acb.present.plots.fonts import can_draw
from acb.present.plots.layout import cut
from acb.present.text.compare import compare
from acb.stats.bill import breakdown
from acb.stats.groups import BY, PRIVATE
from acb.stats.rates import calls
from acb.words import count, money, percent, phrase, plain

# The key in COLOURS for each part of the bill, each kind of spending and each cause.
CONCEPTS = {
    "cache_reads": "cached",
    "new_content": "new",
    "lost_tokens": "lost",
    "side_calls": "summary",
    "output": "output",
    "unlogged_output": "output",
    "start": "prefix",
    "summary": "summary",
    "tool": "tool_result",
    "user": "user",
    "notice": "notice",
    "inherited": "inherited",
    "replies": "thinking",
    "none": "new",
    "cold_start": "cold",
    "side_request": "cold",
    "unknown": "cold",
}
TOP_ROWS = 10
TOOL_COLUMNS = 24


def _colours(names: Iterable[str], otherwise: str = "cold") -> list[str]:
    return [COLOURS[CONCEPTS.get(name, otherwise)] for name in names]


def _cost_bars(
    chart: Chart, names: list[str], costs: pd.Series, shares: pd.Series, colours: Any
) -> None:
    currency = chart.account.settings.currency
    texts = [
        f"{money(cost, currency)}  {percent(share)}"
        for cost, share in zip(costs, shares, strict=True)
    ]
    draw_bars(chart, names, costs, texts, colours)


def plot_bill(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Draw `bill`: the cost of each part in the chosen currency, the largest first.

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
    >>> ax = acb.plot_bill(account)
    >>> print(ax.get_title("left"))
    The largest part of $0.97: output (40.1%)
    """
    answer = Answer.of(account)
    parts = answer.bill[answer.bill > 0].sort_values(ascending=False)
    chart = Chart(answer, parts.to_frame(), ax, label)
    if parts.empty:
        return chart.missing(chart.say("It needs a price for the model."))
    currency = answer.settings.currency
    names = [chart.say(BILL_PARTS[name]) for name in parts.index]
    shares = shares_of(parts)
    _cost_bars(chart, names, parts, shares, _colours(parts.index))
    title = chart.say(
        "The largest part of {cost}: {name} ({share})",
        cost=money(parts.sum(), currency),
        name=names[0],
        share=percent(shares.iloc[0]),
    )
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (requests)", n=int(calls(answer.requests).sum())),
        x_label=chart.say("Cost ({currency})", currency=currency),
    )


def _plot_spent(chart: Chart, priced_title: str, counted: str, requests: int) -> Axes:
    """The largest rows of the chart's table: by cost or, without a price, by tokens."""
    table = chart.numbers
    if not table.tokens[table.kind != "other"].sum():
        return chart.missing(chart.say("It needs single requests in conversations, not turn sums."))
    currency = chart.account.settings.currency
    is_priced = bool(table.cost.sum())
    if is_priced:
        top = table.assign(share=shares_of(table.cost)).dropna(subset="cost").head(TOP_ROWS)
    else:
        top = table.assign(share=shares_of(table.tokens)).nlargest(TOP_ROWS, "tokens")
    names = [
        chart.say(SPENT[kind], tool=cut(str(tool), TOOL_COLUMNS))
        for kind, tool in zip(top.kind, top["name"], strict=True)
    ]
    largest = {"name": cut(names[0]), "share": percent(top.share.iloc[0])}
    note = ""
    if len(top) < len(table):
        note = chart.say("; the largest {shown} of {n} parts", shown=len(top), n=len(table))
    if is_priced:
        _cost_bars(chart, names, top.cost, top.share, _colours(top.kind))
        return chart.finish(
            chart.say(priced_title, cost=money(table.cost.sum(), currency), **largest),
            counted=chart.say(counted, n=requests),
            note=note,
            x_label=chart.say("Cost ({currency})", currency=currency),
        )
    draw_bars(chart, names, top.share, map(percent, top.share), _colours(top.kind))
    return chart.finish(
        chart.say("The largest part of the prompts is: {name} ({share})", **largest),
        counted=chart.say("n = {n:,} (chat requests)", n=requests),
        note=note,
        x_label=chart.say("Share of all prompt tokens (%)"),
        x="share",
    )


def plot_context_costs(
    account: Account, *, titles: bool = False, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw the top of `context_costs`, by cost or, without a price, by tokens.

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
    >>> ax = acb.plot_context_costs(account)
    >>> print(ax.get_title("left"))
    The largest part of the $0.35 paid for prompts: re-reading read_file results
    (41.6%)
    """
    answer = to_show(account, titles)
    return _plot_spent(
        Chart(answer, answer.context, ax, label),
        priced_title=phrase("The largest part of the {cost} paid for prompts: {name} ({share})"),
        counted=phrase("n = {n:,} (chat requests)"),
        requests=int(calls(answer.requests.query("purpose == 'chat'")).sum()),
    )


def plot_spending(answer: Answer, *, ax: Axes | None = None) -> Axes:
    """`plot_context_costs` with the rest of the bill, as the report's table has it."""
    return _plot_spent(
        Chart(answer, answer.spending, ax),
        priced_title=phrase("The largest part of {cost}: {name} ({share})"),
        counted=phrase("n = {n:,} (requests)"),
        requests=int(calls(answer.requests).sum()),
    )


def _group_name(account: Account, by: str, place: int, value: Any, titles: bool) -> str:
    if pd.isna(value) or value == "":
        return account.say(NO_GROUP.get(by, NOT_LOGGED))
    if by == "conversation":
        return conversation_name(account, int(value), titles)
    if by == "source":
        return plain(agent_name(value, account.settings.lang))
    if by in PRIVATE and not (titles and can_draw(value)):
        return f"{account.say(BY[by].heading).lower()} {place}"
    return str(value)


def plot_breakdown(
    account: Account,
    by: str = "conversation",
    *,
    titles: bool = False,
    ax: Axes | None = None,
    label: str | None = None,
) -> Axes:
    """Draw the costliest rows of `breakdown`, in the chosen currency.

    Parameters
    ----------
    account : Account
    by : str
        What to split the bill by, as for `breakdown`.
    titles : bool
        Give the real titles, projects and paths, which are private.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    label : str, optional
        The account's name, where several share one Axes.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_breakdown(account, "model")
    >>> print(ax.get_title("left"))
    By model, the costliest is deepseek-flash (100.0%)
    """
    answer = to_show(account, titles)
    table = breakdown(answer, by).dropna(subset="cost").reset_index(drop=True)
    groups = table[table["name"] != ""] if by == "tool" else table  # the rest is no tool
    top = groups.nlargest(TOP_ROWS, "cost")
    chart = Chart(answer, top, ax, label)
    if not table.cost.sum():
        return chart.missing(chart.say("It needs a price for the model."))
    if top.empty:
        return chart.missing(chart.say("It needs single requests in conversations, not turn sums."))
    names = [
        _group_name(chart.account, by, place, value, titles)
        for place, value in enumerate(top["name"], 1)
    ]
    chart.numbers = top.assign(name=names).reset_index(drop=True)
    shares = shares_of(table.cost).loc[top.index]
    _cost_bars(chart, names, top.cost, shares, COLOURS["cached"])
    title = chart.say(
        "By {by}, the costliest is {name} ({share})",
        by=chart.say(BY[by].heading).lower(),
        name=cut(names[0]),
        share=percent(shares.iloc[0]),
    )
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (requests)", n=int(table.requests.sum())),
        x_label=chart.say("Cost ({currency})", currency=answer.settings.currency),
    )


def plot_compare(accounts: Mapping[str, Account], *, ax: Axes | None = None) -> Axes:
    """Draw `compare`: each account's hit rate, with its 95% interval.

    Parameters
    ----------
    accounts : dict of str to Account
        Each account under your own label for it.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_compare({"one": account.where(conversation=1), "all": account})
    >>> print(ax.get_title("left"))
    The highest hit rate: one (89.6%)
    """
    table = pd.DataFrame(compare(accounts)).dropna(subset="hit_rate")
    first = next(iter(accounts.values()))
    chart = Chart(first, table.drop(columns="evidence"), ax)
    if table.empty:
        return chart.missing(chart.say("It needs conversations with a reported cache figure."))
    rows = rows_for(chart, map(str, table.index), shared=False)
    chart.ax.hlines(rows, table.low, table.high, color=COLOURS["cached"], lw=2)
    chart.ax.plot(table.hit_rate, rows, "o", color=COLOURS["cached"])
    title = chart.say(
        "The highest hit rate: {name} ({rate})",
        name=cut(str(table.hit_rate.idxmax())),
        rate=percent(table.hit_rate.max()),
    )
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (conversations)", n=int(table.conversations.sum())),
        evidence="simulated" if (table.evidence == "simulated").any() else "measured",
        x_label=chart.say("Hit rate, with its 95% interval (%)"),
        x="share",
    )


def plot_causes(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Draw `causes`: the uncached tokens by cause.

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
    >>> ax = acb.plot_causes(account)
    >>> print(ax.get_title("left"))
    The largest share of uncached tokens: new content (46.2%)
    """
    table = causes(account).dropna(subset="tokens").sort_values("tokens", ascending=False)
    chart = Chart(account, table, ax, label)
    shown = table[table.tokens > 0]
    if shown.empty:
        return chart.missing(chart.say("It needs conversations with a reported cache figure."))
    names = [chart.say(CAUSES[cause].label) for cause in shown.index]
    colours = np.where(shown.can_act, COLOURS["can_act"], _colours(shown.index, "lost"))
    draw_bars(chart, names, shown.tokens, map(count, shown.tokens), colours)
    if shown.can_act.any():
        chart.key("s", "can_act", chart.say("you can act"))
    title = chart.say(
        "The largest share of uncached tokens: {cause} ({share})",
        cause=names[0],
        share=percent(shares_of(shown.tokens).iloc[0]),
    )
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (requests with a cache figure)", n=int(table.requests.sum())),
        x_label=chart.say("Uncached tokens"),
    )


def plot_missed(answer: Answer, *, ax: Axes | None = None) -> Axes:
    """`plot_causes` without what was never there to be read, as the report's table has it."""
    table = misses_by_cause(answer)
    chart = Chart(answer, table, ax)
    if table.empty:
        return chart.missing(chart.say("It needs conversations with a reported cache figure."))
    currency = answer.settings.currency
    names = table.index.to_series().map(lambda cause: chart.say(CAUSES[cause].label))
    if (table.cost > 0).all():
        lengths = table.cost
        texts = [money(cost, currency) for cost in lengths]
        title = phrase("The costliest cause of misses: {cause}")
        x_label = chart.say("Extra cost ({currency})", currency=currency)
    else:
        lengths = table.tokens
        texts = list(map(count, lengths))
        title = phrase("The cause that lost most tokens: {cause}")
        x_label = chart.say("Tokens")
    colours = np.where(table.can_act, COLOURS["can_act"], COLOURS["lost"])
    draw_bars(chart, names, lengths, texts, colours)
    if table.can_act.any():
        chart.key("s", "can_act", chart.say("you can act"))
    return chart.finish(
        chart.say(title, cause=names.iloc[int(lengths.argmax())]),
        counted=chart.say("n = {n:,} (misses)", n=len(answer.losses)),
        x_label=x_label,
    )
