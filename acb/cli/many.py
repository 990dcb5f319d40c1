"""The command that asks about many accounts."""

import warnings
from pathlib import Path
from typing import Any

import click

from acb.cli.options import PATH, chosen_settings, output, print_json
from acb.readers.progress import progress_bar
from acb.words import say


@click.command()
@click.argument("paths", nargs=-1, required=True, type=PATH, metavar="PATH...")
@click.option("--out", type=PATH, default="study", show_default=True, help="The folder to write.")
@click.option("--titles", is_flag=True, help="Keep the accounts' own names. They may be private.")
@click.option("--since", metavar="DATE", help="From then on, as for check.")
@click.option("--until", metavar="DATE", help="Up to then, as for check.")
@output
def study(paths: tuple[Path, ...], out: Path, titles: bool, as_json: bool, **given: Any) -> None:
    """Judge the published findings on many accounts, and write tables and figures to share.

    Each PATH is one person's history. A single PATH may also be a folder with a file or folder for
    each person, or a TraceLab file.
    """
    settings = chosen_settings(**given)
    from acb import studies
    from acb.diagnosis.frame import diagnosed
    from acb.present.export.study_files import write_study
    from acb.present.text.claims import findings
    from acb.present.text.study_summary import study_blocks
    from acb.present.text.terminal import print_blocks

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # `unread` is printed
        people = studies.study(paths[0] if len(paths) == 1 else paths, settings=settings)
    to_share, real_names = studies.shared_study(people, titles)
    with progress_bar(say("Judging the findings", settings.lang), len(people) + 1) as advance:
        for account in to_share.values():
            diagnosed(account)  # here and not within `findings`, so that the bar moves
            advance(1)
        found = findings(to_share)
    with progress_bar(say("Drawing the figures", settings.lang), len(found.table)) as advance:
        files = write_study(found, out.expanduser(), advance)

    if not as_json:
        return print_blocks(study_blocks(people, found, real_names, files))
    return print_json(
        {
            "findings": found.table.reset_index(),
            "by_account": found.by_account.reset_index(),
            "by_agent": found.by_agent.reset_index(),
            "names": real_names,
            "unread": people.unread,
            "skipped": {name: account.skipped for name, account in people.items()},
            "files": list(map(str, files)),
        }
    )
