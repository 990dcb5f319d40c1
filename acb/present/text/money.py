"""Where the money went, as sentences and tables."""

from typing import Any

import pandas as pd
from msgspec.structs import replace

from acb.agents import agent_of
from acb.answer import Answer
from acb.answer.spending import hidden, largest_kinds
from acb.present.labels import BILL_PARTS, HELD, NO_GROUP, NOT_LOGGED, SPENT
from acb.present.text import Block, Heading, Table, Text
from acb.present.text.clauses import (
    amount,
    clock,
    conversation_label,
    listed,
    sentences,
    source_name,
    where_prices_go,
)
from acb.present.text.export_alone import billed_sentence, unbilled_sentence
from acb.stats.bill import breakdown
from acb.stats.context import PREFIX_UNIT
from acb.stats.groups import BY, PRIVATE
from acb.words import count, is_missing, literal, percent, phrase

WORTH_NAMING = 0.05  # of the bill, or of one conversation's cost
LONGEST_NAME = 32  # characters
LONGEST_PATH = 96
GROUPS = 30  # the most rows of a breakdown that the screen shows
PARTS = 15  # the rows of what the money went on, in the whole answer
NAMED = 3  # the most conversations, or limits, that are named together
LIMIT_WINDOWS = {300: phrase("5-hour "), 10_080: phrase("weekly ")}  # by their minutes


def _estimate(answer: Answer) -> str:
    cost = amount(answer, answer.totals.cost)
    if answer.coverage.is_recorded and agent_of(answer.source).has_subscription:
        return answer.say(
            "Cost: {cost}, as the log records it. On a subscription, you pay none of it.", cost=cost
        )
    if answer.coverage.is_recorded:
        return answer.say("Cost: {cost}, as the log records it.", cost=cost)
    if answer.app_prices or answer.used_prices:
        return answer.say(
            "Cost: {cost}, an estimate at your own prices where you gave them, else at list "
            "prices.",
            cost=cost,
        )
    if agent_of(answer.source).has_subscription:
        return answer.say(
            "Cost: {cost}, an estimate at list prices. On a subscription, you pay none of it.",
            cost=cost,
        )
    return answer.say("Cost: {cost}, an estimate at list prices.", cost=cost)


def cost_sentence(answer: Answer) -> str:
    coverage = answer.coverage
    if billed := billed_sentence(answer):
        return billed
    if not coverage.has_cost:
        if pd.isna(answer.totals.hit_rate):  # a price would not help
            return answer.say("Cost: not known, for want of a cache figure.")
        no_price = answer.say("Cost: not known, for want of a price.")
        return sentences(answer, no_price, where_prices_go(answer))
    said = [_estimate(answer), unbilled_sentence(answer) if answer.source == "export" else ""]
    if coverage.recorded_requests and not coverage.is_recorded:
        said.append(
            answer.say(
                "For {rows:,} {rows:request/requests} with no list price or no cache figure, it "
                "is the agent's own figure.",
                rows=coverage.recorded_requests,
            )
        )
    if coverage.fitted_requests:
        said.append(
            answer.say(
                "For {rows:,} {rows:request/requests} with no price and no recorded cost, it is "
                "estimated from those that have one.",
                rows=coverage.fitted_requests,
            )
        )
    if coverage.unpriced_requests:
        said.append(
            answer.say(
                "It leaves out {rows:,} unpriced {rows:request/requests}, with {share} of the "
                "tokens.",
                rows=coverage.unpriced_requests,
                share=percent(coverage.unpriced_share),
            )
        )
    return sentences(answer, *said)


def _part_name(answer: Answer, kind: str, tool: str) -> str:
    if kind == "rest":
        return answer.say("all the rest")
    return answer.say(SPENT[kind], tool=literal(tool, LONGEST_NAME))


def spending_table(answer: Answer, top: int) -> list[Table]:
    """The largest parts of the cost, and the rest. With no cost, it splits the prompts' tokens."""
    is_priced = answer.totals.cost > 0
    parts = largest_kinds(answer.spending, "cost" if is_priced else "tokens", top)
    if is_priced:
        header = [answer.say("What the money went on"), answer.say("Cost"), answer.say("Share")]
    else:
        header = [answer.say("What the prompts held"), answer.say("Tokens"), answer.say("Share")]
    rows = [
        [
            _part_name(answer, part["kind"], part["name"]),
            amount(answer, part["amount"]) if is_priced else count(part["amount"]),
            percent(part["share"]),
        ]
        for part in parts.to_dict("records")
    ]
    return [Table(header, rows)] if rows else []


def _under_heading(heading: str, first_column: str, tables: list[Table]) -> list[Block]:
    """On the first screen, a table's first header serves as its heading. Here it gets a heading."""
    blocks: list[Block] = []
    for table in tables:
        blocks += [Heading(heading), replace(table, header=[first_column, *table.header[1:]])]
    return blocks


def start_sentence(answer: Answer) -> str:
    """What a smaller start would be worth, and what this agent's start is made of."""
    if not answer.prefix_cost > 0:
        return ""
    cost = answer.say(
        "Each {tokens:,} tokens that a chat starts with cost you {cost}.",
        tokens=PREFIX_UNIT,
        cost=amount(answer, answer.prefix_cost),
    )
    return sentences(answer, cost, answer.say(agent_of(answer.costliest_source).start_holds))


def polling_sentence(answer: Answer, least_share: float = 0) -> str:
    polling = answer.polling
    if polling.prompt_tokens <= least_share * answer.totals.prompt_tokens:
        return ""
    cost = amount(answer, polling.cost)
    return answer.say(
        "{requests:,} {requests:request/requests} only polled a running command: "
        "{prompt_tokens:,} tokens{cost}.",
        requests=polling.requests,
        prompt_tokens=polling.prompt_tokens,
        cost=answer.say(", costing {cost}", cost=cost) if cost else "",
    )


def _window_name(answer: Answer, minutes: Any) -> str:
    if pd.isna(minutes):
        return ""
    if minutes in LIMIT_WINDOWS:
        return answer.say(LIMIT_WINDOWS[minutes])
    return answer.say("{minutes:,}-minute ", minutes=minutes)


def _one_limit(answer: Answer, limit: dict[Any, Any]) -> str:
    resets = clock(limit["resets"])
    chats = listed(answer, [f"#{number}" for number in limit["conversations"][:NAMED]])
    return answer.say(
        "{agent}'s {window}limit was reached at {reached}{resets}.{used}",
        agent=source_name(answer, limit["source"]),
        window=_window_name(answer, limit["window"]),
        reached=clock(limit["reached"]),
        resets=answer.say(", to reset at {time}", time=resets) if resets else "",
        used=answer.say(" It went most on {chats}.", chats=chats) if chats else "",
    )


def limit_sentence(answer: Answer, most: int) -> str:
    """The latest times that a logged limit was reached."""
    limits = answer.limits_reached.sort_values("reached")
    said = [_one_limit(answer, limit) for limit in limits.tail(most).to_dict("records")]
    if len(limits) > most:
        said.append(answer.say("Limits were reached {times} times in all.", times=len(limits)))
    return sentences(answer, *said)


def context_blocks(answer: Answer) -> list[Block]:
    tables = spending_table(answer, PARTS)
    blocks = _under_heading(answer.say("Where the money went"), answer.say("Part"), tables)
    if tables:
        resent = answer.say(
            "Every request sends the whole chat again, so each piece is paid for by every request "
            "after it."
        )
        blocks.append(Text(resent))
    return [
        *blocks,
        Text(start_sentence(answer)),
        Text(polling_sentence(answer)),
        Text(limit_sentence(answer, NAMED)),
    ]


def _filled_clause(answer: Answer, chat: Any) -> str:
    """What filled this conversation's prompts most, if the log shows it."""
    if is_missing(chat.kind) or chat.kind == "other":
        return ""
    if chat.kind == "start":
        part = answer.say("the chat's start")
    else:
        part = answer.say(HELD[chat.kind], name=literal(chat.tool, LONGEST_NAME))
    return answer.say(", {share:.0%} of it {part}", share=chat.part_share, part=part)


def conversation_reason(answer: Answer, number: int) -> str:
    """Why this main conversation cost what it did."""
    chat: Any = answer.costliest.loc[number]
    size = answer.say(
        "{requests:,} {requests:request/requests} of {tokens:,.0f} tokens on average"
        if chat.own_requests == chat.requests
        else "{requests:,} {requests:request/requests} ({own:,} in the chat itself) of "
        "{tokens:,.0f} tokens on average",
        requests=chat.requests,
        own=chat.own_requests,
        tokens=round(chat.mean_prompt, -2),
    )
    missed = ""
    if chat.lost_cost > WORTH_NAMING * chat.cost:
        missed = answer.say("; misses added {cost}", cost=amount(answer, chat.lost_cost))
    filled = _filled_clause(answer, chat)
    return answer.say("{size}{filled}{missed}.", size=size, filled=filled, missed=missed)


def conversation_table(answer: Answer, top: int, private: bool) -> list[Table]:
    """The costliest conversations, each with its reason."""
    chats = answer.costliest.head(top)
    if chats.empty:
        return []
    labels = [conversation_label(answer, number, private) for number in chats.index]
    reasons = [conversation_reason(answer, number) for number in chats.index]
    if not answer.totals.cost > 0:
        header = [answer.say("Largest conversations")]
        return [Table(header, [[label] for label in labels], reasons)]
    header = [answer.say("Costliest conversations"), answer.say("Cost"), answer.say("Share")]
    rows = [
        [label, amount(answer, cost), percent(share)]
        for label, cost, share in zip(labels, chats.cost, chats.share, strict=True)
    ]
    return [Table(header, rows, reasons)]


def conversation_blocks(answer: Answer, top: int, private: bool) -> list[Block]:
    return _under_heading(
        answer.say("The costliest conversations"),
        answer.say("Conversation"),
        conversation_table(answer, top, private),
    )


def summarising_sentence(answer: Answer) -> str:
    """Blank unless the summarising calls are much of the bill."""
    if not answer.summarising_share >= WORTH_NAMING:
        return ""
    return answer.say(
        "Summarising calls are {share} of the bill. The plan weighs them against other summary "
        "settings.",
        share=percent(answer.summarising_share),
    )


def bill_blocks(answer: Answer) -> list[Block]:
    if answer.bill_parts.empty:
        return []
    cost = amount(answer, answer.totals.cost)
    header = [answer.say("Part"), answer.say("Cost"), answer.say("Share")]
    rows = [
        [answer.say(BILL_PARTS[part]), amount(answer, part_cost), percent(share)]
        for part, part_cost, share in answer.bill_parts.itertuples()
    ]
    blocks: list[Block] = [
        Heading(answer.say("The same {cost}, by how it was billed", cost=cost)),
        Table(header, rows),
    ]
    if answer.lost_cost > 0:
        sent_again = answer.say(
            "“Sent again” is the {extra} extra that misses cost, plus {anyway} that a hit would "
            "have cost too.",
            extra=amount(answer, answer.lost_cost),
            anyway=amount(answer, answer.resent_at_cached_price),
        )
        blocks.append(Text(sent_again, "note"))
    return [*blocks, Text(summarising_sentence(answer))]


def named_breakdown(answer: Answer, by: str, private: bool) -> pd.DataFrame:
    """`breakdown`, with projects and paths given as numbers unless they may be shown."""
    table = breakdown(answer, by)
    if private or by not in PRIVATE:
        return table
    kind = answer.say(BY[by].heading).lower()
    numbered = [f"{kind} {place}" for place in range(1, len(table) + 1)]
    return table.assign(name=table.name.where(table.name == "", numbered))


def _group_name(answer: Answer, by: str, name: Any, private: bool) -> str:
    if pd.isna(name) or name == "":
        return answer.say(NO_GROUP.get(by, NOT_LOGGED))
    if by == "conversation":
        return conversation_label(answer, name, private)
    if by == "subagent" and name == "main":
        return answer.say("main chats")
    if by == "source":
        return source_name(answer, name)
    return literal(name, LONGEST_PATH if by in PRIVATE else LONGEST_NAME)


def _limit_cell(answer: Answer, used: float, at_limit: int) -> str:
    full = answer.say("full for {requests:,}", requests=at_limit) if at_limit else ""
    if used > 0:
        return sentences(answer, percent(used), full)
    if used == 0 and not full:
        return "<1%"  # the meter moves in whole points
    return full


def _breakdown_table(answer: Answer, groups: pd.DataFrame, by: str, private: bool) -> Table:
    header = [
        answer.say(BY[by].heading),
        answer.say("Requests"),
        answer.say("Hit rate"),
        answer.say("Cost"),
        answer.say("Extra"),
    ]
    has_limit = "weekly_limit" in groups
    if has_limit:
        header.append(answer.say("Limit"))
    rows = []
    for group in groups.to_dict("records"):
        row = [
            _group_name(answer, by, group["name"], private),
            count(group["requests"]),
            percent(group["hit_rate"]),
            amount(answer, group["cost"]),
            amount(answer, group["lost_cost"]),
        ]
        if has_limit:
            row.append(_limit_cell(answer, group["weekly_limit"], group["at_limit"]))
        rows.append(row)
    return Table(header, rows)


def breakdown_blocks(answer: Answer, by: str, private: bool) -> list[Block]:
    groups = named_breakdown(answer, by, private)
    shown = groups.tail(GROUPS) if by in ("day", "week") else groups.head(GROUPS)
    blocks: list[Block] = [
        Heading(answer.say("By {by}", by=answer.say(BY[by].heading).lower())),
        _breakdown_table(answer, shown, by, private),
    ]
    rest = hidden(groups, shown)
    if rest.rows:
        more = answer.say(
            "{rows:,} more {rows:row holds/rows hold} {requests:,} requests and {cost}; --json has "
            "every one.",
            rows=rest.rows,
            requests=rest.requests,
            cost=amount(answer, rest.cost) or "-",
        )
        blocks.append(Text(more))
    extra = answer.say(
        "Extra is what cache misses cost beyond the cached price. It is part of the cost."
    )
    blocks.append(Text(extra, "note"))
    if "weekly_limit" in groups:
        limit = answer.say(
            "Limit is how far Codex's weekly meter rose, and for how many requests it was full. It "
            "moves in whole points, and also counts use elsewhere."
        )
        blocks.append(Text(limit, "note"))
    return [*blocks, Text(limit_sentence(answer, 1))]
