"""issue.md: the answer, arranged as a bug report."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

from acb.account import Account
from acb.agents import version_number
from acb.answer import Answer
from acb.answer.losses import leading_miss
from acb.answer.sharing import Shared
from acb.diagnosis.frame import remember
from acb.present.text import Block, Bullets, Heading, Text
from acb.present.text.check import note_blocks, sections
from acb.present.text.claims import findings, rule_sentence
from acb.present.text.clauses import (
    conversation_label,
    if_any,
    listed,
    section,
    source_name,
    tabulate,
)
from acb.present.text.markup import as_markdown
from acb.present.text.why import miss_blocks
from acb.privacy import public_name
from acb.stats.rates import triggers
from acb.words import literal, percent, phrase

MAIN_IMAGES = ("conversation", "causes", "triggers", "before_after")
NAMED, LONGEST_PATH = 3, 4000
REACH = 3  # requests on either side of the miss


def _versions(account: Account, source: str, logged: Iterable[str]) -> str:
    first, *later = (literal(public_name(name), 40) for name in sorted(logged, key=version_number))
    agent = source_name(account, source)
    return (
        account.say("{agent} {first} to {last}", agent=agent, first=first, last=later[-1])
        if later
        else f"{agent} {first}"
    )


def _triggers(account: Account) -> list[Block]:
    found = triggers(account).query("losses > 0")
    events = (account.say(f"trigger.{name}") for name in found.index)
    return section(
        account.say("What came before the losses"),
        tabulate(
            account,
            phrase("Event|Requests|Big loss|Extra"),
            events,
            found.requests,
            found.loss_rate,
            found.lost_cost,
        ),
        Text(
            if_any(
                account,
                phrase(
                    "Within the cache's lifetime. After no event at all, {rate} of requests had a "
                    "big loss."
                ),
                rate=percent(found.base_rate.max()),
            ),
            "note",
        ),  # each row has the same
    )


def evidence_blocks(answer: Answer, wide: bool) -> list[Block]:
    """The miss that shows the answer best, and how often such losses follow each event."""
    miss = leading_miss(answer.losses)
    if miss is None:
        return []
    return [*miss_blocks(answer, miss, False, REACH, full=wide), *remember(answer, _triggers)]


def finding_blocks(account: Account, wide: bool) -> list[Block]:
    """The published claims on which this history has a figure."""
    words = remember(account, findings).words()
    words = words[words.value != ""]
    names = ["finding", "published", "value", *(["interval", "count", "status"] if wide else [])]
    notes = (
        account.say(
            "{n}, 95% interval {interval}: {status}." if interval else "{n}: {status}.",
            interval=interval,
            n=n,
            status=status,
        )
        for interval, n, status in words[["interval", "count", "status"]].values
    )
    table = tabulate(
        account,
        phrase("Finding|Published|This account ({evidence})|95% interval|n|Result"),
        *words[names].values.T,
        notes=() if wide else notes,
    )
    return section(
        account.say("Published findings against this account"),
        table,
        Text(rule_sentence(account), "note"),
    )


def title_blocks(answer: Answer) -> list[Block]:
    chats = answer.costliest.sort_index()
    labels = (conversation_label(answer, number, private=True) for number in chats.index)
    table = tabulate(
        answer, phrase("Conversation|Requests|Hit rate"), labels, chats.requests, chats.hit_rate
    )
    return section(answer.say("Conversations"), table)


def made(account: Account) -> Text:
    return Text(
        account.say(
            "Made on {date} with Agent Cache Boost {version}.",
            date=date.today(),
            version=version("agent-cache-boost"),
        ),
        "note",
    )


def issue_text(answer: Answer, pictures: dict[str, str], titles: bool) -> str:
    """`pictures` gives the file of each figure that lies beside the text."""
    logged = answer.requests.dropna(subset="version").groupby("source").version.unique()
    versions = listed(
        answer, (_versions(answer, str(source), names) for source, names in logged.items())
    )
    images = ", ".join(literal(pictures[name]) for name in MAIN_IMAGES if name in pictures)
    drag: list[Block] = [
        Heading(answer.say("Images")),
        Text(answer.say("Drag these in here: {names}.", names=images)),
    ]
    parts = sections(answer)
    blocks = [
        *parts["headline"],
        *parts["causes"],
        *evidence_blocks(answer, wide=True),
        *parts["fix"],
        *parts["bill"],
        *parts["conversations"],
        *note_blocks(answer),
        *finding_blocks(answer, wide=True),
        *(title_blocks(answer) if titles else []),
        Heading(answer.say("To fill in")),
        Bullets(
            [
                answer.say("Agent and full version: {versions}", versions=versions).strip(),
                *answer.say(
                    "Last version that worked:|Device and operating system:|Provider, API type "
                    "and any gateway:|Thinking and tool-call settings:|Plug-ins, MCP servers and "
                    "Skills:|Steps, and how often it happens:|Expected and actual result:|Control "
                    "run (older version or direct API), or acb diff of two requests:"
                ).split("|"),
            ]
        ),
        *(drag if images else []),
        made(answer),
    ]
    return f"# {answer.say('issue.title')}\n\n{as_markdown(blocks)}"


def conversation_key(account: Account) -> dict[Any, Any]:
    """What each number stands for. This is for the user alone."""
    chats = account.whole().conversations.set_index("number")
    return chats.title.fillna(chats.conversation_id).to_dict()


def _real_names(account: Shared, files: Sequence[Path]) -> list[Block]:
    """Of the neutral names that the page and the text give."""
    text = "".join(file.read_text(encoding="utf-8") for file in files)
    lines = [
        account.say("{neutral}: {real}", neutral=literal(neutral), real=literal(real))
        for neutral, real in account.real_names.items()
        if re.search(rf"(?<![\w:]){re.escape(neutral)}(?![\w:])", text)
    ]
    return (
        [Text(account.say("Private names are replaced. They stand for:")), Bullets(lines)]
        if lines
        else []
    )


def written_blocks(own: Account, answer: Shared, files: Sequence[Path]) -> list[Block]:
    """What `acb report` prints: where the files are, and what their first numbers and neutral names
    stand for."""
    issue, page = (
        next(file for file in files if file.suffix == suffix) for suffix in (".md", ".html")
    )
    pictures, miss = sum(file.suffix == ".png" for file in files), leading_miss(answer.losses)
    key = ("sharing" if answer.titles else "issue") + (".written" if pictures else ".written_text")
    written = Text(answer.say(key, path=literal(issue, LONGEST_PATH), figures=pictures))
    to_open = Text(answer.say("Open this in a browser: {path}", path=literal(page, LONGEST_PATH)))
    if answer.titles:
        return [
            written,
            Text(
                answer.say(
                    "These files hold your titles, projects and private names. For a report to "
                    "share, run this again without --titles."
                )
            ),
            to_open,
        ]
    numbers = {*answer.costliest.index[:NAMED], *([] if miss is None else [miss.session])}
    return [
        written,
        Text(
            answer.say(
                "The report gives no titles or projects. The conversations that it names first are:"
            )
            if numbers
            else ""
        ),
        Bullets([conversation_label(own, number, private=True) for number in sorted(numbers)]),
        *_real_names(answer, [issue, page]),
        to_open,
    ]
