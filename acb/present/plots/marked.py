"""How a published figure is marked beside the account's own."""

from typing import Any

from acb.present.plots.chart import COLOURS, Chart
from acb.stats.findings import PUBLISHED

DIAMOND: dict[str, Any] = {
    "marker": "D",
    "color": COLOURS["published"],
    "mfc": "none",
    "lw": 1,
    "zorder": 5,
}


def published_label(chart: Chart, *findings: str) -> str:
    figures = ", ".join(PUBLISHED[name].text for name in findings)
    return chart.say("published: {value}", value=figures)


def mark_published(chart: Chart, places: dict[str, float], **look: Any) -> None:
    """A diamond for each named finding: at its place along x, and as high as its figure."""
    heights = [PUBLISHED[name].low for name in places]
    label = published_label(chart, *places)
    chart.ax.plot(list(places.values()), heights, ms=9, label=label, **DIAMOND, **look)
