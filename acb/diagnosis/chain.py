"""How each request stands to the one before it: what it lost, where its read stopped, and what came between."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from acb.account import previous_places
from acb.agents import agent_of
from acb.providers import EFFORT_KEEPS_CACHE, maker

# What a log or the provider says has changed, and the cause that this is.
STATED = {
    "model_changed": "model_switch",
    "system_changed": "prefix_changed",
    "tools_changed": "prefix_changed",
    "messages_changed": "history_rewritten",
    "params_changed": "parameters",
}
# The most specific first: an upgrade is also a resume, and a resume also opens a turn.
TRIGGERS = (
    *("fallback", "fork", "upgrade", "model", "effort", "speed", "rollback", "resume", "microcompact"),
    *("tool_search", "tools_changed", "skill", "api_error", "interrupt", "new_turn"),
)
REBUILDS_PREFIX = ["upgrade", "resume", "tool_search", "tools_changed"]
USUAL_SPEEDS = ("standard", "default", "auto")
ANTHROPIC_NAME = r"claude-[a-z0-9-]+"  # clouds and routers add a prefix or a suffix
NEAR_TOKENS = 256  # a read this close to a place stops there
FURTHEST_BACK = 6  # requests, when we look for the earlier prompt that a read stops at
COARSE_STEP = 1024  # tokens. Reads in larger steps would fit some earlier prompt by chance
STORING_SECONDS = 10  # on the public accounts, a write is hardly ever missed once it is this old


def previous(rows: pd.DataFrame, values: pd.Series) -> pd.Series:
    """The value at the chat request whose prompt each row could have reused."""
    places = rows["previous_place"] if "previous_place" in rows else previous_places(rows)
    return pd.Series(values.array.take(np.asarray(places), allow_fill=True), rows.index, copy=False)


def opens_turn(rows: pd.DataFrame) -> pd.Series:
    """Where the source has no turns, each request is one."""
    turns = codes(rows.turn_id)
    return (turns < 0) | (turns != previous(rows, turns))


def codes(values: pd.Series) -> pd.Series:
    """A number for each distinct value, which is quicker to compare and to group by. Blank is -1."""
    return pd.Series(pd.factorize(values)[0], values.index)


def for_each(values: pd.Series, function: Callable[[Any], Any]) -> pd.Series:
    """`function` of each value, called once per distinct one. A blank is passed as an empty string."""
    places, distinct = pd.factorize(values)
    return pd.Series([*map(function, distinct), function("")]).take(places).set_axis(values.index)


def _changed(rows: pd.DataFrame, values: pd.Series) -> pd.Series:
    """Both this request and the one before name a value, and the two differ."""
    now = codes(values)
    if now.max() < 1:
        return now > 0
    before = previous(rows, now)
    return (now != before) & (now >= 0) & (before >= 0)


def _roles(rows: pd.DataFrame) -> pd.DataFrame:
    """What kind of request each one is, and which way it went."""
    read, claude_code = rows.cached_tokens.astype(float), rows["source"].isin(["claude_code"])
    self_built = for_each(rows["source"], lambda source: agent_of(source).builds_prompt)
    is_claude = for_each(rows.model, lambda model: maker(model) == "anthropic")
    # Claude Code reaches another maker's model only through something that translates its requests.
    translated = claude_code & for_each(rows.model, lambda model: maker(model) not in ("anthropic", None))
    named_by_anthropic = for_each(rows.model, lambda model: bool(re.fullmatch(ANTHROPIC_NAME, model)))
    return pd.DataFrame(
        {
            "chat": codes(rows.conversation_id),
            "cache": codes(codes(rows.model) * (len(rows) + 1) + codes(rows.provider)),  # one per model and provider
            "read": read,
            "unmeasured": read.isna() | (rows.grain == "turn") | rows.estimated,
            "side_call": rows.purpose != "chat",
            "opens_chat": rows["first"],
            "opens_turn": opens_turn(rows),
            "has_turns": rows.turn_id.notna(),
            "new_summary": rows.after_summary,
            "self_built": self_built,
            "claude_code": claude_code,
            "moves_context": rows["source"].isin(["opensquilla"]),  # each turn, to just before the user's newest words
            "is_claude": is_claude,
            "translated": translated,
            "gateway": rows.gateway | translated,
            "at_anthropic": self_built & named_by_anthropic & rows.provider.isin(["anthropic"]) & ~rows.gateway,
            "stated": for_each(rows.stated_cause, lambda said: STATED.get(said, "")),
            "prefix_kept": rows.prefix_kept,
        }
    )


def _losses(rows: pd.DataFrame, found: pd.DataFrame, big_share: float) -> pd.DataFrame:
    """What each request could have reused, and did not."""
    before = previous(rows, rows.prompt_tokens.where(rows.calls.eq(1).fillna(False) & ~rows.estimated))
    reusable = before.clip(upper=rows.prompt_tokens)
    shortfall = reusable - found.read
    too_small = (reusable < found.minimum) & (found.read == 0)  # the provider would not have kept it
    lost = shortfall.mask((shortfall <= found.rounding) | too_small, 0)
    return pd.DataFrame(
        {
            "prompt_before": before,
            "lost": lost,
            "compared": lost.notna() & ~(found.unmeasured | found.side_call | found.opens_chat | found.new_summary),
            "big_loss": (lost > 0) & (lost >= big_share * reusable),
            "shrank": rows.prompt_tokens <= before,
            "collapsed": rows.prompt_tokens <= (1 - big_share) * before,
        }
    )


def _most_specific(events: str) -> int:
    return min((TRIGGERS.index(name) for name in events.split() if name in TRIGGERS), default=len(TRIGGERS))


def _between(rows: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """What happened since the request before. `switched`: the provider now looks in another cache."""
    speed, tier = (
        for_each(rows[name], lambda speed: "" if speed in USUAL_SPEEDS else speed) for name in ("speed", "service_tier")
    )
    seen = {
        "model": _changed(rows, rows.model) | _changed(rows, rows.provider),
        "effort": _changed(rows, rows.effort),
        "speed": _changed(rows, speed) | _changed(rows, tier),
        "upgrade": _changed(rows, rows.version),
        "new_turn": found.opens_turn & found.has_turns,
    }
    rank = for_each(rows.events, _most_specific).to_numpy()
    for name, happened in seen.items():
        rank = np.where(happened, np.minimum(rank, TRIGGERS.index(name)), rank)
    event = pd.Series([*TRIGGERS, ""], dtype="str").take(rank).set_axis(rows.index)
    event = event.mask(found.opens_chat | found.side_call, "")
    # Claude Code keeps its cache over a change of effort on newer models, and over all but the first use of fast mode.
    any_effort = found.claude_code & for_each(rows.model, lambda model: bool(re.match(EFFORT_KEEPS_CACHE, model)))
    any_speed = found.claude_code & (previous(rows, speed.isin(["fast"]).groupby(found.chat).cumsum()) > 0)
    return pd.DataFrame(
        {
            "switched": seen["model"] | (seen["effort"] & ~any_effort) | (seen["speed"] & ~any_speed),
            "event": event,
            "named_event": ~event.isin(["", "new_turn"]),
            "gap": (rows.time - previous(rows, rows.time)).dt.total_seconds(),
            "days": (rows.time - rows.time.min()) / pd.Timedelta(days=1),
        }
    )


def _requests_back(rows: pd.DataFrame, found: pd.DataFrame) -> Any:
    """For a loss that reads just what an earlier request sent, how many requests ago that was. Else 0."""
    places, read = rows.previous_place.to_numpy(), found.read.to_numpy()
    least = (rows.prompt_tokens - found.rounding.clip(upper=COARSE_STEP)).to_numpy(float)
    most = (rows.prompt_tokens + rows.output_tokens.fillna(0)).to_numpy(float)  # some providers store the reply too
    back, earlier = np.zeros(len(rows), int), places
    for count in range(2, FURTHEST_BACK + 1):
        earlier = np.where(earlier < 0, -1, places[earlier])
        back[(back == 0) & (earlier >= 0) & (least[earlier] <= read) & (read <= most[earlier])] = count
    return back * (found.lost > 0).to_numpy()


def _places(rows: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """Where the read stopped."""
    prompt, losing = rows.prompt_tokens.mask(found.side_call), found.lost > 0
    first_prompt = prompt.groupby(found.chat).transform("min")
    shared = found.read.where(found.opens_chat & (found.read > 0)).groupby(found.chat).transform("max")
    in_prefix = found.read < first_prompt - found.rounding
    highest_floor = found.read.where(in_prefix & losing).groupby(found.chat).transform("max")
    at_last_marker = (found.read > shared + NEAR_TOKENS) & (found.read >= highest_floor - NEAR_TOKENS)
    last_turn_prompt = previous(rows, prompt.where(found.opens_turn).groupby(found.chat).ffill())
    turn = found.opens_turn.mask(found.side_call, False).groupby(found.chat).cumsum()
    reasoning = previous(rows, rows.reasoning_tokens.astype(float).groupby([found.chat, turn]).cumsum())
    at_last_turn = found.read >= last_turn_prompt - found.rounding - NEAR_TOKENS
    stored = previous(rows, found.read + rows.cache_write_tokens.astype(float))
    read_moved, back = found.read - previous(rows, found.read), _requests_back(rows, found)
    return pd.DataFrame(
        {
            "first_prompt": first_prompt,
            "last_turn_prompt": last_turn_prompt,
            "read_moved": read_moved,
            "requests_back": back,
            "in_prefix": in_prefix,
            # A chat's first request reads what all chats share. Claude Code's last marker before the messages
            # ends its system prompt, so a read that gets there shows that the system prompt and the tools held.
            "past_system": found.claude_code & at_last_marker & ~found.event.isin(REBUILDS_PREFIX),
            # The read holds all that the request before stored. The rest came after its last cache marker.
            "unstored_tail": found.is_claude & losing & (stored > 0) & (found.read >= stored),
            "too_soon": ~found.opens_turn & (back == 2) & (found.gap < STORING_SECONDS),
            # Only the last turn is lost, and that turn held reasoning, which agents leave out once it is over.
            "dropped_reasoning": found.opens_turn & found.has_turns & (reasoning > 0) & at_last_turn & (found.read > 0),
        }
    )


def signs(rows: pd.DataFrame, terms: pd.DataFrame, big_share: float) -> pd.DataFrame:
    """The cache's `terms`, and the evidence about each request, as named columns for the rules."""
    found = pd.concat([_roles(rows), terms], axis=1)
    found = pd.concat([found, _losses(rows, found, big_share), _between(rows, found)], axis=1)
    return pd.concat([found, _places(rows, found)], axis=1)
