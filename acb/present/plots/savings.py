"""Experiments, thresholds and policies."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from acb.account import Account
from acb.agents import agent_name
from acb.answer import Answer
from acb.present.plots.chart import COLOURS, Chart, conversation_name, or_why_not
from acb.present.text.steps import plan
from acb.replay.handoff import handoff_scores
from acb.replay.ideal_cache import prefix_experiments
from acb.replay.policies import summary_policies
from acb.replay.requests import can_replay
from acb.skills import FLAGGED
from acb.words import money, percent, plain
from acb_gauge.words import say as gauge_says

TOP_WINDOWS = 15
UNSEEN = [
    "clock_in_header",
    "temperature",
]  # the cache model is never told of these, so they test nothing
MARKED_DROP = 0.05  # of the hit rate
HEADROOM = 1.1
PLAN_COLUMNS = ["action", "source", "value", "saving", "low", "high", "share", "combined"]


def plot_prefix_experiments(account: Account, *, ax: Axes | None = None) -> Axes:
    """Bars of the simulated hit rate, for each experiment that changes what the cache sees."""
    account = Answer.of(account)
    table = prefix_experiments().drop(UNSEEN)
    chart, rates = Chart(account, table, ax), table.hit_rate
    colours = [
        COLOURS["can_act" if rate < rates.nothing - MARKED_DROP else "cached"] for rate in rates
    ]
    chart.bars(map(chart.label, table.index), rates, map(percent, rates), colours)
    top, tail = percent(rates.clock_at_top), percent(rates.clock_at_tail)
    return chart.finish(
        "experiments", table.requests.iloc[0], x="rate", evidence="simulated", top=top, tail=tail
    )


@or_why_not
def plot_handoff_scores(account: Account, *, titles: bool = False, ax: Axes | None = None) -> Axes:
    """Bars of the largest windows, in tokens, each with its verdict and score. `titles` names the
    conversations."""
    account = Answer.of(account)
    table, limits = handoff_scores(account).drop(columns="conversation_id"), account.settings
    top = table.dropna(subset="window_tokens").head(TOP_WINDOWS)
    chart = Chart(account, table, ax, needs="window", has=len(top))
    names = (conversation_name(account, number, titles) for number in top.index)
    lang = chart.account.settings.lang
    texts = (
        f"{gauge_says(verdict, lang)} ({score})"
        for verdict, score in zip(top.verdict, top.score, strict=True)
    )
    colours = [COLOURS["can_act" if verdict in FLAGGED else "cold"] for verdict in top.verdict]
    chart.bars(names, top.window_tokens, texts, colours)
    steps = limits.window_low, limits.window_mid, limits.window_high
    chart.ax.vlines(
        steps,
        -0.5,
        len(top) - 0.5,
        color=COLOURS["cold"],
        ls=":",
        zorder=0,
        label=chart.label("thresholds"),
    )
    chart.ax.set_xlim(0, max(chart.ax.get_xlim()[1], 1.05 * limits.window_high))
    return chart.finish(
        "handoff", len(table), flagged=table.verdict.isin(FLAGGED).sum(), total=len(table)
    )


@or_why_not
def plot_summary_policies(
    account: Account, policies: pd.DataFrame | None = None, *, ax: Axes | None = None
) -> Axes:
    """The simulated cost against the summary threshold, beside the policies that have none.

    `policies` is a result of `summary_policies`, by default for the account's own range of
    thresholds.
    """
    account = Answer.of(account)
    table = summary_policies(account) if policies is None else policies
    chart = Chart(account, table, ax, needs="priced_replay", has=len(table) and table.cost.count())
    triggers = table.index.get_level_values("trigger")
    flags = pd.DataFrame(
        {"followed": True, "too_often": False, "cheapest": table.cost == table.cost.min()}
    )
    flags.update(table)  # a table that lacks them is taken at its word
    workable = flags.followed & ~flags.too_often
    for rows, style, label in (
        (workable, "o-", "token_trigger"),
        (flags.followed & flags.too_often, "+", "too_often"),
        (~flags.followed, "x", "not_followed"),
    ):
        costs = table.cost[rows & (triggers == "tokens")].droplevel("trigger").sort_index()
        chart.line(costs, style, "summary", chart.label(label))
    # Where policies tie, name the one that asks least of the user.
    trigger, at = max(
        table.index[flags.cheapest],
        key=lambda policy: (policy[0] == "as_now", policy[0] == "never"),
    )
    counted = table.cost[
        (triggers == "messages") & (flags.cheapest if trigger == "messages" else workable)
    ]
    flat = [("as_now", 0), ("never", 0), *counted.nsmallest(1).index]
    for (kind, count), dashes in zip(flat, ["-", "--", ":"], strict=False):
        colour, width = (
            (COLOURS["can_act"], 2) if (kind, count) == (trigger, at) else (COLOURS["model"], 1)
        )
        chart.ax.axhline(
            table.cost[kind, count],
            color=colour,
            ls=dashes,
            lw=width,
            label=chart.label(kind, at=count),
        )
    # A policy with no threshold is starred at the end of its line, clear of the curve.
    x, scale = (
        (at, chart.ax.transData) if trigger == "tokens" else (1, chart.ax.get_yaxis_transform())
    )
    star: dict[str, Any] = {
        "color": COLOURS["can_act"],
        "markersize": 15,
        "clip_on": False,
        "transform": scale,
    }
    chart.ax.plot(
        x, table.cost[trigger, at], "*", label=chart.label("cheapest"), scalex=False, **star
    )
    chart.ax.set_ylim(0, HEADROOM * table.cost.max() or 1)
    chart.ax.locator_params(axis="x", nbins=6)
    policy, currency = chart.label(trigger, at=at), account.settings.currency
    return chart.finish(
        "policies",
        can_replay(account.requests).sum(),
        evidence="simulated",
        policy=policy,
        currency=currency,
    )


@or_why_not
def plot_plan(account: Account, *, ax: Axes | None = None) -> Axes:
    """Each step's simulated saving as a share of the bill, with its range from `low` to `high`, and
    the steps that combine, together. A pale bar is an alternative to those."""
    account = Answer.of(account)
    found, table = Answer.of(account).plan, plan(account)[PLAN_COLUMNS]
    chart = Chart(account, table, ax, needs="saving")
    lang, currency, numbers = (
        chart.account.settings.lang,
        account.settings.currency,
        table.index + 1,
    )
    agents = [
        f"{plain(agent_name(source, lang))}: " * (len(found.errors) > 1) for source in table.source
    ]
    actions = [chart.label(f"plan_{step.action}", value=step.value) for step in table.itertuples()]
    bars = table.assign(
        name=list(map("{}. {}{}".format, numbers, agents, actions)), colour=COLOURS["cached"]
    )
    if not table.combined.all():
        bars.loc[~table.combined, "colour"] = COLOURS["new"]
        chart.ax.plot([], [], "s", color=COLOURS["new"], label=chart.label("alternative"))
    if table.combined.sum() > 1:
        name = chart.label("plan_together", steps=" + ".join(map(str, numbers[table.combined])))
        bars.loc[len(bars), ["name", "saving", "colour"]] = (
            name,
            found.together,
            COLOURS["tool_result"],
        )
    shares = bars[["saving", "low", "high"]].astype(float) / found.bill
    texts = [money(saving, currency) for saving in bars.saving]
    chart.bars(bars["name"], shares.saving, texts, bars.colour.tolist(), reach=shares.high)
    if len(moved := shares[shares.high > shares.low]):
        rows = [chart.rows[place][0] for place in moved.index]
        chart.ax.hlines(
            rows, moved.low, moved.high, color="black", lw=1.5, label=chart.label("range")
        )
        chart.ax.set_xlim(left=min(0, moved.low.min()))
    replayed = can_replay(account.requests).sum()
    return chart.finish(
        "plan", replayed, x="share", evidence="simulated", saving=money(found.together, currency)
    )
