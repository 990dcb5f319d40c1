"""The evidence about each request, as named columns. `causes.py` reads nothing else."""

import numpy as np
import pandas as pd

from acb.account import Account, previous_places
from acb.agents import agent_of
from acb.diagnosis.chain import changed, codes, for_each, opens_turn, previous
from acb.diagnosis.terms import BAND_REQUESTS, cache_terms, fading_begins, rounding, survives
from acb.diagnosis.triggers import most_specific_event, switches
from acb.providers import fades, maker

STATED = {
    "model_changed": "model_switch",
    "system_changed": "prefix_changed",
    "tools_changed": "prefix_changed",
    "messages_changed": "history_rewritten",
}
NEAR_TOKENS = 256  # a read this close to a place stops there


def _roles(rows: pd.DataFrame) -> pd.DataFrame:
    """What kind of request each one is."""
    read = rows.cached_tokens.astype(float)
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
            "self_built": for_each(rows["source"], lambda source: agent_of(source).builds_prompt),
            "is_claude": for_each(rows.model, lambda model: maker(model) == "anthropic"),
            "fades": for_each(rows.model, fades),
            "stated": for_each(rows.stated_cause, lambda said: STATED.get(said, "")),
        }
    )


def _losses(rows: pd.DataFrame, found: pd.DataFrame, account: Account) -> pd.DataFrame:
    """What each request could have reused, and did not."""
    big_share, step = account.settings.big_loss, rounding(rows, account)
    before = previous(rows, rows.prompt_tokens.where(rows.calls.eq(1).fillna(False) & ~rows.estimated))
    reusable = before.clip(upper=rows.prompt_tokens)
    shortfall = reusable - found.read
    too_small = (reusable < found.minimum) & (found.read == 0)  # the provider would not have kept it
    lost = shortfall.mask((shortfall <= step) | too_small, 0)
    return pd.DataFrame(
        {
            "prompt_before": before,
            "rounding": step,
            "lost": lost,
            "compared": lost.notna() & ~(found.unmeasured | found.side_call | found.opens_chat | found.new_summary),
            "big_loss": (lost > 0) & (lost >= big_share * reusable),
            "shrank": rows.prompt_tokens <= before,
            "collapsed": rows.prompt_tokens <= (1 - big_share) * before,
        }
    )


def _places(rows: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """Where the read stopped."""
    prompt = rows.prompt_tokens.mask(found.side_call)
    first_prompt = prompt.groupby(found.chat).transform("min")
    last_turn_prompt = previous(rows, prompt.where(found.opens_turn).groupby(found.chat).ffill())
    turn = found.opens_turn.mask(found.side_call, False).groupby(found.chat).cumsum()
    reasoning = previous(rows, rows.reasoning_tokens.astype(float).groupby([found.chat, turn]).cumsum())
    at_last_turn = found.read >= last_turn_prompt - found.rounding - NEAR_TOKENS
    stored = previous(rows, found.read + rows.cache_write_tokens.astype(float))
    return pd.DataFrame(
        {
            "first_prompt": first_prompt,
            # The read holds all that the request before stored. The rest came after its last cache marker.
            "unstored_tail": found.is_claude & (found.lost > 0) & (stored > 0) & (found.read >= stored),
            "last_turn_prompt": last_turn_prompt,
            "in_prefix": found.read < first_prompt - found.rounding,
            # Only the last turn is lost, and that turn held reasoning, which agents leave out once it is over.
            "dropped_reasoning": found.opens_turn & found.has_turns & (reasoning > 0) & at_last_turn & (found.read > 0),
        }
    )


def _between(rows: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """What happened since the request before."""
    switched = switches(rows)
    seen = switched.assign(upgrade=changed(rows, rows.version), new_turn=found.opens_turn & found.has_turns)
    event = most_specific_event(rows, seen).mask(found.opens_chat | found.side_call, "")
    return pd.DataFrame(
        {
            "switched": switched.any(axis=1),
            "event": event,
            "named_event": ~event.isin(["", "new_turn"]),
            "gap": (rows.time - previous(rows, rows.time)).dt.total_seconds(),
            "held_for": previous(rows, found.lifetime),
        }
    )


def _expiry(rows: pd.DataFrame, found: pd.DataFrame, account: Account) -> pd.DataFrame:
    """Whether the cache was ever there, and whether it had gone."""
    plain = found.compared & ~found.switched
    held_for, kept = found.held_for.copy(), pd.Series(False, rows.index)
    if account.settings.cache_lifetime_minutes is None:
        if (late := plain & (found.gap > held_for)).sum() >= BAND_REQUESTS:
            kept = survives(found[late]).reindex(rows.index, fill_value=False)
        for _, chain in found[plain & found.fades].groupby(rows.provider.fillna("")) if found.fades.any() else ():
            held_for[chain.index] = chain.held_for.clip(upper=fading_begins(chain))
    overdue = found.gap > held_for
    written = rows.cache_write_tokens.astype(float)
    unused = (found.read.mask(rows.estimated) + written.fillna(0)).groupby(found.cache).transform("max") == 0
    # Long pauses alone would also read nothing. Claude, though, would still be seen to write.
    telling = plain & (found.lost > 0) & (~overdue | (found.is_claude & (written == 0)))
    never_cached = unused & telling.groupby(found.cache).transform("any")
    # A cache that expires write by write can lose its newest part alone.
    gone = np.where(found.fades, found.big_loss & ~found.dropped_reasoning, found.lost > 0)
    outlived = overdue & gone & ~kept & ~never_cached
    return pd.DataFrame(
        {"held_for": held_for, "overdue": overdue, "kept": kept, "outlived": outlived, "never_cached": never_cached}
    )


def signs(rows: pd.DataFrame, account: Account) -> pd.DataFrame:
    rows = rows.assign(previous_place=previous_places(rows))  # looked up once, for every `previous` below
    found = pd.concat([_roles(rows), cache_terms(rows, account)], axis=1)
    found = pd.concat([found, _losses(rows, found, account)], axis=1)
    found = pd.concat([found, _places(rows, found), _between(rows, found)], axis=1)
    found["days"] = (rows.time - rows.time.min()) / pd.Timedelta(days=1)
    return pd.concat([found.drop(columns="held_for"), _expiry(rows, found, account)], axis=1)
