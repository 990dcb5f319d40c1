"""The report, as files to share."""

from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

from acb.account import Account, once
from acb.export.figures import FORMS, write_csv, write_figure
from acb.export.ownership import ISSUE, PAGE, clear_drafts, digest, earlier_report
from acb.folder import drafted
from acb.plots import anatomy, before_after, findings, lab, money, overview, screens, summary, triggers
from acb.plots.numbers import attached
from acb.report.blocks import Figure
from acb.report.issue import issue_text
from acb.report.page import page_text
from acb.stats.losses import leading_miss
from acb.words import problem
from acb_gauge.errors import errors_in

Plot = Callable[[Account], Axes | None]
ON_PAGE = ("bill", "plan", "causes", "conversation", "before_after", "summary")
PAGE_DPI = 120
CONVERSATIONS = "conversations"


def _worst_conversation(account: Account) -> int | None:
    miss = leading_miss(account)
    return None if miss is None else int(miss.number)


def _plots(account: Account, titles: bool, dumps: str | Path | None) -> dict[str, Plot | None]:
    """Each figure's name. Those of sample data are for the sample's report alone."""
    worst, has_dumps = _worst_conversation(account), bool(dumps) or account.simulated
    shows_text = has_dumps and (titles or not dumps)
    return {
        "bill": money.plot_bill,
        "plan": lab.plot_plan,
        "causes": overview.plot_causes,
        "conversation": partial(overview.plot_conversation, number=worst, titles=titles),
        "before_after": before_after.plot_before_after,
        "summary": summary.plot_summary,
        "triggers": triggers.plot_triggers,
        "cache_decay": triggers.plot_cache_decay,
        "first_request": findings.plot_hit_by_position,
        "short_vs_long": findings.plot_hit_by_length,
        "length_cuts": findings.plot_length_cuts,
        "summary_dip": findings.plot_around_summaries,
        "summary_cost": findings.plot_summary_cost,
        "think_growth": findings.plot_think_by_position,
        "think_shares": findings.plot_think_shares,
        "ui_pruning": partial(screens.plot_pruning, screens=dumps) if has_dumps else None,
        "dump_bytes": partial(screens.plot_dump_bytes, screens=dumps) if has_dumps else None,
        "anchors": partial(screens.plot_anchors, screens=dumps) if shows_text else None,
        "ui_dumps": screens.plot_ui_dumps,
        "prefix_experiments": lab.plot_prefix_experiments if account.simulated else None,
        "handoff_scores": partial(lab.plot_handoff_scores, titles=titles),
        "summary_policies": lab.plot_summary_policies,
        "prompt_parts": partial(anatomy.plot_prompt_parts, number=worst, titles=titles),
        "tool_costs": anatomy.plot_tool_costs,
        "unused_tools": anatomy.plot_unused_tools,
        "slow_start": anatomy.plot_slow_start,
        "share_by_day": overview.plot_share_by_day,
    }


def _drawn(account: Account, plots: dict[str, Plot | None]) -> Iterator[tuple[str, Axes]]:
    """The figures that this history has data for."""
    import matplotlib.pyplot as plt

    with plt.ioff():
        for name, plot in plots.items():
            if plot and (ax := plot(account)):
                plt.close(ax.get_figure(root=True))
                if attached(ax):
                    yield name, ax


def _png(ax: Axes) -> bytes:
    figure: Any = ax.get_figure(root=True)
    figure.savefig(picture := BytesIO(), format="png", dpi=PAGE_DPI)
    return picture.getvalue()


def _free_name(name: str, taken: set[str]) -> str:
    """`name`, or `name-2` and so on beside someone else's files."""
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(free for free in names if not any(f"{free}.{form}" in taken for form in FORMS))


def _write(
    account: Account, draft: Path, plots: dict[str, Plot | None], taken: set[str], titles: bool, page: bool
) -> None:
    pictures, figures = {}, []
    for name, ax in _drawn(account, {name: plot for name, plot in plots.items() if name in ON_PAGE or not page}):
        if not page:
            pictures[name] = write_figure(ax, draft, _free_name(name, taken))[0].name
        if name in ON_PAGE:
            png = _png(ax) if page else (draft / pictures[name]).read_bytes()
            figures.append(Figure(name, attached(ax)[0].title, png))
    if not page:
        columns = ["number", *["title"] * titles, "requests", "hit_rate", "window_tokens"]
        table = account.conversations[columns].assign(evidence=account.evidence)
        write_csv(table, draft / f"{_free_name(CONVERSATIONS, taken)}.csv")
    issue = issue_text(account, pictures, titles)
    (draft / ISSUE).write_text(issue, encoding="utf-8")
    record = {file.name: digest(file) for file in sorted(draft.iterdir())}
    (draft / PAGE).write_text(page_text(account, figures, issue, titles, record), encoding="utf-8")


def _refuse_to_overwrite(account: Account, folder: Path, names: list[str], taken: set[str]) -> None:
    history = {
        Path(path).resolve() for path in [*account.files.path[account.files.passed_over == ""], account.path or ""]
    }
    for name in names:
        if (file := folder / f"{name}.csv").resolve() in history:
            raise problem("report_over_history", name=file.name)
    for name in ISSUE, PAGE:
        if name in taken:
            raise problem("report_name_taken", place=folder / name)


def write_report(
    account: Account,
    out: str | Path = "report",
    *,
    titles: bool = False,
    screens: str | Path | None = None,
    page: bool = False,
) -> list[Path]:
    """Write report.html, issue.md, and each figure that the history has data for. Return the files.

    `page` writes only the first two. `screens` is a folder of UI dumps. Nothing holds a title, project, text, id or
    path, unless `titles` is set. An earlier report there is replaced, and any other file is kept.
    """
    account, folder = once(account), Path(out).expanduser()
    with errors_in(account.settings.lang), drafted(folder) as draft:
        plots = _plots(account, titles, screens)
        names = [*plots, CONVERSATIONS]
        earlier = earlier_report(folder, names)
        taken = {file.name.lower() for file in folder.iterdir() if file not in earlier}
        _refuse_to_overwrite(account, folder, names, taken)
        clear_drafts(folder, names, but=draft)
        _write(account, draft, plots, taken, titles, page)
        files = [folder / file.name for file in sorted(draft.iterdir())]
        for stale in earlier - set(files):  # it may show another history, or titles
            stale.unlink(missing_ok=True)
    return files
