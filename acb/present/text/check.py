"""The answer, arranged: as a first screen, as the sections of the whole, and as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from acb.account import Account, description
from acb.agents import agent_of
from acb.answer import Answer
from acb.answer.concerned import loss_lies_in
from acb.answer.plan import best_step
from acb.answer.sharing import shared
from acb.answer.verdict import Totals
from acb.present.text import Block, Bullets, Heading, Table, Text, carried, export_alone, money
from acb.present.text.bill_gaps import bill_blocks, bill_json
from acb.present.text.clauses import sentences
from acb.present.text.did_it_work import fix_blocks, fix_json, fix_sentence
from acb.present.text.health import Sentence, agent_verdict, verdict_sentence
from acb.present.text.markup import as_html
from acb.present.text.misses import cause_advice, loss_blocks, remedy, waits_sentence
from acb.present.text.notes import (
    changed_settings,
    file_notes,
    grave_warnings,
    lesser,
    narrowed_sentence,
    notes,
    settings_notes,
    warning_blocks,
    warnings,
)
from acb.present.text.steps import (
    best_step_blocks,
    plan_blocks,
    plan_json,
    plan_notes,
    plan_sentence,
)
from acb.present.text.terminal import as_text
from acb.present.text.which_chat import how_to_find, own_id, which_chats
from acb.replay.remedies import REMEDIES
from acb.words import count, literal, percent, plain

GOOD_HIT_RATE = 0.5  # a model's row is shown as good from here up
SCREEN_LINES = 30
SCREEN_COLUMNS = 100
BILLED_DAYS = 14  # under the first screen
CONVERSATIONS = 10  # in the whole answer


class Layout(NamedTuple):
    """How much the first screen shows."""

    parts: int  # of the cost
    conversations: int
    items: int = 2  # of what chats start with
    result: bool = True  # the file or command that cost most
    full_notes: bool = True
    gaps: bool = True  # an empty line between the groups


# The fullest first. We take the first that fits the screen.
LAYOUTS = [
    Layout(parts=6, conversations=3),
    Layout(parts=5, conversations=3),
    Layout(parts=5, conversations=2),
    Layout(parts=4, conversations=2),
    Layout(parts=4, conversations=2, full_notes=False),
    Layout(parts=4, conversations=2, full_notes=False, gaps=False),
    Layout(parts=4, conversations=1, items=1, full_notes=False, gaps=False),
    Layout(parts=3, conversations=1, items=1, result=False, full_notes=False, gaps=False),
    Layout(parts=3, conversations=1, items=0, result=False, full_notes=False, gaps=False),
]


@dataclass(frozen=True, repr=False)
class Check(Totals):
    """What `check` returns."""

    sentence: str
    _account: Answer = field(compare=False)

    def __repr__(self) -> str:
        return repr(Sentence(self.sentence))

    def _repr_html_(self) -> str:
        return as_html([*first_screen(self._account), *loss_blocks(self._account)])


def _sentence(answer: Answer) -> str:
    return plain(sentences(answer, verdict_sentence(answer), plan_sentence(answer)))


def check(account: Account) -> Check:
    """Is this hit rate a problem?

    Parameters
    ----------
    account : Account
        A history, as `acb.load` gives it.

    Returns
    -------
    Check
        A notebook shows it as the cost, the best change, what the money went on, and the causes.
        It has these attributes, in which NaN is missing.

        - `verdict`: `fine`, `fixable` or `unknown`. `sentence` says it in words. `verdicts` has
          each agent's, by source, and `verdict` is the most pressing of them.
        - `hit_rate`, and its `ceiling` with nothing lost, from 0 to 1.
        - `fixable_share` and `other_share`: the losses that you can and cannot act on, over the
          input cost, from 0 to 1.
        - `requests`, `prompt_tokens`, `cached_tokens`, and `cost` in `currency`: totals.
        - `causes`: the frame of `acb.causes`.
        - `evidence`: `measured` or `simulated`.

    Examples
    --------
    >>> result = acb.check(account)
    >>> result.verdict
    'fine'
    >>> round(result.hit_rate, 3)
    0.894
    """
    answer = Answer.of(account)
    return Check(**vars(answer.totals), sentence=_sentence(answer), _account=answer)


def _cost_blocks(answer: Answer, private: bool = False, titles: bool = False) -> list[Block]:
    describe = export_alone.export_description if answer.is_export_alone else description
    about = sentences(answer, describe(answer), narrowed_sentence(answer, private or titles))
    warned = sentences(answer, *grave_warnings(answer, private))
    return [Text(money.cost_sentence(answer), "heading"), Text(warned), Text(about, "note")]


def _cache_blocks(answer: Answer, private: bool) -> list[Block]:
    """Each agent's verdict, with the remedy for the user's own worst loss there."""
    step = best_step(answer)
    # Where the best step is that very remedy, we do not say it twice.
    repaired = step.replay.source if step and REMEDIES[step.action].repairs else None
    blocks: list[Block] = []
    for source, found in answer.verdicts.items():
        blocks.append(Text(agent_verdict(answer, source), found.verdict))
        agent = agent_of(source)
        if found.why_unknown in agent.advice:
            blocks.append(Text(answer.say(agent.advice[found.why_unknown])))
        if found.verdict != "fixable" or source == repaired:
            continue
        own_loss = answer.reasons[source].own_loss
        if own_loss is not None:
            names_chats = private and agent.on_phone
            which = which_chats(answer, loss_lies_in(answer, own_loss)) if names_chats else ""
            blocks.append(Text(sentences(answer, which, remedy(answer, own_loss))))
    return blocks


def headline(answer: Answer, private: bool = False, titles: bool = False) -> list[Block]:
    """The cost and the cache's health. A broken cache comes first.

    `titles` is for a shared report: it allows projects, but names no card or configuration.
    """
    cost = _cost_blocks(answer, private, titles)
    cache = _cache_blocks(answer, private)
    return cost + cache if answer.totals.verdict == "fine" else cache + cost


def _export_verdict(answer: Answer) -> list[Block]:
    return [*_cache_blocks(answer, private=False), *best_step_blocks(answer)]


def _spent_blocks(answer: Answer, layout: Layout, private: bool) -> list[Block]:
    """What the money went on, and a sentence on whatever else took much of it."""
    said = []
    start_costs_most = answer.spending.kind.head(1).eq("start").any()
    if layout.full_notes and start_costs_most:
        said.append(money.start_sentence(answer))
    if private:
        said.append(carried.items_sentence(answer, layout.items, with_price=not said))
    if private and layout.result:
        said.append(carried.result_sentence(answer))
    said.append(money.polling_sentence(answer, money.WORTH_NAMING))
    said.append(money.limit_sentence(answer, 1))
    if answer.waits.lost_cost >= money.WORTH_NAMING * answer.totals.cost:
        said.append(waits_sentence(answer))
    asides = [Text(sentence) for sentence in said if sentence]
    return [*money.spending_table(answer, layout.parts), *asides]


def _small_print(answer: Answer, layout: Layout, private: bool) -> list[Block]:
    in_full = warning_blocks(answer, private)
    if layout.full_notes or not in_full:
        return in_full
    in_brief = answer.say(
        "Something was left out or corrected in reading: --details has {count} "
        "{count:note/notes} on it.",
        count=len(in_full),
    )
    return [Text(in_brief, "note")]


def _joined(groups: list[Sequence[Block]], gaps: bool) -> list[Block]:
    blocks: list[Block] = []
    for group in groups:
        if gaps and blocks and group:
            blocks.append(Text("", "gap"))
        blocks += group
    return blocks


def first_screen(account: Account, private: bool = True, footer: str = "") -> list[Block]:
    """At most 30 lines of 100 columns. `private` allows projects, titles and the names of files."""
    answer = Answer.of(account)
    fix = [Text(fix_sentence(answer), "heading")] if answer.fix else []
    if answer.is_export_alone:
        tables = [export_alone.latest_days(answer), export_alone.costliest_models(answer)]
        more = answer.say("More: add --by day or --by model, or put report in place of check.")
        end = [*warning_blocks(answer, private), Text(footer and more, "note")]
        cache = _export_verdict(answer)
        return _joined([fix, cache, _cost_blocks(answer, private), *tables, end], gaps=True)
    cost = _cost_blocks(answer, private)
    step = best_step_blocks(answer, private)
    cache = _cache_blocks(answer, private)
    found_as = own_id(answer) if private else []
    for layout in LAYOUTS:
        spent = _spent_blocks(answer, layout, private)
        chats = [*money.conversation_table(answer, layout.conversations, private), *found_as]
        end = [*_small_print(answer, layout, private), Text(footer, "note")]
        if answer.totals.verdict == "fine":
            blocks = _joined([fix, cost, step, spent, chats, cache, end], layout.gaps)
        else:
            blocks = _joined([fix, cache, cost, step, spent, chats, end], layout.gaps)
        if as_text(blocks, SCREEN_COLUMNS).count("\n") < SCREEN_LINES:
            break
    return blocks + bill_blocks(answer, BILLED_DAYS)


def _model_table(answer: Answer) -> Table:
    header = [
        answer.say("Model"),
        answer.say("Requests"),
        answer.say("Prompt tokens"),
        answer.say("Hit rate"),
    ]
    models = answer.models[["requests", "prompt_tokens", "hit_rate"]]
    rows = [
        [literal(model), count(requests), count(tokens), percent(rate)]
        for model, requests, tokens, rate in models.itertuples()
    ]
    styles = ["good" if rate >= GOOD_HIT_RATE else "" for rate in models.hit_rate]
    return Table(header, rows, styles=styles)


def note_blocks(answer: Answer) -> list[Block]:
    said = lesser(answer, notes(answer) + file_notes(answer, private=False), private=False)
    return [
        Heading(answer.say("What this rests on")),
        _model_table(answer),
        Bullets(said + settings_notes(answer)),
    ]


def split_by(answer: Answer, by: str, private: bool) -> list[Block]:
    """The answer with the bill split by day, project or the like."""
    if answer.is_export_alone:
        split = export_alone.split_blocks(answer, by, money.GROUPS)
    elif by == "tool":
        split = carried.tool_blocks(answer, private)
    else:
        split = money.breakdown_blocks(answer, by, private)
    return [
        *headline(answer, private),
        *fix_blocks(answer),
        *split,
        *(how_to_find(answer) if by == "conversation" else []),
        *(bill_blocks(answer) if by == "day" else []),
        *warning_blocks(answer, private),
    ]


def _export_sections(answer: Answer, titles: bool) -> dict[str, list[Block]]:
    said = warnings(answer, private=False) + file_notes(answer, private=False)
    said = lesser(answer, said, private=False)
    return {
        "headline": [
            *_export_verdict(answer),
            *_cost_blocks(answer, titles=titles),
        ],
        "days": export_alone.split_blocks(answer, "day", export_alone.YEAR),
        "models": export_alone.split_blocks(answer, "model", money.GROUPS),
        "notes": [
            Heading(answer.say("What this rests on")),
            Bullets(said + settings_notes(answer)),
        ],
    }


def sections(account: Account, titles: bool = False) -> dict[str, list[Block]]:
    """The whole answer, to share. `titles` adds projects and titles, but never a path."""
    answer = Answer.of(account)
    if answer.is_export_alone:
        return _export_sections(answer, titles)
    causes = loss_blocks(answer)
    if answer.totals.verdict == "fine":
        # A healthy cache is no news, so its verdict goes down, under the heading of the causes.
        top = _cost_blocks(answer, titles=titles)
        causes = causes[:1] + _cache_blocks(answer, private=False) + causes[1:]
    else:
        top = headline(answer, titles=titles)
    return {
        "headline": top,
        "fix": fix_blocks(answer),
        "plan": plan_blocks(answer),
        "against_bill": bill_blocks(answer),
        "context": money.context_blocks(answer),
        # Even with titles: a memory file goes by its path, and a hook by its command.
        "start": carried.item_blocks(shared(answer)),
        "results": carried.result_blocks(answer, private=False),
        "conversations": [
            *money.conversation_blocks(answer, CONVERSATIONS, titles),
            *how_to_find(answer),
        ],
        "bill": money.bill_blocks(answer),
        "causes": causes,
        "notes": [*note_blocks(answer), Bullets(plan_notes(answer))],
    }


def _cause_remedy(answer: Answer, cause: str) -> str:
    if answer.is_export_alone:
        return export_alone.no_cause_no_plan(answer)
    if cause in answer.losses_by_cause:
        return plain(remedy(answer, answer.losses_by_cause[cause].typical))
    summarising = money.summarising_sentence(answer) if cause == "side_request" else ""
    return summarising or cause_advice(answer, cause, answer.source)


def _causes_json(answer: Answer) -> dict[str, Any]:
    return {
        str(cause): row | {"remedy": _cause_remedy(answer, str(cause))}
        for cause, row in answer.causes.to_dict("index").items()
    }


def _costliest_json(answer: Answer) -> pd.DataFrame:
    chats = answer.costliest.head(CONVERSATIONS)
    chats = chats[["short_id", "started", "requests", "prompt_tokens", "cost"]]
    reasons = [plain(money.conversation_reason(answer, number)) for number in chats.index]
    return chats.assign(reason=reasons).reset_index()


def as_json(account: Account, by: str | None = None, private: bool = True) -> dict[str, Any]:
    """What `acb check --json` prints. `private` allows the names of projects and histories."""
    answer = Answer.of(account)
    found = vars(answer.totals) | {
        "sentence": _sentence(answer),
        "causes": _causes_json(answer),
        "bill": answer.bill.to_dict(),
        "plan": plan_json(answer, private),
        "models": answer.models.to_dict("index"),
        "polling": answer.polling._asdict(),
        "context": answer.context,
        "start_items": answer.start_items,
        "costliest": _costliest_json(answer),
        "limits": answer.limits_reached,
        "tool_waits": answer.tool_waits.reset_index(),
    }
    if answer.source == "export":
        found |= export_alone.export_json(answer)
    if answer.bill_checks:
        found["against_bill"] = bill_json(answer)
    if by:
        found["breakdown"] = money.named_breakdown(answer, by, private)
    if answer.fix:
        found["fix"] = fix_json(answer, answer.fix)
    return found | {
        "source": answer.source,
        "snapshot": answer.snapshot,
        "statistics_screen": answer.statistics_screen,
        "skipped": answer.skipped,
        "notes": [plain(note) for note in notes(answer) + file_notes(answer, private=False)],
        "settings": changed_settings(answer),
    }
