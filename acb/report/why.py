"""Why a request missed, in plain words."""

from typing import Any

import pandas as pd

from acb.account import Account, description, local, once
from acb.answer.losses import around, evidence, losses
from acb.report import Block, Bullets, Heading, Table, Text
from acb.report.losses import cause_name, remedy
from acb.report.names import conversation_name, duration, in_its_words, sentences
from acb.report.verdict import unstable_prefix
from acb.words import count, literal, money, plain

TOP = 5
LONGEST_CHANGE = 500  # characters
AROUND = ["request", "time", "gap_seconds", "model", "prompt_tokens", "cached_tokens", "lost_tokens", "cause"]


def _where_it_stopped(account: Account, miss: pd.Series) -> str:
    place = "nothing" if miss.read == 0 else "in_prefix" if miss.in_prefix else "in_history"
    reusable = min(miss.prompt_before, miss.prompt_tokens)
    return account.say(f"why.{place}", read=miss.read, reusable=reusable, first=miss.first_prompt)


def _facts(account: Account, miss: pd.Series, private: bool = True) -> list[str]:
    timing = {"gap": duration(account, miss.gap), "lifetime": duration(account, miss.held_for)}
    trigger = account.say(f"trigger.{miss.trigger}") if miss.trigger else ""
    change = miss.stated_detail if private and pd.notna(miss.stated_detail) else miss.stated_change
    said = [
        account.say("why.gap_fading" if miss.fades else "why.gap_kept" if miss.kept else "why.gap", **timing),
        _where_it_stopped(account, miss),
        account.say("why.trigger", trigger=trigger) if trigger else "",
        miss.waited_for and account.say("why.waited", tools=literal(miss.waited_for)),
        account.say("why.stated", change=literal(change, LONGEST_CHANGE)) if pd.notna(change) else "",
        account.say("why.rule", rule=literal(miss.rule), text=account.say(f"rule.{miss.rule}")),
    ]
    return list(filter(None, said))


def _around_table(account: Account, miss: pd.Series, reach: int, full: bool) -> Table:
    near, rows = around(account, miss, reach), []
    for time, (_, row) in zip(local(near.time), near.iterrows(), strict=True):
        own = str(row.step + 1) if row.chat == miss.chat else f"{row.number}/{row.step + 1}"
        cells = [own, duration(account, row.gap), *map(count, (row.prompt_tokens, row.cached_tokens, row.lost_tokens))]
        more = [count(row.cache_write_tokens), f"{time:%Y-%m-%d %H:%M:%S}", literal(row.model)]
        rows.append(cells + more * full)
    header = account.say("why.columns").split("|")[: len(rows[0])]
    return Table(header, rows, styles=["act" if seq == miss.seq else "" for seq in near.seq])


def miss_blocks(account: Account, miss: pd.Series, private: bool, reach: int = 1, full: bool = False) -> list[Block]:
    """One miss with the requests on either side. `full` adds what a bug report needs."""
    name = conversation_name(account, miss.session, private)
    if miss.number != miss.session:
        name = account.say("why.subagent", name=name, number=miss.number)
    cost = money(miss.lost_cost, account.settings.currency)
    lead = account.say(
        "why.lead",
        time=local(pd.Series([miss.time])).iloc[0],
        tokens=miss.lost_tokens,
        cost=account.say("why.cost", cost=cost) if cost else "",
        version=account.say("why.version", version=literal(miss.version)) if pd.notna(miss.version) else "",
    )
    heading = account.say("why.heading", cause=cause_name(account, miss), name=name, request=miss.step + 1)
    return [
        Heading(heading[0].upper() + heading[1:]),
        Text(lead),
        _around_table(account, miss, reach, full),
        Bullets(_facts(account, miss, private)),
    ]


def why_blocks(account: Account, top: int = TOP) -> list[Block]:
    """For the user's own screen. A remedy is given once, at the first miss that it is for."""
    lost = losses(account)
    if lost.empty:
        return [Text(account.say("why.none")), Text(description(account), "note")]
    blocks: list[Block] = [
        Text(account.say("why.intro", shown=min(top, len(lost)), misses=len(lost))),
        Text(description(account), "note"),
        Text(unstable_prefix(account) if (lost.cause == "prefix_changed").any() else ""),
    ]
    for _, miss in lost.head(top).iterrows():
        advice = Text(remedy(account, miss))
        blocks += [*miss_blocks(account, miss, private=True), *([] if advice in blocks else [advice])]
    return blocks


def why(account: Account, conversation: int | str | None = None, top: int | None = TOP) -> pd.DataFrame:
    """The costliest misses, of the account or of the conversation with this number or id. `top=None` gives them all.

    Each row has its `conversation` (number), `request` (from 1), `time` (UTC), `source`, `version`, `model`, `cause`,
    `trigger`, the `rule` that fired and `can_act`. The evidence is `gap_seconds`, `lifetime_seconds`, `prompt_before`,
    `prompt_tokens`, `cached_tokens` (where the read stopped), `lost_tokens` and `lost_cost` (in the chosen currency).
    `evidence` and `remedy` say it in words. The index is that of `requests`.
    """
    account = once(account if conversation is None else account.where(conversation=conversation))
    shown, words = losses(account).iloc[:top], []
    for _, miss in shown.iterrows():
        facts = _facts(account, miss)
        facts += [in_its_words(account, "look", ["prefix"], miss.source)] * (miss.cause == "prefix_changed")
        words.append([plain(sentences(account, *facts)), plain(remedy(account, miss))])
    return evidence(shown).join(pd.DataFrame(words, shown.index, ["evidence", "remedy"]))


def why_json(account: Account, top: int) -> list[dict[Any, Any]]:
    def rows(table: pd.DataFrame) -> list[dict[Any, Any]]:
        table = table.assign(time=table.time.map(pd.Timestamp.isoformat))
        return table.astype(object).where(table.notna(), None).to_dict("records")

    near = (evidence(around(account, miss, 1), AROUND) for _, miss in losses(account).head(top).iterrows())
    return [miss | {"around": rows(table)} for miss, table in zip(rows(why(account, top=top)), near, strict=True)]
