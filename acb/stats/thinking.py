"""How much of a conversation is thinking, and whether the model is sent it again."""

import math

import numpy as np
import pandas as pd

from acb.account import Account, conversation_numbers
from acb.diagnosis.frame import Diagnosed, diagnosed
from acb.units import units

LARGEST_ERROR = 0.25  # of `carried`, for it to tell 0 from 1
TOKEN_WEIGHT = 4  # characters. It moves no share, but weighs tokens fairly beside stored text
LEAST_TURNS = 3  # two weights are fitted


def _own_messages(account: Account) -> pd.DataFrame:
    """Without a branch's copies. Where the log withholds the thinking, its size is missing."""
    messages = account.messages[~account.messages.copied]
    store_thinking = account.conversations.dropna(subset="think_share")
    is_stored = messages.conversation_id.isin(store_thinking.conversation_id)
    return messages.assign(
        think_chars=messages.think_chars.where(is_stored),
        think_blocks=messages.think_blocks.where(is_stored),
    )


def in_stretches(account: Account, stretches: int) -> pd.DataFrame:
    """The messages of conversations that are long enough and show thinking, by `stretch` from 1."""
    messages = _own_messages(account)[["conversation_id", "sender", "chars", "think_chars"]]
    chats = messages.assign(is_reply=messages.sender == "ai").groupby("conversation_id")
    replies = chats.is_reply.transform("sum")
    latest_reply = (chats.is_reply.cumsum() - 1).clip(lower=0)  # counted from 0
    messages["stretch"] = latest_reply * stretches // replies.clip(lower=1) + 1
    thinks = chats.think_chars.transform("sum") > 0
    return messages[thinks & (replies >= account.settings.think_replies)]


def reasoning_in_stretches(account: Account, stretches: int) -> pd.DataFrame:
    """As `in_stretches`, from the requests of conversations that count their thinking but hide it.

    A request's text is its output, and the results and user's words that its prompt is the first to
    carry.
    """
    chats = account.conversations
    withheld = chats.conversation_id[chats.think_share.isna()]
    rows = account.requests
    is_counted = (rows.purpose == "chat") & (rows.grain == "request") & ~rows.estimated
    rows = rows[is_counted & rows.conversation_id.isin(withheld)]

    tokens = rows[["prompt_tokens", "output_tokens", "reasoning_tokens"]].astype(float)
    chat = tokens.groupby(rows.conversation_id)
    carried = (chat.prompt_tokens.diff() - chat.output_tokens.shift()).clip(lower=0).fillna(0)
    replies = chat.prompt_tokens.transform("size")
    table = rows[["conversation_id"]].assign(
        chars=(tokens.output_tokens + carried) * TOKEN_WEIGHT,
        think_chars=tokens.reasoning_tokens * TOKEN_WEIGHT,
        stretch=chat.cumcount() * stretches // replies + 1,
    )
    thinks = chat.reasoning_tokens.transform("sum") > 0
    return table[thinks & (replies >= account.settings.think_replies)]


def think_by_position(account: Account, stretches: int = 6) -> pd.DataFrame:
    """The share of the stored text that is thinking, from a conversation's start to its end.

    Only conversations that think count, and only those with `think_replies` replies or more.

    Parameters
    ----------
    account : Account
    stretches : int, default 6
        Into how many equal stretches each conversation's replies are cut.

    Returns
    -------
    DataFrame
        Indexed by `stretch`, from 1. The columns are its `messages`, their stored `chars` and
        `think_chars`, and `think_share` (0 to 1), the one over the other.

    Examples
    --------
    >>> acb.think_by_position(account, stretches=3).round(2)
             messages    chars  think_chars  think_share
    stretch
    1             183  1275638        13834         0.01
    2             174  1278549       326593         0.26
    3             162  1296650       783678         0.60
    """
    messages = in_stretches(Diagnosed.of(account), stretches)
    table = messages.groupby("stretch").agg(
        messages=("chars", "size"),
        chars=("chars", "sum"),
        think_chars=("think_chars", "sum"),
    )
    return table.assign(think_share=table.think_chars / table.chars)


def largest_messages(account: Account, top: int = 5) -> pd.DataFrame:
    """The largest stored messages, and how much of each is thinking.

    Parameters
    ----------
    account : Account
    top : int, default 5
        How many to show.

    Returns
    -------
    DataFrame
        The columns are the conversation's `number`, the `sender`, `chars` in all, of which
        `think_chars` and `tool_chars`, and the number of `think_blocks`. Thinking that the log
        withholds is missing.

    Examples
    --------
    >>> acb.largest_messages(account, top=2)
       number sender  chars  think_chars  tool_chars  think_blocks
    0      14     ai  39832            0       39357             0
    1       7     ai  37564         9812       27549             5
    """
    account = Diagnosed.of(account)
    largest = _own_messages(account).nlargest(top, "chars").reset_index(drop=True)
    largest["number"] = largest.conversation_id.map(conversation_numbers(account))
    return largest[["number", "sender", "chars", "think_chars", "tool_chars", "think_blocks"]]


def think_blocks(account: Account) -> pd.DataFrame:
    """How many replies hold no think block, one, or several.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        The count of `replies`, indexed by `think_blocks` (none, one or several). Only logs that
        store the thinking count.

    Examples
    --------
    >>> acb.think_blocks(account)
                  replies
    think_blocks
    several           145
    none               83
    one                68
    """
    replies = _own_messages(Diagnosed.of(account)).query("sender == 'ai'")
    how_many = replies.think_blocks.clip(upper=2).map({0: "none", 1: "one", 2: "several"})
    return how_many.value_counts().to_frame("replies")


def _think_share(messages: pd.DataFrame) -> pd.Series:
    sums = messages.groupby("conversation_id")[["think_chars", "chars"]].sum()
    return sums.think_chars / sums.chars


@units(stored="share", window="share")
def think_shares(account: Account) -> pd.DataFrame:
    """Thinking's share of all that each conversation stores, and of its live window.

    The live window holds the messages from the latest summary on.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        The conversations that think, by `number`, with the largest `window_tokens` first. `stored`
        and `window` are shares of characters, from 0 to 1. The window's share is 0 where the agent
        is known to strip old thinking.

    Examples
    --------
    >>> acb.think_shares(account).head(2).round(2)
            window_tokens  stored  window
    number
    4               42390    0.38    0.61
    15              41752    0.28    0.61
    """
    account = Diagnosed.of(account)
    messages = account.messages
    summaries = (messages.sender == "summary").groupby(messages.conversation_id)
    is_live = summaries.cumsum() == summaries.transform("sum")

    chats = account.conversations.set_index("conversation_id")
    is_stripped = chats.resends_thinking.eq(False).fillna(False)
    table = chats[["number", "window_tokens"]]
    table["stored"] = _think_share(messages).where(chats.think_share.notna())
    table["window"] = _think_share(messages[is_live]).reindex(chats.index).mask(is_stripped, 0)
    table = table[table.stored > 0]
    return table.sort_values("window_tokens", ascending=False).set_index("number")


def _turn_openings(account: Account) -> pd.DataFrame:
    """Each turn's first request, with its `growth` since that of the turn before.

    `thinking` and `other` are the tokens of text that were stored in between.
    """
    rows = diagnosed(account).query("purpose == 'chat' and not estimated")
    follows_a_gap = ~rows.previous_seq.isin(rows.seq)
    openings = rows[rows.opens_turn | follows_a_gap].astype({"step": "int64"})
    prompt = openings.prompt_tokens.where(openings.grain == "request")
    growth = prompt.groupby(openings.conversation_id).diff()

    # Each part belongs to the first turn that opens with it in the history.
    parts = pd.merge_asof(
        account.parts.sort_values("step"),
        openings[["conversation_id", "step", "seq"]].sort_values("step"),
        on="step",
        by="conversation_id",
        direction="forward",
    )
    parts["kind"] = parts.kind.where(parts.kind == "thinking", "other")
    stored = parts.groupby(["seq", "kind"]).tokens.sum().unstack(fill_value=0)
    stored = stored.reindex(columns=["thinking", "other"], fill_value=0)
    table = openings[["conversation_id", "provider", "seq"]].assign(growth=growth)
    return table[~openings.after_summary].join(stored, on="seq")


def _carried(turns: pd.DataFrame) -> float:
    """The growth for a token of thinking, over that for a token of other text, by least squares.

    NaN where the fit is too loose to tell 0 from 1.
    """
    stored = turns[["thinking", "other"]].to_numpy(float)
    growth = turns.growth.to_numpy(float)
    weights = np.linalg.lstsq(stored, growth)[0]
    variance = ((growth - stored @ weights) ** 2).sum() / (len(growth) - 2)
    error = np.sqrt(variance * np.linalg.pinv(stored.T @ stored)[0, 0])
    thinking, other = weights
    return float(thinking / other) if error < LARGEST_ERROR * other else math.nan


def thinking_resent(account: Account) -> pd.DataFrame:
    """Whether each provider is sent the model's old thinking again.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        Indexed by `provider`. `documented` is the agent's own rule, where we know it. `carried` is
        fitted from how the prompt grows over so many `turns` that think: about 1 if thinking is
        sent again, about 0 if not, and missing where the fit cannot tell.

    Examples
    --------
    >>> acb.thinking_resent(account).round(1)
              documented  turns  carried
    provider
    deepseek        True    179      1.0
    """
    account = Diagnosed.of(account)
    resends = account.conversations.set_index("conversation_id").resends_thinking
    least_turns = max(account.settings.min_count, LEAST_TURNS)
    rows = []
    for provider, openings in _turn_openings(account).groupby("provider"):
        rules = resends[openings.conversation_id].dropna()
        documented = rules.mode().iloc[0] if len(rules) else None
        measured = openings.dropna(subset=["growth", "other"])
        turns = int((measured.thinking > 0).sum())
        carried = _carried(measured) if turns >= least_turns else math.nan
        rows.append((provider, documented, turns, carried))
    table = pd.DataFrame(rows, columns=["provider", "documented", "turns", "carried"])
    return table.set_index("provider")
