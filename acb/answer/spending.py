"""Where the money went: on what kind of content, in which conversations, and on waiting."""

from typing import Any, NamedTuple

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import diagnosed
from acb.stats.bill import breakdown
from acb.stats.context import Context
from acb.stats.rates import calls, ratio

USUAL_WINDOW = 300  # minutes, for a limit whose window is not logged
# The parts of the bill that `context_costs` does not split, and the kind that each counts under.
BEYOND_THE_PROMPTS = {
    "output": "replies",
    "unlogged_output": "replies",
    "side_calls": "side_calls",
    "by_request": "by_request",
    "exported": "exported",
}


class Polling(NamedTuple):
    """The requests that only asked whether a command had finished."""

    requests: int
    prompt_tokens: int
    cost: float


class Hidden(NamedTuple):
    """The rows of a breakdown that do not fit on the screen."""

    rows: int
    requests: int
    cost: float


class TopResults(NamedTuple):
    """The first rows of `largest_results`, and their share of all the results' carried tokens."""

    rows: pd.DataFrame
    share: float


def by_kind(context: pd.DataFrame, bill: pd.Series) -> pd.DataFrame:
    """The rows of `context_costs`, and the rest of the bill, so that the costs add up to the bill.

    The largest comes first. With no price, the prompts' tokens give the order.
    """
    costs = bill.groupby(bill.index.map(BEYOND_THE_PROMPTS), sort=False).sum()
    costs = costs[costs > 0]
    rest = pd.DataFrame({"kind": costs.index, "name": "", "cost": costs.to_numpy()})
    table = pd.concat([context, rest])
    return table.sort_values(["cost", "tokens"], ascending=False, kind="stable", ignore_index=True)


def largest_kinds(spending: pd.DataFrame, measure: str, top: int) -> pd.DataFrame:
    """At most `top` rows of `by_kind`, with their `amount` and `share` of "cost" or of "tokens".

    Those that do not fit are summed in a last row, of the kind `rest`. There is no row at all if
    the log identifies nothing.
    """
    parts = spending[["kind", "name"]].assign(amount=spending[measure].astype(float))
    parts = parts[parts.amount > 0]
    if (parts.kind == "other").all():
        parts = parts.head(0)
    if len(parts) > top:
        rest = {"kind": "rest", "name": "", "amount": parts.amount.iloc[top - 1 :].sum()}
        parts = pd.concat([parts.head(top - 1), pd.DataFrame([rest])], ignore_index=True)
    return parts.assign(share=parts.amount / parts.amount.sum())


def largest_items(items: pd.DataFrame, top: int) -> pd.DataFrame:
    """The first rows of `start_items` that the log names and sizes."""
    return items[(items.kind != "unknown") & (items.tokens > 0)].head(top)


def itemised_share(items: pd.DataFrame) -> float:
    """The share of the start's tokens that the log names and sizes."""
    return ratio(items.carried_tokens[items.kind != "unknown"].sum(), items.carried_tokens.sum())


def top_results(results: pd.DataFrame, context: pd.DataFrame, top: int) -> TopResults:
    rows = results.head(top)
    whole = context.tokens[context.kind == "tool"].sum()
    return TopResults(rows, ratio(rows.carried_tokens.sum(), whole))


def _largest_parts(prompts: Context) -> pd.DataFrame:
    """By main conversation, what filled its prompts most."""
    parts = prompts.by_session().dropna(subset="session")
    parts["part_share"] = parts.tokens / parts.groupby("session").tokens.transform("sum")
    parts = parts.sort_values("tokens", ascending=False, kind="stable")
    largest = parts.drop_duplicates("session").set_index("session")
    return largest.rename(columns={"name": "tool"})[["kind", "tool", "part_share"]]


def by_conversation(account: Account, prompts: Context, whole_cost: float) -> pd.DataFrame:
    """The main conversations by number, costliest first, each with its subagents and side calls.

    Beside the columns of `breakdown`, each has its `share` of the cost, its `mean_prompt`, the
    `own_requests` of the chat itself, and the `kind`, `tool` and `part_share` of what filled its
    prompts most.
    """
    chats = breakdown(account, "conversation").dropna(subset="name")
    chats = chats.set_index("name").rename_axis("number")
    chats["share"] = chats.cost / whole_cost
    chats["mean_prompt"] = chats.prompt_tokens / chats.requests
    rows = diagnosed(account)
    is_own = (rows.purpose == "chat") & rows.number.eq(rows.session).fillna(False)
    chats["own_requests"] = (calls(rows) * is_own).groupby(rows.session).sum()
    return chats.join(_largest_parts(prompts))


def hidden(table: pd.DataFrame, shown: pd.DataFrame) -> Hidden:
    rest = table.drop(shown.index)
    return Hidden(rows=len(rest), requests=rest.requests.sum(), cost=rest.cost.sum(min_count=1))


def on_polling(rows: pd.DataFrame) -> Polling:
    polls = rows[rows.polling]
    if polls.empty and rows.cost.notna().any():
        return Polling(requests=0, prompt_tokens=0, cost=0.0)
    return Polling(
        requests=len(polls),
        prompt_tokens=int(polls.prompt_tokens.sum()),
        cost=float(polls.cost.sum(min_count=1)),
    )


def _filled_by(limit: dict[Any, Any], rows: pd.DataFrame) -> list[int]:
    """The main conversations in the limit's window up to when it was reached, costliest first."""
    reached = limit["reached"]
    end = reached if pd.isna(limit["resets"]) else limit["resets"]
    minutes = USUAL_WINDOW if pd.isna(limit["window"]) else limit["window"]
    start = min(end - pd.Timedelta(minutes=minutes), reached)
    in_window = rows.time.between(start, reached) & (rows["source"] == limit["source"])
    weights = rows[in_window].groupby("session").input_weight.sum()
    return [int(number) for number in weights.sort_values(ascending=False, kind="stable").index]


def on_limits(limits: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """`account.limits`, with the numbers of the `conversations` that filled each one."""
    filled_by = [_filled_by(limit, rows) for limit in limits.to_dict("records")]
    return limits.assign(conversations=pd.Series(filled_by, limits.index, object))
