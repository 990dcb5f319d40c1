"""The frame `requests`."""

import pandas as pd

from acb.agents import agent_of
from acb.privacy import public_name
from acb.providers import UNNAMED, maker
from acb.readers.history import History
from acb.readers.row_types import Request
from acb.readers.to_account.typed_columns import MAX_TOKENS, to_frame
from acb.skills.operit import ALWAYS_REPORT

COUNTS = [
    "prompt_tokens",
    "cached_tokens",
    "cache_write_tokens",
    "cache_write_1h_tokens",
    "output_tokens",
]
LEADING = [
    "conversation_id",
    "time",
    "seq",
    "turn_id",
    "model",
    "provider",
    "purpose",
    "grain",
    *COUNTS,
]
ORIGIN = ["source", "project", "session_id", "subagent_type"]
LONG_READ = 50_000  # tokens. No new chat of the public accounts reads as many at its first request
SAME_START = 0.05  # first prompts this close in size may share one system prompt


def _possible(rows: pd.DataFrame, history: History) -> pd.DataFrame:
    """Without the rows that hold no tokens and no bill, or, counted, those that cannot be true."""
    counts = rows[COUNTS].fillna(0).astype("int64")
    out_of_range = ((counts < 0) | (counts > MAX_TOKENS)).any(axis="columns")
    more_than_sent = counts.cached_tokens + counts.cache_write_tokens > counts.prompt_tokens
    impossible = out_of_range | more_than_sent | rows.time.isna()
    history.skipped["impossible_rows"] += int(impossible.sum())
    has_tokens = counts.prompt_tokens + counts.output_tokens > 0
    return rows[(has_tokens | rows.billed_cost.fillna(0).ne(0)) & ~impossible]


def _with_names(rows: pd.DataFrame) -> pd.DataFrame:
    """Each row's model, and its provider, which the model implies where the log names none."""
    logged = rows.model.fillna("")
    models = {name: public_name(name) or UNNAMED for name in logged.unique()}
    makers = {name: maker(name) for name in models}
    provider = rows.provider.mask(rows.provider == "").fillna(logged.map(makers))
    changes = rows.stated_change.dropna().map(public_name)
    return rows.assign(
        model=logged.map(models),
        provider=provider.astype("str"),
        stated_change=changes.astype("str"),
    )


def _with_origin(rows: pd.DataFrame, facts: pd.DataFrame, history: History) -> pd.DataFrame:
    """A request has the origin of the conversation that it belongs to, or that it serves."""
    chat = rows.conversation_id.fillna(rows.for_conversation)
    origin = facts[ORIGIN].reindex(chat).set_axis(rows.index)
    origin["source"] = origin.source.fillna(history.source)
    return rows.assign(**{name: rows[name].fillna(origin[name]) for name in ORIGIN})


def _with_unseen_beginnings(rows: pd.DataFrame, facts: pd.DataFrame) -> pd.DataFrame:
    """A table may start in the middle of a chat, which is then marked as resumed.

    Such a chat's first row reads a long prompt that is like no other chat's first.
    """
    in_table = rows.conversation_id.isin(facts.index[facts.source == "table"])
    firsts = rows[rows["first"] & in_table].sort_values("prompt_tokens")
    is_like_last = firsts.prompt_tokens.pct_change() < SAME_START
    is_shared = is_like_last | is_like_last.shift(-1, fill_value=False)
    is_one_call = firsts.calls.eq(1).fillna(False)
    reads_much = firsts.cached_tokens.fillna(0) > LONG_READ
    mid_chat = firsts[~is_shared & is_one_call & reads_much]
    return rows.assign(events=rows.events.mask(rows.index.isin(mid_chat.index), "resume"))


def _without_false_zeros(rows: pd.DataFrame, of_source: pd.Series) -> pd.DataFrame:
    """Some sources store "not reported" as 0. A model that never reads or writes there is taken not
    to report."""
    uses_cache = rows.cached_tokens.fillna(0) + rows.cache_write_tokens.fillna(0) > 0
    never_cached = of_source & ~rows.model.isin(rows.model[of_source & uses_cache].unique())
    in_ledger = rows.configuration.notna()  # Operit's ledger tells the two apart
    doubtful = never_cached & ~rows.provider.isin(ALWAYS_REPORT) & ~rows.estimated & ~in_ledger
    return rows.assign(cached_tokens=rows.cached_tokens.mask(doubtful))


def _in_order(rows: pd.DataFrame) -> pd.DataFrame:
    """By time, but within a conversation as logged: real times tie, and even run backwards."""
    chats = rows.conversation_id.where(rows.purpose == "chat")
    latest_so_far = rows.time.groupby(chats).cummax().fillna(rows.time)
    rows = rows.loc[latest_so_far.sort_values(kind="stable").index].reset_index(drop=True)
    new_seq = pd.Series(rows.index, index=rows.seq)
    previous = rows.previous_seq.fillna(-1).astype("int64").map(new_seq)
    return rows.assign(seq=rows.index, previous_seq=previous.astype("Int64"))


def request_frame(history: History, facts: pd.DataFrame) -> pd.DataFrame:
    """`facts` is what the reader said of each conversation."""
    rows = to_frame(history.requests, Request)
    rows = _possible(rows, history)
    rows = _with_names(rows)
    if history.extra_columns is not None:
        rows = rows.join(history.extra_columns)
    rows = _with_origin(rows, facts, history)
    rows = _with_unseen_beginnings(rows, facts)
    for source in rows.source.unique():
        if agent_of(source).zero_is_ambiguous:
            rows = _without_false_zeros(rows, rows.source == source)
    # Each row says these itself, so that `from_frame` knows them from any of the rows. The label
    # is also in `attrs`, for a frame that keeps only some of the columns.
    subagents = facts.index[facts.subagent.eq(True)]
    rows = rows.assign(subagent=rows.conversation_id.isin(subagents), simulated=history.simulated)
    rows.attrs = {"simulated": True} if history.simulated else {}
    others = list(rows.columns.difference(LEADING, sort=False))
    return _in_order(rows[LEADING + others])
