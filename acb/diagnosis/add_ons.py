"""The signs that a loss comes from what the user added to the agent: a hook or an extension."""

import re

import pandas as pd

from acb.agents import agent_of
from acb.agents.claude_code import HOOK_BUG
from acb.diagnosis.blame import has_bug
from acb.diagnosis.chain import logged, previous
from acb.diagnosis.chance import PATTERN

# These events leave the earlier messages as they were.
HARMLESS = ["new_turn", "skill", "interrupt", "api_error"]
# An MCP server cannot edit a prompt. The second form is that of a share file.
NO_EXTENSION = r"mcp__|mcp-\d+:|unknown$"


def add_ons(rows: pd.DataFrame) -> pd.DataFrame:
    """What points to a hook or an extension.

    by_hook         It opens a turn, and the read stops short of what a hook added in the last one.
    extension       The extension's tool that this loss follows, or that began its run. Else "".
    extension_edit  The prompt shrank or changed with that tool.
    """
    in_doubt = rows.compared & ~rows.switched & ~rows.outlived & ~rows.prefix_kept
    extension, edit = _by_extension(rows, in_doubt)
    return pd.DataFrame(
        {"by_hook": _by_hook(rows, in_doubt), "extension": extension, "extension_edit": edit}
    )


def _by_hook(rows: pd.DataFrame, in_doubt: pd.Series) -> pd.Series:
    """Claude Code sends a tool hook's context in one form in mid-turn, and in another after it."""
    turn = (rows.opens_turn & ~rows.side_call).groupby(rows.chat).cumsum()
    with_hook = rows.prompt_tokens.astype(float).where(logged(rows, "hook") & ~rows.opens_turn)
    by_turn = [rows.chat, turn]
    first_with_hook = previous(rows, with_hook.groupby(by_turn).cummin().groupby(by_turn).ffill())

    in_messages = (rows.stated == "history_rewritten") | ((rows.stated == "") & (rows.read > 0))
    opening = in_doubt & rows.claude_code & rows.opens_turn & rows.event.isin(HARMLESS)
    hooked = opening & first_with_hook.notna()
    fits = hooked & (rows.lost > 0) & in_messages & (rows.read < first_with_hook)

    def in_version(flags: pd.Series) -> pd.Series:
        return flags.groupby(rows.version, dropna=False).transform("sum")

    # Without the known bug, the turns that had no hook must show that they fare better.
    plain = opening & ~hooked
    plain_hits = in_version(plain & (rows.lost == 0))
    stands_out = (
        (in_version(fits) >= PATTERN)
        & (plain_hits >= PATTERN)
        & (plain_hits > in_version(plain) / 2)
    )
    is_usual = in_version(fits) > in_version(hooked) / 2
    return fits & is_usual & (has_bug(rows, HOOK_BUG) | stands_out)


def _extension_tools(rows: pd.DataFrame) -> pd.Series:
    """The first tool not the agent's own, of those that were changed or whose results came."""
    changed = rows.stated_change.where(rows.stated_cause == "tools_changed").fillna("")
    names = changed.str.findall(r"(?<= [-+~])[^\s,]+").str.join(" ").astype("str")
    tools = names + " " + rows.tools.fillna("")
    found = pd.Series("", rows.index)
    for source in rows.source.unique():
        if own := agent_of(source).own_tools.split():
            lists = tools[rows.source == source]
            added = {names: _first_added(names, own) for names in lists.unique()}
            found.loc[lists.index] = lists.map(added)
    return found


def _first_added(names: str, own: list[str]) -> str:
    added = (name for name in names.split() if name.lower() not in own)
    return next((name for name in added if not re.match(NO_EXTENSION, name)), "")


def _by_extension(rows: pd.DataFrame, in_doubt: pd.Series) -> tuple[pd.Series, pd.Series]:
    """A miss can follow any tool by chance, so we ask for an edit, or for a run of misses."""
    tool = _extension_tools(rows)
    follows = in_doubt & (rows.lost > 0) & (tool != "") & rows.event.isin(["", "tools_changed"])
    edit = follows & (rows.shrank | rows.stated.isin(["prefix_changed", "history_rewritten"]))

    is_first_call = ~pd.DataFrame({"chat": rows.chat, "tool": tool}).duplicated()
    was_working = previous(rows, ((rows.read > 0) & ~rows.big_loss).astype(float)) == 1
    begins = follows & rows.big_loss & (edit | (is_first_call & was_working))
    goes_on = in_doubt & rows.big_loss & ~rows.named_event

    run = [rows.chat, (~rows.side_call & (begins | ~goes_on)).groupby(rows.chat).cumsum()]
    in_run = begins.groupby(run).transform("any") & (begins | goes_on)
    in_long_run = in_run & (in_run.groupby(run).transform("sum") >= PATTERN)
    began_with = tool.where(begins).groupby(run).transform("first")
    return tool.where(edit, began_with.where(in_long_run, "")), edit
