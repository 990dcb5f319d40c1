"""Turn a reader's rows into the frames that every source shares."""

from collections.abc import Sequence

import pandas as pd

from acb.account import FILE_COLUMNS, Account, skip_counts
from acb.readers.finding.survey import Found
from acb.readers.history import History
from acb.readers.row_types import (
    LEDGER,
    Compaction,
    Limit,
    Message,
    Offered,
    Part,
    Skip,
    ToolCall,
    Use,
)
from acb.readers.to_account.conversation_frame import conversation_frame, stated_facts
from acb.readers.to_account.request_frame import request_frame
from acb.readers.to_account.typed_columns import to_frame, utc_times
from acb.skills import InputError
from acb.text_files import readable
from acb.words import problem

SAME_RESET = pd.Timedelta(minutes=10)  # the logged time of one reset wanders
SAME_SPELL = pd.Timedelta(hours=5)  # where no reset is logged


def _ledger(history: History) -> pd.DataFrame:
    """Operit's `token_usage_records` as stored, with each row's time and kind."""
    rows = pd.DataFrame(history.ledger, columns=list(LEDGER), dtype=object).astype(LEDGER)
    kind = pd.Series("lifetime", index=rows.index, dtype="str")
    kind[rows.importKey.isna()] = "copied"
    kind[rows.configId != ""] = "live"
    return rows.assign(time=utc_times(rows.occurredAtMs), kind=kind)


def _limits(history: History) -> pd.DataFrame:
    """The first of the lines that show each spell at a limit."""
    rows = to_frame(history.limits, Limit).dropna(subset="reached")
    rows = rows.sort_values(["resets", "reached"])
    gaps = rows.groupby(["source", "window"], dropna=False)[["reached", "resets"]].diff()
    resets_alike = gaps.resets <= SAME_RESET
    comes_soon = rows.resets.isna() & (gaps.reached.abs() < SAME_SPELL)
    opens_spell = ~resets_alike & ~comes_soon
    rows["spell"] = opens_spell.groupby([rows.source, rows.window], dropna=False).cumsum()
    firsts = rows.sort_values(["reached", "window"]).drop_duplicates(["source", "window", "spell"])
    return firsts.drop(columns="spell").reset_index(drop=True)


def files_frame(found: Sequence[Found], lang: str) -> pd.DataFrame:
    rows = [
        (
            readable(file.shown),
            file.reader.source if file.reader else None,
            f"passed.{file.passed_over}" if file.passed_over else "",
            readable(file.error.messages[lang]) if file.error else "",
        )
        for file in found
    ]
    return pd.DataFrame(rows, columns=FILE_COLUMNS, dtype="str")


def _no_usage(history: History) -> InputError:
    if history.faults:
        return next(iter(history.faults.values()))
    skipped = history.skipped
    if skipped.total():
        return problem(
            "This history holds no token usage that can be used. Skipped: {unreadable_lines} "
            "unreadable lines, {calls_without_usage} calls without usage and {impossible_rows} "
            "impossible rows (a negative count, no valid time, or more cached than sent: "
            "prompt_tokens must include the cached part).",
            unreadable_lines=skipped["unreadable_lines"],
            calls_without_usage=skipped["calls_without_usage"],
            impossible_rows=skipped["impossible_rows"],
        )
    return problem("This history holds no token usage. Pass one with at least one answered turn.")


def to_account(history: History) -> Account:
    facts = stated_facts(history)
    requests = request_frame(history, facts)
    skips = to_frame(history.skips, Skip)
    skipped = dict(+history.skipped) | skip_counts(skips)
    if requests.empty:
        raise _no_usage(history)
    messages = to_frame(history.messages, Message)
    return Account(
        source=history.source,
        conversations=conversation_frame(facts, requests, messages),
        messages=messages if history.text else messages.drop(columns="text"),
        parts=to_frame(history.parts, Part),
        requests=requests,
        token_usage_records=_ledger(history),
        tool_calls=to_frame(history.tool_calls, ToolCall),
        offered=to_frame(history.offered, Offered),
        uses=to_frame(history.uses, Use),
        compactions=to_frame(history.compactions, Compaction),
        limits=_limits(history),
        snapshot=history.snapshot,
        simulated=history.simulated,
        skipped=skipped,
        skips=skips,
        details=history.details,
        app_prices=history.app_prices,
    )
