"""A notebook's figure as files, with a caption to paste into an issue."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from matplotlib.axes import Axes

from acb.account import Account
from acb.export.figures import made_by, save_figure
from acb.export.ownership import MADE
from acb.folder import drafted
from acb.notebook.display import own_figures
from acb.report.findings import Findings
from acb.words import problem, settings_line

COUNT = "n = "  # in the line under a figure's title


def _about(about: Sequence[Findings | str], ax: Axes, account: Account, own: dict[str, float]) -> list[str]:
    lines = [part for part in about if isinstance(part, str)]
    found = [part for part in about if isinstance(part, Findings)]
    for findings in found:
        lines += findings.lines()[: len(findings.table)]  # the notes after them name the user's files
        if differing := {name: value for name, value in own.items() if name in findings.table.index}:
            lines.append(account.say("caption_of.own", figures=own_figures(differing, findings, account)))
    if not found:
        lines += [text.get_text() for text in ax.texts if COUNT in text.get_text()]
    is_of_screens = any("pruning" in findings.table.index for findings in found)
    return lines if is_of_screens else [*lines, repr(account)]


def caption(ax: Axes, account: Account, about: Sequence[Findings | str], own: dict[str, float]) -> str:
    """Markdown: published against mine with n and interval, measured or simulated, and the settings changed."""
    title = " ".join((ax.get_title("left") or ax.get_title()).split())
    changed = {name: value for name, value in account.settings.changed().items() if name != "lang"}
    lines = [
        *_about(about, ax, account, own),
        settings_line(changed, account.settings.lang),
        account.say("caption_of.made", product=MADE, version=version("agent-cache-boost")),
    ]
    return "\n".join([f"**{title}**\n"] * bool(title) + [f"- {line}" for line in lines]) + "\n"


def save(ax: Axes, path: str | Path, text: str) -> list[Path]:
    files = save_figure(ax, path)
    file = files[0].with_suffix(".caption.md")
    if file.exists() and not made_by(file, MADE):
        raise problem("figure_name_taken", place=file)
    with drafted(file.parent) as draft:
        (draft / file.name).write_text(text, encoding="utf-8")
    return [*files, file]
