"""The command that writes a history as a file of numbers."""

from pathlib import Path
from typing import Any

import click

from acb.cli.options import PATH, history, load_account, print_json


@click.command()
@history
@click.option(
    "--out",
    type=PATH,
    default="acb_numbers.zip",
    show_default=True,
    metavar="FILE",
    help="The file to write.",
)
def share(as_json: bool, out: Path, **given: Any) -> None:
    """Write one file of numbers, from which others get your answers without your logs."""
    account = load_account(usage_only=False, **given)
    from acb.present.export.share_writer import share as write
    from acb.present.text.share_note import share_blocks
    from acb.present.text.terminal import print_blocks

    file = write(account, out)
    if as_json:
        return print_json({"file": str(file), "bytes": file.stat().st_size})
    print(account.say("Wrote {path}.", path=file))
    return print_blocks(share_blocks(account, file))
