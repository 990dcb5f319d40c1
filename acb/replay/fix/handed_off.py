"""Hand-offs. No log shows one, so we join the chats that look like it and seek a threshold."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import Diagnosed
from acb.replay.fix.changes import NEAR, TWICE, Change
from acb.replay.fix.new_settings import SettingsLog
from acb.replay.runs import replays

# A chat that starts this soon after another may have been handed off.
NEXT_CHAT = pd.Timedelta(minutes=15)


def _pairs(rows: pd.DataFrame, start: datetime) -> pd.DataFrame:
    """The last request of each long chat since `start`, and the `row` that opens the next chat."""
    is_main = (rows.purpose == "chat") & ~rows.subagent
    main = rows[is_main & (rows.time >= start)].fillna({"project": ""})
    ends = main.groupby("conversation_id").tail(1)
    ends = ends[ends.prompt_tokens >= NEAR * main.prompt_tokens.max()]
    openings = main[main["first"]].reset_index(names="row")
    pairs = pd.merge_asof(
        ends.sort_values("time"),
        openings[["time", "source", "project", "row", "conversation_id"]].sort_values("time"),
        on="time",
        by=["source", "project"],
        direction="forward",
        tolerance=NEXT_CHAT,
        allow_exact_matches=False,
        suffixes=("", "_next"),
    )
    return pairs.dropna(subset="row").drop_duplicates("row").astype({"row": int})


def _as_summarised(whole: Account, pairs: pd.DataFrame) -> Account:
    """The history with each pair of chats joined into one, as if by a summary."""
    first_chats: dict[str, str] = {}
    for chat, next_chat in zip(pairs.conversation_id, pairs.conversation_id_next, strict=True):
        first_chats[next_chat] = first_chats.get(chat, chat)
    rows = whole.requests.copy()
    rows["conversation_id"] = rows.conversation_id.replace(first_chats)
    rows.loc[pairs.row, "first"] = False
    rows.loc[pairs.row, "after_summary"] = True
    rows.loc[pairs.row, "previous_seq"] = pairs.seq.to_numpy()
    return Diagnosed.of(replace(whole, requests=rows))


def changes_if_handed_off(account: Account, start: datetime) -> Iterator[Change]:
    pairs = _pairs(account.whole().requests, start)
    if len(pairs) < TWICE:
        return
    for replay in replays(_as_summarised(account.whole(), pairs)):
        for change in SettingsLog(replay, account).changes(start):
            yield change._replace(name="handoff") if change.name == "threshold" else change
