"""What the chats start with, item by item."""

from matplotlib.axes import Axes

from acb.account import Account
from acb.answer.for_figures import why_uncalled
from acb.answer.spending import largest_items
from acb.present.plots.bars import draw_bars
from acb.present.plots.chart import COLOURS, Chart, to_show
from acb.present.plots.cost_bars import TOP_ROWS
from acb.present.plots.layout import cut
from acb.present.text.carried import item_name
from acb.words import count, money, plain


def plot_start_items(
    account: Account, *, titles: bool = False, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw the top of `start_items`, by cost or, without a price, by the tokens carried.

    Parameters
    ----------
    account : Account
    titles : bool
        Give the real names of your own tools, servers, Skills, files and hooks, which are private.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    label : str, optional
        The account's name, where several share one Axes.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_start_items(account)  # the sample logs no items, and the figure says so
    """
    answer = to_show(account, titles)
    items = answer.start_items.dropna(subset="tokens")
    is_priced = bool(items.cost.sum())
    top = items.nlargest(TOP_ROWS, "cost" if is_priced else "carried_tokens")
    chart = Chart(answer, top, ax, label)
    largest = largest_items(top, 1)
    if largest.empty:
        return chart.missing(chart.say("The log does not itemise what chats start with."))

    names = [
        plain(item_name(chart.account, *item)) for item in zip(top.kind, top["name"], strict=True)
    ]
    currency = answer.settings.currency
    sizes = [chart.say("{tokens:,.0f} tokens", tokens=tokens) for tokens in top.tokens]
    costs = [money(cost, currency) for cost in top.cost]
    texts = [f"{cost}  {size}".strip() for cost, size in zip(costs, sizes, strict=True)]
    is_unused = why_uncalled(answer, top) == "never"
    colours = top.kind.map({"unknown": "cold"}).fillna("cached").mask(is_unused, "can_act")
    lengths = top.cost if is_priced else top.carried_tokens
    draw_bars(chart, names, lengths, texts, [COLOURS[colour] for colour in colours])
    if is_unused.any():
        chart.key("s", "can_act", chart.say("never used"))

    title = chart.say(
        "The largest logged item that chats start with: {name} ({tokens} tokens)",
        name=cut(names[top.index.get_indexer(largest.index)[0]]),
        tokens=count(largest.tokens.iloc[0]),
    )
    note = ""
    if len(top) < len(items):
        note = chart.say("; the largest {shown} of {n} parts", shown=len(top), n=len(items))
    by_cost = chart.say("Cost ({currency})", currency=currency)
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (chat requests)", n=len(answer.start.steps)),
        note=note,
        x_label=by_cost if is_priced else chart.say("Tokens carried"),
    )
