"""The losses by cause, and what to do about each, in the words of the agent that it happened in."""

from typing import Any

import pandas as pd

from acb.account import Account
from acb.agents import agent_of
from acb.answer import answer
from acb.answer.losses import WORTH_EXPLAINING, by_cause, shares, typical
from acb.lab.plan import Step
from acb.lab.remedies import policy_of
from acb.providers import MINUTE
from acb.report import Block, Heading, Table, Text
from acb.report.names import amount, in_its_words, listed, sentences
from acb.report.plan import how_to
from acb.words import count, literal

NAMED = 2  # triggers, and conversations, in one row
WORTH_NAMING = 0.1  # of that row
CHANGES = ("prefix_changed", "history_rewritten", "model_switch")


def cause_name(account: Account, loss: pd.Series) -> str:
    """Some rules have a more telling name than their cause."""
    return in_its_words(account, "cause", [loss.rule, loss.cause], "")


def _covers(step: Step, loss: pd.Series) -> bool:
    policy = policy_of({step.action: step.value})
    lifetime = policy.subagent_lifetime if loss.subagent else policy.main_lifetime
    return bool(step.replay.source == loss.source and MINUTE * lifetime == loss.longer)


def _for_expiry(account: Account, loss: pd.Series) -> str:
    """A longer lifetime is advised only where the plan advises it."""
    found = answer(account).plan
    for step in (step for step in [*found.steps, *found.rejected] if loss.coverable and _covers(step, loss)):
        if step.objection:
            return account.say("remedy.expired_dearer" if step.saving <= 0 else "remedy.expired_unsure")
        return account.say("remedy.expired", how=how_to(account, step))
    if loss.switched:
        return account.say("remedy.expired_switched")
    has_setting = any("lifetime" in name for name in agent_of(loss.source).remedies)
    key = "fixed" if not has_setting else "untried" if loss.coverable else "anyway"
    return account.say(f"remedy.expired_{key}")


def _for_bug(account: Account, loss: pd.Series) -> str:
    for bug in (bug for bug in agent_of(loss.source).bugs if bug.name == loss.bug):
        about = {"what": account.say(f"bug.{bug.name}"), "version": literal(loss.version)}
        if loss.bug_open:
            return account.say("upgrade.bug", to=answer(account).advice[loss.source].upgrade(), **about)
        return account.say("upgrade.made", fixed=bug.fixed, **about)
    return ""


def remedy(account: Account, loss: pd.Series) -> str:
    """For one diagnosed request."""
    if loss.cause == "expired":
        advice = _for_expiry(account, loss)
    elif loss.mend:
        advice = "" if loss.mend == "upgrade" else account.say(f"mend.{loss.mend}")  # the bug's sentence says it
    elif loss.can_act or loss.cause not in CHANGES:
        advice = in_its_words(account, "remedy", [loss.rule, loss.cause], loss.source)
    else:
        advice = in_its_words(account, "by_agent", [loss.rule, "change"], loss.source)
    return sentences(account, advice, _for_bug(account, loss))


def _largest(rows: pd.DataFrame, column: str) -> pd.Series:
    found = shares(rows, column).drop("", errors="ignore").head(NAMED)
    return found[found >= WORTH_NAMING]


def waits_sentence(account: Account) -> str:
    waits = answer(account).tool_waits
    tools = listed(account, (literal(names.replace(" ", " + ")) for names in waits.index[:NAMED]))
    cost = amount(account, waits.lost_cost.sum(min_count=1))
    about = {"times": waits.requests.sum(), "tools": tools, "cost": cost and account.say("name.extra", cost=cost)}
    return account.say("losses.waits", **about) if len(waits) else ""


def _explained(account: Account, rows: pd.DataFrame) -> str:
    """One piece of advice for the cause. Where it is for a part of the losses alone, it says for how much."""

    def named(key: str, names: dict[Any, float]) -> str:
        items = (account.say("losses.share", name=name, share=share) for name, share in names.items())
        return account.say(key, items=listed(account, items)) if names else ""

    miss = typical(rows)
    is_expiry = miss.cause == "expired"  # after a long pause, whatever else happened is beside the point
    triggers = {} if is_expiry else _largest(rows, "trigger").to_dict()
    chats = _largest(rows, "session").to_dict() if len(account.conversations) > 1 else {}
    alike = (rows.can_act == miss.can_act) & (rows.coverable == miss.coverable) & (rows.at_random == miss.at_random)
    return sentences(
        account,
        named("losses.after", {account.say(f"trigger.{name}"): share for name, share in triggers.items()}),
        named("losses.within", {f"#{number}": share for number, share in chats.items()}),
        is_expiry and waits_sentence(account),
        not alike.all() and account.say("losses.part", times=alike.sum(), total=len(rows)),
        remedy(account, miss),
    )


def loss_blocks(account: Account) -> list[Block]:
    """A row for each cause, with the amounts of `acb.causes`."""
    found = answer(account)
    if found.losses.empty:
        return []
    rows, notes, styles = [], [], []
    for lost in by_cause(found.losses):
        name = lost.cause.iloc[0]
        cause: Any = found.totals.causes.loc[name]
        rows.append([account.say(f"cause.{name}"), count(len(lost)), count(cause.tokens), amount(account, cause.cost)])
        matters = cause.can_act or lost.weight.sum() >= WORTH_EXPLAINING * found.losses.weight.sum()
        notes.append(_explained(account, lost) if matters else "")
        styles.append("act" if cause.can_act else "")
    extra = amount(account, found.losses.lost_cost.sum(min_count=1))
    return [
        Heading(account.say("losses.heading")),
        Table(account.say("losses.columns").split("|"), rows, notes, styles),
        Text(extra and account.say("losses.cost_note", cost=extra), "note"),
    ]
