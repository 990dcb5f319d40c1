"""issue.md: the answer, arranged as a bug report."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

from acb.account import Account
from acb.agents import version_number
from acb.answer import answer
from acb.answer.losses import leading_miss
from acb.answer.sharing import Shared
from acb.privacy import public_name
from acb.report import Block, Bullets, Heading, Text
from acb.report.answer import note_blocks, sections
from acb.report.findings import findings, rule_sentence
from acb.report.markup import as_markdown
from acb.report.names import conversation_label, if_any, listed, section, source_name, tabulate
from acb.report.why import miss_blocks
from acb.stats.rates import triggers
from acb.words import literal, percent

MAIN_IMAGES = ("conversation", "causes", "triggers", "before_after")
NAMED, LONGEST_PATH = 3, 4000
REACH = 3  # requests on either side of the miss


def _versions(account: Account, source: str, logged: Iterable[str]) -> str:
    first, *later = (literal(public_name(name), 40) for name in sorted(logged, key=version_number))
    agent = source_name(account, source)
    return account.say("issue.version_range", agent=agent, first=first, last=later[-1]) if later else f"{agent} {first}"


def _triggers(account: Account) -> list[Block]:
    found = triggers(account).query("losses > 0")
    events = (account.say(f"trigger.{name}") for name in found.index)
    return section(
        account.say("issue.triggers"),
        tabulate(account, "issue.trigger_columns", events, found.requests, found.loss_rate, found.lost_cost),
        Text(if_any(account, "issue.base_rate", rate=percent(found.base_rate.max())), "note"),  # each row has the same
    )


def evidence_blocks(account: Account, wide: bool) -> list[Block]:
    """The miss that shows the answer best, and how often such losses follow each event."""
    miss = leading_miss(account)
    if miss is None:
        return []
    return [*miss_blocks(account, miss, False, REACH, full=wide), *account.remember(_triggers)]


def finding_blocks(account: Account, wide: bool) -> list[Block]:
    """The published claims on which this history has a figure."""
    words = account.remember(findings).words()
    words = words[words.value != ""]
    names = ["finding", "published", "value", *(["interval", "count", "status"] if wide else [])]
    notes = (
        account.say("issue.finding" if interval else "issue.finding_alone", interval=interval, n=n, status=status)
        for interval, n, status in words[["interval", "count", "status"]].values
    )
    table = tabulate(account, "finding.columns", *words[names].values.T, notes=() if wide else notes)
    return section(account.say("issue.findings"), table, Text(rule_sentence(account), "note"))


def title_blocks(account: Account) -> list[Block]:
    chats = answer(account).conversations.sort_index()
    labels = (conversation_label(account, number, private=True) for number in chats.index)
    table = tabulate(account, "issue.conversation_columns", labels, chats.requests, chats.hit_rate)
    return section(account.say("issue.conversations"), table)


def made(account: Account) -> Text:
    return Text(account.say("issue.made", date=date.today(), version=version("agent-cache-boost")), "note")


def issue_text(account: Account, pictures: dict[str, str], titles: bool) -> str:
    """`pictures` gives the file of each figure that lies beside the text."""
    logged = account.requests.dropna(subset="version").groupby("source").version.unique()
    versions = listed(account, (_versions(account, str(source), names) for source, names in logged.items()))
    images = ", ".join(literal(pictures[name]) for name in MAIN_IMAGES if name in pictures)
    drag: list[Block] = [Heading(account.say("issue.images")), Text(account.say("issue.drag", names=images))]
    parts = sections(account)
    blocks = [
        *parts["headline"],
        *parts["causes"],
        *evidence_blocks(account, wide=True),
        *parts["fix"],
        *parts["bill"],
        *parts["conversations"],
        *note_blocks(account),
        *finding_blocks(account, wide=True),
        *(title_blocks(account) if titles else []),
        Heading(account.say("issue.blanks")),
        Bullets([account.say("issue.agent", versions=versions).strip(), *account.say("issue.asks").split("|")]),
        *(drag if images else []),
        made(account),
    ]
    return f"# {account.say('issue.title')}\n\n{as_markdown(blocks)}"


def conversation_key(account: Account) -> dict[Any, Any]:
    """What each number stands for. This is for the user alone."""
    chats = account.whole().conversations.set_index("number")
    return chats.title.fillna(chats.conversation_id).to_dict()


def _real_names(account: Shared, files: Sequence[Path]) -> list[Block]:
    """Of the neutral names that the page and the text give."""
    text = "".join(file.read_text(encoding="utf-8") for file in files)
    lines = [
        account.say("sharing.real_name", neutral=literal(neutral), real=literal(real))
        for neutral, real in account.real_names.items()
        if re.search(rf"(?<![\w:]){re.escape(neutral)}(?![\w:])", text)
    ]
    return [Text(account.say("sharing.real_names")), Bullets(lines)] if lines else []


def written_blocks(own: Account, account: Shared, files: Sequence[Path]) -> list[Block]:
    """What `acb report` prints: where the files are, and what their first numbers and neutral names stand for."""
    issue, page = (next(file for file in files if file.suffix == suffix) for suffix in (".md", ".html"))
    pictures, miss = sum(file.suffix == ".png" for file in files), leading_miss(account)
    key = ("sharing" if account.titles else "issue") + (".written" if pictures else ".written_text")
    written = Text(account.say(key, path=literal(issue, LONGEST_PATH), figures=pictures))
    to_open = Text(account.say("issue.open", path=literal(page, LONGEST_PATH)))
    if account.titles:
        return [written, Text(account.say("sharing.with_titles")), to_open]
    numbers = {*answer(account).conversations.index[:NAMED], *([] if miss is None else [miss.session])}
    return [
        written,
        Text(account.say("issue.key") if numbers else ""),
        Bullets([conversation_label(own, number, private=True) for number in sorted(numbers)]),
        *_real_names(account, [issue, page]),
        to_open,
    ]
