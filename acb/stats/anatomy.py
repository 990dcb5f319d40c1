"""One conversation, request by request."""

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import Diagnosed, diagnosed
from acb.skills import errors_in
from acb.stats.growth import prompt_contents, prompt_steps
from acb.stats.rates import rated
from acb.words import problem

OUTPUT = ["reply", "thinking", "tool_call"]
PARTS = ["prefix", "inherited", "user", "notice", "summary", *OUTPUT, "tool_result", "other"]


def choose_conversation(account: Account, number: int | None) -> pd.Series:
    """The conversation with this number or, for None, the longest that is not a branch."""
    chats = account.conversations
    if number is not None:
        chosen = chats[chats.number == number]
        if chosen.empty:
            with errors_in(account.settings.lang):
                raise problem(
                    "There is no conversation {number}. acb check --by conversation, or "
                    "account.conversations, lists their numbers.",
                    number=number,
                )
        return chosen.iloc[0]
    if chats.empty:
        return pd.Series({"conversation_id": "", "number": 0, "think_share": None})
    chats = chats.assign(whole=chats.parent_id.isna(), rated=chats.hit_rate.notna())
    chats = chats.sort_values(["rated", "whole", "requests"], ascending=False, kind="stable")
    return chats.iloc[0]


def _rows_of(chat: pd.Series, rows: pd.DataFrame) -> pd.DataFrame:
    is_own: pd.Series = rows.conversation_id == chat.conversation_id
    return rows[is_own & (rows.purpose == "chat")]


def conversation(account: Account, number: int | None = None) -> pd.DataFrame:
    """What each request of one conversation read from the cache, and what it did not.

    Parameters
    ----------
    account : Account
    number : int, optional
        The conversation's number. By default, the longest conversation.

    Returns
    -------
    DataFrame
        Indexed by `request`, from 1. `prompt_tokens` is split into `cached_tokens`, `new_tokens`,
        `cold_tokens` and `lost_tokens`. The other columns are `grain`, `model`, `after_summary`,
        `cause` and the conversation's `number`.

    Examples
    --------
    >>> acb.conversation(account)[["prompt_tokens", "cached_tokens", "cause"]].head(3)
             prompt_tokens  cached_tokens       cause
    request
    1                 5927              0  cold_start
    2                 8622           5888        none
    3                 8766           8576        none
    """
    account = Diagnosed.of(account)
    chat = choose_conversation(account, number)
    rows = rated(_rows_of(chat, diagnosed(account)))
    about = ["grain", "model", "after_summary", "cause"]
    tokens = ["prompt_tokens", "cached_tokens", "new_tokens", "cold_tokens", "lost_tokens"]
    table = rows[about + tokens].assign(number=chat.number)
    return table.set_axis(pd.Index(rows.step + 1, name="request"))


def _divided(output: pd.Series, chat: pd.Series, parts: pd.DataFrame) -> pd.DataFrame:
    """The output that each step's prompt holds, split in the proportions of the stored text."""
    if pd.isna(chat.think_share):
        return output.to_frame("reply")
    parts = parts[parts.conversation_id == chat.conversation_id]
    stored = parts.groupby(["step", "kind"]).tokens.sum().unstack()
    stored = stored.reindex(index=output.index, columns=OUTPUT).astype(float).fillna(0)
    if pd.notna(chat.resends_thinking) and not chat.resends_thinking:
        stored["thinking"] = 0.0
    stored["reply"] = stored.reply.mask(stored.sum(axis=1) == 0, 1)

    growth = output.diff().fillna(output).clip(lower=0)
    added = stored.mul(growth / stored.sum(axis=1), axis=0)
    rebuilds = (output == 0).cumsum()  # a prompt that was built anew holds no output
    so_far: pd.DataFrame = added.groupby(rebuilds).cumsum()
    return so_far.mul(output / so_far.sum(axis=1), axis=0).fillna(0)


def prompt_parts(account: Account, number: int | None = None) -> pd.DataFrame:
    """What each prompt of one conversation held, split as in `context_costs`.

    Parameters
    ----------
    account : Account
    number : int, optional
        The conversation's number. By default, the longest conversation.

    Returns
    -------
    DataFrame
        Tokens, indexed by `request`, from 1. `prefix` (what the chat started with), `inherited`,
        `user`, `notice`, `summary`, `reply`, `thinking`, `tool_call`, `tool_result` and `other` add
        up to the reported size. Where the log withholds the thinking, `reply` is all of the model's
        output, and the next two are missing. A turn's sum gives only its mean prompt, as `other`.

    Examples
    --------
    >>> acb.prompt_parts(account)[["prefix", "user", "thinking", "tool_result"]].tail(3)
             prefix   user  thinking  tool_result
    request
    170      5927.0   80.0    7120.0       2343.0
    171      5927.0   80.0    7269.0       2382.0
    172      5927.0  103.0    7383.0       2382.0
    """
    account = Diagnosed.of(account)
    chat = choose_conversation(account, number)
    steps = prompt_steps(diagnosed(account.whole()))
    contents = prompt_contents(steps).assign(step=steps.step.astype("int64"))
    table: pd.DataFrame = contents[steps.conversation_id == chat.conversation_id].set_index("step")
    table = table.rename(columns={"start": "prefix", "tool": "tool_result"})
    table = table.join(_divided(table.output, chat, account.whole().parts))

    rows = _rows_of(chat, account.requests).dropna(subset="calls")
    rows = rows.astype({"step": "int64", "calls": float}).set_index("step")
    table = table.reindex(index=rows.index, columns=PARTS)
    table["other"] = table.other.fillna(rows.prompt_tokens / rows.calls)
    return table.set_axis(pd.Index(table.index + 1, name="request")).round()
