"""The terms on which each request was cached: as documented, and as this account's own reads show them."""

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.chain import codes, for_each, previous
from acb.providers import HOUR, MINUTE, cache_rules, maker, read_step

STEPS = (4096, 2048, 1024, 512, 256)
MOVES_NEEDED, ON_STEP_SHARE = 6, 0.8  # the reads that show a step, and how many of them must keep to it
LAG_REQUESTS, LAG_QUANTILE, LONGEST_LAG = 50, 0.1, 128
GAP_EDGES = (0, MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR, 4 * HOUR, 12 * HOUR, np.inf)
BAND_REQUESTS = 5  # fewer say nothing about a gap
CLEAR_Z = 3  # standard errors between two rates that chance does not explain


def has_explicit_cache(model: str, account: Account) -> bool:
    """Whether this is a Qwen model that reports cache writes, which its automatic cache never does."""
    if maker(model) != "alibaba":
        return False
    rows = account.whole().requests
    return bool(rows.cache_write_tokens[rows.model == model].sum())


def cache_terms(rows: pd.DataFrame, account: Account) -> pd.DataFrame:
    """The seconds that what each row sent stays cached, the longer lifetime on offer (0 if none), and the least size.

    The lifetime belongs to the conversation's latest write, of which `long_share` was for the longer one.
    `usual_lifetime` and `longer_lifetime` are the model's own. The replay reads these columns too.
    """
    models, names = pd.factorize(rows.model)
    by_model = np.array([cache_rules(model, has_explicit_cache(model, account)) for model in names], float).reshape(
        -1, 4
    )
    usual, longer, minimum, fades = (pd.Series(column, rows.index, float) for column in by_model[models].T)
    written, for_long = rows.cache_write_tokens.astype(float), rows.cache_write_1h_tokens.astype(float).fillna(0)
    long_share = (for_long / written.where(written > for_long, for_long)).where(rows.purpose == "chat")
    by_chat = long_share.groupby(codes(rows.conversation_id))
    long_share = by_chat.ffill().fillna(by_chat.bfill()).fillna(0)
    lifetime = usual.mask(long_share >= 1 / 2, longer.where(longer > 0, HOUR))
    if account.settings.cache_lifetime_minutes is not None:
        lifetime[:] = MINUTE * account.settings.cache_lifetime_minutes
    return pd.DataFrame(
        {
            "lifetime": lifetime,
            "longer": longer.where(longer > lifetime, 0),
            "long_share": long_share,
            "usual_lifetime": usual,
            "longer_lifetime": longer,
            "minimum": minimum,
            "fades": fades > 0,
        }
    )


def _seen_step(moves: pd.DataFrame) -> int:
    """The largest step that the reads keep to, although the prompts do not. 0 if there is none."""
    for step in STEPS if len(moves) >= MOVES_NEEDED else ():
        if (moves.read % step == 0).mean() >= ON_STEP_SHARE > (moves.prompt % step == 0).mean():
            return step
    return 0


def _seen_lag(shortfalls: pd.Series) -> int:
    """Some models leave a prompt's last few tokens out before they round, so that hardly any read comes closer."""
    return int(np.clip(shortfalls.quantile(LAG_QUANTILE), 0, LONGEST_LAG)) if shortfalls.count() >= LAG_REQUESTS else 0


def rounding(rows: pd.DataFrame, account: Account) -> pd.Series:
    """The shortfall that is no loss: the user's own figure, else the model's step, and at least the default."""
    settings = account.settings
    if settings.is_set("rounding_tokens"):
        return pd.Series(settings.rounding_tokens, rows.index)
    read, prompt = rows.cached_tokens.astype(float), rows.prompt_tokens
    read_before, prompt_before = previous(rows, read), previous(rows, prompt)
    moved = pd.DataFrame({"read": read - read_before, "prompt": prompt - prompt_before})
    moved = moved.assign(shortfall=prompt_before - read)[read_before > 0]
    found = {}
    for model, moves in moved.groupby(rows.model):
        step = read_step(str(model)) or _seen_step(moves[moves.read > 0])
        found[model] = step + _seen_lag(moves.shortfall) if step else 0
    steps = for_each(rows.model, lambda model: max(found.get(model, read_step(model)), settings.rounding_tokens))
    return steps.mask(read == 0, settings.rounding_tokens)  # a step larger than the prompt must not hide a full miss


def gap_bands(gaps: pd.Series) -> pd.Series:
    """Each gap's place among GAP_EDGES, from 0."""
    return pd.Series(np.searchsorted(GAP_EDGES[1:], gaps), gaps.index)


def _fading_begins(chain: pd.DataFrame) -> float:
    """The gap past which big losses come clearly twice as often as before it, so that most are the gap's doing.

    Turn openings lose more for other reasons too, so they are compared only with each other.
    """
    bands = chain.big_loss.groupby([chain.opens_turn, gap_bands(chain.gap)]).agg(["sum", "size"])
    shorter = bands.groupby(level=0).cumsum() - bands
    rate, rate_before = bands["sum"] / bands["size"], shorter["sum"] / shorter["size"]
    pooled = (bands["sum"] + shorter["sum"]) / (bands["size"] + shorter["size"])
    error = (pooled * (1 - pooled) * (1 / bands["size"] + 1 / shorter["size"])) ** 0.5
    enough = (bands["sum"] >= BAND_REQUESTS) & (shorter["size"] >= BAND_REQUESTS)
    faded = bands[enough & (rate >= 2 * rate_before) & (rate - rate_before >= CLEAR_Z * error)]
    begins = min((GAP_EDGES[band] for _, band in faded.index), default=np.inf)
    # Without turns, losses that begin after one minute are those of turn openings: no cache is that short-lived.
    return float(begins if begins > MINUTE or chain.has_turns.any() else np.inf)


def _survives(overdue: pd.DataFrame) -> pd.Series:
    """Requests past the assumed lifetime, after a gap that most such requests came through: the assumption is wrong."""
    alike = (overdue.lost > 0).groupby([overdue.cache, overdue.held_for, gap_bands(overdue.gap)])
    return (alike.transform("size") >= BAND_REQUESTS) & (alike.transform("mean") < 1 / 2)


def expiry(rows: pd.DataFrame, found: pd.DataFrame, account: Account) -> pd.DataFrame:
    """Whether the cache was ever there, and whether it had gone. `found` holds the signs.

    `held_for`: the seconds that the prompt before stayed cached. `overdue`: the pause was longer. `kept`: the account
    shows that such a pause does no harm. `outlived`: the pause is what lost the cache.
    """
    found = found.assign(held_for=previous(rows, found.lifetime))
    plain = found.compared & ~found.switched
    held_for, kept = found.held_for.copy(), pd.Series(False, rows.index)
    if account.settings.cache_lifetime_minutes is None:
        if (late := plain & (found.gap > held_for)).sum() >= BAND_REQUESTS:
            kept = _survives(found[late]).reindex(rows.index, fill_value=False)
        for _, chain in found[plain & found.fades].groupby(codes(rows.provider)) if found.fades.any() else ():
            held_for[chain.index] = chain.held_for.clip(upper=_fading_begins(chain))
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
