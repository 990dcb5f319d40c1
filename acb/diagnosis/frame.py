"""The diagnosed frame: each request with its signs, its cause, its trigger and its costs.

`diagnose` lists the steps. Each takes the rows so far and returns a few new columns, which its
docstring explains.
"""

from dataclasses import fields
from functools import cached_property
from typing import Self, cast

import pandas as pd

from acb.account import FRAMES, READ_ORDER, Account, as_read
from acb.diagnosis.add_ons import add_ons
from acb.diagnosis.blame import blame, known_bugs
from acb.diagnosis.chain import between, linked, losses
from acb.diagnosis.costs import costs, uncached_tokens
from acb.diagnosis.patterns import patterns
from acb.diagnosis.prices import prices
from acb.diagnosis.roles import conversations_served, roles
from acb.diagnosis.rules import first_rules
from acb.diagnosis.stops import chat_starts, read_stops
from acb.diagnosis.terms import cache_terms, expiry, rounding
from acb.words import problem


def diagnose(account: Account) -> pd.DataFrame:
    """The requests of a whole history, with the columns that each step adds."""
    settings = account.settings
    rows = linked(account.requests)

    # What each request was, and on which terms it was cached.
    rows = _add(rows, roles(rows))
    rows = _add(rows, conversations_served(rows, account.conversations))
    rows = _add(rows, cache_terms(rows, account))
    rows = _add(rows, prices(rows, account))
    rows = _add(rows, rounding(rows, settings))

    # The signs: what it lost, and what the log shows around that loss.
    rows = _add(rows, between(rows))
    rows = _add(rows, losses(rows, settings.big_loss))
    rows = _add(rows, chat_starts(rows))
    rows = _add(rows, read_stops(rows))
    rows = _add(rows, expiry(rows, settings))
    rows = _add(rows, patterns(rows))
    rows = _add(rows, add_ons(rows))

    # The cause, whose doing it was, and what it cost.
    rows = _add(rows, first_rules(rows))
    rows = _add(rows, known_bugs(rows))
    rows = _add(rows, blame(rows))
    rows = _add(rows, uncached_tokens(rows))
    return _add(rows, costs(rows, settings))


def _add(rows: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """The rows with the new columns, which replace any of the same name."""
    return pd.concat([rows.drop(columns=new.columns, errors="ignore"), new], axis="columns")


class Diagnosed(Account):
    """The account that one command or call works on. It is diagnosed once, and then passed down.

    The user's own account keeps nothing, since its frames may be sorted or edited in place between
    two calls.
    """

    @classmethod
    def of(cls, account: Account) -> Self:
        """A working copy, with its rows in the order in which they were read.

        An account that is already such a copy is returned as it is.
        """
        if isinstance(account, cls):
            return account
        if not isinstance(account, Account):
            raise problem(
                "This takes an account, not a {kind}. Load the history first: account = "
                "acb.load(path).",
                kind=type(account).__name__,
            )
        values = {field.name: getattr(account, field.name) for field in fields(Account)}
        for name in FRAMES:
            values[name] = as_read(values[name]).drop(columns=READ_ORDER, errors="ignore")
        if account._whole:
            values["_whole"] = cls.of(account.whole())
        return cls(**values)

    def whole(self) -> Self:
        return cast(Self, self._whole or self)

    @cached_property
    def diagnosis(self) -> pd.DataFrame:
        whole = self.whole()
        if whole is self:
            return diagnose(self)
        # A request is compared with the one before it, even if dates or `where` leave that one out.
        return whole.diagnosis.loc[self.requests.index]


def diagnosed(account: Account) -> pd.DataFrame:
    """The account's requests, with all that the diagnosis knows about each."""
    return Diagnosed.of(account).diagnosis.copy(deep=False)


def reported(account: Account) -> pd.DataFrame:
    """The diagnosed requests without the app's own estimates, which count in no rate or cost."""
    rows = diagnosed(account)
    return rows[~rows.estimated]
