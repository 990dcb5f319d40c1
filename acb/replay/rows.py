"""One agent's requests as a frame to replay: the diagnosis's columns, and the replay's own.

A conversation's requests stand together, and side calls last. The index counts from 0, and the
columns that point at another row hold its index.
"""

import math

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import diagnosed
from acb.diagnosis.prices import PRICES

NONE = -1  # in place of a conversation or a row
# A prompt that shrinks below this share, with no summary, had its history rewritten.
REWRITE = 0.9
# Rows of no conversation that grow by less than this are taken as the turns of one deleted chat.
NEXT_TURN = 1.5


def can_replay(rows: pd.DataFrame) -> pd.Series:
    """Single requests that sent something, and whose cached count the provider reported."""
    is_reported = rows.cached_tokens.notna() & ~rows.estimated
    return (rows.grain == "request") & is_reported & (rows.prompt_tokens > 0)


def fixed_prefixes(account: Account) -> pd.Series:
    """By conversation number, the tokens that every prompt starts with, such as the system prompt.

    We take the conversation's smallest prompt, capped at the median for its model. That cap keeps
    a branch, or a chat that opens with a large paste, from counting its history as prefix.
    """
    rows = diagnosed(account.whole())
    rows = rows[~rows.side_call & (rows.calls > 0).fillna(False)]
    number = rows.number.fillna(0).astype("int64")
    size = rows.prompt_tokens / rows.calls.astype(float)
    smallest = size.groupby(number).transform("min")
    is_branch = ~rows["first"].groupby(number).transform("any")
    alike = [rows.cache, rows.subagent & ~is_branch]
    usual = smallest.mask(is_branch).groupby(alike).transform("median")
    return smallest.clip(upper=usual).groupby(number).first().round()


def value_at(values: pd.Series, places: pd.Series) -> pd.Series:
    """For each row, the value in the row that `places` points at."""
    return values.take(places.to_numpy()).set_axis(places.index)


def _latest(holds: pd.Series) -> pd.Series:
    """For each row, the last one up to it at which `holds` is true. Else the very first."""
    places = holds.index.to_series()
    return places.where(holds).ffill().fillna(places.iloc[0]).astype("int64").sort_index()


def _with_amounts(rows: pd.DataFrame, account: Account) -> pd.DataFrame:
    """What the replay learns from and compares with. A request with no price costs nothing here."""
    is_chat = ~rows.side_call
    priced = rows.cost.notna()
    return rows.assign(
        is_chat=is_chat,
        is_summarising=rows.purpose == "summary",
        after_summary=rows.after_summary & is_chat,
        opens_turn=rows.opens_turn & is_chat,
        seconds=rows.time.dt.as_unit("ms").astype("int64") / 1000,
        prompt=rows.prompt_tokens.astype(float),
        cached=rows.cached_tokens.astype(float),
        output=rows.output_tokens.astype(float).fillna(0) + rows.unlogged_output_tokens,
        counted=rows.seq.isin(account.requests.seq),  # within whatever narrowed the account
        priced=priced,
        **{name: rows[name].where(priced).fillna(0) for name in PRICES},
    )


def _with_summarising_calls(rows: pd.DataFrame) -> pd.DataFrame:
    """Place each side call between the chat requests of the conversation that it serves.

    `last_chat` is the chat request before it. `resends` marks a summarising call that sent that
    whole prompt again, and `summary_written` is the request that first holds its summary.
    """
    in_turn = rows.sort_values(["conversation", "seq"])
    last_chat = _latest(in_turn.is_chat)
    follows_own_chat = value_at(rows.is_chat, last_chat) & (
        value_at(rows.conversation, last_chat) == rows.conversation
    )
    is_as_large = rows.prompt >= value_at(rows.prompt, last_chat)
    next_summary = _latest(in_turn.after_summary.iloc[::-1])
    leads_to_summary = value_at(rows.after_summary, next_summary) & (
        value_at(rows.conversation, next_summary) == rows.conversation
    )
    return rows.assign(
        last_chat=last_chat,
        resends=rows.is_summarising & follows_own_chat & is_as_large,
        summary_written=next_summary.where(rows.is_summarising & leads_to_summary, NONE),
    )


def _with_links(rows: pd.DataFrame) -> pd.DataFrame:
    """Find the `previous` row, whose prompt each one could reuse, and what changed since.

    A row that `follows` none points at itself. A chain is a run of rows in which each follows the
    one above it, so a branch opens a new chain. `began` is the row that started this window.
    """
    here = rows.index.to_series()
    by_seq = pd.Series(rows.index, index=rows.seq)
    previous = rows.previous_seq.map(by_seq).where(rows.is_chat).fillna(NONE).astype("int64")
    previous = previous.mask(rows.resends, rows.last_chat)

    is_stray = rows.conversation == NONE
    above = rows.prompt.shift()
    grows_a_little = rows.prompt.between(above, NEXT_TURN * above, inclusive="neither")
    goes_on = is_stray & is_stray.shift(fill_value=False) & grows_a_little
    previous = previous.mask(goes_on, here - 1)
    conversation = rows.conversation.mask(is_stray, -(~goes_on).cumsum())

    follows = previous != NONE
    previous = previous.where(follows, here)
    prompt_before = value_at(rows.prompt, previous)
    opens_chain = (previous != here - 1) | ~rows.is_chat
    return rows.assign(
        conversation=conversation.factorize()[0],
        follows=follows,
        previous=previous,
        opens_chain=opens_chain,
        began=_latest(opens_chain | rows.after_summary),
        gap=rows.seconds - value_at(rows.seconds, previous),
        growth=rows.prompt - prompt_before,
        rewritten=(rows.prompt < REWRITE * prompt_before) & ~rows.after_summary,
        prefix=rows.prefix.clip(upper=rows.prompt).where(rows.is_chat | follows, 0),
    )


def _with_cache_terms(rows: pd.DataFrame) -> pd.DataFrame:
    """Take the diagnosis's own terms, so that both agree on what had expired.

    Conversations on one cache, at one effort, keep each other's fixed prefix warm. `last_sharer` is
    the latest request that did so, and `prefix_gap` the seconds since.
    """
    held_for = rows.held_for.fillna(value_at(rows.lifetime, rows.previous))
    ever_writes = (rows.cache_write_tokens.fillna(0) > 0).groupby(rows.cache).transform("any")
    in_turn = rows[["seq", "cache", "effort", "subagent", "is_chat"]].sort_values("seq")
    sharers = in_turn.assign(row=in_turn.index).groupby(
        ["cache", "effort", "subagent", "is_chat"], dropna=False
    )
    sharer = sharers.row.shift().sort_index()
    last_sharer = sharer.fillna(0).astype("int64")
    prefix_gap = rows.seconds - value_at(rows.seconds, last_sharer)
    return rows.assign(
        held_for=held_for.mask(rows.kept, math.inf),
        pays_to_write=ever_writes.astype(bool) & (rows.prompt >= rows.minimum),
        switched=rows.switched | (rows.cache != value_at(rows.cache, rows.previous)),
        last_sharer=last_sharer,
        prefix_gap=prefix_gap.where(sharer.notna(), math.inf),
    )


def replay_rows(rows: pd.DataFrame, account: Account) -> pd.DataFrame:
    """From one agent's diagnosed requests in the whole history, all of which can be replayed."""
    conversation = rows.number.fillna(NONE).astype("int64")
    prefix = conversation.map(fixed_prefixes(account)).fillna(0)
    rows = rows.assign(conversation=conversation, prefix=prefix)
    rows = rows.sort_values(["side_call", "conversation", "seq"], ignore_index=True)
    rows = _with_amounts(rows, account)
    rows = _with_summarising_calls(rows)
    rows = _with_links(rows)
    return _with_cache_terms(rows)
