"""Where the money went, as blocks."""

from typing import Any

import pandas as pd
from msgspec.structs import replace

from acb.account import Account
from acb.agents import agent_of
from acb.answer import Answer
from acb.present.text import Block, Table, Text
from acb.present.text.clauses import (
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
from acb.words import count, is_missing, literal, percent, phrase

WORTH_NAMING = 0.05  # of the bill, or of one conversation's
LONGEST_NAME = 32  # characters
ROWS = 30  # a breakdown shows no more on screen
NAMED = 3  # conversations, in a sentence


def cost_sentence(answer: Answer) -> str:
    left_out = ~answer.requests.index.isin(answer.rows.index[answer.rows.cost.notna()])
    if left_out.all():
        return answer.say(
            "Cost: not known, for want of a price or a cache figure. Prices go in acb.toml."
        )
    share = percent(
        answer.requests.prompt_tokens[left_out].sum() / max(answer.totals.prompt_tokens, 1)
    )
    prices = "own_prices" if answer.app_prices or answer.used_prices else "list_prices"
    return sentences(
        answer,
        in_its_words(
            answer, "cost", [prices], answer.source, cost=amount(answer, answer.totals.cost)
        ),
        if_any(
            answer,
            phrase(
                "For {rows:,} {rows:request/requests} with no list price or no cache figure, it "
                "is the agent's own figure."
            ),
            rows=calls(answer.rows)[answer.rows.price_recorded].sum(),
        ),
        if_any(
            answer,
            phrase(
                "It leaves out {rows:,} unpriced {rows:request/requests}, with {share} of the "
                "tokens."
            ),
            rows=calls(answer.requests)[left_out].sum(),
            share=share,
        ),
    )


def spending_table(answer: Answer, top: int) -> list[Table]:
    """The largest parts and the rest, which add up to the cost. With no cost, they split the
    prompts' tokens."""
    is_priced, table = answer.totals.cost > 0, answer.spending
    sizes = table["cost" if is_priced else "tokens"].astype(float).fillna(0)
    if not sizes[table.kind != "other"].sum():
        return []
    names = (
        answer.say(f"spent.{kind}", tool=literal(tool, LONGEST_NAME))
        for kind, tool in table[["kind", "name"]].values
    )
    parts = [(name, size) for name, size in zip(names, sizes, strict=True) if size > 0]
    if len(parts) > top:
        parts[top - 1 :] = [(answer.say("all the rest"), sum(size for _, size in parts[top - 1 :]))]
    cells = [
        (name, amount(answer, size) if is_priced else count(size), percent(size / sizes.sum()))
        for name, size in parts
    ]
    return tabulate(
        answer,
        phrase("What the money went on|Cost|Share")
        if is_priced
        else phrase("What the prompts held|Tokens|Share"),
        *zip(*cells, strict=True),
    )


def under_heading(account: Account, tables: list[Table], words: str) -> list[Block]:
    """On the first screen, a table's first header is its heading. Here it gets a heading of its
    own."""
    plain_first = [
        replace(table, header=[account.say(f"{words}.first"), *table.header[1:]])
        for table in tables
    ]
    return section(account.say(f"{words}.heading"), plain_first)


def start_sentence(answer: Answer) -> str:
    """What a smaller start would be worth, and where this agent's comes from."""
    if not answer.prefix_cost > 0:
        return ""
    source = answer.rows.cost.groupby(answer.rows["source"]).sum().idxmax()
    cost = answer.say(
        "Each {tokens:,} tokens that a chat starts with cost you {cost}.",
        tokens=PREFIX_UNIT,
        cost=amount(answer, answer.prefix_cost),
    )
    return sentences(answer, cost, answer.say(agent_of(str(source)).start_holds))


def polling_sentence(answer: Answer, least_share: float = 0) -> str:
    if answer.polling["prompt_tokens"] <= least_share * answer.totals.prompt_tokens:
        return ""
    cost = if_any(answer, phrase(", costing {cost}"), cost=amount(answer, answer.polling["cost"]))
    return answer.say(
        "{requests:,} {requests:request/requests} only polled a running command: "
        "{prompt_tokens:,} tokens{cost}.",
        **answer.polling | {"cost": cost},
    )


def _limit_sentence(account: Account, limit: dict[Any, Any]) -> str:
    minutes = limit["window"]
    chats = listed(account, (f"#{number}" for number in limit["conversations"][:NAMED]))
    return account.say(
        "{agent}'s {window}limit was reached at {reached}{resets}.{used}",
        agent=source_name(account, limit["source"]),
        window=""
        if pd.isna(minutes)
        else in_its_words(account, "limit", ["minutes"], str(minutes), minutes=minutes),
        reached=clock(limit["reached"]),
        resets=if_any(account, phrase(", to reset at {time}"), time=clock(limit["resets"])),
        used=if_any(account, phrase(" It went most on {chats}."), chats=chats),
    )


def limit_sentence(answer: Answer, most: int) -> str:
    """The latest times that a logged limit was reached."""
    limits = answer.limits_reached.sort_values("reached")
    said = [_limit_sentence(answer, limit) for limit in limits.tail(most).to_dict("records")]
    return sentences(
        answer,
        *said,
        len(limits) > most
        and answer.say("Limits were reached {times} times in all.", times=len(limits)),
    )


def context_blocks(answer: Answer) -> list[Block]:
    table = spending_table(answer, ROWS // 2)
    said = [
        answer.say(
            "Every request sends the whole chat again, so each piece is paid for by every request "
            "after it."
        )
        if table
        else "",
        start_sentence(answer),
        polling_sentence(answer),
    ]
    return [
        *under_heading(answer, table, "spent"),
        *map(Text, [*said, limit_sentence(answer, NAMED)]),
    ]


def conversation_reason(answer: Answer, number: int) -> str:
    """Why this main conversation cost what it did: so many requests, of such a size, filled mostly
    by what."""
    chat: Any = answer.costliest.loc[number]
    size = answer.say(
        "{requests:,} {requests:request/requests} of {tokens:,.0f} tokens on average",
        requests=chat.requests,
        tokens=round(chat.prompt_tokens / chat.requests, -2),
    )
    filled = missed = ""
    if not is_missing(chat.kind) and chat.kind != "other":
        part = answer.say(
            "the chat's start" if chat.kind == "start" else f"held.{chat.kind}",
            name=literal(chat.tool, LONGEST_NAME),
        )
        filled = answer.say(", {share:.0%} of it {part}", share=chat.part_share, part=part)
    if chat.lost_cost > WORTH_NAMING * chat.cost:
        missed = answer.say("; misses added {cost}", cost=amount(answer, chat.lost_cost))
    return answer.say("{size}{filled}{missed}.", size=size, filled=filled, missed=missed)


def conversation_table(answer: Answer, top: int, private: bool) -> list[Table]:
    """The costliest conversations, each with its reason."""
    shown, whole = answer.costliest.head(top), answer.totals.cost
    return tabulate(
        answer,
        phrase("Costliest conversations|Cost|Share")
        if whole > 0
        else phrase("Largest conversations"),
        (conversation_label(answer, number, private) for number in shown.index),
        shown.cost,
        map(percent, shown.cost / whole),
        notes=(conversation_reason(answer, number) for number in shown.index),
    )


def summarising_sentence(answer: Answer) -> str:
    """Blank unless the summarising calls are much of the bill."""
    rows = answer.rows
    share = ratio(rows.cost[rows.purpose == "summary"].sum(), rows.cost.sum())
    return (
        answer.say(
            "Summarising calls are {share} of the bill. The plan weighs them against other "
            "summary settings.",
            share=percent(share),
        )
        if share >= WORTH_NAMING
        else ""
    )


def bill_blocks(answer: Answer) -> list[Block]:
    parts, whole = answer.bill[answer.bill > 0].sort_values(ascending=False), answer.totals.cost
    names, extra = (
        (answer.say(f"bill.{name}") for name in parts.index),
        answer.losses.lost_cost.sum(),
    )
    split = {
        "extra": amount(answer, extra),
        "anyway": amount(answer, answer.bill.lost_tokens - extra),
    }
    return section(
        answer.say("The same {cost}, by how it was billed", cost=amount(answer, whole)),
        tabulate(
            answer,
            phrase("Part|Cost|Share"),
            names,
            parts.rename("cost"),
            map(percent, parts / whole),
        ),
        Text(
            answer.say(
                "“Sent again” is the {extra} extra that misses cost, plus {anyway} that a hit "
                "would have cost too.",
                **split,
            )
            if extra > 0
            else "",
            "note",
        ),
        Text(summarising_sentence(answer)),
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
        return account.say("(in none)" if by == "conversation" else "(not logged)")
    if by == "conversation":
        return conversation_label(account, name, private)
    if (by, name) == ("subagent", "main"):
        return account.say("main chats")
    return (
        source_name(account, name)
        if by == "source"
        else literal(name, LONGEST_NAME * (1 + 2 * (by in PRIVATE)))
    )


def _limit_cell(account: Account, used: float, at_limit: int) -> str:
    full = if_any(account, phrase("full for {requests:,}"), requests=at_limit)
    if used > 0:
        return sentences(account, percent(used), full)
    return full or ("<1%" if used == 0 else "")  # the meter moves in whole points


def breakdown_blocks(answer: Answer, by: str, private: bool) -> list[Block]:
    table = named_breakdown(answer, by, private)
    shown = table.tail(ROWS) if by in ("day", "week") else table.head(ROWS)
    rest, name = table.drop(shown.index), answer.say(f"by.{by}")
    groups = (_group_name(answer, by, group, private) for group in shown.name)
    columns = [groups, shown.requests, shown.hit_rate, shown.cost, shown.lost_cost]
    if "weekly_limit" in table:
        columns.append(
            _limit_cell(answer, *row)
            for row in zip(shown.weekly_limit, shown.at_limit, strict=True)
        )
    rest_cost = amount(answer, rest.cost.sum(min_count=1)) or "-"
    return section(
        answer.say("By {by}", by=name.lower()),
        tabulate(answer, phrase("{by}|Requests|Hit rate|Cost|Extra|Limit"), *columns, by=name),
        Text(
            if_any(
                answer,
                phrase(
                    "{rows:,} more {rows:row holds/rows hold} {requests:,} requests and {cost}; "
                    "--json has every one."
                ),
                rows=len(rest),
                requests=rest.requests.sum(),
                cost=rest_cost,
            )
        ),
        Text(
            answer.say(
                "Extra is what cache misses cost beyond the cached price. It is part of the cost."
            ),
            "note",
        ),
        Text(
            answer.say(
                "Limit is how far Codex's weekly meter rose, and for how many requests it was "
                "full. It moves in whole points, and also counts use elsewhere."
            )
            if "weekly_limit" in table
            else "",
            "note",
        ),
        Text(limit_sentence(answer, 1)),
    )
