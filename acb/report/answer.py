"""The answer, described once: for the terminal, a notebook, the issue, the page and the JSON."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from acb.account import Account, once
from acb.privacy import public_settings
from acb.report.before_after import fix_blocks
from acb.report.blocks import Block, Bullets, Heading, Table, Text
from acb.report.files import file_notes
from acb.report.html import as_html
from acb.report.losses import loss_blocks
from acb.report.money import WORTH_NAMING, bill_blocks, summarising_share
from acb.report.notes import notes, settings_note
from acb.report.plan import plan_blocks, plan_json, plan_sentence
from acb.report.remedies import in_its_words, remedy
from acb.report.verdict import Sentence, verdict_sentence
from acb.stats.bill import bill
from acb.stats.check import Totals, cache_share, statistics_screen, totals
from acb.stats.losses import by_kind, losses, typical
from acb.words import count, literal, money, percent, plain

GOOD_SHARE = 0.5
BEST_STEPS = 3


@dataclass(frozen=True, repr=False)
class Check(Totals):
    sentence: str
    _account: Account = field(compare=False)

    def __repr__(self) -> str:
        return repr(Sentence(self.sentence))

    def _repr_html_(self) -> str:
        return as_html(answer_blocks(self._account, private=True))


def _sentence(account: Account) -> str:
    return account.say("space").join(filter(None, [verdict_sentence(account), plain(plan_sentence(account))]))


def check(account: Account) -> Check:
    """Is this hit rate a problem? A notebook shows the whole answer, with the plan, the bill and the remedies.

    `verdict` is `fine`, `fixable` or `unknown`, and `sentence` says it in words. `hit_rate`, its `ceiling` with nothing
    lost, and `fixable_share` and `other_share` (the losses that you can and cannot act on, over input cost) run from
    0 to 1. `requests`, `prompt_tokens`, `cached_tokens` and `cost` (in `currency`) are totals. `causes` is the frame
    of `acb.causes`, and `evidence` is `measured` or `simulated`. NaN is missing.
    """
    account = once(account)
    return Check(**vars(account.remember(totals)), sentence=account.remember(_sentence), _account=account)


def _rate_line(account: Account, result: Totals) -> str:
    rate, ceiling, cost = percent(result.hit_rate), percent(result.ceiling), money(result.cost, result.currency)
    said = [
        rate and account.say("check.rate" if ceiling else "check.rate_only", rate=rate, ceiling=ceiling),
        account.say("check.totals", prompt=count(result.prompt_tokens)),
        cost and account.say("check.cost", cost=cost),
    ]
    return account.say("space").join(filter(None, said))


def verdict_blocks(account: Account) -> list[Block]:
    result = account.remember(totals)
    sentence = account.remember(_sentence)
    return [Text(sentence, result.verdict), Text(_rate_line(account, result)), Text(repr(account), "note")]


def _model_table(account: Account) -> Table:
    shares = cache_share(account)
    rows = [
        [literal(row.Index), count(row.requests), count(row.prompt_tokens), percent(row.hit_rate)]
        for row in shares.itertuples()
    ]
    styles = ["good" if rate >= GOOD_SHARE else "" for rate in shares.hit_rate]
    return Table(account.say("check.model_columns").split("|"), rows, styles=styles)


def note_blocks(account: Account, private: bool) -> list[Block]:
    said = [*notes(account), *file_notes(account, private), settings_note(account)]
    return [Heading(account.say("check.notes")), _model_table(account), Bullets(list(filter(None, said)))]


def answer_blocks(account: Account, private: bool = False) -> list[Block]:
    """The whole answer. `private` names titles and files, for the user's own screen."""
    account = once(account)
    return [
        *verdict_blocks(account),
        *fix_blocks(account),
        *plan_blocks(account, BEST_STEPS),
        *bill_blocks(account, private),
        *loss_blocks(account, private),
        *note_blocks(account, private),
    ]


def records(table: pd.DataFrame) -> dict[Any, dict[Any, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("index")


def _remedy(account: Account, cause: str) -> str:
    lost = losses(account)
    if kinds := by_kind(lost[lost.cause == cause]):
        return plain(remedy(account, typical(kinds[0])))
    if cause == "side_request" and (share := summarising_share(account)) >= WORTH_NAMING:
        return account.say("bill.summarising", share=percent(share))
    return in_its_words(account, "remedy", [cause], account.source)


def as_json(account: Account) -> dict[str, Any]:
    account = once(account)
    result = account.remember(totals)
    return vars(result) | {
        "sentence": account.remember(_sentence),
        "causes": {name: row | {"remedy": _remedy(account, name)} for name, row in records(result.causes).items()},
        "bill": bill(account).to_dict(),
        "plan": plan_json(account),
        "models": records(cache_share(account)),
        "source": account.source,
        "snapshot": account.snapshot,
        "statistics_screen": statistics_screen(account),
        "skipped": account.skipped,
        "notes": [plain(note) for note in (*notes(account), *file_notes(account, False))],
        "settings": public_settings(account.settings.changed()),
    }
