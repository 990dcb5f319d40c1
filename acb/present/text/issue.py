"""issue.md, which is the answer arranged as a bug report, and what `acb report` says of it."""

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
from acb.diagnosis.causes import TRIGGERS
from acb.present.text import Block, Bullets, Heading, Text
from acb.present.text.check import note_blocks, sections
from acb.present.text.claims import HEADER, Findings, rule_sentence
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

TITLE = phrase("Prompt-cache report")
MAIN_IMAGES = ("conversation", "causes", "triggers", "before_after")
REACH = 3  # requests on either side of the miss
NAMED = 3  # of the costliest conversations, on the user's own screen
LONGEST_VERSION = 40  # characters
LONGEST_PATH = 4000
TO_FILL_IN = (
    phrase("Last version that worked:"),
    phrase("Device and operating system:"),
    phrase("Provider, API type and any gateway:"),
    phrase("Thinking and tool-call settings:"),
    phrase("Plug-ins, MCP servers and Skills:"),
    phrase("Steps, and how often it happens:"),
    phrase("Expected and actual result:"),
    phrase("Control run (older version or direct API), or acb diff of two requests:"),
)


def _trigger_blocks(account: Account) -> list[Block]:
    found = triggers(account).query("losses > 0")
    table = tabulate(
        account,
        phrase("Event|Requests|Big loss|Extra"),
        [account.say(TRIGGERS[name]) for name in found.index],
        found.requests,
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


def evidence_blocks(answer: Answer, wide: bool) -> list[Block]:
    """The miss that shows the answer best, and how often such losses follow each event."""
    miss = leading_miss(answer.losses)
    if miss is None:
        return []
    return [*miss_blocks(answer, miss, False, REACH, full=wide), *_trigger_blocks(answer)]


def finding_blocks(account: Account, found: Findings, wide: bool) -> list[Block]:
    """The published claims on which this history has a figure.

    Unless the table is `wide`, its last three columns become a note under each row.
    """
    words = found.words().query("value != ''")
    columns = ["finding", "published", "value"]
    notes = []
    if wide:
        columns += ["interval", "count", "status"]
    else:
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


def _versions(account: Account, source: str, logged: Iterable[str]) -> str:
    agent = source_name(account, source)
    in_order = sorted(logged, key=version_number)
    names = [literal(public_name(name), LONGEST_VERSION) for name in in_order]
    if len(names) == 1:
        return f"{agent} {names[0]}"
    return account.say("{agent} {first} to {last}", agent=agent, first=names[0], last=names[-1])


def _form_blocks(account: Account) -> list[Block]:
    """What a maintainer will ask. The log answers only the first question."""
    logged = account.requests.dropna(subset="version").groupby("source").version.unique()
    versions = [_versions(account, str(source), names) for source, names in logged.items()]
    agent = account.say("Agent and full version: {versions}", versions=listed(account, versions))
    questions = [account.say(question) for question in TO_FILL_IN]
    return [Heading(account.say("To fill in")), Bullets([agent.strip(), *questions])]


def _image_blocks(account: Account, pictures: dict[str, str]) -> list[Block]:
    names = ", ".join(literal(pictures[name]) for name in MAIN_IMAGES if name in pictures)
    if not names:
        return []
    drag = account.say("Drag these in here: {names}.", names=names)
    return [Heading(account.say("Images")), Text(drag)]


def issue_text(answer: Answer, found: Findings, pictures: dict[str, str], titles: bool) -> str:
    """`pictures` gives the file of each figure that lies beside the text."""
    parts = sections(answer)
    blocks = [
        *parts["headline"],
        *parts["causes"],
        *evidence_blocks(answer, wide=True),
        *parts["fix"],
        *parts["bill"],
        *parts["conversations"],
        *note_blocks(answer),
        *finding_blocks(answer, found, wide=True),
    ]
    if titles:
        blocks += title_blocks(answer)
    blocks += _form_blocks(answer)
    blocks += _image_blocks(answer, pictures)
    blocks.append(made(answer))
    return f"# {answer.say(TITLE)}\n\n{as_markdown(blocks)}"


def conversation_key(account: Account) -> dict[Any, Any]:
    """The title that each conversation's number stands for. This is for the user alone."""
    chats = account.whole().conversations.set_index("number")
    return chats.title.fillna(chats.conversation_id).to_dict()


def _real_conversations(own: Account, answer: Answer) -> list[Block]:
    """The titles of the conversations that the report names first."""
    numbers = set(answer.costliest.index[:NAMED])
    miss = leading_miss(answer.losses)
    if miss is not None:
        numbers.add(miss.session)
    if not numbers:
        return []
    lead = answer.say(
        "The report gives no titles or projects. The conversations that it names first are:"
    )
    labels = [conversation_label(own, number, private=True) for number in sorted(numbers)]
    return [Text(lead), Bullets(labels)]


def _real_names(answer: Shared, files: Sequence[Path]) -> list[Block]:
    """What the neutral names in these files stand for."""
    text = "".join(file.read_text(encoding="utf-8") for file in files)
    lines = [
        answer.say("{neutral}: {real}", neutral=literal(neutral), real=literal(real))
        for neutral, real in answer.real_names.items()
        if re.search(rf"(?<![\w:]){re.escape(neutral)}(?![\w:])", text)
    ]
    if not lines:
        return []
    return [Text(answer.say("Private names are replaced. They stand for:")), Bullets(lines)]


def _wrote(answer: Shared, issue: Path, figures: int) -> Text:
    """A report with titles is not for pasting."""
    if answer.titles and figures:
        sentence = phrase("Wrote {path} and {figures} figures.")
    elif answer.titles:
        sentence = phrase("Wrote {path}.")
    elif figures:
        sentence = phrase(
            "Wrote {path} and {figures} figures. Paste the text, then drag in the images that it "
            "names."
        )
    else:
        sentence = phrase("Wrote {path}, to paste into a bug report.")
    return Text(answer.say(sentence, path=literal(issue, LONGEST_PATH), figures=figures))


def written_blocks(own: Account, answer: Shared, files: Sequence[Path]) -> list[Block]:
    """What `acb report` prints: where the files are, and what their numbers and names stand for.

    `own` is the account with its real names.
    """
    issue = next(file for file in files if file.suffix == ".md")
    page = next(file for file in files if file.suffix == ".html")
    figures = sum(file.suffix == ".png" for file in files)
    blocks: list[Block] = [_wrote(answer, issue, figures)]
    if answer.titles:
        warning = answer.say(
            "These files hold your titles, projects and private names. For a report to share, run "
            "this again without --titles."
        )
        blocks.append(Text(warning))
    else:
        blocks += _real_conversations(own, answer)
        blocks += _real_names(answer, [issue, page])
    to_open = answer.say("Open this in a browser: {path}", path=literal(page, LONGEST_PATH))
    return [*blocks, Text(to_open)]
