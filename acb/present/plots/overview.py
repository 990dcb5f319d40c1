"""The figures of an answer: where the money and the cache went, in all, in one conversation and
over time.

Every plot draws on `ax` if given. There `label` names the account, and a second account gets a
colour of its own.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter, DayLocator, date2num

from acb.account import Account
from acb.agents import agent_name
from acb.answer import Answer, causes
from acb.diagnosis.terms import BAND_REQUESTS, GAP_EDGES
from acb.present.plots.chart import COLOURS, Chart, conversation_name, cut, or_why_not, to_show
from acb.present.plots.fonts import can_draw
from acb.present.text.clauses import conversation_label, duration, measure_name
from acb.present.text.compare import compare
from acb.providers import MINUTE
from acb.stats.anatomy import choose_conversation, conversation, prompt_parts, share_by_day
from acb.stats.before_after import drop_began
from acb.stats.bill import breakdown
from acb.stats.context import context_costs
from acb.stats.groups import PRIVATE
from acb.stats.rates import cache_decay, calls, hit_rate, triggers
from acb.words import count, money, percent, plain

# The colour of each part of the bill, of the prompts, and of the uncached tokens.
CONCEPTS = {
    **{
        "cache_reads": "cached",
        "new_content": "new",
        "lost_tokens": "lost",
        "side_calls": "summary",
    },
    **{
        "start": "prefix",
        "summary": "summary",
        "output": "output",
        "tool": "tool_result",
        "user": "user",
    },
    **{"notice": "notice", "inherited": "inherited", "unlogged_output": "output"},
    **{
        "replies": "thinking",
        "none": "new",
        "cold_start": "cold",
        "side_request": "cold",
        "unknown": "cold",
    },
}
LINES = ("o-", "cached"), ("s--", "lost"), ("^:", "tool_result"), ("v-.", "summary")
TOP_ROWS, TOP_MODELS = 10, 5
TOOL_COLUMNS = 24
SHIFT = 0.15  # of a row, between one account's marks and the next's


def _colours(names: Iterable[str], otherwise: str = "cold") -> list[str]:
    return [COLOURS[CONCEPTS.get(name, otherwise)] for name in names]


def _cost_bars(
    chart: Chart, names: list[str], costs: pd.Series, whole: float, colours: Any
) -> dict[str, Any]:
    """Each cost with its share of the whole. Returns what the title says of the first."""
    currency = chart.account.settings.currency
    chart.bars(
        names,
        costs,
        (f"{money(cost, currency)}  {percent(cost / whole)}" for cost in costs),
        colours,
    )
    return {
        "name": cut(names[0]),
        "share": percent(costs.iloc[0] / whole),
        "cost": money(whole, currency),
        "currency": currency,
    }


@or_why_not
def plot_bill(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """`bill`: the cost of each part in the chosen currency, the largest first."""
    parts = Answer.of(account).bill.loc[lambda cost: cost > 0].sort_values(ascending=False)
    chart = Chart(account, parts.to_frame(), ax, label, needs="priced")
    names = [chart.account.say(f"bill.{name}") for name in parts.index]
    largest = _cost_bars(chart, names, parts, parts.sum(), _colours(parts.index))
    return chart.finish("bill", calls(account.requests).sum(), **largest)


@or_why_not
def _plot_parts(
    name: str, account: Account, table: pd.DataFrame, ax: Axes | None, label: str | None
) -> Axes:
    """The largest rows of `context_costs` or of the whole spending, by cost or, without a price, by
    tokens."""
    chart = Chart(
        account, table, ax, label, needs="growth", has=table.tokens[table.kind != "other"].sum()
    )
    top = (
        table.dropna(subset="cost").head(TOP_ROWS)
        if table.cost.sum()
        else table.nlargest(TOP_ROWS, "tokens")
    )
    names = [
        chart.account.say(f"spent.{row.kind}", tool=cut(str(row.name), TOOL_COLUMNS))
        for row in top.itertuples()
    ]
    note = chart.label("largest", shown=len(top), n=len(table)) if len(top) < len(table) else ""
    requests = calls(
        account.requests if name == "spending" else account.requests.query("purpose == 'chat'")
    ).sum()
    if whole := table.cost.sum():
        return chart.finish(
            name,
            requests,
            note=note,
            **_cost_bars(chart, names, top.cost, whole, _colours(top.kind)),
        )
    shares = top.tokens / table.tokens.sum()
    chart.bars(names, shares, map(percent, shares), _colours(top.kind))
    return chart.finish(
        "context_tokens",
        requests,
        x="share",
        note=note,
        name=cut(names[0]),
        share=percent(shares.iloc[0]),
    )


def plot_context_costs(
    account: Account, *, titles: bool = False, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """The top of `context_costs`, by cost or, without a price, by tokens. `titles` names private
    tools."""
    account = Answer.of(account)
    account = to_show(account, titles)
    return _plot_parts("context", account, context_costs(account), ax, label)


def plot_spending(account: Account, *, ax: Axes | None = None) -> Axes:
    """The same with the rest of the bill, as the answer's table has it."""
    return _plot_parts("spending", account, Answer.of(account).spending, ax, None)


def _row_name(account: Account, by: str, place: int, value: Any, titles: bool) -> str:
    if pd.isna(value) or value == "":
        return account.say("(in none)" if by == "conversation" else "(not logged)")
    if by == "conversation":
        return conversation_name(account, int(value), titles)
    if by in PRIVATE and not (titles and can_draw(value)):
        return f"{account.say(f'by.{by}').lower()} {place}"
    return plain(agent_name(value, account.settings.lang)) if by == "source" else str(value)


@or_why_not
def plot_breakdown(
    account: Account,
    by: str = "conversation",
    *,
    titles: bool = False,
    ax: Axes | None = None,
    label: str | None = None,
) -> Axes:
    """`breakdown`: the costliest rows. Titles, projects and paths are private, and are named only
    with `titles`."""
    account = Answer.of(account)
    account = to_show(account, titles)
    table = breakdown(account, by).dropna(subset="cost")
    top = table.nlargest(TOP_ROWS, "cost")
    chart = Chart(account, top, ax, label, needs="priced", has=table.cost.sum())
    names = [
        _row_name(chart.account, by, place, value, titles)
        for place, value in enumerate(top.name, 1)
    ]
    chart.numbers = top.assign(name=names).reset_index(drop=True)
    largest = _cost_bars(chart, names, top.cost, table.cost.sum(), COLOURS["cached"])
    return chart.finish(
        "breakdown", table.requests.sum(), by=chart.account.say(f"by.{by}").lower(), **largest
    )


@or_why_not
def plot_compare(accounts: Mapping[str, Account], *, ax: Axes | None = None) -> Axes:
    """`compare`: each account's hit rate, with its 95% interval."""
    table = pd.DataFrame(compare(accounts)).dropna(subset="hit_rate")
    chart = Chart(next(iter(accounts.values())), table.drop(columns="evidence"), ax, needs="rates")
    places = chart.rows_for(map(str, table.index), shared=False)
    chart.ax.hlines(places, table.low, table.high, color=COLOURS["cached"], lw=2)
    chart.ax.plot(table.hit_rate, places, "o", color=COLOURS["cached"])
    kind = "simulated" if (table.evidence == "simulated").any() else "measured"
    name, rate = cut(str(table.hit_rate.idxmax())), percent(table.hit_rate.max())
    return chart.finish(
        "compare", table.conversations.sum(), x="share", evidence=kind, name=name, rate=rate
    )


@or_why_not
def plot_causes(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """`causes`: the uncached tokens by cause, each with its cost."""
    account = Answer.of(account)
    table = causes(account).dropna(subset="tokens").sort_values("tokens", ascending=False)
    chart, shown = (
        Chart(account, table, ax, label, needs="rates", has=table.tokens.sum()),
        table[table.tokens > 0],
    )
    names = [chart.account.say(f"cause.{cause}") for cause in shown.index]
    texts = (
        money(row.cost, account.settings.currency) or count(row.tokens)
        for row in shown.itertuples()
    )
    chart.bars(
        names,
        shown.tokens,
        texts,
        np.where(shown.can_act, COLOURS["can_act"], _colours(shown.index, "lost")),
    )
    if shown.can_act.any():
        chart.ax.plot([], [], "s", color=COLOURS["can_act"], label=chart.label("can_act"))
    share = percent(shown.tokens.iloc[0] / shown.tokens.sum())
    return chart.finish("causes", table.requests.sum(), cause=names[0], share=share)


def _stack(chart: Chart, layers: pd.DataFrame) -> None:
    """A step-shaped layer for each column that holds anything. Unlike bars, this is fast for
    thousands of requests."""
    layers = layers.astype(float).fillna(0).loc[:, lambda table: table.sum() > 0]
    edges, heights = (
        [*(layers.index - 0.5), layers.index[-1] + 0.5],
        pd.concat([layers, layers.tail(1)]).T.to_numpy(),
    )
    labels, colours = (
        map(chart.label, layers.columns),
        [COLOURS.get(name, COLOURS["cold"]) for name in layers.columns],
    )
    chart.ax.stackplot(edges, heights, step="post", labels=labels, colors=colours, linewidth=0)


def _naming(chart: Chart, number: int | None, titles: bool) -> dict[str, Any]:
    """A conversation's name for the title, and for the caption what finds it again."""
    number = choose_conversation(chart.account, number).number
    found_by = chart.label(
        "main_chat", label=conversation_label(chart.account, number, private=False)
    )
    return {"name": conversation_name(chart.account, number, titles), "note": found_by}


@or_why_not
def plot_conversation(
    account: Account,
    number: int | None = None,
    *,
    titles: bool = False,
    ax: Axes | None = None,
    label: str | None = None,
) -> Axes:
    """`conversation`: each request's prompt in tokens, split into cached, new, cold and lost."""
    account = Answer.of(account)
    account = to_show(account, titles)
    table = conversation(account, number)
    chart = Chart(account, table, ax, label, needs="rates", has=table.prompt_tokens.sum())
    layers = pd.DataFrame(
        {name: table[f"{name}_tokens"] for name in ("cached", "new", "cold", "lost")}
    )
    _stack(chart, layers.assign(uncached=table.prompt_tokens - layers.sum(axis=1)))
    switched = (table.model != table.model.shift().fillna(table.model)) | (
        table.cause == "model_switch"
    )
    tops, highest = table.prompt_tokens, table.prompt_tokens.max()
    chart.line(
        tops[table.after_summary] + 0.04 * highest, "v", "summary", chart.label("summary"), ms=8
    )
    chart.line(tops[switched] + 0.1 * highest, "X", "model", chart.label("switch"), ms=8)
    kind = "conversation_turns" if (table.grain == "turn").any() else "conversation"
    return chart.finish(
        kind, len(table), x="count", rate=percent(hit_rate(table)), **_naming(chart, number, titles)
    )


@or_why_not
def plot_prompt_parts(
    account: Account,
    number: int | None = None,
    *,
    titles: bool = False,
    ax: Axes | None = None,
    label: str | None = None,
) -> Axes:
    """`prompt_parts` as layers, in tokens. `titles` shows the conversation's title in place of its
    number."""
    account = Answer.of(account)
    table = prompt_parts(account, number)
    chart = Chart(
        account, table, ax, label, needs="growth", has=table.prefix.count() and table.any(axis=None)
    )
    layers = table if table.thinking.count() else table.rename(columns={"reply": "output"})
    _stack(chart, layers)
    shares = layers.sum() / layers.sum().sum()
    kind, share = chart.label(str(shares.idxmax())), percent(shares.max())
    name = "parts_turns" if (conversation(account, number).grain == "turn").any() else "parts"
    return chart.finish(
        name, len(table), x="count", kind=kind, share=share, **_naming(chart, number, titles)
    )


@or_why_not
def plot_share_by_day(
    account: Account, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """`share_by_day`: the hit rate of the five most used models, and the day on which a drop
    began."""
    account = Answer.of(account)
    account = to_show(account)
    table = share_by_day(account)
    chart = Chart(account, table, ax, label, needs="rates")
    models = table.groupby("model").prompt_tokens.sum().nlargest(TOP_MODELS).index
    for model, style in zip(models, ["o-", "s--", "^:", "v-.", "P-"], strict=False):
        face = "auto" if style == "o-" else "none"
        chart.line(
            table.hit_rate.xs(model, level="model"), style, "cached", cut(model, 28), lw=1, mfc=face
        )
    switches = table.index[table.switches > 0].get_level_values("day")
    chart.line(pd.Series(0.02, switches), "X", "model", chart.label("switch"), markersize=9)
    if began := drop_began(account):
        chart.ax.axvline(date2num(began), color=COLOURS["can_act"], label=chart.label("drop_began"))
    first, last = table.index[0][0], table.index[-1][0]
    margin = pd.Timedelta(days=(last - first).days // 30 + 1)
    chart.ax.set_xlim(first - margin, last + margin)
    locator = DayLocator(interval=(last - first).days // 3 + 1)
    chart.ax.xaxis.set(major_locator=locator, major_formatter=DateFormatter("%Y-%m-%d"))
    found = chart.label("drop" if began else "no_drop" if last > first else "one_day", day=began)
    return chart.finish("days", table.requests.sum(), y="rate", found=found)


@or_why_not
def plot_before_after(
    account: Account, *, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """`before_after`: the change in the hit rate and in each loss, in percentage points, with its
    95% interval."""
    table = Answer.of(account).before_after
    shares = table.drop("cost_per_request", errors="ignore").dropna(subset="change")
    chart = Chart(account, table, ax, label, needs="date", has=len(shares))
    places = chart.rows_for(
        measure_name(chart.account, name) for name in shares.index
    ) + SHIFT * len(chart.earlier)
    colours = [COLOURS["cached" if name == "hit_rate" else "lost"] for name in shares.index]
    chart.ax.hlines(places, 100 * shares.low, 100 * shares.high, colors=colours, linewidth=2)
    chart.ax.scatter(
        100 * shares.change, places, color=colours, zorder=3, label=chart.label("account")
    )
    chart.ax.axvline(0, color="black", lw=0.8)
    hits = shares.iloc[0]
    requests = hits.requests_before + hits.requests_after
    logged: dict[str, Any] = {"before": percent(hits.raw_before), "after": percent(hits.raw_after)}
    return chart.finish(
        "before_after", requests, date=account.settings.fix_date, change=100 * hits.change, **logged
    )


@or_why_not
def plot_triggers(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """`triggers`: how often a big loss follows each event, against the rate after no event."""
    account = Answer.of(account)
    table = triggers(account)
    chart = Chart(account, table, ax, label, needs="events", has=table.losses.any())
    names = [chart.account.say(f"trigger.{name}") for name in table.index]
    texts = (
        chart.label("of_requests", losses=row.losses, requests=row.requests)
        for row in table.itertuples()
    )
    chart.bars(names, table.loss_rate, texts, COLOURS["lost"])
    if pd.notna(base := table.base_rate.iloc[0]):
        chart.ax.axvline(
            base,
            color=COLOURS["model"],
            ls="--",
            lw=1,
            label=chart.label("no_event", rate=percent(base)),
        )
    return chart.finish(
        "triggers",
        table.requests.sum(),
        x="rate",
        trigger=names[0],
        rate=percent(table.loss_rate.iloc[0]),
    )


def _band_names(chart: Chart) -> list[str]:
    ends = [duration(chart.account, edge) for edge in GAP_EDGES[1:-1]]
    return [*(chart.label("up_to", gap=end) for end in ends), chart.label("over", gap=ends[-1])]


def _headline(chart: Chart, table: pd.DataFrame) -> str:
    """The shortest pause from which most requests lose."""
    sure = table[table.requests >= BAND_REQUESTS]
    losing = sure.gap_from[sure.loss_rate > 1 / 2]
    if losing.empty or losing.min() == 0:
        return chart.label("half_keep" if losing.empty else "always_lose")
    return chart.label("half_lose", gap=duration(chart.account, losing.min() * MINUTE))


@or_why_not
def plot_cache_decay(account: Account, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """`cache_decay`: the share of requests that lose, by the pause before them, with a line for
    each lifetime."""
    account = Answer.of(account)
    table = cache_decay(account)
    chart = Chart(account, table, ax, label, needs="compared")
    places = chart.categories(chart.ax.xaxis, _band_names(chart))
    table = table.set_axis(places[np.searchsorted(GAP_EDGES, (table.gap_from * MINUTE).round())])
    for (lifetime, bands), (style, colour) in zip(
        table.groupby(table.lifetime_minutes.fillna(0)), LINES, strict=False
    ):
        lasts = duration(chart.account, float(str(lifetime)) * MINUTE)
        name = chart.label("lasts", lifetime=lasts) if lifetime else chart.label("fades")
        chart.line(bands.loss_rate, style, colour, name)
        chart.line(bands.loss_rate[bands.requests < BAND_REQUESTS], style[0], colour, mfc="white")
    if (table.requests < BAND_REQUESTS).any():
        hollow = chart.label("few_requests", least=BAND_REQUESTS)
        chart.ax.plot([], [], "o", color=COLOURS["published"], mfc="white", label=hollow)
    chart.ax.tick_params("x", labelsize=8)
    chart.ax.set_xlim(-0.5, len(places) - 0.5)
    return chart.finish("decay", table.requests.sum(), y="rate", found=_headline(chart, table))
