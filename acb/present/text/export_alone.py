"""What a usage export is told: the billed cost, the rate's course, and what it cannot show."""

from datetime import timedelta
from typing import Any

from acb.account import local
from acb.agents.export import EXPORTS
from acb.answer import Answer
from acb.present.text import Block, Heading, Table, Text
from acb.present.text.clauses import amount, listed, sentences
from acb.stats.bill import breakdown
from acb.stats.groups import BY
from acb.words import count, is_missing, literal, money, percent, phrase

WEEK = 7  # the days that a short answer lists
YEAR = 366
MODELS = 5
HOUR = timedelta(hours=1)
SPLITS = ("day", "week", "hour", "model")  # those that an export can tell
LONGEST_NAME = 40  # characters
NO_CAUSE = phrase(
    "An export names no conversation, so it shows no cause of a miss, and there is no plan."
)
WHAT_NEXT = phrase(
    "For causes and a plan, check the agent's own history: an Operit backup, or a log folder."
)


def no_cause_no_plan(answer: Answer) -> str:
    return sentences(answer, answer.say(NO_CAUSE), answer.say(WHAT_NEXT))


def export_description(answer: Answer) -> str:
    rows = answer.requests
    days = local(rows.time)
    names = [EXPORTS[key].name for key in sorted(rows["export"].dropna().unique())]
    said = answer.say(
        "Usage export of {names} ({evidence}): {tokens:,} prompt tokens, {first:%Y-%m-%d} to "
        "{last:%Y-%m-%d}",
        names=" + ".join(names) or "-",
        tokens=answer.totals.prompt_tokens,
        first=days.min(),
        last=days.max(),
    )
    if len(names) > 1:
        said += answer.say(
            ". They are added up, so a request that a gateway and its provider both list counts "
            "twice."
        )
    return said


def billed_sentence(answer: Answer) -> str:
    """In the currency of the bill. Blank if no request has a billed cost."""
    billed = answer.billed
    if not billed.amounts:
        return ""
    own = listed(answer, [money(cost, currency) for currency, cost in billed.amounts.items()])
    if set(billed.amounts) == {answer.settings.currency}:
        said = answer.say("Billed: {cost}, as the export states it.", cost=own)
    else:
        said = answer.say(
            "Billed: {cost}, as the export states it. Converted, that is {converted}.",
            cost=own,
            converted=amount(answer, billed.converted),
        )
    if not billed.other_requests:
        return said
    if is_missing(billed.other_cost):
        english = phrase("It leaves out {rows:,} {rows:request/requests} with no billed cost.")
    else:
        english = phrase(
            "It leaves out {rows:,} {rows:request/requests} with no billed cost, which the tables "
            "count at an estimated {cost}."
        )
    rest = answer.say(english, rows=billed.other_requests, cost=amount(answer, billed.other_cost))
    return sentences(answer, said, rest)


def unbilled_sentence(answer: Answer) -> str:
    """Why an export's cost is only an estimate."""
    if answer.requests["export"].eq("deepseek").any():
        return answer.say("What was billed is in the export's cost file: pass the whole zip.")
    return answer.say("This export does not say what was billed.")


def unrated_sentence(answer: Answer) -> str:
    rows = answer.coverage.unreported_rows
    english = phrase("That leaves out {rows:,} {rows:row/rows} with no cache figure.")
    return answer.say(english, rows=rows) if rows else ""


def fall_sentence(answer: Answer) -> str:
    fall = answer.fall
    if not fall:
        if local(answer.requests.time).dt.date.nunique() == 1:
            return answer.say("One day shows no trend.")
        return answer.say("It shows no lasting fall.")
    if fall.lasts:
        english = phrase("It fell on {day}: {before} before, and {after} from then on.")
    else:
        english = phrase(
            "It shows no lasting fall, but on {day} it was {after}, against {before} before."
        )
    return answer.say(english, day=fall.day, before=percent(fall.before), after=percent(fall.after))


def group_table(answer: Answer, by: str, most: int, on_phone: bool = False) -> list[Block]:
    """The latest days, or the costliest of any other group. A phone has no room for the counts."""
    groups = breakdown(answer, by)
    shown = groups.tail(most) if by in ("day", "week") else groups.head(most)
    is_billed = answer.billed.amounts and not answer.billed.other_requests
    header = [
        answer.say(BY[by].heading),
        answer.say("Requests"),
        answer.say("Prompt tokens"),
        answer.say("Hit rate"),
        answer.say("Billed") if is_billed else answer.say("Cost"),
    ]
    is_counted = answer.requests.calls.notna().all()
    rows = [
        [
            literal(group["name"], LONGEST_NAME),
            count(group["requests"]) if is_counted and not on_phone else "",
            "" if on_phone else count(group["prompt_tokens"]),
            percent(group["hit_rate"]),
            amount(answer, group["cost"]),
        ]
        for group in shown.to_dict("records")
    ]
    filled = [place for place in range(len(header)) if any(row[place] for row in rows)]
    header, *rows = ([row[place] for place in filled] for row in [header, *rows])
    if len(shown) == len(groups):
        return [Table(header, rows)]
    more = answer.say(
        "{shown:,} of {rows:,} rows are shown. The whole report has more."
        if on_phone
        else "{shown:,} of {rows:,} rows are shown. acb check --by {by} --json has them all.",
        shown=len(shown),
        rows=len(groups),
        by=by,
    )
    return [Table(header, rows), Text(more, "note")]


def split_blocks(answer: Answer, by: str, most: int) -> list[Block]:
    name = answer.say(BY[by].heading).lower()
    is_by_day = (answer.requests.period_end - answer.requests.period_start > HOUR).any()
    if by not in SPLITS or (by == "hour" and is_by_day):
        return [Text(answer.say("This export cannot be split by {by}.", by=name))]
    return [Heading(answer.say("By {by}", by=name)), *group_table(answer, by, most)]


def latest_days(answer: Answer, on_phone: bool = False) -> list[Block]:
    return group_table(answer, "day", WEEK, on_phone)


def costliest_models(answer: Answer, on_phone: bool = False) -> list[Block]:
    return group_table(answer, "model", MODELS, on_phone)


def export_json(answer: Answer) -> dict[str, Any]:
    fall = answer.fall
    return {"billed": answer.billed.amounts, "days": answer.days, "fall": fall and fall._asdict()}
