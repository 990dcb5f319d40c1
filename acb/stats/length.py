"""Hit rate against a request's position in its conversation, and the conversation's length."""

import math

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import Diagnosed, diagnosed
from acb.stats.rates import chat_requests, rated, rates_by
from acb.units import units

BANDS = ["short", "medium", "long"]
COUNTED = ["conversation_id", "grain", "calls", "estimated", "prompt_tokens", "cached_tokens"]


def hit_by_position(account: Account, last: int = 15) -> pd.DataFrame:
    """The hit rate of conversations' first requests, their second requests, and so on.

    Branches, and chats that began as turn sums, are left out.

    Parameters
    ----------
    account : Account
    last : int, default 15
        The last position to show.

    Returns
    -------
    DataFrame
        Indexed by `position`, from 1. The columns are `requests`, `prompt_tokens`, `cached_tokens`
        and `hit_rate` (0 to 1).

    Examples
    --------
    >>> acb.hit_by_position(account, last=3)[["requests", "hit_rate"]].round(3)
              requests  hit_rate
    position
    1               15     0.000
    2               15     0.840
    3               15     0.873
    """
    account = Diagnosed.of(account)
    firsts = chat_requests(account.whole().requests).query("first")
    rows = chat_requests(account.requests)
    rows = rows[rows.conversation_id.isin(firsts.conversation_id) & (rows.step < last)]
    return rates_by(rows, (rows.step + 1).rename("position"))


def first_requests(account: Account) -> pd.DataFrame:
    """Whether conversations start on a cold cache, or on one that another chat has warmed.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        Indexed by `start` ("at 0%" or "warm") and `model_recently_used`, which says whether another
        chat had used the model within the cache's lifetime. The columns are `requests`,
        `prompt_tokens`, `cached_tokens` and `hit_rate` (0 to 1).

    Examples
    --------
    >>> acb.first_requests(account)[["requests", "hit_rate"]].round(3)
                               requests  hit_rate
    start model_recently_used
    at 0% False                      15       0.0
    """
    account = Diagnosed.of(account)
    rows = chat_requests(diagnosed(account.whole()))
    idle_seconds = rows.time.groupby(rows.model).diff().dt.total_seconds()
    firsts = chat_requests(account.requests).query("first")
    firsts["start"] = (firsts.cached_tokens > 0).map({True: "warm", False: "at 0%"})
    firsts["model_recently_used"] = (idle_seconds <= rows.lifetime)[firsts.index]
    return rates_by(firsts, "start", "model_recently_used")


def with_length(account: Account) -> pd.DataFrame:
    """The rated chat rows' counts, with their conversation's `length` in requests, and `band`."""
    rows = rated(account.requests.loc[account.requests.purpose == "chat", COUNTED])
    lengths = account.conversations.set_index("conversation_id").requests
    rows["length"] = rows.conversation_id.map(lengths)
    rows["band"] = "medium"
    rows["band"] = rows.band.mask(rows.length <= account.settings.short_requests, "short")
    rows["band"] = rows.band.mask(rows.length >= account.settings.long_requests, "long")
    return rows


def arithmetic_rate(
    requests: int | pd.Series,
    first_prompt: float,
    growth: float,
) -> float | pd.Series:
    """The hit rate of a perfect cache, which misses each token only the first time it is sent.

    Parameters
    ----------
    requests : int or Series
        The conversation's length.
    first_prompt : float
        The tokens of its first prompt, none of which are cached.
    growth : float
        The tokens that each later request adds.

    Returns
    -------
    float or Series
        From 0 to 1.

    Examples
    --------
    >>> acb.arithmetic_rate(3, first_prompt=1000, growth=1000)  # 0 + 1,000 + 2,000 of 6,000
    0.5
    """
    sent = requests * first_prompt + growth * requests * (requests - 1) / 2
    last_prompt = first_prompt + growth * (requests - 1)
    return 1 - last_prompt / sent


def _usual_shape(rows: pd.DataFrame) -> tuple[float, float]:
    """The usual first prompt, and the usual growth of a request, in tokens."""
    calls = rows.calls.astype(float)
    # A turn's sum gives only its mean prompt, which is near enough for a curve.
    prompts = (rows.prompt_tokens / calls).groupby(rows.conversation_id)
    changes = prompts.diff() / calls
    rises = changes[changes >= 0]
    return prompts.first().median(), rises.mean() if len(rises) else 0


@units(arithmetic="share")
def hit_by_length(account: Account) -> pd.DataFrame:
    """Each conversation's hit rate, beside what a perfect cache gives at its length.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        Indexed by the conversation's `number`, shortest first. The columns are `requests`,
        `prompt_tokens`, `cached_tokens`, `hit_rate` (0 to 1), and `arithmetic`, the rate that
        `arithmetic_rate` predicts from this account's usual first prompt and growth.

    Examples
    --------
    >>> acb.hit_by_length(account)[["requests", "hit_rate", "arithmetic"]].tail(2).round(3)
            requests  hit_rate  arithmetic
    number
    9            126     0.943       0.985
    1            172     0.944       0.989
    """
    account = Diagnosed.of(account)
    rows = with_length(account)
    rates = rates_by(rows, "conversation_id").drop(columns="requests")
    chats = account.conversations.set_index("conversation_id")
    table = chats[["number", "requests"]].join(rates, how="inner")
    first_prompt, growth = _usual_shape(rows)
    table["arithmetic"] = arithmetic_rate(table.requests, first_prompt, growth)
    return table.sort_values("requests", kind="stable").set_index("number")


@units(contribution="share", pulls_down_by="share")
def length_mix(account: Account) -> pd.DataFrame:
    """How short, medium and long conversations make up the overall hit rate.

    The settings `short_requests` and `long_requests` say which are which.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        Indexed by `band`. The columns are `conversations`, and four shares from 0 to 1: `hit_rate`;
        `token_share`, of all prompt tokens; `contribution`, their product, which adds up to the
        overall rate; and `pulls_down_by`, how much higher that would be if this band hit as the
        longest does.

    Examples
    --------
    >>> acb.length_mix(account)[["conversations", "hit_rate", "token_share"]].round(3)
            conversations  hit_rate  token_share
    band
    short               5     0.775        0.008
    medium              3     0.892        0.037
    long                7     0.941        0.955
    """
    rows = with_length(Diagnosed.of(account))
    table = rates_by(rows, "band")[["hit_rate", "prompt_tokens"]].reindex(BANDS).dropna()
    table.insert(0, "conversations", rows.groupby("band").conversation_id.nunique())
    rate_of_longest = table.hit_rate.iloc[-1] if len(table) else math.nan
    table["token_share"] = table.prompt_tokens / table.prompt_tokens.sum()
    table["contribution"] = table.token_share * table.hit_rate
    table["pulls_down_by"] = table.token_share * (rate_of_longest - table.hit_rate)
    return table.drop(columns="prompt_tokens")


@units(short="share", long="share")
def length_cuts(account: Account) -> pd.DataFrame:
    """The hit rates of short and of long conversations, wherever the line between them is drawn.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        Indexed by `cut`, a length in requests. `short` is the hit rate (0 to 1) of conversations up
        to that length, and `long` of those above it.

    Examples
    --------
    >>> acb.length_cuts(account).head(2).round(3)
         short   long
    cut
    4    0.732  0.938
    5    0.775  0.939
    """
    rows = with_length(Diagnosed.of(account))
    sums = rows.groupby("length")[["cached_tokens", "prompt_tokens"]].sum().astype(float)
    short = sums.cumsum()
    long = sums.sum() - short
    rates = {
        "short": short.cached_tokens / short.prompt_tokens,
        "long": long.cached_tokens / long.prompt_tokens,
    }
    return pd.DataFrame(rates).iloc[:-1].rename_axis("cut")  # nothing is longer than the last cut
