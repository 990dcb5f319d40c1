"""The plan, in words."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from acb.account import Account, narrowing
from acb.agents.record import Setting
from acb.answer import Answer
from acb.answer.advice import Advice, to_paste
from acb.diagnosis.frame import diagnosed, reported
from acb.present.text import Block, Bullets, Heading, Text
from acb.present.text.clauses import (
    amount,
    if_any,
    in_its_words,
    sentences,
    source_name,
    with_range,
)
from acb.present.text.did_it_work import in_force_sentence
from acb.providers import HOUR, MINUTE
from acb.replay.planner import Step
from acb.replay.policies import GOOD_COST, conversation_errors
from acb.replay.remedies import REMEDIES
from acb.replay.runs import Replay
from acb.replay.summary_sizes import DOUBT, REREAD_REQUESTS
from acb.units import units
from acb.words import is_missing, literal, percent, phrase, plain

STOPPED = 0.001  # of a repair's saving. With no more in the later half, the fault has not come back
# With no step to advise, the first screen names a rejected change from this share of the bill
WORTH_A_WORD = 0.05
NOTICEABLE_PACE = 1.05
LONG_ENOUGH = 60  # days of logs, for a month on each side of a change
COLUMNS = [
    *(
        "action",
        "saving",
        "share",
        "setting",
        "whatif",
        "source",
        "value",
        "earlier",
        "later",
        "restarts",
    ),
    *("turns_between", "requests_between", "combined", "text", "low", "high", "already_set"),
]


def _share(saving: float, whole: float) -> str:
    """A large saving is too uncertain for a decimal."""
    share = saving / whole
    return f"{share:.0%}" if share >= 0.1 else percent(share)


def gain(answer: Answer, saving: float, whole: float | None = None) -> dict[str, str]:
    """A saving and its share. Where that share is not of the cost that is shown, it says what it is
    of.

    The sign is kept. So a sentence that says "costs more" passes the saving negated.
    """
    whole = whole or answer.plan.bill
    share = _share(saving, whole)
    if share != _share(saving, reported(answer).cost.sum()):
        share = answer.say(
            "{share} of {whole}, counting unlogged summaries",
            share=share,
            whole=amount(answer, whole),
        )
    return {"saving": amount(answer, saving), "share": share}


def action_name(answer: Answer, step: Step) -> str:
    """What to do, in a few words."""
    name = in_its_words(answer, "action", [f"mend_{step.mend}", step.action], "", value=step.value)
    if len(answer.plan.errors) > 1:
        return answer.say(
            "{action}, in {agent}", agent=source_name(answer, step.replay.source), action=name
        )
    return name


def setting_text(answer: Answer, step: Step, setting: Setting | None = None) -> tuple[str, bool]:
    """What to set, and whether that is to be pasted as it is."""
    advice = answer.advice[step.replay.source]
    agent, setting = advice.agent, setting or advice.setting(step.action)
    keys = advice.keys(step, setting)
    if keys and setting.goes_in != "sentence":
        return to_paste(agent, setting, keys), True
    if step.mend == "upgrade":
        return answer.say(
            "Upgrade {agent} to {to} or later, which keeps the cache when you resume",
            agent=agent.name,
            to=advice.upgrade(),
        ), False
    if step.mend:
        return answer.say(f"mend.{step.mend}").rstrip(".。"), False
    commands = {"summarise": agent.summary_command, "new_chat": agent.new_chat_command}
    variants = {"_off": keys.get("on") is False, "_typed": all(commands.values()), "": True}
    ways = [step.action + ending for ending, fits in variants.items() if fits]
    return in_its_words(
        answer, "setting", ways, agent.source, value=step.value, **commands, **keys
    ), False


def _instruction(
    answer: Answer, advice: Advice, step: Step, setting: Setting, private: bool
) -> str:
    text, is_pasted = setting_text(answer, step, setting)
    if not is_pasted:
        return answer.say("{setting}.", setting=text)
    file = literal(advice.file if private and advice.file else advice.agent.settings_file)
    lines = text.split("\n")
    # Further down in a TOML file, a bare key would fall into a table.
    at_top = advice.agent.settings_file.endswith(".toml") and not text.startswith("[")
    key = (
        "variable"
        if setting.goes_in == "environment"
        else "at_top"
        if at_top
        else "lines"
        if lines[1:]
        else "file"
    )
    return answer.say(f"how.{key}", file=file, setting="\n".join(map(literal, lines)))


def how_to(answer: Answer, step: Step, private: bool = False) -> str:
    advice = answer.advice[step.replay.source]
    setting = advice.setting(step.action)
    said = [_instruction(answer, advice, step, setting, private)]
    if advice.is_set(step):
        return sentences(answer, answer.say("This is already set."), *said)
    if (now := advice.set_value(step.action)) and now != step.value:
        said.append(
            answer.say(
                "It now says: “{action}”.", action=answer.say(f"action.{step.action}", value=now)
            )
        )
    said.append(
        if_any(
            answer,
            phrase("Also remove {keys} there, which would override it."),
            keys=", ".join(map(literal, advice.overridden_by(step))),
        )
    )
    if _needs_upgrade(advice, step) and not step.mend:
        said.append(upgrade_sentence(answer, advice, "step"))
        if setting.older and advice.lacks(setting) and not advice.lacks(setting.older):
            text, is_pasted = setting_text(answer, step, setting.older)
            said.append(
                answer.say(
                    "Without upgrading, set the variable {setting}."
                    if is_pasted
                    else "Without upgrading: {setting}.",
                    setting=literal(text) if is_pasted else text,
                )
            )
    return sentences(answer, *said)


def _needs_upgrade(advice: Advice, step: Step) -> bool:
    return (
        advice.lacks(advice.setting(step.action)) and bool(advice.keys(step))
    ) or step.mend == "upgrade"


def upgrade_sentence(account: Account, advice: Advice, form: str) -> str:
    version = ".".join(map(str, advice.version))
    return account.say(
        f"upgrade.{form}", agent=advice.agent.name, version=version, to=advice.upgrade()
    )


def _catch(account: Account, step: Step) -> str:
    pace, policy = step.frequency, step.policy
    if lifetime := policy.main_lifetime or policy.subagent_lifetime:
        return account.say(
            "The catch: writes cost more, so it pays only while you pause as you do now."
            if MINUTE * lifetime >= HOUR
            else "The catch: after a pause, the first reply is slower."
        )
    if policy.moves_restarts and not pace.restarts:
        return account.say("The catch: longer prompts, which can slow the replies.")
    names = [f"mend_{step.mend}", "mend"] if step.mend else [step.action]
    said = in_its_words(account, "catch", names, "", times=pace.restarts, requests=pace.requests)
    if policy.own_summaries or pace.summaries >= pace.summaries_now:
        return said
    return sentences(
        account,
        said,
        account.say("That is fewer than the {now:,} that you have now.", now=pace.summaries_now),
    )


def _check_later(account: Account, advice: Advice) -> str:
    said = in_its_words(
        account,
        "later",
        ["check"],
        advice.agent.source,
        command=literal("acb check --fix-date DATE"),
    )
    if (
        (days := advice.keeps_logs_for()) is None
        or days >= LONG_ENOUGH
        or not advice.agent.keeps_logs
    ):
        return said
    about = {
        "agent": advice.agent.name,
        "days": days,
        "setting": literal(advice.agent.keeps_logs[1]),
    }
    return sentences(
        account,
        said,
        account.say(
            "{agent} deletes logs after {days} days: raise {setting} to keep the “before”.", **about
        ),
    )


def step_lines(answer: Answer, step: Step, private: bool = False) -> list[str]:
    """What it saves, how to take it, what it costs besides, and how to check it later."""
    key = "plan.step" if step.combined else "plan.alternative"
    spread = with_range(answer, step)
    stopped = (
        answer.say(
            "It did not occur in the later half of the history, so it may be mended already."
        )
        if step.later <= STOPPED * step.saving
        else ""
    )
    return [
        answer.say(
            key, action=action_name(answer, step), range=spread, **gain(answer, step.saving)
        ),
        how_to(answer, step, private),
        sentences(answer, _catch(answer, step), stopped),
        _check_later(answer, answer.advice[step.replay.source]),
    ]


def _short_ids(account: Account) -> pd.Series:
    """Of its conversations, but for subagents of those: `--conversation` adds them."""
    rows = diagnosed(account)[["number", "session"]].dropna().drop_duplicates()
    chats = rows.number[(rows.number == rows.session) | ~rows.session.isin(rows.number)]
    return account.whole().conversations.set_index("number").short_id[chats]


def whatif_arguments(account: Account, step: Step, private: bool = True) -> list[str]:
    """The options with which `acb whatif` gives this step's saving. A project's name is
    `private`."""
    remedy, settings, where = REMEDIES[step.action], account.settings, narrowing(account)
    options = {
        "--agent": [step.replay.source] if account.whole().requests["source"].nunique() > 1 else (),
        "--since": filter(None, [settings.since]),
        "--until": filter(None, [settings.until]),
        "--project": [name if private else "PROJECT" for name in where.get("project", ())],
        "--conversation": _short_ids(account) if "conversation" in where else (),
    }
    narrowed = (
        word
        for option, values in options.items()
        for value in values
        for word in (option, str(value))
    )
    return [remedy.flag, str(step.value), *narrowed] if remedy.unit else [remedy.flag, *narrowed]


def _rejection(answer: Answer, step: Step) -> str:
    pace, reason = step.frequency, step.objection
    if reason == "too_often" and REMEDIES[step.action].by_hand:
        reason = "too_often_by_hand"
    money = gain(answer, -step.saving if reason == "loses" else step.saving)
    why = answer.say(
        f"rejected.{reason}", turns=pace.turns_between, requests=pace.requests_between, **money
    )
    return answer.say("{action}: {why}", action=action_name(answer, step), why=why)


def restart_notes(account: Account, replay: Replay) -> Iterator[str]:
    """What a replay had to assume about summaries and hand-offs."""
    requests, summaries, agent = (
        replay.requests,
        replay.summaries,
        source_name(account, replay.source),
    )
    if not requests.after_summary.any():
        yield account.say(
            "{agent}: the log holds no summary, so one is taken to leave {tokens:,.0f} tokens.",
            agent=agent,
            tokens=summaries.summary_tokens,
        )
    if not (requests.summary_written >= 0).any() or replay.chats.unlogged.any():
        key = "whatif.cached_call_modelled" if summaries.call_is_cached else "whatif.call_modelled"
        yield account.say(key, agent=agent, tokens=summaries.call_output)
    if summaries.after_handoff >= NOTICEABLE_PACE:
        key = "whatif.rereading" if summaries.pace_is_measured else "whatif.rereading_assumed"
        paces = {"summary": summaries.after_summary, "handoff": summaries.after_handoff}
        yield account.say(key, agent=agent, requests=REREAD_REQUESTS, **paces)
    yield account.say(
        "A range runs from summaries {doubt} times as large and {doubt} times the reading again "
        "after them, to summaries 1/{doubt} as large and no reading again.",
        doubt=DOUBT,
    )
    yield account.say("The effect on the work's quality is not measured.")


def _error_note(answer: Answer, source: str, error: float) -> str:
    key = "plan.error" if abs(error) <= GOOD_COST else "plan.large_error"
    ours, trivial = conversation_errors(answer.advice[source].replay)
    each = (
        ""
        if is_missing(ours)
        else answer.say(
            "For one conversation it is typically off by {ours:.1%}, against {trivial:.1%} for "
            "simply assuming the others' hit rate.",
            ours=ours,
            trivial=trivial,
        )
    )
    return sentences(answer, answer.say(key, agent=source_name(answer, source), error=error), each)


def plan_notes(answer: Answer) -> list[str]:
    """The small print."""
    found = answer.plan
    notes = [
        _error_note(answer, source, error)
        for source, error in found.errors.items()
        if not is_missing(error)
    ]
    for step in found.steps:
        notes += restart_notes(answer, step.replay) if step.policy.moves_restarts else []
    notes += (
        [
            answer.say(
                "Each threshold and lifetime was picked by its saving on the earlier half of the "
                "requests, and also saves on the later half. That is a check, not an independent "
                "test: the values tried, and what the replay learns, come from the whole history."
            ),
            answer.say(
                "This assumes that the conversations would have gone the same way, and that any "
                "window fits the model."
            ),
        ]
        if found.steps
        else []
    )
    return list(dict.fromkeys(notes))


def _under_the_plan(answer: Answer, shown: list[Step]) -> Iterator[Text]:
    """What is set already, and an upgrade that none of the `shown` steps asks for."""
    for advice in answer.advice.values():
        yield from (Text(in_force_sentence(answer, found)) for found in advice.in_force())
        if others := advice.files[1:]:
            yield Text(
                answer.say(
                    "{count} cheaper {count:folder/folders} of {agent} here {count:has/have} "
                    "settings of {count:its/their} own. To see what is set there, check "
                    "{count:it/each} alone.",
                    agent=advice.agent.name,
                    count=len(others),
                )
            )
        if advice.is_unreadable:
            yield Text(
                answer.say(
                    "{file} could not be read, so what it already sets is not known.",
                    file=literal(advice.agent.settings_file),
                )
            )
        asked = any(_needs_upgrade(advice, step) for step in shown if step.replay is advice.replay)
        if not asked and advice.open_bugs():
            yield Text(upgrade_sentence(answer, advice, "note"))


def _no_steps(answer: Answer) -> Text:
    if not (errors := answer.plan.errors):
        return Text(
            answer.say(
                "A replay needs single requests with a cache figure. This history has only turn "
                "sums, or no such figure."
            )
        )
    if answer.totals.cost == 0:
        return Text(answer.say("These models cost nothing, so there is nothing to save."))
    return Text(
        answer.say(
            "No cost is known, so no saving can be worked out. Give the model's prices in acb.toml."
            if all(map(is_missing, errors.values()))
            else "No change of settings or habits can be trusted to save money here (simulated)."
        )
    )


def best_step(answer: Answer) -> Step | None:
    """The step that saves most, of those that are not set already."""
    return next(
        (step for step in answer.plan.steps if not answer.advice[step.replay.source].is_set(step)),
        None,
    )


def best_step_blocks(answer: Answer, private: bool = False) -> list[Block]:
    """For the first screen."""
    found = answer.plan
    if not (best := best_step(answer)):
        near_miss = [
            step for step in found.rejected[:1] if step.saving >= WORTH_A_WORD * found.bill
        ]
        tried = [
            Text(answer.say("Tried, and not advised. {step}", step=_rejection(answer, step)))
            for step in near_miss
        ]
        return [*([] if found.steps else [_no_steps(answer)]), *tried, *_under_the_plan(answer, [])]
    lead, *lines = step_lines(answer, replace(best, combined=True), private)
    key = (
        "plan.more" if sum(step.combined for step in found.steps) > 1 else "plan.more_alternatives"
    )
    more = if_any(answer, key, steps=len(found.steps) - 1, saving=amount(answer, found.together))
    return [
        Text(answer.say("Best change (simulated). {step}", step=lead), "heading"),
        Bullets([*lines, more] if more else lines),
        *_under_the_plan(answer, [best]),
    ]


def plan_blocks(answer: Answer, private: bool = False) -> list[Block]:
    """Every step, and what was tried in vain. `private` gives paths, and the commands that repeat
    each replay."""
    found, items, later = answer.plan, [], dict[str, str]()
    for step in found.steps:
        command = shlex.join(["acb", "whatif", "PATH", *whatif_arguments(answer, step)])
        shows_command = private and step.replay.source != "operit"  # its users have a phone
        *lines, later[step.replay.source] = step_lines(answer, step, private)
        items.append("\n".join([*lines, literal(command)] if shows_command else lines))
    numbers = [str(number) for number, step in enumerate(found.steps, 1) if step.combined]
    together = len(numbers) > 1 and answer.say(
        "Steps {steps} together save {saving} ({share}).",
        steps=" + ".join(numbers),
        **gain(answer, found.together),
    )
    rejected = [_rejection(answer, step) for step in found.rejected]
    return [
        Heading(answer.say("What to change first (simulated)")),
        Bullets(items, numbered=True) if items else _no_steps(answer),
        Text(together or ""),
        *map(Text, dict.fromkeys(later.values())),
        *_under_the_plan(answer, found.steps),
        Text(answer.say("Tried, and not advised:") if rejected else ""),
        Bullets(rejected),
    ]


def plan_sentence(answer: Answer) -> str:
    """One sentence on the best saving, or "" if there is none."""
    if not (step := best_step(answer)):
        return ""
    name = action_name(answer, step)
    return answer.say(
        "One change would save {saving} ({share}, simulated): {action}.",
        action=name[0].lower() + name[1:],
        **gain(answer, step.saving),
    )


def plan_json(answer: Answer, private: bool = True) -> list[dict[str, Any]]:
    rows = [
        vars(step)
        | step.frequency._asdict()
        | {
            "saving": step.saving,
            "low": step.low,
            "high": step.high,
            "share": step.saving / answer.plan.bill,
            "setting": plain(setting_text(answer, step)[0]),
            "whatif": whatif_arguments(answer, step, private),
            "source": step.replay.source,
            "text": plain("\n".join(step_lines(answer, step))),
            "already_set": answer.advice[step.replay.source].is_set(step),
        }
        for step in answer.plan.steps
    ]
    return [{name: row[name] for name in COLUMNS} for row in rows]


@units(saving="money", low="money", high="money", earlier="money", later="money")
def plan(account: Account) -> pd.DataFrame:
    """The changes that would save money, largest saving first. All figures are simulated.

    `action` and `value` are the policy, for the agent `source`. `saving` is net, in the chosen
    currency; `low` and `high` are the same under the least and the most favourable assumptions;
    `share` is the saving over the bill, from 0 to 1. `setting` is what to set, `already_set` says
    that the agent's settings hold it, and `text` is the whole step in words. `whatif` lists the
    arguments with which `acb whatif` gives the same saving. `earlier` and `later` split the saving
    between the halves of the history. `restarts` counts the step's summaries or hand-offs, which
    come `turns_between` turns and `requests_between` requests apart. Savings overlap: `combined`
    marks the steps that are worth taking together, and the others are alternatives to those.
    """
    rows = plan_json(Answer.of(account))
    return pd.DataFrame(rows, columns=COLUMNS).assign(
        value=pd.Series([row["value"] for row in rows], dtype=object)
    )
