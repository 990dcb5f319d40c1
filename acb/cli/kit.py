"""The commands that hand out, or start, the kit's other parts: the Skills and the notebooks."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from acb.cli.options import (
    JSON,
    LANG,
    PASS_THROUGH,
    PATH,
    chosen_place,
    chosen_settings,
    output,
    show,
)
from acb.places import NOTEBOOKS, SAMPLE_SCREENS, home
from acb.skills import errors_in
from acb.words import problem, say, settings_line

if TYPE_CHECKING:
    from acb.notebook.copies import Copies


def _language(folder: Path, given: str | None) -> str:
    from acb.notebook.copies import language_in

    settings = chosen_settings(lang=given)
    return settings.lang if settings.is_set("lang") else language_in(folder)


def _told(copies: "Copies", folder: Path, lang: str) -> str:
    lines = [
        say(
            "Copied {new} new {new:notebook/notebooks} to {folder}.",
            lang,
            new=len(copies.new),
            folder=folder,
        )
    ]
    if copies.set_aside:
        lines.append(
            say(
                "Your copies of an earlier version are kept, with your edits and results, as: "
                "{names}. Carry over what you need, and delete them when you like.",
                lang,
                names=", ".join(file.name for file in copies.set_aside),
            )
        )
    if copies.in_the_way:
        lines.append(
            say(
                "These are not marked as acb's copies, so they were left alone: {names}. To get "
                "the new ones, rename or move them and run this again.",
                lang,
                names=", ".join(file.name for file in copies.in_the_way),
            )
        )
    return "\n".join(lines)


@click.command()
@click.option("--out", type=PATH, default=NOTEBOOKS, show_default=True, help="The folder to write.")
@JSON
@LANG
def notebooks(out: Path, as_json: bool, lang: str | None) -> None:
    """Copy the notebooks out to work in. None is overwritten: an older copy is renamed."""
    from acb.notebook.copies import copy_notebooks

    folder = out.expanduser()
    lang = _language(folder, lang)
    with errors_in(lang):
        copies = copy_notebooks(folder, lang)
    written = {"files": list(map(str, copies.new)), "set_aside": list(map(str, copies.set_aside))}
    show(as_json, written, _told(copies, folder, lang))


@click.command(context_settings={"ignore_unknown_options": True})
@click.option(
    "--data",
    type=PATH,
    help="Read this history, in place of what is in my_data/ and my_notebooks/.",
)
@LANG
@click.argument("jupyter_options", nargs=-1, type=click.UNPROCESSED)
def lab(data: Path | None, lang: str | None, jupyter_options: tuple[str, ...]) -> None:
    """Open JupyterLab on your own copy of the notebooks.

    Other options, such as --port=9000, go to JupyterLab.
    """
    from acb.notebook.copies import copy_notebooks
    from acb.notebook.workspace import prepare, serve

    root = home().absolute()
    lang = _language(root / NOTEBOOKS, lang)
    with errors_in(lang):
        if not find_spec("jupyterlab"):
            raise problem(
                "JupyterLab is not installed. In the project's folder, run: python -m pip "
                'install ".[lab]"'
            )
        if data and not data.expanduser().exists():
            raise problem(
                "{place} does not exist. Check the path.", place=data.expanduser().absolute()
            )
        copies = copy_notebooks(root / NOTEBOOKS, lang)
        try:
            prepare(root, lang)
        except OSError as error:
            raise problem(
                "Cannot write in {folder}: {reason}. Set ACB_HOME to a folder that you can write "
                "in.",
                folder=root,
                reason=error,
            ) from None
    if data:
        os.environ["ACB_DATA"] = str(data)
    click.echo(_told(copies, root / NOTEBOOKS, lang))
    serve(root, copies.files[0], jupyter_options)


@click.command()
@click.option(
    "--out", type=PATH, default="skill_zips", show_default=True, help="The folder to write."
)
@output
def skills(out: Path, as_json: bool, **given: Any) -> None:
    """Write the Skills and the plugin for Operit, and the plugin for Claude Code and Codex."""
    from acb.packing import PLUGIN, REPLACED, TOOLPKG, how_to_import, write_skills
    from acb.skills import GUARD, NAMES

    settings = chosen_settings(**given)
    files = [str(file) for file in write_skills(out, settings)]
    plugin = str(out.expanduser().absolute() / PLUGIN)
    for_operit = out.expanduser() / TOOLPKG
    changed = {name: value for name, value in settings.changed().items() if name in NAMES + GUARD}
    lines = [
        *files,
        f"\n{how_to_import(for_operit, settings, settings.lang)}\n",
        say(
            "{folder}\nThat folder is the plugin. The first two commands install it in Claude "
            'Code, the last two in Codex:\n  claude plugin marketplace add "{folder}"\n  claude '
            "plugin install conversation-handoff@agent-cache-boost\n  codex plugin marketplace "
            'add "{folder}"\n  codex plugin add conversation-handoff@agent-cache-boost',
            settings.lang,
            folder=plugin,
        ),
        settings_line(changed, settings.lang),
    ]
    aside = out.expanduser() / REPLACED
    if aside.exists():
        lines.append(
            say(
                "Earlier files that may hold your changes are kept in {folder}, for you to delete.",
                settings.lang,
                folder=aside,
            )
        )
    written = {"files": files, "plugin": plugin, "operit_plugin": str(for_operit)}
    show(as_json, written | {"settings": changed}, "\n".join(lines))


def _refuse_export(place: Path) -> None:
    """The Skill's own code knows no export, and would call it a damaged backup."""
    from acb.readers import find_histories
    from acb.readers.finding.downloads import find_exports, is_export

    # A folder is walked only if an export lies near its top, since an agent's can be huge.
    histories = find_histories(place) if find_exports([place])[0] else [place]
    if histories and all(map(is_export, histories)):
        raise problem(
            "A usage export holds no chats to score. Pass an Operit backup or an agent's log "
            "folder. For the export's hit rate and cost, run acb check."
        )


@click.command(context_settings=PASS_THROUGH)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def gauge(arguments: tuple[str, ...]) -> None:
    """Score the chats of Operit, Claude Code or Codex for hand-off, as the Skill does."""
    from acb_gauge.cli import parser, run

    arguments_parser = parser()
    arguments_parser.prog = "acb gauge"
    arguments_parser.add_argument("--sample", action="store_true", help="use the simulated sample")
    arguments_parser.add_argument(
        "--settings", type=Path, help="read this file in place of acb.toml"
    )
    arguments_parser.set_defaults(lang=None)
    chosen = arguments_parser.parse_args(arguments)
    settings = chosen_settings(chosen.settings, lang=chosen.lang)
    chosen.lang = settings.lang
    if not (chosen.verify or chosen.current):
        chosen.zip = chosen_place(chosen.zip or chosen.path, chosen.sample, settings.lang)
        _refuse_export(chosen.zip)
    sys.exit(run(chosen, settings))


@click.command(context_settings=PASS_THROUGH)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def prune(arguments: tuple[str, ...]) -> None:
    """Prune a UI dump, as the phone's Skill does. Also takes --sample."""
    from acb_prune.cli import main

    words = [str(SAMPLE_SCREENS / "shop.xml") if word == "--sample" else word for word in arguments]
    sys.exit(main(words, chosen_settings().lang))
