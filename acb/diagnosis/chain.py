"""How each request stands to the one before it: what it lost, where its read stopped, and what came
between."""

import re
from typing import Any

import numpy as np
import pandas as pd

from acb.account import previous_places
from acb.agents import agent_of
from acb.diagnosis.arrays import (
    Arrays,
    Columns,
    codes,
    extreme,
    first_of,
    for_each,
    or_zero,
    within,
)
from acb.diagnosis.causes import TRIGGERS
from acb.providers import EFFORT_KEEPS_CACHE, maker

# What a log or the provider says has changed, and the cause that this is.
STATED = {
    "model_changed": "model_switch",
    "system_changed": "prefix_changed",
    "tools_changed": "prefix_changed",
    "messages_changed": "history_rewritten",
    "params_changed": "parameters",
}
REBUILDS_PREFIX = ["upgrade", "resume", "tool_search", "tools_changed"]
USUAL_SPEEDS = ("standard", "default", "auto")
ANTHROPIC_NAME = r"claude-[a-z0-9-]+"  # clouds and routers add a prefix or a suffix
NEAR_TOKENS = 256  # a read this close to a place stops there
FURTHEST_BACK = 6  # requests, when we look for the earlier prompt that a read stops at
COARSE_STEP = 1024  # tokens. Reads in larger steps would fit some earlier prompt by chance
LARGEST_START = 100_000  # tokens. The largest on the public accounts is 80,000
STORING_SECONDS = 10  # on the public accounts, a write is hardly ever missed once it is this old


def linked(requests: pd.DataFrame) -> Arrays:
    """The requests as arrays, each with its own `place` among them and its `previous_place`."""
    return Arrays(requests).add(
        place=np.arange(len(requests)), previous_place=previous_places(requests)
    )


def previous(s: Arrays | pd.DataFrame, values: Any) -> Any:
    """The value at the chat request whose prompt each row could have reused. NaN if there is
    none."""
    return np.append(values, np.nan)[s.previous_place]


def opens_turn(s: Arrays) -> Any:
    """Where the source has no turns, each request is one."""
    return s.turn_id.isna() | (s.turn_id.codes != previous(s, s.turn_id.codes))


def _changed(s: Arrays, texts: Any) -> Any:
    """Both this request and the one before name a value, and the two differ."""
    before = previous(s, texts.codes)
    return (texts.codes != before) & (texts.codes >= 0) & (before >= 0)


def roles(s: Arrays) -> Columns:
    """What kind of request each one is, and which way it went."""
    claude_code, self_built = (
        s.source == "claude_code",
        for_each(s.source, lambda name: agent_of(name).builds_prompt),
    )
    # Claude Code reaches another maker's model only through something that translates its requests.
    translated = claude_code & for_each(
        s.model, lambda model: maker(model) not in ("anthropic", None)
    )
    named_by_anthropic = for_each(s.model, lambda model: bool(re.fullmatch(ANTHROPIC_NAME, model)))
    return {
        "chat": s.conversation_id.codes.astype(np.int64) + 1,
        "cache": codes(s.model, s.provider),
        "read": s.cached_tokens.astype(float),
        "unmeasured": np.isnan(s.cached_tokens) | (s.grain == "turn") | s.estimated,
        "side_call": s.purpose != "chat",
        "opens_turn": opens_turn(s),
        "has_turns": s.turn_id.notna(),
        "self_built": self_built,
        "claude_code": claude_code,
        "moves_context": s.source
        == "opensquilla",  # each turn, to just before the user's newest words
        "is_claude": for_each(s.model, lambda model: maker(model) == "anthropic"),
        "translated": translated,
        "gateway": s.gateway | translated,
        "at_anthropic": self_built & named_by_anthropic & (s.provider == "anthropic") & ~s.gateway,
        "stated": for_each(s.stated_cause, lambda said: STATED.get(said, "")),
    }


def losses(s: Arrays, big_share: float) -> Columns:
    """What each request could have reused, and did not."""
    before = previous(s, np.where((s.calls == 1) & ~s.estimated, s.prompt_tokens, np.nan))
    reusable = np.minimum(before, s.prompt_tokens)
    shortfall = reusable - s.read
    too_small = (reusable < s.minimum) & (s.read == 0)  # the provider would not have kept it
    lost = np.where((shortfall <= s.rounding) | too_small, 0, shortfall)
    return {
        "prompt_before": before,
        "lost": lost,
        "compared": ~(np.isnan(lost) | s.unmeasured | s.side_call | s.first | s.after_summary),
        "big_loss": (lost > 0) & (lost >= big_share * reusable),
        "shrank": s.prompt_tokens <= before,
        "collapsed": s.prompt_tokens <= (1 - big_share) * before,
    }


def _most_specific(events: str) -> int:
    return min(
        (list(TRIGGERS).index(name) for name in events.split() if name in TRIGGERS),
        default=len(TRIGGERS),
    )


def between(s: Arrays) -> Columns:
    """What happened since the request before. `switched`: the provider now looks in another
    cache."""
    speeds = (
        for_each(own, lambda speed: "" if speed in USUAL_SPEEDS else speed)
        for own in (s.speed, s.service_tier)
    )
    seen = {
        "model": _changed(s, s.model) | _changed(s, s.provider),
        "effort": _changed(s, s.effort),
        "speed": np.any([_changed(s, speed) for speed in speeds], axis=0),
        "upgrade": _changed(s, s.version),
        "new_turn": s.opens_turn & s.has_turns,
    }
    logged, follows = for_each(s.events, _most_specific), ~s.first & ~s.side_call
    event = first_of(
        {
            name: follows & ((logged == rank) | seen.get(name, False))
            for rank, name in enumerate(TRIGGERS)
        }
    )
    # Claude Code keeps its cache over a change of effort on newer models, and over all but the
    # first use of fast mode.
    any_effort = s.claude_code & for_each(
        s.model, lambda model: bool(re.match(EFFORT_KEEPS_CACHE, model))
    )
    any_speed = s.claude_code & (previous(s, within("cumsum", s.speed == "fast", s.chat)) > 0)
    times = s.time.tz_convert(None).to_numpy()
    return {
        "switched": seen["model"] | (seen["effort"] & ~any_effort) | (seen["speed"] & ~any_speed),
        "event": event,
        "named_event": (event != "") & (event != "new_turn"),
        "gap": np.where(
            s.previous_place < 0, np.nan, (times - times[s.previous_place]) / np.timedelta64(1, "s")
        ),
        "days": (times - times[:1]) / np.timedelta64(1, "D"),
    }


def _requests_back(s: Arrays) -> Any:
    """For a loss that reads just what an earlier request sent, how many requests ago that was. Else
    0."""
    least = s.prompt_tokens - np.minimum(s.rounding, COARSE_STEP)
    most = s.prompt_tokens + or_zero(s.output_tokens)  # some providers store the reply too
    back, earlier = np.zeros(len(least), int), s.previous_place
    for count in range(2, FURTHEST_BACK + 1):
        earlier = np.where(earlier < 0, -1, s.previous_place[earlier])
        back[
            (back == 0) & (earlier >= 0) & (least[earlier] <= s.read) & (s.read <= most[earlier])
        ] = count
    return back * (s.lost > 0)


def _families(s: Arrays) -> Any:
    """A number that a chat shares with those that resume or fork it."""
    rows = pd.DataFrame({"chat": s.chat, "before": previous(s, s.chat), "seq": s.seq})[~s.side_call]
    openings, family = (
        rows.sort_values("seq").drop_duplicates("chat").dropna(),
        np.arange(s.chat.max() + 1),
    )
    for chat, before in zip(openings.chat, openings.before.astype(int), strict=True):
        family[chat] = family[before]
    return family[s.chat]


def _starts(s: Arrays, family: Any) -> Columns:
    """`inherits`: the log lacks the chat's beginning. It is then taken to have had its agent's
    `usual_start`."""
    rows = pd.DataFrame({"family": family, "seq": s.seq, "agent": codes(s.source, s.subagent)})
    rows["is_whole"] = s.first & ~(s.step > 0) & (s.events != "resume")
    rows["start"] = np.where(
        rows.is_whole & (s.calls == 1) & ~s.after_summary, s.prompt_tokens, np.nan
    )
    openings = rows[~s.side_call].sort_values("seq").drop_duplicates("family").set_index("family")
    return {
        "inherits": rows.family.map(openings.is_whole).eq(False).to_numpy(),
        "usual_start": rows.agent.map(openings.groupby("agent").start.median().round()).to_numpy(
            float
        ),
    }


def places(s: Arrays) -> Columns:
    """Where the read stopped."""
    prompt, losing = np.where(s.side_call, np.nan, s.prompt_tokens), s.lost > 0
    family = _families(s)
    starts = _starts(s, family)
    at_most = np.where(starts["inherits"], np.fmin(starts["usual_start"], LARGEST_START), np.nan)
    first_prompt = np.fmin(extreme(np.fmin, prompt, family), at_most)
    shared = extreme(
        np.fmax, np.where(s.first & ~starts["inherits"] & (s.read > 0), s.read, np.nan), family
    )
    in_prefix = s.read < first_prompt - s.rounding
    highest_floor = extreme(np.fmax, np.where(in_prefix & losing, s.read, np.nan), family)
    at_last_marker = (s.read > shared + NEAR_TOKENS) & (s.read >= highest_floor - NEAR_TOKENS)
    last_turn_prompt = previous(s, within("ffill", np.where(s.opens_turn, prompt, np.nan), s.chat))
    turn = codes(s.chat, within("cumsum", s.opens_turn & ~s.side_call, s.chat))
    reasoning = previous(s, within("cumsum", s.reasoning_tokens, turn))
    at_last_turn = s.read >= last_turn_prompt - s.rounding - NEAR_TOKENS
    stored, back = previous(s, s.read + s.cache_write_tokens), _requests_back(s)
    return starts | {
        "first_prompt": first_prompt,
        "last_turn_prompt": last_turn_prompt,
        "read_moved": s.read - previous(s, s.read),
        "requests_back": back,
        "in_prefix": in_prefix,
        # A chat's first request reads what all chats share. Claude Code's last marker before the
        # messages ends its system prompt, so a read that gets there shows that the system prompt
        # and the
        # tools held.
        "past_system": s.claude_code & at_last_marker & ~s.event.isin(REBUILDS_PREFIX),
        # The read holds all that the request before stored. The rest came after its last cache
        # marker.
        "unstored_tail": s.is_claude & losing & (stored > 0) & (s.read >= stored),
        "too_soon": ~s.opens_turn & (back == 2) & (s.gap < STORING_SECONDS),
        # Only the last turn is lost, and that turn held reasoning, which agents leave out once it
        # is over.
        "dropped_reasoning": s.opens_turn
        & s.has_turns
        & (reasoning > 0)
        & at_last_turn
        & (s.read > 0),
    }
