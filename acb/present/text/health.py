"""The verdict in words."""

import textwrap

from acb.account import Account
from acb.agents import agent_of
from acb.answer import Answer
from acb.answer.reasons import Reasons
from acb.answer.verdict import dropped_rows, rows_before_dropping
from acb.diagnosis.causes import CAUSES
from acb.present.text.clauses import amount, sentences, source_name
from acb.present.text.export_alone import NO_CAUSE, fall_sentence, unrated_sentence
from acb.present.text.misses import cause_name
from acb.words import percent, phrase

FEW = 3  # requests
LINE = 100  # columns

VERDICT_LABELS = {
    "fine": phrase("Fine"),
    "fixable": phrase("Fixable"),
    "unknown": phrase("Unknown"),
}
VERDICTS = {
    "fine": phrase("{label}: the cache works, with a hit rate of {rate}."),
    "fixable": phrase(
        "{label}: your hit rate is {rate} and could be {ceiling}. Misses that you can mend are "
        "{fixable} of the prompts' cost; the main cause: {cause}."
    ),
    "unknown": phrase(
        "{label}: the cache is losing a lot. Your hit rate is {rate} and could be {ceiling}."
    ),
}
# By `Verdict.why_unknown`.
CANNOT_JUDGE = {
    "mostly_dropped": phrase(
        "{label}: {dropped:,} of {rows:,} rows were left out as impossible, so the rest proves "
        "nothing. Most often prompt_tokens holds only the uncached part: it must include the "
        "cached part."
    ),
    "unreported": phrase(
        "{label}: for most of this history the provider reported no cache figure. That is missing "
        "data, not 0%."
    ),
    "no_column": phrase(
        "{label}: most rows here have no cache figure: the table has no cache column that acb "
        "knows, or leaves it empty. That is missing data, not 0%. The provider may well report the "
        "figure: add it as cached_tokens, or export again with it."
    ),
    "exported": phrase("{label}: your hit rate is {rate}."),
    "no_prompts": phrase(
        "{label}: every request here has 0 prompt tokens, so there is no hit rate. Check which "
        "column holds the prompt's size."
    ),
    "all_outside": phrase(
        "{label}: your hit rate is {rate}, but no request here belongs to a conversation, so none "
        "can be compared with another. In a table, fill in conversation_id."
    ),
    "no_previous": phrase(
        "{label}: your hit rate is {rate}, but for most of this history the request before is "
        "missing, so there is nothing to compare with."
    ),
    "turn_sums": phrase(
        "{label}: your hit rate is {rate}, but most of this history holds only each turn's sum, "
        "which cannot show why a request missed."
    ),
}
# By the kinds in `Reasons.not_yours`.
NOT_YOURS = {
    "pauses": phrase(
        "Pauses that outlast the cache are {share} of the prompts' cost, which is nobody's fault."
    ),
    "upgraded": phrase(
        "Misses that fit a bug of an older version are {share} of the prompts' cost. You have "
        "upgraded since."
    ),
    "prompt_kept": phrase(
        "Misses where the log's records show an unchanged prompt are {share} of the prompts' cost. "
        "Report them to the provider."
    ),
    "too_soon": phrase(
        "Requests that came before the provider had stored the last one are {share} of the "
        "prompts' cost."
    ),
    "flaky": phrase(
        "The provider or relay misses at random, on {chance} of requests, which is {share} of the "
        "prompts' cost. Report it to them."
    ),
    "untold": phrase("Misses whose cause the log does not show are {share} of the prompts' cost."),
    "by_agent": phrase(
        "Changes that the agent made by itself are {share} of the prompts' cost. You cannot mend "
        "those, but they are worth a report to its makers."
    ),
}


class Sentence(str):
    """Text that a notebook shows without quotes."""

    def __repr__(self) -> str:
        return textwrap.fill(self, LINE)


def _label(answer: Answer, source: str) -> str:
    label = answer.say(VERDICT_LABELS[answer.verdicts[source].verdict])
    if len(answer.verdicts) > 1:
        label = answer.say("{label} in {agent}", label=label, agent=source_name(answer, source))
    if answer.simulated:
        label += answer.say(" (the simulated sample, not your history)")
    return label


def _extra_cost(answer: Answer, reasons: Reasons) -> str:
    """What the misses of a healthy cache cost."""
    if reasons.main_loss is None or not reasons.lost_cost > 0:
        return ""
    cost = amount(answer, reasons.lost_cost)
    cause = cause_name(answer, reasons.main_loss)
    if cause == answer.say(CAUSES["unexplained"].label):
        return answer.say("Misses cost {cost} extra.", cost=cost)
    return answer.say("Misses cost {cost} extra; the main cause: {cause}.", cost=cost, cause=cause)


def _not_yours(answer: Answer, reasons: Reasons) -> list[str]:
    return [
        answer.say(NOT_YOURS[str(kind)], share=percent(row.share), chance=percent(row.chance_rate))
        for kind, row in reasons.not_yours.iterrows()
    ]


def _not_examined(answer: Answer, reasons: Reasons) -> list[str]:
    said = []
    if reasons.mostly_outside:
        said.append(
            answer.say(
                "But most tokens are outside any conversation here (deleted chats, or background "
                "calls), and were not examined."
            )
        )
    elif reasons.only_firsts:
        said.append(
            answer.say(
                "But no request here follows another in its conversation, so no loss could show."
            )
        )
    if reasons.basis < FEW:
        said.append(
            answer.say("This rests on fewer than 3 requests ({requests}).", requests=reasons.basis)
        )
    return said


def agent_verdict(answer: Answer, source: str) -> str:
    found = answer.verdicts[source]
    if found.why_unknown:
        said = answer.say(
            CANNOT_JUDGE[found.why_unknown],
            label=_label(answer, source),
            rate=percent(found.hit_rate),
            dropped=dropped_rows(answer),
            rows=rows_before_dropping(answer),
        )
        is_export = found.why_unknown == "exported"
        if is_export and answer.is_export_alone:
            said = sentences(answer, said, unrated_sentence(answer), fall_sentence(answer))
        no_cause = answer.say(NO_CAUSE) if is_export or answer.is_export_alone else ""
        return sentences(answer, said, no_cause)
    reasons = answer.reasons[source]
    verdict = answer.say(
        VERDICTS[found.verdict],
        label=_label(answer, source),
        rate=percent(found.hit_rate),
        ceiling=percent(found.ceiling),
        fixable=percent(found.fixable_share),
        cause="" if reasons.main_loss is None else cause_name(answer, reasons.main_loss),
    )
    return sentences(
        answer,
        verdict,
        _extra_cost(answer, reasons) if found.verdict == "fine" else "",
        *_not_yours(answer, reasons),
        *_not_examined(answer, reasons),
    )


def verdict_sentence(answer: Answer) -> str:
    """The verdict on the cache alone, agent by agent."""
    return sentences(answer, *(agent_verdict(answer, source) for source in answer.verdicts))


def _prefix_sentence(answer: Answer) -> str:
    prefix = answer.prefix_changes
    if not prefix.compared:
        return answer.say(
            "No request here can be compared with the one before it, so this history cannot show "
            "an unstable prefix."
        )
    if not prefix.changed:
        return answer.say(
            "No sign of an unstable prefix in {requests:,} {requests:request/requests} "
            "({evidence}).",
            requests=prefix.compared,
        )
    found = answer.say(
        "The prefix changed in {broken:,} of {requests:,} requests, about {floor:,.0f} tokens in, "
        "and {lost:,} tokens were lost ({evidence}).",
        broken=prefix.changed,
        requests=prefix.compared,
        floor=prefix.floor,
        lost=prefix.lost_tokens,
    )
    return sentences(answer, found, answer.say(agent_of(prefix.source).prefix_lies_in))


def unstable_prefix(account: Account) -> Sentence:
    """Does the start of the prompt change from one request to the next?

    Parameters
    ----------
    account : Account
        A history, as `acb.load` gives it.

    Returns
    -------
    str
        A sentence that says in how many requests it changed, about how many tokens into the prompt,
        and where to look.

    Examples
    --------
    >>> acb.unstable_prefix(account)
    No sign of an unstable prefix in 741 requests (simulated).
    """
    return Sentence(_prefix_sentence(Answer.of(account)))
