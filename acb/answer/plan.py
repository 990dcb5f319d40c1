"""The plan's numbers: its best step, its table, and what a saving is a share of."""

import math
from typing import Any, NamedTuple

import pandas as pd

from acb.account import Account, narrowing
from acb.answer import Answer
from acb.answer.monthly import in_30_days
from acb.diagnosis.frame import diagnosed
from acb.replay.planner import Step
from acb.stats.rates import ratio

STOPPED = 0.001  # of a step's saving. With no more in the later half, its fault has not come back
WORTH_A_WORD = 0.05  # of the bill, for a change that is not advised
COLUMNS = [
    "action",
    "saving",
    "share",
    "setting",
    "whatif",
    "source",
    "value",
    "earlier",
    "later",
    "restarts",
    "turns_between",
    "requests_between",
    "combined",
    "text",
    "low",
    "high",
    "already_set",
    "saving_30_days",
]


class Shares(NamedTuple):
    """A saving over the bill with the summarising calls that the log lacks, and without them."""

    of_whole: float
    of_logged: float


def shares(answer: Answer, saving: float, whole: float) -> Shares:
    return Shares(ratio(saving, whole), ratio(saving, answer.rows.cost.sum()))


def is_set(answer: Answer, step: Step) -> bool:
    """Whether the agent's settings file holds this step already."""
    return answer.advice[step.replay.source].is_set(step)


def best_step(answer: Answer) -> Step | None:
    """The step that saves most, of those that are not set already."""
    return next((step for step in answer.plan.steps if not is_set(answer, step)), None)


def near_miss(answer: Answer) -> Step | None:
    """The best of the changes that are not advised, if it would have saved much."""
    least = WORTH_A_WORD * answer.plan.bill
    return next((step for step in answer.plan.rejected if step.saving >= least), None)


def saving_30_days(step: Step) -> float:
    """NaN for a history of under a week, and for a fault that has stopped: it has no pace."""
    return math.nan if has_stopped(step) else in_30_days({step.replay: step.saving})


def together_30_days(answer: Answer) -> float:
    """The same for the combined steps."""
    if any(step.combined and has_stopped(step) for step in answer.plan.steps):
        return math.nan
    return in_30_days(answer.plan.combined)


def has_stopped(step: Step) -> bool:
    """Whether there was next to nothing left to save in the later half of the history."""
    return step.later <= STOPPED * step.saving


def _short_ids(account: Account) -> list[str]:
    """Of the account's conversations. `--conversation` adds their subagents by itself."""
    rows = diagnosed(account)[["number", "session"]].dropna().drop_duplicates()
    is_main = rows.number == rows.session
    lacks_its_main_chat = ~rows.session.isin(rows.number)
    short_ids = account.whole().conversations.set_index("number").short_id
    return list(short_ids[rows.number[is_main | lacks_its_main_chat]])


def whatif_arguments(account: Account, step: Step, private: bool = True) -> list[str]:
    """The options with which `acb whatif` gives this step's saving.

    There are none if the account was narrowed in a way that the command has no option for. A
    project is named only if `private`.
    """
    settings = account.settings
    where = narrowing(account)
    if where.keys() - {"source", "project", "conversation"}:
        return []
    if any(None in values for values in where.values()):
        return []
    arguments = [step.remedy.flag]
    if step.remedy.unit:
        arguments.append(step.value)
    if account.whole().requests["source"].nunique() > 1:
        arguments += ["--agent", step.replay.source]
    if settings.since:
        arguments += ["--since", str(settings.since)]
    if settings.until:
        arguments += ["--until", str(settings.until)]
    for project in where.get("project", ()):
        arguments += ["--project", project if private else "PROJECT"]
    if "conversation" in where:
        for short_id in _short_ids(account):
            arguments += ["--conversation", short_id]
    return [str(argument) for argument in arguments]


def step_numbers(answer: Answer, step: Step, private: bool = True) -> dict[str, Any]:
    """A row of `acb.plan`, without its words."""
    return {
        "action": step.action,
        "value": step.value,
        "source": step.replay.source,
        "saving": step.saving,
        "saving_30_days": saving_30_days(step),
        "low": step.low,
        "high": step.high,
        "share": step.saving / answer.plan.bill,
        "earlier": step.earlier,
        "later": step.later,
        "restarts": step.frequency.restarts,
        "turns_between": step.frequency.turns_between,
        "requests_between": step.frequency.requests_between,
        "combined": step.combined,
        "already_set": is_set(answer, step),
        "whatif": whatif_arguments(answer, step, private),
    }


def plan_frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """`value` keeps each remedy's own type, so that True does not become 1."""
    values = pd.Series([row["value"] for row in rows], dtype=object)
    return pd.DataFrame(rows, columns=COLUMNS).assign(value=values)
