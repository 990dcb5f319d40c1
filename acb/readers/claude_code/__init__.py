"""Claude Code's session logs.

Each log is read on its own (`lines`), and then they are joined (`merger`). Resumed and forked
sessions repeat earlier lines, and each request is counted once.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from acb.readers.claude_code.absences import absent_subagents, unlogged_tokens
from acb.readers.claude_code.double_counts import correct_double_counts
from acb.readers.claude_code.lines import read_log
from acb.readers.claude_code.merger import Merger
from acb.readers.claude_code.shapes import SIDE_CALLS, Chain, Log, Response
from acb.readers.finding.workers import read_each, size_of
from acb.readers.history import History

SIDE_CALLS_FILE = f"subagents/{SIDE_CALLS}/calls.jsonl.record"


def _first_time(entries: Iterable[object]) -> float:
    return next((entry.logged for entry in entries if type(entry) is Response), 0)


def _originals_first(found: tuple[Log, Chain]) -> tuple[Any, ...]:
    """An order in which each request is met first in the chain that paid for it."""
    log, chain = found
    return (
        chain.in_progress_lines,  # a subagent's own log comes before its progress lines
        bool(chain.agent),  # a main chat comes before the side questions that replay it
        _first_time(chain.entries),
        # Of two logs that start alike, the original is not marked as a copy, or else ends first.
        log.forked or log.copied,
        _first_time(reversed(chain.entries)),
        log.session,
        chain.agent or "",
    )


def _held(chain: Chain) -> set[tuple[str, float, int]]:
    return {
        (response.id, response.logged, response.request.total_tokens)
        for response in chain.responses()
    }


def _without_early_copies(logs: Iterable[Log]) -> list[tuple[Log, Chain]]:
    """Each chain with its log. A copy that was made while a log still grew is left out."""
    copies = defaultdict(list)
    for log in logs:
        for chain in log.chains:
            if chain.entries:
                copies[log.session, chain.agent, chain.in_progress_lines].append((log, chain))
    kept = []
    for found in copies.values():
        fullest, *others = sorted(found, key=lambda pair: len(pair[1].entries), reverse=True)
        kept.append(fullest)
        kept += [(log, chain) for log, chain in others if _held(chain) - _held(fullest[1])]
    return kept


def read(files: Sequence[Path], history: History) -> None:
    sessions = [path for path in files if not path.name.startswith("agent-")]
    side_calls = [path.with_suffix("") / SIDE_CALLS_FILE for path in sessions]
    sizes = {path: size_of(path) for path in [*files, *filter(os.path.isfile, side_calls)]}
    logs = []
    for log, own in read_each(read_log, sizes, history):
        logs.append(log)
        history.extend(own)  # its faults, and the count of its unreadable lines
        history.limits += log.limits

    chains = sorted(_without_early_copies(logs), key=_originals_first)
    history.skips += absent_subagents(chains)
    history.skips += unlogged_tokens(logs, chains)
    merger = Merger(history, logs)
    for log, chain in chains:
        merger.add_chain(log, chain)
        chain.entries.clear()  # to free them as the history grows
    correct_double_counts(history)
