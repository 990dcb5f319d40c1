"""The report, as files to share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from acb.account import Account, local
from acb.answer import Answer
from acb.answer.losses import leading_miss
from acb.answer.sharing import Shared, shared
from acb.folder import drafted
from acb.present.export.figure_files import DPI, FORMS, write_csv, write_figure
from acb.present.export.ownership import (
    ISSUE,
    PAGE,
    PICTURE,
    clear_drafts,
    earlier_report,
    free_name,
    language_tag,
    report_kind,
    sign,
    tagged,
)
from acb.present.plots import overview, published, savings, tools
from acb.present.plots.chart import OURS, SIZE, charts
from acb.present.text.check import sections
from acb.present.text.issue import evidence_blocks, finding_blocks, issue_text, made, title_blocks
from acb.present.text.markup import as_html
from acb.skills import errors_in
from acb.stats.rates import rates_by
from acb.words import problem

Plot = Callable[..., Axes]
# The figures on the page, and the section that each stands beside.
ON_PAGE = {
    **{"before_after": "fix", "plan": "plan", "spending": "context"},
    **{"conversation": "conversations", "bill": "bill", "causes": "causes"},
}
FOLDED = ("evidence", "notes")
NARROW, PAGE_DPI = (
    (4.3, 4.3),
    180,
)  # inches: at a phone's width, 9-point text is then 11 pixels high
CONVERSATIONS = "conversations"


def _plots(answer: Answer, titles: bool, dumps: str | Path | None) -> dict[str, Plot | None]:
    """Each figure's name. Those of sample data are for the sample's report alone."""
    ranked, has_dumps = answer.costliest.index, bool(dumps) or answer.simulated
    number = next(iter(ranked[ranked.isin(answer.conversations.number)]), None)  # the costliest
    miss = leading_miss(answer.losses)
    elsewhere = None if miss is None or miss.number == number else miss.number
    is_dated = (
        answer.settings.since or answer.settings.until
    )  # a hand-off score is of a chat as it stands today
    return {
        "before_after": overview.plot_before_after,
        "plan": savings.plot_plan,
        "spending": overview.plot_spending,
        "bill": overview.plot_bill,
        "conversation": partial(overview.plot_conversation, number=number, titles=titles),
        "causes": overview.plot_causes,
        "miss": partial(overview.plot_conversation, number=elsewhere, titles=titles)
        if elsewhere
        else None,
        "summary": published.plot_summary,
        "triggers": overview.plot_triggers,
        "cache_decay": overview.plot_cache_decay,
        "first_request": published.plot_hit_by_position,
        "short_vs_long": published.plot_hit_by_length,
        "length_cuts": published.plot_length_cuts,
        "summary_dip": published.plot_around_summaries,
        "summary_cost": published.plot_summary_cost,
        "think_growth": published.plot_think_by_position,
        "think_shares": published.plot_think_shares,
        "ui_pruning": partial(tools.plot_pruning, screens=dumps) if has_dumps else None,
        "dump_bytes": partial(tools.plot_dump_bytes, screens=dumps) if has_dumps else None,
        "anchors": partial(tools.plot_anchors, screens=dumps)
        if has_dumps and (titles or not dumps)
        else None,
        "ui_dumps": tools.plot_ui_dumps,
        "prefix_experiments": savings.plot_prefix_experiments if answer.simulated else None,
        "handoff_scores": None if is_dated else partial(savings.plot_handoff_scores, titles=titles),
        "summary_policies": savings.plot_summary_policies,
        "prompt_parts": partial(overview.plot_prompt_parts, number=number, titles=titles),
        "tool_costs": tools.plot_tool_costs,
        "unused_tools": tools.plot_unused_tools,
        "slow_start": tools.plot_slow_start,
        "share_by_day": overview.plot_share_by_day,
    }


def _conversations(account: Account, titles: bool) -> pd.DataFrame:
    """Each conversation's requests in the report's period. `started` is its real start, in local
    time."""
    chats, rows = (
        account.conversations.set_index("conversation_id"),
        account.requests.query("purpose == 'chat'"),
    )
    if account.whole() is not account:
        last_prompts = (
            rows.prompt_tokens.where(rows.calls.eq(1).fillna(False))
            .groupby(rows.conversation_id)
            .last()
        )
        sums = rates_by(rows, "conversation_id").assign(window_tokens=last_prompts.astype("Int64"))
        chats = chats.drop(columns=sums.columns, errors="ignore").join(sums, how="inner")
    chats = chats.assign(
        started=local(chats.started).dt.strftime("%Y-%m-%d %H:%M"), evidence=account.evidence
    )
    names = ["number", "started", "short_id", *["title", "project"] * titles]
    return chats[[*names, "requests", "hit_rate", "window_tokens", "evidence"]].reset_index(
        drop=True
    )


def _page(answer: Answer, titles: bool, **values: Any) -> str:
    """The answer and its figures, in one file that needs no other."""
    evidence = [*evidence_blocks(answer, wide=False), *finding_blocks(answer, wide=False)]
    parts = sections(answer, titles) | {
        "evidence": evidence + (title_blocks(answer) if titles else [])
    }
    words = {"say": answer.say, "lang": answer.settings.lang}
    return as_html([made(answer)], "page.html", sections=parts, folded=FOLDED, **words, **values)


def _free_name(name: str, tag: str, taken: set[str]) -> str:
    return free_name(name, [f"{tag}.{form}" for form in FORMS], taken) + tag


def _canvas(size: tuple[float, float], dpi: int) -> Figure:
    """With its own canvas and the file's dpi, each text is measured once for both the layout and
    the PNG."""
    return FigureCanvasAgg(Figure(size, dpi, layout="constrained", gid=OURS)).figure


def _write(
    answer: Shared,
    draft: Path,
    plots: dict[str, Plot | None],
    tag: str,
    taken: set[str],
    page: bool,
) -> None:
    pictures, figures, titles = {}, {}, answer.titles
    for name, plot in plots.items():
        size, dpi = (NARROW, PAGE_DPI) if name in ON_PAGE else (SIZE, DPI)
        if not plot or page and name not in ON_PAGE:
            continue
        canvas = _canvas(size, dpi)
        for chart in charts(
            plot(answer, ax=canvas.subplots())
        ):  # none where the history lacks the data
            file = write_figure(
                canvas, draft, _free_name(name, tag, taken), ["png"] if page else FORMS, dpi
            )[0]
            if (
                name in ON_PAGE and min(len(chart.numbers), len(chart.ax.get_yticks())) > 1
            ):  # one bar says nothing new
                figures[ON_PAGE[name]] = {
                    "name": name,
                    "title": chart.title,
                    "png": file.read_bytes(),
                }
            if page:
                file.unlink()
            else:
                pictures[name] = file.name
    if not page:
        write_csv(
            _conversations(answer, titles), draft / f"{_free_name(CONVERSATIONS, tag, taken)}.csv"
        )
    if "miss" in pictures:  # the bug report is about the conversation of its miss
        pictures["conversation"] = pictures["miss"]
    (draft / tagged(ISSUE, tag)).write_text(
        issue := issue_text(answer, pictures, titles), encoding="utf-8"
    )
    # What the button copies goes straight to strangers, so it never holds a title or a private
    # name.
    to_copy = issue_text(shared(answer), pictures, False) if titles else issue
    html = _page(answer, titles, figures=figures, issue=to_copy, issue_file=tagged(ISSUE, tag))
    (draft / tagged(PAGE, tag)).write_text(html, encoding="utf-8")


def _refuse_to_overwrite_history(account: Account, folder: Path, names: list[str]) -> None:
    history = {
        Path(path).resolve()
        for path in [*account.files.path[account.files.passed_over == ""], account.path or ""]
    }
    for name in names:
        if (file := folder / f"{name}.csv").resolve() in history:
            raise problem(
                "The report would overwrite {name}, which is the history. Choose another folder.",
                name=file.name,
            )


def replace_report(
    answer: Shared,
    folder: Path,
    screens: str | Path | None = None,
    page: bool = False,
    picture: bool = False,
) -> list[Path]:
    """`write_report`. `picture` adds the one that the phone shows in the chat."""
    lang = answer.settings.lang
    with errors_in(lang), drafted(folder) as draft:
        plots = _plots(answer, answer.titles, screens)
        names = [*plots, CONVERSATIONS]
        earlier, tag = earlier_report(folder, lang), language_tag(folder, lang)
        taken = {file.name.lower() for file in folder.iterdir() if file not in earlier}
        _refuse_to_overwrite_history(answer, folder, names)
        for name in (ISSUE, PAGE, *[PICTURE] * picture):
            if tagged(name, tag) in taken:
                raise problem(
                    "{place} is not as a report left it, so it is not overwritten. Move it away, "
                    "or choose another folder.",
                    place=folder / tagged(name, tag),
                )
        clear_drafts(folder, names, but=draft)
        _write(answer, draft, plots, tag, taken, page)
        if picture:
            overview.plot_causes(answer, ax=(canvas := _canvas(NARROW, PAGE_DPI)).subplots())
            write_figure(canvas, draft, Path(PICTURE).stem + tag, ["png"], PAGE_DPI)
        sign(draft, report_kind(lang))
        files = [folder / file.name for file in sorted(draft.iterdir())]
        for stale in earlier - set(files):  # it may show another history, or titles
            stale.unlink(missing_ok=True)
    return files


def write_report(
    account: Account,
    out: str | Path = "report",
    *,
    titles: bool = False,
    screens: str | Path | None = None,
    page: bool = False,
) -> list[Path]:
    """Write report.html, issue.md, and each figure that the history has data for. Return the files.

    `page` writes only the first two. `screens` is a folder of UI dumps. Nothing holds a title,
    project, text or private name unless `titles` is set, and nothing a private path. An earlier
    report in this language is replaced, and any other file is kept. Beside a report in another
    language, the names are such as report.zh.html.
    """
    return replace_report(shared(account, titles), Path(out).expanduser(), screens, page)
