"""The diagnosed frame: each request with its signs, its cause, its trigger and its costs."""

from collections.abc import Callable
from dataclasses import fields
from functools import cached_property
from typing import Any, Self, TypeVar, cast

import numpy as np
import pandas as pd

from acb.account import FRAMES, READ_ORDER, Account, as_read
from acb.diagnosis.arrays import Arrays, Columns, as_text, for_each, or_zero
from acb.diagnosis.blame import add_blame
from acb.diagnosis.chain import between, linked, losses, places, roles
from acb.diagnosis.patterns import add_patterns
from acb.diagnosis.prices import costs, prices
from acb.diagnosis.rules import first_rules
from acb.diagnosis.terms import cache_terms, expiry, rounding
from acb.words import problem

Result = TypeVar("Result")
WHOLE_NUMBERS = ("number", "session", "lost_tokens", "new_tokens", "cold_tokens")


def _conversations(s: Arrays, chats: pd.DataFrame) -> Columns:
    """The `number` of the conversation that each request serves, and the `session`: that of a
    subagent's main chat."""
    columns = ["conversation_id", "number", "subagent", "session_id", "parent_id"]
    rows = list(zip(*(chats[name].tolist() for name in columns), strict=True))
    numbers = {name: number for name, number, *_ in rows}
    main_chats = {
        key: name for name, _, subagent, key, _ in reversed(rows) if not subagent and pd.notna(key)
    }
    parents: dict[str, Any] = {
        name: up if up in numbers else main_chats.get(key)
        for name, _, subagent, key, up in rows
        if subagent
    }

    def facts(name: str) -> tuple[float, float, bool]:
        main, seen = name, set()
        while parents.get(main) is not None and main not in seen:
            seen.add(main)
            main = parents[main]
        return numbers.get(name, np.nan), numbers.get(main, np.nan), name in parents

    own, served = for_each(s.conversation_id, facts).T, for_each(s.for_conversation, facts).T
    number, session, subagent = np.where(s.conversation_id.isna(), served, own)
    return {"number": number, "session": session, "subagent": subagent > 0}


def _outcome(s: Arrays) -> Columns:
    """The uncached tokens, split three ways, and what the log shows of the loss."""
    uncached = np.where(s.cause == "unknown", np.nan, s.prompt_tokens - s.read)
    is_cold, trigger = s.cause.isin(["cold_start", "side_request"]), s.event.copy()
    cold, lost = (
        uncached * is_cold,
        np.where(np.isnan(uncached), np.nan, or_zero(s.lost) * ~is_cold),
    )
    trigger[~(s.compared & (s.lost > 0))] = ""
    return {
        "lost_tokens": lost,
        "new_tokens": uncached - cold - lost,
        "cold_tokens": cold,
        "trigger": trigger,
        "cause_stated": np.asarray(s.cause) == np.asarray(s.stated),
        "gap_seconds": s.gap,
    }


@np.errstate(divide="ignore", invalid="ignore")  # a share of nothing is missing
def _diagnose(account: Account) -> Arrays:
    """Each step reads the columns that those before it add."""
    if (
        whole := account.whole()
    ) is not account:  # a request keeps the one before it, whatever is left out
        return diagnosed_arrays(whole)[whole.requests.index.get_indexer(account.requests.index)]
    s, settings = linked(account.requests), account.settings
    s.add(
        **roles(s),
        **_conversations(s, account.conversations),
        **cache_terms(s, account),
        **prices(s, account),
    )
    s.add(rounding=rounding(s, settings), **between(s))
    s.add(**losses(s, settings.big_loss))
    s.add(**places(s))
    s.add(**expiry(s, settings))
    add_patterns(s)
    s.add(**first_rules(s))
    add_blame(s)
    s.add(**_outcome(s))
    return s.add(**costs(s, settings))


class Diagnosed(Account):
    """The account that one command or call works on. It is diagnosed once, and then passed down.

    The user's own account keeps nothing, since its frames may be sorted or edited in place between
    two calls.
    """

    @classmethod
    def of(cls, account: Account) -> Self:
        """A copy with its rows in the order in which they were read. One that is such a copy is
        returned as it is."""
        if isinstance(account, cls):
            return account
        if not isinstance(account, Account):
            raise problem(
                "This takes an account, not a {kind}. Load the history first: account = "
                "acb.load(path).",
                kind=type(account).__name__,
            )
        own = {field.name: getattr(account, field.name) for field in fields(Account)}
        frames = {
            name: as_read(own[name]).drop(columns=READ_ORDER, errors="ignore") for name in FRAMES
        }
        whole = cls.of(account.whole()) if account._whole else None
        own |= frames | {"_whole": whole}
        return cls(**own)

    def whole(self) -> Self:
        return cast(Self, self._whole or self)

    @cached_property
    def diagnosis(self) -> pd.DataFrame:
        return _frame(self)


def remember(account: Account, compute: Callable[[Account], Result]) -> Result:
    account = Diagnosed.of(account)
    memory = vars(account).setdefault("_memory", {})
    if compute not in memory:
        memory[compute] = compute(account)
    return cast(Result, memory[compute])


def diagnosed_arrays(account: Account) -> Arrays:
    """The columns of `diagnosed`. They are shared, so never change them. `place` is a row's in the
    whole history."""
    return remember(account, _diagnose)


def _for_frame(name: str, column: Any) -> Any:
    if isinstance(column, pd.Categorical):
        return as_text(column)
    return pd.array(column, "Int64") if name in WHOLE_NUMBERS else column


def _frame(account: Account) -> pd.DataFrame:
    if (whole := account.whole()) is not account:
        return diagnosed(whole).loc[account.requests.index]
    added = {
        name: _for_frame(name, column) for name, column in diagnosed_arrays(account).added.items()
    }
    own = account.requests.drop(columns=list(added), errors="ignore")
    return pd.concat([own, pd.DataFrame(added, own.index)], axis=1)


def diagnosed(account: Account) -> pd.DataFrame:
    """All that is known about each request: `misses`, the signs, and weights that stand in for
    unknown prices."""
    return Diagnosed.of(account).diagnosis.copy(deep=False)


def _reported(account: Account) -> pd.DataFrame:
    rows = diagnosed(account)
    return rows[~rows.estimated] if rows.estimated.any() else rows


def reported(account: Account) -> pd.DataFrame:
    """The diagnosed requests without the app's own estimates, which count in no rate and no
    cost."""
    return _reported(account)
