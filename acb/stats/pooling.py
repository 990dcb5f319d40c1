"""The findings of many accounts: for each account, for each agent, and pooled."""

import math
from collections.abc import Callable, Mapping
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import Diagnosed
from acb.settings import Settings
from acb.stats.findings import PUBLISHED, agreeing, judged, measures
from acb.stats.measuring import Measure

# Written by benchmarks/findings.py. It holds each account's figures and credit, and no request.
PUBLIC_ACCOUNTS = Path(__file__).with_name("public_accounts.csv")
POOL = "pooled"  # in that file, it stands in place of an account's name
Row = dict[str, Any]


class Pooled(NamedTuple):
    table: pd.DataFrame
    by_account: pd.DataFrame
    by_agent: pd.DataFrame


class Cases(NamedTuple):
    """The rows that a finding is measured on, each with its `agent`."""

    of_account: dict[str, pd.DataFrame]
    everyones: pd.DataFrame


def _cases(accounts: Mapping[str, Account], rows_of: Callable[[Account], pd.DataFrame]) -> Cases:
    of_account = {}
    for who, account in accounts.items():
        rows = rows_of(account)
        agents = account.conversations.set_index("conversation_id").source  # a person may use two
        of_account[who] = rows.assign(agent=rows.conversation_id.map(agents))
    everyones = pd.concat(of_account, names=["account"]).reset_index("account")
    return Cases(of_account, everyones.reset_index(drop=True))


def _one_row(name: str, measure: Measure, rows: pd.DataFrame, settings: Settings) -> Row:
    row = judged(name, measure.figure(rows), settings)
    return row | {"agent": " ".join(sorted(rows.agent.dropna().unique()))}


def _pool(name: str, measure: Measure, rows: pd.DataFrame, people: int, settings: Settings) -> Row:
    """`people` is how many accounts have a figure of their own."""
    row = _one_row(name, measure, rows, settings) | {"accounts": people}
    if people < 2:
        row |= {"low": math.nan, "high": math.nan}
    if people < settings.min_conversations and not math.isnan(row["value"]):
        row |= {"status": "too little data", "lacks": "accounts"}
    return row


def _agent(
    name: str, measure: Measure, rows: pd.DataFrame, people: list[str], settings: Settings
) -> Row:
    """With too few accounts, it speaks of those alone, and takes conversations as the unit."""
    agent = rows.agent.iloc[0]
    theirs = rows[rows.account.isin(people)]
    accounts = theirs.account.nunique()
    if accounts < settings.min_conversations:
        chats = theirs.groupby(["account", "conversation_id"], dropna=False).ngroup()
        rows = theirs.assign(conversation_id=chats).drop(columns="account")
    return judged(name, measure.figure(rows), settings) | {"agent": agent, "accounts": accounts}


def _side(row: Row, settings: Settings) -> int:
    """-1, 0 or 1, as the figure is below the published one, agrees with it, or is above."""
    low, high = agreeing(PUBLISHED[row["finding"]], settings)
    return int(row["value"] > high) - int(row["value"] < low)


def _disagree(one: Row, other: Row, settings: Settings) -> bool:
    """One differs, and the other holds, or is clearly apart from it and not off in the same way."""
    if one["status"] != "differs" or other["status"] == "too little data":
        return False
    are_apart = one["high"] < other["low"] or other["high"] < one["low"]
    is_elsewhere = are_apart and _side(one, settings) != _side(other, settings)
    return bool(other["status"] == "holds" or is_elsewhere)


def _is_mixed(pool: Row, agents: list[Row], settings: Settings) -> bool:
    hides_an_agent = pool["status"] == "holds" and any(row["status"] == "differs" for row in agents)
    return hides_an_agent or any(_disagree(*pair, settings) for pair in permutations(agents, 2))


def _finding(
    name: str, measure: Measure, cases: Cases, accounts: Mapping[str, Account], settings: Settings
) -> tuple[Row, list[Row], list[Row]]:
    by_account: list[Row] = []
    for who, account in accounts.items():
        row = _one_row(name, measure, cases.of_account[who], account.settings)
        by_account.append(row | {"account": who, "accounts": int(not math.isnan(row["value"]))})
    people = [row["account"] for row in by_account if row["accounts"]]

    rows = cases.everyones
    pool = _pool(name, measure, rows, len(people), settings)
    by_agent = [_agent(name, measure, own, people, settings) for _, own in rows.groupby("agent")]
    pool["agent"] = " ".join(row["agent"] for row in by_agent if row["accounts"])
    if _is_mixed(pool, by_agent, settings):
        pool |= {"status": "mixed", "lacks": "agreement"}
    return pool, by_account, by_agent


def pooled_findings(accounts: Mapping[str, Account], settings: Settings, *names: str) -> Pooled:
    """Each account is judged by its own settings, and the pool and the agents by these."""
    accounts = {who: Diagnosed.of(account) for who, account in accounts.items()}
    cases = cache(lambda rows_of: _cases(accounts, rows_of))
    pools, by_account, by_agent = [], [], []
    for name, measure in measures(*names).items():
        pool, each_account, each_agent = _finding(
            name, measure, cases(measure.rows), accounts, settings
        )
        pools.append(pool)
        by_account += each_account
        by_agent += each_agent
    columns = list(pools[0])
    return Pooled(
        pd.DataFrame(pools).set_index("finding"),
        pd.DataFrame(by_account, columns=["account", *columns]).set_index(["finding", "account"]),
        pd.DataFrame(by_agent, columns=columns).set_index(["finding", "agent"]),
    )


def public_accounts(name: str) -> pd.DataFrame:
    """One finding on the public accounts that have a figure for it, and last on their pool."""
    table = pd.read_csv(PUBLIC_ACCOUNTS)
    return table[table.finding == name].drop(columns="finding").set_index("account")
