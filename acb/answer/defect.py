"""The one defect that a bug report is about: losses that are alike, and how often they come."""

from typing import NamedTuple

import pandas as pd

from acb.agents import version_number
from acb.answer import Answer
from acb.answer.losses import leading_miss
from acb.diagnosis.causes import TRIGGERS
from acb.diagnosis.rules import LOSSES
from acb.stats.rates import ratio
from acb.words import problem

# The losses of one defect agree in these columns, which `_candidates` explains.
ALIKE = ["source", "whose", "kind", "after"]
# A loss that repeats is worth a report from this share of its agent's input cost.
LEAST_SHARE = 0.005
# An event is named as the occasion only if the loss comes this many times as often after it.
CLEARLY_MORE = 2
# These work as they were meant to: another model has another cache, and storing takes a moment.
AS_INTENDED = ["switched", "fell_back", "results_cleared", "too_soon"]
# These come whatever happened before them, so no trigger divides them.
AT_ANY_TIME = ["outlived", "flaky", "prompt_kept", "unstored_tail", "never_cached", "split_cache"]


class Topic(NamedTuple):
    """What the user wants the report to be about. With neither, we choose."""

    cause: str | None = None
    trigger: str | None = None


class Defect(NamedTuple):
    """Losses of one kind, in one agent, after one sort of event."""

    misses: pd.DataFrame  # the costliest first
    rates: pd.DataFrame  # see `_rates`
    versions: list[str]  # those with a miss, the oldest first
    hidden: int  # further requests with this cause and trigger, whose cache had expired anyway
    hidden_versions: list[str]
    follows_event: bool  # it is clearly more frequent after its trigger than after none
    loses_all: bool  # most of its misses read none of the conversation's messages
    conversations: int
    least_lost: int  # the tokens of its smallest loss
    lost_tokens: int
    lost_cost: float  # of the misses that have a price. NaN if none has
    unpriced: int  # how many have none
    share: float  # of its agent's input cost

    @property
    def exhibit(self) -> pd.Series:
        return self.misses.iloc[0]


def _candidates(answer: Answer) -> pd.DataFrame:
    """The losses, with what sorts them into defects.

    whose  `user`, `pause`, `provider` or `agent`, or `untold` where the log does not show it.
    kind   The cause, or the rule where one cause stands for several ways to lose.
    after  The trigger, or "" where that does not matter.
    share  What it cost, over its agent's input cost.
    """
    lost = answer.losses[answer.losses.cause.isin(LOSSES)]
    # After a long pause the tokens were gone anyway, whatever else had changed.
    lost = lost[~lost.outlived | (lost.cause == "expired")]
    whose = pd.Series("agent", lost.index).case_when(
        [
            (lost.cause == "expired", "pause"),
            (lost.own_doing, "user"),
            (lost.at_random | (lost.rule == "too_soon"), "provider"),
            ((lost.cause == "unexplained") | (lost.rule == "gateway"), "untold"),
        ]
    )
    input_weight = answer.rows.groupby("source").input_weight.sum()
    return lost.assign(
        whose=whose,
        kind=lost.rule.where(lost.cause.isin(["tail_rewritten", "unexplained"]), lost.cause),
        after=lost.trigger.mask(lost.rule.isin(AT_ANY_TIME), ""),
        share=lost.lost_weight / lost["source"].map(input_weight).astype(float),
    )


def _worth_reporting(lost: pd.DataFrame, large_share: float) -> pd.DataFrame:
    """The losses that are not the user's, and that repeat or are large."""
    # Where the user writes the prompt, a loss with no known cause may well be their own.
    is_not_mine = (lost.whose == "untold") & lost.self_built
    theirs = lost[lost.whose.isin(["agent", "provider"]) | is_not_mine]
    faults = theirs[~theirs.rule.isin(AS_INTENDED)]
    alike = faults.groupby(ALIKE).share
    share = alike.transform("sum")
    repeats = alike.transform("size") > 1
    found = faults[(repeats & (share >= LEAST_SHARE)) | (share >= large_share)]
    if not found.empty:
        return found
    # The verdict advises a report once the agent's own changes are large together.
    by_agent = theirs[theirs.whose == "agent"]
    return by_agent[by_agent.groupby("source").share.transform("sum") >= large_share]


def _asked_for(lost: pd.DataFrame, topic: Topic) -> pd.DataFrame:
    """The losses that fit the topic. An expiry fits a trigger only if its cause is asked for."""
    fitting = lost[lost.cause == topic.cause] if topic.cause else lost[lost.cause != "expired"]
    if topic.trigger:
        fitting = fitting[fitting.trigger == topic.trigger].assign(after=topic.trigger)
    if fitting.empty:
        triggers = set(lost.trigger[lost.cause != "expired"])
        raise problem(
            "No loss here has {wanted}. The causes here: {causes}. The triggers: {triggers}.",
            wanted=", ".join(f"{name} = {one}" for name, one in topic._asdict().items() if one),
            causes=", ".join(lost.cause.unique()) or "-",
            triggers=", ".join(name for name in TRIGGERS if name in triggers) or "-",
        )
    return fitting


def _sides(rows: pd.DataFrame, misses: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The requests that could have had this loss, and those that give its base rate."""
    miss = misses.iloc[0]
    rows = rows[(rows["source"] == miss.source) & (rows.compared | rows.index.isin(misses.index))]
    in_time = rows[~rows.overdue | rows.kept | rows.index.isin(misses.index)]
    if miss.cause == "expired":
        late = rows[rows.overdue & ~rows.kept]
        return late[late.event == miss.after] if miss.after else late, rows.drop(late.index)
    if miss.after:
        return in_time[in_time.event == miss.after], in_time[in_time.event == ""]
    has_the_model = in_time.model.isin(misses.model)
    return in_time[has_the_model], in_time[~has_the_model]


def _in_order(versions: pd.Series) -> list[str]:
    return sorted(versions.dropna().unique(), key=lambda name: (version_number(name), name))


def _rates(rows: pd.DataFrame, misses: pd.DataFrame) -> pd.DataFrame:
    """`misses`, `requests` and `rate`, with the `first` and `last` version, for these groups.

    all                    The requests that could have had this loss.
    before, during, since  Those of them in versions before, from and after the ones that had it.
    base                   The requests without the event; with no event, those to other models.
                           Any loss as large as the defect's smallest counts, whatever its cause.

    A group with no request is left out.
    """
    exposed, base = _sides(rows, misses)
    groups = {"all": exposed}
    if missed_in := _in_order(misses.version):
        versions = _in_order(exposed.version)
        start = versions.index(missed_in[0])
        end = versions.index(missed_in[-1]) + 1
        groups["before"] = exposed[exposed.version.isin(versions[:start])]
        groups["during"] = exposed[exposed.version.isin(versions[start:end])]
        groups["since"] = exposed[exposed.version.isin(versions[end:])]
    counts = {name: group.index.isin(misses.index).sum() for name, group in groups.items()}
    groups["base"] = base
    counts["base"] = (base.lost >= misses.lost.min()).sum()

    found = {}
    for name, group in groups.items():
        versions = _in_order(group.version) or [""]
        found[name] = {
            "misses": counts[name],
            "requests": len(group),
            "rate": ratio(counts[name], len(group)),
            "first": versions[0],
            "last": versions[-1],
        }
    return pd.DataFrame.from_dict(found, orient="index").query("requests > 0")


def _hidden(lost: pd.DataFrame, miss: pd.Series) -> pd.DataFrame:
    """Cases that came after an expiry. Without them, their version could pass for a mended one."""
    is_alike = (lost["source"] == miss.source) & (lost.cause == miss.cause)
    late: pd.DataFrame = lost[is_alike & lost.outlived & (lost.cause != "expired")]
    return late[late.trigger == str(miss.after)]


def find_defect(answer: Answer, topic: Topic) -> Defect | None:
    """The costliest defect that fits the topic. With no topic, of those worth reporting, if any."""
    lost = _candidates(answer)
    if any(topic):
        lost = _asked_for(lost, topic)
    else:
        lost = _worth_reporting(lost, answer.settings.fixable_share)
    if lost.empty:
        return None

    alike = lost.groupby(ALIKE)
    misses = alike.get_group(alike.weight.sum().idxmax())
    rates = _rates(answer.rows, misses)
    miss = misses.iloc[0]
    hidden = _hidden(answer.losses, miss)
    is_commoner = rates.rate["all"] >= CLEARLY_MORE * rates.rate.get("base", 0)
    return Defect(
        misses=misses,
        rates=rates,
        versions=_in_order(misses.version),
        hidden=len(hidden),
        hidden_versions=_in_order(hidden.version),
        follows_event=bool(miss.after and is_commoner and miss.whose != "pause"),
        loses_all=bool(misses.in_prefix.mean() > 1 / 2),
        conversations=misses.session.nunique(),
        least_lost=int(misses.lost_tokens.min()),
        lost_tokens=int(misses.lost_tokens.sum()),
        lost_cost=float(misses.lost_cost.sum(min_count=1)),
        unpriced=int(misses.lost_cost.isna().sum()),
        share=float(misses.share.sum(skipna=False)),
    )


def shown_miss(answer: Answer, defect: Defect | None) -> pd.Series | None:
    """The one miss that a report draws: the defect's, or else the one that says most."""
    return defect.exhibit if defect else leading_miss(answer.losses)
