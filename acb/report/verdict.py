"""The verdict in words."""

import textwrap

import pandas as pd

from acb.account import Account, once
from acb.diagnosis.frame import diagnosed
from acb.lab.can_act import settled
from acb.report.remedies import in_its_words
from acb.stats.check import dropped_rows, totals, why_unknown
from acb.stats.losses import losses, shares
from acb.words import percent

FEW = 3  # requests
LINE = 100  # columns


class Sentence(str):
    """Text that a notebook shows without quotes."""

    def __repr__(self) -> str:
        return textwrap.fill(self, LINE)


def _not_yours(account: Account, rows: pd.DataFrame) -> list[str]:
    """Large losses that are not the user's to fix. A pause is nobody's fault, so it is nothing to report."""
    lost = losses(account)
    lost = lost[~lost.can_act & (lost.cause != "summary")]
    paused = lost.cause == "expired"
    kinds = {"flaky": lost.at_random, "not_yours": ~lost.at_random & ~paused, "pauses": paused}
    said = []
    for name, fits in kinds.items():
        weight = lost.lost_weight[fits].sum()
        if weight > 0 and weight >= account.settings.fixable_share * rows.input_weight.sum():
            share, chance = percent(weight / rows.input_weight.sum()), percent(lost.chance_rate[fits].mean())
            said.append(account.say(f"verdict.{name}", share=share, **({"chance": chance} if name == "flaky" else {})))
    return said


def _limits(account: Account, rows: pd.DataFrame, verdict: str) -> list[str]:
    """What could not be examined."""
    said = []
    if rows.prompt_tokens[rows.cause == "side_request"].sum() > rows.prompt_tokens.sum() / 2:
        said.append(account.say("verdict.mostly_outside"))
    elif rows.cause.isin(["cold_start", "side_request", "unknown"]).all():
        said.append(account.say("verdict.only_firsts"))
    if (basis := int((rows.can_act if verdict == "fixable" else rows.cause != "unknown").sum())) < FEW:
        said.append(account.say("verdict.few", requests=basis))
    return said


def verdict_sentence(account: Account) -> str:
    """On the cache alone."""
    account = once(account)
    result, rows, lost = account.remember(totals), settled(account).query("not estimated"), losses(account)
    yours = lost[lost.can_act]
    label = account.say(f"verdict.{result.verdict}") + (account.say("verdict.sample") if account.simulated else "")
    values = {"label": label, "rate": percent(result.hit_rate), "fixable": percent(result.fixable_share)}
    if why := account.remember(why_unknown):
        kept = len(account.whole().requests)
        return account.say(f"verdict.{why}", dropped=dropped_rows(account), rows=dropped_rows(account) + kept, **values)
    worst = account.say(f"cause.{shares(yours, 'cause').index[0]}") if len(yours) else ""
    lead = account.say(f"verdict.is_{result.verdict}", cause=worst, **values)
    return account.say("space").join([lead, *_not_yours(account, rows), *_limits(account, rows, result.verdict)])


def unstable_prefix(account: Account) -> Sentence:
    """A sentence on whether the history shows a changing prefix, about how many tokens in, and where to look."""
    rows = diagnosed(account)
    rows = rows[rows.compared]
    broken = rows[rows.cause == "prefix_changed"]
    if broken.empty:
        return Sentence(account.say("prefix.stable" if len(rows) else "prefix.unknown", requests=len(rows)))
    found = {"floor": broken.cached_tokens.median(), "lost": broken.lost_tokens.sum(), "broken": len(broken)}
    look = in_its_words(account, "look", ["prefix"], broken["source"].mode().iloc[0])
    return Sentence(account.say("space").join([account.say("prefix.unstable", requests=len(rows), **found), look]))
