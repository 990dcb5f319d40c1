"""The commands that explain a history."""

from pathlib import Path
from typing import Any

import click

from acb.cli.shared import PATH, as_typed, history, load_account, print_json

BY = click.Choice(["project", "day", "week", "conversation", "version", "model", "source"], case_sensitive=False)
FIX_DATE = click.option("--fix-date", metavar="DATE", help="Did it work? Compare before and after this day.")


@click.command()
@history
@click.option("--by", type=BY, help="Split the bill by this.")
@FIX_DATE
@click.option("--details", is_flag=True, help="Add how well the history was understood, and show no private text.")
def check(as_json: bool, by: str | None, details: bool, **given: Any) -> None:
    """Give the verdict, the plan, the bill and the causes."""
    account = load_account(usage_only=True, **given)
    from acb.report import commands
    from acb.report.terminal import print_blocks

    if as_json:
        print_json(commands.check_json(account, by, details))
    else:
        print_blocks(commands.check_blocks(account, by, details, [] if details else as_typed(given)))


@click.command()
@history
@click.option("--top", type=click.IntRange(1), default=5, show_default=True, metavar="N", help="How many misses.")
def why(as_json: bool, top: int, **given: Any) -> None:
    """Explain the costliest misses, one by one."""
    account = load_account(usage_only=True, **given)
    from acb.report.terminal import print_blocks
    from acb.report.why import why_blocks, why_json

    if as_json:
        about = {"currency": account.settings.currency, "evidence": account.evidence}
        print_json({"misses": why_json(account, top)} | about)
    else:
        print_blocks(why_blocks(account, top))


@click.command()
@history
@click.option("--out", type=PATH, default="report", show_default=True, help="The folder to write.")
@click.option("--page", is_flag=True, help="Write only report.html and issue.md.")
@click.option("--titles", is_flag=True, help="Include conversation titles. They are private.")
@FIX_DATE
@click.option("--screens", type=PATH, help="A folder of your UI dumps, for the figures on pruning.")
def report(as_json: bool, out: Path, page: bool, titles: bool, screens: Path | None, **given: Any) -> None:
    """Write report.html, issue.md and the figures, ready to share."""
    account = load_account(usage_only=False, **given)
    from acb.export.report import write_report
    from acb.report import commands
    from acb.report.terminal import print_blocks

    files = write_report(account, out, titles=titles, screens=screens, page=page)
    if as_json:
        print_json({"files": list(map(str, files)), "conversations": commands.conversation_key(account)})
    else:
        print_blocks(commands.written_blocks(account, files))
