"""What tools cost, and how they are used. Sizes of text are estimates."""

from collections.abc import Sequence
from fnmatch import fnmatch

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import diagnosed
from acb.stats.rates import calls
from acb.stats.summaries import PLACE, between_summaries


def _chain(account: Account) -> pd.DataFrame:
    rows = diagnosed(account)
    rows = rows[rows.purpose == "chat"]
    needed = rows[["conversation_id", "after_summary", "read_price", "miss_price"]]
    return needed.assign(calls=calls(rows), step=rows.step.astype("int64"))


def carried_results(account: Account, results: pd.DataFrame) -> pd.DataFrame:
    """These rows of `tool_calls`, with each result's tokens and cost over every request that carries it.

    It is priced as a miss once and as a cache read after that, until a summary removes it.
    """
    rows = _chain(account)
    each = pd.DataFrame({"carried_by": rows.calls, "price": rows.calls * rows.read_price})
    to_come = each[::-1].groupby(between_summaries(rows)).cumsum()
    to_come["price"] += rows.miss_price - rows.read_price
    # A result whose first request would be the one after a summary was summarised before it was ever sent.
    to_come = to_come.mul(~rows.after_summary, axis=0)
    found = results.merge(rows[PLACE].join(to_come), on=PLACE, how="left")
    never_sent = found.carried_by.isna()
    price = found.pop("price").mask(never_sent & bool(rows.read_price.count()), 0)
    tokens = found.result_tokens.astype(float)
    return found.assign(carried_tokens=tokens * found.carried_by.fillna(0), cost=tokens * price)


def tool_costs(account: Account) -> pd.DataFrame:
    """Per `tool`: its `calls`, their `result_tokens`, and the `carried_tokens` and `cost` over all requests that carry
    them, until a summary. Tokens are estimated. Costliest first or, where a cost is unknown, by carried tokens."""
    results = carried_results(account, account.tool_calls.dropna(subset="result_tokens")).assign(calls=1)
    table = results.groupby("tool")[["calls", "result_tokens", "carried_tokens", "cost"]].sum(min_count=1)
    is_priced = results.cost.notna().all() and results.cost.any()
    table.attrs["order"] = "cost" if is_priced else "carried_tokens"
    return table.sort_values(table.attrs["order"], ascending=False)


def ui_dumps(account: Account) -> pd.DataFrame:
    """Per `tool`, the results that are UI `dumps`: their `result_tokens`, the `pruned_tokens` that they would take,
    `carried_tokens` and `cost` as in `tool_costs`, and their `share_of_prompts` from 0 to 1. Tokens are estimated."""
    results = carried_results(account, account.tool_calls.dropna(subset="pruned_tokens")).assign(dumps=1)
    columns = ["dumps", "result_tokens", "pruned_tokens", "carried_tokens", "cost"]
    table = results.groupby("tool")[columns].sum(min_count=1)
    return table.assign(share_of_prompts=table.carried_tokens / account.requests.prompt_tokens.sum())


def unused_tools(account: Account) -> pd.DataFrame:
    """Per `tool` that was offered and never called: its estimated `tokens_per_step`, the `steps` that offered it,
    `total_tokens` and `cost`. Definitions are priced as cache reads, so the cost is a floor."""
    rows, offered = _chain(account), account.tools_offered
    lists = offered[PLACE].drop_duplicates().assign(listed_at=lambda table: table.step).sort_values("step")
    rows = pd.merge_asof(rows.sort_values("step"), lists, on="step", by="conversation_id")
    rows = rows.assign(price=rows.calls * rows.read_price)
    spans = rows.groupby(["conversation_id", "listed_at"]).agg(steps=("calls", "sum"), price=("price", "sum"))
    idle = offered[~offered.tool.isin(account.whole().tool_calls.tool)].join(spans, on=PLACE, how="inner")
    idle = idle.assign(total_tokens=idle.tokens * idle.steps, cost=idle.tokens * idle.price.where(idle.price > 0))
    table = idle.groupby("tool")[["steps", "total_tokens", "cost"]].sum(min_count=1)
    table.insert(0, "tokens_per_step", table.total_tokens / table.steps)
    return table.sort_values("total_tokens", ascending=False)


def _matches(tools: pd.Series, patterns: Sequence[str]) -> pd.Series:
    """By the tool's own name, without a package or server in front."""
    bare = {tool: tool.replace("__", ":").rpartition(":")[2].lower() for tool in tools.unique()}
    return tools.isin(
        [tool for tool, name in bare.items() if any(fnmatch(name, pattern.lower()) for pattern in patterns)]
    )


def slow_start(account: Account) -> pd.DataFrame:
    """Per `model`: the `turns` that write, and in them the steps that only look before the first write, as
    `mean_looks` and `most_looks`. The settings `look_tools` and `write_tools` say which tools do which."""
    used, settings, turn = account.tool_calls, account.settings, ["conversation_id", "turn_id"]
    used = used.assign(looks=_matches(used.tool, settings.look_tools), writes=_matches(used.tool, settings.write_tools))
    steps = used.groupby([*turn, "batch"]).agg(looks=("looks", "all"), writes=("writes", "any"))
    steps["looks"] &= steps.writes.groupby(turn).cumsum() == 0
    turns = steps.groupby(turn).sum()
    turns = turns[turns.writes > 0].join(account.requests.groupby(turn).model.first(), how="inner")
    return turns.groupby("model").agg(
        turns=("looks", "size"), mean_looks=("looks", "mean"), most_looks=("looks", "max")
    )
