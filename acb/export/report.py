"""The report, as files to share."""

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from acb.account import Account, local, once
from acb.answer import answer
from acb.answer.losses import leading_miss
from acb.export.figures import DPI, FORMS, write_csv, write_figure
from acb.export.ownership import ISSUE, PAGE, clear_drafts, digest, earlier_report, signed
from acb.folder import drafted
from acb.plots import findings, lab, overview, tools
from acb.plots.chart import OURS, SIZE, charts
from acb.report.answer import sections
from acb.report.issue import evidence_blocks, finding_blocks, issue_text, made, title_blocks
from acb.report.markup import as_html
from acb.stats.rates import rates_by
from acb.words import problem
from acb_gauge.errors import errors_in

Plot = Callable[..., Axes]
# The figures on the page, and the section that each stands beside.
ON_PAGE = {
    **{"before_after": "fix", "plan": "plan", "spending": "context"},
    **{"conversation": "conversations", "bill": "bill", "causes": "causes"},
}
FOLDED = ("evidence", "notes")
NARROW, PAGE_DPI = (4.3, 4.3), 180  # inches: at a phone's width, 9-point text is then 11 pixels high
CONVERSATIONS = "conversations"


def _plots(account: Account, titles: bool, dumps: str | Path | None) -> dict[str, Plot | None]:
    """Each figure's name. Those of sample data are for the sample's report alone."""
    ranked, has_dumps = answer(account).conversations.index, bool(dumps) or account.simulated
    number = next(iter(ranked[ranked.isin(account.conversations.number)]), None)  # the costliest
    miss = leading_miss(account)
    elsewhere = None if miss is None or miss.number == number else miss.number
    is_dated = account.settings.since or account.settings.until  # a hand-off score is of a chat as it stands today
    return {
        "before_after": overview.plot_before_after,
        "plan": lab.plot_plan,
        "spending": overview.plot_spending,
        "bill": overview.plot_bill,
        "conversation": partial(overview.plot_conversation, number=number, titles=titles),
        "causes": overview.plot_causes,
        "miss": partial(overview.plot_conversation, number=elsewhere, titles=titles) if elsewhere else None,
        "summary": findings.plot_summary,
        "triggers": overview.plot_triggers,
        "cache_decay": overview.plot_cache_decay,
        "first_request": findings.plot_hit_by_position,
        "short_vs_long": findings.plot_hit_by_length,
        "length_cuts": findings.plot_length_cuts,
        "summary_dip": findings.plot_around_summaries,
        "summary_cost": findings.plot_summary_cost,
        "think_growth": findings.plot_think_by_position,
        "think_shares": findings.plot_think_shares,
        "ui_pruning": partial(tools.plot_pruning, screens=dumps) if has_dumps else None,
        "dump_bytes": partial(tools.plot_dump_bytes, screens=dumps) if has_dumps else None,
        "anchors": partial(tools.plot_anchors, screens=dumps) if has_dumps and (titles or not dumps) else None,
        "ui_dumps": tools.plot_ui_dumps,
        "prefix_experiments": lab.plot_prefix_experiments if account.simulated else None,
        "handoff_scores": None if is_dated else partial(lab.plot_handoff_scores, titles=titles),
        "summary_policies": lab.plot_summary_policies,
        "prompt_parts": partial(overview.plot_prompt_parts, number=number, titles=titles),
        "tool_costs": tools.plot_tool_costs,
        "unused_tools": tools.plot_unused_tools,
        "slow_start": tools.plot_slow_start,
        "share_by_day": overview.plot_share_by_day,
    }


def _conversations(account: Account, titles: bool) -> pd.DataFrame:
    """Each conversation's requests in the report's period. `started` is its real start, in local time."""
    chats, rows = account.conversations.set_index("conversation_id"), account.requests.query("purpose == 'chat'")
    if account.whole() is not account:
        last_prompts = rows.prompt_tokens.where(rows.calls.eq(1).fillna(False)).groupby(rows.conversation_id).last()
        sums = rates_by(rows, "conversation_id").assign(window_tokens=last_prompts.astype("Int64"))
        chats = chats.drop(columns=sums.columns, errors="ignore").join(sums, how="inner")
    chats = chats.assign(started=local(chats.started).dt.strftime("%Y-%m-%d %H:%M"), evidence=account.evidence)
    names = ["number", "started", "short_id", *["title", "project"] * titles]
    return chats[[*names, "requests", "hit_rate", "window_tokens", "evidence"]].reset_index(drop=True)


def _page(account: Account, titles: bool, **values: Any) -> bytes:
    """The answer and its figures, in one file that needs no other."""
    evidence = [*evidence_blocks(account, wide=False), *finding_blocks(account, wide=False)]
    parts = sections(account, titles) | {"evidence": evidence + (title_blocks(account) if titles else [])}
    words = {"say": account.say, "lang": account.settings.lang}
    return signed(as_html([made(account)], "page.html", sections=parts, folded=FOLDED, **words, **values).encode())


def _free_name(name: str, taken: set[str]) -> str:
    """`name`, or `name-2` and so on beside someone else's files."""
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(free for free in names if not any(f"{free}.{form}" in taken for form in FORMS))


def _write(
    account: Account, draft: Path, plots: dict[str, Plot | None], taken: set[str], titles: bool, page: bool
) -> None:
    pictures, figures = {}, {}
    for name, plot in plots.items():
        size, dpi = (NARROW, PAGE_DPI) if name in ON_PAGE else (SIZE, DPI)
        if not plot or page and name not in ON_PAGE:
            continue
        # With its own canvas and the file's dpi, each text is measured once for both the layout and the PNG.
        canvas = FigureCanvasAgg(Figure(size, dpi, layout="constrained", gid=OURS)).figure
        for chart in charts(plot(account, ax=canvas.subplots())):  # none where the history lacks the data
            file = write_figure(canvas, draft, _free_name(name, taken), ["png"] if page else FORMS, dpi)[0]
            if name in ON_PAGE and min(len(chart.numbers), len(chart.ax.get_yticks())) > 1:  # one bar says nothing new
                figures[ON_PAGE[name]] = {"name": name, "title": chart.title, "png": file.read_bytes()}
            if page:
                file.unlink()
            else:
                pictures[name] = file.name
    if not page:
        write_csv(_conversations(account, titles), draft / f"{_free_name(CONVERSATIONS, taken)}.csv")
    if "miss" in pictures:  # the bug report is about the conversation of its miss
        pictures["conversation"] = pictures["miss"]
    (draft / ISSUE).write_text(issue := issue_text(account, pictures, titles), encoding="utf-8")
    record = {file.name: digest(file.read_bytes()) for file in sorted(draft.iterdir())}
    # What the button copies goes straight to strangers, so it never holds a title.
    to_copy = issue_text(account, pictures, False) if titles else issue
    (draft / PAGE).write_bytes(_page(account, titles, figures=figures, issue=to_copy, files=record))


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

    `page` writes only the first two. `screens` is a folder of UI dumps. Nothing holds a title, project or text unless
    `titles` is set, and nothing a private path. An earlier report is replaced, and any other file is kept.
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
