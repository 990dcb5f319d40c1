"""One step of the plan, in words: what it saves, how to take it, its catch, and how to check it.

The sentences that differ by remedy stand in its row, in acb/replay/remedies.py.
"""

from acb.agents.record import Setting
from acb.answer import Answer
from acb.answer.advice import Advice, flattened, to_paste
from acb.answer.concerned import saving_lies_in
from acb.answer.plan import has_stopped, saving_30_days, shares
from acb.diagnosis.causes import MENDS
from acb.present.text.clauses import amount, at_this_pace, sentences, source_name, with_range
from acb.present.text.which_chat import which_chats
from acb.replay.planner import Step
from acb.replay.remedies import LONGER_PROMPTS
from acb.words import literal, percent, phrase

LONG_ENOUGH = 60  # days of logs, for a month on each side of a change
# Where the diagnosis names what mends a fault, that says more than the remedy's own words.
MEND_ACTIONS = {
    "gateway": phrase("Stop the gateway from breaking the cache"),
    "gateway_upgrade": phrase("Stop the gateway from breaking the cache"),
    "billing_header": phrase("Stop the gateway from breaking the cache"),
    "hook": phrase("Stop your hook from breaking the cache"),
    "hook_upgrade": phrase("Stop your hook from breaking the cache"),
    "extension": phrase("Stop the extension from breaking the cache"),
    "upgrade": phrase("Upgrade the agent"),
}
MEND_CATCHES = {
    "gateway": phrase("The catch: it may take another gateway or provider."),
    "hook": phrase("The catch: the model no longer gets what the hook tells it."),
    "extension": phrase(
        "The catch: the saving is for prompts of the same size. If the extension shortens them, "
        "removing it saves less, or costs more."
    ),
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
    """A sentence with the step's {action}, {saving}, {share} and {range}, and one for 30 days."""
    saves = answer.say(
        english,
        action=action_name(answer, step),
        range=with_range(answer, step),
        **gain(answer, step.saving),
    )
    return sentences(answer, saves, at_this_pace(answer, saving_30_days(step)))


def _setting_sentence(advice: Advice, step: Step, setting: Setting) -> str:
    """The agent's own wording, if it has any, and else the remedy's."""
    if setting.sentence_if_short and step.remedy.is_short_lifetime(step.value):
        return setting.sentence_if_short
    if setting.sentence:
        return setting.sentence
    if step.remedy.typed and advice.agent.summary_command and advice.agent.new_chat_command:
        return step.remedy.typed
    return step.remedy.setting


def setting_text(
    answer: Answer, step: Step, setting: Setting | None = None, private: bool = False
) -> tuple[str, bool]:
    """What to set, and whether that is to be pasted as it is.

    Only if `private` does it hold the user's own names, and entries of their settings file.
    """
    advice = answer.advice[step.replay.source]
    agent = advice.agent
    setting = setting or advice.setting(step.action)
    keys = advice.keys(step, setting)
    if setting.is_private:
        keys = advice.merged(keys) if private and step.replay.unused.has_own_names else {}
    if keys and setting.goes_in != "sentence":
        return to_paste(agent, setting, keys), True
    if step.mend == "upgrade":
        text = answer.say(
            "Upgrade {agent} to {to} or later, which keeps the cache when you resume",
            agent=agent.name,
            to=advice.upgrade(),
        )
    elif step.mend == "hook_upgrade":
        text = answer.say(
            "Upgrade {agent} to {to} or later, or stop your PreToolUse and PostToolUse hooks from "
            "returning additionalContext",
            agent=agent.name,
            to=advice.upgrade(),
        )
    elif step.mend:
        text = answer.say(agent.advice.get(step.mend) or MENDS[step.mend]).rstrip(".。")
    else:
        text = answer.say(
            _setting_sentence(advice, step, setting),
            value=step.value,
            summarise=agent.summary_command,
            new_chat=agent.new_chat_command,
            **keys,
        )
    return text, False


def settings_path(advice: Advice, private: bool) -> str:
    return literal(advice.file if private and advice.file else advice.agent.settings_file)


def _instruction(answer: Answer, advice: Advice, step: Step, private: bool) -> str:
    text, is_pasted = setting_text(answer, step, private=private)
    if not is_pasted:
        return answer.say("{setting}.", setting=text)
    lines = "\n".join(literal(line) for line in text.split("\n"))
    if advice.setting(step.action).goes_in == "environment":
        return answer.say("Set the environment variable {setting}.", setting=lines)
    file = settings_path(advice, private)
    # Further down in a TOML file, a bare key would fall into a table.
    if advice.agent.settings_file.endswith(".toml") and not text.startswith("["):
        return answer.say("At the top of {file}, set {setting}.", file=file, setting=lines)
    if "\n" in text:
        return answer.say("In {file}, set:\n{setting}\n", file=file, setting=lines)
    return answer.say("In {file}, set {setting}.", file=file, setting=lines)


def _explanation(answer: Answer, advice: Advice, step: Step, setting: Setting) -> str:
    """Why the number to set is not the step's own. With no keys, no such number was given."""
    differs = any(
        str(value) != str(step.value) for _, value in flattened(advice.keys(step, setting))
    )
    return answer.say(setting.explained, value=step.value) if differs else ""


def upgrade_values(advice: Advice, *asked: Step) -> dict[str, str]:
    version = ".".join(map(str, advice.version))
    return {"agent": advice.agent.name, "version": version, "to": advice.upgrade(*asked)}


def _upgrade_first(answer: Answer, advice: Advice, step: Step) -> str:
    """For a version that lacks the setting. It may have an older one."""
    upgrade = answer.say(
        "First upgrade {agent} from {version} to {to} or later.", **upgrade_values(advice, step)
    )
    older = advice.setting(step.action).older
    if not older or advice.lacks(older):
        return upgrade
    text, is_pasted = setting_text(answer, step, older)
    if is_pasted:
        other = answer.say("Without upgrading, set the variable {setting}.", setting=literal(text))
    else:
        other = answer.say("Without upgrading: {setting}.", setting=text)
    return sentences(answer, upgrade, other, _explanation(answer, advice, step, older))


def how_to(answer: Answer, step: Step, private: bool = False) -> str:
    """`private` gives the path of the user's own settings file or, on a phone, names the chats."""
    advice = answer.advice[step.replay.source]
    instruction = _instruction(answer, advice, step, private)
    said = [instruction, _explanation(answer, advice, step, advice.setting(step.action))]
    if private and advice.agent.on_phone:
        which = which_chats(answer, saving_lies_in(answer, step))
        said[0] = f"{which}\n{instruction}".lstrip()
    if advice.is_set(step):
        return sentences(answer, answer.say("This is already set."), *said)
    if private and (tables := advice.shared_tables(step)):
        keep = answer.say(
            "The file already has {keys}: put the new keys inside, and keep the others there.",
            keys=", ".join(map(literal, tables)),
        )
        said.append(keep)
    value_now = advice.set_value(step.action)
    if value_now and value_now != step.value:
        action_now = answer.say(step.remedy.action, value=value_now)
        said.append(answer.say("It now says: “{action}”.", action=action_now))
    if overriding := advice.overridden_by(step):
        keys = ", ".join(map(literal, overriding))
        said.append(answer.say("Also remove {keys} there, which would override it.", keys=keys))
    if advice.lacks_setting_for(step) and not step.mend:
        said.append(_upgrade_first(answer, advice, step))
    return sentences(answer, *said).rstrip("\n")


def _catch(answer: Answer, step: Step) -> str:
    remedy = step.remedy
    pace = step.frequency
    if step.mend in MEND_CATCHES:
        return answer.say(MEND_CATCHES[step.mend])
    if step.mend:
        return answer.say("The catch: none but making the change.")
    if step.policy.moves_restarts and not pace.restarts:
        return answer.say(LONGER_PROMPTS)
    times = pace.restarts
    if step.policy.caps_results:
        times = len(step.replay.cut_in_view(step.value))
    if step.policy.drop_unused:
        times = len(step.replay.unused.items)
    is_short = remedy.catch_if_short and remedy.is_short_lifetime(step.value)
    catch = answer.say(
        remedy.catch_if_short if is_short else remedy.catch,
        value=step.value,
        times=times,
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
    if not (step.remedy.repairs and has_stopped(step)):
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
