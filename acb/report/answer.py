"""The answer, arranged: as a first screen, as the sections of the whole, and as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from acb.account import Account, description, once
from acb.answer import answer
from acb.answer.losses import typical
from acb.answer.verdict import Totals
from acb.lab.remedies import REMEDIES
from acb.report import Block, Bullets, Heading, Text, money
from acb.report.before_after import fix_blocks, fix_json, fix_sentence
from acb.report.losses import loss_blocks, remedy, waits_sentence
from acb.report.markup import as_html
from acb.report.names import if_any, in_its_words, sentences, tabulate
from acb.report.notes import changed_settings, file_notes, narrowed_sentence, notes, settings_notes, warning_blocks
from acb.report.plan import best_step, best_step_blocks, plan_blocks, plan_json, plan_notes, plan_sentence
from acb.report.terminal import as_text
from acb.report.verdict import Sentence, agent_verdict, verdict_sentence
from acb.stats.bill import statistics_screen
from acb.words import literal, plain

GOOD_SHARE = 0.5
SCREEN_LINES, SCREEN_COLUMNS = 30, 100
CONVERSATIONS = 10  # in the whole answer
# Ways to fit the first screen, the fullest first.
LAYOUTS = (
    # Parts of the cost, conversations, the notes in full, gaps.
    (6, 3, True, True),
    (5, 3, True, True),
    (5, 2, True, True),
    (4, 2, True, True),
    (4, 2, False, True),
    (4, 2, False, False),
    (3, 1, False, False),
)


@dataclass(frozen=True, repr=False)
class Check(Totals):
    sentence: str
    _account: Account = field(compare=False)

    def __repr__(self) -> str:
        return repr(Sentence(self.sentence))

    def _repr_html_(self) -> str:
        return as_html([*first_screen(self._account), *loss_blocks(self._account)])


def _sentence(account: Account) -> str:
    return plain(sentences(account, verdict_sentence(account), plan_sentence(account)))


def check(account: Account) -> Check:
    """Is this hit rate a problem? A notebook shows the cost, the best change, what the money went on and the causes.

    `verdict` is `fine`, `fixable` or `unknown`, and `sentence` says it in words. `verdicts` gives each agent's, by
    source, and `verdict` is the most pressing of them. `hit_rate`, its `ceiling` with nothing
    lost, and `fixable_share` and `other_share` (the losses that you can and cannot act on, over input cost) run from
    0 to 1. `requests`, `prompt_tokens`, `cached_tokens` and `cost` (in `currency`) are totals. `causes` is the frame
    of `acb.causes`, and `evidence` is `measured` or `simulated`. NaN is missing.
    """
    account = once(account)
    return Check(**vars(answer(account).totals), sentence=_sentence(account), _account=account)


def _cost_blocks(account: Account, private: bool) -> list[Block]:
    about = sentences(account, description(account), narrowed_sentence(account, private))
    return [Text(money.cost_sentence(account), "heading"), Text(about, "note")]


def _cache_blocks(account: Account) -> list[Block]:
    """Each agent's verdict, and the remedy for the user's own worst loss there unless the best step is that remedy."""
    found, step = answer(account), best_step(account)
    repaired = step.replay.source if step and REMEDIES[step.action].repairs else None
    blocks: list[Block] = []
    for source, result in found.verdicts.items():
        blocks.append(Text(agent_verdict(account, source), result.verdict))
        lost = found.losses[found.losses.own_doing & (found.losses["source"] == source)]
        if result.verdict == "fixable" and len(lost) and source != repaired:
            blocks.append(Text(remedy(account, typical(lost))))
    return blocks


def headline(account: Account, private: bool = False) -> list[Block]:
    """The cost and the cache's health. A broken cache comes first."""
    cost, cache = _cost_blocks(account, private), _cache_blocks(account)
    return [*cost, *cache] if answer(account).totals.verdict == "fine" else [*cache, *cost]


def _asides(account: Account) -> list[str]:
    """What else the money went on, where it is much."""
    found = answer(account)
    waited = found.losses.lost_cost[found.losses.waited_for != ""].sum() >= money.WORTH_NAMING * found.totals.cost
    polled = money.polling_sentence(account, money.WORTH_NAMING)
    return [polled, money.limit_sentence(account, 1), waits_sentence(account) if waited else ""]


def first_screen(account: Account, private: bool = True, footer: str = "") -> list[Block]:
    """At most 30 lines of 100 columns. `private` names projects, titles and files, for the user's own screen."""
    account = once(account)
    found, asides, left_out = answer(account), _asides(account), warning_blocks(account, private)
    fix: list[Block] = [Text(fix_sentence(account), "heading")] if found.fix else []
    cost, step, cache = _cost_blocks(account, private), best_step_blocks(account, private), _cache_blocks(account)
    start = money.start_sentence(account) if found.spending.kind.head(1).eq("start").any() else ""
    in_brief = [Text(if_any(account, "check.left_out", count=len(left_out)), "note")]
    for parts, conversations, in_full, gaps in LAYOUTS:
        said = [start, *asides] if in_full else asides
        spent: list[Block] = [*money.spending_table(account, parts), *map(Text, filter(None, said))]
        middle: list[Sequence[Block]] = [cost, step, spent, money.conversation_table(account, conversations, private)]
        groups = [fix, *middle, cache] if found.totals.verdict == "fine" else [fix, cache, *middle]
        groups.append([*(left_out if in_full else in_brief), Text(footer, "note")])
        gap = Text("", "gap" if gaps else "")
        blocks = [block for group in groups if group for block in (gap, *group)][1:]
        if as_text(blocks, SCREEN_COLUMNS).count("\n") < SCREEN_LINES:
            break
    return blocks


def note_blocks(account: Account) -> list[Block]:
    models = answer(account).models
    columns = map(literal, models.index), models.requests, models.prompt_tokens, models.hit_rate
    styles = ("good" if rate >= GOOD_SHARE else "" for rate in models.hit_rate)
    return [
        Heading(account.say("check.notes")),
        *tabulate(account, "check.model_columns", *columns, styles=styles),
        Bullets([*notes(account), *file_notes(account, private=False), *settings_notes(account)]),
    ]


def split_by(account: Account, by: str, private: bool) -> list[Block]:
    """The answer with the bill split by day, project or the like."""
    table = money.breakdown_blocks(account, by, private)
    return [*headline(account, private), *fix_blocks(account), *table, *warning_blocks(account, private)]


def sections(account: Account, titles: bool = False) -> dict[str, list[Block]]:
    """The whole answer, to share, in the first screen's order. `titles` adds projects and titles, and never a path."""
    account = once(account)
    chats = money.conversation_table(account, CONVERSATIONS, titles)
    is_fine, losses = answer(account).totals.verdict == "fine", loss_blocks(account)
    return {
        "headline": _cost_blocks(account, titles) if is_fine else headline(account, titles),
        "fix": fix_blocks(account),
        "plan": plan_blocks(account),
        "context": money.context_blocks(account),
        "conversations": money.under_heading(account, chats, "chat"),
        "bill": money.bill_blocks(account),
        "causes": [*losses[:1], *_cache_blocks(account), *losses[1:]] if is_fine else losses,
        "notes": [*note_blocks(account), Bullets(plan_notes(account))],
    }


def _remedy(account: Account, cause: Any) -> str:
    lost = answer(account).losses
    if (of_cause := lost.cause == cause).any():
        return plain(remedy(account, typical(lost[of_cause])))
    summarising = money.summarising_sentence(account) if cause == "side_request" else ""
    return summarising or in_its_words(account, "remedy", [cause], account.source)


def as_json(account: Account, by: str | None = None, private: bool = True) -> dict[str, Any]:
    """`private` allows the names of projects and histories, which come only where they were asked for."""
    account = once(account)
    found = answer(account)
    costliest = found.conversations.head(CONVERSATIONS)[["short_id", "started", "requests", "prompt_tokens", "cost"]]
    costliest["reason"] = [plain(money.conversation_reason(account, number)) for number in costliest.index]
    causes = found.totals.causes.to_dict("index")
    return vars(found.totals) | {
        "sentence": _sentence(account),
        "causes": {name: row | {"remedy": _remedy(account, name)} for name, row in causes.items()},
        "bill": found.bill.to_dict(),
        "plan": plan_json(account, private),
        "models": found.models.to_dict("index"),
        "polling": found.polling,
        "context": found.context,
        "costliest": costliest.reset_index(),
        "limits": found.limits,
        "tool_waits": found.tool_waits.reset_index(),
        **({"breakdown": money.named_breakdown(account, by, private)} if by else {}),
        **({"fix": fix_json(account, found.fix)} if found.fix else {}),
        "source": account.source,
        "snapshot": account.snapshot,
        "statistics_screen": statistics_screen(account),
        "skipped": account.skipped,
        "notes": [plain(note) for note in (*notes(account), *file_notes(account, False))],
        "settings": changed_settings(account),
    }
