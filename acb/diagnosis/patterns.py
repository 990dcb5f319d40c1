"""The signs that take several requests to see.

A floor is a number of cached tokens at which several reads stop.
"""

from math import comb
from typing import Any

import numpy as np
import pandas as pd

from acb.diagnosis.arrays import Arrays, Columns, Ints, codes, total, within
from acb.diagnosis.chain import NEAR_TOKENS
from acb.diagnosis.terms import CLEAR_Z

PATTERN = 3  # losses that make a pattern, where the provider seldom misses
BY_CHANCE = (
    0.005  # a pattern that the provider's own misses would make more often than this is none
)
FLOOR_TOKENS = 64  # reads this close stop at one floor
ALIKE_SHARE = 0.25  # losses within this share of the usual one are alike
WITHIN_TURNS, WITHIN_REQUESTS, WITHIN_DAYS = 8, 5, 7  # losses further apart are no pattern
SLIDING_SHARE = (
    0.3  # a sliding window's prompt levels off, so it shrinks about as often as it grows
)
LONG_RUN = 5  # so many losses in a row are not the provider's luck
NEARLY_ALL = 0.8
FLAKY_RATE, FLAKY_SAMPLE = (
    0.05,
    20,
)  # a flaky provider misses this share of undisturbed requests, of at least so many


def _steady_setback(starts: Arrays, group: Ints) -> Any:
    """Most turns of the group are set back alike, and that varies less than the place where their
    reads stop.

    The setback is measured both as the tokens lost, and from the start of the turn before.
    """
    values = np.where(starts.lost > 0, [starts.read, starts.lost, starts.behind_turn], np.nan).T
    usual = within("median", values, group)
    distance = np.abs(values - usual)
    spread = within("median", distance, group)
    alike = (distance <= np.maximum(ALIKE_SHARE * usual, NEAR_TOKENS)) & (spread < spread[:, :1])
    least = np.maximum(PATTERN, total(None, group) // 2 + 1)
    return np.any([fits & (total(fits, group) >= least) for fits in alike.T], axis=0)


def _moving_tail(starts: Arrays) -> Any:
    """Turn openings that lose the end of the prompt, while what they read moves on with the
    conversation."""
    # Agents that drop a finished turn's thinking read up to that turn's start, however little else
    # they lose.
    starts.add(behind_turn=starts.last_turn_prompt - starts.read)
    step = np.maximum(starts.rounding, NEAR_TOKENS)  # a read is rounded down
    at_turn = (
        (starts.lost > 0) & (starts.behind_turn >= -NEAR_TOKENS) & (starts.behind_turn <= step)
    )
    found = at_turn & (starts.read > starts.first_prompt + NEAR_TOKENS)
    found &= found.sum() >= PATTERN
    return (
        found | _steady_setback(starts, starts.chat) | _steady_setback(starts, starts.chat * 0)
    )  # or across chats


def _floors(chain: Arrays, among: Any) -> Ints:
    """A number from 1 for each place at which the reads `among` those of one cache stop. The others
    have 0."""
    order = np.flatnonzero(among)[np.lexsort((chain.read[among], chain.cache[among]))]
    is_next = (np.diff(chain.read[order], prepend=0) > FLOOR_TOKENS) | (
        np.diff(chain.cache[order], prepend=-1) != 0
    )
    floors = np.zeros(len(among), np.int64)
    floors[order] = is_next.cumsum()
    return floors


def _most(fits: Any, among: Any, cache: Ints) -> Any:
    """The rows `among` that fit, in the caches where nearly all of them do, and a long run's
    worth."""
    count = total(fits & among, cache)
    return fits & among & (count >= LONG_RUN) & (count >= NEARLY_ALL * total(among, cache))


def _split_cache(chain: Arrays) -> Any:
    """Keys or accounts that take turns have a cache each, so a request reads what was sent a few
    requests ago."""
    went_back = (chain.requests_back > 0) & (chain.read_moved > 0) & ~chain.unstored_tail
    behind = _most(went_back, chain.read > 0, chain.cache)
    # An agent that rebuilds the end of its prompt looks the same, but only as turns open, and by a
    # steady amount.
    unsteady = np.abs(np.diff(np.where(behind, chain.lost, np.nan), prepend=np.nan)) > NEAR_TOKENS
    return (total(behind & (~chain.opens_turn | unsteady), chain.cache) >= PATTERN) & ~chain.shrank


def _runs(chain: Arrays) -> Columns:
    """The big losses in a row: `in_run` for a few at one floor, and `unbroken` for a long run or a
    whole chat."""
    follows_loss = np.roll(chain.big_loss, 1) & (np.diff(chain.chat, prepend=-1) == 0)

    def length(continues: Any) -> Any:
        return total(None, np.cumsum(~(chain.big_loss & continues))) * chain.big_loss

    anywhere = length(follows_loss)
    whole_chat = (anywhere == total(None, chain.chat)) & (anywhere >= PATTERN)
    return {
        "follows_loss": follows_loss,
        "in_run": length(follows_loss & (np.abs(chain.read_moved) <= FLOOR_TOKENS)) >= PATTERN,
        "unbroken": (anywhere >= LONG_RUN) | whole_chat,
    }


def _goes_with(missed: Any, values: Any) -> bool:
    """Whether misses have higher values than hits, nearly always or clearly more often than by
    chance.

    This is the Mann-Whitney test: `higher` is the share of the pairs of a miss and a hit in which
    the miss is higher.
    """
    misses, hits = missed.sum(), (~missed).sum()
    if misses < PATTERN or not hits:
        return False
    ranks = pd.Series(values).rank().to_numpy()
    higher = (ranks[missed].mean() - (misses + 1) / 2) / hits
    error = ranks.std() / (misses * hits * (len(ranks) - 1)) ** 0.5
    return bool(higher > NEARLY_ALL or higher - 1 / 2 > CLEAR_Z * error)


def _by_chance(chain: Arrays) -> tuple[int, int, Ints]:
    """For one cache: how many undisturbed requests missed, how many there are, and the big losses
    that look random.

    A provider's own misses know nothing of events, of the pause before, or of the last miss. Where
    the losses go with one of these, only the requests without it are left to show the provider's
    rate. Events have losses of their own, but misses that go with the pause or with each other show
    that none of them is plain luck.
    """
    missed, gap, follows_loss = chain.big_loss, chain.gap, chain.follows_loss
    disturbed = (chain.opens_turn & chain.has_turns) | chain.named_event | chain.shrank
    left = ~disturbed if _goes_with(missed, disturbed) else np.ones_like(missed)
    if with_gap := _goes_with(missed[left], gap[left]):
        left &= gap <= np.median(gap[left & ~missed])
    if in_bursts := _goes_with(missed[left], follows_loss[left]):
        left &= ~follows_loss
    if not chain.has_turns.all():
        # Turn openings that the source does not mark show as misses that keep apart, or mostly
        # share a floor above 0.
        if _goes_with(missed[left], ~follows_loss[left]):
            left &= follows_loss
        floors = _floors(chain, missed & ~chain.has_turns & (chain.read > 0))
        left &= total(floors > 0, floors) <= missed.sum() / 2
    quiet = left & ~disturbed & ~chain.unbroken
    # A short run at one floor can be the provider's luck only if it also misses outside such runs.
    if missed[outside := quiet & ~chain.in_run].sum() < PATTERN:
        quiet = outside
    return (
        missed[quiet].sum(),
        quiet.sum(),
        chain.place[missed & left & (not with_gap and not in_bursts)],
    )


def _chance(s: Arrays, open_cases: Arrays) -> Columns:
    """How often each request's provider misses by chance, whether it is `flaky`, and the losses
    that look random."""
    misses, tries, random = np.zeros((3, len(s.cache)))
    for cache in np.unique(open_cases.cache[open_cases.big_loss]):
        misses[cache], tries[cache], places = _by_chance(open_cases[open_cases.cache == cache])
        random[places] = tries[cache] >= FLAKY_SAMPLE
    misses, rate = misses[s.cache], (misses / tries.clip(min=1))[s.cache]
    flaky = (rate >= FLAKY_RATE) & (misses >= PATTERN)
    # A few losses give a shaky rate, so it is taken one standard error lower.
    sure_rate = rate * (1 - 1 / np.sqrt(misses.clip(min=1)))
    return {
        "chance_rate": rate,
        "sure_rate": sure_rate,
        "flaky": flaky,
        "looks_random": flaky & (random > 0),
    }


def _needed(rate: float, tries: int) -> int:
    """How many losses in so many tries are too many for chance."""
    chances = [
        comb(tries, losses) * rate**losses * (1 - rate) ** (tries - losses)
        for losses in range(tries + 1)
    ]
    return next(losses for losses in range(PATTERN, tries + 2) if sum(chances[losses:]) < BY_CHANCE)


def _recurring(chain: Arrays, reach: int, chance: float) -> Any:
    """The places of one cache's losses that come back to one floor too often, within `reach` rows
    of this chain."""
    losses, needed = np.flatnonzero(chain.floor), _needed(chance, reach)
    losses = losses[np.argsort(chain.floor[losses], kind="stable")]
    first, last = losses[: 1 - needed], losses[needed - 1 :]
    is_close = (last - first < reach) & (
        np.abs(chain.days[last] - chain.days[first]) <= WITHIN_DAYS
    )
    starts = np.flatnonzero((chain.floor[first] == chain.floor[last]) & is_close)
    return chain.place[losses[starts[:, None] + np.arange(needed)]]


def _at_floor(chain: Arrays, suspect: Any) -> Any:
    """Suspect losses that keep reading the same amount."""
    chain.add(floor=_floors(chain, suspect))
    found = np.zeros_like(suspect)
    for cache in np.flatnonzero(np.bincount(chain.cache, suspect) >= PATTERN):
        own = chain[chain.cache == cache]
        for rows, reach in (own, WITHIN_REQUESTS), (own[own.opens_turn], WITHIN_TURNS):
            found |= np.isin(chain.place, _recurring(rows, reach, own.sure_rate[0]), kind="table")
    # A sound provider's miss may read nothing, but seldom stops at the very floor that this
    # conversation has shown.
    shown = total(found, codes(chain.chat, chain.floor)) > 0
    return found | (shown & (chain.read > 0) & (chain.sure_rate < FLAKY_RATE))


def add_patterns(s: Arrays) -> None:
    """The signs that take several requests to see. They are sought among those that nothing plainer
    explains."""
    explained = (s.lost > 0) & ((s.stated != "") | s.switched | s.outlived | s.never_cached)
    left = np.flatnonzero(s.compared & ~explained)
    chain = s[left[np.argsort(s.chat[left], kind="stable")]]
    tail = np.zeros(len(left), bool)
    tail[chain.opens_turn] = _moving_tail(chain[chain.opens_turn])
    chain.add(**_runs(chain))
    s.add(**_chance(s, chain[~(tail | chain.unstored_tail | chain.too_soon)]))
    floor = _at_floor(
        chain,
        chain.big_loss & ~tail & ~chain.dropped_reasoning & (chain.unbroken | ~chain.looks_random),
    )
    shrinking = total(floor & chain.shrank, chain.chat)
    found = {
        "moving_tail": tail,
        "at_floor": floor,
        "every_request": floor & chain.unbroken,
        "every_turn": _most(
            chain.big_loss & ~chain.dropped_reasoning,
            chain.opens_turn & chain.has_turns,
            chain.cache,
        ),
        "sliding_window": floor
        & (shrinking >= PATTERN)
        & (shrinking / total(floor, chain.chat) >= SLIDING_SHARE),
        "split_cache": _split_cache(chain),
    }
    s.add(
        **{name: np.isin(s.place, chain.place[fits], kind="table") for name, fits in found.items()}
    )
