"""How often a provider misses by chance, and which losses look like that."""

from math import comb
from typing import NamedTuple

import pandas as pd

from acb.diagnosis.terms import CLEAR_Z

# So many losses make a pattern, where the provider seldom misses.
PATTERN = 3
# Losses are no pattern if the provider's own misses would make them more often than this.
BY_CHANCE = 0.005
# Reads within this many tokens of each other stop at one floor.
FLOOR_TOKENS = 64
NEARLY_ALL = 0.8
# A flaky provider misses this share of undisturbed requests, out of at least so many.
FLAKY_RATE = 0.05
FLAKY_SAMPLE = 20


class Luck(NamedTuple):
    """What the requests to one cache show of the provider's own misses."""

    misses: int  # the big losses among the undisturbed requests
    tries: int  # the undisturbed requests
    random: pd.Index  # all the big losses that look random


def chance(rows: pd.DataFrame, unexplained: pd.DataFrame) -> pd.DataFrame:
    """What the `unexplained` requests show about the provider of each of the `rows`.

    chance_rate   The share of this cache's undisturbed requests that had a big loss.
    sure_rate     That rate less one standard error, since a few losses give a shaky rate.
    flaky         The provider often misses by itself.
    looks_random  This big loss looks like one of a flaky provider's own.
    """
    misses = pd.Series(0, rows.index)
    tries = pd.Series(0, rows.index)
    is_random = pd.Series(False, rows.index)
    for cache in unexplained.cache[unexplained.big_loss].unique():
        luck = _luck(unexplained[unexplained.cache == cache])
        misses[rows.cache == cache] = luck.misses
        tries[rows.cache == cache] = luck.tries
        is_random.loc[luck.random] = True

    rate = misses / tries.clip(lower=1)
    flaky = (rate >= FLAKY_RATE) & (misses >= PATTERN)
    return pd.DataFrame(
        {
            "chance_rate": rate,
            "sure_rate": rate * (1 - 1 / misses.clip(lower=1) ** 0.5),
            "flaky": flaky,
            "looks_random": flaky & is_random & (tries >= FLAKY_SAMPLE),
        }
    )


def _luck(rows: pd.DataFrame) -> Luck:
    """Set aside the requests to one cache whose losses cannot be chance, and count the rest.

    A provider's own misses do not depend on events, on the pause before, or on the last miss. If
    the losses go with one of these, only the requests without it can show the provider's rate.
    """
    missed = rows.big_loss
    disturbed = (rows.opens_turn & rows.has_turns) | rows.named_event | rows.shrank
    left = pd.Series(True, rows.index)

    if _goes_with(missed, disturbed):
        left &= ~disturbed
    follows_pauses = _goes_with(missed[left], rows.gap[left])
    if follows_pauses:
        left &= rows.gap <= rows.gap[left & ~missed].median()
    in_bursts = _goes_with(missed[left], rows.follows_loss[left])
    if in_bursts:
        left &= ~rows.follows_loss

    # Where the source marks no turns, turn openings give themselves away: their misses keep apart,
    # or most of them share one floor above 0.
    if not rows.has_turns.all():
        if _goes_with(missed[left], ~rows.follows_loss[left]):
            left &= rows.follows_loss
        floor = floors(rows, missed & ~rows.has_turns & (rows.read > 0))
        left &= (floor > 0).groupby(floor).transform("sum") <= missed.sum() / 2

    quiet = left & ~disturbed & ~rows.unbroken
    # A short run at one floor can be the provider's luck only if it also misses outside such runs.
    if missed[quiet & ~rows.in_run].sum() < PATTERN:
        quiet &= ~rows.in_run

    # Events can add losses to random ones. But if misses follow pauses or each other, none is luck.
    can_be_luck = not (follows_pauses or in_bursts)
    return Luck(
        misses=missed[quiet].sum(),
        tries=quiet.sum(),
        random=rows.index[missed & left & can_be_luck],
    )


def _goes_with(missed: pd.Series, values: pd.Series) -> bool:
    """Whether misses have higher values than hits, nearly always or clearly more than by chance.

    This is the Mann-Whitney test. Of all pairs of a miss and a hit, `higher` is the share in which
    the miss has the higher value.
    """
    misses = missed.sum()
    hits = (~missed).sum()
    if misses < PATTERN or hits == 0:
        return False
    ranks = values.rank()
    higher = (ranks[missed].mean() - (misses + 1) / 2) / hits
    error = ranks.std(ddof=0) / (misses * hits * (len(ranks) - 1)) ** 0.5
    return bool(higher > NEARLY_ALL or higher - 1 / 2 > CLEAR_Z * error)


def floors(rows: pd.DataFrame, among: pd.Series) -> pd.Series:
    """Number, from 1, the places at which the chosen reads of each cache stop. Other rows get 0."""
    stops = rows.loc[among, ["cache", "read"]].sort_values(["cache", "read"])
    is_new_floor = (stops.cache.diff() != 0) | (stops.read.diff() > FLOOR_TOKENS)
    return is_new_floor.cumsum().reindex(rows.index, fill_value=0)


def too_many_for_chance(rate: float, tries: int) -> int:
    """The fewest losses in so many tries that a provider which misses at this rate seldom makes."""
    chances = [
        comb(tries, losses) * rate**losses * (1 - rate) ** (tries - losses)
        for losses in range(tries + 1)
    ]
    return next(losses for losses in range(PATTERN, tries + 2) if sum(chances[losses:]) < BY_CHANCE)
