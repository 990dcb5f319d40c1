"""Where the money went."""

import math

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import Diagnosed, diagnosed
from acb.skills import errors_in
from acb.stats.context import Context
from acb.stats.groups import BY, IN_ORDER, SIZE_BANDS
from acb.stats.rates import rates_by, ratio
from acb.units import units
from acb.words import problem

PARTS = ["cache_reads", "new_content", "cold_starts", "lost_tokens", "side_calls", "output"]
SAME_WEEK = pd.Timedelta(hours=1)  # the logged end of one weekly window wavers


@units()
def bill(account: Account) -> pd.Series:
    """The cost of each part of the bill. The parts add up to `check(account).cost`.

    Parameters
    ----------
    account : Account

    Returns
    -------
    Series
        Costs in the chosen currency, indexed by `part`. All are NaN if nothing has a price. The
        parts are `cache_reads`, `new_content`, `cold_starts`, `lost_tokens` (at their full price),
        `side_calls` (input and output) and `output`. Four more appear only where there are any:

        - `unlogged_output`: estimated from replies that the log stores but did not count
        - `unsplit_input`: uncached tokens of unknown cause
        - `by_request`: models that are billed by the request
        - `exported`: the rows of a usage export, which names no conversation

    Examples
    --------
    >>> acb.bill(account).round(2)
    part
    cache_reads    0.08
    new_content    0.22
    cold_starts    0.02
    lost_tokens    0.03
    side_calls     0.23
    output         0.39
    Name: cost, dtype: float64
    """
    rows = diagnosed(account)
    is_priced = rows.cost.notna() & ~rows.estimated
    is_chat = is_priced & ~rows.side_call
    unlogged = (rows.unlogged_output_tokens * rows.output_price).fillna(0)
    unsplit_tokens = (rows.prompt_tokens - rows.read.fillna(0)).where(rows.cause == "unknown")
    by_token = {
        "cache_reads": rows.read * rows.read_price,
        "new_content": rows.new_tokens * rows.miss_price,
        "cold_starts": rows.cold_tokens * rows.miss_price,
        "lost_tokens": rows.lost_tokens * rows.miss_price,
        "output": rows.cost - rows.input_cost - unlogged,
        "unlogged_output": unlogged,
        "unsplit_input": unsplit_tokens * rows.miss_price,
    }
    costs = pd.DataFrame(by_token).astype(float)[is_chat & ~rows.by_request].sum()
    costs["side_calls"] = rows.cost[is_priced & rows.side_call & ~rows.exported].sum()
    costs["exported"] = rows.cost[is_priced & rows.exported].sum()
    costs["by_request"] = rows.cost[is_chat & rows.by_request].sum()

    rare = costs.drop(PARTS)
    costs = pd.concat([costs[PARTS], rare[rare > 0]])
    if not is_priced.any():
        costs[:] = math.nan
    elif rows.exported.all():
        costs[PARTS] = math.nan
    return pd.Series(costs, name="cost").rename_axis("part")


def weekly_limit_shares(account: Account) -> pd.Series:
    """The share of a Codex plan's weekly limit by which the meter rose at each request.

    NaN where it is not logged, and where the meter was already full, since it then shows no more
    use.
    """
    rows = account.whole().requests[["time", "weekly_limit_used", "weekly_limit_resets"]]
    rows = rows.dropna(subset="weekly_limit_used").sort_values(["weekly_limit_resets", "time"])
    rows["week"] = (rows.weekly_limit_resets.diff() > SAME_WEEK).cumsum()
    rows = rows.sort_values("time", kind="stable")
    # Conversations side by side can report a stale reading, so only a new high is a rise.
    highest = rows.weekly_limit_used.astype(float).groupby(rows.week).cummax()
    # What a week's first reading shows was used before the log begins.
    rise = highest.groupby(rows.week).diff().fillna(0)
    was_full = (highest >= 1) & (rise == 0)
    return rise.mask(was_full).reindex(account.requests.index)


def _by_results_carried(groups: pd.DataFrame, context: pd.DataFrame) -> pd.DataFrame:
    """A tool is charged for its results in every prompt. The blank row keeps all the rest."""
    results = context[context.kind == "tool"].set_index("name")
    results = results[["tokens", "cost"]].rename(columns={"tokens": "prompt_tokens"})
    table = groups.reindex(groups.index.union(results.index).union([""]).rename("name"))
    table["requests"] = table.requests.fillna(0).astype(groups.requests.dtype)
    table["prompt_tokens"] = results.prompt_tokens.reindex(table.index, fill_value=0)
    table["cost"] = results.cost
    table.loc["", "prompt_tokens"] = groups.prompt_tokens.sum() - results.prompt_tokens.sum()
    table.loc["", "cost"] = groups.cost.sum(min_count=1) - results.cost.sum()
    # The cache hits or misses a whole prompt, so neither is any one tool's.
    table = table.assign(hit_rate=math.nan, lost_cost=math.nan)
    return table[["requests", "prompt_tokens", "hit_rate", "cost", "lost_cost"]]


@units()
def breakdown(account: Account, by: str) -> pd.DataFrame:
    """The requests, hit rate and cost of each project, day, model or other group.

    Parameters
    ----------
    account : Account
    by : str
        One of `project`, `day`, `week`, `hour`, `conversation`, `version`, `model`, `effort`,
        `source`, `size` (bands of prompt size), `subagent` (its type, beside `main`), `tool` and
        `history` (the path given). Times are local, and a week goes by its Monday. A conversation
        goes by its number, and holds its subagents and side calls. A tool has the tokens and cost
        of its results over every request that carried them, as in `context_costs`, and the requests
        that first brought one. It has no hit rate, and the blank row holds the rest of the bill.

    Returns
    -------
    DataFrame
        Times and sizes come in order, and the others costliest first. The columns are `name` (blank
        where the history gives none), `requests`, `prompt_tokens`, `hit_rate` (0 to 1), and `cost`
        and `lost_cost` in the chosen currency. A conversation also has its `short_id` and
        `started`. Codex logs add `weekly_limit`, the share of the plan's weekly limit that was used
        (0 to 1 a week), and `at_limit`, the requests made with that limit full.

    Examples
    --------
    >>> acb.breakdown(account, "size").round(2)
          name  requests  prompt_tokens  hit_rate  cost  lost_cost
    0    0-25k       416        6417149      0.89  0.35       0.03
    1  25k-50k       401       14281904      0.89  0.62       0.00
    """
    account = Diagnosed.of(account)
    if by not in BY:
        with errors_in(account.settings.lang):
            raise problem(
                "There is no breakdown by {name}. Choose from: {names}.",
                name=by,
                names=", ".join(BY),
            )
    rows = diagnosed(account)
    if by == "history" and account.path:  # the column is blank where only one path was given
        rows = rows.fillna({"history": str(account.path)})
    blank = 0 if by == "conversation" else ""
    names = BY[by].names(rows).fillna(blank).rename("name")

    paid = rows[["cost", "lost_cost"]].mask(rows.estimated, axis=0)
    if rows.weekly_limit_used.notna().any():
        paid["weekly_limit"] = weekly_limit_shares(account)
        paid["at_limit"] = rows.weekly_limit_used >= 1
    table = rates_by(rows, names).drop(columns="cached_tokens")
    table = table.join(paid.groupby(names).sum(min_count=1))

    if by == "tool":
        table = _by_results_carried(table, Context.of(account).costs())
    if by == "size":
        table = table.loc[[band for band in SIZE_BANDS if band in table.index]]
    if by not in IN_ORDER:
        table = table.sort_values(["cost", "prompt_tokens"], ascending=False, kind="stable")
    table = table.reset_index()
    if by == "conversation":
        chats = account.whole().conversations.set_index("number")
        table = table.join(chats[["short_id", "started"]], on="name")
        table["name"] = table.name.mask(table.name == blank)
    return table


def cache_share(account: Account) -> pd.DataFrame:
    """The hit rate of each model.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        Indexed by `model`, the most used first. The columns are `requests`, `prompt_tokens`,
        `cached_tokens` and `hit_rate` (0 to 1, or missing where nothing was reported).

    Examples
    --------
    >>> acb.cache_share(account)[["requests", "hit_rate"]].round(3)
                    requests  hit_rate
    model
    deepseek-flash       817     0.894
    """
    table = rates_by(Diagnosed.of(account).requests, "model")
    return table.sort_values("prompt_tokens", ascending=False)


def statistics_screen(account: Account) -> dict[str, float] | None:
    """What Operit's own screen would show: it sums every dated ledger row, or gives up."""
    rows = account.token_usage_records
    rows = rows[rows["kind"] != "lifetime"]
    if rows.empty:
        return None
    unreported = rows.cachedInputTokens.isna() | rows.totalInputTokens.isna()
    rate = ratio(rows.cachedInputTokens.sum(), rows.totalInputTokens.sum())
    return {
        "hit_rate": math.nan if unreported.any() else rate,
        "unreported_rows": int(unreported.sum()),
        "copied_rows": int((rows["kind"] == "copied").sum()),
    }
