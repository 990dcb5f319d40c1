"""The plan, in words. What differs by remedy stands in its row, in acb/replay/remedies.py."""

import shlex
from collections.abc import Iterator
from typing import Any

import pandas as pd

from acb.account import Account
from acb.agents.record import Setting
from acb.answer import Answer
from acb.answer.advice import Advice, to_paste
from acb.answer.comparison import GOOD_COST, conversation_errors
from acb.answer.plan import (
    COLUMNS,
    best_step,
    has_stopped,
    near_miss,
    plan_frame,
    shares,
    step_numbers,
    whatif_arguments,
)
from acb.diagnosis.causes import MENDS
from acb.present.text import Block, Bullets, Heading, Text
from acb.present.text.clauses import amount, sentences, source_name, with_range
from acb.present.text.did_it_work import in_force_sentence
from acb.replay.planner import Step
from acb.replay.remedies import LONGER_PROMPTS
from acb.replay.runs import Replay
from acb.replay.summary_sizes import DOUBT, REREAD_REQUESTS
from acb.units import units
from acb.words import is_missing, literal, percent, phrase, plain

NOTICEABLE_PACE = 1.05  # prompts that grow so many times as fast after a restart
NOTHING_TO_REPLAY = phrase(
    "A replay needs single requests with a cache figure. This history has only turn sums, or no "
    "such figure."
)
SAME_CONVERSATIONS = phrase(
    "This assumes that the conversations would have gone the same way, and that any window fits "
    "the model."
)
LONG_ENOUGH = 60  # days of logs, for a month on each side of a change
# Where the diagnosis names what mends a fault, that says more than the remedy's own words.
MEND_ACTIONS = {
    "gateway": phrase("Stop the gateway from breaking the cache"),
    "gateway_upgrade": phrase("Stop the gateway from breaking the cache"),
    "billing_header": phrase("Stop the gateway from breaking the cache"),
    "upgrade": phrase("Upgrade the agent"),
}


def _rounded(share: float) -> str:
    """A large saving is too uncertain for a decimal."""
    return f"{share:.0%}" if share >= 0.1 else percent(share)


def gain(answer: Answer, saving: float, whole: float | None = None) -> dict[str, str]:
    """The `saving` and the `share` for a sentence. For one that says "costs more", negate it.

    Where the share is not of the cost that is shown, it says what it is of.
    """
    whole = whole or answer.plan.bill
    found = shares(answer, saving, whole)
    share = _rounded(found.of_whole)
    if share != _rounded(found.of_logged):
        share = answer.say(
            "{share} of {whole}, counting unlogged summaries",
            share=share,
            whole=amount(answer, whole),
        )
    return {"saving": amount(answer, saving), "share": share}


def action_name(answer: Answer, step: Step) -> str:
    """What to do, in a few words."""
    action = answer.say(MEND_ACTIONS.get(step.mend, step.remedy.action), value=step.value)
    if len(answer.plan.replays) == 1:
        return action
    agent = source_name(answer, step.replay.source)
    return answer.say("{action}, in {agent}", action=action, agent=agent)


def headline(answer: Answer, step: Step, english: str) -> str:
    """A sentence with the step's {action}, {saving}, {share} and {range}."""
    return answer.say(
        english,
        action=action_name(answer, step),
        range=with_range(answer, step),
        **gain(answer, step.saving),
    )


def _setting_sentence(advice: Advice, step: Step, setting: Setting) -> str:
    """The agent's own wording, if it has any, and else the remedy's."""
    if setting.sentence_if_short and step.remedy.is_short_lifetime(step.value):
        return setting.sentence_if_short
    if setting.sentence:
        return setting.sentence
    if step.remedy.typed and advice.agent.summary_command and advice.agent.new_chat_command:
        return step.remedy.typed
    return step.remedy.setting


def setting_text(answer: Answer, step: Step, setting: Setting | None = None) -> tuple[str, bool]:
    """What to set, and whether that is to be pasted as it is."""
    advice = answer.advice[step.replay.source]
    agent = advice.agent
    setting = setting or advice.setting(step.action)
    keys = advice.keys(step, setting)
    if keys and setting.goes_in != "sentence":
        return to_paste(agent, setting, keys), True
    if step.mend == "upgrade":
        text = answer.say(
            "Upgrade {agent} to {to} or later, which keeps the cache when you resume",
            agent=agent.name,
            to=advice.upgrade(),
        )
    elif step.mend:
        text = answer.say(MENDS[step.mend]).rstrip(".。")
    else:
        text = answer.say(
            _setting_sentence(advice, step, setting),
            value=step.value,
            summarise=agent.summary_command,
            new_chat=agent.new_chat_command,
            **keys,
        )
    return text, False


def _instruction(answer: Answer, advice: Advice, step: Step, private: bool) -> str:
    text, is_pasted = setting_text(answer, step)
    if not is_pasted:
        return answer.say("{setting}.", setting=text)
    lines = "\n".join(literal(line) for line in text.split("\n"))
    if advice.setting(step.action).goes_in == "environment":
        return answer.say("Set the environment variable {setting}.", setting=lines)
    file = literal(advice.file if private and advice.file else advice.agent.settings_file)
    # Further down in a TOML file, a bare key would fall into a table.
    if advice.agent.settings_file.endswith(".toml") and not text.startswith("["):
        return answer.say("At the top of {file}, set {setting}.", file=file, setting=lines)
    if "\n" in text:
        return answer.say("In {file}, set:\n{setting}\n", file=file, setting=lines)
    return answer.say("In {file}, set {setting}.", file=file, setting=lines)


def upgrade_values(advice: Advice) -> dict[str, str]:
    version = ".".join(map(str, advice.version))
    return {"agent": advice.agent.name, "version": version, "to": advice.upgrade()}


def _upgrade_first(answer: Answer, advice: Advice, step: Step) -> str:
    """For a version that lacks the setting. It may have an older one."""
    upgrade = answer.say(
        "First upgrade {agent} from {version} to {to} or later.", **upgrade_values(advice)
    )
    older = advice.setting(step.action).older
    if not older or advice.lacks(older):
        return upgrade
    text, is_pasted = setting_text(answer, step, older)
    if is_pasted:
        other = answer.say("Without upgrading, set the variable {setting}.", setting=literal(text))
    else:
        other = answer.say("Without upgrading: {setting}.", setting=text)
    return sentences(answer, upgrade, other)


def how_to(answer: Answer, step: Step, private: bool = False) -> str:
    """`private` gives the path of the user's own settings file."""
    advice = answer.advice[step.replay.source]
    instruction = _instruction(answer, advice, step, private)
    if advice.is_set(step):
        return sentences(answer, answer.say("This is already set."), instruction)
    said = [instruction]
    value_now = advice.set_value(step.action)
    if value_now and value_now != step.value:
        action_now = answer.say(step.remedy.action, value=value_now)
        said.append(answer.say("It now says: “{action}”.", action=action_now))
    if overriding := advice.overridden_by(step):
        keys = ", ".join(map(literal, overriding))
        said.append(answer.say("Also remove {keys} there, which would override it.", keys=keys))
    if advice.lacks_setting_for(step) and not step.mend:
        said.append(_upgrade_first(answer, advice, step))
    return sentences(answer, *said)


def _catch(answer: Answer, step: Step) -> str:
    remedy = step.remedy
    pace = step.frequency
    if step.mend == "gateway":
        return answer.say("The catch: it may take another gateway or provider.")
    if step.mend:
        return answer.say("The catch: none but making the change.")
    if step.policy.moves_restarts and not pace.restarts:
        return answer.say(LONGER_PROMPTS)
    is_short = remedy.catch_if_short and remedy.is_short_lifetime(step.value)
    catch = answer.say(
        remedy.catch_if_short if is_short else remedy.catch,
        value=step.value,
        times=pace.restarts,
        requests=pace.requests,
    )
    if remedy.replaces_summaries and pace.summaries < pace.summaries_now:
        fewer = answer.say(
            "That is fewer than the {now:,} that you have now.", now=pace.summaries_now
        )
        return sentences(answer, catch, fewer)
    return catch


def catch_line(answer: Answer, step: Step) -> str:
    """What the step costs besides money, and whether it is still needed."""
    catch = _catch(answer, step)
    if not has_stopped(step):
        return catch
    stopped = answer.say(
        "It did not occur in the later half of the history, so it may be mended already."
    )
    return sentences(answer, catch, stopped)


def check_later(answer: Answer, step: Step) -> str:
    advice = answer.advice[step.replay.source]
    agent = advice.agent
    check = answer.say(agent.check_later, command=literal("acb check --fix-date DATE"))
    days = advice.keeps_logs_for()
    if not agent.keeps_logs or days is None or days >= LONG_ENOUGH:
        return check
    _, key = agent.keeps_logs
    keep_the_logs = answer.say(
        "{agent} deletes logs after {days} days: raise {setting} to keep the “before”.",
        agent=agent.name,
        days=days,
        setting=literal(key),
    )
    return sentences(answer, check, keep_the_logs)


def step_lines(answer: Answer, step: Step, private: bool = False) -> list[str]:
    """What it saves, how to take it, and its catch."""
    if step.combined:
        english = phrase("{action}: saves {saving} ({share}{range}).")
    else:
        english = phrase(
            "Alternative. {action}: saves {saving} ({share}{range}), but adds little to the steps "
            "above."
        )
    return [
        headline(answer, step, english),
        how_to(answer, step, private),
        catch_line(answer, step),
    ]


def rejection(answer: Answer, step: Step) -> str:
    """Why a change that was tried is not advised."""
    match step.objection:
        case "loses":
            english = phrase("{action}: would cost {saving} more ({share}).")
        case "within_error":
            english = phrase(
                "{action}: its saving of {saving} ({share}) is within the replay's error."
            )
        case "only_earlier":
            english = phrase(
                "{action}: would have saved {saving} ({share}), but next to nothing in the later "
                "half of the history."
            )
        case "only_later":
            english = phrase(
                "{action}: would have saved {saving} ({share}), but loses in the earlier half of "
                "the history."
            )
        case "too_often" if step.remedy.by_hand:
            english = phrase(
                "{action}: would save {saving} ({share}), but you would do it every {turns:,.1f} "
                "turns (see the setting handoff_turns_apart)."
            )
        case "too_often":
            english = phrase(
                "{action}: would save {saving} ({share}), but with a summary every "
                "{requests:,.0f} requests (see the setting summary_requests_apart)."
            )
        case "not_followed":
            english = phrase("{action}: the prompts could not be kept under that size.")
        case "too_large":
            english = phrase("{action}: the window might outgrow the model.")
    return answer.say(
        english,
        action=action_name(answer, step),
        turns=step.frequency.turns_between,
        requests=step.frequency.requests_between,
        **gain(answer, -step.saving if step.objection == "loses" else step.saving),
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


def _agent_notes(answer: Answer, advice: Advice, shown: list[Step]) -> Iterator[str]:
    for found in advice.in_force():
        yield in_force_sentence(answer, found)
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
            file=literal(advice.agent.settings_file),
        )
    own = [step for step in shown if step.replay is advice.replay]
    asks_to_upgrade = any(step.mend == "upgrade" or advice.lacks_setting_for(step) for step in own)
    if not asks_to_upgrade and advice.open_bugs():
        yield answer.say(
            "Also upgrade {agent} from {version} to {to} or later: some misses look like bugs that "
            "are fixed by then. No replay can put a saving on that.",
            **upgrade_values(advice),
        )


def _under_the_plan(answer: Answer, shown: list[Step]) -> list[Text]:
    """What is set already, and an upgrade that none of the `shown` steps asks for."""
    return [
        Text(note)
        for advice in answer.advice.values()
        for note in _agent_notes(answer, advice, shown)
    ]


def _why_no_steps(answer: Answer) -> str:
    if not answer.plan.replays:
        return answer.say(NOTHING_TO_REPLAY)
    if answer.totals.cost == 0:
        return answer.say("These models cost nothing, so there is nothing to save.")
    if all(map(is_missing, answer.plan.errors.values())):
        return answer.say(
            "No cost is known, so no saving can be worked out. Give the model's prices in acb.toml."
        )
    return answer.say(
        "No change of settings or habits can be trusted to save money here (simulated)."
    )


def _other_steps(answer: Answer) -> str:
    found = answer.plan
    others = len(found.steps) - 1
    if sum(step.combined for step in found.steps) > 1:
        return answer.say(
            "With more steps (the whole plan has {steps} more), it comes to {saving}.",
            steps=others,
            saving=amount(answer, found.together),
        )
    return answer.say(
        "The whole plan also has {steps} {steps:alternative/alternatives}.", steps=others
    )


def best_step_blocks(answer: Answer, private: bool = False) -> list[Block]:
    """For the first screen."""
    best = best_step(answer)
    if not best:
        blocks: list[Block] = [] if answer.plan.steps else [Text(_why_no_steps(answer))]
        if tried := near_miss(answer):
            why = rejection(answer, tried)
            blocks.append(Text(answer.say("Tried, and not advised. {step}", step=why)))
        return [*blocks, *_under_the_plan(answer, [])]

    english = phrase("Best change (simulated). {action}: saves {saving} ({share}{range}).")
    lines = [how_to(answer, best, private), catch_line(answer, best), check_later(answer, best)]
    if len(answer.plan.steps) > 1:
        lines.append(_other_steps(answer))
    return [
        Text(headline(answer, best, english), "heading"),
        Bullets(lines),
        *_under_the_plan(answer, [best]),
    ]


def _item(answer: Answer, step: Step, private: bool) -> str:
    lines = step_lines(answer, step, private)
    if private and step.replay.source != "operit":  # its users have a phone
        command = shlex.join(["acb", "whatif", "PATH", *whatif_arguments(answer, step)])
        lines.append(literal(command))
    return "\n".join(lines)


def _together(answer: Answer) -> str:
    numbers = [str(number) for number, step in enumerate(answer.plan.steps, 1) if step.combined]
    if len(numbers) < 2:
        return ""
    return answer.say(
        "Steps {steps} together save {saving} ({share}).",
        steps=" + ".join(numbers),
        **gain(answer, answer.plan.together),
    )


def plan_blocks(answer: Answer, private: bool = False) -> list[Block]:
    """Every step, and what was tried in vain.

    `private` gives paths, and the commands that repeat each replay.
    """
    steps = answer.plan.steps
    items = [_item(answer, step, private) for step in steps]
    checks = dict.fromkeys(check_later(answer, step) for step in steps)
    rejected = [rejection(answer, step) for step in answer.plan.rejected]
    return [
        Heading(answer.say("What to change first (simulated)")),
        Bullets(items, numbered=True) if items else Text(_why_no_steps(answer)),
        Text(_together(answer)),
        *map(Text, checks),
        *_under_the_plan(answer, steps),
        Text(answer.say("Tried, and not advised:") if rejected else ""),
        Bullets(rejected),
    ]


def plan_sentence(answer: Answer) -> str:
    """One sentence on the best saving, or "" if there is none."""
    step = best_step(answer)
    if not step:
        return ""
    name = action_name(answer, step)
    return answer.say(
        "One change would save {saving} ({share}, simulated): {action}.",
        action=name[0].lower() + name[1:],
        **gain(answer, step.saving),
    )


def plan_json(answer: Answer, private: bool = True) -> list[dict[str, Any]]:
    """Each step's numbers, with its words."""
    rows = []
    for step in answer.plan.steps:
        setting, _ = setting_text(answer, step)
        text = "\n".join([*step_lines(answer, step), check_later(answer, step)])
        row = step_numbers(answer, step, private) | {"setting": plain(setting), "text": plain(text)}
        rows.append({name: row[name] for name in COLUMNS})
    return rows


@units(saving="money", low="money", high="money", earlier="money", later="money")
def plan(account: Account) -> pd.DataFrame:
    """The changes that would save money, largest saving first. All figures are simulated.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        One row for each step.

        - `action`, `value`, `source`: the remedy, its value, and the agent that it is for.
        - `saving`: net, in the chosen currency. `low` and `high` are the same under the least and
          the most favourable assumptions. `earlier` and `later` split it between the halves of the
          history. `share` is the saving over the bill, from 0 to 1.
        - `combined`: savings overlap, so this marks the steps that are worth taking together. The
          others are alternatives to those.
        - `restarts`: the step's summaries or hand-offs. They come `turns_between` turns and
          `requests_between` requests apart.
        - `setting`, `already_set`, `text`: what to set, whether the agent's settings hold it, and
          the whole step in words.
        - `whatif`: the options with which `acb whatif` gives the same saving.

    Examples
    --------
    >>> acb.plan(account)[["action", "value", "saving", "share"]].head(1).round(2)
              action value  saving  share
    0  summary_every    16    0.05   0.05
    """
    return plan_frame(plan_json(Answer.of(account)))
