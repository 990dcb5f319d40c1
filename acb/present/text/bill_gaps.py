"""A history beside a provider's export: whether they agree, and what a gap can mean."""

from typing import Any

import pandas as pd

from acb.agents.export import EXPORTS
from acb.answer import Answer
from acb.answer.bill_check import BillCheck
from acb.present.labels import SKIPPED
from acb.present.text import Block, Heading, Text
from acb.present.text.clauses import listed, sentences, tabulate
from acb.stats.against_bill import COMPARED
from acb.words import count, is_missing, money, percent, phrase, plain

MISSING = "-"
VERDICTS = {
    "agrees": phrase("The history agrees with the bill from {name}."),
    "less": phrase("The bill from {name} has more than the history."),
    "more": phrase("The history has more than the bill from {name}."),
    "some_days_differ": phrase(
        "The history agrees with the bill from {name} in total, but not on {days:,} "
        "{days:day/days}."
    ),
    "split_differs": phrase(
        "The history has as many tokens as the bill from {name}, but on {days:,} {days:day/days} "
        "other counts of cache hits or of output."
    ),
    "no_common_day": phrase(
        "The history and the bill from {name} have no whole day in common, so we cannot tell "
        "whether they agree."
    ),
    "no_requests": phrase(
        "The bill from {name} is not compared: the history shows no request that went there."
    ),
}
MEANINGS = {
    "less": phrase(
        "The rest may be another app or device on that account, or requests that the history did "
        "not keep."
    ),
    "more": phrase(
        "Some requests may have gone through another account or key, a relay or a subscription."
    ),
    "some_days_differ": phrase(
        "A request near midnight can fall on the other day, and other apps on that account add to "
        "the bill."
    ),
    "split_differs": phrase("Trust the bill: the agent may have logged those counts wrongly."),
    "no_common_day": phrase("Export the days that the history covers, or pass a newer history."),
}
RESULTS = {
    "agrees": phrase("counts agree"),
    "less": phrase("bill has more"),
    "more": phrase("history has more"),
    "split_differs": phrase("other split"),
    "history_cut_off": phrase("history cut off"),
    "export_cut_off": phrase("export cut off"),
    "not_in_history": phrase("no history"),
    "not_in_export": phrase("no export"),
}
NOT_COMPARED = {
    "history_cut_off": phrase("The history ends on {day}, so that day is not in the total."),
    "export_cut_off": phrase("The export may hold only part of {day}, which is not in the total."),
    "not_in_history": phrase("{count:,} billed {count:day lies/days lie} outside the history."),
    "not_in_export": phrase(
        "{count:,} {count:day/days} of the history {count:lies/lie} outside the export."
    ),
}


def _explained(answer: Answer, check: BillCheck) -> str:
    total = check.total
    if is_missing(total.tokens_explained):
        return ""
    values = {
        "days": check.compared_days,
        "costed": check.costed_days,
        "tokens": percent(total.tokens_explained),
        "share": percent(total.cost_explained),
        "cost": money(total.billed_cost, check.currency),
    }
    if is_missing(total.cost_explained):
        english = phrase(
            "Over {days:,} {days:day/days} the history explains {tokens} of the billed tokens."
        )
    elif check.costed_days < check.compared_days:
        english = phrase(
            "Over {days:,} days the history explains {tokens} of the billed tokens, and {share} "
            "of the {cost} billed on the {costed:,} with a known cost."
        )
    else:
        english = phrase(
            "Over {days:,} {days:day/days} the history explains {tokens} of the billed tokens, "
            "and {share} of the {cost} billed."
        )
    return answer.say(english, **values)


def _meaning(answer: Answer, check: BillCheck) -> str:
    if check.prices_differ:
        return answer.say(
            "The counts agree, so the prices that acb used are not those that you were charged."
        )
    return answer.say(MEANINGS[check.verdict]) if check.verdict in MEANINGS else ""


def bill_sentence(answer: Answer, check: BillCheck) -> str:
    name = EXPORTS[check.export].name
    verdict = answer.say(VERDICTS[check.verdict], name=name, days=check.differing_days)
    figures = _explained(answer, check), _hit_rates(answer, check.total)
    return sentences(answer, verdict, *figures, _meaning(answer, check))


def _hit_rates(answer: Answer, total: pd.Series) -> str:
    if total[["billed_hit_rate", "history_hit_rate"]].isna().any():
        return ""
    billed, own = percent(total.billed_hit_rate), percent(total.history_hit_rate)
    if billed == own:
        return answer.say("Both have a hit rate of {rate}.", rate=own)
    english = phrase("The hit rate is {billed} on the bill, and {own} in the history.")
    return answer.say(english, billed=billed, own=own)


def _zone_name(offset: pd.Timedelta) -> str:
    hours, minutes = divmod(abs(offset) // pd.Timedelta(minutes=1), 60)
    sign = "-" if offset < pd.Timedelta(0) else "+"
    return f"UTC{sign}{hours}:{minutes:02}".removesuffix(":00").removesuffix("+0")


def _not_compared(answer: Answer, check: BillCheck) -> list[str]:
    days = check.pair.days
    found = {result: days.day[days.result == result] for result in NOT_COMPARED}
    return [
        answer.say(
            NOT_COMPARED[result], count=len(own), day=listed(answer, own.dt.strftime("%Y-%m-%d"))
        )
        for result, own in found.items()
        if len(own)
    ]


def _why_no_cost(answer: Answer, check: BillCheck) -> str:
    days = check.pair.days[check.pair.days.result.isin(COMPARED)]
    if days.billed_cost.isna().any():
        return answer.say("The export lacks some or all of the billed cost.")
    if days.history_cost.isna().any():
        return answer.say("A day's cost is not compared if any of its requests has no price.")
    return ""


def bill_notes(answer: Answer, check: BillCheck) -> list[str]:
    """What was compared with what."""
    pair = check.pair
    if not pair.requests:
        return []
    said = _not_compared(answer, check)
    if pair.offsets:
        zones = listed(answer, map(_zone_name, pair.offsets))
        said.append(answer.say("The days are the export's, in {zone}.", zone=zones))
    if not pair.is_named:
        said.append(
            answer.say("The history does not name this provider, so requests were picked by model.")
        )
    if pair.left_out:
        english = phrase(
            "Left out on those days: {count:,} {count:request/requests} that went elsewhere, or "
            "that the app only estimated."
        )
        said.append(answer.say(english, count=pair.left_out))
    if answer._where:
        said.append(answer.say("A bill cannot be narrowed, so this is of the whole history."))
    said.append(_why_no_cost(answer, check))
    for kind, number in check.skipped.items():
        skipped = answer.say(SKIPPED[kind], count=number)
        said.append(answer.say("In the export: {said}", said=skipped))
    said.append(answer.say("The export is in no other figure here."))
    return [sentence for sentence in said if sentence]


def day_table(
    answer: Answer, check: BillCheck, most: int | None = None, narrow: bool = False
) -> list[Block]:
    """The export's days, or `most` of them: those that differ, and then the latest.

    `narrow` is for a phone.
    """
    billed = check.pair.days.query("result != 'not_in_export'")
    if not check.pair.requests:
        return []
    differs = billed.result.isin(COMPARED) & billed.result.ne("agrees")
    days = pd.concat([billed[~differs], billed[differs]]).tail(most or len(billed)).sort_index()

    def cells(column: str, worded: Any = percent) -> list[str]:
        return [worded(value) or MISSING for value in days[column]]

    costs = cells("billed_cost", lambda cost: money(cost, check.currency))
    results = days.result.map(lambda result: answer.say(RESULTS[result]))
    if narrow:
        tables = tabulate(
            answer,
            phrase("Day|Billed|Tokens|Cost"),
            list(days.day.dt.strftime("%m-%d")),
            costs,
            cells("tokens_explained"),
            cells("cost_explained"),
            notes=results.mask(days.result.isin(["agrees", "less", "more"]), ""),
        )
    else:
        tables = tabulate(
            answer,
            phrase("Day|Billed tokens|Explained|Billed cost|Explained|Billed hit rate|Result"),
            list(days.day.dt.strftime("%Y-%m-%d")),
            cells("billed_tokens", count),
            cells("tokens_explained"),
            costs,
            cells("cost_explained"),
            cells("billed_hit_rate"),
            list(results),
        )
    blocks: list[Block] = [*tables]
    if others := len(billed) - len(days):
        english = phrase("The whole report has {count:,} more {count:day/days}.")
        blocks.append(Text(answer.say(english, count=others), "note"))
    return blocks


def bill_blocks(answer: Answer, most: int | None = None) -> list[Block]:
    """Nothing where no export lies beside the history."""
    blocks: list[Block] = []
    for check in answer.bill_checks:
        blocks += [
            Text(bill_sentence(answer, check), "fine" if check.verdict == "agrees" else ""),
            *day_table(answer, check, most),
            Text(sentences(answer, *bill_notes(answer, check)), "note"),
        ]
    return blocks and [Heading(answer.say("Against the provider's bill")), *blocks]


def bill_json(answer: Answer) -> list[dict[str, Any]]:
    return [
        {
            "export": check.export,
            "verdict": check.verdict,
            "sentence": plain(bill_sentence(answer, check)),
            "currency": check.currency,
            "compared_days": check.compared_days,
            "costed_days": check.costed_days,
            **{str(name): value for name, value in check.total.items()},
            "days": check.pair.days.drop(columns="export").astype({"day": "str"}),
            "notes": [plain(note) for note in bill_notes(answer, check)],
        }
        for check in answer.bill_checks
    ]
