"""The losses by cause, and what to do about each, in the words of the agent that it happened in."""

import pandas as pd

from acb.account import Account
from acb.agents import agent_of
from acb.answer import Answer
from acb.answer.for_figures import misses_by_cause
from acb.answer.losses import CauseLosses
from acb.diagnosis.causes import CAUSES, MENDS, TRIGGERS
from acb.diagnosis.rules import RULES_BY_NAME
from acb.present.text import Block, Heading, Table, Text
from acb.present.text.clauses import amount, listed, sentences
from acb.present.text.one_step import how_to
from acb.replay.remedies import REMEDIES
from acb.words import count, literal

NAMED = 2  # the most triggers, conversations or tools that one sentence names
WORTH_NAMING = 0.1  # of one cause's losses


def cause_name(answer: Account, loss: pd.Series) -> str:
    """Some rules have a more telling name than their cause."""
    return answer.say(RULES_BY_NAME[loss.rule].label or CAUSES[loss.cause].label)


def extra_cost_clause(answer: Answer, lost_cost: float) -> str:
    """Blank where the cost is not known."""
    if pd.isna(lost_cost):
        return ""
    return answer.say(", which cost {cost} extra", cost=amount(answer, lost_cost))


def cause_advice(answer: Answer, cause: str, source: str) -> str:
    """The agent's own advice for this cause, or else the general one."""
    return answer.say(agent_of(source).advice.get(cause) or CAUSES[cause].advice)


def _rule_advice(answer: Answer, loss: pd.Series) -> str:
    """The most specific words win: the rule's over the cause's, and the agent's over ours."""
    agent = agent_of(loss.source)
    rule = RULES_BY_NAME[loss.rule]
    cause = CAUSES[loss.cause]
    if cause.by_agent and not loss.can_act:
        return answer.say(agent.by_design.get(rule.name) or rule.by_agent or cause.by_agent)
    if advice := agent.advice.get(rule.name) or rule.advice:
        return answer.say(advice)
    return cause_advice(answer, loss.cause, loss.source)


def _expiry_advice(answer: Answer, loss: pd.Series) -> str:
    """A longer lifetime is advised only where the plan advises it."""
    tried = [*answer.plan.steps, *answer.plan.rejected]
    covering = [step for step in tried if loss.coverable and step.covers(loss)]
    if covering:
        step = covering[0]
        if not step.objection:
            return answer.say(
                "A longer cache lifetime would have saved more than it costs. {how}",
                how=how_to(answer, step),
            )
        if step.saving <= 0:
            return answer.say(
                "Leave it: a longer lifetime would cover these pauses, but its dearer writes "
                "would eat up the saving."
            )
        return answer.say(
            "Leave it: a longer lifetime would cover these pauses, but the replay cannot "
            "confirm that it keeps paying."
        )
    if loss.switched:
        return answer.say(
            "The model or its settings changed too, and each has its own cache, so no lifetime "
            "would have helped."
        )
    if not any(REMEDIES[name].sets_lifetime for name in agent_of(loss.source).remedies):
        return answer.say(
            "The provider drops a cache during a pause, and this agent has no setting that keeps "
            "it."
        )
    if loss.coverable:
        return answer.say(
            "This model has a longer cache lifetime, but the replay found no way to choose it "
            "here that saves money."
        )
    return answer.say("The pause outlasted any cache on offer, so no lifetime setting helps.")


def _bug_sentence(answer: Answer, loss: pd.Series) -> str:
    """Blank unless the loss looks like a known bug of the version that made it."""
    bugs = {bug.name: bug for bug in agent_of(loss.source).bugs}
    if loss.bug not in bugs:
        return ""
    bug = bugs[loss.bug]
    if loss.bug_open:
        return answer.say(
            "Your version {version} has a known bug that can do this ({what}). The upgrade to "
            "{to} covers it.",
            version=literal(loss.version),
            what=answer.say(bug.what),
            to=answer.advice[loss.source].upgrade(),
        )
    return answer.say(
        "Version {version} had a known bug that can do this ({what}). Your upgrade past "
        "{fixed} has fixed it.",
        version=literal(loss.version),
        what=answer.say(bug.what),
        fixed=bug.fixed,
    )


def remedy(answer: Answer, loss: pd.Series) -> str:
    """What to do about one row of `answer.losses`."""
    if loss.cause == "expired":
        advice = _expiry_advice(answer, loss)
    elif loss.mend:
        advice = answer.say(agent_of(loss.source).advice.get(loss.mend) or MENDS[loss.mend])
    else:
        advice = _rule_advice(answer, loss)
    return sentences(answer, advice, _bug_sentence(answer, loss))


def waits_sentence(answer: Answer) -> str:
    if not answer.waits.times:
        return ""
    tools = [literal(names.replace(" ", " + ")) for names in answer.tool_waits.index[:NAMED]]
    return answer.say(
        "The cache expired {times:,} {times:time/times} while a tool was running ({tools}){cost}.",
        times=answer.waits.times,
        tools=listed(answer, tools),
        cost=extra_cost_clause(answer, answer.waits.lost_cost),
    )


def _largest_shares(answer: Answer, shares: pd.Series) -> str:
    """The first few names in the index, each with its share."""
    largest = shares[shares >= WORTH_NAMING].head(NAMED)
    items = [
        answer.say("{name} ({share:.0%})", name=name, share=share)
        for name, share in largest.items()
    ]
    return listed(answer, items)


def _explanation(answer: Answer, lost: CauseLosses) -> str:
    """When and where these losses came, and one piece of advice."""
    said = []
    is_expiry = lost.typical.cause == "expired"
    triggers = _largest_shares(answer, lost.triggers.rename(lambda t: answer.say(TRIGGERS[t])))
    if triggers and not is_expiry:  # after a long pause, it does not matter what else happened
        said.append(answer.say("After {items}.", items=triggers))
    chats = _largest_shares(answer, lost.sessions.rename("#{}".format))
    if chats and len(answer.conversations) > 1:
        said.append(answer.say("In conversation {items}.", items=chats))
    if is_expiry:
        said.append(waits_sentence(answer))
    if lost.like_typical < lost.misses:
        said.append(
            answer.say(
                "For {times:,} of the {total:,}:", times=lost.like_typical, total=lost.misses
            )
        )
    return sentences(answer, *said, remedy(answer, lost.typical))


def loss_blocks(answer: Answer) -> list[Block]:
    """A row for each cause, with the amounts of `acb.causes`."""
    if answer.losses.empty:
        return []
    causes = misses_by_cause(answer)
    rows = []
    notes = []
    styles = []
    for cause, lost in answer.losses_by_cause.items():
        label = answer.say(CAUSES[cause].label)
        extra = amount(answer, causes.cost[cause])
        rows.append([label, count(lost.misses), count(causes.tokens[cause]), extra])
        notes.append(_explanation(answer, lost) if lost.worth_explaining else "")
        styles.append("act" if causes.can_act[cause] else "")
    header = [answer.say("Cause"), answer.say("Misses"), answer.say("Tokens"), answer.say("Extra")]
    blocks: list[Block] = [
        Heading(answer.say("Why the cache missed")),
        Table(header, rows, notes, styles),
    ]
    if pd.notna(answer.lost_cost):
        in_all = answer.say(
            "Extra is the cost beyond the cached price: {cost} in all. It is not a saving; the "
            "plan gives those.",
            cost=amount(answer, answer.lost_cost),
        )
        blocks.append(Text(in_all, "note"))
    return blocks
