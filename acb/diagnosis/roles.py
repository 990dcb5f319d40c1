"""What kind of request each row is, which way it went, and which conversation it served."""

import re

import pandas as pd

from acb.agents import agent_of
from acb.diagnosis.chain import opens_turn
from acb.providers import OWN_MODELS, UNNAMED, maker

# What a log or the provider says has changed, and our name for that.
STATED = {
    "model_changed": "model_switch",
    "system_changed": "prefix_changed",
    "tools_changed": "prefix_changed",
    "messages_changed": "history_rewritten",
    "params_changed": "parameters",
}
# A model's name on Anthropic's own API. Clouds and routers add a prefix or a suffix.
ANTHROPIC_NAME = r"claude-[a-z0-9-]+"


def is_exported(rows: pd.DataFrame) -> pd.Series:
    exported: pd.Series = (rows["source"] == "export") & rows.conversation_id.isna()
    return exported


def roles(rows: pd.DataFrame) -> pd.DataFrame:
    """What kind of request each one is, and which way it went.

    chat           A number from 1 for each conversation id. Rows with no id have 0.
    cache          A number for each model at each provider, since each has its own cache.
    cached_as      The model whose cache rules hold. If the log names none, the provider's own.
    read           `cached_tokens` as a float, NaN where the log has no figure.
    unmeasured     There is no cache figure, only a turn's sum, or only the app's estimate.
    exported       It is from a usage export, and in no conversation.
    side_call      It is not part of the conversation: a title or a summary, for example.
    opens_turn     It is the first request of its turn.
    has_turns      The source says which turn it belongs to.
    self_built     The agent makes the whole prompt itself, so a change in it is not the user's.
    claude_code    The agent is Claude Code.
    has_router     The agent can choose a model for each turn by itself.
    moves_context  Each turn, the agent moves its context message to just before the newest words.
    is_claude      The model is one of Anthropic's.
    translated     Claude Code used another maker's model, so something translated its requests.
    gateway        The log shows a gateway, or the request was translated.
    at_anthropic   A self-built prompt went straight to Anthropic's own API.
    stated         The change that the log or the provider names, as in STATED. Else "".
    """
    building = [source for source in rows.source.unique() if agent_of(source).builds_prompt]
    self_built = rows.source.isin(building)
    routing = [source for source in rows.source.unique() if agent_of(source).has_router]
    claude_code = rows.source == "claude_code"

    cached_as = implied_models(rows)
    makers = cached_as.map(maker)
    is_claude = makers == "anthropic"
    translated = claude_code & makers.notna() & ~is_claude

    own_names = [model for model in rows.model.unique() if re.fullmatch(ANTHROPIC_NAME, model)]
    own_api = rows.model.isin(own_names) & (rows.provider == "anthropic") & ~rows.gateway

    return pd.DataFrame(
        {
            "chat": pd.factorize(rows.conversation_id)[0] + 1,
            "cache": rows.groupby(["model", "provider"], sort=False, dropna=False).ngroup(),
            "cached_as": cached_as,
            "read": rows.cached_tokens.astype(float),
            "unmeasured": rows.cached_tokens.isna() | (rows.grain == "turn") | rows.estimated,
            "exported": is_exported(rows),
            "side_call": rows.purpose != "chat",
            "opens_turn": opens_turn(rows),
            "has_turns": rows.turn_id.notna(),
            "self_built": self_built,
            "claude_code": claude_code,
            "has_router": rows.source.isin(routing),
            "moves_context": rows.source == "opensquilla",
            "is_claude": is_claude,
            "translated": translated,
            "gateway": rows.gateway | translated,
            "at_anthropic": self_built & own_api,
            "stated": rows.stated_cause.map(STATED).astype("str").fillna(""),
        }
    )


def implied_models(rows: pd.DataFrame) -> pd.Series:
    """Each model, or where the log names none, the provider's own. A gateway may serve any."""
    own = {source: agent_of(source).own_provider for source in rows.source.unique()}
    provider = rows.provider.fillna(rows.source.map(own)).str.lower()
    implied = provider.map(OWN_MODELS).mask(rows.gateway).fillna(UNNAMED)
    return rows.model.mask(rows.model == UNNAMED, implied)


def conversations_served(rows: pd.DataFrame, conversations: pd.DataFrame) -> pd.DataFrame:
    """The conversation that each request belongs to or, for a side call, the one that it serves.

    number    That conversation's number, as in reports.
    session   The number of its main chat. A main chat has its own number.
    subagent  That conversation is a subagent's.
    """
    chats = conversations.set_index("conversation_id")
    parents = _parents(conversations)
    main_chats = {name: _main_chat(name, parents) for name in chats.index}
    served = rows.conversation_id.fillna(rows.for_conversation)
    return pd.DataFrame(
        {
            "number": served.map(chats.number).astype("Int64"),
            "session": served.map(main_chats).map(chats.number).astype("Int64"),
            "subagent": served.isin(chats.index[chats.subagent]),
        }
    )


def _parents(conversations: pd.DataFrame) -> dict[str, str]:
    """The id of each subagent's parent. If we lack that chat, its session's first main chat."""
    main_chats = conversations[~conversations.subagent]
    first_in_session = main_chats.groupby("session_id").conversation_id.first()
    subagents = conversations[conversations.subagent].set_index("conversation_id")
    is_known = subagents.parent_id.isin(conversations.conversation_id)
    parents = subagents.parent_id.where(is_known, subagents.session_id.map(first_in_session))
    return dict(parents.dropna())


def _main_chat(name: str, parents: dict[str, str]) -> str:
    """Follow the parents up to the top. A damaged log can lead in a circle."""
    seen = set()
    while name in parents and name not in seen:
        seen.add(name)
        name = parents[name]
    return name
