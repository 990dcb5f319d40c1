"""Conversations on a perfect cache, for the replays."""

from dataclasses import replace
from itertools import pairwise

from tests.helpers import account, chat

# Per million tokens: 3 sent, 0.3 read, 3.75 written, 6 written for an hour
CLAUDE = {"model": "claude-sonnet-4-5"}


def growing(first, step, requests):
    return [first + step * number for number in range(requests)]


def perfect(sizes, **columns):
    """Each request reads the one before. One that shrank reads the first."""
    reads = [0]
    for before, size in pairwise(sizes):
        reads.append(before if before <= size else sizes[0])
    rows = chat(*zip(sizes, reads, strict=True), **columns)
    if "model" in columns:
        rows["cache_write_tokens"] = rows.prompt_tokens - rows.cached_tokens
    return rows


def from_agent(source, *chats, subagents=(), version="", **settings):
    """As if that agent had logged them."""
    history = account(*chats, block_tokens=1, **settings)
    marked = history.conversations.assign(
        subagent=history.conversations.conversation_id.isin(subagents)
    )
    requests = history.requests.assign(source=source, version=version)
    return replace(history, source=source, requests=requests, conversations=marked)
