"""The findings in words."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, overload

import pandas as pd

from acb.account import EVIDENCE, Account
from acb.agents import agent_name
from acb.answer import Answer
from acb.present.text import Block, Table, Text
from acb.present.text.markup import as_html
from acb.present.text.notes import changed_settings
from acb.present.text.terminal import WIDEST
from acb.screens import Screens, pruning, screen_evidence
from acb.settings import Settings
from acb.skills import errors_in, wrap
from acb.stats.findings import FINDINGS, INTERVAL_ROOM, UNITS, findings_table, pruning_table
from acb.stats.pooling import pooled_findings
from acb.studies import Study
from acb.words import percent, phrase, plain, say, settings_line

HEADER = phrase("Finding|Published|This account ({evidence})|95% interval|n|Result")
POOLED_HEADER = phrase("Finding|Published|Pooled ({evidence})|95% interval|n|Result")
STATUSES = {
    "holds": phrase("holds"),
    "differs": phrase("differs"),
    "inconclusive": phrase("inconclusive"),
    "mixed": phrase("mixed"),
    "too little data": phrase("too little data"),
}
# The settings that can move a finding or the verdict.
BEHIND = (
    "since",
    "until",
    "prices",
    "cached_price_ratio",
    "rounding_tokens",
    "big_loss",
    "fixable_share",
    "cache_lifetime_minutes",
    "short_requests",
    "long_requests",
    "think_replies",
    "tolerance",
    "ratio_tolerance",
    "min_count",
    "min_conversations",
)


def figure_text(value: float, kind: str, lang: str) -> str:
    if pd.isna(value):
        return ""
    if kind == "gap":
        return say("{points:+z.1f} points", lang, points=100 * value)
    return f"{value:.1f}×" if kind == "ratio" else percent(value)


def _interval(low: float, high: float, kind: str, lang: str) -> str:
    if pd.isna(low):
        return ""
    if kind == "gap":
        return say("{low:+.1f} to {high:+.1f} points", lang, low=100 * low, high=100 * high)
    if low < 0:  # a dash would read as another minus
        return say("{low} to {high}", lang, low=percent(low), high=percent(high))
    return f"{figure_text(low, kind, lang)} - {figure_text(high, kind, lang)}"


def _line(words: pd.Series, lang: str) -> str:
    if words.interval:
        sentence = phrase(
            "{finding}: published {published}; {evidence} {value} (n = {count}, 95% interval "
            "{interval}): {status}. {lacks}"
        )
    elif words.value:
        sentence = phrase(
            "{finding}: published {published}; {evidence} {value} (n = {count}, too few for an "
            "interval): {status}. {lacks}"
        )
    else:
        sentence = phrase("{finding}: published {published}; missing here: {status}. {lacks}")
    return say(sentence, lang, **words).rstrip()


@dataclass(frozen=True, repr=False)
class Findings:
    """Published claims beside an account's own figures. `table` has a row for each claim.

    It prints as a sentence for each claim, and a notebook shows it as a table.
    """

    table: pd.DataFrame
    lang: str
    settings: Settings = field(default_factory=Settings)
    notes: tuple[str, ...] = ()
    header = HEADER

    def _lacks(self, name: str, row: pd.Series) -> str:
        """What would settle the claim, or a blank if it is settled."""
        match row.lacks:
            case "data":
                return say(FINDINGS[name].needs, self.lang)
            case "conversations":
                least = self.settings.min_conversations
                return say(FINDINGS[name].too_few, self.lang, least=least, have=row.conversations)
            case "count":
                wanted = say(UNITS[row.unit], self.lang, n=self.settings.min_count)
                return say("It needs at least {wanted}.", self.lang, wanted=wanted)
            case "precision":
                return say(
                    "The interval is too wide to tell; more data would narrow it.", self.lang
                )
        return ""

    def _count(self, row: pd.Series) -> str:
        return say(UNITS[row.unit], self.lang, n=row["count"])

    def _words(self, name: str, row: pd.Series) -> dict[str, str]:
        kind = FINDINGS[name].published.kind
        status = STATUSES[row.status]
        if row.matched and row.status == "holds":
            status = phrase("holds (simulated to match)")
        return {
            "finding": say(FINDINGS[name].label, self.lang),
            "published": row.published,
            "value": figure_text(row.value, kind, self.lang),
            "interval": _interval(row.low, row.high, kind, self.lang),
            "count": self._count(row),
            "status": say(status, self.lang),
            "evidence": say(EVIDENCE[row.evidence], self.lang),
            "lacks": self._lacks(name, row),
        }

    def words(self) -> pd.DataFrame:
        """The table as text.

        The columns are `finding`, `published`, `value`, `interval`, `count` with its unit,
        `status`, `evidence`, and `lacks`, a sentence on what would settle an open claim.
        """
        rows = {name: self._words(str(name), row) for name, row in self.table.iterrows()}
        return pd.DataFrame(rows).T

    def lines(self) -> list[str]:
        """A sentence for each claim, and then the notes."""
        claims = [_line(words, self.lang) for _, words in self.words().iterrows()]
        return [*claims, *self.notes]

    def __repr__(self) -> str:
        numbers = [f"({claim}) " for claim in self.table.claim] + [""] * len(self.notes)
        lines = [number + line for number, line in zip(numbers, self.lines(), strict=True)]
        wrapped = ["\n".join(wrap(line, WIDEST, later="    ")) for line in lines]
        return "\n".join(wrapped)

    def _repr_html_(self) -> str:
        words = self.words()
        header = say(self.header, self.lang, evidence=words.evidence.iloc[0]).split("|")
        header.append(say("Claim", self.lang))
        cells = words[["finding", "published", "value", "interval", "count", "status"]]
        cells["claim"] = self.table.claim.astype(str)
        blocks: list[Block] = [Table(header, cells.to_numpy().tolist(), words.lacks.tolist())]
        blocks += [Text(note, "note") for note in self.notes]
        return as_html(blocks)


@dataclass(frozen=True, repr=False)
class StudyFindings(Findings):
    """The findings of a study: `table` is pooled, beside `by_account` and `by_agent`."""

    _: KW_ONLY
    by_account: pd.DataFrame
    by_agent: pd.DataFrame
    study: Study
    header = POOLED_HEADER

    def _count(self, row: pd.Series) -> str:
        cases = super()._count(row)
        return say("{cases} in {n:,} {n:account/accounts}", self.lang, cases=cases, n=row.accounts)

    def _of_each_agent(self, name: str) -> list[str]:
        agents = self.by_agent.loc[[name]].droplevel("finding").dropna(subset="value")
        said = []
        for agent, row in agents.iterrows():
            words = self._words(name, row) | {"agent": plain(agent_name(str(agent), self.lang))}
            sentence = phrase("{agent} {value} ({interval}; {count}): {status}")
            if not words["interval"]:
                sentence = phrase("{agent} {value} ({count}): {status}")
            said.append(say(sentence, self.lang, **words))
        return said

    def _lacks(self, name: str, row: pd.Series) -> str:
        match row.lacks:
            case "accounts":
                return say(
                    "It needs {least} accounts that show this, and has {have}.",
                    self.lang,
                    least=self.settings.min_conversations,
                    have=row.accounts,
                )
            case "precision":
                results = self.by_account.status[name]
                return say(
                    "The interval is too wide to tell. Taken alone, it holds on {holds} of the "
                    "accounts and differs on {differs}.",
                    self.lang,
                    holds=results.eq("holds").sum(),
                    differs=results.eq("differs").sum(),
                )
            case "agreement":
                agents = say(". ", self.lang).join(self._of_each_agent(name))
                return say("The agents disagree. {agents}.", self.lang, agents=agents)
        return super()._lacks(name, row)


def settings_behind(answer: Answer) -> str:
    """The changed settings that can move a finding or the verdict.

    A price that this history does not use is left out.
    """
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


def _of_study(study: Study, *names: str) -> StudyFindings:
    settings = study.settings
    with errors_in(settings.lang):
        table, by_account, by_agent = pooled_findings(study, settings, *names)
    people = by_account.index.get_level_values("account")
    by_account["evidence"] = [study[name].evidence for name in people]
    by_account["matched"] = [study[name].simulated for name in people]
    # One simulated account is enough to make the pool no evidence.
    evidence = "simulated" if by_account.matched.any() else "measured"
    labels: dict[str, Any] = {"evidence": evidence, "matched": by_account.matched.all()}
    return StudyFindings(
        table.assign(**labels),
        settings.lang,
        settings,
        by_account=by_account,
        by_agent=by_agent.assign(**labels),
        study=study,
    )


@overload
def findings(account: Study, *names: str) -> StudyFindings: ...
@overload
def findings(account: Account, *names: str) -> Findings: ...
def findings(account: Account | Study, *names: str) -> Findings:
    """Judge the seven published claims on an account, or on a study of many.

    Parameters
    ----------
    account : Account or Study
    *names : str
        The findings to test, such as "first_request". By default, all.

    Returns
    -------
    Findings
        Its `.table` is indexed by `finding`, and `.words()` gives the same as text.

        - `claim`: which published claim the row tests, from 1 to 7
        - `published`: the published figure, as text
        - `value`, with `low` and `high` for its 95% interval. These are shares from 0 to 1, but
          `uncached_ratio` is a multiple, and `short_vs_long`, `dip` and `think_growth` are
          one share less another
        - `count`, the `unit` that it counts, and `conversations`
        - `status`: holds, differs, inconclusive or too little data
        - `lacks`: data, count, conversations or precision, or else blank
        - `evidence`: measured or simulated
        - `matched`: true on the sample, which was simulated to match

        For a study, `.table` is pooled, and its intervals take accounts as the unit. It also has
        `accounts`, how many have a figure, and the `agent` or agents. Where the agents disagree,
        `status` is mixed and `lacks` is agreement; with too few accounts, `lacks` is accounts.
        `.by_account` and `.by_agent` have the same columns, by finding and account or agent.

    Examples
    --------
    >>> acb.findings(account, "first_request", "regular").table[["published", "value"]].round(3)
                  published  value
    finding
    first_request        0%  0.000
    regular          94.05%  0.948
    """
    if isinstance(account, Study):
        return _of_study(account, *names)
    answer = Answer.of(account)
    lang = answer.settings.lang
    with errors_in(lang):
        table = findings_table(answer, *names)
    table = table.assign(evidence=answer.evidence, matched=answer.simulated)
    return Findings(table, lang, answer.settings)


def pruning_finding(account: Account, screens: Screens = None) -> Findings:
    """Test the claim on the share of bytes that the published pruning rule saves.

    Parameters
    ----------
    account : Account
        Gives the language and the settings by which a claim is judged.
    screens : str or Path, optional
        A UI dump, or a folder of them. By default, the sample screens.

    Returns
    -------
    Findings
        One row, with the columns that `findings` gives. Its `.notes` name the dumps that could not
        be read.

    Examples
    --------
    >>> acb.pruning_finding(account).table[["published", "value"]].round(3)
            published  value
    finding
    pruning     91.1%  0.952
    """
    settings = Answer.of(account).settings
    lang = settings.lang
    with errors_in(lang):
        measured = pruning(screens)
    table = pruning_table(measured, settings)
    table = table.assign(evidence=screen_evidence(screens), matched=False)
    errors = measured.attrs["errors"].values()
    notes = tuple(say("Left out: {why}", lang, why=error[lang]) for error in errors)
    return Findings(table, lang, settings, notes)
