"""Count what a Claude Code folder shows to have run, but holds no log of."""

from collections import defaultdict
from collections.abc import Sequence

from acb.readers.claude_code.shapes import Chain, Log
from acb.readers.row_types import Skip

UNSEEN_SHARE = 0.01  # a smaller gap to Claude Code's own total is not worth a note


def absent_subagents(chains: Sequence[tuple[Log, Chain]]) -> list[Skip]:
    """A copy of a log names its subagents again, so the originals must come first."""
    logged = {chain.agent for _, chain in chains}
    absent: dict[str, Skip] = {}
    for log, chain in chains:
        for agent, time in log.subagent_times.items():
            if agent not in logged and agent not in absent:
                absent[agent] = Skip(chain.agent or log.session, time, "absent_subagents", 1)
    return list(absent.values())


def unlogged_tokens(logs: Sequence[Log], chains: Sequence[tuple[Log, Chain]]) -> list[Skip]:
    """The prompt tokens of each session that only Claude Code's own total shows."""
    # A copy's total may hold calls of the session that it was copied from.
    copies = {log.session for log in logs if log.forked or log.copied}
    totals: dict[str, int] = {}
    for log in logs:
        if log.own_total and log.session not in copies:
            totals[log.session] = max(log.own_total, totals.get(log.session, 0))

    # Each session's prompt tokens, by the id and the time of the response.
    seen: dict[str, dict[tuple[str, float], int]] = defaultdict(dict)
    for log, chain in chains:
        if totals.get(log.session):
            for response in chain.responses():
                in_calls = sum(call.usage().prompt for call in response.calls or ())
                tokens = max(in_calls, response.request.prompt_tokens)
                seen[log.session][response.id, response.logged] = tokens

    skips = []
    for session, prompts in seen.items():
        gap = totals[session] - sum(prompts.values())
        if gap > UNSEEN_SHARE * totals[session]:
            ended = max(time for _, time in prompts)
            skips.append(Skip(session, ended, "unlogged_tokens", gap))
    return skips
