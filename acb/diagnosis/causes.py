"""Why a request missed the cache: the first rule that fits, and the patterns across requests that the rules ask about.

docs/diagnosis.md states them.
"""

from collections.abc import Callable
from math import comb
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from acb.diagnosis.chain import NEAR_TOKENS

Signs = SimpleNamespace  # each column of the evidence, as an array


class Rule(NamedTuple):
    name: str
    cause: str
    fits: Callable[[Signs], Any]


def _stated(s: Signs, cause: str) -> Any:
    """The log names a change. After a pause that no cache on offer outlasts, that change cost nothing."""
    return (s.stated == cause) & ~(s.outlived & (s.gap > s.longer))


def _gateways_fault(s: Signs) -> Any:
    """Steady losses behind a gateway, of a kind that the agent does not make by itself."""
    steady = s.at_floor | s.every_turn | s.moving_tail
    not_the_agent = s.prefix_kept | (s.translated & s.at_floor & ~s.named_event) | (s.every_request & s.in_prefix)
    # Claude Code does not always log its gateway, but on its own it never reads nothing time after time.
    return (s.gateway & steady & not_the_agent) | (s.claude_code & s.every_request & (s.read == 0))


def _claude_changed(s: Signs) -> Any:
    """Claude's cache hardly ever misses by chance, so these losses mean that the prompt changed."""
    telling = s.opens_turn | s.shrank | s.at_floor | (s.at_anthropic & (s.big_loss | s.in_prefix))
    return s.is_claude & (s.named_event | (s.self_built & ~s.flaky & telling))


def _agent_repeats(s: Signs) -> Any:
    """An agent that builds its own prompt loses the same way request after request, or turn after turn."""
    return s.self_built & (s.every_request | s.every_turn)


RULES = [
    Rule("unmeasured", "unknown", lambda s: s.unmeasured),
    Rule("side_call", "side_request", lambda s: s.side_call),
    Rule("opens_chat", "cold_start", lambda s: s.opens_chat),
    Rule("new_summary", "summary", lambda s: s.new_summary),
    Rule("nothing_before", "unknown", lambda s: np.isnan(s.lost)),
    Rule("nothing_lost", "none", lambda s: s.lost == 0),
    Rule("stated_prefix", "prefix_changed", lambda s: _stated(s, "prefix_changed")),
    Rule("stated_history", "history_rewritten", lambda s: _stated(s, "history_rewritten")),
    Rule("outlived", "expired", lambda s: s.outlived),
    Rule("forked", "fork", lambda s: (s.event == "fork") & s.self_built & ~s.is_claude),
    Rule("fell_back", "model_switch", lambda s: s.switched & (s.event == "fallback")),
    Rule("switched", "model_switch", lambda s: s.switched | (s.stated == "model_switch")),
    Rule("stated_parameters", "prefix_changed", lambda s: s.stated == "parameters"),
    Rule("never_cached", "caching_off", lambda s: s.never_cached),
    Rule("split_cache", "model_switch", lambda s: s.split_cache & (s.gateway | ~s.self_built)),
    Rule("gateway", "prefix_changed", _gateways_fault),
    Rule("prompt_kept", "unexplained", lambda s: s.prefix_kept & ~s.unstored_tail & ~s.too_soon),
    Rule(
        "went_back", "history_rewritten", lambda s: (s.event == "rollback") & ~(s.is_claude & s.in_prefix) & ~s.at_floor
    ),
    Rule("results_cleared", "history_rewritten", lambda s: s.event == "microcompact"),
    Rule("dropped_reasoning", "tail_rewritten", lambda s: s.dropped_reasoning),
    Rule("unstored_tail", "tail_rewritten", lambda s: s.unstored_tail & (s.self_built | ~s.at_floor)),
    Rule("too_soon", "tail_rewritten", lambda s: s.too_soon & ~s.shrank & ~s.at_floor),
    Rule("changed_early", "prefix_changed", lambda s: _claude_changed(s) & s.in_prefix & ~s.past_system),
    Rule("changed_late", "history_rewritten", _claude_changed),
    Rule("moving_tail", "tail_rewritten", lambda s: s.moving_tail | (s.moves_context & s.opens_turn & (s.read > 0))),
    Rule("agent_trimmed", "tail_rewritten", lambda s: s.self_built & s.shrank),
    Rule("repeats_early", "prefix_changed", lambda s: _agent_repeats(s) & s.in_prefix),
    Rule("repeats_late", "history_rewritten", _agent_repeats),
    Rule("shrank", "history_rewritten", lambda s: ~s.self_built & ((s.big_loss & s.shrank) | s.collapsed)),
    Rule("sliding_window", "history_rewritten", lambda s: ~s.self_built & s.sliding_window),
    Rule("at_floor", "prefix_changed", lambda s: ~s.self_built & s.at_floor),
    Rule("flaky", "unexplained", lambda s: s.looks_random),
    Rule("no_sign", "unexplained", lambda s: s.lost > 0),
]
LOSSES = (
    *("model_switch", "history_rewritten", "caching_off", "prefix_changed"),
    *("expired", "tail_rewritten", "fork", "unexplained"),
)


def first_rules(signs: pd.DataFrame) -> pd.DataFrame:
    """The `rule` that fits each row first, and its `cause`."""
    arrays = Signs(**{str(name): np.asarray(column) for name, column in signs.items()})
    first = np.argmax([rule.fits(arrays) for rule in RULES], axis=0)
    table = pd.DataFrame([(rule.name, rule.cause) for rule in RULES], columns=["rule", "cause"])
    return table.take(first).set_axis(signs.index)


# The patterns. A floor is a number of cached tokens at which several reads stop.

PATTERN = 3  # losses that make a pattern, where the provider seldom misses
BY_CHANCE = 0.005  # a pattern that the provider's own misses would make more often than this is none
FLOOR_TOKENS = 64  # reads this close stop at one floor
ALIKE_SHARE = 0.25  # losses within this share of the usual one are alike
WITHIN_TURNS, WITHIN_REQUESTS, WITHIN_DAYS = 8, 5, 7  # losses further apart are no pattern
SLIDING_SHARE = 0.3  # a sliding window's prompt levels off, so it shrinks about as often as it grows
LONG_RUN = 5  # so many losses in a row are not the provider's luck
NEARLY_ALL = 0.8
FLAKY_RATE, FLAKY_SAMPLE = 0.05, 20  # a flaky provider misses this share of undisturbed requests, of at least so many
CLEAR_Z = 3  # standard errors that chance does not explain
NEEDED = [
    *("chat", "cache", "days", "gap", "opens_turn", "has_turns", "named_event", "read", "read_moved", "lost"),
    *("big_loss", "shrank", "first_prompt", "last_turn_prompt", "unstored_tail", "dropped_reasoning", "too_soon"),
    "requests_back",
]


def _steady_setback(starts: pd.DataFrame, groups: pd.Series) -> pd.Series:
    """Most turns of the group are set back alike, and that varies less than the place where their reads stop.

    The setback is measured both as the tokens lost, and from the start of the turn before.
    """
    values = starts[["read", "lost", "behind_turn"]].where(starts.lost > 0, axis=0)
    usual = values.groupby(groups).transform("median")
    distance = (values - usual).abs()
    spread = distance.groupby(groups).transform("median")
    alike = (distance <= np.maximum(ALIKE_SHARE * usual, NEAR_TOKENS)) & spread.lt(spread.read, axis=0)
    counted = alike.groupby(groups)
    return (alike & (counted.transform("sum") >= PATTERN) & (counted.transform("mean") > 1 / 2)).any(axis=1)


def _moving_tail(starts: pd.DataFrame) -> pd.Series:
    """Turn openings that lose the end of the prompt, while what they read moves on with the conversation."""
    losing = starts.lost > 0
    if losing.sum() < PATTERN:
        return losing & False
    # Agents that drop a finished turn's thinking read up to that turn's start, however little else they lose.
    starts = starts.assign(behind_turn=starts.last_turn_prompt - starts.read)
    found = losing & (starts.behind_turn.abs() <= NEAR_TOKENS) & (starts.read > starts.first_prompt + NEAR_TOKENS)
    found &= found.sum() >= PATTERN
    return found | _steady_setback(starts, starts.chat) | _steady_setback(starts, starts.chat * 0)  # or across chats


def _floors(losses: pd.DataFrame) -> pd.Series:
    """A number for each place at which the reads of one cache stop."""
    ordered = losses[["cache", "read"]].sort_values(["cache", "read"])
    return ((ordered.read.diff() > FLOOR_TOKENS) | (ordered.cache.diff() != 0)).cumsum().reindex(losses.index)


def _most(fits: pd.Series, groups: pd.Series, least: int) -> pd.Series:
    """The rows that fit, in the groups where nearly all do, and at least so many."""
    count, size = (np.bincount(groups, weights)[groups] for weights in (fits, None))
    return fits & (count >= least) & (count >= NEARLY_ALL * size)


def _split_cache(chain: pd.DataFrame) -> pd.Series:
    """Keys or accounts that take turns have a cache each, so a request reads what was sent a few requests ago."""
    behind = (chain.requests_back > 0) & (chain.read_moved > 0) & ~chain.unstored_tail
    if behind.sum() < LONG_RUN:
        return behind & False
    behind = _most(behind[chain.read > 0], chain.cache[chain.read > 0], LONG_RUN).reindex(chain.index, fill_value=False)
    # An agent that rebuilds the end of its prompt looks the same, but only as turns open, and by a steady amount.
    telling = behind & (~chain.opens_turn | (chain.lost.where(behind).diff().abs() > NEAR_TOKENS))
    return (telling.groupby(chain.cache).transform("sum") >= PATTERN) & ~chain.shrank


def _runs(chain: pd.DataFrame) -> pd.DataFrame:
    """In order of chat, with the big losses in a row marked.

    `in_run` for a few at one floor, and `unbroken` for a long run or a whole conversation.
    """
    chain = chain.sort_values("chat", kind="stable")
    chat, missed = chain.chat.to_numpy(), chain.big_loss.to_numpy()
    follows_loss = np.roll(missed, 1) & (np.diff(chat, prepend=-2) == 0)

    def length(continues: Any) -> Any:
        run = np.cumsum(~(missed & continues))
        return np.bincount(run)[run] * missed

    anywhere = length(follows_loss)
    whole_chat = (anywhere == np.bincount(chat + 1)[chat + 1]) & (anywhere >= PATTERN)
    return chain.assign(
        follows_loss=follows_loss,
        in_run=length(follows_loss & (np.abs(chain.read_moved.to_numpy()) <= FLOOR_TOKENS)) >= PATTERN,
        unbroken=(anywhere >= LONG_RUN) | whole_chat,
    )


def _goes_with(missed: Any, values: Any) -> bool:
    """Whether misses have higher values than hits, nearly always or clearly more often than by chance.

    This is the Mann-Whitney test: `higher` is the share of the pairs of a miss and a hit in which the miss is higher.
    """
    misses, hits = missed.sum(), (~missed).sum()
    if misses < PATTERN or not hits:
        return False
    ranks = pd.Series(values).rank().to_numpy()
    higher = (ranks[missed].mean() - (misses + 1) / 2) / hits
    error = ranks.std() / (misses * hits * (len(ranks) - 1)) ** 0.5
    return bool(higher > NEARLY_ALL or higher - 1 / 2 > CLEAR_Z * error)


def _by_chance(chain: pd.DataFrame) -> tuple[int, int, pd.Index]:
    """For one cache: how many undisturbed requests missed, how many there are, and the big losses that look random.

    A provider's own misses know nothing of events, of the pause before, or of the last miss. Where the losses go with
    one of these, only the requests without it are left to show the provider's rate. Events have losses of their own,
    but misses that go with the pause or with each other show that none of them is plain luck.
    """
    missed, gap, follows_loss = (chain[name].to_numpy() for name in ("big_loss", "gap", "follows_loss"))
    disturbed = ((chain.opens_turn & chain.has_turns) | chain.named_event | chain.shrank).to_numpy()
    left = ~disturbed if _goes_with(missed, disturbed) else np.ones(len(chain), bool)
    if with_gap := _goes_with(missed[left], gap[left]):
        left &= gap <= np.median(gap[left & ~missed])
    if in_bursts := _goes_with(missed[left], follows_loss[left]):
        left &= ~follows_loss
    if not chain.has_turns.all():
        # Turn openings that the source does not mark show as misses that keep apart, or mostly share a floor above 0.
        if _goes_with(missed[left], ~follows_loss[left]):
            left &= follows_loss
        floors = _floors(chain[chain.big_loss & ~chain.has_turns & (chain.read > 0)])
        left &= ~chain.index.isin(floors.index[floors.map(floors.value_counts()) > missed.sum() / 2])
    quiet = left & ~disturbed & ~chain.unbroken.to_numpy()
    # A short run at one floor can be the provider's luck only if it also misses outside such runs.
    if missed[outside := quiet & ~chain.in_run.to_numpy()].sum() < PATTERN:
        quiet = outside
    return missed[quiet].sum(), quiet.sum(), chain.index[missed & left & (not with_gap and not in_bursts)]


def _needed(rate: float, tries: int) -> int:
    """How many losses in so many tries are too many for chance."""
    chances = [comb(tries, losses) * rate**losses * (1 - rate) ** (tries - losses) for losses in range(tries + 1)]
    return next(losses for losses in range(PATTERN, tries + 2) if sum(chances[losses:]) < BY_CHANCE)


def _recurring(chain: pd.DataFrame, floors: pd.Series, reach: int, chance: float) -> pd.Index:
    """The losses of one cache that come back to one floor too often, within `reach` rows of this chain."""
    places = pd.DataFrame({"floor": floors, "place": np.arange(len(chain)), "days": chain.days}, chain.index).dropna()
    places, needed = places.sort_values(["floor", "place"]), _needed(chance, reach)
    span = places.shift(1 - needed) - places
    starts = np.flatnonzero((span.floor == 0) & (span.place < reach) & (span.days.abs() <= WITHIN_DAYS))
    return places.index[np.unique(starts[:, None] + np.arange(needed))]


def _at_floor(chain: pd.DataFrame, suspect: pd.Series, chance: pd.Series) -> pd.Series:
    """Suspect losses that keep reading the same amount."""
    found = pd.Series(False, chain.index)
    if suspect.sum() < PATTERN:
        return found
    floors = _floors(chain[suspect])
    for cache, rows in chain[suspect.groupby(chain.cache).transform("sum") >= PATTERN].groupby("cache"):
        rate = chance.get(cache, 0)
        found[_recurring(rows, floors, WITHIN_REQUESTS, rate)] = True
        found[_recurring(rows[rows.opens_turn], floors, WITHIN_TURNS, rate)] = True
    # A sound provider's miss may read nothing, but seldom stops at the very floor that this conversation has shown.
    shown = found[suspect].groupby([chain.chat[suspect], floors]).transform("any")
    is_sound = chain.cache.map(chance).fillna(0) < FLAKY_RATE
    return found | (shown.reindex(chain.index, fill_value=False) & (chain.read > 0) & is_sound)


def patterns(signs: pd.DataFrame) -> pd.DataFrame:
    """The signs that take several requests to see. They are sought among those that nothing plainer explains."""
    explained = (signs.lost > 0) & ((signs.stated != "") | signs.switched | signs.outlived | signs.never_cached)
    chain = _runs(signs.loc[signs.compared & ~explained, NEEDED])
    starts = chain[chain.opens_turn]
    tail = _moving_tail(starts).reindex(chain.index, fill_value=False)
    open_cases = chain[~(tail | chain.unstored_tail | chain.too_soon)]
    tested = {cache: _by_chance(rows) for cache, rows in open_cases.groupby("cache") if rows.big_loss.any()}
    misses, tries = (pd.Series({cache: test[n] for cache, test in tested.items()}, dtype=float) for n in (0, 1))
    rate = (misses / tries).fillna(0)
    flaky = rate.index[(rate >= FLAKY_RATE) & (misses >= PATTERN)]
    # A few losses give a shaky rate, so it is taken one standard error lower.
    sure_rate = rate * (1 - misses.clip(lower=1) ** -0.5)
    random = [row for cache in flaky if tries[cache] >= FLAKY_SAMPLE for row in tested[cache][2]]
    suspect = chain.big_loss & ~tail & ~chain.dropped_reasoning & (chain.unbroken | ~chain.index.isin(random))
    floor = _at_floor(chain, suspect, sure_rate)
    shrinking = chain.shrank[floor].groupby(chain.chat)
    turns = starts[starts.has_turns]
    found = {
        "moving_tail": tail,
        "at_floor": floor,
        "every_request": floor & chain.unbroken,
        "every_turn": _most(turns.big_loss & ~turns.dropped_reasoning, turns.cache, LONG_RUN),
        "sliding_window": (shrinking.transform("sum") >= PATTERN) & (shrinking.transform("mean") >= SLIDING_SHARE),
        "split_cache": _split_cache(chain),
    }
    return pd.DataFrame({name: fits.reindex(signs.index, fill_value=False) for name, fits in found.items()}).assign(
        chance_rate=signs.cache.map(rate).fillna(0),
        flaky=signs.cache.isin(flaky),
        looks_random=signs.index.isin(random),
    )
