"""Whose doing a loss is: the user's, or a known bug's. The plan says whether a remedy would pay."""

from collections.abc import Callable

import pandas as pd

from acb.agents import AGENTS, version_number
from acb.agents.record import Bug
from acb.diagnosis.chain import first_true
from acb.providers import HOUR

CHANGES = ["prefix_changed", "history_rewritten"]
LSP_TOOL = r"\bLSP\b"


def _tools_changed_unasked(rows: pd.DataFrame) -> pd.Series:
    """The log says that the tools changed, and shows no event that would change them."""
    is_stated = (rows.rule == "stated_prefix") & (rows.stated_cause == "tools_changed")
    return is_stated & ~rows.named_event


def _shows_language_server(rows: pd.DataFrame) -> pd.Series:
    """The change names its tool or, if it names no tool, the chat has called that one."""
    change = rows.stated_change.fillna("")
    called = rows.tools.fillna("").str.contains(LSP_TOOL).groupby(rows.chat).cummax()
    return change.str.contains(LSP_TOOL) | (called & ~change.str.startswith("tools: "))


def _lost_its_hour(rows: pd.DataFrame) -> pd.Series:
    """An expiry within the hour, in a main chat whose cache had lasted an hour before."""
    had_an_hour = (rows.held_for >= HOUR).groupby(rows.chat).cummax()
    is_early = (rows.cause == "expired") & (rows.held_for < HOUR) & (rows.gap <= HOUR)
    return is_early & had_an_hour & ~rows.subagent


# The trace that each kind of bug leaves. A bug in an agent's record names its kind in `looks_like`.
# A version and a loss alone name no bug.
LOOKS_LIKE: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    "changed_at_resume": lambda rows: (
        rows.cause.isin(CHANGES) & rows.event.isin(["resume", "upgrade"]) & (rows.rule != "gateway")
    ),
    "hook": lambda rows: rows.rule == "hook",
    "tools_unasked": _tools_changed_unasked,
    "language_server": lambda rows: _tools_changed_unasked(rows) & _shows_language_server(rows),
    "behind_gateway": lambda rows: (
        (rows.rule == "gateway") | ((rows.rule == "never_cached") & rows.gateway)
    ),
    "lost_its_hour": _lost_its_hour,
}


def newest_version(rows: pd.DataFrame, source: str) -> tuple[int, ...]:
    """The version of this agent that the user runs now, as far as the history shows."""
    versions = rows.version[rows.source == source].dropna().unique()
    return max(map(version_number, versions), default=())


def known_bugs(rows: pd.DataFrame) -> pd.DataFrame:
    """The agents' known cache bugs that these losses look like.

    bug       The name of the first bug of this request's version that fits the loss, or "".
    bug_open  The user's newest version still has that bug.
    """
    fits = {}
    still_open = []
    for agent in AGENTS.values():
        for bug in agent.bugs:
            fits[bug.name] = (rows.source == agent.source) & _fits(rows, bug)
            if newest_version(rows, agent.source) < version_number(bug.fixed):
                still_open.append(bug.name)
    first = first_true(fits)
    return pd.DataFrame({"bug": first, "bug_open": first.isin(still_open)})


def _fits(rows: pd.DataFrame, bug: Bug) -> pd.Series:
    return has_bug(rows, bug) & LOOKS_LIKE[bug.looks_like](rows)


def has_bug(rows: pd.DataFrame, bug: Bug) -> pd.Series:
    """The requests of the versions that have this bug."""
    affected = [
        version
        for version in rows.version.dropna().unique()
        if version_number(bug.since) <= version_number(version) < version_number(bug.fixed)
    ]
    return rows.version.isin(affected)


def blame(rows: pd.DataFrame) -> pd.DataFrame:
    """Who can do something about each loss.

    mend       What mends the loss, where the usual remedy for its cause does not. Else "".
    own_doing  It comes from what the user did or chose. A gateway or an old version counts too.
    unstable   It is such a loss, and a prompt that was kept stable would not have had it.
    at_random  The provider may be named for it.
    """
    mend = _mends(rows)
    own_prompt = rows.cause.isin(CHANGES) & ~rows.self_built & (rows.rule != "results_cleared")
    by_hand = rows.rule.isin(["switched", "went_back"]) & ~rows.subagent
    by_choice = rows.rule.isin(["routed", "extension_edit", "never_cached"])
    own_doing = own_prompt | by_hand | by_choice | (mend != "")
    is_unstable = (rows.cause == "prefix_changed") | rows.rule.isin(["hook", "extension"])
    return pd.DataFrame(
        {
            "mend": mend,
            "own_doing": own_doing,
            "unstable": own_doing & is_unstable,
            "at_random": rows.rule.isin(["flaky", "prompt_kept"]),
        }
    )


def _mends(rows: pd.DataFrame) -> pd.Series:
    """The name of the first mend that fits."""
    upgraded_since = (rows.bug != "") & ~rows.bug_open
    by_gateway = rows.rule == "gateway"
    split_cache = rows.rule == "split_cache"
    gateways_fault = (by_gateway & ~upgraded_since) | (split_cache & rows.gateway)
    lost_in_translation = (rows.rule == "never_cached") & rows.translated
    reads_nothing = (gateways_fault | lost_in_translation) & (rows.read == 0)
    return first_true(
        {
            "billing_header": reads_nothing & (rows.bug == "base_url") & rows.bug_open,
            "gateway_upgrade": by_gateway & rows.bug_open,
            "unseen_gateway": gateways_fault & ~rows.gateway,
            "gateway": gateways_fault,
            "key_pool": split_cache,
            "hook_upgrade": (rows.rule == "hook") & rows.bug_open,
            "hook": (rows.rule == "hook") & ~upgraded_since,
            "extension": rows.rule == "extension",
            # Of the other known bugs, only this one leaves a trace that nothing else leaves.
            "upgrade": (rows.bug == "resume") & rows.bug_open & (rows.rule != "went_back"),
        }
    )
