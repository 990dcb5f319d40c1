"""The plan, in words."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from acb.account import Account, once
from acb.agents import agent_name
from acb.lab import plan as lab
from acb.lab.replay import replays
from acb.lab.whatif import GOOD_COST
from acb.report.blocks import Block, Bullets, Heading, Text
from acb.report.replay_notes import restart_notes
from acb.words import catalogue, is_missing, literal, money, percent, plain

STOPPED = 0.001  # of a repair's saving. With no more in the later half, the fault has not come back
WORTH_A_WORD = 0.05  # with no step to advise, the short form names a rejected change from this share of the bill


def _amount(account: Account, saving: float, share: float) -> dict[str, str]:
    return {"saving": money(abs(saving), account.settings.currency), "share": percent(abs(share))}


def action_name(account: Account, step: Any) -> str:
    """What to do, in a few words."""
    name = account.say(f"action.{step.action}", value=step.value)
    if len(lab.plan(account).errors) > 1:
        return account.say("plan.in_agent", agent=agent_name(step.source, account.settings.lang), action=name)
    return name


def _how(account: Account, step: Any) -> str:
    way, values, older_way = step.offer
    key = f"how.{way}" if f"how.{way}" in catalogue() else "how.plainly"
    said = [account.say(key, setting=literal(step.setting) if key != "how.plainly" else step.setting, **values)]
    if older_way:
        said += [account.say("older.needs", **values), account.say(f"older.{older_way}", **values)]
    return account.say("space").join(said)


def _drawback(account: Account, step: Any) -> str:
    if step.offer.way in ("resume_bug", "billing_header"):
        return account.say("drawback.no_drawback")
    if "lifetime" in step.action:
        return account.say("drawback.longer" if step.offer.values["ttl"] == "1h" else "drawback.shorter")
    if step.action.startswith("summary") and not step.restarts:
        return account.say("drawback.larger_window")
    is_said = step.action == "summary_every" or is_missing(step.turns_between)
    turns = "" if is_said else account.say("plan.turns", turns=max(round(step.turns_between), 1))
    key = "summary_at" if step.action == "summary_every" else step.action
    return account.say(f"drawback.{key}", times=step.restarts, requests=step.requests_between, turns=turns)


def _step(account: Account, step: Any) -> str:
    gain = account.say("plan.step", action=action_name(account, step), **_amount(account, step.saving, step.share))
    stopped = [account.say("plan.stopped")] if step.later <= STOPPED * step.saving else []
    return "\n".join([gain, _how(account, step), _drawback(account, step), *stopped])


def _together(account: Account, found: lab.Plan, shown: int) -> str:
    numbers = [number for number, combined in enumerate(found.steps.combined, 1) if combined]
    amount = _amount(account, found.together, found.together_share)
    if len(numbers) == 1:
        return account.say("plan.overlap")
    key = "plan.together" if max(numbers) <= shown else "plan.together_with_more"
    return account.say(key, steps=" + ".join(map(str, numbers)), **amount)


def _rejection(account: Account, trial: Any) -> str:
    reason = trial.reason
    if reason == "not_in_both_halves":
        reason = "only_earlier" if trial.earlier > 0 else "only_later"
    turns = max(round(trial.turns_between), 1) if reason == "too_often" else 0
    why = account.say(f"rejected.{reason}", turns=turns, **_amount(account, trial.saving, trial.share))
    return account.say("plan.rejected", action=action_name(account, trial), why=why)


def _notes(account: Account, found: lab.Plan) -> Iterator[str]:
    for replay in account.remember(replays):
        if not is_missing(error := found.errors[replay.source]):
            key = "plan.error" if abs(error) <= GOOD_COST else "plan.large_error"
            yield account.say(key, agent=agent_name(replay.source, account.settings.lang), error=error)
        if found.steps.action[found.steps.source == replay.source].str.match("summary|handoff").any():
            yield from restart_notes(account, replay)
    if len(found.steps):
        yield account.say("plan.checked")
        yield account.say("whatif.assumption")


def _why_no_steps(account: Account, found: lab.Plan) -> str:
    if not found.errors:
        return account.say("needs.replay")
    return account.say("plan.unpriced" if all(map(is_missing, found.errors.values())) else "plan.nothing")


def plan_blocks(account: Account, top: int | None = None) -> list[Block]:
    """With `top`, the short form: that many steps, and none of the small print."""
    account = once(account)
    found, is_short = lab.plan(account), top is not None
    steps, rejected = found.steps.iloc[:top], found.rejected
    blocks: list[Block] = [Heading(account.say("plan.heading"))]
    if found.steps.empty:
        blocks.append(Text(_why_no_steps(account, found)))
    else:
        items = [_step(account, step) for step in steps.itertuples()]
        if not is_short:
            commands = (literal(" ".join(["acb whatif PATH", *arguments])) for arguments in steps.whatif)
            items = [f"{item}\n{command}" for item, command in zip(items, commands, strict=True)]
        blocks.append(Bullets(items, numbered=True))
    if len(steps) > 1 or found.steps.combined.sum() > 1:
        blocks.append(Text(_together(account, found, len(steps))))
    if steps.action.str.match("summary|handoff").any():
        blocks.append(Text(account.say("plan.quality"), "note"))
    if "operit" in found.errors and account.whole().messages.empty:
        blocks.append(Text(account.say("plan.screens_unread"), "note"))
    if is_short:
        rejected = rejected[(rejected.share >= WORTH_A_WORD) & steps.empty].head(1)
    if len(rejected):
        reasons = [_rejection(account, trial) for trial in rejected.itertuples()]
        blocks += [Text(account.say("plan.not_advised")), Bullets(reasons)]
    return blocks if is_short else [*blocks, *(Text(note, "note") for note in dict.fromkeys(_notes(account, found)))]


def plan_sentence(account: Account) -> str:
    """One sentence on the best saving, or "" if there is none."""
    account = once(account)
    for best in lab.plan(account).steps.head(1).itertuples():
        step: Any = best
        name = action_name(account, step)
        return account.say("plan.best", action=name[0].lower() + name[1:], **_amount(account, step.saving, step.share))
    return ""


def plan(account: Account) -> pd.DataFrame:
    """The changes that would save money, largest saving first. All figures are simulated.

    `action` and `value` are the policy, for the agent `source`. `saving` is net, in the chosen currency, and `share`
    is that over the bill, from 0 to 1. `setting` is what to set, and `text` the whole step in words. `whatif` lists the
    arguments with which `acb whatif` gives the same saving. `earlier` and `later` split the saving between the halves
    of the history. `restarts` counts the step's summaries or hand-offs, which come `turns_between` turns and
    `requests_between` requests apart. Savings overlap: `combined` marks the steps that are worth taking together.
    """
    account = once(account)
    steps = lab.plan(account).steps
    texts = [plain(_step(account, step)) for step in steps.itertuples()]
    return steps.drop(columns="offer").assign(text=pd.array(texts, dtype="str"))


def plan_json(account: Account) -> list[dict[str, Any]]:
    steps = plan(account)
    return [dict(zip(steps.columns, step, strict=True)) for step in steps.itertuples(index=False)]
