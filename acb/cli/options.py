"""The options that commands share, and how they load and print."""

import json
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from acb.agents import usual_folders
from acb.places import SAMPLE
from acb.readers import no_data, own_data
from acb.skills import LANGUAGES, errors_in
from acb.words import is_missing, problem, say

if TYPE_CHECKING:
    from acb.account import Account
    from acb.answer import Answer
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


JSON = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
LANG = click.option("--lang", metavar="en|zh", help="The language.")
output = options(
    JSON,
    LANG,
    click.option(
        "--settings", "settings_file", type=PATH, help="Read this file in place of acb.toml."
    ),
)
history = options(
    click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]..."),
    click.option("--sample", is_flag=True, help="Use the simulated sample in place of PATH."),
    click.option(
        "--since",
        metavar="DATE",
        help='From then on: 2026-12-01, 2026-12, "2026-12-01 14:00", 7d or 5h.',
    ),
    click.option(
        "--until", metavar="DATE", help="To the end of this day, month or year, or up to this time."
    ),
    click.option(
        "--project",
        metavar="NAME",
        multiple=True,
        help="Only this project, as check --by project names it.",
    ),
    click.option(
        "--conversation", metavar="N|ID", multiple=True, help="Only this one, with its subagents."
    ),
    click.option("--currency", metavar="USD|CNY", help="The currency of costs."),
    output,
)


def chosen_settings(settings_file: Path | None = None, **overrides: Any) -> "Settings":
    """From here on, the command's errors are in the language of these settings."""
    from acb.settings import read_settings

    given = {name: value for name, value in overrides.items() if value is not None}
    with errors_in(given["lang"]) if given.get("lang") in LANGUAGES else nullcontext():
        settings = read_settings(settings_file).tweak(**given)
    click.get_current_context().find_root().with_resource(errors_in(settings.lang))
    return settings


def chosen_places(
    paths: Sequence[Path], sample: bool, lang: str, private: bool = True, usual: bool = False
) -> list[Path]:
    """Where the history is. Without a path, this says which one it found.

    With `usual`, the agents' own folders serve where there is no other data. Only `private` output
    names a path.
    """
    if sample and paths:
        raise problem("Pass a path or --sample, not both.")
    if sample or paths:
        return list(paths) or [SAMPLE]
    found = own_data(private)
    if not found and usual:
        found = _agents_folders(private)
    if not found:
        raise no_data()
    places, named = found
    click.echo(say("Using the history in {place}.", lang, place=named), err=True)
    return places


def _agents_folders(private: bool) -> tuple[list[Path], str] | None:
    """Those of the agents' usual folders that exist, and how to name them."""
    folders = {agent: folder for agent, folder in usual_folders().items() if folder.exists()}
    if not folders:
        return None
    names = [
        f"{_from_home(folder)} ({agent})" if private else agent for agent, folder in folders.items()
    ]
    return list(folders.values()), ", ".join(names)


def _from_home(folder: Path) -> Path:
    return "~" / folder.relative_to(Path.home()) if folder.is_relative_to(Path.home()) else folder


def chosen_place(path: Path | None, sample: bool, lang: str) -> Path:
    """For the gauge, which reads one place. Where there are several, the newest backup in any."""
    from acb.readers import find_histories
    from acb.skills.operit import is_backup, newest

    places = chosen_places([path] if path else [], sample, lang)
    if len(places) == 1:
        return places[0]
    histories = (file for place in places for file in find_histories(place))
    return newest(filter(is_backup, histories)) or places[0]


def _narrowed(account: "Account", project: Sequence[str], conversation: Sequence[str]) -> "Account":
    from acb.account import conversation_number
    from acb.diagnosis.frame import diagnosed

    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as unmatched:
        if project:
            account = account.where(project=project)
        if conversation:
            numbers = [conversation_number(account, typed) for typed in conversation]
            rows = diagnosed(account.whole())
            with_subagents = [*numbers, *rows.number[rows.session.isin(numbers)]]
            account = account.where(conversation=list(dict.fromkeys(with_subagents)))
    for warning in unmatched:
        click.echo(warning.message, err=True)
    return account


def load_account(
    paths: Sequence[Path],
    sample: bool,
    usage_only: bool,
    project: Sequence[str],
    conversation: Sequence[str],
    private: bool = True,
    **given: Any,
) -> "Answer":
    settings = chosen_settings(**given)
    places = chosen_places(paths, sample, settings.lang, private, usual=True)
    from acb.answer import Answer
    from acb.readers import load

    account = load(places, settings=settings, usage_only=usage_only)
    return Answer.of(_narrowed(Answer.of(account), project, conversation))


def _as_builtin(own: Any) -> Any:
    """For a frame, a time or a number of pandas."""
    if hasattr(own, "columns"):
        return own.to_dict("records")
    if is_missing(own):
        return None
    return own.isoformat() if hasattr(own, "tz") else own.item()


def print_json(value: Any) -> None:
    """NaN becomes null, and the output is ASCII so that any console can carry it."""
    with_nan = json.dumps(msgspec.to_builtins(value, enc_hook=_as_builtin))
    print(json.dumps(json.loads(with_nan, parse_constant=lambda _: None), indent=1))


def show(as_json: bool, value: Any, text: str, end: str = "\n") -> None:
    if as_json:
        print_json(value)
    else:
        print(text, end=end)
