"""The figure of a bug report: how often its defect comes, by version, beside the base rate."""

from matplotlib.axes import Axes

from acb.answer import Answer
from acb.answer.defect import Defect
from acb.present.plots.bars import draw_bars
from acb.present.plots.chart import COLOURS, Chart
from acb.present.text.issue import group_names, version_span
from acb.words import plain


def plot_defect(answer: Answer, defect: Defect, *, ax: Axes | None = None) -> Axes:
    rates = defect.rates
    chart = Chart(answer, rates.rename_axis("group"), ax)
    names = group_names(chart.account, defect)
    by_version = rates.index.isin(["before", "during", "since"])
    # Where every version had it, one bar for them all says the same.
    shown = rates.drop("all") if by_version.sum() > 1 else rates[~by_version]
    labels = []
    for group, row in shown.iterrows():
        versions = plain(version_span(chart.account, row["first"], row["last"]))
        labels.append(names.get(str(group)) or chart.named(versions, names["all"]))
    texts = [
        chart.say("{losses:,} of {requests:,}", losses=row.misses, requests=row.requests)
        for row in shown.itertuples()
    ]
    colours = [COLOURS["cold" if group == "base" else "lost"] for group in shown.index]
    draw_bars(chart, labels, shown.rate, texts, colours)
    title = chart.say(
        "{misses:,} of {requests:,} requests {which} have this loss",
        misses=rates.misses["all"],
        requests=rates.requests["all"],
        which=names["all"],
    )
    return chart.finish(
        title,
        counted=chart.say("n = {n:,} (requests)", n=int(shown.requests.sum())),
        note=chart.say(
            "; this cause alone, in losses of {least:,} tokens or more", least=defect.least_lost
        ),
        x_label=chart.say("Requests with such a loss (%)"),
        x="rate",
    )
