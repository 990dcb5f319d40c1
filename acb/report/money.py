"""The bill and its breakdowns, as blocks."""

from typing import Any

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import reported
from acb.report.blocks import Block, Heading, Table, Text
from acb.report.names import conversation_name, source_name, title
from acb.stats.bill import bill, breakdown
from acb.words import count, literal, money, percent

WORTH_NAMING = 0.05  # of the bill
LONGEST_NAME = 32  # characters
ROWS = 30  # a breakdown shows no more on screen


def summarising_share(account: Account) -> float:
    rows = reported(account)
    return float(rows.cost[rows.purpose == "summary"].sum() / whole) if (whole := rows.cost.sum()) else 0.0


def _costliest(account: Account, private: bool) -> str:
    cost = reported(account).cost
    sessions = cost.groupby(reported(account).session).sum()
    if len(sessions) < 2 or sessions.max() < WORTH_NAMING * cost.sum():
        return ""
    name, amount = conversation_name(account, sessions.index[int(sessions.argmax())], private), sessions.max()
    return account.say(
        "bill.costliest", name=name, cost=money(amount, account.settings.currency), share=percent(amount / cost.sum())
    )


def bill_blocks(account: Account, private: bool) -> list[Block]:
    parts, currency = bill(account), account.settings.currency
    parts, whole = parts[parts > 0].sort_values(ascending=False), parts.sum()
    if parts.empty:
        return []
    rows = [[account.say(f"bill.{name}"), money(cost, currency), percent(cost / whole)] for name, cost in parts.items()]
    summarising, left_out = summarising_share(account), reported(account).cost.isna()
    return [
        Heading(account.say("bill.heading", cost=money(whole, currency))),
        Table(account.say("bill.columns").split("|"), rows),
        Text(account.say("bill.left_out", rows=left_out.sum(), total=len(left_out)) if left_out.any() else ""),
        Text(account.say("bill.summarising", share=percent(summarising)) if summarising >= WORTH_NAMING else ""),
        Text(_costliest(account, private)),
    ]


def _name(account: Account, by: str, name: Any) -> str:
    if pd.isna(name) or name == "":
        return account.say("by.outside" if by == "conversation" else "by.blank")
    if by == "conversation":
        return f"{name} {title(account, name)}".rstrip()
    if by == "source":
        return source_name(account, name)
    return literal(name, LONGEST_NAME if by != "project" else 2 * LONGEST_NAME)


def breakdown_blocks(account: Account, by: str) -> list[Block]:
    """For the user's own screen: it names projects and titles."""
    table, currency = breakdown(account, by), account.settings.currency
    shown = table.tail(ROWS) if by in ("day", "week") else table.head(ROWS)
    header = [account.say(f"by.{by}"), *account.say("by.columns").split("|")]
    rows = [
        [_name(account, by, row["name"]), count(row["requests"]), percent(row["hit_rate"])]
        + [money(row["cost"], currency), money(row["lost_cost"], currency)]
        + ([percent(row["weekly_limit"])] if "weekly_limit" in row else [])
        for row in shown.to_dict("records")
    ]
    rest = table.drop(shown.index)
    more = account.say("by.more", rows=len(rest), cost=money(rest.cost.sum(min_count=1), currency) or "-")
    return [
        Heading(account.say("by.heading", by=account.say(f"by.{by}").lower())),
        Table(header[: len(rows[0])], rows),
        Text(more if len(rest) else ""),
        Text(account.say("by.note"), "note"),
        Text(account.say("by.limit_note") if "weekly_limit" in table else "", "note"),
    ]
