"""DeepSeek's export is two files: one has a row for each count, and the other has the costs."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path

from msgspec.structs import replace

from acb.list_prices import per_dollar
from acb.readers.exports.entries import Entry
from acb.settings import Settings

PARTNERS = {"amount-": "cost-", "cost-": "amount-"}  # how their names start


def with_partners(files: Sequence[Path]) -> list[Path]:
    """Either file brings the other, if that lies beside it."""
    partners = [
        path.with_name(path.name.replace(own, other, 1))
        for path in files
        for own, other in PARTNERS.items()
        if path.name.startswith(own)
    ]
    return list(dict.fromkeys([*files, *filter(Path.is_file, partners)]))


def _as_one(entries: list[Entry]) -> Entry:
    requests = [entry.request for entry in entries]
    request = replace(
        requests[0],
        prompt_tokens=sum(row.prompt_tokens for row in requests),
        cached_tokens=sum(row.cached_tokens or 0 for row in requests),
        output_tokens=sum(row.output_tokens or 0 for row in requests),
        calls=sum(row.calls or 0 for row in requests) or None,
    )
    return entries[0]._replace(request=request, worth=sum(entry.worth for entry in entries))


def summed(entries: list[Entry]) -> list[Entry]:
    """DeepSeek's entries become one for each period, user and model. Others stay as they are."""
    periods = defaultdict(list)
    others = []
    for entry in entries:
        if entry.request.export == "deepseek":
            periods[entry.request.period_start, entry.whose].append(entry)
        else:
            others.append(entry)
    return others + [_as_one(own) for own in periods.values()]


def _by_day(entries: list[Entry]) -> dict[Hashable, list[Entry]]:
    days: dict[Hashable, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.request.export == "deepseek":
            days[entry.day, entry.whose].append(entry)
    return days


def _total(costs: list[Entry]) -> tuple[float, str]:
    """A row has one currency. Where wallets in both paid, the smaller part is converted."""
    rates = Settings()
    in_dollars: dict[str, float] = defaultdict(float)
    for entry in costs:
        currency = entry.request.billed_currency or "USD"
        in_dollars[currency] += (entry.request.billed_cost or 0) / per_dollar(currency, rates)
    main = max(sorted(in_dollars), key=in_dollars.__getitem__)
    return sum(in_dollars.values()) * per_dollar(main, rates), main


def add_costs(usage: list[Entry], costs: list[Entry]) -> list[Entry]:
    """Share a day's cost among its periods, by their stated prices. Returns the costs left over."""
    days = _by_day([entry for entry in usage if entry.request.total_tokens])
    left_over = []
    for day, own in _by_day([e for e in costs if e.request.billed_cost is not None]).items():
        total, currency = _total(own)
        if day not in days:
            left_over += own if total else []
            continue
        has_prices = any(entry.worth for entry in days[day])
        weights = [entry.worth if has_prices else entry.request.total_tokens for entry in days[day]]
        for entry, weight in zip(days[day], weights, strict=True):
            entry.request.billed_cost = round(total * weight / sum(weights), 10)
            entry.request.billed_currency = currency
    return left_over
