"""The commands that pack or run the Skills."""

import sys
from pathlib import Path
from typing import Any

import click

from acb.cli.shared import PASS_THROUGH, PATH, chosen_place, chosen_settings, output, show
from acb.words import say, settings_line


@click.command()
@click.option("--out", type=PATH, default="skill_zips", show_default=True, help="The folder to write.")
@output
def skills(out: Path, as_json: bool, **given: Any) -> None:
    """Write the Skills as zips for Operit, and the plugin for Claude Code and Codex."""
    from acb.packing import PLUGIN, write_skills
    from acb_gauge.thresholds import GUARD, NAMES

    settings = chosen_settings(**given)
    files, plugin = list(map(str, write_skills(out, settings))), str(out.expanduser().absolute() / PLUGIN)
    changed = {name: value for name, value in settings.changed().items() if name in NAMES + GUARD}
    lines = [*files, say("install.plugin", settings.lang, folder=plugin), settings_line(changed, settings.lang)]
    show(as_json, {"files": files, "plugin": plugin, "settings": changed}, "\n".join(lines))


@click.command(context_settings=PASS_THROUGH)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def gauge(arguments: tuple[str, ...]) -> None:
    """Score the chats of Operit, Claude Code or Codex for hand-off, as the Skill does."""
    from acb_gauge.cli import parser, run

    arguments_parser = parser()
    arguments_parser.prog = "acb gauge"
    arguments_parser.add_argument("--sample", action="store_true", help="use the simulated sample")
    arguments_parser.add_argument("--settings", type=Path, help="read this file in place of acb.toml")
    arguments_parser.set_defaults(lang=None)
    chosen = arguments_parser.parse_args(arguments)
    settings = chosen_settings(chosen.settings, lang=chosen.lang)
    chosen.lang = settings.lang
    if not (chosen.verify or chosen.current):
        chosen.zip = chosen_place(chosen.zip or chosen.path, chosen.sample, settings.lang)
    sys.exit(run(chosen, settings))


@click.command(context_settings=PASS_THROUGH)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def prune(arguments: tuple[str, ...]) -> None:
    """Prune a UI dump, as the phone's Skill does. Also takes --sample."""
    from acb.places import SAMPLE_SCREENS
    from acb_prune.cli import main

    words = [str(SAMPLE_SCREENS / "shop.xml") if word == "--sample" else word for word in arguments]
    sys.exit(main(words, chosen_settings().lang))
