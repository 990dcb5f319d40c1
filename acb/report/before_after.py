"""The answer to "did it work?", in words."""

from typing import Any

import pandas as pd

from acb.account import Account, once
from acb.agents import version_number
from acb.answer import answer
from acb.answer.advice import InForce
from acb.lab.fix import Change, Fix, Seen
from acb.period import shown, start_of, zone
from acb.report import Block, Heading, Table, Text
from acb.report.names import amount, clock, measure_name, sentences, source_name, with_range
from acb.stats.before_after import also_changed
from acb.words import is_missing, percent, plain

COST = "cost_per_request"
LEAST_POINTS = 0.0005  # a change in the hit rate that would print as 0.0 points
LEAST_COST_SHARE = 0.005


def _level(account: Account, name: str, value: float) -> str:
    return amount(account, value) if name == COST else percent(value)


def _change(account: Account, name: str, value: float) -> str:
    if name != COST:
        return account.say("points", points=100 * value)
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


def fix_table(account: Account) -> list[list[str]]:
    """Each measure as logged, and its change like for like, the header first. Empty if nothing can be compared."""
    table = answer(account).before_after.dropna(subset="change")
    table = table[
        table.index.isin(["hit_rate", COST]) | (table[["raw_before", "raw_after"]].max(axis=1) >= LEAST_POINTS)
    ]
    rows = [list(_worded(account, str(name), row).values()) for name, row in table.iterrows()]
    return [account.say("measure.columns").split("|"), *rows] if rows else []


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
    if min(hits.conversations_before, hits.conversations_after) < least_conversations or pd.isna(hits.low):
        return "too_few"
    gains = {_direction(hits, LEAST_POINTS), -_direction(cost, LEAST_COST_SHARE * cost.before)} - {0}
    return "unclear" if not gains else "mixed" if len(gains) > 1 else "better" if 1 in gains else "worse"


def _outcome(account: Account, fix: Fix) -> tuple[str, bool | None]:
    """The answer's first words, and whether it worked."""
    if fix.is_plain and not fix.is_on_time:
        return "later" if is_missing(fix.saving) else "if_yours" if fix.saving > 0 else "if_yours_dearer", None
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
        return ("one_bad_day", False) if fix.bad_days.sum() == 1 < len(fix.bad_days) else ("maybe_chance", None)
    trend = _trend(answer(account).before_after, account.settings.min_conversations)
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
        values = {"cause": account.say(f"cause.{change.before[0]}"), "before": change.before[1], "after": change.after}
    what = account.say(f"changed.{change.name}", agent=source_name(account, change.source), **values)
    return sentences(account, what, _when(account, change.seen))


def _money(account: Account, fix: Fix) -> dict[str, str]:
    amounts = {"saving": fix.saving, "loss": -fix.saving, "cost": fix.cost, "old": fix.cost + fix.saving}
    return {name: amount(account, value) for name, value in amounts.items()} | {"range": with_range(account, fix)}


def fix_sentence(account: Account) -> str:
    """Whether the change made on `fix_date` paid: the money, then what the log shows, then what else changed."""
    account = once(account)
    found, settings = answer(account), account.settings
    if not (found.fix and settings.fix_date):
        return account.say("fixed.no_date")
    outcome, table = _outcome(account, found.fix)[0], found.before_after
    (before, after), least = found.fix.conversations, max(settings.min_conversations, 2)
    since = (
        settings.fix_date
        if found.fix.start == start_of(settings.fix_date)
        else found.fix.start.astimezone(zone()).date()
    )
    bad_days = found.fix.bad_days
    said = [
        account.say(
            f"fixed.{outcome}",
            date=shown(since),
            bad=int(bad_days.sum()),
            last_bad=max(bad_days.index[bad_days], default=""),
            before=before,
            after=after,
            least=least,
            **_money(account, found.fix),
        )
    ]
    said += [_mechanism(account, change) for change in found.fix.changes]
    if not found.fix.changes and outcome not in ("one_side", "unlike"):
        rows = table.loc[["hit_rate", COST]].dropna(subset="change").iterrows()
        figures = (account.say("fixed.figure", **_worded(account, str(name), row)) for name, row in rows)
        said.append(account.say("fixed.figures", figures=account.say("fixed.and").join(figures)))
    if not found.fix.changes and found.fix.elsewhere:
        said += [account.say("fixed.elsewhere"), *(_mechanism(account, change) for change in found.fix.elsewhere)]
    if not table.empty and not found.fix.is_plain:  # a replay has the same models and prices on both of its sides
        changed = also_changed(account, settings.fix_date)
        said += [account.say(f"fixed.{name}") for name, has_changed in changed.items() if has_changed]
    return plain(sentences(account, *said))


def in_force_sentence(account: Account, found: InForce) -> str:
    """A remedy that is set already, with its result since the logs show it."""
    about = {"action": account.say(f"action.{found.remedy}", value=found.value), "since": clock(found.since)}
    if not (result := found.result):
        return account.say("in_force.always", **about)
    if not result.is_plain or is_missing(result.saving):
        return account.say("in_force.too_few" if result.conversations[1] else "in_force.not_yet", **about)
    return account.say("in_force.saved" if result.saving > 0 else "in_force.dearer", **about, **_money(account, result))


def fix_blocks(account: Account) -> list[Block]:
    """Nothing without the setting `fix_date`."""
    if not account.settings.fix_date:
        return []
    table = fix_table(account)
    heading = Heading(account.say("issue.fix", date=shown(account.settings.fix_date)))
    return [heading, Text(fix_sentence(account)), *([Table(table[0], table[1:])] if table else [])]


def fix_json(account: Account, fix: Fix) -> dict[str, Any]:
    return {
        "worked": _outcome(account, fix)[1],
        "sentence": fix_sentence(account),
        **{name: getattr(fix, name) if fix.is_plain and fix.is_on_time else None for name in ("saving", "low", "high")},
        "changes": [change.name for change in fix.changes],
        "logged": [
            {"change": change.name, "day": str(change.seen.day), "version": _version(change.seen.new_version) or None}
            for change in fix.changes or fix.elsewhere
        ],
        "evidence": "simulated",
        "measures": answer(account).before_after.to_dict("index"),
    }
