"""The caption of an exported figure, to paste into an issue."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from matplotlib.axes import Axes

from acb.account import Account
from acb.answer import Answer
from acb.notebook.frame_tables import MISSING
from acb.present.export.ownership import MADE
from acb.present.text.claims import Findings, figure_text
from acb.present.text.notes import changed_settings
from acb.stats.findings import PUBLISHED
from acb.words import settings_line

SUFFIX = re.compile(r"\.(png|svg|csv|pdf)$")
COUNT = "n = "  # in the line under a figure's title
# The settings that can move any finding about a history, and those that move only some.
BEHIND_ALL = ["since", "until", "tolerance", "ratio_tolerance", "min_count", "min_conversations"]
ALSO_BEHIND = {
    "short": ["short_requests", "long_requests"],
    "long": ["short_requests", "long_requests"],
    "short_vs_long": ["short_requests", "long_requests"],
    "due_to_short": ["short_requests", "long_requests"],
    "think_early": ["think_replies"],
    "think_middle": ["think_replies"],
    "think_late": ["think_replies"],
    "think_growth": ["think_replies"],
    "dip_cost": ["prices", "cny_per_usd", "rounding_tokens"],
}
BEHIND_PRUNING = ["tolerance", "min_count"]  # which is measured on screens, not on the history


def side_by_side(own: dict[str, float], found: Findings, account: Account) -> str:
    """The reader's figures, each beside acb's."""
    words = found.words()
    return account.say(". ").join(
        account.say(
            "{finding}: {mine} by the cells, {theirs} by acb",
            finding=words.finding[name],
            mine=figure_text(value, PUBLISHED[name].kind, account.settings.lang),
            theirs=words.value[name] or MISSING,
        )
        for name, value in own.items()
    )


def _finding_lines(found: Findings, own: dict[str, float], account: Account) -> list[str]:
    lines = found.lines()[: len(found.table)]  # the notes after them name the user's files
    differing = {name: value for name, value in own.items() if name in found.table.index}
    if differing:
        figures = side_by_side(differing, found, account)
        lines.append(
            account.say("The figure follows a definition of my own. {figures}.", figures=figures)
        )
    return lines


def _behind(finding: str) -> list[str]:
    return BEHIND_PRUNING if finding == "pruning" else BEHIND_ALL + ALSO_BEHIND.get(finding, [])


def _settings_line(names: Sequence[str] | None, answer: Answer) -> str:
    """Those of these settings that were changed. With no names, all that were."""
    changed = {
        name: value
        for name, value in changed_settings(answer).items()
        if name != "lang" and (names is None or name in names)
    }
    if not changed:
        return answer.say("The settings behind this figure are at their defaults.")
    return settings_line(changed, answer.settings.lang)


def caption(
    ax: Axes,
    answer: Answer,
    about: Sequence[Findings | str],
    own: dict[str, float],
    settings: Sequence[str] | None,
) -> str:
    """In Markdown. `own` has the figures in which the reader's cells differ from acb."""
    texts = [part for part in about if isinstance(part, str)]
    findings = [part for part in about if isinstance(part, Findings)]
    names = [name for found in findings for name in found.table.index]
    is_only_findings = bool(findings) and not texts
    if settings is None and is_only_findings:
        settings = [setting for name in names for setting in _behind(name)]

    lines = list(texts)
    for found in findings:
        lines += _finding_lines(found, own, answer)
    if not findings:
        lines += [text.get_text() for text in ax.texts if COUNT in text.get_text()]
    if texts or names != ["pruning"]:
        lines.append(repr(answer))
    lines.append(_settings_line(settings, answer))
    release = version("agent-cache-boost")
    lines.append(answer.say("Made with {product} {version}.", product=MADE, version=release))

    title = " ".join((ax.get_title("left") or ax.get_title()).split())
    heading = f"**{title}**\n\n" if title else ""
    return heading + "".join(f"- {line}\n" for line in lines)


def in_language(path: str | Path, lang: str) -> str:
    """`x` is `x.zh` in Chinese, so that one language's export never replaces the other's."""
    path = str(path)
    stem = SUFFIX.sub("", path)
    is_folder = stem.endswith(("/", "\\", "."))  # which `save_figure` refuses
    if lang == "en" or is_folder:
        return path
    return f"{stem.removesuffix(f'.{lang}')}.{lang}{path.removeprefix(stem)}"
