"""Whose doing a loss is: the user's, or that of a known bug. Whether a setting would pay is for the plan to say."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from acb.agents import AGENTS, version_number
from acb.diagnosis.chain import for_each
from acb.providers import HOUR

CHANGES = ["prefix_changed", "history_rewritten"]
NOBODYS: dict[str, str | bool] = {"bug": "", "bug_open": False, "mend": "", "own_doing": False, "at_random": False}
LOOKS_LIKE: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    "changed_at_resume": lambda r: r.cause.isin(CHANGES) & r.event.isin(["resume", "upgrade"]) & (r.rule != "gateway"),
    "changed_unasked": lambda r: (r.cause == "prefix_changed") & ~r.named_event & (r.rule != "gateway"),
    "unreliable": lambda r: r.rule.isin(["never_cached", "gateway", "flaky"]),
    "expired_early": lambda r: (r.cause == "expired") & (r.held_for < HOUR) & (r.gap <= HOUR) & ~r.subagent,
}


def newest_version(rows: pd.DataFrame, source: str) -> tuple[int, ...]:
    """What the user runs now, as far as the history shows."""
    return max(map(version_number, rows.version[rows["source"].isin([source])].unique().dropna()), default=())


def _known_bugs(losses: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """The losses with the first `bug` of their logged version that would look like them, and whether the user's
    newest version still has it (`bug_open`)."""
    name, is_open = np.full(len(losses), "", object), np.zeros(len(losses), bool)
    versions = for_each(losses.version, version_number)
    for agent in (agent for agent in AGENTS.values() if agent.bugs and losses["source"].eq(agent.source).any()):
        own, newest = losses["source"] == agent.source, newest_version(rows, agent.source)
        for bug in reversed(agent.bugs):
            since, fixed = version_number(bug.since), version_number(bug.fixed)
            fits = own & LOOKS_LIKE[bug.looks_like](losses) & np.array([since <= used < fixed for used in versions])
            name[fits], is_open[fits] = bug.name, newest < fixed
    return losses.assign(bug=name, bug_open=is_open)


def _mends(rows: pd.DataFrame) -> pd.Series:
    """What mends a loss, where the remedy for its cause does not. Each name has a sentence. The first one wins."""
    is_past = (rows.bug != "") & ~rows.bug_open  # the user has upgraded since
    gateway = ((rows.rule == "gateway") & ~is_past) | ((rows.rule == "split_cache") & rows.gateway)
    reads_nothing = (gateway | ((rows.rule == "never_cached") & rows.translated)) & (rows.read == 0)
    found = {
        "billing_header": reads_nothing & (rows.bug == "base_url") & rows.bug_open,
        "gateway_upgrade": (rows.rule == "gateway") & rows.bug_open,
        "unseen_gateway": gateway & ~rows.gateway,
        "gateway": gateway,
        "key_pool": rows.rule == "split_cache",
        # Of the known bugs, only this one leaves a trace that is its own.
        "upgrade": (rows.bug == "resume") & rows.bug_open & (rows.rule != "went_back"),
    }
    return pd.Series(np.select(list(found.values()), list(found), ""), rows.index, "str")


def _own_doing(rows: pd.DataFrame, mend: pd.Series) -> pd.Series:
    """Losses that come from something that this user did or chose: a gateway and an old version too."""
    own_prompt = rows.cause.isin(CHANGES) & ~rows.self_built & (rows.rule != "results_cleared")
    by_hand = rows.rule.isin(["switched", "went_back"]) & ~rows.subagent
    return own_prompt | by_hand | (rows.cause == "caching_off") | (mend != "")


def blame(rows: pd.DataFrame) -> pd.DataFrame:
    """The columns of NOBODYS for each request. `at_random` marks the losses for which the provider may be named."""
    losses = _known_bugs(rows[rows.compared & (rows.lost > 0)], rows)
    mend = _mends(losses)
    losses = losses.assign(
        mend=mend, own_doing=_own_doing(losses, mend), at_random=losses.rule.isin(["flaky", "prompt_kept"])
    )
    columns = {
        name: losses[name].astype(type(blank)).reindex(rows.index, fill_value=blank) for name, blank in NOBODYS.items()
    }
    return pd.DataFrame(columns)
