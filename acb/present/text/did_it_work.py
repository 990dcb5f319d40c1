"""The answer to "did it work?", in words."""

from typing import Any

import pandas as pd

from acb.account import Account
from acb.agents import version_number
from acb.answer import Answer
from acb.answer.advice import InForce
from acb.period import shown, start_of, zone
from acb.present.text import Block, Heading, Table, Text
from acb.present.text.clauses import amount, clock, measure_name, sentences, source_name, with_range
from acb.replay.fix import Change, Fix, Seen
from acb.stats.before_after import also_changed
from acb.words import is_missing, percent, plain

COST = "cost_per_request"
LEAST_POINTS = 0.0005  # a change in the hit rate that would print as 0.0 points
LEAST_COST_SHARE = 0.005


def _level(account: Account, name: str, value: float) -> str:
    return amount(account, value) if name == COST else percent(value)


def _change(account: Account, name: str, value: float) -> str:
    if name != COST:
        return account.say("{points:+z.1f} points", points=100 * value)
    return ("+" if value > 0 else "") + amount(account, value)


def _worded(account: Account, name: str, row: pd.Series) -> dict[str, str]:
    low = _change(account, name, row.low).partition(" ")[0]  # the unit stands once
    between = "" if pd.isna(row.low) else f"{low} … {_change(account, name, row.high)}"
    return {
        "measure": measure_name(account, name),
        "before": _level(account, name, row.raw_before),
        "after": _level(account, name, row.raw_after),
        "change": _change(account, name, row.change),
        "interval": between,
    }


def fix_table(answer: Answer) -> list[list[str]]:
    """Each measure as logged, and its change like for like, the header first. Empty if nothing can
    be compared."""
    table = answer.before_after.dropna(subset="change")
    table = table[
        table.index.isin(["hit_rate", COST])
        | (table[["raw_before", "raw_after"]].max(axis=1) >= LEAST_POINTS)
    ]
    rows = [list(_worded(answer, str(name), row).values()) for name, row in table.iterrows()]
    return (
        [answer.say("Measure|Before|After|Like-for-like change|95% interval").split("|"), *rows]
        if rows
        else []
    )


def _direction(row: pd.Series, least: float) -> int:
    """1 for a clear rise, -1 for a clear fall, else 0."""
    if abs(row.change) < least:
        return 0
    return 1 if row.low > 0 else -1 if row.high < 0 else 0


def _trend(table: pd.DataFrame, least_conversations: int) -> str:
    """How the hit rate and the cost of a request moved, like against like."""
    if table.empty or pd.isna(table.change["hit_rate"]):
        return "one_side" if table.empty else "unlike"
    hits, cost = table.T["hit_rate"], table.T[COST]
    if min(hits.conversations_before, hits.conversations_after) < least_conversations or pd.isna(
        hits.low
    ):
        return "too_few"
    gains = {_direction(hits, LEAST_POINTS), -_direction(cost, LEAST_COST_SHARE * cost.before)} - {
        0
    }
    return (
        "unclear"
        if not gains
        else "mixed"
        if len(gains) > 1
        else "better"
        if 1 in gains
        else "worse"
    )


def _outcome(answer: Answer, fix: Fix) -> tuple[str, bool | None]:
    """The answer's first words, and whether it worked."""
    if fix.is_plain and not fix.is_on_time:
        return "later" if is_missing(
            fix.saving
        ) else "if_yours" if fix.saving > 0 else "if_yours_dearer", None
    if fix.is_plain and is_missing(fix.saving):
        return ("stopped", True) if fix.changes[0].name == "fault" else ("changed", None)
    if fix.is_plain:
        return ("worked", True) if fix.saving > 0 else ("dearer", False)
    if fix.changes and fix.changes[0].name == "handoff":
        priced = "if_handed_off" if fix.saving > 0 else "if_handed_off_dearer"
        return "maybe_handed_off" if is_missing(fix.saving) else priced, None
    if fix.changes:
        return "too_few_show_it", None
    if fix.bad_days.any():
        return (
            ("one_bad_day", False)
            if fix.bad_days.sum() == 1 < len(fix.bad_days)
            else ("maybe_chance", None)
        )
    trend = _trend(answer.before_after, answer.settings.min_conversations)
    return trend, False if trend in ("unclear", "worse") else None


def _version(logged: str) -> str:
    """Its numbers alone, since the rest is anyone's text."""
    return ".".join(map(str, version_number(logged)))


def _when(account: Account, seen: Seen) -> str:
    old, new = _version(seen.old_version), _version(seen.new_version)
    key = "day" if not new else "new_version" if old and old != new else "version"
    return account.say(f"seen.{key}", day=seen.day, old=old, new=new)


def _mechanism(account: Account, change: Change) -> str:
    values: dict[str, Any] = {"before": change.before, "after": change.after}
    if change.name == "fault":
        values = {
            "cause": account.say(f"cause.{change.before[0]}"),
            "before": change.before[1],
            "after": change.after,
        }
    what = account.say(
        f"changed.{change.name}", agent=source_name(account, change.source), **values
    )
    return sentences(account, what, _when(account, change.seen))


def _money(account: Account, fix: Fix) -> dict[str, str]:
    amounts = {
        "saving": fix.saving,
        "loss": -fix.saving,
        "cost": fix.cost,
        "old": fix.cost + fix.saving,
    }
    return {name: amount(account, value) for name, value in amounts.items()} | {
        "range": with_range(account, fix)
    }


def fix_sentence(answer: Answer) -> str:
    """Whether the change made on `fix_date` paid: the money, then what the log shows, then what
    else changed."""
    settings = answer.settings
    if not (answer.fix and settings.fix_date):
        return answer.say(
            "To see whether a change paid, set fix_date to the day on which you made it."
        )
    outcome, table = _outcome(answer, answer.fix)[0], answer.before_after
    (before, after), least = answer.fix.conversations, max(settings.min_conversations, 2)
    since = (
        settings.fix_date
        if answer.fix.start == start_of(settings.fix_date)
        else answer.fix.start.astimezone(zone()).date()
    )
    bad_days = answer.fix.bad_days
    said = [
        answer.say(
            f"fixed.{outcome}",
            date=shown(since),
            bad=int(bad_days.sum()),
            last_bad=max(bad_days.index[bad_days], default=""),
            before=before,
            after=after,
            least=least,
            **_money(answer, answer.fix),
        )
    ]
    said += [_mechanism(answer, change) for change in answer.fix.changes]
    if not answer.fix.changes and outcome not in ("one_side", "unlike"):
        rows = table.loc[["hit_rate", COST]].dropna(subset="change").iterrows()
        figures = (
            answer.say(
                "the {measure} went from {before} to {after} ({change}, allowing for the length "
                "of conversations)",
                **_worded(answer, str(name), row),
            )
            for name, row in rows
        )
        said.append(
            answer.say(
                "Before and after ({evidence}): {figures}.",
                figures=answer.say(", and ").join(figures),
            )
        )
    if not answer.fix.changes and answer.fix.elsewhere:
        said += [
            answer.say("What the log does show came at another time."),
            *(_mechanism(answer, change) for change in answer.fix.elsewhere),
        ]
    if (
        not table.empty and not answer.fix.is_plain
    ):  # a replay has the same models and prices on both of its sides
        changed = also_changed(answer, settings.fix_date)
        said += [
            answer.say(f"fixed.{name}") for name, has_changed in changed.items() if has_changed
        ]
    return plain(sentences(answer, *said))


def in_force_sentence(account: Account, found: InForce) -> str:
    """A remedy that is set already, with its result since the logs show it."""
    about = {
        "action": account.say(f"action.{found.remedy}", value=found.value),
        "since": clock(found.since),
    }
    if not (result := found.result):
        return account.say(
            "Already set: “{action}”. No request here goes against it, so there is no “before” to "
            "compare with.",
            **about,
        )
    if not result.is_plain or is_missing(result.saving):
        return account.say(
            "Already set: “{action}”. The logs have kept to it since {since}, but too few chats "
            "show its effect to give a result."
            if result.conversations[1]
            else "Already set: “{action}”. The logs do not show it yet; it may need a new session.",
            **about,
        )
    return account.say(
        "Already set: “{action}”. It has saved {saving} since the logs show it, from {since} "
        "(simulated{range})."
        if result.saving > 0
        else (
            "Already set: “{action}”. It has cost {loss} more since the logs show it, from "
            "{since} (simulated{range})."
        ),
        **about,
        **_money(account, result),
    )


def fix_blocks(answer: Answer) -> list[Block]:
    """Nothing without the setting `fix_date`."""
    if not answer.settings.fix_date:
        return []
    table = fix_table(answer)
    heading = Heading(answer.say("Before and after {date}", date=shown(answer.settings.fix_date)))
    return [heading, Text(fix_sentence(answer)), *([Table(table[0], table[1:])] if table else [])]


def fix_json(answer: Answer, fix: Fix) -> dict[str, Any]:
    return {
        "worked": _outcome(answer, fix)[1],
        "sentence": fix_sentence(answer),
        **{
            name: getattr(fix, name) if fix.is_plain and fix.is_on_time else None
            for name in ("saving", "low", "high")
        },
        "changes": [change.name for change in fix.changes],
        "logged": [
            {
                "change": change.name,
                "day": str(change.seen.day),
                "version": _version(change.seen.new_version) or None,
            }
            for change in fix.changes or fix.elsewhere
        ],
        "evidence": "simulated",
        "measures": answer.before_after.to_dict("index"),
    }
