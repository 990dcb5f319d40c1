"""What the page folds away as its evidence, and the line that says when it was made."""

from datetime import date
from importlib.metadata import version

import pandas as pd

from acb.account import Account
from acb.answer import Answer
from acb.diagnosis.causes import TRIGGERS
from acb.present.text import Block, Text
from acb.present.text.claims import HEADER, Findings, rule_sentence
from acb.present.text.clauses import conversation_label, if_any, section, tabulate
from acb.present.text.why import miss_blocks
from acb.stats.rates import triggers
from acb.words import percent, phrase

REACH = 3  # requests on either side of the miss


def _trigger_blocks(account: Account) -> list[Block]:
    found = triggers(account).query("misses > 0")
    table = tabulate(
        account,
        phrase("Event|Requests|Misses|Big loss|Extra"),
        [account.say(TRIGGERS[name]) for name in found.index],
        found.requests,
        found.misses,
        found.loss_rate,
        found.lost_cost,
    )
    note = if_any(
        account,
        phrase(
            "Within the cache's lifetime. After no event at all, {rate} of requests had a big loss."
        ),
        rate=percent(found.base_rate.max()),  # every row has the same
    )
    return section(account.say("What came before the losses"), table, Text(note, "note"))


def evidence_blocks(answer: Answer, miss: pd.Series | None) -> list[Block]:
    """One miss, and how often such losses follow each event."""
    if miss is None:
        return []
    return [*miss_blocks(answer, miss, False, REACH), *_trigger_blocks(answer)]


def finding_blocks(account: Account, found: Findings) -> list[Block]:
    """The published claims on which this history has a figure."""
    words = found.words().query("value != ''")
    columns = ["finding", "published", "value"]
    notes = [
        account.say(
            "{n}, 95% interval {interval}: {status}." if row.interval else "{n}: {status}.",
            n=row["count"],
            interval=row.interval,
            status=row.status,
        )
        for _, row in words.iterrows()
    ]
    table = tabulate(
        account,
        HEADER,
        *(words[name].tolist() for name in columns),
        notes=notes,
    )
    heading = account.say("Published findings against this account")
    return section(heading, table, Text(rule_sentence(account), "note"))


def title_blocks(answer: Answer) -> list[Block]:
    """Every conversation with its title, which is private."""
    chats = answer.costliest.sort_index()
    table = tabulate(
        answer,
        phrase("Conversation|Requests|Hit rate"),
        [conversation_label(answer, number, private=True) for number in chats.index],
        chats.requests,
        chats.hit_rate,
    )
    return section(answer.say("Conversations"), table)


def made(account: Account) -> Text:
    said = account.say(
        "Made on {date} with Agent Cache Boost {version}.",
        date=date.today(),
        version=version("agent-cache-boost"),
    )
    return Text(said, "note")
