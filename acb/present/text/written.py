"""What `acb report` says of the files that it wrote."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acb.account import Account
from acb.answer import Answer
from acb.answer.defect import Defect, Topic, find_defect, shown_miss
from acb.answer.sharing import Shared
from acb.present.text import Block, Bullets, Text
from acb.present.text.clauses import conversation_label
from acb.present.text.export_alone import no_cause_no_plan
from acb.present.text.issue import issue_title
from acb.present.text.which_chat import how_to_find
from acb.words import literal, phrase

NAMED = 3  # of the costliest conversations
LONGEST_PATH = 4000


def conversation_key(account: Account) -> dict[Any, Any]:
    """The title that each conversation's number stands for. This is for the user alone."""
    chats = account.whole().conversations.set_index("number")
    return chats.title.fillna(chats.conversation_id).to_dict()


def _real_conversations(own: Account, answer: Answer, defect: Defect | None) -> list[Block]:
    """The titles of the conversations that the report names first."""
    numbers = set(answer.costliest.index[:NAMED])
    miss = shown_miss(answer, defect)
    if miss is not None:
        numbers.add(miss.session)
    if not numbers:
        return []
    lead = answer.say(
        "The report gives no titles or projects. The conversations that it names first are:"
    )
    labels = [conversation_label(own, number, private=True) for number in sorted(numbers)]
    return [Text(lead), Bullets(labels), *how_to_find(answer)]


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
        sentence = phrase("Wrote {path} and {figures} {figures:figure/figures}.")
    elif answer.titles:
        sentence = phrase("Wrote {path}.")
    elif figures:
        sentence = phrase(
            "Wrote {path} and {figures} {figures:figure/figures}. Paste the text, then drag in the "
            "images that it names."
        )
    else:
        sentence = phrase("Wrote {path}, to paste.")
    return Text(answer.say(sentence, path=literal(issue, LONGEST_PATH), figures=figures))


def _about(answer: Answer, defect: Defect | None) -> Text:
    if defect:
        return Text(answer.say("It is about this: {title}", title=issue_title(answer, defect)))
    if answer.is_export_alone:
        return Text(no_cause_no_plan(answer))
    none = answer.say(
        "No defect of the agent or the provider is worth reporting, so it is a short summary. To "
        "report some loss all the same, pick it with --cause or --trigger."
    )
    return Text(none)


def written_blocks(
    own: Account, answer: Shared, files: Sequence[Path], topic: Topic
) -> list[Block]:
    """What `acb report` prints: where the files are, and what their numbers and names stand for.

    `own` is the account with its real names.
    """
    issue = next(file for file in files if file.suffix == ".md")
    page = next(file for file in files if file.suffix == ".html")
    figures = sum(file.suffix == ".png" for file in files)
    defect = find_defect(answer, topic)
    blocks: list[Block] = [_wrote(answer, issue, figures), _about(answer, defect)]
    if answer.titles:
        warning = answer.say(
            "These files hold your titles, projects and private names. For a report to share, run "
            "this again without --titles."
        )
        blocks.append(Text(warning))
    else:
        blocks += _real_conversations(own, answer, defect)
        blocks += _real_names(answer, [issue, page])
    to_open = answer.say("Open this in a browser: {path}", path=literal(page, LONGEST_PATH))
    return [*blocks, Text(to_open)]
