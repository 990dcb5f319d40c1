"""A study: many accounts, each of them one person, and each diagnosed alone."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from acb.account import Account
from acb.agents.export import EXPORT
from acb.agents.tracelab import TRACELAB
from acb.answer import misses
from acb.answer.sharing import shared
from acb.diagnosis.roles import is_exported
from acb.readers import load
from acb.readers.finding.people import Given, named_histories, unused_name
from acb.readers.finding.traces import is_trace, load_people
from acb.readers.progress import progress_bar
from acb.settings import Settings, read_settings
from acb.skills import InputError, errors_in
from acb.words import problem, say

MANY = 10  # histories, from which reading them shows a bar
PSEUDONYM = r"user_[0-9a-f]{8}"
Outcome = tuple[str, Account | InputError]  # a name, and its account or why there is none


class Study(Mapping[str, Account]):
    """A mapping from each person's name to their `Account`. `acb.study` makes one.

    Attributes
    ----------
    requests : DataFrame
        Everyone's rows of `acb.misses`, with the name in `account`.
    unread : dict of str to str
        The accounts that could not be read, each with the reason.

    Examples
    --------
    >>> people = acb.study({"ours": account})
    >>> people["ours"] is account, people.unread
    (True, {})
    """

    def __init__(
        self, accounts: Mapping[str, Account], unread: Mapping[str, str] | None = None
    ) -> None:
        self._accounts = dict(accounts)
        self.unread = dict(unread or {})

    def __getitem__(self, name: str) -> Account:
        return self._accounts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._accounts)

    def __len__(self) -> int:
        return len(self._accounts)

    def __repr__(self) -> str:
        lines = [f"{name}: {account!r}" for name, account in self.items()]
        lines += [left_out(name, why, self.settings.lang) for name, why in self.unread.items()]
        return "\n".join(lines)

    @property
    def settings(self) -> Settings:
        """The first account's. They give the language and the currency of what is pooled."""
        return next(iter(self.values())).settings

    @cached_property
    def requests(self) -> pd.DataFrame:
        frames = {name: misses(account) for name, account in self.items()}
        return pd.concat(frames, names=["account"]).reset_index("account").reset_index(drop=True)


def study(
    histories: Mapping[str, Given] | Iterable[Given] | Given,
    *,
    settings: Settings | None = None,
    **changes: Any,
) -> Study:
    """Read many people's histories, and keep each as an account of its own.

    Parameters
    ----------
    histories : dict, list, str or Path
        A dict from names to accounts or paths; a list of accounts or paths; a folder, each of whose
        files and folders is one account; or a TraceLab file.
    settings : Settings, optional
        In place of those in acb.toml. An account that is already loaded keeps its own.
    **changes
        Single settings for every account, as for `Account.tweak`.

    Returns
    -------
    Study
        A mapping from name to `Account`, which `acb.findings` takes. Its `requests` has everyone's
        rows of `acb.misses`, with the name in `account`. A history that cannot be read gives a
        warning, and is listed in its `unread` with the reason.

    Examples
    --------
    >>> people = acb.study({"a": account.where(conversation=1), "b": account.where(conversation=2)})
    >>> list(people)
    ['a', 'b']
    """
    if isinstance(histories, Study) and not changes:
        return histories
    settings = (settings or read_settings()).tweak(**changes)
    accounts: dict[str, Account] = {}
    unread = dict(histories.unread) if isinstance(histories, Study) else {}
    with errors_in(settings.lang):
        for name, found in _read(named_histories(histories), settings, changes):
            name = unused_name(name, accounts.keys() | unread.keys())
            if isinstance(found, InputError):
                unread[name] = found.messages[settings.lang]
            else:
                accounts[name] = found
        _check(accounts, unread)
    for name, why in unread.items():
        warnings.warn(left_out(name, why, settings.lang), stacklevel=2)
    return Study(accounts, unread)


def _read(
    histories: dict[str, Given], settings: Settings, changes: dict[str, Any]
) -> list[Outcome]:
    """Each person's account, or why there is none."""
    found: list[Outcome] = []
    unloaded = sum(not isinstance(history, Account) for history in histories.values())
    label = say("Reading the accounts", settings.lang)
    with progress_bar(label, len(histories), unloaded >= MANY) as advance:
        for name, history in histories.items():
            try:
                found += _people_in(name, history, settings, changes).items()
            except InputError as error:
                found.append((name, error))
            advance(1)
    return _without_bills(found)


def _without_bills(found: list[Outcome]) -> list[Outcome]:
    """A provider's export is no person, unless all are exports and it has conversations."""
    accounts = {name: own for name, own in found if isinstance(own, Account)}
    bills = {name for name, own in accounts.items() if own.source == EXPORT.source}
    if bills == accounts.keys():
        bills = {name for name in bills if is_exported(accounts[name].requests).all()}
    bill = problem(
        "It is a provider's export, and no person's history. Put it in one folder with the "
        "history that it bills."
    )
    return [(name, bill if name in bills else own) for name, own in found]


def _people_in(
    name: str, history: Given, settings: Settings, changes: dict[str, Any]
) -> Mapping[str, Account | InputError]:
    """One person, unless the history is a TraceLab file."""
    if isinstance(history, Account):
        account = history.tweak(**changes) if changes else history
    elif isinstance(history, str | os.PathLike) and is_trace(Path(history).expanduser()):
        return load_people(Path(history).expanduser(), name, settings)
    else:
        account = load(history, settings=settings)
    if people := account.skipped.get("people_as_one"):
        raise problem(
            "It holds a TraceLab file of {count:,} people. Give the study that file itself.",
            count=people,
        )
    return {name: account}


def _check(accounts: dict[str, Account], unread: dict[str, str]) -> None:
    if not accounts:
        reasons = "".join(f"\n{name}: {why}" for name, why in unread.items())
        raise problem("No account could be read.{reasons}", reasons=reasons)
    if len({account.settings.currency for account in accounts.values()}) > 1:
        raise problem(
            "These accounts use different currencies. Give them one with tweak(currency=...)."
        )


def left_out(name: str, why: str, lang: str) -> str:
    return say("Not in the study: {name}. {why}", lang, name=name, why=why)


def shared_study(people: Study, titles: bool = False) -> tuple[Study, dict[str, str]]:
    """The study as it may be shared, and the real name behind each neutral one.

    A name may be a person's, so only TraceLab's pseudonyms stay. `titles` keeps them all.
    """
    accounts: dict[str, Account] = {}
    real_names = {}
    for number, (name, account) in enumerate(people.items(), 1):
        is_pseudonym = account.source == TRACELAB.source and re.fullmatch(PSEUDONYM, name)
        neutral = name if titles or is_pseudonym else f"account-{number}"
        accounts[neutral] = shared(account)
        if neutral != name:
            real_names[neutral] = name
    return Study(accounts), real_names
