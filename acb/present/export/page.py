"""report.html: the answer and its figures, in one file that needs no other."""

from typing import NamedTuple

import pandas as pd

from acb.answer.sharing import Shared
from acb.present.text.check import sections
from acb.present.text.claims import findings
from acb.present.text.evidence import evidence_blocks, finding_blocks, made, title_blocks
from acb.present.text.markup import as_html

# The figures on the page, and the section that each stands beside.
ON_PAGE = {
    "before_after": "fix",
    "plan": "plan",
    "spending": "context",
    "conversation": "conversations",
    "bill": "bill",
    "causes": "causes",
    "defect": "issue",
    "days": "days",
}


class PageFigure(NamedTuple):
    name: str
    title: str
    png: bytes


def page_html(
    answer: Shared, miss: pd.Series | None, figures: list[PageFigure], issue: str, issue_file: str
) -> str:
    """`miss` is shown as evidence, and `issue` is the text that the page's button copies."""
    evidence = evidence_blocks(answer, miss) + finding_blocks(answer, findings(answer))
    if answer.titles:
        evidence += title_blocks(answer)
    words = {
        "title": answer.say("Prompt-cache report"),
        "save": answer.say("Save this figure"),
        "issue": answer.say("The issue text"),
        "copy_issue": answer.say("Copy the issue text"),
        "copied": answer.say("Copied"),
        "copy_by_hand": answer.say("Copy the selected text"),
        "no_scripts": answer.say(
            "To report a problem, use {file}, in the same folder as this page.", file=issue_file
        ),
    }
    return as_html(
        [made(answer)],
        "page.html",
        lang=answer.settings.lang,
        words=words,
        sections=sections(answer, answer.titles) | {"evidence": evidence},
        folded={"evidence": answer.say("The evidence"), "notes": answer.say("Caveats")},
        figures={ON_PAGE[figure.name]: figure for figure in figures},
        issue=issue,
        issue_file=issue_file,
    )
