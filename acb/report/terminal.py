"""`acb check` on one screen."""

import sys
from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from acb.account import Account
from acb.report import answer
from acb.stats.check import Check, cache_share
from acb_gauge.table import one_line

VERDICT_STYLES = {"fine": "bold green", "fixable": "bold yellow", "unknown": "bold"}
GOOD_SHARE = 0.5


def _table(rows: list[list[str]], styles: Sequence[str]) -> Table:
    """Every cell is `Text`, so that a model's name is never read as markup."""
    header, *body = rows
    table = Table(box=None, pad_edge=False, padding=(0, 1))
    for number, name in enumerate(header):
        is_figure = number in (1, 2, 3)
        table.add_column(Text(name), justify="right" if is_figure else "left", no_wrap=number < 4, overflow="fold")
    for cells, style in zip(body, styles, strict=True):
        table.add_row(*map(Text, cells), style=style)
    return table


def print_check(account: Account, result: Check, details: bool) -> None:
    width = None if sys.stdout.isatty() else 200  # in a file or pipe, each row stays on one line
    console, shares = Console(width=width, markup=False, emoji=False, highlight=False), cache_share(account)

    def line(text: str = "", style: str = "") -> None:
        console.print(text, style=style, soft_wrap=not console.is_terminal)

    line(result.sentence, VERDICT_STYLES[result.verdict])
    line(answer.rate_line(account, result))
    line(repr(account), "dim")
    if len(result.causes):
        line()
        styles = ["yellow" if can_act else "" for can_act in result.causes.can_act]
        console.print(_table(answer.cause_table(account, result), styles))
    if result.causes.cost.count() and result.ceiling > result.hit_rate:
        line(account.say("check.cost_note"), "dim")
    line()
    styles = ["green" if rate >= GOOD_SHARE else "" for rate in shares.hit_rate]
    console.print(_table(answer.model_table(account, shares, one_line), styles))
    line()
    for note in answer.notes(account, result):
        line(note)
    if account.settings.changed():
        line(answer.changed_settings(account))
    if details:
        line("\n  ".join(["\n" + account.say("check.details"), *answer.detail_lines(account)]))
