"""What a summary does to the cache, and whether it pays."""

import numpy as np
import pandas as pd

from acb.account import Account, conversation_numbers
from acb.diagnosis.chain import previous
from acb.diagnosis.frame import Diagnosed, diagnosed
from acb.stats.rates import chat_requests, rated, rates_by
from acb.units import units

PLACE = ["conversation_id", "step"]


def per_turn(account: Account) -> pd.DataFrame:
    """Turn sums, as the published investigation read them."""
    rows = rated(account.requests).query("purpose == 'chat'")
    rows = rows.assign(
        turn_id=rows.turn_id.mask(
            rows.turn_id.isna() & (rows.grain == "turn"), rows.seq.astype("str")
        )
    )
    how = {
        "prompt_tokens": "sum",
        "cached_tokens": "sum",
        "first": "any",
        "after_summary": "any",
        "estimated": "any",
    }
    return rows.groupby(["conversation_id", "turn_id"], sort=False).agg(how).reset_index()


def summary_dip(account: Account) -> pd.DataFrame:
    """The first request, and turn, after a summary against the regular ones. A conversation's first
    is neither.

    By `per` (request or turn) and `kind`: their `count`, `hit_rate`, and the `mean_uncached` tokens
    of one.
    """
    account = Diagnosed.of(account)
    both = {"request": chat_requests(account.requests), "turn": per_turn(account)}
    rows = pd.concat(both, names=["per"]).reset_index().query("not first")
    table = rates_by(
        rows,
        "per",
        rows.after_summary.map({True: "after_summary", False: "regular"}).rename("kind"),
    )
    uncached = (table.prompt_tokens - table.cached_tokens) / table.requests
    return pd.DataFrame(
        {"count": table.requests, "hit_rate": table.hit_rate, "mean_uncached": uncached}
    )


def around_summaries(account: Account, reach: int = 5) -> pd.DataFrame:
    """Requests lined up so that `offset` 0 is the first to carry a summary, up to `reach` on each
    side.

    The columns are `requests`, `prompt_tokens`, `cached_tokens` and `hit_rate`.
    """
    account = Diagnosed.of(account)
    rows = chat_requests(account.requests)
    offsets = pd.Series(range(-reach, reach + 1), name="offset")
    carriers = rows.loc[rows.after_summary, PLACE].merge(offsets, how="cross")
    return rates_by(
        carriers.assign(step=carriers.step + carriers.offset).merge(rows, on=PLACE), "offset"
    )


@units()
def summary_cost(account: Account) -> pd.DataFrame:
    """The rows `dip` and `summarising_calls`, each with its `count`, `cost` in the account's
    currency, and `share_of_cost` from 0 to 1. Missing where the source logs no such thing."""
    account = Diagnosed.of(account)
    rows = rated(diagnosed(account))
    paid = {
        "dip": rows.lost_cost[rows.after_summary],
        "summarising_calls": rows.cost[rows.purpose == "summary"],
    }
    table = pd.DataFrame(
        {name: {"count": len(cost), "cost": cost.sum(min_count=1)} for name, cost in paid.items()}
    ).T
    return table.astype({"count": "int64"}).assign(
        share_of_cost=table.cost / rows.cost.sum(min_count=1)
    )


def _call_costs(attempts: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    """Each summarising call goes to its conversation's nearest attempt."""
    calls = rows.loc[rows.purpose == "summary", ["for_conversation", "time", "cost"]].sort_values(
        "time"
    )
    tried = attempts[~attempts.reason.isin(["within_budget", "within_compaction_budget"])]
    tried = (
        tried[["conversation_id", "time"]].dropna().reset_index(names="attempt").sort_values("time")
    )
    nearest = pd.merge_asof(
        calls,
        tried,
        on="time",
        left_by="for_conversation",
        right_by="conversation_id",
        direction="nearest",
    )
    return nearest.groupby("attempt").cost.sum(min_count=1)


@units()
def compactions(account: Account) -> pd.DataFrame:
    """`account.compactions`, with the conversation's `number` and what each attempt to summarise
    cost and saved.

    `prompt_before` and `prompt_after` are tokens; `dip_cost` and `call_cost` are in the account's
    currency. `too_early` and `loop` follow the settings `early_summary_tokens` and `loop_requests`.
    `paid_back` says whether the `requests_after` it, up to the next summary, reached
    `payback_requests`. Each is missing if it cannot be told.

    `payback_requests` is the cost over what each later request saves by not reading the dropped
    tokens. Where the summarising call was not logged, it counts the dip alone, and is a floor.
    """
    account = Diagnosed.of(account)
    settings, rows = account.settings, diagnosed(account.whole())
    single = rows.prompt_tokens.where(rows.grain == "request")
    chain = rows.assign(
        prompt_before=previous(rows, single), prompt_after=single, dip_cost=rows.lost_cost
    )
    chain = chain[chain.purpose == "chat"]
    stretch = chain.after_summary.groupby(chain.conversation_id).cumsum()
    chain["requests_after"] = (
        chain.calls.astype(float)
        .groupby([chain.conversation_id, stretch])
        .transform("sum", skipna=False)
    )
    carriers = chain.loc[
        chain.after_summary,
        [*PLACE, "prompt_before", "prompt_after", "dip_cost", "read_price", "requests_after"],
    ]
    carriers["requests_since_last"] = carriers.requests_after.groupby(
        carriers.conversation_id
    ).shift(fill_value=np.inf)
    table = account.compactions.merge(carriers, on=PLACE, how="left")
    table["call_cost"] = _call_costs(table, rows)
    saved = ((table.prompt_before - table.prompt_after) * table.pop("read_price")).clip(lower=0)
    payback = np.ceil((table.call_cost.fillna(0) + table.dip_cost) / saved)
    table.insert(0, "number", table.conversation_id.map(conversation_numbers(account)))
    return table.drop(columns="requests_since_last").assign(
        payback_requests=payback,
        paid_back=payback.astype("Float64") <= table.requests_after.astype("Float64"),
        too_early=table.prompt_before.astype("Float64") < settings.early_summary_tokens,
        loop=table.requests_since_last.astype("Float64") <= settings.loop_requests,
    )
