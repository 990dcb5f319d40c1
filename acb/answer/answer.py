"""`Answer` holds each number that the text, the tables, the figures and the JSON show."""

from functools import cached_property

import pandas as pd

from acb.account import Account
from acb.answer import losses, spending
from acb.answer.advice import Advice
from acb.answer.bill_check import BillCheck, bill_checks
from acb.answer.billed import Billed, Fall, billed_of, by_day_and_model, fall_of
from acb.answer.coverage import Coverage, coverage_of
from acb.answer.losses import CauseLosses, PrefixChanges, Waits
from acb.answer.reasons import Reasons, reasons_for
from acb.answer.spending import Polling
from acb.answer.verdict import Totals, Verdict, is_coverable, settle, totals_of, verdicts_of
from acb.diagnosis.frame import Diagnosed, reported
from acb.diagnosis.prices import price_names
from acb.diagnosis.roles import is_exported
from acb.period import start_of
from acb.replay.fix import Fix, fix_since
from acb.replay.planner import Plan, make_plan
from acb.replay.runs import Replay, replays
from acb.stats.before_after import before_after
from acb.stats.bill import bill, cache_share, statistics_screen
from acb.stats.context import Context
from acb.stats.length import length_mix
from acb.stats.rates import ratio
from acb.stats.start import Start
from acb.stats.tool_use import results_by_target
from acb.units import units

# What `misses` adds to the requests.
MISSES_COLUMNS = [
    "cause",
    "trigger",
    "rule",
    "cause_stated",
    "can_act",
    "lost_tokens",
    "new_tokens",
    "cold_tokens",
    "gap_seconds",
    "lost_cost",
    "input_cost",
    "cost",
    "miss_price",
    "read_price",
    "output_price",
]


class Answer(Diagnosed):
    """An account with its answer. Make one with `Answer.of(account)`.

    Each part is worked out when it is first asked for. Money is in the chosen currency.
    """

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The diagnosed requests, without the app's own estimates."""
        return reported(self)

    # What to change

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
    def before_after(self) -> pd.DataFrame:
        return before_after(self)

    @cached_property
    def fix(self) -> Fix | None:
        """What changed at the setting `fix_date`."""
        day = self.settings.fix_date
        return fix_since(self, start_of(day), self.replays) if day else None

    # The verdict

    @cached_property
    def settled(self) -> pd.DataFrame:
        """The diagnosed requests, with what the user can act on."""
        rows = self.diagnosis
        # The plan is slow to make, and matters here only where a longer lifetime could help.
        steps = self.plan.steps if is_coverable(rows).any() else []
        return settle(rows, steps)

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        """By source, the most pressing first."""
        return verdicts_of(self, self.settled)

    @cached_property
    def reasons(self) -> dict[str, Reasons]:
        """By source, what its verdict rests on."""
        return {
            source: reasons_for(
                found.verdict,
                self.rows[self.rows["source"] == source],
                self.losses[self.losses["source"] == source],
                self.settings.fixable_share,
            )
            for source, found in self.verdicts.items()
        }

    @cached_property
    def totals(self) -> Totals:
        return totals_of(self, self.settled, self.verdicts, causes(self))

    # Why the cache missed

    @cached_property
    def causes(self) -> pd.DataFrame:
        return losses.uncached_by_cause(self.settled)

    @cached_property
    def losses(self) -> pd.DataFrame:
        """The requests that lost tokens, the costliest first."""
        return losses.ranked(self.settled)

    @cached_property
    def lost_cost(self) -> float:
        """What all losses cost beyond the cached price. NaN if none has a price."""
        return float(self.losses.lost_cost.sum(min_count=1))

    @cached_property
    def losses_by_cause(self) -> dict[str, CauseLosses]:
        return losses.summaries_by_cause(self.losses)

    @cached_property
    def tool_waits(self) -> pd.DataFrame:
        return losses.waits_by_tool(self.losses)

    @cached_property
    def waits(self) -> Waits:
        return losses.waits_in_all(self.tool_waits)

    @cached_property
    def prefix_changes(self) -> PrefixChanges:
        return losses.prefix_changes(self.diagnosis)

    # Where the money went

    @cached_property
    def bill(self) -> pd.Series:
        return bill(self)

    @cached_property
    def bill_parts(self) -> pd.DataFrame:
        """The parts of `bill` that cost something, the largest first: `cost` and `share`."""
        costs = self.bill[self.bill > 0].sort_values(ascending=False)
        return pd.DataFrame({"cost": costs, "share": costs / self.totals.cost})

    @cached_property
    def resent_at_cached_price(self) -> float:
        """What the lost tokens would have cost if they had been hits."""
        return float(self.bill.lost_tokens - self.lost_cost)

    @cached_property
    def prompts(self) -> Context:
        """The prompts taken apart, for `context`, `prefix_cost` and `costliest`."""
        return Context.of(self)

    @cached_property
    def context(self) -> pd.DataFrame:
        return self.prompts.costs()

    @cached_property
    def prefix_cost(self) -> float:
        return self.prompts.prefix_cost()

    @cached_property
    def start(self) -> Start:
        return Start.of(self, self.prompts)

    @cached_property
    def start_items(self) -> pd.DataFrame:
        return self.start.table()

    @cached_property
    def largest_results(self) -> pd.DataFrame:
        return results_by_target(self, self.prompts)

    @cached_property
    def spending(self) -> pd.DataFrame:
        return spending.by_kind(self.context, self.bill)

    @cached_property
    def costliest(self) -> pd.DataFrame:
        return spending.by_conversation(self, self.prompts, self.totals.cost)

    @cached_property
    def costliest_source(self) -> str:
        return str(self.rows.groupby("source").cost.sum().idxmax())

    @cached_property
    def summarising_share(self) -> float:
        """The summarising calls' share of the cost."""
        rows = self.rows
        return ratio(rows.cost[rows.purpose == "summary"].sum(), rows.cost.sum())

    @cached_property
    def polling(self) -> Polling:
        return spending.on_polling(self.rows)

    @cached_property
    def limits_reached(self) -> pd.DataFrame:
        return spending.on_limits(self.limits, self.whole().rows)

    # A usage export

    @cached_property
    def is_export_alone(self) -> bool:
        """There is no conversation, and so no cause and no plan."""
        return bool(is_exported(self.requests).all())

    @cached_property
    def billed(self) -> Billed:
        return billed_of(self.rows)

    @cached_property
    def days(self) -> pd.DataFrame:
        return by_day_and_model(self.rows)

    @cached_property
    def fall(self) -> Fall | None:
        return fall_of(self)

    # What the figures rest on

    @cached_property
    def coverage(self) -> Coverage:
        return coverage_of(self.diagnosis)

    @cached_property
    def bill_checks(self) -> list[BillCheck]:
        return bill_checks(self)

    @cached_property
    def models(self) -> pd.DataFrame:
        return cache_share(self)

    @cached_property
    def length_mix(self) -> pd.DataFrame:
        return length_mix(self)

    @cached_property
    def statistics_screen(self) -> dict[str, float] | None:
        return statistics_screen(self)

    @property
    def used_prices(self) -> list[str]:
        """The names of the prices in acb.toml that these requests use."""
        used, _ = price_names(self)
        return used

    @property
    def unmatched_prices(self) -> list[str]:
        """The names of the prices in acb.toml that match no model in the history."""
        _, unmatched = price_names(self)
        return unmatched


@units()
def misses(account: Account) -> pd.DataFrame:
    """Each request, with why it missed the cache and what that cost.

    Parameters
    ----------
    account : Account
        A history, as `acb.load` gives it.

    Returns
    -------
    DataFrame
        `account.requests` with these further columns. A missing number is NaN.

        - `cause`, and the `rule` that named it. `cause_stated` is true where the log itself does.
        - `trigger`: what the log shows just before a loss, or blank.
        - `can_act`: the loss is yours to fix.
        - `lost_tokens`, `new_tokens` and `cold_tokens`. With `cached_tokens`, they add up to the
          prompt.
        - `gap_seconds`: the time since the request before.
        - `cost`, `input_cost` and `lost_cost`, in the chosen currency. `lost_cost` is the extra
          over the cached price.
        - `miss_price`, `read_price` and `output_price`, in the chosen currency per token.

    Examples
    --------
    >>> rows = acb.misses(account)
    >>> rows[["prompt_tokens", "cached_tokens", "lost_tokens", "cause"]].head(3)
       prompt_tokens  cached_tokens  lost_tokens         cause
    0            207              0            0  side_request
    1           5927              0            0    cold_start
    2           8622           5888            0          none
    """
    answer = Answer.of(account)
    requests = answer.requests.drop(columns=MISSES_COLUMNS, errors="ignore")
    return pd.concat([requests, answer.settled[MISSES_COLUMNS]], axis=1)


@units()
def causes(account: Account) -> pd.DataFrame:
    """Where the uncached tokens went, by cause.

    Parameters
    ----------
    account : Account
        A history, as `acb.load` gives it.

    Returns
    -------
    DataFrame
        A row for each `cause`, the largest first, with `requests`, `tokens`, `cost` in the chosen
        currency, and `can_act`. For lost tokens, `cost` is the extra over the cached price. New
        content counts under `none`, whichever request brought it.

    Examples
    --------
    >>> acb.causes(account)[["requests", "tokens", "can_act"]].head(3)
                  requests   tokens  can_act
    cause
    none               741  1011573    False
    side_request        38   959658    False
    summary             23   128220    False
    """
    return Answer.of(account).causes.copy()
