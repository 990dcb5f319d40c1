"""report.html: the answer and its figures, in one file that needs no other."""

from acb.account import Account
from acb.report.answer import note_blocks, verdict_blocks
from acb.report.before_after import fix_blocks
from acb.report.blocks import Block, Figure, Heading
from acb.report.html import as_html
from acb.report.issue import evidence_blocks, finding_blocks, made, title_blocks
from acb.report.losses import loss_blocks
from acb.report.money import bill_blocks
from acb.report.plan import plan_blocks

WORDS = ("issue", "copy", "copied", "by_hand", "save", "no_scripts")


def page_text(account: Account, figures: dict[str, Figure], issue: str, titles: bool, files: dict[str, str]) -> str:
    """`files` is the report's record of what else it wrote."""
    heading: list[Block] = [Heading(account.say("page.figures"))]
    blocks: list[Block] = [
        *verdict_blocks(account),
        *account.remember(fix_blocks),
        *plan_blocks(account),
        *bill_blocks(account, private=titles),
        *loss_blocks(account, private=titles),
        *(heading if figures else []),
        *figures.values(),
        *evidence_blocks(account, wide=False),
        *finding_blocks(account, wide=False),
        *note_blocks(account, private=False),
        *(title_blocks(account) if titles else []),
        made(account),
    ]
    words = {name: account.say(f"page.{name}") for name in WORDS} | {"title": account.say("issue.title")}
    return as_html(blocks, "page.html", words=words, issue=issue, files=files, lang=account.settings.lang)
