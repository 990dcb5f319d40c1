"""The tools: what their results cost to carry, which are never called, and how turns begin."""

from collections.abc import Sequence
from fnmatch import fnmatch

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import Diagnosed, diagnosed
from acb.stats.context import Context
from acb.stats.rates import calls
from acb.units import units

PLACE = ["conversation_id", "step"]
TURN = ["conversation_id", "turn_id"]


def in_period(account: Account, events: pd.DataFrame) -> pd.DataFrame:
    """The events in the account's period, each with the `row` of the request at its `step`."""
    places = account.whole().requests[PLACE].dropna().reset_index(names="row")
    placed = events.merge(places, on=PLACE, how="left")
    return placed[placed.row.isna() | placed.row.isin(account.requests.index)]


def _tool_calls(account: Account) -> pd.DataFrame:
    """The calls in the account's period, each with the `row` that first carries its result."""
    used = in_period(account, account.tool_calls)
    as_in_requests = used.tool.str.replace(r"\s+", "_", regex=True)
    return used.assign(tool=as_in_requests)


def _only_tools(context: pd.DataFrame) -> pd.DataFrame:
    results = context[context.kind == "tool"]
    results = results.rename(columns={"name": "tool", "tokens": "carried_tokens"})
    return results.astype({"tool": "str"})


@units()
def tool_costs(account: Account) -> pd.DataFrame:
    """What each tool's results added to the prompts, and what it cost to carry them.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        Indexed by `tool`, costliest first or, where a cost is unknown, by carried tokens. The
        columns are `calls`, the `result_tokens` by which the results grew the prompts, and their
        `carried_tokens` and `cost` as in `context_costs`. These three are missing where no single
        request shows the tool. If none shows any tool, as in turn sums, `result_tokens` is
        estimated from the stored text.

    Examples
    --------
    >>> acb.tool_costs(account).head(3).round(2)
                                     calls  result_tokens  carried_tokens  cost
    tool
    read_file                          400       501727.0       6979133.0  0.14
    Automatic_ui_base:get_page_info     33        37618.0        547571.0  0.01
    write_file                          72         2416.0         29249.0  0.00
    """
    account = Diagnosed.of(account)
    context = Context.of(account)
    results = _only_tools(context.additions())
    own = results.added.where(results.row.isin(account.requests.index), 0)
    paid = _only_tools(context.costs()).set_index("tool")[["carried_tokens", "cost"]].astype(float)
    added = own.groupby(results.tool).sum().round().reindex(paid.index)

    stored = _tool_calls(account).groupby("tool").result_tokens
    if paid.empty:
        added = stored.sum(min_count=1).astype(float)
    table = stored.size().astype("Int64").to_frame("calls")
    table = table.join(added.rename("result_tokens"), how="outer").join(paid).sort_index()

    is_priced = table.cost.count() == table.carried_tokens.count() and table.cost.any()
    table.attrs["order"] = "cost" if is_priced else "carried_tokens"
    return table.sort_values(table.attrs["order"], ascending=False)


def _carried_results(calls: pd.DataFrame, context: Context) -> pd.DataFrame:
    """Each call, with the tokens that its result `added`, and their `carried_tokens` and `cost`.

    A step's growth is known for each tool, and that tool's results share it by their text.
    """
    measures = ["added", "carried_tokens", "cost"]
    of_tool = _only_tools(context.additions()).groupby(["row", "tool"])[measures].sum(min_count=1)
    stored = calls.result_tokens.astype(float).fillna(0).clip(lower=1)
    part = stored / stored.groupby([calls.row, calls.tool]).transform("sum")
    carried = calls[["row", "tool"]].join(of_tool, on=["row", "tool"])
    return calls.join(carried[measures].mul(part, axis=0))


def results_by_target(account: Account, context: Context) -> pd.DataFrame:
    """The table of `largest_results`."""
    # The account's requests also carry what was read before its dates.
    results = _carried_results(_tool_calls(account.whole()), context)
    results = results[(results.target.fillna("") != "") & (results.carried_tokens > 0)]
    is_own = results.row.isin(account.requests.index)
    results = results.assign(times=is_own, result_tokens=results.added * is_own)
    measures = ["times", "result_tokens", "carried_tokens", "cost"]
    table = results.groupby(["tool", "target"])[measures].sum(min_count=1).reset_index()
    table = table.astype({"times": "int64"}).round({"result_tokens": 0, "carried_tokens": 0})
    return table.sort_values(
        ["cost", "carried_tokens"], ascending=False, kind="stable", ignore_index=True
    )


@units()
def largest_results(account: Account) -> pd.DataFrame:
    """The files and commands whose results cost most to carry. Their names are private.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        A row for each `tool` and `target` (the file, command, Skill or type of subagent), costliest
        first. The columns are the `times` that a result came, the `result_tokens` by which they
        grew the prompts, and their `carried_tokens` and `cost` over every request. A tool's rows
        add up to its row of `tool_costs`, less the calls whose target the log does not give.

    Examples
    --------
    >>> acb.largest_results(account)[["target", "times", "result_tokens"]].head(2)
                                   target  times  result_tokens
    0  /sdcard/Documents/ledger/part_2.py     14        18609.0
    1  /sdcard/Documents/ledger/part_3.py     12        19815.0
    """
    account = Diagnosed.of(account)
    return results_by_target(account, Context.of(account))


@units()
def ui_dumps(account: Account) -> pd.DataFrame:
    """The tool results that are UI dumps, and how small they would be once pruned.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        Indexed by `tool`. The columns are the number of `dumps`; their `result_tokens`,
        `carried_tokens` and `cost` as in `tool_costs`; the `pruned_tokens` that they would take;
        and their `share_of_prompts`, from 0 to 1. Where no single request shows any dump, as in
        turn sums, the sizes are estimated from the stored text.

    Examples
    --------
    >>> acb.ui_dumps(account)[["dumps", "result_tokens", "pruned_tokens"]].round()
                                     dumps  result_tokens  pruned_tokens
    tool
    Automatic_ui_base:get_page_info     33        37618.0         7367.0
    """
    account = Diagnosed.of(account)
    sizes = ["result_tokens", "pruned_tokens"]
    results = _tool_calls(account).dropna(subset="result_tokens")
    results[sizes] = results[sizes].astype(float)
    dumps = _carried_results(results, Context.of(account)).dropna(subset="pruned_tokens")

    scale = dumps.added / dumps.result_tokens
    scale = scale.fillna(0 if dumps.added.count() else 1)
    tokens = dumps[sizes].mul(scale, axis=0)
    paid = dumps[["carried_tokens", "cost"]]
    table = tokens.join(paid).groupby(dumps.tool).sum(min_count=1)
    table.insert(0, "dumps", dumps.tool.value_counts())
    table["share_of_prompts"] = table.carried_tokens / account.requests.prompt_tokens.sum()
    return table


def _lists_in_force(account: Account) -> pd.DataFrame:
    """For each list of tools: the `steps` that sent it, and the `price` of a token in them all."""
    rows = diagnosed(account).query("purpose == 'chat'")
    sent = rows[PLACE].astype({"step": "int64"})
    sent["steps"] = calls(rows)
    sent["price"] = calls(rows) * rows.read_price
    lists = account.tools_offered[PLACE].drop_duplicates()
    lists["listed_at"] = lists.step
    sent = pd.merge_asof(
        sent.sort_values("step"),
        lists.sort_values("step"),
        on="step",
        by="conversation_id",
    )
    return sent.groupby(["conversation_id", "listed_at"])[["steps", "price"]].sum()


def unused_tools(account: Account) -> pd.DataFrame:
    """The tools that were offered to the model and never called.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        Indexed by `tool`, largest first. The columns are its definition's estimated
        `tokens_per_step`, the `steps` that offered it, `total_tokens`, and `cost` in the chosen
        currency. Definitions are priced as cache reads, so the cost is a floor. Empty where the
        log does not list the tools.

    Examples
    --------
    >>> acb.unused_tools(account)  # the sample lists no tools
    Empty DataFrame
    Columns: [tokens_per_step, steps, total_tokens, cost]
    Index: []
    """
    account = Diagnosed.of(account)
    offered = account.tools_offered
    idle = offered[~offered.tool.isin(account.whole().tool_calls.tool)]
    idle = idle.join(_lists_in_force(account), on=PLACE, how="inner")
    idle["total_tokens"] = idle.tokens * idle.steps
    idle["cost"] = idle.tokens * idle.price.where(idle.price > 0)
    table = idle.groupby("tool")[["steps", "total_tokens", "cost"]].sum(min_count=1)
    table.insert(0, "tokens_per_step", table.total_tokens / table.steps)
    return table.sort_values("total_tokens", ascending=False)


def _matches(tools: pd.Series, patterns: Sequence[str]) -> pd.Series:
    """By the tool's own name, without a package or server in front."""

    def is_match(tool: str) -> bool:
        name = tool.replace("__", ":").rpartition(":")[2]
        return any(fnmatch(name.lower(), pattern.lower()) for pattern in patterns)

    return tools.isin([tool for tool in tools.unique() if is_match(tool)])


def slow_start(account: Account) -> pd.DataFrame:
    """How many steps a model spends on looking around before a turn's first write.

    The settings `look_tools` and `write_tools` say which tools do which.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        Indexed by `model`. The columns are the `turns` that write and, of the steps in them that
        only look before the first write, `mean_looks` and `most_looks`.

    Examples
    --------
    >>> acb.slow_start(account).round(1)
                    turns  mean_looks  most_looks
    model
    deepseek-flash     72         1.4           3
    """
    account = Diagnosed.of(account)
    used = account.tool_calls.assign(
        looks=_matches(account.tool_calls.tool, account.settings.look_tools),
        writes=_matches(account.tool_calls.tool, account.settings.write_tools),
    )
    steps = used.groupby([*TURN, "batch"]).agg(looks=("looks", "all"), writes=("writes", "any"))
    before_any_write = steps.writes.groupby(TURN).cumsum() == 0
    steps["looks"] &= before_any_write
    turns = steps.groupby(TURN).sum()
    models = account.requests.groupby(TURN).model.first()
    turns = turns[turns.writes > 0].join(models, how="inner")
    return turns.groupby("model").agg(
        turns=("looks", "size"),
        mean_looks=("looks", "mean"),
        most_looks=("looks", "max"),
    )
