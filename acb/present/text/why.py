"""Why a request missed, in plain words."""

from typing import Any

import pandas as pd

from acb.account import Account, description, local
from acb.agents import agent_of
from acb.answer import Answer
from acb.answer.losses import around, evidence
from acb.present.text import Block, Bullets, Heading, Table, Text
from acb.present.text.clauses import (
    amount,
    clock,
    conversation_label,
    duration,
    if_any,
    sentences,
    tabulate,
)
from acb.present.text.health import unstable_prefix
from acb.present.text.misses import cause_name, remedy
from acb.units import units
from acb.words import literal, phrase, plain

TOP = 5
LONGEST_CHANGE = 500  # characters
AROUND = [
    "request",
    "time",
    "gap_seconds",
    "model",
    "prompt_tokens",
    "cached_tokens",
    "lost_tokens",
    "cause",
]


def _where_it_stopped(account: Account, miss: pd.Series) -> str:
    place = "nothing" if miss.read == 0 else "in_prefix" if miss.in_prefix else "in_history"
    place = "stopped" if miss.inherits and miss.read else place  # where its start ends is not known
    reusable = min(miss.prompt_before, miss.prompt_tokens)
    return account.say(f"why.{place}", read=miss.read, reusable=reusable, first=miss.first_prompt)


def _facts(account: Account, miss: pd.Series, private: bool = True) -> list[str]:
    timing = {"gap": duration(account, miss.gap), "lifetime": duration(account, miss.held_for)}
    change = miss.stated_detail if private and pd.notna(miss.stated_detail) else miss.stated_change
    said = [
        account.say(
            "It came {gap} after the request before. This cache fades after about {lifetime}."
            if miss.fades
            else (
                "It came {gap} after the request before. The cache should last {lifetime}, but "
                "here it mostly outlasts such pauses."
            )
            if miss.kept
            else "It came {gap} after the request before, whose cache lasts {lifetime}.",
            **timing,
        ),
        _where_it_stopped(account, miss),
        miss.trigger
        and account.say(
            "Just before it, the log shows {trigger}.",
            trigger=account.say(f"trigger.{miss.trigger}"),
        ),
        if_any(
            account, phrase("It expired while {tools} was running."), tools=literal(miss.waited_for)
        ),
        account.say("The log says what changed: {change}", change=literal(change, LONGEST_CHANGE))
        if pd.notna(change)
        else "",
        account.say(
            "Rule {rule}: {text}", rule=literal(miss.rule), text=account.say(f"rule.{miss.rule}")
        ),
    ]
    return list(filter(None, said))


def _around_table(account: Account, miss: pd.Series, reach: int, full: bool) -> list[Table]:
    near = around(account, miss, reach)
    places = (
        f"{row.step + 1}" if row.chat == miss.chat else f"{row.number}/{row.step + 1}"
        for _, row in near.iterrows()
    )
    gaps, times = (
        (duration(account, gap) for gap in near.gap),
        local(near.time).dt.strftime("%Y-%m-%d %H:%M:%S"),
    )
    columns = [places, gaps, near.prompt_tokens, near.cached_tokens, near.lost_tokens]
    columns += [near.cache_write_tokens, list(times), map(literal, near.model)] if full else []
    return tabulate(
        account,
        phrase("No.|Gap|Prompt|Read|Lost|Written|Time|Model"),
        *columns,
        styles=("act" if seq == miss.seq else "" for seq in near.seq),
    )


def miss_blocks(
    account: Account, miss: pd.Series, private: bool, reach: int = 1, full: bool = False
) -> list[Block]:
    """One miss with the requests on either side. `full` adds what a bug report needs."""
    name = account.say(
        "conversation {label}", label=conversation_label(account, miss.session, private)
    )
    if miss.number != miss.session:
        name = account.say("{name}, subagent {number}", name=name, number=miss.number)
    lead = account.say(
        "On {time}{version} it lost {tokens:,} tokens{cost}.",
        time=clock(miss.time),
        tokens=miss.lost_tokens,
        cost=if_any(
            account, phrase(", which cost {cost} extra"), cost=amount(account, miss.lost_cost)
        ),
        version=account.say(", in version {version},", version=literal(miss.version))
        if pd.notna(miss.version)
        else "",
    )
    heading = account.say(
        "{cause}: {name}, request {request}",
        cause=cause_name(account, miss),
        name=name,
        request=miss.step + 1,
    )
    return [
        Heading(heading[0].upper() + heading[1:]),
        Text(lead),
        *_around_table(account, miss, reach, full),
        Bullets(_facts(account, miss, private)),
    ]


def why_blocks(answer: Answer, top: int = TOP) -> list[Block]:
    """For the user's own screen. A remedy is given once, at the first miss that it is for."""
    lost = answer.losses
    if lost.empty:
        return [
            Text(
                answer.say("No request here lost anything that it could have read from the cache.")
            ),
            Text(description(answer), "note"),
        ]
    blocks: list[Block] = [
        Text(
            answer.say(
                "{misses:,} {misses:miss/misses}, the costliest first; {shown:,} shown.",
                shown=min(top, len(lost)),
                misses=len(lost),
            )
        ),
        Text(description(answer), "note"),
        Text(unstable_prefix(answer) if (lost.cause == "prefix_changed").any() else ""),
    ]
    for _, miss in lost.head(top).iterrows():
        advice = Text(remedy(answer, miss))
        blocks += [
            *miss_blocks(answer, miss, private=True),
            *([] if advice in blocks else [advice]),
        ]
    return blocks


@units()
def why(
    account: Account, conversation: int | str | None = None, top: int | None = TOP
) -> pd.DataFrame:
    """The costliest misses, of the account or of the conversation with this number or id.
    `top=None` gives them all.

    Each row has its `conversation` (number), `request` (from 1), `time` (UTC), `source`, `version`,
    `model`, `cause`, `trigger`, the `rule` that fired and `can_act`. The evidence is `gap_seconds`,
    `lifetime_seconds`, `prompt_before`, `prompt_tokens`, `cached_tokens` (where the read stopped),
    `lost_tokens` and `lost_cost` (in the chosen currency). `evidence` and `remedy` say it in words.
    The index is that of `requests`.
    """
    answer = Answer.of(account)
    answer = Answer.of(answer if conversation is None else answer.where(conversation=conversation))
    shown, words = answer.losses.iloc[:top], []
    for _, miss in shown.iterrows():
        facts = _facts(answer, miss)
        facts += [answer.say(agent_of(miss.source).prefix_lies_in)] * (
            miss.cause == "prefix_changed"
        )
        words.append([plain(sentences(answer, *facts)), plain(remedy(answer, miss))])
    return evidence(shown).join(pd.DataFrame(words, shown.index, ["evidence", "remedy"]))


def why_json(answer: Answer, top: int) -> dict[str, Any]:
    near = [
        evidence(around(answer, miss, 1), AROUND) for _, miss in answer.losses.head(top).iterrows()
    ]
    misses = [
        miss | {"around": rows}
        for miss, rows in zip(why(answer, top=top).to_dict("records"), near, strict=True)
    ]
    return {"misses": misses, "currency": answer.settings.currency, "evidence": answer.evidence}
