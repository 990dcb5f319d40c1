"""What the commands `check` and `report` print, around the answer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acb.account import Account
from acb.lab.plan import plan
from acb.report.answer import answer_blocks, as_json, records, verdict_blocks
from acb.report.before_after import fix_blocks, fix_sentence
from acb.report.blocks import Block, Bullets, Heading, Text
from acb.report.losses import named_conversations
from acb.report.money import breakdown_blocks
from acb.report.notes import detail_lines, details
from acb.report.terminal import screen_columns
from acb.stats.before_after import before_after
from acb.stats.bill import breakdown
from acb.stats.losses import losses
from acb.words import literal
from acb_gauge.table import width

LONGEST_COMMAND = 4000
TITLE = 40
BY_CONVERSATION = "check --by conversation"


def _next_blocks(account: Account, typed: Sequence[str]) -> list[Block]:
    """The commands that go on from here, the most useful first."""
    lost, has_plan = losses(account), len(plan(account).steps) > 0
    why = ("why", "why", (lost.cause != "summary").any())
    whole_plan = ("plan", "whatif", has_plan)
    steps = [
        *([why, whole_plan] if lost.can_act.any() else [whole_plan, why]),
        ("by", BY_CONVERSATION, len(account.conversations) > 1),
        ("report", "report", True),
    ]
    if width(" ".join(["  acb", BY_CONVERSATION, *typed])) > screen_columns():
        typed = ["PATH"] * bool(typed)  # a command that is broken over two lines cannot be pasted
    items = [
        f"{account.say(f'next.{name}')}\n{literal(' '.join(['acb', command, *typed]), LONGEST_COMMAND)}"
        for name, command, useful in steps
        if useful
    ]
    return [Heading(account.say("next.heading")), Bullets(items)]


def check_blocks(account: Account, by: str | None, with_details: bool, typed: Sequence[str]) -> list[Block]:
    """`typed` names the history as the user did. The details are for sending, so nothing private comes with them."""
    if by:
        blocks = [*verdict_blocks(account), *fix_blocks(account), *breakdown_blocks(account, by)]
    else:
        blocks = answer_blocks(account, private=not with_details)
    if with_details:
        return [*blocks, Heading(account.say("check.details")), Bullets(detail_lines(account))]
    return blocks if by else [*blocks, *_next_blocks(account, typed)]


def check_json(account: Account, by: str | None, with_details: bool) -> dict[str, Any]:
    found = as_json(account)
    if by:
        found["breakdown"] = list(records(breakdown(account, by)).values())
    if account.settings.fix_date:
        found["fix"] = {"sentence": fix_sentence(account), "measures": records(before_after(account))}
    return found | ({"details": details(account)} if with_details else {})


def conversation_key(account: Account) -> dict[Any, Any]:
    """What each number stands for. This is for the user alone."""
    chats = account.whole().conversations.set_index("number")
    return chats.title.fillna(chats.conversation_id).to_dict()


def written_blocks(account: Account, files: Sequence[Path]) -> list[Block]:
    folder, pictures, key = files[0].parent, sum(file.suffix == ".png" for file in files), conversation_key(account)
    issue, page = (literal(folder / name, LONGEST_COMMAND) for name in ("issue.md", "report.html"))
    named = [
        f"{account.say('issue.conversation', number=number)}: {literal(key[number], TITLE)}"
        for number in named_conversations(account)
    ]
    return [
        Text(account.say("issue.written" if pictures else "issue.written_text", path=issue, figures=pictures)),
        Text(account.say("issue.key") if named else ""),
        Bullets(named),
        Text(account.say("issue.open", path=page)),
    ]
