"""The answer to "did it work?", in words."""

from datetime import date
from typing import Any

import pandas as pd

from acb.account import Account
from acb.agents import version_number
from acb.answer import Answer
from acb.answer.advice import InForce
from acb.answer.outcome import COST, Outcome, credited, measures_to_show, outcome_of
from acb.diagnosis.causes import CAUSES
from acb.period import shown, start_of
from acb.present.text import Block, Heading, Table, Text
from acb.present.text.clauses import amount, clock, measure_name, sentences, source_name, with_range
from acb.replay.fix import Fix
from acb.replay.fix.changes import TWICE, Change, Seen, local_day
from acb.replay.remedies import REMEDIES
from acb.stats.before_after import also_changed
from acb.words import is_missing, percent, phrase, plain

OUTCOMES = {
    Outcome.WORKED: phrase(
        "It worked: it has saved {saving} since {date} (simulated{range}). Those requests cost "
        "{cost}; the old way, {old}."
    ),
    Outcome.DEARER: phrase(
        "It did not pay: it has cost {loss} more since {date} (simulated{range}). Those requests "
        "cost {cost}; the old way, {old}."
    ),
    Outcome.STOPPED_UNPRICED: phrase(
        "It worked: the fault has stopped since {date}. With no price, the saving is not known."
    ),
    Outcome.CHANGED_UNPRICED: phrase(
        "The change took effect from {date}. With no price, its saving is not known."
    ),
    Outcome.LATER_SAVED: phrase(
        "Cannot tell for sure: the log shows a change, but not within a day of {date}. If that "
        "change is yours, it has saved {saving} (simulated{range})."
    ),
    Outcome.LATER_DEARER: phrase(
        "Cannot tell for sure: the log shows a change, but not within a day of {date}. If that "
        "change is yours, it has cost {loss} more (simulated{range})."
    ),
    Outcome.LATER_UNPRICED: phrase(
        "Cannot tell for sure: the log shows a change, but not within a day of {date}. With no "
        "price, its saving is not known."
    ),
    Outcome.HANDED_OFF_SAVED: phrase(
        "Cannot tell for sure: in a log, a hand-off looks like a shorter task. If you did hand "
        "off from {date} on, it has saved {saving} (simulated{range})."
    ),
    Outcome.HANDED_OFF_DEARER: phrase(
        "Cannot tell for sure: in a log, a hand-off looks like a shorter task. If you did hand "
        "off from {date} on, it has cost {loss} more (simulated{range})."
    ),
    Outcome.HANDED_OFF_UNPRICED: phrase(
        "Cannot tell whether you handed off from {date} on: in a log, that looks like a shorter "
        "task. With no price, the saving is not known."
    ),
    Outcome.UPGRADED_SAVED: phrase(
        "Cannot tell for sure: the log shows a change, but it came with another version of the "
        "agent. If that change is yours, it has saved {saving} (simulated{range})."
    ),
    Outcome.UPGRADED: phrase(
        "Cannot tell for sure: the log shows a change, but it came with another version of the "
        "agent."
    ),
    Outcome.TOO_FEW_SHOW_IT: phrase(
        "Cannot tell yet: it needs {least} conversations that could show the change on each side "
        "of {date}, and has {before} before and {after} after."
    ),
    Outcome.ONE_BAD_DAY: phrase(
        "No clear change on {date}: the misses before it came on one bad day, {last_bad}, and "
        "were no lasting fault."
    ),
    Outcome.MAYBE_CHANCE: phrase(
        "Cannot tell a fix from chance: misses are fewer since {date}, but there are too few days "
        "to go by. They were high on {bad} {bad:day/days} before it, the last on {last_bad}."
    ),
    Outcome.ONE_SIDE: phrase(
        "Cannot tell whether it worked: that needs requests with a cache figure both before "
        "{date} and from then on."
    ),
    Outcome.UNLIKE: phrase(
        "Cannot tell whether it worked: the requests before and from {date} are too unlike to "
        "compare, as turn sums and single requests are."
    ),
    Outcome.TOO_FEW: phrase(
        "Too early to tell: it needs {least} conversations on each side of {date}, and has "
        "{before} before and {after} after."
    ),
    Outcome.UNCLEAR: phrase(
        "No clear change on {date}: on that day the log shows no new threshold, cap or cache "
        "lifetime, no smaller start, and no fault that stopped. The bill also moves with the "
        "amount of work."
    ),
    Outcome.MIXED: phrase(
        "The result from {date} on is mixed, and the log shows no change on that day that would "
        "explain it."
    ),
    Outcome.BETTER: phrase(
        "Cannot tell: the figures are better since {date}, but the log shows no change on that "
        "day that would explain it."
    ),
    Outcome.WORSE: phrase(
        "It got worse: the figures since {date} are worse than those before it, though the log "
        "shows no change on that day that would explain it."
    ),
}
CHANGES = {
    "threshold": phrase(
        "{agent}'s prompts used to reach {before:,} tokens, and are now summarised at about "
        "{after:,}."
    ),
    "handoff": phrase(
        "{agent}'s chats used to reach {before:,} tokens. Now they end at about {after:,}, and "
        "another soon starts."
    ),
    "main_lifetime": phrase("{agent}'s cache lifetime went from {before:g} to {after:g} minutes."),
    "subagent_lifetime": phrase(
        "The cache lifetime of {agent}'s subagents went from {before:g} to {after:g} minutes."
    ),
    "start": phrase(
        "{agent}'s chats used to start with about {before:,.0f} tokens, and now start with "
        "{after:,.0f}."
    ),
    "cap": phrase(
        "Some of {agent}'s tool results used to reach {before:,.0f} tokens, and are now cut: none "
        "is over {after:,.0f}."
    ),
    "fault": phrase(
        "{agent}'s misses (mostly: {cause}) fell from {before:.1%} to {after:.1%} of what could "
        "be read."
    ),
}
WARNINGS = {
    "models": phrase("Warning: the models in use changed too, which may be the cause."),
    "prices": phrase("Warning: prices changed too, which moves the cost by itself."),
}


def _level(account: Account, name: str, value: float) -> str:
    return amount(account, value) if name == COST else percent(value)


def _change(account: Account, name: str, value: float) -> str:
    if name != COST:
        return account.say("{points:+z.1f} points", points=100 * value)
    return ("+" if value > 0 else "") + amount(account, value)


def _worded(account: Account, name: str, row: pd.Series) -> dict[str, str]:
    """A row of `before_after`."""
    low = _change(account, name, row.low).partition(" ")[0]  # the unit stands once
    high = _change(account, name, row.high)
    return {
        "measure": measure_name(account, name),
        "before": _level(account, name, row.raw_before),
        "after": _level(account, name, row.raw_after),
        "change": _change(account, name, row.change),
        "interval": "" if pd.isna(row.low) else f"{low} … {high}",
    }


def fix_table(answer: Answer) -> list[list[str]]:
    """The header, then each measure as logged and like for like. Empty with nothing to compare."""
    table = measures_to_show(answer)
    if table.empty:
        return []
    header = answer.say("Measure|Before|After|Like-for-like change|95% interval").split("|")
    rows = [list(_worded(answer, str(name), row).values()) for name, row in table.iterrows()]
    return [header, *rows]


def _version(logged: str) -> str:
    """Its numbers alone, since the rest is anyone's text."""
    return ".".join(map(str, version_number(logged)))


def _when(account: Account, seen: Seen) -> str:
    old = _version(seen.old_version)
    new = _version(seen.new_version)
    if not new:
        return account.say("The log shows it from {day}.", day=seen.day)
    if old and old != new:
        return account.say(
            "The log shows it from {day}, when the version went from {old} to {new}.",
            day=seen.day,
            old=old,
            new=new,
        )
    return account.say("The log shows it from {day}, on version {new}.", day=seen.day, new=new)


def _what_changed(account: Account, change: Change) -> str:
    what = account.say(
        CHANGES[change.name],
        agent=source_name(account, change.source),
        before=change.before,
        after=change.after,
        cause=account.say(CAUSES[change.cause].label) if change.cause else "",
    )
    return sentences(account, what, _when(account, change.seen))


def _money(account: Account, fix: Fix) -> dict[str, str]:
    return {
        "saving": amount(account, fix.saving),
        "loss": amount(account, -fix.saving),
        "cost": amount(account, fix.cost),
        "old": amount(account, fix.old_cost),
        "range": with_range(account, fix),
    }


def _outcome_sentence(answer: Answer, fix: Fix, outcome: Outcome, asked: date) -> str:
    since = asked if fix.start == start_of(asked) else local_day(fix.start)
    before, after = fix.conversations
    bad_days = fix.bad_days.index[fix.bad_days]
    return answer.say(
        OUTCOMES[outcome],
        date=shown(since),
        bad=len(bad_days),
        last_bad=max(bad_days, default=""),
        before=before,
        after=after,
        least=max(answer.settings.min_conversations, TWICE),
        **_money(answer, fix),
    )


def _figures_sentence(answer: Answer) -> str:
    table = answer.before_after.loc[["hit_rate", COST]].dropna(subset="change")
    figures = [
        answer.say(
            "the {measure} went from {before} to {after} ({change}, allowing for the length of "
            "conversations)",
            **_worded(answer, str(name), row),
        )
        for name, row in table.iterrows()
    ]
    joined = answer.say(", and ").join(figures)
    return answer.say("Before and after ({evidence}): {figures}.", figures=joined)


def fix_sentence(answer: Answer) -> str:
    """Whether the change made on `fix_date` paid, what the log shows, and what else changed."""
    fix = answer.fix
    asked = answer.settings.fix_date
    if not (fix and asked):
        return answer.say(
            "To see whether a change paid, set fix_date to the day on which you made it."
        )
    if answer.is_export_alone:
        return answer.say(
            "An export cannot show whether a change paid, since it names no conversation. Compare "
            "its days before and after."
        )
    outcome = outcome_of(answer, fix)
    said = [_outcome_sentence(answer, fix, outcome, asked)]
    said += [_what_changed(answer, change) for change in fix.changes]
    if not fix.changes and outcome not in (Outcome.ONE_SIDE, Outcome.UNLIKE):
        said.append(_figures_sentence(answer))
    if not fix.changes and fix.elsewhere:
        said.append(answer.say("What the log does show came at another time."))
        said += [_what_changed(answer, change) for change in fix.elsewhere]
    # A replay has the same models and prices on both of its sides, so it needs no warning.
    if not fix.is_plain and not answer.before_after.empty:
        changed = also_changed(answer, asked)
        said += [answer.say(warning) for name, warning in WARNINGS.items() if changed[name]]
    return plain(sentences(answer, *said))


def in_force_sentence(account: Account, found: InForce) -> str:
    """A remedy that is set already, with its result since the logs show it."""
    action = account.say(REMEDIES[found.remedy].action, value=found.value)
    fix = found.result
    if not fix:
        return account.say(
            "Already set: “{action}”. No request here goes against it, so there is no “before” to "
            "compare with.",
            action=action,
        )
    _, conversations_since = fix.conversations
    has_result = fix.is_plain and not is_missing(fix.saving)
    if has_result and fix.saving > 0:
        english = phrase(
            "Already set: “{action}”. It has saved {saving} since the logs show it, from {since} "
            "(simulated{range})."
        )
    elif has_result:
        english = phrase(
            "Already set: “{action}”. It has cost {loss} more since the logs show it, from "
            "{since} (simulated{range})."
        )
    elif conversations_since:
        english = phrase(
            "Already set: “{action}”. The logs have kept to it since {since}, but too few chats "
            "show its effect to give a result."
        )
    else:
        english = phrase(
            "Already set: “{action}”. The logs do not show it yet; it may need a new session."
        )
    return account.say(english, action=action, since=clock(found.since), **_money(account, fix))


def fix_blocks(answer: Answer) -> list[Block]:
    """Nothing without the setting `fix_date`."""
    asked = answer.settings.fix_date
    if not asked:
        return []
    heading = answer.say("Before and after {date}", date=shown(asked))
    blocks: list[Block] = [Heading(heading), Text(fix_sentence(answer))]
    if table := fix_table(answer):
        header, *rows = table
        blocks.append(Table(header, rows))
    return blocks


def fix_json(answer: Answer, fix: Fix) -> dict[str, Any]:
    logged = [
        {
            "change": change.name,
            "day": str(change.seen.day),
            "version": _version(change.seen.new_version) or None,
        }
        for change in fix.changes or fix.elsewhere
    ]
    return {
        "worked": outcome_of(answer, fix).worked,
        "sentence": fix_sentence(answer),
        **credited(fix),
        "changes": [change.name for change in fix.changes],
        "logged": logged,
        "evidence": "simulated",
        "measures": answer.before_after.to_dict("index"),
    }
