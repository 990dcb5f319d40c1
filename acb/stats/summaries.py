"""What a summary does to the cache, and whether it pays."""

import math

import numpy as np
import pandas as pd

from acb.account import Account, conversation_numbers
from acb.diagnosis.frame import Diagnosed, diagnosed
from acb.stats.rates import chat_requests, rated, rates_by
from acb.units import units

PLACE = ["conversation_id", "step"]
NEEDED_NO_CALL = ["within_budget", "within_compaction_budget"]  # reasons why an attempt ended


def is_dip(rows: pd.DataFrame) -> pd.Series:
    """The first to carry a summary, unless it opens its conversation: that misses anyway."""
    return rows.after_summary & ~rows["first"]


def dips(rows: pd.DataFrame) -> pd.DataFrame:
    """The single requests behind every figure on the dip."""
    return chat_requests(rows[is_dip(rows)])


def per_turn(account: Account) -> pd.DataFrame:
    """Turn sums, as the published investigation read them."""
    rows = rated(account.requests).query("purpose == 'chat'")
    is_own_turn = rows.turn_id.isna() & (rows.grain == "turn")
    rows["turn_id"] = rows.turn_id.mask(is_own_turn, rows.seq.astype("str"))
    turns = rows.groupby(["conversation_id", "turn_id"], sort=False)
    tokens = turns[["prompt_tokens", "cached_tokens"]].sum()
    flags = turns[["first", "after_summary", "estimated"]].any()
    return tokens.join(flags).reset_index()


def summary_dip(account: Account) -> pd.DataFrame:
    """The first request after a summary, and the first turn, against the regular ones.

    A conversation's first request, or turn, counts as neither.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        Indexed by `per` (request or turn) and `kind` (after_summary or regular). The columns are
        their `count`, `hit_rate` (0 to 1), and the `mean_uncached` tokens of one.

    Examples
    --------
    >>> acb.summary_dip(account).round(2)
                           count  hit_rate  mean_uncached
    per     kind
    request after_summary     23      0.51        5574.78
            regular          741      0.95        1365.15
    turn    after_summary     23      0.71        7644.78
            regular          258      0.95        3574.83
    """
    account = Diagnosed.of(account)
    both = {"request": chat_requests(account.requests), "turn": per_turn(account)}
    rows = pd.concat(both, names=["per"]).reset_index().query("not first")
    rows["kind"] = rows.after_summary.map({True: "after_summary", False: "regular"})
    table = rates_by(rows, "per", "kind")
    table["mean_uncached"] = (table.prompt_tokens - table.cached_tokens) / table.requests
    return table.rename(columns={"requests": "count"})[["count", "hit_rate", "mean_uncached"]]


def around_summaries(account: Account, reach: int = 5) -> pd.DataFrame:
    """The hit rate of the requests just before and after a summary.

    As in `summary_dip`, a conversation's first request is left out.

    Parameters
    ----------
    account : Account
    reach : int, default 5
        How many requests to show on each side.

    Returns
    -------
    DataFrame
        Indexed by `offset`, where 0 is the first request to carry a summary. The columns are
        `requests`, `prompt_tokens`, `cached_tokens` and `hit_rate` (0 to 1).

    Examples
    --------
    >>> acb.around_summaries(account, reach=1)[["requests", "hit_rate"]].round(3)
            requests  hit_rate
    offset
    -1            23     0.964
     0            23     0.514
     1            23     0.893
    """
    rows = chat_requests(Diagnosed.of(account).requests).query("not first")
    offsets = pd.Series(range(-reach, reach + 1), name="offset")
    nearby = dips(rows)[PLACE].merge(offsets, how="cross")
    nearby["step"] += nearby.offset
    return rates_by(nearby.merge(rows, on=PLACE), "offset")


@units()
def summary_cost(account: Account) -> pd.DataFrame:
    """What summaries cost: the cache that they lost, and the calls that wrote them.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        The rows `dip` and `summarising_calls`, each with its `count`, its `cost` in the chosen
        currency, and its `share_of_cost` from 0 to 1. A cost is missing where the source logs no
        such thing.

    Examples
    --------
    >>> acb.summary_cost(account).round(3)
                       count   cost  share_of_cost
    dip                   23  0.027          0.028
    summarising_calls     23  0.233          0.241
    """
    rows = rated(diagnosed(account))
    lost = dips(rows).lost_cost
    calls = rows.cost[rows.purpose == "summary"]
    table = pd.DataFrame(index=["dip", "summarising_calls"])
    table["count"] = [len(lost), len(calls)]
    table["cost"] = [lost.sum(min_count=1), calls.sum(min_count=1)]
    table["share_of_cost"] = table.cost / rows.cost.sum(min_count=1)
    return table


def _after_summaries(rows: pd.DataFrame) -> pd.DataFrame:
    """Each request that is the first to carry a summary, with what came before and after it."""
    prompt = rows.prompt_tokens.where(rows.grain == "request")
    table = rows[PLACE].assign(
        prompt_before=rows.previous_seq.map(prompt).astype(float),
        prompt_after=prompt,
        dip_cost=rows.lost_cost,
        read_price=rows.read_price,
    )
    chat = rows.loc[rows.purpose == "chat", ["conversation_id", "after_summary", "calls"]]
    summaries_so_far = chat.after_summary.groupby(chat.conversation_id).cumsum()
    stretches = chat.calls.astype(float).groupby([chat.conversation_id, summaries_so_far])
    table["requests_after"] = stretches.transform("sum", skipna=False)
    table = table[rows.after_summary & (rows.purpose == "chat")]
    in_chat = table.requests_after.groupby(table.conversation_id)
    return table.assign(requests_since_last=in_chat.shift(fill_value=math.inf))


def _call_costs(attempts: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    """Each summarising call goes to its conversation's nearest attempt."""
    calls = rows.loc[rows.purpose == "summary", ["for_conversation", "time", "cost"]]
    tried = attempts.loc[~attempts.reason.isin(NEEDED_NO_CALL), ["conversation_id", "time"]]
    tried = tried.dropna().reset_index(names="attempt")
    nearest = pd.merge_asof(
        calls.sort_values("time"),
        tried.sort_values("time"),
        on="time",
        left_by="for_conversation",
        right_by="conversation_id",
        direction="nearest",
    )
    return nearest.groupby("attempt").cost.sum(min_count=1)


@units()
def compactions(account: Account) -> pd.DataFrame:
    """What each attempt to summarise cost, and whether it paid back.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        `account.compactions`, with the conversation's `number` and these columns. Each is missing
        if it cannot be told.

        - `prompt_before`, `prompt_after`: tokens
        - `dip_cost`, `call_cost`: in the chosen currency
        - `requests_after`: the requests up to the next summary
        - `payback_requests`: the cost, over what each later request saves by not reading the
          dropped tokens. Where the summarising call was not logged, this is a floor
        - `paid_back`: whether `requests_after` reached `payback_requests`
        - `too_early`, `loop`: by the settings `early_summary_tokens` and `loop_requests`

    Examples
    --------
    >>> table = acb.compactions(account).dropna(subset="payback_requests")
    >>> table[["prompt_before", "prompt_after", "payback_requests", "paid_back"]].head(2)
       prompt_before  prompt_after  payback_requests  paid_back
    0        45085.0         11471              79.0      False
    1        45744.0         11471              80.0      False
    """
    account = Diagnosed.of(account)
    settings = account.settings
    rows = diagnosed(account.whole())
    table = account.compactions.merge(_after_summaries(rows), on=PLACE, how="left")
    table.insert(0, "number", table.conversation_id.map(conversation_numbers(account)))
    table["call_cost"] = _call_costs(table, rows)

    cost = table.call_cost.fillna(0) + table.dip_cost
    dropped_tokens = table.prompt_before - table.prompt_after
    saved_per_request = (dropped_tokens * table.read_price).clip(lower=0)
    table["payback_requests"] = np.ceil(cost / saved_per_request)

    # Unlike floats, these keep a comparison with a missing number missing.
    compared = ["payback_requests", "requests_after", "prompt_before", "requests_since_last"]
    known = table[compared].astype("Float64")
    table["paid_back"] = known.payback_requests <= known.requests_after
    table["too_early"] = known.prompt_before < settings.early_summary_tokens
    table["loop"] = known.requests_since_last <= settings.loop_requests
    return table.drop(columns=["read_price", "requests_since_last"])
