"""issue.md: the answer, arranged as a bug report."""

from collections.abc import Sequence
from datetime import date
from importlib.metadata import version

import pandas as pd

from acb.account import Account
from acb.agents import version_number
from acb.privacy import public_name
from acb.report.answer import note_blocks, verdict_blocks
from acb.report.before_after import fix_blocks
from acb.report.blocks import Block, Bullets, Heading, Table, Text
from acb.report.findings import findings, rule_sentence
from acb.report.losses import loss_blocks
from acb.report.markdown import as_markdown
from acb.report.money import bill_blocks
from acb.report.names import source_name
from acb.report.why import miss_blocks
from acb.stats.losses import leading_miss
from acb.stats.triggers import triggers
from acb.words import count, literal, money, percent

MAIN_IMAGES = ("conversation", "causes", "triggers", "before_after")
REACH = 3  # requests on either side of the miss


def _versions(account: Account) -> str:
    said = []
    for source, logged in account.requests.dropna(subset="version").groupby("source").version:
        names = [literal(public_name(name), 40) for name in sorted(logged.unique(), key=version_number)]
        agent = source_name(account, str(source))
        one = f"{agent} {names[0]}"
        said.append(
            account.say("issue.version_range", agent=agent, first=names[0], last=names[-1]) if names[1:] else one
        )
    return account.say("comma").join(said)


def _triggers(account: Account) -> list[Block]:
    table = triggers(account)
    table = table[table.losses > 0]
    if table.empty:
        return []
    rows = [
        [account.say(f"trigger.{name}"), count(row.requests), percent(row.loss_rate)]
        + [money(row.lost_cost, account.settings.currency)]
        for name, row in table.iterrows()
    ]
    base = percent(table.base_rate.iloc[0])
    return [
        Heading(account.say("issue.triggers")),
        Table(account.say("issue.trigger_columns").split("|"), rows),
        Text(base and account.say("issue.base_rate", rate=base), "note"),
    ]


def evidence_blocks(account: Account, wide: bool) -> list[Block]:
    """The miss that shows the answer best, and how often such losses follow each event."""
    miss = leading_miss(account)
    if miss is None:
        return []
    return [*miss_blocks(account, miss, False, REACH, full=wide), *account.remember(_triggers)]


def finding_blocks(account: Account, wide: bool) -> list[Block]:
    """The published claims on which this history has a figure."""
    words = account.remember(findings).words()
    rows = words[words.value != ""][["finding", "published", "value", "interval", "count", "status"]]
    if rows.empty:
        return []
    header, cells = account.say("finding.columns").split("|"), rows.to_numpy().tolist()
    notes = [
        account.say("issue.finding" if interval else "issue.finding_alone", interval=interval, n=n, status=status)
        for *_, interval, n, status in cells
    ]
    table = Table(header, cells) if wide else Table(header[:3], [row[:3] for row in cells], notes)
    return [Heading(account.say("issue.findings")), table, Text(rule_sentence(account), "note")]


def title_blocks(account: Account) -> list[Block]:
    rows = [
        [
            str(chat.number),
            literal("" if pd.isna(chat.title) else chat.title),
            count(chat.requests),
            percent(chat.hit_rate),
        ]
        for chat in account.conversations.itertuples()
    ]
    header = account.say("issue.conversation_columns").split("|")
    return [Heading(account.say("issue.conversations")), Table(header, rows)]


def made(account: Account) -> Text:
    return Text(account.say("issue.made", date=date.today(), version=version("agent-cache-boost")), "note")


def issue_text(account: Account, pictures: dict[str, str], titles: bool) -> str:
    """`pictures` gives the file of each figure that lies beside the text."""
    asks = [account.say("issue.agent", versions=_versions(account)).strip(), *account.say("issue.asks").split("|")]
    images: Sequence[str] = [literal(pictures[name]) for name in MAIN_IMAGES if name in pictures]
    drag: list[Block] = [Heading(account.say("issue.images")), Text(account.say("issue.drag", names=", ".join(images)))]
    blocks = [
        *verdict_blocks(account),
        *loss_blocks(account, private=False),
        *evidence_blocks(account, wide=True),
        *account.remember(fix_blocks),
        *bill_blocks(account, private=False),
        *note_blocks(account, private=False),
        *finding_blocks(account, wide=True),
        *(title_blocks(account) if titles else []),
        Heading(account.say("issue.blanks")),
        Bullets(asks),
        *(drag if images else []),
        made(account),
    ]
    return f"# {account.say('issue.title')}\n\n{as_markdown(blocks)}"
