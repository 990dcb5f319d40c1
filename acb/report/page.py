"""report.html: the answer and its figures, in one file that needs no other."""

from acb.account import Account
from acb.report.answer import sections
from acb.report.blocks import Block, Figure, Heading
from acb.report.html import as_html
from acb.report.issue import evidence_blocks, finding_blocks, made, title_blocks

WORDS = ("issue", "copy", "copied", "by_hand", "save", "no_scripts")


def page_text(account: Account, figures: dict[str, Figure], issue: str, titles: bool, files: dict[str, str]) -> str:
    """`files` is the report's record of what else it wrote."""
    heading: list[Block] = [Heading(account.say("page.figures"))]
    blocks: list[Block] = [
        *(block for blocks in sections(account, titles).values() for block in blocks),
        *(heading if figures else []),
        *figures.values(),
        *evidence_blocks(account, wide=False),
        *finding_blocks(account, wide=False),
        *(title_blocks(account) if titles else []),
        made(account),
    ]
    words = {name: account.say(f"page.{name}") for name in WORDS} | {"title": account.say("issue.title")}
    return as_html(blocks, "page.html", words=words, issue=issue, files=files, lang=account.settings.lang)
