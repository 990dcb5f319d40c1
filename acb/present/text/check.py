"""The answer, arranged: as a first screen, as the sections of the whole, and as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from acb.account import Account, description
from acb.answer import Answer
from acb.answer.losses import typical
from acb.answer.verdict import Totals
from acb.present.text import Block, Bullets, Heading, Text, money
from acb.present.text.clauses import if_any, in_its_words, sentences, tabulate
from acb.present.text.did_it_work import fix_blocks, fix_json, fix_sentence
from acb.present.text.health import Sentence, agent_verdict, verdict_sentence
from acb.present.text.markup import as_html
from acb.present.text.misses import loss_blocks, remedy, waits_sentence
from acb.present.text.notes import (
    changed_settings,
    file_notes,
    narrowed_sentence,
    notes,
    settings_notes,
    warning_blocks,
)
from acb.present.text.steps import (
    best_step,
    best_step_blocks,
    plan_blocks,
    plan_json,
    plan_notes,
    plan_sentence,
)
from acb.present.text.terminal import as_text
from acb.replay.remedies import REMEDIES
from acb.stats.bill import statistics_screen
from acb.words import literal, phrase, plain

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
    _account: Answer = field(compare=False)

    def __repr__(self) -> str:
        return repr(Sentence(self.sentence))

    def _repr_html_(self) -> str:
        return as_html([*first_screen(self._account), *loss_blocks(self._account)])


def _sentence(answer: Answer) -> str:
    return plain(sentences(answer, verdict_sentence(answer), plan_sentence(answer)))


def check(account: Account) -> Check:
    """Is this hit rate a problem? A notebook shows the cost, the best change, what the money went
    on and the causes.

    `verdict` is `fine`, `fixable` or `unknown`, and `sentence` says it in words. `verdicts` gives
    each agent's, by source, and `verdict` is the most pressing of them. `hit_rate`, its `ceiling`
    with nothing lost, and `fixable_share` and `other_share` (the losses that you can and cannot act
    on, over input cost) run from 0 to 1. `requests`, `prompt_tokens`, `cached_tokens` and `cost`
    (in `currency`) are totals. `causes` is the frame of `acb.causes`, and `evidence` is `measured`
    or `simulated`. NaN is missing.
    """
    answer = Answer.of(account)
    return Check(**vars(answer.totals), sentence=_sentence(answer), _account=answer)


def _cost_blocks(answer: Answer, private: bool) -> list[Block]:
    about = sentences(answer, description(answer), narrowed_sentence(answer, private))
    return [Text(money.cost_sentence(answer), "heading"), Text(about, "note")]


def _cache_blocks(answer: Answer) -> list[Block]:
    """Each agent's verdict, and the remedy for the user's own worst loss there unless the best step
    is that remedy."""
    step = best_step(answer)
    repaired = step.replay.source if step and REMEDIES[step.action].repairs else None
    blocks: list[Block] = []
    for source, result in answer.verdicts.items():
        blocks.append(Text(agent_verdict(answer, source), result.verdict))
        lost = answer.losses[answer.losses.own_doing & (answer.losses["source"] == source)]
        if result.verdict == "fixable" and len(lost) and source != repaired:
            blocks.append(Text(remedy(answer, typical(lost))))
    return blocks


def headline(answer: Answer, private: bool = False) -> list[Block]:
    """The cost and the cache's health. A broken cache comes first."""
    cost, cache = _cost_blocks(answer, private), _cache_blocks(answer)
    return [*cost, *cache] if answer.totals.verdict == "fine" else [*cache, *cost]


def _asides(answer: Answer) -> list[str]:
    """What else the money went on, where it is much."""
    waited = (
        answer.losses.lost_cost[answer.losses.waited_for != ""].sum()
        >= money.WORTH_NAMING * answer.totals.cost
    )
    polled = money.polling_sentence(answer, money.WORTH_NAMING)
    return [polled, money.limit_sentence(answer, 1), waits_sentence(answer) if waited else ""]


def first_screen(account: Account, private: bool = True, footer: str = "") -> list[Block]:
    """At most 30 lines of 100 columns. `private` names projects, titles and files, for the user's
    own screen."""
    answer = Answer.of(account)
    asides, left_out = _asides(answer), warning_blocks(answer, private)
    fix: list[Block] = [Text(fix_sentence(answer), "heading")] if answer.fix else []
    cost, step, cache = (
        _cost_blocks(answer, private),
        best_step_blocks(answer, private),
        _cache_blocks(answer),
    )
    start = money.start_sentence(answer) if answer.spending.kind.head(1).eq("start").any() else ""
    in_brief = [
        Text(
            if_any(
                answer,
                phrase(
                    "Something was left out or corrected in reading: --details has {count} "
                    "{count:note/notes} on it."
                ),
                count=len(left_out),
            ),
            "note",
        )
    ]
    for parts, conversations, in_full, gaps in LAYOUTS:
        said = [start, *asides] if in_full else asides
        spent: list[Block] = [*money.spending_table(answer, parts), *map(Text, filter(None, said))]
        middle: list[Sequence[Block]] = [
            cost,
            step,
            spent,
            money.conversation_table(answer, conversations, private),
        ]
        groups = [fix, *middle, cache] if answer.totals.verdict == "fine" else [fix, cache, *middle]
        groups.append([*(left_out if in_full else in_brief), Text(footer, "note")])
        gap = Text("", "gap" if gaps else "")
        blocks = [block for group in groups if group for block in (gap, *group)][1:]
        if as_text(blocks, SCREEN_COLUMNS).count("\n") < SCREEN_LINES:
            break
    return blocks


def note_blocks(answer: Answer) -> list[Block]:
    models = answer.models
    columns = map(literal, models.index), models.requests, models.prompt_tokens, models.hit_rate
    styles = ("good" if rate >= GOOD_SHARE else "" for rate in models.hit_rate)
    return [
        Heading(answer.say("What this rests on")),
        *tabulate(answer, phrase("Model|Requests|Prompt tokens|Hit rate"), *columns, styles=styles),
        Bullets([*notes(answer), *file_notes(answer, private=False), *settings_notes(answer)]),
    ]


def split_by(answer: Answer, by: str, private: bool) -> list[Block]:
    """The answer with the bill split by day, project or the like."""
    table = money.breakdown_blocks(answer, by, private)
    return [
        *headline(answer, private),
        *fix_blocks(answer),
        *table,
        *warning_blocks(answer, private),
    ]


def sections(account: Account, titles: bool = False) -> dict[str, list[Block]]:
    """The whole answer, to share, in the first screen's order. `titles` adds projects and titles,
    and never a path."""
    answer = Answer.of(account)
    chats = money.conversation_table(answer, CONVERSATIONS, titles)
    is_fine, losses = answer.totals.verdict == "fine", loss_blocks(answer)
    return {
        "headline": _cost_blocks(answer, titles) if is_fine else headline(answer, titles),
        "fix": fix_blocks(answer),
        "plan": plan_blocks(answer),
        "context": money.context_blocks(answer),
        "conversations": money.under_heading(answer, chats, "chat"),
        "bill": money.bill_blocks(answer),
        "causes": [*losses[:1], *_cache_blocks(answer), *losses[1:]] if is_fine else losses,
        "notes": [*note_blocks(answer), Bullets(plan_notes(answer))],
    }


def _remedy(answer: Answer, cause: Any) -> str:
    lost = answer.losses
    if (of_cause := lost.cause == cause).any():
        return plain(remedy(answer, typical(lost[of_cause])))
    summarising = money.summarising_sentence(answer) if cause == "side_request" else ""
    return summarising or in_its_words(answer, "remedy", [cause], answer.source)


def as_json(account: Account, by: str | None = None, private: bool = True) -> dict[str, Any]:
    """`private` allows the names of projects and histories, which come only where they were asked
    for."""
    answer = Answer.of(account)
    costliest = answer.costliest.head(CONVERSATIONS)[
        ["short_id", "started", "requests", "prompt_tokens", "cost"]
    ]
    costliest["reason"] = [
        plain(money.conversation_reason(answer, number)) for number in costliest.index
    ]
    causes = answer.totals.causes.to_dict("index")
    return vars(answer.totals) | {
        "sentence": _sentence(answer),
        "causes": {name: row | {"remedy": _remedy(answer, name)} for name, row in causes.items()},
        "bill": answer.bill.to_dict(),
        "plan": plan_json(answer, private),
        "models": answer.models.to_dict("index"),
        "polling": answer.polling,
        "context": answer.context,
        "costliest": costliest.reset_index(),
        "limits": answer.limits_reached,
        "tool_waits": answer.tool_waits.reset_index(),
        **({"breakdown": money.named_breakdown(answer, by, private)} if by else {}),
        **({"fix": fix_json(answer, answer.fix)} if answer.fix else {}),
        "source": answer.source,
        "snapshot": answer.snapshot,
        "statistics_screen": statistics_screen(answer),
        "skipped": answer.skipped,
        "notes": [plain(note) for note in (*notes(answer), *file_notes(answer, False))],
        "settings": changed_settings(answer),
    }
