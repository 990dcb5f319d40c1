"""The `acb` command. Each subcommand imports what it needs, so that --help starts at once."""

import gc
import os
import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from acb.places import SAMPLE, no_data, own_data
from acb_gauge.errors import InputError, prepare_console, read_text

if TYPE_CHECKING:
    from acb.account import Account
    from acb.settings import Settings

Command = Callable[..., None]
PATH = click.Path(path_type=Path)
PASS_THROUGH = {"ignore_unknown_options": True, "help_option_names": []}


def options(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


SETTINGS_FILE = click.option("--settings", "settings_file", type=PATH, help="Read this file in place of acb.toml.")
output = options(
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    click.option("--lang", metavar="en|zh", help="The language."),
    SETTINGS_FILE,
)
history = options(
    click.argument("path", required=False, type=PATH),
    click.option("--sample", is_flag=True, help="Use the simulated sample in place of PATH."),
    click.option("--since", metavar="DATE", help="From this local day on, as 2026-12-01."),
    click.option("--until", metavar="DATE", help="Up to and including this day."),
    click.option("--currency", metavar="USD|CNY", help="The currency of costs."),
    output,
)


def _settings(settings_file: Path | None = None, **overrides: Any) -> "Settings":
    from acb.settings import read_settings

    return read_settings(settings_file).tweak(**{name: value for name, value in overrides.items() if value is not None})


def _place(path: Path | None, sample: bool, lang: str) -> Path:
    from acb.words import say

    if sample and path:
        raise InputError("Pass a path or --sample, not both.")
    if sample or path:
        return path or SAMPLE
    if not (found := own_data()):
        raise no_data()
    click.echo(say("using", lang, place=found[1]), err=True)
    return found[0]


def _load(path: Path | None, sample: bool, usage_only: bool, **given: Any) -> "Account":
    settings = _settings(**given)
    place = _place(path, sample, settings.lang)
    from acb.readers import load

    return load(place, settings=settings, usage_only=usage_only)


def _print_json(value: Any) -> None:
    """NaN becomes null, and the output is ASCII so that any console can carry it."""
    import json

    import msgspec

    print(json.dumps(json.loads(msgspec.json.encode(value, enc_hook=lambda number: number.item())), indent=1))


def _show(as_json: bool, value: Any, text: str, end: str = "\n") -> None:
    if as_json:
        _print_json(value)
    else:
        print(text, end=end)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="agent-cache-boost")
def acb() -> None:
    """Is my prompt-cache hit rate a problem, and what should I do? Start with: acb check --sample

    PATH is an Operit backup or export, an agent's log folder, or a usage table. Without it, commands use
    $ACB_DATA, else my_data/, else $OPERIT_BACKUP_DIR.
    """


@acb.command()
@history
@click.option("--details", is_flag=True, help="Add how well the history was understood, with no private text.")
def check(as_json: bool, details: bool, **given: Any) -> None:
    """Give the verdict, the causes and their remedies."""
    account = _load(usage_only=True, **given)
    from acb.report import answer
    from acb.stats.check import check

    if as_json:
        _print_json(answer.as_json(account, check(account)) | ({"details": answer.details(account)} if details else {}))
    else:
        from acb.report.terminal import print_check

        print_check(account, check(account), details)


@acb.command()
@history
@click.option("--out", type=PATH, default="report", show_default=True, help="The folder to write.")
@click.option("--titles", is_flag=True, help="Include conversation titles. They are private.")
@click.option("--fix-date", metavar="DATE", help="Compare before and after this day.")
@click.option("--screens", type=PATH, help="A folder of UI dumps, in place of the sample screens.")
def report(as_json: bool, out: Path, titles: bool, screens: Path | None, **given: Any) -> None:
    """Write issue.md and the figures, ready to share."""
    account = _load(usage_only=False, **given)
    from acb.report.export import named_conversations, write_report
    from acb_gauge.table import one_line

    files = write_report(account, out, titles=titles, screens=screens)
    chats = account.conversations.set_index("number")
    names = chats.title.fillna(chats.conversation_id)
    if as_json:
        return _print_json({"files": list(map(str, files)), "conversations": names.to_dict()})
    print(account.say("issue.written", path=out / "issue.md", figures=sum(file.suffix == ".png" for file in files)))
    print(account.say("issue.key"))
    for number in named_conversations(account):
        print(f"  {account.say('issue.conversation', number=number)}: {one_line(names[number])}")
    return None


@acb.command()
@history
@click.option("--no-summary", is_flag=True, help="Never summarise.")
@click.option("--summary-at", type=int, metavar="TOKENS", help="Summarise when the prompt reaches this size.")
@click.option("--summary-every", type=int, metavar="N", help="Summarise every N user messages.")
@click.option("--handoff-at", type=int, metavar="TOKENS", help="Hand off to a new chat at this window size.")
@click.option("--prune-ui", is_flag=True, help="Prune UI dumps before they enter the conversation.")
@click.option(
    "--lifetime", "lifetime_minutes", type=float, metavar="MINUTES", help="Another cache lifetime, at its write price."
)
@click.option("--stable-prefix", is_flag=True, help="Remove the prefix changes that were diagnosed.")
def whatif(as_json: bool, **given: Any) -> None:
    """Replay the history under another policy, beside the backtest."""
    from acb.lab.replay import Policy
    from acb.lab.whatif import whatif
    from acb.report.answer import records

    policy = {name: given.pop(name) for name in vars(Policy())}
    account = _load(usage_only=not policy["prune_ui"], **given)
    result = whatif(account, **policy)
    if result.table.empty:
        raise InputError(result.text)
    backtest = {"hit_rate_error": result.hit_rate_error, "cost_error": result.cost_error, "good": result.backtest_good}
    about = {"backtest": backtest, "policy": policy, "currency": account.settings.currency, "text": result.text}
    _show(as_json, records(result.table) | about, result.text)


@acb.command()
@click.argument("bodies", nargs=-1, required=True, type=PATH)
@output
def diff(bodies: tuple[Path, ...], as_json: bool, **given: Any) -> None:
    """Find where request bodies first differ: two files, or a folder."""
    from acb.prefix.bodies import body_files
    from acb.prefix.diff import diff

    lang = _settings(**given).lang
    files = body_files(bodies[0]) if len(bodies) == 1 else bodies
    if len(files) < 2:
        raise InputError("Pass two request bodies, or a folder that holds at least two .json files.")
    pairs = [(first.name, second.name, diff(first, second, lang=lang)) for first, second in pairwise(files)]
    if as_json:
        rows = [{"first": first, "second": second, **vars(found)} for first, second, found in pairs]
        warnings = list(dict.fromkeys(warning for *_, found in pairs for warning in found.warnings))
        _print_json(
            next((row for row in rows if row["cause"] != "none"), rows[0]) | {"warnings": warnings, "pairs": rows}
        )
    else:
        print("\n\n".join(f"{first} -> {second}\n{found}" for first, second, found in pairs))


@acb.command()
@click.argument("files", nargs=-1, required=True, type=PATH)
@click.option("--reorder", is_flag=True, help="Print the file with its stable sections first.")
@click.option("--strict", is_flag=True, help="Exit with 1 if anything is found.")
@output
def lint(files: tuple[Path, ...], reorder: bool, strict: bool, as_json: bool, **given: Any) -> None:
    """Find times, dates and ids that will break a prompt's prefix."""
    from acb.prefix.lint import changed_lines, lint, stable_first
    from acb.words import say

    lang, texts = _settings(**given).lang, {str(file): read_text(file, limit_mb=16) for file in files}
    found = [{"file": name, **find._asdict()} for name, text in texts.items() for find in lint(text)]
    if reorder:
        if len(texts) > 1:
            raise InputError("--reorder takes one file.")
        reordered = stable_first(text := texts[str(files[0])])
        if changed := changed_lines(text, reordered):
            raise InputError(f"Reordering would change {len(changed)} lines, so nothing is proposed.")
        _show(as_json, {"findings": found, "reordered": reordered, "changed_lines": changed}, reordered, end="")
        click.echo(say("lint.proof", lang, lines=len(text.splitlines())), err=True)
    elif as_json:
        _print_json({"findings": found})
    else:
        lines = ["{file}:{line}:{column}: {kind}: {text}".format(**find) for find in found]
        print("\n".join([*lines, say("lint.advice" if found else "lint.clean", lang, count=len(found))]))
    sys.exit(1 if strict and found else 0)


@acb.command()
@click.option("--drop", "dropped", type=click.IntRange(1), required=True, help="Tokens to drop.")
@click.option("--steps", type=click.IntRange(0), required=True, help="Requests still to come.")
@click.option("--after", type=click.IntRange(0), required=True, help="Cached tokens behind the cut.")
@click.option(
    "--cached-ratio", type=click.FloatRange(0, 1), default=0.02, show_default=True, help="Cached over input price."
)
@click.option("--write-ratio", type=click.FloatRange(1), default=1.0, show_default=True, help="Write over input price.")
@output
def breakeven(as_json: bool, lang: str | None, settings_file: Path | None, **sizes: Any) -> None:
    """Does dropping tokens early in the prompt pay for the miss?"""
    from acb.lab.experiments import break_even
    from acb.words import say

    result = break_even(**sizes)._asdict()
    sentence = say(
        "break_even.pays" if result["pays"] else "break_even.loses", _settings(settings_file, lang=lang).lang, **result
    )
    _show(as_json, result, sentence)


@acb.command()
@click.option("--out", type=PATH, default="skill_zips", show_default=True, help="The folder to write.")
@output
def skills(out: Path, as_json: bool, **given: Any) -> None:
    """Write the two Skills as zips that Operit imports."""
    from acb.report.kit import write_skills
    from acb.words import settings_line
    from acb_gauge.thresholds import NAMES

    settings = _settings(**given)
    files = list(map(str, write_skills(out, settings)))
    changed = {name: value for name, value in settings.changed().items() if name in NAMES}
    _show(as_json, {"files": files, "settings": changed}, "\n".join([*files, settings_line(changed, settings.lang)]))


@acb.command()
@click.option("--out", type=PATH, default="my_notebooks", show_default=True, help="The folder to write.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def notebooks(out: Path, as_json: bool) -> None:
    """Copy the notebooks out to work in. None is overwritten."""
    from acb.report.kit import copy_notebooks

    files = list(map(str, copy_notebooks(out)))
    _show(as_json, {"files": files}, f"Copied {len(files)} new notebooks to {out}.")


@acb.command(context_settings=PASS_THROUGH)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def gauge(arguments: tuple[str, ...]) -> None:
    """Score an Operit backup for hand-off, as the phone's Skill does."""
    from acb_gauge.cli import parser, run

    arguments_parser = parser()
    arguments_parser.prog = "acb gauge"
    arguments_parser.add_argument("path", nargs="?", type=Path, help="the same as --zip; by default, as for acb check")
    arguments_parser.add_argument("--sample", action="store_true", help="use the simulated sample")
    arguments_parser.add_argument("--settings", type=Path, help="read this file in place of acb.toml")
    arguments_parser.set_defaults(lang=None)
    chosen = arguments_parser.parse_args(arguments)
    settings = _settings(chosen.settings, lang=chosen.lang)
    chosen.lang = settings.lang
    chosen.zip = None if chosen.verify else _place(chosen.zip or chosen.path, chosen.sample, settings.lang)
    sys.exit(run(chosen, settings))


@acb.command(context_settings=PASS_THROUGH)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def prune(arguments: tuple[str, ...]) -> None:
    """Prune a UI dump, as the phone's Skill does. Also takes --sample."""
    from acb.places import SAMPLE_SCREENS
    from acb_prune.cli import main

    sys.exit(main([str(SAMPLE_SCREENS / "shop.xml") if word == "--sample" else word for word in arguments]))


def main() -> None:
    prepare_console()
    gc.disable()  # a command is short-lived, and collecting would rescan every row that it reads
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here needs more, and each thread costs start-up
    os.environ["MPLBACKEND"] = "agg"  # figures go to files, so no window system is needed
    try:
        acb()
    except InputError as error:
        sys.exit(f"Error: {error}")
