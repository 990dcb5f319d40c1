"""The verdict in words."""

import textwrap

import numpy as np
import pandas as pd

from acb.account import Account
from acb.agents import agent_of
from acb.answer import Answer
from acb.answer.losses import shares, typical
from acb.answer.verdict import dropped_rows
from acb.diagnosis.frame import diagnosed
from acb.present.text.clauses import amount, if_any, sentences, source_name
from acb.present.text.misses import cause_name
from acb.words import percent

FEW = 3  # requests
LINE = 100  # columns


class Sentence(str):
    """Text that a notebook shows without quotes."""

    def __repr__(self) -> str:
        return textwrap.fill(self, LINE)


def _not_yours(account: Account, rows: pd.DataFrame, lost: pd.DataFrame, verdict: str) -> list[str]:
    """Costly losses that the user cannot mend, each with what the log shows of whose they are."""
    lost = lost[~lost.can_act & (lost.cause != "summary")]
    kinds = {
        "pauses": lost.cause == "expired",
        "prompt_kept": lost.rule == "prompt_kept",
        "too_soon": lost.rule == "too_soon",
        "flaky": lost.at_random,
        "untold": lost.cause == "unexplained",
    }
    kind = np.select(list(kinds.values()), list(kinds), "by_agent")
    weights = (lost.lost_weight.groupby(kind).sum() / rows.input_weight.sum()).sort_values(
        ascending=False
    )
    is_named = weights >= account.settings.fixable_share
    if verdict == "unknown":  # this verdict needs its reason, whatever the setting
        is_named |= weights == weights.drop("pauses", errors="ignore").max()
    return [
        account.say(
            f"verdict.{name}",
            share=percent(share),
            chance=percent(lost.chance_rate[kind == name].mean()),
        )
        for name, share in weights[is_named & (weights > 0)].items()
    ]


def _limits(account: Account, rows: pd.DataFrame, lost: pd.DataFrame, verdict: str) -> list[str]:
    """What could not be examined."""
    mostly_outside = (
        rows.prompt_tokens[rows.cause == "side_request"].sum() > rows.prompt_tokens.sum() / 2
    )
    only_firsts = rows.cause.isin(["cold_start", "side_request", "unknown"]).all()
    basis = (lost.can_act if verdict == "fixable" else rows.cause != "unknown").sum()
    limits = {
        "mostly_outside": mostly_outside,
        "only_firsts": only_firsts and not mostly_outside,
        "few": basis < FEW,
    }
    return [
        account.say(f"verdict.{name}", requests=basis)
        for name, applies in limits.items()
        if applies
    ]


def verdict_sentence(answer: Answer) -> str:
    """On the cache alone, agent by agent."""
    return sentences(answer, *(agent_verdict(answer, source) for source in answer.verdicts))


def agent_verdict(answer: Answer, source: str) -> str:
    result = answer.verdicts[source]
    rows = answer.rows[answer.rows["source"] == source]
    lost = answer.losses[answer.losses["source"] == source]
    label = answer.say(f"verdict.{result.verdict}")
    if len(answer.verdicts) > 1:
        label = answer.say("{label} in {agent}", label=label, agent=source_name(answer, source))
    label += answer.say(" (the simulated sample, not your history)") if answer.simulated else ""
    values = {
        "label": label,
        "rate": percent(result.hit_rate),
        "fixable": percent(result.fixable_share),
    }
    if why := result.why_unknown:
        dropped = dropped_rows(answer)
        return answer.say(
            f"verdict.{why}", dropped=dropped, rows=dropped + len(answer.whole().requests), **values
        )
    leading = lost[lost.can_act] if result.verdict == "fixable" else lost
    cause = shares(leading, "cause").index[0] if len(leading) else "none"
    worst = cause_name(answer, typical(leading[leading.cause == cause])) if len(leading) else ""
    extra_key = (
        "verdict.extra_untold" if worst == answer.say("no cause in the log") else "verdict.extra"
    )
    extra = (
        amount(answer, lost.lost_cost.sum())
        if lost.lost_cost.sum() > 0 and result.verdict == "fine"
        else ""
    )
    return sentences(
        answer,
        answer.say(
            f"verdict.is_{result.verdict}", cause=worst, ceiling=percent(result.ceiling), **values
        ),
        if_any(answer, extra_key, cost=extra, cause=worst),
        *_not_yours(answer, rows, lost, result.verdict),
        *_limits(answer, rows, lost, result.verdict),
    )


def unstable_prefix(account: Account) -> Sentence:
    """A sentence on whether the history shows a changing prefix, about how many tokens in, and
    where to look."""
    account = Answer.of(account)
    rows = diagnosed(account)
    rows = rows[rows.compared]
    broken = rows[rows.cause == "prefix_changed"]
    if broken.empty:
        return Sentence(
            account.say(
                "No sign of an unstable prefix in {requests:,} {requests:request/requests} "
                "({evidence})."
                if len(rows)
                else (
                    "No request here can be compared with the one before it, so this history "
                    "cannot show an unstable prefix."
                ),
                requests=len(rows),
            )
        )
    said = account.say(
        "The prefix changed in {broken:,} of {requests:,} requests, about {floor:,.0f} tokens in, "
        "and {lost:,} tokens were lost ({evidence}).",
        requests=len(rows),
        broken=len(broken),
        floor=broken.cached_tokens.median(),
        lost=broken.lost_tokens.sum(),
    )
    return Sentence(
        sentences(
            account, said, account.say(agent_of(broken["source"].mode().iloc[0]).prefix_lies_in)
        )
    )
