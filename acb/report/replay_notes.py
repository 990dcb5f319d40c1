"""What a replay had to assume about summaries and hand-offs."""

from collections.abc import Iterator

from acb.account import Account
from acb.agents import agent_name
from acb.lab.habits import REREAD_REQUESTS
from acb.lab.replay import Replay

NOTICEABLE = 1.05


def restart_notes(account: Account, replay: Replay) -> Iterator[str]:
    script, habits = replay.script, replay.habits
    agent = agent_name(replay.source, account.settings.lang)
    if not script.after_summary.any():
        yield account.say("whatif.size_assumed", agent=agent, tokens=habits.summary_tokens)
    if not (script.summary_written >= 0).any() or replay.course.unlogged.any():
        key = "whatif.cached_call_modelled" if habits.call_is_cached else "whatif.call_modelled"
        yield account.say(key, agent=agent, tokens=habits.call_output)
    if habits.after_handoff >= NOTICEABLE:
        key = "whatif.rereading" if habits.pace_is_measured else "whatif.rereading_assumed"
        paces = {"summary": habits.after_summary, "handoff": habits.after_handoff}
        yield account.say(key, agent=agent, requests=REREAD_REQUESTS, **paces)
