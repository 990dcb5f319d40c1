"""Rewrite docs/findings.md and the shipped figures: python -m benchmarks.findings FOLDER

FOLDER holds the public data that the page credits: accounts/ (a .tar.xz or a folder for each),
tables/ and ui/.
"""

import re
import sys
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import acb
from acb.agents import agent_name
from acb.places import FILES
from acb.present.plots.among_accounts import SHOWN
from acb.present.text.claims import Findings, StudyFindings
from acb.stats.length import with_length
from acb.stats.pooling import POOL, PUBLIC_ACCOUNTS
from acb.stats.rates import hit_interval
from acb.studies import Study
from acb.words import count, percent

PAGE = FILES / "docs" / "findings.md"
AGENTS = "claude_code", "codex"
# The repository whose sessions make up each account. All are under the MIT licence.
CREDITS = {
    "claude-auth-go": "entireio/auth-go @5ba12fda",
    "claude-cc-backend": "ClusterCockpit/cc-backend @aba3a344",
    "claude-cli": "entireio/cli @394f81fa",
    "claude-git-sync": "entireio/git-sync @8e24a4e9",
    "claude-session-share": "moredip/session-share @c8224528",
    "claude-skills": "entireio/skills @5fa5d6d2",
    "claude-starcar": "polecatspeaks/StarCar @c1dbef90",
    "codex-cyspbot": "chikachow/cyspbot @235d5a47",
    "codex-git-sync": "entireio/git-sync @8e24a4e9",
    "codex-hk": "jdx/hk @6eb3f8b2",
}
PANELS = "first_request", "due_to_short", "uncached_ratio", "think_late"
PREFIXES = "stable", "unstable"
SAMPLE_SIZES = 3, 5, 10, 30
TRIALS = 500
Table = list[list[str]]


def unpacked(folder: Path, scratch: Path) -> list[Path]:
    """A folder for each public account."""
    places = []
    for place in sorted(folder.iterdir()):
        if place.name.partition(".")[0] not in CREDITS:
            continue
        if place.is_file():
            with tarfile.open(place) as archive:
                archive.extractall(place := scratch / place.name.partition(".")[0], filter="data")
        places.append(place)
    return places


def _cells(found: Findings) -> pd.Series:
    def cell(words: pd.Series) -> str:
        if not words.value:
            return "missing"
        interval = words.interval or "no interval"
        return f"**{words.value}** ({interval}; {words['count']}): {words.status}"

    return found.words().apply(cell, axis="columns")


def claims(found: StudyFindings) -> Table:
    words = found.words()
    pooled = _cells(found).mask(words.value == "", "Missing. " + words.lacks)
    table = pd.DataFrame(
        {
            "Claim": found.table.claim.astype(str),
            "Finding": words.finding + " (`" + words.index + "`)",
            "Published": words.published,
            "Pooled (measured)": pooled,
        }
    )
    by_agent = found.by_agent.reset_index("agent")
    for agent in AGENTS:
        own = replace(found, table=by_agent[by_agent.agent == agent])
        table[agent_name(agent, "en")] = _cells(own)
    return [table.columns.tolist(), *table.fillna("missing").to_numpy().tolist()]


def each_account(found: StudyFindings) -> Table:
    shown = {
        "first_request": "First request",
        "short": "Short",
        "long": "Long",
        "after_summary": "After a summary",
        "regular": "Regular",
    }
    counted = ["Conversations", "Requests", "Summaries"]
    table = [["Account (measured)", *counted, "Chats' hit rate", "Without short", *shown.values()]]
    for name, account in found.study.items():
        own = found.by_account.xs(name, level="account")
        chats = with_length(account)
        counts = (
            account.conversations.requests.gt(0).sum(),
            len(account.requests),
            own["count"].after_summary,
        )
        rates = acb.hit_rate(chats), acb.hit_rate(chats[chats.band != "short"])
        shares = *rates, *own.value[list(shown)]
        table.append([name, *map(count, counts), *map(percent, shares)])
    return table


def shipped(found: StudyFindings) -> str:
    """The file of summary figures among which `plot_finding` draws a single account."""
    accounts = found.by_account[SHOWN].reset_index().sort_values(["agent", "value"])
    pools = found.table[SHOWN].reset_index().assign(account=POOL)
    rows = pd.concat([accounts, pools]).dropna(subset="value")
    rows["credit"] = rows.account.map(CREDITS)
    rows = rows.sort_values("finding", kind="stable")
    return rows.to_csv(index=False, float_format="{:z.5f}".format, lineterminator="\n")


def coverage(people: Study) -> Table:
    """How often the interval from a few conversations, drawn at random, holds the hit rate of them
    all."""
    random, parts = np.random.default_rng(0), ["cached_tokens", "prompt_tokens"]
    table = [["Conversations drawn (measured)", *map(str, SAMPLE_SIZES)]]
    for agent, requests in people.requests.groupby("source"):
        sums = requests.groupby(["account", "conversation_id"])[parts].sum()
        whole, cells = acb.hit_rate(sums), []
        for size in SAMPLE_SIZES:
            drawn = (
                sums.iloc[at].reset_index(drop=True).assign(conversation_id=range(size))
                for at in random.integers(len(sums), size=(TRIALS, size))
            )
            found = [hit_interval(rows) for rows in drawn]
            covered = np.mean([each.low <= whole <= each.high for each in found])
            cells.append(
                f"{covered:.0%}; {100 * np.median([each.high - each.low for each in found]):.0f} "
                "points wide"
            )
        table.append([agent_name(str(agent), "en"), *cells])
    return table


def prefixes(folder: Path) -> Table:
    table = [["DeepSeek run (measured)", "Requests", "Hit rate", "Verdict"]]
    for kind in PREFIXES:
        found = acb.check(acb.load(folder / f"deepseek-{kind}-prefix.csv"))
        table.append(
            [
                f"{kind.capitalize()} prefix",
                count(found.requests),
                percent(found.hit_rate),
                found.verdict,
            ]
        )
    return table


def pruning(folder: Path) -> Table:
    names = {
        "published_rule_saving": "Published rule, bytes (on the screens where it finds anything)",
        "saving": "Our pruner, bytes",
        "token_saving": "Our pruner, tokens (estimated)",
        "saving_on_text_tree": "Our pruner against Operit's text tree, bytes",
    }
    screens = acb.pruning(), acb.pruning(folder)
    table = [["Median saving", "Sample screens (simulated)", "Real screens (measured)"]]
    for name, label in names.items():
        table.append(
            [
                label,
                *(
                    f"{percent(own[name].median())} ({own[name].count()} screens)"
                    for own in screens
                ),
            ]
        )
    return [
        *table,
        ["Targets lost", *(f"{own.targets_lost.sum()} of {own.targets.sum()}" for own in screens)],
    ]


def measure(folder: Path) -> tuple[StudyFindings, dict[str, Table]]:
    """The findings of the public accounts, and the page's tables by name."""
    with tempfile.TemporaryDirectory() as scratch:
        places = unpacked(folder / "accounts", Path(scratch))
        found = acb.findings(acb.study({place.name: place for place in places}))
    return found, {
        "claims": claims(found),
        "accounts": each_account(found),
        "prefixes": prefixes(folder / "tables"),
        "pruning": pruning(folder / "ui"),
    }


def with_tables(page: str, tables: dict[str, Table]) -> str:
    """Each table replaces the one below the comment that names it."""
    for name, (header, *body) in tables.items():
        lines = "".join(
            f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *body)
        )
        page = re.sub(rf"(<!-- {name} -->\n)(\|.*\n)*", rf"\g<1>{lines}", page)
    return page


def draw(found: StudyFindings) -> Figure:
    figure = Figure(figsize=(13, 9.5), layout="constrained")
    panels = figure.subfigures(2, 2, squeeze=False, wspace=0.04, hspace=0.04)
    for name, panel in zip(PANELS, panels.flat, strict=True):
        acb.plot_finding(found, name, panel.subplots())
    return figure


def main(folder: Path) -> None:
    found, tables = measure(folder)
    tables["coverage"] = coverage(found.study)
    PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8"), tables), encoding="utf-8")
    PUBLIC_ACCOUNTS.write_text(shipped(found), encoding="utf-8")
    draw(found).savefig(PAGE.parent / "figures" / "summary.png", dpi=100)


if __name__ == "__main__":
    if len(sys.argv) != 2 or not (Path(sys.argv[1]).expanduser() / "accounts").is_dir():
        sys.exit(__doc__)
    main(Path(sys.argv[1]).expanduser())
