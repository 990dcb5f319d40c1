"""The verdict in words."""

import textwrap

import numpy as np
import pandas as pd

from acb.account import Account, once
from acb.answer import answer
from acb.answer.losses import shares, typical
from acb.answer.verdict import dropped_rows
from acb.diagnosis.frame import diagnosed
from acb.report.losses import cause_name
from acb.report.names import amount, if_any, in_its_words, sentences, source_name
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
    weights = (lost.lost_weight.groupby(kind).sum() / rows.input_weight.sum()).sort_values(ascending=False)
    is_named = weights >= account.settings.fixable_share
    if verdict == "unknown":  # this verdict needs its reason, whatever the setting
        is_named |= weights == weights.drop("pauses", errors="ignore").max()
    return [
        account.say(f"verdict.{name}", share=percent(share), chance=percent(lost.chance_rate[kind == name].mean()))
        for name, share in weights[is_named & (weights > 0)].items()
    ]


def _limits(account: Account, rows: pd.DataFrame, lost: pd.DataFrame, verdict: str) -> list[str]:
    """What could not be examined."""
    mostly_outside = rows.prompt_tokens[rows.cause == "side_request"].sum() > rows.prompt_tokens.sum() / 2
    only_firsts = rows.cause.isin(["cold_start", "side_request", "unknown"]).all()
    basis = (lost.can_act if verdict == "fixable" else rows.cause != "unknown").sum()
    limits = {"mostly_outside": mostly_outside, "only_firsts": only_firsts and not mostly_outside, "few": basis < FEW}
    return [account.say(f"verdict.{name}", requests=basis) for name, applies in limits.items() if applies]


def verdict_sentence(account: Account) -> str:
    """On the cache alone, agent by agent."""
    account = once(account)
    return sentences(account, *(agent_verdict(account, source) for source in answer(account).verdicts))


def agent_verdict(account: Account, source: str) -> str:
    found = answer(account)
    result = found.verdicts[source]
    rows = found.rows[found.rows["source"] == source]
    lost = found.losses[found.losses["source"] == source]
    label = account.say(f"verdict.{result.verdict}")
    if len(found.verdicts) > 1:
        label = account.say("verdict.of_agent", label=label, agent=source_name(account, source))
    label += account.say("verdict.sample") if account.simulated else ""
    values = {"label": label, "rate": percent(result.hit_rate), "fixable": percent(result.fixable_share)}
    if why := result.why_unknown:
        dropped = dropped_rows(account)
        return account.say(f"verdict.{why}", dropped=dropped, rows=dropped + len(account.whole().requests), **values)
    leading = lost[lost.can_act] if result.verdict == "fixable" else lost
    cause = shares(leading, "cause").index[0] if len(leading) else "none"
    worst = cause_name(account, typical(leading[leading.cause == cause])) if len(leading) else ""
    extra_key = "verdict.extra_untold" if worst == account.say("cause.unexplained") else "verdict.extra"
    extra = amount(account, lost.lost_cost.sum()) if lost.lost_cost.sum() > 0 and result.verdict == "fine" else ""
    return sentences(
        account,
        account.say(f"verdict.is_{result.verdict}", cause=worst, ceiling=percent(result.ceiling), **values),
        if_any(account, extra_key, cost=extra, cause=worst),
        *_not_yours(account, rows, lost, result.verdict),
        *_limits(account, rows, lost, result.verdict),
    )


def unstable_prefix(account: Account) -> Sentence:
    """A sentence on whether the history shows a changing prefix, about how many tokens in, and where to look."""
    rows = diagnosed(account)
    rows = rows[rows.compared]
    broken = rows[rows.cause == "prefix_changed"]
    if broken.empty:
        return Sentence(account.say("prefix.stable" if len(rows) else "prefix.unknown", requests=len(rows)))
    said = account.say(
        "prefix.unstable",
        requests=len(rows),
        broken=len(broken),
        floor=broken.cached_tokens.median(),
        lost=broken.lost_tokens.sum(),
    )
    return Sentence(
        sentences(account, said, in_its_words(account, "look", ["prefix"], broken["source"].mode().iloc[0]))
    )
