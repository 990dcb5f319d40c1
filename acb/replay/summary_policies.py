"""The cost under each way of summarising, side by side."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import Diagnosed
from acb.replay.pace import frequency, is_followed
from acb.replay.remedies import MESSAGE_COUNTS, checked, policy_of
from acb.replay.runs import Replay, replays
from acb.replay.totals import totals
from acb.units import units


def _row(account: Account, agents: list[Replay], **remedies: Any) -> dict[str, float]:
    policy = policy_of(checked(remedies))
    runs = [(replay, replay.run(policy)) for replay in agents]
    pace = frequency(runs)
    return totals(runs) | {
        "turns_between": pace.turns_between,
        "followed": all(is_followed(replay, run, policy) for replay, run in runs),
        "too_often": pace.is_too_often(by_hand=False, settings=account.settings),
    }


@units()
def summary_policies(
    account: Account,
    thresholds: Iterable[int] | None = None,
    message_counts: Iterable[int] = MESSAGE_COUNTS,
) -> pd.DataFrame:
    """The simulated cost with a summary at each threshold or message count, as now, and never.

    Parameters
    ----------
    account : Account
    thresholds : iterable of int, optional
        Prompt sizes in tokens. By default, round sizes that span the account's own windows.
    message_counts : iterable of int
        Numbers of user messages between two summaries.

    Returns
    -------
    DataFrame
        Indexed by `trigger` and `at`. `cost` is in the chosen currency, `prompt_tokens` and
        `largest_window` are in tokens, and `hit_rate` is from 0 to 1. There are
        `summarising_calls`, on average `turns_between` turns apart. `followed` says that the
        prompts did stay under the threshold. `too_often` says that there are more summaries than
        now, closer than the setting `summary_requests_apart`. `cheapest` marks the least cost among
        the policies that are followed and not too often.

    Examples
    --------
    >>> table = acb.summary_policies(account, thresholds=[80_000], message_counts=[])
    >>> table[["cost", "summarising_calls"]].round(2)
                   cost  summarising_calls
    trigger at
    tokens  80000  0.94                 10
    as_now  0      0.97                 23
    never   0      0.83                  0
    """
    account = Diagnosed.of(account)
    agents = replays(account)
    if not agents:
        return pd.DataFrame()
    if thresholds is None:
        thresholds = sorted({tokens for replay in agents for tokens in replay.sizes})

    rows = {}
    for tokens in thresholds:
        rows["tokens", tokens] = _row(account, agents, summary_at=tokens)
    for messages in message_counts:
        rows["messages", messages] = _row(account, agents, summary_every=messages)
    rows["as_now", 0] = _row(account, agents)
    rows["never", 0] = _row(account, agents, no_summary=True)

    index = pd.MultiIndex.from_tuples(list(rows), names=["trigger", "at"])
    table = pd.DataFrame(list(rows.values()), index=index)
    is_workable = table.followed & ~table.too_often
    least = table.cost[is_workable].min()
    return table.assign(cheapest=is_workable & np.isclose(table.cost, least, atol=0))
