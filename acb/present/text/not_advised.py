"""Why a change that was tried is not advised, and why nothing at all may be."""

from acb.answer import Answer
from acb.present.text.clauses import amount, if_any, sentences, where_prices_go, with_range
from acb.present.text.export_alone import WHAT_NEXT
from acb.present.text.one_step import action_name, gain
from acb.replay.planner import Step, least_by_hand
from acb.words import is_missing, phrase

NOTHING_TO_REPLAY = phrase(
    "A replay needs single requests with a cache figure. This history has only turn sums, or no "
    "such figure."
)
# By the planner's objection
REJECTIONS = {
    "loses": phrase("{action}: would cost {saving} more ({share})."),
    "within_error": phrase(
        "{action}: its saving of {saving} ({share}) is within the replay's error."
    ),
    "only_earlier": phrase(
        "{action}: would have saved {saving} ({share}), but next to nothing in the later half of "
        "the history."
    ),
    "only_later": phrase(
        "{action}: would have saved {saving} ({share}), but loses in the earlier half of the "
        "history."
    ),
    "too_often": phrase(
        "{action}: would save {saving} ({share}), but with a summary every {requests:,.0f} "
        "requests{limit}."
    ),
    "too_little": phrase(
        "{action}: would save {saving} ({share}), but you would do it {times:,} "
        "{times:time/times}, for less than {least} each{limit}."
    ),
    "may_lose": phrase("{action}: might save {saving} ({share}{range}), but could also cost more."),
    "not_followed": phrase("{action}: the prompts could not be kept under that size."),
    "too_large": phrase("{action}: the window might outgrow the model."),
}
TOO_OFTEN_BY_HAND = phrase(
    "{action}: would save {saving} ({share}), but you would do it every {turns:,.1f} turns{limit}."
)
# The key of acb.toml that holds the limit behind an objection
LIMITS = {"too_often": "summary_requests_apart", "too_little": "by_hand_saving_usd"}
# The same in a few words, for the change that came closest
IN_BRIEF = {
    "loses": phrase("Each change that was tried would cost more."),
    "within_error": phrase("The largest saving is within the replay's error."),
    "only_earlier": phrase("The largest saving holds in only half of the history."),
    "only_later": phrase("The largest saving holds in only half of the history."),
    "too_often": phrase("The largest saving would interrupt your chats too often."),
    "too_little": phrase("The largest saving takes work by hand, for less than {least} each time."),
    "may_lose": phrase("The largest saving could turn out to be a loss."),
}


def _least(answer: Answer) -> str:
    return amount(answer, least_by_hand(answer.settings))


def rejection(answer: Answer, step: Step) -> str:
    """Why a change that was tried is not advised."""
    is_by_hand = step.objection == "too_often" and step.remedy.by_hand
    key = "handoff_turns_apart" if is_by_hand else LIMITS.get(step.objection, "")
    if step.replay.agent.on_phone:  # its user would look for the key among the app's settings
        key = ""
    return answer.say(
        TOO_OFTEN_BY_HAND if is_by_hand else REJECTIONS[step.objection],
        action=action_name(answer, step),
        turns=step.frequency.turns_between,
        requests=step.frequency.requests_between,
        times=step.frequency.restarts,
        least=_least(answer),
        limit=if_any(answer, phrase(" (see {key} in acb.toml)"), key=key),
        range=with_range(answer, step) if step.objection == "may_lose" else "",
        **gain(answer, -step.saving if step.objection == "loses" else step.saving),
    )


def _why_nothing(answer: Answer) -> str:
    priced = [step for step in answer.plan.rejected if step.objection in IN_BRIEF]
    if not priced:
        return answer.say("No change that can be replayed would lower the cost of these chats.")
    return answer.say(IN_BRIEF[priced[0].objection], least=_least(answer))


def why_no_steps(answer: Answer) -> str:
    """Nothing is worth changing only where a replay could tell, and the verdict agrees."""
    if answer.is_export_alone:  # its verdict has said that there is no cause and no plan
        return answer.say(WHAT_NEXT)
    if not answer.plan.replays:
        return answer.say(NOTHING_TO_REPLAY)
    if answer.totals.cost == 0:
        return answer.say("These models cost nothing, so there is nothing to save.")
    if all(map(is_missing, answer.plan.errors.values())):
        no_cost = answer.say("No cost is known, so no saving can be worked out.")
        return sentences(answer, no_cost, where_prices_go(answer))
    if answer.totals.verdict == "fixable":
        english = phrase(
            "Apart from the cache misses that you can avoid, nothing is worth changing "
            "(simulated). {why}"
        )
    elif any(advice.open_bugs() for advice in answer.advice.values()):
        english = phrase("Apart from an upgrade, nothing is worth changing (simulated). {why}")
    else:
        english = phrase("Nothing is worth changing (simulated). {why}")
    return answer.say(english, why=_why_nothing(answer))
