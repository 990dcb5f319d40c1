"""What the prompts carried, by name: the items that chats start with, and the tools' results."""

import re
from typing import Any

import pandas as pd

from acb.account import Account
from acb.answer import Answer
from acb.answer.for_figures import why_uncalled
from acb.answer.spending import itemised_share, largest_items, top_results
from acb.present.labels import ITEMS, OUR_ITEMS
from acb.present.text import Block, Heading, Table, Text
from acb.present.text.clauses import amount, section, sentences
from acb.present.text.money import WORTH_NAMING, start_sentence
from acb.stats.bill import breakdown
from acb.stats.context import PREFIX_UNIT
from acb.words import count, is_missing, literal, percent, phrase

ROWS = 15
RESULTS = 10
NAME = 32  # characters
TARGET = 52
LITTLE_ITEMISED = 0.5  # of the start
UNCALLED = {
    "never": phrase("never used"),
    "needed": phrase("the agent needs it"),
    "elsewhere": phrase("used only elsewhere"),
}
PATH = re.compile(r"[/~…]|\w:[/\\]|\S*[/\\]\S*$")  # it starts at a root, or has no space


def _shortened(name: str, limit: int) -> str:
    """A path is known by its end, and a command by its beginning."""
    if PATH.match(name) and len(name) > limit:
        name = "…" + name[1 - limit :]
    return literal(name, limit)


def item_name(answer: Account, kind: str, name: str) -> str:
    if name in OUR_ITEMS:
        return answer.say(OUR_ITEMS[name])
    return f"{answer.say(ITEMS[kind])} {_shortened(name, NAME)}"


def _item_clause(answer: Answer, item: dict[Any, Any]) -> str:
    facts = [
        answer.say("{tokens:,.0f} tokens", tokens=item["tokens"]),
        amount(answer, item["cost"]),
    ]
    if item["uncalled"]:
        facts.append(answer.say(UNCALLED[item["uncalled"]]))
    elif not is_missing(item["uses"]):
        facts.append(answer.say("used {times:,} {times:time/times}", times=item["uses"]))
    return answer.say(
        "{item} ({facts})",
        item=item_name(answer, item["kind"], item["name"]),
        facts=answer.say(", ").join(filter(None, facts)),
    )


def _not_itemised(answer: Answer) -> str:
    return answer.say("The log does not itemise what chats start with.")


def items_sentence(answer: Answer, most: int, with_price: bool) -> str:
    """The largest items of the start. If the log has few, what a smaller start would be worth."""
    if answer.start_items.empty or not most:
        return ""
    items = largest_items(answer.start_items, most)
    is_cheap = answer.start_items.cost.sum() < WORTH_NAMING * answer.totals.cost
    is_priced = with_price and not is_cheap and answer.prefix_cost > 0
    price = {"tokens": PREFIX_UNIT, "cost": amount(answer, answer.prefix_cost)}
    if items.empty:
        worth = answer.say("Each {tokens:,} tokens of it cost you {cost}.", **price)
        said = sentences(answer, _not_itemised(answer), worth if is_priced else "")
        return "" if is_cheap else said
    share = itemised_share(answer.start_items)
    worth = ""
    if is_priced and share < LITTLE_ITEMISED:
        items = items.head(1)
        worth = answer.say(
            "Each {tokens:,} tokens that a chat starts with cost you {cost}.", **price
        )
    items = items.assign(uncalled=why_uncalled(answer, items))
    clauses = [_item_clause(answer, item) for item in items.to_dict("records")]
    largest = answer.say(
        "The log itemises {share} of the start. Largest: {items}.",
        share=percent(share),
        items=answer.say("; ").join(clauses),
    )
    return sentences(answer, largest, worth)


def result_sentence(answer: Answer) -> str:
    """The file or command that cost most to carry. It is private."""
    for result in answer.largest_results.head(1).to_dict("records"):
        cost = amount(answer, result["cost"])
        return answer.say(
            "Heaviest result: {tool} {target} ({times:,} {times:time/times}{cost}).",
            tool=literal(result["tool"], NAME),
            target=_shortened(result["target"], TARGET),
            times=result["times"],
            cost=cost and answer.say(", ") + cost,
        )
    return ""


def _items_table(answer: Answer, items: pd.DataFrame) -> Table:
    header = answer.say("Item|Tokens|Chats|Uses|Cost").split("|")
    rows = [
        [
            item_name(answer, item["kind"], item["name"]),
            count(item["tokens"]),
            count(item["conversations"]),
            count(item["uses"]),
            amount(answer, item["cost"]),
        ]
        for item in items.to_dict("records")
    ]
    return Table(header, rows)


def item_blocks(answer: Answer) -> list[Block]:
    """The table of `start_items`, with what does not fit summed in a sentence."""
    items = answer.start_items
    if items.empty:
        return []
    heading = Heading(answer.say("What chats start with"))
    if (items.kind == "unknown").all():
        return [heading, Text(_not_itemised(answer))]
    sized = items.dropna(subset="tokens")
    said = []
    if len(sized) > ROWS:
        said.append(
            answer.say(
                "{count:,} smaller {count:item costs/items cost} {cost}; --json has every one.",
                count=len(sized) - ROWS,
                cost=amount(answer, sized.cost.iloc[ROWS:].sum(min_count=1)) or "-",
            )
        )
    if len(sized) < len(items):
        said.append(
            answer.say(
                "The log names {count:,} more {count:item/items} without a size of "
                "{count:its/their} own; --json has {count:it/them}.",
                count=len(items) - len(sized),
            )
        )
    method = answer.say(
        "Tokens are in one prompt, estimated from the logged text. The cost is over every request "
        "that carried the item."
    )
    table = _items_table(answer, sized.head(ROWS))
    return [heading, table, Text(sentences(answer, *said)), Text(method, "note")]


def _results_table(answer: Answer, results: pd.DataFrame, private: bool) -> list[Table]:
    header = answer.say("File or command|Tool|Times|Tokens|Cost").split("|")
    rows = [
        [
            _shortened(result["target"], TARGET) if private else f"#{place}",
            literal(result["tool"], NAME),
            count(result["times"]),
            count(result["result_tokens"]),
            amount(answer, result["cost"]),
        ]
        for place, result in enumerate(results.to_dict("records"), 1)
    ]
    return [Table(header, rows)] if rows else []


def result_blocks(answer: Answer, private: bool) -> list[Block]:
    """The top of `largest_results`. Unless `private`, each goes by its place alone."""
    top = top_results(answer.largest_results, answer.context, RESULTS)
    said = [
        answer.say(
            "{count:This one is/These are} {share} of all the results that the prompts carried. "
            "Tokens are what they added, summed over the times that they came.",
            count=len(top.rows),
            share=percent(top.share),
        )
    ]
    if not private:
        said.append(
            answer.say(
                "Their names are private: {command} shows them.",
                command=literal("acb check --by tool"),
            )
        )
    return section(
        answer.say("The results that cost most to carry"),
        _results_table(answer, top.rows, private),
        Text(sentences(answer, *said), "note"),
    )


def tool_blocks(answer: Answer, private: bool) -> list[Block]:
    """What `--by tool` shows: the tools, their largest results, and what chats start with."""
    groups = breakdown(answer, "tool")
    tools = groups[groups["name"] != ""]
    heading = Heading(answer.say("By {by}", by=answer.say("Tool").lower()))
    if tools.empty:
        none = answer.say("The log does not show which tool's results each request carried.")
        return [heading, Text(none), *item_blocks(answer)]
    shown = tools.head(ROWS)
    rest = groups.drop(shown.index)[["requests", "prompt_tokens", "cost"]].sum(min_count=1)
    names = [*(literal(name, NAME) for name in shown["name"]), answer.say("all the rest")]
    rows = [
        [name, count(row["requests"]), count(row["prompt_tokens"]), amount(answer, row["cost"])]
        for name, row in zip(names, [*shown.to_dict("records"), rest.to_dict()], strict=True)
    ]
    method = answer.say(
        "A tool is charged for its results in every request that carried them. Requests are those "
        "that first brought one."
    )
    next_step = answer.say(
        "To see what a change would save, run acb whatif with --cap-results TOKENS, --drop-unused "
        "or --trim-start TOKENS."
    )
    results = result_blocks(answer, private)
    return [
        heading,
        Table(answer.say("Tool|Requests|Tokens carried|Cost").split("|"), rows),
        Text(method, "note"),
        *(results or [Text(answer.say("The log does not name the files and commands."))]),
        *item_blocks(answer),
        Text(start_sentence(answer)),
        Text(next_step, "note"),
    ]
