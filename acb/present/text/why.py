"""Why a request missed, in plain words."""

from typing import Any

import pandas as pd

from acb.account import Account, description, local
from acb.agents import agent_of
from acb.answer import Answer
from acb.answer.losses import around, evidence, reusable_tokens
from acb.diagnosis.causes import TRIGGERS
from acb.diagnosis.rules import RULES_BY_NAME
from acb.present.text import Block, Bullets, Heading, Table, Text
from acb.present.text.clauses import clock, conversation_label, duration, sentences
from acb.present.text.export_alone import export_description, no_cause_no_plan
from acb.present.text.health import unstable_prefix
from acb.present.text.misses import cause_name, extra_cost_clause, remedy
from acb.present.text.which_chat import set_up_of
from acb.units import units
from acb.words import count, literal, plain

TOP = 5
LONGEST_CHANGE = 500  # characters
# What the JSON gives of the requests around a miss.
AROUND_COLUMNS = [
    "request",
    "time",
    "gap_seconds",
    "model",
    "prompt_tokens",
    "cached_tokens",
    "lost_tokens",
    "cause",
]


def when_it_came(answer: Answer, miss: pd.Series) -> str:
    times = {"gap": duration(answer, miss.gap), "lifetime": duration(answer, miss.held_for)}
    if miss.fades:
        return answer.say(
            "It came {gap} after the request before. This cache fades after about {lifetime}.",
            **times,
        )
    if miss.kept:
        return answer.say(
            "It came {gap} after the request before. The cache should last {lifetime}, but "
            "here it mostly outlasts such pauses.",
            **times,
        )
    return answer.say(
        "It came {gap} after the request before, whose cache lasts {lifetime}.", **times
    )


def where_it_stopped(answer: Answer, miss: pd.Series) -> str:
    tokens = {"read": miss.read, "reusable": reusable_tokens(miss), "first": miss.first_prompt}
    if miss.read == 0:
        return answer.say(
            "It read none of the {reusable:,.0f} tokens that it could have.", **tokens
        )
    if miss.inherits:  # so we do not know where its system prompt ends
        return answer.say(
            "The read stopped at token {read:,.0f} of {reusable:,.0f}. The log lacks this chat's "
            "beginning.",
            **tokens,
        )
    if miss.in_prefix and miss.past_system and miss.cause == "history_rewritten":
        return answer.say(
            "The read stopped at token {read:,.0f} of {reusable:,.0f}: past the system prompt, "
            "where the messages begin.",
            **tokens,
        )
    if miss.in_prefix:
        return answer.say(
            "The read stopped at token {read:,.0f} of {reusable:,.0f}: inside the first "
            "{first:,.0f}, which hold the tools, the system prompt and the first message.",
            **tokens,
        )
    if miss.cause == "prefix_changed":  # the system prompt may have outgrown the first prompt
        return answer.say("The read stopped at token {read:,.0f} of {reusable:,.0f}.", **tokens)
    return answer.say(
        "The read stopped at token {read:,.0f} of {reusable:,.0f}: past the system prompt, among "
        "the messages.",
        **tokens,
    )


def _facts(answer: Answer, miss: pd.Series, private: bool) -> list[str]:
    """What the log shows of this miss. Only `private` allows quoting the prompt."""
    facts = [when_it_came(answer, miss), where_it_stopped(answer, miss)]
    if miss.trigger:
        trigger = answer.say(TRIGGERS[miss.trigger])
        facts.append(answer.say("Just before it, the log shows {trigger}.", trigger=trigger))
    if miss.extension and private:
        tool = literal(miss.extension)
        facts.append(answer.say("It began with {tool}, which is no built-in tool.", tool=tool))
    if miss.waited_for:
        tools = literal(miss.waited_for)
        facts.append(answer.say("It expired while {tools} was running.", tools=tools))
    change = miss.stated_detail if private and pd.notna(miss.stated_detail) else miss.stated_change
    if pd.notna(change):
        change = literal(change, LONGEST_CHANGE)
        facts.append(answer.say("The log says what changed: {change}", change=change))
    explanation = answer.say(RULES_BY_NAME[miss.rule].explanation)
    facts.append(answer.say("Rule {rule}: {text}", rule=literal(miss.rule), text=explanation))
    return facts


def around_table(answer: Answer, miss: pd.Series, reach: int, full: bool = False) -> Table:
    """The miss among its neighbours. `full` adds what a bug report needs."""
    near = around(answer, miss, reach)
    places = [
        f"{row.step + 1}" if row.chat == miss.chat else f"{row.number}/{row.step + 1}"
        for _, row in near.iterrows()
    ]
    columns = {
        answer.say("No."): places,
        answer.say("Gap"): [duration(answer, gap) for gap in near.gap],
        answer.say("Prompt"): [count(tokens) for tokens in near.prompt_tokens],
        answer.say("Read"): [count(tokens) for tokens in near.cached_tokens],
        answer.say("Lost"): [count(tokens) for tokens in near.lost_tokens],
    }
    if full:
        columns |= {
            answer.say("Written"): [count(tokens) for tokens in near.cache_write_tokens],
            answer.say("Time"): list(local(near.time).dt.strftime("%Y-%m-%d %H:%M:%S")),
            answer.say("Model"): [literal(model) for model in near.model],
        }
    rows = list(zip(*columns.values(), strict=True))
    styles = ["act" if seq == miss.seq else "" for seq in near.seq]
    return Table(list(columns), rows, styles=styles)


def _heading(answer: Answer, miss: pd.Series, private: bool) -> str:
    label = conversation_label(answer, miss.session, private)
    name = answer.say("conversation {label}", label=label)
    if miss.number != miss.session:
        name = answer.say("{name}, subagent {number}", name=name, number=miss.number)
    heading = answer.say(
        "{cause}: {name}, request {request}",
        cause=cause_name(answer, miss),
        name=name,
        request=miss.step + 1,
    )
    return heading[0].upper() + heading[1:]


def miss_blocks(answer: Answer, miss: pd.Series, private: bool, reach: int = 1) -> list[Block]:
    """One miss with the requests on either side."""
    version = ""
    if pd.notna(miss.version):
        version = answer.say(", in version {version},", version=literal(miss.version))
    lead = answer.say(
        "On {time}{version} it lost {tokens:,} tokens{cost}.",
        time=clock(miss.time),
        version=version,
        tokens=miss.lost_tokens,
        cost=extra_cost_clause(answer, miss.lost_cost),
    )
    return [
        Heading(_heading(answer, miss, private)),
        Text(lead),
        around_table(answer, miss, reach),
        Bullets(_facts(answer, miss, private)),
    ]


def why_blocks(answer: Answer, top: int = TOP) -> list[Block]:
    """For the user's own screen. A remedy is given once, at the first miss that it is for."""
    if answer.is_export_alone:
        return [Text(no_cause_no_plan(answer)), Text(export_description(answer), "note")]
    about = Text(description(answer), "note")
    if answer.losses.empty:
        none = answer.say("No request here lost anything that it could have read from the cache.")
        return [Text(none), about]

    shown = answer.losses.head(top)
    intro = answer.say(
        "{misses:,} {misses:miss/misses}, the costliest first; {shown:,} shown.",
        misses=len(answer.losses),
        shown=len(shown),
    )
    blocks: list[Block] = [Text(intro), about]
    if (answer.losses.cause == "prefix_changed").any():
        blocks.append(Text(unstable_prefix(answer)))
    chats = answer.whole().conversations.set_index("number")
    for _, miss in shown.iterrows():
        blocks += miss_blocks(answer, miss, private=True)
        if set_up := set_up_of(answer, chats.loc[miss.session]):
            blocks.append(Text(answer.say("This chat has {names}.", names=set_up)))
        advice = Text(remedy(answer, miss))
        if advice not in blocks:
            blocks.append(advice)
    return blocks


def _evidence_in_words(answer: Answer, miss: pd.Series) -> str:
    facts = _facts(answer, miss, private=True)
    if miss.cause == "prefix_changed":
        facts.append(answer.say(agent_of(miss.source).prefix_lies_in))
    return plain(sentences(answer, *facts))


@units()
def why(
    account: Account, conversation: int | str | None = None, top: int | None = TOP
) -> pd.DataFrame:
    """The costliest misses, each with its evidence and its remedy.

    Parameters
    ----------
    account : Account
        A history, as `acb.load` gives it.
    conversation : int or str, optional
        Look only at the conversation with this number or id.
    top : int or None, default 5
        How many misses to give. None gives them all.

    Returns
    -------
    DataFrame
        A row for each miss, the costliest first, under its index in `account.requests`.

        - Which request: `conversation` (its number), `request` (from 1), `time` (UTC), `source`,
          `version` and `model`.
        - Why it missed: `cause`, `trigger`, the `rule` that fired, and `can_act`.
        - What shows that: `gap_seconds`, `lifetime_seconds`, `prompt_before`, `prompt_tokens`,
          `cached_tokens` (where the read stopped), `lost_tokens`, and `lost_cost` in the chosen
          currency.
        - In words: `evidence` and `remedy`.

    Examples
    --------
    >>> acb.why(account, top=2)[["conversation", "request", "cause", "lost_tokens"]]
         conversation  request    cause  lost_tokens
    729            14       57  summary         5625
    703            14       32  summary         5622
    """
    answer = Answer.of(account)
    if conversation is not None:
        answer = Answer.of(answer.where(conversation=conversation))
    shown = answer.losses.iloc[:top]
    misses = [miss for _, miss in shown.iterrows()]
    return evidence(shown).assign(
        evidence=[_evidence_in_words(answer, miss) for miss in misses],
        remedy=[plain(remedy(answer, miss)) for miss in misses],
    )


def why_json(answer: Answer, top: int) -> dict[str, Any]:
    table = why(answer, top=top)
    misses = table.to_dict("records")
    for record, (_, miss) in zip(misses, answer.losses.head(top).iterrows(), strict=True):
        record["around"] = evidence(around(answer, miss, reach=1), AROUND_COLUMNS)
    found = {"misses": misses, "currency": answer.settings.currency, "evidence": answer.evidence}
    return found | {"note": no_cause_no_plan(answer)} if answer.is_export_alone else found
