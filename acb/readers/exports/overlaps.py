"""Exports whose dates overlap count once."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from pathlib import Path

from acb.readers.exports.entries import Entry
from acb.readers.history import History

Whose = tuple[str | None, ...]


def _may_be_same(one: Whose, other: Whose) -> bool:
    """An export that was not split by project or key leaves that blank, and holds them all."""
    return all(a == b or None in (a, b) for a, b in zip(one, other, strict=True))


def _fullness(entries: list[Entry]) -> tuple[int, float, int]:
    """A day that was exported before its end has less in it. Of equals, the finer one counts."""
    tokens = sum(entry.request.total_tokens for entry in entries)
    cost = sum(entry.request.billed_cost or 0 for entry in entries)
    return tokens, round(cost, 8), len(entries)


def _periods_once(entries: Iterable[Entry]) -> list[Entry]:
    """Day by day, since one export may give the hours of a day that another gives whole."""
    days: dict[Hashable, dict[Path, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        days[entry.request.export, entry.day][entry.path].append(entry)
    kept: list[Entry] = []
    for by_file in days.values():
        held: set[Whose] = set()
        for own in sorted(by_file.values(), key=_fullness, reverse=True):
            new = {
                whose
                for whose in {entry.whose for entry in own}
                if not any(_may_be_same(whose, other) for other in held)
            }
            kept += [entry for entry in own if entry.whose in new]
            held |= new
    return kept


def _requests_once(entries: Iterable[Entry]) -> list[Entry]:
    """Rows that look alike within one file are separate requests."""
    in_file: Counter[Hashable] = Counter()
    kept: dict[Hashable, Entry] = {}
    for entry in entries:
        request = entry.request
        minute = request.time // 60_000  # a spreadsheet drops the seconds
        identity = request.export, entry.whose, minute, request.model, request.usage
        in_file[entry.path, identity] += 1
        kept.setdefault((identity, in_file[entry.path, identity]), entry)
    return list(kept.values())


def without_overlaps(files: dict[Path, list[Entry]], history: History) -> list[Entry]:
    """A file that adds nothing is noted as superseded."""
    entries = [
        entry for own in sorted(files.values(), key=_fullness, reverse=True) for entry in own
    ]
    periods = [entry for entry in entries if entry.request.period_start is not None]
    requests = [entry for entry in entries if entry.request.period_start is None]
    kept = _periods_once(periods) + _requests_once(requests)
    history.superseded |= {path for path in files if files[path]} - {entry.path for entry in kept}
    return kept
