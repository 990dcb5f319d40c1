"""What replays add up to, over the requests that the account is narrowed to."""

import math

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import reported
from acb.replay.pace import Runs
from acb.replay.runs import Replay, Run
from acb.stats.rates import ratio


def by_request(replay: Replay, run: Run) -> pd.DataFrame:
    """A run as a frame, indexed by `seq`. The cost is NaN where there is no price."""
    rows = pd.DataFrame(
        {
            "window": run.windows,
            "prompt_tokens": run.prompt_tokens,
            "cached_tokens": run.cached_tokens,
            "cost": run.cost,
            "summarising_calls": run.summarising_calls,
        },
        index=pd.Index(replay.requests.seq, name="seq"),
    )
    rows["cost"] = rows.cost.where(replay.priced, math.nan)
    return rows[replay.requests.counted]


def totals(runs: Runs) -> dict[str, float]:
    rows = pd.concat([by_request(replay, run) for replay, run in runs])
    return {
        "cost": float(rows.cost.sum(min_count=1)),
        "hit_rate": ratio(rows.cached_tokens.sum(), rows.prompt_tokens.sum()),
        "prompt_tokens": int(rows.prompt_tokens.sum()),
        "largest_window": int(rows.window.max()),
        "summarising_calls": int(rows.summarising_calls.sum()),
    }


def whole_cost(account: Account, agents: list[Replay]) -> float:
    """What each saving is a share of.

    A policy can save the summarising calls that the log lacks, so we add those to the bill.
    """
    logged = float(reported(account).cost.sum())
    unlogged = sum(each.total(each.baseline.cost - each.with_faults.cost) for each in agents)
    return logged + unlogged
