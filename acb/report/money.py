"""Where the money went, as blocks."""

from typing import Any

import pandas as pd
from msgspec.structs import replace

from acb.account import Account
from acb.answer import answer
from acb.report import Block, Table, Text
from acb.report.names import (
    amount,
    clock,
    conversation_label,
    if_any,
    in_its_words,
    listed,
    section,
    sentences,
    source_name,
    tabulate,
)
from acb.stats.bill import breakdown
from acb.stats.context import PREFIX_UNIT
from acb.stats.groups import PRIVATE
from acb.stats.rates import calls, ratio
from acb.words import count, is_missing, literal, percent

WORTH_NAMING = 0.05  # of the bill, or of one conversation's
LONGEST_NAME = 32  # characters
ROWS = 30  # a breakdown shows no more on screen
NAMED = 3  # conversations, in a sentence


def cost_sentence(account: Account) -> str:
    found = answer(account)
    left_out = ~account.requests.index.isin(found.rows.index[found.rows.cost.notna()])
    if left_out.all():
        return account.say("cost.none")
    share = percent(account.requests.prompt_tokens[left_out].sum() / max(found.totals.prompt_tokens, 1))
    prices = "own_prices" if account.app_prices or found.used_prices else "list_prices"
    return sentences(
        account,
        in_its_words(account, "cost", [prices], account.source, cost=amount(account, found.totals.cost)),
        if_any(account, "cost.recorded", rows=calls(found.rows)[found.rows.price_recorded].sum()),
        if_any(account, "cost.unpriced", rows=calls(account.requests)[left_out].sum(), share=share),
    )


def spending_table(account: Account, top: int) -> list[Table]:
    """The largest parts and the rest, which add up to the cost. With no cost, they split the prompts' tokens."""
    found = answer(account)
    is_priced, table = found.totals.cost > 0, found.spending
    sizes = table["cost" if is_priced else "tokens"].astype(float).fillna(0)
    if not sizes[table.kind != "other"].sum():
        return []
    names = (
        account.say(f"spent.{kind}", tool=literal(tool, LONGEST_NAME)) for kind, tool in table[["kind", "name"]].values
    )
    parts = [(name, size) for name, size in zip(names, sizes, strict=True) if size > 0]
    if len(parts) > top:
        parts[top - 1 :] = [(account.say("spent.rest"), sum(size for _, size in parts[top - 1 :]))]
    cells = [
        (name, amount(account, size) if is_priced else count(size), percent(size / sizes.sum())) for name, size in parts
    ]
    return tabulate(account, "spent.columns" if is_priced else "spent.token_columns", *zip(*cells, strict=True))


def under_heading(account: Account, tables: list[Table], words: str) -> list[Block]:
    """On the first screen, a table's first header is its heading. Here it gets a heading of its own."""
    plain_first = [replace(table, header=[account.say(f"{words}.first"), *table.header[1:]]) for table in tables]
    return section(account.say(f"{words}.heading"), plain_first)


def start_sentence(account: Account) -> str:
    """What a smaller start would be worth, and where this agent's comes from."""
    found = answer(account)
    if not found.prefix_cost > 0:
        return ""
    source = found.rows.cost.groupby(found.rows["source"]).sum().idxmax()
    cost = account.say("spent.each_unit", tokens=PREFIX_UNIT, cost=amount(account, found.prefix_cost))
    return sentences(account, cost, in_its_words(account, "start", ["holds"], str(source)))


def polling_sentence(account: Account, least_share: float = 0) -> str:
    found = answer(account)
    if found.polling["prompt_tokens"] <= least_share * found.totals.prompt_tokens:
        return ""
    cost = if_any(account, "name.costing", cost=amount(account, found.polling["cost"]))
    return account.say("spent.polling", **found.polling | {"cost": cost})


def _limit_sentence(account: Account, limit: dict[Any, Any]) -> str:
    minutes = limit["window"]
    chats = listed(account, (f"#{number}" for number in limit["conversations"][:NAMED]))
    return account.say(
        "limit.reached",
        agent=source_name(account, limit["source"]),
        window="" if pd.isna(minutes) else in_its_words(account, "limit", ["minutes"], str(minutes), minutes=minutes),
        reached=clock(limit["reached"]),
        resets=if_any(account, "limit.resets", time=clock(limit["resets"])),
        used=if_any(account, "limit.used", chats=chats),
    )


def limit_sentence(account: Account, most: int) -> str:
    """The latest times that a logged limit was reached."""
    limits = answer(account).limits.sort_values("reached")
    said = [_limit_sentence(account, limit) for limit in limits.tail(most).to_dict("records")]
    return sentences(account, *said, len(limits) > most and account.say("limit.more", times=len(limits)))


def context_blocks(account: Account) -> list[Block]:
    table = spending_table(account, ROWS // 2)
    said = [account.say("spent.note") if table else "", start_sentence(account), polling_sentence(account)]
    return [*under_heading(account, table, "spent"), *map(Text, [*said, limit_sentence(account, NAMED)])]


def conversation_reason(account: Account, number: int) -> str:
    """Why this main conversation cost what it did: so many requests, of such a size, filled mostly by what."""
    chat: Any = answer(account).conversations.loc[number]
    size = account.say("chat.size", requests=chat.requests, tokens=round(chat.prompt_tokens / chat.requests, -2))
    filled = missed = ""
    if not is_missing(chat.kind) and chat.kind != "other":
        part = account.say(
            "chat.start" if chat.kind == "start" else f"held.{chat.kind}", name=literal(chat.tool, LONGEST_NAME)
        )
        filled = account.say("chat.filled", share=chat.part_share, part=part)
    if chat.lost_cost > WORTH_NAMING * chat.cost:
        missed = account.say("chat.missed", cost=amount(account, chat.lost_cost))
    return account.say("chat.reason", size=size, filled=filled, missed=missed)


def conversation_table(account: Account, top: int, private: bool) -> list[Table]:
    """The costliest conversations, each with its reason."""
    found = answer(account)
    shown, whole = found.conversations.head(top), found.totals.cost
    return tabulate(
        account,
        "chat.columns" if whole > 0 else "chat.unpriced_columns",
        (conversation_label(account, number, private) for number in shown.index),
        shown.cost,
        map(percent, shown.cost / whole),
        notes=(conversation_reason(account, number) for number in shown.index),
    )


def summarising_sentence(account: Account) -> str:
    """Blank unless the summarising calls are much of the bill."""
    rows = answer(account).rows
    share = ratio(rows.cost[rows.purpose == "summary"].sum(), rows.cost.sum())
    return account.say("bill.summarising", share=percent(share)) if share >= WORTH_NAMING else ""


def bill_blocks(account: Account) -> list[Block]:
    found = answer(account)
    parts, whole = found.bill[found.bill > 0].sort_values(ascending=False), found.totals.cost
    names, extra = (account.say(f"bill.{name}") for name in parts.index), found.losses.lost_cost.sum()
    split = {"extra": amount(account, extra), "anyway": amount(account, found.bill.lost_tokens - extra)}
    return section(
        account.say("bill.heading", cost=amount(account, whole)),
        tabulate(account, "bill.columns", names, parts.rename("cost"), map(percent, parts / whole)),
        Text(account.say("bill.sent_again", **split) if extra > 0 else "", "note"),
        Text(summarising_sentence(account)),
    )


def named_breakdown(account: Account, by: str, private: bool) -> pd.DataFrame:
    """`breakdown`, with projects and paths given as numbers unless they may be shown."""
    table = breakdown(account, by)
    if private or by not in PRIVATE:
        return table
    numbered = [f"{account.say(f'by.{by}').lower()} {place}" for place in range(1, len(table) + 1)]
    return table.assign(name=table.name.where(table.name == "", numbered))


def _group_name(account: Account, by: str, name: Any, private: bool) -> str:
    if pd.isna(name) or name == "":
        return account.say("by.outside" if by == "conversation" else "by.blank")
    if by == "conversation":
        return conversation_label(account, name, private)
    if (by, name) == ("subagent", "main"):
        return account.say("by.main")
    return source_name(account, name) if by == "source" else literal(name, LONGEST_NAME * (1 + 2 * (by in PRIVATE)))


def _limit_cell(account: Account, used: float, at_limit: int) -> str:
    full = if_any(account, "by.full", requests=at_limit)
    if used > 0:
        return sentences(account, percent(used), full)
    return full or ("<1%" if used == 0 else "")  # the meter moves in whole points


def breakdown_blocks(account: Account, by: str, private: bool) -> list[Block]:
    table = named_breakdown(account, by, private)
    shown = table.tail(ROWS) if by in ("day", "week") else table.head(ROWS)
    rest, name = table.drop(shown.index), account.say(f"by.{by}")
    groups = (_group_name(account, by, group, private) for group in shown.name)
    columns = [groups, shown.requests, shown.hit_rate, shown.cost, shown.lost_cost]
    if "weekly_limit" in table:
        columns.append(_limit_cell(account, *row) for row in zip(shown.weekly_limit, shown.at_limit, strict=True))
    rest_cost = amount(account, rest.cost.sum(min_count=1)) or "-"
    return section(
        account.say("by.heading", by=name.lower()),
        tabulate(account, "by.columns", *columns, by=name),
        Text(if_any(account, "by.more", rows=len(rest), requests=rest.requests.sum(), cost=rest_cost)),
        Text(account.say("by.note"), "note"),
        Text(account.say("by.limit_note") if "weekly_limit" in table else "", "note"),
        Text(limit_sentence(account, 1)),
    )
