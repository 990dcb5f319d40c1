"""What a change would save: experiments, thresholds, policies and the plan."""

import pandas as pd
from matplotlib.axes import Axes

from acb.account import Account
from acb.agents import agent_name
from acb.answer import Answer
from acb.answer.for_figures import Policy, cheapest_policy, judged_policies, plan_savings
from acb.present.plots.bars import draw_bars
from acb.present.plots.chart import COLOURS, Chart, conversation_name
from acb.present.text.not_advised import why_no_steps
from acb.present.text.steps import plan
from acb.replay.handoff import handoff_scores
from acb.replay.ideal_cache import prefix_experiments
from acb.replay.remedies import REMEDIES
from acb.replay.rows import can_replay
from acb.replay.summary_policies import summary_policies
from acb.skills import FLAGGED, verdict_name
from acb.words import money, percent, phrase, plain

TOP_WINDOWS = 15
# The cache model is never told of headers or the temperature, so those experiments are left out.
EXPERIMENTS = {
    "nothing": phrase("nothing"),
    "clock_at_top": phrase("a clock at the top"),
    "clock_at_tail": phrase("a clock at the tail"),
    "random_user_id": phrase("a random user_id"),
    "shuffled_tools": phrase("the order of tools"),
}
MARKED_DROP = 0.05  # of the hit rate
POLICIES = {
    "as_now": phrase("as now"),
    "never": phrase("no summaries"),
    "tokens": phrase("at {at:,} tokens"),
    "messages": phrase("every {at} messages"),
}
HEADROOM = 1.1
PLAN_COLUMNS = ["action", "source", "value", "saving", "low", "high", "share", "combined"]


def plot_prefix_experiments(account: Account, *, ax: Axes | None = None) -> Axes:
    """Draw `prefix_experiments`: the simulated hit rate when one thing changes on every request.

    Parameters
    ----------
    account : Account
        Gives the language.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_prefix_experiments(account)
    >>> print(ax.get_title("left"))
    A clock at the top leaves 0.0% of the prompt cached; at the tail, 87.0%
    """
    answer = Answer.of(account)
    table = prefix_experiments()
    table = table[table.index.isin(EXPERIMENTS)]
    chart = Chart(answer, table, ax)
    rates = table.hit_rate
    names = [chart.say(EXPERIMENTS[name]) for name in table.index]
    has_dropped = rates < rates.nothing - MARKED_DROP
    colours = [COLOURS["can_act" if dropped else "cached"] for dropped in has_dropped]
    draw_bars(chart, names, rates, map(percent, rates), colours)
    title = chart.say(
        "A clock at the top leaves {top} of the prompt cached; at the tail, {tail}",
        top=percent(rates.clock_at_top),
        tail=percent(rates.clock_at_tail),
    )
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (requests in each run)", n=int(table.requests.iloc[0])),
        evidence="simulated",
        x_label=chart.say("Hit rate (%)"),
        y_label=chart.say("Changes on every request"),
        x="rate",
    )


def plot_handoff_scores(account: Account, *, titles: bool = False, ax: Axes | None = None) -> Axes:
    """Draw the largest windows of `handoff_scores` in tokens, each with its verdict and score.

    Parameters
    ----------
    account : Account
    titles : bool
        Give the conversations' titles in place of their numbers.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_handoff_scores(account)
    >>> print(ax.get_title("left"))
    6 of 15 conversations are flagged for hand-off
    """
    answer = Answer.of(account)
    table = handoff_scores(answer).drop(columns="conversation_id")
    top = table.dropna(subset="window_tokens").head(TOP_WINDOWS)
    chart = Chart(answer, table, ax)
    if top.empty:
        return chart.missing(chart.say("It needs the size of each conversation's window."))
    settings = chart.account.settings
    names = [conversation_name(answer, number, titles) for number in top.index]
    texts = [
        f"{verdict_name(verdict, settings.lang)} ({score})"
        for verdict, score in zip(top.verdict, top.score, strict=True)
    ]
    colours = [COLOURS["can_act" if verdict in FLAGGED else "cold"] for verdict in top.verdict]
    draw_bars(chart, names, top.window_tokens, texts, colours)
    agents = answer.conversations.set_index("number")["source"][top.index].unique()
    ladders = map(settings.for_agent, agents)
    limits = sorted(
        {size for own in ladders for size in (own.window_low, own.window_mid, own.window_high)}
    )
    rules = chart.ax.vlines(limits, -0.5, len(top) - 0.5, color=COLOURS["cold"], ls=":", zorder=0)
    rules.set_label(chart.say("window thresholds"))
    chart.ax.set_xlim(0, max(chart.ax.get_xlim()[1], 1.05 * limits[-1]))
    title = chart.say(
        "{flagged} of {total} {total:conversation/conversations} {flagged:is/are} flagged for "
        "hand-off",
        flagged=table.verdict.isin(FLAGGED).sum(),
        total=len(table),
    )
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (conversations)", n=len(table)),
        x_label=chart.say("Window (tokens)"),
    )


def _policy_name(chart: Chart, policy: Policy) -> str:
    trigger, at = policy
    return chart.say(POLICIES[trigger], at=at)


def _with_trigger(policies: pd.DataFrame, trigger: str) -> pd.DataFrame:
    return policies[policies.index.get_level_values("trigger") == trigger]


def _draw_thresholds(chart: Chart, judged: pd.DataFrame) -> None:
    """The cost at each threshold in tokens. Only the workable ones are joined by a line."""
    rows = _with_trigger(judged, "tokens").droplevel("trigger").sort_index()
    workable = rows.cost[rows.followed & ~rows.too_often]
    too_often = rows.cost[rows.followed & rows.too_often]
    chart.line(workable, "o-", "summary", chart.say("token trigger"))
    chart.line(too_often, "+", "summary", chart.say("too often"))
    chart.line(rows.cost[~rows.followed], "x", "summary", chart.say("not kept to"))


def _draw_levels(chart: Chart, judged: pd.DataFrame, cheapest: Policy) -> None:
    """A level line for each policy with no threshold in tokens. Of the message counts, the best."""
    counts = _with_trigger(judged, "messages")
    if cheapest in counts.index:
        counts = counts[counts.cheapest]
    else:
        counts = counts[counts.followed & ~counts.too_often]
    levels = [("as_now", 0), ("never", 0), *counts.cost.nsmallest(1).index]
    for policy, dashes in zip(levels, ["-", "--", ":"], strict=False):
        chart.ax.axhline(
            judged.cost[policy],
            color=COLOURS["can_act" if policy == cheapest else "model"],
            ls=dashes,
            lw=2 if policy == cheapest else 1,
            label=_policy_name(chart, policy),
        )


def _star(chart: Chart, policy: Policy, cost: float) -> None:
    """A policy with a level line is starred at the line's right end, clear of the curve."""
    trigger, at = policy
    is_on_curve = trigger == "tokens"
    chart.ax.plot(
        at if is_on_curve else 1,
        cost,
        "*",
        transform=chart.ax.transData if is_on_curve else chart.ax.get_yaxis_transform(),
        label=chart.say("cheapest"),
        color=COLOURS["can_act"],
        markersize=15,
        clip_on=False,
        scalex=False,
    )


def plot_summary_policies(
    account: Account, policies: pd.DataFrame | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw `summary_policies`: the simulated cost against the summary threshold.

    The policies that have no such threshold are level lines.

    Parameters
    ----------
    account : Account
    policies : DataFrame, optional
        A result of `summary_policies`. By default, for the account's own range of thresholds.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_summary_policies(account.where(conversation=1))
    >>> print(ax.get_title("left"))
    The cheapest summary policy here: at 125,000 tokens
    """
    answer = Answer.of(account)
    table = summary_policies(answer) if policies is None else policies
    chart = Chart(answer, table, ax)
    if table.empty or table.cost.isna().all():
        return chart.missing(
            chart.say("It needs single requests with a cache figure, and a priced model.")
        )
    judged = judged_policies(table)
    cheapest = cheapest_policy(judged)
    _draw_thresholds(chart, judged)
    _draw_levels(chart, judged, cheapest)
    _star(chart, cheapest, table.cost[cheapest])
    chart.ax.set_ylim(0, HEADROOM * table.cost.max() or 1)
    chart.ax.locator_params(axis="x", nbins=6)
    replayed = int(can_replay(answer.requests).sum())
    policy = _policy_name(chart, cheapest)
    return chart.finish(
        chart.say("The cheapest summary policy here: {policy}", policy=policy),
        counted=chart.say("n = {n:,} (requests replayed)", n=replayed),
        evidence="simulated",
        x_label=chart.say("Summary threshold (tokens)"),
        y_label=chart.say("Cost ({currency})", currency=answer.settings.currency),
    )


def _step_names(chart: Chart, steps: pd.DataFrame, with_agents: bool) -> list[str]:
    names = []
    for number, step in enumerate(steps.to_dict("records"), 1):
        name = chart.say(REMEDIES[step["action"]].label, value=step["value"])
        if with_agents:
            name = f"{plain(agent_name(step['source'], chart.account.settings.lang))}: {name}"
        names.append(f"{number}. {name}")
    return names


def plot_plan(account: Account, *, ax: Axes | None = None) -> Axes:
    """Draw `plan`: each step's simulated saving as a share of the bill, with its range.

    The steps that combine also get one bar together. A pale bar is an alternative to those.

    Parameters
    ----------
    account : Account
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_plan(acb.load(acb.FAULTY_SAMPLE))
    >>> print(ax.get_title("left"))
    The plan would save about $0.19
    """
    answer = Answer.of(account)
    steps = plan(answer)[PLAN_COLUMNS]
    chart = Chart(answer, steps, ax)
    if steps.empty:
        return chart.missing(why_no_steps(answer))
    currency = answer.settings.currency
    savings = plan_savings(answer, steps)
    names = _step_names(chart, steps, with_agents=len(answer.plan.errors) > 1)
    colours = [COLOURS["cached" if combined else "new"] for combined in steps.combined]
    if len(savings) > len(steps):
        numbers = " + ".join(str(place + 1) for place in steps.index[steps.combined])
        names.append(chart.say("{steps} together", steps=numbers))
        colours.append(COLOURS["tool_result"])
    if not steps.combined.all():
        chart.key("s", "new", chart.say("an alternative"))
    texts = [money(saving, currency) for saving in savings.saving]
    draw_bars(chart, names, savings.share, texts, colours, reach=savings.high)

    ranges = savings[savings.high > savings.low]
    if len(ranges):
        rows = [chart.bars[place].row for place in ranges.index]
        label = chart.say("range over the assumptions")
        chart.ax.hlines(rows, ranges.low, ranges.high, color="black", lw=1.5, label=label)
        chart.ax.set_xlim(left=min(0, ranges.low.min()))
    replayed = int(can_replay(answer.requests).sum())
    saving = money(answer.plan.together, currency)
    return chart.finish(
        chart.say("The plan would save about {saving}", saving=saving),
        counted=chart.say("n = {n:,} (requests replayed)", n=replayed),
        evidence="simulated",
        x_label=chart.say("Saving (% of the bill)"),
        x="share",
    )
