"""Where in the prompt each read stopped. A cache is read from the start up to the first change."""

import pandas as pd

from acb.diagnosis.chain import previous

# A read within this many tokens of a place stops at that place.
NEAR_TOKENS = 256
# How many requests we go back to find the earlier prompt that a read stops at.
FURTHEST_BACK = 6
# Reads that move in steps of more tokens than this would fit some earlier prompt by chance.
COARSE_STEP = 1024
# The most tokens that we take a chat to start with. On the public accounts the most is 80,000.
LARGEST_START = 100_000
# On the public accounts, a write is hardly ever missed once it is this many seconds old.
STORING_SECONDS = 10
# After these events, Claude Code builds its system prompt or its tools anew.
REBUILDS_PREFIX = ["upgrade", "resume", "tool_search", "tools_changed"]


def chat_starts(rows: pd.DataFrame) -> pd.DataFrame:
    """How each row's chat began. A chat that resumes or forks another shares its beginning.

    inherits      The log lacks the chat's beginning.
    usual_start   The median tokens of a first prompt, in this agent's main chats or its subagents.
    first_prompt  The tokens of the chat's smallest prompt. If it inherits, at most `usual_start`.
    """
    family = _families(rows)
    is_earliest = ~rows.side_call & ~family.mask(rows.side_call).duplicated()
    is_beginning = rows["first"] & (rows.step.fillna(0) == 0) & (rows.events != "resume")
    inherits = (is_earliest & ~is_beginning).groupby(family).transform("any").astype(bool)

    prompt = rows.prompt_tokens.astype(float).mask(rows.side_call)
    is_plain_request = (rows.calls.fillna(0) == 1) & ~rows.after_summary
    start = prompt.where(is_earliest & is_beginning & is_plain_request)
    usual_start = start.groupby([rows.source, rows.subagent]).transform("median").round()

    smallest = prompt.groupby(family).transform("min")
    at_most = usual_start.fillna(LARGEST_START).clip(upper=LARGEST_START)
    return pd.DataFrame(
        {
            "inherits": inherits,
            "usual_start": usual_start,
            "first_prompt": smallest.mask(inherits & (at_most < smallest), at_most),
        }
    )


def _families(rows: pd.DataFrame) -> pd.Series:
    """A number that a chat shares with the chats that resume or fork it."""
    links = pd.DataFrame({"chat": rows.chat, "parent": previous(rows, rows.chat)})
    branches = links[~rows.side_call].drop_duplicates("chat").dropna().astype(int)
    family = {chat: chat for chat in rows.chat.unique()}
    for chat, parent in zip(branches.chat, branches.parent, strict=True):
        family[chat] = family[parent]
    return rows.chat.map(family)


def read_stops(rows: pd.DataFrame) -> pd.DataFrame:
    """Where the read stopped.

    last_turn_prompt   The prompt tokens with which the turn of the request before opened.
    read_moved         The tokens read, less those that the request before read.
    requests_back      For a loss that reads just what an earlier request sent: how many requests
                       ago that was. Else 0.
    in_prefix          The read stopped short of the chat's first prompt.
    past_system        In Claude Code, the read shows that the system prompt and the tools held.
    unstored_tail      Claude read all that the request before had stored. The rest of that prompt
                       came after its last cache marker.
    too_soon           In mid-turn, it lost only what was sent seconds ago and not yet stored.
    dropped_reasoning  It opens a turn, and reads up to the last turn, which held reasoning. Agents
                       leave a turn's reasoning out once the turn is over.
    """
    in_prefix = rows.read < rows.first_prompt - rows.rounding
    requests_back = _requests_back(rows)
    stored = previous(rows, rows.read + rows.cache_write_tokens.astype(float))

    starts_turn = rows.opens_turn & ~rows.side_call
    turn_prompt = rows.prompt_tokens.where(starts_turn).groupby(rows.chat).ffill()
    last_turn_prompt = previous(rows, turn_prompt)
    reaches_last_turn = rows.read >= last_turn_prompt - rows.rounding - NEAR_TOKENS

    turn = starts_turn.groupby(rows.chat).cumsum()
    turn_reasoning = rows.reasoning_tokens.astype(float).groupby([rows.chat, turn]).cumsum()
    follows_reasoning = rows.opens_turn & rows.has_turns & (previous(rows, turn_reasoning) > 0)

    return pd.DataFrame(
        {
            "last_turn_prompt": last_turn_prompt,
            "read_moved": rows.read - previous(rows, rows.read),
            "requests_back": requests_back,
            "in_prefix": in_prefix,
            "past_system": _past_system(rows, in_prefix),
            "unstored_tail": rows.is_claude & (rows.lost > 0) & stored.between(1, rows.read),
            "too_soon": ~rows.opens_turn & (requests_back == 2) & (rows.gap < STORING_SECONDS),
            "dropped_reasoning": follows_reasoning & reaches_last_turn & (rows.read > 0),
        }
    )


def _requests_back(rows: pd.DataFrame) -> pd.Series:
    # A read of a whole prompt lies between these two. Some providers store the reply too.
    least = previous(rows, rows.prompt_tokens - rows.rounding.clip(upper=COARSE_STEP))
    most = previous(rows, rows.prompt_tokens + rows.output_tokens.astype(float).fillna(0))

    back = pd.Series(0, rows.index)
    for count in range(2, FURTHEST_BACK + 1):
        least = previous(rows, least)
        most = previous(rows, most)
        back = back.mask((back == 0) & rows.read.between(least, most), count)
    return back.where(rows.lost > 0, 0)


def _past_system(rows: pd.DataFrame, in_prefix: pd.Series) -> pd.Series:
    """Whether the read reached Claude Code's last cache marker before the messages.

    That marker ends the system prompt. We take it to be the furthest place in the prefix at which
    the chat's losses stop, if that lies past the part that all chats share. A chat's first request
    shows the shared part, since it can read nothing else.
    """
    family = _families(rows)
    reads_shared_part = rows["first"] & ~rows.inherits & (rows.read > 0)
    shared = rows.read.where(reads_shared_part).groupby(family).transform("max")
    marker = rows.read.where(in_prefix & (rows.lost > 0)).groupby(family).transform("max")
    reaches_marker = (rows.read > shared + NEAR_TOKENS) & (rows.read >= marker - NEAR_TOKENS)
    return rows.claude_code & reaches_marker & ~rows.event.isin(REBUILDS_PREFIX)
