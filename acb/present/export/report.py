"""The report, as files to share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from acb.account import Account
from acb.answer.defect import Defect, Topic, find_defect, shown_miss
from acb.answer.for_figures import conversation_list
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
from acb.present.export.page import ON_PAGE, PageFigure, page_html
from acb.present.plots import (
    before_a_miss,
    cost_bars,
    one_conversation,
    over_time,
    published,
    savings,
    tools,
)
from acb.present.plots.chart import SIZE, blank_figure, charts
from acb.present.plots.defect_rates import plot_defect
from acb.present.plots.phone_picture import plot_misses
from acb.present.text.issue import issue_text
from acb.skills import errors_in
from acb.words import problem

Plot = Callable[..., Axes]
NARROW = (4.3, 4.3)  # inches: at a phone's width, 9-point text is then 11 pixels high
PAGE_DPI = 180
CONVERSATIONS = "conversations"
ANY_TOPIC = Topic()


def _plots(
    answer: Shared, defect: Defect | None, dumps: str | Path | None
) -> dict[str, Plot | None]:
    """The plot behind each figure's file name, or None where this report leaves it out."""
    if answer.is_export_alone:
        return {"days": over_time.plot_share_by_day}
    titles = answer.titles
    ranked = answer.costliest.index
    costliest = next(iter(ranked[ranked.isin(answer.conversations.number)]), None)
    plots: dict[str, Plot | None] = {
        "before_after": over_time.plot_before_after,
        "plan": savings.plot_plan,
        "spending": cost_bars.plot_spending,
        "bill": cost_bars.plot_bill,
        "conversation": partial(
            one_conversation.plot_conversation, number=costliest, titles=titles
        ),
        "causes": cost_bars.plot_missed,
        "defect": partial(plot_defect, defect=defect) if defect else None,
        "miss": None,
        "summary": published.plot_summary,
        "triggers": before_a_miss.plot_triggers,
        "cache_decay": before_a_miss.plot_cache_decay,
        "first_request": published.plot_hit_by_position,
        "short_vs_long": published.plot_hit_by_length,
        "length_cuts": published.plot_length_cuts,
        "summary_dip": published.plot_around_summaries,
        "summary_cost": published.plot_summary_cost,
        "think_growth": published.plot_think_by_position,
        "think_shares": published.plot_think_shares,
        "ui_pruning": partial(tools.plot_pruning, screens=dumps),
        "dump_bytes": partial(tools.plot_dump_bytes, screens=dumps),
        "anchors": partial(tools.plot_anchors, screens=dumps),
        "ui_dumps": tools.plot_ui_dumps,
        "prefix_experiments": savings.plot_prefix_experiments,
        "handoff_scores": partial(savings.plot_handoff_scores, titles=titles),
        "summary_policies": savings.plot_summary_policies,
        "prompt_parts": partial(
            one_conversation.plot_prompt_parts, number=costliest, titles=titles
        ),
        "tool_costs": tools.plot_tool_costs,
        "unused_tools": tools.plot_unused_tools,
        "slow_start": tools.plot_slow_start,
        "share_by_day": over_time.plot_share_by_day,
    }
    miss = shown_miss(answer, defect)
    if miss is not None and miss.number != costliest:
        plots["miss"] = partial(
            one_conversation.plot_conversation, number=miss.number, titles=titles
        )
    if not answer.simulated:  # figures of sample data are for the sample's report alone
        plots["prefix_experiments"] = None
        if not dumps:
            plots |= dict.fromkeys(["ui_pruning", "dump_bytes", "anchors"])
    if dumps and not titles:  # it shows the text on the user's screen
        plots["anchors"] = None
    if answer.settings.since or answer.settings.until:  # it scores a chat as it stands today
        plots["handoff_scores"] = None
    return plots


def _free_name(name: str, tag: str, taken: set[str]) -> str:
    endings = [f"{tag}.{form}" for form in FORMS]
    return free_name(name, endings, taken) + tag


def _write_figures(
    answer: Shared,
    draft: Path,
    plots: dict[str, Plot | None],
    tag: str,
    taken: set[str],
    page_only: bool,
) -> tuple[dict[str, str], list[PageFigure]]:
    """Gives the PNG file of each figure that was written, and the figures for the page."""
    pictures = {}
    for_page = []
    for name, plot in plots.items():
        is_on_page = name in ON_PAGE
        if plot is None or (page_only and not is_on_page):
            continue
        dpi = PAGE_DPI if is_on_page else DPI
        canvas = blank_figure(NARROW if is_on_page else SIZE, dpi)
        drawn = charts(plot(answer, ax=canvas.subplots()))
        if not drawn:  # the history lacks the data
            continue
        chart = drawn[0]
        forms = ["png"] if page_only else FORMS
        png, *_ = write_figure(canvas, draft, _free_name(name, tag, taken), forms, dpi)
        is_one_bar = min(len(chart.numbers), len(chart.ax.get_yticks())) <= 1
        if is_on_page and not is_one_bar:
            for_page.append(PageFigure(name, chart.title, png.read_bytes()))
        if page_only:
            png.unlink()
        else:
            pictures[name] = png.name
    return pictures, for_page


def _write_texts(
    answer: Shared,
    topic: Topic,
    ids: pd.Series | None,
    draft: Path,
    tag: str,
    pictures: dict[str, str],
    for_page: list[PageFigure],
) -> None:
    """The issue text and the page."""
    if "miss" in pictures:  # the bug report is about the conversation of its miss
        pictures = pictures | {"conversation": pictures["miss"]}
    page_file = tagged(PAGE, tag)
    if any(figure.name == "defect" for figure in for_page):
        pictures = pictures | {"page": page_file}
    defect = find_defect(answer, topic)
    issue_file = tagged(ISSUE, tag)
    (draft / issue_file).write_text(issue_text(answer, defect, pictures, ids), encoding="utf-8")

    # What the page's button copies goes to strangers, so it has no titles and no ids.
    neutral = shared(answer)
    to_copy = issue_text(neutral, find_defect(neutral, topic), pictures)
    html = page_html(answer, shown_miss(answer, defect), for_page, to_copy, issue_file)
    (draft / page_file).write_text(html, encoding="utf-8")


def _refuse_to_overwrite_history(account: Account, folder: Path, names: list[str]) -> None:
    files_read = account.files.path[account.files.passed_over == ""]
    history = {Path(path).resolve() for path in [*files_read, account.path or ""]}
    for name in names:
        file = folder / f"{name}.csv"
        if file.resolve() in history:
            raise problem(
                "The report would overwrite {name}, which is the history. Choose another folder.",
                name=file.name,
            )


def _refuse_to_overwrite(files: list[Path], taken: set[str]) -> None:
    for file in files:
        if file.name in taken:
            raise problem(
                "{place} is not as a report left it, so it is not overwritten. Move it away, "
                "or choose another folder.",
                place=file,
            )


def replace_report(
    answer: Shared,
    folder: Path,
    screens: str | Path | None = None,
    page: bool = False,
    picture: bool = False,
    topic: Topic = ANY_TOPIC,
    ids: pd.Series | None = None,
) -> list[Path]:
    """`write_report`. `picture` adds the phone's figure, if there is a hit rate to draw.

    `ids` has the request ids that issue.md may give, since a shared answer holds none.
    """
    lang = answer.settings.lang
    with errors_in(lang), drafted(folder) as draft:
        plots = _plots(answer, find_defect(answer, topic), screens)
        names = [*plots, CONVERSATIONS]
        earlier = earlier_report(folder, lang)
        tag = language_tag(folder, lang)
        taken = {file.name.lower() for file in folder.iterdir() if file not in earlier}
        fixed_names = [ISSUE, PAGE, PICTURE] if picture else [ISSUE, PAGE]
        _refuse_to_overwrite_history(answer, folder, names)
        _refuse_to_overwrite([folder / tagged(name, tag) for name in fixed_names], taken)
        clear_drafts(folder, names, but=draft)

        pictures, for_page = _write_figures(answer, draft, plots, tag, taken, page)
        _write_texts(answer, topic, ids, draft, tag, pictures, for_page)
        if not page and not answer.is_export_alone:
            csv = draft / f"{_free_name(CONVERSATIONS, tag, taken)}.csv"
            write_csv(conversation_list(answer, answer.titles), csv)
        if picture and pd.notna(answer.totals.hit_rate):
            canvas = blank_figure(NARROW, PAGE_DPI)
            plot = over_time.plot_share_by_day if answer.is_export_alone else plot_misses
            plot(answer, ax=canvas.subplots())
            write_figure(canvas, draft, Path(PICTURE).stem + tag, ["png"], PAGE_DPI)
        sign(draft, report_kind(lang))

        files = [folder / file.name for file in sorted(draft.iterdir())]
        for stale in earlier - set(files):  # it may show another history, or titles
            stale.unlink(missing_ok=True)
    return files


def ids_of(account: Account) -> pd.Series:
    """Each request's id at its provider, by `seq`."""
    return account.whole().requests.set_index("seq").request_id


def write_report(
    account: Account,
    out: str | Path = "report",
    *,
    titles: bool = False,
    screens: str | Path | None = None,
    page: bool = False,
    cause: str | None = None,
    trigger: str | None = None,
    request_ids: bool = False,
) -> list[Path]:
    """Write report.html, issue.md, and each figure that the history has data for.

    issue.md is a bug report on one defect: the costliest that is the agent's or the provider's. If
    none is worth reporting, it is a short summary.

    An earlier report in the same language is replaced, and any other file is kept. Beside a report
    in another language, the files get names such as report.zh.html.

    Parameters
    ----------
    account : Account
    out : str or Path
        The folder to write in.
    titles : bool
        Give titles, projects, text and private names. Private paths are never given.
    screens : str or Path, optional
        A folder of UI dumps, for the figures on pruning.
    page : bool
        Write only report.html and issue.md.
    cause, trigger : str, optional
        Make issue.md about the costliest losses with this cause, this trigger or both, as
        `acb.misses` names them.
    request_ids : bool
        Give the provider's ids of a few of those requests, in issue.md alone.

    Returns
    -------
    list of Path
        The files that were written.

    Examples
    --------
    >>> files = acb.write_report(account.where(conversation=1), "report", page=True)
    >>> [file.name for file in files]
    ['issue.md', 'report.html']
    """
    answer = shared(account, titles)
    ids = ids_of(account) if request_ids else None
    topic = Topic(cause, trigger)
    return replace_report(answer, Path(out).expanduser(), screens, page, topic=topic, ids=ids)
