"""A figure drawn in plain matplotlib: the kit's look and words, and its export with a caption."""

import re
from collections.abc import Sequence
from fnmatch import fnmatch
from importlib.metadata import version
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from acb.answer import Answer
from acb.notebook.display import own_figures
from acb.present.export.ownership import MADE
from acb.present.plots.chart import COLOURS, SIZE
from acb.present.text.claims import Findings
from acb.present.text.notes import changed_settings
from acb.words import problem, settings_line

# For the reader's own figures too, so that a Chinese title or a dollar sign is drawn as typed.
LOOK = {
    "figure.figsize": SIZE,
    "figure.constrained_layout.use": True,
    "axes.prop_cycle": cycler(
        color=[
            COLOURS[name]
            for name in ("cached", "lost", "tool_result", "summary", "thinking", "can_act")
        ]
    ),
    "axes.titlelocation": "left",
    "axes.titlepad": 22,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "text.parse_math": False,
}
FORM = re.compile(r"\.(png|svg|csv|pdf)$")
COUNT = "n = "  # in the line under a figure's title
JUDGED, PRICED = (
    "since until *tolerance min_*",
    "since until prices currency cny_per_usd rounding_tokens",
)
# The settings that can move a finding or a sentence. The first pattern that fits its name counts.
BEHIND = {
    "pruning": "tolerance min_count",
    "first_request|after_summary.*|regular|uncached_ratio": JUDGED,
    "short|long|short_vs_long": f"{JUDGED} short_requests long_requests",
    "think_(early|middle|late)": f"{JUDGED} think_replies",
    "dip_cost": f"{JUDGED} prices cny_per_usd rounding_tokens",
    r"prefix\.\w+": "since until rounding_tokens big_loss cache_lifetime_minutes",
    r"anatomy\.parts": "since until",
    r"(money|anatomy)\.\w+": PRICED,
    ".*": "*",  # the reader's own words and figures
}


def has_data(ax: Axes) -> bool:
    """The first line is the account's own; the published marks come after it."""
    if ax.lines and not (ax.patches or ax.collections):
        return bool(np.isfinite(np.asarray(ax.lines[0].get_ydata(orig=False), float)).any())
    return ax.has_data()


def first_with_data(drawing: Any) -> Axes | None:
    """Of a figure, an Axes, or the several that `plt.subplots` gives."""
    panels = drawing.axes if isinstance(drawing, Figure) else np.ravel(np.array(drawing, object))
    if not all(isinstance(panel, Axes) for panel in panels):
        raise problem(
            "save_figure takes a matplotlib figure or Axes, not a {kind}.",
            kind=type(drawing).__name__,
        )
    return next(filter(has_data, panels), None)


def decorate(ax: Axes, title: str, x: str, y: str, count: str, legend: list[str]) -> None:
    """What the reader has set stays."""
    if not has_data(ax):
        plt.close(ax.get_figure(root=True))
        return
    ax.set(
        title=ax.get_title("left") or title,
        xlabel=ax.get_xlabel() or x,
        ylabel=ax.get_ylabel() or y,
    )
    ax.annotate(
        count, (0, 1), (0, 7), "axes fraction", "offset points", fontsize=9, color=COLOURS["model"]
    )
    for line, label in zip(ax.lines, legend, strict=False):
        line.set_label(label if str(line.get_label()).startswith("_") else line.get_label())
    if ax.get_legend_handles_labels()[0]:
        ax.legend()
    is_share = ax.dataLim.y1 <= 1
    ax.yaxis.set_major_formatter(
        PercentFormatter(1) if is_share else StrMethodFormatter("{x:,.0f}")
    )
    if is_share and ax.get_autoscaley_on():
        ax.set_ylim(-0.03, 1.03)
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))


def caption(
    ax: Axes,
    account: Answer,
    about: Sequence[Findings | str],
    said: dict[str, str],
    own: dict[str, float],
) -> str:
    """Markdown: published against mine with n and interval, measured or simulated, and the settings
    behind it.

    A text in `about` is the key of a sentence in `said`, or else the reader's own words.
    """
    texts = [part for part in about if isinstance(part, str)]
    found = [part for part in about if isinstance(part, Findings)]
    lines = [said.get(text, text) for text in texts]
    for findings in found:
        lines += findings.lines()[
            : len(findings.table)
        ]  # the notes after them name the user's files
        if differing := {
            name: value for name, value in own.items() if name in findings.table.index
        }:
            lines.append(
                account.say(
                    "The figure follows a definition of my own. {figures}.",
                    figures=own_figures(differing, findings, account),
                )
            )
    if not found:
        lines += [text.get_text() for text in ax.texts if COUNT in text.get_text()]
    topics = [*texts, *(name for findings in found for name in findings.table.index)] or [""]
    lines += [repr(account)] * (
        topics != ["pruning"]
    )  # which is measured on screens, not on the history
    lines += [
        _settings_behind(topics, account),
        account.say(
            "Made with {product} {version}.", product=MADE, version=version("agent-cache-boost")
        ),
    ]
    title = " ".join((ax.get_title("left") or ax.get_title()).split())
    return "\n".join([f"**{title}**\n"] * bool(title) + [f"- {line}" for line in lines]) + "\n"


def _settings_behind(topics: list[str], account: Answer) -> str:
    """Those that were changed, and that bear on these findings and sentences."""
    patterns = " ".join(
        next(names for kind, names in BEHIND.items() if re.fullmatch(kind, topic, re.S))
        for topic in topics
    )
    changed = changed_settings(account).items()
    used = {
        name: value
        for name, value in changed
        if name != "lang" and any(fnmatch(name, p) for p in patterns.split())
    }
    return (
        settings_line(used, account.settings.lang)
        if used
        else account.say("The settings behind this figure are at their defaults.")
    )


def in_language(path: str | Path, lang: str) -> str:
    """`x` is `x.zh` in Chinese, so that one language's export never replaces the other's."""
    stem, tag = FORM.sub("", str(path)), "" if lang == "en" else f".{lang}"
    is_folder = stem.endswith(("/", "\\", "."))  # which `save_figure` refuses
    return str(path) if is_folder else stem.removesuffix(tag) + tag + str(path).removeprefix(stem)
