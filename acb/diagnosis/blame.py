"""Whose doing a loss is: the user's, or that of a known bug. Whether a setting would pay is for the plan to say."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from acb.agents import AGENTS, version_number
from acb.diagnosis.chain import for_each
from acb.providers import HOUR

CHANGES = ["prefix_changed", "history_rewritten"]
LOOKS_LIKE: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    "changed_at_resume": lambda r: r.cause.isin(CHANGES) & r.event.isin(["resume", "upgrade"]) & (r.rule != "gateway"),
    "changed_unasked": lambda r: (r.cause == "prefix_changed") & ~r.named_event & (r.rule != "gateway"),
    "unreliable": lambda r: r.rule.isin(["never_cached", "gateway", "flaky"]),
    "expired_early": lambda r: (r.cause == "expired") & (r.held_for < HOUR) & (r.gap <= HOUR) & ~r.subagent,
}


def newest_version(rows: pd.DataFrame, source: str) -> tuple[int, ...]:
    """What the user runs now, as far as the history shows."""
    return max(map(version_number, rows.version[rows["source"].isin([source])].unique().dropna()), default=())


def known_bugs(rows: pd.DataFrame) -> pd.DataFrame:
    """For each loss, the first `bug` of its logged version that would look like it, and whether the user's newest
    version still has it (`bug_open`)."""
    found = pd.DataFrame({"bug": "", "bug_open": False}, rows.index)
    for agent in (agent for agent in AGENTS.values() if agent.bugs):
        losses = rows[rows.compared & (rows.lost > 0) & rows["source"].isin([agent.source])]
        versions, newest = for_each(losses.version, version_number), newest_version(rows, agent.source)
        for bug in reversed(agent.bugs):
            since, fixed = version_number(bug.since), version_number(bug.fixed)
            fits = LOOKS_LIKE[bug.looks_like](losses) & np.array([since <= used < fixed for used in versions], bool)
            found.loc[losses.index[fits], ["bug", "bug_open"]] = bug.name, newest < fixed
    return found


def mends(rows: pd.DataFrame) -> pd.Series:
    """What mends a loss, where the remedy for its cause does not. Each name has a sentence. The first one wins."""
    is_past = (rows.bug != "") & ~rows.bug_open  # the user has upgraded since
    gateway = (rows.rule.isin(["gateway"]) & ~is_past) | (rows.rule.isin(["split_cache"]) & rows.gateway)
    reads_nothing = (gateway | (rows.rule.isin(["never_cached"]) & rows.translated)) & (rows.read == 0)
    found = {
        "billing_header": reads_nothing & rows.bug.isin(["base_url"]) & rows.bug_open,
        "gateway_upgrade": rows.rule.isin(["gateway"]) & rows.bug_open,
        "unseen_gateway": gateway & ~rows.gateway,
        "gateway": gateway,
        "key_pool": rows.rule.isin(["split_cache"]),
        # Of the known bugs, only this one leaves a trace that is its own.
        "upgrade": rows.bug.isin(["resume"]) & rows.bug_open & ~rows.rule.isin(["went_back"]),
    }
    return pd.Series(np.select(list(found.values()), list(found), ""), rows.index, "str")


def own_doing(rows: pd.DataFrame, mend: pd.Series) -> pd.Series:
    """Losses that come from something that this user did or chose: a gateway and an old version too."""
    own_prompt = rows.cause.isin(CHANGES) & ~rows.self_built & ~rows.rule.isin(["results_cleared"])
    by_hand = rows.rule.isin(["switched", "went_back"]) & ~rows.subagent
    return own_prompt | by_hand | rows.cause.isin(["caching_off"]) | (mend != "")
