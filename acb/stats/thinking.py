"""How much of a conversation is thinking, and whether the model is sent it again."""

import numpy as np
import pandas as pd

from acb.account import Account, conversation_numbers
from acb.diagnosis.chain import linked, opens_turn
from acb.diagnosis.frame import Diagnosed
from acb.units import units

LARGEST_ERROR = 0.25  # of `carried`, for it to tell 0 from 1
LEAST_TURNS = 3  # two weights are fitted


def _own_messages(account: Account) -> pd.DataFrame:
    """Without a branch's copies. Where the log withholds the thinking, its size is missing."""
    messages, chats = account.messages[~account.messages.copied], account.conversations
    is_stored = messages.conversation_id.isin(chats.conversation_id[chats.think_share.notna()])
    return messages.assign(
        **{name: messages[name].where(is_stored) for name in ("think_chars", "think_blocks")}
    )


def in_stretches(account: Account, stretches: int = 3) -> pd.DataFrame:
    """The messages of conversations that are long enough and show thinking, by `stretch` from 1."""
    messages = _own_messages(account)[["conversation_id", "sender", "chars", "think_chars"]]
    conversation = pd.factorize(messages.conversation_id)[0]
    replies = (messages.sender == "ai").groupby(conversation)
    total = replies.transform("sum")
    thinks = messages.think_chars.groupby(conversation).transform("sum") > 0
    messages = messages.assign(
        stretch=(replies.cumsum() - 1).clip(lower=0) * stretches // total.clip(lower=1) + 1
    )
    return messages[(total >= account.settings.think_replies) & thinks]


def think_by_position(account: Account, stretches: int = 6) -> pd.DataFrame:
    """For each equal `stretch` of a conversation's replies: its `messages`, their stored `chars`
    and `think_chars`, and `think_share`, the one over the other. Only conversations that think,
    with `think_replies` replies or more."""
    account = Diagnosed.of(account)
    grouped = in_stretches(account, stretches).groupby("stretch")
    table = grouped.agg(
        messages=("chars", "size"), chars=("chars", "sum"), think_chars=("think_chars", "sum")
    )
    return table.assign(think_share=table.think_chars / table.chars)


def largest_messages(account: Account, top: int = 5) -> pd.DataFrame:
    """The largest stored messages: the conversation's `number`, the `sender`, `chars` in all, of
    which `think_chars` and `tool_chars`, and how many `think_blocks`. Thinking that the log
    withholds is missing."""
    account = Diagnosed.of(account)
    largest = _own_messages(account).nlargest(top, "chars").reset_index(drop=True)
    largest["number"] = largest.conversation_id.map(conversation_numbers(account))
    return largest[["number", "sender", "chars", "think_chars", "tool_chars", "think_blocks"]]


def think_blocks(account: Account) -> pd.DataFrame:
    """How many `replies` hold none, one or several think blocks, where the log stores the
    thinking."""
    account = Diagnosed.of(account)
    blocks = _own_messages(account).query("sender == 'ai'").think_blocks
    return (
        blocks.clip(upper=2)
        .map({0: "none", 1: "one", 2: "several"})
        .value_counts()
        .to_frame("replies")
    )


@units(stored="share", window="share")
def think_shares(account: Account) -> pd.DataFrame:
    """Per conversation that thinks, by `number`: its `window_tokens`, and the think share (0 to 1,
    of characters) of all that is `stored`, and of the live `window`, from the latest summary on.

    The window's share is 0 where the agent is known to strip old thinking.
    """
    account = Diagnosed.of(account)
    messages, chats = account.messages, account.conversations.set_index("conversation_id")
    summaries = (messages.sender == "summary").groupby(messages.conversation_id)
    live = messages[summaries.cumsum() == summaries.transform("sum")].groupby("conversation_id")
    window = (
        (live.think_chars.sum() / live.chars.sum())
        .reindex(chats.index)
        .mask(chats.resends_thinking.eq(False).fillna(False), 0)
    )
    sums = messages.groupby("conversation_id")[
        ["think_chars", "chars"]
    ].sum()  # of the account's period
    stored = (sums.think_chars / sums.chars).where(chats.think_share.notna())
    table = chats[["number", "window_tokens"]].assign(stored=stored, window=window)
    return table[table.stored > 0].sort_values("window_tokens", ascending=False).set_index("number")


def _carried(turns: pd.DataFrame) -> float:
    """Tokens of growth per token of thinking, against other text. NaN where the fit cannot tell 0
    from 1."""
    added, growth = turns[["thinking", "other"]].to_numpy(float), turns.growth.to_numpy(float)
    thinking, other = weights = np.linalg.lstsq(added, growth)[0]
    error = np.sqrt(
        ((growth - added @ weights) ** 2).sum()
        / (len(growth) - 2)
        * np.linalg.pinv(added.T @ added)[0, 0]
    )
    return float(thinking / other) if error < LARGEST_ERROR * other else np.nan


def thinking_resent(account: Account) -> pd.DataFrame:
    """Per provider: is old thinking sent again? `documented` is the agent's own rule, where we know
    it.

    `carried` is fitted from how the prompt grows over so many `turns` that think: about 1 if
    thinking is sent again, about 0 if not, and missing where the fit cannot tell.
    """
    account = Diagnosed.of(account)
    rows = account.requests[(account.requests.purpose == "chat") & ~account.requests.estimated]
    starts = rows[opens_turn(linked(rows))].astype({"step": "int64"})
    parts = account.parts.assign(
        kind=account.parts.kind.where(account.parts.kind == "thinking", "other")
    )
    pairs = starts.assign(
        growth=starts.prompt_tokens.where(starts.grain == "request")
        .groupby(starts.conversation_id)
        .diff()
    )
    # Each part belongs to the first turn that opens with it in the history.
    placed = pd.merge_asof(
        parts.sort_values("step"),
        starts[["conversation_id", "step", "seq"]].sort_values("step"),
        on="step",
        by="conversation_id",
        direction="forward",
    )
    added = (
        placed.groupby(["seq", "kind"])
        .tokens.sum()
        .unstack(fill_value=0)
        .reindex(columns=["thinking", "other"], fill_value=0)
    )
    pairs = pairs[~pairs.after_summary].join(added, on="seq")
    documented = account.conversations.set_index("conversation_id").resends_thinking
    table = {}
    for provider, own in pairs.groupby("provider"):
        rule, fit = documented[own.conversation_id].dropna(), own.dropna(subset=["growth", "other"])
        turns = int((fit.thinking > 0).sum())
        carried = _carried(fit) if turns >= max(account.settings.min_count, LEAST_TURNS) else np.nan
        table[provider] = rule.mode().iloc[0] if len(rule) else None, turns, carried
    return pd.DataFrame(
        table.values(),
        index=pd.Index(table, name="provider"),
        columns=["documented", "turns", "carried"],
    )
