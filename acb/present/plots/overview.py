"""Where the money and the cache went: in all, in one conversation, and over time."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter, DayLocator, date2num

from acb.account import Account
from acb.agents import agent_name
from acb.answer import Answer, causes
from acb.answer.for_figures import losing_pause, model_switches, prompt_layers, shares_of
from acb.diagnosis.causes import CAUSES, TRIGGERS
from acb.diagnosis.terms import BAND_REQUESTS, GAP_EDGES
from acb.present.labels import BILL_PARTS, SPENT
from acb.present.plots.bars import categories, draw_bars, rows_for
from acb.present.plots.chart import COLOURS, THIS_ACCOUNT, Chart, conversation_name, to_show
from acb.present.plots.fonts import can_draw
from acb.present.plots.layout import cut
from acb.present.text.clauses import conversation_label, duration, measure_name
from acb.present.text.compare import compare
from acb.providers import MINUTE
from acb.stats.anatomy import choose_conversation, conversation, prompt_parts
from acb.stats.before_after import drop_began
from acb.stats.bill import breakdown
from acb.stats.groups import BY, PRIVATE
from acb.stats.rates import cache_decay, calls, hit_rate, share_by_day, triggers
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
# The layers of a prompt, by what the cache did and by what they hold.
CACHE_LAYERS = {
    "cached": phrase("cached"),
    "new": phrase("new"),
    "cold": phrase("cold"),
    "lost": phrase("lost"),
    "uncached": phrase("uncached, cause unknown"),
}
PART_LAYERS = {
    "prefix": phrase("what the chat started with"),
    "inherited": phrase("inherited history"),
    "summary": phrase("summary"),
    "user": phrase("user text"),
    "notice": phrase("the agent's notices"),
    "output": phrase("the model's own output"),
    "reply": phrase("replies"),
    "thinking": phrase("thinking"),
    "tool_call": phrase("tool calls"),
    "tool_result": phrase("tool results"),
    "other": phrase("not shown by the log"),
}
MODEL_STYLES = ("o-", "s--", "^:", "v-.", "P-")
LIFETIME_LINES = (("o-", "cached"), ("s--", "lost"), ("^:", "tool_result"), ("v-.", "summary"))
TOP_ROWS = 10
TOOL_COLUMNS = 24
MODEL_COLUMNS = 28
SHIFT = 0.15  # of a row, between one account's marks and the next's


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
    The largest part of $0.9690: output (40.1%)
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
    The largest part of the $0.3461 paid for prompts: re-reading read_file results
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
        return account.say("(in none)" if by == "conversation" else "(not logged)")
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
    top = table.nlargest(TOP_ROWS, "cost")
    chart = Chart(answer, top, ax, label)
    if not table.cost.sum():
        return chart.missing(chart.say("It needs a price for the model."))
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
    """Draw `causes`: the uncached tokens by cause, each with its cost.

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
    currency = account.settings.currency
    texts = [money(row.cost, currency) or count(row.tokens) for row in shown.itertuples()]
    colours = np.where(shown.can_act, COLOURS["can_act"], _colours(shown.index, "lost"))
    draw_bars(chart, names, shown.tokens, texts, colours)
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
        x_label=chart.say("Uncached tokens, each bar with its cost"),
    )


def _stack(chart: Chart, layers: pd.DataFrame, labels: dict[str, str]) -> None:
    """A step-shaped layer for each column that holds anything.

    Unlike bars, this is fast for thousands of requests.
    """
    layers = layers.astype(float).fillna(0)
    layers = layers.loc[:, layers.sum() > 0]
    edges = [*(layers.index - 0.5), layers.index[-1] + 0.5]
    heights = pd.concat([layers, layers.tail(1)])  # the last step needs its far edge too
    chart.ax.stackplot(
        edges,
        heights.T.to_numpy(),
        step="post",
        labels=[chart.say(labels[name]) for name in layers.columns],
        colors=[COLOURS.get(name, COLOURS["cold"]) for name in layers.columns],
        linewidth=0,
    )


def _which_chat(chart: Chart, number: int) -> str:
    """A note for the caption, by which the user finds the conversation again."""
    label = conversation_label(chart.account, number, private=False)
    return chart.say("; {label}, without subagents and side calls", label=label)


def plot_conversation(
    account: Account,
    number: int | None = None,
    *,
    titles: bool = False,
    ax: Axes | None = None,
    label: str | None = None,
) -> Axes:
    """Draw `conversation`: each request's prompt in tokens, as cached, new, cold and lost.

    Parameters
    ----------
    account : Account
    number : int, optional
        The conversation. By default, the one that `conversation` picks.
    titles : bool
        Give the conversation's title in place of its number.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    label : str, optional
        The account's name, where several share one Axes.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_conversation(account, 1)
    >>> print(ax.get_title("left"))
    In conversation 1, 94.4% of the prompt came from cache
    """
    answer = to_show(account, titles)
    table = conversation(answer, number)
    chart = Chart(answer, table, ax, label)
    prompts = table.prompt_tokens
    if not prompts.sum():
        return chart.missing(chart.say("It needs conversations with a reported cache figure."))
    _stack(chart, prompt_layers(table), CACHE_LAYERS)
    above_summaries = prompts[table.after_summary] + 0.04 * prompts.max()
    above_switches = prompts[model_switches(table)] + 0.1 * prompts.max()
    chart.line(above_summaries, "v", "summary", chart.say("summary"), ms=8)
    chart.line(above_switches, "X", "model", chart.say("model switch"), ms=8)
    shown = choose_conversation(answer, number).number
    title = chart.say(
        "In {name}, {rate} of the prompt came from cache",
        name=conversation_name(answer, shown, titles),
        rate=percent(hit_rate(table)),
    )
    has_turns = (table.grain == "turn").any()
    return chart.finish(
        title,
        counted=chart.say(
            "n = {n:,} (rows)" if has_turns else "n = {n:,} (requests)", n=len(table)
        ),
        note=_which_chat(chart, shown),
        x_label=chart.say("Turn (the sum of its requests)" if has_turns else "Request"),
        y_label=chart.say("Prompt (tokens)"),
        x="count",
    )


def plot_prompt_parts(
    account: Account,
    number: int | None = None,
    *,
    titles: bool = False,
    ax: Axes | None = None,
    label: str | None = None,
) -> Axes:
    """Draw `prompt_parts`: what each request's prompt holds, in tokens.

    Parameters
    ----------
    account : Account
    number : int, optional
        The conversation. By default, the one that `conversation` picks.
    titles : bool
        Give the conversation's title in place of its number.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    label : str, optional
        The account's name, where several share one Axes.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_prompt_parts(account, 1)
    >>> print(ax.get_title("left"))
    In conversation 1, the largest part of the prompts is: tool results (38.3%)
    """
    answer = Answer.of(account)
    table = prompt_parts(answer, number)
    chart = Chart(answer, table, ax, label)
    if table.prefix.isna().all() or not table.any(axis=None):
        return chart.missing(chart.say("It needs single requests in conversations, not turn sums."))
    # Where the log does not tell thinking from the reply, `reply` holds both.
    layers = table if table.thinking.count() else table.rename(columns={"reply": "output"})
    _stack(chart, layers, PART_LAYERS)
    shares = shares_of(layers.sum())
    shown = choose_conversation(answer, number).number
    title = chart.say(
        "In {name}, the largest part of the prompts is: {kind} ({share})",
        name=conversation_name(answer, shown, titles),
        kind=chart.say(PART_LAYERS[str(shares.idxmax())]),
        share=percent(shares.max()),
    )
    has_turns = (conversation(answer, number).grain == "turn").any()
    return chart.finish(
        title,
        counted=chart.say(
            "n = {n:,} (rows)" if has_turns else "n = {n:,} (requests)", n=len(table)
        ),
        note=_which_chat(chart, shown),
        x_label=chart.say("Turn (the mean of its requests)" if has_turns else "Request"),
        y_label=chart.say("Prompt (tokens)"),
        x="count",
    )


def _show_days(ax: Axes, first: pd.Timestamp, last: pd.Timestamp) -> None:
    days = (last - first).days
    margin = pd.Timedelta(days=days // 30 + 1)
    ax.set_xlim(date2num(first - margin), date2num(last + margin))
    ax.xaxis.set_major_locator(DayLocator(interval=days // 3 + 1))
    ax.xaxis.set_major_formatter(DateFormatter("%Y-%m-%d"))


def plot_share_by_day(
    account: Account, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw `share_by_day`: the hit rate of the five most used models, and when a drop began.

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
    >>> ax = acb.plot_share_by_day(account)
    >>> print(ax.get_title("left"))
    The hit rate shows no lasting drop
    """
    answer = to_show(account)
    table = share_by_day(answer)
    chart = Chart(answer, table, ax, label)
    if table.empty:
        return chart.missing(chart.say("It needs conversations with a reported cache figure."))
    models = table.groupby("model").prompt_tokens.sum().nlargest(len(MODEL_STYLES)).index
    for model, style in zip(models, MODEL_STYLES, strict=False):
        rates = table.hit_rate.xs(model, level="model")
        face = "auto" if model == models[0] else "none"
        chart.line(rates, style, "cached", cut(model, MODEL_COLUMNS), lw=1, mfc=face)
    days = table.index.get_level_values("day")
    switches = pd.Series(0.02, days[table.switches > 0])
    chart.line(switches, "X", "model", chart.say("model switch"), markersize=9)
    _show_days(chart.ax, days[0], days[-1])
    began = drop_began(answer)
    if began:
        chart.ax.axvline(date2num(began), color=COLOURS["can_act"], label=chart.say("drop began"))
        title = chart.say("The hit rate began to drop on {day}", day=began)
    elif days[-1] > days[0]:
        title = chart.say("The hit rate shows no lasting drop")
    else:
        title = chart.say("One day of history shows no trend")
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (requests)", n=int(table.requests.sum())),
        x_label=chart.say("Day"),
        y_label=chart.say("Hit rate (%)"),
        y="rate",
    )


def plot_before_after(
    account: Account, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw `before_after`: how the hit rate and each loss changed, in percentage points.

    Each change has its 95% interval. The account needs the setting `fix_date`.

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
    >>> ax = acb.plot_before_after(account.tweak(fix_date="2026-11-07"))
    >>> print(ax.get_title("left"))
    Hit rate: 89.6% before 2026-11-07, 89.3% since; allowing for length, +0.0 points
    """
    table = Answer.of(account).before_after
    shares = table.drop("cost_per_request", errors="ignore").dropna(subset="change")
    chart = Chart(account, table, ax, label)
    if shares.empty:
        return chart.missing(
            chart.say("It needs the setting fix_date, with requests on both sides of it.")
        )
    names = [measure_name(chart.account, name) for name in shares.index]
    rows = rows_for(chart, names) + SHIFT * len(chart.earlier)
    colours = [COLOURS["cached" if name == "hit_rate" else "lost"] for name in shares.index]
    points = 100 * shares[["change", "low", "high"]]
    chart.ax.hlines(rows, points.low, points.high, colors=colours, linewidth=2)
    chart.ax.scatter(points.change, rows, color=colours, zorder=3, label=chart.say(THIS_ACCOUNT))
    chart.ax.axvline(0, color="black", lw=0.8)
    hits = shares.iloc[0]
    title = chart.say(
        "Hit rate: {before} before {date}, {after} since; allowing for length, "
        "{change:+z.1f} points",
        before=percent(hits.raw_before),
        after=percent(hits.raw_after),
        date=account.settings.fix_date,
        change=points.change.iloc[0],
    )
    requests = int(hits.requests_before + hits.requests_after)
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (requests)", n=requests),
        x_label=chart.say("Change allowing for length, with its 95% interval (points)"),
    )


def plot_triggers(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Draw `triggers`: how often a big loss follows each event, and how often it follows none.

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
    >>> ax = acb.plot_triggers(acb.load(acb.FAULTY_SAMPLE))
    >>> print(ax.get_title("left"))
    The costliest losses follow a new turn: 46.2% of those lose
    """
    table = triggers(account)
    chart = Chart(account, table, ax, label)
    if not table.losses.any():
        return chart.missing(
            chart.say("It needs a log that shows turns or events between requests.")
        )
    names = [chart.say(TRIGGERS[name]) for name in table.index]
    texts = [
        chart.say("{losses:,} of {requests:,}", losses=row.losses, requests=row.requests)
        for row in table.itertuples()
    ]
    draw_bars(chart, names, table.loss_rate, texts, COLOURS["lost"])
    base_rate = table.base_rate.iloc[0]
    if pd.notna(base_rate):
        no_event = chart.say("after no event: {rate}", rate=percent(base_rate))
        chart.ax.axvline(base_rate, color=COLOURS["model"], ls="--", lw=1, label=no_event)
    title = chart.say(
        "The costliest losses follow {trigger}: {rate} of those lose",
        trigger=names[0],
        rate=percent(table.loss_rate.iloc[0]),
    )
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (requests after an event)", n=int(table.requests.sum())),
        x_label=chart.say("Requests with a big loss (%)"),
        x="rate",
    )


def _pause_names(chart: Chart) -> list[str]:
    ends = [duration(chart.account, edge) for edge in GAP_EDGES[1:-1]]
    names = [chart.say("to {gap}", gap=end) for end in ends]
    return [*names, chart.say("over {gap}", gap=ends[-1])]


def _lifetime_name(chart: Chart, minutes: Any) -> str:
    if not minutes:
        return chart.say("a cache that fades")
    return chart.say("lasts {lifetime}", lifetime=duration(chart.account, minutes * MINUTE))


def plot_cache_decay(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Draw `cache_decay`: the share of requests with a big loss, by the pause before them.

    Each lifetime of the cache has its own line.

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
    >>> ax = acb.plot_cache_decay(account)
    >>> print(ax.get_title("left"))
    No pause here makes most requests lose
    """
    table = cache_decay(account)
    chart = Chart(account, table, ax, label)
    if table.empty:
        return chart.missing(
            chart.say("It needs requests that follow another in their conversation.")
        )
    places = categories(chart, chart.ax.xaxis, _pause_names(chart))
    band_numbers = np.searchsorted(GAP_EDGES, (table.gap_from * MINUTE).round())
    table = table.set_axis(places[band_numbers])
    lifetimes = table.groupby(table.lifetime_minutes.fillna(0))
    for (minutes, bands), (style, colour) in zip(lifetimes, LIFETIME_LINES, strict=False):
        chart.line(bands.loss_rate, style, colour, _lifetime_name(chart, minutes))
        marker = style[0]
        chart.line(bands.loss_rate[bands.requests < BAND_REQUESTS], marker, colour, mfc="white")
    if (table.requests < BAND_REQUESTS).any():
        hollow = chart.say("hollow: under {least} requests", least=BAND_REQUESTS)
        chart.key("o", "published", hollow, mfc="white")
    chart.ax.tick_params("x", labelsize=8)
    chart.ax.set_xlim(-0.5, len(places) - 0.5)
    pause = losing_pause(table)
    if pd.isna(pause):
        title = chart.say("No pause here makes most requests lose")
    elif pause == 0:
        title = chart.say("Most requests lose even without a pause")
    else:
        gap = duration(chart.account, pause * MINUTE)
        title = chart.say("Most requests lose after a pause of over {gap}", gap=gap)
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (requests)", n=int(table.requests.sum())),
        x_label=chart.say("Pause before the request"),
        y_label=chart.say("Requests with a big loss (%)"),
        y="rate",
    )
