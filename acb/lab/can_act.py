"""Which losses the user can act on: their own doing, and the expiries whose remedy the plan advises."""

import pandas as pd

from acb.account import Account, once
from acb.diagnosis.frame import diagnosed
from acb.lab.plan import plan
from acb.providers import MINUTE

PUBLIC = [
    *("cause", "trigger", "rule", "cause_stated", "can_act", "lost_tokens", "new_tokens", "cold_tokens", "gap_seconds"),
    *("lost_cost", "input_cost", "cost", "miss_price", "read_price", "output_price"),
]


def _settled(account: Account) -> pd.DataFrame:
    rows = diagnosed(account)
    coverable = (rows.cause == "expired") & (rows.gap <= rows.longer) & ~rows.switched
    advised = pd.Series(False, rows.index)
    for step in plan(account).steps.to_dict("records") if coverable.any() else ():
        if step["action"].endswith("lifetime_minutes"):
            whose = {"main": ~rows.subagent, "suba": rows.subagent}.get(step["action"][:4], True)
            advised |= (rows["source"] == step["source"]) & (rows.longer == MINUTE * step["value"]) & whose
    return rows.assign(coverable=coverable, can_act=rows.own_doing | (coverable & advised))


def settled(account: Account) -> pd.DataFrame:
    return account.remember(_settled).copy(deep=False)


def misses(account: Account) -> pd.DataFrame:
    """`requests`, plus why each one missed the cache and what that cost.

    `cause`, and the `rule` that named it. `trigger`: what the log shows just before a loss, or blank.
    `cause_stated`: the log itself names the cause. `can_act`: it is yours to fix.
    `cached_tokens`, `new_tokens`, `cold_tokens` and `lost_tokens` add up to the prompt. `gap_seconds` is the time
    since the request before. `cost`, `input_cost` and `lost_cost` (the extra over the cached price) are in the chosen
    currency, as are `miss_price`, `read_price` and `output_price`, per token. Missing is NaN.
    """
    own = account.requests.drop(columns=PUBLIC, errors="ignore")
    return pd.concat([own, settled(once(account))[PUBLIC]], axis=1)
