"""The frame `conversations`: what the reader said of each, and what its rows add up to."""

from base64 import b32encode
from hashlib import sha256

import pandas as pd

from acb.readers.history import History
from acb.readers.to_account.projects import project_names
from acb.readers.to_account.request_frame import COUNTS, ORIGIN
from acb.readers.to_account.typed_columns import printable_names

STATED_TOTALS = ["turns", "hit_rate", "window_tokens"]
OWN_NAMES = ["title", "card", "configuration_name"]  # private: nothing that is shared has them
STATED_FACTS = [
    *OWN_NAMES,
    "parent_id",
    "subagent",
    "resends_thinking",
    "folder",
    "home",
    *ORIGIN,
    *STATED_TOTALS,
]
UNIQUE_ID_LENGTH = 16  # a shorter id, such as a table's "1", can be in two histories


def stated_facts(history: History) -> pd.DataFrame:
    """What the reader said of each conversation, by id."""
    chats = history.conversations.values()
    ids = pd.Index(list(history.conversations), dtype="str", name="conversation_id")
    facts = pd.DataFrame([chat.facts for chat in chats], index=ids, columns=STATED_FACTS)
    facts["folder"] = printable_names(facts.folder)
    named_by_folder = facts.folder.map(project_names(facts.folder.dropna()))
    facts["project"] = facts.project.where(facts.project.notna(), named_by_folder)
    facts["source"] = [chat.facts.get("source", chat.history.source) for chat in chats]
    facts["own_id"] = [chat.id for chat in chats]  # before a merge renamed it
    facts["parent_id"] = facts.parent_id.astype("str")
    for name in [*OWN_NAMES, *ORIGIN]:
        facts[name] = printable_names(facts[name])
    return facts


def _request_totals(chat: pd.DataFrame) -> pd.DataFrame:
    """What each conversation's chat requests add up to."""
    rated = chat[chat.cached_tokens.notna() & ~chat.estimated].groupby("conversation_id")
    single_calls = chat[chat.calls.eq(1).fillna(False)].groupby("conversation_id")
    totals = {
        "started": chat.groupby("conversation_id").time.min(),
        "requests": chat.calls.fillna(1).groupby(chat.conversation_id).sum(),
        "turns": rated.turn_id.nunique(),
        "hit_rate": rated.cached_tokens.sum().astype(float) / rated.prompt_tokens.sum(),
        "window_tokens": single_calls.prompt_tokens.last(),
    }
    return pd.DataFrame(totals)


def _message_totals(messages: pd.DataFrame, chat: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    """Missing throughout if the messages were not read."""
    if messages.empty:
        return pd.DataFrame(float("nan"), ids, ["messages", "think_share", "tool_share"])
    stored = messages.groupby("conversation_id")
    think_chars = stored.think_chars.sum()
    # The log withholds the thinking where most of its blocks are empty, or where it has fewer
    # characters than reported tokens.
    thinking = messages[messages.think_blocks > 0]
    empty_share = thinking.think_chars.eq(0).groupby(thinking.conversation_id).mean()
    is_mostly_empty = empty_share.reindex(think_chars.index) > 0.5
    think_tokens = chat.groupby("conversation_id").reasoning_tokens.sum()
    is_too_short = think_chars < think_tokens.astype(float).reindex(think_chars.index)
    totals = {
        "messages": stored.size().reindex(ids, fill_value=0),
        "think_share": (think_chars / stored.chars.sum()).mask(is_mostly_empty | is_too_short),
        "tool_share": stored.has_tools.mean(),
    }
    return pd.DataFrame(totals, index=ids)


def _short_id(own_id: str, started: pd.Timestamp) -> str:
    """A letter comes first, so that it is never taken for a number."""
    seed = own_id if len(own_id) >= UNIQUE_ID_LENGTH else f"{own_id} {started}"
    digest = sha256(seed.encode(errors="replace")).digest()
    return "c" + b32encode(digest).decode()[:6].lower()


def conversation_frame(
    stated: pd.DataFrame, requests: pd.DataFrame, messages: pd.DataFrame
) -> pd.DataFrame:
    ids = stated.index
    needed = ["conversation_id", "time", "turn_id", "calls", "estimated", "reasoning_tokens"]
    chat = requests.loc[requests.purpose == "chat", needed + COUNTS]
    paid = _request_totals(chat).reindex(ids)
    for name in STATED_TOTALS:  # the source's own figure wins
        paid[name] = stated[name].astype(float).fillna(paid[name].astype(float))
    said = _message_totals(messages, chat, ids)
    columns = {
        "title": stated.title,
        "parent_id": stated.parent_id,
        "subagent": stated.subagent.eq(True),
        "resends_thinking": stated.resends_thinking.astype("boolean"),
        "started": paid.started,
        "requests": paid.requests.fillna(0).astype("int64"),
        "turns": paid.turns.fillna(0).astype("int64"),
        "hit_rate": paid.hit_rate,
        "window_tokens": paid.window_tokens.astype("Int64"),
        "messages": said.messages.astype("Int64"),
        "think_share": said.think_share,
        "tool_share": said.tool_share,
        "short_id": pd.array(list(map(_short_id, stated.own_id, paid.started)), dtype="str"),
        **{name: stated[name] for name in ORIGIN},
        "home": stated.home.astype("str"),
        "card": stated.card,
        "configuration_name": stated.configuration_name,
    }
    rows = pd.DataFrame(columns).sort_values("started", kind="stable").reset_index()
    rows.insert(1, "number", rows.index + 1)
    return rows
