"""What an agent offered in its chats and never used, as far as a setting can switch it off."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from acb.account import Account
from acb.agents import share
from acb.agents.record import Agent
from acb.diagnosis.frame import diagnosed
from acb.readers.row_types import SKILL_LISTING
from acb.replay.requests import Floats
from acb.stats.start import CALLED, ITEM, Start

ENOUGH_CHATS = 20  # that were offered an item, before its lack of use means something
# A tool that loads on demand costs only its name, which is not worth giving it up for.
LEAST_TOKENS = 20


def _in_chats(start: Start, conversation_ids: pd.Series) -> Start:
    steps = start.steps[start.steps.conversation_id.isin(conversation_ids)]
    return replace(start, steps=steps, items=start.items[start.items.stretch.isin(steps.stretch)])


def is_needed(items: pd.DataFrame, agent: Agent) -> pd.Series:
    """The items that stay whether they are called or not."""
    return items.kind.isin(["tool", "agent"]) & items["name"].isin(agent.needs)


class Unused:
    """For one agent's replay `rows`. A use anywhere in the history counts, whatever the dates."""

    def __init__(self, rows: pd.DataFrame, account: Account, agent: Agent) -> None:
        self.rows = rows
        self.whole = account.whole()
        self.agent = agent

    @cached_property
    def _logged(self) -> pd.DataFrame:
        offered = self.whole.offered
        return offered[offered.conversation_id.isin(self.rows.conversation_id)]

    @cached_property
    def _start(self) -> Start:
        return _in_chats(Start.of(self.whole), self.rows.conversation_id)

    @cached_property
    def offered(self) -> pd.DataFrame:
        """The items that can be called, as in `start_items`. `chats` counts only main chats."""
        if not self._logged.kind.isin(CALLED).any():
            return pd.DataFrame(columns=[*ITEM, "tokens", "cost", "uses", "chats"])
        main = _in_chats(self._start, self.rows.conversation_id[~self.rows.subagent]).table()
        table = self._start.table().join(
            main.set_index(ITEM).conversations.rename("chats"), on=ITEM
        )
        table["chats"] = table.chats.fillna(0).astype("int64")
        return table[table.kind.isin(CALLED)]

    @cached_property
    def _never_used(self) -> pd.DataFrame:
        """Without what the agent needs for its work, and what is too small to matter."""
        items = self.offered[(self.offered.uses == 0) & (self.offered.tokens >= LEAST_TOKENS)]
        return items[~is_needed(items, self.agent) & (items["name"] != SKILL_LISTING)]

    @cached_property
    def _switchable(self) -> pd.DataFrame:
        items = self._never_used
        return items.loc[list(map(self.agent.can_switch_off, items.kind, items["name"]))]

    @cached_property
    def items(self) -> pd.DataFrame:
        """Those to switch off: the ones that enough chats were offered or, with none such, all."""
        items = self._switchable
        return items[items.chats >= ENOUGH_CHATS] if self.is_sure else items

    @property
    def is_sure(self) -> bool:
        """Whether enough chats were offered some item. With few chats, none need be sized."""
        has_enough = self._logged.conversation_id.nunique() >= ENOUGH_CHATS
        return has_enough and bool((self._switchable.chats >= ENOUGH_CHATS).any())

    @property
    def too_new(self) -> int:
        """The unused items that stay, since too few chats were offered them."""
        return len(self._switchable) - len(self.items)

    @property
    def without_setting(self) -> int:
        """Those that stay, since no setting is known to remove them."""
        return len(self._never_used) - len(self._switchable)

    @property
    def skills_as_a_whole(self) -> pd.DataFrame:
        """The list of Skills, where the log does not size them one by one."""
        return self.offered[self.offered["name"] == SKILL_LISTING].dropna(subset="tokens")

    @property
    def has_definitions(self) -> bool:
        """Whether the log holds the definitions of the agent's own tools."""
        return bool((self._logged.definition & (self._logged.kind == "tool")).any())

    @property
    def names(self) -> dict[str, list[str]]:
        """By kind. A server with instructions has its true name, which only those give."""
        servers = self._logged.dropna(subset="server").groupby("name").server.last()
        true_name = self.items["name"].map(servers).where(self.items.kind == "mcp")
        kinds = self.items.kind.mask(true_name.notna(), "mcp_with_instructions")
        names = self.items["name"].mask(true_name.notna(), true_name)
        return {str(kind): sorted(own) for kind, own in names.groupby(kinds)}

    @property
    def has_own_names(self) -> bool:
        """A share file has neutral ones, which no setting would find."""
        return not (self.whole.files["source"] == share.AGENT.source).any()

    @cached_property
    def tokens(self) -> Floats:
        """What the `items` take in each row's prompt."""
        return self._tokens_of(self.items)

    @cached_property
    def tool_tokens(self) -> Floats:
        """The part of that which defines tools. A server's instructions are no part of it."""
        tools, servers = (self.items[self.items.kind == kind] for kind in ("tool", "mcp"))
        logged = self._logged.merge(servers[ITEM])
        share = logged.tokens[logged.definition].sum() / max(logged.tokens.sum(), 1)
        return self._tokens_of(tools) + float(share) * self._tokens_of(servers)

    def _tokens_of(self, items: pd.DataFrame) -> Floats:
        rows = self.rows
        if items.empty:
            return np.zeros(len(rows))
        by_request = self._start.tokens_of(items)
        by_seq = by_request.set_axis(diagnosed(self.whole).seq[by_request.index])
        tokens: Floats = rows.seq.map(by_seq).fillna(0).round().to_numpy(float)
        # A summarising call that sends the chat again has that chat's start.
        return np.where(rows.resends, tokens[rows.previous], tokens)
