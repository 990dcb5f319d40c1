"""One figure under each combination of some settings, or of the arguments of `whatif`."""

import math
from collections.abc import Callable, Hashable, Mapping
from itertools import product
from numbers import Real
from typing import Any

import pandas as pd

from acb.account import Account
from acb.answer import Answer
from acb.answer.comparison import Comparison
from acb.replay.remedies import REMEDIES, checked, policy_of
from acb.replay.rows import can_replay
from acb.settings import TYPES
from acb.skills import InputError, errors_in
from acb.stats.findings import FINDINGS, findings_table, measures
from acb.stats.pooling import pooled_findings
from acb.studies import Study, study
from acb.words import plain, problem

SAVING = "saving"
POLICY = (*REMEDIES, "agent")
FIGURE = ["value", "low", "high"]
NO_SAVING = 1e-9  # two replays that do the same differ by this much at most, through rounding
Measure = str | Callable[[Any], Any]
Row = dict[str, Any]


def _sign(value: float, low: float, high: float) -> str:
    if math.isnan(value):
        return "too little data"
    if value == 0:
        return "zero"
    if low <= 0 <= high:
        return "either sign"
    return "above zero" if value > 0 else "below zero"


def _with_sign(value: float, low: float = math.nan, high: float = math.nan) -> Row:
    return {"value": value, "low": low, "high": high, "status": _sign(value, low, high)}


def _saving(answer: Answer, arguments: Row) -> Row:
    agent = arguments.get("agent")
    policy = policy_of(checked({name: arguments.get(name) for name in REMEDIES}))
    if not answer.replays:
        return _with_sign(math.nan)
    found = Comparison(answer, policy, agent)
    saving = 0.0 if abs(found.saving) < NO_SAVING else found.saving
    row = _with_sign(saving, found.low, found.high)
    row |= {"share": found.share, "backtest_good": found.backtest_good}
    if not found.is_followed:
        row["note"] = answer.say(
            "The replay could NOT keep to that size: the fixed prefix and a summary need more "
            "room. Try a larger one."
        )
    return row


def _own(result: Any) -> Row:
    """What the user's function returned."""
    if result is None or result is pd.NA:
        return _with_sign(math.nan)
    if isinstance(result, Real):
        return _with_sign(float(result))
    if all(isinstance(getattr(result, name, None), Real) for name in FIGURE):
        return _with_sign(result.value, result.low, result.high)
    raise problem(
        "The function must return a number, or a result of acb.interval or acb.difference, not a "
        "{kind}.",
        kind=type(result).__name__,
    )


def _measured(history: Answer | Study, measure: Measure, arguments: Row) -> Row:
    if callable(measure):
        return _own(measure(history))
    if measure == SAVING:
        if isinstance(history, Study):
            raise problem("A saving is one account's. Choose one, as in study[name].")
        return _saving(history, arguments)
    if isinstance(history, Study):
        table = pooled_findings(history, history.settings, measure).table
    else:
        table = findings_table(history, measure)
    return {column: table[column][measure] for column in [*FIGURE, "status"]}


def _tweaked(history: Answer | Study, changes: Row) -> Answer | Study:
    if isinstance(history, Study):
        return study(history, settings=history.settings, **changes)
    return Answer.of(history.tweak(**changes)) if changes else history


def _check(measure: Measure, values: dict[str, list[Any]]) -> None:
    names = [SAVING, *measures()]
    if not (callable(measure) or (isinstance(measure, str) and measure in names)):
        raise problem(
            "The measure is a function of the account, or one of: {names}.",
            names=", ".join(names),
        )
    if not values or not all(values.values()):
        raise problem("Give the values to try, such as long_requests=[20, 30, 50].")
    if unknown := [name for name in values if name not in (*TYPES, *POLICY)]:
        raise problem(
            "{name} is neither a setting nor an argument of whatif. They are: {names}.",
            name=unknown[0],
            names=", ".join([*TYPES, *POLICY]),
        )
    if measure == SAVING and not values.keys() & REMEDIES.keys():
        raise problem("A saving needs a policy, such as summary_at=[60_000, 120_000].")
    if measure != SAVING and (of_policy := [name for name in values if name in POLICY]):
        raise problem(
            '{name} is an argument of whatif, so it can change only the measure "saving".',
            name=of_policy[0],
        )


def _to_try(given: Any) -> list[Any]:
    """A table of prices is one value."""
    if isinstance(given, Mapping) or not pd.api.types.is_list_like(given):
        return [given]
    return list(given)


def _combinations(values: dict[str, list[Any]]) -> list[Row]:
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]


def sweep(account: Account | Study, measure: Measure, **values: Any) -> pd.DataFrame:
    """One figure under each combination of some settings, or of the arguments of `whatif`.

    Parameters
    ----------
    account : Account or Study
        For a study, a finding is the pooled one. A saving needs a single account.
    measure : str or function
        A finding's name; "saving", for that of `whatif`; or a function that takes the account under
        each combination, and returns a number or a result of `interval` or `difference`.
    **values
        For each setting, a list of values to try, or one value to keep. With "saving", also the
        arguments of `whatif`, where None leaves that part out of the policy.

    Returns
    -------
    DataFrame
        A row for each combination, with a column for each of `values`.

        - `value`, `low`, `high`: the figure with its 95% interval. A saving is simulated, and has
          its range over the assumptions, its `share` of the bill and `backtest_good`.
        - `status`: a finding's result. Otherwise "above zero", "below zero", "zero", "either sign"
          where `low` to `high` holds zero, or "too little data".
        - `note`: why settings cannot be had together, in which case `status` is "not possible", or
          that the replay could not keep to a size. Otherwise blank.

    Examples
    --------
    >>> table = acb.sweep(account, "long", long_requests=[5, 30])
    >>> table[["long_requests", "value", "status"]].round(2)
       long_requests  value        status
    0              5    NaN  not possible
    1             30   0.94         holds
    """
    history = account if isinstance(account, Study) else Answer.of(account)
    lang = history.settings.lang
    tried = {name: _to_try(given) for name, given in values.items()}
    settings = {name: tried[name] for name in tried if name not in POLICY}
    policies = {name: tried[name] for name in tried if name in POLICY}
    rows: list[Row] = []
    errors = []
    with errors_in(lang):
        _check(measure, tried)
        for changes in _combinations(settings):
            try:
                tweaked = _tweaked(history, changes)
            except InputError as error:
                errors.append(error)
                refused = {"status": "not possible", "note": plain(error.messages[lang])}
                rows += [changes | policy | refused for policy in _combinations(policies)]
                continue
            for policy in _combinations(policies):
                rows.append(changes | policy | _measured(tweaked, measure, policy))
        if len(errors) == len(_combinations(settings)):
            raise errors[0]
    of_saving = ["share", "backtest_good"] if measure == SAVING else []
    table = pd.DataFrame(rows, columns=[*tried, *FIGURE, "status", *of_saving, "note"])
    table["note"] = table.note.astype("str").fillna("")
    table.attrs = _about(history, measure)
    return table


def _about(history: Answer | Study, measure: Measure) -> dict[Hashable, Any]:
    """All that the table's figure needs to know of the history."""
    accounts = list(history.values()) if isinstance(history, Study) else [history]
    requests = sum(len(account.requests) for account in accounts)
    if measure == SAVING:
        requests = sum(int(can_replay(account.requests).sum()) for account in accounts)
    return {
        "measure": "" if callable(measure) else measure,
        "units": dict.fromkeys(FIGURE, _unit(measure)),
        "currency": history.settings.currency,
        "lang": history.settings.lang,
        "simulated": measure == SAVING or any(account.simulated for account in accounts),
        "accounts": len(accounts),
        "requests": requests,
    }


def _unit(measure: Measure) -> str:
    if measure == SAVING:
        return "money"
    if callable(measure) or FINDINGS[measure].published.kind == "ratio":
        return "number"
    return "share"
