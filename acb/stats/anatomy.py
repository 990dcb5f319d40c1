"""A closer look: one conversation request by request, the tools, and the account day by day."""

from collections.abc import Sequence
from fnmatch import fnmatch

import pandas as pd

from acb.account import Account, local
from acb.diagnosis.frame import Diagnosed, diagnosed, remember
from acb.skills import errors_in
from acb.stats.context import carried, context_costs, held
from acb.stats.rates import calls, rated, rates_by
from acb.stats.summaries import PLACE
from acb.units import units
from acb.words import problem

OUTPUT = ["reply", "thinking", "tool_call"]
PARTS = ["prefix", "inherited", "user", "notice", "summary", *OUTPUT, "tool_result", "other"]


def choose_conversation(account: Account, number: int | None) -> pd.Series:
    """The conversation with this number, else the longest that is not a branch."""
    chats = account.conversations
    if number is None:
        chats = chats.assign(whole=chats.parent_id.isna(), rated=chats.hit_rate.notna())
        chats = chats.sort_values(["rated", "whole", "requests"], ascending=False, kind="stable")
    elif (chats := chats[chats.number == number]).empty:
        with errors_in(account.settings.lang):
            raise problem(
                "There is no conversation {number}. acb check --by conversation, or "
                "account.conversations, lists their numbers.",
                number=number,
            )
    return (
        chats.iloc[0]
        if len(chats)
        else pd.Series({"conversation_id": "", "number": 0, "think_share": None})
    )


def conversation(account: Account, number: int | None = None) -> pd.DataFrame:
    """The chat rows of one conversation, the longest by default, indexed by `request` from 1.

    `prompt_tokens` is split into `cached_tokens`, `new_tokens`, `cold_tokens` and `lost_tokens`.
    The other columns are `grain`, `model`, `after_summary`, `cause` and the conversation's
    `number`.
    """
    account = Diagnosed.of(account)
    chat, rows = choose_conversation(account, number), diagnosed(account)
    rows = rated(rows[(rows.conversation_id == chat.conversation_id) & (rows.purpose == "chat")])
    parts = ["prompt_tokens", "cached_tokens", "new_tokens", "cold_tokens", "lost_tokens"]
    table = rows[["grain", "model", "after_summary", "cause", *parts]].assign(number=chat.number)
    return table.set_axis(pd.Index(rows.step + 1, name="request"))


def _divided(output: pd.Series, chat: pd.Series, parts: pd.DataFrame) -> pd.DataFrame:
    """The output that each prompt holds, in the proportions in which it is stored. Both go by
    `step`."""
    if pd.isna(chat.think_share):
        return output.to_frame("reply")
    stored = (
        parts[parts.conversation_id == chat.conversation_id]
        .groupby(["step", "kind"])
        .tokens.sum()
        .unstack()
    )
    stored = stored.reindex(index=output.index, columns=OUTPUT).astype(float).fillna(0)
    stored["thinking"] *= pd.isna(chat.resends_thinking) or chat.resends_thinking
    stored["reply"] = stored.reply.mask(stored.sum(axis=1) == 0, 1)
    added = stored.mul(output.diff().fillna(output).clip(lower=0) / stored.sum(axis=1), axis=0)
    so_far: pd.DataFrame = added.groupby((output == 0).cumsum()).cumsum()
    return so_far.mul(output / so_far.sum(axis=1), axis=0).fillna(0)


def prompt_parts(account: Account, number: int | None = None) -> pd.DataFrame:
    """Each prompt of one conversation (the longest by default) in tokens, by `request`, split as in
    `context_costs`.

    `prefix` (what the chat started with), `inherited`, `user`, `notice`, `summary`, `reply`,
    `thinking`, `tool_call`, `tool_result` and `other` add up to the reported size. Where the log
    withholds the thinking, `reply` is all of the model's output, and the next two are missing. A
    turn's sum gives only its mean prompt, under `other`.
    """
    chat, rows = choose_conversation(account, number), account.requests
    rows = rows[
        (rows.conversation_id == chat.conversation_id)
        & (rows.purpose == "chat")
        & rows.calls.notna()
    ]
    table = held(Diagnosed.of(account), chat.conversation_id).rename(
        columns={"start": "prefix", "tool": "tool_result"}
    )
    table = table.join(_divided(table.output, chat, account.whole().parts)).reindex(
        rows.step.astype("int64")
    )
    table["other"] = table.other.fillna(
        (rows.prompt_tokens / rows.calls.astype(float)).set_axis(table.index)
    )
    return table.reindex(columns=PARTS).set_axis(pd.Index(table.index + 1, name="request")).round()


def _calls(account: Account) -> pd.DataFrame:
    """`tool_calls` in the account's period, each with the `row` of `requests` that is the first to
    carry its result."""
    places = account.whole().requests[PLACE].dropna().reset_index(names="row")
    found = account.tool_calls.merge(places, on=PLACE, how="left")
    found = found[found.row.isna() | found.row.isin(account.requests.index)]
    return found.assign(
        tool=found.tool.str.replace(r"\s+", "_", regex=True)
    )  # as `requests.tools` has it


def _of_tools(table: pd.DataFrame) -> pd.DataFrame:
    results = table[table.kind == "tool"].rename(
        columns={"name": "tool", "tokens": "carried_tokens"}
    )
    return results.astype({"tool": "str"})


@units()
def tool_costs(account: Account) -> pd.DataFrame:
    """Per `tool`: its `calls`, the `result_tokens` by which its results grew the prompts, and their
    `carried_tokens` and `cost` as in `context_costs`. These are missing where no single request
    shows them; if none does, as in turn sums, `result_tokens` is estimated from the text. Costliest
    first or, where a cost is unknown, by carried tokens."""
    account = Diagnosed.of(account)
    results, table = (
        _of_tools(remember(account, carried)),
        _of_tools(context_costs(account)).set_index("tool"),
    )
    added = (
        results.added.where(results.row.isin(account.requests.index), 0)
        .groupby(results.tool)
        .sum()
        .round()
    )
    table = table.assign(result_tokens=added)[["result_tokens", "carried_tokens", "cost"]].astype(
        float
    )
    stored = _calls(account).groupby("tool").result_tokens
    if table.empty:
        table = table.assign(result_tokens=stored.sum(min_count=1).astype(float))
    table = stored.size().astype("Int64").to_frame("calls").join(table, how="outer")
    is_priced = table.cost.count() == table.carried_tokens.count() and table.cost.any()
    table.attrs["order"] = "cost" if is_priced else "carried_tokens"
    return table.sort_values(table.attrs["order"], ascending=False)


@units()
def ui_dumps(account: Account) -> pd.DataFrame:
    """Per `tool`, the results that are UI `dumps`: their `result_tokens`, `carried_tokens` and
    `cost` as in `tool_costs`, the `pruned_tokens` that they would take, and their
    `share_of_prompts` from 0 to 1. Where no single request shows any dump, as in turn sums, their
    sizes are estimated from their text."""
    found = (
        _calls(account)
        .dropna(subset="result_tokens")
        .astype({"result_tokens": float, "pruned_tokens": float})
    )
    found["of_tool"] = found.result_tokens / found.groupby(["row", "tool"]).result_tokens.transform(
        "sum"
    )
    found = found.dropna(subset="pruned_tokens").merge(
        _of_tools(carried(Diagnosed.of(account))), on=["row", "tool"], how="left"
    )
    scale = (found.added * found.of_tool / found.result_tokens).fillna(
        0 if found.added.count() else 1
    )
    sizes, paid = found[["result_tokens", "pruned_tokens"]], found[["carried_tokens", "cost"]]
    table = (
        sizes.mul(scale, axis=0)
        .join(paid.mul(found.of_tool, axis=0))
        .groupby(found.tool)
        .sum(min_count=1)
    )
    table.insert(0, "dumps", found.tool.value_counts())
    return table.assign(
        share_of_prompts=table.carried_tokens / account.requests.prompt_tokens.sum()
    )


def unused_tools(account: Account) -> pd.DataFrame:
    """Per `tool` that was offered and never called: its estimated `tokens_per_step`, the `steps`
    that offered it, `total_tokens` and `cost`. Definitions are priced as cache reads, so the cost
    is a floor."""
    account = Diagnosed.of(account)
    rows, offered = diagnosed(account).query("purpose == 'chat'"), account.tools_offered
    rows = rows[[*PLACE, "read_price"]].astype({"step": "int64"}).assign(calls=calls(rows))
    lists = (
        offered[PLACE]
        .drop_duplicates()
        .assign(listed_at=lambda table: table.step)
        .sort_values("step")
    )
    rows = pd.merge_asof(rows.sort_values("step"), lists, on="step", by="conversation_id")
    rows = rows.assign(price=rows.calls * rows.read_price)
    spans = rows.groupby(["conversation_id", "listed_at"]).agg(
        steps=("calls", "sum"), price=("price", "sum")
    )
    idle = offered[~offered.tool.isin(account.whole().tool_calls.tool)].join(
        spans, on=PLACE, how="inner"
    )
    idle = idle.assign(
        total_tokens=idle.tokens * idle.steps, cost=idle.tokens * idle.price.where(idle.price > 0)
    )
    table = idle.groupby("tool")[["steps", "total_tokens", "cost"]].sum(min_count=1)
    table.insert(0, "tokens_per_step", table.total_tokens / table.steps)
    return table.sort_values("total_tokens", ascending=False)


def _matches(tools: pd.Series, patterns: Sequence[str]) -> pd.Series:
    """By the tool's own name, without a package or server in front."""
    bare = {tool: tool.replace("__", ":").rpartition(":")[2].lower() for tool in tools.unique()}
    return tools.isin(
        [
            tool
            for tool, name in bare.items()
            if any(fnmatch(name, pattern.lower()) for pattern in patterns)
        ]
    )


def slow_start(account: Account) -> pd.DataFrame:
    """Per `model`: the `turns` that write, and in them the steps that only look before the first
    write, as `mean_looks` and `most_looks`. The settings `look_tools` and `write_tools` say which
    tools do which."""
    account = Diagnosed.of(account)
    used, settings, turn = account.tool_calls, account.settings, ["conversation_id", "turn_id"]
    used = used.assign(
        looks=_matches(used.tool, settings.look_tools),
        writes=_matches(used.tool, settings.write_tools),
    )
    steps = used.groupby([*turn, "batch"]).agg(looks=("looks", "all"), writes=("writes", "any"))
    steps["looks"] &= steps.writes.groupby(turn).cumsum() == 0
    turns = steps.groupby(turn).sum()
    turns = turns[turns.writes > 0].join(account.requests.groupby(turn).model.first(), how="inner")
    return turns.groupby("model").agg(
        turns=("looks", "size"), mean_looks=("looks", "mean"), most_looks=("looks", "max")
    )


def share_by_day(account: Account) -> pd.DataFrame:
    """By local `day` and `model`, side calls apart: `requests`, `prompt_tokens`, `cached_tokens`,
    `hit_rate` (0 to 1), and `switches`, the times that a conversation lost its cache by switching
    to that model."""
    account = Diagnosed.of(account)
    rows = rated(diagnosed(account)).query("purpose == 'chat'")
    day = local(rows.time).dt.date.rename("day")
    return rates_by(rows, day, "model").assign(
        switches=(rows.cause == "model_switch").groupby([day, rows.model]).sum()
    )
