"""Every number that is shown, computed once. The text, the tables, the figures and the JSON all read it from here."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from acb.account import Account, Result, once
from acb.answer.advice import Advice
from acb.answer.losses import losses
from acb.answer.verdict import totals, verdicts
from acb.diagnosis.frame import diagnosed_arrays, reported
from acb.diagnosis.prices import price_names
from acb.lab.fix import Fix, fix_since
from acb.lab.plan import plan
from acb.lab.replay import replays
from acb.period import start_of
from acb.stats.before_after import before_after
from acb.stats.bill import bill, breakdown, cache_share
from acb.stats.context import context_by_session, context_costs, prefix_cost

USUAL_WINDOW = 300  # minutes, for a limit whose window is not logged


def _part(compute: Callable[[Account], Result]) -> "cached_property[Result]":
    return cached_property(lambda answer: answer.account.remember(compute))


class Answer:
    """Each part is worked out when it is first asked for. Money is in the chosen currency."""

    rows = _part(reported)
    totals = _part(totals)
    verdicts = _part(verdicts)
    losses = _part(losses)
    plan = _part(plan)
    bill = _part(bill)
    models = _part(cache_share)
    context = _part(context_costs)
    prefix_cost = _part(prefix_cost)
    before_after = _part(before_after)

    def __init__(self, account: Account) -> None:
        self.account = account
        self.used_prices, self.unmatched_prices = price_names(account)  # names in acb.toml

    @cached_property
    def advice(self) -> dict[str, Advice]:
        """By source."""
        return {replay.source: Advice(replay) for replay in self.account.remember(replays)}

    @cached_property
    def spending(self) -> pd.DataFrame:
        """`context`, and the rest of the bill under the kinds `replies`, `side_calls` and `by_request`.

        The costs add up to the bill, the largest first. With no price, the prompts' tokens give the order.
        """
        rest = self.bill.rename({"output": "replies", "unlogged_output": "replies"}).groupby(level=0).sum()
        rest = rest.filter(["replies", "side_calls", "by_request"])
        table = pd.concat([self.context, rest[rest > 0].rename_axis("kind").reset_index().assign(name="")])
        return table.sort_values(["cost", "tokens"], ascending=False, kind="stable", ignore_index=True)

    @cached_property
    def conversations(self) -> pd.DataFrame:
        """The main conversations by number, costliest first, each with its subagents and side calls.

        The columns of `breakdown`, and the `kind`, `tool` and `part_share` of what filled its prompts most.
        """
        table = breakdown(self.account, "conversation").dropna(subset="name").set_index("name").rename_axis("number")
        parts = context_by_session(self.account).dropna(subset="session")
        parts = parts.assign(part_share=parts.tokens / parts.tokens.groupby(parts.session).transform("sum"))
        largest = parts.sort_values("tokens", ascending=False, kind="stable").drop_duplicates("session")
        return table.join(largest.set_index("session").rename(columns={"name": "tool"})[["kind", "tool", "part_share"]])

    @cached_property
    def polling(self) -> dict[str, Any]:
        """The requests that follow only a wait for something still running."""
        rows = self.rows[["prompt_tokens", "cost"]][self.rows.polling]
        cost = rows.cost.sum(min_count=1) if len(rows) else 0 * self.totals.cost
        return {"requests": len(rows), "prompt_tokens": int(rows.prompt_tokens.sum()), "cost": float(cost)}

    @cached_property
    def tool_waits(self) -> pd.DataFrame:
        """By `tool`, the expiries that came while it was running: `requests`, `lost_tokens` and `lost_cost`."""
        waits = self.losses[["lost_tokens", "lost_cost"]].assign(requests=1, tool=self.losses.waited_for)
        table = waits[waits.tool != ""].groupby("tool")[["requests", "lost_tokens", "lost_cost"]].sum(min_count=1)
        return table.sort_values(["lost_cost", "lost_tokens"], ascending=False)

    @cached_property
    def limits(self) -> pd.DataFrame:
        """`account.limits`, with the numbers of the `conversations` that filled each one, the costliest first."""
        s, used = diagnosed_arrays(self.account.whole()), []
        for limit in self.account.limits.to_dict("records"):
            end = limit["reached"] if pd.isna(limit["resets"]) else limit["resets"]
            start = end - pd.Timedelta(minutes=USUAL_WINDOW if pd.isna(limit["window"]) else limit["window"])
            in_window = (s.time >= min(start, limit["reached"])) & (s.time <= limit["reached"])
            rows = s[in_window & (s.source == limit["source"]) & ~s.estimated & ~np.isnan(s.session)]
            weights = pd.Series(rows.input_weight).groupby(rows.session.astype(int)).sum()
            used.append(weights.sort_values(ascending=False).index.tolist())
        return self.account.limits.assign(conversations=pd.Series(used, self.account.limits.index, object))

    @cached_property
    def fix(self) -> Fix | None:
        """What changed at the setting `fix_date`."""
        day = self.account.settings.fix_date
        return fix_since(self.account, start_of(day)) if day else None


def answer(account: Account) -> Answer:
    return once(account).remember(Answer)
