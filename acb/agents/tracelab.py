"""The record of TraceLab's traces. It is a format: each row names the agent that sent it."""

from acb.agents.head import Head
from acb.agents.record import Agent, Reader


def _is_tracelab(file: Head) -> bool:
    return file.has_keys("session_id", "round_index", "input_tokens_total", "prefix_tokens")


TRACELAB = Reader("tracelab", "tracelab:read", _is_tracelab, one_file=True)
AGENT = Agent("tracelab", "TraceLab", (TRACELAB,))
