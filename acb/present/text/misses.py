"""The losses by cause, and what to do about each, in the words of the agent that it happened in."""

import pandas as pd

from acb.account import Account
from acb.agents import agent_of
from acb.answer import Answer
from acb.answer.losses import WORTH_EXPLAINING, by_cause, shares, typical
from acb.present.text import Block, Text
from acb.present.text.clauses import (
    amount,
    if_any,
    in_its_words,
    listed,
    section,
    sentences,
    tabulate,
)
from acb.present.text.steps import how_to
from acb.replay.remedies import REMEDIES
from acb.words import count, literal, phrase

NAMED = 2  # triggers, and conversations, in one row
WORTH_NAMING = 0.1  # of that row
CHANGES = ("prefix_changed", "history_rewritten", "model_switch")


def cause_name(account: Account, loss: pd.Series) -> str:
    """Some rules have a more telling name than their cause."""
    return in_its_words(account, "cause", [loss.rule, loss.cause], "")


def _for_expiry(answer: Answer, loss: pd.Series) -> str:
    """A longer lifetime is advised only where the plan advises it."""
    found = answer.plan
    for step in (
        step for step in [*found.steps, *found.rejected] if loss.coverable and step.covers(loss)
    ):
        if step.objection:
            return answer.say(
                "Leave it: a longer lifetime would cover these pauses, but its dearer writes "
                "would eat up the saving."
                if step.saving <= 0
                else (
                    "Leave it: a longer lifetime would cover these pauses, but the replay cannot "
                    "confirm that it keeps paying."
                )
            )
        return answer.say(
            "A longer cache lifetime would have saved more than it costs. {how}",
            how=how_to(answer, step),
        )
    if loss.switched:
        return answer.say(
            "The model or its settings changed too, and each has its own cache, so no lifetime "
            "would have helped."
        )
    has_setting = any(REMEDIES[name].sets_lifetime for name in agent_of(loss.source).remedies)
    key = "fixed" if not has_setting else "untried" if loss.coverable else "anyway"
    return answer.say(f"remedy.expired_{key}")


def _for_bug(answer: Answer, loss: pd.Series) -> str:
    for bug in (bug for bug in agent_of(loss.source).bugs if bug.name == loss.bug):
        about = {"what": answer.say(bug.what), "version": literal(loss.version)}
        if loss.bug_open:
            return answer.say(
                "Your version {version} has a known bug that can do this ({what}). The upgrade to "
                "{to} covers it.",
                to=answer.advice[loss.source].upgrade(),
                **about,
            )
        return answer.say(
            "Version {version} had a known bug that can do this ({what}). Your upgrade past "
            "{fixed} has fixed it.",
            fixed=bug.fixed,
            **about,
        )
    return ""


def remedy(answer: Answer, loss: pd.Series) -> str:
    """For one diagnosed request."""
    if loss.cause == "expired":
        advice = _for_expiry(answer, loss)
    elif loss.mend:
        advice = (
            "" if loss.mend == "upgrade" else answer.say(f"mend.{loss.mend}")
        )  # the bug's sentence says it
    elif loss.can_act or loss.cause not in CHANGES:
        advice = in_its_words(answer, "remedy", [loss.rule, loss.cause], loss.source)
    else:
        advice = in_its_words(answer, "by_agent", [loss.rule, "change"], loss.source)
    return sentences(answer, advice, _for_bug(answer, loss))


def _largest(account: Account, key: str, rows: pd.DataFrame, column: str) -> str:
    """The triggers or the sessions that hold most of these losses, as the sentence `key`."""
    found = shares(rows, column).drop("", errors="ignore").head(NAMED)
    items = (
        account.say(
            "{name} ({share:.0%})",
            name=account.say(f"trigger.{name}") if column == "trigger" else f"#{name}",
            share=share,
        )
        for name, share in found[found >= WORTH_NAMING].items()
    )
    return if_any(account, key, items=listed(account, items))


def waits_sentence(answer: Answer) -> str:
    waits = answer.tool_waits
    tools = listed(answer, (literal(names.replace(" ", " + ")) for names in waits.index[:NAMED]))
    cost = if_any(
        answer,
        phrase(", which cost {cost} extra"),
        cost=amount(answer, waits.lost_cost.sum(min_count=1)),
    )
    return if_any(
        answer,
        phrase(
            "The cache expired {times:,} {times:time/times} while a tool was running "
            "({tools}){cost}."
        ),
        times=waits.requests.sum(),
        tools=tools,
        cost=cost,
    )


def _explained(answer: Answer, rows: pd.DataFrame) -> str:
    """One piece of advice for the cause. Where it is for a part of the losses alone, it says for
    how much."""
    miss = typical(rows)
    is_expiry = (
        miss.cause == "expired"
    )  # after a long pause, whatever else happened is beside the point
    alike = (
        (rows.can_act == miss.can_act)
        & (rows.coverable == miss.coverable)
        & (rows.at_random == miss.at_random)
    )
    return sentences(
        answer,
        not is_expiry and _largest(answer, "losses.after", rows, "trigger"),
        len(answer.conversations) > 1 and _largest(answer, "losses.within", rows, "session"),
        is_expiry and waits_sentence(answer),
        not alike.all()
        and answer.say("For {times:,} of the {total:,}:", times=alike.sum(), total=len(rows)),
        remedy(answer, miss),
    )


def loss_blocks(answer: Answer) -> list[Block]:
    """A row for each cause, with the amounts of `acb.causes`."""
    groups = {lost.cause.iloc[0]: lost for lost in by_cause(answer.losses)}
    causes, least = (
        answer.totals.causes.loc[list(groups)],
        WORTH_EXPLAINING * answer.losses.weight.sum(),
    )
    table = tabulate(
        answer,
        phrase("Cause|Misses|Tokens|Extra"),
        (answer.say(f"cause.{name}") for name in groups),
        (count(len(lost)) for lost in groups.values()),
        causes.tokens,
        causes.cost,
        notes=(
            _explained(answer, lost) if causes.can_act[name] or lost.weight.sum() >= least else ""
            for name, lost in groups.items()
        ),
        styles=("act" if can_act else "" for can_act in causes.can_act),
    )
    extra = if_any(
        answer,
        phrase(
            "Extra is the cost beyond the cached price: {cost} in all. It is not a saving; the "
            "plan gives those."
        ),
        cost=amount(answer, answer.losses.lost_cost.sum(min_count=1)),
    )
    return section(answer.say("Why the cache missed"), table, Text(extra, "note"))
