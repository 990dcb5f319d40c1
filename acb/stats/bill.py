"""Where the money went."""

import math

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.arrays import or_zero
from acb.diagnosis.frame import Diagnosed, diagnosed, diagnosed_arrays
from acb.skills import errors_in
from acb.stats.groups import BY, IN_ORDER, SIZE_BANDS
from acb.stats.rates import rates_by, ratio
from acb.units import units
from acb.words import problem

PARTS = ["cache_reads", "new_content", "cold_starts", "lost_tokens", "side_calls", "output"]
SAME_WEEK = pd.Timedelta(hours=1)  # the logged end of one weekly window wavers


@units()
def bill(account: Account) -> pd.Series:
    """The cost of each part of the bill, in the chosen currency. The parts add up to
    `check(account).cost`.

    They are `cache_reads`, `new_content`, `cold_starts`, `lost_tokens` (at their full price),
    `side_calls` (input and output) and `output`. Only where there are any: `unlogged_output`,
    estimated from replies that the log stores but did not count, `unsplit_input`, uncached tokens
    of unknown cause, and `by_request`, for models that are billed so. All are NaN if nothing has a
    price.
    """
    account = Diagnosed.of(account)
    s = diagnosed_arrays(account)
    rows = s[~s.estimated & ~np.isnan(s.cost)]
    chat = rows[~rows.side_call & ~rows.by_request]
    unlogged = or_zero(chat.unlogged_output_tokens * chat.output_price)
    parts = {
        "cache_reads": chat.read * chat.read_price,
        "new_content": chat.new_tokens * chat.miss_price,
        "cold_starts": chat.cold_tokens * chat.miss_price,
        "lost_tokens": chat.lost_tokens * chat.miss_price,
        "side_calls": rows.cost[rows.side_call],
        "output": chat.cost - chat.input_cost - unlogged,
        "unlogged_output": unlogged,
        "unsplit_input": ((chat.prompt_tokens - or_zero(chat.read)) * chat.miss_price)[
            chat.cause == "unknown"
        ],
        "by_request": rows.cost[rows.by_request & ~rows.side_call],
    }
    sums = {name: np.nansum(costs) if len(rows.cost) else math.nan for name, costs in parts.items()}
    return pd.Series(
        {name: cost for name, cost in sums.items() if cost > 0 or name in PARTS}, name="cost"
    ).rename_axis("part")


def weekly_limit_shares(account: Account) -> pd.Series:
    """The share of a Codex plan's weekly limit by which the meter rose at each request.

    NaN where it is not logged, and where the meter was already full, since it then shows no more
    use.
    """
    rows = account.whole().requests[["time", "weekly_limit_used", "weekly_limit_resets"]]
    rows = rows.dropna(subset="weekly_limit_used").sort_values(["weekly_limit_resets", "time"])
    rows["week"] = (rows.weekly_limit_resets.diff() > SAME_WEEK).cumsum()
    rows = rows.sort_values("time", kind="stable")
    # Conversations side by side can report a stale reading. What the first one shows was used
    # before the log begins.
    highest = rows.weekly_limit_used.astype(float).groupby(rows.week).cummax()
    rise = highest.groupby(rows.week).diff().fillna(0)
    return rise.mask((highest >= 1) & (rise == 0)).reindex(account.requests.index)


@units()
def breakdown(account: Account, by: str) -> pd.DataFrame:
    """A row for each `project`, `day`, `week`, `hour`, `conversation`, `version`, `model`,
    `source`, band of prompt `size`, type of `subagent` (beside `main`), or `history` (the path
    given).

    The columns are `name`, `requests`, `prompt_tokens`, `hit_rate` (0 to 1), and `cost` and
    `lost_cost` in the chosen currency. Codex logs add `weekly_limit`, the share of the plan's
    weekly limit that was used (0 to 1 a week), and `at_limit`, the requests made with that limit
    full. Times are local, and a week goes by its Monday. Times and sizes come in order, and the
    others costliest first. A conversation goes by its number, has its `short_id` and `started`, and
    holds its subagents and side calls. The name is blank where the history gives none.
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
    names = BY[by].names(rows).fillna(0 if by == "conversation" else "").rename("name")
    sums = rows[["cost", "lost_cost"]].mask(rows.estimated, axis=0)
    if rows.weekly_limit_used.count():
        sums = sums.assign(
            weekly_limit=weekly_limit_shares(account), at_limit=rows.weekly_limit_used >= 1
        )
    table = (
        rates_by(rows, names)
        .drop(columns="cached_tokens")
        .join(sums.groupby(names).sum(min_count=1))
    )
    if by == "size":
        table = table.loc[[band for band in SIZE_BANDS if band in table.index]]
    table = table.reset_index()
    if by == "conversation":
        chats = account.whole().conversations.set_index("number")[["short_id", "started"]]
        table = table.join(chats, on="name").assign(name=table.name.mask(table.name == 0))
    if by in IN_ORDER:
        return table
    return table.sort_values(
        ["cost", "prompt_tokens"], ascending=False, kind="stable", ignore_index=True
    )


def cache_share(account: Account) -> pd.DataFrame:
    """By model: `requests`, `prompt_tokens`, `cached_tokens` and `hit_rate` (0 to 1, or
    missing)."""
    account = Diagnosed.of(account)
    return rates_by(account.requests, "model").sort_values("prompt_tokens", ascending=False)


def statistics_screen(account: Account) -> dict[str, float] | None:
    """What the app's own screen would show. It sums every dated ledger row, and gives up on an
    unknown part."""
    rows = account.token_usage_records
    rows = rows[rows["kind"] != "lifetime"]
    if rows.empty:
        return None
    unknown = int((rows.cachedInputTokens.isna() | rows.totalInputTokens.isna()).sum())
    rate = math.nan if unknown else ratio(rows.cachedInputTokens.sum(), rows.totalInputTokens.sum())
    return {
        "hit_rate": rate,
        "unreported_rows": unknown,
        "copied_rows": int((rows.kind == "copied").sum()),
    }
