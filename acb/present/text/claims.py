"""The findings in words."""

import textwrap
from dataclasses import dataclass, field

import pandas as pd

from acb.account import Account
from acb.answer import Answer
from acb.present.text.notes import changed_settings
from acb.present.text.terminal import WIDEST
from acb.screens import Screens, pruning, screen_evidence
from acb.settings import Settings
from acb.skills import errors_in
from acb.stats.findings import INTERVAL_ROOM, PUBLISHED, findings_table, pruning_table
from acb.words import percent, say, settings_line

# The key in [needs] for a figure that is missing altogether. The rest go by the first word of their
# name.
NEEDS = {"short_vs_long": "both_lengths"}
BEHIND = (
    *(
        "since",
        "until",
        "prices",
        "cached_price_ratio",
        "rounding_tokens",
        "big_loss",
        "fixable_share",
    ),
    *("cache_lifetime_minutes", "short_requests", "long_requests", "think_replies"),
    *("tolerance", "ratio_tolerance", "min_count", "min_conversations"),
)


def _figure(name: str, value: float, lang: str) -> str:
    forms = {
        "share": percent(value),
        "ratio": f"{value:.1f}×",
        "gap": say("{points:+z.1f} points", lang, points=100 * value),
    }
    return "" if pd.isna(value) else forms[PUBLISHED[name].kind]


@dataclass(frozen=True, repr=False)
class Findings:
    """`table` has one row per claim. Printed, it reads as one line for each, and then its
    `notes`."""

    table: pd.DataFrame
    lang: str
    settings: Settings = field(default_factory=Settings)
    notes: tuple[str, ...] = ()

    def _lacks(self, name: str, row: pd.Series) -> str:
        if not row.lacks:
            return ""
        if row.lacks == "data":
            return say(f"needs.{NEEDS.get(name, name.partition('_')[0])}", self.lang)
        special = (
            {"short_vs_long": "of_each", "pruning": "screens"}.get(name)
            if row.lacks == "conversations"
            else None
        )
        return say(
            f"lacks.{special or row.lacks}",
            self.lang,
            wanted=say(f"unit.{row.unit}", self.lang, n=self.settings.min_count),
            least=self.settings.min_conversations,
            have=row.conversations,
        )

    def _words(self, name: str, row: pd.Series) -> dict[str, str]:
        status = (
            "simulated_to_match"
            if row.matched and row.status == "holds"
            else row.status.replace(" ", "_")
        )
        low, high = _figure(name, row.low, self.lang), _figure(name, row.high, self.lang)
        in_points = say(
            "{low:+.1f} to {high:+.1f} points", self.lang, low=100 * row.low, high=100 * row.high
        )
        between = in_points if PUBLISHED[name].kind == "gap" else f"{low} - {high}"
        return {
            "finding": say(f"finding.{name}", self.lang),
            "published": row.published,
            "value": _figure(name, row.value, self.lang),
            "interval": between if low else "",
            "count": say(f"unit.{row.unit}", self.lang, n=row["count"]),
            "status": say(f"status.{status}", self.lang),
            "evidence": say(row.evidence, self.lang),
            "lacks": self._lacks(name, row),
        }

    def words(self) -> pd.DataFrame:
        """The table as text: `finding`, `published`, `value`, `interval`, `count` with its unit,
        `status`, `evidence`, and `lacks`, a sentence on what would settle an open claim."""
        return pd.DataFrame(
            {name: self._words(str(name), row) for name, row in self.table.iterrows()}
        ).T

    def lines(self) -> list[str]:
        """A sentence for each claim, and then the notes."""
        lines = []
        for _, row in self.words().iterrows():
            key = (
                "finding.line"
                if row.interval
                else "finding.bare_line"
                if row.value
                else "finding.missing_line"
            )
            lines.append(say(key, self.lang, **row).rstrip())
        return [*lines, *self.notes]

    def __repr__(self) -> str:
        return "\n".join(
            textwrap.fill(line, WIDEST, subsequent_indent="    ") for line in self.lines()
        )


def settings_behind(answer: Answer) -> str:
    """The changed settings that can move a finding or the verdict, with no price that this history
    does not use."""
    shown = {name: value for name, value in changed_settings(answer).items() if name in BEHIND}
    return settings_line(shown, answer.settings.lang) if shown else ""


def rule_sentence(account: Account) -> str:
    """When a claim holds, differs or stays open."""
    settings = account.settings
    return account.say(
        "Published: AgentCacheBoost, on one Operit account. A finding holds when the figure is "
        "within {points:g} points of it (ratios and small shares: {share:.0%}) and the whole 95% "
        "interval within {room} times that. It differs when the whole interval is outside those "
        "{points:g} points, and else is inconclusive. Fewer than {count} cases or {conversations} "
        "conversations are too little data.",
        points=100 * settings.tolerance,
        share=settings.ratio_tolerance,
        room=INTERVAL_ROOM,
        count=settings.min_count,
        conversations=settings.min_conversations,
    )


def findings(account: Account, *names: str) -> Findings:
    """The named published claims, or all of them, each beside this account's figure.

    `.table` is indexed by `finding`. Its columns are `published` (text); `value`, with `low` and
    `high` for its 95% interval (shares from 0 to 1; `uncached_ratio` is a multiple, and
    `short_vs_long` is long less short); `count`, the `unit` that it counts, and `conversations`;
    `status` (holds, differs, inconclusive or too little data); `lacks` (data, count, conversations
    or precision; else blank); `evidence`; and `matched`, true on the sample, which was simulated to
    match. `.words()` gives the same as text.
    """
    account = Answer.of(account)
    with errors_in(account.settings.lang):
        table = findings_table(account, *names).assign(
            evidence=account.evidence, matched=account.simulated
        )
    return Findings(table, account.settings.lang, account.settings)


def pruning_finding(account: Account, screens: Screens = None) -> Findings:
    """The share of bytes that the published rule saves, on the dumps that it can read. The columns
    are `findings`'."""
    account = Answer.of(account)
    with errors_in(account.settings.lang):
        measured = pruning(screens)
    table = pruning_table(measured, account.settings).assign(
        evidence=screen_evidence(screens), matched=False
    )
    errors = measured.attrs["errors"].values()
    notes = tuple(
        account.say("Left out: {why}", why=said[account.settings.lang]) for said in errors
    )
    return Findings(table, account.settings.lang, account.settings, notes)
