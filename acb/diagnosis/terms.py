"""The terms on which each request was cached: for how long, and in what steps.

We start from what the provider documents, and correct that by the account's own reads.
"""

import math

import pandas as pd

from acb.account import Account
from acb.diagnosis.chain import previous
from acb.providers import HOUR, MINUTE, cache_rules, maker, read_step
from acb.settings import Settings

# The steps, in tokens, in which a model's reads may move. We believe in one when the read has moved
# often enough, and most of its moves keep to that step.
STEPS = (4096, 2048, 1024, 512, 256)
MOVES_NEEDED = 6
ON_STEP_SHARE = 0.8

# A model's lag is the shortfall that nine reads in ten reach. It takes many requests to see.
LAG_REQUESTS = 50
LAG_QUANTILE = 0.1
LONGEST_LAG = 128

# Pauses are compared in these bands of seconds. A band with too few requests says nothing.
GAP_EDGES = (0, MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR, 4 * HOUR, 12 * HOUR, math.inf)
BAND_REQUESTS = 5

# Chance does not explain a difference of this many standard errors.
CLEAR_Z = 3


def has_explicit_cache(model: str, account: Account) -> bool:
    """Whether this is a Qwen model that reports cache writes. Its automatic cache never does."""
    if maker(model) != "alibaba":
        return False
    rows = account.whole().requests
    return bool(rows.cache_write_tokens[rows.model == model].sum())


def cache_terms(rows: pd.DataFrame, account: Account) -> pd.DataFrame:
    """How each request's prompt was cached. The replay reads these columns too.

    lifetime         The seconds for which the prompt stays cached.
    longer           The seconds of a longer lifetime than that, if one is on offer. Else 0.
    long_share       The share of the conversation's latest write that was for the long lifetime.
    usual_lifetime   The model's ordinary lifetime, in seconds.
    longer_lifetime  The model's long lifetime, in seconds, or 0 if it has none.
    minimum          The tokens of the smallest prompt that the model caches.
    fades            The cache is dropped bit by bit, and not at a set time.
    lapses           It can read nothing for a stretch, although the prompt is unchanged.
    """
    models = rows.cached_as.unique()
    by_model = [cache_rules(model, has_explicit_cache(model, account)) for model in models]
    rules = pd.DataFrame(by_model, models, dtype=float).loc[rows.cached_as].set_axis(rows.index)

    long_share = _long_share(rows)
    long_lifetime = rules.longer_lifetime.replace(0, HOUR)
    lifetime = rules.lifetime.mask(long_share >= 1 / 2, long_lifetime)
    if account.settings.cache_lifetime_minutes is not None:
        lifetime[:] = MINUTE * account.settings.cache_lifetime_minutes

    return pd.DataFrame(
        {
            "lifetime": lifetime,
            "longer": rules.longer_lifetime.where(rules.longer_lifetime > lifetime, 0),
            "long_share": long_share,
            "usual_lifetime": rules.lifetime,
            "longer_lifetime": rules.longer_lifetime,
            "minimum": rules.minimum_tokens,
            "fades": rules.fades.astype(bool),
            "lapses": rules.lapses.astype(bool),
        }
    )


def _long_share(rows: pd.DataFrame) -> pd.Series:
    """A request that writes nothing takes its conversation's latest write, or else its next one."""
    for_long = rows.cache_write_1h_tokens.astype(float).fillna(0)
    written = rows.cache_write_tokens.astype(float).fillna(0).clip(lower=for_long)
    share = for_long / written.where((rows.purpose == "chat") & (written > 0))
    chats = share.groupby(rows.conversation_id, dropna=False)
    return chats.ffill().fillna(chats.bfill()).fillna(0)


def rounding(rows: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """How far a read may fall short without being a loss.

    rounding  In tokens: the model's step and its lag, and at least `rounding_tokens`. If the user
              has set `rounding_tokens`, just that.
    """
    least = settings.rounding_tokens
    if settings.is_set("rounding_tokens"):
        return pd.DataFrame({"rounding": least}, rows.index)

    read_before = previous(rows, rows.read)
    prompt_before = previous(rows, rows.prompt_tokens)
    moves = pd.DataFrame(
        {
            "model": rows.model,
            "read": rows.read - read_before,
            "prompt": rows.prompt_tokens - prompt_before,
            "shortfall": prompt_before - rows.read,
        }
    )
    moves = moves[(read_before > 0) & rows.read.notna()]

    by_model = {}
    for model in rows.model.unique():
        own = moves[moves.model == model]
        step = read_step(model) or _seen_step(own[own.read > 0])
        by_model[model] = max(step + _seen_lag(own.shortfall), least) if step else least

    # A step that is larger than the prompt must not hide a full miss.
    return pd.DataFrame({"rounding": rows.model.map(by_model).mask(rows.read == 0, least)})


def _seen_step(moves: pd.DataFrame) -> int:
    """The largest step that the reads keep to, although the prompts do not. 0 if there is none."""
    if len(moves) < MOVES_NEEDED:
        return 0
    for step in STEPS:
        reads_keep_to_it = (moves.read % step == 0).mean() >= ON_STEP_SHARE
        prompts_keep_to_it = (moves.prompt % step == 0).mean() >= ON_STEP_SHARE
        if reads_keep_to_it and not prompts_keep_to_it:
            return step
    return 0


def _seen_lag(shortfalls: pd.Series) -> int:
    """Some models leave out a prompt's last few tokens before they round down. This is how many."""
    if len(shortfalls) < LAG_REQUESTS:
        return 0
    lag = int(shortfalls.quantile(LAG_QUANTILE))
    return min(max(lag, 0), LONGEST_LAG)


def gap_bands(gaps: pd.Series) -> pd.Series:
    """The band of each gap, from 0. Band n holds the gaps above GAP_EDGES[n], up to the next."""
    return pd.Series(pd.Index(GAP_EDGES[1:]).searchsorted(gaps), gaps.index, name="band")


def expiry(rows: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Whether the cache was ever there, and whether it had gone.

    held_for      The seconds for which the prompt before stayed cached.
    overdue       The pause was longer than that.
    kept          It is overdue, but the account shows that such a pause does no harm.
    outlived      The pause is what lost the cache.
    never_cached  This model, at this provider, never reads or writes, and not just after pauses.
    """
    same_cache = rows.compared & ~rows.switched
    held_for = previous(rows, rows.lifetime)
    kept = pd.Series(False, rows.index)

    # Unless the user has set the lifetime, the account's own reads may correct it either way.
    if settings.cache_lifetime_minutes is None:
        late = rows.assign(held_for=held_for)[same_cache & (rows.gap > held_for)]
        kept = _mostly_survive(late).reindex(rows.index, fill_value=False)
        for _, fading in rows[same_cache & rows.fades].groupby("provider", dropna=False):
            held_for.loc[fading.index] = held_for[fading.index].clip(upper=_fading_begins(fading))
    overdue = rows.gap > held_for

    # A loss after a long pause does not show that caching is off, unless Claude also wrote nothing.
    written = rows.cache_write_tokens.astype(float)
    wrote_nothing = rows.is_claude & (written == 0)
    should_have_cached = same_cache & (rows.lost > 0) & (~overdue | wrote_nothing)
    did_cache = rows.read.mask(rows.estimated) + written.fillna(0) > 0
    ever_should_have = should_have_cached.groupby(rows.cache).transform("any")
    never_cached = ever_should_have & ~did_cache.groupby(rows.cache).transform("any")

    # Where each write expires at its own time, even a small loss can be an expiry.
    faded = rows.fades & rows.big_loss & ~rows.dropped_reasoning
    timed_out = ~rows.fades & (rows.lost > 0)

    return pd.DataFrame(
        {
            "held_for": held_for,
            "overdue": overdue,
            "kept": kept,
            "outlived": overdue & (faded | timed_out) & ~kept & ~never_cached,
            "never_cached": never_cached,
        }
    )


def _mostly_survive(late: pd.DataFrame) -> pd.Series:
    """For requests past the assumed lifetime: most requests after such a pause lost nothing."""
    alike = (late.lost > 0).groupby([late.cache, late.held_for, gap_bands(late.gap)])
    return (alike.transform("size") >= BAND_REQUESTS) & (alike.transform("mean") < 1 / 2)


def _fading_begins(rows: pd.DataFrame) -> float:
    """The seconds of pause past which one provider's big losses clearly come twice as often.

    From there on, most losses are the pause's doing. Turn openings lose more for other reasons too,
    so they are compared only with each other.
    """
    by_band = rows.big_loss.groupby([rows.opens_turn, gap_bands(rows.gap)])
    bands = by_band.agg(missed="sum", tried="size")
    shorter = bands.groupby("opens_turn").cumsum() - bands

    rate = bands.missed / bands.tried
    rate_before = shorter.missed / shorter.tried
    pooled = (bands.missed + shorter.missed) / (bands.tried + shorter.tried)
    error = (pooled * (1 - pooled) * (1 / bands.tried + 1 / shorter.tried)) ** 0.5

    enough = (bands.missed >= BAND_REQUESTS) & (shorter.tried >= BAND_REQUESTS)
    faded = bands[enough & (rate >= 2 * rate_before) & (rate - rate_before >= CLEAR_Z * error)]
    if faded.empty:
        return math.inf
    begins: float = GAP_EDGES[faded.reset_index().band.min()]
    # No cache lasts just a minute. In a source without turns, such losses are its turn openings.
    if begins <= MINUTE and not rows.has_turns.any():
        return math.inf
    return begins
