"""The signs that take several requests to see.

A floor is a number of cached tokens at which several reads stop. A `chain` here is a frame in which
each chat's requests stand together, in their order.
"""

import pandas as pd

from acb.diagnosis.chance import (
    FLAKY_RATE,
    FLOOR_TOKENS,
    NEARLY_ALL,
    PATTERN,
    chance,
    floors,
    too_many_for_chance,
)
from acb.diagnosis.stops import NEAR_TOKENS

# Losses within this share of the usual one are alike.
ALIKE_SHARE = 0.25
# Losses that are further apart than this are no pattern.
WITHIN_TURNS = 8
WITHIN_REQUESTS = 5
WITHIN_DAYS = 7
# A sliding window's prompt levels off, so at least this share of its losses come as it shrinks.
SLIDING_SHARE = 0.3
# So many losses in a row are not the provider's luck.
LONG_RUN = 5
# A read creeps if it moves on so many times, each by at most this share of what it loses.
CREEP_MOVES = 4
CREEP_SHARE = 0.25
# A stretch without reads that is so long, and has not ended, is not taken for a lapse.
ENDLESS_RUN = 20


def patterns(rows: pd.DataFrame) -> pd.DataFrame:
    """Patterns among the losses that nothing plainer explains, beside the columns of `chance`.

    moving_tail     Turns open by losing the end of the prompt, while the read moves on.
    creeping        Loss after loss stops in mid-prompt, each a little further on.
    lapsed          It read nothing, on a cache that does so by itself. That shows no change.
    at_floor        Big losses come back to this floor too often for chance.
    every_request   They do so in a long unbroken run, or all through the chat.
    every_turn      Nearly every turn in this cache opens with a big loss.
    sliding_window  The losses are at a floor, under a prompt that keeps shrinking and growing.
    split_cache     Nearly every request reads what was sent a few requests ago.
    """
    has_reason = (rows.stated != "") | rows.switched | rows.outlived | rows.never_cached
    explained = (rows.lost > 0) & has_reason
    chain = rows[rows.compared & ~explained].sort_values("chat", kind="stable")
    chain = chain.assign(**_runs(chain))

    moving_tail = _moving_tail(chain[chain.opens_turn]).reindex(chain.index, fill_value=False)
    creeping = _creeping(chain)
    luck = chance(rows, chain[~moving_tail & ~creeping & ~chain.unstored_tail & ~chain.too_soon])
    chain_luck = luck.loc[chain.index]

    lapsed = _lapsed(chain)
    big_loss = chain.big_loss & ~chain.dropped_reasoning & ~lapsed
    suspect = big_loss & ~moving_tail & ~creeping & (chain.unbroken | ~chain_luck.looks_random)
    at_floor = _at_floor(chain, suspect, chain_luck.sure_rate)

    found = pd.DataFrame(
        {
            "moving_tail": moving_tail,
            "creeping": creeping,
            "lapsed": lapsed,
            "at_floor": at_floor,
            "every_request": at_floor & chain.unbroken,
            "every_turn": _nearly_all(big_loss, chain.opens_turn & chain.has_turns, chain.cache),
            "sliding_window": _sliding_window(chain, at_floor),
            "split_cache": _split_cache(chain),
        }
    )
    return luck.join(found.reindex(rows.index, fill_value=False))


def _runs(chain: pd.DataFrame) -> dict[str, pd.Series]:
    """Big losses in a row.

    follows_loss  The chat's row above had a big loss.
    in_run        This is one of a few big losses in a row at one floor.
    unbroken      This is one of a long run of big losses, or the chat has nothing else.
    """
    follows_loss = chain.big_loss.groupby(chain.chat).shift(fill_value=False)
    same_floor = chain.read_moved.abs() <= FLOOR_TOKENS
    length = _run_length(chain.big_loss, follows_loss)
    whole_chat = (length >= PATTERN) & (length == chain.groupby("chat").chat.transform("size"))
    return {
        "follows_loss": follows_loss,
        "in_run": _run_length(chain.big_loss, follows_loss & same_floor) >= PATTERN,
        "unbroken": (length >= LONG_RUN) | whole_chat,
    }


def _run_length(is_loss: pd.Series, continues: pd.Series) -> pd.Series:
    """The length of the run that each loss is in. Other rows get 0."""
    run = (~(is_loss & continues)).cumsum()
    return is_loss.groupby(run).transform("sum")


def _moving_tail(openings: pd.DataFrame) -> pd.Series:
    """Turn openings that lose the end of the prompt, while their reads move on with the chat."""
    behind_turn = openings.last_turn_prompt - openings.read

    # Agents that drop a finished turn's thinking read up to that turn's start, rounded down.
    at_last_turn = behind_turn.between(-NEAR_TOKENS, openings.rounding.clip(lower=NEAR_TOKENS))
    past_first_prompt = openings.read > openings.first_prompt + NEAR_TOKENS
    found = (openings.lost > 0) & at_last_turn & past_first_prompt
    found &= found.sum() >= PATTERN

    # Other agents are set back by a steady amount, in one chat or across all of them.
    all_chats = pd.Series(0, openings.index)
    for group in (openings.chat, all_chats):
        for setback in (openings.lost, behind_turn):
            found |= _is_steady(openings, setback, group)

    # An end that every prompt carries is no longer than the smallest of them.
    return found & ~(behind_turn > openings.first_prompt)


def _is_steady(openings: pd.DataFrame, setback: pd.Series, group: pd.Series) -> pd.Series:
    """Most of the group's turns are set back alike, and by an amount steadier than their reads."""
    tokens = pd.DataFrame({"setback": setback, "read": openings.read}).where(openings.lost > 0)
    usual = tokens.groupby(group).transform("median")
    distance = (tokens - usual).abs()
    spread = distance.groupby(group).transform("median")

    is_near = distance.setback <= (ALIKE_SHARE * usual.setback).clip(lower=NEAR_TOKENS)
    alike = is_near & (spread.setback < spread.read)
    count = alike.groupby(group).transform("sum")
    turns = alike.groupby(group).transform("size")
    return alike & (count >= PATTERN) & (count > turns / 2)


def _creeping(chain: pd.DataFrame) -> pd.Series:
    """The series of deep losses whose reads move on, a little at a time, in mid-prompt."""
    is_deep = chain.big_loss | (chain.lost > chain.first_prompt)
    losses = chain[is_deep & (chain.read > 0) & ~chain.unstored_tail & ~chain.too_soon]
    last = losses.groupby("chat")[["read", "prompt_tokens"]].shift()
    goes_on = (losses.read - last.read).between(0, CREEP_SHARE * losses.lost)
    series = (~goes_on).cumsum()

    steps = pd.DataFrame(
        {
            "moved": losses.read - last.read,
            "grew": losses.prompt_tokens - last.prompt_tokens,
            "behind": last.prompt_tokens - losses.read,
        }
    )
    steps = steps.astype(float).where(goes_on)
    total = steps.groupby(series).transform("sum")
    moves = (steps.moved > 0).groupby(series).transform("sum")

    # A moving tail's read moves on too. But it keeps close behind, and the prompt grows as it does.
    far_behind = (steps.behind > losses.first_prompt) & ~losses.in_prefix
    is_no_tail = far_behind.groupby(series).transform("mean") > 1 / 2
    loses_most = (losses.lost > losses.read).groupby(series).transform("all")
    is_no_tail |= loses_most & (total.grew < total.moved / 2)

    creeps = (moves >= CREEP_MOVES) & (total.moved > NEAR_TOKENS) & is_no_tail
    return creeps.reindex(chain.index, fill_value=False)


def _lapsed(chain: pd.DataFrame) -> pd.Series:
    """Reads of nothing on a cache that lapses, unless something else points to a change."""
    nothing = chain.lapses & chain.big_loss & (chain.read == 0)
    reads_later = (chain.read > 0)[::-1].groupby(chain.chat).cummax()[::-1]
    endless = (nothing & ~reads_later).groupby(chain.chat).transform("sum") >= ENDLESS_RUN

    # A lapse does not know where a turn starts. So see how the turns open that go on to read.
    reads_in_turn = ~chain.opens_turn & (chain.read > 0)
    openings = chain.opens_turn & reads_in_turn.groupby(chain.chat).shift(-1, fill_value=False)
    turns_break = pd.Series(False, chain.index)
    for group in (chain.chat, chain.cache):
        missed = (openings & nothing).groupby(group).transform("sum")
        turns = openings.groupby(group).transform("sum")
        turns_break |= chain.opens_turn & (missed >= PATTERN) & (missed > turns / 2)

    changed = chain.named_event | turns_break | _sliding_window(chain, nothing)
    return nothing & ~changed & (reads_later | ~endless)


def _at_floor(chain: pd.DataFrame, suspect: pd.Series, sure_rate: pd.Series) -> pd.Series:
    """The suspect losses that keep reading the same amount."""
    floor = floors(chain, suspect)
    stops = chain[["cache", "days", "opens_turn"]].assign(floor=floor, sure_rate=sure_rate)

    found = pd.Series(False, chain.index)
    for cache in chain.cache[suspect].unique():
        own = stops[stops.cache == cache]
        rate = own.sure_rate.iloc[0]
        found.loc[_recurring(own, WITHIN_REQUESTS, rate)] = True
        found.loc[_recurring(own[own.opens_turn], WITHIN_TURNS, rate)] = True

    # A sound provider's miss may read nothing. But it seldom stops at the very floor that this
    # chat has shown, so the chat's other losses at that floor count too.
    shown = found.groupby([chain.chat, floor]).transform("any")
    return found | (shown & (chain.read > 0) & (sure_rate < FLAKY_RATE))


def _recurring(stops: pd.DataFrame, reach: int, chance_rate: float) -> pd.Index:
    """The losses that come back to one floor too often for chance, within `reach` of these rows."""
    needed = too_many_for_chance(chance_rate, reach)
    losses = stops.assign(position=range(len(stops)))[stops.floor > 0]
    losses = losses.sort_values("floor", kind="stable")

    # Compare each loss with the last of the `needed` losses that begin with it.
    last = losses.shift(1 - needed)
    begins_pattern = (
        (last.floor == losses.floor)
        & (last.position - losses.position < reach)
        & ((last.days - losses.days).abs() <= WITHIN_DAYS)
    )
    in_pattern = begins_pattern.rolling(needed, min_periods=1).sum() > 0
    return losses.index[in_pattern]


def _nearly_all(fits: pd.Series, among: pd.Series, cache: pd.Series) -> pd.Series:
    """The chosen rows that fit, in the caches where many of them do, and nearly all."""
    fitting = (fits & among).groupby(cache).transform("sum")
    chosen = among.groupby(cache).transform("sum")
    return fits & among & (fitting >= LONG_RUN) & (fitting >= NEARLY_ALL * chosen)


def _sliding_window(chain: pd.DataFrame, at_floor: pd.Series) -> pd.Series:
    losses = at_floor.groupby(chain.chat).transform("sum")
    shrinking = (at_floor & chain.shrank).groupby(chain.chat).transform("sum")
    return at_floor & (shrinking >= PATTERN) & (shrinking / losses >= SLIDING_SHARE)


def _split_cache(chain: pd.DataFrame) -> pd.Series:
    """Keys or accounts that take turns have a cache each, so each reads its own last prompt."""
    reads_older_prompt = (chain.requests_back > 0) & (chain.read_moved > 0) & ~chain.unstored_tail
    behind = _nearly_all(reads_older_prompt, chain.read > 0, chain.cache)

    # An agent that rebuilds the end of its prompt looks the same, but only as turns open, and by a
    # steady amount.
    unsteady = chain.lost.where(behind).diff().abs() > NEAR_TOKENS
    not_the_agent = behind & (~chain.opens_turn | unsteady)
    return (not_the_agent.groupby(chain.cache).transform("sum") >= PATTERN) & ~chain.shrank
