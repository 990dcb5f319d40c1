"""Whose doing a loss is: the user's, or that of a known bug. Whether a setting would pay is for the
plan to say."""

from collections.abc import Callable
from typing import Any

from acb.agents import AGENTS, version_number
from acb.agents.record import Bug
from acb.diagnosis.arrays import Arrays, first_of, for_each
from acb.providers import HOUR

CHANGES = ["prefix_changed", "history_rewritten"]
LOOKS_LIKE: dict[str, Callable[[Arrays], Any]] = {
    "changed_at_resume": lambda s: (
        s.cause.isin(CHANGES) & s.event.isin(["resume", "upgrade"]) & (s.rule != "gateway")
    ),
    "changed_unasked": lambda s: (
        (s.cause == "prefix_changed") & ~s.named_event & (s.rule != "gateway")
    ),
    "unreliable": lambda s: s.rule.isin(["never_cached", "gateway", "flaky"]),
    "expired_early": lambda s: (
        (s.cause == "expired") & (s.held_for < HOUR) & (s.gap <= HOUR) & ~s.subagent
    ),
}


def newest_version(s: Arrays, source: str) -> tuple[int, ...]:
    """What the user runs now, as far as the history shows."""
    return max(map(version_number, s.version[s.source == source].unique().dropna()), default=())


def _fits(s: Arrays, bug: Bug) -> Any:
    """The losses of a version with this bug that look like it."""
    since, fixed = version_number(bug.since), version_number(bug.fixed)
    return LOOKS_LIKE[bug.looks_like](s) & for_each(
        s.version, lambda used: since <= version_number(used) < fixed
    )


def _mends(s: Arrays) -> Any:
    """What mends a loss, where the remedy for its cause does not. Each name has a sentence. The
    first one wins."""
    is_past = (s.bug != "") & ~s.bug_open  # the user has upgraded since
    gateway = ((s.rule == "gateway") & ~is_past) | ((s.rule == "split_cache") & s.gateway)
    reads_nothing = (gateway | ((s.rule == "never_cached") & s.translated)) & (s.read == 0)
    return first_of(
        {
            "billing_header": reads_nothing & (s.bug == "base_url") & s.bug_open,
            "gateway_upgrade": (s.rule == "gateway") & s.bug_open,
            "unseen_gateway": gateway & ~s.gateway,
            "gateway": gateway,
            "key_pool": s.rule == "split_cache",
            # Of the known bugs, only this one leaves a trace that is its own.
            "upgrade": (s.bug == "resume") & s.bug_open & (s.rule != "went_back"),
        }
    )


def _own_doing(s: Arrays) -> Any:
    """Losses that come from something that this user did or chose: a gateway and an old version
    too."""
    own_prompt = s.cause.isin(CHANGES) & ~s.self_built & (s.rule != "results_cleared")
    by_hand = s.rule.isin(["switched", "went_back"]) & ~s.subagent
    return own_prompt | by_hand | (s.cause == "caching_off") | (s.mend != "")


def add_blame(s: Arrays) -> None:
    """Give each loss the first known `bug` that it looks like, whether the user's newest version
    still has that (`bug_open`), its `mend` and `own_doing`. `at_random` marks the losses for which
    the provider may be named."""
    bugs = [(agent.source, bug) for agent in AGENTS.values() for bug in agent.bugs]
    newest = {
        agent.source: newest_version(s, agent.source) for agent in AGENTS.values() if agent.bugs
    }
    still_open = [bug.name for source, bug in bugs if newest[source] < version_number(bug.fixed)]
    first = first_of({bug.name: (s.source == source) & _fits(s, bug) for source, bug in bugs})
    s.add(bug=first, bug_open=first.isin(still_open))
    s.add(mend=_mends(s))
    s.add(own_doing=_own_doing(s), at_random=s.rule.isin(["flaky", "prompt_kept"]))
