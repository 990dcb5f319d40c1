"""The plan, in words."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from acb.account import Account, narrowing, once
from acb.agents import Setting
from acb.answer import answer
from acb.answer.advice import Advice, to_paste
from acb.diagnosis.frame import diagnosed, reported
from acb.lab.plan import Step
from acb.lab.remedies import REMEDIES
from acb.lab.replay import Replay
from acb.lab.summaries import DOUBT, REREAD_REQUESTS
from acb.lab.whatif import GOOD_COST, conversation_errors
from acb.providers import HOUR, MINUTE
from acb.report import Block, Bullets, Heading, Text
from acb.report.before_after import in_force_sentence
from acb.report.names import amount, if_any, in_its_words, sentences, source_name, with_range
from acb.units import units
from acb.words import is_missing, literal, percent, plain

STOPPED = 0.001  # of a repair's saving. With no more in the later half, the fault has not come back
WORTH_A_WORD = 0.05  # with no step to advise, the first screen names a rejected change from this share of the bill
NOTICEABLE_PACE = 1.05
LONG_ENOUGH = 60  # days of logs, for a month on each side of a change
COLUMNS = [
    *("action", "saving", "share", "setting", "whatif", "source", "value", "earlier", "later", "restarts"),
    *("turns_between", "requests_between", "combined", "text", "low", "high", "already_set"),
]


def _share(saving: float, whole: float) -> str:
    """A large saving is too uncertain for a decimal."""
    share = saving / whole
    return f"{share:.0%}" if share >= 0.1 else percent(share)


def gain(account: Account, saving: float, whole: float | None = None) -> dict[str, str]:
    """A saving and its share. Where that share is not of the cost that is shown, it says what it is of.

    The sign is kept. So a sentence that says "costs more" passes the saving negated.
    """
    whole = whole or answer(account).plan.bill
    share = _share(saving, whole)
    if share != _share(saving, reported(account).cost.sum()):
        share = account.say("plan.with_unlogged", share=share, whole=amount(account, whole))
    return {"saving": amount(account, saving), "share": share}


def action_name(account: Account, step: Step) -> str:
    """What to do, in a few words."""
    name = in_its_words(account, "action", [f"mend_{step.mend}", step.action], "", value=step.value)
    if len(answer(account).plan.errors) > 1:
        return account.say("plan.in_agent", agent=source_name(account, step.replay.source), action=name)
    return name


def setting_text(account: Account, step: Step, setting: Setting | None = None) -> tuple[str, bool]:
    """What to set, and whether that is to be pasted as it is."""
    advice = answer(account).advice[step.replay.source]
    agent, setting = advice.agent, setting or advice.setting(step.action)
    keys = advice.keys(step, setting)
    if keys and setting.goes_in != "sentence":
        return to_paste(agent, setting, keys), True
    if step.mend == "upgrade":
        return account.say("upgrade.setting", agent=agent.name, to=advice.upgrade()), False
    if step.mend:
        return account.say(f"mend.{step.mend}").rstrip(".。"), False
    commands = {"summarise": agent.summary_command, "new_chat": agent.new_chat_command}
    variants = {"_off": keys.get("on") is False, "_typed": all(commands.values()), "": True}
    ways = [step.action + ending for ending, fits in variants.items() if fits]
    return in_its_words(account, "setting", ways, agent.source, value=step.value, **commands, **keys), False


def _instruction(account: Account, advice: Advice, step: Step, setting: Setting, private: bool) -> str:
    text, is_pasted = setting_text(account, step, setting)
    if not is_pasted:
        return account.say("how.plainly", setting=text)
    file = literal(advice.file if private and advice.file else advice.agent.settings_file)
    lines = text.split("\n")
    # Further down in a TOML file, a bare key would fall into a table.
    at_top = advice.agent.settings_file.endswith(".toml") and not text.startswith("[")
    key = "variable" if setting.goes_in == "environment" else "at_top" if at_top else "lines" if lines[1:] else "file"
    return account.say(f"how.{key}", file=file, setting="\n".join(map(literal, lines)))


def how_to(account: Account, step: Step, private: bool = False) -> str:
    advice = answer(account).advice[step.replay.source]
    setting = advice.setting(step.action)
    said = [_instruction(account, advice, step, setting, private)]
    if advice.is_set(step):
        return sentences(account, account.say("how.already_set"), *said)
    if (now := advice.set_value(step.action)) and now != step.value:
        said.append(account.say("how.set_otherwise", action=account.say(f"action.{step.action}", value=now)))
    said.append(if_any(account, "how.overridden", keys=", ".join(map(literal, advice.overridden_by(step)))))
    if _needs_upgrade(advice, step) and not step.mend:
        said.append(upgrade_sentence(account, advice, "step"))
        if setting.older and advice.lacks(setting) and not advice.lacks(setting.older):
            text, is_pasted = setting_text(account, step, setting.older)
            said.append(
                account.say(
                    "how.older_variable" if is_pasted else "how.older", setting=literal(text) if is_pasted else text
                )
            )
    return sentences(account, *said)


def _needs_upgrade(advice: Advice, step: Step) -> bool:
    return (advice.lacks(advice.setting(step.action)) and bool(advice.keys(step))) or step.mend == "upgrade"


def upgrade_sentence(account: Account, advice: Advice, form: str) -> str:
    version = ".".join(map(str, advice.version))
    return account.say(f"upgrade.{form}", agent=advice.agent.name, version=version, to=advice.upgrade())


def _catch(account: Account, step: Step) -> str:
    pace, policy = step.frequency, step.policy
    if lifetime := policy.main_lifetime or policy.subagent_lifetime:
        return account.say("catch.longer" if MINUTE * lifetime >= HOUR else "catch.shorter")
    if policy.moves_restarts and not pace.restarts:
        return account.say("catch.larger_window")
    names = [f"mend_{step.mend}", "mend"] if step.mend else [step.action]
    said = in_its_words(account, "catch", names, "", times=pace.restarts, requests=pace.requests)
    if policy.own_summaries or pace.summaries >= pace.summaries_now:
        return said
    return sentences(account, said, account.say("catch.fewer_than_now", now=pace.summaries_now))


def _check_later(account: Account, advice: Advice) -> str:
    said = in_its_words(account, "later", ["check"], advice.agent.source, command=literal("acb check --fix-date DATE"))
    if (days := advice.keeps_logs_for()) is None or days >= LONG_ENOUGH or not advice.agent.keeps_logs:
        return said
    about = {"agent": advice.agent.name, "days": days, "setting": literal(advice.agent.keeps_logs[1])}
    return sentences(account, said, account.say("later.logs", **about))


def step_lines(account: Account, step: Step, private: bool = False) -> list[str]:
    """What it saves, how to take it, what it costs besides, and how to check it later."""
    key = "plan.step" if step.combined else "plan.alternative"
    spread = with_range(account, step)
    stopped = account.say("plan.stopped") if step.later <= STOPPED * step.saving else ""
    return [
        account.say(key, action=action_name(account, step), range=spread, **gain(account, step.saving)),
        how_to(account, step, private),
        sentences(account, _catch(account, step), stopped),
        _check_later(account, answer(account).advice[step.replay.source]),
    ]


def _short_ids(account: Account) -> pd.Series:
    """Of its conversations, but for subagents of those: `--conversation` adds them."""
    rows = diagnosed(account)[["number", "session"]].dropna().drop_duplicates()
    chats = rows.number[(rows.number == rows.session) | ~rows.session.isin(rows.number)]
    return account.whole().conversations.set_index("number").short_id[chats]


def whatif_arguments(account: Account, step: Step, private: bool = True) -> list[str]:
    """The options with which `acb whatif` gives this step's saving. A project's name is `private`."""
    remedy, settings, where = REMEDIES[step.action], account.settings, narrowing(account)
    options = {
        "--agent": [step.replay.source] if account.whole().requests["source"].nunique() > 1 else (),
        "--since": filter(None, [settings.since]),
        "--until": filter(None, [settings.until]),
        "--project": [name if private else "PROJECT" for name in where.get("project", ())],
        "--conversation": _short_ids(account) if "conversation" in where else (),
    }
    narrowed = (word for option, values in options.items() for value in values for word in (option, str(value)))
    return [remedy.flag, str(step.value), *narrowed] if remedy.unit else [remedy.flag, *narrowed]


def _rejection(account: Account, step: Step) -> str:
    pace, reason = step.frequency, step.objection
    if reason == "too_often" and REMEDIES[step.action].by_hand:
        reason = "too_often_by_hand"
    money = gain(account, -step.saving if reason == "loses" else step.saving)
    why = account.say(f"rejected.{reason}", turns=pace.turns_between, requests=pace.requests_between, **money)
    return account.say("plan.rejected", action=action_name(account, step), why=why)


def restart_notes(account: Account, replay: Replay) -> Iterator[str]:
    """What a replay had to assume about summaries and hand-offs."""
    requests, summaries, agent = replay.requests, replay.summaries, source_name(account, replay.source)
    if not requests.after_summary.any():
        yield account.say("whatif.size_assumed", agent=agent, tokens=summaries.summary_tokens)
    if not (requests.summary_written >= 0).any() or replay.chats.unlogged.any():
        key = "whatif.cached_call_modelled" if summaries.call_is_cached else "whatif.call_modelled"
        yield account.say(key, agent=agent, tokens=summaries.call_output)
    if summaries.after_handoff >= NOTICEABLE_PACE:
        key = "whatif.rereading" if summaries.pace_is_measured else "whatif.rereading_assumed"
        paces = {"summary": summaries.after_summary, "handoff": summaries.after_handoff}
        yield account.say(key, agent=agent, requests=REREAD_REQUESTS, **paces)
    yield account.say("plan.range", doubt=DOUBT)
    yield account.say("plan.quality")


def _error_note(account: Account, source: str, error: float) -> str:
    key = "plan.error" if abs(error) <= GOOD_COST else "plan.large_error"
    ours, trivial = conversation_errors(answer(account).advice[source].replay)
    each = "" if is_missing(ours) else account.say("plan.each_error", ours=ours, trivial=trivial)
    return sentences(account, account.say(key, agent=source_name(account, source), error=error), each)


def plan_notes(account: Account) -> list[str]:
    """The small print."""
    found = answer(account).plan
    notes = [_error_note(account, source, error) for source, error in found.errors.items() if not is_missing(error)]
    for step in found.steps:
        notes += restart_notes(account, step.replay) if step.policy.moves_restarts else []
    notes += [account.say("plan.checked"), account.say("whatif.assumption")] if found.steps else []
    return list(dict.fromkeys(notes))


def _under_the_plan(account: Account, shown: list[Step]) -> Iterator[Text]:
    """What is set already, and an upgrade that none of the `shown` steps asks for."""
    for advice in answer(account).advice.values():
        yield from (Text(in_force_sentence(account, found)) for found in advice.in_force())
        if others := advice.files[1:]:
            yield Text(account.say("plan.other_homes", agent=advice.agent.name, count=len(others)))
        if advice.is_unreadable:
            yield Text(account.say("plan.settings_unreadable", file=literal(advice.agent.settings_file)))
        asked = any(_needs_upgrade(advice, step) for step in shown if step.replay is advice.replay)
        if not asked and advice.open_bugs():
            yield Text(upgrade_sentence(account, advice, "note"))


def _no_steps(account: Account) -> Text:
    if not (errors := answer(account).plan.errors):
        return Text(account.say("needs.replay"))
    if answer(account).totals.cost == 0:
        return Text(account.say("plan.free"))
    return Text(account.say("plan.unpriced" if all(map(is_missing, errors.values())) else "plan.nothing"))


def best_step(account: Account) -> Step | None:
    """The step that saves most, of those that are not set already."""
    found = answer(account)
    return next((step for step in found.plan.steps if not found.advice[step.replay.source].is_set(step)), None)


def best_step_blocks(account: Account, private: bool = False) -> list[Block]:
    """For the first screen."""
    found = answer(account).plan
    if not (best := best_step(account)):
        near_miss = [step for step in found.rejected[:1] if step.saving >= WORTH_A_WORD * found.bill]
        tried = [Text(account.say("plan.tried", step=_rejection(account, step))) for step in near_miss]
        return [*([] if found.steps else [_no_steps(account)]), *tried, *_under_the_plan(account, [])]
    lead, *lines = step_lines(account, replace(best, combined=True), private)
    key = "plan.more" if sum(step.combined for step in found.steps) > 1 else "plan.more_alternatives"
    more = if_any(account, key, steps=len(found.steps) - 1, saving=amount(account, found.together))
    return [
        Text(account.say("plan.best_heading", step=lead), "heading"),
        Bullets([*lines, more] if more else lines),
        *_under_the_plan(account, [best]),
    ]


def plan_blocks(account: Account, private: bool = False) -> list[Block]:
    """Every step, and what was tried in vain. `private` gives paths, and the commands that repeat each replay."""
    account = once(account)
    found, items, later = answer(account).plan, [], dict[str, str]()
    for step in found.steps:
        command = shlex.join(["acb", "whatif", "PATH", *whatif_arguments(account, step)])
        shows_command = private and step.replay.source != "operit"  # its users have a phone
        *lines, later[step.replay.source] = step_lines(account, step, private)
        items.append("\n".join([*lines, literal(command)] if shows_command else lines))
    numbers = [str(number) for number, step in enumerate(found.steps, 1) if step.combined]
    together = len(numbers) > 1 and account.say(
        "plan.together", steps=" + ".join(numbers), **gain(account, found.together)
    )
    rejected = [_rejection(account, step) for step in found.rejected]
    return [
        Heading(account.say("plan.heading")),
        Bullets(items, numbered=True) if items else _no_steps(account),
        Text(together or ""),
        *map(Text, dict.fromkeys(later.values())),
        *_under_the_plan(account, found.steps),
        Text(account.say("plan.not_advised") if rejected else ""),
        Bullets(rejected),
    ]


def plan_sentence(account: Account) -> str:
    """One sentence on the best saving, or "" if there is none."""
    if not (step := best_step(account := once(account))):
        return ""
    name = action_name(account, step)
    return account.say("plan.best", action=name[0].lower() + name[1:], **gain(account, step.saving))


def plan_json(account: Account, private: bool = True) -> list[dict[str, Any]]:
    found = answer(account)
    rows = [
        vars(step)
        | step.frequency._asdict()
        | {
            "saving": step.saving,
            "low": step.low,
            "high": step.high,
            "share": step.saving / found.plan.bill,
            "setting": plain(setting_text(account, step)[0]),
            "whatif": whatif_arguments(account, step, private),
            "source": step.replay.source,
            "text": plain("\n".join(step_lines(account, step))),
            "already_set": found.advice[step.replay.source].is_set(step),
        }
        for step in found.plan.steps
    ]
    return [{name: row[name] for name in COLUMNS} for row in rows]


@units(saving="money", low="money", high="money", earlier="money", later="money")
def plan(account: Account) -> pd.DataFrame:
    """The changes that would save money, largest saving first. All figures are simulated.

    `action` and `value` are the policy, for the agent `source`. `saving` is net, in the chosen currency; `low` and
    `high` are the same under the least and the most favourable assumptions; `share` is the saving over the bill, from
    0 to 1. `setting` is what to set, `already_set` says that the agent's settings hold it, and `text` is the whole step
    in words. `whatif` lists the arguments with which `acb whatif` gives the same saving. `earlier` and `later` split
    the saving between the halves of the history. `restarts` counts the step's summaries or hand-offs, which come
    `turns_between` turns and `requests_between` requests apart. Savings overlap: `combined` marks the steps that are
    worth taking together, and the others are alternatives to those.
    """
    rows = plan_json(once(account))
    return pd.DataFrame(rows, columns=COLUMNS).assign(value=pd.Series([row["value"] for row in rows], dtype=object))
