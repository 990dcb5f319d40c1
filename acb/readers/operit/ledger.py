"""Which of the ledger's rows are a turn's requests.

A ledger row names no chat, so only its time, its model and the turn's sums can tell.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Mapping, Sequence

from acb.readers.operit.turns import Turn
from acb.readers.row_types import Request
from acb.skills.operit import TOGETHER_MS, ended_at, provider_type

MAX_SUMS = 20_000  # the search for intruders gives up past this many partial sums
TITLE_TOKENS = 1500
CACHE_BLOCK = 128  # a read can stop this far short of the prompt before it
OPEN_CHAINS = 8  # the latest chains, to which a row may belong


def _reads_after(row: Request, before: Request) -> bool:
    """Whether it reads about what the other sent, as a tool loop does."""
    if not row.cached_tokens:
        return False
    beyond = row.cached_tokens - before.prompt_tokens
    return -CACHE_BLOCK <= beyond <= (before.output_tokens or 0)


def _chains(rows: Sequence[Request]) -> list[list[Request]]:
    """The rows, grouped into tool loops."""
    chains: list[list[Request]] = []
    for row in rows:
        for chain in chains[-OPEN_CHAINS:]:
            if _reads_after(row, chain[-1]):
                chain.append(row)
                break
        else:
            chains.append([row])
    return chains


def _sums(rows: Sequence[Request]) -> tuple[int, int]:
    return sum(row.prompt_tokens for row in rows), sum(row.cached_tokens or 0 for row in rows)


def _intruders(
    groups: Sequence[Sequence[Request]], excess: tuple[int, int]
) -> tuple[Request, ...] | None:
    """The fewest rows, in whole groups, that add up to the excess of prompt and cached tokens."""
    most_prompt, most_cached = excess
    reached: dict[tuple[int, int], tuple[Request, ...]] = {(0, 0): ()}
    for group in groups:
        own_prompt, own_cached = _sums(group)
        if own_prompt > most_prompt or own_cached > most_cached or len(reached) > MAX_SUMS:
            continue
        for (prompt, cached), dropped in list(reached.items()):
            prompt += own_prompt
            cached += own_cached
            rows = (*dropped, *group)
            fits = prompt <= most_prompt and cached <= most_cached
            if fits and len(rows) <= len(reached.get((prompt, cached), rows)):
                reached[prompt, cached] = rows
    return reached.get(excess)


class Ledger:
    """Live rows by time. A row's purpose is `other` until a turn is found behind it."""

    def __init__(self, rows: Sequence[Request], stated: Mapping[int, str] | None = None) -> None:
        """`stated` has the purposes that a fork logs, by `seq`. A chat's request is `other`."""
        self.stated = stated or {}
        self.rows = sorted(rows, key=lambda row: (row.time, row.seq))
        self.times = [row.time for row in self.rows]
        self.began = min(self.times, default=math.inf)

    def free(self, start: int, end: int) -> list[Request]:
        rows = self.rows[bisect_left(self.times, start) : bisect_right(self.times, end)]
        return [row for row in rows if row.purpose == "other"]

    def may_be(self, purpose: str, rows: Sequence[Request]) -> list[Request]:
        return [row for row in rows if self.stated.get(row.seq, purpose) == purpose]

    def candidates(self, turn: Turn, early: int = 0) -> list[Request]:
        stored = turn.stored
        provider = provider_type(stored.provider)
        rows = self.may_be("other", self.free(turn.start - early, ended_at(stored)))
        return [row for row in rows if row.model == stored.model and row.provider == provider]

    def link_exactly(self, turn: Turn, early: int) -> None:
        rows = self.candidates(turn, early)
        prompt, cached = _sums(rows)
        excess = prompt - turn.stored.prompt, cached - turn.stored.cached
        if min(excess) < 0:
            return
        dropped = _intruders(_chains(rows), excess) if any(excess) else ()
        if dropped is None:
            dropped = _intruders([[row] for row in rows], excess)
        if dropped is not None:
            turn.claim([row for row in rows if row not in dropped])
            turn.exact = True

    def name_side_calls(self, turn: Turn) -> None:
        near = self.free(turn.start - TOGETHER_MS, turn.start + TOGETHER_MS)
        own = [] if turn.exact else self.candidates(turn)
        own_near = [row for row in own if row in near and row.prompt_tokens >= TITLE_TOKENS]
        if len(own_near) == 1:
            near.remove(own_near[0])  # an unlinked turn's own first request
        if turn.first and (titles := self.may_be("title", near)):
            title = min(titles, key=lambda row: row.prompt_tokens)
            turn.caused(title, "title")
            near.remove(title)
        if turn.triggers_summary and (summaries := self.may_be("summary", near)):
            summary = min(summaries, key=lambda row: (row.cached_tokens or 0, -row.prompt_tokens))
            turn.caused(summary, "summary")
        if turn.continues_from:
            between = self.free(turn.continues_from - TOGETHER_MS, turn.start - 1)
            if between := self.may_be("summary", between):
                turn.caused(max(between, key=lambda row: row.prompt_tokens), "summary")

    def link_roughly(self, turn: Turn) -> None:
        """Take the growing prompts that fit: a cancelled turn also counts a request with no row."""
        rows: list[Request] = []
        room = turn.stored.prompt
        for row in self.candidates(turn):
            if (rows[-1].prompt_tokens if rows else 0) <= row.prompt_tokens <= room:
                rows.append(row)
                room -= row.prompt_tokens
        turn.claim(rows)

    def link(self, turns: Collection[Turn]) -> None:
        # Short turns first: what they claim no longer intrudes on the long turns that they overlap.
        for early in 0, TOGETHER_MS:  # exact sums make it safe to look a little before a turn, too
            for turn in sorted(turns, key=lambda turn: turn.stored.ended_at - turn.start):
                if not turn.exact:
                    self.link_exactly(turn, early)
        for turn in turns:
            if turn.first or turn.triggers_summary or turn.continues_from:
                self.name_side_calls(turn)
        for turn in turns:
            if not turn.exact:
                self.link_roughly(turn)
        for row in self.rows:
            if row.purpose == "other":
                row.purpose = self.stated.get(row.seq, "other")
