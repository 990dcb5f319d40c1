"""Every number that is shown, computed once. The text, the tables, the figures and the JSON all
read it from here."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from acb.account import Account
from acb.answer.advice import Advice
from acb.answer.losses import losses
from acb.answer.verdict import PUBLIC, Totals, Verdict, by_cause_table, settled, totals, verdicts
from acb.diagnosis.frame import Diagnosed, diagnosed_arrays, reported
from acb.diagnosis.prices import price_names
from acb.period import start_of
from acb.replay.fix import Fix, fix_since
from acb.replay.planner import Plan, make_plan
from acb.replay.runs import Replay, replays
from acb.stats.before_after import before_after
from acb.stats.bill import bill, breakdown, cache_share
from acb.stats.context import context_by_session, context_costs, prefix_cost
from acb.units import units

USUAL_WINDOW = 300  # minutes, for a limit whose window is not logged


class Answer(Diagnosed):
    """An account with its answer. Each part is worked out when it is first asked for. Money is in
    the chosen currency."""

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The diagnosed requests, without the app's own estimates."""
        return reported(self)

    @cached_property
    def replays(self) -> list[Replay]:
        return replays(self)

    @cached_property
    def plan(self) -> Plan:
        return make_plan(self, self.replays)

    @cached_property
    def advice(self) -> dict[str, Advice]:
        """By source."""
        return {replay.source: Advice(replay, self.plan) for replay in self.replays}

    @cached_property
    def settled(self) -> pd.DataFrame:
        """The diagnosed requests, with what the user can act on."""
        return settled(self.diagnosis, lambda: self.plan)

    @cached_property
    def causes(self) -> pd.DataFrame:
        return by_cause_table(self.settled)

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return verdicts(self, self.settled)

    @cached_property
    def totals(self) -> Totals:
        return totals(self, self.settled, self.verdicts, causes(self))

    @cached_property
    def losses(self) -> pd.DataFrame:
        return losses(self.settled)

    @cached_property
    def bill(self) -> pd.Series:
        return bill(self)

    @cached_property
    def models(self) -> pd.DataFrame:
        return cache_share(self)

    @cached_property
    def context(self) -> pd.DataFrame:
        return context_costs(self)

    @cached_property
    def prefix_cost(self) -> float:
        return prefix_cost(self)

    @cached_property
    def before_after(self) -> pd.DataFrame:
        return before_after(self)

    @property
    def used_prices(self) -> list[str]:
        """The names of the prices in acb.toml that these requests use."""
        return price_names(self)[0]

    @property
    def unmatched_prices(self) -> list[str]:
        """The names of the prices in acb.toml that match no model in the history."""
        return price_names(self)[1]

    @cached_property
    def spending(self) -> pd.DataFrame:
        """`context`, and the rest of the bill under the kinds `replies`, `side_calls` and
        `by_request`.

        The costs add up to the bill, the largest first. With no price, the prompts' tokens give the
        order.
        """
        rest = (
            self.bill.rename({"output": "replies", "unlogged_output": "replies"})
            .groupby(level=0)
            .sum()
        )
        rest = rest.filter(["replies", "side_calls", "by_request"])
        table = pd.concat(
            [self.context, rest[rest > 0].rename_axis("kind").reset_index().assign(name="")]
        )
        return table.sort_values(
            ["cost", "tokens"], ascending=False, kind="stable", ignore_index=True
        )

    @cached_property
    def costliest(self) -> pd.DataFrame:
        """The main conversations by number, costliest first, each with its subagents and side
        calls.

        The columns of `breakdown`, and the `kind`, `tool` and `part_share` of what filled its
        prompts most.
        """
        table = (
            breakdown(self, "conversation")
            .dropna(subset="name")
            .set_index("name")
            .rename_axis("number")
        )
        parts = context_by_session(self).dropna(subset="session")
        parts = parts.assign(
            part_share=parts.tokens / parts.tokens.groupby(parts.session).transform("sum")
        )
        largest = parts.sort_values("tokens", ascending=False, kind="stable").drop_duplicates(
            "session"
        )
        return table.join(
            largest.set_index("session").rename(columns={"name": "tool"})[
                ["kind", "tool", "part_share"]
            ]
        )

    @cached_property
    def polling(self) -> dict[str, Any]:
        """The requests that follow only a wait for something still running."""
        rows = self.rows[["prompt_tokens", "cost"]][self.rows.polling]
        cost = rows.cost.sum(min_count=1) if len(rows) else 0 * self.totals.cost
        return {
            "requests": len(rows),
            "prompt_tokens": int(rows.prompt_tokens.sum()),
            "cost": float(cost),
        }

    @cached_property
    def tool_waits(self) -> pd.DataFrame:
        """By `tool`, the expiries that came while it was running: `requests`, `lost_tokens` and
        `lost_cost`."""
        waits = self.losses[["lost_tokens", "lost_cost"]].assign(
            requests=1, tool=self.losses.waited_for
        )
        table = (
            waits[waits.tool != ""]
            .groupby("tool")[["requests", "lost_tokens", "lost_cost"]]
            .sum(min_count=1)
        )
        return table.sort_values(["lost_cost", "lost_tokens"], ascending=False)

    @cached_property
    def limits_reached(self) -> pd.DataFrame:
        """`account.limits`, with the numbers of the `conversations` that filled each one, the
        costliest first."""
        s, used = diagnosed_arrays(self.whole()), []
        for limit in self.limits.to_dict("records"):
            end = limit["reached"] if pd.isna(limit["resets"]) else limit["resets"]
            start = end - pd.Timedelta(
                minutes=USUAL_WINDOW if pd.isna(limit["window"]) else limit["window"]
            )
            in_window = (s.time >= min(start, limit["reached"])) & (s.time <= limit["reached"])
            rows = s[
                in_window & (s.source == limit["source"]) & ~s.estimated & ~np.isnan(s.session)
            ]
            weights = pd.Series(rows.input_weight).groupby(rows.session.astype(int)).sum()
            used.append(weights.sort_values(ascending=False).index.tolist())
        return self.limits.assign(conversations=pd.Series(used, self.limits.index, object))

    @cached_property
    def fix(self) -> Fix | None:
        """What changed at the setting `fix_date`."""
        day = self.settings.fix_date
        return fix_since(self, start_of(day)) if day else None


@units()
def misses(account: Account) -> pd.DataFrame:
    """`requests`, plus why each one missed the cache and what that cost.

    `cause`, and the `rule` that named it. `trigger`: what the log shows just before a loss, or
    blank. `cause_stated`: the log itself names the cause. `can_act`: it is yours to fix.
    `cached_tokens`, `new_tokens`, `cold_tokens` and `lost_tokens` add up to the prompt.
    `gap_seconds` is the time since the request before. `cost`, `input_cost` and `lost_cost` (the
    extra over the cached price) are in the chosen currency, as are `miss_price`, `read_price` and
    `output_price`, per token. Missing is NaN.
    """
    account = Answer.of(account)
    own = account.requests.drop(columns=PUBLIC, errors="ignore")
    return pd.concat([own, account.settled[PUBLIC]], axis=1)


@units()
def causes(account: Account) -> pd.DataFrame:
    """Where the uncached tokens went, by cause, largest first: `requests`, `tokens`, `cost` and
    `can_act`.

    For lost tokens, `cost` is the extra over the cached price, in the chosen currency.
    """
    return Answer.of(account).causes.copy()
