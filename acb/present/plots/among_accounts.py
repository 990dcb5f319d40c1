"""One finding on many accounts: a row for each, their pool, and the published figure."""

from dataclasses import replace
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from acb.account import Account
from acb.agents import agent_name
from acb.answer import Answer
from acb.present.plots.chart import ACCOUNT_COLOURS, COLOURS, SHARED, THIS_ACCOUNT, Chart
from acb.present.plots.fonts import for_drawing
from acb.present.plots.layout import NOTE, cut
from acb.present.plots.marked import published_label
from acb.present.text.claims import STATUSES, StudyFindings, figure_text, findings
from acb.present.text.clauses import listed, sentences
from acb.stats.findings import FINDINGS
from acb.stats.pooling import POOL, public_accounts
from acb.studies import Study
from acb.words import phrase, plain

AROUND_ROWS = 2.2  # inches, for the heading, the axis and the legend
ROW = 0.19  # inches
NAME_COLUMNS = 26
LEAST_VIEW = 0.02  # to each side of the figures
SHOWN = ["agent", "value", "low", "high", "count", "unit", "status"]
AXIS_LABELS = {
    "share": phrase("Share (%); bars are 95% intervals"),
    "gap": phrase("Difference (points); bars are 95% intervals"),
    "ratio": phrase("Multiple; bars are 95% intervals"),
}
CREDIT = phrase(
    "The public accounts are measured at the default settings, and several share an owner. Their "
    "logs (MIT): {sources}."
)


def _points(chart: Chart, rows: pd.DataFrame, colour: str, label: str, **look: Any) -> None:
    chart.ax.hlines(rows.y, rows.low, rows.high, color=colour, lw=1.5)
    chart.ax.plot(rows.value, rows.y, ls="", color=colour, label=label, zorder=4, **look)


def draw_accounts(chart: Chart, rows: pd.DataFrame) -> None:
    """A colour for each agent. `rows` has their places in `y`."""
    lang = chart.account.settings.lang
    for number, (sources, own) in enumerate(rows.groupby("agent")):
        names = [plain(agent_name(source, lang)) for source in str(sources).split()]
        colour = ACCOUNT_COLOURS[number % len(ACCOUNT_COLOURS)]
        _points(chart, own, colour, cut(listed(chart.account, names)), marker="o", ms=4.5)


def draw_published(chart: Chart, name: str) -> None:
    """A claim that one figure is above another has its line at 0."""
    published = FINDINGS[name].published
    look: dict[str, Any] = {"color": COLOURS["published"], "label": published_label(chart, name)}
    if published.kind == "gap" or published.low == published.high:
        chart.ax.axvline(published.low, ls="--", lw=1, **look)
    else:
        chart.ax.axvspan(published.low, published.high, alpha=0.12, lw=0, gid=SHARED, **look)


def _set_view(chart: Chart, rows: pd.DataFrame, name: str) -> None:
    """Every figure is in view. One account's vast interval may run off the edge."""
    published = FINDINGS[name].published
    claimed = [published.low] if published.kind == "gap" else [published.low, published.high]
    points = pd.Series([*rows.value.dropna(), *claimed])
    reach = max(points.max() - points.min(), LEAST_VIEW)
    ends = pd.concat([points, rows.low, rows.high])
    ends = ends.clip(points.min() - reach, points.max() + reach)
    room = 0.03 * max(ends.max() - ends.min(), LEAST_VIEW)
    chart.ax.set_xlim(ends.min() - room, ends.max() + room)


def _draw(chart: Chart, rows: pd.DataFrame, name: str) -> None:
    """Each row has a `role`: account, pool or own. Its figure is written to the right."""
    ax = chart.ax
    kind = FINDINGS[name].published.kind
    lang = chart.account.settings.lang
    room_above = 1 + 0.5 * (rows.role != "account")
    rows = rows.assign(y=room_above.cumsum() - 1)
    known = rows.dropna(subset="value")

    draw_published(chart, name)
    draw_accounts(chart, known[known.role == "account"])
    _points(chart, known[known.role == "pool"], "black", "", marker="D", ms=6)
    _points(chart, known[known.role == "own"], COLOURS["thinking"], "", marker="*", ms=12)

    names = [cut(str(account), NAME_COLUMNS) for account in rows.index]
    ax.set_yticks(rows.y, names, fontsize=8.5)
    ax.set_ylim(rows.y.max() + 0.8, -0.8)
    ax.tick_params(left=False)
    ax.grid(axis="y", color="#EEEEEE")
    ax.set_axisbelow(True)
    for row in rows.to_dict("records"):
        text = figure_text(row["value"], kind, lang) or chart.say("no figure")
        colour = NOTE if row["role"] == "account" else "black"
        place = ax.get_yaxis_transform()
        ax.text(1.02, row["y"], text, transform=place, va="center", fontsize=8.5, color=colour)
    _set_view(chart, rows, name)
    chart.resize(AROUND_ROWS + ROW * (rows.y.max() + 3))


def _finish(chart: Chart, name: str, title: str, **words: Any) -> Axes:
    kind = FINDINGS[name].published.kind
    ax = chart.finish(title, x_label=chart.say(AXIS_LABELS[kind]), **words)
    scale, sign = {"share": (100, "%"), "gap": (100, ""), "ratio": (1, "×")}[kind]
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{scale * x:z.4g}{sign}"))
    return ax


def _title(chart: Chart, words: pd.Series) -> str:
    if not words.value:
        return chart.named(words.finding, words.status)
    return chart.say(
        "{finding}: {value} (published {published}), {status}",
        **words[["finding", "value", "published", "status"]],
    )


def _of_study(found: StudyFindings, name: str, ax: Axes | None) -> Axes:
    speaker = for_drawing(next(iter(found.study.values())))
    words = replace(found, lang=speaker.settings.lang).words().T[name]
    accounts = found.by_account.loc[[name]].droplevel("finding")
    accounts = accounts.sort_values(["agent", "value"]).sort_values(
        "value", key=pd.isna, kind="stable"
    )
    pool = found.table.loc[[name]].set_axis([speaker.say("pooled")])
    rows = pd.concat([accounts[SHOWN].assign(role="account"), pool[SHOWN].assign(role="pool")])
    chart = Chart(speaker, rows.rename_axis("account"), ax)
    if rows.value.isna().all():
        return chart.missing(words.lacks)
    _draw(chart, rows, name)
    counted = chart.say("n = {count}. The pool takes accounts as the unit.", count=words["count"])
    return _finish(
        chart,
        name,
        _title(chart, words),
        counted=sentences(speaker, counted, words.lacks),
        evidence=pool.evidence.iloc[0],
    )


def _among_public(account: Account, name: str, ax: Axes | None) -> Axes:
    speaker = for_drawing(account)
    found = findings(speaker, name)
    words = found.words().T[name]
    public = public_accounts(name)
    public["role"] = ["pool" if who == POOL else "account" for who in public.index]
    public = public.rename({POOL: speaker.say("public accounts, pooled")})
    own_name = speaker.say("{name} ({kind})", name=speaker.say(THIS_ACCOUNT), kind=words.evidence)
    own = found.table.set_axis([own_name]).assign(agent="")
    rows = pd.concat([public[[*SHOWN, "role", "credit"]], own[SHOWN].assign(role="own")])
    chart = Chart(speaker, rows.rename_axis("account"), ax)
    if rows.value.isna().all():
        return chart.missing(words.lacks)
    _draw(chart, rows, name)

    note = chart.say("No public account has a figure for this.")
    if len(public):
        sources = public.credit.dropna().str.partition(" ")[0].unique()
        status = chart.say(STATUSES[public.status.iloc[-1]])
        note = sentences(
            speaker,
            chart.say("On the public accounts, pooled: {status}.", status=status),
            chart.say(CREDIT, sources=listed(speaker, sources)),
        )
    counted = chart.say("n = {count}.", count=words["count"])
    ax = _finish(
        chart,
        name,
        _title(chart, words),
        counted=sentences(speaker, counted, words.lacks, note),
    )
    chart.numbers.loc[chart.numbers.role != "own", "evidence"] = "measured"
    return ax


def plot_finding(
    study_or_account: Study | Account | StudyFindings, name: str, ax: Axes | None = None
) -> Axes:
    """Draw one finding: each account with its interval, their pool, and the published figure.

    A single account is drawn among the ten public accounts, whose figures come with the package.

    Parameters
    ----------
    study_or_account : Study or Account
        The result of `findings(study)` will also do, and saves working it out again.
    name : str
        A row of `findings`, such as "first_request".
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = acb.plot_finding(account, "first_request")
    >>> [tick.get_text() for tick in ax.get_yticklabels()][-2:]
    ['public accounts, pooled', 'this account (simulated)']
    """
    given = study_or_account
    if isinstance(given, StudyFindings):
        if name in given.table.index:
            return _of_study(given, name, ax)
        given = given.study
    if isinstance(given, Study):
        return _of_study(findings(given, name), name, ax)
    return _among_public(Answer.of(given), name, ax)
