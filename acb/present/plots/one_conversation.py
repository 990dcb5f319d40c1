"""One conversation's prompts, request by request."""

import pandas as pd
from matplotlib.axes import Axes

from acb.account import Account
from acb.answer import Answer
from acb.answer.for_figures import model_switches, prompt_layers, shares_of
from acb.present.labels import PART_LAYERS
from acb.present.plots.chart import COLOURS, Chart, conversation_name, to_show
from acb.present.text.clauses import conversation_label
from acb.stats.anatomy import choose_conversation, conversation, prompt_parts
from acb.stats.rates import hit_rate
from acb.words import percent, phrase

# The layers of a prompt, by what the cache did and by what they hold.
CACHE_LAYERS = {
    "cached": phrase("cached"),
    "new": phrase("new"),
    "cold": phrase("cold"),
    "lost": phrase("lost"),
    "uncached": phrase("uncached, cause unknown"),
}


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
