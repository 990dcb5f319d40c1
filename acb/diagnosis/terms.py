"""The terms on which each request was cached: as documented, and as this account's own reads show
them."""

from typing import Any

import numpy as np

from acb.account import Account
from acb.diagnosis.arrays import Arrays, Columns, codes, for_each, groups, or_zero, total, within
from acb.diagnosis.chain import previous
from acb.providers import HOUR, MINUTE, cache_rules, maker, read_step
from acb.settings import Settings

STEPS = (4096, 2048, 1024, 512, 256)
MOVES_NEEDED, ON_STEP_SHARE = (
    6,
    0.8,
)  # the reads that show a step, and how many of them must keep to it
LAG_REQUESTS, LAG_QUANTILE, LONGEST_LAG = 50, 0.1, 128
GAP_EDGES = (0, MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR, 4 * HOUR, 12 * HOUR, np.inf)
BAND_REQUESTS = 5  # fewer say nothing about a gap
CLEAR_Z = 3  # standard errors between two rates that chance does not explain


def has_explicit_cache(model: str, account: Account) -> bool:
    """Whether this is a Qwen model that reports cache writes, which its automatic cache never
    does."""
    if maker(model) != "alibaba":
        return False
    rows = account.whole().requests
    return bool(rows.cache_write_tokens[rows.model == model].sum())


def cache_terms(s: Arrays, account: Account) -> Columns:
    """The seconds that what each row sent stays cached, the longer lifetime on offer (0 if none),
    and the least size.

    The lifetime belongs to the conversation's latest write, of which `long_share` was for the
    longer one. `usual_lifetime` and `longer_lifetime` are the model's own. The replay reads these
    columns too.
    """
    rules = for_each(s.model, lambda model: cache_rules(model, has_explicit_cache(model, account)))
    usual, longer, minimum, fades = rules.T.astype(float)
    chat, for_long = codes(s.conversation_id), or_zero(s.cache_write_1h_tokens)
    written = np.fmax(s.cache_write_tokens, for_long)
    long_share = for_long / np.where((s.purpose == "chat") & (written > 0), written, np.nan)
    long_share = or_zero(within("bfill", within("ffill", long_share, chat), chat))
    lifetime = np.where(long_share >= 1 / 2, np.where(longer > 0, longer, HOUR), usual)
    if account.settings.cache_lifetime_minutes is not None:
        lifetime[:] = MINUTE * account.settings.cache_lifetime_minutes
    return {
        "lifetime": lifetime,
        "longer": longer * (longer > lifetime),
        "long_share": long_share,
        "usual_lifetime": usual,
        "longer_lifetime": longer,
        "minimum": minimum,
        "fades": fades > 0,
    }


def _seen_step(read_moves: Any, prompt_moves: Any) -> int:
    """The largest step that the reads keep to, although the prompts do not. 0 if there is none."""
    for step in STEPS if len(read_moves) >= MOVES_NEEDED else ():
        if (
            (read_moves.astype(int) % step == 0).mean()
            >= ON_STEP_SHARE
            > (prompt_moves % step == 0).mean()
        ):
            return step
    return 0


def _seen_lag(shortfalls: Any) -> int:
    """Some models leave a prompt's last few tokens out before they round, so that hardly any read
    comes closer."""
    return (
        int(np.quantile(shortfalls, LAG_QUANTILE).clip(0, LONGEST_LAG))
        if len(shortfalls) >= LAG_REQUESTS
        else 0
    )


def rounding(s: Arrays, settings: Settings) -> Any:
    """The shortfall that is no loss: the user's own figure, else the model's step, and at least the
    default."""
    read_before, prompt_before = previous(s, s.read), previous(s, s.prompt_tokens)

    def of_model(model: str) -> int:
        own = (s.model == model) & (read_before > 0) & ~np.isnan(s.read)
        moved = own & (s.read > read_before)
        step = read_step(model) or _seen_step(
            (s.read - read_before)[moved], (s.prompt_tokens - prompt_before)[moved]
        )
        return max(
            step and step + _seen_lag((prompt_before - s.read)[own]), settings.rounding_tokens
        )

    # A step larger than the prompt must not hide a full miss.
    as_given = (s.read == 0) | settings.is_set("rounding_tokens")
    return np.where(as_given, settings.rounding_tokens, for_each(s.model, of_model))


def gap_bands(gaps: Any) -> Any:
    """Each gap's place among GAP_EDGES, from 0."""
    return np.searchsorted(GAP_EDGES[1:], gaps)


def _fading_begins(chain: Arrays) -> float:
    """The gap past which big losses come clearly twice as often as before it, so that most are the
    gap's doing.

    Turn openings lose more for other reasons too, so they are compared only with each other.
    """
    cell, cells = len(GAP_EDGES) * chain.opens_turn + gap_bands(chain.gap), 2 * len(GAP_EDGES)
    missed, tried = (
        np.bincount(cell, weights, cells).reshape(2, -1) for weights in (chain.big_loss, None)
    )
    missed_before, tried_before = missed.cumsum(axis=1) - missed, tried.cumsum(axis=1) - tried
    rate, rate_before = missed / tried, missed_before / tried_before
    pooled = (missed + missed_before) / (tried + tried_before)
    error = (pooled * (1 - pooled) * (1 / tried + 1 / tried_before)) ** 0.5
    enough = (missed >= BAND_REQUESTS) & (tried_before >= BAND_REQUESTS)
    faded = enough & (rate >= 2 * rate_before) & (rate - rate_before >= CLEAR_Z * error)
    begins = np.where(faded, GAP_EDGES, np.inf).min()
    # Without turns, losses that begin after one minute are those of turn openings: no cache is that
    # short-lived.
    return float(begins if begins > MINUTE or chain.has_turns.any() else np.inf)


def _survives(overdue: Arrays) -> Any:
    """Requests past the assumed lifetime, after a gap that most such requests came through: the
    assumption is wrong."""
    alike = codes(overdue.cache, overdue.held_for, gap_bands(overdue.gap))
    size = total(None, alike)
    return (size >= BAND_REQUESTS) & (total(overdue.lost > 0, alike) < size / 2)


def expiry(s: Arrays, settings: Settings) -> Columns:
    """Whether the cache was ever there, and whether it had gone.

    `held_for`: the seconds that the prompt before stayed cached. `overdue`: the pause was longer.
    `kept`: the account shows that such a pause does no harm. `outlived`: the pause is what lost the
    cache.
    """
    plain, held_for = s.compared & ~s.switched, previous(s, s.lifetime)
    kept = np.zeros_like(plain)
    if settings.cache_lifetime_minutes is None:
        late, fading = plain & (s.gap > held_for), s[plain & s.fades]
        kept[late] = _survives(s[late].add(held_for=held_for[late]))
        for own in groups(fading.provider):
            held_for[fading.place[own]] = held_for[fading.place[own]].clip(
                max=_fading_begins(fading[own])
            )
    overdue = s.gap > held_for
    used = np.where(s.estimated, np.nan, s.read) + or_zero(s.cache_write_tokens)
    # Long pauses alone would also read nothing. Claude, though, would still be seen to write.
    telling = plain & (s.lost > 0) & (~overdue | (s.is_claude & (s.cache_write_tokens == 0)))
    never_cached = (total(used > 0, s.cache) == 0) & (total(telling, s.cache) > 0)
    # A cache that expires write by write can lose its newest part alone.
    gone = np.where(s.fades, s.big_loss & ~s.dropped_reasoning, s.lost > 0)
    outlived = overdue & gone & ~kept & ~never_cached
    return {
        "held_for": held_for,
        "overdue": overdue,
        "kept": kept,
        "outlived": outlived,
        "never_cached": never_cached,
    }
