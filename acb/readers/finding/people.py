"""Tell which histories a study was given, and name each one."""

import os
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any, cast

from acb.account import Account
from acb.agents.head import Head
from acb.readers.finding.recognising import COMPANIONS, KEY_FILES, reader_of
from acb.readers.finding.survey import NEVER_ENTERED, logs_of_home
from acb.text_files import readable
from acb.words import problem

Place = str | Path
Given = Account | Place | list[Place]  # one person's history


def named_histories(histories: Any) -> dict[str, Given]:
    """Each person's history under their name. Nothing is read yet."""
    if isinstance(histories, Mapping):
        named = {str(name): _checked(history) for name, history in histories.items()}
    elif isinstance(histories, str | os.PathLike):
        named = _named(_children(Path(histories).expanduser()))
    else:
        listed = histories if isinstance(histories, list | tuple | Iterator) else [histories]
        named = _named(list(map(_checked, listed)))
    if not named:
        raise problem("A study needs at least one account, and there is none here.")
    return named


def _checked(history: Any) -> Given:
    places = history if isinstance(history, list | tuple) else [history]
    if isinstance(history, Account) or all(isinstance(one, str | os.PathLike) for one in places):
        return cast(Given, history)
    raise problem("A study takes accounts or paths, not a {kind}.", kind=type(history).__name__)


def _children(place: Path) -> list[Given]:
    """What a folder holds. A file is one history, and so is an agent's own folder."""
    if not place.is_dir():
        return [place]
    try:
        names = sorted(os.listdir(place))
    except OSError as error:
        raise problem("Cannot read {name}: {detail}.", name=place, detail=error) from None
    if logs_of_home(place, names) or reader_of(Head(place), is_folder=True):
        return [place]
    return [place / name for name in names if not _is_clutter(name)]


def _is_clutter(name: str) -> bool:
    return bool(KEY_FILES.match(name) or NEVER_ENTERED.fullmatch(name) or name.endswith(COMPANIONS))


def _named(histories: list[Given]) -> dict[str, Given]:
    """A path goes by its last part, unless two would share that. The rest are numbered."""
    places = [history for history in histories if isinstance(history, str | os.PathLike)]
    if twice := [place for place, n in Counter(map(os.path.realpath, places)).items() if n > 1]:
        raise problem("{place} is given twice, and would count as two people.", place=twice[0])
    short_names = Counter(map(_short_name, places))
    named: dict[str, Given] = {}
    for number, history in enumerate(histories, 1):
        if not isinstance(history, str | os.PathLike):
            name = f"account-{number}"
        elif short_names[_short_name(history)] == 1:
            name = _short_name(history)
        else:
            name = readable(Path(history))
        named[unused_name(name, named)] = history
    return named


def _short_name(place: Place) -> str:
    path = Path(os.path.abspath(os.path.expanduser(place)))
    return readable(path.name if path.is_dir() else path.stem)


def unused_name(name: str, taken: Container[str]) -> str:
    """`name`, or `name-2` and so on."""
    choices = (f"{name}-{number}" if number > 1 else name for number in count(1))
    return next(choice for choice in choices if choice not in taken)
