"""The plan, in words. `one_step` words each of its steps."""

import shlex
from collections.abc import Iterator
from typing import Any

import pandas as pd

from acb.account import Account
from acb.answer import Answer
from acb.answer.advice import Advice
from acb.answer.comparison import GOOD_COST, conversation_errors
from acb.answer.plan import (
    COLUMNS,
    best_step,
    near_miss,
    plan_frame,
    saving_30_days,
    step_numbers,
    together_30_days,
    whatif_arguments,
)
from acb.present.text import Block, Bullets, Heading, Text
from acb.present.text.clauses import amount, at_this_pace, listed, sentences, source_name
from acb.present.text.did_it_work import in_force_sentence
from acb.present.text.not_advised import rejection, why_no_steps
from acb.present.text.one_step import (
    action_name,
    catch_line,
    check_later,
    gain,
    headline,
    how_to,
    setting_text,
    settings_path,
    step_lines,
    upgrade_values,
)
from acb.present.text.smaller import why_not_dropped
from acb.replay.planner import Step
from acb.replay.runs import Replay
from acb.replay.summary_sizes import DOUBT, REREAD_REQUESTS
from acb.units import units
from acb.words import is_missing, literal, phrase, plain

NOTICEABLE_PACE = 1.05  # prompts that grow so many times as fast after a restart
SAME_CONVERSATIONS = phrase(
    "This assumes that the conversations would have gone the same way, and that any window fits "
    "the model."
)


def restart_notes(account: Account, replay: Replay) -> Iterator[str]:
    """What a replay had to assume about summaries and hand-offs."""
    rows = replay.rows
    summaries = replay.summaries
    agent = source_name(account, replay.source)
    if not rows.after_summary.any():
        yield account.say(
            "{agent}: the log holds no summary, so one is taken to leave {tokens:,.0f} tokens.",
            agent=agent,
            tokens=summaries.summary_tokens,
        )
    logs_a_call = (rows.summary_written >= 0).any()
    if not logs_a_call or replay.chats.unlogged.any():
        if summaries.call_is_cached:
            english = phrase(
                "{agent}: where the log lacks a summarising call, it is modelled as reading the "
                "conversation from cache and writing {tokens:,.0f} tokens."
            )
        else:
            english = phrase(
                "{agent}: where the log lacks a summarising call, it is modelled as sending the "
                "history uncached and writing {tokens:,.0f} tokens."
            )
        yield account.say(english, agent=agent, tokens=summaries.call_output)
    if summaries.after_handoff >= NOTICEABLE_PACE:
        if summaries.pace_is_measured:
            english = phrase(
                "{agent}: reading things again is charged. For {requests} requests, prompts grow "
                "{summary:.1f} times as fast after a summary, as after your real ones, and "
                "{handoff:.1f} times after a hand-off."
            )
        else:
            english = phrase(
                "{agent}: reading things again is charged. For {requests} requests after a summary "
                "or hand-off, prompts grow {handoff:.1f} times as fast, as they do when your "
                "conversations open."
            )
        yield account.say(
            english,
            agent=agent,
            requests=REREAD_REQUESTS,
            summary=summaries.after_summary,
            handoff=summaries.after_handoff,
        )
    yield account.say(
        "A range runs from summaries {doubt} times as large and {doubt} times the reading again "
        "after them, to summaries 1/{doubt} as large and no reading again.",
        doubt=DOUBT,
    )
    yield account.say("The effect on the work's quality is not measured.")


def _error_note(answer: Answer, replay: Replay, error: float) -> str:
    if abs(error) <= GOOD_COST:
        english = phrase(
            "{agent}: the replay is off by {error:+z.1%} of cost. A saving within its error is not "
            "advised."
        )
    else:
        english = phrase(
            "{agent}: the replay is off by {error:+z.1%} of cost, so take its savings as rough."
        )
    in_all = answer.say(english, agent=source_name(answer, replay.source), error=error)
    ours, trivial = conversation_errors(replay)
    if is_missing(ours):
        return in_all
    for_one = answer.say(
        "For one conversation it is typically off by {ours:.1%}, against {trivial:.1%} for simply "
        "assuming the others' hit rate.",
        ours=ours,
        trivial=trivial,
    )
    return sentences(answer, in_all, for_one)


def plan_notes(answer: Answer) -> list[str]:
    """The small print."""
    found = answer.plan
    notes = []
    for replay in found.replays:
        error = found.errors[replay.source]
        if not is_missing(error):
            notes.append(_error_note(answer, replay, error))
    for step in found.steps:
        if step.policy.moves_restarts:
            notes += restart_notes(answer, step.replay)
    if found.steps:
        how_picked = answer.say(
            "Each threshold and lifetime was picked by its saving on the earlier half of the "
            "requests, and also saves on the later half. That is a check, not an independent test: "
            "the values tried, and what the replay learns, come from the whole history."
        )
        notes += [how_picked, answer.say(SAME_CONVERSATIONS)]
    return list(dict.fromkeys(notes))


def _agent_notes(answer: Answer, advice: Advice, shown: list[Step], private: bool) -> Iterator[str]:
    for found in advice.in_force():
        yield in_force_sentence(answer, found)
    if advice.summaries_off:
        yield answer.say(
            "Warning: in {file}, automatic summaries are switched off by {keys}. A long chat then "
            "grows until the model's window is full, and each request reads all of it.",
            file=settings_path(advice, private),
            keys=listed(answer, map(literal, advice.summaries_off)),
        )
    if others := advice.files[1:]:
        yield answer.say(
            "{count} cheaper {count:folder/folders} of {agent} here {count:has/have} settings of "
            "{count:its/their} own. To see what is set there, check {count:it/each} alone.",
            agent=advice.agent.name,
            count=len(others),
        )
    if advice.is_unreadable:
        yield answer.say(
            "{file} could not be read, so what it already sets is not known.",
            file=settings_path(advice, private),
        )
    own = [step for step in shown if step.replay is advice.replay]
    planned = {step.mend for step in answer.plan.steps if step.replay is advice.replay}
    asks_to_upgrade = planned & {"upgrade", "hook_upgrade"} or any(
        map(advice.lacks_setting_for, own)
    )
    if not asks_to_upgrade and advice.open_bugs():
        yield answer.say(
            "Also upgrade {agent} from {version} to {to} or later: some misses look like bugs that "
            "are fixed by then. No replay can put a saving on that.",
            **upgrade_values(advice),
        )


def _under_the_plan(answer: Answer, shown: list[Step], private: bool) -> list[Text]:
    """What is set already, and an upgrade that none of the `shown` steps asks for."""
    return [
        Text(note)
        for advice in answer.advice.values()
        for note in _agent_notes(answer, advice, shown, private)
    ]


def _other_steps(answer: Answer) -> str:
    found = answer.plan
    others = len(found.steps) - 1
    if sum(step.combined for step in found.steps) > 1:
        saves = answer.say(
            "With more steps (the whole plan has {steps} more), it comes to {saving}.",
            steps=others,
            saving=amount(answer, found.together),
        )
        return sentences(answer, saves, at_this_pace(answer, together_30_days(answer)))
    return answer.say(
        "The whole plan also has {steps} {steps:alternative/alternatives}.", steps=others
    )


def best_step_blocks(answer: Answer, private: bool = False) -> list[Block]:
    """For the first screen."""
    best = best_step(answer)
    if not best:
        if answer.plan.steps:
            nothing = answer.say("Nothing more is worth changing: the plan's steps are all set.")
        else:
            nothing = why_no_steps(answer)
        blocks: list[Block] = [Text(nothing, "heading" if answer.plan.combined else "")]
        if tried := near_miss(answer):
            why = rejection(answer, tried)
            blocks.append(Text(answer.say("Tried, and not advised. {step}", step=why)))
        return [*blocks, *_under_the_plan(answer, [], private)]

    english = phrase("Best change (simulated). {action}: saves {saving} ({share}{range}).")
    lines = [how_to(answer, best, private), catch_line(answer, best), check_later(answer, best)]
    if len(answer.plan.steps) > 1:
        lines.append(_other_steps(answer))
    return [
        Text(headline(answer, best, english), "heading"),
        Bullets(lines),
        *_under_the_plan(answer, [best], private),
    ]


def _rerun(answer: Answer, step: Step) -> str:
    """The command that replays this step, or the call where only Python can narrow it so."""
    if arguments := whatif_arguments(answer, step):
        return shlex.join(["acb", "whatif", "PATH", *arguments])
    return f"acb.whatif(account, {step.action}={step.value}, agent={step.replay.source!r})"


def _item(answer: Answer, step: Step, private: bool) -> str:
    lines = step_lines(answer, step, private)
    if private and not step.replay.agent.on_phone:
        lines.append(literal(_rerun(answer, step)))
    return "\n".join(lines)


def _together(answer: Answer) -> str:
    numbers = [str(number) for number, step in enumerate(answer.plan.steps, 1) if step.combined]
    if len(numbers) < 2:
        return ""
    saves = answer.say(
        "Steps {steps} together save {saving} ({share}).",
        steps=" + ".join(numbers),
        **gain(answer, answer.plan.together),
    )
    return sentences(answer, saves, at_this_pace(answer, together_30_days(answer)))


def plan_blocks(answer: Answer, private: bool = False) -> list[Block]:
    """Every step, and what was tried in vain.

    `private` gives paths, and the commands that repeat each replay.
    """
    steps = answer.plan.steps
    items = [_item(answer, step, private) for step in steps]
    checks = dict.fromkeys(check_later(answer, step) for step in steps)
    rejected = [rejection(answer, step) for step in answer.plan.rejected]
    with_switches = [replay for replay in answer.plan.replays if replay.agent.switches]
    rejected += filter(None, (why_not_dropped(answer, replay) for replay in with_switches))
    return [
        Heading(answer.say("What to change first (simulated)")),
        Bullets(items, numbered=True) if items else Text(why_no_steps(answer)),
        Text(_together(answer)),
        *map(Text, checks),
        *_under_the_plan(answer, steps, private),
        Text(answer.say("Tried, and not advised:") if rejected else ""),
        Bullets(rejected),
    ]


def plan_sentence(answer: Answer) -> str:
    """One sentence on the best saving, or that there is none. "" where nothing could be priced."""
    step = best_step(answer)
    if not step:
        return why_no_steps(answer) if answer.plan.combined and not answer.plan.steps else ""
    name = action_name(answer, step)
    saves = answer.say(
        "One change would save {saving} ({share}, simulated): {action}.",
        action=name[0].lower() + name[1:],
        **gain(answer, step.saving),
    )
    return sentences(answer, saves, at_this_pace(answer, saving_30_days(step)))


def plan_json(answer: Answer, private: bool = True) -> list[dict[str, Any]]:
    """Each step's numbers, with its words."""
    rows = []
    for step in answer.plan.steps:
        setting, _ = setting_text(answer, step, private=private)
        text = "\n".join([*step_lines(answer, step), check_later(answer, step)])
        row = step_numbers(answer, step, private) | {"setting": plain(setting), "text": plain(text)}
        rows.append({name: row[name] for name in COLUMNS})
    return rows


@units(**dict.fromkeys(["saving", "saving_30_days", "low", "high", "earlier", "later"], "money"))
def plan(account: Account) -> pd.DataFrame:
    """The changes that would save money, largest saving first. All figures are simulated.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        One row for each step, and none where nothing is worth changing.

        - `action`, `value`, `source`: the remedy, its value, and the agent that it is for.
        - `saving`: net, in the chosen currency. `low` and `high` are the same under the least and
          the most favourable assumptions. `earlier` and `later` split it between the halves of the
          history. `share` is the saving over the bill, from 0 to 1.
        - `saving_30_days`: the saving in 30 days at the history's pace. It is NaN where that
          agent's history covers less than a week, or the fault has stopped.
        - `combined`: savings overlap, so this marks the steps that are worth taking together. The
          others are alternatives to those.
        - `restarts`: the step's summaries or hand-offs. They come `turns_between` turns and
          `requests_between` requests apart.
        - `setting`, `already_set`, `text`: what to set, whether the agent's settings hold it, and
          the whole step in words.
        - `whatif`: the options with which `acb whatif` gives the same saving. It is empty if
          `where` chose what the command cannot, such as a model.

    Examples
    --------
    >>> acb.plan(account)[["action", "value", "saving", "share"]].head(1).round(2)
              action value  saving  share
    0  summary_every    16    0.05   0.05
    """
    return plan_frame(plan_json(Answer.of(account)))
