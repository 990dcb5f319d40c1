"""What the chats start with, item by item.

growth.py measures each prompt's `start` from the provider's counts. `account.offered` names some of
what it holds, with sizes estimated from the logged text. Whatever those leave is `unknown`.
"""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import Diagnosed
from acb.readers.row_types import SKILL_LISTING
from acb.stats.context import Context
from acb.stats.growth import NO_ROW
from acb.stats.tool_use import in_period
from acb.units import units

ITEM = ["kind", "name"]
PLACE = ["conversation_id", "step"]
CALLED = ["tool", "mcp", "skill", "agent"]  # the kinds whose uses can be counted
MCP_SERVER = r"^(?:mcp__|(?=mcp-\d+:))(.+?)(?:__|:)"  # in a tool's real name, or its neutral one


def _latest(is_marked: pd.Series, before: pd.Series) -> pd.Series:
    """The latest marked step in each step's line, which runs on through a resume or a fork."""
    latest: dict[int, int] = {}
    for row, link, marked in zip(before.index, before.tolist(), is_marked.tolist(), strict=True):
        latest[row] = row if marked else latest[link]
    return pd.Series(list(latest.values()), before.index, dtype="int64")


def _with_stretches(steps: pd.DataFrame, offered: pd.DataFrame) -> pd.DataFrame:
    """Two rows for each step.

    opening   Where its start was laid: at the chat's first request, or the first after a summary.
    stretch   Since where the start has been the same. A resume, or an item's end, begins another.
    """
    opens = (steps.before == NO_ROW) | steps.after_summary
    resumes = steps.conversation_id != steps.before.map(steps.conversation_id)
    ends = pd.MultiIndex.from_frame(offered[["conversation_id", "until"]].dropna())
    loses_an_item = pd.MultiIndex.from_frame(steps[PLACE]).isin(ends)
    return steps.assign(
        opening=_latest(opens, steps.before),
        stretch=_latest(opens | resumes | loses_an_item, steps.before),
    )


def _items(steps: pd.DataFrame, offered: pd.DataFrame) -> pd.DataFrame:
    """The `tokens` of each item in the start of each `stretch`.

    What comes after the opening, such as a list that is sent again, is growth and no part of the
    start. So an item counts for no more than it took there.
    """
    firsts = steps.loc[steps.stretch == steps.index, ["stretch", "opening", *PLACE]]
    held = firsts.merge(offered, on="conversation_id", suffixes=("", "_offered"))
    held = held[(held.step_offered <= held.step) & ~(held.until <= held.step)]
    held = held.groupby(["stretch", "opening", *ITEM]).tokens.sum(min_count=1).reset_index()
    at_opening = held[held.stretch == held.opening].drop(columns="stretch")
    held = held.merge(at_opening, on=["opening", *ITEM], suffixes=("", "_then"))
    return held[["stretch", *ITEM]].assign(tokens=held.tokens.clip(upper=held.tokens_then))


def item_uses(account: Account) -> pd.Series:
    """How often each item was used, by `kind` and `name`. One that never was has no row."""
    tools = in_period(account, account.tool_calls).tool
    named = in_period(account, account.uses)
    used = [
        pd.DataFrame({"kind": "tool", "name": tools}),
        pd.DataFrame({"kind": "mcp", "name": tools.str.extract(MCP_SERVER)[0]}),
        named[ITEM],
        named.loc[named.kind == "skill", ITEM].assign(name=SKILL_LISTING),
    ]
    return pd.concat(used).groupby(ITEM).size()


@dataclass(frozen=True)
class Start:
    """The start of each of an account's prompts, taken apart.

    The logged sizes are estimates. Where they come to more than a prompt's measured `start`, all of
    them shrink by that step's `scale`.
    """

    steps: pd.DataFrame  # as in growth.py, with `stretch`, the `known` items' tokens, and `scale`
    items: pd.DataFrame  # the `kind`, `name` and `tokens` of what each `stretch` holds
    uses: pd.Series  # as `item_uses` gives them

    @classmethod
    def of(cls, account: Account, context: Context | None = None) -> Self:
        account = Diagnosed.of(account)
        offered = account.whole().offered[[*PLACE, *ITEM, "tokens", "until"]]
        offered = offered.astype({"step": float, "tokens": float, "until": float})
        steps = _with_stretches((context or Context.of(account)).steps, offered)
        items = _items(steps, offered)
        steps = steps[steps.counted & (steps.start > 0)]
        known = steps.stretch.map(items.groupby("stretch").tokens.sum()).fillna(0)
        steps = steps.assign(known=known, scale=(steps.start / known).clip(upper=1))
        return cls(steps, items[items.stretch.isin(steps.stretch)], item_uses(account))

    def tokens_of(self, chosen: pd.DataFrame) -> pd.Series:
        """The tokens that the items with these `kind`s and `name`s take in each step's prompt."""
        sizes = self.items.merge(chosen[ITEM].drop_duplicates()).groupby("stretch").tokens.sum()
        return self.steps.stretch.map(sizes).fillna(0) * self.steps.scale

    def table(self) -> pd.DataFrame:
        """The table of `start_items`."""
        steps = self.steps
        unknown = (steps.start - steps.known).clip(lower=0)
        price = steps.start_cost / steps.start
        each = steps[["stretch", "conversation_id"]].assign(
            requests=1,
            times=steps.scale,
            price=steps.scale * price,
            unknown=unknown,
            unknown_cost=unknown * price,
        )
        sent = each.groupby(["stretch", "conversation_id"]).sum(min_count=1).reset_index()
        known = self.items.merge(sent, on="stretch")
        known = known.assign(
            carried_tokens=known.tokens * known.times, cost=known.tokens * known.price
        )
        rest = sent.assign(
            kind="unknown", name="", carried_tokens=sent.unknown, cost=sent.unknown_cost
        )
        parts = pd.concat([known, rest]).astype({"kind": "str", "name": "str"})

        items = parts.groupby(ITEM)
        table = items[["cost", "carried_tokens"]].sum(min_count=1)
        sized_requests = parts[parts.carried_tokens.notna()].groupby(ITEM).requests.sum()
        table["tokens"] = (table.carried_tokens / sized_requests).round()
        table["requests"] = items.requests.sum()
        table["conversations"] = items.conversation_id.nunique()
        table["uses"] = self.uses.reindex(table.index, fill_value=0).astype("Int64")
        table = table.reset_index()
        table["uses"] = table.uses.where(table.kind.isin(CALLED))
        table = table.sort_values(["cost", "carried_tokens"], ascending=False, kind="stable")
        columns = [*ITEM, "tokens", "cost", "uses", "conversations", "requests", "carried_tokens"]
        return table[columns].reset_index(drop=True)


@units()
def start_items(account: Account) -> pd.DataFrame:
    """What the chats start with: each tool, MCP server, Skill, subagent type, memory file and hook.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        A row for each `kind` and `name`, costliest first. The kinds are `system`, `tool`, `mcp`,
        `skill`, `agent`, `memory`, `hook`, and `unknown` for all that the log does not itemise. An
        MCP server holds its tools and its instructions. The names are private.

        - `tokens`: its mean size in one prompt, estimated from the logged text. Missing, like its
          cost, where the log gives no size: it is then part of `unknown`.
        - `cost` in the chosen currency, and `carried_tokens`: over every request that carried it.
          Each column adds up to the `start` of `context_costs`.
        - `uses`: how often it was called. Missing for what is never called, such as a memory file.
        - `conversations` and `requests`: how many carried it.

    Examples
    --------
    >>> acb.start_items(account)[["kind", "tokens", "cost"]].round(2)  # Operit logs no items
          kind  tokens  cost
    0  unknown  5925.0  0.04
    """
    return Start.of(account).table()
