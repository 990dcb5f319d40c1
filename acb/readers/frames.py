"""Turn a reader's rows into the frames that every source shares."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any, get_args, get_type_hints

import numpy as np
import pandas as pd
from msgspec import Struct
from msgspec.structs import astuple

from acb.account import Account
from acb.providers import maker
from acb.readers.history import Compaction, History, Message, Part, Request, ToolCall, ToolOffered
from acb_gauge.errors import InputError
from acb_gauge.turns import ALWAYS_REPORT

MAX_TOKENS = 10**12
LAST_TIME = 7_258_118_400_000  # the year 2200
COUNTS = ["prompt_tokens", "cached_tokens", "cache_write_tokens", "cache_write_1h_tokens", "output_tokens"]
LEADING = ["conversation_id", "time", "seq", "turn_id", "model", "provider", "purpose", "grain", *COUNTS]
LEDGER_TEXT = ["importKey", "configId", "provider", "model"]
LEDGER_COUNTS = ["uncachedInputTokens", "cachedInputTokens", "cacheWriteTokens", "totalInputTokens", "outputTokens"]
LEDGER = ["id", "occurredAtMs", *LEDGER_TEXT, "requestCount", *LEDGER_COUNTS]


def _utc(milliseconds: Any) -> pd.Series:
    values = pd.Series(np.asarray(milliseconds, float))
    return pd.to_datetime(values.where(values.between(0, LAST_TIME)).round(), unit="ms", utc=True).dt.as_unit("ms")


def _column(name: str, hint: Any, values: Sequence[Any]) -> Any:
    if len(values) > 1 and name != "time" and values[0] == values[-1] and values.count(values[0]) == len(values):
        return _column(name, hint, values[:1]).repeat(len(values))  # most columns of a large log are constant
    kind, optional = (get_args(hint) or (hint,))[0], bool(get_args(hint))
    if name == "time":
        return _utc(values)
    if kind is int:
        numbers = np.fromiter(values, float, len(values)).clip(-1, MAX_TOKENS + 1).round()
        missing = np.isnan(numbers)
        whole = np.where(missing, 0, numbers).astype("int64")
        return pd.arrays.IntegerArray(whole, missing) if optional else np.where(missing, -1, whole)
    return pd.array(values, dtype="str" if kind is str else "boolean" if optional else "bool")


def _frame(rows: Sequence[Struct], row_type: type[Struct]) -> pd.DataFrame:
    hints, cells = get_type_hints(row_type), list(chain.from_iterable(map(astuple, rows)))
    columns = {name: _column(name, hints[name], cells[n :: len(hints)]) for n, name in enumerate(hints)}
    return pd.DataFrame(columns, copy=False)


def _requests(history: History) -> pd.DataFrame:
    rows = _frame(history.requests, Request)
    counts = rows[COUNTS].fillna(0).astype("int64")
    impossible = (counts < 0).any(axis=1) | (counts > MAX_TOKENS).any(axis=1) | rows.time.isna()
    impossible |= counts.cached_tokens + counts.cache_write_tokens > counts.prompt_tokens
    history.skipped["impossible_rows"] += int(impossible.sum())
    rows = rows[~impossible & (counts.prompt_tokens + counts.output_tokens > 0)]
    models = rows.model.fillna("")
    # A local model's name can be a path, which is private.
    rows["model"] = models.map(
        {name: re.sub(r"^([A-Za-z]:|~)?[/\\].*[/\\]", "", name) or "unknown" for name in models.unique()}
    )
    inferred = models.map({name: maker(name) for name in models.unique()})
    rows["provider"] = rows.provider.mask(rows.provider == "").fillna(inferred).astype("str")
    if history.zero_may_be_unreported:
        used = (counts.cached_tokens + counts.cache_write_tokens > 0).groupby(rows.model).transform("any")
        doubtful = ~rows.provider.isin(ALWAYS_REPORT) & ~rows.estimated & rows.configuration.isna()
        rows["cached_tokens"] = rows.cached_tokens.mask(doubtful & ~used.reindex(rows.index).astype(bool))
    # By time, except that the source's order wins within a conversation: real logs tie, and even run backwards.
    steady = rows.time.groupby(rows.conversation_id.where(rows.purpose == "chat")).cummax().fillna(rows.time)
    rows = rows[[*LEADING, *(name for name in rows if name not in LEADING)]].take(steady.argsort(kind="stable"))
    previous = pd.Index(rows.seq).get_indexer(rows.previous_seq.to_numpy("int64", na_value=-1))
    rows = rows.reset_index(drop=True)
    return rows.assign(seq=rows.index, previous_seq=pd.arrays.IntegerArray(previous, previous < 0))


def _conversations(history: History, requests: pd.DataFrame, messages: pd.DataFrame) -> pd.DataFrame:
    names = ["title", "parent_id", "subagent", "window_tokens", "hit_rate", "turns", "resends_thinking"]
    index = pd.Index(list(history.conversations), dtype="str", name="conversation_id")
    given = pd.DataFrame([chat.facts for chat in history.conversations.values()], index=index, columns=names)
    needed = ["time", "turn_id", "calls", "estimated", "prompt_tokens", "cached_tokens"]
    chat = requests[needed].assign(conversation_id=requests.conversation_id.astype("category"))[
        requests.purpose == "chat"
    ]
    rated = chat[chat.cached_tokens.notna() & ~chat.estimated].groupby("conversation_id")
    single = chat[chat.calls.eq(1).fillna(False)].groupby("conversation_id")
    stored = messages.groupby("conversation_id")
    found = {
        "started": chat.groupby("conversation_id").time.min(),
        "requests": chat.calls.fillna(1).groupby(chat.conversation_id).sum(),
        "turns": rated.turn_id.nunique(),
        "hit_rate": rated.cached_tokens.sum().astype(float) / rated.prompt_tokens.sum(),
        "window_tokens": single.prompt_tokens.last(),
        "messages": stored.size(),
        "think_share": stored.think_chars.sum() / stored.chars.sum(),
        "tool_share": stored.has_tools.mean(),
    }
    rows = given[["title", "parent_id"]].astype("str").assign(subagent=given.subagent.eq(True))
    rows["resends_thinking"] = given.resends_thinking.astype("boolean")
    for name, column in found.items():
        rows[name] = column.set_axis(column.index.astype("str")).reindex(index)
        if name in given:
            rows[name] = given[name].astype(float).fillna(rows[name].astype(float))
    rows = rows.fillna({"requests": 0, "turns": 0} | ({"messages": 0} if len(messages) else {}))
    rows = rows.astype({"requests": "int64", "turns": "int64", "window_tokens": "Int64", "messages": "Int64"})
    rows = rows.sort_values("started", kind="stable").reset_index()
    rows.insert(1, "number", rows.index + 1)
    return rows


def _ledger(history: History) -> pd.DataFrame:
    rows = pd.DataFrame(history.ledger, columns=LEDGER)
    rows = rows.astype({name: "str" if name in LEDGER_TEXT else "Int64" for name in LEDGER})
    kind = np.select([rows.configId != "", rows.importKey.isna()], ["live", "copied"], "lifetime")
    return rows.assign(time=_utc(rows.occurredAtMs.astype(float)), kind=pd.array(kind, dtype="str"))


def to_account(history: History) -> Account:
    requests = _requests(history)
    skipped = dict(+history.skipped)
    if requests.empty:
        why = "".join(f" Skipped: {number} {what.replace('_', ' ')}." for what, number in skipped.items())
        raise InputError(f"This history holds no token usage.{why} Pass one with at least one answered turn.")
    messages = _frame(history.messages, Message)
    return Account(
        source=history.source,
        conversations=_conversations(history, requests, messages),
        messages=messages if history.text else messages.drop(columns="text"),
        parts=_frame(history.parts, Part),
        requests=requests,
        token_usage_records=_ledger(history),
        tool_calls=_frame(history.tool_calls, ToolCall),
        tools_offered=_frame(history.tools_offered, ToolOffered),
        compactions=_frame(history.compactions, Compaction),
        snapshot=history.snapshot,
        simulated=history.simulated,
        skipped=skipped,
        details=history.details,
        app_prices=history.app_prices,
    )
