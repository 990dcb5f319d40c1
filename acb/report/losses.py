"""The losses by cause, and what to do about each, in the words of the agent that it happened in."""

import pandas as pd

from acb.account import Account
from acb.agents import agent_of
from acb.answer import answer
from acb.answer.losses import WORTH_EXPLAINING, by_cause, shares, typical
from acb.lab.remedies import REMEDIES
from acb.report import Block, Text
from acb.report.names import amount, if_any, in_its_words, listed, section, sentences, tabulate
from acb.report.plan import how_to
from acb.words import count, literal

NAMED = 2  # triggers, and conversations, in one row
WORTH_NAMING = 0.1  # of that row
CHANGES = ("prefix_changed", "history_rewritten", "model_switch")


def cause_name(account: Account, loss: pd.Series) -> str:
    """Some rules have a more telling name than their cause."""
    return in_its_words(account, "cause", [loss.rule, loss.cause], "")


def _for_expiry(account: Account, loss: pd.Series) -> str:
    """A longer lifetime is advised only where the plan advises it."""
    found = answer(account).plan
    for step in (step for step in [*found.steps, *found.rejected] if loss.coverable and step.covers(loss)):
        if step.objection:
            return account.say("remedy.expired_dearer" if step.saving <= 0 else "remedy.expired_unsure")
        return account.say("remedy.expired", how=how_to(account, step))
    if loss.switched:
        return account.say("remedy.expired_switched")
    has_setting = any(REMEDIES[name].sets_lifetime for name in agent_of(loss.source).remedies)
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


def _largest(account: Account, key: str, rows: pd.DataFrame, column: str) -> str:
    """The triggers or the sessions that hold most of these losses, as the sentence `key`."""
    found = shares(rows, column).drop("", errors="ignore").head(NAMED)
    items = (
        account.say(
            "losses.share", name=account.say(f"trigger.{name}") if column == "trigger" else f"#{name}", share=share
        )
        for name, share in found[found >= WORTH_NAMING].items()
    )
    return if_any(account, key, items=listed(account, items))


def waits_sentence(account: Account) -> str:
    waits = answer(account).tool_waits
    tools = listed(account, (literal(names.replace(" ", " + ")) for names in waits.index[:NAMED]))
    cost = if_any(account, "name.extra", cost=amount(account, waits.lost_cost.sum(min_count=1)))
    return if_any(account, "losses.waits", times=waits.requests.sum(), tools=tools, cost=cost)


def _explained(account: Account, rows: pd.DataFrame) -> str:
    """One piece of advice for the cause. Where it is for a part of the losses alone, it says for how much."""
    miss = typical(rows)
    is_expiry = miss.cause == "expired"  # after a long pause, whatever else happened is beside the point
    alike = (rows.can_act == miss.can_act) & (rows.coverable == miss.coverable) & (rows.at_random == miss.at_random)
    return sentences(
        account,
        not is_expiry and _largest(account, "losses.after", rows, "trigger"),
        len(account.conversations) > 1 and _largest(account, "losses.within", rows, "session"),
        is_expiry and waits_sentence(account),
        not alike.all() and account.say("losses.part", times=alike.sum(), total=len(rows)),
        remedy(account, miss),
    )


def loss_blocks(account: Account) -> list[Block]:
    """A row for each cause, with the amounts of `acb.causes`."""
    found = answer(account)
    groups = {lost.cause.iloc[0]: lost for lost in by_cause(found.losses)}
    causes, least = found.totals.causes.loc[list(groups)], WORTH_EXPLAINING * found.losses.weight.sum()
    table = tabulate(
        account,
        "losses.columns",
        (account.say(f"cause.{name}") for name in groups),
        (count(len(lost)) for lost in groups.values()),
        causes.tokens,
        causes.cost,
        notes=(
            _explained(account, lost) if causes.can_act[name] or lost.weight.sum() >= least else ""
            for name, lost in groups.items()
        ),
        styles=("act" if can_act else "" for can_act in causes.can_act),
    )
    extra = if_any(account, "losses.cost_note", cost=amount(account, found.losses.lost_cost.sum(min_count=1)))
    return section(account.say("losses.heading"), table, Text(extra, "note"))
