"""Rewrite the tables and the figure of docs/findings.md: python -m benchmarks.findings FOLDER

FOLDER holds the public data that the page credits: accounts/ (a .tar.xz or a folder for each),
tables/ and ui/.
"""

import re
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import acb
from acb.answer import Answer
from acb.places import FILES
from acb.present.plots.chart import OURS
from acb.present.text.claims import Findings
from acb.words import count, percent

PAGE = FILES / "docs" / "findings.md"
AGENTS = {"Claude Code": "claude-", "Codex": "codex-"}  # how the names of each one's accounts begin
PREFIXES = "stable", "unstable"
SAMPLE_SIZES = 3, 5, 10, 30
TRIALS = 500
Table = list[list[str]]


def unpacked(folder: Path, scratch: Path) -> list[Path]:
    """A folder for each account of those agents."""
    places = []
    for place in sorted(folder.iterdir()):
        if not place.name.startswith(tuple(AGENTS.values())):
            continue
        if place.is_file():
            with tarfile.open(place) as archive:
                archive.extractall(place := scratch / place.name.partition(".")[0], filter="data")
        places.append(place)
    return places


def _cells(found: Findings) -> list[str]:
    def cell(value: str, interval: str, n: str, status: str) -> str:
        return f"**{value}** ({interval or 'no interval'}; {n}): {status}" if value else "missing"

    return [
        cell(*row) for row in found.words()[["value", "interval", "count", "status"]].to_numpy()
    ]


def claims(pooled: dict[str, Answer]) -> Table:
    found = {name: acb.findings(account) for name, account in pooled.items()}
    words = next(iter(found.values())).words()
    header = [
        "Finding",
        "Published",
        *(f"{name} ({account.evidence})" for name, account in pooled.items()),
    ]
    return [
        header,
        *map(list, zip(words.finding, words.published, *map(_cells, found.values()), strict=True)),
    ]


def each_account(places: list[Path]) -> Table:
    shown = {
        "first_request": "First request",
        "short": "Short",
        "long": "Long",
        "after_summary": "After a summary",
        "regular": "Regular",
    }
    table = [
        [
            "Account (measured)",
            "Conversations",
            "Requests",
            "Summaries",
            "Hit rate",
            *shown.values(),
        ]
    ]
    for place in places:
        account = acb.load(place, usage_only=True)
        found, requests = acb.findings(account, *shown).table, account.requests
        counts = (
            account.conversations.requests.gt(0).sum(),
            len(requests),
            found["count"].after_summary,
        )
        table.append(
            [place.name, *map(count, counts), *map(percent, (acb.hit_rate(requests), *found.value))]
        )
    return table


def coverage(pooled: dict[str, Answer]) -> Table:
    """How often the interval from a few conversations, drawn at random, holds the hit rate of them
    all."""
    random, parts = np.random.default_rng(0), ["cached_tokens", "prompt_tokens"]
    table = [["Conversations drawn (measured)", *map(str, SAMPLE_SIZES)]]
    for agent, account in pooled.items():
        sums = account.requests.groupby("conversation_id")[parts].sum()
        whole, cells = acb.hit_rate(sums), []
        for size in SAMPLE_SIZES:
            drawn = (
                sums.iloc[at].assign(conversation_id=range(size))
                for at in random.integers(len(sums), size=(TRIALS, size))
            )
            found = [acb.interval(rows, *parts) for rows in drawn]
            covered = np.mean([each.low <= whole <= each.high for each in found])
            cells.append(
                f"{covered:.0%}; {100 * np.median([each.high - each.low for each in found]):.0f} "
                "points wide"
            )
        table.append([agent, *cells])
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


def measure(folder: Path) -> tuple[dict[str, Answer], dict[str, Table]]:
    """Each agent's accounts as one, and the page's tables by name."""
    with tempfile.TemporaryDirectory() as scratch:
        places = unpacked(folder / "accounts", Path(scratch))
        pooled = {
            agent: Answer.of(acb.load([place for place in places if place.name.startswith(start)]))
            for agent, start in AGENTS.items()
        }
        tables = {"claims": claims(pooled), "accounts": each_account(places)}
    return pooled, tables | {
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


def main(folder: Path) -> None:
    pooled, tables = measure(folder)
    tables["coverage"] = coverage(pooled)
    PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8"), tables), encoding="utf-8")
    figure = Figure(layout="constrained", gid=OURS)
    ax = figure.subplots()
    for agent, account in pooled.items():
        acb.plot_summary(account, ax=ax, label=agent)
    # A verdict speaks to an account's owner, and these accounts are pooled.
    (title,) = (text for text in ax.texts if text.get_gid() == "verdicts")
    title.set_text("The published findings, against ten public accounts")
    figure.savefig(PAGE.parent / "figures" / "summary.png", dpi=100)


if __name__ == "__main__":
    if len(sys.argv) != 2 or not (Path(sys.argv[1]).expanduser() / "accounts").is_dir():
        sys.exit(__doc__)
    main(Path(sys.argv[1]).expanduser())
