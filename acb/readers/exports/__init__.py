"""The usage exports of providers and gateways. `acb.agents.export` has the columns of each."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from acb.agents.export import export_of, holds_costs
from acb.agents.head import Head
from acb.readers.exports import deepseek
from acb.readers.exports.entries import Entry, entries_of
from acb.readers.exports.overlaps import without_overlaps
from acb.readers.history import History
from acb.words import problem


def _add(entries: list[Entry], history: History) -> None:
    """LiteLLM makes up a session for each request that names none, so one alone is no chat."""
    sessions = Counter(entry.conversation for entry in entries if entry.conversation)
    has_chats = any(size > 1 for size in sessions.values())
    for entry in sorted(entries, key=lambda entry: entry.order):
        if has_chats and entry.conversation:
            history.conversation(entry.conversation).add(entry.request)
        else:
            entry.request.purpose = "other"
            entry.request.seq = len(history.requests)
            history.requests.append(entry.request)


def read(files: Sequence[Path], history: History) -> None:
    usage: dict[Path, list[Entry]] = {}
    costs: dict[Path, list[Entry]] = {}
    for path in deepseek.with_partners(files):
        with history.reading(path):
            head = Head(path)
            if key := export_of(head):
                kind = costs if holds_costs(head) else usage
                kind[path] = list(entries_of(head, key, history))

    entries = deepseek.summed(without_overlaps(usage, history))
    unmatched = deepseek.add_costs(entries, without_overlaps(costs, history))
    for path in {entry.path for entry in unmatched}:
        history.faults[path] = problem(
            "{name} has costs without their tokens. Pass the whole zip, or the "
            "amount file beside it.",
            name=path.name,
        )
    _add(entries, history)
