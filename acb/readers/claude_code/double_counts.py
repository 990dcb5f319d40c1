"""Some gateways count the cached or the written tokens in `input_tokens` too.

Anthropic never does. The log does not name the gateway, so a session is corrected only where its
own reads show the fault. One such read is enough once a longer session on the same model has
proved it.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from acb.readers.history import History
from acb.readers.row_types import Request

CACHE_BLOCK = 256  # a read can stop this far short of the prompt before it
SURE_READS = 3


class Fault(NamedTuple):
    """What `input_tokens` holds that it should not."""

    reads: bool
    writes: bool

    def excess(self, request: Request) -> int:
        """The tokens that this request's prompt would count twice."""
        read = request.cached_tokens if self.reads else 0
        written = request.cache_write_tokens if self.writes else 0
        return (read or 0) + (written or 0)


BOTH = Fault(reads=True, writes=True)
FAULTS = (Fault(reads=True, writes=False), Fault(reads=False, writes=True), BOTH)


def _is_possible(fault: Fault, requests: Sequence[Request]) -> bool:
    """Whether every `input_tokens` is large enough to hold the excess."""
    return all(fault.excess(row) <= row.prompt_tokens - BOTH.excess(row) for row in requests)


def _pairs(requests: Sequence[Request]) -> list[tuple[Request, Request]]:
    """Each chat request, after the one whose prompt it could reuse."""
    chat = [row for row in requests if row.purpose == "chat"]
    return [(before, row) for before, row in pairwise(chat) if row.previous_seq == before.seq]


def _telling_reads(fault: Fault, requests: Sequence[Request]) -> int:
    """How many different reads are the size of the prompt before only once that is corrected."""
    reads = set()
    for before, row in _pairs(requests):
        excess = fault.excess(before)
        reach = CACHE_BLOCK + (before.output_tokens or 0)
        beyond = (row.cached_tokens or 0) - (before.prompt_tokens - excess)
        if excess > 2 * reach and -CACHE_BLOCK <= beyond <= reach:
            reads.add(row.cached_tokens)
    return len(reads)


def _may_have(faults: Sequence[Fault], requests: Sequence[Request]) -> bool:
    """For a session with no telling read. A read the size of the logged prompt before clears it."""
    if not any(fault.excess(row) for fault in faults for row in requests):
        return False
    return not any(
        BOTH.excess(before) > 2 * CACHE_BLOCK
        and abs((row.cached_tokens or 0) - before.prompt_tokens) <= CACHE_BLOCK
        for before, row in _pairs(requests)
    )


def _correct(fault: Fault, requests: Sequence[Request], history: History) -> None:
    for row in requests:
        if fault.excess(row):
            history.skip(row, "counted_twice")
        row.prompt_tokens -= fault.excess(row)
        row.gateway = True


def correct_double_counts(history: History) -> None:
    sessions = {name: chat.facts["session_id"] for name, chat in history.conversations.items()}
    groups = defaultdict(list)
    for row in history.requests:
        groups[row.model, sessions[row.conversation_id or ""]].append(row)

    votes = {}
    proved = set()
    for (model, session), rows in groups.items():
        possible = [fault for fault in FAULTS if _is_possible(fault, rows)]
        votes[model, session] = Counter({fault: _telling_reads(fault, rows) for fault in possible})
        for fault, reads in votes[model, session].most_common(1):
            if reads >= SURE_READS:
                proved.add((model, fault))

    for (model, session), rows in groups.items():
        own = votes[model, session]
        suspected = [fault for fault, _ in own.most_common() if (model, fault) in proved]
        if suspected and own[suspected[0]]:
            _correct(suspected[0], rows, history)
        elif own.total() or _may_have(suspected, rows):
            for row in rows:
                history.skip(row, "maybe_counted_twice")
