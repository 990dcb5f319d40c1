"""The commands that copy the notebooks out, and open them."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from acb.cli.shared import PATH, chosen_settings, show
from acb.places import NOTEBOOKS, home
from acb.words import problem, say
from acb_gauge.errors import errors_in

if TYPE_CHECKING:
    from acb.notebook.workspace import Copies

LANG = click.option("--lang", metavar="en|zh", help="The language.")


def _language(folder: Path, given: str | None) -> str:
    from acb.notebook.workspace import language_in

    settings = chosen_settings(lang=given)
    return settings.lang if settings.is_set("lang") else language_in(folder)


def _told(copies: "Copies", folder: Path, lang: str) -> str:
    lines = [say("lab_command.copied", lang, new=len(copies.new), folder=folder)]
    if copies.outdated:
        lines.append(say("lab_command.outdated", lang, names=", ".join(file.name for file in copies.outdated)))
    return "\n".join(lines)


@click.command()
@click.option("--out", type=PATH, default=NOTEBOOKS, show_default=True, help="The folder to write.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@LANG
def notebooks(out: Path, as_json: bool, lang: str | None) -> None:
    """Copy the notebooks out to work in. None is overwritten."""
    from acb.notebook.workspace import copy_notebooks

    folder = out.expanduser()
    lang = _language(folder, lang)
    with errors_in(lang):
        copies = copy_notebooks(folder, lang)
    show(as_json, {"files": list(map(str, copies.new))}, _told(copies, folder, lang))


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--data", type=PATH, help="Read this history, in place of what is in my_data/ and my_notebooks/.")
@LANG
@click.argument("jupyter_options", nargs=-1, type=click.UNPROCESSED)
def lab(data: Path | None, lang: str | None, jupyter_options: tuple[str, ...]) -> None:
    """Open JupyterLab on your own copy of the notebooks. Other options, such as --port=9000, go to JupyterLab."""
    from acb.notebook.workspace import copy_notebooks, prepare, serve

    root = home().absolute()
    lang = _language(root / NOTEBOOKS, lang)
    with errors_in(lang):
        if not find_spec("jupyterlab"):
            raise problem("no_jupyterlab")
        if data and not data.expanduser().exists():
            raise problem("no_such_place", place=data.expanduser().absolute())
        copies = copy_notebooks(root / NOTEBOOKS, lang)
        try:
            prepare(root, lang)
        except OSError as error:
            raise problem("home_unwritable", folder=root, reason=error) from None
    if data:
        os.environ["ACB_DATA"] = str(data)
    click.echo(_told(copies, root / NOTEBOOKS, lang))
    serve(root, copies.files[0], jupyter_options)
