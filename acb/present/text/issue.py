"""issue.md: a bug report on one defect, or a short summary if there is none to report.

It speaks for the user, to the makers of the agent or to the provider, in at most 500 words.
"""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from acb.account import Account, description, local
from acb.agents import agent_of
from acb.answer import Answer
from acb.answer.defect import Defect
from acb.answer.losses import reusable_tokens
from acb.answer.sharing import VERSION, Shared
from acb.diagnosis.causes import TRIGGERS
from acb.diagnosis.rules import RULES_BY_NAME
from acb.present.text import Block, Bullets, Heading, Text
from acb.present.text.check import headline
from acb.present.text.clauses import (
    amount,
    conversation_label,
    duration,
    if_any,
    listed,
    sentences,
    source_name,
)
from acb.present.text.did_it_work import fix_sentence
from acb.present.text.evidence import made
from acb.present.text.export_alone import costliest_models, latest_days
from acb.present.text.markup import as_markdown, as_title
from acb.present.text.misses import cause_name
from acb.present.text.money import spending_table
from acb.present.text.notes import changed_settings, narrowed_sentence
from acb.present.text.steps import plan_sentence
from acb.present.text.why import around_table, when_it_came, where_it_stopped
from acb.privacy import public_name
from acb.words import literal, percent, phrase

NAMED = 3  # the most values, ids or parts of the cost in one list
LONGEST_NAME = 60  # characters
# As the subject of a title, where the trigger's own words would not do.
SUBJECTS = {"resume": phrase("resuming"), "microcompact": phrase("clearing old results")}
# By the defect's `kind`, for a title that names no event.
TITLES = {
    "flaky": phrase("{provider} misses the cache at random"),
    "prompt_kept": phrase("{provider} misses the cache though the prompt only grew"),
    "unstored_tail": phrase("the end of the prompt is not cached, so it is paid for again"),
    "agent_trimmed": phrase("shortening the prompt loses the cache, so {what} is sent again"),
    "caching_off": phrase("nothing is ever read from the cache"),
    "expired": phrase("the cache expires in a pause, and {what} is sent again"),
}
WHOSE = {
    "agent": phrase(
        "The log shows no edit or setting of mine behind it, but cannot rule out a hook or plug-in."
    ),
    "provider": phrase("That points to the provider, or to a relay before it."),
    "untold": phrase("The log cannot tell whether the agent or the provider is at fault."),
    "user": phrase("It may come from my own actions or setup, so it need not be a bug."),
    "pause": phrase("That is how this cache works, so it need not be a bug."),
}
SETUP = {
    "model": phrase("Model: {values}"),
    "provider": phrase("Provider: {values}"),
    "effort": phrase("Reasoning effort: {values}"),
    "speed": phrase("Speed: {values}"),
    "service_tier": phrase("Service tier: {values}"),
}


def _names(answer: Answer, values: pd.Series) -> str:
    """The commonest few."""
    names = [literal(name, LONGEST_NAME) for name in values.value_counts().index]
    return listed(answer, names if len(names) <= NAMED else [*names[:NAMED], "…"])


def _version(name: str) -> str:
    """A plain number needs no quoting, which would clutter a title."""
    return name if re.fullmatch(VERSION, name) else literal(public_name(name), LONGEST_NAME)


def version_span(answer: Account, first: str, last: str) -> str:
    if first == last:
        return _version(first)
    return answer.say("{first} to {last}", first=_version(first), last=_version(last))


def _versions(answer: Answer, versions: list[str]) -> str:
    """Blank where the log names none."""
    return version_span(answer, versions[0], versions[-1]) if versions else ""


def _title_sentence(defect: Defect) -> str:
    if not defect.follows_event:
        general = phrase("{what} is sent again within the cache's lifetime: {cause}")
        return TITLES.get(defect.exhibit.kind, general)
    if defect.rates.rate["all"] > 1 / 2:
        return phrase("{event} within the cache's lifetime sends {what} again")
    return phrase("{event} within the cache's lifetime sometimes sends {what} again")


def issue_title(answer: Answer, defect: Defect) -> str:
    miss = defect.exhibit
    what = phrase("the whole history") if defect.loses_all else phrase("part of the history")
    said = answer.say(
        _title_sentence(defect),
        event=answer.say((TRIGGERS | SUBJECTS)[miss.after]) if miss.after else "",
        what=answer.say(what),
        cause=cause_name(answer, miss),
        provider=_names(answer, defect.misses.provider) or answer.say("the provider"),
    )
    versions = _versions(answer, defect.versions)
    if miss.whose == "provider" or not versions:  # a bare number would pass for the provider's
        versions = f"{source_name(answer, miss.source)} {versions}".strip()
    return answer.say("{title} ({versions})", title=said[0].upper() + said[1:], versions=versions)


def group_names(answer: Account, defect: Defect) -> dict[str, str]:
    """The words for the rows `all` and `base` of the defect's rates."""
    miss = defect.exhibit
    if miss.cause == "expired":
        exposed = answer.say("past the cache's lifetime")
        base = answer.say("within the cache's lifetime")
    elif miss.after:
        exposed = answer.say("after {event}", event=answer.say(TRIGGERS[miss.after]))
        base = answer.say("after no event")
    elif "base" in defect.rates.index:
        exposed = answer.say("to the affected models")
        base = answer.say("to other models")
    else:
        exposed = answer.say("within the cache's lifetime")
        base = answer.say("to other models")
    return {"all": exposed, "base": base}


def _how_often(answer: Answer, defect: Defect) -> str:
    rates: dict[Any, Any] = defect.rates.to_dict("index")
    names = group_names(answer, defect)
    rate = answer.say(
        "How often: {misses:,} of {requests:,} requests {which} ({rate:.1%}), in "
        "{conversations:,} {conversations:conversation/conversations}.",
        which=names["all"],
        conversations=defect.conversations,
        **rates["all"],
    )
    if "base" in rates:
        base = answer.say(
            "Base rate: {misses:,} of {requests:,} requests {which} ({rate:.1%}) lost as much as "
            "the smallest of these, {least:,} tokens.",
            which=names["base"],
            least=defect.least_lost,
            **rates["base"],
        )
    elif defect.exhibit.after or defect.exhibit.cause == "expired":
        base = answer.say("The log has no requests {which} to compare with.", which=names["base"])
    else:
        return sentences(answer, rate, answer.say("No event marks them, so that is the base rate."))
    is_expiry = defect.exhibit.cause == "expired"
    in_time = "" if is_expiry else answer.say("Requests after the cache expired are not counted.")
    return sentences(answer, rate, base, in_time)


def _in_which_versions(answer: Answer, defect: Defect) -> str:
    agent = source_name(answer, defect.exhibit.source)
    if not defect.versions:
        return answer.say("Versions: the log of {agent} names none.", agent=agent)
    said = [
        answer.say(
            "Versions: {agent} {versions}.",
            agent=agent,
            versions=_versions(answer, defect.versions),
        )
    ]
    others = defect.rates[defect.rates.index.isin(["before", "since"])]
    for group in others.to_dict("records"):
        said.append(
            answer.say(
                "In {versions}, it came in none of {requests:,} such {requests:request/requests}.",
                versions=version_span(answer, group["first"], group["last"]),
                requests=group["requests"],
            )
        )
    if defect.hidden_versions:
        said.append(
            answer.say(
                "In {versions}, the log names this change in {count:,} more "
                "{count:request/requests}, whose cache had expired anyway.",
                versions=_versions(answer, defect.hidden_versions),
                count=defect.hidden,
            )
        )
    for bug in agent_of(defect.exhibit.source).bugs:
        if bug.name == defect.exhibit.bug:
            said.append(
                answer.say(
                    "It may be a known bug that {fixed} fixed: {what}.",
                    fixed=bug.fixed,
                    what=answer.say(bug.what),
                )
            )
    return sentences(answer, *said)


def _cost(answer: Answer, defect: Defect) -> str:
    if pd.isna(defect.lost_cost):
        sentence = phrase("Cost: {tokens:,} tokens sent again. Their price is not known.")
    elif defect.unpriced:
        sentence = phrase(
            "Cost: {tokens:,} tokens sent again, an estimated {cost} over the cached price. That "
            "leaves out {unpriced:,} {unpriced:request/requests} with no known price."
        )
    elif not defect.lost_cost:
        sentence = phrase("Cost: {tokens:,} tokens sent again, at no extra charge.")
    else:
        sentence = phrase(
            "Cost: {tokens:,} tokens sent again, an estimated {cost} over the cached price. That "
            "is {share} of the input cost."
        )
    return answer.say(
        sentence,
        tokens=defect.lost_tokens,
        cost=amount(answer, defect.lost_cost),
        share=percent(defect.share),
        unpriced=defect.unpriced,
    )


def _expected_and_actual(answer: Shared, defect: Defect) -> list[Block]:
    miss = defect.exhibit
    place = answer.say(
        "The costliest case is request {request} of conversation {label}. Times are UTC{offset}.",
        request=miss.step + 1,
        label=conversation_label(answer, miss.number, answer.titles),
        offset=local(defect.misses.time).iloc[0].isoformat()[-len("+00:00") :],
    )
    expected = answer.say(
        "Expected: it reads about {tokens:,.0f} tokens from the cache.",
        tokens=reusable_tokens(miss),
    )
    actual = answer.say("Actual: {what}", what=where_it_stopped(answer, miss))
    explanation = answer.say(RULES_BY_NAME[miss.rule].explanation)
    if miss.rule == "no_sign":  # its own words make sense only in the list of rules
        explanation = answer.say("the log shows no cause.")
    why = answer.say("Diagnosis: {text}", text=explanation)
    return [
        Heading(answer.say("Expected and actual")),
        Text(place),
        around_table(answer, miss, reach=1, full=True),
        Bullets(
            [
                sentences(answer, expected, when_it_came(answer, miss)),
                actual,
                sentences(answer, why, *_stated(answer, miss), answer.say(WHOSE[miss.whose])),
            ]
        ),
    ]


def _stated(answer: Answer, miss: pd.Series) -> list[str]:
    """What the log itself says of this miss."""
    if pd.isna(miss.stated_change):
        return []
    change = literal(miss.stated_change, LONGEST_NAME)
    return [answer.say("The log says what changed: {changes}.", changes=change)]


def _to_try(answer: Answer, defect: Defect) -> list[Block]:
    miss = defect.exhibit
    if not defect.follows_event:
        return []
    steps = answer.say(
        "To reproduce (read from the log, not tried): look at the cached tokens of a request that "
        "follows {event}, less than {lifetime} after the request before.",
        event=answer.say(TRIGGERS[miss.after]),
        lifetime=duration(answer, miss.held_for),
    )
    return [Text(steps)]


def _ids(answer: Answer, defect: Defect, ids: pd.Series) -> str:
    """`ids` goes by `seq`."""

    def named(requests: Iterable[int]) -> str:
        return listed(answer, map(literal, ids.reindex(list(requests)).dropna().head(NAMED)))

    miss = defect.exhibit
    said = sentences(
        answer,
        if_any(answer, phrase("This case: {ids}."), ids=named([miss.seq])),
        if_any(answer, phrase("The request before it: {ids}."), ids=named([miss.previous_seq])),
        if_any(answer, phrase("Other cases: {ids}."), ids=named(defect.misses.seq.iloc[1:])),
    )
    if not said:
        return answer.say("Request ids: the log has none for these requests.")
    return answer.say("Request ids. {ids}", ids=said)


def _setup(answer: Answer, defect: Defect, ids: pd.Series | None) -> list[Block]:
    """What the log knows of the requests that missed, and then what only the user knows."""
    misses = defect.misses
    items = [
        if_any(answer, sentence, values=_names(answer, misses[column]))
        for column, sentence in SETUP.items()
    ]
    if misses.gateway.any():
        items.append(answer.say("Gateway: the log shows one, and cannot rule it out as the cause"))
    else:
        items.append(answer.say("Gateway: none that the log shows"))
    if misses.subagent.all():
        items.append(answer.say("All of these requests were subagents'"))
    if ids is not None:
        items.append(_ids(answer, defect, ids))
    if not defect.versions:
        items.append(answer.say("Version (to fill in):"))
    items.append(answer.say("Operating system, hooks, plug-ins and MCP servers (to fill in):"))
    return [Heading(answer.say("Setup")), Bullets([item for item in items if item])]


def _figures(answer: Answer, pictures: dict[str, str], wanted: list[str]) -> list[Block]:
    if names := [literal(pictures[name]) for name in wanted if name in pictures]:
        return [Text(answer.say("Drag these in here: {names}.", names=listed(answer, names)))]
    if "page" in pictures:
        said = answer.say(
            "Add the figure here. It is in {page}, under the issue text.",
            page=literal(pictures["page"]),
        )
        return [Text(said)]
    return []


def _report(
    answer: Shared, defect: Defect, pictures: dict[str, str], ids: pd.Series | None
) -> list[Block]:
    facts = [_how_often(answer, defect), _in_which_versions(answer, defect), _cost(answer, defect)]
    about = sentences(answer, description(answer), narrowed_sentence(answer, private=False))
    return [
        Bullets(facts),
        *_expected_and_actual(answer, defect),
        *_to_try(answer, defect),
        *_figures(answer, pictures, ["defect", "conversation"]),
        *_setup(answer, defect, ids),
        Text(answer.say("From my history: {about}", about=about), "note"),
    ]


def _summary(answer: Answer, pictures: dict[str, str]) -> list[Block]:
    lead = answer.say(
        "This history shows no defect of the agent or the provider that is worth reporting."
    )
    figures = ["before_after" if answer.fix else "spending", "causes"]
    return [
        Text(lead),
        *headline(answer),
        Text(fix_sentence(answer) if answer.fix else ""),
        Text(plan_sentence(answer)),
        *spending_table(answer, NAMED),
        *_figures(answer, pictures, figures),
    ]


def _small_print(answer: Answer) -> Text:
    """The page has these in full, which would take too many words here."""
    changed = [literal(name) for name in changed_settings(answer) if name != "lang"]
    settings = if_any(
        answer,
        phrase("Settings that are not default: {settings}"),
        settings=listed(answer, changed),
    )
    caveat = answer.say("The log has gaps or needed corrections, which the full report lists.")
    return Text(sentences(answer, caveat if answer.skipped else "", settings), "note")


def issue_text(
    answer: Shared, defect: Defect | None, pictures: dict[str, str], ids: pd.Series | None = None
) -> str:
    """`pictures` gives the file of each figure, and as `page` the page that holds the defect's."""
    if defect:
        title = issue_title(answer, defect)
        blocks = _report(answer, defect, pictures, ids)
    elif answer.is_export_alone:
        title = answer.say("Prompt-cache summary of a usage export")
        blocks = [
            *headline(answer),
            *latest_days(answer),
            *costliest_models(answer),
            *_figures(answer, pictures, ["days"]),
        ]
    else:
        title = answer.say("Prompt-cache summary: no defect to report")
        blocks = _summary(answer, pictures)
    return as_title(title) + as_markdown([*blocks, _small_print(answer), made(answer)])
